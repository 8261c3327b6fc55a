//! Who may do what, as the API server's own authorizer answers.

use fairq_e2e::*;

/// Whether a signed-in user may make a request: `VERB GROUP RESOURCE[/SUBRESOURCE] NAMESPACE NAME`.
/// A dash, or nothing, leaves a part empty.
fn may(c: &Cluster, user: &str, request: &str) -> bool {
    let mut parts = request.split(' ').map(|part| if part == "-" { "" } else { part });
    let [verb, group, resource, namespace, name] = [(); 5].map(|()| parts.next().unwrap_or(""));
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = json!({
        "verb": verb, "group": group, "resource": resource, "subresource": subresource,
        "namespace": namespace, "name": name,
    });
    let spec =
        json!({"user": user, "groups": ["system:authenticated"], "resourceAttributes": attributes});
    let review =
        c.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", json!({"spec": spec}));
    review["status"]["allowed"] == true
}

#[test]
fn tenants_manage_their_applications_and_only_read_queues() {
    let c = Cluster::new();
    c.controllers(&["clusterrole-aggregation"]);
    for role in ["view", "edit", "admin"] {
        c.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role])
            .success()
            .must();
    }
    let bind = "create clusterrolebinding queues --clusterrole=fairq-queue-admin --user=queues";
    c.kubectl(&bind.split(' ').collect::<Vec<_>>()).success().must();

    let users = ["anyone", "view", "edit", "admin", "queues"];
    for (request, allowed) in [
        ("list fairq.dev applications default", "view edit admin"),
        ("create fairq.dev applications default", "edit admin"),
        ("delete fairq.dev applications default", "edit admin"),
        ("patch fairq.dev applications/status default", ""),
        ("list fairq.dev applications kube-system", ""),
        ("list fairq.dev queues", "anyone view edit admin queues"),
        ("create fairq.dev queues", "queues"),
        ("patch fairq.dev queues", "queues"),
        ("delete fairq.dev queues", "queues"),
        ("patch fairq.dev queues/status", ""),
        ("bind fairq.dev queues", ""),
        ("create - pods/binding default", ""),
    ] {
        let who = || users.into_iter().filter(|user| may(&c, user, request)).collect::<Vec<_>>();
        c.eventually(|| format!("{request}: {}", who().join(" ")), format!("{request}: {allowed}"));
    }
}

#[test]
fn the_scheduler_has_no_right_that_it_does_not_need() {
    let c = Cluster::new();
    let fairq = "system:serviceaccount:fairq-system:fairq";
    c.eventually(|| may(&c, fairq, "update coordination.k8s.io leases fairq-system fairq"), true);
    for request in [
        "update coordination.k8s.io leases fairq-system other",
        "create coordination.k8s.io leases kube-system",
        "get - secrets fairq-system",
        "list - configmaps fairq-system",
        "create - pods default",
        "patch - pods default",
        "delete - pods default",
        "create - pods/exec default",
        "patch - nodes",
        "patch - namespaces",
        "patch fairq.dev queues",
        "delete fairq.dev queues",
        "patch fairq.dev applications default",
        "delete - persistentvolumes",
    ] {
        assert!(!may(&c, fairq, request), "{request}");
    }
}
