//! Who is starved, since when, and why it lasts.

use rustc_hash::FxHashMap;

use super::Engine;
use super::gangs::Gang;
use super::state::*;
use crate::*;

/// A party is starved in a pool, and this group shows it.
#[derive(Clone, Copy, Debug)]
pub struct Hunger {
    pub party: PartyId,
    pub pool: PoolId,
    pub group: GroupId,
    below_guarantee: bool,
}

/// `Some(true)` below the guarantee, and `Some(false)` below the fair share only.
fn hunger(account: &PoolAccount, size: &Resources) -> Option<bool> {
    let below_guarantee = account.fits_guarantee(size);
    (below_guarantee || account.fits_share(size) || account.is_shut_out(size.kind()))
        .then_some(below_guarantee)
}

impl Engine {
    pub(super) fn measure_starvation(&mut self) {
        let mut hungers = Vec::new();
        self.waiting_users.iter().for_each(|&user| self.find_hungers(user, &mut hungers));
        let mut starved: FxHashMap<(PartyId, PoolId), bool> = FxHashMap::default();
        hungers.iter().for_each(|hunger| {
            *starved.entry((hunger.party, hunger.pool)).or_default() |= hunger.below_guarantee
        });
        // Room that is promised has not been had yet.
        let promised: rustc_hash::FxHashSet<_> = self.promised_to().collect();

        // With steady arrivals some pod always waits. Nobody has been starved for longer than their oldest has.
        let mut oldest: FxHashMap<QueueId, Time> = FxHashMap::default();
        for (id, queue) in self.tree.queues.iter() {
            let Some(created) = queue.oldest_pending else { continue };
            for id in std::iter::successors(Some(id), |&id| self.tree.queues[id].parent) {
                oldest.entry(id).and_modify(|time| *time = created.min(*time)).or_insert(created);
            }
        }

        for (party, account) in self.accounts.iter_mut() {
            let oldest = oldest.get(&account.queue).copied().unwrap_or(Time(i64::MIN));
            let queue = &mut self.tree.queues[account.queue];
            let inherited = if account.user.is_none() {
                std::mem::take(&mut queue.inherited_starvation)
            } else {
                Starvation::default()
            };
            for account in &mut account.pools {
                let (found, promised) = (
                    starved.get(&(party, account.pool)),
                    promised.contains(&(party, account.pool)),
                );
                let clock = |since: Option<Time>, inherited: Option<Time>, runs: bool| {
                    let since = since
                        .into_iter()
                        .chain(inherited)
                        .min()
                        .map(|time| time.max(oldest).min(self.now));
                    if runs { since.or(Some(self.now)) } else { since.filter(|_| promised) }
                };
                account.starved = Starvation {
                    below_guarantee: clock(
                        account.starved.below_guarantee,
                        inherited.below_guarantee,
                        found == Some(&true),
                    ),
                    below_fair_share: clock(
                        account.starved.below_fair_share,
                        inherited.below_fair_share,
                        found.is_some(),
                    ),
                };
            }
        }
        self.hungers = hungers;
    }

    fn promised_to(&self) -> impl Iterator<Item = (PartyId, PoolId)> {
        self.reservations.iter().flat_map(move |(_, reservation)| {
            let pools: PoolSet =
                reservation.seats.iter().map(|&(_, node)| self.pools.of(node)).collect();
            self.path(self.party_of(reservation.app))
                .flat_map(move |(party, _)| pools.iter().map(move |pool| (party, pool)))
        })
    }

    /// Root has no sibling to be starved by.
    fn find_hungers(&self, id: UserId, hungers: &mut Vec<Hunger>) {
        let user = &self.users[id];
        for line in user.lines.iter().filter(|line| !line.apps.is_empty()) {
            // The worst that each party could be, given the smallest pod in the line.
            let mut open: Vec<(PartyId, &PoolAccount, bool, bool)> = Vec::new();
            for (party, account) in
                self.path(user.party).filter(|(_, account)| account.parent.is_some())
            {
                let in_pools =
                    account.pools.iter().filter(|account| line.pools.contains(account.pool));
                open.extend(in_pools.filter_map(|account| {
                    Some((party, account, hunger(account, &line.smallest)?, false))
                }));
            }
            for order in line.apps.keys() {
                if open.is_empty() {
                    break;
                }
                let gang = self.runnable_gang(order.app);
                for &id in &self.apps[order.app].groups {
                    let group = &self.groups[id];
                    let of_gang = match &gang {
                        _ if group.order.kind != line.kind
                            || group.demand == 0
                            || group.verdict.has_room() =>
                        {
                            continue;
                        }
                        _ if !gang.includes(group) => None,
                        Gang::Ready { unit, .. }
                            if unit.groups.iter().any(|&(member, _)| member == id) =>
                        {
                            Some(unit)
                        }
                        _ => continue,
                    };
                    open.retain_mut(|(party, account, worst, found)| {
                        let hunger = group.pools.contains(account.pool).then(|| match of_gang {
                            Some(unit) => hunger(account, &self.size_in(unit, account.pool)),
                            None => hunger(account, &group.size),
                        });
                        let Some(below_guarantee) =
                            hunger.flatten().filter(|&below| below || !*found)
                        else {
                            return true;
                        };
                        let group = of_gang.map_or(id, |unit| unit.front);
                        hungers.push(Hunger {
                            party: *party,
                            pool: account.pool,
                            group,
                            below_guarantee,
                        });
                        *found = true;
                        *worst && !below_guarantee
                    });
                }
            }
        }
    }

    /// Gives each starved queue the reason of the `Starved` condition, once preemption has had its turn.
    pub(super) fn explain_starvation(&mut self) {
        let of_hunger = |hunger: &Hunger| {
            let group = self.groups.get(hunger.group)?;
            let policy = self.policy_of(group.key.app);
            let disabled = self.config.preemption != PreemptionMode::On
                || !policy.enabled
                || group.key.never_preempts;
            let futile = group.futile.map(|futile| futile.reason);
            Some((
                hunger.party,
                if disabled {
                    StarvedReason::PreemptionDisabled
                } else {
                    futile.unwrap_or(StarvedReason::Waiting)
                },
            ))
        };
        let promised =
            self.promised_to().map(|(party, _)| (party, StarvedReason::VictimsTerminating));
        let reasons: Vec<_> = self.hungers.iter().filter_map(of_hunger).chain(promised).collect();
        self.tree.queues.iter_mut().for_each(|(_, queue)| queue.starved_reason = None);
        for (party, reason) in reasons {
            let account = &self.accounts[party];
            if account.user.is_none()
                && account.pools.iter().any(|pool| pool.starved != Starvation::default())
            {
                let known = &mut self.tree.queues[account.queue].starved_reason;
                *known = Some(reason).max(*known);
            }
        }
    }
}
