//! Keeps one copy of each distinct key, for as long as something holds it.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::index::{IdIndex, KeyHash};
use crate::slab::Slab;

pub(super) struct Id<K>(pub u32, PhantomData<fn() -> K>);

impl<K> From<usize> for Id<K> {
    fn from(index: usize) -> Self {
        Self(index as u32, PhantomData)
    }
}

impl<K> From<Id<K>> for usize {
    fn from(id: Id<K>) -> usize {
        id.0 as usize
    }
}

// Deriving these would ask the same of `K`.
impl<K> Clone for Id<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Id<K> {}

impl<K> PartialEq for Id<K> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K> Eq for Id<K> {}

impl<K> Hash for Id<K> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

#[derive(Clone)]
struct Entry<K, V> {
    key: K,
    hash: KeyHash,
    holders: u32,
    value: V,
}

#[derive(Clone)]
pub(super) struct Interner<K, V = ()> {
    ids: IdIndex<Id<K>>,
    entries: Slab<Id<K>, Entry<K, V>>,
}

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { ids: IdIndex::default(), entries: Slab::default() }
    }
}

impl<K: Eq + Hash, V> Interner<K, V> {
    pub fn find(&self, key: &K) -> Option<Id<K>> {
        self.ids.find(KeyHash::of(key), |id| self.key(id) == key)
    }

    /// Takes one more hold on a key, if it is there.
    pub fn share(&mut self, key: &K) -> Option<Id<K>> {
        self.find(key).map(|id| self.hold(id))
    }

    pub fn hold(&mut self, id: Id<K>) -> Id<K> {
        self.entries[id].holders += 1;
        id
    }

    /// Adds a key that is not there, with one hold.
    pub fn insert(&mut self, key: K, value: V) -> Id<K> {
        let hash = KeyHash::of(&key);
        let id = self.entries.insert(Entry { key, hash, holders: 1, value });
        self.ids.insert(hash, id);
        id
    }

    pub fn acquire_with(&mut self, key: K, make: impl FnOnce(&K) -> V) -> Id<K> {
        self.share(&key).unwrap_or_else(|| {
            let value = make(&key);
            self.insert(key, value)
        })
    }

    pub fn acquire(&mut self, key: K) -> Id<K>
    where
        V: Default,
    {
        self.acquire_with(key, |_| V::default())
    }

    /// Gives up one hold. The last holder gets the entry.
    pub fn release(&mut self, id: Id<K>) -> Option<(K, V)> {
        let entry = &mut self.entries[id];
        entry.holders -= 1;
        (entry.holders == 0).then(|| {
            let Entry { key, hash, value, .. } = self.entries.remove(id);
            self.ids.remove(hash, id);
            (key, value)
        })
    }

    pub fn key(&self, id: Id<K>) -> &K {
        &self.entries[id].key
    }

    pub fn entry(&mut self, id: Id<K>) -> (&K, &mut V) {
        let entry = &mut self.entries[id];
        (&entry.key, &mut entry.value)
    }

    pub fn get(&self, id: Id<K>) -> Option<&K> {
        self.entries.get(id).map(|entry| &entry.key)
    }

    pub fn prefetch(&self, id: Id<K>) {
        self.entries.prefetch(id);
    }

    pub fn holders(&self, id: Id<K>) -> u32 {
        self.entries[id].holders
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id<K>, &K, &V)> {
        self.entries.iter().map(|(id, entry)| (id, &entry.key, &entry.value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Id<K>, &K, &mut V)> {
        self.entries.iter_mut().map(|(id, entry)| (id, &entry.key, &mut entry.value))
    }
}

impl<K, V> Index<Id<K>> for Interner<K, V> {
    type Output = V;
    fn index(&self, id: Id<K>) -> &V {
        &self.entries[id].value
    }
}

impl<K, V> IndexMut<Id<K>> for Interner<K, V> {
    fn index_mut(&mut self, id: Id<K>) -> &mut V {
        &mut self.entries[id].value
    }
}

/// Adds to a count, and forgets it at zero. Returns the new count.
pub(super) fn adjust<K: Eq + Hash>(counts: &mut FxHashMap<K, i32>, key: K, by: i32) -> i32 {
    use std::collections::hash_map::Entry;
    match counts.entry(key) {
        Entry::Vacant(entry) => *entry.insert(by),
        Entry::Occupied(entry) if entry.get() + by == 0 => entry.remove() + by,
        Entry::Occupied(mut entry) => entry.insert(entry.get() + by) + by,
    }
}
