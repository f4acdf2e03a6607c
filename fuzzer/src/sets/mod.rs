//! Sets of frozen predicates, on which solvers can be compared outside any campaign.

mod bench;
mod folder;
mod freezing;
mod rig;
#[cfg(test)]
mod tests;

pub use bench::{Bench, Run, Score, SetOptions, Transcript};
pub use folder::{FrozenPredicate, PredicateSet};
pub use freezing::{Frozen, Selection, freeze};
