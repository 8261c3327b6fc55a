//! Hierarchical progressive filling, from one event to the next.
//!
//! A child's *level* is its dominant share, among the resources in which it is growing, over its weight. Each node
//! has a *water* level, and the children that stand at it rise with it. Between two events everything in a
//! subtree grows in a straight line, so a node shows its parent only a pace and how long that lasts, and an
//! event costs one path to the root. A child is brought up to date only when its own event comes.
//!
//! A child's level drops when it stops growing in its dominant resource. Its siblings are then paused, as a
//! lower *tier*, until it has caught up.

use std::iter::zip;

use super::TOLERANCE;
use super::table::{Table, Width};
use super::tournament::{Bracket, Tournaments, Turn};
use super::tree::Tree;

/// A resource that grows this much slower than another counts as still: a level that followed it would be
/// too flat for a float to say where the other stands.
const NEGLIGIBLE_PACE: f64 = 1e-6;

/// What a plentiful resource counts for in a level: enough to order those that want nothing else.
const PLENTIFUL: f64 = 1e-12;

/// A node's standing among its siblings.
#[derive(Clone, Copy, Debug)]
pub struct Rank {
    /// A lane gets what the lower ones leave.
    pub lane: u32,
    /// Above zero.
    pub weight: f64,
}

/// What is to be shared. The nodes that may have limits come first, and the demands last.
pub struct Problem<W> {
    pub tree: Tree,
    pub ranks: Vec<Rank>,
    /// One over the pool's size, for each resource.
    pub scales: Vec<f64>,
    pub limited_nodes: usize,
    pub limits: Table<W>,
    pub first_demand: usize,
    pub demands: Table<W>,
    /// The column of the pod slots.
    pub slots: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Whether it can still grow in this fill.
    live: bool,
    /// For a demand, the part of it that is met.
    water: f64,
    /// How far the water can rise before the pace changes.
    span: f64,
    /// The waters of the paused tiers are a stack of this height.
    paused: u32,
    /// Whether it rises with its parent's water, or waits for it.
    rising: bool,
    /// Its level is `level + slope * x` while its own water rises by an `x` of up to `reach`.
    level: f64,
    slope: f64,
    reach: f64,
}

pub struct Filling<'a, W> {
    problem: &'a Problem<W>,
    /// For each node, whether slots count in its children's levels.
    scarce_slots: &'a [bool],
    nodes: Vec<Node>,
    used: Table<W>,
    /// Growth for each unit that the water rises. A demand's is its amount.
    paces: Table<W>,
    /// The limits that this fill has not reached yet.
    limits: Table<W>,
    tournaments: Tournaments<W>,
    /// Each node's stack of paused waters.
    paused: Vec<Vec<f64>>,
    due: Vec<usize>,
}

impl<'a, W: Width> Filling<'a, W> {
    pub fn new(problem: &'a Problem<W>, scarce_slots: &'a [bool]) -> Self {
        let (nodes, width) = (problem.tree.len(), problem.limits.width());
        let mut paces = Table::new(nodes, width, 0.0);
        for demand in problem.first_demand..nodes {
            paces[demand].copy_from_slice(&problem.demands[demand - problem.first_demand]);
        }
        Self {
            problem,
            scarce_slots,
            nodes: vec![Node::default(); nodes],
            used: Table::new(nodes, width, 0.0),
            paces,
            limits: problem.limits.clone(),
            tournaments: Tournaments::new(nodes, width),
            paused: vec![Vec::new(); problem.first_demand],
            due: Vec::new(),
        }
    }

    pub fn used(&self) -> &Table<W> {
        &self.used
    }

    pub fn is_met(&self, node: usize) -> bool {
        node >= self.problem.first_demand && self.nodes[node].water >= 1.0
    }

    /// Grows the demands under `top` that ask for a `covered` resource, from where they stand, until each is
    /// met or stopped. `limit` takes the place of `top`'s own. The sums of `top`'s children must be current, so
    /// every queue between it and an earlier fill must have been filled too.
    pub fn fill(&mut self, top: usize, limit: &[f64], covered: &[bool]) {
        self.add_up(top);
        // As for a parent whose children have used up its guarantee.
        let is_full =
            |((&used, &limit), &covered): ((&f64, &f64), &bool)| !covered || above(used) >= limit;
        if zip(zip(&self.used[top], limit), covered).all(is_full) {
            return;
        }
        self.open(top, covered);
        self.limits[top].copy_from_slice(limit);
        self.start(top);
        while self.nodes[top].live {
            self.advance(top, self.nodes[top].span);
        }
    }

