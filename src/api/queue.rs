//! The Queue resource. Comments on fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use fairq_engine::{self as engine, Name};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::portions;
use super::{
    LabelSelector, MAX_POOLS, MAX_QUEUE_NAME, MAX_RESOURCES, MAX_USER_WEIGHTS, MAX_WEIGHT,
    QueueStatus, Share, Span, rules,
};

/// The queue's place in the tree, and what it is given. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fairq.dev",
    version = "v1alpha1",
    kind = "Queue",
    status = "QueueStatus",
    shortname = "fq",
    category = "fairq",
    doc = "A Queue is a part of the cluster that a team or a kind of work is owed. Queues form a tree \
           under the queue root, and pods join a leaf with the label fairq.dev/queue."
)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueSpec {
    /// The queue that this one is part of. Default: root.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = MAX_QUEUE_NAME), pattern(rules::OBJECT_NAME.regex))]
    pub parent: Option<Name>,
    #[serde(flatten)]
    pub terms: Terms,
    /// Settings for single pools of nodes, by the pool's name. Percentages here are of the pool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Terms>", extend("maxProperties" = MAX_POOLS))]
    pub pools: BTreeMap<Name, Terms>,
    /// How many applications may be admitted at once in this queue and those below it. Default: its
    /// part of its parent's limit, in proportion to its capacity of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_applications: Option<u32>,
    /// How much of the queue drivers may take, so that room is left for their workers. Default: 50.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub max_driver_percent: Option<f64>,
    /// The order among one user's applications of equal priority. Fair, the default, shares equally;
    /// FIFO serves the oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordering: Option<Ordering>,
    /// Open, the default, or Closed. In a closed queue admitted applications finish and new ones wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The namespaces that may use this queue. A namespace must pass every ancestor's selector too.
    /// Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// How the queue's users share it. A user is a namespace, or user:NAME where users are named.
    #[serde(skip_serializing_if = "is_default")]
    pub users: Users,
    /// When this queue takes room from others, and gives room up. Each field is inherited from the
    /// nearest ancestor that sets it.
    #[serde(skip_serializing_if = "is_default")]
    pub preemption: Preemption,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    /// The queue's share relative to its siblings'. Decimals are allowed, and 0 gets only its guarantee
    /// and what nobody else wants. Default: 1, or under a pool the queue's own weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<Weight>,
    /// What the queue gets ahead of any sharing by weight, whenever it wants it. For each resource, a
    /// quantity (40, 500m, 16Gi) or a percentage of the cluster (25%). Where max is lower, max wins.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Share>", extend("maxProperties" = MAX_RESOURCES))]
    pub guaranteed: BTreeMap<Name, Share>,
    /// The most that the queue may use. For each resource, a quantity (40, 500m, 16Gi) or a percentage of
    /// the cluster (25%). A resource that is not named is unlimited.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Share>", extend("maxProperties" = MAX_RESOURCES))]
    pub max: BTreeMap<Name, Share>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Weight(#[schemars(range(min = 0, max = MAX_WEIGHT))] pub f64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ordering {
    Fair,
    #[serde(rename = "FIFO")]
    Fifo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Open,
    Closed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Users {
    /// The most that one user may use. For each resource, a quantity or a percentage of the cluster.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Share>", extend("maxProperties" = MAX_RESOURCES))]
    pub max: BTreeMap<Name, Share>,
    /// How many applications of one user may be admitted at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_applications: Option<u32>,
    /// The least part of the queue worth giving to a user. At most 100 / minPercent users are served at
    /// a time, oldest first, while they can use the whole queue. Default: all users share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100), extend("minimum" = 0, "exclusiveMinimum" = true))]
    pub min_percent: Option<f64>,
    /// Weights by user, such as team-a or user:ann. A user who is not named has 1.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Weight>", extend("maxProperties" = MAX_USER_WEIGHTS))]
    pub weights: BTreeMap<Name, Weight>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Preemption {
    /// Whether this queue may take room from others. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Whether others may take room from this queue. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemptible: Option<bool>,
    /// How long the queue is starved below its guarantee before it preempts. Default: 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guarantee_after: Option<Span>,
    /// How long the queue is starved below its fair share before it preempts. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_share_after: Option<Span>,
    /// The queue preempts for its fair share only while below this much of it. Default: 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub threshold_percent: Option<f64>,
    /// Pods of this queue that have run for less than this are not victims. Default: 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_runtime: Option<Span>,
    /// The longest that a victim in this queue may take to exit. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_grace_period: Option<Span>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl QueueSpec {
    /// An error names the field. Only an object stored under another schema can have one.
    pub fn to_engine(&self) -> Result<engine::QueueSpec, String> {
        let pool = |(name, terms): (&Name, &Terms)| {
            Ok((name.clone(), terms.to_engine(&format!("spec.pools.{name}"))?))
        };
        Ok(engine::QueueSpec {
            parent: self.parent.clone(),
            terms: self.terms.to_engine("spec")?,
            pools: self.pools.iter().map(pool).collect::<Result<_, String>>()?,
            max_applications: self.max_applications,
            max_driver_percent: percent("spec.maxDriverPercent", self.max_driver_percent)?,
            ordering: match self.ordering {
                Some(Ordering::Fifo) => engine::Ordering::Fifo,
                Some(Ordering::Fair) | None => engine::Ordering::Fair,
            },
            closed: self.state == Some(State::Closed),
            namespace_selector: self
                .namespace_selector
                .as_ref()
                .map(LabelSelector::to_engine)
                .unwrap_or_default(),
            users: self.users.to_engine()?,
            preemption: self.preemption.to_engine()?,
        })
    }
}

impl Terms {
    fn to_engine(&self, field: &str) -> Result<engine::Terms, String> {
        let weight = self.weight.map(|weight| weight.checked(&format!("{field}.weight")));
        Ok(engine::Terms {
            weight: weight.transpose()?,
            guaranteed: portions(&format!("{field}.guaranteed"), &self.guaranteed)?,
            max: portions(&format!("{field}.max"), &self.max)?,
        })
    }
}

impl Users {
    fn to_engine(&self) -> Result<engine::UserSettings, String> {
        let weight = |(user, weight): (&Name, &Weight)| {
            Ok((user.clone(), weight.checked(&format!("spec.users.weights.{user}"))?))
        };
        Ok(engine::UserSettings {
            max: portions("spec.users.max", &self.max)?,
            max_applications: self.max_applications,
            min_percent: percent("spec.users.minPercent", self.min_percent)?
                .filter(|&min| min > 0.0),
            weights: self.weights.iter().map(weight).collect::<Result<_, String>>()?,
        })
    }
}

impl Preemption {
    fn to_engine(&self) -> Result<engine::PreemptionSettings, String> {
        Ok(engine::PreemptionSettings {
            enabled: self.enabled,
            preemptible: self.preemptible,
            guarantee_after: self.guarantee_after.map(Span::duration),
            fair_share_after: self.fair_share_after.map(Span::duration),
            threshold_percent: percent("spec.preemption.thresholdPercent", self.threshold_percent)?,
            min_runtime: self.min_runtime.map(Span::duration),
            max_grace_period: self.max_grace_period.map(Span::duration),
        })
    }
}

impl Weight {
    fn checked(self, field: &str) -> Result<f64, String> {
        up_to(MAX_WEIGHT, field, self.0)
    }
}

fn percent(field: &str, value: Option<f64>) -> Result<Option<f64>, String> {
    value.map(|value| up_to(100, field, value)).transpose()
}

fn up_to(most: u32, field: &str, value: f64) -> Result<f64, String> {
    let fits = (0.0..=most.into()).contains(&value);
    fits.then_some(value).ok_or_else(|| format!("{field}: must be from 0 to {most}"))
}
