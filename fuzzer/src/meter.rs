//! Measuring a worker's work, in microseconds.

use std::time::{Duration, Instant};

/// What starting and ending a process costs, and what a unit of fuel does, in nanoseconds.
const PROCESS_COST: u64 = 250_000;
const FUEL_COST: u64 = 250;
/// What a run inside a persistent process costs.
const CALL_COST: u64 = 1_000;
/// How much slower than the fast program the twin is.
const TWIN_SLOWDOWN: u64 = 8;

/// Real time; or, for a campaign that must be repeatable, an estimate from what the runs did.
pub(crate) struct Meter {
    clock: Option<Instant>,
    estimate: u64,
    runs: u64,
}

impl Meter {
    pub(crate) fn new(repeatable: bool) -> Meter {
        Meter { clock: (!repeatable).then(Instant::now), estimate: 0, runs: 0 }
    }

    /// The work done so far.
    pub(crate) fn now(&self) -> u64 {
        self.clock.map_or(self.estimate / 1000, |start| start.elapsed().as_micros() as u64)
    }

    /// The runs of the fast program so far.
    pub(crate) fn runs(&self) -> u64 {
        self.runs
    }

    /// The work per run of the fast program, with all overheads.
    pub(crate) fn per_run(&self) -> u64 {
        self.now().div_ceil(self.runs.max(1)).max(1)
    }

    pub(crate) fn count_runs(&mut self, runs: u64, processes: u64, fuel: u64) {
        self.runs += runs;
        self.add(runs * CALL_COST + processes * PROCESS_COST, fuel);
    }

    pub(crate) fn count_twin_run(&mut self, fuel: u64, is_persistent: bool) {
        self.add(
            TWIN_SLOWDOWN * if is_persistent { 8 * CALL_COST } else { PROCESS_COST / 2 },
            fuel.saturating_mul(TWIN_SLOWDOWN),
        );
    }

    pub(crate) fn count_wait(&mut self, time: Duration) {
        self.add(time.as_nanos() as u64, 0);
    }

    fn add(&mut self, fixed: u64, fuel: u64) {
        // The fuel comes from memory that the target can overwrite.
        self.estimate = self.estimate.saturating_add(fixed + fuel.min(1 << 32) * FUEL_COST);
    }
}
