//! A virtual cluster that drives an `Engine` on a virtual clock.
//!
//! `api` is its API server: it keeps the objects, carries out decisions and echoes the results.
//! `pods` is its kubelets and workload controllers, which act on each pod's `Life`.

mod agenda;
mod api;
mod life;
mod pods;
#[cfg(test)]
mod tests;

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Config, Decision, Engine, Event, Name, Pod, Time};
use agenda::{Agenda, Happening};
use api::Objects;
pub use life::{Exit, Life, Replacement, Stage, Work};
pub use pods::JobId;
use pods::{Job, Resident};

/// After this many steps at one instant the clock moves on, so that no loop can stop it.
const MAX_STEPS_AN_INSTANT: u32 = 64;

#[derive(Clone)]
pub struct World {
    pub knobs: Knobs,
    config: Config,
    engine: Engine,
    now: Time,
    objects: Objects,
    pods: FxHashMap<Name, Box<Resident>>,
    jobs: FxHashMap<JobId, Job>,
    agenda: Agenda,
    serial: u64,
    /// Whether the engine has heard something since its last step.
    has_news: bool,
    steps_this_instant: u32,
    coming_step: Step,
    tape: Option<Vec<Call>>,
}

/// How the world behaves. Each may be changed at any time.
#[derive(Clone, Debug)]
pub struct Knobs {
    /// The clock jumps to multiples of this, so that what falls between two is one batch.
    pub tick: Duration,
    /// From a decision to its effect.
    pub latency: Duration,
    /// For each step.
    pub max_binds: usize,
    /// This many of the next bindings fail.
    pub failing_bindings: u32,
    /// This many of the next evictions are refused, and by no budget.
    pub failing_evictions: u32,
    /// The UIDs of pods whose eviction is refused by a budget that the engine is not told of.
    pub protected: FxHashSet<Name>,
}

impl Default for Knobs {
    fn default() -> Self {
        Self {
            tick: Duration::from_millis(1),
            latency: Duration::ZERO,
            max_binds: usize::MAX,
            failing_bindings: 0,
            failing_evictions: 0,
            protected: FxHashSet::default(),
        }
    }
}

/// One step of the engine, and what went before it.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub decisions: Vec<Decision>,
    /// The pods that have finished or gone since the last step, each once.
    pub ended: Vec<Pod>,
    /// The jobs whose last pod is among them.
    pub ended_jobs: Vec<JobId>,
}

/// One call to the engine, as `World::record` keeps it.
#[derive(Clone, Debug)]
pub enum Call {
    Apply(Event, Time),
    Step(Time, usize),
}

impl Call {
    pub fn make(self, engine: &mut Engine) -> Vec<Decision> {
        match self {
            Self::Apply(event, now) => {
                engine.apply(event, now);
                Vec::new()
            }
            Self::Step(now, max_binds) => engine.step(now, max_binds),
        }
    }
}

