//! What would change a pod's state. Each piece is one thing that someone could do.

use std::time::Duration;

use fairq_engine::{
    Application, DEFAULT_QUEUE, Key, Phase, Pod, PreemptionMode, PreemptionSettings, ROOT_QUEUE,
    Reason, labels,
};

use super::{Case, POD_GROUP, State, limits};
use crate::api::quantity;
use crate::cluster::decode::Kind;
use crate::commands::queues::Queue;
use crate::commands::some_of;
use crate::output::{age, count};

/// A running scheduler has answered a pod by this age, unless it has a long backlog.
pub const PATIENCE: Duration = Duration::from_secs(10);

const ON_ITS_WAY: &str = "Nothing is needed: it is bound once the pods in its way have left.";

pub fn advise(case: &Case) -> Vec<String> {
    let one = |text: &str| vec![text.to_owned()];
    let spec = &case.object["spec"];
    match (case.state, case.reason) {
        (State::Waiting, Some(reason)) => waiting(case, reason),
        (State::Waiting | State::Unanswered, _) if case.age() < PATIENCE => {
            one("It is new, and fairq has yet to answer. Ask again in a few seconds.")
        }
        (State::Waiting | State::Unanswered, _) => one(
            "fairq gives every waiting pod a reason within seconds, so it is probably not running, \
             or far behind. Ask an administrator to look at it.",
        ),
        (State::Gated, _) => {
            let gates = spec["schedulingGates"].as_array().into_iter().flatten();
            let gates = some_of(gates.filter_map(|gate| gate["name"].as_str()));
            vec![format!("Whatever set its spec.schedulingGates must remove them: {gates}.")]
        }
        (State::Placeable, _) if case.snapshot.absence.is_some() => one("Start fairq."),
        (State::Placeable | State::Reserved, _) if claims(case).next().is_some() => vec![format!(
            "It is bound once it has room, and its claims and those of its gang have volumes: \
             kubectl describe pvc -n {} {}",
            case.pod.key.namespace,
            Vec::from_iter(claims(case)).join(" ")
        )],
        (State::Placeable, _) => {
            one("It is bound when its turn comes. If that takes more than seconds, fairq is not \
             running, or far behind.")
        }
        (State::Reserved, _) => one(ON_ITS_WAY),
        (State::Bound, _) if case.pod.phase == Phase::Pending => vec![format!(
            "The rest is up to the node's kubelet: kubectl describe pod -n {} {}",
            case.pod.key.namespace, case.pod.key.name
        )],
        (State::OtherScheduler, _) if case.pod.node.is_none() => vec![format!(
            "For fairq to schedule it, create it with spec.schedulerName: {}.",
            case.snapshot.scheduler_name
        )],
        (State::Bound | State::Terminating | State::Finished | State::OtherScheduler, _) => vec![],
    }
}

/// The names of the pod's PersistentVolumeClaims, those of its ephemeral volumes included.
fn claims<'a>(case: &'a Case) -> impl Iterator<Item = String> + 'a {
    let volumes = case.object["spec"]["volumes"].as_array().into_iter().flatten();
    volumes.filter_map(|volume| match volume.get("ephemeral") {
        Some(_) => Some(format!("{}-{}", case.pod.key.name, volume["name"].as_str()?)),
        None => volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned),
    })
}

