//! Every kind but pods and storage.

use fairq_engine::{self as engine, Event, Name, TaintEffect};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::fields::{LabelSelector, Metadata, Object, Quantities, count, each, taint_effect};
use super::{Context, Lean, salvage};
use crate::api;

/// A spec of fairq's own is read whole or not at all, since half of one could lift a limit.
fn whole_spec<T: DeserializeOwned + Default>(spec: Option<&RawValue>) -> Result<T, String> {
    let spec = spec.map(serde_path_to_error::deserialize).transpose();
    spec.map(Option::unwrap_or_default).map_err(|error| {
        format!("spec.{}", salvage::describe(&error)).replacen("spec..", "spec", 1)
    })
}

pub type Queue = Object<Option<Box<RawValue>>, QueueStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueStatus {
    starved_since: api::StarvedSince,
}

impl Lean for Queue {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        let raw = self.spec.as_deref();
        // The terms are flattened into the spec, which hides their names from an error.
        let spec = whole_spec::<api::Terms>(raw).and_then(|_| whole_spec::<api::QueueSpec>(raw));
        let queue = engine::Queue {
            created: self.metadata.created(),
            spec: spec.and_then(|spec| spec.to_engine()),
            starved: self.status.starved_since.to_engine(),
        };
        Event::Queue(self.metadata.name, Some(Box::new(queue)))
    }
}

pub type Application = Object<Option<Box<RawValue>>>;

impl Lean for Application {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        let spec = whole_spec::<api::ApplicationSpec>(self.spec.as_deref())
            .and_then(|spec| spec.to_engine());
        Event::Application(self.metadata.key(), Some(spec.map(Box::new)))
    }
}

pub type Namespace = Object<IgnoredAny>;

impl Lean for Namespace {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, _: &Context) -> Event {
        Event::Namespace(self.metadata.name, Some(self.metadata.labels.into()))
    }
}

pub type Node = Object<NodeSpec, NodeStatus>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: Name,
    value: Name,
    effect: Name,
}

impl From<Taint> for engine::Taint {
    fn from(Taint { key, value, effect }: Taint) -> Self {
        Self { key, value, effect: taint_effect(&effect).unwrap_or(TaintEffect::NoSchedule) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    allocatable: Quantities,
    conditions: Vec<NodeCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeCondition {
    #[serde(rename = "type")]
    kind: Name,
    status: Name,
}

impl Lean for Node {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let Self { metadata, spec, status } = self;
        let node = engine::Node {
            labels: metadata.labels.into(),
            taints: each(spec.taints),
            allocatable: status.allocatable.into(),
            ready: status
                .conditions
                .iter()
                .any(|held| held.kind == "Ready" && held.status == "True"),
            // What was lost may have been a taint.
            cordoned: spec.unschedulable || context.damage.outside_status().is_some(),
        };
        Event::Node(metadata.name, Some(Box::new(node)))
    }
}

pub type PodGroup = Object<PodGroupSpec>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodGroupSpec {
    min_member: i64,
}

impl Lean for PodGroup {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let members = context.damage.first().is_none().then(|| count(self.spec.min_member));
        Event::PodGroup(self.metadata.key(), members)
    }
}

pub type Budget = Object<BudgetSpec, BudgetStatus>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct BudgetSpec {
    selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: i64,
}

impl Lean for Budget {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn into_event(self, context: &Context) -> Event {
        let Self { metadata, spec, status } = self;
        let budget = match context.damage.outside_status() {
            // It might protect any pod of its namespace.
            Some(_) => {
                engine::Budget { selector: Some(Default::default()), disruptions_allowed: 0 }
            }
            None => engine::Budget {
                selector: spec.selector.map(Into::into),
                disruptions_allowed: if status.observed_generation < metadata.generation {
                    0
                } else {
                    count(status.disruptions_allowed)
                },
            },
        };
        Event::Budget(metadata.key(), Some(budget))
    }
}