    fn open(&mut self, node: usize, covered: &[bool]) {
        let problem = self.problem;
        if node >= problem.first_demand {
            self.nodes[node].live = !self.is_met(node)
                && zip(&self.paces[node], covered).any(|(&asked, &covered)| covered && asked > 0.0);
            return;
        }
        let mut live = false;
        for &child in problem.tree.children(node) {
            self.open(child, covered);
            live |= self.nodes[child].live;
        }
        self.nodes[node].live = live;
        if node < problem.limited_nodes {
            self.limits[node].copy_from_slice(&problem.limits[node]);
        }
    }

    fn add_up(&mut self, node: usize) {
        self.used[node].fill(0.0);
        self.problem.tree.children(node).iter().for_each(|&child| self.used.add_row(node, child));
    }

    /// Sets a subtree going whose nodes are all up to date.
    fn start(&mut self, node: usize) {
        if !self.nodes[node].live {
            return;
        }
        if node >= self.problem.first_demand {
            return self.plan(node);
        }
        let (children, bracket) = self.family(node);
        let mut lowest = (u32::MAX, f64::INFINITY);
        for &child in children {
            self.start(child);
            if self.nodes[child].live {
                self.measure(node, child);
                let standing = (self.problem.ranks[child].lane, self.nodes[child].level);
                lowest = if standing < lowest { standing } else { lowest };
            }
        }
        self.nodes[node].paused = 0;
        self.nodes[node].water = lowest.1;
        (0..children.len()).for_each(|seat| self.seat(node, seat, lowest.0));
        self.tournaments.replay_all(bracket);
        self.plan(node);
    }

    fn advance(&mut self, node: usize, rise: f64) {
        self.raise(node, rise);
        self.plan(node);
    }

    fn raise(&mut self, node: usize, rise: f64) {
        self.nodes[node].water += rise;
        zip(&mut self.used[node], &self.paces[node]).for_each(|(used, pace)| *used += pace * rise);
    }

    /// Deals with the events that the water has reached, and finds the pace and span that follow.
    fn plan(&mut self, node: usize) {
        if node >= self.problem.first_demand {
            let demand = &mut self.nodes[node];
            demand.span = 1.0 - demand.water;
            if demand.span <= TOLERANCE {
                (demand.water, demand.live) = (1.0, false);
            }
            return;
        }
        if let Some(resource) = self.reached_limit(node) {
            self.limits[node][resource] = f64::INFINITY;
            self.stop(node, resource);
            return self.start(node);
        }
        let bracket = self.family(node).1;
        loop {
            let (next, pace) = self.tournaments.first(bracket);
            let Node { water, paused, .. } = self.nodes[node];
            if next.tier == 0 {
                self.nodes[node].live = false;
                return self.add_up(node);
            } else if next.tier <= paused {
                self.resume(node);
            } else if next.level <= above(water) || pace.iter().all(|&pace| pace == 0.0) {
                self.serve(node, next);
            } else {
                self.paces[node].copy_from_slice(pace);
                self.nodes[node].span = (next.level - water).min(self.rise_to_limit(node));
                return;
            }
        }
    }

    fn reached_limit(&self, node: usize) -> Option<usize> {
        if node >= self.problem.limited_nodes {
            return None;
        }
        zip(&self.used[node], &self.limits[node]).position(|(&used, &limit)| above(used) >= limit)
    }

    fn rise_to_limit(&self, node: usize) -> f64 {
        if node >= self.problem.limited_nodes {
            return f64::INFINITY;
        }
        zip(zip(&self.limits[node], &self.used[node]), &self.paces[node])
            .map(|((limit, used), pace)| (limit - used) / pace)
            .fold(f64::INFINITY, lesser)
    }

    /// Brings a subtree up to date, and stops its demands for one resource.
    fn stop(&mut self, node: usize, resource: usize) {
        if node >= self.problem.first_demand {
            self.nodes[node].live = self.paces[node][resource] == 0.0;
            return self.plan(node);
        }
        let (children, bracket) = self.family(node);
        let mut live = false;
        for (seat, &child) in children.iter().enumerate() {
            if !self.nodes[child].live {
                continue;
            }
            if self.nodes[child].rising {
                let water = self.water_of_tier(node, self.tournaments.tier(bracket, seat));
                self.raise(child, self.rise_of(child, water));
            }
            self.stop(child, resource);
            live |= self.nodes[child].live;
        }
        self.nodes[node].live = live;
        self.add_up(node);
    }

    /// Moves the water to the next turn, and seats anew every child whose turn that is.
    fn serve(&mut self, node: usize, turn: Turn) {
        let (children, bracket) = self.family(node);
        let from = self.due.len();
        self.tournaments.collect_due(
            bracket,
            Turn { level: above(turn.level), ..turn },
            &mut self.due,
        );
        let due = from..self.due.len();
        let mut lowest = f64::INFINITY;
        for at in due.clone() {
            let child = children[self.due[at]];
            if self.nodes[child].rising {
                self.advance(child, self.rise_of(child, turn.level));
            }
            if self.nodes[child].live {
                self.measure(node, child);
                lowest = lowest.min(self.nodes[child].level);
            }
        }
        self.nodes[node].water = turn.level;
        if above(turn.level) >= self.ceiling(node) {
            self.resume(node);
        }
        if above(lowest) < self.nodes[node].water {
            self.pause(node, lowest);
        }
        for at in due {
            let seat = self.due[at];
            self.seat(node, seat, turn.lane);
            self.tournaments.replay(bracket, seat);
        }
        self.due.truncate(from);
    }

