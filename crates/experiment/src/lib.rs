//! `brink compare`: an experiment's file, the running and judging of its trials, their statistics, and the report on them.

#![forbid(unsafe_code)]

mod bugs;
mod campaigns;
mod file;
mod idling;
mod judge;
mod judging;
mod pairing;
mod peers;
mod report;
mod results;
mod running;
mod saved;
mod sets;
mod sheets;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

pub use bugs::Bug;
pub use file::{Budget, Configuration, Experiment, Line, MOST_RUNS_PER_PREDICATE, Target, duration};
pub use judge::{Gain, Judgement, judge};
pub use report::{text, transcript_json, transcript_text};
pub use results::{Contrast, Discovery, Measure, Results};
pub use running::{Event, PAGE, Plan, run};
pub use statistics::Estimate;
pub use trial::{Found, Tally, Trial};
