//! Which pods may be victims, what each costs, and taking them off their nodes in a trial.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Round;
use super::claim::{Claim, Right};
use crate::prefetch::{BATCH, prefetch_text};
use crate::scheduler::Engine;
use crate::scheduler::state::*;
use crate::*;

/// Lower loses less work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub tier: Tier,
    /// How many distinct priorities of the same user's are lower. Priorities mean nothing between users.
    priority_rank: u32,
    /// In whole seconds, and then by names, so that `plan` finds the same victims from a list of the pods.
    started: Reverse<i64>,
    /// Its place in the listing, which is by the names of its user, queue, application and pod, last first.
    tie: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    HeldRoom,
    Pod,
    Application,
}

/// A pod that might be taken, with enough of its record to rule most out without loading it.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub cost: Cost,
    pub pod: PodId,
    pub node: NodeId,
    pub user: PartyId,
    pub kind: ResourceSet,
}

/// Those of a pool, cheapest first. One that a trial has taken stays listed.
pub struct Candidates {
    pub pods: Vec<Candidate>,
    /// Each with its place in `pods`, sorted.
    by_node: Vec<(NodeId, u32)>,
    /// Where the last search of this user for this class found its first node.
    pub resume: FxHashMap<(UserId, ClassId), usize>,
}

impl Candidates {
    fn new(mut pods: Vec<Candidate>) -> Self {
        pods.sort_unstable_by_key(|candidate| candidate.cost);
        let mut by_node: Vec<_> = pods.iter().map(|candidate| candidate.node).zip(0..).collect();
        by_node.sort_unstable_by_key(|&(node, place)| u64::from(node.0) << 32 | u64::from(place));
        Self { pods, by_node, resume: FxHashMap::default() }
    }

    /// Those on this node that are no dearer than the bound, cheapest first.
    pub fn on(&self, node: NodeId, bound: Option<Cost>) -> Vec<Candidate> {
        let first = self.by_node.partition_point(|&(other, _)| other < node);
        let places = self.by_node[first..].iter().take_while(|&&(other, _)| other == node);
        let here = places.map(|&(_, place)| self.pods[place as usize]);
        here.take_while(|candidate| bound.is_none_or(|bound| candidate.cost <= bound)).collect()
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

/// What allows a pod of this application to be taken.
struct Permit {
    app: AppId,
    /// With the victim's side. `None` where it is taken by priority.
    claim: Option<(Claim, PartyId)>,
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
        let mut users: Vec<UserId> = of.map_or_else(
            || self.users.ids().into_iter().filter(exceeds).collect(),
            |user| vec![user],
        );
        let queue_of = |user: UserId| &self.tree.queues[self.users[user].queue];
        users.retain(|&user| queue_of(user).policy.preemptible);
        users.sort_by_cached_key(|&user| Reverse((&self.users[user].name, &queue_of(user).name)));
        let mut listed = Vec::new();
        for users in users.chunks(BATCH / 2) {
            self.foresee_families(users);
            users.iter().for_each(|&user| self.list_pods_of(user, pool, &mut listed));
        }
        Candidates::new(listed)
    }

    fn list_pods_of(&self, user: UserId, pool: PoolId, listed: &mut Vec<Candidate>) {
        let User { queue, party, ref apps, .. } = self.users[user];
        let queue = self.tree.queues[queue].party;
        let started = &self.accounts[queue].started;
        let too_many_drivers = started.driver_pods > 1
            && self.driver_limit(queue).iter().any(|(id, limit)| started.drivers.get(id) > limit);
        let mut apps: SmallVec<AppId, 8> = apps.iter().map(|&(_, app)| app).collect();
        apps.sort_unstable_by_key(|&app| Reverse(&self.families[self.apps[app].family].key));
        let mut pods = Vec::new();
        for app in apps {
            let mut bound = self.pods_of(app, |pod| matches!(pod.state, State::Bound(_)));
            bound.iter().for_each(|&id| prefetch_text(&self.pods[id].key.name));
            bound.sort_unstable_by_key(|&id| Reverse(&self.pods[id].key.name));
            for id in bound {
                let PodRecord { state, post, .. } = &self.pods[id];
                let node = state.node().filter(|&node| self.pools.of(node) == pool);
                let of_request = post.request.map(|(_, priority)| priority);
                let priority = (self.apps[app].priority, of_request, post.priority);
                pods.extend(node.map(|node| (id, node, priority)));
            }
        }
        let mut priorities: Vec<_> = pods.iter().map(|&(_, _, priority)| priority).collect();
        priorities.sort_unstable();
        priorities.dedup();
        for (id, node, priority) in pods {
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
            let started = Reverse(pod.started().0.div_euclid(1000));
            let cost = Cost { tier, priority_rank, started, tie: listed.len() as u32 };
            listed.push(Candidate { cost, pod: id, node, user: party, kind: pod.size.kind() });
        }
    }

    /// A gang of one is just a pod.
    pub(super) fn is_alone(&self, id: PodId) -> bool {
        let post = &self.pods[id].post;
        post.role == Role::Worker && post.app.is_some_and(|app| self.apps[app].tally.running == 1)
    }

    /// Whether the rules let the taker have this pod, before what that would leave is known.
    pub(super) fn may_take(&self, taker: &Taker, candidate: &Candidate) -> bool {
        self.permit(taker, candidate).is_some()
    }

    fn permit(&self, taker: &Taker, candidate: &Candidate) -> Option<Permit> {
        let &Candidate { pod, node, user, kind, .. } = candidate;
        let claim = match taker.right {
            Right::Priority(_) if user != taker.user => return None,
            Right::Priority(_) => None,
            Right::Share(claims) => {
                let pool = self.pools.of(node);
                Some(self.claim_against(claims, taker.user, user, pool, (taker.kind, kind))?)
            }
        };
        let pod = &self.pods[pod];
        let app = pod.post.app.filter(|_| pod.state == State::Bound(node))?;
        let outranks = |priority| self.apps[app].priority < priority;
        match *taker.right {
            Right::Priority(priority) if !outranks(priority) => None,
            _ => Some(Permit { app, claim }),
        }
    }

    /// Takes the pod in the trial, with its whole application if `whole`. Changes nothing if the rules forbid it.
    pub(super) fn take_victim(
        &mut self,
        taker: &Taker,
        candidate: &Candidate,
        whole: bool,
        round: &mut Round,
    ) -> Option<Victim> {
        let Permit { app, claim } = self.permit(taker, candidate)?;
        let &Candidate { mut cost, pod: id, node, user: party, kind } = candidate;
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
