//! Wrong and absurd files are refused, with the place and the cause.

use super::*;

const PODS: &str = "resources: {cpu: 1}, duration: 1m";

fn refusal(text: &str) -> String {
    read(text, None).err().map_or_else(|| format!("accepted {text}"), |error| error.to_string())
}

#[test]
fn a_wrong_job_is_refused_at_its_field() {
    for (job, expected) in [
        ("qeue: a, workers: [{PODS}]", "unknown field `qeue`"),
        ("queue: [], workers: [{PODS}]", "jobs[0].queue: expected a name"),
        ("", "needs `workers`"),
        ("workers: [{resources: {cpu: 1}}]", "workers[0].duration: is required"),
        ("workers: [{duration: 1m}]", "workers[0].resources: is required"),
        ("workers: [{resources: {cpu: lots}, duration: 1m}]", "resources.cpu"),
        ("workers: [{resources: {cpu: 1}, duration: 300}]", "duration: must be a duration"),
        ("workers: [{resources: {cpu: 1}, duration: {min: 2m, max: 1m}}]", "`min` is above `max`"),
        ("workers: [{resources: {cpu: 1}, duration: {average: 2m}}]", "unknown field `average`"),
        ("workers: [{PODS, count: -1}]", "count: expected a whole number"),
        ("workers: [{PODS, after: 1m}]", "workers[0].after"),
        ("workers: [{PODS, request: r}]", "names no `application`"),
        ("workers: [{PODS, tolerations: [{operater: Exists}]}]", "unknown field `operater`"),
        ("application: absent, workers: [{PODS}]", "no Application"),
        ("driver: {PODS, count: 2}", "driver.count"),
        ("every: 1m, workers: [{PODS}]", "every: never ends"),
        ("every: 0s, until: 1h, workers: [{PODS}]", "longer than zero"),
        ("at: 99999h, workers: [{PODS}]", "at: is past the limit of 366d"),
        ("workers: [{PODS, count: 1000000000000}]", "at once; the limit"),
        ("repeat: 3000000, workers: [{PODS}]", "at once; the limit"),
        ("repeat: 1000000000000, every: 1s, workers: [{PODS, count: 0}]", "the limit is 20000000"),
        ("every: 1ms, until: 1000h, workers: [{PODS}]", "the limit is 20000000"),
        ("workers: [{PODS}]}, {name: a, workers: [{PODS}]", "jobs[1].name: another job"),
    ] {
        let message = refusal(&with_jobs(&format!("{{name: a, {}}}", job.replace("PODS", PODS))));
        assert!(message.starts_with("test.yaml:4:") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_wrong_cluster_is_refused() {
    for (text, expected) in [
        ("kind: Scenario\nspec: {}", "describe no nodes"),
        ("kind: Pod", "expected Scenario, Queue"),
        ("kind: Scenario\nspec: {duration: 0s}", "at least 1s"),
        (
            "kind: Scenario\nspec: {nodes: [{count: 4000000000, resources: {}}]}",
            "the limit is 100000",
        ),
        ("kind: Scenario\nspec: {nodes: [{resources: {}, at: 2m, until: 1m}]}", "after `at`"),
        (
            "kind: Scenario\nspec: {nodes: [{resources: {}, taints: [{key: a}]}]}",
            "needs an `effect`",
        ),
        ("kind: Node\nmetadata: {name: a}", "needs `status.allocatable`"),
        (
            "kind: Namespace\nmetadata: {name: a, annotations: {simulate.fairq.dev/when: 1m}}",
            "unknown annotation",
        ),
    ] {
        let message = refusal(text);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_report_never_overwrites_a_manifest() {
    let error = crate::simulate::check_destination("queues.yaml".as_ref(), &[]).unwrap_err();
    assert!(error.to_string().contains("name a page"));
}
