use super::*;

const GI: Amount = 1 << 30;

fn siblings(size: List, demands: &[List]) -> Case {
    let mut case = Case::new(size);
    for demand in demands {
        let queue = case.queue(ROOT);
        case.wants(queue, &[demand]);
    }
    case
}

fn entitled(case: &Case, read: impl Fn(&Entitlement) -> Amount) -> Vec<Amount> {
    case.entitlements().queues[1..].iter().map(read).collect()
}

#[test]
fn the_drf_papers_users_get_equal_dominant_shares() {
    let case = siblings(
        &[(CPU, 9000), (MEMORY, 18 * GI), (PODS, 110)],
        &[
            &[(CPU, 9000), (MEMORY, 36 * GI), (PODS, 9)],
            &[(CPU, 27000), (MEMORY, 9 * GI), (PODS, 9)],
        ],
    );
    assert_eq!(case.shares_of(CPU), [3000, 6000]);
    assert_eq!(case.shares_of(MEMORY), [12 * GI, 2 * GI]);
    assert_eq!(case.shares_of(PODS), [3, 2]);
    assert_eq!(case.share().spent, ResourceSet::of(CPU));
}

#[test]
fn a_busy_sibling_does_not_starve_its_neighbour() {
    let mut case = siblings(&[(CPU, 10), (GPU, 10)], &[&[(GPU, 15)]]);
    let parent = case.queue(ROOT);
    for resource in [CPU, GPU] {
        let child = case.queue(parent);
        case.wants(child, &[&[(resource, 15)]]);
    }
    assert_eq!(case.shares_of(CPU), [0, 10, 10, 0]);
    assert_eq!(case.shares_of(GPU), [5, 5, 0, 5]);
}

#[test]
fn a_spent_resource_does_not_pin_a_parent() {
    let mut case = siblings(&[(CPU, 30), (GPU, 30)], &[&[(CPU, 20)], &[(CPU, 20)], &[(GPU, 25)]]);
    let parent = case.queue(ROOT);
    for resource in [CPU, GPU] {
        let child = case.queue(parent);
        case.wants(child, &[&[(resource, 25)]]);
    }
    assert_eq!(case.shares_of(CPU), [10, 10, 0, 10, 10, 0]);
    assert_eq!(case.shares_of(GPU), [0, 0, 15, 15, 0, 15]);
}

#[test]
fn queues_that_fall_behind_together_catch_up_together() {
    let mut case = siblings(&[(CPU, 200), (GPU, 100)], &[&[(GPU, 100)]]);
    for _ in 0..2 {
        let queue = case.queue(ROOT);
        (0..3).for_each(|_| case.wants(queue, &[&[(CPU, 30)]]));
        case.wants(queue, &[&[(GPU, 100)]]);
    }
    assert_eq!(case.shares_of(GPU), [45, 27, 27]);
}

#[test]
fn weights_caps_and_floors_give_hadoops_figures() {
    let mut case = siblings(&[(CPU, 45)], &[&[(CPU, 30)][..]; 4]);
    let check = |case: &Case, expected: [Amount; 4]| {
        assert_eq!(case.shares_of(CPU), expected);
        assert_eq!(entitled(case, |queue| queue.capacity.get(CPU)), expected);
    };
    for (queue, weight) in (1..).zip([2.0, 1.0, 1.0, 0.5]) {
        case.spec(queue).terms.weight = Some(weight);
    }
    check(&case, [20, 10, 10, 5]);
    let mut capped = case.clone();
    for (queue, cap) in (1..).zip([10, 11, 30, 20]) {
        capped.spec(queue).terms.max = portions(&[(CPU, cap)]);
    }
    check(&capped, [10, 11, 16, 8]);
    for (queue, floor) in (1..).zip([20, 0, 5, 15]) {
        case.spec(queue).terms.guaranteed = portions(&[(CPU, floor)]);
    }
    check(&case, [20, 5, 5, 15]);
}

#[test]
fn a_share_under_one_unit_is_marked_as_rounded_down() {
    let case = siblings(&[(GPU, 2)], &[&[(GPU, 2)][..]; 3]);
    assert_eq!(case.shares_of(GPU), [0, 0, 0]);
    let rounded: Vec<_> = case.share().rounded_down.iter().map(|set| set.contains(GPU)).collect();
    assert_eq!(rounded, [false, true, true, true, true, true, true]);
}

#[test]
fn idle_applications_do_not_dilute_shares() {
    let case = siblings(&[(CPU, 102)], &[&[(CPU, 1)], &[(CPU, 1)], &[(CPU, 70)], &[(CPU, 70)]]);
    assert_eq!(case.shares_of(CPU), [1, 1, 50, 50]);
}

