//! A campaign's folder on disk. `docs/campaign-format.md` describes the layout.
//!
//! An [`Instance`] is one fuzzer's part of it, open for writing. A [`Campaign`] is all of it, read.

mod files;
mod finding;
mod history;
mod input;
mod instance;
mod reading;
pub mod status;

use serde::{Deserialize, Serialize};

pub use finding::{Finding, Frame, Setup};
pub use history::{Sample, history};
pub use input::Input;
pub use instance::Instance;
pub use reading::{Campaign, StoredFinding};

/// The version of the layout and of its JSON files. Adding an optional member does not raise it.
pub const FORMAT: u32 = 1;

/// The totals of an instance, over all the times that it has run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    /// Runs of the fast program.
    pub execs: u64,
    /// Time spent.
    pub seconds: f64,
    /// Plain edges covered, without context.
    pub edges: u64,
    /// Inputs in the queue.
    pub corpus: u64,
    /// Branches that a solver turned.
    pub branches_solved: u64,
    /// Guards that a solver fired.
    pub guards_solved: u64,
    /// Runs of the twin.
    pub twin_execs: u64,
    /// Records for which the twin had no room.
    pub lost_records: u64,
}
