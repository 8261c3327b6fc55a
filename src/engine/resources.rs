//! Exact amounts of named resources.

use std::iter::zip;
use std::ops::{AddAssign, BitAnd, BitOr, BitOrAssign, SubAssign};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Name;
use crate::prefetch::prefetch;

/// Millicores for `cpu`, whole units for the rest. One input is at most `MAX_AMOUNT`, so no sum can wrap.
pub type Amount = i128;

/// Larger inputs are clamped to this, as Kubernetes does.
pub const MAX_AMOUNT: Amount = i64::MAX as Amount;

/// Most amounts fit 64 bits, which convert many times faster.
#[inline]
pub(crate) fn float(amount: Amount) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(amount: Amount) -> f64 {
        amount as f64
    }
    i64::try_from(amount).map_or_else(|_| wide(amount), |narrow| narrow as f64)
}

/// Amounts by resource name, as they enter and leave the engine.
pub type ResourceList = Vec<(Name, Amount)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId(pub u32);

impl ResourceId {
    pub const CPU: Self = Self(0);
    pub const MEMORY: Self = Self(1);
    pub const PODS: Self = Self(2);
}

/// Gives each resource name a small number.
#[derive(Clone, Debug)]
pub struct ResourceNames {
    names: Vec<Name>,
    ids: FxHashMap<Name, ResourceId>,
}

impl Default for ResourceNames {
    fn default() -> Self {
        let mut table = Self { names: Vec::new(), ids: FxHashMap::default() };
        for name in ["cpu", "memory", "pods"] {
            table.id(&Name::new_static(name));
        }
        table
    }
}

impl ResourceNames {
    pub fn id(&mut self, name: &Name) -> ResourceId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = ResourceId(self.names.len() as u32);
        self.names.push(name.clone());
        self.ids.insert(name.clone(), id);
        id
    }

    pub fn name(&self, id: ResourceId) -> &Name {
        &self.names[id.0 as usize]
    }

    pub fn resources(&mut self, list: &[(Name, Amount)]) -> Resources {
        list.iter().map(|(name, amount)| (self.id(name), (*amount).clamp(0, MAX_AMOUNT))).collect()
    }

    /// Leaves out the names that have no id yet.
    pub fn known_resources(&self, list: &[(Name, Amount)]) -> Resources {
        list.iter()
            .filter_map(|(name, amount)| {
                Some((*self.ids.get(name)?, (*amount).clamp(0, MAX_AMOUNT)))
            })
            .collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = ResourceId> + use<> {
        (0..self.names.len() as u32).map(ResourceId)
    }

    /// The amounts, sorted by name.
    pub fn list(&self, amounts: impl IntoIterator<Item = (ResourceId, Amount)>) -> ResourceList {
        let mut list: ResourceList =
            amounts.into_iter().map(|(id, amount)| (self.name(id).clone(), amount)).collect();
        list.sort();
        list
    }
}

/// A set of resources. Those past the 63rd name share one bit, so membership errs towards yes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceSet(u64);

impl ResourceSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(id: ResourceId) -> Self {
        Self(1 << id.0.min(63))
    }

    pub fn contains(self, id: ResourceId) -> bool {
        self.intersects(Self::of(id))
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for ResourceSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for ResourceSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for ResourceSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<ResourceId> for ResourceSet {
    fn from_iter<I: IntoIterator<Item = ResourceId>>(ids: I) -> Self {
        ids.into_iter().fold(Self::default(), |set, id| set | Self::of(id))
    }
}

/// Nearly every pod asks for the resources with the first ids: `cpu`, `memory` and `pods`.
const COMMON: usize = 3;

/// An amount of every resource, where absent means zero. Operations handle the common ones separately,
/// which the compiler turns into straight code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    common: [Amount; COMMON],
    /// Sorted, and holds no zeros.
    others: Box<[(ResourceId, Amount)]>,
}

impl Resources {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn get(&self, id: ResourceId) -> Amount {
        let other = || self.others.iter().find(|other| other.0 == id).map_or(0, |other| other.1);
        self.common.get(id.0 as usize).copied().unwrap_or_else(other)
    }

    #[inline]
    pub fn add(&mut self, id: ResourceId, amount: Amount) {
        match self.common.get_mut(id.0 as usize) {
            Some(sum) => *sum += amount,
            None if amount != 0 => self.add_other(id, amount),
            None => {}
        }
    }

