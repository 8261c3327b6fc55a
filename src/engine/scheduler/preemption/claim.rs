//! By what right a unit may take room, and from whom.

use smallvec::SmallVec;

use crate::scheduler::Engine;
use crate::scheduler::caps::Counting;
use crate::scheduler::gangs::Unit;
use crate::*;

pub enum Right {
    /// Against other queues and users: a claim for each pool and each party above the unit that has one.
    Share(Vec<Claim>),
    /// Against the same user's applications of a lower priority than this.
    Priority(i32),
}

/// What a starved party may take from its siblings.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub party: PartyId,
    pub pool: PoolId,
    pub reason: EvictionReason,
    /// The party's usage ÷ share before the unit is placed.
    pub ratio: f64,
    /// It has nothing running, and the unit is larger than its share.
    pub exceeds_share: bool,
}

impl Engine {
    pub(super) fn rights(&self, unit: &Unit, turn: PoolId) -> SmallVec<Right, 2> {
        let mut rights = SmallVec::new();
        let (app, policy) = (&self.apps[unit.app], self.policy_of(unit.app));
        let user = &self.users[app.user];
        let allowed = |counting| {
            self.cap_in_way(user.party, Some(turn), &self.size_in(unit, turn), counting).is_none()
        };
        if !policy.enabled || self.lacks_its_workers(unit) || !allowed(Counting::Nobody) {
            return rights;
        }
        let pools: PoolSet =
            if unit.is_gang { self.pools.ids().collect() } else { PoolSet::of(turn) };
        let mut claims: Vec<Claim> =
            pools.iter().flat_map(|pool| self.claims(unit, pool)).collect();
        if self.keeps_returning(unit) {
            claims.retain(|claim| claim.reason == EvictionReason::Guarantee);
        }
        if !claims.is_empty() && allowed(Counting::Only(user.party)) {
            rights.push(Right::Share(claims));
        }
        if policy.preemptible
            && user.lowest_running_priority.is_some_and(|lowest| lowest < app.priority)
            && !self.goes_in_circles(unit)
        {
            rights.push(Right::Priority(app.priority));
        }
        rights
    }

    /// A guarantee lower down also backs the claims above it, since the room may be in another branch.
    fn claims(&self, unit: &Unit, pool: PoolId) -> SmallVec<Claim, 4> {
        let (size, policy) = (self.size_in(unit, pool), self.policy_of(unit.app));
        let has_waited =
            |since: Option<Time>, timeout| since.is_some_and(|since| since + timeout <= self.now);
        let (mut claims, mut guaranteed) = (SmallVec::new(), false);
        for (party, account) in
            self.path(self.party_of(unit.app)).filter(|(_, account)| account.parent.is_some())
        {
            let Some(account) = account.pool(pool).filter(|_| !size.is_empty()) else { continue };
            let within_guarantee = account.fits_guarantee(&size);
            guaranteed |= within_guarantee
                && has_waited(account.starved.below_guarantee, policy.guarantee_after);
            let (within, ratio) =
                (within_guarantee || account.fits_share(&size), account.ratio(size.kind()));
            let starved = has_waited(account.starved.below_fair_share, policy.fair_share_after)
                && ratio < policy.threshold;
            // What such a gang would hold in the other pools uses up the guarantee that its share here rests on.
            let outgrows_floor =
                !account.owed.floor.is_empty() && !size.fits_in(self.pools.size(pool));
            let reason = if guaranteed && within {
                EvictionReason::Guarantee
            } else if starved && (within || account.is_shut_out(size.kind()) && !outgrows_floor) {
                EvictionReason::FairShare
            } else {
                continue;
            };
            claims.push(Claim { party, pool, reason, ratio, exceeds_share: !within });
        }
        claims
    }

    /// The claim that lets `user` take resources of this kind from `victim` in this pool, and the victim's side,
    /// if that is over its share at every level from there down.
    pub(super) fn claim_against(
        &self,
        claims: &[Claim],
        user: PartyId,
        victim: PartyId,
        pool: PoolId,
        (needed, held): (ResourceSet, ResourceSet),
    ) -> Option<(Claim, PartyId)> {
        if user == victim {
            return None;
        }
        let (own_side, side) = self.sides(user, victim);
        let claim = claims.iter().find(|claim| claim.party == own_side && claim.pool == pool)?;
        let over = |account: &super::PoolAccount| {
            account.ratio(needed & held) > 1.0 && !account.guarantee_protects(held)
        };
        self.below(side, victim)
            .all(|account| account.pool(pool).is_some_and(over))
            .then_some((*claim, side))
    }

    /// Whether what is left to the victim's side, now that its pods have been taken, is enough.
    pub(super) fn leaves_enough(
        &self,
        claim: Claim,
        side: PartyId,
        victim: PartyId,
        kind: ResourceSet,
    ) -> bool {
        let ratio = |account: &super::Account| {
            account.pool(claim.pool).map_or(0.0, |account| account.ratio(kind))
        };
        if claim.exceeds_share {
            let depth = self.accounts[side].depth;
            let mut queues = self
                .below(side, victim)
                .filter(|account| account.user.is_none() || account.depth == depth);
            return queues.all(|account| ratio(account) >= 1.0);
        }
        claim.reason == EvictionReason::Guarantee || ratio(&self.accounts[side]) > claim.ratio
    }

    /// The accounts from `party` up to `side`.
    fn below(&self, side: PartyId, party: PartyId) -> impl Iterator<Item = &super::Account> {
        let depth = self.accounts[side].depth;
        self.path(party)
            .map(|(_, account)| account)
            .take_while(move |account| account.depth >= depth)
    }
}