    /// How far a rising child's own water has risen when its parent's stands at `water`.
    fn rise_of(&self, child: usize, water: f64) -> f64 {
        let Node { level, slope, reach, .. } = self.nodes[child];
        if level + slope * reach <= above(water) {
            reach
        } else {
            ((water - level) / slope).max(0.0)
        }
    }

    /// Finds the line that a child's level follows, up to where another resource becomes its dominant one.
    fn measure(&mut self, node: usize, child: usize) {
        let problem = self.problem;
        let plentiful = problem.slots.filter(|_| !self.scarce_slots[node]);
        let scales = &problem.scales[..self.used.width().get()];
        let paces = || zip(&self.paces[child], scales).map(|(pace, scale)| pace * scale);
        let still = paces().fold(0.0, greater) * NEGLIGIBLE_PACE;
        // A resource that is still has a line of zeros, which never leads.
        let lines = || {
            let shares = zip(&self.used[child], scales).map(|(used, scale)| used * scale);
            zip(shares, paces()).enumerate().map(|(resource, (share, pace))| {
                let worth = if Some(resource) == plentiful { PLENTIFUL } else { 1.0 };
                let worth = if pace > still { worth } else { 0.0 };
                (share * worth, pace * worth)
            })
        };
        let share = lines().map(|(share, _)| share).fold(0.0, greater);
        let dominant = lines().filter(|&(other, _)| above(other) >= share);
        let pace = dominant.map(|(_, pace)| pace).fold(0.0, greater);
        let overtaken = lines()
            .filter(|&(_, faster)| faster > pace)
            .map(|(lower, faster)| (share - lower) / (faster - pace))
            .fold(f64::INFINITY, lesser);
        let (weight, child) = (problem.ranks[child].weight, &mut self.nodes[child]);
        child.level = share / weight;
        child.slope = pace / weight;
        child.reach = child.span.min(overtaken);
    }

    /// Enters a child in the top tier: rising if it stands at the water, and else waiting for it.
    fn seat(&mut self, node: usize, seat: usize, current_lane: u32) {
        let (children, bracket) = self.family(node);
        let Node { water, paused, .. } = self.nodes[node];
        let (ceiling, id) = (self.ceiling(node), children[seat]);
        let (lane, child) = (self.problem.ranks[id].lane, &mut self.nodes[id]);
        child.rising = child.live && lane == current_lane && child.level <= above(water);
        let (level, times) = if child.rising {
            child.level = water;
            (water + child.slope * child.reach, 1.0 / child.slope)
        } else {
            (child.level, 0.0)
        };
        let turn = Turn { tier: paused + 1, lane, level: level.min(ceiling) };
        let turn = if child.live { turn } else { Turn::NEVER };
        self.tournaments.enter(bracket, seat, turn, &self.paces[id], times);
    }

    fn pause(&mut self, node: usize, lower_water: f64) {
        let state = &mut self.nodes[node];
        self.paused[node].truncate(state.paused as usize);
        self.paused[node].push(state.water);
        state.paused += 1;
        state.water = lower_water;
    }

    fn resume(&mut self, node: usize) {
        self.nodes[node].water = self.ceiling(node);
        self.nodes[node].paused -= 1;
    }

    /// Where the top tier joins the one below it.
    fn ceiling(&self, node: usize) -> f64 {
        match self.nodes[node].paused {
            0 => f64::INFINITY,
            tier => self.water_of_tier(node, tier),
        }
    }

    fn water_of_tier(&self, node: usize, tier: u32) -> f64 {
        let Node { water, paused, .. } = self.nodes[node];
        if tier > paused { water } else { self.paused[node][tier as usize - 1] }
    }

    fn family(&self, node: usize) -> (&'a [usize], Bracket) {
        let tree = &self.problem.tree;
        let children = tree.children(node);
        (children, Bracket::new(tree.children_before(node), children.len()))
    }
}

// One instruction each, where `f64::max` and `f64::min` take several. They too pass over a `next` that is no number.
fn greater(so_far: f64, next: f64) -> f64 {
    if next > so_far { next } else { so_far }
}

fn lesser(so_far: f64, next: f64) -> f64 {
    if next < so_far { next } else { so_far }
}

/// The most that is still taken as equal to `value`.
pub fn above(value: f64) -> f64 {
    value * (1.0 + TOLERANCE)
}
