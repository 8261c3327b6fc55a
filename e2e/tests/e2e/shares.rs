//! Queues, shares and binding.

use fairq_e2e::*;

const GIB: f64 = (1u64 << 30) as f64;

fn is_ready(c: &Cluster, queue: &str) -> [Value; 2] {
    let ready = c.condition(queue, "Ready");
    [ready["status"].clone(), ready["reason"].clone()]
}

#[test]
fn a_binding_stamps_the_pod_and_shows_in_events_status_and_metrics() {
    let c = Cluster::new();
    c.nodes(1).cpu(4).create();
    let fairq = c.start();
    c.eventually(
        || c.list(QUEUES).iter().map(|queue| name_of(queue).to_owned()).collect::<Vec<_>>(),
        ["default", "root"],
    );

    c.pods("shell", 1).cpu("1500m").memory("2Gi").namespace("red").driver().create();
    c.reaches("shell: 1");
    let annotations = &c.group("shell")[0]["metadata"]["annotations"];
    let stamp = ["queue", "user", "application", "role"]
        .map(|part| text(&annotations[format!("fairq.dev/bound-{part}")]));
    assert_eq!(stamp, ["default", "red", "shell", "driver"]);

    let event = c.until("the Scheduled event", || c.events("Scheduled").pop());
    assert_eq!(event["involvedObject"]["name"], "shell-1");
    assert!(text(&event["message"]).contains("n0"), "{event}");
    c.eventually(|| c.status("default")["allocated"]["cpu"].clone(), "1.5");
    c.eventually(|| c.status("default")["activity"].clone(), "Idle");
    c.eventually(
        || fairq.metric("fairq_queue_allocated", "queue: default, resource: memory"),
        Some(2.0 * GIB),
    );
    c.eventually(|| fairq.metric("fairq_binds_total", "queue: default"), Some(1.0));
    fairq.get("/healthz").must();

    c.finish("shell", 1);
    c.eventually(|| c.status("default")["activity"].clone(), "Empty");
}

#[test]
fn dominant_shares_even_out_and_follow_edited_weights_and_caps() {
    let c = Cluster::new();
    c.nodes(1).cpu(18).memory("36Gi").create();
    c.queues(&["caches", "builds"], "");
    c.pods("caches", 10).memory("4Gi").queue("caches").create();
    c.pods("builds", 10).cpu(3).memory("1Gi").queue("builds").create();
    let fairq = c.start();
    c.settles("caches: 6, builds: 4");
    c.eventually(|| c.shares(&["caches", "builds"]), [6.0, 12.0]);
    let percent = |queue: &str| {
        fairq
            .metric("fairq_queue_dominant_share", json!({"queue": queue}))
            .map(|x| (x * 100.0).round())
    };
    c.eventually(|| ["caches", "builds"].map(percent), [Some(67.0); 2]);

    c.queue("caches", "weight: 0.4");
    c.eventually(|| c.shares(&["caches", "builds"]), [3.0, 15.0]);
    c.queue("builds", "max: {cpu: 70%}");
    c.eventually(|| c.shares(&["caches", "builds"]), [6.0, 12.0]);
}

#[test]
fn a_parent_that_holds_every_cpu_still_gets_its_part_of_the_gpus() {
    let c = Cluster::new();
    c.nodes(1).cpu(6).gpu(8).create();
    c.queues(&["vision", "platform"], "");
    c.queues(&["ci", "inference"], "parent: platform");
    c.pods("ci", 8).queue("ci").create();
    for queue in ["vision", "inference"] {
        c.pods(queue, 8).cpu(0).gpu(1).queue(queue).create();
    }
    c.start();
    c.reaches("ci: 6, vision: 4, inference: 4");
    c.finish("inference", 2);
    c.settles("ci: 6, vision: 4, inference: 4");
    c.eventually(|| c.amount("platform", "allocated", GPU), 4.0);
}

#[test]
fn the_queue_furthest_below_its_guarantee_goes_first_however_little_it_asks() {
    let c = Cluster::new();
    c.nodes(1).cpu(16).create();
    c.queues(&["modest", "eager"], "guaranteed: {cpu: 7}");
    for (queue, running, waiting) in [("default", 8, 0), ("eager", 5, 6), ("modest", 2, 1)] {
        c.pods(queue, running).queue(queue).on("n0").create();
        c.pods(queue, waiting).queue(queue).create();
    }
    c.start();
    c.settles("modest: 3, eager: 5");
}

