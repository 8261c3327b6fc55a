//! The stand-ins that the other tests trust.

use fairq_e2e::*;

fn bind(c: &Cluster, pod: &str, node: &str) {
    let binding = json!({"metadata": {"name": pod}, "target": {"name": node}});
    c.create(&format!("{}/{pod}/binding", pods_in("default")), binding);
}

#[test]
fn kubelets_start_pods_and_evicted_ones_come_back() {
    let c = Cluster::new();
    c.nodes(1).cpu(2).create();
    c.pods("web", 2).on("n0").create();
    c.reaches("web: 2");

    let eviction = "apiVersion: policy/v1, kind: Eviction, metadata: {name: web-1}";
    c.create(&format!("{}/web-1/eviction", pods_in("default")), eviction);
    c.eventually(
        || c.list(PODS).iter().map(|pod| name_of(pod).to_owned()).collect::<Vec<_>>(),
        ["web-2", "web-3"],
    );
    bind(&c, "web-3", "n0");
    c.settles_evicting("web: 2", "web: 1");
}

#[test]
#[should_panic(expected = "overcommitted n0: 3 of 2 cpu")]
fn an_overcommitted_node_fails_the_test() {
    let c = Cluster::new();
    c.nodes(1).cpu(2).create();
    for pod in c.pods("web", 2).cpu("1500m").create() {
        bind(&c, &pod, "n0");
    }
    c.until("the kubelets to object", || None::<()>);
}

#[test]
fn a_borrowed_control_plane_holds_nothing_of_the_last_test() {
    for _ in 0..2 {
        let c = Cluster::new();
        assert_eq!([NODES, PODS, QUEUES].map(|path| c.list(path).len()), [0; 3]);
        assert_eq!(c.get("/api/v1/namespaces/default")["metadata"]["labels"]["team"], Value::Null);
        c.namespace("default", "team: red");
        c.nodes(1).create();
        c.queue("a", "weight: 2");
        c.pods("stuck", 1)
            .namespace("red")
            .metadata("finalizers: [example.com/keep]")
            .on("n0")
            .create();
    }
}
