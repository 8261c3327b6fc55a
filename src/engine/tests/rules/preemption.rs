//! Starvation, and taking room back. The timeouts are the defaults: one minute and five.

use fairq_engine::world::Exit;

use crate::cluster::*;

const LONG: u64 = 7200;

/// Queue `a` has the whole cluster of 8 CPUs, and `b` wants it too.
fn contest(config: Config, prepare: impl FnOnce(&mut Cluster), holder: Pods) -> Cluster {
    let mut c = Cluster::with(config, &[4, 4]);
    c.queues(&["a", "b"]);
    prepare(&mut c);
    c.add([holder.queue("a")]);
    c.add([pods("b", 8).queue("b")]);
    c
}

fn plain(prepare: impl FnOnce(&mut Cluster)) -> Cluster {
    contest(Config::default(), prepare, pods("a", 8))
}

#[test]
fn a_guarantee_is_won_back_after_a_minute_and_a_fair_share_after_five() {
    let mut c = plain(|c| c.queue("b", |spec| spec.terms.guaranteed = cpus(1)));
    for (wait, running) in [(55, 0), (10, 1), (225, 1), (15, 4), (LONG, 4)] {
        c.wait(wait);
        assert_eq!((c.running(["b"]), c.evicted(["a"])), ([running], [running]));
    }
    let guaranteed = c.evictions().filter(|eviction| eviction.reason == EvictionReason::Guarantee);
    assert_eq!((guaranteed.count(), c.report("b").starved), (1, Starvation::default()));
}

#[test]
fn each_setting_limits_preemption_and_shows_in_the_reason() {
    use StarvedReason::*;
    type Setting = fn(&mut PreemptionSettings);
    let cases: [(&str, Setting, usize, StarvedReason); 5] = [
        ("root", |it| it.enabled = Some(false), 0, PreemptionDisabled),
        ("a", |it| it.preemptible = Some(false), 0, NoVictims),
        ("a", |it| it.min_runtime = Some(seconds(1000)), 0, NoVictims),
        ("b", |it| it.fair_share_after = Some(seconds(1000)), 0, Waiting),
        ("b", |it| it.threshold_percent = Some(50.0), 2, Waiting),
    ];
    for (number, (queue, setting, evicted, reason)) in cases.into_iter().enumerate() {
        let mut c = plain(|c| c.queue(queue, |spec| setting(&mut spec.preemption)));
        c.wait(900);
        assert_eq!(
            (c.evicted(["a"]), c.report("b").starved_reason),
            ([evicted], Some(reason)),
            "case {number}"
        );
    }
}

#[test]
fn a_pod_becomes_a_victim_when_its_minimum_runtime_ends_and_gets_at_most_the_longest_grace() {
    let limits = |it: &mut QueueSpec| {
        (it.preemption.min_runtime, it.preemption.max_grace_period) =
            (Some(seconds(1000)), Some(seconds(10)))
    };
    let mut c = plain(|c| c.queue("a", limits));
    c.wait(1005);
    assert_eq!(
        c.evictions().map(|eviction| eviction.grace_period).collect::<Vec<_>>(),
        [Some(seconds(10)); 4]
    );
}

#[test]
fn a_dry_run_names_each_victim_once_and_off_does_nothing() {
    for (preemption, named) in [(PreemptionMode::DryRun, 4), (PreemptionMode::Off, 0)] {
        let mut c = contest(Config { preemption, ..Config::default() }, |_| {}, pods("a", 8));
        c.wait(400);
        c.add([pods("b", 1).queue("b")]);
        let would = c
            .decisions
            .iter()
            .filter(|decision| matches!(decision, Decision::WouldEvict(_)))
            .count();
        assert_eq!((would, c.running(["a"]), c.evictions().count()), (named, [8], 0));
    }
}

#[test]
fn a_pod_that_never_preempts_does_not() {
    let mut c = Cluster::of(&[4]);
    c.add([pods("red", 4).namespace("red")]);
    c.add([pods("blue", 2).namespace("blue").with(|pod| pod.never_preempts = true)]);
    c.wait(LONG);
    assert_eq!(c.evictions().count(), 0);
}

#[test]
fn room_on_its_way_is_counted_across_a_restart() {
    let mut c = contest(Config::default(), |_| {}, pods("a", 8).exits(Exit::Within(seconds(25))));
    c.wait(305);
    assert_eq!(
        (c.report("b").starved_reason, c.allocated("root")),
        (Some(StarvedReason::VictimsTerminating), 8)
    );
    c.world.restart();
    c.wait(LONG);
    assert_eq!((c.running(["a", "b"]), c.evicted(["a"])), ([4, 4], [4]));
}

