//! Storage that only some nodes can reach, filed so that a node looks at little but its own.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{Amount, Name, Node, Operator, Requirement, Selector};

type Shelf<K, V> = BTreeMap<(Amount, K), V>;

/// By storage class, by a label that a node must have, and by size. What needs no one label is under the
/// empty key and value.
#[derive(Clone)]
pub(super) struct Shelves<K, V>(FxHashMap<Name, ByLabel<K, V>>);

type ByLabel<K, V> = BTreeMap<Name, FxHashMap<Name, Shelf<K, V>>>;

impl<K, V> Default for Shelves<K, V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Clone + Default + Ord, V: Clone> Shelves<K, V> {
    /// Files an item for the nodes that a selector matches, or with `None` takes it out.
    pub fn set(&mut self, class: &Name, nodes: &Selector, place: (Amount, K), item: Option<V>) {
        let listed = nodes.0.iter().filter(|requirement| requirement.operator == Operator::In);
        let narrowest = listed.min_by_key(|requirement| is_broad(&requirement.key));
        let anywhere = Requirement::equals(Name::default(), Name::default());
        let Requirement { key, values, .. } = narrowest.unwrap_or(&anywhere);
        let by_key = self.0.entry(class.clone()).or_default();
        let by_value = by_key.entry(key.clone()).or_default();
        for value in values {
            let shelf = by_value.entry(value.clone()).or_default();
            match &item {
                Some(item) => shelf.insert(place.clone(), item.clone()),
                None => shelf.remove(&place),
            };
            if shelf.is_empty() {
                by_value.remove(value);
            }
        }
        if by_value.is_empty() {
            by_key.remove(key);
        }
        if by_key.is_empty() {
            self.0.remove(class);
        }
    }

    /// Of the items of at least this size that the node may reach, the smallest that will do.
    pub fn smallest(
        &self,
        class: &Name,
        node: &Node,
        size: Amount,
        will_do: impl Fn(&V) -> bool,
    ) -> Option<&V> {
        let shelves = self.0.get(class)?.iter().filter_map(|(key, by_value)| {
            by_value.get(if key.is_empty() { key } else { node.labels.get(key)? })
        });
        let firsts = shelves.filter_map(|shelf| {
            shelf.range((size, K::default())..).find(|(_, item)| will_do(item))
        });
        firsts.min_by_key(|&(place, _)| place).map(|(_, item)| item)
    }
}

/// A guess, which bears on speed alone.
fn is_broad(key: &str) -> bool {
    !(key.ends_with("hostname") || key.ends_with("node"))
}
