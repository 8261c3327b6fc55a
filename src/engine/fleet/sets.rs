//! Sets of nodes as bits, so that one instruction tests 64 nodes or more.

use smallvec::SmallVec;

use crate::NodeId;

/// The index of the word that holds a node, and its bit there.
pub(super) fn locate(node: NodeId) -> (usize, u64) {
    (node.0 as usize / 64, 1 << (node.0 % 64))
}

pub(super) fn members(index: usize, word: u64) -> impl Iterator<Item = NodeId> {
    let rest = |bits: u64| (bits != 0).then_some(bits);
    std::iter::successors(rest(word), move |bits| rest(bits & (bits - 1)))
        .map(move |bits| NodeId(index as u32 * 64 + bits.trailing_zeros()))
}

#[derive(Clone, Debug, Default)]
pub(super) struct NodeSet {
    words: Vec<u64>,
    len: u32,
}

impl NodeSet {
    pub const EMPTY: &'static Self = &Self { words: Vec::new(), len: 0 };

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, node: NodeId) -> bool {
        let (index, bit) = locate(node);
        self.word(index) & bit != 0
    }

    pub fn set(&mut self, node: NodeId, member: bool) {
        if self.contains(node) != member {
            let (index, bit) = locate(node);
            self.reach(index);
            self.words[index] ^= bit;
            self.len = if member { self.len + 1 } else { self.len - 1 };
        }
    }

    /// Adds a patch that is wholly outside the set, or takes away one that is wholly inside.
    pub fn set_patch(&mut self, patch: &Patch, member: bool) {
        if let Some(&(last, _)) = patch.words.last() {
            self.reach(last);
        }
        patch.words.iter().for_each(|&(index, bits)| self.words[index] ^= bits);
        self.len = if member { self.len + patch.len } else { self.len - patch.len };
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.words.iter().enumerate().flat_map(|(index, &word)| members(index, word))
    }

    /// The nodes that are in all of the sets, found as they are asked for. The last words come first, since ties
    /// go to the first nodes and fill them.
    pub fn common<'a>(sets: &'a [&'a Self]) -> impl Iterator<Item = NodeId> {
        let least = sets.iter().min_by_key(|set| set.len).filter(|set| !set.is_empty());
        let words = least.map_or(&[][..], |set| &set.words).iter().enumerate().rev();
        words.filter(|&(_, &word)| word != 0).flat_map(|(index, &word)| {
            members(index, sets.iter().fold(word, |word, set| word & set.word(index)))
        })
    }

    fn reach(&mut self, index: usize) {
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
    }
}

impl PartialEq for NodeSet {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().eq(other.iter())
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        nodes.into_iter().for_each(|node| set.set(node, true));
        set
    }
}

/// A set that keeps only its words that are not zero: a host takes one, and a zone no more than a `NodeSet`.
#[derive(Clone, Debug, Default)]
pub(super) struct Patch {
    words: SmallVec<(usize, u64), 1>,
    len: u32,
}

impl Patch {
    /// Adds a node that is not a member, or takes away one that is.
    pub fn set(&mut self, node: NodeId, member: bool) {
        let (index, bit) = locate(node);
        match self.words.binary_search_by_key(&index, |&(index, _)| index) {
            Ok(at) if self.words[at].1 == bit => drop(self.words.remove(at)),
            Ok(at) => self.words[at].1 ^= bit,
            Err(at) => self.words.insert(at, (index, bit)),
        }
        self.len = if member { self.len + 1 } else { self.len - 1 };
    }

    pub fn intersects(&self, set: &NodeSet) -> bool {
        self.words.iter().any(|&(index, bits)| set.word(index) & bits != 0)
    }
}

/// A number for each node, kept as one set for each binary digit, lowest first. The highest of any
/// candidates is then found in one pass for each digit.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranks(Vec<NodeSet>);

impl Ranks {
    pub fn set(&mut self, node: NodeId, rank: u32) {
        let needed = (u32::BITS - rank.leading_zeros()) as usize;
        if needed > self.0.len() {
            self.0.resize_with(needed, NodeSet::default);
        }
        for (digit, nodes) in self.0.iter_mut().enumerate() {
            nodes.set(node, rank >> digit & 1 == 1);
        }
    }

    pub fn get(&self, node: NodeId) -> u32 {
        self.0.iter().rev().fold(0, |rank, nodes| rank << 1 | u32::from(nodes.contains(node)))
    }

    pub fn digits(&self) -> &[NodeSet] {
        &self.0
    }

    /// Of ranks that are all 0 or 1, the nodes with 1.
    pub fn ones(&self) -> &NodeSet {
        self.0.first().unwrap_or(NodeSet::EMPTY)
    }
}
