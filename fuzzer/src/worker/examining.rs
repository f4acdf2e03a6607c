//! Learning about the findings: what the corpus does at their guards, where their wrong values go, and whether
//! another input takes those further.

use anyhow::Result;
use brink_campaign::{Finding, Flow, Role};
use brink_executor::{Census, Fault, Offsets, SiteId, Trace};
use brink_protocol::shared::Record;
use brink_protocol::{Idiom, Kind, Kinds};
use brink_solver::{Answer, Goal};

use super::Worker;
use super::solving::Effort;
use crate::corpus::Entry;
use crate::findings::{self, Witness};
use crate::sinks::{self, OWN_LABEL};
use crate::{analysis, origin};

/// The most runs of the twin that narrow a finding's bytes.
const MOST_REFINEMENTS: usize = 8;
/// A pursuit turns this many of the branches after an error, each in this many runs, and goes on this many times.
const PURSUED_BRANCHES: usize = 4;
const PURSUIT_BUDGET: usize = 100;
const PURSUIT_DEPTH: u32 = 3;
/// The [age](Record::age) at which the twin is first stopped on an input that seems to have no end.
const NEAR_HORIZON: u8 = 15;

fn error_of(fault: &Fault) -> Option<(SiteId, Kind)> {
    fault.guard.as_ref().map(|(site, ..)| (*site, fault.kind))
}

/// The [age](Record::age) at which the twin has surely done all that a run of this much fuel does.
fn horizon(fuel: u64) -> u8 {
    (fuel.max(1).ilog2() + 14).clamp(22, 27) as u8
}

