//! Which applications may start.

use std::time::Duration;

use fairq_engine::world::{Life, Work};

use crate::cluster::*;

#[test]
fn users_take_turns_for_a_queues_places() {
    let mut c = Cluster::of(&[8]);
    c.queue("default", |spec| spec.max_applications = Some(2));
    c.add([
        pods("r1", 1).namespace("red"),
        pods("r2", 1).namespace("red"),
        pods("r3", 1).namespace("red").priority(1),
        pods("b1", 1).namespace("blue"),
    ]);
    assert_eq!(
        (c.running(["r1", "r2", "r3", "b1"]), c.reasons("r1")),
        ([0, 0, 1, 1], "ApplicationLimit: 1".into())
    );
    assert_eq!(c.shares(["default"]), [2]);
    c.finish("b1", 1);
    assert_eq!(c.running(["r1", "r2"]), [1, 0]);
}

#[test]
fn the_limits_of_a_parent_and_of_a_user_hold_too() {
    let mut c = Cluster::of(&[8]);
    c.queue("parent", |spec| spec.max_applications = Some(1));
    ["a", "b"].into_iter().for_each(|name| c.child(name, "parent"));
    c.queue("default", |spec| spec.users.max_applications = Some(1));
    c.add([pods("a", 1).queue("a"), pods("one", 1)]);
    c.add([pods("b", 1).queue("b"), pods("two", 1), pods("other", 1).namespace("red")]);
    assert_eq!(c.running(["a", "b", "one", "two", "other"]), [1, 0, 1, 0, 1]);
    assert!(
        c.message("b").contains("\"parent\"") && c.message("two").contains("users.maxApplications")
    );
}

#[test]
fn an_application_that_could_not_run_takes_no_place() {
    let mut c = Cluster::of(&[8]);
    c.queue("default", |spec| spec.max_applications = Some(1));
    c.add([
        pods("huge", 1).cpu(9),
        pods("partial", 2).gang(3),
        pods("gated", 1).with(|pod| pod.gated = true),
    ]);
    assert_eq!(
        [c.reasons("huge"), c.reasons("partial")],
        ["Unschedulable: 1", "GangIncomplete: 2"]
    );
    c.add([pods("job", 1)]);
    assert_eq!(c.running(["job"]), [1]);
}

#[test]
fn drivers_fill_at_most_their_part_of_the_cluster_of_a_cap_and_of_a_users_cap() {
    type Setting = fn(&mut QueueSpec);
    let settings: [(Setting, usize); 4] = [
        (|_| {}, 10),
        (|spec| spec.max_driver_percent = Some(0.0), 1),
        (|spec| spec.terms.max = cpus(6), 3),
        (|spec| spec.users.max = cpus(4), 2),
    ];
    for (setting, admitted) in settings {
        let mut c = Cluster::of(&[20]);
        c.queue("q", setting);
        (0..15).for_each(|app| {
            c.add([pods("driver", 1).app(&format!("job{app}")).queue("q").driver()])
        });
        assert_eq!(
            (c.running(["driver"]), c.reasons("driver")),
            ([admitted], format!("DriverLimit: {}", 15 - admitted))
        );
    }
}

#[test]
fn users_whose_applications_are_held_are_not_active() {
    let mut c = Cluster::of(&[10]);
    c.queue("default", |spec| spec.max_driver_percent = Some(10.0));
    c.add([pods("red", 1).namespace("red").driver()]);
    c.add([
        pods("blue", 1).namespace("blue").driver(),
        pods("worker", 20).namespace("red").app("red"),
    ]);
    c.wait(3600);
    assert_eq!((c.running(["worker", "blue"]), c.report("default").active_users), ([9, 0], 1));
}

#[test]
fn applications_admitted_between_reviews_are_placed_by_shares_that_count_them() {
    let mut c = Cluster::of(&[149]);
    let submit = |c: &mut Cluster, queue: &str, count| {
        for number in 0..count {
            let Pods { pod, life, .. } =
                pods(queue, 1).app(&format!("{queue}{number}")).queue(queue);
            c.world.submit([Work::new(pod, 1, life)]);
        }
    };
    for (name, weight) in [("heavy", 3.0), ("light", 1.0)] {
        c.queue(name, |spec| (spec.terms.weight, spec.max_applications) = (Some(weight), Some(99)));
    }
    c.queue("default", |spec| spec.terms.guaranteed = cpus(141));
    submit(&mut c, "default", 140);
    c.wait(10);
    // This brings on a review, so that the next is not due when the others come.
    c.world.submit([Work::new(pods("last", 1).pod, 1, Life::default())]);
    c.world.run_for(Duration::from_millis(50));
    submit(&mut c, "heavy", 20);
    submit(&mut c, "light", 20);
    c.wait(2);
    assert_eq!(c.running(["heavy", "light"]), [6, 2]);
}
