//! What is kept of users, applications and their waiting pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Seniority;
use crate::scheduler::caps::Limit;
use crate::*;

/// A user of one queue.
#[derive(Clone, Debug)]
pub struct User {
    pub name: Name,
    pub queue: QueueId,
    pub party: PartyId,
    pub apps: BTreeSet<(Seniority, AppId)>,
    pub lines: SmallVec<UserLine, 1>,
    /// As of the last computation of shares, as are the next two. It counts no pod twice.
    pub demand: Resources,
    pub activity: Activity,
    pub lowest_running_priority: Option<i32>,
}

impl User {
    /// Whether an admitted application of its has waiting pods.
    pub fn waits(&self) -> bool {
        self.lines.iter().any(|line| !line.apps.is_empty())
    }
}

/// A user's admitted applications that have waiting pods of one kind.
#[derive(Clone, Debug)]
pub struct UserLine {
    pub kind: ResourceSet,
    pub apps: BTreeMap<AppOrder, LineEntry>,
    /// Bounds, which are made exact when shares are computed: no pod may use another pool, or is smaller.
    pub pools: PoolSet,
    pub smallest: Resources,
}

/// An application's group of the line's kind, if it has only one. That spares a walk the visit.
#[derive(Clone, Debug, Default)]
pub struct LineEntry {
    pub group: Option<GroupId>,
    /// Empty where there are several.
    pub size: Resources,
}

impl UserLine {
    /// After an application has left. A bound that is too low costs each walk a look at all the others. One
    /// that is listed with no size leaves the bound as it is.
    pub fn tighten(&mut self) {
        const SHORT_LINE: usize = 16;
        if self.apps.len() <= SHORT_LINE
            && let sizes = self.apps.values().map(|entry| entry.size.clone())
            && let Some(least) = sizes.reduce(|least, size| least.min(&size))
        {
            self.smallest = self.smallest.max(&least);
        }
    }
}

/// Among one user's applications, lower goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AppOrder {
    /// False for a running gang that has lost a member.
    pub intact: bool,
    pub priority: Reverse<i32>,
    /// The bits of its dominant share, or zero under FIFO.
    pub usage: u64,
    pub seniority: Seniority,
    pub app: AppId,
}

/// Everything under one application name in one namespace.
#[derive(Clone, Debug, Default)]
pub struct Family {
    pub key: Key,
    pub object: Option<Result<Box<Application>, String>>,
    /// In every state, and phantoms too.
    pub pods: SmallVec<PodId, 2>,
    /// More than one only where its pods name different queues or users.
    pub apps: SmallVec<AppId, 1>,
    pub lead: Option<Box<Lead>>,
    pub succeeded: Vec<(Success, i32)>,
}

impl Family {
    pub fn spec(&self) -> Option<&Application> {
        self.object.as_ref()?.as_deref().ok()
    }

    pub fn requests(&self) -> &[Request] {
        self.spec().map_or(&[], |spec| &spec.requests)
    }

    pub fn gang_timeout(&self) -> Duration {
        self.spec().and_then(|spec| spec.gang_timeout).unwrap_or(DEFAULT_GANG_TIMEOUT)
    }
}

/// The newest driver's queue and user, which pods that name none follow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lead {
    pub driver: Seniority,
    pub queue: Option<Name>,
    pub user: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Success {
    pub owner: Option<Name>,
    pub part: Option<PartName>,
    pub queue: Option<Name>,
}

/// Amounts, with one entry for each pool and kind of pod.
pub type ByKind = SmallVec<(PoolId, Resources), 1>;

pub fn add_by_kind(amounts: &mut ByKind, pool: PoolId, size: &Resources, times: Amount) {
    let kind = size.kind();
    let at = amounts
        .iter()
        .position(|(at, amount)| *at == pool && amount.kind() == kind)
        .unwrap_or_else(|| {
            amounts.push((pool, Resources::new()));
            amounts.len() - 1
        });
    amounts[at].1.add_times(size, times);
}

/// The kinds of an application's waiting pods, each with its group if there is only one.
pub type Kinds = SmallVec<(ResourceSet, Option<GroupId>), 1>;