fn waiting(case: &Case, reason: Reason) -> Vec<String> {
    let queues = &case.snapshot.queues;
    let path = case.path();
    let queue = case.queue.as_deref();
    let its_queue = queue.map_or("its queue".into(), |name| format!("queue {name}"));
    let home = case.home();
    let home = home.as_deref().unwrap_or(ROOT_QUEUE);
    let advice = match reason {
        Reason::QueueNotFound => {
            let near =
                queue.and_then(|name| queues.nearest(name)).filter(|near| Some(*near) != queue);
            let near = near.map_or_default(|near| format!("Did you mean {near}? "));
            [Some(format!("{near}{}", elsewhere(case, home))), Some(format!("Create {its_queue}."))]
        }
        Reason::QueueNotLeaf => [Some(elsewhere(case, queue.unwrap_or(home))), None],
        Reason::QueueInvalid => {
            let cause = path.iter().rev().find_map(|queue| Some((queue.name(), queue.fault()?)));
            let fix = cause.map(|(name, fault)| format!("Fix queue {name}: {}", fault.message));
            [
                fix.or(Some(format!("Fix {its_queue}: fairq tree says how."))),
                Some(elsewhere(case, home)),
            ]
        }
        Reason::QueueClosed => {
            let closed = some_of(path.iter().filter(|queue| queue.is_closed()).map(|q| q.name()));
            let closed = if closed.is_empty() { its_queue } else { format!("queue {closed}") };
            [Some(elsewhere(case, home)), Some(format!("Set spec.state of {closed} to Open."))]
        }
        Reason::QueueForbidden => [Some(elsewhere(case, home)), Some(permission(case))],
        Reason::QueueLimit | Reason::UserLimit | Reason::ApplicationLimit | Reason::DriverLimit => {
            return limits::advise(case, reason);
        }
        Reason::ApplicationNotFound => {
            let name = case.application.as_ref().map_or("", |(name, _)| name);
            let request = case.pod.labels.get(labels::REQUEST);
            let with = request.map_or_default(|name| format!(", with a request named {name}"));
            let namespace = &case.pod.key.namespace;
            [
                Some(format!("Apply a valid Application {name} in namespace {namespace}{with}.")),
                request.map(|_| format!("Remove the pod's label {}.", labels::REQUEST)),
            ]
        }
        Reason::GangIncomplete => gang(case),
        Reason::Unsupported => [
            Some("Create it without what the message names.".into()),
            Some(
                "Create it with spec.schedulerName: default-scheduler, outside the queues.".into(),
            ),
        ],
        Reason::Unschedulable => return unschedulable(case, &path),
    };
    advice.into_iter().flatten().collect()
}

fn application<'a>(case: &Case<'a>) -> Option<&'a Application> {
    let key = Key::new(case.pod.key.namespace.clone(), case.application.as_ref()?.0.clone());
    case.snapshot.applications.get(&key).map(|application| &**application)
}

/// Where to name another queue, and the leaves under `top` that are not known to refuse the namespace.
fn elsewhere(case: &Case, top: &str) -> String {
    let queues = &case.snapshot.queues;
    let namespace = case.snapshot.namespaces.get(&case.pod.key.namespace);
    let admits = |queue: &&Queue| {
        let selector = queue.settings().namespace_selector;
        namespace.map_or(selector.0.is_empty(), |labels| selector.matches(labels))
    };
    let leaves =
        queues.open_leaves(top).into_iter().filter(|leaf| Some(*leaf) != case.queue.as_deref());
    let leaves = some_of(leaves.filter(|leaf| queues.path(leaf).iter().all(admits)));
    let place = match application(case).and_then(|application| application.queue.as_ref()) {
        Some(_) => "its Application's spec.queue".to_owned(),
        None => format!("the pod's label {}", labels::QUEUE),
    };
    match (leaves.is_empty(), namespace) {
        (true, _) => format!("Name an open leaf queue in {place}."),
        (false, Some(_)) => format!("Name another queue in {place}. Open to it: {leaves}."),
        (false, None) => format!(
            "Name another queue in {place}. Open, unless its namespace is confined: {leaves}."
        ),
    }
}

fn permission(case: &Case) -> String {
    let namespace = &case.pod.key.namespace;
    let refusing = case.queue_in_message().and_then(|name| case.snapshot.queues.get(&name));
    match refusing.filter(|_| !case.says("is confined")) {
        Some(queue) => format!(
            "Have namespace {namespace} labelled to match {} of queue {}.",
            queue.spec["namespaceSelector"],
            queue.name()
        ),
        None => format!("Have the label {} of namespace {namespace} changed.", labels::QUEUE),
    }
}

fn gang(case: &Case) -> [Option<String>; 2] {
    if case.says("does not exist") {
        return [
            Some("Create the PodGroup.".into()),
            Some(format!("Remove the label {POD_GROUP}.")),
        ];
    }
    if !case.says("lacks pods") {
        return [Some(format!("Correct the annotation {}.", labels::MIN_MEMBERS)), None];
    }
    let counts = |pod: &&&Pod| pod.phase != Phase::Failed && pod.deleted.is_none() && !pod.gated;
    let present = count(case.members.iter().filter(counts).count(), "pod");
    let create = match case.snapshot.saw(Kind::Pod) {
        true => format!(
            "Create the rest of its gang. Its application has {present}, not counting those that \
             are gated, failed or being deleted."
        ),
        false => "Create the rest of its gang.".into(),
    };
    [Some(create), Some("Lower the number that the message names.".into())]
}

