//! Tables of values under typed ids. A `Slab` gives out the ids, and reuses those of removed values.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use crate::prefetch::{BATCH, prefetch};

#[derive(Clone, Debug)]
pub(crate) struct Slab<Id, T> {
    table: SideTable<Id, T>,
    vacant: Vec<u32>,
}

impl<Id, T> Default for Slab<Id, T> {
    fn default() -> Self {
        Self { table: SideTable::default(), vacant: Vec::new() }
    }
}

impl<Id: From<usize> + Into<usize> + Copy, T> Slab<Id, T> {
    pub fn insert(&mut self, value: T) -> Id {
        let id = self.vacant.pop().map_or(self.table.values.len(), |index| index as usize).into();
        self.table.insert(id, value);
        id
    }

    pub fn remove(&mut self, id: Id) -> T {
        let value = listed(self.table.remove(id));
        self.vacant.push(id.into() as u32);
        value
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.table.get(id)
    }

    pub fn prefetch(&self, id: Id) {
        self.table.prefetch(id);
    }

    /// Goes through these ids, and starts to load each batch of their records as it is reached.
    pub fn prefetching(&self, ids: &[Id]) -> impl Iterator<Item = Id> {
        let load = |batch: &&[Id]| batch.iter().for_each(|&id| self.prefetch(id));
        ids.chunks(BATCH).inspect(load).flatten().copied()
    }

    pub fn len(&self) -> usize {
        self.table.values.len() - self.vacant.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.table.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Id, &mut T)> {
        let places = self.table.values.iter_mut().enumerate();
        places.filter_map(|(index, value)| Some((index.into(), value.as_mut()?)))
    }

    /// Collected, so that the caller may change the table while it goes through them.
    pub fn ids(&self) -> Vec<Id> {
        self.iter().map(|(id, _)| id).collect()
    }
}

impl<Id: Into<usize>, T> Index<Id> for Slab<Id, T> {
    type Output = T;
    fn index(&self, id: Id) -> &T {
        &self.table[id]
    }
}

impl<Id: Into<usize>, T> IndexMut<Id> for Slab<Id, T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        listed(self.table.values[id.into()].as_mut())
    }
}

/// The entry for `id`, in a list that is first filled up to it with defaults.
pub(crate) fn grown_to<T: Default>(list: &mut Vec<T>, id: impl Into<usize>) -> &mut T {
    let index = id.into();
    list.resize_with(list.len().max(index + 1), T::default);
    &mut list[index]
}

/// Values under the ids that a `Slab` has given out.
#[derive(Clone, Debug)]
pub(crate) struct SideTable<Id, T> {
    values: Vec<Option<T>>,
    id: PhantomData<Id>,
}

impl<Id, T> Default for SideTable<Id, T> {
    fn default() -> Self {
        Self { values: Vec::new(), id: PhantomData }
    }
}

impl<Id: From<usize> + Into<usize>, T> SideTable<Id, T> {
    pub fn insert(&mut self, id: Id, value: T) {
        *grown_to(&mut self.values, id) = Some(value);
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        self.values.get_mut(id.into())?.take()
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.values.get(id.into())?.as_ref()
    }

    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.values.get_mut(id.into())?.as_mut()
    }

    /// Any id will do. It does not wait to see whether there is a value, as `get` would.
    pub fn prefetch(&self, id: Id) {
        self.values.get(id.into()).into_iter().for_each(prefetch);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        let places = self.values.iter().enumerate();
        places.filter_map(|(index, value)| Some((index.into(), value.as_ref()?)))
    }
}

impl<Id: Into<usize>, T> Index<Id> for SideTable<Id, T> {
    type Output = T;
    fn index(&self, id: Id) -> &T {
        listed(self.values[id.into()].as_ref())
    }
}

#[expect(clippy::expect_used, reason = "as with any index, a wrong one is a fault")]
#[track_caller]
fn listed<T>(value: Option<T>) -> T {
    value.expect("an id that is in the table")
}
