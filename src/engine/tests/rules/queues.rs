//! The tree, the cluster and the pools.

use crate::cluster::*;

fn fault(cluster: &Cluster, queue: &str) -> Option<FaultReason> {
    cluster.report(queue).fault.map(|fault| fault.reason)
}

#[test]
fn a_broken_queue_stops_only_its_own_subtree() {
    let mut c = Cluster::of(&[4]);
    [("a", "b"), ("b", "a"), ("under", "a"), ("orphan", "nobody")]
        .into_iter()
        .for_each(|(name, parent)| c.child(name, parent));
    let unreadable =
        Queue { spec: Err("weight: not a number".into()), ..QueueSpec::default().into() };
    c.world.apply(Event::Queue("odd".into(), Some(Box::new(unreadable))));
    c.add([pods("stuck", 1).queue("under"), pods("fine", 2)]);
    use FaultReason::*;
    let faults = ["a", "b", "under", "orphan", "odd"].map(|queue| fault(&c, queue));
    assert_eq!(faults, [Cycle, Cycle, ParentNotReady, ParentNotFound, InvalidSpec].map(Some));
    assert_eq!((c.running(["fine"]), c.reasons("stuck")), ([2], "QueueInvalid: 1".into()));
    c.child("b", "root");
    c.wait(1);
    assert_eq!((c.running(["stuck"]), c.allocated("b")), ([1], 1));
}

#[test]
fn the_tree_has_at_most_sixteen_levels_and_ten_thousand_queues() {
    let mut c = Cluster::of(&[4]);
    c.queues(&["q2"]);
    (3..=17).for_each(|level| c.child(&format!("q{level}"), &format!("q{}", level - 1)));
    c.wait(1);
    assert_eq!([fault(&c, "q16"), fault(&c, "q17")], [None, Some(FaultReason::TooDeep)]);
    for number in 18..=MAX_QUEUES {
        let queue = Queue { created: Time(number as i64), ..QueueSpec::default().into() };
        c.world.apply(Event::Queue(format!("q{number}").into(), Some(Box::new(queue))));
    }
    c.wait(1);
    assert_eq!([fault(&c, "q9999"), fault(&c, "q10000")], [None, Some(FaultReason::TooManyQueues)]);
}

#[test]
fn running_pods_follow_their_queue_to_a_new_parent_and_outlive_it() {
    let mut c = Cluster::of(&[4]);
    c.queues(&["a", "b"]);
    c.child("leaf", "a");
    c.add([pods("job", 3).queue("leaf")]);
    c.child("leaf", "b");
    c.wait(1);
    assert_eq!(["a", "b", "default"].map(|queue| c.allocated(queue)), [0, 3, 0]);
    c.world.apply(Event::Queue("leaf".into(), None));
    c.add([pods("late", 1).queue("leaf")]);
    assert_eq!(["b", "default"].map(|queue| c.allocated(queue)), [0, 3]);
    assert_eq!(c.reasons("late"), "QueueNotFound: 1");
    assert_eq!(c.report("root").pending_pods[&Reason::QueueNotFound], 1);
}

#[test]
fn a_closed_queue_and_a_new_parent_let_what_has_begun_finish() {
    let mut c = Cluster::of(&[8]);
    c.queues(&["closing", "growing"]);
    let serial = || pods("serial", 1).queue("closing").owner("Job", "serial", "1");
    c.add([pods("old", 1).queue("growing"), serial()]);
    c.queue("closing", |spec| spec.closed = true);
    c.child("child", "growing");
    c.finish("serial", 1);
    c.add([
        pods("old", 1).queue("growing"),
        serial(),
        pods("a", 1).queue("closing"),
        pods("b", 1).queue("growing"),
    ]);
    assert_eq!(c.running(["old", "serial"]), [2, 1]);
    assert_eq!([c.reasons("a"), c.reasons("b")], ["QueueClosed: 1", "QueueNotLeaf: 1"]);
}

