//! A campaign's folder on disk. `docs/campaign-format.md` describes the layout.
//!
//! An [`Instance`] is one fuzzer's part of it, open for writing. A [`Campaign`] is all of it, read.

#![forbid(unsafe_code)]

mod afl;
mod attempts;
mod call;
mod files;
mod finding;
mod findings;
mod flow;
mod functions;
mod guards;
mod history;
mod inaccuracy;
mod index;
mod input;
mod instance;
mod migration;
mod neighbours;
mod operation;
mod part;
mod place;
pub mod project;
mod range;
mod reading;
pub mod recipe;
mod relations;
mod scene;
mod setup;
pub mod status;
pub mod test_calls;
pub mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use afl::Pulse;
pub use attempts::{Attempt, AttemptLog, AttemptOutcome, MovedField, Predicate};
pub use call::{FailingRange, Symptom, TestOrigin, string_literal};
pub use finding::{Context, Finding, Flaky, FlakyCause, RunFacts};
pub use findings::Findings;
pub use flow::{Flow, Severity, Sink};
pub use functions::FunctionSet;
pub use guards::{Barrier, Guard, Guards, Miss, Obstacle, Prediction};
pub use history::{Sample, history};
pub use inaccuracy::{DEFAULT_ACCURACY_THRESHOLD, ErrorProfile, Inaccuracy, PlotWindow};
pub use index::IndexFile;
pub use input::Input;
pub use instance::Instance;
pub use neighbours::{Neighbours, Offer};
pub use operation::{Operation, Operator};
pub use part::InputPart;
pub use place::{FindingId, Place};
pub use range::{Range, numbers_of};
pub use reading::{Campaign, Peer, StoredFinding};
pub use recipe::Recipe;
pub use relations::{PlaceId, Relations};
pub use scene::{Archive, Scene, SceneId};
pub use setup::{Feed, Limits, Model, Setup, Start};

/// The version of the layout and of its JSON files. Adding an optional member does not raise it.
pub const FORMAT: u32 = 2;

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
    /// Large runs that have tested a prediction of growth.
    pub large_runs: u64,
    /// Those in which the guard fired.
    pub large_runs_confirmed: u64,
    /// Runs of the twin.
    pub twin_execs: u64,
    /// Records for which the twin had no room.
    pub lost_records: u64,
    /// The percentage of edges that two runs of one input took equally often, once that has been measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stability: Option<f64>,
    /// How many branches and guards have been reached, and how many of those have known bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sites: Option<SiteCounts>,
    /// The inputs with a new edge or a new finding that a minute has lately brought.
    #[serde(rename = "yield", skip_serializing_if = "Option::is_none")]
    pub recent_yield: Option<f64>,
    /// For each part of the state that workers share, the time for which one or another has held its lock.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub locked_seconds: BTreeMap<String, f64>,
}

impl Stats {
    /// Takes in the counts of `part` that add up, and its stability.
    pub fn add_counts(&mut self, part: &Stats) {
        self.stability = self.stability.into_iter().chain(part.stability).reduce(f64::min);
        for (total, part) in [
            (&mut self.execs, part.execs),
            (&mut self.corpus, part.corpus),
            (&mut self.branches_solved, part.branches_solved),
            (&mut self.guards_solved, part.guards_solved),
            (&mut self.large_runs, part.large_runs),
            (&mut self.large_runs_confirmed, part.large_runs_confirmed),
            (&mut self.twin_execs, part.twin_execs),
            (&mut self.lost_records, part.lost_records),
        ] {
            *total = total.saturating_add(part);
        }
    }
}

/// How well a search knows which input bytes feed the sites that it reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SiteCounts {
    /// The branches and guards that its runs have been seen to execute.
    pub reached: u64,
    /// Those that taint has reached.
    pub by_taint: u64,
    /// Those others whose bytes probing has found.
    pub by_probing: u64,
}

/// The hash of each of a program's files, by its path.
pub type Build = BTreeMap<String, String>;

/// What a new build has made of the findings of another instance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GoneNote {
    /// The runs that the instance had made. Once it has made more, it speaks for itself.
    pub execs: u64,
    /// The ids of those that are gone.
    pub ids: BTreeSet<FindingId>,
    /// Those that still occur at another place or as another kind, by their old ids.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub moved: BTreeMap<FindingId, Finding>,
}

/// What a search knows that running its queue again would not tell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchState {
    /// The build on which the findings were last confirmed: a hash of each file that the program has loaded.
    pub images: Build,
    /// For each other instance that has stopped on an earlier build, what this build lacks of its findings.
    pub gone_from: BTreeMap<String, GoneNote>,
    /// What has kept the last start from doing its job.
    pub warnings: Vec<String>,
    /// Those of the warnings after which a lack of findings means nothing.
    pub failures: Vec<String>,
    /// The functions of the build on which the findings were last confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub functions: Option<FunctionSet>,
    /// How often each predicate that is still open has been tried, which gives its priority.
    pub attempts: BTreeMap<u64, u32>,
    /// For each other instance, the first number in its queue that has not been run here.
    pub synced: BTreeMap<String, usize>,
}
