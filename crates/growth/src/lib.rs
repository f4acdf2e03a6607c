//! Growth: finding the errors that need a large input, from small runs.
//!
//! ```text
//! input ─► Explorer ─► a recipe that ─► ladder ─► curve ─► Prospects ─► rungs ─► the large run
//!          repeats     raises a guard   of small   for each   a count for   ×16 each
//!          its parts                    counts     guard      each guard
//! ```
//!
//! The crate starts no process and stores no finding. A [`Bench`] makes each run, and deals with its errors.

#![forbid(unsafe_code)]

mod bench;
mod curve;
mod explorer;
mod ladder;
mod parts;
mod prospect;
mod prospects;
mod shape;
pub mod shrinking;
#[cfg(test)]
mod tests;
mod variants;

pub use bench::{Bench, Key, Large, Level, Outcome, Plan, Reading};
pub use explorer::Explorer;
pub use prospects::{Climb, Prospects, Tally};