#[test]
fn capacities_add_up_and_guarantees_follow_the_size_of_the_cluster() {
    let c = Cluster::new();
    c.nodes(1).cpu(20).memory("40Gi").create();
    c.queue("root", "maxApplications: 400");
    c.queue("web", "guaranteed: {cpu: 75%, memory: 8Gi}");
    c.queue("data", "guaranteed: {cpu: 35, memory: 32Gi}");
    c.queue("ingest", "parent: data, weight: 3");
    c.queue("adhoc", "parent: data");
    c.start();
    let leaves = ["web", "ingest", "adhoc"];
    c.eventually(|| leaves.map(|queue| c.amount(queue, "capacity", "cpu")), [6.0, 10.5, 3.5]);
    c.eventually(
        || leaves.map(|queue| c.status(queue)["capacityPercent"].as_f64()),
        [20.0, 60.0, 20.0].map(Some),
    );
    c.eventually(|| leaves.map(|queue| c.status(queue)["maxApplications"].clone()), [80, 240, 80]);
    c.eventually(|| c.condition("data", "GuaranteeReduced")["status"].clone(), "True");

    c.nodes(1).cpu(140).memory("4Ti").create();
    c.eventually(
        || ["web", "data"].map(|queue| c.amount(queue, "guaranteed", "cpu")),
        [120.0, 35.0],
    );
}

#[test]
fn only_room_that_can_be_used_is_shared_and_each_pool_on_its_own() {
    let c = Cluster::new();
    c.nodes(1).cpu(7).create();
    c.nodes(1).spec("unschedulable: true").create();
    c.nodes(1).spec("taints: [{key: reserved, effect: NoSchedule}]").create();
    c.nodes(1)
        .cpu(4)
        .label("fairq.dev/pool", "ssd")
        .spec("taints: [{key: ssd, effect: NoSchedule}]")
        .create();
    c.pods("foreign", 1).cpu(3).spec("schedulerName: default-scheduler").on("n0").create();
    c.queue("a", "pools: {ssd: {weight: 3}}");
    c.queue("b", "");
    for queue in ["a", "b"] {
        c.pods(queue, 6).queue(queue).create();
        let ssd =
            "nodeSelector: {fairq.dev/pool: ssd}, tolerations: [{key: ssd, operator: Exists}]";
        c.pods(&format!("{queue}-ssd"), 4).queue(queue).spec(ssd).create();
    }
    c.pods("oversized", 1).cpu(9).queue("b").create();
    c.start();
    c.settles("a: 2, b: 2, a-ssd: 3, b-ssd: 1, oversized: 0");
    c.eventually(|| c.shares(&["a", "b"]), [5.0, 3.0]);
    c.eventually(|| quantity(&c.status("a")["pools"]["ssd"]["fairShare"]["cpu"]), 3.0);
    c.waits("oversized", "Unschedulable: 1");

    c.patch(&format!("{NODES}/n1"), "spec: {unschedulable: false}");
    c.reaches("a: 6, b: 6");
}

#[test]
fn a_pod_counts_at_the_size_that_the_kubelet_gives_it() {
    let c = Cluster::new();
    let runtime = "metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 500m}}";
    c.create("/apis/node.k8s.io/v1/runtimeclasses", runtime);
    let with_sidecar = "initContainers: [
        {name: proxy, image: pause, restartPolicy: Always, resources: {requests: {cpu: 1}}},
        {name: fetch, image: pause, resources: {requests: {cpu: 3}}}]";
    let cases = [
        ("sidecar", format!("{{{with_sidecar}}}"), 4.0),
        ("overhead", "runtimeClassName: vm".to_owned(), 1.5),
        ("pod-level", "resources: {requests: {cpu: 3}}".to_owned(), 3.0),
    ];
    c.nodes(1).cpu(12).create();
    for (name, spec, _) in &cases {
        c.queue(name, "");
        c.pods(name, 1).queue(name).spec(spec.as_str()).create();
    }
    c.start();
    for (name, _, size) in cases {
        c.eventually(|| c.amount(name, "allocated", "cpu"), size);
    }
    c.pods("filler", 8).cpu("500m").create();
    c.settles("filler: 7");
}

