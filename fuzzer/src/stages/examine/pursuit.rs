//! Looking for a better witness: an input that takes a wrong value further, or on which a shift loses bits.

use anyhow::Result;
use brink_executor::{Fault, Trace};
use brink_protocol::shared::Record;
use brink_solver::{Answer, Goal};

use super::aims::{self, Aim};
use super::evidence::Case;
use crate::control::Control;
use crate::corpus::{Cost, Parent};
use crate::origin;
use crate::solving::{Effort, Solving};
use crate::state::SharedState;
use crate::store::{SharedStore, Witness};
use crate::taint::{Taint, conditions};
use crate::tools::Tools;
use crate::tuning::{AMPLE_FUEL, DETAIL_TIME, FAR_FROM_SMALL, PURSUIT_BUDGET, WIDENED_BYTES};

pub(super) struct Pursuit<'s> {
    solving: Solving<'s>,
    store: &'s SharedStore,
    control: &'s Control<'s>,
}

impl<'s> Pursuit<'s> {
    pub(super) fn new(state: &'s SharedState<'s>) -> Pursuit<'s> {
        Pursuit { solving: Solving::new(state), store: &state.store, control: &state.control }
    }

    /// Looks for an input on which the shift at `at` of `trace` loses bits. The first witness is often a small negative
    /// value, which is harmless where others are not.
    pub(super) fn seek_lost_bits(
        &self,
        Tools { runner, .. }: &mut Tools<'_>,
        case: &Case<'_>,
        trace: &Trace,
        at: usize,
    ) -> Result<()> {
        let (offsets, witness) = (trace.all_offsets(at), case.witness);
        let changes = offsets
            .iter()
            .rev()
            .take(WIDENED_BYTES)
            .flat_map(|offset| FAR_FROM_SMALL.map(|byte| (offset, byte)));
        let loses_bits = |fault: &Fault| {
            fault.guard() == Some(case.guard)
                && fault.firing.iter().any(|it| it.site.op.loses_bits(&it.operands))
        };
        for (offset, byte) in changes {
            let mut input = witness.input.to_vec();
            input.get_mut(offset as usize).into_iter().for_each(|old| *old = byte);
            let replayed = runner.replay_for(witness.id, &input, witness.fuel)?;
            if replayed.faults.iter().any(loses_bits) {
                self.store.lock().pursue(Witness { input: input.into(), depth: 0, ..witness.clone() });
                break;
            }
        }
        Ok(())
    }

    /// Looks for inputs on which the error at `at` of `trace` still occurs, and the run goes another way after it. `is_size`
    /// says that the wrong value has been seen to become a size.
    pub(super) fn pursue(
        &self,
        tools: &mut Tools<'_>,
        case: &Case<'_>,
        trace: &mut Trace,
        at: usize,
        flow: &[Record],
        is_size: bool,
    ) -> Result<()> {
        let &Case { witness, guard, program, .. } = case;
        let parent = Parent {
            number: witness.parent,
            input: witness.input.clone(),
            cost: Cost { fuel: witness.fuel.min(AMPLE_FUEL) / 2, time: 0 },
            aims: origin::with_aim(Some(origin::aim_at(&program.place(guard.site))), None),
        };
        let aims = aims::choose(program, trace, at, flow, is_size);
        let deadline = tools.runner.meter.now() + DETAIL_TIME;
        for (index, aim) in aims.into_iter().take_while(|_| self.control.runs_left() > 0) {
            let has_time = tools.runner.meter.now() < deadline;
            let Some(Taint { twin, .. }) = tools.taint.as_mut().filter(|_| has_time) else { break };
            twin.inner.record_errors(true);
            twin.narrow(trace, index)?;
            twin.inner.record_errors(false);
            let fields = self.solving.known_fields(trace, index, 0, program, &mut tools.rng);
            let (kept, record) = (Goal::Fire(guard.kind), &trace.records()[index]);
            let restated = aim.restate(program.site(record.at.site).op, &record.operands);
            let mut conditions = match aim {
                Aim::Outcome(goal) => conditions::of(trace, index, goal, Some((at, kept)), program),
                Aim::Limit => conditions::of(trace, index, Goal::Taken(true), Some((at, kept)), program),
                Aim::SmallResult => conditions::of(trace, at, kept, None, program).with_last_repeated(),
            };
            restated.iter().for_each(|restated| conditions.restate(restated));
            let effort = Effort { method: "pursue", attempt: 0, is_fresh: true, budget: PURSUIT_BUDGET };
            if let Answer::Solved(input) =
                self.solving.solve(tools, &parent, conditions, &fields, effort)?.answer
            {
                self.store.lock().pursue(Witness {
                    input: input.into(),
                    depth: witness.depth + 1,
                    ..witness.clone()
                });
            }
        }
        Ok(())
    }
}
