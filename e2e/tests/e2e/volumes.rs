//! Volumes, with the real kube-controller-manager. Only the provisioner is played by the tests.

use fairq_e2e::*;

use crate::placement::says;

const VOLUMES: &str = "/api/v1/persistentvolumes";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const STORAGE: &str = "/apis/storage.k8s.io/v1";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const DRIVER: &str = "csi.example.com";

/// The nodes `n0` and `n1` in the zones `a` and `b`, and the classes `local` and `dynamic`.
/// Tests start fairq after making the storage that it must know of, since watches keep no common order.
fn cluster() -> Cluster {
    let c = Cluster::new();
    c.nodes(1).label("zone", "a").create();
    c.nodes(1).label("zone", "b").create();
    class(&c, "local", json!({"provisioner": "kubernetes.io/no-provisioner"}));
    class(&c, "dynamic", json!({"provisioner": DRIVER}));
    c.controllers(&["persistentvolume-binder", "ephemeral-volume"]);
    c
}

fn class(c: &Cluster, name: &str, mut class: Value) {
    class["metadata"] = json!({"name": name});
    class["volumeBindingMode"] = json!("WaitForFirstConsumer");
    c.create(&format!("{STORAGE}/storageclasses"), class);
}

fn claim_spec(class: &str, size: &str) -> Value {
    json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

fn claim(c: &Cluster, name: &str, spec: Value) {
    c.create(CLAIMS, json!({"metadata": {"name": name}, "spec": spec}));
}

fn volume(name: &str, class: &str, size: &str, node: &str) -> Value {
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    json!({"metadata": {"name": name}, "spec": {
        "storageClassName": class, "capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": DRIVER, "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
    }})
}

fn using<'a>(c: &'a Cluster, group: &str, claim: &str) -> Pods<'a> {
    c.pods(group, 1)
        .spec(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}))
}

fn volume_of(c: &Cluster, claim: &str) -> String {
    text(&c.get(&format!("{CLAIMS}/{claim}"))["spec"]["volumeName"]).to_owned()
}

#[track_caller]
fn selected_node(c: &Cluster, claim: &str) -> String {
    c.until("a node to be selected", || {
        let claim = c.api().get(&format!("{CLAIMS}/{claim}")).ok()?;
        claim["metadata"]["annotations"][SELECTED_NODE].as_str().map(str::to_owned)
    })
}

/// Does what a provisioner does once the claim has a node, and returns that node.
#[track_caller]
fn provision(c: &Cluster, name: &str) -> String {
    let node = selected_node(c, name);
    provision_on(c, name, &node);
    node
}

fn provision_on(c: &Cluster, name: &str, node: &str) {
    let claim = c.get(&format!("{CLAIMS}/{name}"));
    let size = text(&claim["spec"]["resources"]["requests"]["storage"]);
    let mut made =
        volume(&format!("for-{name}"), text(&claim["spec"]["storageClassName"]), size, node);
    made["spec"]["claimRef"] =
        json!({"namespace": "default", "name": name, "uid": claim["metadata"]["uid"]});
    c.create(VOLUMES, made);
}

#[test]
fn pods_get_the_smallest_existing_volumes_and_one_each() {
    let c = cluster();
    for (name, size) in [("large", "9Gi"), ("small", "2Gi"), ("tiny", "1Mi")] {
        c.create(VOLUMES, volume(name, "local", size, "n1"));
    }
    c.eventually(
        || c.list(VOLUMES).iter().all(|volume| volume["status"]["phase"] == "Available"),
        true,
    );
    c.start();
    for name in ["first", "second", "third"] {
        claim(&c, name, claim_spec("local", "1Gi"));
    }
    using(&c, "first", "first").create();
    c.reaches("first: 1");
    assert_eq!((c.placed("first"), volume_of(&c, "first")), (vec!["n1".into()], "small".into()));

    using(&c, "rivals", "second").create();
    using(&c, "rivals", "third").create();
    c.reaches("rivals: 1");
    says(&c, "rivals", "finds no available volume");
    c.create(VOLUMES, volume("late", "local", "1Gi", "n0"));
    c.eventually(|| c.placed("rivals"), ["n0", "n1"]);
}

#[test]
fn a_pod_is_bound_only_once_its_volume_is_provisioned_and_delays_no_other() {
    let c = cluster();
    let in_zone_b = json!([{"matchLabelExpressions": [{"key": "zone", "values": ["b"]}]}]);
    class(&c, "zonal", json!({"provisioner": DRIVER, "allowedTopologies": in_zone_b}));
    claim(&c, "data", claim_spec("zonal", "1Gi"));
    c.start();
    using(&c, "slow", "data").cpu(7).create();
    assert_eq!(selected_node(&c, "data"), "n1");

    c.pods("others", 10).create();
    c.waits("others", "Unschedulable: 1");
    c.reaches("others: 9, slow: 0");
    provision(&c, "data");
    c.eventually(|| c.placed("slow"), ["n1"]);
}

