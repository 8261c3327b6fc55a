//! The arithmetic of sharing: pure functions from settings and demand to amounts.
//!
//! A queue is an index into a list that has `root` first and each parent before its children.
//!
//! `entitlement` works out what the settings give, and `pool` the fair shares, both with the rules in
//! `guarantee`. `pool` drives the progressive `filling`. Sums are in floats until `rounding`.

mod capacity;
mod entitlement;
mod filling;
mod guarantee;
mod pool;
mod rounding;
mod table;
#[cfg(test)]
mod tests;
mod tournament;
mod tree;

use smallvec::SmallVec;

use crate::*;
use tree::Tree;

/// Floats that differ by less than this part of themselves are taken as equal.
const TOLERANCE: f64 = 1e-12;

/// What the settings give each queue in a cluster of this size, whatever the demand.
#[derive(Clone, Debug, Default)]
pub struct Entitlements {
    pub queues: Vec<Entitlement>,
    tree: Tree,
    settings: Vec<Settings>,
    pool_sizes: Vec<Resources>,
    /// Every resource that some guarantee names.
    guaranteed: Vec<ResourceId>,
}

/// What sharing needs to know of a queue, beside its `Entitlement`.
#[derive(Clone, Debug, Default)]
struct Settings {
    /// The guarantee that names no pool. A zero is kept, as it is not the same as naming nothing.
    guarantee: Limits,
    /// How many users are served at a time.
    batch: usize,
    pools: SmallVec<PoolSettings, 1>,
}

#[derive(Clone, Debug, Default)]
struct PoolSettings {
    weight: f64,
    guarantee: Limits,
}

#[derive(Clone, Debug, Default)]
pub struct Entitlement {
    /// The queue's own `max` and `users.max`, which hold for the sum of the pools. Not its ancestors'.
    pub cap: Limits,
    pub user_cap: Limits,
    /// Over the whole cluster, after shrinking.
    pub guarantee: Resources,
    pub capacity: Resources,
    /// Set or derived.
    pub max_applications: Option<u32>,
    /// Why the guarantee has shrunk, or lacks the room to ride along. It holds no figure that changes often.
    pub guarantee_reduced: Option<String>,
    /// In the order that the pools were given.
    pub pools: SmallVec<PoolEntitlement, 1>,
}

#[derive(Clone, Debug, Default)]
pub struct PoolEntitlement {
    /// The queue's own `max` under this pool.
    pub cap: Limits,
    /// For status: with amounts that name no pool spread over the pools by size.
    pub guarantee: Resources,
    pub capacity: Resources,
}

/// A user of one queue, which need not be a leaf.
#[derive(Clone, Debug)]
pub struct User {
    pub queue: usize,
    pub weight: f64,
    /// For `users.minPercent`: lower is older.
    pub seniority: u64,
    /// What the user holds in the other pools.
    pub elsewhere: Resources,
}

/// All that one application runs and could run in a pool, in pods of one kind.
#[derive(Clone, Debug)]
pub struct Demand {
    pub user: usize,
    /// Demands of one application are adjacent and have the same number here.
    pub application: u32,
    pub amount: Resources,
}

#[derive(Clone, Debug, Default)]
pub struct PoolShares {
    /// What each queue's guarantee is worth in this pool now, for the resources that it names.
    pub guarantees: Vec<Resources>,
    /// The part of each queue's share that it got by its guarantee, with what rode along.
    pub floors: Vec<Resources>,
    pub queues: Vec<Resources>,
    pub users: Vec<Resources>,
    /// The resources in which rounding took a fraction off the share: for each queue, and then each user.
    pub rounded_down: Vec<ResourceSet>,
    /// In the order of the demands.
    pub demands: Vec<Resources>,
    /// The resources of the pool that were shared out in full.
    pub spent: ResourceSet,
}

impl Entitlements {
    /// `queues` gives each queue's parent and spec; `pools` each pool's name and size.
    pub fn new(
        queues: &[(Option<usize>, &QueueSpec)],
        pools: &[(Name, Resources)],
        names: &mut ResourceNames,
    ) -> Self {
        entitlement::entitle(queues, pools, names)
    }

    /// Fair shares in one pool. `elsewhere` is what each queue's subtree holds in the other pools.
    pub fn share(
        &self,
        pool: usize,
        elsewhere: &[Resources],
        users: &[User],
        demands: &[Demand],
    ) -> PoolShares {
        pool::Pool::new(self, pool, elsewhere, users, demands).share()
    }
}

/// Keeps a weight where no product or quotient of it can overflow. Zero stays zero.
fn bounded_weight(weight: f64) -> f64 {
    if weight > 0.0 { weight.clamp(1e-12, 1e12) } else { 0.0 }
}