impl World {
    pub fn new(config: Config, now: Time) -> Self {
        Self {
            knobs: Knobs::default(),
            engine: Engine::new(config.clone()),
            config,
            now,
            objects: Objects::default(),
            pods: FxHashMap::default(),
            jobs: FxHashMap::default(),
            agenda: Agenda::default(),
            serial: 0,
            has_news: true,
            steps_this_instant: 0,
            coming_step: Step::default(),
            tape: None,
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The engine, with its reports brought up to date.
    pub fn observe(&mut self) -> &Engine {
        self.engine.observe(self.now);
        &self.engine
    }

    pub fn pod(&self, uid: &str) -> Option<&Pod> {
        self.pods.get(uid).map(|resident| &resident.pod)
    }

    /// With their UIDs, in no useful order.
    pub fn pods(&self) -> impl ExactSizeIterator<Item = (&Name, &Pod)> {
        self.pods.iter().map(|(uid, resident)| (uid, &resident.pod))
    }

    /// Applies `event` when the clock reaches `time`.
    pub fn apply_at(&mut self, time: Time, event: Event) {
        self.agenda.add(time, Happening::Event(event));
    }

    /// When something next happens or the engine next wants a step. `None` once all has settled.
    pub fn next_time(&self) -> Option<Time> {
        let busy = (self.has_news || self.engine.has_more_to_bind()).then_some(self.now);
        let deadline = self.engine.next_deadline().map(|time| time.max(self.now + ONE_MILLISECOND));
        let next = [busy, self.agenda.next_time(), deadline].into_iter().flatten().min()?;
        if next <= self.now && self.steps_this_instant < MAX_STEPS_AN_INSTANT {
            return Some(self.now);
        }
        let next = next.max(self.now + ONE_MILLISECOND).0;
        let tick = (Time(0) + self.knobs.tick).0.max(1);
        Some(Time(next.saturating_add((tick - next.rem_euclid(tick)) % tick)))
    }

    /// Whether no pod has anything ahead of it, and no event is planned.
    pub fn is_agenda_empty(&self) -> bool {
        self.agenda.next_time().is_none()
    }

    /// Moves the clock to `time`, or leaves it if that has passed, and has the engine take one step.
    /// `watch` sees the step before its decisions are carried out.
    pub fn step_at(&mut self, time: Time, mut watch: impl FnMut(&World, &Step)) {
        self.move_clock(time);
        self.steps_this_instant += 1;
        while let Some(happening) = self.agenda.take_due(self.now) {
            self.happen(happening);
        }
        self.has_news = false;
        let mut step = std::mem::take(&mut self.coming_step);
        step.decisions = self.call(Call::Step(self.now, self.knobs.max_binds));
        watch(self, &step);
        if self.knobs.latency.is_zero() {
            self.happen(Happening::Writes(step.decisions));
        } else if !step.decisions.is_empty() {
            self.agenda.add(self.now + self.knobs.latency, Happening::Writes(step.decisions));
        }
    }

    /// Steps until all has settled, and says so, or until the next step would be after `end`.
    /// The clock stays at the last step.
    pub fn settle(&mut self, end: Time, mut watch: impl FnMut(&World, &Step)) -> bool {
        while let Some(time) = self.next_time() {
            if time > end {
                return false;
            }
            self.step_at(time, &mut watch);
        }
        true
    }

    /// Takes every step up to and including `end`, and leaves the clock there.
    pub fn watch_until(&mut self, end: Time, watch: impl FnMut(&World, &Step)) {
        self.settle(end, watch);
        self.move_clock(end);
    }

    /// As `watch_until`, and gives every decision that was made.
    pub fn run_until(&mut self, end: Time) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.watch_until(end, |_, step| decisions.extend_from_slice(&step.decisions));
        decisions
    }

    pub fn run_for(&mut self, duration: Duration) -> Vec<Decision> {
        self.run_until(self.now + duration)
    }

    /// Replaces the engine with a new one that is told the stored objects. Writes on their way are lost.
    pub fn restart(&mut self) {
        self.agenda.drop_writes();
        self.store_starvation();
        self.engine = Engine::new(self.config.clone());
        let mut pods: Vec<_> = self.pods().collect();
        pods.sort_by_key(|&(uid, pod)| (&pod.key, uid));
        let pods = pods.into_iter().map(|(uid, pod)| pod_event(uid, pod));
        let events: Vec<Event> = self.objects.events().chain(pods).collect();
        events.into_iter().for_each(|event| self.tell(event));
        self.has_news = true;
    }

    /// The calls to the engine that `act` causes. Made on a copy of the engine as it was, they
    /// repeat its work without the world's.
    pub fn record(&mut self, act: impl FnOnce(&mut World)) -> Vec<Call> {
        self.tape = Some(Vec::new());
        act(self);
        self.tape.take().unwrap_or_default()
    }

    /// Takes no step: what falls due on the way is late, and happens with the next one.
    pub fn move_clock(&mut self, time: Time) {
        if time > self.now {
            self.now = time;
            self.steps_this_instant = 0;
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Event(event) => self.apply(event),
            Happening::Writes(decisions) => decisions.into_iter().for_each(|d| self.carry_out(d)),
            Happening::RunTimeOver(uid) => self.part_done(&uid),
            Happening::Stage(uid, stage) => self.start_stage(&uid, &stage),
            Happening::Exit(uid) => self.exit(&uid),
        }
    }

    fn tell(&mut self, event: Event) {
        self.has_news = true;
        self.call(Call::Apply(event, self.now));
    }

    fn call(&mut self, call: Call) -> Vec<Decision> {
        if let Some(tape) = &mut self.tape {
            tape.push(call.clone());
        }
        call.make(&mut self.engine)
    }

    /// Tells the engine how the pod is now.
    fn echo(&mut self, uid: &Name) {
        self.tell(self.pod(uid).map_or(Event::Pod(uid.clone(), None), |pod| pod_event(uid, pod)));
    }
}

const ONE_MILLISECOND: Duration = Duration::from_millis(1);

fn pod_event(uid: &Name, pod: &Pod) -> Event {
    Event::Pod(uid.clone(), Some(Box::new(pod.clone())))
}
