use serde_json::json;

use super::*;
use crate::commands::without_colour;

const QUEUES: &str = "
root: {status: {scheduler: {}, allocated: {cpu: '3'}}}
team: {spec: {max: {cpu: 3}}, status: {max: {cpu: '3'}, allocated: {cpu: '3'}, fairShare: {cpu: '3'}}}
etl: {spec: {parent: team}, status: {allocated: {cpu: '1'}, pendingPods: 1}}
";

/// What a tenant is told, who sees one pod and no label that names its queue.
fn told_to_tenant(queues: &str, edit: impl FnOnce(&mut Pod)) -> String {
    let mut snapshot = Snapshot::of(8, queues);
    snapshot.unseen = vec![Kind::Namespace, Kind::Node, Kind::Application];
    snapshot.partial = [snapshot.unseen.as_slice(), &[Kind::Pod]].concat();
    snapshot.add_pod("web", "etl", edit);
    let answer = answer(&mut snapshot, "web", &json!({})).unwrap();
    without_colour(&render::render(&answer, 80))
}

fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_tenant_gets_the_figures_of_the_queue_that_the_message_names() {
    let told = told_to_tenant(QUEUES, |pod| {
        pod.labels = Default::default();
        pod.told = Some(("QueueLimit".into(), r#"queue "team" is at its max for cpu"#.into()));
    });
    let expected = r#"
red/web has waited 1m: QueueLimit
queue "team" is at its max for cpu

Application  web, as a worker
Queue        ?
User         red?
Requests     1 cpu
Limit        max of queue team allows 3 cpu; 3 taken, and it needs 1

RESOURCE  QUEUE  USED  SHARE  WANTED  GUAR  MAX
cpu       root      3      0       0     -    -
          team      3      3       0     -    3

What would change that
- Wait for pods of queue team to give up 1 cpu.
- Raise spec.max.cpu of queue team to 4 or more.

! Not seen with your rights: nodes, the namespace's labels, Application objects,
  other pods on the nodes. This rests on what fairq last wrote on the pods and
  the queues. A ? marks what those could change. It is settled once a pod is
  bound.
"#;
    assert_eq!(told, expected[1..]);
}

#[test]
fn a_tenant_is_told_every_state_from_the_pod_alone() {
    type Edit = fn(&mut Pod);
    let cases: [(Edit, &str); 7] = [
        (|_| (), "probably not running"),
        (|pod| pod.gated = true, "scheduling gate"),
        (|pod| pod.nominated_node = Some("n0".into()), "being freed for it on node n0"),
        (|pod| pod.node = Some("n0".into()), "up to the node's kubelet"),
        (|pod| pod.deleted = Some(pod.created), "being deleted"),
        (|pod| pod.phase = Phase::Failed, "has finished"),
        (|pod| pod.told = Some(("Later".into(), "a\x1b[2Jb".into())), r"Later a\u{1b}[2Jb"),
    ];
    for (edit, words) in cases {
        let told = told_to_tenant(QUEUES, edit);
        assert!(flat(&told).contains(words), "{told}");
    }
}

#[test]
fn each_cause_of_lasting_starvation_has_its_remedy() {
    for (reason, words) in [
        ("Waiting", "Its timeout has passed"),
        ("PreemptionDisabled", "spec.preemption.enabled of queue root"),
        ("NoVictims", "preemptible and minRuntime"),
        ("DisruptionBudget", "Loosen the PodDisruptionBudget"),
        ("VictimsTerminating", "Wait for them to exit"),
    ] {
        let queues = format!(
            "{{root: {{spec: {{preemption: {{enabled: false}}}}}},
              etl: {{status: {{conditions: [{{type: Starved, status: 'True', reason: {reason}}}]}}}}}}"
        );
        let unschedulable = Some(("Unschedulable".into(), "No node fits now.".into()));
        let told = told_to_tenant(&queues, |pod| pod.told = unschedulable);
        assert!(flat(&told).contains(words), "{told}");
    }
}
