//! Binds waiting pods to free room.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::caps::Counting;
use super::gangs::{Gang, Unit};
use super::line::{Line, Outcome};
use super::state::*;
use crate::*;

const FIRST_RETRY: Duration = Duration::from_millis(500);

/// How often a gang's member, or a preemptor, may fail to bind before its room goes to others.
const RETRIES_IN_PLACE: u32 = 4;

impl Engine {
    pub(super) fn place(&mut self) {
        while self.binds_left > 0 && self.dirty.may_place() {
            if self.dirty.relieved {
                self.bind_reservations();
            }
            self.replace_phantoms();
            self.free_in_all = None;
            let (relieved, mut users) =
                (take(&mut self.dirty.relieved), take(&mut self.dirty.awake));
            if relieved {
                users = self.waiting_users.iter().copied().collect();
            } else {
                users.sort_unstable();
                users.dedup();
                users.retain(|&user| self.users.get(user).is_some_and(User::waits));
            }
            let line = Line::new(self, &users, true);
            let finished = self.serve(line, |engine, unit, pool| {
                // Where a gang has given room back, those who were passed over come first again.
                if engine.binds_left == 0 || engine.dirty.relieved {
                    return Outcome::Stop;
                }
                if engine.place_unit(unit, Some(pool)) { Outcome::Served } else { Outcome::Passed }
            });
            if !finished {
                self.dirty.awake.append(&mut users);
            }
            self.sweep_phantoms();
        }
    }

    /// Workers that take the room held for them need no turn in line.
    fn replace_phantoms(&mut self) {
        for app in self
            .holding_room
            .iter()
            .copied()
            .filter(|&app| self.apps[app].tally.waiting > 0)
            .collect::<Vec<_>>()
        {
            if let Gang::Ready { unit, .. } = self.runnable_gang(app)
                && !unit.replaces.is_empty()
                && unit.groups.iter().map(|&(_, count)| count as usize).sum::<usize>()
                    <= unit.replaces.len()
            {
                self.place_unit(&unit, None);
            }
        }
    }

    fn place_unit(&mut self, unit: &Unit, turn: Option<PoolId>) -> bool {
        if !unit.is_gang {
            self.foresee_placing(unit.front);
            let Some(pod) = self.groups[unit.front].first else { return false };
            let Some(node) = self.choose_node(pod, turn, &[]) else { return false };
            self.bind(pod, node);
            return true;
        }
        let start = self.checkpoint();
        let Some(members) = self.seat_gang(unit, turn) else {
            let within_caps = self
                .cap_in_way(self.party_of(unit.app), None, &unit.size, Counting::Everyone)
                .is_none();
            return within_caps
                && self.may_start_alone(unit)
                && self.place_unit(&self.without_absent(unit.clone()), turn);
        };
        self.commit(start);
        self.launch(unit.app, &members);
        self.give_up_phantoms(unit);
        true
    }

    /// After a unit has taken their place.
    pub(super) fn give_up_phantoms(&mut self, unit: &Unit) {
        self.spare_phantoms.extend(&unit.replaces);
        self.dirty.relieved |= !unit.replaces.is_empty();
    }

    /// Whether it could be placed now.
    pub(super) fn has_room(&mut self, unit: &Unit) -> bool {
        if !unit.is_gang {
            return self.groups[unit.front]
                .first
                .is_some_and(|pod| self.choose_node(pod, None, &[]).is_some());
        }
        let start = self.checkpoint();
        let seated = self.seat_gang(unit, None).is_some();
        self.roll_back(start);
        seated
    }

    /// Reserves free room for every member, as a trial, or for none.
    fn seat_gang(&mut self, unit: &Unit, turn: Option<PoolId>) -> Option<Vec<PodId>> {
        let over_cap = self
            .cap_in_way(self.party_of(unit.app), None, &unit.size, Counting::Everyone)
            .is_some();
        if over_cap || !self.cluster_has_free(&unit.size) {
            return None;
        }
        let start = self.checkpoint();
        let mut vacated = self.lift_phantoms(unit);
        let members = self.members(unit);
        for &pod in &members {
            // A gang may have to span pools in which it is not its turn.
            if !(self.seat(pod, turn, &vacated) || (turn.is_some() && self.seat(pod, None, &[]))) {
                self.roll_back(start);
                return None;
            }
            if let Some(at) =
                vacated.iter().position(|&node| Some(node) == self.pods[pod].state.node())
            {
                vacated.swap_remove(at);
            }
        }
        Some(members)
    }

