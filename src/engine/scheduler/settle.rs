//! Brings what events have marked up to date: the tree, then nodes, pods and applications.

use std::collections::BTreeSet;
use std::mem::take;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Engine;
use super::gangs::Absent;
use super::state::*;
use crate::fleet::Footprint;
use crate::index::KeyHash;
use crate::prefetch::BATCH;
use crate::*;

/// The lists may hold ids twice, and ids that are gone.
#[derive(Clone, Debug, Default)]
pub struct Dirty {
    pub pods: Vec<PodId>,
    pub apps: Vec<AppId>,
    pub namespaces: FxHashSet<Name>,
    pub fleet: bool,
    /// The settings or the cluster's size have changed since the entitlements were worked out.
    pub entitlements: bool,
    /// Pods that an earlier leader has nominated to a node.
    pub nominated: Vec<PodId>,
    /// Applications, with their driver's UID, for whose absent workers room is to be held again.
    pub rooms: Vec<(AppId, Name, Absent)>,
    /// Pods that were reserved, and so missed what happened to the others in their group.
    pub released: Vec<PodId>,
    /// For each cap, the first unit that it stops, where smaller pods wait behind that.
    pub overtaken_under_cap: Vec<(PartyId, GroupId)>,
    /// Victims whose eviction a disruption budget refused.
    pub spared: BTreeSet<PodId>,

    /// Room has come free, or a limit has moved, so every waiting user is worth a look.
    pub relieved: bool,
    /// Users with pods that have not been tried since they last changed.
    pub awake: Vec<UserId>,
    /// Users with pods that the arrival of other pods could help.
    pub awaiting_pods: BTreeSet<UserId>,
}

impl Dirty {
    pub fn is_unsettled(&self) -> bool {
        !self.pods.is_empty() || !self.apps.is_empty() || !self.namespaces.is_empty() || self.fleet
    }

    /// Each once, in the order in which they were first marked. A start marks most pods three times.
    fn take_pods(&mut self) -> Vec<PodId> {
        let mut pods = take(&mut self.pods);
        let mut seen = FxHashSet::with_capacity_and_hasher(pods.len(), FxBuildHasher);
        pods.retain(|&pod| seen.insert(pod));
        pods
    }

    pub fn may_place(&self) -> bool {
        self.relieved || !self.awake.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Pod(PodId),
    App(AppId),
    Reservations,
}

impl Engine {
    pub(super) fn settle(&mut self) {
        self.free_in_all = None;
        self.fire_timers();
        let tree_changed = self.tree.has_changes();
        if tree_changed {
            self.settle_tree();
        }
        let namespaces = take(&mut self.dirty.namespaces);
        if !namespaces.is_empty() {
            let affected = self
                .families
                .iter()
                .filter(|(_, family)| namespaces.contains(&family.key.namespace));
            self.dirty.pods.extend(affected.flat_map(|(_, family)| &family.pods));
        }
        self.assign_pools();
        loop {
            for pod in take(&mut self.dirty.released) {
                if self.pods.get(pod).is_some_and(|pod| pod.state == State::Waiting) {
                    self.leave_line(pod);
                    self.dirty.pods.push(pod);
                }
            }
            self.take_fleet_changes();
            if self.dirty.pods.is_empty() && self.dirty.apps.is_empty() {
                break;
            }
            while !self.dirty.pods.is_empty() {
                for pods in self.dirty.take_pods().chunks(BATCH) {
                    self.foresee_pods(pods);
                    pods.iter().for_each(|&pod| self.reconcile(pod));
                }
            }
            self.sweep_phantoms();
            for apps in take(&mut self.dirty.apps).chunks(BATCH) {
                self.foresee_apps(apps);
                apps.iter().for_each(|&app| self.refresh_app(app));
            }
        }
        if tree_changed {
            self.tree.sweep(&mut self.accounts);
        }
        self.measure_pools();
    }

    fn fire_timers(&mut self) {
        while let Some(&(time, timer)) = self.timers.first()
            && time <= self.now
        {
            self.timers.pop_first();
            match timer {
                Timer::Pod(pod) => self.dirty.pods.push(pod),
                Timer::App(app) if self.apps.get(app).is_some() => {
                    self.touch_app(app);
                    self.pace.note_change();
                }
                Timer::App(_) => {}
                Timer::Reservations => self.dirty.relieved = true,
            }
        }
    }

    fn settle_tree(&mut self) {
        let changed = self.tree.changed();
        if self.tree.rebuild(&mut self.accounts) {
            self.resum_queues();
            self.dirty
                .pods
                .extend(self.pods.iter().filter(|(_, pod)| pod.claims.is_some()).map(|(id, _)| id));
            // A hold or a phantom must not keep an application in a queue that is gone.
            self.drop_holds(|_| true);
            for app in self.holding_room.clone() {
                if self.tree.queues[self.users[self.apps[app].user].queue].index.is_none() {
                    self.drop_phantoms(app);
                }
            }
            self.apps.ids().into_iter().for_each(|app| self.touch_app(app));
        } else {
            self.apps_under(&changed).into_iter().for_each(|app| self.touch_app(app));
        }
        (self.dirty.entitlements, self.dirty.relieved) = (true, true);
        self.pace.review_now();
    }

