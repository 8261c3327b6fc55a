//! The whole engine on random virtual clusters.
//!
//! `FAIRQ_SEEDS` says how many seeds each test runs, and `FAIRQ_FIRST_SEED` where it starts. A failure prints
//! the smallest scenario found that breaks the same property, and its history.
#![cfg(test)]

mod autoscaling;
mod crowded_queue;
mod fresh_engine;
mod hard_cases;
mod ledger;
mod properties;
mod random;
mod run;
mod scenario;
mod search;

use scenario::Ending;

#[test]
fn evictions_are_just_and_stop_when_pods_run_for_ever() {
    search::check_seeds(1000, |seed| random::scenario(seed, Ending::Never));
}

#[test]
fn every_pod_that_could_run_finishes_when_pods_end() {
    search::check_seeds(1000, |seed| random::scenario(seed, Ending::InTime));
}

#[test]
fn a_scenario_has_the_same_history_every_time() {
    for seed in 0..20 {
        let scenario = random::scenario(seed, Ending::InTime);
        assert_eq!(run::play(&scenario, true).history, run::play(&scenario, true).history);
    }
}