    /// As a trial. Returns their nodes.
    pub(super) fn lift_phantoms(&mut self, unit: &Unit) -> Vec<NodeId> {
        let nodes =
            unit.replaces.iter().filter_map(|&phantom| self.pods[phantom].state.node()).collect();
        unit.replaces.iter().for_each(|&phantom| self.try_state(phantom, State::Parked));
        nodes
    }

    /// False only if the nodes do not have this much free between them.
    pub(super) fn cluster_has_free(&mut self, size: &Resources) -> bool {
        let root = &self.accounts[self.tree.queues[self.tree.root].party];
        let mut unheld = self.pools.total.clone();
        root.pools.iter().for_each(|pool| unheld -= &pool.held);
        // That misleads where a node is overcommitted, as it is while a reservation waits for victims.
        let on_nodes = || {
            let free = self
                .pools
                .nodes_in(PoolSet::ALL)
                .flat_map(|(node, _)| self.fleet.free(node).iter());
            free.filter(|&(_, amount)| amount > 0).collect()
        };
        size.fits_in(&unheld) || size.fits_in(self.free_in_all.get_or_insert_with(on_nodes))
    }

    /// Reserves free room for a pod, as a trial.
    pub(super) fn seat(&mut self, pod: PodId, turn: Option<PoolId>, preferred: &[NodeId]) -> bool {
        let node = self.choose_node(pod, turn, preferred);
        node.inspect(|&node| self.try_state(pod, State::Reserved(node))).is_some()
    }

    /// Where a pod could run, whatever is free. One that leans on others may have got its anchor in this trial.
    pub(super) fn reach(&mut self, id: PodId) -> PoolSet {
        match self.pods[id].group {
            _ if self.fleet.awaits_pods(id) => self.pools.ids().collect(),
            Some(group) => self.groups[group].pools,
            None => self.fleet.pools(id),
        }
    }

    fn choose_node(
        &mut self,
        id: PodId,
        turn: Option<PoolId>,
        preferred: &[NodeId],
    ) -> Option<NodeId> {
        let reach = self.reach(id);
        let pod = &self.pods[id];
        let app = pod.post.app?;
        let user = self.party_of(app);
        let within_caps = self.pools_within_caps(user, reach, &pod.size, Counting::Everyone);
        let pools: PoolSet = match turn.filter(|&turn| reach.contains(turn)) {
            Some(turn) => within_caps
                .iter()
                .filter(|&pool| pool == turn || self.needs_no_turn(user, pool, &pod.size))
                .collect(),
            None => within_caps,
        };
        if pools.is_empty() {
            return None;
        }
        let near = preferred
            .iter()
            .copied()
            .find(|&node| pools.contains(self.pools.of(node)) && self.fleet.fits(id, node));
        let node = near
            .or_else(|| self.fleet.find(id, pools))
            .filter(|&node| self.stands_without_promises(id, node));
        if node.is_none() && self.fleet.awaits_pods(id) {
            self.dirty.awaiting_pods.insert(self.apps[app].user);
        }
        node
    }

    /// Whether a pod takes nobody's share by going to this pool, so that its preferences may choose it.
    fn needs_no_turn(&self, user: PartyId, pool: PoolId, size: &Resources) -> bool {
        self.path(user).all(|(_, account)| {
            account.pool(pool).is_some_and(|account| {
                !account.owed.scarce.intersects(size.kind()) || account.fits_share(size)
            })
        })
    }