    /// In these queues, and in those that inherit from them.
    fn apps_under(&self, names: &FxHashSet<Name>) -> Vec<AppId> {
        let is_under = |&&id: &&QueueId| self.tree.lineage(id).any(|it| names.contains(&it.name));
        let queues = self.tree.order.iter().filter(is_under);
        let users = queues.flat_map(|&id| self.tree.queues[id].users.values());
        users.flat_map(|&user| &self.users[user].apps).map(|&(_, app)| app).collect()
    }

    fn take_fleet_changes(&mut self) {
        let changes = self.fleet.take_changes();
        self.dirty.fleet = false;
        if changes.relieved {
            self.dirty.relieved = true;
            self.pace.note_detail();
        }
        if changes.classes {
            for (id, pod) in self
                .pods
                .iter()
                .filter(|(_, pod)| pod.group.is_some())
                .map(|(id, pod)| (id, pod.state))
                .collect::<Vec<_>>()
            {
                // A reserved pod keeps its room, and takes the group's key out of use.
                match (pod, self.pods[id].group) {
                    (State::Reserved(_), Some(group)) => self.retire_group(group),
                    _ => {
                        self.leave_line(id);
                        self.dirty.pods.push(id);
                    }
                }
            }
        }
        if changes.reach {
            self.dirty.pods.extend(&self.expected);
            for id in self.groups.ids() {
                // With only reserved pods it cannot be brought up to date, so no other pod may join it.
                let Some(pod) = self.groups[id].first else {
                    self.retire_group(id);
                    continue;
                };
                let pools = self.fleet.pools(pod);
                if std::mem::replace(&mut self.groups[id].pools, pools) != pools {
                    self.widen_line(id);
                    self.touch_app(self.groups[id].key.app);
                    self.pace.note_change();
                }
            }
        }
    }

    /// Gives a group a key that no new pod can have.
    fn retire_group(&mut self, id: GroupId) {
        let key = &mut self.groups[id].key;
        self.group_ids.remove(KeyHash::of(key), id);
        key.class = ClassId(u32::MAX - id.0);
    }

    /// Puts a pod in the state and the application that the facts call for.
    fn reconcile(&mut self, id: PodId) {
        let Some(pod) = self.pods.get(id).filter(|pod| !pod.phantom) else { return };
        let Some(identity) = self.identity(id) else { return self.reconcile_foreign(id) };
        let (family, seniority) = (pod.family.map(|(family, _)| family), pod.seniority);
        let mut post = identity.post();
        let lead =
            (post.role == Role::Driver && pod.facts.finished.is_none()).then(|| identity.lead());
        let retry_at = pod.past(|history| history.retry_at).filter(|&time| time > self.now);
        let backing_off = retry_at.is_some() && pod.reservation.is_none();
        let (mut bar, mut timer) = (None, retry_at);

        let queue = if pod.facts.finished.is_some() {
            None
        } else if pod.facts.node.is_some() {
            Some(identity.queue_to_charge())
        } else if pod.facts.deleted.is_some()
            || pod.facts.gated
            || backing_off
            || !identity.knows_namespace()
        {
            None
        } else {
            identity.queue_to_wait_in().map_err(|why| bar = Some(why)).ok()
        };
        let home = queue.map(|queue| (queue, identity.user()));
        if home.is_some() && pod.facts.node.is_none() && pod.reservation.is_none() {
            let locality = identity.request().and_then(|(_, request)| request.locality.clone());
            timer = timer.or(self.set_locality(id, locality));
        }
        self.set_pod_timer(id, timer);
        if let (Some(family), Some(lead)) = (family, lead) {
            self.follow(family, lead);
        }
        post.app = family
            .zip(home)
            .map(|(family, (queue, user))| self.app_id(family, queue, user, seniority));

        let pod = &self.pods[id];
        let state = match (pod.facts.finished, &pod.facts.node) {
            (Some(true), _) => State::Succeeded,
            (None, Some(node)) if pod.due().is_some() => State::Leaving(self.fleet.node_id(node)),
            (None, Some(node)) => State::Bound(self.fleet.node_id(node)),
            (None, None) if post.app.is_some() => State::Waiting,
            _ => State::Parked,
        };
        self.transition(id, post, state);
        let was = match bar {
            Some(why) => self.barred.insert(id, why),
            None => self.barred.remove(&id),
        };
        if was.as_ref() != self.barred.get(&id) {
            self.pace.note_detail();
        }
    }

