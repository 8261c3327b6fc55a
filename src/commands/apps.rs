//! `fairq apps`: the applications, whether or not an object describes them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use fairq_engine::{Amount, ApplicationPhase, ApplicationReport, Key, Name, Phase, Pod, Time};
use serde::Serialize;

use super::identity::{DOUBT, Identity};
use super::lens::short;
use super::scheduler::Overrides;
use super::snapshot::Snapshot;
use super::{quantities, warnings};
use crate::api::{Counts, Quantities, time};
use crate::cluster::decode::Kind;
use crate::output::{self, DIM, Output, PLAIN, Table, Text, WARN};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// List the applications of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only those in this queue or below it
    #[arg(short, long, value_name = "NAME")]
    queue: Option<Name>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Serialize)]
struct Listing {
    applications: Vec<Entry>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    namespace: Name,
    name: Name,
    has_object: Option<bool>,
    #[serde(flatten)]
    identity: Identity,
    /// Whether one with no running pod is admitted is known only from the whole cluster.
    phase: Option<&'static str>,
    #[serde(flatten)]
    counts: Counts,
    allocated: Quantities,
    fair_share: Option<Quantities>,
    created: Option<String>,
    reason: Option<Name>,
    message: Option<String>,
}

pub async fn run(client: kube::Client, options: Options) -> anyhow::Result<()> {
    let namespace = (!options.all_namespaces).then_some(client.default_namespace());
    let mut snapshot = Snapshot::take(&client, &options.overrides, namespace).await?;
    let place = namespace.map_or("every namespace".into(), |name| format!("namespace {name}"));
    ensure!(snapshot.saw(Kind::Pod), "you may not list the pods of {place}; name yours with -n");
    let mut applications = entries(&mut snapshot, namespace);
    if let Some(top) = &options.queue {
        let is_under = |queue: &Name| {
            queue == top || snapshot.queues.path(queue).iter().any(|above| above.name() == top)
        };
        applications.retain(|entry| entry.identity.queue.as_ref().is_none_or(is_under));
    }
    let doubt = applications.iter().any(|entry| entry.identity.is_in_doubt());
    let blind = snapshot.blind_spots().map(|it| if doubt { format!("{it} {DOUBT}") } else { it });
    let listing =
        Listing { applications, warnings: snapshot.absence.into_iter().chain(blind).collect() };
    options
        .output
        .print(&listing, || render(&listing, namespace.is_none(), snapshot.world.now()))?;
    if options.output.format.is_none() {
        // Standard output holds the table alone, for grep and wc.
        if listing.applications.is_empty() {
            output::note(format!("No applications found in {}.", place.replace("every", "any")));
        }
        output::notes(&warnings(&listing.warnings, output::width()));
    }
    Ok(())
}

fn entries(snapshot: &mut Snapshot, namespace: Option<&str>) -> Vec<Entry> {
    snapshot.world.observe();
    let (world, engine) = (&snapshot.world, snapshot.world.engine());
    let is_listed = |key: &Key| namespace.is_none_or(|name| key.namespace == name);
    let mut members = BTreeMap::<Key, Vec<&Pod>>::new();
    for (uid, pod) in world.pods().filter(|(_, pod)| !snapshot.is_whole() && is_listed(&pod.key)) {
        if let Some(report) = engine.pod_report(uid) {
            let key = Key::new(pod.key.namespace.clone(), report.application);
            members.entry(key).or_default().push(pod);
        }
    }
    let reports = engine.application_reports(false).into_iter().filter(|r| is_listed(&r.key));
    reports
        .map(|report| {
            let mut pods = members.remove(&report.key).unwrap_or_default();
            pods.sort_by_key(|&pod| (pod.node.is_none(), pod.created, &pod.key));
            entry(snapshot, report, &pods)
        })
        .collect()
}

