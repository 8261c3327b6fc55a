//! The sizes of pod that a walk has met, and which of them may still find room.
//!
//! A walk ends when room grows. On a full cluster, most users soon have no pod that is small enough, and
//! these sets let whole queues of them be skipped unranked.

use crate::Resources;

/// Some of the `Sizes`, with a bit for each.
pub type SizeSet = u64;

/// Never closes. It is for sizes that come too late to have their own bit, and for walks that need no room.
pub const UNTRACKED: SizeSet = 1 << (SizeSet::BITS - 1);

#[derive(Default)]
pub struct Sizes {
    known: Vec<Resources>,
    closed: SizeSet,
}

impl Sizes {
    pub fn bit(&mut self, size: &Resources) -> SizeSet {
        let place = self.known.iter().position(|known| known == size).unwrap_or(self.known.len());
        if place == self.known.len() && 1 << place != UNTRACKED {
            self.known.push(size.clone());
        }
        1 << place
    }

    pub fn any_open(&self, sizes: SizeSet) -> bool {
        sizes & !self.closed != 0
    }

    /// There is no room for this size, and so none for a larger one.
    pub fn close(&mut self, size: &Resources) {
        let larger = self.known.iter().enumerate().filter(|(_, known)| size.fits_in(known));
        self.closed = larger.fold(self.closed, |closed, (place, _)| closed | 1 << place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Amount, ResourceId};

    fn size(cpu: Amount, memory: Amount) -> Resources {
        [(ResourceId::CPU, cpu), (ResourceId::MEMORY, memory)].into_iter().collect()
    }

    #[test]
    fn a_size_without_room_closes_only_those_that_are_as_large_in_every_resource() {
        let mut sizes = Sizes::default();
        let bits = [size(2, 2), size(2, 3), size(1, 9), size(9, 1)].map(|size| sizes.bit(&size));
        sizes.close(&size(2, 2));
        assert_eq!(bits.map(|bit| sizes.any_open(bit)), [false, false, true, true]);
        assert_eq!(sizes.bit(&size(2, 3)), bits[1]);
    }

    #[test]
    fn sizes_past_the_last_bit_stay_open() {
        let mut sizes = Sizes::default();
        let bits: Vec<_> = (1..100).rev().map(|cpu| sizes.bit(&size(cpu, 1))).collect();
        sizes.close(&size(20, 1));
        assert_eq!(bits.iter().position(|&bit| sizes.any_open(bit)), Some(63));
        assert!(bits[63..].iter().all(|&bit| bit == UNTRACKED));
    }
}
