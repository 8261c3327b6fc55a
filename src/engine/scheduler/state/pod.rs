//! What is kept of a pod.

use std::sync::Arc;
use std::time::Duration;

use super::Part;
use crate::scheduler::identity::Claims;
use crate::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// On no node, charged to nobody, and not in line.
    #[default]
    Parked,
    /// In its group.
    Waiting,
    /// Not bound, but the room is its own and is charged.
    Reserved(NodeId),
    /// From the decision to bind.
    Bound(NodeId),
    /// Terminating, or evicted. It keeps its room until it is gone.
    Leaving(NodeId),
    Succeeded,
}

impl State {
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Reserved(node) | Self::Bound(node) | Self::Leaving(node) => Some(node),
            Self::Parked | Self::Waiting | Self::Succeeded => None,
        }
    }
}

/// Older is lower. Creation times are in whole seconds, so arrival breaks the ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seniority {
    pub created: Time,
    pub serial: u64,
}

#[derive(Clone, Debug, Default)]
pub struct PodRecord {
    pub uid: Name,
    pub key: Key,
    pub seniority: Seniority,
    pub facts: Facts,
    /// `None` for another scheduler's pod.
    pub claims: Option<Claims>,
    /// It stands for a gang's member that does not exist yet.
    pub phantom: bool,
    /// With the `pods` slot.
    pub size: Resources,

    pub state: State,
    /// With its place in the family's list.
    pub family: Option<(FamilyId, u32)>,
    pub post: Post,
    /// Kept while it is reserved, so that it can go back.
    pub group: Option<GroupId>,
    pub reservation: Option<ReservationId>,
    /// The binding is decided, and has not been seen in the cluster.
    pub unconfirmed: bool,
    pub told: Option<(Reason, Arc<str>)>,
    /// Until then, `told` follows the pod's condition.
    pub told_by_us: bool,
    pub history: Option<Box<History>>,
}

/// The part of a pod's spec and status that decides its state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// `Some(true)` if it succeeded.
    pub finished: Option<bool>,
    pub node: Option<Name>,
    /// Where it is nominated or, for another scheduler's pod, pinned.
    pub expected_node: Option<Name>,
    pub stamp: Option<Arc<Stamp>>,
    pub started: Option<Time>,
    pub deleted: Option<Time>,
    pub grace_period: Duration,
    pub priority: i32,
    pub never_preempts: bool,
    pub gated: bool,
    /// What in its spec fairq cannot honour.
    pub unsupported: Option<Name>,
    /// Disruption budgets do not protect a pod that is still pending.
    pub running: bool,
}

/// A pod's place in its application, under which it is booked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Post {
    pub app: Option<AppId>,
    pub role: Role,
    pub priority: i32,
    /// The index and the priority of its request.
    pub request: Option<(u8, i32)>,
    pub part: Option<Box<Part>>,
}

/// What has happened to the few pods to which something has.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// When it is to be looked at again.
    pub timer: Option<Time>,
    pub failed_bindings: u32,
    pub retry_at: Option<Time>,
    /// When an evicted pod should be gone, until its `deletionTimestamp` says so.
    pub evicted_until: Option<Time>,
    pub refusals: u32,
    pub spared_until: Option<Time>,
    pub reported_as_victim: bool,
    pub first_in_line_since: Option<Time>,
}

impl PodRecord {
    pub fn reference(&self) -> PodRef {
        PodRef { key: self.key.clone(), uid: self.uid.clone() }
    }

    pub fn history_mut(&mut self) -> &mut History {
        self.history.get_or_insert_default()
    }

    pub fn past<T>(&self, field: impl Fn(&History) -> Option<T>) -> Option<T> {
        self.history.as_deref().and_then(field)
    }

    /// When it should be gone, if it is on its way out.
    pub fn due(&self) -> Option<Time> {
        self.facts.deleted.or(self.past(|history| history.evicted_until))
    }

    pub fn started(&self) -> Time {
        self.facts.started.unwrap_or(self.seniority.created)
    }

    pub fn owner(&self) -> Option<&Name> {
        self.claims.as_ref()?.owner.as_ref()
    }
}
