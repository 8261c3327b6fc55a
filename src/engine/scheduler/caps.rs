//! The caps that hold for a user's pods: the user's own, and those of each queue above.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Engine;
use super::state::*;
use crate::shares::Entitlement;
use crate::*;

/// One bound that a queue's settings put on a party.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub field: Field,
    /// The queue whose setting it is.
    pub queue: QueueId,
    /// `None` for a number of applications.
    pub resource: Option<ResourceId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Max,
    PoolMax(PoolId),
    UserMax,
    Applications,
    UserApplications,
    Drivers,
    UserDrivers,
}

/// A bound that is in the way, with the figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub bound: Bound,
    pub party: PartyId,
    pub limit: Amount,
    pub used: Amount,
    pub wanted: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cap {
    pub party: PartyId,
    /// `None` for a cap on the sum of the pools.
    pub pool: Option<PoolId>,
    pub resource: ResourceId,
    pub limit: Amount,
}

/// Whose pods count against the caps.
#[derive(Clone, Copy)]
pub enum Counting {
    Everyone,
    /// What one party holds.
    Only(PartyId),
    Nobody,
}

/// Goes through waiting pods in turn, and tells how many of them the caps leave room for.
pub struct Allowance {
    counting: Counting,
    taken: FxHashMap<Cap, Amount>,
}

impl Allowance {
    pub fn new(counting: Counting) -> Self {
        Self { counting, taken: FxHashMap::default() }
    }

    /// Takes room for as many as `count` pods, in whichever of the pools have it. With no pools, only the caps
    /// on the sum hold. Returns how many, and what stopped the rest.
    pub fn take(
        &mut self,
        engine: &Engine,
        user: PartyId,
        pools: PoolSet,
        size: &Resources,
        count: u32,
    ) -> (u32, Option<Limit>) {
        let (mut left, mut stop) = (Amount::from(count), None);
        for pool in pools.iter().map(Some).chain(pools.is_empty().then_some(None)) {
            let caps = engine.caps(user, pool).map(|cap| (cap, size.get(cap.resource)));
            let asked: SmallVec<_, 4> = caps.filter(|&(_, each)| each > 0).collect();
            let mut fit = left;
            for &(cap, each) in &asked {
                let used = engine.used(cap, self.counting) + self.taken.get(&cap).unwrap_or(&0);
                if fit > 0 && used + fit * each > cap.limit {
                    let room = ((cap.limit - used) / each).max(0);
                    (fit, stop) = (room, Some(engine.limit(cap, used + room * each, each)));
                }
            }
            if fit > 0 {
                for (cap, each) in asked {
                    *self.taken.entry(cap).or_default() += fit * each;
                }
            }
            left -= fit;
            if left == 0 {
                return (count, None);
            }
        }
        (count - left as u32, stop)
    }
}

impl Engine {
    pub(super) fn entitlement(&self, queue: QueueId) -> Option<&Entitlement> {
        self.entitlements.queues.get(self.tree.queues[queue].index?)
    }

    /// The caps on a party and those above it. With no pool, only those on the sum of the pools.
    pub(super) fn caps(&self, party: PartyId, pool: Option<PoolId>) -> impl Iterator<Item = Cap> {
        let capped =
            self.path(party).take_while(|(_, account)| self.tree.queues[account.queue].capped);
        capped
            .filter_map(|(party, account)| Some((party, account, self.entitlement(account.queue)?)))
            .flat_map(move |(party, account, entitlement)| {
                let overall =
                    if account.user.is_some() { &entitlement.user_cap } else { &entitlement.cap };
                let in_pool = pool
                    .filter(|_| account.user.is_none())
                    .and_then(|pool| entitlement.pools.get(usize::from(pool)));
                let caps =
                    move |pool| move |(resource, limit)| Cap { party, pool, resource, limit };
                overall
                    .iter()
                    .map(caps(None))
                    .chain(in_pool.into_iter().flat_map(|terms| terms.cap.iter()).map(caps(pool)))
            })
    }

    pub(super) fn used(&self, cap: Cap, counting: Counting) -> Amount {
        let sum = |party: PartyId, amount: &dyn Fn(&PoolAccount) -> Amount| {
            self.accounts[party].within(cap.pool).map(amount).sum()
        };
        match counting {
            Counting::Everyone => sum(cap.party, &|pool| {
                pool.held.get(cap.resource) + pool.transient.get(cap.resource)
            }),
            Counting::Only(party) => sum(party, &|pool| pool.held.get(cap.resource)),
            Counting::Nobody => 0,
        }
    }

    /// The first cap that this much more would pass.
    pub(super) fn cap_in_way(
        &self,
        user: PartyId,
        pool: Option<PoolId>,
        size: &Resources,
        counting: Counting,
    ) -> Option<Cap> {
        if !self.tree.queues[self.accounts[user].queue].capped {
            return None;
        }
        self.caps(user, pool).find(|&cap| {
            let wanted = size.get(cap.resource);
            wanted > 0 && self.used(cap, counting) + wanted > cap.limit
        })
    }

    pub(super) fn pools_within_caps(
        &self,
        user: PartyId,
        pools: PoolSet,
        size: &Resources,
        counting: Counting,
    ) -> PoolSet {
        pools
            .iter()
            .filter(|&pool| self.cap_in_way(user, Some(pool), size, counting).is_none())
            .collect()
    }

    fn limit(&self, cap: Cap, used: Amount, wanted: Amount) -> Limit {
        Limit { bound: self.bound_of(cap), party: cap.party, limit: cap.limit, used, wanted }
    }

    pub(super) fn bound_of(&self, cap: Cap) -> Bound {
        let account = &self.accounts[cap.party];
        let field = if account.user.is_some() {
            Field::UserMax
        } else {
            cap.pool.map_or(Field::Max, Field::PoolMax)
        };
        Bound { field, queue: account.queue, resource: Some(cap.resource) }
    }

    /// Whether more nodes would raise this cap.
    pub(super) fn grows_with_cluster(&self, bound: Bound) -> bool {
        let spec = &self.tree.queues[bound.queue].spec;
        let portions = match bound.field {
            Field::Max => Some(&spec.terms.max),
            Field::PoolMax(pool) => spec.pools.get(self.pools.name(pool)).map(|terms| &terms.max),
            Field::UserMax => Some(&spec.users.max),
            _ => None,
        };
        let name = bound.resource.map(|resource| self.resource_names.name(resource));
        let mut named =
            portions.into_iter().flatten().filter(|(resource, _)| Some(resource) == name);
        named.any(|(_, portion)| matches!(portion, Portion::Billionths(1..)))
    }
}
