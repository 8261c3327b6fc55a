//! The thread that owns the engine: changes in, decisions and reports out.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use fairq_engine::{ApplicationReport, Decision, Engine, Event, Name, QueueReport, Time};
use parking_lot::Mutex;
use strum::IntoEnumIterator;
use tokio::sync::mpsc::UnboundedSender;

use super::decode::Kind;
use super::write::{Counted, Writer};

/// Bindings decided but not yet made: enough to keep the writers busy, and few enough that a
/// newcomer's turn comes soon.
const BACKLOG: usize = 256;
const LONGEST_REST: Duration = Duration::from_millis(100);
/// Nothing announces that the fence has opened again, so the thread looks now and then.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const STANDBY_OBSERVES_EVERY: Duration = Duration::from_secs(5);
/// Reports are spaced to take at most a fiftieth of the time, within these bounds.
const BETWEEN_REPORTS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
/// Lets a lone binding through the API server before the status writes that it causes.
const HEAD_START: Duration = Duration::from_millis(25);
const STUCK_AFTER: Duration = Duration::from_secs(60);

pub enum Input {
    Event(Event),
    /// Bindings that failed together, with no step between them, so that they are retried together.
    BindsFailed(Vec<Name>),
    /// Whether what has been sent of this kind is complete and is being kept up to date.
    Fresh(Kind, bool),
    /// This replica leads, and has sent everything that the leaders before it wrote.
    Lead,
}

pub enum Output {
    /// The bindings among them count in the backlog already.
    Decisions(Vec<Decision>, Counted),
    Reports(Reports),
}

pub struct Reports {
    /// How many inputs they reflect.
    pub inputs: u64,
    pub queues: Vec<Arc<QueueReport>>,
    pub applications: Vec<ApplicationReport>,
}

/// Unbounded, because the API server drops a watch whose reader makes it wait.
pub struct Inbox {
    sender: mpsc::Sender<Input>,
    sent: AtomicU64,
}

impl Inbox {
    pub fn new() -> (Self, mpsc::Receiver<Input>) {
        let (sender, receiver) = mpsc::channel();
        (Self { sender, sent: AtomicU64::new(0) }, receiver)
    }

    /// Returns how many inputs there have been, with this one.
    pub fn send(&self, input: Input) -> u64 {
        // The receiver lives as long as the process.
        let _ = self.sender.send(input);
        self.sent.fetch_add(1, SeqCst) + 1
    }
}

#[derive(Default)]
pub struct Health {
    ready: AtomicBool,
    busy_since: Mutex<Option<Instant>>,
}

impl Health {
    pub fn is_ready(&self) -> bool {
        self.ready.load(SeqCst)
    }

    pub fn is_stuck(&self) -> bool {
        self.busy_since.lock().is_some_and(|since| since.elapsed() > STUCK_AFTER)
    }
}

pub fn wall_time() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The wall clock, except that when that is set back, this runs at half speed until they meet.
struct Clock {
    agreed: (Time, Instant),
}

impl Clock {
    fn read(&mut self, wall: Time, at: Instant) -> Time {
        let earliest = self.agreed.0 + (at - self.agreed.1) / 2;
        if wall >= earliest {
            self.agreed = (wall, at);
        }
        wall.max(earliest)
    }

    fn now(&mut self) -> Time {
        self.read(wall_time(), Instant::now())
    }
}

pub struct Driver {
    engine: Engine,
    writer: &'static Writer,
    health: &'static Health,
    outputs: UnboundedSender<Output>,
    clock: Clock,
    applied: u64,
    stale: HashSet<Kind>,
    leading: bool,
    /// Whether there has been an input since the engine last stepped or observed.
    changed: bool,
    /// The engine's revision at the last report; `None` if one is owed whatever the revision.
    reported: Option<u64>,
    next_report: Instant,
    report_due: Option<Instant>,
    next_observation: Instant,
}

impl Driver {
    pub fn new(
        engine: Engine,
        writer: &'static Writer,
        health: &'static Health,
        outputs: UnboundedSender<Output>,
    ) -> Self {
        let now = Instant::now();
        Self {
            engine,
            writer,
            health,
            outputs,
            clock: Clock { agreed: (wall_time(), now) },
            applied: 0,
            stale: Kind::iter().collect(),
            leading: false,
            changed: true,
            reported: None,
            next_report: now,
            report_due: None,
            next_observation: now,
        }
    }

    pub fn run(mut self, inputs: &mpsc::Receiver<Input>) {
        loop {
            let first = inputs.recv_timeout(self.time_to_wait()).ok();
            *self.health.busy_since.lock() = Some(Instant::now());
            // Inputs that come meanwhile wait for the next turn, so that a flood cannot put off steps.
            let waiting = self.writer.inbox.sent.load(SeqCst).saturating_sub(self.applied);
            let now = self.clock.now();
            for input in first.into_iter().chain(inputs.try_iter().take(waiting as usize)) {
                self.apply(input, now);
            }
            let spent = self.think();
            self.announce_readiness();
            *self.health.busy_since.lock() = None;
            self.rest(spent);
        }
    }

