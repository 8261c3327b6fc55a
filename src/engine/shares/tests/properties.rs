use super::random::{self, Figures, RESOURCES};
use super::*;

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("FAIRQ_SEEDS").map_or(count, |count| count.parse().unwrap())
}

fn for_cases(kinds: &[Figures], check: impl Fn(&Case, &str)) {
    for seed in seeds(2000) {
        for &figures in kinds {
            check(&random::case(seed, figures), &format!("{figures:?} seed {seed}"));
        }
    }
}

const ALL: &[Figures] = &[Figures::Smooth, Figures::Round, Figures::Absurd];

/// Whether `used` has reached `limit`, but for rounding.
fn reaches(used: Amount, limit: Amount) -> bool {
    used + 1 >= limit - limit / 1_000_000_000
}

#[test]
fn shares_match_filling_in_small_steps() {
    let mut compared = 0;
    for seed in seeds(400) {
        let case = random::case(seed, Figures::Smooth);
        let shares = case.share();
        let gap = |crumb: f64| {
            let expected = small_steps::shares(&case, &shares.guarantees, crumb)?;
            let gaps = shares.demands.iter().zip(expected).flat_map(|(share, expected)| {
                let gap = |id: ResourceId| (share.get(id) as f64 - expected[id.0 as usize]).abs();
                RESOURCES.map(|id| gap(id) / case.size(id) as f64)
            });
            Some(gaps.fold(0.0, f64::max))
        };
        // Crumbs are an approximation, so where they disagree they must come closer as they get smaller.
        let Some(coarse) = gap(1e-3) else { continue };
        let close = |crumb| gap(crumb).is_none_or(|gap| gap < 5e-3);
        assert!(coarse < 5e-3 || close(1e-4) || close(1e-5), "seed {seed} is off by {coarse}");
        compared += 1;
    }
    assert!(compared > seeds(400).end / 2, "only {compared} cases were compared");
}

#[test]
fn no_share_exceeds_its_demand_or_a_cap() {
    for_cases(ALL, |case, which| {
        let shares = case.share();
        for (share, demand) in shares.demands.iter().zip(&case.demands) {
            assert!(share.fits_in(&demand.amount), "{which}");
            assert!(share.iter().all(|(_, amount)| amount > 0), "{which}");
        }
        for id in RESOURCES {
            for queue in 0..case.queues.len() {
                assert!(shares.queues[queue].get(id) <= case.cap(queue, id), "{which}");
                assert!(shares.guarantees[queue].get(id) <= case.cap(queue, id), "{which}");
                assert!(shares.floors[queue].fits_in(&shares.queues[queue]), "{which}");
            }
            assert_eq!(shares.users.len(), case.users.len());
            for (user, share) in shares.users.iter().enumerate() {
                let own = case.demands.iter().filter(|demand| demand.user == user);
                let most = case.user_cap(user, id).min(own.map(|own| own.amount.get(id)).sum());
                assert!(share.get(id) <= most, "{which}");
            }
        }
    });
}

#[test]
fn siblings_never_exceed_their_parent() {
    for_cases(ALL, |case, which| {
        let (shares, entitled) = (case.share(), case.entitlements().queues);
        let nested = |amounts: &dyn Fn(usize) -> Resources, whole: &Resources| {
            assert!(amounts(ROOT).fits_in(whole), "{which}");
            for parent in 0..case.queues.len() {
                let children: Vec<_> = case.children(parent).map(amounts).collect();
                assert!(children.iter().sum::<Resources>().fits_in(&amounts(parent)), "{which}");
            }
        };
        let cluster = case.pools.iter().map(|(_, size)| size).sum();
        nested(&|queue| shares.guarantees[queue].clone(), &case.pools[0].1);
        nested(&|queue| entitled[queue].guarantee.clone(), &cluster);
        nested(&|queue| entitled[queue].capacity.clone(), &cluster);
        for (pool, (_, size)) in case.pools.iter().enumerate() {
            nested(&|queue| entitled[queue].pools[pool].guarantee.clone(), size);
            nested(&|queue| entitled[queue].pools[pool].capacity.clone(), size);
        }
        let (mut queues, mut users) = (shares.queues.clone(), shares.users.clone());
        for (queue, (parent, _)) in case.queues.iter().enumerate().skip(1) {
            queues[parent.unwrap()] -= &shares.queues[queue];
        }
        case.users.iter().zip(&shares.users).for_each(|(user, share)| queues[user.queue] -= share);
        case.demands.iter().zip(&shares.demands).for_each(|(own, share)| users[own.user] -= share);
        assert!(
            queues.iter().chain(&users).flat_map(Resources::iter).all(|(_, left)| left >= 0),
            "{which}"
        );
    });
}

