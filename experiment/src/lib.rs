//! An experiment that compares configurations of Brink: its file, the results of its trials, and their statistics.
//!
//! The crate runs nothing and draws nothing.

mod file;
mod results;
mod sheets;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

pub use file::{Budget, Configuration, Experiment, Line, Target, duration};
pub use results::{Contrast, Discovery, Measure, Results};
pub use statistics::Estimate;
pub use trial::{Found, Tally, Trial};
