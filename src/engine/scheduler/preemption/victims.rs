//! Which pods may be victims, what each costs, and taking them off their nodes in a trial.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Round;
use super::claim::Right;
use crate::scheduler::Engine;
use crate::scheduler::state::*;
use crate::*;

/// Lower loses less work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub tier: Tier,
    /// How many distinct priorities of the same user's are lower. Priorities mean nothing between users.
    priority_rank: u32,
    /// In whole seconds, and then by name, so that `plan` finds the same victims from a list of the pods.
    started: Reverse<i64>,
    place: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    HeldRoom,
    Pod,
    Application,
}

/// The pods of a pool that might be taken, cheapest first.
pub struct Candidates {
    pub pods: Vec<(Cost, PodId)>,
    /// Where the last search of this user for this class found its first node.
    pub resume: FxHashMap<(UserId, ClassId), usize>,
    places: FxHashMap<PodId, u32>,
}

impl Candidates {
    /// Those among these pods, cheapest first.
    pub fn among(&self, pods: &[PodId]) -> Vec<(Cost, PodId)> {
        let mut places: Vec<u32> =
            pods.iter().filter_map(|id| self.places.get(id).copied()).collect();
        places.sort_unstable();
        places.into_iter().map(|place| self.pods[place as usize]).collect()
    }
}

/// A pod, or a whole application, that the trial has taken.
#[derive(Clone, Debug)]
pub struct Victim {
    pub app: AppId,
    pub pods: SmallVec<(PodId, NodeId), 1>,
    pub whole: bool,
    pub cost: Cost,
    pub reason: EvictionReason,
    budgets: SmallVec<Key, 1>,
}

/// Who is looking for victims.
pub struct Taker<'a> {
    pub right: &'a Right,
    pub app: AppId,
    pub user: PartyId,
    pub kind: ResourceSet,
}

impl Engine {
    /// Of one user, or else of all that hold more than their share.
    pub(super) fn list_candidates(&self, pool: PoolId, of: Option<UserId>) -> Candidates {
        let exceeds = |&id: &UserId| {
            self.accounts[self.users[id].party].pool(pool).is_some_and(PoolAccount::exceeds_share)
        };
        let users: Vec<UserId> = of.map_or_else(
            || self.users.ids().into_iter().filter(exceeds).collect(),
            |user| vec![user],
        );
        // Ties go by namespace first, so that few pods' names are compared.
        let namespace = |app: AppId| &self.families[self.apps[app].family].key.namespace;
        let apps = users.iter().flat_map(|&user| &self.users[user].apps);
        let mut namespaces: Vec<_> = apps.map(|&(_, app)| Reverse(namespace(app))).collect();
        namespaces.sort_unstable();
        namespaces.dedup();
        let mut listed = Vec::new();
        for user in users {
            let queue = &self.tree.queues[self.users[user].queue];
            if !queue.policy.preemptible {
                continue;
            }
            let started = &self.accounts[queue.party].started;
            let too_many_drivers = started.driver_pods > 1
                && self
                    .driver_limit(queue.party)
                    .iter()
                    .any(|(id, limit)| started.drivers.get(id) > limit);
            let mut pods = Vec::new();
            for &(_, app) in &self.users[user].apps {
                let here = |pod: &PodRecord| matches!(pod.state, State::Bound(node) if self.pools.of(node) == pool);
                let priority = |pod: &PodRecord| {
                    (
                        self.apps[app].priority,
                        pod.post.request.map(|(_, priority)| priority),
                        pod.post.priority,
                    )
                };
                let place =
                    namespaces.partition_point(|&other| other < Reverse(namespace(app))) as u32;
                let here = self.pods_of(app, here).into_iter();
                pods.extend(here.map(|id| (id, priority(&self.pods[id]), place)));
            }
            let priorities: Vec<_> = pods
                .iter()
                .map(|&(_, priority, _)| priority)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            for (id, priority, place) in pods {
                let pod = &self.pods[id];
                let surplus_driver = too_many_drivers && pod.post.role == Role::Driver;
                let tier = if pod.phantom {
                    Tier::HeldRoom
                } else if self.is_indispensable(id) && !surplus_driver && !self.is_alone(id) {
                    Tier::Application
                } else {
                    Tier::Pod
                };
                let priority_rank = priorities.partition_point(|&lower| lower < priority) as u32;
                let cost = Cost {
                    tier,
                    priority_rank,
                    started: Reverse(pod.started().0.div_euclid(1000)),
                    place,
                };
                listed.push((cost, id));
            }
        }
        listed.sort_unstable_by_key(|&(cost, _)| cost);
        for ties in listed.chunk_by_mut(|a, b| a.0 == b.0) {
            ties.sort_by_cached_key(|&(_, id)| Reverse(self.pods[id].key.name.as_str()));
        }
        listed.iter_mut().enumerate().for_each(|(place, (cost, _))| cost.place = place as u32);
        let places = listed.iter().map(|&(cost, id)| (id, cost.place)).collect();
        Candidates { pods: listed, places, resume: FxHashMap::default() }
    }

    /// A gang of one is just a pod.
    pub(super) fn is_alone(&self, id: PodId) -> bool {
        let post = &self.pods[id].post;
        post.role == Role::Worker && post.app.is_some_and(|app| self.apps[app].tally.running == 1)
    }

