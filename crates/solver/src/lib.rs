//! Finding an input that makes a predicate true, by moving the bytes that feed it.
//!
//! The crate knows no processes or files. It sees the program through an [`Objective`], which tells
//! the operands that an input brings to the predicate and to the branches on the way there.

#![forbid(unsafe_code)]

mod angora;
mod anneal;
mod auto;
mod bits;
mod condition;
mod descent;
mod field;
mod infer;
mod lattice;
mod line;
mod magic;
mod numfuzz;
mod outside;
mod random;
mod rounding;
mod scatter;
mod search;
#[cfg(test)]
mod tests;
mod text;

pub use condition::{Condition, Goal};
pub use field::{Field, Form};
pub use numfuzz::mutate_float;
pub use outside::{Channel, Outside};
pub use search::{Halt, Objective, Problem, Search};

/// The one random number generator of a campaign. Its output is the same on every platform and release.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// A method of search.
pub trait Solver: Sync {
    /// What `--solver` calls it.
    fn name(&self) -> &'static str;

    /// Tries inputs through `search`, which halts it on success or when the budget is spent.
    /// Returning `Ok` gives up for this attempt.
    fn search(&self, search: &mut Search<'_>, rng: &mut Random) -> Result<(), Halt>;
}

/// The solvers that users can name. The first is the default.
pub const SOLVERS: &[&dyn Solver] = &[
    &auto::Auto,
    &descent::Descent,
    &angora::Angora,
    &random::RandomBytes,
    &magic::Magic,
    &numfuzz::NumFuzz,
    &anneal::Anneal,
];

/// The solver that users call `name`.
pub fn named(name: &str) -> Option<&'static dyn Solver> {
    SOLVERS.iter().copied().find(|solver| solver.name() == name)
}

/// What an attempt came to.
#[derive(Debug)]
pub enum Answer {
    /// This input satisfies the predicate.
    Solved(Vec<u8>),
    /// More bytes feed the predicate than one attempt can move, and this input is a better start for the next.
    Nearer(Vec<u8>),
    /// Nothing of use.
    Failed,
}

/// An attempt that has ended.
pub struct Outcome {
    /// What it came to.
    pub answer: Answer,
    /// The fields that the solver last moved. A solver that only copies or scatters bytes has none.
    pub fields: Vec<Field>,
}

/// Makes one attempt at the last condition of `problem`.
pub fn solve(
    solver: &dyn Solver,
    problem: &Problem<'_>,
    objective: &mut dyn Objective,
    rng: &mut Random,
) -> Outcome {
    attempt(problem, objective, |search| solver.search(search, rng))
}

/// As [`solve`], with any `method` of search.
fn attempt(
    problem: &Problem<'_>,
    objective: &mut dyn Objective,
    mut method: impl FnMut(&mut Search<'_>) -> Result<(), Halt>,
) -> Outcome {
    let mut search = Search::new(problem, objective);
    // Some errors lie both above and below the valid values. Attempts take turns at which side goes first.
    let sides = search.target().sides();
    let ending = (0..sides).try_for_each(|side| {
        search.aim_low((side + problem.attempt) % sides == 1);
        method(&mut search)
    });
    let fields = std::mem::take(&mut search.moved);
    let is_wide =
        problem.known_fields.is_empty() && (17..=1024).contains(&search.target().all_offsets().len());
    let answer = match ending {
        Err(Halt::Solved(input)) => Answer::Solved(input),
        _ => search.into_progress().filter(|_| is_wide).map_or(Answer::Failed, Answer::Nearer),
    };
    Outcome { answer, fields }
}
