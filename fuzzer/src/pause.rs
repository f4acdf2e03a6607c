//! Pausing a campaign from outside. Its workers keep their processes, and its clock stands still.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::tuning::SUPERVISOR_TICK;

/// The switch that pauses the campaigns whose [`Options`](crate::Options) hold it.
pub struct Pause {
    /// Workers read this between their tasks, with no lock.
    is_on: AtomicBool,
    is_over: AtomicBool,
    has_searched: AtomicBool,
    is_near_end: AtomicBool,
    is_excused: AtomicBool,
    /// If the campaign shares its cores with others: the core that each worker is to use now, or `usize::MAX` for any.
    cores: Vec<AtomicUsize>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The time that had passed outside pauses when the last pause began.
    passed: Duration,
    /// When that pause ended. `None` while it lasts.
    running_since: Option<Instant>,
    /// The workers that are neither resting nor finished.
    busy: usize,
}

/// Counts a worker as busy for as long as it lives.
pub struct Shift<'p>(&'p Pause);

impl Default for Pause {
    fn default() -> Pause {
        let state = State { passed: Duration::ZERO, running_since: Some(Instant::now()), busy: 0 };
        Pause {
            is_on: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            has_searched: AtomicBool::new(false),
            is_near_end: AtomicBool::new(false),
            is_excused: AtomicBool::new(false),
            cores: Vec::new(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }
}

impl Pause {
    /// The switch for a campaign of this many `workers`, which claim no cores of their own.
    pub fn steering(workers: usize) -> Pause {
        Pause { cores: Vec::from_iter((0..workers).map(|_| usize::MAX.into())), ..Pause::default() }
    }

    /// Moves the workers of such a campaign to these `cores`.
    pub fn steer(&self, cores: impl Iterator<Item = usize>) {
        self.cores.iter().zip(cores).for_each(|(own, core)| own.store(core, Relaxed));
    }

    pub(crate) fn is_steered(&self) -> bool {
        !self.cores.is_empty()
    }

    pub(crate) fn core_of(&self, worker: usize) -> Option<usize> {
        Some(self.cores.get(worker)?.load(Relaxed)).filter(|&core| core != usize::MAX)
    }

    /// Has the campaign examine its findings before anything else, as it does when its own time is running out.
    pub fn announce_end(&self) {
        self.is_near_end.store(true, Relaxed);
    }

    pub(crate) fn is_near_end(&self) -> bool {
        self.is_near_end.load(Relaxed)
    }

    /// Does a `task` that may rightly take minutes, as a large run does.
    pub(crate) fn excusing<R>(&self, task: impl FnOnce() -> R) -> R {
        self.is_excused.store(true, Relaxed);
        let result = task();
        self.is_excused.store(false, Relaxed);
        result
    }

    /// Whether a worker is at such a task, and so is not stuck.
    pub fn is_excused(&self) -> bool {
        self.is_excused.load(Relaxed)
    }

    /// Ends the campaign as its time limit would.
    pub fn finish(&self) {
        self.is_over.store(true, Relaxed);
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Notes that a worker has loaded its inputs, and starts to search.
    pub(crate) fn note_search(&self) {
        self.has_searched.store(true, Relaxed);
    }

    /// Whether any worker has. Before that, a pause does not hold the workers up.
    pub fn has_searched(&self) -> bool {
        self.has_searched.load(Relaxed)
    }

    /// Whether a pause has begun, and has not ended.
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Stops the clock, and has each worker rest once it has finished its task. Waits for that, but no longer than
    /// `patience`. Gives whether all are resting.
    pub fn begin(&self, patience: Duration) -> bool {
        let mut state = self.state.lock();
        let since = state.running_since.take();
        state.passed += since.map_or(Duration::ZERO, |since| since.elapsed());
        self.is_on.store(true, Relaxed);
        !self.changed.wait_while_for(&mut state, |state| state.busy > 0, patience).timed_out()
    }

    /// Lets the workers and the clock go on.
    pub fn end(&self) {
        let mut state = self.state.lock();
        state.running_since.get_or_insert_with(Instant::now);
        self.is_on.store(false, Relaxed);
        self.changed.notify_all();
    }

    /// A clock that stands still during pauses.
    pub fn clock(&self) -> Duration {
        let state = self.state.lock();
        state.passed + state.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Counts the caller as a worker.
    pub fn start_shift(&self) -> Shift<'_> {
        self.state.lock().busy += 1;
        Shift(self)
    }

    /// Has a worker on its shift rest until the pause ends or the campaign `is_stopping`. Gives how long that was.
    pub fn rest(&self, is_stopping: impl Fn() -> bool) -> Duration {
        if !self.is_on.load(Relaxed) {
            return Duration::ZERO;
        }
        let (start, mut state) = (Instant::now(), self.state.lock());
        state.busy -= 1;
        self.changed.notify_all();
        while state.running_since.is_none() && !is_stopping() {
            self.changed.wait_for(&mut state, SUPERVISOR_TICK);
        }
        state.busy += 1;
        start.elapsed()
    }
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.changed.notify_all();
    }
}
