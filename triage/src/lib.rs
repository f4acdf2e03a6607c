//! Judging findings. A verdict is worked out from the stored facts when a report is made, and deletes nothing.

mod verdict;

pub use verdict::{DEFAULT_THRESHOLD, Judgement, Reason, Verdict, judge};
