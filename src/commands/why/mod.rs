//! `fairq why POD`: what blocks a pod, with the numbers, and what would change that.
//!
//! With the whole cluster in view the engine gives the verdict. Otherwise the pod's condition does.

mod advice;
mod limits;
mod render;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, anyhow};
use fairq_engine::{Event, Key, LimitHit, Name, Phase, Pod, PodState, Reason, Role, labels};
use serde::Serialize;
use serde_json::Value;

use super::identity::{DOUBT, Identity};
use super::queues::Queue;
use super::scheduler::Overrides;
use super::snapshot::{self, Snapshot};
use super::{forecast, quantities};
use crate::api::{Quantities, QueueStatus, quantity};
use crate::cluster::decode::Kind;
use crate::cluster::object_name;
use crate::output::{self, Output};

const POD_GROUP: &str = "scheduling.x-k8s.io/pod-group";

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The pod, as NAME, pod/NAME or NAMESPACE/NAME
    #[arg(value_parser = pod_name)]
    pod: Key,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    overrides: Overrides,
}

/// The namespace is empty if the text names none.
fn pod_name(text: &str) -> Result<Key, &'static str> {
    Ok(match text.split_once('/') {
        None => Key::new("", object_name(text)?),
        Some(("pod" | "pods" | "po", name)) => Key::new("", object_name(name)?),
        Some((namespace, name)) => Key::new(object_name(namespace)?, object_name(name)?),
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum State {
    /// It has a reason.
    Waiting,
    /// It has no reason that this release knows.
    Unanswered,
    Gated,
    Placeable,
    Reserved,
    Bound,
    Terminating,
    Finished,
    OtherScheduler,
}

/// What is known of one pod.
struct Case<'a> {
    snapshot: &'a Snapshot,
    pod: &'a Pod,
    /// As the API server gave it, for the fields that the engine does not read.
    object: &'a Value,
    state: State,
    reason: Option<Reason>,
    message: Option<String>,
    node: Option<Name>,
    limit: Option<LimitHit>,
    application: Option<(Name, Role)>,
    /// The pods of its application, with itself.
    members: Vec<&'a Pod>,
    identity: Identity,
    /// Its queue, or else the one that its message names.
    queue: Option<Name>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    namespace: Name,
    pod: Name,
    state: State,
    reason: Option<Name>,
    message: Option<String>,
    node: Option<Name>,
    age_seconds: u64,
    scheduler_name: String,
    application: Option<Name>,
    role: Option<&'static str>,
    #[serde(flatten)]
    identity: Identity,
    requests: Quantities,
    limit: Option<Limit>,
    /// From its queue up to root.
    queues: Vec<Standing>,
    outlook: Option<Outlook>,
    advice: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Limit {
    queue: Name,
    field: Name,
    resource: Option<Name>,
    limit: String,
    used: String,
    wanted: String,
}

#[derive(Debug, Serialize)]
struct Standing {
    name: Name,
    status: QueueStatus,
}

/// What happens if no pod comes or finishes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Outlook {
    /// `None` if it still waits at the horizon.
    starts_in_seconds: Option<u64>,
    node: Option<Name>,
    /// The pods that are evicted for its queue before then.
    evictions: usize,
}

pub async fn run(client: kube::Client, options: Options) -> anyhow::Result<()> {
    let Key { namespace, name } = &options.pod;
    let namespace = if namespace.is_empty() { client.default_namespace() } else { namespace };
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    let json = snapshot::get(&client, &path).await.map_err(|error| match error {
        kube::Error::Api(status) if status.code == 404 => {
            anyhow!("there is no pod {name} in namespace {namespace}")
        }
        kube::Error::Api(status) => anyhow!("cannot read the pod: {}", status.message),
        error => anyhow::Error::new(error).context("cannot read the pod"),
    })?;
    let mut snapshot = Snapshot::take(&client, &options.overrides, Some(namespace)).await?;
    let decoded = Kind::Pod.decode(&json, &snapshot.scheduler_name)?;
    if let event @ Event::Pod(uid, _) = &decoded.event
        && snapshot.world.pod(uid).is_none()
    {
        snapshot.add(event.clone());
    }
    let answer = answer(&mut snapshot, &decoded.uid, &serde_json::from_str(&json)?)?;
    options.output.print(&answer, || render::render(&answer, output::width()))
}

fn answer(snapshot: &mut Snapshot, uid: &str, object: &Value) -> anyhow::Result<Answer> {
    snapshot.world.observe();
    let case = Case::new(snapshot, uid, object).context("the pod cannot be read")?;
    let Case { pod, .. } = case;
    let outlook = case.outlook(uid);
    let is_ours = case.state != State::OtherScheduler;
    let blind = snapshot.blind_spots().map(|blind| match case.identity.is_in_doubt() {
        true => format!("{blind} {DOUBT}"),
        false => blind,
    });
    let warnings = [snapshot.absence.clone(), case.disagreement(), blind];
    Ok(Answer {
        namespace: pod.key.namespace.clone(),
        pod: pod.key.name.clone(),
        state: case.state,
        reason: match case.state {
            State::Unanswered | State::OtherScheduler => pod.told.clone().map(|told| told.0),
            _ => case.reason.map(|reason| Name::new_static(reason.into())),
        },
        age_seconds: case.age().as_secs(),
        scheduler_name: case.scheduler_name().to_owned(),
        application: case.application.clone().map(|(name, _)| name),
        role: case.application.as_ref().map(|(_, role)| role.as_str()),
        requests: quantities(&pod.requests),
        limit: case.limit.as_ref().map(|hit| Limit {
            queue: hit.queue.clone(),
            field: hit.field.clone(),
            resource: hit.resource.clone(),
            limit: figure(hit, hit.limit),
            used: figure(hit, hit.used),
            wanted: figure(hit, hit.wanted),
        }),
        queues: case.standings(),
        outlook,
        advice: advice::advise(&case),
        warnings: warnings.into_iter().flatten().filter(|_| is_ours).collect(),
        message: case.message,
        node: case.node,
        identity: case.identity,
    })
}

fn figure(hit: &LimitHit, amount: i128) -> String {
    hit.resource.as_ref().map_or(amount.to_string(), |name| quantity::format(name, amount))
}

impl<'a> Case<'a> {
    fn new(snapshot: &'a Snapshot, uid: &str, object: &'a Value) -> Option<Self> {
        let (world, engine) = (&snapshot.world, snapshot.world.engine());
        let pod = world.pod(uid)?;
        let mut case = Self {
            snapshot,
            pod,
            object,
            state: State::OtherScheduler,
            reason: None,
            message: None,
            node: pod.node.clone(),
            limit: None,
            application: None,
            members: Vec::new(),
            identity: Identity::default(),
            queue: None,
        };
        let report = engine.pod_report(uid);
        let verdict = report.as_ref().filter(|_| snapshot.is_whole()).map(|r| r.state.clone());
        match verdict.or_else(|| written_state(pod)).filter(|_| pod.ours) {
            Some(state) => case.set(state),
            None => {
                case.state = if pod.ours { State::Unanswered } else { State::OtherScheduler };
                case.message = pod.told.clone().map(|(_, message)| message);
            }
        }
        let Some(report) = report else { return Some(case) };
        let neighbours = world.pods().filter(|(_, other)| other.key.namespace == pod.key.namespace);
        let is_member =
            |uid| engine.pod_report(uid).is_some_and(|r| r.application == report.application);
        case.members = neighbours.filter(|(uid, _)| is_member(uid)).map(|(_, pod)| pod).collect();
        // The first is the one whose identity is told.
        case.members.sort_by_key(|&member| (member.key != pod.key, &member.key));
        let key = Key::new(pod.key.namespace.clone(), report.application.clone());
        case.identity = Identity::of(snapshot, &key, &case.members, &report.queue, &report.user);
        use Reason::{QueueClosed, QueueInvalid, QueueNotFound, QueueNotLeaf};
        if let Some(QueueNotFound | QueueInvalid | QueueClosed | QueueNotLeaf) = case.reason {
            case.identity.queue = case.identity.queue.take().or_else(|| case.queue_in_message());
        }
        case.queue = case.identity.queue.clone().or_else(|| case.queue_in_message());
        case.application = Some((report.application, report.role));
        if case.limit.is_none() && !snapshot.is_whole() {
            case.limit = limits::from_status(&case);
        }
        Some(case)
    }

    fn set(&mut self, state: PodState) {
        self.state = match state {
            PodState::Gated => State::Gated,
            PodState::Placeable => State::Placeable,
            PodState::Terminating => State::Terminating,
            PodState::Finished => State::Finished,
            PodState::Bound(_) => State::Bound,
            PodState::Reserved(node) => {
                self.node = Some(node);
                State::Reserved
            }
            PodState::Waiting { reason, message, limit } => {
                (self.reason, self.message) = (Some(reason), Some(message.to_string()));
                self.limit = limit;
                State::Waiting
            }
        };
    }

    fn age(&self) -> Duration {
        self.snapshot.world.now().since(self.pod.created)
    }

    fn scheduler_name(&self) -> &str {
        self.object["spec"]["schedulerName"].as_str().unwrap_or_default()
    }

    /// For a tenant the message is all that tells apart the causes behind one reason.
    fn says(&self, words: &str) -> bool {
        self.message.as_ref().is_some_and(|message| message.contains(words))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.message.iter().flat_map(|message| message.split(' '))
    }

    fn queue_in_message(&self) -> Option<Name> {
        let (_, rest) = self.message.as_ref()?.split_once("queue \"")?;
        Some(rest.split_once('"')?.0.into())
    }

    fn may_be_in_gang(&self) -> bool {
        let is_labelled = |label| self.pod.labels.get(label).is_some();
        is_labelled(labels::REQUEST)
            || is_labelled(POD_GROUP)
            || self.pod.annotations.get(labels::MIN_MEMBERS).is_some()
    }

    /// From its queue up to root.
    fn path(&self) -> Vec<&'a Queue> {
        self.queue.as_ref().map_or_default(|queue| self.snapshot.queues.path(queue))
    }

    /// The engine's figures are fresher, but only the scheduler knows how its preemption has fared.
    fn standings(&self) -> Vec<Standing> {
        let world = &self.snapshot.world;
        let reports =
            if self.snapshot.is_whole() { world.engine().queue_reports() } else { vec![] };
        let standing = |queue: &Queue| {
            let mut status = queue.status().into_owned();
            if let Some(report) = reports.iter().find(|report| report.name == queue.name()) {
                let fresh = QueueStatus::from_report(report, 0, None, world.now());
                (status.total, status.pools) = (fresh.total, fresh.pools);
            }
            Standing { name: queue.name().into(), status }
        };
        self.path().into_iter().map(standing).collect()
    }

    fn outlook(&self, uid: &str) -> Option<Outlook> {
        use Reason::*;
        let needs_room = matches!(self.reason, Some(Unschedulable | QueueLimit | UserLimit));
        let is_open = needs_room || matches!(self.state, State::Reserved | State::Placeable);
        if !is_open || !self.snapshot.is_whole() || self.snapshot.absence.is_some() {
            return None;
        }
        let mut world = self.snapshot.world.clone();
        let specs = self.snapshot.engine_queues.values().filter_map(|q| q.spec.as_ref().ok());
        let node = |world: &fairq_engine::world::World| world.pod(uid)?.node.clone();
        let victims = forecast::run(&mut world, forecast::horizon(specs), |w| node(w).is_some());
        let for_it =
            |v: &&forecast::Victim| Some(&v.eviction.preemptor_queue) == self.queue.as_ref();
        let (node, waited) = (node(&world), world.now().since(self.snapshot.world.now()));
        Some(Outlook {
            starts_in_seconds: node.as_ref().map(|_| waited.as_secs()),
            evictions: if node.is_some() { victims.iter().filter(for_it).count() } else { 0 },
            node,
        })
    }

    /// The scheduler remembers things that a list does not show, and may lag or be absent.
    fn disagreement(&self) -> Option<String> {
        let is_open = matches!(self.state, State::Waiting | State::Placeable);
        match &self.pod.told {
            _ if !is_open => None,
            Some((told, _)) if self.reason.is_some_and(|reason| reason.to_string() == *told) => {
                None
            }
            Some((told, message)) => Some(format!("fairq last told the pod {told}: {message}")),
            None if self.age() < advice::PATIENCE || self.snapshot.absence.is_some() => None,
            None => Some("fairq has written nothing on this pod. Is it running?".into()),
        }
    }

    /// The queue that its namespace is confined to.
    fn home(&self) -> Option<Name> {
        let labels = self.snapshot.namespaces.get(&self.pod.key.namespace);
        let labelled = labels.and_then(|labels| labels.get(labels::QUEUE)).cloned();
        labelled.or_else(|| self.queue_in_message().filter(|_| self.says("is confined")))
    }
}

/// What the pod itself shows. `None` if it waits with no reason of fairq's.
fn written_state(pod: &Pod) -> Option<PodState> {
    Some(match (&pod.node, &pod.nominated_node, &pod.told) {
        _ if matches!(pod.phase, Phase::Succeeded | Phase::Failed) => PodState::Finished,
        _ if pod.deleted.is_some() => PodState::Terminating,
        (Some(node), ..) => PodState::Bound(node.clone()),
        _ if pod.gated => PodState::Gated,
        (_, Some(node), _) => PodState::Reserved(node.clone()),
        (.., told) => {
            let (reason, message) = told.as_ref()?;
            let (reason, message) = (reason.parse().ok()?, message.as_str().into());
            PodState::Waiting { reason, message, limit: None }
        }
    })
}
