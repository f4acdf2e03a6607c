//! Examining a witness of a finding: its stack, its bytes, its cause, and where its wrong value goes.

mod aims;
mod evidence;
mod grown;
mod interest;
mod judged;
mod pursuit;
mod runs;
mod short_text;

use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Finding, Input, Recipe, Sink};
use brink_executor::needed::{Trimmer, Witnessed};
use brink_executor::{CallsInTests, Fault, Launch, Program, Trace};
use brink_protocol::Kinds;
use brink_protocol::follow::{Role, Wrongness};
use brink_scheduler::Activity;

use self::evidence::Case;
use self::interest::{is_modular, is_settled, needs_no_other_target};
use self::pursuit::Pursuit;
use self::runs::{Runs, Traced};
use super::Stage;
use super::control_runs::ControlRuns;
use crate::control::Control;
use crate::meter::Work;
use crate::options::{Options, Part};
use crate::recorder::Recorder;
use crate::runner::Runner;
use crate::state::SharedState;
use crate::store::{SharedStore, Witness, Witnesses};
use crate::taint::Taint;
use crate::tools::Tools;
use crate::tuning::{AMPLE_FUEL, DETAIL_TIME, MOST_FIELD_BYTES, PURSUIT_DEPTH};

pub(crate) struct ExamineStage<'s> {
    witnesses: Witnesses,
    target: &'s dyn Launch,
    store: &'s SharedStore,
    recorder: Recorder<'s>,
    options: &'s Options,
    control: &'s Control<'s>,
    control_runs: ControlRuns<'s>,
    pursuit: Pursuit<'s>,
    last: Option<Runs>,
    /// How many witnesses it has examined, and the work that they took.
    done: (u32, Duration),
}

/// Whether a campaign that has run for `elapsed` of its `time` must turn to the findings that are `needed` to examine. It
/// leaves half as much again for those still to come, but the first half of the time is the search's.
fn is_due(elapsed: Duration, time: Duration, needed: Duration) -> bool {
    time.saturating_sub(elapsed) < (needed * 3 / 2).min(time / 2)
}

