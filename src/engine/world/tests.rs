use super::*;
use crate::*;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn world_of(cores: Amount) -> World {
    let mut world = World::new(Config::default(), Time(0));
    let allocatable = vec![("cpu".into(), cores * 1000), ("pods".into(), 110)];
    let node = Node { allocatable, ready: true, ..Node::default() };
    world.apply(Event::Node("node".into(), Some(Box::new(node))));
    world.apply(Event::Namespace("team".into(), Some(Labels::default())));
    world
}

fn template(name: &str) -> Pod {
    Pod {
        key: Key::new("team", name),
        labels: [(labels::APPLICATION, "job")].into_iter().collect(),
        ours: true,
        grace_period: seconds(30),
        requests: vec![("cpu".into(), 1000)],
        ..Pod::default()
    }
}

fn named(world: &World, stem: &str) -> Vec<Name> {
    world.pods().map(|(uid, _)| uid.clone()).filter(|uid| uid.starts_with(stem)).collect()
}

fn eviction(uid: &Name) -> Decision {
    let pod = PodRef { key: Key::new("team", uid.clone()), uid: uid.clone() };
    Decision::Evict(Eviction {
        pod: pod.clone(),
        queue: DEFAULT_QUEUE.into(),
        reason: EvictionReason::FairShare,
        grace_period: None,
        preemptor: pod,
        preemptor_queue: DEFAULT_QUEUE.into(),
        message: "".into(),
    })
}

#[test]
fn pods_take_turns_on_a_small_node_and_leave_nothing_behind() {
    let mut world = world_of(2);
    let job = world.submit([Work::new(template("a"), 5, Life::running_for(seconds(10)))]);
    let (mut ends, mut jobs) = (Vec::new(), Vec::new());
    assert!(world.settle(Time(3_600_000), |world, step| {
        ends.extend(step.ended.iter().map(|_| world.now().0 / 1000));
        jobs.extend_from_slice(&step.ended_jobs);
    }));
    assert_eq!(ends, [10, 10, 20, 20, 30]);
    assert_eq!(jobs, [job]);
    assert_eq!((world.pods().len(), world.jobs.len()), (0, 0));
    world.audit().unwrap();
}

#[test]
fn a_driver_starts_its_workers_once_it_runs_and_ends_with_them() {
    let mut world = world_of(3);
    let workers = Work::new(template("worker"), 4, Life::running_for(seconds(10)));
    let life = Life::running_for(Duration::ZERO).starting(seconds(5), workers);
    world.submit([Work::new(template("driver"), 1, life)]);
    world.run_for(seconds(4));
    assert_eq!(world.pods().len(), 1);
    world.run_for(seconds(20));
    assert_eq!(world.pods().len(), 5);
    world.run_for(seconds(1));
    assert_eq!(world.pods().len(), 0);
}

#[test]
fn a_deleted_driver_takes_its_workers_along_and_its_replacement_starts_over() {
    let mut world = world_of(4);
    let workers = Work::new(template("worker"), 2, Life::default().replaced(Replacement::AtOnce));
    let life = Life::default().replaced(Replacement::WhenGone).starting(seconds(1), workers);
    world.submit([Work::new(template("driver"), 1, life)]);
    world.run_for(seconds(2));
    let old = named(&world, "");
    world.delete(&named(&world, "driver")[0]);
    world.run_for(seconds(29));
    assert!(world.pods().all(|(uid, pod)| old.contains(uid) && pod.deleted.is_some()));
    world.run_for(seconds(2));
    assert_eq!(world.pods().len(), 3);
    assert!(world.pods().all(|(uid, pod)| !old.contains(uid) && pod.node.is_some()));
}

#[test]
fn a_pod_exits_within_its_grace_period_unless_it_overstays() {
    for (exit, gone) in [
        (Exit::AfterGrace, 30),
        (Exit::Within(seconds(5)), 5),
        (Exit::Within(seconds(50)), 30),
        (Exit::Overstays(seconds(50)), 80),
    ] {
        let mut world = world_of(1);
        world.submit([Work::new(template("a"), 1, Life::default().exiting(exit))]);
        world.run_for(Duration::ZERO);
        world.delete(&named(&world, "a")[0]);
        world.run_for(seconds(gone - 1));
        assert_eq!(world.pods().len(), 1, "{exit:?}");
        world.run_for(seconds(1));
        assert_eq!(world.pods().len(), 0, "{exit:?}");
    }
}

#[test]
fn a_spent_budget_refuses_evictions_until_the_replacement_runs() {
    let mut world = world_of(3);
    let budget = Budget { selector: Some(Selector::default()), disruptions_allowed: 1 };
    world.apply(Event::Budget(Key::new("team", "budget"), Some(budget)));
    world.submit([Work::new(template("a"), 2, Life::default().replaced(Replacement::AtOnce))]);
    world.run_for(seconds(1));
    let pods = named(&world, "a");
    pods.iter().for_each(|uid| world.carry_out(eviction(uid)));
    assert!(world.pod(&pods[0]).unwrap().deleted.is_some());
    assert!(world.pod(&pods[1]).unwrap().deleted.is_none());
    world.run_for(seconds(1));
    world.carry_out(eviction(&pods[1]));
    assert!(world.pod(&pods[1]).unwrap().deleted.is_some());
}

#[test]
fn a_failed_binding_is_made_again() {
    let mut world = world_of(1);
    world.knobs.failing_bindings = 1;
    world.submit([Work::new(template("a"), 1, Life::default())]);
    let decisions = world.run_for(seconds(60));
    assert_eq!(decisions.iter().filter(|d| matches!(d, Decision::Bind(_))).count(), 2);
    assert!(world.pods().all(|(_, pod)| pod.annotations.get(labels::BOUND_QUEUE).is_some()));
}

#[test]
fn a_restarted_engine_finds_nothing_to_do_in_a_settled_world() {
    let mut world = world_of(2);
    world.submit([Work::new(template("a"), 3, Life::default())]);
    world.run_for(seconds(60));
    world.restart();
    assert_eq!(world.run_for(seconds(60)), []);
    world.audit().unwrap();
}

#[test]
fn a_recording_repeats_the_decisions_on_a_copy_of_the_engine() {
    let mut world = world_of(2);
    let mut copy = world.engine().clone();
    let mut decisions = Vec::new();
    let calls = world.record(|world| {
        world.submit([Work::new(template("a"), 5, Life::running_for(seconds(10)))]);
        decisions = world.run_for(seconds(60));
    });
    let repeated: Vec<_> = calls.into_iter().flat_map(|call| call.make(&mut copy)).collect();
    assert!(decisions.len() >= 5);
    assert_eq!(repeated, decisions);
}