    /// Affinity and spread must not rest on a pod that has room set aside, but may never be bound.
    fn stands_without_promises(&mut self, id: PodId, node: NodeId) -> bool {
        if !self.fleet.awaits_pods(id) {
            return true;
        }
        let reserved = self.reservations.iter().flat_map(|(_, reservation)| &reservation.seats);
        let promised =
            |&&(pod, node): &&(PodId, NodeId)| self.pods[pod].state == State::Reserved(node);
        let seats: Vec<_> = reserved.filter(promised).chain(&self.imposed.seats).copied().collect();
        if seats.is_empty() {
            return true;
        }
        seats.iter().for_each(|&(pod, _)| self.fleet.vacate(pod));
        let stands = self.fleet.fits(id, node);
        seats.iter().for_each(|&(pod, node)| self.fleet.occupy(pod, node));
        stands
    }

    /// Binds members that are reserved.
    pub(super) fn launch(&mut self, app: AppId, members: &[PodId]) {
        for &pod in members {
            let State::Reserved(node) = self.pods[pod].state else { continue };
            if self.pods[pod].phantom {
                self.set_state(pod, State::Bound(node));
                self.holding_room.insert(app);
            } else {
                self.bind(pod, node);
            }
        }
        self.apps[app].room_seen_to = true;
        // Its other pods may have been passed over while they had to wait for the gang.
        self.dirty.awake.push(self.apps[app].user);
        self.touch_app(app);
        self.pace.note_change();
    }

    fn bind(&mut self, id: PodId, node: NodeId) {
        self.fleet.foresee_node(node);
        self.set_state(id, State::Bound(node));
        self.leave_group(id);
        let serial = self.next_serial();
        let Some(app) = self.pods[id].post.app else { return };
        self.for_path(self.party_of(app), |account| account.last_served = serial);
        let stamp = self.stamp(app, self.pods[id].post.role);
        let pod = &mut self.pods[id];
        let node = self.fleet.node_name(node).clone();
        let facts = &mut pod.facts;
        (facts.node, facts.stamp, facts.started) =
            (Some(node.clone()), Some(stamp.clone()), Some(self.now));
        (pod.told, pod.unconfirmed) = (None, true);
        let (pod, waited) = (pod.reference(), self.now.since(pod.seniority.created));
        self.decisions.push(Decision::Bind(Binding {
            pod,
            node,
            stamp,
            volumes: self.fleet.volume_actions(id),
            gang: self.pods[id].post.part.is_some(),
            waited,
        }));
        self.binds_left = self.binds_left.saturating_sub(1);
        self.note_arrival();
        self.pace.note_change();
    }

    fn stamp(&mut self, id: AppId, role: Role) -> Arc<Stamp> {
        let app = &mut self.apps[id];
        app.stamp.take_if(|last| last.role != role);
        let make = || {
            let user = &self.users[app.user];
            Arc::new(Stamp {
                queue: self.tree.queues[user.queue].name.clone(),
                user: user.name.clone(),
                application: self.families[app.family].key.name.clone(),
                role,
            })
        };
        app.stamp.get_or_insert_with(make).clone()
    }

    pub(super) fn take_back_binding(&mut self, uid: &Name) {
        let Some(id) = self.find_pod(uid).filter(|&id| self.pods[id].unconfirmed) else {
            return;
        };
        let was_nominated = self.pods[id].facts.expected_node.is_some();
        let needed =
            was_nominated || self.pods[id].post.part.is_some() && self.is_indispensable(id);
        let pod = &mut self.pods[id];
        (pod.facts.node, pod.facts.stamp, pod.facts.started, pod.unconfirmed) =
            (None, None, None, false);
        let history = pod.history_mut();
        let retry_at = self.now + FIRST_RETRY * (1 << history.failed_bindings.min(7));
        history.retry_at = Some(retry_at);
        history.failed_bindings += 1;
        let keeps_room = needed && history.failed_bindings <= RETRIES_IN_PLACE;
        // The rest of its gang is bound, or pods were evicted for it, so nobody else may have its room.
        if let (State::Bound(node), Some(app), true) = (pod.state, pod.post.app, keeps_room) {
            self.set_state(id, State::Parked);
            self.join_line(id);
            self.set_state(id, State::Reserved(node));
            self.reserve(app, vec![(id, node)], Some(retry_at));
        } else {
            self.nominate(id, None);
        }
        self.dirty.pods.push(id);
    }
}