#[test]
fn a_pod_is_placed_again_when_the_provisioner_gives_up() {
    let c = cluster();
    claim(&c, "data", claim_spec("dynamic", "1Gi"));
    c.start();
    using(&c, "web", "data").create();
    let failed = selected_node(&c, "data");
    c.patch(&format!("{NODES}/{failed}"), "spec: {unschedulable: true}");
    c.eventually(|| c.amount("root", "capacity", "cpu"), 8.0);
    c.patch(&format!("{CLAIMS}/data"), json!({"metadata": {"annotations": {SELECTED_NODE: null}}}));
    let node = provision(&c, "data");
    assert_ne!(node, failed);
    c.eventually(|| c.placed("web"), [node]);
}

#[test]
fn a_pod_follows_a_volume_that_was_provisioned_in_the_wrong_place() {
    let c = cluster();
    claim(&c, "data", claim_spec("dynamic", "1Gi"));
    c.start();
    using(&c, "web", "data").create();
    let other = if selected_node(&c, "data") == "n0" { "n1" } else { "n0" };
    provision_on(&c, "data", other);
    c.eventually(|| c.placed("web"), [other]);
}

#[test]
fn a_gang_waits_whole_and_nominated_for_the_volume_of_one_member() {
    let c = cluster();
    claim(&c, "data", claim_spec("dynamic", "1Gi"));
    c.start();
    c.pods("plain", 2).app("job").gang(3).create();
    using(&c, "stored", "data").app("job").gang(3).create();
    selected_node(&c, "data");
    let is_nominated = |pod: &Value| pod["status"]["nominatedNodeName"].is_string();
    c.eventually(|| c.list(PODS).iter().all(is_nominated), true);
    assert!(c.cli(&["why", "stored-1"]).stdout.contains("pvc"));

    c.patch(&format!("{CLAIMS}/data"), json!({"metadata": {"annotations": {SELECTED_NODE: null}}}));
    selected_node(&c, "data");
    c.settles("plain: 0, stored: 0");
    provision(&c, "data");
    c.reaches("plain: 2, stored: 1");
}

#[test]
fn an_ephemeral_volume_goes_where_its_driver_has_capacity() {
    let c = cluster();
    let driver = json!({"metadata": {"name": DRIVER}, "spec": {"storageCapacity": true}});
    c.create(&format!("{STORAGE}/csidrivers"), driver);
    let publish = |zone: &str, size: &str| {
        let capacity = json!({
            "metadata": {"name": zone}, "storageClassName": "dynamic", "capacity": size,
            "nodeTopology": {"matchLabels": {"zone": zone}},
        });
        c.create(&format!("{STORAGE}/namespaces/default/csistoragecapacities"), capacity);
    };
    publish("a", "4Gi");
    c.start();
    let template = json!({"volumeClaimTemplate": {"spec": claim_spec("dynamic", "5Gi")}});
    c.pods("job", 1)
        .spec(json!({"volumes": [{"name": "scratch", "ephemeral": template}]}))
        .create();
    says(&c, "job", "too little storage capacity");
    publish("b", "5Gi");
    assert_eq!(provision(&c, "job-1-scratch"), "n1");
    c.eventually(|| c.placed("job"), ["n1"]);
}

#[test]
fn a_pod_waits_for_its_claim_follows_its_volume_and_has_it_alone() {
    let c = cluster();
    c.start();
    using(&c, "first", "data").create();
    says(&c, "first", "PersistentVolumeClaim data does not exist");
    let (mut spec, mut made) = (claim_spec("", "1Gi"), volume("only", "", "1Gi", "n1"));
    spec["accessModes"] = json!(["ReadWriteOncePod"]);
    made["spec"]["accessModes"] = spec["accessModes"].clone();
    c.create(VOLUMES, made);
    c.eventually(|| c.get(&format!("{VOLUMES}/only"))["status"]["phase"].clone(), "Available");
    claim(&c, "data", spec);
    c.eventually(|| c.placed("first"), ["n1"]);

    using(&c, "second", "data").create();
    says(&c, "second", "ReadWriteOncePod");
    c.finish("first", 1);
    c.eventually(|| c.placed("second"), ["n1"]);
}

#[test]
fn a_node_takes_no_more_volumes_than_its_driver_can_attach() {
    let c = cluster();
    for (node, count) in [("n0", 0), ("n1", 1)] {
        let driver = json!({"name": DRIVER, "nodeID": node, "allocatable": {"count": count}});
        c.create(
            &format!("{STORAGE}/csinodes"),
            json!({"metadata": {"name": node}, "spec": {"drivers": [driver]}}),
        );
    }
    for name in ["first", "second"] {
        claim(&c, name, claim_spec("dynamic", "1Gi"));
    }
    c.start();
    using(&c, "first", "first").create();
    assert_eq!(provision(&c, "first"), "n1");
    let spec = json!({"attacher": DRIVER, "nodeName": "n1", "source": {"persistentVolumeName": "for-first"}});
    c.create(
        &format!("{STORAGE}/volumeattachments"),
        json!({"metadata": {"name": "left"}, "spec": spec}),
    );
    using(&c, "second", "second").create();
    says(&c, "second", "limit of attached volumes");

    c.finish("first", 1);
    let selected =
        || c.get(&format!("{CLAIMS}/second"))["metadata"]["annotations"][SELECTED_NODE].clone();
    c.stays(selected, Value::Null);
    c.delete(&format!("{STORAGE}/volumeattachments/left"));
    assert_eq!(provision(&c, "second"), "n1");
    c.reaches("second: 1");
}
