//! A table of values under typed ids, which reuses the places of removed ones.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
pub(crate) struct Slab<Id, T> {
    values: slab::Slab<T>,
    id: PhantomData<Id>,
}

impl<Id, T> Default for Slab<Id, T> {
    fn default() -> Self {
        Self { values: slab::Slab::new(), id: PhantomData }
    }
}

impl<Id: From<usize> + Into<usize>, T> Slab<Id, T> {
    pub fn insert(&mut self, value: T) -> Id {
        self.values.insert(value).into()
    }

    pub fn remove(&mut self, id: Id) -> T {
        self.values.remove(id.into())
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.values.get(id.into())
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.values.iter().map(|(index, value)| (index.into(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Id, &mut T)> {
        self.values.iter_mut().map(|(index, value)| (index.into(), value))
    }

    /// Collected, so that the caller may change the table while it goes through them.
    pub fn ids(&self) -> Vec<Id> {
        self.iter().map(|(id, _)| id).collect()
    }
}

impl<Id: Into<usize>, T> Index<Id> for Slab<Id, T> {
    type Output = T;
    fn index(&self, id: Id) -> &T {
        &self.values[id.into()]
    }
}

impl<Id: Into<usize>, T> IndexMut<Id> for Slab<Id, T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.values[id.into()]
    }
}
