//! Counting the executions of each site in each calling context.

use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::Relaxed};

use brink_runtime::sys;

/// A run starts with few buckets, since it must clear them. Their number doubles until it passes that of the tallies.
const FIRST_BUCKETS: usize = 1 << 11;
const TALLIES: usize = 1 << 22;

/// The executions of one site in one context.
pub(crate) struct Tally {
    key: AtomicU64,
    /// The next tally of the same bucket, which is an earlier one.
    next: AtomicU32,
    pub(crate) executions: AtomicU32,
    /// Those that input bytes fed, and those that only its length did. The length has a label in some runs only.
    pub(crate) tainted: [AtomicU32; 2],
    /// Those that fired, while a wrong value is followed. In any other run, a bit for each kind that has.
    pub(crate) errors: AtomicU32,
    /// A bit for each outcome that has been recorded.
    pub(crate) outcomes: AtomicU64,
}

/// A chained hash table in zeroed memory. Tallies are handed out in order, so a run touches few pages.
#[repr(C)]
pub(crate) struct Table {
    used: AtomicU32,
    /// How often the buckets have doubled.
    doublings: AtomicU32,
    /// The executions of all sites.
    pub(crate) clock: AtomicU32,
    buckets: [AtomicU32; TALLIES],
    tallies: [Tally; TALLIES],
}

static TABLE: AtomicPtr<Table> = AtomicPtr::new(null_mut());

/// Maps the table. This comes before the limit on memory, which is for the program alone.
pub(crate) fn map() {
    TABLE.store(sys::map(size_of::<Table>(), libc::MAP_PRIVATE).unwrap_or(null_mut()).cast(), Relaxed);
}

#[inline]
pub(crate) fn table() -> Option<&'static Table> {
    // SAFETY: the pointer is null or a zeroed mapping of the table, which is never unmapped.
    unsafe { TABLE.load(Relaxed).as_ref() }
}

/// Starts counting anew.
pub(crate) fn begin_run() {
    let Some(table) = table().filter(|table| table.used.load(Relaxed) > 0) else { return };
    clear(table.buckets());
    clear(&table.tallies[..(table.used.load(Relaxed) as usize + 1).min(TALLIES)]);
    [&table.used, &table.doublings, &table.clock].into_iter().for_each(|counter| counter.store(0, Relaxed));
}

/// Zeroes some buckets or tallies.
fn clear<T>(items: &[T]) {
    // SAFETY: both consist of atomics, for which zero bytes are the empty state.
    unsafe { items.as_ptr().cast_mut().write_bytes(0, items.len()) }
}

/// Adds one and gives the old value. Threads may race here, which costs precision and nothing more.
#[inline]
pub(crate) fn count(counter: &AtomicU32) -> u32 {
    let before = counter.load(Relaxed);
    counter.store(before.wrapping_add(1), Relaxed);
    before
}

impl Table {
    #[inline]
    fn buckets(&self) -> &[AtomicU32] {
        &self.buckets[..(FIRST_BUCKETS << (self.doublings.load(Relaxed) % 32)).min(TALLIES)]
    }

    #[inline]
    fn bucket(&self, key: u64) -> &AtomicU32 {
        // The context is a hash already. The sites of one function get neighbouring buckets, which share the cache.
        &self.buckets[(key + (key >> 32)) as usize & (self.buckets().len() - 1)]
    }

    #[inline]
    pub(crate) fn tally(&self, site: u32, context: u32) -> Option<&Tally> {
        let key = u64::from(site) << 32 | u64::from(context);
        let mut index = self.bucket(key).load(Relaxed);
        while index != 0 {
            let tally = &self.tallies[index as usize % TALLIES];
            if tally.key.load(Relaxed) == key {
                return Some(tally);
            }
            // The chain ends even if threads have raced to link it.
            index = tally.next.load(Relaxed).min(index - 1);
        }
        self.add(key)
    }

    #[cold]
    fn add(&self, key: u64) -> Option<&Tally> {
        let index = self.used.fetch_add(1, Relaxed) as usize + 1;
        let tally = self.tallies.get(index)?;
        tally.key.store(key, Relaxed);
        let is_full = index == self.buckets().len();
        if is_full {
            clear(self.buckets());
            count(&self.doublings);
        }
        for (index, tally) in
            self.tallies.iter().enumerate().take(index + 1).skip(if is_full { 1 } else { index })
        {
            let bucket = self.bucket(tally.key.load(Relaxed));
            tally.next.store(bucket.load(Relaxed), Relaxed);
            bucket.store(index as u32, Relaxed);
        }
        Some(tally)
    }
}
