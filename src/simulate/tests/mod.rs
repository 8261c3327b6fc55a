mod input;
mod outcomes;
mod yarn;

use std::time::Duration;

use fairq_engine::Config;

use super::history::History;
use super::scenario::Scenario;
use super::summary::{QueueSummary, Summary};
use crate::api::manifest;

fn read(text: &str, duration: Option<Duration>) -> anyhow::Result<Scenario> {
    Scenario::read(&manifest::parse("test.yaml", text)?, duration, None)
}

fn play(text: &str, duration: Option<Duration>) -> (Summary, History) {
    let scenario = read(text, duration).unwrap();
    let (summary, history) = super::run::play(&scenario, Config::default(), true).unwrap();
    (summary, history.unwrap())
}

fn simulate(text: &str) -> Summary {
    play(text, None).0
}

/// A Scenario with one node of four cores.
fn with_jobs(jobs: &str) -> String {
    format!("kind: Scenario\nspec:\n  nodes: [{{resources: {{cpu: 4}}}}]\n  jobs: [{jobs}]\n")
}

impl Summary {
    fn queue(&self, name: &str) -> &QueueSummary {
        self.queues.iter().find(|queue| queue.name == name).unwrap()
    }

    fn running<const N: usize>(&self, queues: [&str; N]) -> [u64; N] {
        queues.map(|name| self.queue(name).running)
    }

    /// The job, reason and number of each group of pods that never ran.
    fn stuck(&self) -> Vec<(&str, &str, u64)> {
        self.never_ran.iter().map(|group| (&*group.job, &*group.reason, group.pods)).collect()
    }
}
