//! What a worker lends to each of its stages.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_solver::Random;

use crate::control::Control;
use crate::runner::Runner;
use crate::solvers::ActiveSolver;
use crate::state::SharedState;
use crate::taint::Taint;

pub(crate) struct Tools<'s> {
    pub(crate) runner: Runner<'s>,
    /// `None` if the twin does not work.
    pub(crate) taint: Option<Taint<'s>>,
    pub(crate) solver: ActiveSolver<'s>,
    pub(crate) rng: Random,
    control: &'s Control<'s>,
    is_persistent: bool,
}

impl<'s> Tools<'s> {
    /// Starts the fast program, the twin and the solver.
    pub(crate) fn start(state: &'s SharedState<'s>, rng: Random) -> Result<Tools<'s>> {
        let runner = Runner::start(state)?;
        let warn = |error| {
            state.notifier.warn_of_limitation(&format!("fuzzing without a solver, because {error:#}"))
        };
        let taint = state.target.twin().map_err(warn).ok().map(|twin| Taint::new(twin, &state.traces));
        Ok(Tools {
            runner,
            taint,
            solver: state.options.solver.start(state.control.interrupt)?,
            rng,
            control: &state.control,
            is_persistent: state.profile.is_persistent,
        })
    }

    /// Adds the twin's latest runs, each on an input that spends about `fuel`, to the meter, the totals and the budget.
    /// The worker is then done with its trace.
    pub(crate) fn count_twin_runs(&mut self, fuel: u64) {
        let runs = self.count_unbudgeted_twin_runs(fuel);
        self.control.charge_twin(runs);
    }

    /// The same for runs that are no part of the search, and so never count against the budget. Gives their number.
    pub(crate) fn count_unbudgeted_twin_runs(&mut self, fuel: u64) -> u64 {
        let Some(taint) = &mut self.taint else { return 0 };
        taint.give_back();
        let twin = &mut taint.twin;
        let (runs, counters) = (std::mem::take(&mut twin.runs), &self.control.counters);
        (0..runs).for_each(|_| self.runner.meter.count_twin_run(fuel, self.is_persistent));
        counters.twin_execs.fetch_add(runs, Relaxed);
        counters.lost_records.fetch_add(twin.inner.take_lost_records() as u64, Relaxed);
        runs
    }
}
