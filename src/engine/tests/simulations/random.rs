//! Random scenarios, each a function of its seed: small, crowded and full of ties.

use fairq_engine::world::{Exit, Replacement};
use fairq_engine::{Amount, Name, ROOT_QUEUE};
use rand::prelude::*;

use crate::scenario::*;

/// The last second at which anything arrives or goes wrong.
const BUSY_UNTIL: u64 = 300;

pub struct Dice {
    rng: SmallRng,
    /// How likely the rarer features are. Plain scenarios find other faults than rich ones do.
    richness: f64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        let mut dice = Self { rng: SmallRng::seed_from_u64(seed), richness: 0.0 };
        dice.richness = dice.pick(&[0.2, 1.0, 1.0, 2.0]);
        dice
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn rarely(&mut self, chance: f64) -> bool {
        self.rng.random_bool((chance * self.richness).min(1.0))
    }

    fn maybe<T: Clone>(&mut self, chance: f64, choices: &[T]) -> Option<T> {
        self.rarely(chance).then(|| self.pick(choices))
    }

    fn second(&mut self) -> u64 {
        self.rng.random_range(0..=BUSY_UNTIL)
    }

    fn bounds(&mut self, chance: f64, percents: &[u32], cluster: Size) -> Bounds {
        let resources = self.maybe::<&[usize]>(chance, &[&[0], &[0], &[0], &[0, 1], &[1], &[GPU]]);
        let mut bound = |&resource: &usize| {
            let percent = self.pick(percents);
            let units = Bound::Units(cluster[resource] * Amount::from(percent) / 100);
            (resource, self.pick(&[units, Bound::Percent(percent)]))
        };
        resources.unwrap_or_default().iter().map(&mut bound).collect()
    }

    fn size(&mut self, has_gpus: bool) -> Size {
        let cpu = self.pick(&[1, 1, 1, 2, 2, 3, 4, 8]);
        let memory = self.maybe(0.4, &[0, 1, 4, 6]).unwrap_or(cpu);
        [cpu, memory, self.maybe(0.2, &[1, 1, 2]).filter(|_| has_gpus).unwrap_or(0), 1]
    }
}

pub fn scenario(seed: u64, ending: Ending) -> Scenario {
    let dice = &mut Dice::new(seed * 2 + ending as u64);
    let mut scenario = Scenario {
        ending,
        latency_ms: dice.maybe(0.3, &[20, 1500]).unwrap_or(0),
        max_binds: dice.maybe(0.2, &[1, 3]),
        nodes: nodes(dice),
        ..Scenario::default()
    };
    let cluster = std::array::from_fn(|at| scenario.nodes.iter().map(|node| node.size[at]).sum());
    scenario.queues = queues(dice, cluster);
    for number in 0..dice.rng.random_range(2..=10) {
        let job = job(dice, &scenario, format!("j{number}").into());
        scenario.jobs.push(job);
    }
    for _ in 0..dice.maybe(0.5, &[1, 2, 5]).unwrap_or(0) {
        let mishap = (dice.second(), mishap(dice, &scenario));
        scenario.mishaps.push(mishap);
    }
    scenario
}

fn nodes(dice: &mut Dice) -> Vec<Machine> {
    let (has_pools, has_gpus, has_few_slots) =
        (dice.rarely(0.3), dice.rarely(0.3), dice.rarely(0.1));
    let count = dice.rng.random_range(1..=5);
    let machine = |number| {
        let cpu = dice.pick(&[4, 4, 6, 8, 8, 11]);
        let memory = cpu * dice.maybe(0.3, &[1, 4]).unwrap_or(2);
        let gpus = if has_gpus { dice.pick(&[0, 2, 4]) } else { 0 };
        let slots = if has_few_slots { dice.pick(&[2, 3, 5]) } else { 110 };
        Machine {
            name: format!("n{number}").into(),
            pool: usize::from(has_pools && dice.rng.random_bool(0.4)),
            size: [cpu, memory, gpus, slots],
            joins: dice.rarely(0.05).then(|| dice.second()),
        }
    };
    (0..count).map(machine).collect()
}

