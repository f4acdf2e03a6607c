//! An attempt at a predicate, as the log tells it.

use brink_campaign::{Attempt, AttemptOutcome, MovedField, Place, Predicate};
use brink_protocol::shared::Execution;
use brink_protocol::table::Site;
use brink_solver::{Answer, Field, Goal, Outcome, Problem};

use crate::control::Control;
use crate::options::Options;

/// The wish that the execution `at` of `site`, which lies at `place`, has the outcome `goal`.
pub(crate) fn predicate((at, place): (Execution, Place), site: &Site, goal: Goal) -> Predicate {
    let (kind, goal) = goal.names(site);
    Predicate { place, kind, goal, context: at.context, occurrence: at.occurrence }
}

/// The attempt of `runs` runs at the last condition of `problem`, which is the execution `at`.
pub(crate) fn describe(
    (options, control): (&Options, &Control<'_>),
    at: (Execution, Place),
    problem: &Problem<'_>,
    outcome: &Outcome,
    [solver, purpose]: [&str; 2],
    runs: usize,
) -> Attempt {
    let (target, (seconds, execs)) = (&problem.conditions[problem.conditions.len() - 1], control.elapsed());
    let layout = options.layout();
    let field = |field: &Field| MovedField {
        offset: layout.place_of(problem.input, field.start),
        len: field.len,
        ty: field.type_name(),
    };
    Attempt {
        seconds,
        execs,
        predicate: predicate(at, target.site, target.goal),
        purpose: purpose.into(),
        attempt: problem.attempt,
        bytes: layout.bytes_among(problem.input, target.all_offsets()).inclusive_ranges(),
        fields: outcome.fields.iter().map(field).collect(),
        solver: solver.into(),
        runs,
        outcome: match outcome.answer {
            Answer::Solved(_) => AttemptOutcome::Solved,
            Answer::Nearer(_) => AttemptOutcome::Nearer,
            Answer::Failed => AttemptOutcome::Failed,
        },
    }
}