fn unschedulable(case: &Case, path: &[&Queue]) -> Vec<String> {
    if case.says("being freed") {
        return vec![ON_ITS_WAY.into()];
    }
    if case.says("Waiting for a volume") {
        let namespace = &case.pod.key.namespace;
        return vec![format!("Fix its volume claim: kubectl describe pvc -n {namespace}")];
    }
    if case.says("no nodes that") {
        return vec!["Add nodes that match the scheduler's --node-selector.".into()];
    }
    if case.says("could fit") {
        let ask =
            oversize(case).unwrap_or("Relax the request or the constraint that is named.".into());
        let add = "Add a node that suits it. No share helps: it would not fit an empty node.";
        return vec![ask, add.into()];
    }
    let grow = "Add nodes, or wait for pods to finish. An autoscaler acts on this reason.";
    let constraint = ["affinity", "spread", "port", "disk", "locality"];
    let constraint = constraint.iter().any(|word| case.says(word));
    let constraint = constraint.then(|| "Relax the constraint that is named.".to_owned());
    share(case, path).into_iter().chain(constraint).chain([grow.into()]).collect()
}

fn oversize(case: &Case) -> Option<String> {
    let selector = &case.snapshot.config.node_selector;
    case.pod.requests.iter().find_map(|(resource, wanted)| {
        let nodes = case.snapshot.world.nodes().filter(|(_, node)| selector.matches(&node.labels));
        let size = |list: &[(_, i128)]| {
            list.iter().find(|(name, _)| name == resource).map_or(0, |held| held.1)
        };
        let largest = nodes.map(|(_, node)| size(&node.allocatable)).max()?;
        let largest = (largest < *wanted).then(|| quantity::format(resource, largest))?;
        Some(format!("Ask for less {resource}: the most that any node has is {largest}."))
    })
}

/// Whether its queue will take room from others, and if not, what would let it.
fn share(case: &Case, path: &[&Queue]) -> Option<String> {
    let (queue, name) = path.first().map(|queue| (queue, queue.name()))?;
    let is_reported = case.snapshot.absence.is_none() && queue.status().pending_pods > 0;
    let Some(starved) = queue.starved() else {
        let other = if name == DEFAULT_QUEUE { "name a queue that is owed more, or " } else { "" };
        return is_reported.then(|| {
            format!(
                "Queue {name} is not starved, so it takes no room from other queues. For a larger \
                 share, {other}raise its weight or guarantee, or an ancestor's."
            )
        });
    };
    let mode = case.snapshot.config.preemption;
    let remedy = match starved.reason.as_str() {
        _ if mode != PreemptionMode::On => "Run fairq with --preemption=on.".into(),
        _ if case.pod.never_preempts => "Create it without preemptionPolicy: Never.".into(),
        "PreemptionDisabled" => {
            let off = path.iter().find(|queue| queue.settings().preemption.enabled == Some(false));
            format!("Set spec.preemption.enabled of queue {} to true.", off.unwrap_or(queue).name())
        }
        "NoVictims" => {
            "No eviction that is allowed would make room: see preemptible and minRuntime \
                        under spec.preemption of the queues that are over their shares."
                .into()
        }
        "DisruptionBudget" => {
            "Loosen the PodDisruptionBudget that protects the pods in its way.".into()
        }
        "VictimsTerminating" => "Pods have been evicted for it. Wait for them to exit.".into(),
        _ => countdown(case, path),
    };
    Some(format!("Queue {name} is starved. {remedy}"))
}

fn countdown(case: &Case, path: &[&Queue]) -> String {
    let inherited = |field: fn(PreemptionSettings) -> Option<Duration>, seconds| {
        let set = path.iter().find_map(|queue| field(queue.settings().preemption));
        set.unwrap_or(Duration::from_secs(seconds))
    };
    let since = path.first().map_or_default(|queue| queue.status().starvation());
    let clocks = [
        (
            since.below_guarantee,
            inherited(|set| set.guarantee_after, 60),
            ("guarantee", "guaranteeAfter"),
        ),
        (
            since.below_fair_share,
            inherited(|set| set.fair_share_after, 300),
            ("share", "fairShareAfter"),
        ),
    ];
    let due = clocks.into_iter().filter_map(|(since, after, field)| Some((since? + after, field)));
    let now = case.snapshot.world.now();
    match due.min().filter(|&(due, _)| due > now) {
        Some((due, (level, field))) => format!(
            "It may preempt in {}, up to its {level}; a shorter spec.preemption.{field} brings that forward.",
            age(due.since(now)),
        ),
        None => "Its timeout has passed, so it may preempt while it is below its threshold, unless it replaces a driver that was evicted twice.".into(),
    }
}