impl<'s> ExamineStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>, witnesses: Witnesses) -> ExamineStage<'s> {
        let (SharedState { store, options, control, .. }, pursuit) = (state, Pursuit::new(state));
        ExamineStage {
            witnesses,
            target: state.target,
            store,
            recorder: state.recorder(),
            options,
            control,
            control_runs: ControlRuns::new(state),
            pursuit,
            last: None,
            done: Default::default(),
        }
    }

    /// Whether new findings are examined whatever the share says. A budget of runs loses nothing by that.
    fn is_urgent(&self) -> bool {
        let (backlog, (count, work)) = (self.store.backlog(Witnesses::Own) / self.options.workers, self.done);
        let needed = work / count.max(1) * (backlog as u32 + 1);
        self.options.execs.is_some()
            || self.control.is_stopping()
            || self.options.pause.is_near_end()
            || self.options.time.is_some_and(|time| is_due(self.control.time(), time, needed))
    }

    /// Leaves a further witness only the words and variables that its error needs, as a finding's own has.
    fn trim(&self, tools: &mut Tools<'_>, witness: &mut Witness) -> Result<()> {
        let (options, fuel) = (self.options, witness.fuel);
        if self.witnesses == Witnesses::Further && options.setup.feed.varies_settings() {
            let replayer = tools.runner.replayer()?;
            let faults = replayer.replay(&witness.input, fuel)?.faults;
            let whole = Witnessed { input: options.layout().split(&witness.input), faults };
            let trimmed = Trimmer { replayer, setup: &options.setup, fuel }.trim(whole, vec![witness.id])?;
            witness.input = options.join(&trimmed[0].input).into();
        }
        Ok(())
    }

    fn examine_grown(&self, tools: &mut Tools<'_>, witness: &Witness, recipe: &Recipe) -> Result<()> {
        let (layout, program) = (self.options.layout(), tools.runner.program());
        let is_own = |it: &&Finding| it.grown_to() == Some(recipe.size()) && it.inaccuracy.is_none();
        let Some(stored) = self.store.lock().get(witness.id).filter(is_own).cloned() else { return Ok(()) };
        let twin = tools.taint.as_mut().map(|taint| &mut taint.twin);
        let finding =
            grown::examined(stored, (layout.head(&witness.input), recipe), self.target, &program, twin)?;
        // Runs that were cancelled have shown nothing.
        if self.control.is_aborted() {
            return Ok(());
        }
        self.revise(finding, &layout.split(&witness.input), true, &program)
    }

    /// Stores what `input` has shown of `finding`. An error that is dormant no longer is news to the user.
    fn revise(&self, mut finding: Finding, input: &Input, is_own: bool, program: &Program) -> Result<()> {
        let feed = self.options.setup.feed;
        if feed.calls {
            finding.needed_calls = CallsInTests::of(program).on(&finding.stack);
        }
        if let Some(settled) = self.options.settled.as_ref().filter(|_| needs_no_other_target(&finding)) {
            settled.add(finding.id(), feed);
        }
        let woken = self.store.change(|store| {
            let (id, was_dormant) = (finding.id(), store.is_dormant(finding.id()));
            store.revise(finding, input, is_own, program);
            store.get(id).filter(|_| was_dormant && !store.is_dormant(id)).cloned()
        })?;
        woken.map_or(Ok(()), |finding| self.recorder.announce(&finding, input, true))
    }

    fn examine(&self, tools: &mut Tools<'_>, witness: &Witness, runs: &mut Runs) -> Result<()> {
        let Runs { replayed, findings, traced, .. } = runs;
        let (faults, stored) = (&replayed.faults, self.store.lock().get(witness.id).cloned());
        let index = faults.iter().position(|fault| fault.id() == witness.id);
        let (Some(stored), Some(index)) = (stored, index) else { return Ok(()) };
        let (Some(guard), program) = (faults[index].guard(), tools.runner.program()) else { return Ok(()) };
        let case = Case { witness, guard, replayed, program: &program };

        let mut finding = findings[index].clone();
        (finding.source, finding.examined) =
            (self.recorder.source_line(&finding.place), tools.taint.is_some());
        let (mut twin, meter) = (tools.taint.as_mut().map(|taint| &mut taint.twin), &tools.runner.meter);
        let deadline = meter.now() + DETAIL_TIME;
        let has_time = || meter.now() < deadline;
        let (flow, records) = twin.as_mut().map(|twin| case.flow(twin)).transpose()?.unwrap_or_default();
        finding.flow = if faults[index].is_model() { judged::flow(flow, &faults[index]) } else { flow };

        // Only a witness that tells more than the stored one is worth the runs for its details.
        let (is_own, is_float) =
            (self.witnesses == Witnesses::Own || stored.stack.is_empty(), Kinds::FLOAT.has(guard.kind));
        let leads = is_own || finding.severity() > stored.severity();
        let was_dormant = self.store.lock().is_dormant(witness.id);
        let is_dormant = was_dormant && finding.is_dormant();
        let wants_details = leads && !is_dormant && !is_modular(&finding);
        // The stored witness keeps the details that an earlier start has found, unless they are worked out again.
        if self.witnesses == Witnesses::Own && !wants_details {
            (finding.bytes, finding.caused_by) = (stored.bytes.clone(), stored.caused_by);
            finding.relations = stored.relations.clone();
        }
        let may_pursue = self.options.has(Part::Pursuit)
            && !(is_settled(&finding) || is_settled(&stored) || is_modular(&finding) || is_float);
        let sizes = |sink: &Sink| sink.role == Role::Size && sink.form < Wrongness::Modular;
        let is_size = finding.flow.iter().flat_map(|flow| &flow.sinks).any(sizes);
        let pursues = may_pursue && (1..=PURSUIT_DEPTH).contains(&witness.depth);
        let mut at = None;
        if let Some(twin) = twin {
            if traced.horizon != twin.horizon {
                *traced = Traced { horizon: twin.horizon, ..Traced::default() };
            }
            if wants_details || pursues {
                at = case.trace(twin, &mut traced.trace, has_time)?;
            }
            let deciding = |(trace, at): (&Trace, usize)| match guard.kind.rests_on_right_operand() {
                true => trace.offsets(at)[1].clone(),
                false => trace.all_offsets(at),
            };
            let offsets = traced.trace.as_ref().zip(at).map(deciding).unwrap_or_default();
            if wants_details && has_time() && (1..=MOST_FIELD_BYTES).contains(&offsets.len()) {
                finding.relations = case.byte_sharers(twin, offsets, &mut traced.sharers)?;
            }
            if leads && (wants_details && has_time() || is_float) {
                let may_cause = |it: &&Fault| {
                    !self.store.lock().get(it.id()).is_some_and(|it| is_modular(it) || it.is_dormant())
                };
                let earlier = Vec::from_iter(faults[..index].iter().filter(may_cause));
                finding.relations.causes =
                    case.causes(twin, (&earlier, &faults[index..]), &mut traced.effects)?;
                finding.caused_by = finding.relations.causes.first().copied();
            }
        }
        let trace = traced.trace.as_mut().zip(at);
        if leads {
            if wants_details || trace.is_some() {
                let offsets = trace.as_ref().map(|(trace, at)| trace.all_offsets(*at)).unwrap_or_default();
                finding.bytes =
                    self.options.layout().bytes_among(&witness.input, offsets.iter()).inclusive_ranges();
            }
            finding.stack = tools.runner.replayer()?.stack_at(&witness.input, guard)?;
        }
        if wants_details {
            let has_time = |runner: &Runner<'_>| runner.meter.now() < deadline;
            finding.minimized = short_text::of(witness, &mut tools.runner, self.options, has_time)?;
        }
        // Runs that were cancelled have shown nothing.
        if self.control.is_aborted() {
            return Ok(());
        }

        let (is_settled, may_lose_bits) =
            (is_settled(&finding), finding.lossless_shift().is_some() && !finding.keeps_bits);
        let input = self.options.layout().split(&witness.input);
        self.revise(finding, &input, is_own, &program)?;
        self.store.change(|store| {
            if is_settled {
                store.settle(witness.id);
            }
            // A pursuit takes runs from the search, so it waits for its share.
            if may_pursue && leads && witness.depth == 0 {
                store.pursue(Witness { depth: 1, ..witness.clone() });
            }
        })?;
        if leads && !is_dormant {
            self.control_runs.run(tools, guard)?;
        }
        match trace {
            Some((trace, at)) if is_own && may_lose_bits => {
                self.pursuit.seek_lost_bits(tools, &case, trace, at)
            }
            Some((trace, at)) if pursues => self.pursuit.pursue(tools, &case, trace, at, &records, is_size),
            _ => Ok(()),
        }
    }
}

