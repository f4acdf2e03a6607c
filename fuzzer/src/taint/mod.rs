//! A worker's twin with its recent traces, and what can be read from those.

pub(crate) mod conditions;
pub(crate) mod fields;
mod floats;
pub(crate) mod outcomes;
pub(crate) mod parses;
pub(crate) mod probing;
pub(crate) mod sinks;
pub(crate) mod words;

use std::collections::VecDeque;

use anyhow::Result;
use brink_executor::{Follow, FollowedRun, GuardId, Labelling, Trace, Tracer};
use brink_protocol::shared::{Execution, Record};

use crate::corpus::{Entry, EntryId};
use crate::tuning::{
    FEW_BYTES, MOST_CACHED_RECORDS, MOST_CACHED_TRACES, MOST_RUNS_PER_PREDICATE, MOST_RUNS_PER_TRACE,
};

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

/// An entry, and whether it had been probed when it was traced.
type TraceKey = (EntryId, bool);

/// A worker's twin, and its recent traces.
pub(crate) struct Taint {
    pub(crate) twin: CountedTwin,
    /// The most recently used trace is last.
    traces: VecDeque<(TraceKey, Trace)>,
}

impl Taint {
    pub(crate) fn new(twin: Box<dyn Follow>) -> Taint {
        Taint { twin: CountedTwin::new(twin), traces: VecDeque::new() }
    }

    /// The trace of `entry`, from the cache or from a first run.
    pub(crate) fn trace(&mut self, entry: &Entry) -> Result<&Trace> {
        let key = (entry.id, entry.probed.is_some());
        let cached = self
            .traces
            .iter()
            .rposition(|(known, _)| *known == key)
            .and_then(|index| self.traces.remove(index));
        let trace = match cached {
            Some((_, trace)) => trace,
            None => {
                let mut trace = Trace::record(&mut self.twin, &entry.input)?;
                entry.probed.iter().for_each(|probed| trace.insert(probed));
                trace
            }
        };
        let weight =
            |(_, trace): &(TraceKey, Trace)| trace.records().len() + trace.input().len() * trace.runs() / 64;
        while self.traces.len() >= MOST_CACHED_TRACES
            || self.traces.iter().map(weight).sum::<usize>() > MOST_CACHED_RECORDS
        {
            self.traces.pop_front();
        }
        self.traces.push_back((key, trace));
        Ok(&self.traces[self.traces.len() - 1].1)
    }

    /// The trace of `entry`, narrowed if it `narrows` for the execution `at`, and that execution's index in it.
    pub(crate) fn focus(
        &mut self,
        entry: &Entry,
        at: Execution,
        narrows: bool,
    ) -> Result<Option<(&Trace, usize)>> {
        self.trace(entry)?;
        let Some((_, trace)) = self.traces.back_mut() else { return Ok(None) };
        let Some(index) = trace.find(at) else { return Ok(None) };
        if narrows {
            self.twin.narrow(trace, index)?;
        }
        Ok(Some((trace, index)))
    }
}
