//! Which of a node's children has the next event, and how fast they grow together.
//!
//! The sum is made afresh along one path at each change. A running total would be cheaper, but taking a large
//! weight out of it would wipe out a small one.

use super::table::{Table, Width};

/// When a child next needs attention.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// Only the children of the highest tier grow. Zero is for those that are done.
    pub tier: u32,
    pub lane: u32,
    pub level: f64,
}

impl Turn {
    pub const NEVER: Self = Self { tier: 0, lane: 0, level: 0.0 };

    fn is_after(self, other: Self) -> bool {
        self.order() > other.order()
    }

    /// One number, as that compares without branching. A level is never negative, so its bits sort as it does.
    fn order(self) -> u128 {
        u128::from(!self.tier) << 96
            | u128::from(self.lane) << 64
            | u128::from(self.level.to_bits())
    }
}

/// One node's part of the `Tournaments`: a binary heap's layout, with the children as its leaves.
#[derive(Clone, Copy)]
pub struct Bracket {
    base: usize,
    children: usize,
}

impl Bracket {
    pub fn new(children_before: usize, children: usize) -> Self {
        Self { base: 2 * children_before, children }
    }
}

pub struct Tournaments<W> {
    turns: Vec<Turn>,
    paces: Table<W>,
}

impl<W: Width> Tournaments<W> {
    pub fn new(nodes: usize, width: W) -> Self {
        Self { turns: vec![Turn::NEVER; 2 * nodes], paces: Table::new(2 * nodes, width, 0.0) }
    }

    /// The first turn, and the pace of its tier.
    pub fn first(&self, bracket: Bracket) -> (Turn, &[f64]) {
        (self.turns[bracket.base + 1], &self.paces[bracket.base + 1])
    }

    pub fn tier(&self, bracket: Bracket, seat: usize) -> u32 {
        self.turns[bracket.base + bracket.children + seat].tier
    }

    /// Call `replay` or `replay_all` afterwards.
    pub fn enter(&mut self, bracket: Bracket, seat: usize, turn: Turn, pace: &[f64], times: f64) {
        let at = bracket.base + bracket.children + seat;
        self.turns[at] = turn;
        self.paces[at].iter_mut().zip(pace).for_each(|(scaled, pace)| *scaled = pace * times);
    }

    pub fn replay(&mut self, bracket: Bracket, seat: usize) {
        let mut round = (bracket.children + seat) / 2;
        while round > 0 {
            self.play(bracket, round);
            round /= 2;
        }
    }

    pub fn replay_all(&mut self, bracket: Bracket) {
        (1..bracket.children).rev().for_each(|round| self.play(bracket, round));
    }

    /// Adds the seats whose turn is not after `until`.
    pub fn collect_due(&self, bracket: Bracket, until: Turn, seats: &mut Vec<usize>) {
        self.collect_below(bracket, 1, until, seats);
    }

    fn collect_below(
        &self,
        bracket: Bracket,
        mut round: usize,
        until: Turn,
        seats: &mut Vec<usize>,
    ) {
        while round < bracket.children {
            let is_due = |side: usize| !self.turns[bracket.base + side].is_after(until);
            let (left, right) = (is_due(2 * round), is_due(2 * round + 1));
            if left & right {
                self.collect_below(bracket, 2 * round, until, seats);
            }
            round = 2 * round + usize::from(right);
        }
        seats.push(round - bracket.children);
    }

    fn play(&mut self, bracket: Bracket, round: usize) {
        let (at, below) = (bracket.base + round, bracket.base + 2 * round);
        let (left, right) = (self.turns[below], self.turns[below + 1]);
        self.turns[at] = self.turns[below + usize::from(left.is_after(right))];
        let counts = |side: Turn, other: Turn| f64::from(side.tier >= other.tier);
        let (left, right) = (counts(left, right), counts(right, left));
        let (sum, sides) = self.paces.pair(at, below);
        let (left_pace, right_pace) = sides[..2 * sum.len()].split_at(sum.len());
        for ((sum, left_pace), right_pace) in sum.iter_mut().zip(left_pace).zip(right_pace) {
            *sum = left * left_pace + right * right_pace;
        }
    }
}
