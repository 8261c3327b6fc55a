//! A Queue's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Selector;
use crate::{Amount, Name, Time};

pub const ROOT_QUEUE: &str = "root";
pub const DEFAULT_QUEUE: &str = "default";
pub const DEFAULT_POOL: &str = "default";
pub const MAX_QUEUES: usize = 10_000;
/// Levels of the tree, with `root` as the first.
pub const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Queue {
    pub created: Time,
    /// An `Err` is why the spec could not be read.
    pub spec: Result<QueueSpec, String>,
    /// From its status, so that a restart does not reset the clocks.
    pub starved: Starvation,
}

impl From<QueueSpec> for Queue {
    fn from(spec: QueueSpec) -> Self {
        Self { created: Time::default(), spec: Ok(spec), starved: Starvation::default() }
    }
}

/// Since when a queue has been starved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Starvation {
    pub below_guarantee: Option<Time>,
    pub below_fair_share: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueSpec {
    /// `None` is `root`.
    pub parent: Option<Name>,
    pub terms: Terms,
    pub pools: BTreeMap<Name, Terms>,
    pub max_applications: Option<u32>,
    /// `None` is 50.
    pub max_driver_percent: Option<f64>,
    pub ordering: Ordering,
    pub closed: bool,
    pub namespace_selector: Selector,
    pub users: UserSettings,
    pub preemption: PreemptionSettings,
}

/// What a queue is given, in the cluster or in one pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// Finite and not negative. `None` is 1, or under a pool the queue's own.
    pub weight: Option<f64>,
    pub guaranteed: Portions,
    pub max: Portions,
}

pub type Portions = Vec<(Name, Portion)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Absolute(Amount),
    /// Billionths of the cluster, or of the pool.
    Billionths(u32),
}

impl Portion {
    pub const WHOLE: u32 = 1_000_000_000;

    pub fn of(self, total: Amount) -> Amount {
        match self {
            Self::Absolute(amount) => amount,
            Self::Billionths(parts) => total * Amount::from(parts) / Amount::from(Self::WHOLE),
        }
    }
}

/// Among one user's applications of equal priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ordering {
    #[default]
    Fair,
    Fifo,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserSettings {
    pub max: Portions,
    pub max_applications: Option<u32>,
    pub min_percent: Option<f64>,
    /// Finite and not negative. A user who is not named has 1.
    pub weights: BTreeMap<Name, f64>,
}

/// `None` inherits from the nearest ancestor that sets the field.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PreemptionSettings {
    pub enabled: Option<bool>,
    pub preemptible: Option<bool>,
    pub guarantee_after: Option<Duration>,
    pub fair_share_after: Option<Duration>,
    pub threshold_percent: Option<f64>,
    pub min_runtime: Option<Duration>,
    pub max_grace_period: Option<Duration>,
}
