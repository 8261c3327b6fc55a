//! Progressive filling as the rules word it: give a crumb to whoever is first in line, until nobody can take one.

use super::random::RESOURCES;
use super::*;

type Vector = [f64; 4];

struct Node {
    parent: Option<usize>,
    children: Vec<usize>,
    /// Leftovers last, and before them each batch of users.
    lane: (bool, usize),
    weight: f64,
    cap: Vector,
    guarantee: Vector,
    /// The guarantee, and what may ride along.
    allowance: Vector,
    demand: Vector,
    used: Vector,
    counts_slots: bool,
}

fn vector(amount: impl Fn(ResourceId) -> Amount) -> Vector {
    RESOURCES.map(|id| amount(id) as f64)
}

struct Crumbs {
    nodes: Vec<Node>,
    size: Vector,
    /// As a part of the pool.
    crumb: f64,
}

/// The share of each demand. `None` where riders compete for room, which this does not model.
pub fn shares(case: &Case, guarantees: &[Resources], crumb: f64) -> Option<Vec<Vector>> {
    let mut crumbs = Crumbs { nodes: Vec::new(), size: vector(|id| case.size(id)), crumb };
    let demands = crumbs.build(case, guarantees);
    crumbs.run(case)?;
    let slots = PODS.0 as usize;
    for at in 0..crumbs.nodes.len() {
        let node = &crumbs.nodes[at];
        let ran_out = node.used[slots] > 0.0 && node.used[slots] >= node.cap[slots] - 1e-3;
        let inherited = node.parent.is_some_and(|parent| crumbs.nodes[parent].counts_slots);
        crumbs.nodes[at].counts_slots = ran_out || inherited;
    }
    if crumbs.nodes.iter().any(|node| node.counts_slots) {
        crumbs.run(case)?;
    }
    Some(demands.into_iter().map(|node| crumbs.nodes[node].used).collect())
}

impl Crumbs {
    fn add(&mut self, parent: Option<usize>, weight: f64, cap: Vector) -> usize {
        let id = self.nodes.len();
        parent.into_iter().for_each(|parent| self.nodes[parent].children.push(id));
        self.nodes.push(Node {
            parent,
            children: Vec::new(),
            lane: (weight == 0.0, 0),
            weight: if weight == 0.0 { 1.0 } else { weight },
            cap,
            guarantee: [0.0; 4],
            allowance: [0.0; 4],
            demand: [0.0; 4],
            used: [0.0; 4],
            counts_slots: false,
        });
        id
    }

    fn build(&mut self, case: &Case, guarantees: &[Resources]) -> Vec<usize> {
        for (queue, (parent, spec)) in case.queues.iter().enumerate() {
            let weight =
                spec.pools.get("first").and_then(|terms| terms.weight).or(spec.terms.weight);
            self.add(*parent, weight.unwrap_or(1.0), vector(|id| case.cap(queue, id)));
            self.nodes[queue].guarantee = vector(|id| guarantees[queue].get(id));
        }
        for (index, user) in case.users.iter().enumerate() {
            let node =
                self.add(Some(user.queue), user.weight, vector(|id| case.user_cap(index, id)));
            let older = case.users.iter().filter(|other| {
                other.queue == user.queue && other.weight > 0.0 && other.seniority < user.seniority
            });
            if let (Some(percent), true) =
                (case.queues[user.queue].1.users.min_percent, user.weight > 0.0)
            {
                self.nodes[node].lane.1 = older.count() / (100.0 / percent) as usize;
            }
        }
        let mut demands = Vec::new();
        for kinds in case.demands.chunk_by(|a, b| a.application == b.application) {
            let application = self.add(Some(case.queues.len() + kinds[0].user), 1.0, [f64::MAX; 4]);
            for kind in kinds {
                let node = self.add(Some(application), 1.0, [f64::MAX; 4]);
                self.nodes[node].demand = vector(|id| kind.amount.get(id));
                demands.push(node);
            }
        }
        demands
    }

