//! Measuring a worker's work, in microseconds, and holding each activity to its share.

use std::time::{Duration, Instant};

use brink_scheduler::{Activity, Ledger, Shares};

use crate::tuning::{CALL_COST, FUEL_COST, OVERHEAD_FACTOR, PROCESS_COST, STOPPED_WEIGHT, TWIN_SLOWDOWN};

/// An amount of work, or all the work up to some moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    pub(crate) total: u64,
    /// The part that did not go to letting slow runs go on. Waiting out a hang is no stage's fault.
    pub(crate) ordinary: u64,
    /// The part that went to runs which were stopped for being slow.
    pub(crate) stopped: u64,
    /// The inputs that it has brought with a new edge or a new finding.
    pub(crate) discoveries: u64,
}

impl Work {
    /// What the work counts as in the shares of the search. What keeps making slow inputs gets less time.
    pub(crate) fn weighted(self) -> u64 {
        self.ordinary + (STOPPED_WEIGHT - 1) * self.stopped
    }
}

/// Real time; or, for a campaign that must be repeatable, an estimate from what the runs did.
pub(crate) struct Meter {
    clock: Option<Instant>,
    estimate: u64,
    runs: u64,
    /// The runs of the search that were not stopped, and their work.
    usual: (u64, u64),
    stopped: u64,
    discoveries: u64,
    ledger: Ledger,
}

impl Meter {
    pub(crate) fn new(repeatable: bool, shares: Shares) -> Meter {
        Meter {
            clock: (!repeatable).then(Instant::now),
            estimate: 0,
            runs: 0,
            usual: (0, 0),
            stopped: 0,
            discoveries: 0,
            ledger: Ledger::new(shares),
        }
    }

    /// The work done so far.
    pub(crate) fn now(&self) -> u64 {
        self.clock.map_or(self.estimate / 1000, |start| start.elapsed().as_micros() as u64)
    }

    /// Leaves a `pause` out of the work.
    pub(crate) fn skip(&mut self, pause: Duration) {
        self.clock = self.clock.map(|start| start + pause);
    }

    /// The work so far, from which [`charge_since`](Self::charge_since) counts.
    pub(crate) fn start(&self) -> Work {
        let total = self.now();
        Work {
            total,
            ordinary: total - self.ledger.spent(Activity::SlowRun),
            stopped: self.stopped,
            discoveries: self.discoveries,
        }
    }

    /// Charges the work since `start` to `activity`, and gives that work.
    pub(crate) fn charge_since(&mut self, start: Work, activity: Activity) -> Work {
        let end = self.start();
        let work = Work {
            total: end.total - start.total,
            ordinary: end.ordinary - start.ordinary,
            stopped: end.stopped - start.stopped,
            discoveries: end.discoveries - start.discoveries,
        };
        self.charge(activity, work);
        work
    }

    pub(crate) fn charge(&mut self, activity: Activity, work: Work) {
        self.ledger.charge(activity, work.total, self.now());
    }

    /// Whether `activity` is within its share.
    pub(crate) fn allows(&self, activity: Activity) -> bool {
        self.ledger.allows(activity, self.now())
    }

    /// The runs of the fast program so far.
    pub(crate) fn runs(&self) -> u64 {
        self.runs
    }

    /// The work per run of the fast program, with overheads. Deadlines rest on this, so it must not grow with the time that
    /// stopped runs and the twin have taken.
    pub(crate) fn per_run(&self) -> u64 {
        let (runs, work) = self.usual;
        let usual = (OVERHEAD_FACTOR * work).checked_div(runs).unwrap_or(u64::MAX);
        self.now().div_ceil(self.runs.max(1)).min(usual).max(1)
    }

    pub(crate) fn count_usual_runs(&mut self, runs: u64, work: u64) {
        self.usual = (self.usual.0 + runs, self.usual.1 + work);
    }

    pub(crate) fn count_runs(&mut self, runs: u64, processes: u64, fuel: u64) {
        self.runs += runs;
        self.add(runs * CALL_COST + processes * PROCESS_COST, fuel);
    }

    pub(crate) fn count_stopped_run(&mut self, work: u64) {
        self.stopped += work;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_per_run_does_not_grow_with_a_slow_twin() {
        let mut meter = Meter::new(true, Shares::PROGRAM);
        meter.count_runs(10, 10, 0);
        meter.count_usual_runs(10, meter.now());
        let before = meter.per_run();
        meter.count_twin_run(1 << 24, false);
        assert_eq!(meter.per_run(), OVERHEAD_FACTOR * before);
    }
}