impl Worker<'_> {
    /// Takes the census of the next new entry. Gives `false` if there is none.
    pub(super) fn count_next(&mut self) -> Result<bool> {
        let (pool, running) = (self.pool, &self.pool.options.running);
        let Some(kept) = pool.corpus.lock().next_uncounted() else { return Ok(false) };
        let (entry, before) = (kept.load(running), self.runner.meter.now());
        let census = match &mut self.census {
            Some(census) => census,
            none => none.insert(Census::start(pool.target.clone(), running.checks)?),
        };
        let fuel = entry.fuel.saturating_mul(2).saturating_add(64);
        let visits = census.take(&entry.input, fuel)?;
        self.runner.meter.count_runs(0, (self.mutants.len() == 1).into(), entry.fuel);
        let program = self.runner.program();
        pool.tallies.lock().count(&visits, &entry.aims, &program);
        for notice in visits.notices.iter().filter(|notice| notice.fired) {
            let id = findings::id(notice.kind, &program.place(notice.site));
            pool.known.lock().offer(Witness {
                id,
                input: entry.input.clone(),
                parent: entry.number,
                fuel,
                depth: 0,
            });
        }
        self.examining_work += self.runner.meter.now() - before;
        Ok(true)
    }

    /// Follows the wrong value of the next witness, and stores what that shows. Gives `false` if there is none.
    /// With `any`, that may be a further witness of a finding that has been examined.
    pub(super) fn examine_next(&mut self, any: bool) -> Result<bool> {
        let Some((witness, is_first)) = self.pool.known.lock().next_witness(any) else { return Ok(false) };
        let before = self.runner.meter.now();
        let examined = self.examine(&witness);
        self.analyser.iter_mut().for_each(|analyser| analyser.twin.horizon = u8::MAX);
        self.count_twin_runs(witness.fuel.min(1 << 16) / 2);
        let work = if is_first { &mut self.examining_work } else { &mut self.revising_work };
        *work += self.runner.meter.now() - before;
        examined.map(|()| true)
    }

    fn examine(&mut self, witness: &Witness) -> Result<()> {
        let (pool, input) = (self.pool, &*witness.input);
        let faults = self.runner.replayer()?.replay_within(input, witness.fuel)?;
        let (is_endless, farthest) = (self.runner.replayer()?.was_cut_short(), horizon(witness.fuel));
        self.runner.meter.count_runs(0, 1, 0);
        let described = findings::describe(&faults, &pool.setup);
        let Some(index) = described.iter().position(|finding| finding.id() == witness.id) else {
            return Ok(());
        };
        let stored = pool.instance.lock().finding(&witness.id)?;
        let (Some(error), Some(stored), program) = (error_of(&faults[index]), stored, self.runner.program())
        else {
            return Ok(());
        };
        let mut finding = described[index].clone();

        let (mut records, mut trace) = (Vec::new(), None);
        if let Some(analyser) = &mut self.analyser {
            let errors: Vec<_> = faults[..=index].iter().rev().filter_map(error_of).collect();
            // A run with no end is followed only a little past its error.
            analyser.twin.horizon = if is_endless { NEAR_HORIZON } else { farthest };
            let followed = loop {
                let horizon = analyser.twin.horizon;
                let followed = analyser.twin.follow(input, &errors, horizon)?;
                analyser.runs += 1;
                let is_early =
                    |record: &Record| record.age < horizon && sinks::is_error(record, error, &program);
                if horizon == farthest || followed.records.iter().any(is_early) {
                    break followed;
                }
                analyser.twin.horizon = farthest.min(horizon + 2);
            };
            // If the twin goes another way than the fast program, nothing is known.
            if let Some(first) =
                followed.records.iter().find(|record| sinks::is_error(record, error, &program))
            {
                let causes = (first.labels[0] | first.labels[1]) & !OWN_LABEL;
                finding.caused_by = causes.checked_ilog2().map(|back| described[index - back as usize].id());
                // A change of sign alone makes no new value that could be labelled.
                let op = program.site(error.0).op;
                let has_result = error.1 != Kind::NegativeSize
                    && (error.1 != Kind::SignConversion || op.left.bits != op.result.bits);
                finding.flow = (has_result && finding.idiom != Some(Idiom::Constant)).then(|| Flow {
                    sinks: sinks::of(&followed.records, error, &program),
                    cut_short: followed.is_cut_short,
                });
            }
            records = followed.records;
        }
        let reach =
            |finding: &Finding| (finding.flow.is_some(), finding.gravest_role().map(std::cmp::Reverse));
        let is_first = stored.stack.is_empty();
        let is_better = is_first || reach(&finding) > reach(&stored);
        let gravest = if is_better { &finding } else { &stored }.gravest_role();
        let is_settled = stored.signal.is_some()
            || matches!(stored.kind, Kind::NegativeSize | Kind::SignConversion)
            || gravest == Some(Role::Size)
            || finding.idiom.is_some();
        if is_settled {
            pool.known.lock().settle(&witness.id);
        }
        let deserves_pursuit = !is_settled && !Kinds::FLOAT.has(error.1);
        // A pursuit takes runs from the search, so it waits for its share.
        if deserves_pursuit && is_better && witness.depth == 0 {
            pool.known.lock().pursue(Witness { depth: 1, ..witness.clone() });
        }
        let pursues = deserves_pursuit && (1..=PURSUIT_DEPTH).contains(&witness.depth);
        if is_better || pursues {
            trace = self.trace_error(input, error)?;
        }
        if is_better {
            let draws_len = pool.options.running.feed.draws_len() as u32;
            let offsets = trace.iter().flat_map(|(trace, at)| {
                trace.offsets(*at)[0].union(trace.offsets(*at)[1]).iter().collect::<Vec<_>>()
            });
            finding.bytes =
                offsets.filter_map(|at| at.checked_sub(draws_len)).collect::<Offsets>().inclusive_ranges();
            finding.stack = self
                .runner
                .replayer()?
                .stack_at(input, error.0, error.1)?
                .iter()
                .map(findings::frame)
                .collect();
            pool.revise(finding, &stored, input)?;
        }
        match trace {
            Some((trace, at)) if pursues => self.pursue(witness, trace, at, error, &records),
            _ => Ok(()),
        }
    }

    /// A trace of `input`, narrowed for the first time that `error` occurs, and the index of that.
    fn trace_error(&mut self, input: &[u8], error: (SiteId, Kind)) -> Result<Option<(Trace, usize)>> {
        let (program, Some(analyser)) = (self.runner.program(), &mut self.analyser) else { return Ok(None) };
        analyser.twin.insist_on(Some(error));
        let mut trace = Trace::survey(&mut analyser.twin, input)?;
        let index = trace.records().iter().position(|record| sinks::is_error(record, error, &program));
        while let Some(index) = index.filter(|&index| {
            !trace.is_exact(index) && !trace.seems_wide(index) && trace.runs() <= MOST_REFINEMENTS
        }) {
            trace.refine(&mut analyser.twin, Some(index))?;
        }
        analyser.twin.insist_on(None);
        analyser.runs += trace.runs() as u64;
        Ok(index.map(|index| (trace, index)))
    }

    /// Looks for inputs on which the error at `at` of `trace` still occurs, and a branch after it goes the other way.
    /// Those that the wrong value reaches in `flow` go first.
    fn pursue(
        &mut self,
        witness: &Witness,
        mut trace: Trace,
        at: usize,
        error: (SiteId, Kind),
        flow: &[Record],
    ) -> Result<()> {
        let program = self.runner.program();
        let touched = flow.iter().filter(|record| (record.labels[0] | record.labels[1]) & OWN_LABEL != 0);
        let candidates =
            touched.filter_map(|record| trace.find(record.at)).take(256).chain(at + 1..trace.records().len());
        let mut turns: Vec<(usize, Goal)> = Vec::new();
        for index in candidates.filter(|&index| index > at) {
            let record = &trace.records()[index];
            let is_new = turns.iter().all(|&(known, _)| trace.records()[known].at.site != record.at.site);
            if let (true, Some(Goal::Taken(taken))) =
                (is_new, Goal::reached(program.site(record.at.site), &record.operands))
            {
                turns.push((index, Goal::Taken(!taken)));
            }
            if turns.len() == PURSUED_BRANCHES {
                break;
            }
        }
        let aims = origin::with_aim(Some(origin::aim_at(&program.place(error.0))), None);
        let entry = Entry {
            id: 0,
            number: witness.parent,
            input: witness.input.clone(),
            fuel: witness.fuel.min(1 << 16) / 2,
            aims,
        };
        for (index, goal) in turns.into_iter().take_while(|_| self.pool.runs_left() > 0) {
            let Some(analyser) = &mut self.analyser else { break };
            analyser.twin.insist_on(Some(error));
            analyser.runs += analysis::narrow(&mut analyser.twin, &mut trace, index)?;
            analyser.twin.insist_on(None);
            let fields = self.known_fields(&trace, index, 0);
            let posed = analysis::conditions(&trace, index, goal, Some((at, Goal::Fire(error.1))), &program);
            let effort = Effort { method: "pursue", attempt: 0, is_fresh: true, budget: PURSUIT_BUDGET };
            if let Answer::Solved(input) = self.solve(&entry, posed, &fields, effort)? {
                self.pool.known.lock().pursue(Witness {
                    input: input.into(),
                    depth: witness.depth + 1,
                    ..witness.clone()
                });
            }
        }
        Ok(())
    }
}
