//! From a finding to a proven fix: [`check`] tells whether findings still occur in today's build, and [`export`] writes
//! them as a folder that a project can commit.

#![forbid(unsafe_code)]

mod case;
mod check;
mod expected;
mod export;
mod manifest;
mod program;

pub use brink_identity::{Doubt, Known, Verdict};
pub use case::Case;
pub use check::{Checked, Grounds, Outcome, check};
pub use expected::Expected;
pub use export::{Destination, Exported, export};
pub use manifest::{Suite, read_exported};
pub use program::Today;
