//! What a queue or a user holds and is owed, and how the two compare.

use smallvec::SmallVec;

use crate::*;

#[derive(Clone, Debug)]
pub struct Account {
    pub parent: Option<PartyId>,
    /// `root` has 0.
    pub depth: usize,
    /// The queue itself, or the user's queue.
    pub queue: QueueId,
    pub user: Option<UserId>,
    pub pools: SmallVec<PoolAccount, 1>,
    pub started: Started,
    /// The serial number of its latest binding. Of two equals, the one that has waited longer goes first.
    pub last_served: u64,
}

/// What the limits on admission count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Started {
    pub applications: i32,
    pub driver_pods: i32,
    pub drivers: Resources,
}

impl Started {
    pub fn add(&mut self, other: &Self) {
        self.applications += other.applications;
        self.driver_pods += other.driver_pods;
        self.drivers += &other.drivers;
    }
}

#[derive(Clone, Debug)]
pub struct PoolAccount {
    pub pool: PoolId,
    /// By pods that are bound or reserved, and are staying.
    pub held: Resources,
    /// By terminating pods and imposed holds. It counts against caps, but not against shares.
    pub transient: Resources,
    pub owed: Owed,
    pub starved: Starvation,
}

/// From the last computation of shares.
#[derive(Clone, Debug, Default)]
pub struct Owed {
    pub demand: Resources,
    pub share: Resources,
    /// Where the share is a fraction of a unit more than `share` says.
    pub rounded_down: ResourceSet,
    pub guarantee: Resources,
    /// The part of the share that the guarantee gave.
    pub floor: Resources,
    /// The resources that it and its siblings cannot all have enough of.
    pub scarce: ResourceSet,
}

/// A party's place among its siblings. Lower goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    guarantee_met: bool,
    /// The bits of a float that is not negative, which order as it does.
    ratio: u64,
    last_served: u64,
}

impl Account {
    pub fn new(queue: QueueId, user: Option<UserId>, last_served: u64) -> Self {
        Self {
            parent: None,
            depth: 0,
            queue,
            user,
            pools: SmallVec::new(),
            started: Started::default(),
            last_served,
        }
    }

    pub fn pool(&self, pool: PoolId) -> Option<&PoolAccount> {
        self.pools.iter().find(|account| account.pool == pool)
    }

    pub fn pool_mut(&mut self, pool: PoolId) -> &mut PoolAccount {
        let at = self.pools.iter().position(|account| account.pool == pool).unwrap_or_else(|| {
            self.pools.push(PoolAccount {
                pool,
                held: Resources::new(),
                transient: Resources::new(),
                owed: Owed::default(),
                starved: Starvation::default(),
            });
            self.pools.len() - 1
        });
        &mut self.pools[at]
    }

    /// Before shares are entered anew. A pool in which it neither holds nor wanted anything is dropped.
    pub fn forget_owed(&mut self) {
        self.pools.retain_mut(|pool| {
            let wanted = std::mem::take(&mut pool.owed).demand;
            !(pool.held.is_empty() && pool.transient.is_empty() && wanted.is_empty())
        });
    }

    /// One pool, or all.
    pub fn within(&self, pool: Option<PoolId>) -> impl Iterator<Item = &PoolAccount> {
        self.pools.iter().filter(move |account| pool.is_none_or(|pool| account.pool == pool))
    }

    pub fn held_outside(&self, pool: PoolId) -> Resources {
        self.pools.iter().filter(|account| account.pool != pool).map(|account| &account.held).sum()
    }

    pub fn share(&self) -> Resources {
        self.pools.iter().map(|account| &account.owed.share).sum()
    }

    /// For a pod that asks for these resources.
    pub fn rank(&self, pool: PoolId, kind: ResourceSet) -> Rank {
        let (guarantee_met, ratio) =
            self.pool(pool).map_or((true, 0.0), |account| match account.need(kind) {
                Some(ratio) => (false, ratio),
                None => (true, account.ratio(kind)),
            });
        Rank { guarantee_met, ratio: ratio.to_bits(), last_served: self.last_served }
    }
}

