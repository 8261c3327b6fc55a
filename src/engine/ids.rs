//! Small numbers that stand for the engine's objects.

macro_rules! ids {
    ($($(#[$doc:meta])* $visibility:vis $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub u32);

        impl From<usize> for $name {
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> usize {
                id.0 as usize
            }
        }
    )*};
}

ids! {
    pub PodId,
    pub NodeId,
    /// Pods that the fleet cannot tell apart: where one may go, so may the others.
    pub ClassId,
    /// Below `PoolSet::CAPACITY`.
    pub PoolId,
    pub(crate) QueueId,
    pub(crate) UserId,
    /// A queue or a user: whoever has a share.
    pub(crate) PartyId,
    pub(crate) FamilyId,
    pub(crate) AppId,
    pub(crate) GroupId,
    pub(crate) ReservationId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolSet(u64);

impl PoolSet {
    pub const CAPACITY: usize = 64;
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(pool: PoolId) -> Self {
        Self(1 << pool.0)
    }

    pub fn insert(&mut self, pool: PoolId) {
        self.0 |= Self::of(pool).0;
    }

    pub fn contains(self, pool: PoolId) -> bool {
        self.0 & Self::of(pool).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = PoolId> {
        let rest = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(rest(self.0), move |bits| rest(bits & (bits - 1)))
            .map(|bits| PoolId(bits.trailing_zeros()))
    }
}

impl FromIterator<PoolId> for PoolSet {
    fn from_iter<I: IntoIterator<Item = PoolId>>(pools: I) -> Self {
        Self(pools.into_iter().fold(0, |bits, pool| bits | Self::of(pool).0))
    }
}
