//! Attempts at the predicates in the queue.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::Inaccuracy;
use brink_executor::GuardId;
use brink_protocol::Kind;
use brink_scheduler::{Activity, Tier};
use brink_solver::{Answer, Goal};

use super::Stage;
use crate::control::Counters;
use crate::corpus::Novelty;
use crate::locks::Lock;
use crate::meter::Work;
use crate::predicates::{Attempted, Bucket, Predicates, Task};
use crate::queue::Queue;
use crate::recorder::Recorder;
use crate::solving::{Effort, Solving};
use crate::state::SharedState;
use crate::taint::{conditions, words};
use crate::tools::Tools;
use crate::tuning::attempt_budget;

pub(crate) struct SolveStage<'s> {
    predicates: &'s Lock<Predicates>,
    queue: Queue<'s>,
    recorder: Recorder<'s>,
    solving: Solving<'s>,
    counters: &'s Counters,
    narrows_taint: bool,
    longest_input: usize,
}

impl<'s> SolveStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> SolveStage<'s> {
        SolveStage {
            predicates: &state.predicates,
            queue: state.queue(),
            recorder: state.recorder(),
            solving: Solving::new(state),
            counters: &state.control.counters,
            narrows_taint: state.profile.narrows_taint,
            longest_input: state.options.longest_input(),
        }
    }

    fn attempt(
        &self,
        tools: &mut Tools<'_>,
        &Task { ticket, start, attempt, is_novel }: &Task,
    ) -> Result<Attempted> {
        let (goal, program) = (ticket.key.goal, tools.runner.program());
        if let Goal::Fire(kind) = goal
            && let Some(known) =
                self.recorder.store.lock().get(program.finding_id(GuardId { site: start.at.site, kind }))
            && known.inaccuracy.as_ref().is_none_or(Inaccuracy::is_total)
        {
            return Ok(Attempted::Done);
        }
        let (entry, before_twin) = (self.queue.get(start.entry), tools.runner.meter.start());
        let Some(taint) = &mut tools.taint else { return Ok(Attempted::Failed) };
        let found = taint.focus(&entry, start.at, self.narrows_taint)?.map(|(trace, index)| {
            let fields = self.solving.known_fields(trace, index, attempt, &program, &mut tools.rng);
            (fields, conditions::of(trace, index, goal, None, &program))
        });
        tools.count_twin_runs(entry.fuel);
        tools.runner.meter.charge_since(before_twin, Activity::Narrow);
        let Some((fields, conditions)) = found else { return Ok(Attempted::Failed) };

        let (is_fresh, is_guard) = (start.is_fresh, ticket.tier == Tier::Guard);
        let effort =
            Effort { method: "solve", attempt, is_fresh, budget: attempt_budget(attempt as usize, is_fresh) };
        match self.solving.solve(tools, &entry, conditions, &fields, effort)? {
            // The lost digits may not reach a result, so the predicate stays, and other roots are sought.
            Answer::Solved(input) if goal == Goal::Fire(Kind::FloatInaccurate) => {
                tools.runner.suspect(&input);
                Ok(Attempted::Failed)
            }
            Answer::Solved(input) => {
                if is_guard { &self.counters.guards_solved } else { &self.counters.branches_solved }
                    .fetch_add(1, Relaxed);
                if is_novel && !is_guard {
                    tools.runner.keep(&input, Novelty::Variation)?;
                }
                if let (Bucket::Word(_), Some(whole)) =
                    (ticket.key.bucket, words::replaced_whole(&entry.input, &input))
                    && whole.len() <= self.longest_input
                {
                    tools.runner.adopt(&whole, Novelty::Variation)?;
                }
                Ok(Attempted::Done)
            }
            Answer::Nearer(input) if is_guard && !start.is_diffuse => {
                tools.runner.adopt(&input, Novelty::Variation).map(|()| Attempted::Nearer)
            }
            Answer::Nearer(_) | Answer::Failed => Ok(Attempted::Failed),
        }
    }
}

impl Stage for SolveStage<'_> {
    type Task = (Task, Attempted);

    fn activity(&self) -> Activity {
        Activity::Solve
    }

    /// The scheduler gives no predicate while it is havoc's turn.
    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Self::Task> {
        let task = tools.runner.meter.allows(Activity::Narrow).then(|| self.predicates.lock().take())??;
        Some((task, Attempted::Idle))
    }

    fn step(&mut self, tools: &mut Tools<'_>, (task, result): &mut Self::Task) -> Result<()> {
        let runs = tools.runner.meter.runs();
        *result = match self.attempt(tools, task)? {
            Attempted::Failed if tools.runner.meter.runs() == runs => Attempted::Idle,
            result => result,
        };
        Ok(())
    }

    fn finish(&mut self, _: &mut Tools<'_>, (task, result): Self::Task, work: Work) -> Result<()> {
        self.predicates.lock().finish(task, result, work);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock;
    use crate::stages::run;
    use crate::stages::trace::TraceStage;

    #[test]
    fn the_solver_alone_turns_a_branch_and_fires_the_guard_behind_it() {
        mock::campaign_without_havoc(|state, tools| {
            mock::seed(tools, &[0; 8]);
            let (mut trace, mut solve) = (TraceStage::new(state), SolveStage::new(state));
            while run(&mut trace, tools).unwrap() || run(&mut solve, tools).unwrap() {}
            assert_eq!(mock::queue_names(state)[1], "id:000001,src:000000,op:solve,+cov");
            assert_eq!(mock::kinds_found(state), [Kind::SignedOverflow]);
            assert_eq!(state.control.counters.guards_solved.load(Relaxed), 1);
            assert!(state.control.elapsed().1 < 100);
        });
    }

    #[test]
    fn a_flood_of_traces_leaves_the_solver_its_share_of_the_twin() {
        mock::campaign_without_havoc(|state, tools| {
            mock::seed(tools, &[0; 8]);
            run(&mut TraceStage::new(state), tools).unwrap();
            tools.runner.meter = crate::meter::Meter::new(true, brink_scheduler::Shares::PROGRAM);
            tools.runner.meter.charge(Activity::Trace, Work { total: 1 << 30, ..Work::default() });
            assert!(run(&mut SolveStage::new(state), tools).unwrap());
        });
    }

    #[test]
    fn the_budget_grows_with_failures_up_to_a_limit() {
        assert_eq!([0, 1, 5, 30].map(|failures| attempt_budget(failures, true)), [400, 800, 1200, 3000]);
        assert_eq!([1, 5].map(|failures| attempt_budget(failures, false)), [150, 750]);
    }
}
