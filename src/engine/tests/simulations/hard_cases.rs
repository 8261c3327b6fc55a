//! Scenarios that random seeds reach only rarely. Each must keep every property.

use fairq_engine::world::{Exit, Replacement};
use fairq_engine::*;

use crate::run::{Outcome, play};
use crate::scenario::*;

const OVERSTAYS: Exit = Exit::Overstays(std::time::Duration::from_secs(90));

fn cores(count: Amount) -> Size {
    [count, 0, 0, 1]
}

fn units(resource: usize, count: Amount) -> Bounds {
    vec![(resource, Bound::Units(count))]
}

fn node(cores: Amount) -> Machine {
    Machine { size: [cores, 2 * cores, 0, 110], ..Machine::default() }
}

fn team(name: &str) -> Team {
    Team { name: name.into(), parent: Some(ROOT_QUEUE.into()), ..Team::default() }
}

fn job(queue: &str, arrives: u64, workers: usize, size: Size) -> Job {
    let (exit, replacement) = (Exit::Within(seconds(0)), Replacement::AtOnce);
    Job {
        queue: queue.into(),
        user: "al".into(),
        arrives,
        workers,
        size,
        exit,
        replacement,
        ..Job::default()
    }
}

fn cluster(nodes: &[Machine], queues: &[Team], jobs: &[Job]) -> Scenario {
    let root = Team {
        name: ROOT_QUEUE.into(),
        guarantee_after: Some(5),
        fair_share_after: Some(10),
        ..Team::default()
    };
    let node =
        |(at, node): (usize, &Machine)| Machine { name: format!("n{at}").into(), ..node.clone() };
    let job = |(at, job): (usize, &Job)| Job { name: format!("j{at}").into(), ..job.clone() };
    Scenario {
        ending: if jobs[0].run_time.is_some() { Ending::InTime } else { Ending::Never },
        nodes: nodes.iter().enumerate().map(node).collect(),
        queues: [&[root], queues].concat(),
        jobs: jobs.iter().enumerate().map(job).collect(),
        ..Scenario::default()
    }
}

fn check(scenario: &Scenario) -> Outcome {
    let outcome = play(scenario, true);
    assert!(outcome.verdict.is_ok(), "{}\n{:?}", outcome.history.join("\n"), outcome.verdict);
    outcome
}

#[test]
fn three_queues_that_want_two_gpus_end_with_one_each_for_two_of_them() {
    let jobs = [("a", 0), ("b", 1), ("c", 1)].map(|(queue, at)| job(queue, at, 2, [1, 0, 1, 1]));
    let node = Machine { size: [8, 8, 2, 110], ..Machine::default() };
    assert_eq!(check(&cluster(&[node], &["a", "b", "c"].map(team), &jobs)).evictions, 1);
}

#[test]
fn a_preemptor_with_no_other_way_waits_for_a_victim_that_overstays() {
    let jobs = [
        Job { exit: OVERSTAYS, ..job("a", 0, 1, cores(2)) },
        job("a", 0, 2, cores(1)),
        job("b", 1, 1, cores(4)),
    ];
    let queues = [team("a"), Team { guaranteed: units(CPU, 4), ..team("b") }];
    assert_eq!(check(&cluster(&[node(4)], &queues, &jobs)).evictions, 3);
}

#[test]
fn a_preemptor_keeps_its_room_when_its_binding_fails() {
    let jobs = [job("a", 0, 4, cores(1)), job("b", 1, 1, cores(2))];
    let scenario = cluster(&[node(4)], &["a", "b"].map(team), &jobs);
    let mishaps = vec![(2, Mishap::FailBindings(2))];
    assert_eq!(check(&Scenario { mishaps, ..scenario }).evictions, 2);
}

#[test]
fn a_driver_whose_gang_can_never_run_evicts_nobody() {
    let gang = Job { driver: Some(cores(2)), gang: Some(1), ..job("b", 1, 1, cores(5)) };
    let jobs = [job("a", 0, 6, cores(1)), gang];
    assert_eq!(check(&cluster(&[node(6)], &["a", "b"].map(team), &jobs)).evictions, 0);
}

