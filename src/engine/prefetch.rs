//! Starts to load records into the processor's cache, so that the waits for several overlap.
//!
//! A large cluster's records are in no cache, and a placement reads some thirty of them. Nothing here changes
//! any result.

const CACHE_LINE: usize = 64;

/// How many records a loop loads at a time: about as many as a processor can wait for together.
pub const BATCH: usize = 16;

#[inline]
pub fn prefetch<T: ?Sized>(record: &T) {
    let (start, size) = (std::ptr::from_ref(record).cast::<u8>(), size_of_val(record));
    for offset in (0..size).step_by(CACHE_LINE).chain(size.checked_sub(1)) {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    }
}

/// For shared text that will be cloned or compared. Its count of owners lies just before it.
#[inline]
pub fn prefetch_text(text: &str) {
    branches::prefetch_read_data::<u8, 0>(text.as_ptr().wrapping_sub(2 * size_of::<usize>()));
    branches::prefetch_read_data::<u8, 0>(text.as_ptr().wrapping_add(text.len()));
}