    fn apply(&mut self, input: Input, now: Time) {
        self.applied += 1;
        self.changed = true;
        match input {
            Input::Event(event) => {
                // A new generation must be acknowledged even if it changes no report.
                if matches!(event, Event::Queue(..) | Event::Application(..)) {
                    self.reported = None;
                }
                self.engine.apply(event, now);
            }
            Input::BindsFailed(uids) => {
                uids.into_iter().for_each(|uid| self.engine.apply(Event::BindFailed(uid), now));
            }
            Input::Fresh(kind, true) => drop(self.stale.remove(&kind)),
            Input::Fresh(kind, false) => drop(self.stale.insert(kind)),
            Input::Lead => self.leading = true,
        }
    }

    fn may_decide(&self) -> bool {
        self.leading && self.stale.is_empty() && self.writer.api.fence.is_open()
    }

    /// Returns how long the engine took to step.
    fn think(&mut self) -> Duration {
        let (started, now) = (Instant::now(), self.clock.now());
        if !self.may_decide() {
            if self.stale.is_empty() && self.changed && started >= self.next_observation {
                self.engine.observe(now);
                self.changed = self.leading;
                self.next_observation = started + STANDBY_OBSERVES_EVERY;
            }
            return Duration::ZERO;
        }
        let due = self.engine.next_deadline().is_some_and(|deadline| deadline <= now);
        let mut spent = Duration::ZERO;
        if std::mem::take(&mut self.changed) || due || self.engine.has_more_to_bind() {
            let room = BACKLOG.saturating_sub(self.writer.backlog.get());
            let decisions = self.engine.step(now, room);
            spent = started.elapsed();
            self.writer.api.metrics.engine_step(spent);
            if !decisions.is_empty() {
                let bindings =
                    decisions.iter().filter(|it| matches!(it, Decision::Bind(_))).count();
                let counted = self.writer.backlog.count(bindings);
                let _ = self.outputs.send(Output::Decisions(decisions, counted));
            }
        }
        if self.reported != Some(self.engine.revision()) {
            let now = Instant::now();
            if now >= *self.report_due.get_or_insert(self.next_report.max(now + HEAD_START)) {
                self.report();
            }
        }
        spent
    }

    fn report(&mut self) {
        let started = Instant::now();
        let _ = self.outputs.send(Output::Reports(Reports {
            inputs: self.applied,
            queues: self.engine.queue_reports().into_iter().map(Arc::new).collect(),
            applications: self.engine.application_reports(true),
        }));
        (self.reported, self.report_due) = (Some(self.engine.revision()), None);
        let (shortest, longest) = BETWEEN_REPORTS;
        self.next_report = started + (started.elapsed() * 50).clamp(shortest, longest);
    }

    fn announce_readiness(&self) {
        let ready = self.stale.is_empty();
        match (self.health.ready.swap(ready, SeqCst), ready) {
            (false, true) => tracing::info!("the view of the cluster is complete"),
            (true, false) => {
                tracing::warn!(kinds = ?self.stale, "the view of the cluster is stale")
            }
            _ => {}
        }
    }

    /// Lets changes gather, so that the busier the cluster, the more of them share one step.
    fn rest(&self, spent: Duration) {
        let started = Instant::now();
        sleep((spent * 2).min(LONGEST_REST));
        while self.writer.backlog.get() > BACKLOG / 2 && started.elapsed() < LONGEST_REST {
            sleep(LONGEST_REST / 10);
        }
    }

    fn time_to_wait(&mut self) -> Duration {
        if !self.may_decide() {
            return LONGEST_WAIT;
        }
        if self.engine.has_more_to_bind() {
            return Duration::ZERO;
        }
        let now = self.clock.now();
        let deadline = self.engine.next_deadline().map(|deadline| deadline.since(now));
        let report = self.report_due.map(|due| due.saturating_duration_since(Instant::now()));
        let waits = [deadline, report].into_iter().flatten();
        waits.fold(LONGEST_WAIT, Duration::min).max(Duration::from_millis(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_slows_down_when_the_wall_clock_is_set_back() {
        let start = Instant::now();
        let mut clock = Clock { agreed: (Time(100_000), start) };
        let mut read = |wall, second| clock.read(Time(wall), start + Duration::from_secs(second)).0;
        assert_eq!(read(101_000, 1), 101_000);
        assert_eq!(read(93_000, 3), 102_000);
        assert_eq!(read(101_000, 11), 106_000);
        assert_eq!(read(121_000, 31), 121_000);
        assert_eq!(read(500_000, 32), 500_000);
    }
}
