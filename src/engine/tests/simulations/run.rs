//! Plays one scenario to its end.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fairq_engine::world::{Step, World};
use fairq_engine::*;

use crate::ledger::{Ledger, State};
use crate::properties::*;
use crate::scenario::*;

/// Longer than any timeout or run time, so that nothing is still to come after this long a lull.
const LULL_SECONDS: u64 = 3600;

/// Far more than a sound engine needs for a few dozen pods.
const MAX_EVICTIONS_A_POD: usize = 12;
const MAX_STEPS: usize = 20_000;

pub struct Outcome {
    pub verdict: Verdict,
    pub history: Vec<String>,
    pub bindings: usize,
    pub evictions: usize,
}

enum Cue<'a> {
    Node(&'a Machine),
    Job(&'a Job),
    Mishap(&'a Mishap),
}

struct Run<'a> {
    scenario: &'a Scenario,
    world: World,
    watcher: Watcher<'a>,
    history: Option<Vec<String>>,
    steps: usize,
    bindings: usize,
    evictions: usize,
    /// When a pod was last bound, evicted or ended.
    last_change: Time,
}

pub fn play(scenario: &Scenario, keep_history: bool) -> Outcome {
    let mut world = World::new(Config::default(), at(0));
    world.knobs.latency = std::time::Duration::from_millis(scenario.latency_ms);
    world.knobs.max_binds = scenario.max_binds.unwrap_or(usize::MAX);
    let mut run = Run {
        scenario,
        world,
        watcher: Watcher::new(scenario),
        history: keep_history.then(Vec::new),
        steps: 0,
        bindings: 0,
        evictions: 0,
        last_change: at(0),
    };
    let verdict = catch_unwind(AssertUnwindSafe(|| run.play())).unwrap_or_else(|panic| {
        let detail = panic.downcast_ref::<String>().cloned().unwrap_or_default();
        Err(Violation { property: "nothing panics", detail })
    });
    let Run { history, bindings, evictions, .. } = run;
    Outcome { verdict, history: history.unwrap_or_default(), bindings, evictions }
}

impl<'a> Run<'a> {
    fn play(&mut self) -> Verdict {
        let scenario = self.scenario;
        scenario.queues.iter().for_each(|team| self.world.apply(team.event()));
        let nodes = scenario.nodes.iter().map(|node| (node.joins.unwrap_or(0), Cue::Node(node)));
        let jobs = scenario.jobs.iter().map(|job| (job.arrives, Cue::Job(job)));
        let mishaps = scenario.mishaps.iter().map(|(at, mishap)| (*at, Cue::Mishap(mishap)));
        let mut cues: Vec<_> = nodes.chain(jobs).chain(mishaps).collect();
        cues.sort_by_key(|&(second, _)| second);
        for together in cues.chunk_by(|a, b| a.0 == b.0) {
            let time = at(together[0].0);
            if time > at(0) {
                self.run_until(time)?;
                self.compare_with_fresh_engine()?;
            }
            together.iter().for_each(|(_, cue)| self.cue(cue));
        }
        self.run_to_a_lull()?;
        self.compare_with_fresh_engine()?;
        if scenario.ending == Ending::InTime {
            self.drain()?;
        }
        self.clear_away()
    }

    fn cue(&mut self, cue: &Cue) {
        self.last_change = self.world.now();
        match *cue {
            Cue::Node(machine) => self.world.apply(machine.event()),
            Cue::Job(job) => {
                self.note(|| format!("{} arrives", job.name));
                job.objects().for_each(|event| self.world.apply(event));
                self.world.submit(job.works());
            }
            Cue::Mishap(mishap) => self.suffer(mishap),
        }
    }

    fn suffer(&mut self, mishap: &Mishap) {
        self.note(|| format!("{mishap:?}"));
        self.watcher.excuse(mishap, self.world.now());
        match mishap {
            Mishap::Restart => self.world.restart(),
            Mishap::FailBindings(count) => self.world.knobs.failing_bindings = *count,
            Mishap::RefuseEvictions(count) => self.world.knobs.failing_evictions = *count,
            Mishap::DeletePodOf(job) => {
                let pods =
                    self.uids(|pod| pod.node.is_some() && self.scenario.job_of(pod).name == *job);
                pods.first().into_iter().for_each(|uid| self.world.delete(uid));
            }
            Mishap::Cordon(name) => {
                let node = self.world.nodes().find(|(held, _)| *held == name);
                let node = node.map(|(_, node)| Box::new(Node { cordoned: true, ..node.clone() }));
                self.world.apply(Event::Node(name.clone(), node));
            }
            Mishap::LoseNode(name) => {
                self.world.apply(Event::Node(name.clone(), None));
                let pods =
                    self.uids(|pod| pod.node.as_ref() == Some(name) && pod.phase == Phase::Running);
                pods.iter().for_each(|uid| self.world.delete(uid));
            }
            Mishap::Reweigh(name, weight) => {
                let team = Team { weight: Some(*weight), ..self.scenario.team(name).clone() };
                self.world.apply(team.event());
            }
        }
    }

    fn uids(&self, wanted: impl Fn(&Pod) -> bool) -> Vec<Name> {
        let mut uids: Vec<_> =
            self.world.pods().filter(|(_, pod)| wanted(pod)).map(|(uid, _)| uid.clone()).collect();
        uids.sort();
        uids
    }

    fn run_until(&mut self, end: Time) -> Verdict {
        while let Some(time) = self.world.next_time().filter(|&time| time <= end) {
            let (mut verdict, mut taken) = (Ok(()), Step::default());
            let mut shares = None;
            self.world.step_at(time, |world, step| {
                verdict = self.watcher.check(world, step);
                shares = self.history.is_some().then(|| describe_shares(world.engine()));
                taken = step.clone();
            });
            self.record(&taken, shares.unwrap_or_default());
            verdict?;
            let pods: usize = self.scenario.jobs.iter().map(|job| job.workers + 2).sum();
            require!(
                self.evictions <= pods * MAX_EVICTIONS_A_POD,
                "evictions stop",
                "{} so far",
                self.evictions
            );
            require!(self.steps <= MAX_STEPS, "the engine comes to rest", "{} steps", self.steps);
        }
        self.world.run_until(end);
        self.watcher.check_overdue(end)
    }

    fn record(&mut self, step: &Step, shares: String) {
        let (now, evictions) = (self.world.now(), self.evictions);
        self.steps += 1;
        for pod in &step.ended {
            self.last_change = now;
            self.note(|| format!("{} ends", pod.key.name));
        }
        for decision in &step.decisions {
            match decision {
                Decision::Bind(_) => (self.bindings, self.last_change) = (self.bindings + 1, now),
                Decision::Evict(_) => {
                    (self.evictions, self.last_change) = (self.evictions + 1, now)
                }
                _ => {}
            }
            self.note(|| describe(decision));
        }
        if self.evictions > evictions {
            self.note(|| shares);
        }
    }

    /// This returns only if evictions stop, or else fails on their number.
    fn run_to_a_lull(&mut self) -> Verdict {
        while self.world.now() < self.last_change + seconds(LULL_SECONDS) {
            self.run_until(self.last_change + seconds(LULL_SECONDS))?;
        }
        Ok(())
    }

    fn compare_with_fresh_engine(&self) -> Verdict {
        if self.watcher.knows_more_than_is_stored(self.world.now()) {
            return Ok(());
        }
        crate::fresh_engine::compare(self.scenario, &self.world)
    }

    /// At a lull only drivers still run, waiting for workers that have no room. Their users give up one by one.
    /// While a driver runs it may keep other applications out, but none that is running itself.
    fn drain(&mut self) -> Verdict {
        loop {
            let ledger = Ledger::new(self.scenario, &self.world);
            let driver = ledger.pods.iter().find(|pod| pod.state == State::Running);
            for job in &self.scenario.jobs {
                let is_admitted =
                    driver.is_none() || ledger.of_job(job, State::Running).next().is_some();
                require!(
                    !(is_admitted && ledger.could_place(job)),
                    "every pod that could run finishes",
                    "{} still waits; {}",
                    job.name,
                    describe_shares(self.world.engine())
                );
            }
            let Some(uid) = driver.map(|driver| driver.uid.clone()) else { return Ok(()) };
            self.note(|| format!("{uid} gives up"));
            self.world.apply(Event::Pod(uid, None));
            self.last_change = self.world.now();
            self.run_to_a_lull()?;
        }
    }

    fn clear_away(&mut self) -> Verdict {
        self.note(|| "every pod is removed".into());
        for uid in self.uids(|_| true) {
            self.world.apply(Event::Pod(uid, None));
        }
        self.run_until(self.world.now() + seconds(LULL_SECONDS))?;
        check_all_zero(self.world.observe())
    }

    fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(history) = &mut self.history {
            history.push(format!("{:>9.3}  {}", self.world.now().0 as f64 / 1000.0, line()));
        }
    }
}

