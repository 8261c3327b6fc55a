//! Plays a scenario in a `World`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use anyhow::ensure;
use fairq_engine::world::{JobId, Step, World};
use fairq_engine::{Amount, Config, Decision, Event, Key, Name, Selector, Time};

use super::history::History;
use super::progress::Progress;
use super::scenario::{Arrival, Arrivals, HORIZON, MAX_PODS_AT_ONCE, Scenario};
use super::summary::{Ending, Summary};
use super::tally::Tally;
use crate::output::age;

/// What happens within one of these is one batch to the engine.
const TICK_MILLIS: i64 = 1000;
/// The queues' reports are read this often in the length of a run, or each tick if that is rarer.
const SAMPLES: i64 = 1000;
/// The scheduler's own pace would take minutes for a large cluster's day. A small one loses nothing.
const REVIEW_SPACING: u32 = 5;
/// Longer than any default timeout of the engine, and than the longest `gangTimeout`.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);

struct Run<'a> {
    world: World,
    tally: Tally,
    node_selector: Selector,
    changes: &'a [(Time, Event)],
    arrivals: Vec<Arrivals<'a>>,
    /// When each job next arrives, and its index.
    due: BTreeSet<(Time, usize)>,
    submitted: HashMap<JobId, Submission>,
    last_activity: Time,
}

struct Submission {
    job: usize,
    time: Time,
    object: Option<Key>,
}

pub fn play(
    scenario: &Scenario,
    config: Config,
    keeps_history: bool,
) -> anyhow::Result<(Summary, Option<History>)> {
    let resources = resources_of(scenario);
    let history = keeps_history.then(|| History::new(resources.clone(), scenario.duration));
    let mut run = Run::new(scenario, config, Tally::new(scenario.jobs.len(), history));
    let end = Time(0) + scenario.duration.unwrap_or(HORIZON);
    let patience = patience(scenario);
    let mut progress = Progress::start();
    let mut sample_due = Time(0);
    let is_cut_short = loop {
        let now = run.world.now();
        let Some(next) = run.next_time() else { break false };
        // The engine may still have timers, but with no pod waiting they change nothing.
        let waits = || run.world.pods().any(|(_, pod)| pod.node.is_none());
        if next > now && run.is_nothing_planned() && !waits() {
            break false;
        }
        if next > end {
            break true;
        }
        if scenario.duration.is_none()
            && run.is_nothing_planned()
            && next > run.last_activity + patience
        {
            break false;
        }
        // What is true now stays so until `next`. So where little happens, no change is missed.
        if next > now && next > sample_due {
            run.tally.sample(now, run.world.observe().queue_reports());
            let length = scenario.duration.map_or(now, |_| end);
            sample_due = Time(next.0.max(now.0 + length.0 / SAMPLES));
            continue;
        }
        run.step_at(next)?;
        progress.show(next.since(Time(0)), scenario.duration, run.tally.started);
    };
    let Run { mut world, mut tally, .. } = run;
    tally.sample(world.now(), world.observe().queue_reports());
    let stops_on_time = is_cut_short || scenario.duration.is_some();
    world.move_clock(if stops_on_time { end } else { world.now().max(Time(TICK_MILLIS)) });
    let reports = world.observe().queue_reports();
    tally.finish(&world, reports);
    let ending = match world.pods().len() {
        _ if is_cut_short => Ending::TimeUp,
        0 => Ending::Finished,
        _ => Ending::Settled,
    };
    Ok((Summary::new(scenario, &world, &tally, resources, ending), tally.history))
}

/// The resources worth showing: those that pods ask for.
fn resources_of(scenario: &Scenario) -> Vec<Name> {
    let asked: BTreeSet<&Name> = scenario.jobs.iter().flat_map(|job| job.resources()).collect();
    let mut resources: Vec<Name> = asked.into_iter().cloned().collect();
    resources.sort_by_key(|name| (name != "cpu", name != "memory"));
    if resources.is_empty() { vec![Name::new_static("pods")] } else { resources }
}

/// How long the engine may be quiet before it is taken to have nothing more to do.
fn patience(scenario: &Scenario) -> Duration {
    let specs = scenario.changes.iter().filter_map(|(_, event)| match event {
        Event::Queue(_, Some(queue)) => queue.spec.as_ref().ok(),
        _ => None,
    });
    let timeouts = specs.flat_map(|spec| {
        let settings = spec.preemption;
        [settings.guarantee_after, settings.fair_share_after, settings.min_runtime]
    });
    timeouts.flatten().max().unwrap_or_default().saturating_add(PATIENCE)
}

