//! The engine proper, at three speeds.
//!
//! - `apply` notes one change, and marks what it touched (`intake`).
//! - `step` brings the marked pods, applications and nodes up to date (`settle`), and places pods in the order
//!   of the `line`. Admission and shares (`admission`, `demand`) are redone once enough has changed.
//! - A review, a few times a second at most, looks at everything that waits: `reasons`, `starvation`,
//!   `preemption` and `holds`.
//!
//! `state` holds the records. Every change of a pod's state goes through `ledger`, which keeps the accounts
//! and can undo a trial.

mod admission;
mod audit;
mod caps;
mod demand;
mod foresight;
mod gangs;
mod holds;
mod identity;
mod intake;
mod ledger;
mod line;
mod membership;
mod pace;
mod phantoms;
mod placing;
mod pools;
mod preemption;
mod reasons;
mod reporting;
mod reservations;
mod settle;
mod starvation;
mod state;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use self::holds::{Hold, HoldKey, Imposed};
use self::pace::Pace;
use self::pools::Pools;
use self::preemption::{Returns, Searches};
use self::reservations::Reservation;
use self::settle::{Dirty, Timer};
use self::starvation::Hunger;
use self::state::*;
use self::tree::Tree;
use crate::fleet::Fleet;
use crate::index::IdIndex;
use crate::shares::Entitlements;
use crate::slab::Slab;
use crate::*;

/// Deterministic: the same events at the same times give the same decisions.
#[derive(Clone)]
pub struct Engine {
    config: Config,
    now: Time,
    /// Whether it has begun to decide. Until then, the nominations on pods are another leader's.
    leading: bool,
    /// Counts up, to break ties in order of arrival.
    serial: u64,
    resource_names: ResourceNames,

    fleet: Fleet,
    pools: Pools,
    namespaces: FxHashMap<Name, Labels>,
    budgets: FxHashMap<Name, BTreeMap<Name, Budget>>,
    pod_groups: FxHashMap<Key, PodGroup>,

    tree: Tree,
    entitlements: Entitlements,
    accounts: Slab<PartyId, Account>,
    users: Slab<UserId, User>,
    families: Slab<FamilyId, Family>,
    family_ids: IdIndex<FamilyId>,
    apps: Slab<AppId, App>,
    groups: Slab<GroupId, Group>,
    group_ids: IdIndex<GroupId>,
    pods: Slab<PodId, PodRecord>,
    /// By UID, without phantoms.
    pod_ids: IdIndex<PodId>,

    /// Users with an admitted application that has waiting pods.
    waiting_users: BTreeSet<UserId>,
    /// Applications that have not started, and must pass a limit to be admitted.
    contenders: FxHashSet<AppId>,
    /// Applications for whose absent workers room is held.
    holding_room: BTreeSet<AppId>,
    /// Waiting pods that belong to no application, and why.
    barred: BTreeMap<PodId, Why>,
    leaving: BTreeSet<PodId>,
    /// Other schedulers' waiting pods that are pinned or nominated to a node.
    expected: BTreeSet<PodId>,
    reservations: Slab<ReservationId, Reservation>,
    holds: BTreeMap<HoldKey, Hold>,
    /// Empty between steps.
    imposed: Imposed,
    /// Phantoms that may have no use any more.
    spare_phantoms: Vec<PodId>,
    /// Who is starved, from one part of a review to the next.
    hungers: Vec<Hunger>,
    /// For each pool, the serial number of each demand's application, and each demand's share as last computed.
    app_shares: Vec<(Vec<u64>, Vec<Resources>)>,

    dirty: Dirty,
    timers: BTreeSet<(Time, Timer)>,
    pace: Pace,
    searches: Searches,
    returns: Returns,
    /// What the nodes had free between them, when first asked since room last came free.
    free_in_all: Option<Resources>,
    /// The states to go back to if the trial in progress fails.
    trail: Vec<(PodId, State)>,
    decisions: Vec<Decision>,
    binds_left: usize,
}

