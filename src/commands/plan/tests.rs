use fairq_engine::{Owner, Phase, Pod};

use super::*;
use crate::api::manifest;
use crate::commands::without_colour;

fn running(owner: Option<(&str, &str)>) -> impl FnOnce(&mut Pod) {
    move |pod| {
        (pod.node, pod.phase, pod.started) = (Some("n0".into()), Phase::Running, Some(pod.created));
        pod.owner = owner.map(|(kind, name)| Owner {
            kind: kind.into(),
            name: name.into(),
            uid: name.into(),
        });
    }
}

/// Queue `a` holds all four cores, and `b` waits for `wanted` of them.
fn contested(wanted: usize, owner: Option<(&str, &str)>) -> Snapshot {
    let mut snapshot = Snapshot::of(4, "{root: {status: {scheduler: {}}}, a: {}, b: {}}");
    (0..4).for_each(|n| snapshot.add_pod(&format!("a-{n}"), "a", running(owner)));
    (0..wanted).for_each(|n| snapshot.add_pod(&format!("b-{n}"), "b", |_| ()));
    snapshot
}

fn plan(snapshot: &mut Snapshot, queue: &str, spec: &str, prune: bool) -> Plan {
    let head = "apiVersion: fairq.dev/v1alpha1, kind: Queue";
    let text = format!("{{{head}, metadata: {{name: {queue}}}, spec: {{{spec}}}}}");
    let documents = manifest::parse("q.yaml", &text).unwrap();
    let changes = apply::apply(&snapshot.queues, &documents, prune).unwrap().changes;
    predict(snapshot, changes)
}

fn shown(plan: &Plan) -> String {
    let root = plan.queues[0].after.clone().unwrap();
    without_colour(&render::render(plan, &Lens::default(), &root, &"cpu".into(), 80))
}

#[test]
fn evictions_that_would_happen_anyway_are_told_apart() {
    let plan = plan(&mut contested(4, Some(("Job", "job"))), "b", "weight: 3", false);
    let expected = "
1 queue would change
~ b: weight unset → 3

cpu, in cores: now → after
QUEUE    SHARE  USED   GUAR  MAX  CAPACITY
root     4      4      -     -    4
a        2 → 1  4 → 1  -     -    1.33 → 0.8
b        2 → 3  0 → 3  -     -    1.33 → 2.4
default  0      0      -     -    1.33 → 0.8

1 pod would be evicted
POD      QUEUE  IN  FOR              THEN
red/a-1  a      5m  fair share of b  recreated

2 pods will be evicted with or without this
POD      QUEUE  IN  FOR              THEN
red/a-2  a      5m  fair share of b  recreated
red/a-3  a      5m  fair share of b  recreated

Nothing was changed. This looks 1h ahead, as if no pod came or finished.
";
    assert_eq!(shown(&plan), expected[1..]);
}

#[test]
fn a_file_that_prevents_evictions_says_whom_it_spares() {
    let plan = plan(&mut contested(2, None), "a", "preemption: {preemptible: false}", false);
    assert_eq!((plan.evictions.len(), plan.spared.len()), (0, 2));
    assert!(shown(&plan).contains("b would be left starved"), "{}", shown(&plan));
}

#[test]
fn only_a_pod_with_a_controller_comes_back() {
    for (owner, waiting) in [(None, 0), (Some(("Job", "job")), 2), (Some(("StatefulSet", "s")), 2)]
    {
        let plan = plan(&mut contested(2, owner), "a", "", false);
        assert_eq!(plan.queues[1].after.as_ref().unwrap().pending_pods, waiting, "{owner:?}");
        assert!(plan.evictions.iter().all(|eviction| eviction.has_controller == owner.is_some()));
    }
}

#[test]
fn pods_that_an_evicted_pod_owns_do_not_come_back() {
    let mut snapshot = Snapshot::of(2, "{root: {}, a: {}, b: {}}");
    for (name, role, owner) in
        [("driver", "driver", None), ("exec", "executor", Some(("Pod", "driver")))]
    {
        snapshot.add_pod(name, "a", |pod| {
            running(owner)(pod);
            let labels =
                [("fairq.dev/queue", "a"), ("spark-app-selector", "s"), ("spark-role", role)];
            pod.labels = labels.into_iter().collect();
        });
    }
    snapshot.add_pod("b-0", "b", |pod| pod.requests[0].1 = 2_000);
    let plan = plan(&mut snapshot, "b", "guaranteed: {cpu: 2}", false);
    assert_eq!(plan.evictions.iter().filter(|eviction| !eviction.has_controller).count(), 2);
    assert_eq!(plan.queues[1].after.as_ref().unwrap().pending_pods, 0);
}

#[test]
fn a_long_timeout_is_waited_out() {
    let plan = plan(&mut contested(1, None), "b", "preemption: {fairShareAfter: 12h}", false);
    assert_eq!(plan.evictions[0].after_seconds / 60, 12 * 60);
}

#[test]
fn pods_that_would_lose_their_queue_are_counted() {
    let shown = shown(&plan(&mut contested(3, None), "a", "", true));
    assert!(shown.contains("! 3 pods for queue b would wait with QueueNotFound."), "{shown}");
}
