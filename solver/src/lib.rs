//! Finding an input that makes a predicate true, by moving the bytes that feed it.
//!
//! The crate knows no processes or files. It sees the program through an [`Objective`], which tells
//! the operands that an input brings to the predicate and to the branches on the way there.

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
mod random;
mod search;
#[cfg(test)]
mod tests;

pub use condition::{Condition, Goal};
pub use field::{Field, Form};
pub use numfuzz::mutate_float;
pub use search::{Halt, Objective, Problem, Search};

/// The one random number generator of a campaign. Its output is the same on every platform and release.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// A method of search.
pub trait Solver: Sync {
    /// Tries inputs through `search`, which halts it on success or when the budget is spent.
    /// Returning `Ok` gives up for this attempt.
    fn search(&self, search: &mut Search<'_>, rng: &mut Random) -> Result<(), Halt>;
}

/// The solvers that users can name. The first is the default.
pub const SOLVERS: &[(&str, &dyn Solver)] = &[
    ("auto", &auto::Auto),
    ("gd", &descent::Descent),
    ("magic", &magic::Magic),
    ("random", &random::RandomBytes),
];

/// Makes one attempt at `problem`. Gives an input that satisfies its last condition, if one is found.
pub fn solve(
    solver: &dyn Solver,
    problem: &Problem<'_>,
    objective: &mut dyn Objective,
    rng: &mut Random,
) -> Option<Vec<u8>> {
    let mut search = Search::new(problem, objective);
    // Some errors lie both above and below the valid values. Attempts take turns at which side goes first.
    let sides = problem.conditions.last()?.sides();
    for side in 0..sides {
        search.aim_low((side + problem.attempt) % sides == 1);
        match solver.search(&mut search, rng) {
            Ok(()) => {}
            Err(Halt::Solved(input)) => return Some(input),
            Err(Halt::Spent) => break,
        }
    }
    None
}
