//! Preemption, holds and starvation.

use fairq_e2e::*;

const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

/// One node, and the queues `old` and `new`, which preempt after a second.
fn contested(cpus: u32) -> Cluster {
    let c = Cluster::new();
    c.nodes(1).cpu(cpus).create();
    c.queues(&["old", "new"], "");
    c.preempt_after("1s");
    c
}

fn starved_because(c: &Cluster, queue: &str) -> Option<String> {
    let starved = c.condition(queue, "Starved");
    (starved["status"] == "True").then(|| text(&starved["reason"]).to_owned())
}

#[track_caller]
fn starves(c: &Cluster, queue: &str, reason: &str) {
    c.eventually(|| starved_because(c, queue), Some(reason.to_owned()));
}

fn protect(c: &Cluster, budget: &str, group: &str, min_available: u32) {
    let spec =
        json!({"minAvailable": min_available, "selector": {"matchLabels": {"group": group}}});
    c.create(BUDGETS, json!({"metadata": {"name": budget}, "spec": spec}));
}

#[test]
fn victims_are_told_why_and_workers_go_before_their_driver() {
    let c = contested(6);
    c.pods("worker", 5).queue("old").app("etl").on("n0").create();
    c.pods("driver", 1).queue("old").app("etl").driver().on("n0").create();
    c.pods("new", 6).queue("new").create();
    let fairq = c.start();
    c.settles_evicting("driver: 1, worker: 2, new: 3", "worker: 3");

    c.eventually(|| c.events("Preempted").len(), 3);
    let event = &c.events("Preempted")[0];
    assert!(text(&event["involvedObject"]["name"]).starts_with("worker-"), "{event}");
    assert!(
        ["new", "fair share"].iter().all(|part| text(&event["message"]).contains(part)),
        "{event}"
    );
    c.eventually(
        || fairq.metric("fairq_preemptions_total", "queue: old, reason: fair_share"),
        Some(3.0),
    );
    c.eventually(|| starved_because(&c, "new"), None);
}

#[test]
fn freed_room_is_kept_for_the_preemptor_and_counted_after_a_restart() {
    let c = contested(4);
    c.nodes(1).cpu(4).create();
    c.queue("new", "guaranteed: {cpu: 4}");
    c.queue("old", "preemption: {maxGracePeriod: 4m}");
    for node in ["n0", "n1"] {
        c.pods("quick", 1).cpu(2).queue("old").on(node).create();
        c.pods("slow", 1)
            .cpu(2)
            .queue("old")
            .spec("terminationGracePeriodSeconds: 900")
            .exit_seconds(900)
            .on(node)
            .create();
    }
    c.pods("new", 1).cpu(4).queue("new").create();
    let fairq = c.start();
    let victim = c.until("a slow victim", || {
        c.list(PODS).into_iter().find(|pod| group_of(pod) == "slow" && is_deleting(pod))
    });
    assert_eq!(c.group("new")[0]["status"]["nominatedNodeName"], victim["spec"]["nodeName"]);
    assert_eq!(victim["metadata"]["deletionGracePeriodSeconds"], 240);
    starves(&c, "new", "VictimsTerminating");
    c.eventually(|| c.evicted().len(), 2);

    fairq.kill();
    c.start();
    c.settles_evicting("quick: 1, slow: 1, new: 0", "quick: 1, slow: 1");
    c.delete(&format!("{}?gracePeriodSeconds=0", pod_path(&victim)));
    c.settles_evicting("quick: 1, slow: 1, new: 1", "quick: 1, slow: 1");
}

#[test]
fn a_disruption_budget_is_spent_no_further_than_it_allows() {
    let c = contested(6);
    c.controllers(&["disruption"]);
    c.pods("plain", 1).queue("old").app("store").on("n0").create();
    c.pods("guarded", 5).queue("old").app("store").on("n0").create();
    protect(&c, "quorum", "guarded", 4);
    c.eventually(|| c.get(&format!("{BUDGETS}/quorum"))["status"]["disruptionsAllowed"].clone(), 1);
    c.pods("new", 3).queue("new").create();
    c.start();
    c.settles_evicting("guarded: 4, new: 2", "guarded: 1, plain: 1");
    starves(&c, "new", "DisruptionBudget");

    c.delete(&format!("{BUDGETS}/quorum"));
    c.settles_evicting("guarded: 3, new: 3", "guarded: 2, plain: 1");
}

