//! What the engine asks to have done.

use std::sync::Arc;
use std::time::Duration;

use crate::{Key, Name, Role, VolumeAction, labels};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRef {
    pub key: Key,
    pub uid: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The room stays charged until the pod is seen bound or gone, or `Event::BindFailed` comes.
    Bind(Binding),
    /// Set `PodScheduled=False`. Given only when that differs from what the pod was last told.
    Wait { pod: PodRef, reason: Reason, message: Arc<str> },
    /// Set or clear `nominatedNodeName`. It comes before the evictions that make the room.
    Nominate { pod: PodRef, node: Option<Name> },
    /// The victim counts as leaving until it is seen gone, or `Event::EvictionRefused` comes.
    Evict(Eviction),
    /// What `PreemptionMode::DryRun` would have evicted. Given once for each victim.
    WouldEvict(Eviction),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub pod: PodRef,
    pub node: Name,
    pub stamp: Arc<Stamp>,
    pub volumes: Vec<VolumeAction>,
    /// One step's bindings of one application's gang wait for each other's volumes.
    pub gang: bool,
    /// Since the pod's creation.
    pub waited: Duration,
}

/// Whom a bound pod is charged to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub queue: Name,
    pub user: Name,
    pub application: Name,
    pub role: Role,
}

impl Stamp {
    pub fn annotations(&self) -> [(&'static str, &str); 4] {
        [
            (labels::BOUND_QUEUE, &self.queue),
            (labels::BOUND_USER, &self.user),
            (labels::BOUND_APPLICATION, &self.application),
            (labels::BOUND_ROLE, self.role.as_str()),
        ]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: PodRef,
    /// The victim's queue.
    pub queue: Name,
    pub reason: EvictionReason,
    /// The grace period to ask for, where the pod's own is longer than its queue allows.
    pub grace_period: Option<Duration>,
    /// A pod that the room is for, and its queue.
    pub preemptor: PodRef,
    pub preemptor_queue: Name,
    /// Who needed the room and why, for the victim's event.
    pub message: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EvictionReason {
    Guarantee,
    FairShare,
    Priority,
}

impl EvictionReason {
    pub const ALL: [Self; 3] = [Self::Guarantee, Self::FairShare, Self::Priority];

    /// As the `reason` label spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Guarantee => "guarantee",
            Self::FairShare => "fair_share",
            Self::Priority => "priority",
        }
    }
}

/// Why a pod waits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::Display,
    strum::EnumString,
)]
pub enum Reason {
    QueueNotFound,
    QueueNotLeaf,
    QueueInvalid,
    QueueClosed,
    QueueForbidden,
    QueueLimit,
    UserLimit,
    ApplicationLimit,
    DriverLimit,
    ApplicationNotFound,
    GangIncomplete,
    Unsupported,
    Unschedulable,
}