#[test]
fn weight_zero_gets_its_guarantee_and_the_leftovers() {
    let mut case = siblings(&[(CPU, 20)], &[&[(CPU, 50)][..]; 3]);
    case.spec(1).terms.weight = Some(0.0);
    case.spec(2).terms.weight = Some(0.0);
    case.spec(2).terms.guaranteed = portions(&[(CPU, 2)]);
    assert_eq!(case.shares_of(CPU), [0, 2, 18]);
    assert_eq!(entitled(&case, |queue| queue.capacity.get(CPU)), [0, 2, 18]);
    case.spec(3).terms.max = portions(&[(CPU, 10)]);
    assert_eq!(case.shares_of(CPU), [5, 5, 10]);
    assert_eq!(entitled(&case, |queue| queue.capacity.get(CPU)), [5, 5, 10]);
}

#[test]
fn spent_gpus_stop_only_the_demand_for_them() {
    let mut case = Case::new(&[(CPU, 8), (GPU, 2)]);
    case.wants(ROOT, &[&[(CPU, 3), (GPU, 3)], &[(CPU, 6)]]);
    assert_eq!(case.share().demands, [resources(&[(CPU, 2), (GPU, 2)]), resources(&[(CPU, 6)])]);
}

#[test]
fn slots_count_only_when_they_run_out() {
    let demands: [List; 2] = [&[(CPU, 1000), (PODS, 180)], &[(CPU, 1000), (PODS, 10)]];
    assert_eq!(siblings(&[(CPU, 1000), (PODS, 100)], &demands).shares_of(CPU), [500, 500]);
    let demands: [List; 2] = [&[(PODS, 500)], &[(CPU, 100), (PODS, 100)]];
    assert_eq!(siblings(&[(CPU, 1000), (PODS, 100)], &demands).shares_of(PODS), [50, 50]);
}

#[test]
fn plentiful_slots_do_not_cut_a_guarantee_short() {
    let mut case = Case::new(&[(CPU, 100), (PODS, 100)]);
    let (small, large) = (case.guaranteed(ROOT, &[(CPU, 20)]), case.queue(ROOT));
    case.spec(small).terms.weight = Some(0.0);
    case.wants(small, &[&[(CPU, 40), (PODS, 120)]]);
    case.wants(large, &[&[(CPU, 100), (PODS, 10)]]);
    assert_eq!(case.shares_of(CPU), [20, 80]);
}

#[test]
fn min_percent_serves_the_oldest_users_first() {
    let mut case = Case::new(&[(CPU, 100)]);
    case.spec(ROOT).users.min_percent = Some(50.0);
    (0..4).for_each(|_| case.wants(ROOT, &[&[(CPU, 80)]]));
    case.users[0].seniority = 9;
    assert_eq!(amounts(&case.share().users, CPU), [0, 50, 50, 0]);
    case.demands[1].amount = resources(&[(CPU, 10)]);
    assert_eq!(amounts(&case.share().users, CPU), [5, 10, 80, 5]);
}

#[test]
fn a_guarantee_covers_only_the_pods_that_ask_for_what_it_names() {
    let mut case = Case::new(&[(CPU, 100), (GPU, 8)]);
    let (gpus, other) = (case.guaranteed(ROOT, &[(GPU, 4)]), case.queue(ROOT));
    case.spec(gpus).terms.weight = Some(0.0);
    case.wants(gpus, &[&[(CPU, 40), (GPU, 8)], &[(CPU, 100)]]);
    case.wants(other, &[&[(CPU, 100)]]);
    assert_eq!(case.share().floors[gpus], resources(&[(CPU, 20), (GPU, 4)]));
    assert_eq!(case.shares_of(CPU), [20, 80]);
    case.demands[0].amount = resources(&[(CPU, 200), (GPU, 8)]);
    assert_eq!(case.share().floors[gpus], resources(&[(CPU, 50), (GPU, 2)]));
}

#[test]
fn riders_split_by_need_what_nobody_is_guaranteed() {
    let mut case = Case::new(&[(CPU, 100), (GPU, 100)]);
    let cpus = case.guaranteed(ROOT, &[(CPU, 50)]);
    case.wants(cpus, &[&[(CPU, 100)]]);
    for need in [10, 40] {
        let queue = case.guaranteed(ROOT, &[(GPU, 50)]);
        case.wants(queue, &[&[(CPU, 10 * need), (GPU, 500)]]);
    }
    assert_eq!(case.shares_of(CPU), [50, 10, 40]);
    case.demands[1].amount = resources(&[(CPU, 400), (GPU, 500)]);
    assert_eq!(case.shares_of(CPU), [50, 25, 25]);
}

#[test]
fn a_guarantee_with_no_room_to_ride_along_says_so() {
    let mut case = Case::new(&[(CPU, 100), (GPU, 8), (PODS, 10)]);
    let cpus = case.guaranteed(ROOT, &[(CPU, 90), (PODS, 10)]);
    let gpus = case.guaranteed(ROOT, &[(GPU, 8)]);
    let queues = case.entitlements().queues;
    assert_eq!(queues[cpus].guarantee_reduced, None);
    assert!(queues[gpus].guarantee_reduced.as_ref().unwrap().contains("too little cpu"));
    case.spec(gpus).terms.guaranteed = portions(&[(GPU, 8), (CPU, 10)]);
    assert_eq!(case.entitlements().queues[gpus].guarantee_reduced, None);
}

