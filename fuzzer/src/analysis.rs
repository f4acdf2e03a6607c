//! From the twin's traces to problems for a solver.

use std::collections::VecDeque;

use anyhow::Result;
use brink_executor::{Offsets, Program, Trace, Twin};
use brink_protocol::shared::Execution;
use brink_solver::{Condition, Field, Form, Goal};
use rustc_hash::FxHashMap;

use crate::corpus::{Entry, EntryId};

/// Traces are kept for reuse until they hold this many records and input bytes in all, or are this many.
const CACHE_WEIGHT: usize = 1 << 19;
const CACHE_LEN: usize = 256;
/// The most runs of the twin for one trace, and for one predicate.
const MOST_RUNS: [usize; 2] = [96, 10];
/// The most earlier branches that a solver is told of, and the most bytes that may feed one.
const MOST_CONSTRAINTS: usize = 23;
const WIDEST_CONSTRAINT: usize = 256;
/// The search for [`switches`] ends when it has this many.
const ENOUGH_SWITCHES: usize = 8;
/// The most offsets of one operand that a solver is told of.
const MOST_OFFSETS: usize = 4096;

/// A worker's twin, and its recent traces.
pub(crate) struct Analyser {
    pub(crate) twin: Twin,
    /// The most recently used is last.
    traces: VecDeque<(EntryId, Trace)>,
    /// Runs of the twin that the worker has not yet accounted for.
    pub(crate) runs: u64,
}

impl Analyser {
    pub(crate) fn new(twin: Twin) -> Analyser {
        Analyser { twin, traces: VecDeque::new(), runs: 0 }
    }

    /// The trace of `entry`, from the cache or from a first run.
    pub(crate) fn survey(&mut self, entry: &Entry) -> Result<&Trace> {
        let cached = self
            .traces
            .iter()
            .rposition(|(id, _)| *id == entry.id)
            .and_then(|index| self.traces.remove(index));
        self.runs += u64::from(cached.is_none());
        let trace =
            cached.map_or_else(|| Trace::survey(&mut self.twin, &entry.input), |(_, trace)| Ok(trace))?;
        let weight =
            |(_, trace): &(EntryId, Trace)| trace.records().len() + trace.input().len() * trace.runs() / 64;
        while self.traces.len() >= CACHE_LEN || self.traces.iter().map(weight).sum::<usize>() > CACHE_WEIGHT {
            self.traces.pop_front();
        }
        self.traces.push_back((entry.id, trace));
        Ok(&self.traces[self.traces.len() - 1].1)
    }

    /// The trace of `entry`, narrowed if it `narrows` for the execution `at`, and that execution's index in it.
    pub(crate) fn focus(
        &mut self,
        entry: &Entry,
        at: Execution,
        narrows: bool,
    ) -> Result<Option<(&Trace, usize)>> {
        self.survey(entry)?;
        let Some((_, trace)) = self.traces.back_mut() else { return Ok(None) };
        let Some(index) = trace.find(at) else { return Ok(None) };
        if narrows {
            self.runs += narrow(&mut self.twin, trace, index)?;
        }
        Ok(Some((trace, index)))
    }
}

/// Narrows the offsets of the record at `index` for as long as that pays. Gives the number of runs.
pub(crate) fn narrow(twin: &mut Twin, trace: &mut Trace, index: usize) -> Result<u64> {
    let width = |trace: &Trace| trace.offsets(index).iter().map(|offsets| offsets.len()).sum::<usize>();
    let (mut stalls, before) = (0, trace.runs());
    while !trace.is_exact(index) && trace.runs() < MOST_RUNS[0].min(before + MOST_RUNS[1]) {
        // A few stray bytes cost the solver less than the runs that would rule them out.
        let (wider, patience) = (width(trace), if width(trace) <= 16 { 1 } else { 2 });
        if stalls >= patience || trace.seems_wide(index) {
            break;
        }
        trace.refine(twin, Some(index))?;
        stalls = if width(trace) < wider { 0 } else { stalls + 1 };
    }
    Ok((trace.runs() - before) as u64)
}

