//! What the engine tells about its state, for status, metrics and the commands.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Amount, Key, Name, Reason, ResourceList, Role, Starvation, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueReport {
    pub name: Name,
    /// `None` only for `root`.
    pub parent: Option<Name>,
    /// Why it is not Ready. Such a queue has no amounts.
    pub fault: Option<QueueFault>,
    pub activity: Activity,
    /// Over all pools, counting no pod twice.
    pub total: Amounts,
    /// Each pool that has nodes.
    pub pools: BTreeMap<Name, Amounts>,
    pub capacity_percent: f64,
    /// Allocated over the cluster, of the resource where that is highest.
    pub dominant_share: f64,
    /// Set or derived.
    pub max_applications: Option<u32>,
    /// In the whole subtree, as are the next three.
    pub admitted_applications: u32,
    pub active_users: u32,
    pub pending_pods: BTreeMap<Reason, u32>,
    /// When the oldest waiting pod was created.
    pub oldest_pending: Option<Time>,
    pub starved: Starvation,
    /// Why the starvation lasts; `None` when there is none.
    pub starved_reason: Option<StarvedReason>,
    /// The message of `GuaranteeReduced=True`.
    pub guarantee_reduced: Option<String>,
}

/// Each list is sorted by name, and leaves out zeros; in `max`, absent means unlimited and zero is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    pub guaranteed: ResourceList,
    pub max: ResourceList,
    pub capacity: ResourceList,
    pub demand: ResourceList,
    pub fair_share: ResourceList,
    pub allocated: ResourceList,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueFault {
    pub reason: FaultReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display)]
pub enum FaultReason {
    InvalidSpec,
    ParentNotFound,
    ParentNotReady,
    Cycle,
    TooDeep,
    TooManyQueues,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::IntoStaticStr,
    strum::Display,
)]
pub enum Activity {
    /// No demand.
    #[default]
    Empty,
    /// Only drivers, and nothing waiting.
    Idle,
    Active,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::Display,
)]
pub enum StarvedReason {
    Waiting,
    PreemptionDisabled,
    NoVictims,
    DisruptionBudget,
    VictimsTerminating,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApplicationReport {
    pub key: Key,
    /// Whether an Application object describes it.
    pub has_object: bool,
    pub phase: ApplicationPhase,
    pub queue: Name,
    pub user: Name,
    pub priority: i32,
    /// When its oldest pod was created.
    pub created: Option<Time>,
    pub counts: Counts,
    /// In the order of the Application's requests.
    pub requests: Vec<(Name, Counts)>,
    /// With the room held for absent workers.
    pub allocated: ResourceList,
    pub fair_share: ResourceList,
    /// The reason that most of its waiting pods have, or why its object cannot be used.
    pub waiting: Option<(Reason, Arc<str>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub running: u32,
    pub waiting: u32,
    pub succeeded: u32,
    /// Members that do not exist yet, for which room is held.
    pub held: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::Display)]
pub enum ApplicationPhase {
    /// It has no pods.
    #[default]
    Empty,
    /// Not admitted.
    Pending,
    /// Admitted, and nothing runs yet.
    Admitted,
    Running,
    /// All of its pods have ended.
    Finished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodReport {
    /// With the `pods` slot.
    pub requests: ResourceList,
    pub application: Name,
    pub queue: Name,
    pub user: Name,
    pub role: Role,
    pub state: PodState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodState {
    Gated,
    /// It has room, and is bound when its turn comes.
    Placeable,
    /// Room on this node is being freed or held for it.
    Reserved(Name),
    Waiting {
        reason: Reason,
        message: Arc<str>,
        limit: Option<LimitHit>,
    },
    Bound(Name),
    Terminating,
    Finished,
}

/// The figures behind a `QueueLimit`, `UserLimit`, `DriverLimit` or `ApplicationLimit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitHit {
    /// The queue that sets the limit, and the field of its spec, such as `users.max`.
    pub queue: Name,
    pub field: Name,
    /// `None` for a limit on the number of applications.
    pub resource: Option<Name>,
    pub limit: Amount,
    /// With what is ahead in line.
    pub used: Amount,
    pub wanted: Amount,
}
