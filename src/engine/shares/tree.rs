//! A tree of numbered nodes, with the root first and each parent before its children.

#[derive(Clone, Debug, Default)]
pub struct Tree {
    parents: Vec<usize>,
    /// Where each node's children start in `children`, and one more entry for the end.
    starts: Vec<usize>,
    children: Vec<usize>,
}

impl Tree {
    pub const ROOT: usize = 0;

    /// The root's entry in `parents` is not read.
    pub fn new(parents: Vec<usize>) -> Self {
        let mut starts = vec![0; parents.len() + 1];
        parents.iter().skip(1).for_each(|&parent| starts[parent] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut children = vec![0; parents.len().saturating_sub(1)];
        for (child, &parent) in parents.iter().enumerate().skip(1).rev() {
            starts[parent] -= 1;
            children[starts[parent]] = child;
        }
        Self { parents, starts, children }
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn parents(&self) -> &[usize] {
        &self.parents
    }

    /// Each child with its parent, from the top down.
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + '_ {
        self.parents.iter().copied().enumerate().skip(1)
    }

    pub fn children(&self, node: usize) -> &[usize] {
        &self.children[self.starts[node]..self.starts[node + 1]]
    }

    /// How many children the nodes before this one have.
    pub fn children_before(&self, node: usize) -> usize {
        self.starts[node]
    }
}
