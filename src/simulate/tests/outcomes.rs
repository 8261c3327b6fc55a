//! What is simulated, and how it is told.

use super::*;
use crate::simulate::summary::{Ending, Spread};
use crate::simulate::{report, text};

fn queue(name: &str, annotations: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: fairq.dev/v1alpha1\nkind: Queue\n\
         metadata: {{name: {name}, annotations: {{{annotations}}}}}\nspec: {{{spec}}}\n"
    )
}

#[test]
fn waits_and_utilisation_are_exact_and_add_up_the_tree() {
    let jobs = with_jobs(
        "{name: a, queue: leaf, workers: [{count: 6, resources: {cpu: 1}, duration: 1m}]}",
    );
    let summary = simulate(&(jobs + &queue("top", "", "") + &queue("leaf", "", "parent: top")));
    assert_eq!((summary.ending, summary.seconds), (Ending::Finished, 120));
    for queue in ["root", "top", "leaf"].map(|name| summary.queue(name)) {
        assert_eq!((queue.started, queue.finished, queue.utilisation("cpu")), (6, 6, 75.0));
        assert_eq!(queue.wait_seconds, Some(Spread { median: 0, p95: 60, max: 60 }));
    }
    assert_eq!(summary.jobs[0].took_seconds.unwrap().max, 120);
}

#[test]
fn a_run_with_no_duration_ends_and_says_which_pods_never_ran() {
    let summary = simulate(&with_jobs(
        "{name: endless, workers: [{resources: {cpu: 1}, duration: forever}]},
         {name: huge, workers: [{count: 3, resources: {cpu: 5}, duration: 1m}]},
         {name: lost, queue: nowhere, workers: [{resources: {cpu: 1}, duration: 1m}]}",
    ));
    assert_eq!(summary.ending, Ending::Settled);
    assert_eq!(summary.stuck(), [("huge", "Unschedulable", 3), ("lost", "QueueNotFound", 1)]);
    assert!(text::describe(&summary, 80).contains("3 pods of huge in default"));
}

#[test]
fn gangs_run_whole_with_or_without_a_driver() {
    for (driver, workers) in [("", 3), ("driver: {resources: {cpu: 1}},", 2)] {
        let summary = simulate(&with_jobs(&format!(
            "{{name: gang, gang: true, repeat: 2, {driver}
               workers: [{{count: {workers}, resources: {{cpu: 1}}, duration: 1m}}]}}"
        )));
        assert_eq!(summary.jobs[0].took_seconds, Some(Spread { median: 60, p95: 120, max: 120 }));
        assert_eq!(summary.root().utilisation("cpu"), 75.0, "{driver}");
    }
}

#[test]
fn a_higher_priority_job_goes_first() {
    let summary = simulate(&with_jobs(
        "{name: low, workers: [{resources: {cpu: 4}, duration: 1m}]},
         {name: high, priority: 5, workers: [{resources: {cpu: 4}, duration: 1m}]}",
    ));
    assert_eq!([0, 1].map(|job| summary.jobs[job].took_seconds.unwrap().max), [120, 60]);
}

#[test]
fn a_queue_changes_at_its_time() {
    let jobs = with_jobs(
        "{name: a, queue: a, workers: [{count: 4, resources: {cpu: 1}, duration: forever}]}",
    );
    let later = queue("a", "simulate.fairq.dev/at: 10m", "max: {cpu: 3}");
    let summary = simulate(&(jobs + &later + &queue("a", "", "max: {cpu: 1}")));
    assert_eq!(summary.queue("a").wait_seconds, Some(Spread { median: 600, p95: 600, max: 600 }));
    assert_eq!(summary.stuck(), [("a", "QueueLimit", 1)]);
}

#[test]
fn the_pods_of_a_node_that_leaves_start_over_elsewhere() {
    let summary = simulate(
        "kind: Scenario
spec:
  nodes: [{resources: {cpu: 2}, until: 5m}, {resources: {cpu: 1}, at: 6m}]
  jobs: [{name: a, workers: [{resources: {cpu: 1}, duration: 10m}]}]",
    );
    assert_eq!((summary.root().started, summary.root().finished, summary.seconds), (2, 1, 16 * 60));
}

#[test]
fn node_manifests_keep_their_labels_taints_and_conditions() {
    let node = |name: &str, rest: &str| {
        format!(
            "---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {{disk: ssd}}}}\n{rest}\n"
        )
    };
    let text = with_jobs(
        "{name: a, workers: [{count: 9, resources: {cpu: 1}, duration: forever, nodeSelector: {disk: ssd}}]},
         {name: b, at: 1s, workers: [{count: 9, resources: {cpu: 1}, duration: forever,
                              nodeSelector: {kubernetes.io/hostname: tainted}, tolerations: [{operator: Exists}]}]}",
    ) + &node("plain", "status: {capacity: {cpu: 2}}")
        + &node("tainted", "spec: {taints: [{key: k, effect: NoSchedule}]}\nstatus: {allocatable: {cpu: 3900m}}")
        + &node("down", "status: {allocatable: {cpu: '8'}, conditions: [{type: Ready, status: 'False'}]}");
    let summary = simulate(&text);
    assert_eq!(summary.nodes, 3);
    assert_eq!(summary.stuck(), [("a", "Unschedulable", 7), ("b", "Unschedulable", 6)]);
}

#[test]
fn names_stay_text_in_the_page_and_the_terminal() {
    let name = r#""</svg><b x='\e[2J""#;
    let (summary, history) = play(
        &format!(
            "kind: Scenario
metadata: {{name: {name}}}
spec:
  description: {name}
  duration: 5m
  nodes: [{{resources: {{cpu: 1, {name}: 1}}}}]
  jobs:
    - {{name: {name}, repeat: 9, workers: [{{resources: {{{name}: 1}}, duration: 1m}}]}}
    - {{name: lost, queue: {name}, workers: [{{resources: {{cpu: 1}}, duration: 1m}}]}}"
        ),
        None,
    );
    let page = report::page(&summary, &history);
    assert!(
        page.contains(r"&lt;/svg&gt;&lt;b x='\u{1b}[2J") && !page.to_lowercase().contains("<b x")
    );
    assert!(!text::describe(&summary, 80).contains("\x1b[2J"));
}

#[test]
fn the_page_charts_share_against_allocation_and_loads_nothing() {
    let jobs = with_jobs("{name: a, workers: [{count: 6, resources: {cpu: 1}, duration: 1m}]}");
    let (summary, history) = play(&jobs, None);
    let page = report::page(&summary, &history);
    assert!(page.contains(r#"data-label="Allocated" data-kind="amount" d="M0 4H60V2H120V0H0Z""#));
    assert!(page.contains(r#"data-label="Fair share" data-kind="amount" d="M0 4H60V2H120""#));
    assert!(["href", "src=", "url(", "://"].iter().all(|link| !page.contains(link)));
}
