//! All that the fuzzer asks of a target. The fork servers implement it, and so does the fuzzer's mock.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use brink_accuracy::Judgement;
use brink_campaign::{Place, Recipe, Setup};
use brink_protocol::shared::{Execution, Record};
use brink_protocol::{Kinds, Operands};

use crate::confinement::Refusal;
use crate::fault::Fault;
use crate::large::LargeTerms;
use crate::observation::{Ending, FollowedRun, Gauged, GuardProfile, LargeRun, Observation, Replayed, Stop};
use crate::program::{GuardId, Program, SiteId};
use crate::trace::Tracer;

/// The time after which a run counts as out of fuel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SoftTimeout {
    /// What any run gets.
    pub least: Duration,
    /// What each unit of fuel adds once the run has spent it.
    pub per_fuel: Duration,
}

impl SoftTimeout {
    /// Leaves runs to the time limit.
    pub const NONE: SoftTimeout = SoftTimeout { least: Duration::MAX, per_fuel: Duration::ZERO };

    /// The time for a run that has spent `fuel`.
    pub fn after(self, fuel: u64) -> Duration {
        self.least.saturating_add(self.per_fuel.saturating_mul(fuel.try_into().unwrap_or(u32::MAX)))
    }
}

/// Which runs are to end at once, as [`Ending::Cancelled`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancel {
    /// The runs of the search. Replays go on, and so do the runs that examine findings.
    Search = 1,
    /// All runs.
    All = 2,
}

/// A target, from which each worker starts its own ways of running inputs.
pub trait Launch: Sync {
    /// The sites that are known so far. Those of shared libraries are added as runs load them.
    fn program(&self) -> Arc<Program>;

    /// The executable, then each library that it has been seen to load.
    fn images(&self) -> Vec<PathBuf>;

    /// Ends these runs, now and from now on.
    fn cancel(&self, runs: Cancel);

    /// Whether these runs have been cancelled.
    fn has_cancelled(&self, runs: Cancel) -> bool;

    /// What confinement has kept runs from since this was last asked.
    fn take_refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }

    /// Starts the fast program for a search.
    fn executor(&self) -> Result<Box<dyn Execute>>;

    /// Starts the fast program for replays under `setup`, which may differ from the target's own.
    fn replayer(&self, setup: &Setup) -> Result<Box<dyn Replay>>;

    /// Starts the fast program for guard profiles.
    fn profiler(&self) -> Result<Box<dyn Profile>>;

    /// Starts the fast program for growth.
    fn gauger(&self) -> Result<Box<dyn Gauge>>;

    /// Starts the twin. The fast program must have been started before.
    fn twin(&self) -> Result<Box<dyn Follow>>;

    /// Starts the harness's own mutator, if it has one. The fast program must have run an input before.
    fn mutator(&self) -> Result<Option<Box<dyn Mutate>>>;
}

/// A harness's `LLVMFuzzerCustomMutator` and `LLVMFuzzerCustomCrossOver`.
pub trait Mutate {
    /// Up to `count` mutants of the first of `parents`, of at most `room` bytes. `None` if the mutator crashes or hangs.
    fn mutate(
        &mut self,
        parents: [&[u8]; 2],
        room: usize,
        seed: u32,
        count: usize,
    ) -> Result<Option<Vec<Vec<u8>>>>;
}

/// The fast program, just after a run.
pub trait Observe {
    /// The sites that this process knows.
    fn program(&self) -> &Arc<Program>;

    /// Whether the target is a harness, which runs many inputs in one process.
    fn is_persistent(&self) -> bool;

    /// What the run that ended in `stop` has left behind.
    fn observe(&self, stop: Stop) -> Observation;

    /// The errors of that run in order, with their places. Finding the place of a crash is slow.
    fn faults(&mut self, stop: Stop) -> Vec<Fault>;

    /// If a replay could find that the last run leaks, a hash of where it has allocated the blocks that it has not freed.
    fn live_blocks(&self) -> Option<u32> {
        None
    }
}

/// The fast program, as a search runs it.
pub trait Execute: Observe {
    /// Catches up with the libraries that other workers have met.
    fn refresh(&mut self);

    /// Whether `guard` is yet to be reported. A guard is disarmed when it fires.
    fn is_armed(&self, guard: GuardId) -> bool;

    /// Sets the kinds that `site` reports, beside those that it does already.
    fn arm(&mut self, site: SiteId, kinds: Kinds);

    /// Has the armed float guards report, or no longer report, each run that comes closer than any before.
    fn measure(&mut self, on: bool);

    /// Has signed sums and products report each [peak](brink_protocol::guard::peak) from now on, as a run that came closer.
    fn report_peaks(&mut self);

    /// Has the next run that amplifies errors at `site` tell of that, as of a guard that came closer.
    fn screen(&mut self, site: SiteId);

    /// Has later runs record the operands of these executions, of which there may be
    /// [`MAX_WATCHES`](brink_protocol::shared::MAX_WATCHES).
    fn watch(&mut self, watches: &[Execution]);

    /// Runs the one input that is loaded, and gives the first few executions of each of `sites` in it, in order.
    fn run_recording(&mut self, sites: &[SiteId]) -> Result<(Stop, Vec<Record>)>;