#[test]
fn a_gated_pod_is_left_alone_until_its_gate_is_lifted() {
    let c = Cluster::new();
    c.nodes(1).slots(2).create();
    c.pods("gated", 1).cpu(4).spec("schedulingGates: [{name: example.com/approval}]").create();
    c.pods("open", 1).create();
    c.start();
    c.settles("gated: 0, open: 1");
    c.waits("gated", "SchedulingGated: 1");
    c.eventually(|| c.amount("default", "demand", "cpu"), 1.0);

    c.patch(&pod_path(&c.group("gated")[0]), "spec: {schedulingGates: []}");
    c.reaches("gated: 1");
    c.pods("slotless", 1).create();
    c.waits("slotless", "Unschedulable: 1");
}

#[test]
fn a_cap_holds_across_a_crash_and_only_pods_within_it_are_unschedulable() {
    let c = Cluster::new();
    c.nodes(1).cpu(6).create();
    c.queue("capped", "max: {cpu: 10}");
    c.pods("work", 9).cpu(2).queue("capped").create();
    let fairq = c.start();
    c.reaches("work: 3");
    c.waits("work", "Unschedulable: 2, QueueLimit: 4");
    assert!(
        c.messages("work").iter().any(|message| message.contains("capped")),
        "{:?}",
        c.messages("work")
    );
    c.eventually(
        || fairq.metric("fairq_queue_pending_pods", "queue: capped, reason: QueueLimit"),
        Some(4.0),
    );
    assert_eq!(
        c.until("a FailedScheduling event", || c.events("FailedScheduling").pop())["type"],
        "Warning"
    );

    fairq.kill();
    c.finish("work", 1);
    c.nodes(1).cpu(20).create();
    c.start();
    c.settles("work: 5");
    c.waits("work", "QueueLimit: 3");
}

#[test]
fn a_pod_says_what_is_wrong_with_its_queue_and_runs_once_that_is_mended() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.queue("branch", "");
    c.queue("twig", "parent: branch");
    c.queue("orphan", "parent: lost");
    c.queue("shut", "state: Closed");
    c.queue("private", "namespaceSelector: {matchLabels: {team: blue}}");
    c.start();
    let cases = [
        ("absent", "QueueNotFound"),
        ("branch", "QueueNotLeaf"),
        ("orphan", "QueueInvalid"),
        ("shut", "QueueClosed"),
        ("private", "QueueForbidden"),
    ];
    for (queue, reason) in cases {
        c.pods(queue, 1).queue(queue).create();
        c.waits(queue, json!({reason: 1}));
        assert!(c.messages(queue)[0].contains(queue), "{:?}", c.messages(queue));
    }

    c.queues(&["absent", "lost"], "");
    c.delete(&format!("{QUEUES}/twig"));
    c.queue("shut", "state: Open");
    c.namespace("default", "team: blue");
    c.reaches("absent: 1, branch: 1, orphan: 1, shut: 1, private: 1");
}

#[test]
fn the_pods_of_a_deleted_queue_run_on_and_are_charged_to_their_namespaces_queue() {
    let c = Cluster::new();
    c.nodes(1).cpu(5).create();
    c.queue("team", "");
    c.queue("sprint", "parent: team");
    c.namespace("red", "fairq.dev/queue: team");
    c.pods("old", 3).namespace("red").queue("sprint").create();
    c.pods("escapee", 1).namespace("red").queue("default").create();
    let fairq = c.start();
    c.reaches("old: 3");
    c.waits("escapee", "QueueForbidden: 1");
    c.eventually(|| fairq.metric("fairq_queue_info", "queue: sprint, parent: team"), Some(1.0));

    c.delete(&format!("{QUEUES}/sprint"));
    c.eventually(|| fairq.metrics().contains("\"sprint\""), false);
    c.pods("new", 4).namespace("red").create();
    c.settles("old: 3, new: 2");
    c.eventually(|| c.amount("team", "allocated", "cpu"), 5.0);
}

