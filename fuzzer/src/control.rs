//! The campaign's budget and totals, and when it ends.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use brink_campaign::Stats;
use brink_executor::{Cancel, Launch};

use crate::options::Options;
use crate::tuning::{IDLE_PAUSE, TWIN_SLOWDOWN};

/// The totals of this start.
#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) execs: AtomicU64,
    pub(crate) twin_execs: AtomicU64,
    pub(crate) lost_records: AtomicU64,
    pub(crate) branches_solved: AtomicU64,
    pub(crate) guards_solved: AtomicU64,
    pub(crate) large_runs: AtomicU64,
    pub(crate) large_runs_confirmed: AtomicU64,
    /// The inputs that have brought a new edge or a new finding.
    pub(crate) discoveries: AtomicU64,
}

pub(crate) struct Control<'a> {
    /// The reading of the pause's clock at this start.
    started: Duration,
    /// The totals of earlier starts.
    pub(crate) earlier: Stats,
    pub(crate) counters: Counters,
    options: &'a Options,
    target: &'a dyn Launch,
    pub(crate) interrupt: &'a AtomicBool,
    is_over: AtomicBool,
    idle_workers: AtomicUsize,
}

impl<'a> Control<'a> {
    pub(crate) fn new(
        options: &'a Options,
        target: &'a dyn Launch,
        interrupt: &'a AtomicBool,
        earlier: Stats,
    ) -> Control<'a> {
        let (counters, is_over, idle_workers) = Default::default();
        Control {
            started: options.pause.clock(),
            earlier,
            counters,
            options,
            target,
            interrupt,
            is_over,
            idle_workers,
        }
    }

    /// Ends the search. Replays and examinations go on.
    pub(crate) fn stop(&self) {
        self.is_over.store(true, Relaxed);
        self.target.cancel(Cancel::Search);
    }

    /// Ends every run.
    pub(crate) fn abort(&self) {
        self.target.cancel(Cancel::All);
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.target.has_cancelled(Cancel::All)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_interrupted() || self.is_over.load(Relaxed)
    }

    /// Waits a moment for the other workers to make work. Gives `false` if they are all waiting too.
    pub(crate) fn wait_for_work(&self) -> bool {
        let is_last = self.idle_workers.fetch_add(1, Relaxed) + 1 == self.options.workers;
        std::thread::sleep(IDLE_PAUSE);
        self.idle_workers.fetch_sub(1, Relaxed);
        !is_last
    }

    /// How many more runs may be made.
    pub(crate) fn runs_left(&self) -> u64 {
        let budget = if self.is_stopping() { 0 } else { self.options.execs.unwrap_or(u64::MAX) };
        budget.saturating_sub(self.counters.execs.load(Relaxed))
    }

    /// Charges `runs` of the twin to the budget, if they count. Nothing can come of what they cost beyond its end.
    pub(crate) fn charge_twin(&self, runs: u64) {
        if self.options.counts_twin {
            self.counters.execs.fetch_add((runs * TWIN_SLOWDOWN).min(self.runs_left()), Relaxed);
        }
    }

    /// The time since this start, less any pauses.
    pub(crate) fn time(&self) -> Duration {
        self.options.pause.clock() - self.started
    }

    /// The seconds and the runs over all starts.
    pub(crate) fn elapsed(&self) -> (f64, u64) {
        let seconds = self.earlier.seconds + self.time().as_secs_f64();
        ((seconds * 1000.0).round() / 1000.0, self.earlier.execs + self.counters.execs.load(Relaxed))
    }
}
