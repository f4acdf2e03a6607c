//! The recent traces, which all workers share. A worker takes one out while it reads or narrows it.

use std::collections::BTreeMap;

use brink_executor::Trace;
use rustc_hash::FxHashMap;

use crate::corpus::EntryId;
use crate::tuning::{MOST_CACHED_RECORDS, MOST_CACHED_TRACES};

/// An entry, and whether it had been probed when it was traced.
pub(super) type TraceKey = (EntryId, bool);

#[derive(Default)]
pub(crate) struct TraceCache {
    /// The greatest [age](brink_protocol::shared::Record::age) in the trace of a seed.
    pub(super) seed_age: u8,
    /// Each trace, and when it was put back.
    traces: FxHashMap<TraceKey, (u64, Trace)>,
    by_age: BTreeMap<u64, TraceKey>,
    puts: u64,
    weight: usize,
    workers: usize,
}

fn weight(trace: &Trace) -> usize {
    trace.records().len() + trace.input().len() * trace.runs() / 64
}

impl TraceCache {
    pub(crate) fn new(workers: usize) -> TraceCache {
        TraceCache { seed_age: 0, workers, ..TraceCache::default() }
    }

    pub(super) fn take(&mut self, key: TraceKey) -> Option<Trace> {
        let (time, trace) = self.traces.remove(&key)?;
        self.by_age.remove(&time);
        self.weight -= weight(&trace);
        Some(trace)
    }

    /// Keeps `trace`, and gives the traces that have had to make room.
    pub(super) fn put(&mut self, key: TraceKey, trace: Trace) -> Vec<Trace> {
        let mut evicted = Vec::from_iter(self.take(key));
        while self.traces.len() >= MOST_CACHED_TRACES * self.workers
            || self.weight > MOST_CACHED_RECORDS * self.workers
        {
            let Some((_, &oldest)) = self.by_age.first_key_value() else { break };
            evicted.extend(self.take(oldest));
        }
        (self.puts, self.weight) = (self.puts + 1, self.weight + weight(&trace));
        self.by_age.insert(self.puts, key);
        self.traces.insert(key, (self.puts, trace));
        evicted
    }
}
