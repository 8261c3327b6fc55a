//! Who goes next.

use crate::cluster::*;

#[test]
fn idle_drivers_are_owed_what_they_use_and_no_more() {
    let mut c = Cluster::of(&[21, 21]);
    c.queues(&["a", "b", "c", "d"]);
    c.add([pods("a", 1).queue("a").driver(), pods("b", 1).queue("b").driver()]);
    c.add([pods("c", 40).queue("c"), pods("d", 40).queue("d")]);
    assert_eq!((c.shares(["a", "b", "c", "d"]), c.running(["c", "d"])), ([1, 1, 20, 20], [20, 20]));
    assert_eq!(
        ["a", "c", "default"].map(|queue| c.report(queue).activity),
        [Activity::Idle, Activity::Active, Activity::Empty]
    );
}

#[test]
fn below_their_guarantees_the_queue_that_uses_less_of_it_goes_first_whatever_it_asks_for() {
    let mut c = Cluster::of(&[16]);
    ["a", "b"].into_iter().for_each(|name| c.queue(name, |spec| spec.terms.guaranteed = cpus(8)));
    c.add([pods("other", 8), pods("a", 3).queue("a"), pods("b", 5).queue("b")]);
    c.add([pods("b", 6).queue("b"), pods("a", 1).queue("a")]);
    c.finish("other", 1);
    assert_eq!(c.running(["a", "b"]), [4, 5]);
}

#[test]
fn users_share_a_queue_by_weight_and_inherit_their_settings() {
    let mut c = Cluster::of(&[12]);
    c.queue("root", |spec| spec.users.weights = [("red".into(), 3.0)].into());
    c.add([pods("red", 12).namespace("red"), pods("blue", 12).namespace("blue")]);
    assert_eq!(c.running(["red", "blue"]), [9, 3]);
}

#[test]
fn one_users_applications_go_by_priority_and_then_by_the_queues_ordering() {
    for (ordering, expected) in [(Ordering::Fair, [3, 3, 2]), (Ordering::Fifo, [6, 0, 2])] {
        let mut c = Cluster::of(&[8]);
        c.queue("default", |spec| spec.ordering = ordering);
        c.add([pods("first", 8), pods("second", 8), pods("urgent", 2).priority(5)]);
        assert_eq!(c.running(["first", "second", "urgent"]), expected, "{ordering:?}");
    }
}

#[test]
fn priority_holds_between_pods_that_ask_for_different_resources() {
    let mut c = Cluster::of(&[]);
    c.node("n0", 2, |node| node.allocatable.push((GPU.into(), 2)));
    c.add([pods("plain", 2), pods("urgent", 2).asks(GPU, 1).priority(1)]);
    assert_eq!(c.running(["plain", "urgent"]), [0, 2]);
}

#[test]
fn queues_that_are_level_take_turns() {
    let mut c = Cluster::of(&[1]);
    c.queues(&["a", "b"]);
    c.add([pods("a", 3).queue("a"), pods("b", 3).queue("b")]);
    let (first, second) = if c.running(["a"]) == [1] { ("a", "b") } else { ("b", "a") };
    for (finishing, next) in [(first, second), (second, first), (first, second)] {
        c.finish(finishing, 1);
        assert_eq!(c.running([next]), [1]);
    }
}

#[test]
fn a_request_waits_for_its_rack_and_then_goes_anywhere() {
    let mut c = Cluster::of(&[8]);
    let rack: Labels = [("rack", "r1")].into_iter().collect();
    c.node("near", 1, |node| node.labels = rack.clone());
    let locality = Some(Locality { match_labels: rack, relax_after: seconds(20) });
    let requests = vec![Request { locality, ..request("task", Role::Worker, 0, 1) }];
    c.application("job", Application { requests, ..Application::default() });
    c.add([pods("task", 2).request("job", "task")]);
    c.wait(15);
    assert_eq!(c.nodes_of("task"), ["near"]);
    c.wait(5);
    assert_eq!(c.running(["task"]), [2]);
}

#[test]
fn a_large_pod_blocks_nobody_at_first_and_later_has_room_held() {
    let mut c = Cluster::of(&[10]);
    c.queues(&["small", "large"]);
    c.add([pods("small", 40).queue("small")]);
    c.add([pods("large", 1).cpu(7).queue("large")]);
    c.finish("small", 7);
    assert_eq!(c.running(["small", "large"]), [10, 0]);
    c.wait(300);
    c.finish("small", 6);
    assert_eq!(c.running(["small", "large"]), [4, 0]);
    c.finish("small", 1);
    c.wait(3600);
    assert_eq!((c.running(["small", "large"]), c.evictions().count()), ([3, 1], 0));
}

#[test]
fn a_hold_that_gains_nothing_for_ten_minutes_lapses() {
    let mut c = Cluster::of(&[10]);
    c.queues(&["small", "large"]);
    c.add([pods("small", 40).queue("small")]);
    c.add([pods("large", 1).cpu(7).queue("large")]);
    c.wait(300);
    c.finish("small", 2);
    c.wait(590);
    assert_eq!(c.running(["small"]), [8]);
    c.wait(20);
    assert_eq!(c.running(["small"]), [10]);
}

#[test]
fn room_is_held_under_a_cap_too() {
    let mut c = Cluster::of(&[100]);
    c.queue("default", |spec| spec.terms.max = cpus(4));
    c.add([pods("small", 4)]);
    c.add([pods("large", 1).cpu(3)]);
    c.add([pods("later", 20)]);
    c.wait(300);
    c.finish("small", 3);
    assert_eq!(c.running(["small", "large", "later"]), [1, 1, 0]);
}

#[test]
fn a_small_pod_takes_the_gap_that_its_queues_large_ones_cannot_however_many_sizes_wait() {
    for sizes in [2, 100] {
        let mut c = Cluster::of(&[4]);
        c.queues(&["parent", "other"]);
        c.child("leaf", "parent");
        c.add([pods("other", 4).queue("other")]);
        for size in 0..sizes {
            let user = format!("user{size}");
            c.namespace(&user, &[]);
            c.add([pods("large", 1).queue("leaf").namespace(&user).asks("cpu", 2000 + size)]);
        }
        c.add([pods("small", 1).queue("leaf")]);
        c.finish("other", 1);
        assert_eq!(c.running(["small", "large"]), [1, 0], "{sizes} sizes");
    }
}