impl PoolAccount {
    /// The resources by which a pod of this kind is judged. What is plentiful says nothing about fairness: a
    /// share of it only mirrors the mix of pods that happen to wait.
    fn judged(&self, kind: ResourceSet) -> ResourceSet {
        let choices = [kind & self.owed.scarce, kind.without(ResourceSet::of(ResourceId::PODS))];
        choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or(kind)
    }

    /// Usage ÷ fair share, of the resource where that is highest.
    pub fn ratio(&self, kind: ResourceSet) -> f64 {
        let judged = self.judged(kind);
        let ratios = self.owed.demand.iter().filter(|&(id, _)| judged.contains(id));
        // In half units, so that two thirds of a GPU count as more than none and less than one.
        let halves =
            |id| 2 * self.owed.share.get(id) + Amount::from(self.owed.rounded_down.contains(id));
        ratios.map(|(id, _)| fraction(2 * self.held.get(id), halves(id))).fold(0.0, f64::max)
    }

    /// Usage ÷ guarantee, while it is below a guarantee that covers this kind.
    fn need(&self, kind: ResourceSet) -> Option<f64> {
        let named = || self.owed.guarantee.iter().filter(|&(id, _)| kind.contains(id));
        let ratio = named()
            .map(|(id, guarantee)| fraction(self.held.get(id), guarantee))
            .reduce(f64::max)?;
        let granted = || {
            named().all(|(id, _)| self.held.get(id) < self.owed.floor.get(id))
                || self.ratio(kind) < 1.0
        };
        (ratio < 1.0 && granted()).then_some(ratio)
    }

    fn stays_within(&self, bound: &Resources, resources: ResourceSet, more: &Resources) -> bool {
        let mut asked = more.iter().filter(|&(id, _)| resources.contains(id));
        asked.all(|(id, amount)| self.held.get(id) + amount <= bound.get(id))
    }

    pub fn fits_share(&self, more: &Resources) -> bool {
        self.stays_within(&self.owed.share, self.judged(more.kind()), more)
    }

    /// The floor falls short of the guarantee where the other resources cannot all ride along.
    pub fn fits_guarantee(&self, more: &Resources) -> bool {
        let named = self.owed.guarantee.kind();
        named.intersects(more.kind())
            && self.stays_within(&self.owed.guarantee, named, more)
            && (self.stays_within(&self.owed.floor, named, more) || self.fits_share(more))
    }

    /// Whether a running pod of this kind is within the guarantee, whatever the party's other pods take.
    pub fn guarantee_protects(&self, kind: ResourceSet) -> bool {
        let mut named = self.owed.guarantee.iter().filter(|&(id, _)| kind.contains(id)).peekable();
        named.peek().is_some() && named.all(|(id, _)| self.held.get(id) <= self.owed.floor.get(id))
    }

    /// It has a share of what this kind asks for, and nothing running at all.
    pub fn is_shut_out(&self, kind: ResourceSet) -> bool {
        let owed = self.owed.share.kind() | self.owed.rounded_down;
        self.held.is_empty() && owed.intersects(self.judged(kind))
    }

    pub fn exceeds_share(&self) -> bool {
        !self.held.fits_in(&self.owed.share)
    }
}

/// Infinite where there is no whole, so that having no share puts a party last.
pub fn fraction(part: Amount, whole: Amount) -> f64 {
    if whole > 0 { float(part.max(0)) / float(whole) } else { f64::INFINITY }
}

/// The highest fraction of `total` that any resource takes. Pod slots count only for pods that ask for nothing else.
pub fn dominant_share(amounts: &Resources, total: &Resources) -> f64 {
    let shares = amounts.iter().filter(|&(id, _)| id != ResourceId::PODS && total.get(id) > 0);
    let slots = || fraction(amounts.get(ResourceId::PODS), total.get(ResourceId::PODS).max(1));
    shares
        .map(|(id, amount)| fraction(amount, total.get(id)))
        .reduce(f64::max)
        .unwrap_or_else(slots)
}
