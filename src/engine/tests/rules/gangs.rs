//! Gangs, and room for workers that do not exist yet.

use crate::cluster::*;

fn with_driver_and_workers(nodes: &[Amount], workers: u32) -> Cluster {
    let mut c = Cluster::of(nodes);
    c.queue("root", |spec| spec.preemption.enabled = Some(false));
    let requests =
        vec![request("driver", Role::Driver, 1, 1), request("worker", Role::Worker, workers, 1)];
    c.application(
        "job",
        Application { requests, gang_timeout: Some(seconds(60)), ..Application::default() },
    );
    c
}

#[test]
fn a_gang_waits_until_all_of_it_exists_and_has_room() {
    let mut c = Cluster::of(&[4, 4]);
    c.add([pods("other", 3), pods("gang", 5).gang(6)]);
    assert_eq!((c.reasons("gang"), c.shares(["default"])), ("GangIncomplete: 5".into(), [3]));
    c.add([pods("gang", 2).gang(6)]);
    assert_eq!(c.reasons("gang"), "Unschedulable: 7");
    c.finish("other", 1);
    assert_eq!(c.running(["gang"]), [6]);
    c.finish("other", 1);
    assert_eq!(c.running(["gang"]), [7]);
}

#[test]
fn a_gang_larger_than_its_cap_says_so_and_blocks_nobody() {
    let mut c = Cluster::of(&[8]);
    c.queue("default", |spec| spec.terms.max = cpus(4));
    c.add([pods("gang", 5).gang(5)]);
    c.wait(3600);
    c.add([pods("other", 4)]);
    assert_eq!((c.reasons("gang"), c.running(["other"])), ("QueueLimit: 5".into(), [4]));
    assert!(c.message("gang").contains("gang asks for more cpu"), "{}", c.message("gang"));
}

#[test]
fn successes_complete_only_their_own_owners_gang() {
    let mut c = Cluster::of(&[8]);
    let run = |uid: &str, count: usize| pods("nightly", count).gang(3).owner("Job", "nightly", uid);
    c.add([run("monday", 3)]);
    c.finish("nightly", 3);
    c.add([run("monday", 1)]);
    assert_eq!(c.running(["nightly"]), [1]);
    c.finish("nightly", 1);
    c.add([run("tuesday", 2)]);
    assert_eq!(c.reasons("nightly"), "GangIncomplete: 2");
}

#[test]
fn a_member_whose_binding_fails_keeps_its_room() {
    let mut c = Cluster::of(&[3]);
    c.world.knobs.failing_bindings = 1;
    c.add([pods("gang", 3).gang(3), pods("other", 3)]);
    assert_eq!(c.running(["gang", "other"]), [3, 0]);
}

#[test]
fn room_for_absent_workers_is_charged_survives_a_restart_and_goes_to_them_one_by_one() {
    let mut c = with_driver_and_workers(&[6], 3);
    c.add([pods("driver", 1).request("job", "driver")]);
    assert_eq!(c.allocated("default"), 4);
    c.add([pods("other", 6).namespace("red")]);
    c.world.restart();
    for arrived in 1..=3 {
        c.add([pods("worker", 1).app("job")]);
        assert_eq!((c.running(["worker", "other"]), c.allocated("default")), ([arrived, 2], 6));
    }
}

#[test]
fn held_room_lapses_and_goes_with_the_driver_or_the_application() {
    let endings: [fn(&mut Cluster); 3] = [
        |c| c.wait(60),
        |c| c.finish("driver", 1),
        |c| c.world.apply(Event::Application(Key::new("team", "job"), None)),
    ];
    for (ending, expected) in endings.into_iter().zip([[1, 5], [0, 6], [1, 5]]) {
        let mut c = with_driver_and_workers(&[6], 3);
        c.add([pods("driver", 1).request("job", "driver")]);
        c.add([pods("other", 6)]);
        ending(&mut c);
        c.wait(1);
        assert_eq!(c.running(["driver", "other"]), expected);
    }
}

