//! Applications, users, admission and gangs.

use fairq_e2e::*;

use crate::commands::comes_to_say;

const DRIVER_AND_THREE_WORKERS: &str = "requests: [{name: driver, role: Driver, minCount: 1}, {name: worker, minCount: 3, resources: {cpu: 2}}]";

fn status(c: &Cluster, application: &str) -> Value {
    c.get(&application_path(application))["status"].take()
}

#[test]
fn users_held_at_the_driver_limit_do_not_shrink_the_shares_of_the_others() {
    let c = Cluster::new();
    c.nodes(1).cpu(20).create();
    c.queue("default", "maxDriverPercent: 10, users: {minPercent: 20}");
    for user in ["a", "b"] {
        c.pods("driver", 1).app("query").driver().namespace(user).on("n0").create();
        c.pods(user, 12).app("query").namespace(user).create();
    }
    for user in ["c", "d", "e"] {
        c.pods("held", 1).app("query").driver().namespace(user).create();
    }
    c.start();
    c.settles("a: 9, b: 9, held: 0");
    c.waits("held", "DriverLimit: 3");
    c.eventually(|| c.status("default")["activeUsers"].clone(), 2);
}

#[test]
fn an_application_stays_admitted_across_a_restart_and_the_next_waits_for_it() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.queue("serial", "maxApplications: 1");
    let fairq = c.start();
    c.pods("first", 1).queue("serial").create();
    c.reaches("first: 1");
    c.application("second", "queue: serial, priority: 9");
    c.acknowledges(&application_path("second"));
    c.pods("second", 2).create();
    c.waits("second", "ApplicationLimit: 2");
    c.eventually(|| status(&c, "second")["phase"].clone(), "Pending");
    let listed = || c.kubectl(&["get", "fqapp"]).success().must();
    comes_to_say(&c, listed, &["serial", "ApplicationLimit"]);

    fairq.kill();
    c.pods("first", 2).queue("serial").create();
    c.start();
    c.settles("first: 3, second: 0");
    c.finish("first", 3);
    c.reaches("second: 2");
    c.eventually(|| status(&c, "second")["phase"].clone(), "Running");
}

#[test]
fn users_are_namespaces_unless_the_namespace_is_trusted_to_name_them() {
    let c = Cluster::new();
    c.nodes(1).cpu(20).create();
    c.queue("default", "users: {max: {cpu: 3}}");
    c.namespace("portal", "fairq.dev/named-users: 'true'");
    for namespace in ["portal", "tenant"] {
        for user in ["one", "two"] {
            c.pods(namespace, 4)
                .app(user)
                .namespace(namespace)
                .annotation("fairq.dev/user", user)
                .create();
        }
    }
    c.start();
    c.settles("portal: 6, tenant: 3");
    c.waits("tenant", "UserLimit: 5");
    let bound = c.group("portal").into_iter().find(|pod| node_of(pod).is_some()).unwrap();
    assert_eq!(bound["metadata"]["annotations"]["fairq.dev/bound-user"], "user:one");
}

#[test]
fn requests_keep_their_sizes_go_by_priority_and_show_in_the_status() {
    let c = Cluster::new();
    c.nodes(1).cpu(9).create();
    c.start();
    c.pods("early", 1).app("mixed").request("narrow").create();
    c.waits("early", "ApplicationNotFound: 1");
    c.delete(&pod_path(&c.group("early")[0]));

    for (request, count, cpu) in [("spare", 2, 1), ("wide", 2, 6), ("narrow", 3, 1)] {
        c.pods(request, count).cpu(cpu).app("mixed").request(request).create();
    }
    c.waits("narrow", "ApplicationNotFound: 3");
    c.application(
        "mixed",
        "requests: [{name: wide, priority: 2}, {name: narrow, priority: 2}, {name: spare}]",
    );
    c.settles("wide: 1, narrow: 3, spare: 0");
    let counts =
        |request: &Value| ["running", "waiting"].map(|count| request[count].as_u64().unwrap_or(0));
    c.eventually(
        || items(&status(&c, "mixed")["requests"]).iter().map(counts).collect::<Vec<_>>(),
        [[1, 1], [3, 0], [0, 2]],
    );
    let status = status(&c, "mixed");
    assert_eq!(
        [&status["queue"], &status["user"], &status["allocated"]["cpu"]],
        ["default", "default", "9"]
    );
}

#[test]
fn a_request_waits_for_its_locality_and_then_goes_anywhere() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.nodes(1).cpu(2).label("rack", "r7").create();
    let requests = |wait| {
        format!(
            "requests: [{{name: scan, locality: {{matchLabels: {{rack: r7}}, relaxAfter: {wait}}}}}]"
        )
    };
    c.application("scan", requests("30m"));
    c.pods("scan", 3).request("scan").create();
    c.start();
    c.stays(|| c.placed("scan"), ["n1", "n1"]);

    c.application("scan", requests("2s"));
    c.reaches("scan: 3");
    c.pods("scan", 1).request("scan").create();
    c.eventually(|| c.placed("scan"), ["n0", "n0", "n1", "n1"]);
}