#[test]
fn a_refused_eviction_is_not_retried_in_a_loop_and_leads_to_another_victim() {
    let c = contested(2);
    let policy = r#"
        metadata: {name: keep}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]
          validations: [{expression: "!request.name.startsWith('kept')"}]"#;
    c.create("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", policy);
    let binding = "metadata: {name: keep}, spec: {policyName: keep, validationActions: [Deny]}";
    c.create("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", binding);
    c.create("/apis/scheduling.k8s.io/v1/priorityclasses", "metadata: {name: low}, value: -5");
    // Its low priority makes it the first choice.
    c.pods("kept", 1).queue("old").spec("priorityClassName: low").on("n0").create();
    c.pods("other", 1).queue("old").on("n0").create();
    let trial = "apiVersion: policy/v1, kind: Eviction, metadata: {name: kept-1}";
    c.eventually(
        || {
            c.api()
                .create(&format!("{}/kept-1/eviction?dryRun=All", pods_in("default")), trial)
                .is_err()
        },
        true,
    );

    c.pods("new", 1).queue("new").create();
    let fairq = c.start();
    c.settles_evicting("kept: 1, new: 1", "other: 1");
    assert_eq!(fairq.metric("fairq_evictions_refused_total", ""), Some(1.0));
}

#[test]
fn off_and_dry_run_evict_nobody_and_starvation_is_still_measured() {
    let c = contested(4);
    c.queue("new", "guaranteed: {cpu: 2}, preemption: {enabled: true}");
    c.pods("old", 4).queue("old").on("n0").create();
    c.pods("new", 4).queue("new").create();
    let starved_seconds =
        |fairq: &Fairq| fairq.metric("fairq_queue_starved_seconds", "queue: new, below: guarantee");

    let fairq = c.start_with(&["--preemption=off"]);
    starves(&c, "new", "PreemptionDisabled");
    c.eventually(|| starved_seconds(&fairq) > Some(2.0), true);
    fairq.kill();

    let fairq = c.start_with(&["--preemption=dry-run"]);
    c.eventually(
        || fairq.metric("fairq_dry_run_preemptions_total", "queue: old") >= Some(1.0),
        true,
    );
    c.settles("old: 4, new: 0");
    assert!(c.group("new").iter().all(|pod| pod["status"]["nominatedNodeName"].is_null()));

    c.finish("old", 2);
    c.reaches("new: 2");
    c.eventually(|| starved_seconds(&fairq), Some(0.0));
}

#[test]
fn a_gang_evicts_nobody_until_all_of_it_can_be_placed() {
    let c = contested(4);
    c.nodes(1).cpu(4).create();
    c.queue("new", "guaranteed: {cpu: 6}");
    c.queue("sheltered", "preemption: {preemptible: false}");
    c.pods("old", 4).queue("old").on("n0").create();
    c.pods("sheltered", 4).queue("sheltered").on("n1").create();
    c.pods("gang", 2).cpu(3).gang(2).queue("new").create();
    c.start();
    starves(&c, "new", "NoVictims");
    c.settles("gang: 0, old: 4, sheltered: 4");

    c.queue("sheltered", "preemption: {preemptible: true}");
    c.settles_evicting("gang: 2, old: 1, sheltered: 1", "old: 3, sheltered: 3");
}

#[test]
fn users_even_out_and_a_users_priorities_act_only_on_that_user() {
    let c = contested(6);
    let classes = "/apis/scheduling.k8s.io/v1/priorityclasses";
    c.create(classes, "metadata: {name: urgent}, value: 100");
    c.create(classes, "metadata: {name: polite}, value: 100, preemptionPolicy: Never");
    c.pods("red", 6).namespace("red").on("n0").create();
    c.pods("blue", 4).namespace("blue").create();
    let fairq = c.start();
    c.reaches("red: 3, blue: 3");

    c.pods("polite", 1).namespace("blue").spec("priorityClassName: polite").create();
    c.waits("polite", "Unschedulable: 1");
    c.settles_evicting("polite: 0", "red: 3");
    c.delete(&pod_path(&c.group("polite")[0]));

    c.pods("urgent", 2).namespace("blue").spec("priorityClassName: urgent").create();
    c.settles_evicting("urgent: 2, blue: 1, red: 3", "red: 3, blue: 2");
    c.eventually(|| fairq.metric("fairq_preemptions_total", "reason: priority"), Some(2.0));
}

#[test]
fn room_is_held_for_a_pod_too_large_to_preempt() {
    let c = contested(8);
    c.pods("small", 8).queue("old").on("n0").create();
    c.pods("small", 12).queue("old").create();
    c.pods("large", 1).cpu(5).queue("new").create();
    c.start();
    c.waits("large", "Unschedulable: 1");
    c.settles("small: 8, large: 0");
    // Until the hold begins, a small pod takes the place of each that finishes.
    c.until("the large pod to be bound", || {
        c.finish("small", 1);
        // The next finishes only once fairq has acted on this one.
        c.eventually(|| c.amount("old", "demand", "cpu"), c.group("small").len() as f64);
        c.placed("large").pop()
    });
    c.settles("small: 3, large: 1");
    assert!(c.group("small").len() > 3, "the small pods ran out before the large one started");
}
