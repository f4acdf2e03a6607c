//! A worker's twin with its recent traces, and what can be read from those.

mod cache;
pub(crate) mod conditions;
pub(crate) mod fields;
mod floats;
pub(crate) mod outcomes;
pub(crate) mod parses;
pub(crate) mod probing;
pub(crate) mod sinks;
pub(crate) mod words;

use anyhow::Result;
use brink_executor::{Follow, FollowedRun, GuardId, Labelling, Trace, Tracer};
use brink_protocol::shared::{Execution, Record};

pub(crate) use self::cache::TraceCache;
use self::cache::TraceKey;
use crate::corpus::Entry;
use crate::locks::Lock;
use crate::tuning::{FEW_BYTES, LEAST_TRACED_AGE, MOST_RUNS_PER_PREDICATE, MOST_RUNS_PER_TRACE};

/// A twin that counts its runs.
pub(crate) struct CountedTwin {
    pub(crate) inner: Box<dyn Follow>,
    /// The runs that the worker has not yet accounted for.
    pub(crate) runs: u64,
    /// No run goes on past this [age](Record::age).
    pub(crate) horizon: u8,
}

impl Tracer for CountedTwin {
    fn trace(&mut self, input: &[u8], labelling: Labelling<'_>, each: &mut dyn FnMut(Record)) -> Result<()> {
        self.runs += 1;
        self.inner.trace(input, Labelling { horizon: labelling.horizon.min(self.horizon), ..labelling }, each)
    }
}

impl CountedTwin {
    pub(crate) fn new(inner: Box<dyn Follow>) -> CountedTwin {
        CountedTwin { inner, runs: 0, horizon: u8::MAX }
    }

    /// As [`Follow::follow`].
    pub(crate) fn follow(
        &mut self,
        input: &[u8],
        guard: GuardId,
        is_control: bool,
        horizon: u8,
    ) -> Result<FollowedRun> {
        self.runs += 1;
        self.inner.follow(input, guard, is_control, horizon)
    }

    /// As [`Follow::causes`].
    pub(crate) fn causes(&mut self, input: &[u8], guards: &[GuardId]) -> Result<FollowedRun> {
        self.runs += 1;
        self.inner.causes(input, guards, self.horizon)
    }

    /// Narrows the offsets of the record at `index` of `trace`, for as long as that pays.
    pub(crate) fn narrow(&mut self, trace: &mut Trace, index: usize) -> Result<()> {
        let width = |trace: &Trace| trace.offsets(index).iter().map(|offsets| offsets.len()).sum::<usize>();
        let (mut stalls, most_runs) = (0, MOST_RUNS_PER_TRACE.min(trace.runs() + MOST_RUNS_PER_PREDICATE));
        while !trace.is_exact(index) && trace.runs() < most_runs {
            let (wider, most_stalls) = (width(trace), if width(trace) <= FEW_BYTES { 1 } else { 2 });
            if stalls >= most_stalls || trace.seems_wide(index) {
                break;
            }
            trace.refine(self, Some(index))?;
            stalls = if width(trace) < wider { 0 } else { stalls + 1 };
        }
        Ok(())
    }
}

/// A worker's twin, and the trace that it has borrowed.
pub(crate) struct Taint<'s> {
    pub(crate) twin: CountedTwin,
    cache: &'s Lock<TraceCache>,
    borrowed: Option<(TraceKey, Trace)>,
}

impl<'s> Taint<'s> {
    pub(crate) fn new(twin: Box<dyn Follow>, cache: &'s Lock<TraceCache>) -> Taint<'s> {
        Taint { twin: CountedTwin::new(twin), cache, borrowed: None }
    }

    /// Lets other workers have the borrowed trace.
    pub(crate) fn give_back(&mut self) {
        if let Some((key, trace)) = self.borrowed.take() {
            let evicted = self.cache.lock().put(key, trace);
            // Freeing a large trace takes too long to do under the lock.
            drop(evicted);
        }
    }

    /// Makes the first run on `entry`. That of a mutant ends once it has run far longer than any seed's.
    fn record(&mut self, entry: &Entry) -> Result<Trace> {
        let horizon = if entry.is_seed {
            u8::MAX
        } else {
            self.cache.lock().seed_age.saturating_add(1).max(LEAST_TRACED_AGE)
        };
        let usual = std::mem::replace(&mut self.twin.horizon, horizon);
        let trace = Trace::record(&mut self.twin, &entry.input);
        self.twin.horizon = usual;
        if let Some(last) = trace.iter().filter(|_| entry.is_seed).find_map(|trace| trace.records().last()) {
            let mut cache = self.cache.lock();
            cache.seed_age = cache.seed_age.max(last.age);
        }
        trace
    }

    /// The trace of `entry`, from the cache or from a first run.
    pub(crate) fn trace(&mut self, entry: &Entry) -> Result<&Trace> {
        let key = (entry.id, entry.probed.is_some());
        let mut known = self.borrowed.take_if(|(borrowed, _)| *borrowed == key).map(|(_, trace)| trace);
        self.give_back();
        known = known.or_else(|| self.cache.lock().take(key));
        let trace = match known {
            Some(trace) => trace,
            None => {
                let mut trace = self.record(entry)?;
                entry.probed.iter().for_each(|probed| trace.insert(probed));
                trace
            }
        };
        Ok(&self.borrowed.insert((key, trace)).1)
    }

    /// The trace of `entry`, narrowed if it `narrows` for the execution `at`, and that execution's index in it.
    pub(crate) fn focus(
        &mut self,
        entry: &Entry,
        at: Execution,
        narrows: bool,
    ) -> Result<Option<(&Trace, usize)>> {
        self.trace(entry)?;
        let Some((_, trace)) = &mut self.borrowed else { return Ok(None) };
        let Some(index) = trace.find(at) else { return Ok(None) };
        if narrows {
            self.twin.narrow(trace, index)?;
        }
        Ok(Some((trace, index)))
    }
}