    /// Whether the rules let the taker have this pod, before what that would leave is known.
    pub(super) fn may_take(&self, taker: &Taker, id: PodId) -> bool {
        let pod = &self.pods[id];
        let (State::Bound(node), Some(app)) = (pod.state, pod.post.app) else { return false };
        match taker.right {
            Right::Priority(priority) => {
                self.party_of(app) == taker.user && self.apps[app].priority < *priority
            }
            Right::Share(claims) => self
                .claim_against(
                    claims,
                    taker.user,
                    self.party_of(app),
                    self.pools.of(node),
                    (taker.kind, pod.size.kind()),
                )
                .is_some(),
        }
    }

    /// Takes the pod in the trial, with its whole application if `whole`. Changes nothing if the rules forbid it.
    pub(super) fn take_victim(
        &mut self,
        taker: &Taker,
        id: PodId,
        mut cost: Cost,
        whole: bool,
        round: &mut Round,
    ) -> Option<Victim> {
        let pod = &self.pods[id];
        let (State::Bound(node), Some(app), kind) = (pod.state, pod.post.app, pod.size.kind())
        else {
            return None;
        };
        let party = self.party_of(app);
        let claim = match taker.right {
            Right::Priority(_) if self.may_take(taker, id) => None,
            Right::Priority(_) => return None,
            Right::Share(claims) => Some(self.claim_against(
                claims,
                taker.user,
                party,
                self.pools.of(node),
                (taker.kind, kind),
            )?),
        };
        let mut pods: SmallVec<(PodId, NodeId), 1> = SmallVec::from([(id, node)]);
        if whole {
            // Its reserved pods would be left to start without it.
            if self.apps[app].tally.reserved > 0 {
                return None;
            }
            let all = self.pods_of(app, |pod| matches!(pod.state, State::Bound(_)));
            pods = all
                .into_iter()
                .filter_map(|pod| Some((pod, self.pods[pod].state.node()?)))
                .collect();
            if pods.len() > 1 && self.pods[id].post.role == Role::Worker {
                cost.tier = Tier::Application;
            }
        }
        round.work += pods.len();
        let reason = claim.map_or(EvictionReason::Priority, |(claim, _)| claim.reason);
        let budgets = self.budgets_to_spend(&pods, round)?;
        let victim = Victim { app, pods, whole, cost, reason, budgets };
        let start = self.checkpoint();
        self.evict_in_trial(&victim, round);
        if claim
            .is_none_or(|(claim, side)| self.leaves_enough(claim, side, party, taker.kind & kind))
        {
            return Some(victim);
        }
        self.roll_back(start);
        victim.refund(round);
        None
    }

    /// A budget for each pod that one covers. `None` if any of the pods may not be evicted now.
    fn budgets_to_spend(
        &self,
        pods: &[(PodId, NodeId)],
        round: &mut Round,
    ) -> Option<SmallVec<Key, 1>> {
        let mut keys: SmallVec<Key, 1> = SmallVec::new();
        for &(id, _) in pods.iter().filter(|&&(id, _)| !self.pods[id].phantom) {
            let pod = &self.pods[id];
            let policy = self.policy_of(pod.post.app?);
            let spared_until = pod.past(|history| history.spared_until).unwrap_or_default();
            let safe_until = spared_until.max(pod.started() + policy.min_runtime);
            if safe_until > self.now && (spared_until > self.now || !policy.min_runtime.is_zero()) {
                round.met_budget |= self.dirty.spared.contains(&id);
                round.next_chance =
                    Some(round.next_chance.map_or(safe_until, |other| other.min(safe_until)));
                return None;
            }
            // One that is not seen bound yet has nothing to be evicted from.
            if pod.unconfirmed {
                return None;
            }
            let mut covering = self.budgets_over(id);
            let Some((name, budget)) = covering.next() else { continue };
            let key = Key::new(pod.key.namespace.clone(), name.clone());
            let planned = round.spent.get(&key).unwrap_or(&0)
                + keys.iter().filter(|other| **other == key).count() as u32;
            // The API server evicts no pod that two budgets cover.
            if planned >= budget.disruptions_allowed || covering.next().is_some() {
                round.met_budget = true;
                return None;
            }
            keys.push(key);
        }
        Some(keys)
    }

    pub(in crate::scheduler) fn budgets_over(
        &self,
        id: PodId,
    ) -> impl Iterator<Item = (&Name, &Budget)> + use<'_> {
        let pod = &self.pods[id];
        let budgets = self
            .budgets
            .get(&pod.key.namespace)
            .filter(|_| pod.facts.running)
            .into_iter()
            .flatten();
        budgets.filter(move |(_, budget)| {
            budget.selector.as_ref().is_some_and(|it| it.matches(self.fleet.footprint(id).labels))
        })
    }

    pub(super) fn evict_in_trial(&mut self, victim: &Victim, round: &mut Round) {
        victim.pods.iter().for_each(|&(pod, _)| self.try_state(pod, State::Parked));
        victim.budgets.iter().for_each(|key| *round.spent.entry(key.clone()).or_default() += 1);
    }

    pub(super) fn restore_in_trial(&mut self, victim: &Victim, round: &mut Round) {
        victim.pods.iter().for_each(|&(pod, node)| self.try_state(pod, State::Bound(node)));
        victim.refund(round);
    }
}

impl Victim {
    /// Gives back what it took from disruption budgets.
    pub fn refund(&self, round: &mut Round) {
        self.budgets.iter().for_each(|key| *round.spent.entry(key.clone()).or_default() -= 1);
    }
}
