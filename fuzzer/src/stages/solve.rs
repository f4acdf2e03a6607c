//! Attempts at the predicates in the queue.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::Inaccuracy;
use brink_executor::{GuardId, Program};
use brink_protocol::Kind;
use brink_protocol::shared::Execution;
use brink_scheduler::{Activity, Tier};
use brink_solver::{Answer, Goal};

use super::Stage;
use crate::control::Counters;
use crate::corpus::{Entry, Reason};
use crate::locks::Lock;
use crate::meter::Work;
use crate::options::Part;
use crate::predicates::{Attempted, Bucket, Predicates, Task};
use crate::queue::Queue;
use crate::recorder::Recorder;
use crate::runner::{Mutants, Runner};
use crate::solving::{Attempt, Effort, Solving};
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
    has_words: bool,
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
            has_words: state.options.has(Part::Words),
        }
    }

    /// The first of `inputs` on which the comparison `at` finds its strings equal.
    fn first_match(
        &self,
        runner: &mut Runner<'_>,
        entry: &Entry,
        at: Execution,
        inputs: Vec<Vec<u8>>,
    ) -> Result<Option<Vec<u8>>> {
        let op = runner.program().site(at.site).op;
        for input in inputs.into_iter().filter(|input| self.queue.options.admits(input)) {
            let mut readings = Vec::new();
            runner.begin(Mutants { watches: &[at], ..Mutants::of(entry, "word") });
            runner.run(std::slice::from_ref(&input), &mut readings)?;
            if readings.iter().flatten().any(|operands| op.taken(operands)) {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }

    /// Has the solver work on the predicate of `task` in `entry`. `None` if the twin does not show it there.
    fn search(
        &self,
        tools: &mut Tools<'_>,
        entry: &Entry,
        task: &Task,
        program: &Program,
    ) -> Result<Option<Attempt>> {
        let (&Task { ticket, start, attempt, .. }, before_twin) = (task, tools.runner.meter.start());
        let (goal, is_fresh, Some(taint)) = (ticket.key.goal, start.is_fresh, &mut tools.taint) else {
            return Ok(None);
        };
        let found = taint.focus(entry, start.at, self.narrows_taint)?.map(|(trace, index)| {
            let fields = self.solving.known_fields(trace, index, attempt, program, &mut tools.rng);
            let wants_word = self.has_words && goal == Goal::Taken(true) && is_fresh;
            let with_word = if wants_word { words::substitutions(trace, index) } else { Vec::new() };
            (fields, conditions::of(trace, index, goal, None, program), with_word)
        });
        tools.count_twin_runs(entry.cost.fuel);
        tools.runner.meter.charge_since(before_twin, Activity::Narrow);
        let Some((fields, conditions, with_word)) = found else { return Ok(None) };
        if let Some(input) = self.first_match(&mut tools.runner, entry, start.at, with_word)? {
            return Ok(Some(Attempt { answer: Answer::Solved(input), bits_short: None }));
        }
        let effort =
            Effort { method: "solve", attempt, is_fresh, budget: attempt_budget(attempt as usize, is_fresh) };
        self.solving.solve(tools, entry, conditions, &fields, effort).map(Some)
    }

    fn attempt(
        &self,
        tools: &mut Tools<'_>,
        task @ &Task { ticket, start, is_novel, .. }: &Task,
    ) -> Result<Attempted> {
        let (goal, program) = (ticket.key.goal, tools.runner.program());
        if let Goal::Fire(kind) = goal
            && let Some(known) =
                self.recorder.store.lock().get(program.finding_id(GuardId { site: start.at.site, kind }))
            && known.inaccuracy.as_ref().is_none_or(Inaccuracy::is_total)
        {
            return Ok(Attempted::Done);
        }
        if let Goal::Fire(kind) = goal
            && self.recorder.options.is_settled(program.finding_id(GuardId { site: start.at.site, kind }))
        {
            return Ok(Attempted::Done);
        }
        let (entry, is_guard) = (self.queue.get(start.entry), ticket.tier == Tier::Guard);
        let Some(Attempt { answer, bits_short }) = self.search(tools, &entry, task, &program)? else {
            return Ok(Attempted::Failed(None));
        };
        match answer {
            // The lost digits may not reach a result, so the predicate stays, and other roots are sought.
            Answer::Solved(input) if goal == Goal::Fire(Kind::FloatInaccurate) => {
                tools.runner.suspect(&input);
                Ok(Attempted::Failed(None))
            }
            // Another solution may pass a check that has stopped this one in the 32-bit build.
            Answer::Solved(input)
                if is_guard
                    && program.site(start.at.site).is_model
                    && let Goal::Fire(kind) = goal =>
            {
                let id = program.finding_id(GuardId { site: start.at.site, kind });
                if !self.recorder.is_known(id) {
                    tools.runner.consult_judge(&entry, &input)?;
                }
                let is_confirmed = self.recorder.is_known(id);
                self.counters.guards_solved.fetch_add(is_confirmed.into(), Relaxed);
                Ok(if is_confirmed { Attempted::Done } else { Attempted::Failed(None) })
            }
            Answer::Solved(input) => {
                if is_guard { &self.counters.guards_solved } else { &self.counters.branches_solved }
                    .fetch_add(1, Relaxed);
                if is_novel && !is_guard && !tools.runner.has(&input) {
                    let reason = if let Bucket::Word(word) = ticket.key.bucket {
                        Reason::Word(word)
                    } else {
                        Reason::Solution
                    };
                    tools.runner.adopt(&input, reason)?;
                }
                Ok(Attempted::Done)
            }
            Answer::Nearer(input) if is_guard && !start.is_diffuse => {
                tools.runner.adopt(&input, Reason::Approach(start.at.site)).map(|_| Attempted::Nearer)
            }
            Answer::Nearer(_) | Answer::Failed => Ok(Attempted::Failed(bits_short)),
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
            Attempted::Failed(_) if tools.runner.meter.runs() == runs => Attempted::Idle,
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
