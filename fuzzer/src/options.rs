//! What to fuzz, and how.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brink_campaign::{FindingId, Input, Recipe, Setup};
use brink_executor::{InputLayout, joined};
use brink_growth::Plan;
use brink_scheduler::Schedule;

use crate::mutators::numeric::Argument;
use crate::pause::Pause;
use crate::settled::Settled;
use crate::solvers::SolverChoice;

/// The longest input, unless the user sets another length.
pub(crate) const DEFAULT_MAX_LEN: usize = 1 << 20;

/// The longest input that growth builds, likewise.
pub const DEFAULT_LARGEST: u64 = 8 << 30;

/// What to fuzz, and how.
#[derive(Clone)]
pub struct Options {
    /// How the target is run.
    pub setup: Setup,
    /// Folders of inputs to start from, or single files.
    pub seeds: Vec<PathBuf>,
    /// The campaign's folder.
    pub out: PathBuf,
    /// The instance's name.
    pub name: String,
    /// In a project, the target's name. The instance then imports only from others of that target.
    pub target: Option<String>,
    /// Whether this is the instance from which AFL++'s secondary ones import.
    pub is_main: bool,
    /// Folders of other fuzzers' inputs, to import from as they grow.
    pub foreign: Vec<PathBuf>,
    /// Words for havoc to put in.
    pub dictionary: Vec<Vec<u8>>,
    /// The number of workers.
    pub workers: usize,
    /// Stop after this long.
    pub time: Option<Duration>,
    /// Stop after this many runs. With one worker, the campaign then depends on `seed` alone.
    pub execs: Option<u64>,
    /// Whether the search's runs of the twin count as runs too, at [`TWIN_SLOWDOWN`](crate::TWIN_SLOWDOWN) each.
    pub counts_twin: bool,
    /// The seed of the random numbers.
    pub seed: u64,
    /// The longest input.
    pub max_len: usize,
    /// The longest input that growth builds, if the user has set that or `max_len`. With 0 there is no growth.
    pub largest: Option<u64>,
    /// Set if the target is a function that can be abandoned midway: its arguments, `max_len` bytes in all.
    pub arguments: Option<Vec<Argument>>,
    /// Set if the search only asks whether errors occur in these functions. It then solves for no other guards, and
    /// examines nothing.
    pub focus: Option<Vec<String>>,
    /// The solver.
    pub solver: SolverChoice,
    /// The order of work.
    pub schedule: Schedule,
    /// The parts of the search that are turned off.
    pub without: Vec<Part>,
    /// Whether the instance logs each attempt at a predicate.
    pub logs_attempts: bool,
    /// The switch by which another thread pauses the campaign. A pause does not count towards `time`.
    pub pause: Arc<Pause>,
    /// In a project, the findings that need no further witness. All targets share them.
    pub settled: Option<Arc<Settled>>,
}

/// A part of the search that can be turned off, to measure what it contributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Guards become predicates. Without this they still report what other inputs set off.
    GuardSolving,
    /// Calling contexts tell predicates apart, and count as coverage.
    Context,
    /// Random changes run between the solver's attempts.
    Havoc,
    /// Bytes are joined into integers, floats and numbers in text.
    Fields,
    /// Where taint is lost, experiments find the bytes that feed a site.
    Probing,
    /// Havoc goes on from the inputs on which signed sums and products have been largest. Needs guard solving.
    Peaks,
    /// The solver turns the branches after an error, to find a more severe witness.
    Pursuit,
    /// Entries are cut down to what they need.
    Trimming,
    /// Havoc learns words, and changes text by its tokens and records.
    Words,
    /// A program makes many runs in one process, which is put back to its start after each.
    SnapshotRestore,
}

impl Part {
    /// Each part and its name.
    pub const NAMED: &[(&str, Part)] = &[
        ("guard-solving", Part::GuardSolving),
        ("context", Part::Context),
        ("havoc", Part::Havoc),
        ("fields", Part::Fields),
        ("probing", Part::Probing),
        ("peaks", Part::Peaks),
        ("pursuit", Part::Pursuit),
        ("trimming", Part::Trimming),
        ("words", Part::Words),
        ("rewinding", Part::SnapshotRestore),
    ];
}

impl Options {
    /// The default instance in `out`, with one worker, no seeds and no end.
    pub fn new(setup: Setup, out: PathBuf) -> Options {
        Options {
            setup,
            seeds: Vec::new(),
            out,
            name: brink_campaign::project::DEFAULT_NAME.into(),
            target: None,
            is_main: false,
            foreign: Vec::new(),
            dictionary: Vec::new(),
            workers: 1,
            time: None,
            execs: None,
            counts_twin: false,
            seed: 0,
            max_len: DEFAULT_MAX_LEN,
            largest: None,
            arguments: None,
            focus: None,
            solver: SolverChoice::BuiltIn(brink_solver::SOLVERS[0]),
            schedule: Schedule::Auto,
            without: Vec::new(),
            logs_attempts: false,
            pause: Arc::default(),
            settled: None,
        }
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    /// Whether a target of the project has all that this one could tell of the finding `id`.
    pub(crate) fn is_settled(&self, id: FindingId) -> bool {
        self.settled.as_ref().is_some_and(|settled| settled.has(id, self.setup.feed))
    }

    pub(crate) fn largest(&self) -> u64 {
        self.largest.unwrap_or(DEFAULT_LARGEST)
    }

    /// Whether the campaign grows inputs. A function's input is its arguments, which have a fixed length.
    pub(crate) fn grows(&self) -> bool {
        self.largest() > 0 && self.arguments.is_none() && self.has(Part::GuardSolving)
    }

    /// The joined `input` as growth takes it. It descends from the entry `parent`.
    pub(crate) fn plan_for(&self, input: &[u8], parent: usize) -> Plan {
        Plan {
            head: self.layout().head(input).into(),
            parent,
            recipe: Recipe::fixed(self.layout().bytes(input)),
        }
    }

    pub(crate) fn layout(&self) -> InputLayout {
        InputLayout::of(self.setup.feed)
    }

    /// The joined form of `input`.
    pub(crate) fn join(&self, input: &Input) -> Vec<u8> {
        joined(&self.setup, input)
    }

    /// If the joined `input` is one of several files of its run, a hash of its extension, or else of its name. Inputs
    /// that take the same edges through different files are no substitutes for each other.
    pub(crate) fn role_of(&self, input: &[u8]) -> Option<u32> {
        let scene = self.setup.feed.own_folder.then(|| self.layout().scene(input).get())??;
        let name = scene.name.as_deref().unwrap_or_default();
        let role = name.rsplit_once('.').map_or(name, |(_, extension)| extension);
        (scene.files.is_some() || scene.calls.is_some()).then(|| crate::corpus::hash(role.as_bytes()) as u32)
    }

    /// Whether the joined `input` is short enough.
    pub(crate) fn admits(&self, input: &[u8]) -> bool {
        let (layout, len) = (self.layout(), self.layout().bytes(input).len());
        len <= self.max_len && input.len() - len <= layout.longest_head()
    }
}