#[test]
fn a_cycle_or_an_absurd_quantity_harms_only_what_it_belongs_to() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.nodes(2).cpu("1m").memory("8Ei").create();
    c.queue("hen", "parent: egg");
    c.queue("egg", "parent: hen");
    c.queue("sound", "");
    c.pods("absurd", 2).cpu("9E").memory("1e30").queue("sound").create();
    c.pods("sound", 2).queue("sound").create();
    c.start();
    c.reaches("sound: 2");
    c.waits("absurd", "Unschedulable: 2");
    c.eventually(|| is_ready(&c, "hen"), ["False", "Cycle"]);
    c.eventually(|| c.shares(&["sound"]), [2.0]);

    c.queue("egg", "parent: root");
    c.eventually(
        || ["hen", "egg"].map(|queue| c.condition(queue, "Ready")["status"].clone()),
        ["True"; 2],
    );
    assert_eq!(c.condition("egg", "Ready")["observedGeneration"], 2);
}

#[test]
fn objects_that_do_not_decode_harm_only_themselves() {
    let c = Cluster::fresh();
    // As if they had been stored under some other version of the CRDs.
    for plural in ["queues", "applications"] {
        let path = format!("{CRDS}/{plural}.fairq.dev");
        let mut versions = c.get(&path)["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        c.patch(&path, json!({"spec": {"versions": versions}}));
    }
    let odd = |kind, spec| json!({"apiVersion": "fairq.dev/v1alpha1", "kind": kind, "metadata": {"name": "odd"}, "spec": spec});
    retry(|| c.api().create(QUEUES, odd("Queue", json!({"weight": "heavy"})))).must();
    let applications = "/apis/fairq.dev/v1alpha1/namespaces/default/applications";
    retry(|| c.api().create(applications, odd("Application", json!({"requests": 7})))).must();
    c.nodes(1).create();
    c.pods("in-odd-queue", 1).queue("odd").create();
    c.pods("of-odd-application", 1).app("odd").request("worker").create();
    c.pods("sound", 2).create();
    c.start();

    c.reaches("sound: 2");
    c.waits("in-odd-queue", "QueueInvalid: 1");
    c.eventually(|| is_ready(&c, "odd"), ["False", "InvalidSpec"]);
    assert!(
        text(&c.condition("odd", "Ready")["message"]).contains("heavy"),
        "{}",
        c.condition("odd", "Ready")
    );
    c.eventually(|| c.messages("of-odd-application").concat().contains("requests"), true);

    c.queue("odd", "weight: 1");
    c.application("odd", "requests: [{name: worker}]");
    c.reaches("in-odd-queue: 1, of-odd-application: 1");
}

#[test]
fn wrong_queues_and_applications_are_refused_with_the_field_at_fault() {
    let c = Cluster::new();
    let two_sizes = "requests: [{name: map, resources: {cpu: 1}},
        {name: map, resources: {cpu: 3}, locality: {matchLabels: {zone: east}}}]";
    for (kind, spec, cause) in [
        ("Queue", "weight: -0.5", "spec.weight"),
        ("Queue", "max: {memory: plenty}", "spec.max.memory"),
        ("Queue", "guaranteed: {cpu: -4}", "spec.guaranteed.cpu"),
        ("Queue", "guaranteed: {cpu: 101%}", "spec.guaranteed.cpu"),
        ("Queue", "parent: wrong", "its own parent"),
        ("Queue", "preemption: {guaranteeAfter: tomorrow}", "spec.preemption.guaranteeAfter"),
        ("Application", two_sizes, "InvalidRequest"),
        ("Application", "gangTimeout: 2h", "spec.gangTimeout"),
        ("Application", "requests: [{name: map, minCount: -1}]", "spec.requests[0].minCount"),
    ] {
        let path = if kind == "Queue" {
            QUEUES
        } else {
            "/apis/fairq.dev/v1alpha1/namespaces/default/applications"
        };
        let object = format!(
            "{{apiVersion: fairq.dev/v1alpha1, kind: {kind}, metadata: {{name: wrong}}, spec: {{{spec}}}}}"
        );
        let error = c.api().create(path, object).expect_err(spec);
        assert!(
            status_code(&error) == Some(422) && format!("{error:#}").contains(cause),
            "{spec}: {error:#}"
        );
    }
}
