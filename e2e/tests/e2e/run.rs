//! `fairq run` as a process: its start, its port, its log and its lease.

use std::io::Write;
use std::net::TcpStream;

use fairq_e2e::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/fairq-system/leases/fairq";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

#[test]
fn a_deleted_default_queue_and_an_overwritten_status_come_back() {
    let c = Cluster::new();
    c.start();
    let default = format!("{QUEUES}/default");
    let activity = || c.api().get(&default).unwrap_or_default()["status"]["activity"].clone();
    c.eventually(activity, "Empty");
    c.delete(&default);
    c.eventually(activity, "Empty");
    c.patch(&format!("{default}/status"), "status: {activity: Active}");
    c.eventually(activity, "Empty");
}

#[test]
fn without_its_crd_it_says_so_in_json_and_binds_nothing_until_it_is_there() {
    let c = Cluster::fresh();
    c.nodes(1).cpu(4).create();
    c.pods("web", 1).create();
    c.delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/queues.fairq.dev");
    c.until("the CRD to go", || c.api().get(QUEUES).err());
    let fairq = c.launch().args(["--log-format=json"]).spawn();
    c.until("the hint", || fairq.log().contains("are fairq's CRDs installed?").then_some(()));
    assert!(fairq.get("/healthz").is_ok() && fairq.get("/readyz").is_err());
    c.settles("web: 0");

    c.kubectl(&["create", "-f", root().join("crds/queues.yaml").to_str().unwrap()])
        .success()
        .must();
    c.reaches("web: 1");
    fairq.kill();
    assert!(fairq.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn clients_that_never_finish_a_request_keep_no_probe_out() {
    let c = Cluster::new();
    let fairq = c.start();
    let stall = |_| {
        let mut client = TcpStream::connect(fairq.address()).unwrap();
        let _ = client.write_all(b"GET /metrics HTTP/1.1\r\n");
        client
    };
    let _stalled: Vec<_> = (0..300).map(stall).collect();
    fairq.get("/healthz").must();
    c.eventually(|| fairq.metric("fairq_leader", ""), Some(1.0));
}

#[test]
fn pods_too_long_for_one_page_are_all_listed() {
    // A borrowed control plane cannot be wiped of this much.
    let c = Cluster::fresh();
    c.nodes(1).cpu(70).create();
    let pod = c.pods("long", 1).annotation("padding", &"x".repeat(250_000)).template();
    for number in 0..70 {
        let mut pod = pod.clone();
        pod["metadata"]["name"] = json!(format!("long-{number}"));
        c.create(&pods_in("default"), pod);
    }
    let fairq = c.start();
    c.eventually(|| fairq.metric("fairq_binds_total", ""), Some(70.0));
}

#[test]
fn a_pod_whose_binding_is_refused_says_why_and_gives_its_room_to_the_next() {
    let c = Cluster::new();
    c.create(
        &format!("{ADMISSION}/validatingadmissionpolicies"),
        r#"{metadata: {name: ban}, spec: {
            matchConstraints: {resourceRules: [
                {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}]},
            validations: [{expression: "!request.name.startsWith('banned')", message: not today}]}}"#,
    );
    let binding = format!("{ADMISSION}/validatingadmissionpolicybindings");
    c.create(&binding, "metadata: {name: ban}, spec: {policyName: ban, validationActions: [Deny]}");
    c.nodes(1).cpu(1).create();
    c.pods("banned", 1).create();
    let trial = format!("{}/banned-1/binding?dryRun=All", pods_in("default"));
    let refusal = || c.api().create(&trial, "metadata: {name: banned-1}, target: {name: n0}").err();
    c.until("the policy to act", refusal);

    let fairq = c.start();
    let told = |event: &Value| event.to_string().contains("not today");
    c.until("the event", || c.events("FailedScheduling").into_iter().find(told));
    assert!(fairq.metric("fairq_bind_failures_total", "") >= Some(1.0));
    c.pods("next", 1).create();
    c.reaches("banned: 0, next: 1");

    c.delete(&format!("{binding}/ban"));
    c.finish("next", 1);
    c.reaches("banned: 1");
}

#[test]
fn a_leader_makes_a_deleted_lease_again_and_exits_when_another_holds_it() {
    let c = Cluster::new();
    let fairq = c.start_with(&["--leader-elect=true"]);
    let holder = || c.api().get(LEASE).ok()?["spec"]["holderIdentity"].as_str().map(str::to_owned);
    let first = c.until("a holder", holder);
    c.delete(LEASE);
    c.eventually(holder, Some(first));

    c.patch(LEASE, "spec: {holderIdentity: another}");
    assert_eq!(fairq.wait().code(), Some(1));
    assert!(fairq.log().contains("lost the lease fairq-system/fairq, which another holds"));
}
