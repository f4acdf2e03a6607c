//! What the twin can tell of one error: where its wrong value goes, which errors caused it, and which bytes feed it.

use anyhow::Result;
use brink_campaign::{FindingId, Flow, Relations};
use brink_executor::{Ending, Fault, GuardId, Labelling, Offsets, Program, Replayed, Trace, Tracer};
use brink_protocol::Kind;
use brink_protocol::shared::Record;
use rustc_hash::FxHashMap;

use super::runs::{Effects, GuardLabels};
use crate::store::Witness;
use crate::taint::{CountedTwin, sinks};
use crate::tuning::{MOST_CAUSES, MOST_REFINEMENTS, MOST_RUNS_PER_TRACE, NEAR_HORIZON, horizon};

/// DFSan has this many labels.
const LABELS: usize = 8;
/// The labels for the bytes that feed an error.
const OTHER_LABELS: usize = LABELS - 1;
/// The label of the bytes that do not feed an error.
const REST: u8 = 1 << OTHER_LABELS;

fn labels_of(record: &Record, only_right: bool) -> u8 {
    record.labels[1] | if only_right { 0 } else { record.labels[0] }
}

/// One firing of a guard on a witness.
pub(super) struct Case<'a> {
    pub(super) witness: &'a Witness,
    pub(super) guard: GuardId,
    /// The fast program's run on the witness.
    pub(super) replayed: &'a Replayed,
    pub(super) program: &'a Program,
}

