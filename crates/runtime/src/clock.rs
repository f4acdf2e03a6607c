//! The time that a run sees when the fuzzer chooses it. The emulation library asks for each reading.

use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use brink_protocol::clock::Clock;
use brink_protocol::shared::{MAX_INPUT, Shared};

use crate::link;

/// Where the running input's clock ends among the batch, or 0 before the first run.
static END: AtomicUsize = AtomicUsize::new(0);
static READINGS: AtomicU64 = AtomicU64::new(0);
/// The real time of the run's first reading, or 0.
static ORIGIN: AtomicU64 = AtomicU64::new(0);
/// The program has read the clock before its first run, as a library's constructor may. It has then seen the usual clock,
/// and every run goes on from there.
static IS_PINNED: AtomicBool = AtomicBool::new(false);

/// Starts anew, with the input at `start` of the batch.
pub(crate) fn begin_run(shared: &Shared, start: usize) {
    let end = shared.control.clock_end.get() as usize;
    if end != 0 {
        END.store(start + end, Relaxed);
        READINGS.store(0, Relaxed);
        ORIGIN.store(0, Relaxed);
    }
}

/// The seconds and nanoseconds of the uptime or the date, when the real monotonic clock is at `real` nanoseconds. `None`
/// leaves the reading to the C library.
fn read(is_uptime: bool, real: u64) -> Option<[u64; 2]> {
    let shared = link::attach().filter(|shared| shared.control.clock_end.get() != 0)?;
    let Some(start) = END.load(Relaxed).checked_sub(Clock::LEN) else {
        IS_PINNED.store(true, Relaxed);
        return Some(Clock::USUAL.read(is_uptime, 0, 0));
    };
    let mut clock = Clock::from_bytes(shared.inputs.get(MAX_INPUT).get(start..)?);
    if IS_PINNED.load(Relaxed) {
        clock = Clock { step: clock.step, ..Clock::USUAL };
    }
    let origin = ORIGIN.compare_exchange(0, real, Relaxed, Relaxed).err().unwrap_or(real);
    Some(clock.read(is_uptime, READINGS.fetch_add(1, Relaxed), real.saturating_sub(origin)))
}

/// Stores a reading as `seconds`, and as a `fraction` in units of `unit` nanoseconds. Gives whether there is one.
pub fn store(is_uptime: bool, real: u64, seconds: &mut u64, fraction: &mut u64, unit: u64) -> bool {
    read(is_uptime, real).map(|[whole, part]| (*seconds, *fraction) = (whole, part / unit.max(1))).is_some()
}
