//! Tables of values under typed ids. A `Slab` gives out the ids, and reuses those of removed values.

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

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        let places = self.values.iter().enumerate();
        places.filter_map(|(index, value)| Some((index.into(), value.as_ref()?)))
    }
}

impl<Id: Into<usize>, T> Index<Id> for SideTable<Id, T> {
    type Output = T;
    #[expect(clippy::expect_used, reason = "as with any index, a wrong one is a fault")]
    fn index(&self, id: Id) -> &T {
        self.values[id.into()].as_ref().expect("an id that is in the table")
    }
}
