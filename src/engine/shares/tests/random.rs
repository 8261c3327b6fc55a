//! Random cases, each a function of its seed.

use rand::prelude::*;

use super::*;

pub const RESOURCES: [ResourceId; 4] = [CPU, MEMORY, PODS, GPU];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figures {
    /// Large and arbitrary, so that neither ties nor rounding matter.
    Smooth,
    /// Small and full of ties.
    Round,
    /// The extremes of every range.
    Absurd,
}

struct Dice {
    rng: SmallRng,
    figures: Figures,
}

impl Dice {
    /// Up to about this part of a pool.
    fn amount(&mut self, part: f64) -> Amount {
        match self.figures {
            Figures::Smooth => (self.rng.random_range(0.05..1.0) * part * 1e7) as Amount,
            Figures::Round => (self.rng.random_range(0.0..12.0) * part) as Amount * 6,
            Figures::Absurd => self.pick(&[0, 1, 3, 1000, 1 << 40, MAX_AMOUNT - 1, MAX_AMOUNT]),
        }
    }

    fn weight(&mut self) -> f64 {
        match self.figures {
            _ if self.rng.random_bool(0.1) => 0.0,
            Figures::Smooth => self.rng.random_range(0.5..3.0),
            Figures::Round => self.pick(&[1.0, 1.0, 1.0, 2.0, 0.1]),
            Figures::Absurd => self.pick(&[1e-300, 1e-9, 1.0, 1e9, 1e300]),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn some(&mut self, chance: f64, part: f64) -> Vec<(ResourceId, Amount)> {
        let mut one = |id| self.rng.random_bool(chance).then(|| (id, self.amount(part)));
        RESOURCES.into_iter().filter_map(&mut one).collect()
    }

    fn portions(&mut self, chance: f64, part: f64) -> Portions {
        let mut portions = portions(&self.some(chance, part));
        if let Some((_, portion)) = portions.first_mut().filter(|_| self.rng.random_bool(0.2)) {
            *portion = Portion::Billionths(self.rng.random_range(0..=Portion::WHOLE / 2));
        }
        portions
    }

    fn terms(&mut self, guarantees: f64) -> Terms {
        Terms {
            weight: self.rng.random_bool(0.6).then(|| self.weight()),
            guaranteed: self.portions(guarantees, 0.25),
            max: self.portions(0.06, 0.7),
        }
    }

    fn pool(&mut self) -> Resources {
        let mut size = |id| (id, (self.amount(1.0) + self.amount(1.0)).min(MAX_AMOUNT));
        RESOURCES.into_iter().map(&mut size).collect()
    }
}

pub fn case(seed: u64, figures: Figures) -> Case {
    let mut dice = Dice { rng: SmallRng::seed_from_u64(seed), figures };
    let mut case = Case::new(&[]);
    case.pools[0].1 = dice.pool();
    if dice.rng.random_bool(0.3) {
        case.pools.push(("second".into(), dice.pool()));
    }
    for _ in 0..dice.rng.random_range(0..9) {
        let parent = dice.rng.random_range(0..case.queues.len());
        case.queue(if dice.rng.random_bool(0.3) { ROOT } else { parent });
    }
    let guarantees = dice.pick(&[0.0, 0.05, 0.2, 0.5]);
    for queue in 0..case.queues.len() {
        let spec = case.spec(queue);
        spec.terms = dice.terms(if queue == ROOT { guarantees / 4.0 } else { guarantees });
        if dice.rng.random_bool(0.2) {
            spec.pools.insert("first".into(), dice.terms(guarantees));
        }
        spec.users.max = dice.portions(0.04, 0.4);
        spec.users.min_percent = dice.pick(&[None, None, Some(50.0), Some(100.0)]);
        spec.max_applications = dice.pick(&[None, None, Some(7), Some(u32::MAX)]);
        if case.pools.len() > 1 {
            case.elsewhere[queue] = resources(&dice.some(0.3, 0.1));
        }
        let is_leaf = case.children(queue).next().is_none();
        let users =
            if is_leaf || dice.rng.random_bool(0.1) { dice.rng.random_range(0..4) } else { 0 };
        (0..users).for_each(|_| add_user(&mut case, queue, &mut dice));
    }
    case
}

fn add_user(case: &mut Case, queue: usize, dice: &mut Dice) {
    let elsewhere = resources(&dice.some(0.1, 0.1));
    case.users.push(User { queue, weight: dice.weight(), seniority: dice.rng.random(), elsewhere });
    for _ in 0..dice.rng.random_range(1..3) {
        let application = case.demands.len() as u32;
        for _ in 0..dice.pick(&[1, 1, 2]) {
            let part = dice.pick(&[0.1, 0.3, 1.0]);
            let mut amount = resources(&dice.some(0.5, part));
            let slots = dice.pick(&[0.01, 0.01, 0.3]);
            amount.set(PODS, dice.amount(slots).max(1));
            case.demands.push(Demand { user: case.users.len() - 1, application, amount });
        }
    }
}