/// The values of `rand` in the first `draws_len` bytes, and each of `others` that overlaps none before it, in order.
pub(crate) fn fields(draws_len: usize, others: Vec<Field>) -> Vec<Field> {
    let mut fields: Vec<_> =
        (0..draws_len).step_by(4).map(|start| Field { start, len: 4, form: Form::Draw }).collect();
    for field in others {
        if !fields.iter().any(|known| known.overlaps(field)) {
            fields.push(field);
        }
    }
    fields.sort();
    fields
}

/// What a trace tells a solver.
pub(crate) struct Posed<'a> {
    pub(crate) conditions: Vec<Condition<'a>>,
    /// The execution of each condition.
    pub(crate) watches: Vec<Execution>,
    /// The [`switches`] of a float predicate.
    pub(crate) switches: Vec<u32>,
}

/// The bytes of the latest integer branches before the record `target` that each test one small field.
fn switches(trace: &Trace, target: usize, program: &Program) -> Vec<u32> {
    let mut switches = Vec::new();
    for (index, record) in trace.records()[..target].iter().enumerate().rev() {
        let op = program.site(record.at.site).op;
        if op.is_branch() && !op.left.is_float() {
            let narrow = trace.offsets(index).into_iter().filter(|offsets| offsets.len() <= 8);
            for at in narrow.flat_map(Offsets::iter) {
                if !switches.contains(&at) {
                    switches.push(at);
                }
            }
        }
        if switches.len() >= ENOUGH_SWITCHES {
            break;
        }
    }
    switches
}

/// The conditions for reaching `goal` at the record `target` of `trace`, with any earlier error `kept`.
///
/// They are the earlier branches that share bytes with it, or with each other, and then the predicate itself.
pub(crate) fn conditions<'a>(
    trace: &Trace,
    target: usize,
    goal: Goal,
    kept: Option<(usize, Goal)>,
    program: &'a Program,
) -> Posed<'a> {
    let both = |index: usize| -> Offsets { trace.offsets(index)[0].union(trace.offsets(index)[1]) };
    let (mut chosen, mut involved) = (vec![(target, goal)], both(target));
    let mut repeats = FxHashMap::default();
    for (index, record) in trace.records()[..target].iter().enumerate().rev() {
        let offsets = trace.offsets(index);
        let is_related = offsets.iter().any(|offsets| offsets.meets(&involved))
            && offsets[0].len() + offsets[1].len() <= WIDEST_CONSTRAINT
            || trace.depends_on_length(index) && trace.depends_on_length(target);
        let Some(site) = is_related.then(|| program.site(record.at.site)).filter(|site| site.op.is_branch())
        else {
            continue;
        };
        // A loop tests its bound at every turn. Two of those tests are as good as all.
        let count =
            repeats.entry((record.at.site, offsets.map(|offsets| offsets.iter().next()))).or_insert(0);
        *count += 1;
        if let Some(outcome) = Goal::reached(site, &record.operands).filter(|_| *count <= 2) {
            chosen.push((index, outcome));
            involved =
                Some(involved.union(&both(index))).filter(|wider| wider.len() <= 64).unwrap_or(involved);
        }
        if chosen.len() > MOST_CONSTRAINTS {
            break;
        }
    }
    let describe = |(index, goal): (usize, Goal)| {
        let record = &trace.records()[index];
        let offsets = trace
            .offsets(index)
            .map(|offsets| offsets.iter().skip(offsets.len().saturating_sub(MOST_OFFSETS)).collect());
        let (site, by_length) = (program.site(record.at.site), trace.depends_on_length(index));
        (Condition { site, goal, operands: record.operands, offsets, by_length }, record.at)
    };
    chosen.extend(kept);
    chosen.sort();
    let (conditions, watches) = chosen.into_iter().map(describe).unzip();
    let is_float = program.site(trace.records()[target].at.site).op.left.is_float();
    Posed {
        conditions,
        watches,
        switches: if is_float { switches(trace, target, program) } else { Vec::new() },
    }
}
