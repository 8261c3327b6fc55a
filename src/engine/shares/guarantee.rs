//! Guarantees in one pool: how they shrink, and how far other resources ride along.

use super::float;
use super::tree::Tree;
use crate::{Amount, ResourceId};

/// One resource in one pool. Each list has an entry for each queue.
pub struct Guarantees {
    pub resource: ResourceId,
    pub total: f64,
    /// What the queue itself names.
    claims: Vec<Option<f64>>,
    /// Root's is at most the total.
    pub caps: Vec<f64>,
    pub granted: Vec<f64>,
}

impl Guarantees {
    /// Gives a parent that names nothing its children's sum, and shrinks what exceeds a cap or a parent.
    pub fn new(
        tree: &Tree,
        resource: ResourceId,
        total: Amount,
        claims: Vec<Option<f64>>,
        mut caps: Vec<f64>,
    ) -> Self {
        let total = float(total);
        caps[Tree::ROOT] = caps[Tree::ROOT].min(total);
        let mut granted = vec![0.0; tree.len()];
        let mut of_children = vec![0.0; tree.len()];
        for queue in (0..tree.len()).rev() {
            granted[queue] = claims[queue].unwrap_or(of_children[queue]).min(caps[queue]);
            if queue != Tree::ROOT {
                of_children[tree.parents()[queue]] += granted[queue];
            }
        }
        for (queue, parent) in tree.edges() {
            if of_children[parent] > granted[parent] {
                granted[queue] = granted[parent] * (granted[queue] / of_children[parent]);
            }
        }
        Self { resource, total, claims, caps, granted }
    }

    pub fn is_named_by(&self, queue: usize) -> bool {
        self.claims[queue].is_some()
    }

    /// The guarantee where the queue names this resource, and else what would ride along if there were room.
    pub fn wishes(&self, tree: &Tree, fraction: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut wishes = vec![0.0; tree.len()];
        for (queue, parent) in tree.edges().rev() {
            wishes[queue] = match self.claims[queue] {
                Some(_) => self.granted[queue],
                None => (fraction(queue) * self.total).max(wishes[queue]).min(self.caps[queue]),
            };
            wishes[parent] += wishes[queue];
        }
        wishes
    }

    /// The most that each queue may take by its guarantee. Riders get only what no sibling is guaranteed. With
    /// `needs` they split that in proportion; without, each may count on all of it.
    pub fn allowances(&self, tree: &Tree, wishes: &[f64], needs: Option<&[f64]>) -> Vec<f64> {
        let mut promised = vec![0.0; tree.len()];
        let mut rides = vec![0.0; tree.len()];
        let mut children_ride = vec![0.0; tree.len()];
        for (queue, parent) in tree.edges().rev() {
            let own = needs.map_or(0.0, |needs| needs[queue]);
            let need = own.max(promised[queue] + children_ride[queue]).min(wishes[queue]);
            rides[queue] = (need - self.granted[queue]).max(0.0);
            promised[parent] += self.granted[queue];
            children_ride[parent] += rides[queue];
        }
        let mut allowances = vec![self.caps[Tree::ROOT]; tree.len()];
        for (queue, parent) in tree.edges() {
            let part = match needs {
                None => 1.0,
                Some(_) if rides[queue] > 0.0 => rides[queue] / children_ride[parent],
                Some(_) => 0.0,
            };
            let room = (allowances[parent] - promised[parent]).max(0.0);
            allowances[queue] = (self.granted[queue] + room * part).min(wishes[queue]);
        }
        allowances
    }
}

/// For each queue, the largest part of the pool that it is guaranteed of a resource that it names itself.
pub fn fractions(queues: usize, resources: &[Guarantees]) -> Vec<f64> {
    let fraction = |queue| {
        let named = resources.iter().filter(|one| one.is_named_by(queue) && one.total > 0.0);
        named.map(|one| one.granted[queue] / one.total).fold(0.0, f64::max)
    };
    (0..queues).map(fraction).collect()
}
