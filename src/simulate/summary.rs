//! What a simulation found. This is what `-o json` prints.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fairq_engine::world::World;
use fairq_engine::{Name, PodState, QueueReport, Time};
use serde::Serialize;

use super::scenario::Scenario;
use super::tally::{Durations, PodTally, Tally};
use crate::api::QueueStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Ending {
    /// Every pod has ended.
    Finished,
    /// Pods remain, and nothing more would happen to them.
    Settled,
    TimeUp,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub seed: u64,
    pub seconds: u64,
    pub ending: Ending,
    pub nodes: usize,
    /// `root` is first, and each parent comes before its children.
    pub queues: Vec<QueueSummary>,
    pub jobs: Vec<JobSummary>,
    /// The largest group is first.
    pub never_ran: Vec<Unstarted>,
    #[serde(skip)]
    pub resources: Vec<Name>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueSummary {
    pub name: Name,
    pub started: u64,
    pub finished: u64,
    pub evicted: u64,
    pub would_evict: u64,
    pub lost_pod_seconds: u64,
    pub running: u64,
    pub wait_seconds: Option<Spread>,
    pub starved_seconds: Starved,
    /// Of the cluster, over the whole run.
    pub utilisation_percent: BTreeMap<Name, f64>,
    /// At the end. `None` for a queue that has been deleted.
    pub status: Option<QueueStatus>,
    #[serde(skip)]
    pub report: QueueReport,
    #[serde(skip)]
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Spread {
    pub median: u64,
    pub p95: u64,
    pub max: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Starved {
    pub total: u64,
    pub below_guarantee: u64,
    pub below_fair_share: u64,
    pub longest: u64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub name: Name,
    pub arrived: u64,
    pub ended: u64,
    pub took_seconds: Option<Spread>,
}

/// Pods of one job that were waiting at the end, in one queue and for one reason.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unstarted {
    pub job: Name,
    pub queue: Name,
    pub reason: Name,
    /// What the oldest was told.
    pub message: Arc<str>,
    pub pods: u64,
    pub longest_wait_seconds: u64,
}

impl Spread {
    fn of(durations: &Durations) -> Option<Self> {
        let at = |percent| durations.percentile(percent);
        Some(Self { median: at(50)?, p95: at(95)?, max: at(100)? })
    }
}

impl Summary {
    pub fn new(
        scenario: &Scenario,
        world: &World,
        tally: &Tally,
        resources: Vec<Name>,
        ending: Ending,
    ) -> Self {
        let jobs = scenario.jobs.iter().zip(&tally.jobs).map(|(job, tally)| JobSummary {
            name: job.name.clone(),
            arrived: tally.arrived,
            ended: tally.took.count(),
            took_seconds: Spread::of(&tally.took),
        });
        Self {
            name: scenario.name.clone(),
            description: scenario.description.clone(),
            seed: scenario.seed,
            seconds: world.now().since(Time(0)).as_secs(),
            ending,
            nodes: tally.nodes,
            queues: queues(tally, world.now()),
            jobs: jobs.collect(),
            never_ran: never_ran(world),
            resources,
        }
    }

    pub fn root(&self) -> &QueueSummary {
        &self.queues[0]
    }

    pub fn waiting(&self) -> u64 {
        self.never_ran.iter().map(|group| group.pods).sum()
    }
}

impl QueueSummary {
    pub fn waiting(&self) -> u64 {
        self.report.pending_pods.values().map(|&pods| u64::from(pods)).sum()
    }

    /// Whether any pod came to it.
    pub fn was_used(&self) -> bool {
        self.started + self.waiting() > 0
    }

    pub fn utilisation(&self, resource: &str) -> f64 {
        self.utilisation_percent.get(resource).copied().unwrap_or(0.0)
    }
}

fn queues(tally: &Tally, now: Time) -> Vec<QueueSummary> {
    let summarise = |report: QueueReport, pods: PodTally, depth, status| {
        let starved = tally.starved.get(&report.name).copied().unwrap_or_default();
        let utilisation = pods.usage.iter().filter_map(|(resource, used)| {
            let whole = tally.cluster_usage.get(resource).filter(|whole| **whole > 0.0)?;
            Some((resource.clone(), (used / whole * 10_000.0).round() / 100.0))
        });
        QueueSummary {
            name: report.name.clone(),
            started: pods.waits.count(),
            finished: pods.finished,
            evicted: pods.evicted,
            would_evict: pods.would_evict,
            lost_pod_seconds: pods.lost.as_secs(),
            running: pods.running,
            wait_seconds: Spread::of(&pods.waits),
            starved_seconds: Starved {
                total: starved.total.as_secs(),
                below_guarantee: starved.below_guarantee.as_secs(),
                below_fair_share: starved.below_fair_share.as_secs(),
                longest: starved.longest.as_secs(),
            },
            utilisation_percent: utilisation.collect(),
            status,
            report,
            depth,
        }
    };
    let mut subtrees = tally.by_subtree();
    let mut depths = HashMap::<&Name, usize>::new();
    let mut queues = Vec::new();
    for report in &tally.reports {
        let parent = report.parent.as_ref().filter(|_| report.fault.is_none());
        let depth = parent.and_then(|parent| depths.get(parent)).map_or(0, |depth| depth + 1);
        depths.insert(&report.name, depth);
        let pods = subtrees.remove(&report.name).unwrap_or_default();
        let status = QueueStatus::from_report(report, 1, None, now);
        queues.push(summarise(report.clone(), pods, depth, Some(status)));
    }
    let deleted =
        |(name, pods)| summarise(QueueReport { name, ..Default::default() }, pods, 0, None);
    queues.extend(subtrees.into_iter().map(deleted));
    queues
}

fn never_ran(world: &World) -> Vec<Unstarted> {
    let mut waiting: Vec<_> = world.pods().filter(|(_, pod)| pod.node.is_none()).collect();
    waiting.sort_by_key(|&(uid, pod)| (pod.created, uid));
    let mut groups = BTreeMap::new();
    for (uid, pod) in waiting {
        let Some((report, owner)) = world.engine().pod_report(uid).zip(pod.owner.as_ref()) else {
            continue;
        };
        let (reason, message): (&str, Arc<str>) = match report.state {
            PodState::Waiting { reason, message, .. } => (reason.into(), message),
            PodState::Reserved(_) => ("Reserved", "room is being freed or held for it".into()),
            _ => ("Placeable", "it has room, and is bound when its turn comes".into()),
        };
        let key = (owner.name.clone(), report.queue.clone(), reason);
        let group = groups.entry(key).or_insert_with(|| Unstarted {
            job: owner.name.clone(),
            queue: report.queue,
            reason: reason.into(),
            message,
            pods: 0,
            longest_wait_seconds: world.now().since(pod.created).as_secs(),
        });
        group.pods += 1;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.pods));
    groups
}
