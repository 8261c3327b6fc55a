//! The nodes still in the running for a pod. One node is just a small set of them, so each rule is written once.

use smallvec::SmallVec;

use super::sets::{NodeSet, Ranks, locate, members};
use crate::NodeId;

/// A window on a `NodeSet`'s words that begins and ends with a member, and so shrinks as nodes drop out.
#[derive(Clone, Debug, Default)]
pub(super) struct Candidates {
    words: SmallVec<u64, 2>,
    /// How many of `words` lie before the window.
    skipped: usize,
    /// The index that the window's first word has in a `NodeSet`.
    first: usize,
}

impl Candidates {
    pub fn one(node: NodeId) -> Self {
        let (first, bit) = locate(node);
        Self { words: SmallVec::from([bit]), skipped: 0, first }
    }

    pub fn union<'a>(sets: impl IntoIterator<Item = &'a NodeSet>) -> Self {
        let mut words = SmallVec::<u64, 2>::new();
        for set in sets {
            let (shared, further) = set.words().split_at(words.len().min(set.words().len()));
            words.iter_mut().zip(shared).for_each(|(word, other)| *word |= other);
            words.extend(further);
        }
        let mut all = Self { words, skipped: 0, first: 0 };
        all.trim();
        all
    }

    pub fn is_empty(&self) -> bool {
        self.words.len() == self.skipped
    }

    /// Whether there is nothing left to choose between.
    pub fn is_decided(&self) -> bool {
        match self.window() {
            [] => true,
            [word] => word.is_power_of_two(),
            _ => false,
        }
    }

    pub fn len(&self) -> u32 {
        self.window().iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        (self.first..).zip(self.window()).flat_map(|(index, &word)| members(index, word))
    }

    pub fn keep(&mut self, set: &NodeSet) {
        let others = self.facing(set);
        self.words.truncate(self.skipped + others.len());
        self.combine(others, |word, other| word & other);
    }

    pub fn exclude(&mut self, set: &NodeSet) {
        if !set.is_empty() {
            self.combine(self.facing(set), |word, other| word & !other);
        }
    }

    /// `some` must be among these.
    pub fn remove(&mut self, some: &Self) {
        let words = self.words[self.skipped..].iter_mut().skip(some.first - self.first);
        words.zip(some.window()).for_each(|(word, other)| *word &= !other);
        self.trim();
    }

    /// Keeps those that are `exempt` or pass the test. Returns how many were tested.
    pub fn test(&mut self, exempt: &NodeSet, mut passes: impl FnMut(NodeId) -> bool) -> usize {
        let mut tested = 0;
        let exempt = self.facing(exempt);
        let window = &mut self.words[self.skipped..];
        let shared = exempt.len();
        let chunks = window.chunks_mut(CHUNK).zip((0..).step_by(CHUNK));
        for (chunk, offset) in chunks {
            let exempt = &exempt[offset.min(shared)..];
            if exempt.len() >= chunk.len() && !any(chunk, exempt, |word, other| word & !other) {
                continue;
            }
            for (at, word) in chunk.iter_mut().enumerate() {
                let doubtful = *word & !exempt.get(at).unwrap_or(&0);
                for node in members(self.first + offset + at, doubtful) {
                    tested += 1;
                    *word &= !(locate(node).1 * u64::from(!passes(node)));
                }
            }
        }
        self.trim();
        tested
    }

    pub fn intersects(&self, set: &NodeSet) -> bool {
        !set.is_empty() && any(self.window(), self.facing(set), |word, other| word & other)
    }

    /// Keeps those in the set, if there are any.
    pub fn prefer(&mut self, set: &NodeSet) {
        if self.intersects(set) {
            self.keep(set);
        }
    }

    /// Keeps those outside the set, if there are any.
    pub fn avoid(&mut self, set: &NodeSet) {
        let (window, others) = (self.window(), self.facing(set));
        if others.len() < window.len() || any(window, others, |word, other| word & !other) {
            self.exclude(set);
        }
    }

    pub fn keep_highest(&mut self, ranks: &Ranks) {
        self.narrow(ranks.digits(), Self::prefer);
    }

    pub fn keep_lowest(&mut self, ranks: &Ranks) {
        self.narrow(ranks.digits(), Self::avoid);
    }

    fn narrow(&mut self, digits: &[NodeSet], step: impl Fn(&mut Self, &NodeSet)) {
        for digit in digits.iter().rev() {
            if self.is_decided() {
                return;
            }
            step(self, digit);
        }
    }

    /// Keeps those with the greatest sum of the weights of the sets that they are in.
    pub fn keep_heaviest(&mut self, weights: &[(i64, &NodeSet)]) {
        match *weights {
            _ if self.is_decided() => {}
            [] => {}
            [(weight, set)] if weight > 0 => self.prefer(set),
            [(weight, set)] if weight < 0 => self.avoid(set),
            _ => self.keep_greatest_sum(weights),
        }
    }

    /// Adds up 64 nodes at a time, digit by digit, from a base that keeps every sum from going negative.
    fn keep_greatest_sum(&mut self, weights: &[(i64, &NodeSet)]) {
        let magnitude = |(weight, _): &(i64, &NodeSet)| weight.unsigned_abs();
        let base: u64 = weights.iter().filter(|(weight, _)| *weight < 0).map(magnitude).sum();
        let span: u64 = weights.iter().map(magnitude).sum();
        let (width, digits) = (self.window().len(), u64::BITS - span.leading_zeros());
        let mut sums = Vec::with_capacity(width * digits as usize);
        for digit in 0..digits {
            sums.resize(sums.len() + width, (base >> digit & 1).wrapping_neg());
        }
        let mut carries = vec![0; width];
        for &(weight, set) in weights {
            if !self.intersects(set) {
                continue;
            }
            // Subtraction is addition in two's complement.
            carries.fill(0);
            let rows = sums.chunks_mut(width).enumerate().skip(weight.trailing_zeros() as usize);
            for (digit, row) in rows {
                let adds = ((weight >> digit & 1) as u64).wrapping_neg();
                for ((sum, carry), word) in row.iter_mut().zip(&mut carries).zip(self.facing(set)) {
                    let (added, half) = (word & adds, *sum ^ (word & adds));
                    (*sum, *carry) = (half ^ *carry, (*sum & added) | (half & *carry));
                }
            }
        }
        let window = &mut self.words[self.skipped..];
        for row in sums.chunks(width).rev() {
            if any(window, row, |word, sum| word & sum) {
                window.iter_mut().zip(row).for_each(|(word, sum)| *word &= sum);
            }
        }
        self.trim();
    }

    fn window(&self) -> &[u64] {
        &self.words[self.skipped..]
    }

    /// The set's words opposite the window. They may end early.
    fn facing<'a>(&self, set: &'a NodeSet) -> &'a [u64] {
        let rest = set.words().get(self.first..).unwrap_or_default();
        &rest[..rest.len().min(self.words.len() - self.skipped)]
    }

    fn combine(&mut self, others: &[u64], operation: impl Fn(u64, u64) -> u64) {
        let window = self.words[self.skipped..].iter_mut();
        window.zip(others).for_each(|(word, &other)| *word = operation(*word, other));
        self.trim();
    }

    fn trim(&mut self) {
        let window = self.window();
        let blank = |chunk: &&[u64; CHUNK]| chunk.iter().fold(0, |all, word| all | word) == 0;
        let leading = window.as_chunks().0.iter().take_while(blank).count() * CHUNK;
        let leading = leading + window[leading..].iter().take_while(|&&word| word == 0).count();
        let rest = &window[leading..];
        let end = rest.len() - rest.as_rchunks().1.iter().rev().take_while(blank).count() * CHUNK;
        let end = rest[..end].iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        self.skipped += leading;
        self.first += leading;
        self.words.truncate(self.skipped + end);
    }
}

/// Words taken between branches, so that the compiler can use vector instructions.
const CHUNK: usize = 16;

fn any(words: &[u64], others: &[u64], operation: impl Fn(u64, u64) -> u64) -> bool {
    let shared = words.len().min(others.len());
    let (chunks, rest) = words[..shared].as_chunks::<CHUNK>();
    let (other_chunks, other_rest) = others[..shared].as_chunks::<CHUNK>();
    let hit = |words: &[u64], others: &[u64]| {
        words.iter().zip(others).fold(0, |all, (&word, &other)| all | operation(word, other)) != 0
    };
    chunks.iter().zip(other_chunks).any(|(words, others)| hit(words, others))
        || hit(rest, other_rest)
}