#[test]
fn a_gang_starts_whole_and_one_that_cannot_says_why_and_blocks_nobody() {
    let c = Cluster::new();
    c.nodes(2).gpu(3).create();
    c.queue("small", "max: {cpu: 2}");
    c.start();
    c.pods("over-cap", 3).gang(3).queue("small").create();
    c.pods("garbled", 1).annotation("fairq.dev/min-members", "several").create();
    c.pods("first", 3).gpu(1).gang(4).create();
    c.waits("over-cap", "QueueLimit: 3");
    c.eventually(|| c.messages("garbled").concat().contains("fairq.dev/min-members"), true);
    c.waits("first", "GangIncomplete: 3");

    c.pods("first", 1).gpu(1).gang(4).create();
    c.reaches("first: 4");
    c.pods("second", 4).gpu(1).gang(4).create();
    c.pods("single", 1).queue("small").create();
    c.waits("second", "Unschedulable: 4");
    c.settles("second: 0, single: 1, over-cap: 0, garbled: 0");
    c.finish("first", 2);
    c.reaches("second: 4");
}

#[test]
fn room_held_for_absent_workers_survives_a_restart() {
    let c = Cluster::new();
    c.nodes(1).cpu(10).create();
    c.application("etl", DRIVER_AND_THREE_WORKERS);
    c.pods("driver", 1).app("etl").request("driver").create();
    let fairq = c.start();
    c.eventually(|| status(&c, "etl")["held"].clone(), 3);
    c.reaches("driver: 1");

    fairq.kill();
    c.pods("rival", 8).namespace("blue").create();
    c.start();
    c.settles("rival: 3");
    c.pods("worker", 3).cpu(2).app("etl").request("worker").create();
    c.settles("worker: 3, rival: 3");
}

#[test]
fn held_room_is_given_up_at_the_gang_timeout() {
    let c = Cluster::new();
    c.nodes(1).cpu(10).create();
    c.application("etl", format!("gangTimeout: 4s, {DRIVER_AND_THREE_WORKERS}"));
    c.start();
    c.pods("driver", 1).app("etl").request("driver").create();
    c.reaches("driver: 1");
    c.pods("rival", 9).namespace("blue").create();
    c.settles("driver: 1, rival: 9");
}

#[test]
fn editing_or_deleting_an_application_under_its_pods_kills_and_leaks_nothing() {
    let c = Cluster::new();
    c.nodes(1).cpu(10).create();
    c.queues(&["before", "after"], "");
    c.application("etl", format!("queue: before, {DRIVER_AND_THREE_WORKERS}"));
    c.pods("driver", 1).app("etl").request("driver").create();
    c.pods("worker", 1).cpu(2).app("etl").request("worker").create();
    c.start();
    c.reaches("driver: 1, worker: 1");
    c.eventually(|| c.amount("before", "allocated", "cpu"), 7.0);

    c.application(
        "etl",
        "queue: after, requests: [{name: renamed, minCount: 4, resources: {cpu: 1}}]",
    );
    c.eventually(|| status(&c, "etl")["observedGeneration"].clone(), 2);
    c.delete(&application_path("etl"));
    c.eventually(
        || ["before", "after"].map(|queue| c.amount(queue, "allocated", "cpu")),
        [3.0, 0.0],
    );
    c.pods("rival", 10).create();
    c.settles("driver: 1, worker: 1, rival: 7");

    c.finish("driver", 1);
    c.finish("worker", 1);
    c.reaches("rival: 10");
    c.eventually(|| c.status("before")["activity"].clone(), "Empty");
}

#[test]
fn pod_groups_are_honoured_when_their_crd_is_installed_later() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.start();
    let crd = "
        metadata:
          name: podgroups.scheduling.x-k8s.io
          annotations: {api-approved.kubernetes.io: 'unapproved, for a test'}
        spec:
          group: scheduling.x-k8s.io
          scope: Namespaced
          names: {kind: PodGroup, plural: podgroups}
          versions:
            - name: v1alpha1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    c.create(CRDS, crd);
    let group = "apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: ring}, spec: {minMember: 3}";
    retry(|| {
        c.api().create("/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups", group)
    })
    .must();

    let members = |count| {
        c.pods("ring", count).no_app().label("scheduling.x-k8s.io/pod-group", "ring").create()
    };
    members(2);
    c.waits("ring", "GangIncomplete: 2");
    c.settles("ring: 0");
    members(1);
    c.reaches("ring: 3");
}

/// Stands in for an autoscaler: adds nodes of 4 CPUs until the Unschedulable pods would fit.
fn scale_up(c: &Cluster, group: &str) {
    // In this order, so that a pod that is bound between the two reads is not counted twice.
    let busy = c.list(PODS).iter().filter_map(node_of).count();
    let needed = c.reasons(group).get("Unschedulable").copied().unwrap_or(0);
    c.nodes((needed + busy).saturating_sub(c.list(NODES).len())).cpu(4).create();
}

#[test]
fn an_autoscaler_starts_a_gang_from_zero_nodes_and_buys_none_for_pods_over_a_limit() {
    let c = Cluster::new();
    c.queue("capped", "max: {cpu: 4}");
    c.pods("gang", 3).cpu(4).gang(3).create();
    c.start();
    let scale = |group: &str| {
        scale_up(&c, group);
        (c.placed(group).len(), c.list(NODES).len())
    };
    c.eventually(|| scale("gang"), (3, 3));
    c.pods("capped", 3).cpu(4).queue("capped").create();
    c.stays(|| scale("capped"), (1, 4));
    c.waits("capped", "QueueLimit: 2");
}

#[test]
fn an_autoscaler_starts_a_gang_from_zero_nodes_under_a_percentage_cap() {
    let c = Cluster::new();
    c.queue("capped", "max: {cpu: 100%}");
    c.pods("gang", 3).cpu(4).gang(3).queue("capped").create();
    c.start();
    c.waits("gang", "Unschedulable: 3");
    let scale = || {
        scale_up(&c, "gang");
        c.placed("gang").len()
    };
    c.eventually(scale, 3);
}
