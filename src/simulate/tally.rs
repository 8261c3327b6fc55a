//! The totals that are kept while a simulation runs. A queue's cover its whole subtree.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fairq_engine::world::{Step, World};
use fairq_engine::{
    Decision, MAX_DEPTH, Name, Phase, Pod, QueueReport, ROOT_QUEUE, ResourceList, Time, labels,
};

use super::history::History;

/// How often each whole number of seconds was seen.
#[derive(Clone, Debug, Default)]
pub struct Durations(BTreeMap<u64, u64>);

impl Durations {
    pub fn add(&mut self, duration: Duration) {
        *self.0.entry(duration.as_secs()).or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// The least number of seconds that this percentage of them do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut seen) = ((self.count() * percent).div_ceil(100), 0);
        self.0.iter().find_map(|(&seconds, times)| {
            seen += times;
            (seen >= rank).then_some(seconds)
        })
    }
}

/// Amounts times seconds, by resource.
pub type Usage = BTreeMap<Name, f64>;

/// What pods did in a queue.
#[derive(Clone, Debug, Default)]
pub struct PodTally {
    pub waits: Durations,
    pub finished: u64,
    pub running: u64,
    pub evicted: u64,
    pub would_evict: u64,
    /// How long the evicted pods had run.
    pub lost: Duration,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StarvedTally {
    pub total: Duration,
    pub below_guarantee: Duration,
    pub below_fair_share: Duration,
    pub longest: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct JobTally {
    pub arrived: u64,
    /// From arrival to the end of the last pod.
    pub took: Durations,
}

#[derive(Default)]
pub struct Tally {
    pub started: u64,
    pub jobs: Vec<JobTally>,
    pub starved: HashMap<Name, StarvedTally>,
    /// The most that counted at one time.
    pub nodes: usize,
    pub cluster_usage: Usage,
    pub reports: Vec<QueueReport>,
    pub history: Option<History>,
    /// By the queue that the pods were bound in.
    pods: BTreeMap<Name, PodTally>,
    /// As last seen, so a queue that is deleted still counts towards its parent.
    parents: HashMap<Name, Name>,
    /// `reports` and `cluster` have been counted up to this time.
    counted: Time,
    cluster: ResourceList,
}

impl Tally {
    pub fn new(jobs: usize, history: Option<History>) -> Self {
        Self { jobs: vec![JobTally::default(); jobs], history, ..Self::default() }
    }

    pub fn count(&mut self, world: &World, step: &Step) {
        let now = world.now();
        step.ended.iter().for_each(|pod| self.count_run(pod, now, false));
        for decision in &step.decisions {
            match decision {
                Decision::Bind(binding) => {
                    self.started += 1;
                    self.of(&binding.stamp.queue).waits.add(binding.waited);
                }
                Decision::Evict(eviction) => {
                    let started = world.pod(&eviction.pod.uid).and_then(|pod| pod.started);
                    let tally = self.of(&eviction.queue);
                    tally.evicted += 1;
                    tally.lost += now.since(started.unwrap_or(now));
                    if let Some(history) = &mut self.history {
                        let queues = lineage(&self.parents, &eviction.queue);
                        queues.for_each(|queue| history.add_eviction(queue, now));
                    }
                }
                Decision::WouldEvict(eviction) => self.of(&eviction.queue).would_evict += 1,
                Decision::Wait { .. } | Decision::Nominate { .. } => {}
            }
        }
    }

    fn of(&mut self, queue: &Name) -> &mut PodTally {
        self.pods.entry(queue.clone()).or_default()
    }

    fn count_run(&mut self, pod: &Pod, now: Time, still_runs: bool) {
        let (Some(started), Some(queue)) = (pod.started, pod.annotations.get(labels::BOUND_QUEUE))
        else {
            return;
        };
        let tally = self.of(queue);
        tally.running += u64::from(still_runs);
        tally.finished += u64::from(pod.phase == Phase::Succeeded);
        add_usage(&mut tally.usage, &pod.requests, now.since(started));
        add_usage(&mut tally.usage, &[(Name::new_static("pods"), 1)], now.since(started));
    }

    /// These reports hold from `now` until the next.
    pub fn sample(&mut self, now: Time, reports: Vec<QueueReport>) {
        self.count_until(now);
        let ready = reports.iter().filter(|report| report.fault.is_none());
        self.parents.extend(ready.filter_map(|r| Some((r.name.clone(), r.parent.clone()?))));
        self.reports = reports;
    }

    pub fn resize_cluster(&mut self, now: Time, nodes: usize, size: ResourceList) {
        self.count_until(now);
        self.nodes = self.nodes.max(nodes);
        self.cluster = size;
    }

    pub fn finish(&mut self, world: &World, reports: Vec<QueueReport>) {
        self.sample(world.now(), reports);
        for (_, pod) in world.pods().filter(|(_, pod)| pod.phase == Phase::Running) {
            self.count_run(pod, world.now(), true);
        }
    }

    fn count_until(&mut self, now: Time) {
        let from = std::mem::replace(&mut self.counted, now);
        let length = now.since(from);
        add_usage(&mut self.cluster_usage, &self.cluster, length);
        for QueueReport { name, starved, .. } in &self.reports {
            let clocks = [starved.below_guarantee, starved.below_fair_share];
            let Some(since) = clocks.into_iter().flatten().min() else { continue };
            let tally = self.starved.entry(name.clone()).or_default();
            tally.total += length;
            tally.below_guarantee += length * u32::from(starved.below_guarantee.is_some());
            tally.below_fair_share += length * u32::from(starved.below_fair_share.is_some());
            tally.longest = tally.longest.max(now.since(since));
            // Its start may have fallen between two samples, and the total must cover it.
            tally.total = tally.total.max(tally.longest);
        }
        if let Some(history) = &mut self.history {
            history.add(from, now, &self.reports, &self.cluster);
        }
    }

    /// Each queue's totals, with those of the queues under it.
    pub fn by_subtree(&self) -> BTreeMap<Name, PodTally> {
        let mut subtrees = BTreeMap::<Name, PodTally>::new();
        for (leaf, part) in &self.pods {
            for queue in lineage(&self.parents, leaf) {
                let whole = subtrees.entry(queue.clone()).or_default();
                for (&seconds, times) in &part.waits.0 {
                    *whole.waits.0.entry(seconds).or_default() += times;
                }
                for (resource, used) in &part.usage {
                    *whole.usage.entry(resource.clone()).or_default() += used;
                }
                whole.finished += part.finished;
                whole.running += part.running;
                whole.evicted += part.evicted;
                whole.would_evict += part.would_evict;
                whole.lost += part.lost;
            }
        }
        subtrees
    }
}

/// The queue, its ancestors, and last of all `root`.
fn lineage<'a>(
    parents: &'a HashMap<Name, Name>,
    queue: &'a Name,
) -> impl Iterator<Item = &'a Name> {
    static ROOT: Name = Name::new_static(ROOT_QUEUE);
    let upwards = std::iter::successors(Some(queue), |queue| parents.get(*queue));
    upwards.take_while(|queue| **queue != ROOT).take(MAX_DEPTH).chain([&ROOT])
}

fn add_usage(usage: &mut Usage, amounts: &[(Name, i128)], length: Duration) {
    for (resource, amount) in amounts {
        *usage.entry(resource.clone()).or_default() += *amount as f64 * length.as_secs_f64();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_durations() {
        let mut durations = Durations::default();
        assert_eq!(durations.percentile(50), None);
        [1, 1, 2, 30].into_iter().for_each(|seconds| durations.add(Duration::from_secs(seconds)));
        assert_eq!([50, 75, 95].map(|percent| durations.percentile(percent).unwrap()), [1, 2, 30]);
    }
}
