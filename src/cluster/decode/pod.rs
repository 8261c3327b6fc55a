//! Pods.

use std::time::Duration;

use fairq_engine::{self as engine, Event, Name, Phase, labels};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::constraints::{self, Affinity, Port, Spread, Toleration};
use super::fields::{
    AnyLabel, Metadata, Object, Pairs, Quantities, Resources, Timestamp, unless_empty,
};
use super::volumes::Source;
use super::{Context, Lean, size};

const DEFAULT_GRACE_SECONDS: i64 = 30;

pub type Pod = Object<Spec, Status>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    scheduler_name: Name,
    node_name: Name,
    priority: i32,
    preemption_policy: Name,
    termination_grace_period_seconds: Option<i64>,
    scheduling_gates: Vec<IgnoredAny>,
    resource_claims: Vec<IgnoredAny>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Resources,
    pub overhead: Quantities,
    pub node_selector: Pairs<AnyLabel>,
    pub tolerations: Vec<Toleration>,
    pub affinity: Option<Box<Affinity>>,
    pub topology_spread_constraints: Vec<Spread>,
    pub volumes: Vec<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Name,
    pub resources: Resources,
    pub ports: Vec<Port>,
    restart_policy: Name,
}

impl Container {
    /// Whether this init container keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    phase: Name,
    nominated_node_name: Name,
    start_time: Timestamp,
    conditions: Vec<Condition>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub resources: Option<Resources>,
    pub allocated_resources: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: Name,
    pub resources: Option<Resources>,
    pub allocated_resources: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: ConditionKind,
    status: Name,
    reason: Name,
    message: String,
    last_transition_time: Timestamp,
}

#[derive(Default, PartialEq, Deserialize)]
enum ConditionKind {
    PodScheduled,
    PodResizePending,
    #[default]
    #[serde(other)]
    Other,
}

impl Status {
    pub fn resize_is_infeasible(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions
            .any(|held| held.kind == ConditionKind::PodResizePending && held.reason == "Infeasible")
    }
}

impl Lean for Pod {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let Self { metadata, mut spec, mut status } = self;
        let constraints = constraints::take(&mut spec, &metadata);
        let requests = size::take(&mut spec, &mut status);
        let mut conditions = status.conditions.into_iter();
        let scheduled = conditions.find(|held| held.kind == ConditionKind::PodScheduled);
        let bound = scheduled.as_ref().filter(|condition| condition.status == "True");
        let grace = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
        let pod = engine::Pod {
            key: metadata.key(),
            created: metadata.created(),
            deleted: metadata.deleted(),
            owner: metadata.controller(),
            labels: metadata.labels.into(),
            annotations: (metadata.annotations.0.into_iter())
                .filter(|(key, _)| key.starts_with(labels::PREFIX))
                .collect(),
            ours: spec.scheduler_name == context.scheduler_name,
            phase: match status.phase.as_str() {
                "" | "Pending" => Phase::Pending,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                // A pod in any other phase may still be using its room.
                _ => Phase::Running,
            },
            node: unless_empty(spec.node_name),
            nominated_node: unless_empty(status.nominated_node_name),
            started: (bound.and_then(|condition| condition.last_transition_time.time()))
                .or_else(|| status.start_time.time()),
            // The API server reads a negative period as one second.
            grace_period: Duration::from_secs(u64::try_from(grace).unwrap_or(1)),
            priority: spec.priority,
            never_preempts: spec.preemption_policy == "Never",
            gated: !spec.scheduling_gates.is_empty(),
            has_device_claims: !spec.resource_claims.is_empty(),
            unreadable: context.damage.outside_status().map(Into::into),
            requests,
            constraints,
            told: scheduled
                .filter(|condition| condition.status == "False")
                .map(|condition| (condition.reason, condition.message)),
        };
        Event::Pod(metadata.uid, Some(Box::new(pod)))
    }
}
