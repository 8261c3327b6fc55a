//! Preferences, resizing, and the waking of pods that wait. `differential` covers the hard constraints.

use fairq_e2e::*;

const HOST: &str = "kubernetes.io/hostname";

fn term(group: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"group": group}}, "topologyKey": key})
}

fn required(kind: &str, term: Value) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn preferred(kind: &str, mut term: Value) -> Value {
    term["weight"] = json!(10);
    json!({"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[track_caller]
pub fn says(c: &Cluster, group: &str, words: &str) {
    c.until(&format!("{group} to say {words:?}"), || {
        c.messages(group).iter().any(|message| message.contains(words)).then_some(())
    });
}

#[test]
fn pods_pack_by_default_and_spread_with_the_flag() {
    let c = Cluster::new();
    c.nodes(3).create();
    let fairq = c.start();
    c.pods("packed", 3).create();
    c.reaches("packed: 3");
    let packed = c.placed("packed");
    assert!(packed.iter().all(|node| *node == packed[0]), "{packed:?}");

    fairq.kill();
    c.start_with(&["--packing=spread"]);
    c.pods("spread", 2).create();
    c.reaches("spread: 2");
    let mut all = [c.placed("spread"), vec![packed[0].clone()]].concat();
    all.sort();
    assert_eq!(all, ["n0", "n1", "n2"]);
}

#[test]
fn each_kind_of_preference_outranks_packing() {
    let c = Cluster::new();
    c.nodes(1).cpu(64).spec("taints: [{key: old, effect: PreferNoSchedule}]").create();
    c.nodes(1).cpu(64).label("zone", "a").create();
    c.nodes(1).cpu(64).label("zone", "b").create();
    c.pods("shunned", 1).cpu(48).on("n0").create();
    c.pods("ballast", 1).cpu(32).on("n1").create();
    c.pods("friend", 1).on("n2").create();
    c.start();
    let in_zone_b =
        json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]});
    let mut anyway = term("anyway", "zone");
    (anyway["maxSkew"], anyway["whenUnsatisfiable"]) = (json!(1), json!("ScheduleAnyway"));
    for (group, spec, nodes) in [
        ("plain", json!({}), ["n1", "n1"]),
        ("by-node", preferred("nodeAffinity", json!({"preference": in_zone_b})), ["n2", "n2"]),
        (
            "near",
            preferred("podAffinity", json!({"podAffinityTerm": term("friend", HOST)})),
            ["n2", "n2"],
        ),
        (
            "far",
            preferred("podAntiAffinity", json!({"podAffinityTerm": term("ballast", HOST)})),
            ["n2", "n2"],
        ),
        ("anyway", json!({"topologySpreadConstraints": [anyway]}), ["n1", "n2"]),
    ] {
        c.pods(group, 2).spec(spec).create();
        c.eventually(|| c.placed(group), nodes);
    }
}

#[test]
fn a_waiting_pod_names_its_constraint_and_starts_when_that_gives_way() {
    let c = Cluster::new();
    c.nodes(1).create();
    let port = "ports: [{containerPort: 80, hostPort: 80}]";
    c.pods("server", 1).container(port).on("n0").create();
    let repelling = required("podAntiAffinity", term("repelled", HOST));
    c.pods("foreign", 1).spec("schedulerName: another").spec(repelling).on("n0").create();
    c.start();

    c.pods("port", 1).container(port).create();
    c.pods("repelled", 1).create();
    c.pods("follower", 1).spec(required("podAffinity", term("leader", HOST))).create();
    c.pods("picky", 1).spec("nodeSelector: {disk: ssd}").create();
    says(&c, "port", "host port 80/TCP is in use");
    says(&c, "repelled", "another pod's anti-affinity");
    says(&c, "follower", "pod affinity by kubernetes.io/hostname");
    says(&c, "picky", "node selector disk=ssd");

    c.finish("server", 1);
    c.reaches("port: 1, repelled: 0, follower: 0, picky: 0");
    c.patch(&pod_path(&c.group("repelled")[0]), "metadata: {labels: {group: renamed}}");
    c.reaches("renamed: 1, follower: 0, picky: 0");
    c.pods("leader", 1).spec("schedulerName: another").on("n0").create();
    c.reaches("follower: 1, picky: 0");
    c.patch(&format!("{NODES}/n0"), "metadata: {labels: {disk: ssd}}");
    c.reaches("picky: 1");
}

#[test]
fn pods_that_spread_fill_every_zone_evenly_from_one_backlog() {
    let c = Cluster::new();
    c.nodes(1).label("zone", "a").create();
    c.nodes(1).cpu(2).label("zone", "b").create();
    let mut spread = term("web", "zone");
    (spread["maxSkew"], spread["whenUnsatisfiable"]) = (json!(1), json!("DoNotSchedule"));
    c.pods("web", 7).spec(json!({"topologySpreadConstraints": [spread]})).create();
    c.start();
    c.waits("web", "Unschedulable: 2");
    c.eventually(|| c.placed("web"), ["n0", "n0", "n0", "n1", "n1"]);
    says(&c, "web", "topology spread by zone");
    c.nodes(1).label("zone", "b").create();
    c.reaches("web: 7");
}

#[test]
fn a_resized_pod_counts_at_the_larger_of_its_sizes_until_the_kubelet_has_acted() {
    let c = Cluster::new();
    c.nodes(1).cpu(8).create();
    c.pods("resized", 1).cpu(6).on("n0").create();
    let path = pod_path(&c.group("resized")[0]);
    let resize = |cpu: &str| {
        let patch = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}});
        let arguments =
            ["patch", "pod", "resized-1", "--subresource=resize", "--patch", &patch.to_string()];
        c.kubectl(&arguments).success().must();
    };
    let enact = |cpu: &str| {
        let status = json!({
            "name": "main", "image": "pause", "imageID": "", "ready": true, "restartCount": 0,
            "allocatedResources": {"cpu": cpu}, "resources": {"requests": {"cpu": cpu}},
        });
        c.patch(&format!("{path}/status"), json!({"status": {"containerStatuses": [status]}}));
    };
    enact("6");
    c.start();

    resize("2");
    c.pods("first", 1).cpu(4).create();
    c.waits("first", "Unschedulable: 1");
    enact("2");
    c.reaches("first: 1");

    resize("4");
    c.pods("second", 1).cpu(2).create();
    c.waits("second", "Unschedulable: 1");
    c.eventually(|| c.amount("default", "allocated", "cpu"), 8.0);
    resize("2");
    c.reaches("second: 1");
}

#[test]
fn pod_level_requests_replace_those_of_the_containers() {
    let c = Cluster::new();
    c.nodes(1).cpu(8).create();
    c.start();
    c.pods("whole", 3).cpu(1).spec("resources: {requests: {cpu: '3'}}").create();
    c.waits("whole", "Unschedulable: 1");
    c.reaches("whole: 2");
}
