//! The shipped examples do what they say.

use super::*;
use crate::simulate::summary::Ending;

fn example(name: &str) -> String {
    let directory = env!("CARGO_MANIFEST_DIR");
    std::fs::read_to_string(format!("{directory}/examples/simulate/{name}.yaml")).unwrap()
}

fn at_minute(name: &str, minute: u64) -> Summary {
    play(&example(name), Some(Duration::from_secs(minute * 60))).0
}

#[test]
fn a_newcomer_gets_half_beside_idle_shells_and_a_shell_that_wakes_is_served() {
    let queues = ["idle", "waking", "incumbent", "newcomer"];
    assert_eq!(at_minute("yarn-6960", 14).running(queues), [1, 1, 60, 0]);
    let settled = at_minute("yarn-6960", 20);
    assert_eq!(settled.running(queues), [1, 1, 30, 30]);
    assert_eq!(queues.map(|name| settled.queue(name).evicted), [0, 0, 30, 0]);
    let newcomer = settled.queue("newcomer");
    assert_eq!(newcomer.wait_seconds.unwrap().max, 330);
    assert!((300..=330).contains(&newcomer.starved_seconds.total));
    assert_eq!(at_minute("yarn-6960", 35).running(queues), [1, 11, 25, 25]);
    let whole = simulate(&example("yarn-6960"));
    assert_eq!(whole.running(queues), [1, 1, 30, 30]);
    assert_eq!(queues.map(|name| whole.queue(name).evicted), [0, 0, 35, 5]);
}

#[test]
fn asking_for_less_does_not_cost_a_turn() {
    assert_eq!(at_minute("yarn-6299", 4).running(["modest", "greedy", "other"]), [4, 7, 13]);
    assert_eq!(simulate(&example("yarn-6299")).running(["modest", "greedy", "other"]), [5, 7, 12]);
}

#[test]
fn capacities_and_application_limits_add_up() {
    let summary = simulate(&example("yarn-11507"));
    let leaves = ["a", "b1", "b2"].map(|name| &summary.queue(name).report);
    assert_eq!(leaves.map(|leaf| leaf.capacity_percent), [25.0, 18.75, 56.25]);
    assert_eq!(leaves.map(|leaf| leaf.max_applications.unwrap()), [2500, 1875, 5625]);
    assert_eq!(summary.running(["a", "b1", "b2"]), [8, 6, 2]);
}

#[test]
fn users_who_are_held_back_do_not_shrink_the_others() {
    let summary = simulate(&example("yarn-4606"));
    assert_eq!(
        (summary.queue("shared").running, summary.queue("shared").report.active_users),
        (16, 2)
    );
    let stuck = summary.stuck();
    assert_eq!(
        stuck.iter().map(|group| (group.0, group.2)).collect::<Vec<_>>()[..2],
        [("first", 7), ("second", 7)]
    );
    assert_eq!(stuck[2..], [("fourth", "DriverLimit", 1), ("third", "DriverLimit", 1)]);
    let later = at_minute("yarn-4606", 30);
    assert_eq!(
        (later.ending, later.root().finished, later.root().evicted),
        (Ending::Finished, 60, 0)
    );
}

#[test]
fn two_sizes_at_one_priority_keep_their_sizes() {
    let summary = simulate(&example("yarn-664"));
    assert_eq!((summary.root().running, summary.root().utilisation("memory")), (4, 100.0));
    assert_eq!(summary.stuck(), [("mixed", "Unschedulable", 1)]);
    assert_eq!(at_minute("yarn-664", 15).root().finished, 5);
}

#[test]
fn the_same_seed_gives_the_same_result_and_another_does_not() {
    let json = |text: &str| {
        serde_json::to_string(&play(text, Some(Duration::from_secs(2 * 3600))).0.queues).unwrap()
    };
    let teams = example("teams");
    assert_eq!(json(&teams), json(&teams));
    assert_ne!(json(&teams), json(&format!("{teams}---\nkind: Scenario\nspec: {{seed: 1}}")));
}

#[test]
fn the_day_brings_a_million_pods_within_its_time() {
    let scenario = read(&example("day"), None).unwrap();
    let pods: f64 =
        scenario.jobs.iter().map(|job| job.expected_pods(scenario.duration).ok().unwrap()).sum();
    assert_eq!(pods, 1e6);
}