impl Stage for ExamineStage<'_> {
    type Task = Witness;

    fn activity(&self) -> Activity {
        match self.witnesses {
            Witnesses::Own => Activity::Examine,
            Witnesses::Further => Activity::Reexamine,
        }
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Witness> {
        if self.store.backlog(self.witnesses) == 0 || self.options.focus.is_some() {
            return None;
        }
        let may_run = tools.runner.meter.allows(self.activity())
            || self.witnesses == Witnesses::Own && self.is_urgent();
        may_run.then(|| self.store.lock().next_witness(self.witnesses))?
    }

    fn step(&mut self, tools: &mut Tools<'_>, witness: &mut Witness) -> Result<()> {
        tools.taint.iter_mut().for_each(|taint| taint.twin.inner.outlast_search(true));
        let examined = match Recipe::parse(self.options.layout().bytes(&witness.input)) {
            Ok(Some(recipe)) => self.examine_grown(tools, witness, &recipe),
            _ => self.trim(tools, witness).and_then(|()| {
                let mut runs = Runs::on(witness, self.last.take(), &mut tools.runner, &self.options.setup)?;
                self.examine(tools, witness, &mut runs).map(|()| self.last = Some(runs))
            }),
        };
        if let Some(Taint { twin, .. }) = &mut tools.taint {
            twin.horizon = u8::MAX;
            twin.inner.outlast_search(false);
        }
        tools.count_unbudgeted_twin_runs(witness.fuel.min(AMPLE_FUEL) / 2);
        examined
    }

    fn finish(&mut self, _: &mut Tools<'_>, _: Witness, work: Work) -> Result<()> {
        self.done = (self.done.0 + 1, self.done.1 + Duration::from_micros(work.total));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, OVERFLOWING, OVERFLOWING_INTO_A_SIZE};
    use crate::stages::run;

    #[test]
    fn a_backlog_is_due_in_time_for_the_end_but_never_in_the_first_half() {
        let due = |[elapsed, needed]: [u64; 2]| {
            is_due(Duration::from_secs(elapsed), Duration::from_secs(90), Duration::from_secs(needed))
        };
        assert_eq!([[70, 10], [76, 10], [44, 1000], [46, 1000]].map(due), [false, true, false, true]);
    }

    #[test]
    fn a_new_finding_gets_its_stack_and_bytes_and_a_worse_witness_replaces_its_input() {
        mock::campaign(|state, tools| {
            let stored = || state.store.lock().all().remove(0);
            mock::seed(tools, OVERFLOWING);
            assert!(!stored().examined);
            assert!(run(&mut ExamineStage::new(state, Witnesses::Own), tools).unwrap());
            let first = stored();
            assert!(first.examined && first.stack.len() == 2 && first.bytes == [[2, 5]], "{first:?}");
            assert_eq!(first.flow.as_ref().unwrap().sinks, []);

            let input = OVERFLOWING_INTO_A_SIZE.into();
            state.store.lock().offer(Witness { id: first.id(), input, parent: 0, fuel: 1, depth: 0 });
            let mut further = ExamineStage::new(state, Witnesses::Further);
            while run(&mut further, tools).unwrap() {}
            assert_eq!(stored().flow.unwrap().sinks[0].role, Role::Size);
            assert_eq!(state.store.input_of(&first).unwrap().bytes, OVERFLOWING_INTO_A_SIZE);
        });
    }

    #[test]
    fn without_a_twin_a_finding_gets_its_stack_and_stays_unexamined() {
        mock::campaign(|state, tools| {
            tools.taint = None;
            mock::seed(tools, OVERFLOWING);
            run(&mut ExamineStage::new(state, Witnesses::Own), tools).unwrap();
            let finding = state.store.lock().all().remove(0);
            assert!(!finding.examined && finding.stack.len() == 2 && finding.flow.is_none());
        });
    }
}
