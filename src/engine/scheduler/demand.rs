//! Works out each application's demand, has the shares computed from it, and enters them in the accounts.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::mem::take;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Engine;
use super::caps::{Allowance, Counting};
use super::gangs::{Gang, Reach};
use super::state::*;
use crate::prefetch::BATCH;
use crate::shares::{self, Entitlements, PoolShares};
use crate::*;

/// Whether an application that has not started has pods that could run.
pub enum Prospect {
    Demand,
    /// It would, on a larger cluster.
    LacksNodes,
    None,
}

/// The input for one pool's shares, and whom it came from.
#[derive(Default)]
struct Problem {
    users: Vec<shares::User>,
    parties: Vec<PartyId>,
    demands: Vec<shares::Demand>,
    /// The serial number of each demand's application.
    owners: Vec<u64>,
}

impl Engine {
    /// Redoes admission and shares if enough has changed or, when `exact`, if anything has.
    pub(super) fn refresh_shares(&mut self, exact: bool) {
        let records = if exact { 0 } else { self.size() * self.config.review_spacing as usize };
        // Who goes first matters only where several wait, but the limit on drivers moves with the shares too.
        let matters = |engine: &Self| {
            exact || engine.waiting_users.len() > 1 || !engine.contenders.is_empty()
        };
        // Asked once: the computation before admission must not raise the price of the one after it.
        let price = self.pace.price_of_shares(records, self.now);
        let due = |engine: &Self| matters(engine) && engine.pace.shares_are_due(price);
        let resettled = take(&mut self.dirty.entitlements);
        if resettled || (self.pace.resized && self.pace.shares_are_due(price)) {
            self.entitle();
        }
        if resettled || (!self.contenders.is_empty() && due(self)) {
            self.share();
        }
        if self.pace.admission_is_due(if exact || resettled { 0 } else { self.contenders.len() }) {
            self.admit();
        }
        if due(self) || (resettled && self.pace.shares_are_due(1)) {
            self.share();
        }
    }

    fn entitle(&mut self) {
        let entry = |&id: &QueueId| {
            let queue = &self.tree.queues[id];
            (queue.parent.and_then(|parent| self.tree.queues[parent].index), &queue.spec)
        };
        let queues: Vec<_> = self.tree.order.iter().map(entry).collect();
        self.entitlements = Entitlements::new(&queues, &self.pools.sizes, &mut self.resource_names);
        self.move_stranded_room();
        self.pace.note_change();
        // Caps may have risen.
        self.dirty.relieved = true;
        // An application's dominant share is of the new size.
        if take(&mut self.pace.resized) {
            for id in self.apps.ids() {
                if self.apps[id].lined.is_some() {
                    self.reline(id);
                }
            }
        }
    }

    pub(super) fn prospect(&self, id: AppId) -> Prospect {
        let (app, user) = (&self.apps[id], self.party_of(id));
        let allowed = |pools: PoolSet, size: &Resources| match Allowance::new(Counting::Nobody)
            .take(self, user, pools, size, 1)
        {
            (_, None) if !pools.is_empty() => Prospect::Demand,
            (_, Some(limit)) if !self.grows_with_cluster(limit.bound) => Prospect::None,
            _ => Prospect::LacksNodes,
        };
        let gang = self.gang(id, Reach::Any);
        let singles = app
            .groups
            .iter()
            .map(|&group| &self.groups[group])
            .filter(|group| !gang.includes(group));
        let of_gang = match &gang {
            Gang::Ready { .. } if self.runnable_gang(id).is_ready() => Some(Prospect::Demand),
            Gang::Ready { unit, .. } => Some(allowed(PoolSet::default(), &unit.size)),
            _ => None,
        };
        let mut best = Prospect::None;
        for prospect in
            of_gang.into_iter().chain(singles.map(|group| allowed(group.pools, &group.size)))
        {
            match prospect {
                Prospect::Demand => return prospect,
                Prospect::LacksNodes => best = prospect,
                Prospect::None => {}
            }
        }
        best
    }

    /// A user's applications, in the order in which they get what the caps allow.
    pub(super) fn apps_by_precedence(&self, user: UserId) -> SmallVec<AppId, 8> {
        let mut apps: SmallVec<AppId, 8> =
            self.users[user].apps.iter().map(|&(_, app)| app).collect();
        if self.tree.queues[self.users[user].queue].capped {
            apps.sort_by_key(|&app| {
                (!self.has_lost_a_member(app), Reverse(self.apps[app].priority))
            });
        }
        apps
    }

