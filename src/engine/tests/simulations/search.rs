//! Runs many seeds, and shrinks those that fail.

use std::collections::BTreeMap;

use fairq_engine::world::{Exit, Replacement};

use crate::run::play;
use crate::scenario::*;

/// A loop shows in its first rounds, and most other faults in the last lines.
const HISTORY_ENDS: usize = 40;

pub fn seeds(usual_count: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = number("FAIRQ_FIRST_SEED").unwrap_or(0);
    first..first + number("FAIRQ_SEEDS").unwrap_or(usual_count)
}

pub fn check_seeds(usual_count: u64, scenario: impl Fn(u64) -> Scenario) {
    let mut failures = BTreeMap::<_, Vec<u64>>::new();
    let (seeds, mut bindings, mut evictions) = (seeds(usual_count), 0, 0);
    for seed in seeds.clone() {
        let outcome = play(&scenario(seed), false);
        (bindings, evictions) = (bindings + outcome.bindings, evictions + outcome.evictions);
        if let Err(violation) = outcome.verdict {
            failures.entry(violation.property).or_default().push(seed);
        }
    }
    println!("seeds {seeds:?}: {bindings} bindings, {evictions} evictions");
    for (property, seeds) in &failures {
        let first = &seeds[..seeds.len().min(12)];
        println!("\nBROKEN in {} seeds: {property}. The first are {first:?}", seeds.len());
        show(&shrink(scenario(seeds[0]), property));
    }
    assert!(failures.is_empty(), "broken: {:?}", failures.keys());
    assert!(seeds.count() < 100 || evictions > 0, "no scenario reached an eviction");
}

fn show(scenario: &Scenario) {
    let mut outcome = play(scenario, true);
    let lines = outcome.history.len();
    if lines > 2 * HISTORY_ENDS {
        outcome.history.splice(HISTORY_ENDS..lines - HISTORY_ENDS, ["      ...".into()]);
    }
    println!("{scenario}{}", outcome.history.join("\n"));
    outcome.verdict.err().inspect(|violation| println!("  => {}", violation.detail));
}

fn shrink(mut scenario: Scenario, property: &str) -> Scenario {
    let fails = |it: &Scenario| play(it, false).verdict.is_err_and(|it| it.property == property);
    loop {
        let before = scenario.clone();
        let mut nth = 0;
        while let Some(candidate) = simpler(&scenario).into_iter().nth(nth) {
            if fails(&candidate) { scenario = candidate } else { nth += 1 }
        }
        if scenario == before {
            return scenario;
        }
    }
}

/// Every scenario that is one step simpler, the larger steps first.
fn simpler(scenario: &Scenario) -> Vec<Scenario> {
    let mut all = Vec::new();
    let mut with = |change: &dyn Fn(&mut Scenario)| {
        let mut changed = scenario.clone();
        change(&mut changed);
        if changed != *scenario {
            all.push(changed);
        }
    };
    (0..scenario.jobs.len()).for_each(|at| with(&|it| _ = it.jobs.remove(at)));
    (0..scenario.mishaps.len()).for_each(|at| with(&|it| _ = it.mishaps.remove(at)));
    (0..scenario.nodes.len()).for_each(|at| with(&|it| _ = it.nodes.remove(at)));
    (1..scenario.queues.len()).for_each(|at| with(&|it| remove_queue(it, at)));
    with(&|it| it.latency_ms = 0);
    with(&|it| it.max_binds = None);
    for at in 0..scenario.nodes.len() {
        NODE_STEPS.iter().for_each(|step| with(&|it| step(&mut it.nodes[at])));
    }
    for at in 0..scenario.queues.len() {
        QUEUE_STEPS.iter().for_each(|step| with(&|it| step(&mut it.queues[at])));
    }
    for at in 0..scenario.jobs.len() {
        JOB_STEPS.iter().for_each(|step| with(&|it| step(&mut it.jobs[at])));
    }
    all
}

/// Its children move up. A queue that something else names stays.
fn remove_queue(scenario: &mut Scenario, at: usize) {
    let Team { name, parent, .. } = scenario.queues[at].clone();
    let reweighed =
        |(_, mishap): &(_, Mishap)| matches!(mishap, Mishap::Reweigh(it, _) if *it == name);
    if scenario.jobs.iter().all(|job| job.queue != name) && !scenario.mishaps.iter().any(reweighed)
    {
        scenario.queues.remove(at);
        let children = scenario.queues.iter_mut().filter(|it| it.parent.as_ref() == Some(&name));
        children.for_each(|child| child.parent = parent.clone());
    }
}

const NODE_STEPS: &[fn(&mut Machine)] = &[
    |node| node.pool = 0,
    |node| node.joins = None,
    |node| node.size[GPU] = 0,
    |node| node.size[SLOTS] = 110,
];

const QUEUE_STEPS: &[fn(&mut Team)] = &[
    |team| team.weight = None,
    |team| _ = team.guaranteed.pop(),
    |team| _ = team.max.pop(),
    |team| _ = team.special_guaranteed.pop(),
    |team| _ = team.special_max.pop(),
    |team| _ = team.user_max.pop(),
    |team| team.max_applications = None,
    |team| team.user_max_applications = None,
    |team| team.min_percent = None,
    |team| team.fifo = false,
    |team| team.never_preempts = false,
    |team| team.not_preemptible = false,
    |team| team.threshold_percent = None,
    |team| team.min_runtime = None,
];

const JOB_STEPS: &[fn(&mut Job)] = &[
    |job| job.driver = None,
    |job| job.extras = None,
    |job| job.gang = None,
    |job| job.gang = job.gang.map(|gang| (gang - 1).max(1)),
    |job| job.workers = (job.workers - 1).max(job.gang.unwrap_or(1)),
    |job| job.budget = None,
    |job| job.pool = None,
    |job| job.priority = 0,
    |job| job.user = "al".into(),
    |job| job.arrives = 0,
    |job| job.size[GPU] = 0,
    |job| job.size[1] = 0,
    |job| job.size[CPU] = (job.size[CPU] - 1).max(1),
    |job| job.exit = Exit::Within(seconds(0)),
    |job| job.replacement = Replacement::AtOnce,
];
