//! Changes a pod's state, and with it the fleet, the accounts and the lines. Any run of changes can be a trial.

use std::cmp::Reverse;

use super::Engine;
use super::state::*;
use crate::*;

/// A point in a trial to which the engine can go back.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

impl Engine {
    pub(super) fn set_state(&mut self, id: PodId, state: State) {
        let old = self.pods[id].state;
        if old == state {
            return;
        }
        self.rebook(id, |pod| pod.state = state);
        if old.node() != state.node() {
            if old.node().is_some() {
                self.fleet.vacate(id);
            }
            if let Some(node) = state.node() {
                self.fleet.occupy(id, node);
            }
        }
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.trail.len())
    }

    pub(super) fn try_state(&mut self, id: PodId, state: State) {
        self.trail.push((id, self.pods[id].state));
        self.set_state(id, state);
    }

    pub(super) fn roll_back(&mut self, to: Checkpoint) {
        while self.trail.len() > to.0
            && let Some((id, state)) = self.trail.pop()
        {
            self.set_state(id, state);
        }
    }

    /// Makes what has been tried since then final.
    pub(super) fn commit(&mut self, since: Checkpoint) {
        self.trail.truncate(since.0);
    }

    /// Changes something that a pod is booked under.
    pub(super) fn rebook(&mut self, id: PodId, change: impl FnOnce(&mut PodRecord)) {
        let app = self.pods[id].post.app;
        let had_started = app.is_some_and(|app| self.apps[app].has_started());
        self.book(id, -1);
        change(&mut self.pods[id]);
        self.book(id, 1);
        if let Some(app) = app {
            if self.apps[app].has_started() != had_started {
                let applications = if had_started { -1 } else { 1 };
                self.for_path(self.party_of(app), |account| {
                    account.started.applications += applications
                });
            }
            self.reline(app);
        }
    }

    /// Enters a pod in the books, or with a `sign` of -1 strikes it out.
    pub(super) fn book(&mut self, id: PodId, sign: i32) {
        let pod = &self.pods[id];
        let state = pod.state;
        if let Some(node) = state.node() {
            self.pools.note_pod_moved(node, pod.claims.is_some());
        }
        match state {
            State::Parked => return,
            State::Succeeded => return self.book_success(id, sign),
            State::Waiting => self.book_in_group(id, sign),
            State::Leaving(_) if sign > 0 => drop(self.leaving.insert(id)),
            State::Leaving(_) => drop(self.leaving.remove(&id)),
            State::Reserved(_) | State::Bound(_) => {}
        }
        let pod = &self.pods[id];
        let Some(app_id) = pod.post.app else { return };
        let app = &mut self.apps[app_id];
        let count = |tally: &mut Tally| match state {
            State::Waiting => tally.waiting += sign,
            State::Reserved(_) => tally.reserved += sign,
            State::Bound(_) if pod.phantom => tally.phantoms += sign,
            State::Bound(_) => tally.running += sign,
            _ => {}
        };
        count(&mut app.tally);
        if let Some(part) = pod.post.part.as_deref() {
            update(&mut app.parts, part, count);
        }
        let Some(node) = state.node() else { return };

        let (pool, times) = (self.pools.of(node), Amount::from(sign));
        let staying = !matches!(state, State::Leaving(_));
        let drives = staying && pod.post.role == Role::Driver;
        if staying {
            add_by_kind(&mut app.held, pool, &pod.size, times);
            app.held.retain(|(_, amount)| !amount.is_empty());
            app.drivers += if drives { sign } else { 0 };
        } else {
            app.leaving += sign;
        }
        let mut party = Some(self.users[app.user].party);
        while let Some(account) = party.map(|party| &mut self.accounts[party]) {
            let in_pool = account.pool_mut(pool);
            if staying { &mut in_pool.held } else { &mut in_pool.transient }
                .add_times(&pod.size, times);
            if drives {
                account.started.driver_pods += sign;
                account.started.drivers.add_times(&pod.size, times);
            }
            party = account.parent;
        }
    }

    fn book_success(&mut self, id: PodId, sign: i32) {
        let pod = &self.pods[id];
        let Some((family, _)) = pod.family else { return };
        let success = Success {
            owner: pod.owner().cloned(),
            part: pod.post.part.as_ref().map(|part| part.name.clone()),
            queue: pod.facts.stamp.as_ref().map(|stamp| stamp.queue.clone()),
        };
        update(&mut self.families[family].succeeded, &success, |count| *count += sign);
    }

    fn book_in_group(&mut self, id: PodId, sign: i32) {
        let pod = &self.pods[id];
        let Some(group_id) = pod.group else { return };
        let group = &mut self.groups[group_id];
        let (old, was_listed) = (group.order, !group.pods.is_empty());
        if sign > 0 {
            group.pods.insert((pod.seniority, id));
        } else {
            group.pods.remove(&(pod.seniority, id));
        }
        let first = group.pods.first();
        group.first = first.map(|&(_, pod)| pod);
        let new = first.map(|&(oldest, _)| GroupOrder { oldest, ..old });
        if was_listed && new == Some(old) {
            return;
        }
        let listed = &mut self.apps[group.key.app].groups;
        if was_listed {
            listed.remove(listed.partition_point(|&other| self.groups[other].order < old));
        }
        if let Some(new) = new {
            listed
                .insert(listed.partition_point(|&other| self.groups[other].order < new), group_id);
            self.groups[group_id].order = new;
            if !was_listed {
                self.widen_line(group_id);
            }
        }
    }

    /// Makes the bounds of its user's line take in this group.
    pub(super) fn widen_line(&mut self, id: GroupId) {
        let group = &self.groups[id];
        let lines = &mut self.users[self.apps[group.key.app].user].lines;
        match lines.iter_mut().find(|line| line.kind == group.order.kind) {
            Some(line) if line.pools.is_empty() => {
                (line.pools, line.smallest) = (group.pools, group.size.clone())
            }
            Some(line) if !group.pools.is_empty() => {
                group.pools.iter().for_each(|pool| line.pools.insert(pool));
                if !line.smallest.fits_in(&group.size) {
                    line.smallest = line.smallest.min(&group.size);
                }
            }
            Some(_) => {}
            None => lines.push(UserLine {
                kind: group.order.kind,
                apps: Default::default(),
                pools: group.pools,
                smallest: group.size.clone(),
            }),
        }
    }

    /// Puts an application where it belongs in its user's lines.
    pub(super) fn reline(&mut self, id: AppId) {
        let app = &self.apps[id];
        let wanted = (app.is_admitted() && !app.groups.is_empty())
            .then(|| (self.app_order(id), self.kinds(app)));
        if wanted == app.lined {
            return;
        }
        let user_id = app.user;
        let (app, user) = (&mut self.apps[id], &mut self.users[user_id]);
        let waited = user.waits();
        for line in &mut user.lines {
            let entry = |lined: &Option<(AppOrder, Kinds)>| {
                let (order, kinds) = lined.as_ref()?;
                kinds.iter().find(|(kind, _)| *kind == line.kind).map(|&(_, only)| (*order, only))
            };
            let left = entry(&app.lined).and_then(|(old, _)| line.apps.remove(&old));
            if let Some((new, group)) = entry(&wanted) {
                let size = group.map_or_default(|group| self.groups[group].size.clone());
                line.apps.insert(new, LineEntry { group, size });
            } else if left.is_some() {
                line.tighten();
            }
        }
        let joins = std::mem::replace(&mut app.lined, wanted).is_none();
        match (waited, user.waits()) {
            (false, true) => drop(self.waiting_users.insert(user_id)),
            (true, false) => drop(self.waiting_users.remove(&user_id)),
            _ => {}
        }
        // The bounds may have been tightened while it waited for admission.
        if joins {
            self.apps[id].groups.clone().into_iter().for_each(|group| self.widen_line(group));
        }
    }

    fn kinds(&self, app: &App) -> Kinds {
        let (mut kinds, mut rest) = (Kinds::new(), app.groups.as_slice());
        while let Some(&first) = rest.first() {
            let kind = self.groups[first].order.kind;
            let alike = rest.partition_point(|&group| self.groups[group].order.kind == kind);
            kinds.push((kind, (alike == 1).then_some(first)));
            rest = &rest[alike..];
        }
        kinds
    }

    fn app_order(&self, id: AppId) -> AppOrder {
        let app = &self.apps[id];
        let fair = self.tree.queues[self.users[app.user].queue].spec.ordering == Ordering::Fair;
        let usage = match app.held.as_slice() {
            _ if !fair => 0.0,
            [] => 0.0,
            [(_, held)] => dominant_share(held, &self.pools.total),
            _ => dominant_share(&app.held(), &self.pools.total),
        };
        AppOrder {
            intact: !self.has_lost_a_member(id),
            priority: Reverse(app.priority),
            usage: usage.to_bits(),
            seniority: app.seniority,
            app: id,
        }
    }

    pub(super) fn party_of(&self, app: AppId) -> PartyId {
        self.users[self.apps[app].user].party
    }

    /// The party itself, then each above it.
    pub(super) fn path(&self, party: PartyId) -> impl Iterator<Item = (PartyId, &Account)> {
        let entry = |party: PartyId| (party, &self.accounts[party]);
        std::iter::successors(Some(entry(party)), move |(_, account)| account.parent.map(entry))
    }

    pub(super) fn for_path(&mut self, party: PartyId, mut change: impl FnMut(&mut Account)) {
        let mut next = Some(party);
        while let Some(account) = next.map(|party| &mut self.accounts[party]) {
            change(account);
            next = account.parent;
        }
    }

    /// The two siblings at which the paths of two different users part.
    pub(super) fn sides(&self, mut a: PartyId, mut b: PartyId) -> (PartyId, PartyId) {
        loop {
            let (x, y) = (&self.accounts[a], &self.accounts[b]);
            match (x.parent, y.parent) {
                (Some(up), Some(other)) if up != other && x.depth >= y.depth => a = up,
                (Some(other), Some(up)) if up != other => b = up,
                _ => return (a, b),
            }
        }
    }

    /// Sums the queues' accounts anew from their users', after the tree has changed shape.
    pub(super) fn resum_queues(&mut self) {
        for (_, queue) in self.tree.queues.iter() {
            let account = &mut self.accounts[queue.party];
            account.started = Started::default();
            for in_pool in &mut account.pools {
                (in_pool.held, in_pool.transient) = (Resources::new(), Resources::new());
            }
        }
        for id in self.users.ids() {
            let (party, queue) =
                (self.users[id].party, self.tree.queues[self.users[id].queue].party);
            self.accounts[party].depth = self.accounts[queue].depth + 1;
            let own = self.accounts[party].clone();
            self.for_path(queue, |account| {
                account.started.add(&own.started);
                for part in &own.pools {
                    let sum = account.pool_mut(part.pool);
                    sum.held += &part.held;
                    sum.transient += &part.transient;
                }
            });
        }
    }
}

/// Changes the entry for `key` in a short list that leaves out empty entries.
fn update<K: Clone + PartialEq, V: Default + PartialEq>(
    list: &mut Vec<(K, V)>,
    key: &K,
    change: impl FnOnce(&mut V),
) {
    let at = list.iter().position(|(listed, _)| listed == key).unwrap_or_else(|| {
        list.push((key.clone(), V::default()));
        list.len() - 1
    });
    change(&mut list[at].1);
    if list[at].1 == V::default() {
        list.remove(at);
    }
}
