//! The inputs that a start runs before it searches: the stored ones that the index lacks, and then the seeds. All workers
//! share them out.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Acquire, Ordering::Release};

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::control::Control;
use crate::corpus::Place;
use crate::locks::Lock;
use crate::origin::{self, Aims, Source};
use crate::seeds::Seed;
use crate::state::SharedState;
use crate::tuning::IDLE_PAUSE;

/// An input to start from.
pub(crate) struct Given {
    pub(crate) source: Source,
    pub(crate) aims: Aims,
    pub(crate) path: PathBuf,
}

/// One sort of those inputs.
#[derive(Default)]
pub(crate) struct Batch {
    waiting: Lock<VecDeque<Given>>,
    all: AtomicUsize,
    done: AtomicUsize,
}

/// Waits until `is_over` holds, or the campaign stops.
fn wait(control: &Control<'_>, is_over: impl Fn() -> bool) {
    while !is_over() && !control.is_stopping() {
        std::thread::sleep(IDLE_PAUSE);
    }
}

impl Batch {
    fn fill(&self, inputs: impl ExactSizeIterator<Item = Given>) {
        self.all.store(inputs.len(), Release);
        self.waiting.lock().extend(inputs);
    }

    /// How many have been dealt with, and how many there are.
    pub(crate) fn progress(&self) -> (usize, usize) {
        (self.done.load(Acquire), self.all.load(Acquire))
    }

    fn is_done(&self) -> bool {
        self.done.load(Acquire) == self.all.load(Acquire)
    }

    /// Has `run` take inputs until none is left, and waits for the other workers. `run` gives `false` if the campaign has
    /// ended first.
    pub(crate) fn work(
        &self,
        control: &Control<'_>,
        mut run: impl FnMut(Given) -> Result<bool>,
    ) -> Result<()> {
        let next = || if control.is_stopping() { None } else { self.waiting.lock().pop_front() };
        while let Some(given) = next() {
            self.done.fetch_add(run(given)?.into(), Release);
        }
        wait(control, || self.is_done());
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Loading {
    pub(crate) stored: Batch,
    pub(crate) seeds: Batch,
    is_planned: AtomicBool,
    is_open: AtomicBool,
}

impl Loading {
    /// Takes up the index, and lists what is still to be run.
    pub(crate) fn plan(state: &SharedState<'_>, seeds: Vec<Seed>) -> Result<()> {
        let (queue, mut known) = (state.instance.lock().queue()?, FxHashMap::<usize, Aims>::default());
        let place = |(number, path): (usize, PathBuf)| {
            let inherited = origin::parent_of(&path).and_then(|parent| known.get(&parent).cloned()).flatten();
            let aims =
                known.entry(number).or_insert(origin::with_aim(origin::aim_of(&path), inherited)).clone();
            Place { number, aims, is_seed: Source::Queue(number, path.clone()).is_seed(), path }
        };
        let unknown = crate::index::restore(state, queue.into_iter().map(place).collect());
        let stored = |Place { number, path, aims, .. }| Given {
            source: Source::Queue(number, path.clone()),
            aims,
            path,
        };
        let seed = |Seed { name, path }| Given { source: Source::Seed(name), aims: None, path };
        state.loading.stored.fill(unknown.into_iter().map(stored));
        state.loading.seeds.fill(seeds.into_iter().map(seed));
        state.loading.is_planned.store(true, Release);
        Ok(())
    }

    /// Whether the corpus has all that the queue holds.
    pub(crate) fn has_queue(&self) -> bool {
        self.is_planned.load(Acquire) && self.stored.is_done()
    }

    /// Lets the workers search.
    pub(crate) fn open(&self) {
        self.is_open.store(true, Release);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_open.load(Acquire)
    }

    pub(crate) fn await_opening(&self, control: &Control<'_>) {
        wait(control, || self.is_open());
    }
}