#[test]
fn a_standby_takes_over_the_room_that_the_leader_was_freeing() {
    let mut leader = Engine::new(Config::default());
    let mut standby = leader.clone();
    let size = |cpus: Amount| vec![("cpu".into(), cpus * 1000), ("pods".into(), 9)];
    let pod = |name: &str, change: &dyn Fn(&mut Pod)| {
        let mut pod = pods(name, 1).cpu(2).with(change).pod;
        pod.key.name = name.into();
        Event::Pod(name.into(), Some(Box::new(pod)))
    };
    let node = Node { allocatable: size(2), ready: true, ..Node::default() };
    let before = [
        Event::Namespace("team".into(), Some(Labels::default())),
        Event::Node("n0".into(), Some(Box::new(node))),
        pod("older", &|_| {}),
        pod("nominee", &|_| {}),
        pod("victim", &|pod| (pod.node, pod.deleted) = (Some("n0".into()), Some(Time(30_000)))),
    ];
    let nominate = |name: &str, node: Option<&str>| {
        pod(name, &|pod| pod.nominated_node = node.map(Name::from))
    };
    let changes =
        [nominate("older", Some("n0")), nominate("older", None), nominate("nominee", Some("n0"))];
    for event in before.into_iter().chain(changes) {
        standby.apply(event.clone(), Time(0));
        standby.observe(Time(0));
        leader.apply(event, Time(0));
    }
    for engine in [&mut leader, &mut standby] {
        engine.apply(Event::Pod("victim".into(), None), Time(1000));
        let acts = engine.step(Time(1000), 9).into_iter().filter_map(|decision| match decision {
            Decision::Bind(binding) => Some(binding.pod.uid),
            Decision::Nominate { .. } => Some("a stale nomination".into()),
            _ => None,
        });
        assert_eq!(acts.collect::<Vec<_>>(), ["nominee"]);
    }
}

#[test]
fn a_victim_that_overstays_is_planned_around() {
    let mut c = Cluster::of(&[1, 1, 1]);
    c.add([pods("old", 2).namespace("red")]);
    c.add([pods("stuck", 1).namespace("red").exits(Exit::Overstays(seconds(LONG)))]);
    c.add([pods("blue", 1).namespace("blue")]);
    c.wait(320);
    assert_eq!((c.evicted(["stuck", "old"]), c.running(["blue"])), ([1, 0], [0]));
    c.wait(30);
    assert_eq!((c.evicted(["stuck", "old"]), c.running(["blue"])), ([1, 1], [1]));
}

#[test]
fn the_lower_priority_then_the_younger_goes_first_and_a_driver_last() {
    let mut c = Cluster::of(&[4]);
    let red = |group: &str| pods(group, 1).namespace("red").app("job");
    for pods in [red("low").priority(-1), red("old"), red("young"), red("driver").driver()] {
        c.add([pods]);
    }
    for expected in [[1, 0, 0, 0], [1, 0, 1, 0]] {
        c.add([pods("blue", 1).namespace("blue")]);
        c.wait(400);
        assert_eq!(c.evicted(["low", "old", "young", "driver"]), expected);
    }
}

#[test]
fn a_gang_goes_whole_for_a_guarantee_and_not_at_all_for_a_fair_share() {
    for (guaranteed, evicted) in [(cpus(2), 8), (Vec::new(), 0)] {
        let mut c = contest(
            Config::default(),
            |c| c.queue("b", |spec| spec.terms.guaranteed = guaranteed),
            pods("a", 8).gang(8),
        );
        c.wait(LONG);
        assert_eq!(c.evicted(["a", "b"]), [evicted, 0]);
    }
}

#[test]
fn a_budget_is_spent_in_the_trial_and_a_refusal_leads_to_other_victims() {
    let budget = Budget { selector: Some(Selector::default()), disruptions_allowed: 1 };
    let mut c = plain(|c| c.world.apply(Event::Budget(Key::new("team", "guard"), Some(budget))));
    c.wait(400);
    assert_eq!(
        (c.evicted(["a"]), c.report("b").starved_reason),
        ([1], Some(StarvedReason::DisruptionBudget))
    );

    let mut c = plain(|c| c.world.knobs.failing_evictions = 2);
    c.wait(310);
    assert_eq!((c.running(["a", "b"]), c.evicted(["a"])), ([4, 4], [6]));
}