    fn share(&mut self) {
        self.app_shares.clear();
        let mut problems: Vec<Problem> = self.pools.ids().map(|_| Problem::default()).collect();
        // Most clusters have one pool.
        if let [only] = problems.as_mut_slice() {
            only.users.reserve(self.users.len());
            only.demands.reserve(self.apps.len());
        }
        // In the order of the tree, in which the filling goes through them again and again.
        let mut users: Vec<_> =
            self.users.iter().map(|(id, user)| (self.tree.queues[user.queue].index, id)).collect();
        users.sort_unstable();
        let users: Vec<UserId> = users.into_iter().map(|(_, id)| id).collect();
        for users in users.chunks(BATCH / 2) {
            self.foresee_users(users);
            users.iter().for_each(|&user| self.gather(user, &mut problems));
        }
        self.tree.queues.iter().for_each(|(_, queue)| self.accounts[queue.party].forget_owed());
        for (pool, problem) in
            self.pools.ids().zip(problems).filter(|(_, problem)| !problem.demands.is_empty())
        {
            let held_outside =
                |&queue: &QueueId| self.accounts[self.tree.queues[queue].party].held_outside(pool);
            let elsewhere: Vec<Resources> = self.tree.order.iter().map(held_outside).collect();
            let shares =
                self.entitlements.share(pool.into(), &elsewhere, &problem.users, &problem.demands);
            self.enter_shares(pool, problem, shares);
        }
        self.pace.shares_done(self.now);
    }

    /// Adds one user's demand to the problem of each pool.
    fn gather(&mut self, id: UserId, problems: &mut [Problem]) {
        let party = self.users[id].party;
        self.accounts[party].forget_owed();
        let mut allowance = self.tree.queues[self.users[id].queue]
            .capped
            .then(|| Allowance::new(Counting::Only(party)));
        let (mut total, mut activity, mut lowest) = (Resources::new(), Activity::Empty, None);
        self.users[id].lines.iter_mut().for_each(|line| line.pools = PoolSet::default());
        let mut wants = ByKind::new();
        for app_id in self.apps_by_precedence(id) {
            let app = &self.apps[app_id];
            for (pool, amount) in &app.held {
                total += amount;
                wants.push((*pool, amount.clone()));
            }
            let placed = app.tally.running + app.tally.reserved + app.tally.phantoms;
            if placed > 0 {
                activity = activity.max(if placed > app.drivers {
                    Activity::Active
                } else {
                    Activity::Idle
                });
                lowest = Some(lowest.map_or(app.priority, |lowest: i32| lowest.min(app.priority)));
            }
            if !app.groups.is_empty()
                && self.add_waiting(app_id, &mut allowance, &mut wants, &mut total)
            {
                activity = Activity::Active;
            }
            for (pool, amount) in wants.drain(..) {
                let problem = &mut problems[usize::from(pool)];
                if problem.parties.last() != Some(&party) {
                    problem.parties.push(party);
                    problem.users.push(self.describe_user(id, pool));
                }
                problem.demands.push(shares::Demand {
                    user: problem.users.len() - 1,
                    application: app_id.0,
                    amount,
                });
                problem.owners.push(self.apps[app_id].seniority.serial);
            }
        }
        let user = &mut self.users[id];
        (user.demand, user.activity, user.lowest_running_priority) = (total, activity, lowest);
    }

    fn describe_user(&self, id: UserId, pool: PoolId) -> shares::User {
        let user = &self.users[id];
        let queue = &self.tree.queues[user.queue];
        // Admitted or not: an eviction changes who is admitted, and must not change who is served first.
        let oldest = user.apps.iter().next().map(|&(oldest, _)| oldest);
        // Ties go by name, which unlike the order of arrival is the same after a restart.
        let (created, tie) =
            (oldest.unwrap_or_default().created, FxBuildHasher.hash_one(&user.name));
        shares::User {
            queue: queue.index.unwrap_or_default(),
            weight: queue.spec.users.weights.get(&user.name).copied().unwrap_or(1.0),
            seniority: (created.0.max(0) as u64) << 20 | tie & 0xf_ffff,
            elsewhere: self.accounts[user.party].held_outside(pool),
        }
    }

