//! Whose a pod is.

use crate::cluster::*;

#[test]
fn each_frameworks_labels_name_the_application_and_its_driver() {
    let flink = ("type", "flink-native-kubernetes");
    type Pairs<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Pairs, &str, &str); 9] = [
        (&[("spark-app-selector", "pi"), ("spark-role", "driver")], "pi", "driver"),
        (&[("spark-app-selector", "pi"), ("spark-role", "executor")], "pi", "worker"),
        (&[("ray.io/cluster", "rl"), ("ray.io/node-type", "head")], "rl", "driver"),
        (&[flink, ("app", "clicks"), ("component", "jobmanager")], "clicks", "driver"),
        (&[("app", "clicks"), ("component", "jobmanager")], "web-6d4c", "worker"),
        (
            &[
                ("jobset.sigs.k8s.io/jobset-name", "llm"),
                ("jobset.sigs.k8s.io/replicatedjob-name", "launcher"),
            ],
            "llm",
            "driver",
        ),
        (
            &[
                ("training.kubeflow.org/job-name", "bert"),
                ("training.kubeflow.org/replica-type", "master"),
            ],
            "bert",
            "driver",
        ),
        (
            &[("ray.io/cluster", "rl"), ("ray.io/node-type", "head"), (labels::ROLE, "worker")],
            "rl",
            "worker",
        ),
        (&[("pod-template-hash", "6d4c")], "web", "worker"),
    ];
    for (labels, application, role) in cases {
        let mut c = Cluster::of(&[1]);
        c.add([pods("pod", 1)
            .owner("ReplicaSet", "web-6d4c", "1")
            .with(|pod| pod.labels = labels.iter().copied().collect())]);
        assert_eq!(c.stamp("pod"), ["default", "team", application, role], "{labels:?}");
    }
}

#[test]
fn a_worker_that_names_no_queue_or_user_follows_its_driver() {
    let mut c = Cluster::of(&[4]);
    c.queues(&["etl"]);
    c.namespace("team", &[(labels::NAMED_USERS, "true")]);
    c.add([
        pods("worker", 1).app("job"),
        pods("job", 1).driver().queue("etl").annotation(labels::USER, "ann"),
    ]);
    assert_eq!(c.stamp("worker"), ["etl", "user:ann", "job", "worker"]);
    assert_eq!(c.stamp("job"), ["etl", "user:ann", "job", "driver"]);
}

#[test]
fn a_tenant_can_forge_neither_a_user_nor_a_stamp() {
    let mut c = Cluster::of(&[4]);
    c.queues(&["rich"]);
    let forged = [
        labels::USER,
        labels::BOUND_QUEUE,
        labels::BOUND_USER,
        labels::BOUND_APPLICATION,
        labels::BOUND_ROLE,
    ];
    c.add([forged.into_iter().fold(pods("job", 1), |pods, key| pods.annotation(key, "rich"))]);
    assert_eq!(c.stamp("job"), ["default", "team", "job", "worker"]);
}

#[test]
fn a_namespace_is_kept_to_its_own_subtree_and_to_the_queues_that_select_it() {
    let mut c = Cluster::of(&[4]);
    c.queue("data", |spec| {
        spec.namespace_selector = Selector(vec![Requirement::equals("team".into(), "data".into())])
    });
    c.child("etl", "data");
    c.namespace("red", &[("team", "data"), (labels::QUEUE, "data")]);
    c.add([
        pods("inside", 1).namespace("red").queue("etl"),
        pods("escaping", 1).namespace("red").queue("default"),
        pods("stranger", 1).namespace("blue").queue("etl"),
    ]);
    assert_eq!(
        (c.running(["inside"]), [c.reasons("escaping"), c.reasons("stranger")]),
        ([1], ["QueueForbidden: 1"; 2].map(String::from))
    );
    c.namespace("blue", &[("team", "data")]);
    c.wait(1);
    assert_eq!(c.running(["stranger"]), [1]);
}

#[test]
fn what_cannot_be_used_is_named_in_the_pods_message() {
    let mut c = Cluster::of(&[4]);
    c.application("known", Application::default());
    let cases = [
        (
            pods("a", 1).annotation(labels::MIN_MEMBERS, "four"),
            "GangIncomplete: 1",
            "fairq.dev/min-members",
        ),
        (
            pods("b", 1).label("scheduling.x-k8s.io/pod-group", "late"),
            "GangIncomplete: 1",
            "PodGroup \"late\"",
        ),
        (pods("c", 1).request("unknown", "x"), "ApplicationNotFound: 1", "\"unknown\""),
        (pods("d", 1).request("known", "x"), "ApplicationNotFound: 1", "no request \"x\""),
        (pods("e", 1).with(|pod| pod.has_device_claims = true), "Unsupported: 1", "resourceClaims"),
    ];
    for (pods, reason, words) in cases {
        let group = pods.pod.key.name.clone();
        c.add([pods]);
        assert_eq!(c.reasons(&group), reason);
        assert!(c.message(&group).contains(words), "{}", c.message(&group));
    }
}