fn queues(dice: &mut Dice, cluster: Size) -> Vec<Team> {
    let mut queues = vec![Team {
        name: ROOT_QUEUE.into(),
        guarantee_after: Some(dice.pick(&[0, 5, 60])),
        fair_share_after: Some(dice.pick(&[0, 10, 10, 120])),
        max_applications: dice.maybe(0.04, &[2, 6]),
        ..Team::default()
    }];
    for number in 0..dice.rng.random_range(1..=7) {
        let parent = if dice.rarely(0.45) { dice.pick(&queues).name } else { ROOT_QUEUE.into() };
        queues.push(Team {
            name: format!("q{number}").into(),
            parent: Some(parent),
            weight: dice.maybe(0.3, &[0.0, 0.5, 2.0, 3.0]),
            guaranteed: dice.bounds(0.3, &[10, 25, 50, 80], cluster),
            max: dice.bounds(0.12, &[25, 50, 75], cluster),
            special_guaranteed: dice.bounds(0.05, &[25, 50], cluster),
            special_max: dice.bounds(0.05, &[0, 25, 50], cluster),
            max_applications: dice.maybe(0.06, &[1, 2]),
            fifo: dice.rarely(0.15),
            user_max: dice.bounds(0.06, &[25, 50], cluster),
            user_max_applications: dice.maybe(0.04, &[1, 2]),
            min_percent: dice.maybe(0.08, &[50.0, 100.0]),
            never_preempts: dice.rarely(0.05),
            not_preemptible: dice.rarely(0.05),
            threshold_percent: dice.maybe(0.05, &[50.0]),
            min_runtime: dice.maybe(0.05, &[40]),
            ..Team::default()
        });
    }
    queues
}

fn job(dice: &mut Dice, scenario: &Scenario, name: Name) -> Job {
    let has_children =
        |team: &&Team| scenario.queues.iter().any(|it| it.parent.as_ref() == Some(&team.name));
    let leaves: Vec<_> = scenario.queues.iter().filter(|team| !has_children(team)).collect();
    let has_gpus = scenario.nodes.iter().any(|node| node.size[GPU] > 0);
    let has_pools = scenario.nodes.iter().any(|node| node.pool > 0);
    let workers = dice.pick(&[1, 2, 3, 4, 6, 10]);
    let gang = dice.rarely(0.2).then(|| dice.rng.random_range(1..=workers.min(5)));
    let exits = [Exit::AfterGrace, Exit::Within(seconds(4)), Exit::Overstays(seconds(90))];
    let run_time = dice.pick(&[10, 45, 150, 400]);
    Job {
        name,
        arrives: if dice.rng.random_bool(0.3) { 0 } else { dice.second() },
        queue: dice.pick(&leaves).name.clone(),
        user: dice.maybe(0.45, &["bo", "cy"]).unwrap_or("al").into(),
        priority: dice.maybe(0.15, &[1, 2]).unwrap_or(0),
        driver: dice.maybe(0.2, &[[1, 1, 0, 1], [1, 1, 0, 1], [2, 2, 0, 1]]),
        workers,
        size: dice.size(has_gpus),
        extras: (gang.is_none() && dice.rarely(0.15))
            .then(|| (dice.pick(&[1, 3]), dice.size(has_gpus))),
        gang,
        pool: dice.maybe(0.5, &[0, 1]).filter(|_| has_pools),
        run_time: (scenario.ending == Ending::InTime).then_some(run_time),
        exit: dice.maybe(0.4, &exits).unwrap_or(Exit::Within(seconds(0))),
        replacement: dice
            .maybe(0.4, &[Replacement::WhenGone, Replacement::WhenGone, Replacement::Never])
            .unwrap_or(Replacement::AtOnce),
        budget: dice.maybe(0.06, &[0, 1, 2]),
    }
}

fn mishap(dice: &mut Dice, scenario: &Scenario) -> Mishap {
    match dice.rng.random_range(0..10) {
        0..3 => Mishap::Restart,
        3..5 => Mishap::FailBindings(dice.pick(&[1, 2, 5])),
        5 => Mishap::RefuseEvictions(dice.pick(&[1, 2, 5])),
        6 => Mishap::DeletePodOf(dice.pick(&scenario.jobs).name),
        7 => Mishap::Cordon(dice.pick(&scenario.nodes).name),
        8 => Mishap::LoseNode(dice.pick(&scenario.nodes).name),
        _ => Mishap::Reweigh(dice.pick(&scenario.queues).name, dice.pick(&[0.0, 1.0, 5.0])),
    }
}