fn describe(decision: &Decision) -> String {
    match decision {
        Decision::Bind(binding) => format!("bind {} to {}", binding.pod.uid, binding.node),
        Decision::Wait { pod, reason, .. } => format!("{} waits: {reason}", pod.uid),
        Decision::Nominate { pod, node } => {
            format!("nominate {} to {}", pod.uid, node.as_deref().unwrap_or("nothing"))
        }
        Decision::Evict(it) | Decision::WouldEvict(it) => {
            format!("EVICT {} for {} ({:?})", it.pod.uid, it.preemptor.uid, it.reason)
        }
    }
}

fn describe_shares(engine: &Engine) -> String {
    let units = |list: &ResourceList| {
        let amounts = exact(list).into_iter().zip(RESOURCES);
        amounts
            .map(|(amount, (_, unit))| (amount * 100 / unit) as f64 / 100.0)
            .map(|it| it.to_string())
            .collect::<Vec<_>>()
            .join(",")
    };
    let mut text = String::from("allocated of share:");
    for report in engine.queue_reports().iter().skip(1) {
        for (pool, amounts) in report.pools.iter().filter(|(_, amounts)| !amounts.demand.is_empty())
        {
            let (allocated, share) = (units(&amounts.allocated), units(&amounts.fair_share));
            text += &format!("  {}@{pool} {allocated} of {share}", report.name);
        }
    }
    text
}
