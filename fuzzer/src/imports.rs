//! Keeping track of what other fuzzers have found.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use brink_campaign::{Neighbours, Offer};

use crate::locks::Lock;
use crate::options::Options;

pub(crate) struct Imports {
    neighbours: Lock<Neighbours>,
    started: Instant,
    /// When the next look is due, in milliseconds from the start; never while a worker is at it.
    due: AtomicU64,
}

/// Checks that the foreign corpora exist.
pub(crate) fn check(options: &Options) -> Result<()> {
    for folder in &options.foreign {
        ensure!(
            folder.is_dir(),
            "{} is not a folder; give -F the folder of another fuzzer's inputs",
            folder.display()
        );
    }
    Ok(())
}

impl Imports {
    /// With `has_peers`, the other instances of the campaign are neighbours as the foreign corpora are.
    pub(crate) fn new(options: &Options, has_peers: bool, taken: BTreeMap<String, usize>) -> Imports {
        let own = has_peers.then(|| (options.out.clone(), options.name.clone()));
        let mut neighbours = Neighbours::new(own, options.foreign.clone(), taken);
        neighbours.target.clone_from(&options.target);
        Imports { neighbours: Lock::new(neighbours), started: Instant::now(), due: AtomicU64::new(0) }
    }

    /// For each other instance, the first number in its queue that has not been run.
    pub(crate) fn taken(&self) -> BTreeMap<String, usize> {
        self.neighbours.lock().taken.clone()
    }

    /// Whether a look is due. If so, no other worker gets one until [`look_again_after`](Self::look_again_after).
    pub(crate) fn claim_look(&self) -> bool {
        let due = self.due.load(Relaxed);
        self.started.elapsed().as_millis() as u64 >= due
            && self.due.compare_exchange(due, u64::MAX, Relaxed, Relaxed).is_ok()
    }

    /// The neighbours' new inputs.
    pub(crate) fn look(&self) -> Vec<Offer> {
        self.neighbours.lock().look()
    }

    pub(crate) fn note_taken(&self, offer: Offer) {
        self.neighbours.lock().note_taken(offer);
    }

    pub(crate) fn look_again_after(&self, pause: Duration) {
        self.due.store((self.started.elapsed() + pause).as_millis() as u64, Relaxed);
    }
}