fn entry(snapshot: &Snapshot, report: ApplicationReport, pods: &[&Pod]) -> Entry {
    let (reason, message) =
        report.waiting.as_ref().map(|(r, m)| (Name::new_static(r.into()), m.to_string())).unzip();
    let mut entry = Entry {
        namespace: report.key.namespace.clone(),
        name: report.key.name.clone(),
        has_object: snapshot.saw(Kind::Application).then_some(report.has_object),
        identity: Identity::of(snapshot, &report.key, pods, &report.queue, &report.user),
        phase: Some(report.phase.into()),
        counts: report.counts.into(),
        allocated: quantities(&report.allocated),
        fair_share: Some(quantities(&report.fair_share)),
        created: report.created.map(time::format),
        reason,
        message,
    };
    if !snapshot.is_whole() {
        let is_open =
            matches!(report.phase, ApplicationPhase::Pending | ApplicationPhase::Admitted);
        entry.phase = entry.phase.filter(|_| !is_open);
        entry.counts.held = 0;
        entry.allocated = allocated(pods);
        entry.fair_share = None;
        (entry.reason, entry.message) = most_told(pods).cloned().unzip();
    }
    entry
}

fn is_live(pod: &Pod) -> bool {
    matches!(pod.phase, Phase::Pending | Phase::Running)
}

fn allocated(pods: &[&Pod]) -> Quantities {
    let mut sum = BTreeMap::<Name, Amount>::new();
    for pod in pods.iter().filter(|pod| pod.node.is_some() && is_live(pod)) {
        for (resource, amount) in pod.requests.iter().cloned().chain([("pods".into(), 1)]) {
            *sum.entry(resource).or_default() += amount;
        }
    }
    quantities(&sum.into_iter().collect::<Vec<_>>())
}

/// The condition that most of the waiting pods have.
fn most_told<'a>(pods: &[&'a Pod]) -> Option<&'a (Name, String)> {
    let mut tally = BTreeMap::<_, usize>::new();
    let waiting = pods.iter().filter(|pod| pod.node.is_none() && pod.deleted.is_none());
    for told in waiting.filter(|pod| is_live(pod)).filter_map(|pod| pod.told.as_ref()) {
        *tally.entry(told).or_default() += 1;
    }
    tally.into_iter().max_by_key(|&(_, pods)| pods).map(|(told, _)| told)
}

fn render(listing: &Listing, with_namespace: bool, now: Time) -> String {
    if listing.applications.is_empty() {
        return String::new();
    }
    let used = listing.applications.iter().flat_map(|entry| entry.allocated.keys());
    let devices: BTreeSet<_> = used.filter(|name| name.contains('/')).map(Name::as_str).collect();
    let resources: Vec<&str> = ["cpu", "memory"].into_iter().chain(devices).collect();
    let amounts = resources.iter().map(|name| format!(">{}", short(name).to_uppercase()));
    let headings = ["NAMESPACE", "NAME", "QUEUE", "USER", ">RUNNING", ">WAITING"].map(String::from);
    let headings = headings.into_iter().chain(amounts).chain([">AGE".into(), "STATUS".into()]);
    let skipped = usize::from(!with_namespace);
    let mut table = Table::new(headings.skip(skipped));
    for entry in &listing.applications {
        let identity = &entry.identity;
        let cells = [
            entry.namespace.to_string(),
            entry.name.to_string(),
            identity.show(&identity.queue),
            identity.show(&identity.user),
            entry.counts.running.to_string(),
            entry.counts.waiting.to_string(),
        ];
        let amount = |name: &&str| entry.allocated.get(*name).map_or("-".into(), String::clone);
        let created = entry.created.as_deref().and_then(time::parse);
        let age = created.map_or("-".into(), |created| output::age(now.since(created)));
        let status = match (&entry.reason, entry.phase) {
            (Some(reason), _) => Text::styled(WARN, reason),
            (None, Some(phase @ ("Empty" | "Finished"))) => Text::styled(DIM, phase),
            (None, phase) => Text::styled(PLAIN, phase.unwrap_or("Waiting")),
        };
        let cells = cells.into_iter().chain(resources.iter().map(amount)).chain([age]);
        table.row(cells.map(Text::from).chain([status]).skip(skipped));
    }
    table.to_string()
}