    /// Stops later runs once they have spent `fuel`, or have taken `soft_timeout`. Fuel misses the time in plain code.
    fn limit(&mut self, fuel: u64, soft_timeout: SoftTimeout);

    /// Offers a batch, which must not be empty. Gives how many of its first inputs [`run`](Self::run) will take.
    fn load(&mut self, inputs: &[Vec<u8>]) -> Result<usize>;

    /// Runs the loaded inputs from `first` on, until the last or one that is not ordinary.
    /// After [`Ending::Lost`], the rest must be loaded again.
    fn run(&mut self, first: usize) -> Result<Stop>;

    /// Runs the one input that is loaded. The run does not count as ordinary, so its [`hits`](Self::hits) can be read.
    fn run_alone(&mut self) -> Result<Stop>;

    /// The index and the bits of all that the last run covered, if it was not ordinary.
    fn hits(&self) -> Vec<(usize, u8)>;

    /// Appends the operands of each watch in the run of the input at `index`, or `None` where it was not reached.
    fn read_watches(&self, index: usize, readings: &mut Vec<Option<Operands>>);

    /// The index and the bits of all that the last run covered anew, which then counts as seen.
    fn take_new_coverage(&mut self) -> Vec<(usize, u8)>;
}

/// The fast program, with a fresh process for each input and every guard armed.
pub trait Replay {
    /// Runs `input`. The run is cut short, with no error, once it has spent `fuel`. A recipe gets a large run.
    fn replay(&mut self, input: &[u8], fuel: u64) -> Result<Replayed>;

    /// As [`replay`](Self::replay), for a caller that seeks an error of the 32-bit model or not. If not, the run has none of
    /// those errors, and the judge's slow run is saved.
    fn replay_seeking(&mut self, input: &[u8], fuel: u64, _is_model: bool) -> Result<Replayed> {
        self.replay(input, fuel)
    }

    /// Runs what `recipe` stands for after the `head` of a joined input, beyond the limits of time and memory.
    fn run_large(&mut self, head: &[u8], recipe: &Recipe, terms: LargeTerms) -> Result<LargeRun>;

    /// Why the errors of 32 bits were to be confirmed and cannot be, if that is so.
    fn model_failure(&self) -> Option<String> {
        None
    }
    /// The calls under way when `input` first fires `guard`, innermost first.
    fn stack_at(&mut self, input: &[u8], guard: GuardId) -> Result<Vec<Place>>;
}

/// The fast program, with every guard counting and measuring.
pub trait Profile: Observe {
    /// Runs `input` until it ends, or has spent `fuel`.
    fn profile(&mut self, input: &[u8], fuel: u64) -> Result<GuardProfile>;

    /// Profiles the last input again, as AFL++ does to measure stability. Also gives each edge that either run took,
    /// and whether their counts of it differ.
    fn repeat(&mut self, input: &[u8], fuel: u64) -> Result<(GuardProfile, Vec<(usize, bool)>)>;
}

/// The fast program, with each guard [gauged](brink_protocol::guard::gauge) until it fires.
pub trait Gauge: Observe {
    /// Runs `input` until it ends, or has spent `fuel`. The comparisons are gauged too if it is `with_comparisons`.
    fn gauge(&mut self, input: &[u8], fuel: u64, with_comparisons: bool) -> Result<Gauged>;

    /// The calls under way at `site` in the context where `input` takes it furthest, innermost first.
    fn stack_at(&mut self, input: &[u8], fuel: u64, site: SiteId) -> Result<Vec<Place>>;
}

/// The twin, which traces taint and follows wrong values.
pub trait Follow: Tracer {
    /// Has later traces record the first time that each guard fires, or no longer.
    fn record_errors(&mut self, on: bool);

    /// Has later runs go on when those of the search are cancelled, or no longer.
    fn outlast_search(&mut self, outlasts: bool);

    /// Runs `input` with no label on it, and records the [uses](brink_protocol::follow::Use) of the wrong results at
    /// `guard`, or with `is_control` of all results there. The run ends at the age `horizon`.
    fn follow(&mut self, input: &[u8], guard: GuardId, is_control: bool, horizon: u8) -> Result<FollowedRun>;

    /// As [`follow`](Self::follow), but records only the first errors of each guard. Their operands have the label 1 if
    /// they come from the first of `guards`, 2 if from the second, and so on for up to eight.
    fn causes(&mut self, input: &[u8], guards: &[GuardId], horizon: u8) -> Result<FollowedRun>;

    /// Runs `input`, and judges the accuracy of the floats that it puts out.
    fn judge_accuracy(&mut self, input: &[u8]) -> Result<Judgement>;

    /// Whether any run so far has read from the input.
    fn has_read_input(&self) -> bool;

    /// Why runs on `input` give no taint, and what the user can do. The fast program's run on it has ended in `fast`.
    fn explain_no_taint(&mut self, input: &[u8], fast: Ending) -> Result<String>;

    /// How many records there has been no room for, since this was last asked.
    fn take_lost_records(&mut self) -> usize;
}