impl Case<'_> {
    fn is_own(&self, record: &Record) -> bool {
        sinks::is_error(record, self.guard, self.program)
    }

    /// The flow of the wrong value, if it could be followed, and the twin's records. Leaves the twin's horizon where
    /// later runs on this witness are to end.
    pub(super) fn flow(&self, twin: &mut CountedTwin) -> Result<(Option<Flow>, Vec<Record>)> {
        let is_endless = matches!(self.replayed.ending, Ending::OutOfFuel(_) | Ending::TimedOut);
        let farthest = horizon(self.witness.fuel);
        // A run with no end is followed only a little past its error.
        twin.horizon = if is_endless { NEAR_HORIZON } else { farthest };
        let followed = loop {
            let followed = twin.follow(&self.witness.input, self.guard, false, twin.horizon)?;
            let is_well_within = |record: &Record| self.is_own(record) && record.age < twin.horizon;
            if twin.horizon == farthest || followed.records.iter().any(is_well_within) {
                break followed;
            }
            twin.horizon = farthest.min(twin.horizon + 2);
        };
        let (site, mut own) =
            (self.program.site(self.guard.site), followed.records.iter().filter(|it| self.is_own(it)));
        let crash = self.replayed.faults.last().filter(|last| last.signal.is_some());
        // A test's framework compares and prints whatever the library has returned.
        let is_frameworks = |record: &Record| {
            let is_in_tests = |site| self.program.is_beside_tests(site);
            is_in_tests(record.at.site)
                && !self.program.is_users(record.at.site)
                && !is_in_tests(self.guard.site)
        };
        let uses = Vec::from_iter(followed.records.iter().filter(|it| !is_frameworks(it)).copied());
        // If the twin goes another way than the fast program, nothing is known.
        let flow = (site.has_step && own.clone().next().is_some()).then(|| Flow {
            sinks: sinks::of(&uses, crash, self.program),
            cut_short: followed.is_cut_short || followed.has_crashed || crash.is_some(),
            witnesses: 1,
            loses_bits: self.guard.kind == Kind::ShiftOverflow
                && own.any(|record| site.op.loses_bits(&record.operands)),
            ..Flow::default()
        });
        Ok((flow, followed.records))
    }

    /// Those of the last few `earlier` errors whose wrong values are among the operands, the earliest first. Any run for
    /// that adds to `effects`, and gives its spare labels to the `later` errors, whose findings come next.
    pub(super) fn causes(
        &self,
        twin: &mut CountedTwin,
        (earlier, later): (&[&Fault], &[Fault]),
        effects: &mut Effects,
    ) -> Result<Vec<FindingId>> {
        let near = &earlier[earlier.len().saturating_sub(MOST_CAUSES)..];
        let is_unknown = |guard: &GuardId| !effects.contains_key(guard);
        let mut unknown = Vec::from_iter(near.iter().filter_map(|fault| fault.guard()).filter(is_unknown));
        let spare = unknown.len().next_multiple_of(LABELS) - unknown.len();
        unknown.extend(later.iter().filter_map(Fault::guard).filter(is_unknown).take(spare));
        for guards in unknown.chunks(LABELS) {
            let mut labels = FxHashMap::default();
            for record in twin.causes(&self.witness.input, guards)?.records {
                let site = Some(record.at.site).filter(|&site| site < self.program.site_count());
                if let Some(kind) = site.and_then(|site| self.program.site(site).op.fired(&record.operands)) {
                    let guard = GuardId { site: record.at.site, kind };
                    labels.entry(guard).or_insert(labels_of(&record, kind.rests_on_right_operand()));
                }
            }
            for (bit, &cause) in guards.iter().enumerate() {
                let fed = labels.iter().filter(|(_, labels)| *labels >> bit & 1 == 1);
                effects.insert(cause, fed.map(|(&guard, _)| guard).collect());
            }
        }
        let is_cause =
            |fault: &&&Fault| fault.guard().is_some_and(|cause| effects[&cause].contains(&self.guard));
        Ok(near.iter().filter(is_cause).map(|fault| fault.id()).collect())
    }

    /// The other guards that the bytes at `offsets` alone feed. A guard in another function is left out if other bytes
    /// feed it too in this run, as in a helper for any field.
    pub(super) fn byte_sharers(
        &self,
        twin: &mut CountedTwin,
        offsets: Offsets,
        last: &mut Option<(Offsets, GuardLabels)>,
    ) -> Result<Relations> {
        let parts = offsets.len().min(OTHER_LABELS);
        let (_, labels) = match last.take().filter(|(known, _)| *known == offsets) {
            Some(known) => last.insert(known),
            None => last.insert((offsets.clone(), self.guard_labels(twin, &offsets, parts)?)),
        };
        let (own, mut relations) = (self.program.place(self.guard.site), Relations::default());
        for (&site, labels) in labels.iter().filter(|(site, _)| **site != self.guard.site) {
            let (place, mut pure) =
                (self.program.place(site), labels.iter().filter(|&&it| it != 0 && it < REST));
            if place.function != own.function && labels.iter().any(|&label| label >= REST) {
                continue;
            } else if labels.contains(&((1 << parts) - 1)) {
                relations.same_bytes.insert(place.id());
            } else if pure.next().is_some() {
                relations.some_bytes.insert(place.id());
            }
        }
        Ok(relations)
    }

    /// The labels of the guards when the bytes at `offsets` are coloured in this many `parts`.
    fn guard_labels(&self, twin: &mut CountedTwin, offsets: &Offsets, parts: usize) -> Result<GuardLabels> {
        let (mut colours, mut labels) = (vec![REST; self.witness.input.len()], GuardLabels::default());
        for (index, offset) in offsets.iter().enumerate() {
            colours[offset as usize] = 1 << (index * parts / offsets.len());
        }
        let labelling = Labelling { colours: &colours, length: 0, horizon: u8::MAX };
        twin.trace(&self.witness.input, labelling, &mut |record| {
            let site = Some(record.at.site).filter(|&site| site < self.program.site_count());
            if let Some(kinds) =
                site.map(|site| self.program.site(site).kinds).filter(|kinds| !kinds.is_empty())
            {
                let only_right = kinds.iter().any(Kind::rests_on_right_operand);
                labels.entry(record.at.site).or_default().insert(labels_of(&record, only_right));
            }
        })?;
        Ok(labels)
    }

    /// Narrows the witness's `trace` for the guard's first firing, and gives the index of that. The trace is taken if
    /// no earlier finding has left one. No run starts unless the examination still `has_time`.
    pub(super) fn trace(
        &self,
        twin: &mut CountedTwin,
        trace: &mut Option<Trace>,
        has_time: impl Fn() -> bool,
    ) -> Result<Option<usize>> {
        let own = |trace: &Trace| trace.records().iter().position(|record| self.is_own(record));
        twin.inner.record_errors(true);
        if trace.as_ref().is_none_or(|trace| trace.runs() >= MOST_RUNS_PER_TRACE) {
            *trace = has_time().then(|| Trace::record(twin, &self.witness.input)).transpose()?;
        }
        let index = trace.as_ref().and_then(own);
        if let Some((trace, index)) = trace.as_mut().zip(index) {
            let most_runs = trace.runs() + MOST_REFINEMENTS;
            while !trace.is_exact(index) && !trace.seems_wide(index) && trace.runs() < most_runs && has_time()
            {
                trace.refine(twin, Some(index))?;
            }
        }
        twin.inner.record_errors(false);
        Ok(index)
    }
}
