//! Measuring a worker's work, in microseconds, and holding each activity to its share.

use std::time::{Duration, Instant};

use brink_scheduler::{Activity, Ledger, Shares};

use crate::tuning::{CALL_COST, FUEL_COST, PROCESS_COST, TWIN_SLOWDOWN};

/// An amount of work, or all the work up to some moment.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) total: u64,
    /// The part that did not go to letting slow runs go on. Waiting out a hang is no stage's fault.
    pub(crate) ordinary: u64,
    /// The inputs that it has brought with a new edge or a new finding.
    pub(crate) discoveries: u64,
}

/// Real time; or, for a campaign that must be repeatable, an estimate from what the runs did.
pub(crate) struct Meter {
    clock: Option<Instant>,
    estimate: u64,
    runs: u64,
    discoveries: u64,
    ledger: Ledger,
}

impl Meter {
    pub(crate) fn new(repeatable: bool, shares: Shares) -> Meter {
        Meter {
            clock: (!repeatable).then(Instant::now),
            estimate: 0,
            runs: 0,
            discoveries: 0,
            ledger: Ledger::new(shares),
        }
    }

    /// The work done so far.
    pub(crate) fn now(&self) -> u64 {
        self.clock.map_or(self.estimate / 1000, |start| start.elapsed().as_micros() as u64)
    }

    /// The work so far, from which [`charge_since`](Self::charge_since) counts.
    pub(crate) fn start(&self) -> Work {
        let total = self.now();
        Work { total, ordinary: total - self.ledger.spent(Activity::SlowRun), discoveries: self.discoveries }
    }

    /// Charges the work since `start` to `activity`, and gives that work.
    pub(crate) fn charge_since(&mut self, start: Work, activity: Activity) -> Work {
        let end = self.start();
        let work = Work {
            total: end.total - start.total,
            ordinary: end.ordinary - start.ordinary,
            discoveries: end.discoveries - start.discoveries,
        };
        self.charge(activity, work);
        work
    }

    pub(crate) fn charge(&mut self, activity: Activity, work: Work) {
        self.ledger.charge(activity, work.total);
    }

    /// Whether `activity` is within its share.
    pub(crate) fn allows(&self, activity: Activity) -> bool {
        self.ledger.allows(activity, self.now())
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

    pub(crate) fn count_discovery(&mut self) {
        self.discoveries += 1;
    }

    pub(crate) fn count_twin_run(&mut self, fuel: u64, is_persistent: bool) {
        self.add(
            TWIN_SLOWDOWN * if is_persistent { TWIN_SLOWDOWN * CALL_COST } else { PROCESS_COST / 2 },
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