#[test]
fn a_guarantee_that_spans_two_pools_is_not_taken_and_won_back_for_ever() {
    let queues = [team("a"), Team { guaranteed: units(CPU, 9), ..team("b") }, team("c")];
    let jobs = [("c", 0, 3, 1), ("b", 39, 2, 2), ("b", 0, 4, 3), ("c", 0, 1, 2), ("a", 0, 5, 1)];
    let jobs = jobs.map(|(queue, at, workers, size)| job(queue, at, workers, cores(size)));
    check(&cluster(&[Machine { pool: 1, ..node(8) }, node(4), node(6)], &queues, &jobs));
}

#[test]
fn a_hold_under_a_cap_that_may_not_last_is_not_made_again_and_again() {
    let queues = [
        Team { guaranteed: units(CPU, 6), ..team("a") },
        Team { user_max: units(CPU, 4), ..team("b") },
    ];
    let jobs = [job("b", 0, 2, cores(3)), job("a", 30, 2, cores(3)), job("b", 0, 2, cores(1))];
    check(&cluster(&[node(8)], &queues, &jobs));
}

#[test]
fn two_holds_do_not_take_turns_to_keep_a_drivers_worker_out() {
    let jobs = [
        Job { run_time: Some(150), ..job("a", 208, 1, [4, 4, 0, 1]) },
        Job { run_time: Some(10), ..job("a", 0, 1, cores(4)) },
        Job { run_time: Some(150), driver: Some([1, 1, 0, 1]), ..job("a", 0, 1, [1, 6, 0, 1]) },
        Job { run_time: Some(400), priority: 1, ..job("a", 0, 2, [1, 1, 0, 1]) },
    ];
    check(&cluster(&[node(4)], &[team("a")], &jobs));
}

#[test]
fn a_gang_that_the_nodes_could_never_seat_takes_no_place_among_the_applications() {
    let jobs = [Job { gang: Some(3), ..job("a", 0, 3, cores(6)) }, job("a", 0, 1, cores(1))];
    let queue = Team { max_applications: Some(1), ..team("a") };
    assert_eq!(check(&cluster(&[node(8), node(11)], &[queue], &jobs)).bindings, 1);
}

#[test]
fn a_gang_across_pools_does_not_evict_on_a_guarantee_that_it_would_use_up_elsewhere() {
    let queues = ["a", "b"].map(|name| Team { guaranteed: units(CPU, 9), ..team(name) });
    let jobs = [
        Job { driver: Some(cores(2)), pool: Some(1), ..job("a", 0, 2, cores(2)) },
        Job { driver: Some(cores(1)), gang: Some(3), ..job("b", 0, 3, cores(4)) },
    ];
    check(&cluster(&[Machine { pool: 1, ..node(6) }, node(4), node(8)], &queues, &jobs));
}

#[test]
fn after_a_restart_room_for_absent_workers_is_not_taken_from_a_nominated_gang() {
    check(&crate::random::scenario(60523, Ending::InTime));
}

#[test]
fn two_drivers_whose_gangs_can_never_fit_do_not_take_turns_to_block_a_third() {
    check(&crate::random::scenario(220220, Ending::InTime));
}

#[test]
fn a_driver_whose_workers_move_the_shares_is_not_evicted_and_brought_back_for_ever() {
    for seed in [232478, 234736] {
        check(&crate::random::scenario(seed, Ending::Never));
    }
}

#[test]
fn a_share_a_guarantee_and_a_priority_do_not_undo_each_other_for_ever() {
    let node = Machine { size: [8, 16, 0, 2], ..Machine::default() };
    let queues = [team("a"), Team { weight: Some(3.0), guaranteed: units(CPU, 4), ..team("b") }];
    let jobs = [
        Job { priority: 2, extras: Some((1, [1, 6, 0, 1])), ..job("b", 0, 1, [2, 1, 0, 1]) },
        job("b", 0, 1, cores(4)),
        job("b", 0, 1, cores(1)),
        job("a", 0, 2, [1, 6, 0, 1]),
    ];
    assert_eq!(check(&cluster(&[node], &queues, &jobs)).evictions, 11);
    check(&crate::random::scenario(33722, Ending::Never));
}
