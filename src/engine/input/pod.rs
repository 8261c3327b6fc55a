//! Pods.

use std::time::Duration;

use super::{Constraints, Key, Labels};
use crate::{Name, ResourceList, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub key: Key,
    pub created: Time,
    pub labels: Labels,
    /// Only those under `fairq.dev/`.
    pub annotations: Labels,
    /// The controlling owner.
    pub owner: Option<Owner>,
    /// Whether its `schedulerName` is this scheduler's.
    pub ours: bool,
    pub phase: Phase,
    pub node: Option<Name>,
    pub nominated_node: Option<Name>,
    /// When it was bound, as near as its status tells.
    pub started: Option<Time>,
    /// Its `deletionTimestamp`: when it should be gone.
    pub deleted: Option<Time>,
    pub grace_period: Duration,
    pub priority: i32,
    /// `preemptionPolicy: Never`.
    pub never_preempts: bool,
    pub gated: bool,
    pub has_device_claims: bool,
    /// A field that could not be read, and why. Such a pod waits as `Unsupported`, or if bound keeps its room.
    pub unreadable: Option<Name>,
    /// Its effective request, as the kubelet counts it, without the `pods` slot.
    pub requests: ResourceList,
    pub constraints: Constraints,
    /// The reason and message of its `PodScheduled=False` condition.
    pub told: Option<(Name, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}
