//! Which nodes have at least so much of a resource.
//!
//! Each resource has a ladder of amounts, and each rung holds the nodes that have that much. A request
//! between two rungs needs a look at only the nodes between them, and once such looks have cost as much
//! as a new rung would, one is added there. So the rungs settle on the sizes that pods ask for. They
//! bear on speed alone, never on an answer.

use super::candidates::Candidates;
use super::sets::NodeSet;
use crate::prefetch::prefetch;
use crate::{Amount, MAX_AMOUNT, NodeId, ResourceId, Resources};

const MAX_RUNGS: usize = 128;

#[derive(Clone, Default)]
pub(super) struct Room {
    ladders: Vec<Ladder>,
}

#[derive(Clone)]
struct Ladder {
    by_node: Vec<i64>,
    /// Ascending from 1, the least that can be asked for.
    amounts: Vec<i64>,
    rungs: Vec<Rung>,
    uses: u64,
}

#[derive(Clone, Default)]
struct Rung {
    nodes: NodeSet,
    /// Nodes looked at for requests between this rung and the next.
    looks: usize,
    last_use: u64,
}

fn narrow(amount: Amount) -> i64 {
    amount.clamp(0, MAX_AMOUNT) as i64
}

impl Room {
    pub fn set(&mut self, node: NodeId, resource: ResourceId, amount: Amount) {
        let index = resource.0 as usize;
        if index >= self.ladders.len() && amount > 0 {
            self.ladders.resize_with(index + 1, Ladder::new);
        }
        if let Some(ladder) = self.ladders.get_mut(index) {
            ladder.set(node, narrow(amount));
        }
    }

    pub fn get(&self, node: NodeId, resource: ResourceId) -> i64 {
        self.ladders.get(resource.0 as usize).map_or(0, |ladder| ladder.get(node))
    }

    pub fn prefetch(&self, node: NodeId) {
        let amounts = self.ladders.iter().filter_map(|ladder| ladder.by_node.get(node.0 as usize));
        amounts.for_each(prefetch);
    }

    /// Every node that has this much, and perhaps some that have a little less.
    pub fn roughly(&self, resource: ResourceId, amount: Amount) -> &NodeSet {
        let ladder = self.ladders.get(resource.0 as usize);
        ladder.map_or(NodeSet::EMPTY, |ladder| &ladder.rungs[ladder.below(narrow(amount))].nodes)
    }

    /// Of candidates that `roughly` has passed, keeps those that do have this much.
    pub fn confirm(&mut self, candidates: &mut Candidates, resource: ResourceId, amount: Amount) {
        if let Some(ladder) = self.ladders.get_mut(resource.0 as usize) {
            ladder.confirm(candidates, narrow(amount));
        }
    }

    pub fn audit(&self, amounts: &[&Resources]) -> bool {
        self.ladders.iter().zip((0..).map(ResourceId)).all(|(ladder, resource)| {
            let nodes = || (0..amounts.len()).map(NodeId::from);
            let held = |node: NodeId| narrow(amounts[node.0 as usize].get(resource));
            nodes().all(|node| ladder.get(node) == held(node))
                && ladder.amounts.iter().zip(&ladder.rungs).all(|(&amount, rung)| {
                    rung.nodes == nodes().filter(|&node| held(node) >= amount).collect()
                })
        })
    }
}

impl Ladder {
    fn new() -> Self {
        Self { by_node: Vec::new(), amounts: vec![1], rungs: vec![Rung::default()], uses: 0 }
    }

    fn get(&self, node: NodeId) -> i64 {
        self.by_node.get(node.0 as usize).copied().unwrap_or(0)
    }

    fn reached(&self, amount: i64) -> usize {
        self.amounts.partition_point(|&rung| rung <= amount)
    }

    fn below(&self, amount: i64) -> usize {
        self.reached(amount).saturating_sub(1)
    }

    fn set(&mut self, node: NodeId, amount: i64) {
        let before = self.get(node);
        if before == amount {
            return;
        }
        if self.by_node.len() <= node.0 as usize {
            self.by_node.resize(node.0 as usize + 1, 0);
        }
        self.by_node[node.0 as usize] = amount;
        let crossed = self.reached(before.min(amount))..self.reached(before.max(amount));
        self.rungs[crossed].iter_mut().for_each(|rung| rung.nodes.set(node, amount > before));
    }

    fn confirm(&mut self, candidates: &mut Candidates, amount: i64) {
        let below = self.below(amount);
        self.uses += 1;
        self.rungs[below].last_use = self.uses;
        if self.amounts[below] >= amount {
            return;
        }
        if let Some(above) = self.rungs.get_mut(below + 1) {
            above.last_use = self.uses;
        }
        let above = self.rungs.get(below + 1).map_or(NodeSet::EMPTY, |rung| &rung.nodes);
        let looks = candidates.test(above, |node| self.get(node) >= amount);
        let rung = &mut self.rungs[below];
        rung.looks += looks;
        if rung.looks > 0 && rung.looks >= self.by_node.len() {
            rung.looks = 0;
            self.add_rung(below, amount);
        }
    }

    fn add_rung(&mut self, below: usize, amount: i64) {
        let nodes = self.rungs[below].nodes.iter().filter(|&node| self.get(node) >= amount);
        let rung = Rung { nodes: nodes.collect(), looks: 0, last_use: self.uses };
        self.rungs.insert(below + 1, rung);
        self.amounts.insert(below + 1, amount);
        if self.rungs.len() > MAX_RUNGS
            && let Some(idlest) = (1..self.rungs.len()).min_by_key(|&at| self.rungs[at].last_use)
        {
            self.rungs.remove(idlest);
            self.amounts.remove(idlest);
        }
    }
}