#[test]
fn room_under_a_parents_cap_and_pod_slots_are_won_back_too() {
    let mut c = Cluster::of(&[100]);
    c.queue("parent", |spec| spec.terms.max = cpus(6));
    ["a", "b"].into_iter().for_each(|name| c.child(name, "parent"));
    let mut slots = Cluster::of(&[]);
    slots.node("n0", 100, |node| node.allocatable[2].1 = 6);
    slots.queues(&["a", "b"]);
    for c in [&mut c, &mut slots] {
        c.add([pods("a", 6).queue("a")]);
        c.add([pods("b", 6).queue("b")]);
        c.wait(LONG);
        assert_eq!((c.running(["a", "b"]), c.evicted(["a", "b"])), ([3, 3], [3, 0]));
    }
}

#[test]
fn a_share_of_less_than_one_device_is_won_back_once() {
    let mut c = Cluster::of(&[]);
    c.node("n0", 100, |node| node.allocatable.push((GPU.into(), 2)));
    c.queues(&["a", "b", "c"]);
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| c.add([pods(name, 2).cpu(0).asks(GPU, 1).queue(name)]));
    c.wait(LONG);
    assert_eq!((c.running(["a"]), c.evicted(["a", "b", "c"])), ([1], [1, 0, 0]));
}

#[test]
fn a_higher_priority_takes_room_at_once_but_only_from_its_own_user() {
    let mut c = Cluster::of(&[4]);
    c.add([pods("own", 2), pods("other", 2).namespace("red")]);
    c.add([pods("urgent", 3).priority(1)]);
    c.wait(1);
    assert_eq!(c.running(["urgent"]), [2]);
    c.wait(LONG);
    assert_eq!(c.evicted(["own", "other"]), [2, 0]);
}

#[test]
fn an_application_that_gives_way_again_and_again_still_outranks_its_users_others() {
    let mut c = Cluster::of(&[]);
    for node in 0..12 {
        c.node(&format!("n{node}"), 2, |_| {});
        c.add([pods("high", 1).priority(1), pods("low", 1)]);
    }
    for wave in 1..=5 {
        c.add([pods("blue", 1).cpu(2).namespace("blue")]);
        c.wait(400);
        assert_eq!(c.running(["blue", "high"]), [wave, 12]);
        assert!(c.evicted(["high"]) >= [wave]);
    }
}

#[test]
fn an_application_that_went_in_circles_outranks_others_again_once_a_pod_of_its_own_ends() {
    let mut c = Cluster::of(&[]);
    c.node("small", 8, |node| {
        node.allocatable = vec![("cpu".into(), 8000), ("memory".into(), 16), ("pods".into(), 2)]
    });
    c.node("apart", 1, |node| node.labels = [(labels::POOL, "apart")].into_iter().collect());
    c.queue("a", |_| {});
    c.queue("b", |spec| {
        spec.terms.weight = Some(3.0);
        spec.pools.insert("default".into(), Terms { guaranteed: cpus(4), ..Terms::default() });
    });
    let high = |group| pods(group, 1).app("high").queue("b").priority(2);
    c.add([high("aside").with(|pod| pod.node = Some("apart".into()))]);
    c.add([high("wide").asks("memory", 6), high("high").cpu(2).asks("memory", 1)]);
    c.add([pods("large", 1).cpu(4).queue("b"), pods("low", 1).queue("b")]);
    c.add([pods("rival", 2).asks("memory", 6).queue("a")]);
    c.wait(LONG);
    assert_eq!((c.evicted(["low"]), c.running(["high", "low"])), ([3], [0, 1]));
    c.finish("aside", 1);
    c.wait(5);
    assert_eq!((c.evicted(["low"]), c.running(["high", "low"])), ([4], [1, 0]));
}

#[test]
fn a_refused_eviction_is_not_the_loss_of_a_driver() {
    let mut c = Cluster::of(&[2]);
    c.queues(&["a", "b"]);
    c.queue("b", |spec| spec.terms.guaranteed = cpus(2));
    c.add([pods("driver", 1).driver().queue("a")]);
    c.world.knobs.failing_evictions = 1;
    c.add([pods("b", 2).queue("b")]);
    c.wait(200);
    assert_eq!((c.evicted(["driver"]), c.running(["driver"])), ([2], [0]));
    c.queue("b", |spec| spec.terms.guaranteed = Vec::new());
    c.wait(400);
    assert_eq!(c.running(["driver", "b"]), [1, 1]);
}

