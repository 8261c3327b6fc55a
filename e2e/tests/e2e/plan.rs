//! `plan`, against what `kubectl apply` and the scheduler then really do.

use std::collections::BTreeSet;

use fairq_e2e::*;

use crate::commands::{Tenant, assert_fails, assert_says, parsed};

const QUEUES: &str = "/apis/fairq.dev/v1alpha1/queues";

fn file(c: &Cluster, queues: &[(&str, &str)]) -> String {
    let document = |(name, spec): &(&str, &str)| {
        let head = "apiVersion: fairq.dev/v1alpha1\nkind: Queue";
        format!("---\n{head}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
    };
    let path = c.dir().join("queues.yaml");
    std::fs::write(&path, queues.iter().map(document).collect::<String>()).must();
    path.display().to_string()
}

fn names(c: &Cluster) -> BTreeSet<String> {
    let pods = ["a", "b", "c"].into_iter().flat_map(|group| c.group(group));
    pods.map(|pod| text(&pod["metadata"]["name"]).to_owned()).collect()
}

fn specs(c: &Cluster) -> Vec<Value> {
    c.list(QUEUES).into_iter().map(|q| json!([q["metadata"]["name"], q["spec"]])).collect()
}

#[test]
fn the_shares_and_evictions_that_it_predicts_follow_the_apply() {
    let c = Cluster::new();
    c.nodes(3).cpu(4).label("tier", "batch").create();
    // Only a plan that knows the scheduler's flags leaves this node out.
    c.nodes(1).cpu(64).create();
    c.preempt_after("1s");
    let before = file(&c, &[("a", "weight: 2"), ("b", ""), ("c", "max: {cpu: 0}")]);
    c.kubectl(&["apply", "-f", &before]).success().must();
    c.pods("a", 6).queue("c").create().iter().for_each(|pod| {
        // These use up names, so that `a-10` is listed before `a-7` though it comes after.
        c.delete(&format!("/api/v1/namespaces/default/pods/{pod}"));
    });
    // The scheduler sees the pods in the order of their arrival, which the plan's list does not show.
    let fairq = c.start_with(&["--node-selector=tier=batch"]);
    for (group, count) in [("a", 8), ("b", 12), ("a", 4), ("c", 2)] {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": group, "uid": group, "controller": true});
        c.pods(group, count).queue(group).metadata(json!({"ownerReferences": [owner]})).create();
        c.reaches("a: 8");
    }
    c.settles("a: 8, b: 4, c: 0");
    c.publishes_flags();
    c.until("fairq to make the default queue", || c.status("default").as_object().map(drop));

    let after = file(&c, &[("a", ""), ("b", "weight: 4"), ("c", "guaranteed: {cpu: 2}")]);
    let (pods, stored) = (names(&c), specs(&c));
    let plan = parsed(c.cli(&["plan", "-f", &after, "-o", "json"]));
    let shown = c.cli(&["plan", "-f", &after]).success().must();
    for words in
        ["~ a: weight 2 → unset", "a 8 → 2 8 → 2", "b 4 → 8 4 → 8", "6 pods would be evicted"]
    {
        assert_says(&shown, words);
    }
    assert_eq!((names(&c), specs(&c)), (pods.clone(), stored));

    // kubectl changes one queue at a time, and the shares in between must not outlast the timeout.
    fairq.signal("STOP");
    c.kubectl(&["apply", "-f", &after]).success().must();
    fairq.signal("CONT");
    c.settles_evicting("a: 2, b: 8, c: 2", "a: 6");
    let predicted = items(&plan["evictions"]).iter().map(|e| text(&e["pod"]).to_owned());
    assert_eq!(predicted.collect::<BTreeSet<_>>(), &pods - &names(&c));
    for queue in items(&plan["queues"]) {
        let figures = |status: &Value| {
            ["fairShare", "allocated", "demand", "capacity", "guaranteed"]
                .map(|f| status[f].clone())
        };
        c.eventually(|| figures(&c.status(text(&queue["name"]))), figures(&queue["after"]));
    }
    assert_says(&c.cli(&["plan", "-f", &after]).success().must(), "No queue would change.");
}

#[test]
fn it_merges_a_file_with_the_live_queues_as_kubectl_does() {
    let c = Cluster::new();
    let first = "weight: 2, max: {cpu: 4}, users: {maxApplications: 2}";
    c.kubectl(&["apply", "-f", &file(&c, &[("a", first), ("old", "")])]).success().must();
    c.queue("a", "max: {memory: 1Gi}, users: {minPercent: 10}, maxApplications: 3, state: Closed");
    c.queue("child", "parent: old");
    let second = file(&c, &[("a", "max: {pods: 9}, state: null"), ("child", "")]);
    let plan = parsed(c.cli(&["plan", "-f", &second, "-o", "json"]));
    let mut predicted = c.get(&format!("{QUEUES}/a"))["spec"].clone();
    for change in items(&plan["changes"][0]["fields"]) {
        let field = text(&change["field"]).split('.').fold(&mut predicted, |at, key| &mut at[key]);
        *field = change["after"].clone();
    }
    let pruned = c.cli(&["plan", "--prune", "-f", &second]).success().must();
    for words in ["- old: deleted", "child would not be ready", "Queue child keeps parent"] {
        assert_says(&pruned, words);
    }

    c.kubectl(&["apply", "-f", &second]).success().must();
    let stored = &c.get(&format!("{QUEUES}/a"))["spec"];
    assert_eq!(stored, &json!({"max": {"memory": "1Gi", "pods": 9}, "maxApplications": 3}));
    let fields = ["/weight", "/state", "/max/cpu", "/max/memory", "/max/pods", "/maxApplications"];
    for field in fields.into_iter().chain(["/users/minPercent", "/users/maxApplications"]) {
        assert_eq!(
            predicted.pointer(field).filter(|v| !v.is_null()),
            stored.pointer(field),
            "{field}"
        );
    }
}

#[test]
fn a_wrong_file_or_too_few_rights_give_no_plan() {
    let c = Cluster::new();
    let plan = |path: &str| c.cli(&["plan", "--prune", "-f", path]);
    assert_fails(plan(&file(&c, &[("a", ""), ("b", "wieght: 2")])), 1, "queues.yaml:10:8: Queue b");
    assert_fails(plan(&file(&c, &[])), 1, "holds no Queue");
    assert_fails(plan("absent.yaml"), 1, "absent.yaml");
    let tenant = Tenant::of(&c, "red");
    let valid = file(&c, &[("a", "")]);
    assert_fails(tenant.cli(&["plan", "-f", &valid]), 1, "you may not list its namespaces, nodes");
}