    fn allow_rides(&mut self, case: &Case) -> Option<()> {
        for queue in (0..case.queues.len()).rev() {
            let node = &self.nodes[queue];
            let named = RESOURCES.map(|id| case.names_guarantee(queue, id));
            let parts = (0..4).filter(|&r| named[r]).map(|r| node.guarantee[r] / self.size[r]);
            let fraction = parts.fold(0.0, f64::max);
            let plentiful = !self.nodes[node.parent.unwrap_or(ROOT)].counts_slots;
            for (r, &named) in named.iter().enumerate() {
                let node = &self.nodes[queue];
                let below: f64 =
                    node.children.iter().map(|&child| self.nodes[child].allowance[r]).sum();
                let free = r == PODS.0 as usize && plentiful;
                let ride = if free { fraction.ceil() } else { fraction } * self.size[r];
                let allowance = match queue {
                    ROOT => node.cap[r],
                    _ if named => node.guarantee[r],
                    _ => ride.max(below).min(node.cap[r]),
                };
                let limited = allowance < self.size[r] || node.guarantee[r] > 0.0;
                if below > allowance + 10.0 && (limited || !free) {
                    return None;
                }
                self.nodes[queue].allowance[r] = allowance;
            }
        }
        Some(())
    }

    fn run(&mut self, case: &Case) -> Option<()> {
        self.allow_rides(case)?;
        self.nodes.iter_mut().for_each(|node| node.used = [0.0; 4]);
        while let Some((demand, part)) = self.first_in_line(ROOT, [f64::MAX; 4], &[]) {
            let crumb = self.nodes[demand].demand.map(|amount| amount * part);
            let mut at = Some(demand);
            while let Some(node) = at {
                (0..4).for_each(|r| self.nodes[node].used[r] += crumb[r]);
                at = self.nodes[node].parent;
            }
        }
        Some(())
    }

    /// A demand that fits `room` and is covered by each of `guarantees`, and the part of it to hand out.
    fn first_in_line(
        &self,
        at: usize,
        room: Vector,
        guarantees: &[Vector],
    ) -> Option<(usize, f64)> {
        let node = &self.nodes[at];
        let room: Vector = std::array::from_fn(|r| room[r].min(node.cap[r] - node.used[r]));
        if node.children.is_empty() {
            let asked = || (0..4).filter(|&r| node.demand[r] > 0.0);
            let covered = guarantees.iter().all(|guarantee| asked().any(|r| guarantee[r] > 0.0));
            let most = |r: usize| {
                room[r].min(node.demand[r] - node.used[r]).min(self.crumb * self.size[r])
            };
            let part = asked().map(|r| most(r) / node.demand[r]).reduce(f64::min)?;
            return (covered && part > 1e-12).then_some((at, part));
        }
        let standing = |&id: &usize| {
            let child = &self.nodes[id];
            if child.guarantee != [0.0; 4] {
                let room = std::array::from_fn(|r| room[r].min(child.allowance[r] - child.used[r]));
                if let Some(next) =
                    self.first_in_line(id, room, &[guarantees, &[child.guarantee]].concat())
                {
                    let named = (0..4).filter(|&r| child.guarantee[r] > 0.0);
                    let usage =
                        named.map(|r| child.used[r] / child.guarantee[r]).fold(0.0, f64::max);
                    return Some(((None, usage), next));
                }
            }
            let next = self.first_in_line(id, room, guarantees)?;
            let counted = |&r: &usize| {
                self.nodes[next.0].demand[r] > 0.0 && (r != PODS.0 as usize || node.counts_slots)
            };
            let shares = (0..4).filter(counted).map(|r| child.used[r] / self.size[r]);
            let share = shares.reduce(f64::max).unwrap_or(-1.0);
            Some(((Some(child.lane), share / child.weight), next))
        };
        let standings = node.children.iter().filter_map(standing);
        standings.min_by(|a, b| a.0.partial_cmp(&b.0).unwrap()).map(|(_, next)| next)
    }
}