    fn add_other(&mut self, id: ResourceId, amount: Amount) {
        let others = &mut self.others;
        match others.binary_search_by_key(&id, |other| other.0) {
            Ok(at) if others[at].1 + amount != 0 => others[at].1 += amount,
            Ok(at) => *others = [&others[..at], &others[at + 1..]].concat().into(),
            Err(at) => *others = [&others[..at], &[(id, amount)], &others[at..]].concat().into(),
        }
    }

    pub fn set(&mut self, id: ResourceId, amount: Amount) {
        self.add(id, amount - self.get(id));
    }

    /// Adds `other`, `times` times; a negative number takes it away.
    #[inline]
    pub fn add_times(&mut self, other: &Self, times: Amount) {
        zip(&mut self.common, &other.common).for_each(|(sum, amount)| *sum += amount * times);
        other.others.iter().for_each(|&(id, amount)| self.add(id, amount * times));
    }

    /// The amounts that are not zero, in the order of their ids.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (ResourceId, Amount)> + '_ {
        let common = (0..COMMON).map(|at| (ResourceId(at as u32), self.common[at]));
        common.filter(|&(_, amount)| amount != 0).chain(self.others.iter().copied())
    }

    pub(crate) fn prefetch_others(&self) {
        prefetch(&*self.others);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.common == [0; COMMON] && self.others.is_empty()
    }

    /// Which resources are there.
    #[inline]
    pub fn kind(&self) -> ResourceSet {
        let common = (0..COMMON).fold(0, |bits, at| bits | u64::from(self.common[at] != 0) << at);
        ResourceSet(common) | self.others.iter().map(|&(id, _)| id).collect()
    }

    /// Whether `room` has enough of everything here. What is not asked for may be overdrawn there.
    #[inline]
    pub fn fits_in(&self, room: &Self) -> bool {
        zip(&self.common, &room.common).all(|(&amount, &room)| amount <= room || amount == 0)
            && self.others.iter().all(|&(id, amount)| amount <= room.get(id))
    }

    /// The lesser of each resource. Both sides must be free of negative amounts.
    pub fn min(&self, other: &Self) -> Self {
        self.combine(other, Amount::min)
    }

    /// The greater of each resource. Both sides must be free of negative amounts.
    pub fn max(&self, other: &Self) -> Self {
        let mut greater = self.clone();
        greater += &other.beyond(self);
        greater
    }

    /// How far each resource exceeds `other`, or zero.
    pub fn beyond(&self, other: &Self) -> Self {
        self.combine(other, |amount, other| (amount - other).max(0))
    }

    /// Only for the resources that are here.
    #[inline]
    fn combine(&self, other: &Self, operation: impl Fn(Amount, Amount) -> Amount) -> Self {
        let common = std::array::from_fn(|at| match self.common[at] {
            0 => 0,
            amount => operation(amount, other.common[at]),
        });
        let mut result = Self { common, ..Self::new() };
        for &(id, amount) in &self.others {
            result.add(id, operation(amount, other.get(id)));
        }
        result
    }
}

impl AddAssign<&Resources> for Resources {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.add_times(other, 1);
    }
}

impl SubAssign<&Resources> for Resources {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.add_times(other, -1);
    }
}

impl FromIterator<(ResourceId, Amount)> for Resources {
    fn from_iter<I: IntoIterator<Item = (ResourceId, Amount)>>(amounts: I) -> Self {
        let mut sum = Self::new();
        amounts.into_iter().for_each(|(id, amount)| sum.add(id, amount));
        sum
    }
}

impl<'a> std::iter::Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Resources>>(parts: I) -> Self {
        let mut sum = Self::new();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// Upper bounds, where absent means unlimited and zero means none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Limits(SmallVec<(ResourceId, Amount), 1>);

impl Limits {
    pub fn get(&self, id: ResourceId) -> Option<Amount> {
        self.iter().find(|&(limited, _)| limited == id).map(|(_, limit)| limit)
    }

    /// Lowers the limit on `id` to `limit`, unless it is lower already.
    pub fn tighten(&mut self, id: ResourceId, limit: Amount) {
        match self.0.binary_search_by_key(&id, |&(limited, _)| limited) {
            Ok(at) => self.0[at].1 = self.0[at].1.min(limit),
            Err(at) => self.0.insert(at, (id, limit)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ResourceId, Amount)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(ResourceId, Amount)> for Limits {
    fn from_iter<I: IntoIterator<Item = (ResourceId, Amount)>>(bounds: I) -> Self {
        let mut limits = Self::default();
        bounds.into_iter().for_each(|(id, limit)| limits.tighten(id, limit));
        limits
    }
}