impl<'a> Run<'a> {
    fn new(scenario: &'a Scenario, config: Config, tally: Tally) -> Self {
        let node_selector = config.node_selector.clone();
        let mut world = World::new(Config { review_spacing: REVIEW_SPACING, ..config }, Time(0));
        world.knobs.tick = Time(TICK_MILLIS).since(Time(0));
        let arrivals: Vec<_> =
            scenario.jobs.iter().map(|job| job.arrivals(scenario.seed)).collect();
        let due = arrivals.iter().zip(0..).filter_map(|(a, job)| Some((a.next_time()?, job)));
        Self {
            due: due.collect(),
            changes: &scenario.changes,
            submitted: HashMap::new(),
            last_activity: Time(0),
            world,
            tally,
            node_selector,
            arrivals,
        }
    }

    fn next_time(&self) -> Option<Time> {
        let planned = [self.changes.first().map(|c| c.0), self.due.first().map(|due| due.0)];
        let on_tick =
            |time: Time| Time(time.0.saturating_add(TICK_MILLIS - 1) / TICK_MILLIS * TICK_MILLIS);
        planned.into_iter().flatten().map(on_tick).chain(self.world.next_time()).min()
    }

    fn is_nothing_planned(&self) -> bool {
        self.changes.is_empty() && self.due.is_empty() && self.world.is_agenda_empty()
    }

    fn step_at(&mut self, now: Time) -> anyhow::Result<()> {
        if !self.is_nothing_planned() {
            self.last_activity = now;
        }
        self.world.move_clock(now);
        self.change_cluster(now);
        while let Some(&(time, job)) = self.due.first().filter(|due| due.0 <= now) {
            self.due.remove(&(time, job));
            let arrival = self.arrivals[job].take();
            self.due.extend(self.arrivals[job].next_time().map(|time| (time, job)));
            self.submit(job, arrival);
            self.check_size()?;
        }
        let mut ended_jobs = Vec::new();
        self.world.step_at(now, |world, step: &Step| {
            self.tally.count(world, step);
            ended_jobs.clone_from(&step.ended_jobs);
            if step.decisions.iter().any(|d| matches!(d, Decision::Bind(_) | Decision::Evict(_))) {
                self.last_activity = now;
            }
        });
        for Submission { job, time, object } in
            ended_jobs.iter().filter_map(|id| self.submitted.remove(id))
        {
            self.tally.jobs[job].took.add(now.since(time));
            object.into_iter().for_each(|key| self.world.apply(Event::Application(key, None)));
        }
        self.check_size()
    }

    fn check_size(&self) -> anyhow::Result<()> {
        ensure!(
            self.world.pods().len() <= MAX_PODS_AT_ONCE,
            "after {} there are more than {MAX_PODS_AT_ONCE} pods at once, which is the limit: \
             add nodes, let jobs arrive less often, or give a shorter --duration",
            age(self.world.now().since(Time(0))),
        );
        Ok(())
    }

    fn submit(&mut self, job: usize, Arrival { key, object, works }: Arrival) {
        if works.iter().all(|work| work.lives.is_empty()) {
            return;
        }
        let object = object.map(|object| {
            self.world.apply(Event::Application(key.clone(), Some(Ok(Box::new(object)))));
            key
        });
        self.tally.jobs[job].arrived += 1;
        let time = self.world.now();
        self.submitted.insert(self.world.submit(works), Submission { job, time, object });
    }

    fn change_cluster(&mut self, now: Time) {
        let (due, later) = self.changes.split_at(self.changes.partition_point(|c| c.0 <= now));
        self.changes = later;
        if due.is_empty() {
            return;
        }
        due.iter().for_each(|(_, event)| self.world.apply(event.clone()));

        let nodes: BTreeMap<_, _> = self.world.nodes().collect();
        let usable = nodes.values().filter(|node| {
            node.ready && !node.cordoned && self.node_selector.matches(&node.labels)
        });
        let mut size = BTreeMap::<Name, Amount>::new();
        for (resource, amount) in usable.clone().flat_map(|node| &node.allocatable) {
            *size.entry(resource.clone()).or_default() += amount;
        }
        self.tally.resize_cluster(now, usable.count(), size.into_iter().collect());

        let is_gone = |node: &Name| !nodes.contains_key(node);
        let stranded = self.world.pods().filter(|(_, pod)| pod.node.as_ref().is_some_and(is_gone));
        let stranded: BTreeSet<Name> = stranded.map(|(uid, _)| uid.clone()).collect();
        stranded.iter().for_each(|uid| self.world.delete(uid));
    }
}
