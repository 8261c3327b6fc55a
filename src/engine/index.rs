//! Finds ids by keys that only their records hold. That takes 8 bytes an entry, where a map would copy the key.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

#[derive(Clone)]
pub(crate) struct IdIndex<Id>(HashTable<(KeyHash, Id)>);

/// Kept, so that the table can grow without a visit to each record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyHash(u32);

impl KeyHash {
    pub fn of(key: &(impl Hash + ?Sized)) -> Self {
        Self(FxBuildHasher.hash_one(key) as u32)
    }

    /// The table reads both ends of a hash.
    fn wide(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl<Id> Default for IdIndex<Id> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<Id: Copy + PartialEq> IdIndex<Id> {
    pub fn find(&self, hash: KeyHash, has_key: impl Fn(Id) -> bool) -> Option<Id> {
        self.0.find(hash.wide(), |&(other, id)| other == hash && has_key(id)).map(|&(_, id)| id)
    }

    /// For a key that is not there.
    pub fn insert(&mut self, hash: KeyHash, id: Id) {
        self.0.insert_unique(hash.wide(), (hash, id), |(hash, _)| hash.wide());
    }

    /// Does nothing if the id is not there.
    pub fn remove(&mut self, hash: KeyHash, id: Id) {
        if let Ok(listed) = self.0.find_entry(hash.wide(), |&entry| entry == (hash, id)) {
            listed.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_with_one_hash_are_told_apart() {
        let (mut index, hash) = (IdIndex::default(), KeyHash::of("same"));
        (0..100).for_each(|id| index.insert(hash, id));
        index.remove(hash, 7);
        index.remove(KeyHash::of("other"), 8);
        let found = [6, 7, 8].map(|wanted| index.find(hash, |id| id == wanted));
        assert_eq!(found, [Some(6), None, Some(8)]);
    }
}
