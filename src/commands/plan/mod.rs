//! `fairq plan`: what applying some queues would do. The cluster is run on twice, with and without them.

mod apply;
mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::ensure;
use fairq_engine::world::World;
use fairq_engine::{self as engine, Event, Name, PodState, PreemptionMode, ROOT_QUEUE, Reason};
use serde::Serialize;

use super::forecast::{self, Victim};
use super::lens::Lens;
use super::scheduler::{self, Overrides};
use super::snapshot::Snapshot;
use super::some_of;
use crate::api::QueueStatus;
use crate::output::{self, Output};
use apply::Change;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// A file or folder of Queues, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also delete the queues that the files do not have
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    lens: Lens,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    changes: Vec<Change>,
    queues: Vec<Outcome>,
    evictions: Vec<Eviction>,
    /// Those that happen unless the files are applied.
    spared: Vec<Eviction>,
    /// Waiting pods that their queue would turn away.
    turned_away: Vec<TurnedAway>,
    /// The evictions would only be reported.
    dry_run: bool,
    horizon_seconds: u64,
    warnings: Vec<String>,
}

/// A queue's status now, and once all has settled. `None` where it does not exist.
#[derive(Debug, Serialize)]
struct Outcome {
    name: Name,
    before: Option<QueueStatus>,
    after: Option<QueueStatus>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Eviction {
    namespace: Name,
    /// `None` for a pod that a controller has yet to make.
    pod: Option<Name>,
    queue: Name,
    node: Option<Name>,
    after_seconds: u64,
    reason: &'static str,
    for_queue: Name,
    /// Whether a controller makes it anew.
    has_controller: bool,
    /// Whether it happens without the files too.
    anyway: bool,
}

#[derive(Debug, Serialize)]
struct TurnedAway {
    queue: Name,
    reason: &'static str,
    pods: usize,
}

pub async fn run(connection: &crate::cli::Connection, options: Options) -> anyhow::Result<()> {
    let (documents, others) = apply::read(&options.files)?;
    let mut snapshot =
        Snapshot::take(&connection.client().await?, &options.overrides, None).await?;
    ensure!(
        snapshot.is_whole(),
        "a plan needs to read the whole cluster, and you may not list its {}",
        Snapshot::names(&snapshot.partial)
    );
    let applied = apply::apply(&snapshot.queues, &documents, options.prune)?;
    let mut plan = predict(&mut snapshot, applied.changes);
    plan.warnings.extend(applied.warnings);
    if !others.is_empty() {
        let others =
            some_of(others.iter().map(|other| format!("{} {}", other.kind(), other.name())));
        plan.warnings.push(format!("Only Queues are planned. Left out: {others}."));
    }
    let root = plan.queues.iter().find(|queue| queue.name == ROOT_QUEUE);
    let root = root.and_then(|root| root.after.clone()).unwrap_or_default();
    let resource = options.lens.choose(&root, &root)?;
    options
        .output
        .print(&plan, || render::render(&plan, &options.lens, &root, &resource, output::width()))
}

fn predict(snapshot: &mut Snapshot, changes: Vec<Change>) -> Plan {
    let before = statuses(&mut snapshot.world);
    let live = &snapshot.world;
    let specs = snapshot.engine_queues.values().filter_map(|queue| queue.spec.as_ref().ok());
    let horizon = forecast::horizon(specs.chain(changes.iter().filter_map(|c| c.spec.as_ref())));

    let (mut untouched, mut changed) = (live.clone(), live.clone());
    for change in &changes {
        let old = snapshot.engine_queues.get(&change.queue);
        let queue = change.spec.clone().map(|spec| engine::Queue {
            created: old.map_or(live.now(), |old| old.created),
            spec: Ok(spec),
            starved: old.map_or_default(|old| old.starved),
        });
        changed.apply(Event::Queue(change.queue.clone(), queue.map(Box::new)));
    }
    let without = forecast::run(&mut untouched, horizon, |_| false);
    let with = forecast::run(&mut changed, horizon, |_| false);

    let mut warnings = Vec::from_iter(snapshot.absence.clone());
    if scheduler::published(&snapshot.queues).is_none() {
        warnings
            .push("Flags of fairq run that you did not give are taken at their defaults.".into());
    }
    if snapshot.config.preemption == PreemptionMode::Off {
        warnings.push("Preemption is off. Add --preemption=on to see what it would evict.".into());
    }
    Plan {
        changes,
        queues: outcomes(before, statuses(&mut changed)),
        evictions: evictions(live, &with, &without),
        spared: evictions(live, &without, &with).into_iter().filter(|e| !e.anyway).collect(),
        turned_away: turned_away(&mut untouched, &mut changed),
        dry_run: snapshot.config.preemption == PreemptionMode::DryRun,
        horizon_seconds: horizon.as_secs(),
        warnings,
    }
}

fn statuses(world: &mut World) -> Vec<(Name, QueueStatus)> {
    let now = world.now();
    let status = |report: engine::QueueReport| {
        (report.name.clone(), QueueStatus::from_report(&report, 0, None, now))
    };
    world.observe().queue_reports().into_iter().map(status).collect()
}

/// In the order of the new tree, and then those that are deleted.
fn outcomes(before: Vec<(Name, QueueStatus)>, after: Vec<(Name, QueueStatus)>) -> Vec<Outcome> {
    let mut before: BTreeMap<_, _> = before.into_iter().collect();
    let mut outcomes: Vec<Outcome> = (after.into_iter())
        .map(|(name, after)| Outcome { before: before.remove(&name), after: Some(after), name })
        .collect();
    let deleted = before.into_iter();
    outcomes.extend(deleted.map(|(name, was)| Outcome { name, before: Some(was), after: None }));
    outcomes
}

/// The victims of one run, each marked if the other run has it too.
fn evictions(live: &World, victims: &[Victim], others: &[Victim]) -> Vec<Eviction> {
    // A replacement has no UID that both runs share, so it goes by its owner's.
    let is_live = |victim: &Victim| live.pod(&victim.eviction.pod.uid).is_some();
    let identity = |victim: &Victim| match &victim.pod.owner {
        Some(owner) if !is_live(victim) => (false, owner.uid.clone()),
        _ => (true, victim.eviction.pod.uid.clone()),
    };
    let mut unmatched = BTreeMap::<_, usize>::new();
    others.iter().for_each(|other| *unmatched.entry(identity(other)).or_default() += 1);
    let owners: BTreeSet<&Name> = victims.iter().map(|victim| &victim.eviction.pod.uid).collect();
    let mut evictions: Vec<Eviction> = (victims.iter())
        .map(|victim @ Victim { after, eviction, pod }| {
            let twins = unmatched.entry(identity(victim)).or_default();
            Eviction {
                namespace: pod.key.namespace.clone(),
                pod: is_live(victim).then(|| pod.key.name.clone()),
                queue: eviction.queue.clone(),
                node: pod.node.clone(),
                after_seconds: after.as_secs_f64().round() as u64,
                reason: eviction.reason.as_str(),
                for_queue: eviction.preemptor_queue.clone(),
                has_controller: pod
                    .owner
                    .as_ref()
                    .is_some_and(|owner| !owners.contains(&owner.uid)),
                anyway: std::mem::replace(twins, twins.saturating_sub(1)) > 0,
            }
        })
        .collect();
    evictions.sort_by_key(|e| (e.anyway, e.after_seconds, e.namespace.clone(), e.pod.clone()));
    evictions
}

/// How many more pods each queue would refuse outright.
fn turned_away(untouched: &mut World, changed: &mut World) -> Vec<TurnedAway> {
    let tally = |world: &mut World| {
        use Reason::*;
        world.observe();
        let mut tally = BTreeMap::<(Name, Reason), usize>::new();
        for report in world.pods().filter_map(|(uid, _)| world.engine().pod_report(uid)) {
            if let PodState::Waiting { reason, .. } = report.state
                && let QueueNotFound | QueueNotLeaf | QueueInvalid | QueueClosed | QueueForbidden =
                    reason
            {
                *tally.entry((report.queue, reason)).or_default() += 1;
            }
        }
        tally
    };
    let already = tally(untouched);
    let more = tally(changed).into_iter().filter_map(|(key, pods)| {
        let pods = pods.saturating_sub(already.get(&key).copied().unwrap_or(0));
        (pods > 0).then(|| TurnedAway { queue: key.0, reason: key.1.into(), pods })
    });
    more.collect()
}

#[cfg(test)]
mod tests;
