//! `brink compare`: an experiment's file, the running of its trials, their statistics, and the report on them.

#![forbid(unsafe_code)]

mod campaigns;
mod file;
mod pairing;
mod report;
mod results;
mod running;
mod sets;
mod sheets;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

pub use file::{Budget, Configuration, Experiment, Line, MOST_RUNS_PER_PREDICATE, Target, duration};
pub use report::{text, transcript_json, transcript_text};
pub use results::{Contrast, Discovery, Measure, Results};
pub use running::{Event, PAGE, Plan, run};
pub use statistics::Estimate;
pub use trial::{Found, Tally, Trial};