    fn transition(&mut self, id: PodId, post: Post, state: State) {
        let pod = &self.pods[id];
        let stays = pod.state == state || (state == State::Waiting && pod.reservation.is_some());
        if stays && pod.post == post {
            return;
        }
        let (app, moves) = (post.app, pod.post != post || pod.group.is_some());
        self.note_departure(id);
        if moves {
            self.leave_line(id);
            self.set_post(id, post);
        }
        match (state, app, self.pods[id].family) {
            (State::Waiting, Some(app), _) => {
                // A user who begins to wait moves everyone's share. One who has no share yet goes first until that
                // is computed, so each of its pods brings that nearer.
                let (user, is_first) = (self.apps[app].user, self.apps[app].tally.waiting == 0);
                if (is_first || self.users[user].demand.is_empty())
                    && !self.waiting_users.contains(&user)
                {
                    self.pace.note_large_change();
                }
                // A driver has its own limit to pass.
                if self.pods[id].post.role == Role::Driver && !self.apps[app].has_started() {
                    (self.apps[app].standing, self.apps[app].contending_since) =
                        (Standing::Pending, None);
                }
                self.join_line(id);
            }
            (State::Succeeded, _, Some((family, _))) => {
                self.set_state(id, state);
                self.touch_family(family);
            }
            _ => self.set_state(id, state),
        }
        if state.node().is_some() {
            self.note_arrival();
        }
        if let Some(app) = app {
            self.touch_app(app);
        }
    }

    fn reconcile_foreign(&mut self, id: PodId) {
        let facts = self.pods[id].facts.clone();
        let Some(name) = facts.node.as_ref().or(facts.expected_node.as_ref()) else { return };
        let node = self.fleet.node_id(name);
        let old = self.pods[id].state;
        let state = if facts.node.is_some() {
            self.expected.remove(&id);
            if facts.deleted.is_some() { State::Leaving(node) } else { State::Bound(node) }
        } else {
            // It takes room in advance only where it could ever run.
            self.expected.insert(id);
            self.set_state(id, State::Parked);
            self.pools.note_pod_moved(node, false);
            let coming = !facts.gated && facts.deleted.is_none() && self.fleet.could_fit(id, node);
            if coming { State::Bound(node) } else { State::Parked }
        };
        self.set_state(id, state);
        if state != old {
            self.dirty.relieved |= old.node().is_some_and(|node| state.node() != Some(node));
            self.note_arrival();
            self.pace.note_detail();
        }
    }

    /// A pod has come to a node, which may be what others wait for.
    pub(super) fn note_arrival(&mut self) {
        self.dirty.awake.extend(take(&mut self.dirty.awaiting_pods));
    }

    /// Returns when the pod may go anywhere, if that is still to come.
    fn set_locality(&mut self, id: PodId, locality: Option<Locality>) -> Option<Time> {
        let relaxes = locality
            .as_ref()
            .map(|locality| self.pods[id].seniority.created + locality.relax_after);
        let relaxes = relaxes.filter(|&time| time > self.now);
        let labels = locality.map_or_default(|locality| locality.match_labels);
        let old = self.fleet.footprint(id);
        if *old.locality != labels || old.locality_required != relaxes.is_some() {
            self.reshape(
                id,
                Footprint {
                    locality: labels,
                    locality_required: relaxes.is_some(),
                    ..old.to_footprint()
                },
            );
        }
        relaxes
    }

    pub(super) fn set_pod_timer(&mut self, id: PodId, time: Option<Time>) {
        let old = self.pods[id].past(|history| history.timer);
        if old != time {
            self.pods[id].history_mut().timer = time;
            if let Some(old) = old {
                self.timers.remove(&(old, Timer::Pod(id)));
            }
            self.timers.extend(time.map(|time| (time, Timer::Pod(id))));
        }
    }

    fn follow(&mut self, id: FamilyId, lead: Lead) {
        let family = &mut self.families[id];
        let old = family.lead.as_deref();
        if old.is_none_or(|old| old.driver <= lead.driver && *old != lead) {
            if old.is_none_or(|old| (&old.queue, &old.user) != (&lead.queue, &lead.user)) {
                self.dirty.pods.extend(&family.pods);
            }
            family.lead = Some(Box::new(lead));
        }
    }

    pub(super) fn touch_app(&mut self, id: AppId) {
        if !std::mem::replace(&mut self.apps[id].dirty, true) {
            self.dirty.apps.push(id);
        }
    }

    pub(super) fn touch_family(&mut self, id: FamilyId) {
        self.families[id].apps.clone().into_iter().for_each(|app| self.touch_app(app));
    }

    fn refresh_app(&mut self, id: AppId) {
        if self.apps.get(id).is_none_or(|app| !app.dirty) {
            return;
        }
        self.apps[id].dirty = false;
        self.see_to_held_room(id);
        let Some(app) = self.apps.get(id) else { return };
        let of_pods = app.priorities.iter().map(|&(priority, _)| priority).max();
        let given = app.has_object.then(|| self.families[app.family].spec()?.priority).flatten();
        self.apps[id].priority = given.or(of_pods).unwrap_or_default();
        self.refresh_standing(id);
        self.reline(id);
        if self.apps[id].lined.is_some() {
            self.dirty.awake.push(self.apps[id].user);
        }
    }
}