/// A family's pods that are charged to one user in one queue.
#[derive(Clone, Debug)]
pub struct App {
    pub family: FamilyId,
    /// Whether its family has an Application, which spares most a visit to the family.
    pub has_object: bool,
    pub user: UserId,
    pub seniority: Seniority,
    pub standing: Standing,
    /// When it first passed the limits on admission. Losing its place to another does not reset this, or two
    /// drivers that wait to start alone could take turns for ever.
    pub contending_since: Option<Time>,
    pub priority: i32,
    /// How many of its pods have each priority. It lives while there are any.
    pub priorities: SmallVec<(i32, u32), 1>,
    pub held: ByKind,
    pub tally: Tally,
    pub leaving: i32,
    /// Bound or reserved.
    pub drivers: i32,
    pub parts: Vec<(Part, Tally)>,
    /// Those with waiting pods, sorted by their order.
    pub groups: SmallVec<GroupId, 2>,
    /// Its entry in its user's lines.
    pub lined: Option<(AppOrder, Kinds)>,
    /// That of its latest binding, which the next can share.
    pub stamp: Option<Arc<Stamp>>,
    /// Whether room for its absent workers has been seen to, since the engine started or its object changed.
    pub room_seen_to: bool,
    pub dirty: bool,
}

impl App {
    pub fn has_started(&self) -> bool {
        self.tally.running + self.tally.reserved + self.leaving > 0
    }

    pub fn is_admitted(&self) -> bool {
        matches!(self.standing, Standing::Admitted)
    }

    pub fn held(&self) -> Resources {
        self.held.iter().map(|(_, amount)| amount).sum()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub waiting: i32,
    pub reserved: i32,
    pub running: i32,
    pub phantoms: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Admission has not looked at it yet.
    Pending,
    Admitted,
    /// No limit stands in its way, but none of its pods could run.
    Hopeful,
    Closed,
    NotLeaf,
    Limited(Box<Limit>),
}

/// Some of a gang's members, and how many of them it needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub name: PartName,
    pub min: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PartName {
    Request(Name),
    Annotated,
    PodGroup(Name),
}

#[derive(Clone, Debug, Default)]
pub struct PodGroup {
    /// `None` while no such object exists.
    pub min_member: Option<u32>,
    pub pods: FxHashSet<PodId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupKey {
    pub app: AppId,
    pub class: ClassId,
    pub precedence: Precedence,
    pub part: Option<Box<Part>>,
    pub owner: Option<Name>,
    pub never_preempts: bool,
}

/// Among one application's pods, lower goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Precedence {
    pub role: Role,
    pub request_priority: Reverse<i32>,
    pub priority: Reverse<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupOrder {
    pub kind: ResourceSet,
    pub precedence: Precedence,
    pub oldest: Seniority,
}

/// An application's waiting pods that are alike. What is found out about the first holds for all.
#[derive(Clone, Debug)]
pub struct Group {
    pub key: GroupKey,
    pub size: Resources,
    /// Where its pods could run.
    pub pools: PoolSet,
    pub pods: BTreeSet<(Seniority, PodId)>,
    /// The first of `pods`, so that its record can be loaded without a wait for theirs.
    pub first: Option<PodId>,
    /// With those that are reserved. It lives while there are any.
    pub members: u32,
    pub order: GroupOrder,
    /// How many of its pods were demand at the last computation of shares.
    pub demand: u32,
    pub verdict: Verdict,
    pub futile: Option<Futile>,
}

/// Why the last search for victims failed, and in which pools and series of searches.
#[derive(Clone, Copy, Debug)]
pub struct Futile {
    pub reason: StarvedReason,
    pub pools: PoolSet,
    pub series: u64,
}

impl Group {
    pub fn len(&self) -> u32 {
        self.pods.len() as u32
    }
}

/// Why a group's pods wait, as of the last review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The reason of its first pods; `None` if there is room.
    pub first: Option<Why>,
    /// From which pod on a cap is in the way.
    pub capped: Option<(u32, Why)>,
    /// Whether all its pods have been told this.
    pub told: bool,
}

impl Verdict {
    pub fn of(&self, position: usize) -> Option<&Why> {
        match &self.capped {
            Some((from, why)) if position >= *from as usize => Some(why),
            _ => self.first.as_ref(),
        }
    }

    /// How many of a group of this size have each reason.
    pub fn counts(&self, pods: u32) -> impl Iterator<Item = (Option<&Why>, u32)> {
        let within = self.capped.as_ref().map_or(pods, |&(from, _)| from.min(pods));
        let capped = self.capped.as_ref().map(|(_, why)| why);
        [(self.first.as_ref(), within), (capped, pods - within)]
            .into_iter()
            .filter(|&(_, count)| count > 0)
    }

    /// What its pods are told.
    pub fn text(&self) -> impl PartialEq {
        let capped = self.capped.as_ref().map(|(from, why)| (from, &why.message));
        (self.first.as_ref().map(|why| &why.message), capped)
    }

    pub fn has_room(&self) -> bool {
        self.of(0).is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    pub reason: Reason,
    pub message: Arc<str>,
    pub limit: Option<Box<Limit>>,
}

impl Why {
    pub fn new(reason: Reason, message: impl Into<Arc<str>>) -> Self {
        Self { reason, message: message.into(), limit: None }
    }
}
