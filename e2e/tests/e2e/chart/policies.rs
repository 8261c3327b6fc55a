//! The admission policies, tried by a tenant who has every right in its own namespace.

use fairq_e2e::*;

const TENANT: &str = "tenant";
const DAEMON_SETS: &str = "system:serviceaccount:kube-system:daemon-set-controller";
const STAMP: [&str; 4] = [
    "fairq.dev/bound-queue",
    "fairq.dev/bound-user",
    "fairq.dev/bound-application",
    "fairq.dev/bound-role",
];

fn cluster() -> Cluster {
    let c = Cluster::new();
    c.kubectl(&["create", "role", "all", "--verb=*", "--resource=*"]).success().must();
    c.kubectl(&["create", "rolebinding", "all", "--role=all", "--user", TENANT]).success().must();
    // A new policy takes a moment to reach the admission plugin.
    let pinned = c.pods("trial", 1).spec("nodeName: n0");
    c.eventually(|| create(&c, TENANT, pinned.clone()), "fairq-pods");
    c.eventually(|| bind(&c, TENANT, "trial", json!({STAMP[0]: "x"})), ["fairq-bindings"; 2]);
    c
}

/// `allowed`, the policy that refused, or any other error in full.
fn verdict(output: Output) -> String {
    match output.stderr.split_once("ValidatingAdmissionPolicy '") {
        _ if output.code == 0 => "allowed".to_owned(),
        Some((_, rest))
            if rest.contains("denied request") && !rest.contains("resulted in error") =>
        {
            rest.split('\'').next().unwrap().to_owned()
        }
        _ => output.stderr,
    }
}

fn post(c: &Cluster, user: &str, resource: &str, object: Value) -> String {
    let file = c.dir().join("object.json");
    std::fs::write(&file, object.to_string()).must();
    let path = format!("/api/v1/namespaces/default/{resource}?dryRun=All");
    verdict(c.kubectl(&["--as", user, "create", "--raw", &path, "-f", &file.to_string_lossy()]))
}

fn create(c: &Cluster, user: &str, pod: Pods) -> String {
    let mut pod = pod.template();
    pod["metadata"]["name"] = json!("trial");
    post(c, user, "pods", pod)
}

fn patch(c: &Cluster, pod: &str, subresource: &str, patch: impl Fields) -> String {
    let (subresource, patch) =
        (format!("--subresource={subresource}"), patch.into_json().to_string());
    verdict(c.kubectl(&["--as", TENANT, "patch", "pod", pod, &subresource, "-p", &patch]))
}

fn annotation(key: &str, value: Value) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The verdicts on the two ways to bind a pod.
fn bind(c: &Cluster, user: &str, pod: &str, annotations: Value) -> [String; 2] {
    let metadata = json!({"name": pod, "annotations": annotations});
    let binding = json!({"metadata": metadata, "target": {"name": "n0"}});
    [&format!("pods/{pod}/binding"), "bindings"].map(|way| post(c, user, way, binding.clone()))
}

#[test]
fn a_tenant_cannot_forge_change_or_remove_the_stamp() {
    let c = cluster();
    c.pods("bound", 1).annotation(STAMP[0], "etl").on("n0").create();
    c.pods("waiting", 1).create();

    assert_eq!(create(&c, TENANT, c.pods("plain", 1)), "allowed");
    for key in STAMP {
        assert_eq!(create(&c, TENANT, c.pods("forged", 1).annotation(key, "")), "fairq-pods");
    }
    assert_eq!(bind(&c, TENANT, "waiting-1", json!({STAMP[0]: "x"})), ["fairq-bindings"; 2]);
    for subresource in ["", "status"] {
        let annotate = |pod, key, value| patch(&c, pod, subresource, annotation(key, value));
        assert_eq!(annotate("waiting-1", STAMP[0], json!("x")), "fairq-pods");
        assert_eq!(annotate("bound-1", STAMP[0], json!("x")), "fairq-pods");
        assert_eq!(annotate("bound-1", STAMP[0], Value::Null), "fairq-pods");
        assert_eq!(annotate("bound-1", "note", json!(subresource)), "allowed");
    }
    // No policy guards these two, because the API server drops the change itself.
    for subresource in ["resize", "ephemeralcontainers"] {
        assert_eq!(patch(&c, "bound-1", subresource, annotation(STAMP[0], json!("x"))), "allowed");
    }
    assert_eq!(c.group("bound")[0]["metadata"]["annotations"][STAMP[0]], "etl");
}

#[test]
fn a_tenant_cannot_choose_the_node_of_a_fairq_pod_even_through_a_controller() {
    let c = cluster();
    for user in [TENANT, DAEMON_SETS, "system:serviceaccount:kube-system:job-controller"] {
        assert_eq!(create(&c, user, c.pods("pinned", 1).spec("nodeName: n0")), "fairq-pods");
    }
    c.pods("waiting", 1).create();
    assert_eq!(patch(&c, "waiting-1", "status", "status: {nominatedNodeName: n0}"), "fairq-pods");
    assert!(patch(&c, "waiting-1", "", "spec: {nodeName: n0}").contains("may not change fields"));
}

#[test]
fn the_pods_of_other_schedulers_are_left_alone() {
    let c = cluster();
    let other = c.pods("other", 1).spec("schedulerName: default-scheduler");
    let pinned = other.clone().annotation(STAMP[0], "x").spec("nodeName: n0");
    assert_eq!(create(&c, TENANT, pinned), "allowed");
    other.create();
    assert_eq!(patch(&c, "other-1", "status", "status: {nominatedNodeName: n0}"), "allowed");
    assert_eq!(bind(&c, TENANT, "other-1", Value::Null), ["allowed"; 2]);
}

#[test]
fn in_an_enforced_namespace_only_a_daemon_set_s_pods_go_around_fairq() {
    let c = cluster();
    let other = c.pods("other", 1).spec("schedulerName: default-scheduler");
    other.clone().create();
    c.pods("waiting", 1).create();
    c.namespace("default", "fairq.dev/enforce: 'true'");

    c.eventually(|| create(&c, TENANT, other.clone()), "fairq-enforce");
    assert_eq!(create(&c, TENANT, c.pods("plain", 1)), "allowed");
    assert_eq!(bind(&c, TENANT, "waiting-1", Value::Null), ["fairq-bindings"; 2]);

    let daemon = other
        .metadata("ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d}]");
    assert_eq!(create(&c, DAEMON_SETS, daemon.clone()), "allowed");
    assert_eq!(create(&c, TENANT, daemon), "fairq-enforce");

    // A pod from before the label is still its scheduler's to bind, and its owner's to change.
    assert_eq!(bind(&c, "system:kube-scheduler", "other-1", Value::Null), ["allowed"; 2]);
    assert_eq!(patch(&c, "other-1", "", annotation("note", json!("x"))), "allowed");
}