#[test]
fn nodes_that_would_not_do_do_not_end_the_search_for_cheaper_victims() {
    let mut c = Cluster::of(&[]);
    c.queue("b", |spec| spec.terms.guaranteed = cpus(2));
    c.node("plain", 2, |_| {});
    c.add([pods("old", 1).cpu(2)]);
    // Their pods are younger, but the nodes are too small.
    (0..40).for_each(|node| c.node(&format!("small{node}"), 1, |_| {}));
    c.add([pods("filler", 40)]);
    c.node("shared", 2, |_| {});
    c.add([pods("driver", 1).app("job").driver(), pods("worker", 1).app("job")]);
    c.add([pods("b", 1).cpu(2).queue("b")]);
    c.wait(100);
    assert_eq!((c.running(["b"]), c.evicted(["old", "driver", "worker"])), ([1], [1, 0, 0]));
}

#[test]
fn nobody_is_evicted_to_make_room_for_a_hold() {
    let mut c = Cluster::of(&[6]);
    c.add([pods("red", 6).namespace("red"), pods("own", 3)]);
    c.add([pods("large", 1).cpu(4).namespace("blue").with(|pod| pod.never_preempts = true)]);
    c.wait(400);
    c.add([pods("urgent", 1).priority(1)]);
    c.wait(2);
    assert_eq!((c.running(["urgent"]), c.evicted(["own", "red"])), ([1], [1, 0]));
}

#[test]
fn held_room_is_taken_before_any_pod() {
    let mut c = Cluster::of(&[6]);
    let requests =
        vec![request("driver", Role::Driver, 1, 1), request("worker", Role::Worker, 3, 1)];
    c.application(
        "job",
        Application { requests, gang_timeout: Some(seconds(3600)), ..Application::default() },
    );
    c.add([pods("driver", 1).request("job", "driver")]);
    c.add([pods("young", 2)]);
    c.add([pods("blue", 2).namespace("blue")]);
    c.wait(305);
    assert_eq!((c.running(["blue", "young"]), c.evictions().count()), ([2, 2], 0));
}

#[test]
fn a_forged_owner_protects_nobody() {
    for kind in ["Node", "DaemonSet"] {
        let mut c = contest(Config::default(), |_| {}, pods("a", 8).owner(kind, "n0", "1"));
        c.wait(310);
        assert_eq!(c.running(["a", "b"]), [4, 4]);
    }
}

#[test]
fn a_refusal_gives_back_what_it_took_from_a_budget() {
    let budget = Budget { selector: Some(Selector::default()), disruptions_allowed: 1 };
    let mut c = plain(|c| c.world.apply(Event::Budget(Key::new("team", "guard"), Some(budget))));
    c.world.knobs.failing_evictions = 1;
    c.wait(310);
    assert_eq!(c.running(["b"]), [1]);
}

#[test]
fn a_gang_that_finds_no_room_leaves_the_cheapest_victim_to_the_next_pod() {
    let mut c = Cluster::of(&[1, 1, 1, 1]);
    c.add([pods("other", 1).namespace("red"), pods("old", 2).gang(2)]);
    c.add([pods("young", 1)]);
    c.add([pods("hopeless", 4).gang(4).priority(10), pods("urgent", 1).priority(5)]);
    assert_eq!(c.evicted(["old", "young"]), [0, 1]);
}

#[test]
fn searches_that_fail_do_not_keep_waking_each_other() {
    let mut c = Cluster::of(&[200; 3]);
    c.queue("default", |spec| spec.preemption.min_runtime = Some(seconds(LONG)));
    c.add([pods("young", 600)]);
    for number in 0..8 {
        let queue = format!("q{number}");
        c.queues(&[&queue]);
        c.add([pods("starved", 1).app(&queue).queue(&queue)]);
    }
    c.wait(400);
    let next = c.world.engine().next_deadline().unwrap();
    assert!(next.since(c.world.now()) > seconds(60), "{next:?}");
}

#[test]
fn a_queue_whose_pods_never_wait_long_is_not_starved_for_long() {
    let mut c = Cluster::of(&[8]);
    c.queues(&["a", "b"]);
    c.queue("b", |spec| spec.terms.weight = Some(9.0));
    c.add([pods("a", 6).queue("a"), pods("b", 2).queue("b")]);
    c.add([pods("b", 1).queue("b")]);
    for _ in 0..20 {
        c.add([pods("b", 1).queue("b")]);
        c.finish("b", 1);
        c.wait(30);
    }
    assert_eq!(c.evictions().count(), 0);
    c.wait(300);
    assert_eq!(c.evicted(["a"]), [1]);
}