#[test]
fn capacities_and_application_limits_add_up() {
    let mut case = Case::new(&[(CPU, 16), (MEMORY, 16 * GI)]);
    case.spec(ROOT).max_applications = Some(10_000);
    case.guaranteed(ROOT, &[(MEMORY, 4 * GI), (CPU, 8)]);
    let b = case.guaranteed(ROOT, &[(MEMORY, 12 * GI), (CPU, 8)]);
    case.guaranteed(b, &[(MEMORY, 3 * GI), (CPU, 6)]);
    case.guaranteed(b, &[(MEMORY, 9 * GI), (CPU, 2)]);
    assert_eq!(entitled(&case, |queue| queue.capacity.get(CPU)), [8, 8, 6, 2]);
    let limits = entitled(&case, |queue| queue.max_applications.unwrap().into());
    assert_eq!(limits, [2500, 7500, 1875, 5625]);
}

#[test]
fn guarantees_follow_the_cluster_and_yield_to_caps() {
    let mut case = Case::new(&[(CPU, 20)]);
    let half = case.queue(ROOT);
    case.spec(half).terms.guaranteed = vec![(name(CPU), Portion::Billionths(Portion::WHOLE / 2))];
    let fixed = case.guaranteed(ROOT, &[(CPU, 30)]);
    let state = |case: &Case| {
        let reduced = entitled(case, |queue| queue.guarantee_reduced.is_some().into());
        (entitled(case, |queue| queue.guarantee.get(CPU)), reduced)
    };
    assert_eq!(state(&case), (vec![5, 15], vec![1, 1]));
    case.pools[0].1 = resources(&[(CPU, 80)]);
    assert_eq!(state(&case), (vec![40, 30], vec![0, 0]));
    case.spec(fixed).terms.max = portions(&[(CPU, 7)]);
    assert_eq!(state(&case), (vec![40, 7], vec![0, 1]));
}

#[test]
fn single_gpus_survive_being_spread_over_pools() {
    let mut case = Case::new(&[(GPU, 4)]);
    case.pools.push(("second".into(), resources(&[(GPU, 4)])));
    (0..8).for_each(|_| _ = case.guaranteed(ROOT, &[(GPU, 1)]));
    assert_eq!(entitled(&case, |queue| queue.guarantee.get(GPU)), [1; 8]);
    assert_eq!(entitled(&case, |queue| queue.guarantee_reduced.is_some().into()), [0; 8]);
}

#[test]
fn what_is_held_elsewhere_counts_against_guarantees_and_caps() {
    let mut case = siblings(&[(CPU, 10)], &[&[(CPU, 10)][..]; 2]);
    case.pools.push(("second".into(), resources(&[(CPU, 90)])));
    case.spec(1).terms.guaranteed = portions(&[(CPU, 9)]);
    assert_eq!(case.shares_of(CPU), [9, 1]);
    case.elsewhere[1] = resources(&[(CPU, 2)]);
    assert_eq!(case.shares_of(CPU), [7, 3]);
    case.spec(2).terms.max = portions(&[(CPU, 50)]);
    case.elsewhere[2] = resources(&[(CPU, 49)]);
    assert_eq!(case.shares_of(CPU), [9, 1]);
}

#[test]
fn a_pools_own_terms_replace_the_queues() {
    let mut case = siblings(&[(CPU, 10)], &[&[(CPU, 12)][..]; 2]);
    case.pools.push(("second".into(), resources(&[(CPU, 90)])));
    case.spec(1).pools.insert("first".into(), Terms { weight: Some(4.0), ..Terms::default() });
    assert_eq!(case.shares_of(CPU), [8, 2]);
    assert_eq!(entitled(&case, |queue| queue.capacity.get(CPU)), [53, 47]);
}

#[test]
fn whole_shares_come_out_whole_however_many_and_large() {
    for count in [3, 7, 49, 300] {
        for each in [1, 10_000, 3 * GI, 7000 * GI, 5_000_000_000_000] {
            let mut case = Case::new(&[(MEMORY, each * count)]);
            for extra in 0..count {
                let queue = case.queue(ROOT);
                case.spec(queue).terms.weight = Some(0.1);
                case.wants(queue, &[&[(MEMORY, each / 3)], &[(MEMORY, each + 7 * extra)]]);
            }
            assert_eq!(case.shares_of(MEMORY), vec![each; count as usize]);
            assert_eq!(entitled(&case, |queue| queue.capacity.get(MEMORY)), case.shares_of(MEMORY));
        }
    }
}