#[test]
fn capacity_lies_between_guarantee_and_cap_and_fills_the_parent() {
    for_cases(&[Figures::Smooth, Figures::Round], |case, which| {
        let entitled = case.entitlements().queues;
        for (queue, own) in entitled.iter().enumerate() {
            assert!(own.guarantee.fits_in(&own.capacity), "{which}");
            assert!(own.cap.iter().all(|(id, cap)| own.capacity.get(id) <= cap), "{which}");
            for id in RESOURCES {
                let children = || case.children(queue).map(|child| &entitled[child]);
                let uncapped = |child: &Entitlement| {
                    child.cap.get(id).or(child.pools[0].cap.get(id)).is_none()
                };
                let filled: Amount = children().map(|child| child.capacity.get(id) + 1).sum();
                assert!(filled >= own.capacity.get(id) || !children().any(uncapped), "{which}");
            }
        }
    });
}

/// Whether a cap or the pool's size leaves no more for this demand.
fn is_stopped(case: &Case, shares: &PoolShares, demand: &Demand) -> bool {
    demand.amount.iter().any(|(id, _)| {
        // Floats resolve a trillionth of the pool, which shows only when that is absurdly large.
        let full = |share: &Resources, cap| reaches(share.get(id) + (case.size(id) >> 40), cap);
        let mut queues = case.path(case.users[demand.user].queue);
        full(&shares.users[demand.user], case.user_cap(demand.user, id))
            || queues.any(|queue| full(&shares.queues[queue], case.cap(queue, id)))
    })
}

#[test]
fn no_wanted_resource_is_left_unshared() {
    for_cases(ALL, |case, which| {
        let shares = case.share();
        for (demand, share) in case.demands.iter().zip(&shares.demands) {
            assert!(*share == demand.amount || is_stopped(case, &shares, demand), "{which}");
        }
    });
}

#[test]
fn a_guarantee_that_needs_no_ride_is_met_unless_a_cap_below_it_forbids() {
    for_cases(&[Figures::Smooth, Figures::Round], |case, which| {
        let shares = case.share();
        for (demand, share) in case.demands.iter().zip(&shares.demands) {
            let mut capped = demand.amount.iter().any(|(id, _)| {
                reaches(shares.users[demand.user].get(id), case.user_cap(demand.user, id))
            });
            for queue in case.path(case.users[demand.user].queue).filter(|&queue| queue != ROOT) {
                let reached = |limit: &dyn Fn(ResourceId) -> Amount| {
                    demand
                        .amount
                        .iter()
                        .any(|(id, _)| reaches(shares.queues[queue].get(id), limit(id)))
                };
                capped |= reached(&|id| case.cap(queue, id));
                let met = reached(&|id| shares.guarantees[queue].get(id));
                assert!(*share == demand.amount || capped || met, "{which}, queue {queue}");
            }
        }
    });
}

#[test]
fn nothing_rides_on_more_than_the_guarantees_part_of_the_pool_or_on_anothers_guarantee() {
    for_cases(&[Figures::Smooth], |case, which| {
        let shares = case.share();
        for id in RESOURCES {
            let taken =
                |queue: usize| shares.floors[queue].get(id).max(shares.guarantees[queue].get(id));
            assert!(reaches(case.size(id), case.children(ROOT).map(taken).sum()), "{which}");
            for leaf in
                (1..case.queues.len()).filter(|&queue| case.children(queue).next().is_none())
            {
                let parts = shares.guarantees[leaf].iter();
                let most =
                    parts.map(|(named, amount)| (amount + 1) * case.size(id) / case.size(named));
                assert!(id == PODS || reaches(most.max().unwrap_or(0), taken(leaf)), "{which}");
            }
        }
    });
}