    /// Adds the waiting pods that could run. True if there are any.
    fn add_waiting(
        &mut self,
        id: AppId,
        allowance: &mut Option<Allowance>,
        wants: &mut ByKind,
        total: &mut Resources,
    ) -> bool {
        let (party, admitted) = (self.party_of(id), self.apps[id].is_admitted());
        let gang = if admitted { self.runnable_gang(id) } else { Gang::None };
        // A gang is demand as a whole, or not at all.
        let mut members: SmallVec<(GroupId, u32), 2> = SmallVec::new();
        if let Gang::Ready { unit, .. } = &gang
            && allowance.as_mut().is_none_or(|allowance| {
                allowance.take(self, party, self.only_pool(unit), &unit.size, 1).0 == 1
            })
        {
            members.extend(unit.groups.iter().copied());
            for (size, count, pools) in self.absent_members(unit) {
                total.add_times(&size, count.into());
                pools.iter().for_each(|pool| add_by_kind(wants, pool, &size, count.into()));
            }
        }
        let mut any = false;
        for at in 0..self.apps[id].groups.len() {
            let group_id = self.apps[id].groups[at];
            self.widen_line(group_id);
            let group = &self.groups[group_id];
            let mut count = members
                .iter()
                .find(|&&(member, _)| member == group_id)
                .map_or(0, |&(_, count)| count);
            let mut pools = group.pools;
            if admitted && !pools.is_empty() && (!members.is_empty() || !gang.includes(group)) {
                let surplus = group.len() - count;
                count += match allowance {
                    Some(allowance) => {
                        pools = self.pools_within_caps(party, pools, &group.size, Counting::Nobody);
                        allowance.take(self, party, group.pools, &group.size, surplus).0
                    }
                    None => surplus,
                };
            }
            if count > 0 {
                any = true;
                total.add_times(&group.size, count.into());
                pools.iter().for_each(|pool| add_by_kind(wants, pool, &group.size, count.into()));
            }
            self.groups[group_id].demand = count;
        }
        any
    }

    fn enter_shares(&mut self, pool: PoolId, problem: Problem, shares: PoolShares) {
        let mut of_users = vec![Resources::new(); problem.users.len()];
        problem.demands.iter().for_each(|demand| of_users[demand.user] += &demand.amount);
        let mut of_queues = vec![Resources::new(); self.tree.order.len()];
        problem
            .users
            .iter()
            .zip(&of_users)
            .for_each(|(user, demand)| of_queues[user.queue] += demand);
        let parent_index = |id: QueueId| self.tree.queues[self.tree.queues[id].parent?].index;
        for (index, &id) in self.tree.order.iter().enumerate().rev() {
            if let Some(parent) = parent_index(id) {
                let demand = of_queues[index].clone();
                of_queues[parent] += &demand;
            }
        }

        let short = |demand: &Resources, bound: &Resources| demand.beyond(bound).kind();
        let in_pool = short(&of_queues[0], self.pools.size(pool))
            .without(ResourceSet::of(ResourceId::PODS))
            | shares.spent;
        // For each queue, what is scarce among its children: also what its own cap keeps short.
        let mut below = vec![in_pool; self.tree.order.len()];
        let owed = of_queues
            .into_iter()
            .zip(shares.queues)
            .zip(shares.guarantees.into_iter().zip(shares.floors));
        for (index, ((demand, share), (guarantee, floor))) in
            owed.enumerate().filter(|(_, ((demand, _), _))| !demand.is_empty())
        {
            let id = self.tree.order[index];
            let (party, scarce) = (
                self.tree.queues[id].party,
                parent_index(id).map_or(in_pool, |parent| below[parent]),
            );
            let own_caps = self.caps(party, Some(pool)).take_while(|cap| cap.party == party);
            below[index] = scarce
                | (own_caps.map(|cap| cap.resource).collect::<ResourceSet>()
                    & short(&demand, &share));
            self.accounts[party].pool_mut(pool).owed = Owed {
                demand,
                share,
                rounded_down: shares.rounded_down[index],
                guarantee,
                floor,
                scarce,
            };
        }
        let users = problem
            .parties
            .into_iter()
            .zip(&problem.users)
            .zip(&shares.rounded_down[self.tree.order.len()..]);
        for (((party, user), &rounded_down), (demand, share)) in
            users.zip(of_users.into_iter().zip(shares.users))
        {
            self.accounts[party].pool_mut(pool).owed =
                Owed { demand, share, rounded_down, scarce: below[user.queue], ..Owed::default() };
        }
        self.app_shares.push((problem.owners, shares.demands));
    }
}