#[test]
fn a_driver_starts_alone_after_the_timeout_unless_a_limit_is_what_stops_its_gang() {
    for (cap, started) in [(20, 1), (5, 0)] {
        let mut c = with_driver_and_workers(&[4], 8);
        c.queue("default", |spec| spec.terms.max = cpus(cap));
        c.add([pods("driver", 1).request("job", "driver")]);
        c.wait(50);
        assert_eq!(c.running(["driver"]), [0]);
        c.wait(15);
        assert_eq!(c.running(["driver"]), [started], "under a cap of {cap}");
    }
}

#[test]
fn a_running_gang_that_lost_a_member_goes_before_a_higher_priority() {
    let mut c = Cluster::of(&[3]);
    c.queue("root", |spec| spec.preemption.enabled = Some(false));
    c.add([pods("gang", 3).gang(3)]);
    c.add([pods("urgent", 1).priority(9)]);
    let lost =
        c.world.pods().find(|(_, pod)| pod.node.is_some()).map(|(uid, _)| uid.clone()).unwrap();
    c.world.delete(&lost);
    c.wait(5);
    assert_eq!(c.running(["gang", "urgent"]), [3, 0]);
}

#[test]
fn an_application_may_be_deleted_together_with_its_driver() {
    let mut c = with_driver_and_workers(&[6], 3);
    c.add([pods("driver", 1).request("job", "driver")]);
    let driver = c.world.pods().map(|(uid, _)| uid.clone()).next().unwrap();
    let (mut engine, now) = (c.world.engine().clone(), c.world.now());
    engine.apply(Event::Pod(driver, None), now);
    engine.apply(Event::Application(Key::new("team", "job"), None), now);
    engine.observe(now);
    assert_eq!((engine.audit(), engine.application_reports(false)), (Ok(()), Vec::new()));
}

#[test]
fn a_request_that_has_finished_does_not_strand_another_owners_pods() {
    let mut c = Cluster::of(&[8]);
    let requests = vec![request("prep", Role::Worker, 1, 1), request("train", Role::Worker, 2, 1)];
    c.application("job", Application { requests, ..Application::default() });
    let part =
        |name: &str, count: usize| pods(name, count).request("job", name).owner("Job", name, name);
    c.add([part("prep", 1), part("train", 2)]);
    c.finish("prep", 1);
    c.finish("train", 2);
    c.add([part("train", 1)]);
    assert_eq!(c.running(["train"]), [1]);
}

#[test]
fn yesterdays_bare_workers_do_not_cancel_todays_held_room() {
    let mut c = with_driver_and_workers(&[6], 2);
    for _ in 0..2 {
        c.add([pods("driver", 1).request("job", "driver")]);
        assert_eq!(c.allocated("default"), 3);
        c.add([pods("worker", 2).app("job")]);
        c.finish("worker", 2);
        c.finish("driver", 1);
    }
}

#[test]
fn room_that_a_gang_turns_out_not_to_need_goes_to_the_first_in_line() {
    let mut c = Cluster::of(&[6]);
    c.queue("first", |spec| spec.terms.guaranteed = cpus(2));
    c.queue("gang", |spec| spec.terms.guaranteed = cpus(4));
    c.queue("last", |spec| spec.terms.weight = Some(0.0));
    let requests = vec![
        request("driver", Role::Driver, 1, 1),
        request("worker", Role::Worker, 1, 4),
        request("extra", Role::Worker, 0, 1),
    ];
    c.application(
        "job",
        Application { queue: Some("gang".into()), requests, ..Default::default() },
    );
    c.add([pods("driver", 1).request("job", "driver")]);
    assert_eq!(c.allocated("gang"), 5);
    c.add([
        pods("first", 1).queue("first").cpu(2),
        pods("worker", 1).request("job", "worker"),
        pods("extra", 1).request("job", "extra").gang(1),
        pods("last", 3).queue("last"),
    ]);
    assert_eq!(c.running(["worker", "extra", "first", "last"]), [1, 1, 1, 1]);
}
