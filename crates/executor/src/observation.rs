//! What runs tell.

use std::time::Duration;

use brink_protocol::Operands;
use brink_protocol::shared::Record;

use crate::confinement::Refusal;
use crate::fault::Fault;
use crate::program::{GuardId, SiteId};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The run returned or exited, with any status.
    Finished,
    /// The run died of this signal.
    Signalled(i32),
    /// The run was stopped for doing far more work than usual: in this loop, or else by the clock.
    OutOfFuel(Option<SiteId>),
    /// The run was stopped at the time limit.
    TimedOut,
    /// The run took the fork server down with it, or wrote over the shared memory.
    Lost,
    /// The run was stopped, or not started, because the campaign is over.
    Cancelled,
    /// A large run was stopped, or not started, for lack of this.
    Starved(Shortage),
}

/// What a large run has lacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    /// Free memory.
    Memory,
    /// Time.
    Time,
    /// Its turn, since another large run is under way on the machine.
    Turn,
    /// Progress: it has slept for longer than an ordinary run may take.
    Progress,
}

impl Shortage {
    /// The cause, and what the user can do.
    pub fn explanation(self) -> &'static str {
        match self {
            Shortage::Memory => {
                "its large run needs more memory than is free. Free some, raise the limit, or use a larger machine"
            }
            Shortage::Time => {
                "its large run has not come to its end in time. Try it on an idle machine, or raise -t"
            }
            Shortage::Turn => "another large run is under way on this machine. Wait for that",
            Shortage::Progress => "its large run has slept for longer than -t. Raise that",
        }
    }
}

/// The input of a batch at which running stopped. Those before it were ordinary.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// The index in the batch.
    pub index: usize,
    /// How its run ended.
    pub ending: Ending,
    /// The run finished with no new coverage and no guard event.
    pub is_ordinary: bool,
    /// A harness has returned -1, which asks that the input stay out of the corpus.
    pub is_rejected: bool,
    /// The fuel that the run spent: one unit for about 128 turns of a loop.
    pub fuel: u64,
    /// The fuel that the ordinary inputs before this one spent.
    pub earlier_fuel: u64,
}

/// A guard has fired, or has come closer to firing than in any run before.
#[derive(Clone, Copy, Debug)]
pub struct GuardEvent {
    /// The guard.
    pub guard: GuardId,
    /// Whether the guard fired.
    pub fired: bool,
    /// The operands.
    pub operands: Operands,
}

/// What tells one crash from another without a replay.
#[derive(Clone, Debug)]
pub struct Crash {
    /// A hash of the faulting address and the calling context.
    pub hash: u64,
    /// The index in the coverage map of each edge that the run took.
    pub edges: Vec<usize>,
}

/// What a run has left behind that is cheap to read.
#[derive(Clone, Debug)]
pub struct Observation {
    /// The guard events, in order.
    pub events: Vec<GuardEvent>,
    /// Set if the run died of a signal.
    pub crash: Option<Crash>,
    /// The run has not written over the memory that it shares with the fuzzer.
    pub is_intact: bool,
}

/// A crash or hang that has followed a refusal, and is therefore no finding.
pub struct Excused {
    /// The crash or hang.
    pub fault: Fault,
    /// The run comes to its end once the refused call seems to succeed. Otherwise the fault may still be a bug.
    pub is_proven: bool,
}

/// A run in a fresh process.
pub struct Replayed {
    /// The errors in order: the first of each kind at each place, then any crash or hang.
    pub faults: Vec<Fault>,
    /// How the run ended.
    pub ending: Ending,
    /// The program read from its input, or is a harness and was handed it.
    pub has_read_input: bool,
    /// What confinement has kept the run from, which may have ended it early.
    pub refusal: Option<Refusal>,
    /// The crash or hang that this may have caused. It is not among the faults, and the run counts as finished.
    pub excused: Option<Excused>,
    /// A child of the run was still at work some time after the run's end, and was killed.
    pub has_survivors: bool,
}

impl Replayed {
    /// Notes in its faults that the input was a recipe for `size` bytes.
    pub fn note_size(&mut self, size: u64) {
        for run in self.faults.iter_mut().filter_map(|fault| fault.run.as_mut()) {
            run.grown_to = Some(size);
            run.finished &= self.ending == Ending::Finished;
        }
    }
}

/// The least and the greatest [value](brink_protocol::guard::gauge::value) of a site in one run.
pub type SiteRange = (SiteId, [i128; 2]);

/// A run with the guards gauged.
pub struct Gauged {
    /// The range of each gauged site that the run executed.
    pub ranges: Vec<SiteRange>,
    /// The index in the coverage map and the count of each edge that it took, in order. A count wraps.
    pub edges: Vec<(usize, u8)>,
    /// How the run ended.
    pub stop: Stop,
    /// An allocation has failed at the run's end.
    pub lacked_memory: bool,
}

/// A run on a recipe.
pub struct LargeRun {
    /// What went wrong in it. Slowness and a lack of memory are no errors.
    pub replayed: Replayed,
    /// The range of each gauged site that the run executed.
    pub ranges: Vec<SiteRange>,
    /// The fuel that it spent.
    pub fuel: u64,
    /// The time that starting the program took, which does not grow with the input.
    pub start_up: Duration,
    /// The most bytes of memory that it was seen to hold, with its input.
    pub memory: u64,
}

impl LargeRun {
    /// A run that has come to this `ending` before its start.
    pub fn unstarted(ending: Ending) -> LargeRun {
        let (faults, has_read_input, refusal, excused, has_survivors) = Default::default();
        let replayed = Replayed { faults, ending, has_read_input, refusal, excused, has_survivors };
        LargeRun { replayed, ranges: Vec::new(), fuel: 0, start_up: Duration::ZERO, memory: 0 }
    }
}

/// What one run did at all the guards.
pub struct GuardProfile {
    /// A hash of the run's coverage, which tells distinct traces apart.
    pub trace: u64,
    /// The guarded sites that the run executed.
    pub reached: Vec<SiteId>,
    /// The first error of each kind at each guard, and each miss that was nearer than any before.
    pub events: Vec<GuardEvent>,
    /// How the run ended.
    pub stop: Stop,
}

/// Where the results of some errors went in one run of the twin.
pub struct FollowedRun {
    /// The errors themselves, and the sites that their results reached, in order.
    pub records: Vec<Record>,
    /// The run was stopped before its end.
    pub is_cut_short: bool,
    /// The run died of a signal.
    pub has_crashed: bool,
}
