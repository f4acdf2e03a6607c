//! The values that `rand` returns when the fuzzer chooses them. The emulation library asks for each.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use brink_protocol::shared::{MAX_INPUT, RAND_VALUES, Shared};

use crate::link;

/// Where the running input starts among the batch, or `usize::MAX` before the first run.
static START: AtomicUsize = AtomicUsize::new(usize::MAX);
static NEXT_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Starts anew, with the input at `start` of the batch.
pub(crate) fn begin_run(shared: &Shared, start: usize) {
    // Any write costs a child a page fault.
    if shared.control.has_rand.get() != 0 {
        START.store(start, Relaxed);
        NEXT_OFFSET.store(0, Relaxed);
    }
}

/// The next value, of 31 bits, and its offset in the input if it stands there. `None` leaves it to the C library.
pub fn next() -> Option<(i32, Option<usize>)> {
    let (shared, start) = (link::shared()?, Some(START.load(Relaxed)).filter(|&start| start < MAX_INPUT)?);
    let last = 4 * (RAND_VALUES - 1);
    let offset = NEXT_OFFSET.fetch_add(4, Relaxed);
    let stored =
        u32::from_le_bytes(*shared.inputs.get(MAX_INPUT).get(start + offset.min(last)..)?.first_chunk()?);
    if offset <= last {
        return Some(((stored & i32::MAX as u32) as i32, Some(offset)));
    }
    // Later values look random, and follow from the last one that was chosen.
    let mut mixed = u64::from(stored) << 32 ^ offset as u64;
    for _ in 0..3 {
        mixed = (mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    Some(((mixed >> 33) as i32, None))
}