#[test]
fn closing_and_opening_a_queue_reaches_the_pods_that_wait_below_it() {
    let mut c = Cluster::of(&[1]);
    c.queues(&["top", "other"]);
    [("middle", "top"), ("leaf", "middle")].into_iter().for_each(|(name, up)| c.child(name, up));
    c.add([pods("first", 1).queue("other")]);
    c.add([pods("job", 1).queue("leaf")]);
    c.queue("top", |spec| spec.closed = true);
    c.finish("first", 1);
    c.wait(1);
    assert_eq!((c.running(["job"]), c.reasons("job")), ([0], "QueueClosed: 1".into()));
    c.queue("top", |spec| spec.closed = false);
    c.wait(1);
    assert_eq!(c.running(["job"]), [1]);
}

#[test]
fn a_cordoned_node_adds_only_what_runs_on_it_and_other_schedulers_pods_take_theirs() {
    let mut c = Cluster::of(&[8]);
    c.add([pods("early", 3)]);
    c.node("n0", 8, |node| node.cordoned = true);
    c.node("n1", 8, |_| {});
    let foreign = || pods("foreign", 1).cpu(2).with(|pod| pod.ours = false);
    c.add([
        foreign().with(|pod| pod.node = Some("n1".into())),
        foreign().with(|pod| pod.nominated_node = Some("n1".into())),
    ]);
    c.add([pods("late", 9)]);
    assert_eq!((c.running(["late"]), c.shares(["root"])), ([4], [7]));
}

#[test]
fn a_lasting_taint_makes_a_pool_and_a_passing_one_does_not() {
    let mut c = Cluster::of(&[4]);
    for (name, key) in [("n1", "dedicated"), ("n2", "node.kubernetes.io/disk-pressure")] {
        let taint = Taint { key: key.into(), value: "x".into(), effect: TaintEffect::NoSchedule };
        c.node(name, 4, |node| node.taints.push(taint));
    }
    c.wait(1);
    assert_eq!(c.report("root").pools.into_keys().collect::<Vec<_>>(), ["dedicated=x", "default"]);
}

#[test]
fn past_sixty_four_pools_the_smallest_are_merged_and_a_cap_holds_for_their_sum() {
    let mut c = Cluster::of(&[1]);
    for pool in 0..80 {
        c.node(&format!("p{pool}"), 1, |node| {
            node.labels = [(labels::POOL, format!("p{pool}"))].into_iter().collect()
        });
    }
    c.queue("default", |spec| spec.terms.max = cpus(75));
    c.add([pods("job", 90)]);
    assert_eq!(
        (c.report("root").pools.len(), c.running(["job"]), c.shares(["default"])),
        (64, [75], [75])
    );
}

#[test]
fn only_the_pods_within_every_limit_are_unschedulable() {
    let mut c = Cluster::of(&[4]);
    c.queue("a", |spec| (spec.terms.max, spec.users.max) = (cpus(12), cpus(8)));
    c.add([pods("red", 3).cpu(4).queue("a").namespace("red")]);
    c.add([
        pods("blue", 2).cpu(4).queue("a").namespace("blue"),
        pods("huge", 1).cpu(13).queue("a"),
    ]);
    assert_eq!(
        [c.reasons("red"), c.reasons("blue")],
        ["Unschedulable: 1, UserLimit: 1", "QueueLimit: 1, Unschedulable: 1"]
    );
    assert!(
        c.message("huge").contains("asks for more cpu than the users.max of queue \"a\""),
        "{}",
        c.message("huge")
    );
}

#[test]
fn a_pod_whose_binding_keeps_failing_leaves_its_room_to_others() {
    let mut c = Cluster::of(&[1]);
    c.world.knobs.failing_bindings = 1;
    c.add([pods("unlucky", 1), pods("next", 1)]);
    assert_eq!((c.running(["unlucky", "next"]), c.allocated("root")), ([0, 1], 1));
    c.finish("next", 1);
    assert_eq!(c.running(["unlucky"]), [1]);
}

#[test]
fn with_nothing_changing_the_engine_asks_for_no_step() {
    let mut c = Cluster::of(&[4]);
    c.add([pods("job", 2), pods("huge", 1).cpu(9), pods("gated", 1).with(|pod| pod.gated = true)]);
    assert_eq!((c.world.engine().next_deadline(), c.reasons("gated")), (None, "none: 1".into()));
}
