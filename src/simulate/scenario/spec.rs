//! A Scenario as users write it.

use std::collections::BTreeMap;

use fairq_engine::Name;
use k8s_openapi::api::core::v1::{Affinity, Taint, Toleration, TopologySpreadConstraint};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::varying::{Count, Interval, OneOf, RunTime};
use crate::api::{Quantity, Span};

pub type Quantities = BTreeMap<Name, Quantity>;
pub type LabelMap = BTreeMap<Name, Name>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(default, rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(default, rename = "kind")]
    _kind: IgnoredAny,
    #[serde(default, rename = "metadata")]
    _metadata: IgnoredAny,
    pub spec: ScenarioSpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSpec {
    pub description: Option<String>,
    pub duration: Option<Span>,
    pub seed: Option<u64>,
    pub nodes: Option<Vec<NodeGroup>>,
    pub jobs: Option<Vec<JobSpec>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeGroup {
    pub name: Option<Name>,
    pub count: Option<u32>,
    pub resources: Quantities,
    pub labels: Option<LabelMap>,
    pub taints: Option<Vec<Strict<Taint>>>,
    pub at: Option<Span>,
    pub until: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobSpec {
    pub name: Name,
    pub queue: Option<OneOf>,
    pub namespace: Option<OneOf>,
    pub user: Option<OneOf>,
    pub priority: Option<i32>,
    pub application: Option<Name>,
    #[serde(default)]
    pub gang: bool,
    pub at: Option<Span>,
    pub every: Option<Interval>,
    pub repeat: Option<u64>,
    pub until: Option<Span>,
    pub driver: Option<PodsSpec>,
    pub workers: Option<Vec<PodsSpec>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodsSpec {
    pub count: Option<Count>,
    pub resources: Option<Quantities>,
    pub duration: Option<RunTime>,
    pub after: Option<Span>,
    pub request: Option<Name>,
    pub grace_period: Option<Span>,
    pub exit_time: Option<Span>,
    pub recreate: Option<bool>,
    pub preemption_policy: Option<PreemptionPolicy>,
    pub labels: Option<LabelMap>,
    pub node_selector: Option<LabelMap>,
    pub tolerations: Option<Vec<Strict<Toleration>>>,
    pub affinity: Option<Strict<Affinity>>,
    pub topology_spread_constraints: Option<Vec<Strict<TopologySpreadConstraint>>>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum PreemptionPolicy {
    Never,
    PreemptLowerPriority,
}

/// A Kubernetes type, which by itself would pass over a misspelt field.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value", bound = "T: DeserializeOwned + Serialize")]
pub struct Strict<T>(pub T);

impl<T: DeserializeOwned + Serialize> TryFrom<Value> for Strict<T> {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let typed = T::deserialize(&written).map_err(|error| error.to_string())?;
        let kept = serde_json::to_value(&typed).map_err(|error| error.to_string())?;
        match lost_field(&written, &kept) {
            Some(field) => Err(format!("unknown field `{field}`")),
            None => Ok(Self(typed)),
        }
    }
}

fn lost_field<'a>(written: &'a Value, kept: &Value) -> Option<&'a str> {
    match written {
        Value::Object(fields) => fields.iter().find_map(|(name, value)| match kept.get(name) {
            Some(kept) => lost_field(value, kept),
            None => (!value.is_null()).then_some(name.as_str()),
        }),
        Value::Array(items) => {
            items.iter().zip(kept.as_array()?).find_map(|(w, k)| lost_field(w, k))
        }
        _ => None,
    }
}