impl Engine {
    /// `root` and `default` exist, with default settings, until Queue events say otherwise.
    pub fn new(config: Config) -> Self {
        let mut accounts = Slab::default();
        Self {
            now: Time::default(),
            leading: false,
            serial: 0,
            resource_names: ResourceNames::default(),
            fleet: Fleet::new(config.packing),
            pools: Pools::default(),
            namespaces: FxHashMap::default(),
            budgets: FxHashMap::default(),
            pod_groups: FxHashMap::default(),
            tree: Tree::new(&mut accounts),
            entitlements: Entitlements::default(),
            accounts,
            users: Slab::default(),
            families: Slab::default(),
            family_ids: IdIndex::default(),
            apps: Slab::default(),
            groups: Slab::default(),
            group_ids: IdIndex::default(),
            pods: Slab::default(),
            pod_ids: IdIndex::default(),
            waiting_users: BTreeSet::new(),
            contenders: FxHashSet::default(),
            holding_room: BTreeSet::new(),
            barred: BTreeMap::new(),
            leaving: BTreeSet::new(),
            expected: BTreeSet::new(),
            reservations: Slab::default(),
            holds: BTreeMap::new(),
            imposed: Imposed::default(),
            spare_phantoms: Vec::new(),
            hungers: Vec::new(),
            app_shares: Vec::new(),
            dirty: Dirty::default(),
            timers: BTreeSet::new(),
            pace: Pace::default(),
            searches: Searches::default(),
            returns: Returns::default(),
            free_in_all: None,
            trail: Vec::new(),
            decisions: Vec::new(),
            binds_left: 0,
            config,
        }
    }

    /// Decides. It stops placing after `max_binds` bindings, but never inside a gang.
    pub fn step(&mut self, now: Time, max_binds: usize) -> Vec<Decision> {
        self.now = self.now.max(now);
        self.binds_left = max_binds;
        self.reread_nominations();
        self.leading = true;
        self.settle();
        let reviewing = self.review_is_due();
        self.refresh_shares(reviewing);
        self.restore_held_room();
        self.restore_nominations();
        self.place();
        if reviewing {
            self.review(!self.has_more_to_bind());
            self.preempt();
            self.review_holds();
            self.explain_starvation();
            self.tell_reasons();
        }
        std::mem::take(&mut self.decisions)
    }

    /// Brings shares, reasons and reports up to date at once, and decides nothing.
    pub fn observe(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.reread_nominations();
        self.settle();
        self.refresh_shares(true);
        self.restore_held_room();
        self.restore_nominations();
        self.review(false);
        self.explain_starvation();
        // A step that follows has yet to act on what was seen.
        self.pace.review_now();
    }

    /// `all_placed` says that nothing which waits has room.
    fn review(&mut self, all_placed: bool) {
        // Placing turned demand in several pools into demand in one, and may have started applications.
        self.settle();
        self.refresh_shares(true);
        self.pace.begin_review(self.now, self.size(), self.config.review_spacing);
        self.find_reasons(all_placed);
        self.measure_starvation();
    }

    /// Whether the last `step` stopped at `max_binds`, so that another may bind more at once.
    pub fn has_more_to_bind(&self) -> bool {
        self.binds_left == 0 && self.dirty.may_place()
    }

    /// When to call `step` again if no event comes first. `None` when only an event can change anything.
    pub fn next_deadline(&self) -> Option<Time> {
        let unfinished =
            self.dirty.is_unsettled() || (self.binds_left > 0 && self.dirty.may_place());
        let timer = self.timers.first().map(|&(time, _)| time);
        let soonest = [unfinished.then_some(self.now), timer, self.pace.next_review()]
            .into_iter()
            .flatten()
            .min();
        soonest.map(|time| time.max(self.now))
    }

    /// Grows whenever the reports may have changed.
    pub fn revision(&self) -> u64 {
        self.pace.reviews
    }

    fn review_is_due(&self) -> bool {
        self.pace.next_review().is_some_and(|time| time <= self.now)
    }

    /// A measure of what recomputing the shares, or a review, costs.
    fn size(&self) -> usize {
        self.tree.order.len() + self.apps.len() + self.groups.len()
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
