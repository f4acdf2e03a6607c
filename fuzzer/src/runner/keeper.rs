//! Which inputs are worth keeping, and keeping them under a name that tells where they came from.

use anyhow::Result;
use brink_protocol::coverage::CONTEXT_BYTES;

use crate::corpus::{self, Addition, Entry, Novelty};
use crate::origin::{self, Aims, Source};
use crate::queue::Queue;

/// Why an input is worth keeping.
#[derive(Clone, Copy)]
pub(super) struct Merit {
    pub(super) novelty: Novelty,
    /// The guard that the input is kept for, if it is kept for nothing else.
    pub(super) guard: Option<u32>,
}

impl From<Novelty> for Merit {
    fn from(novelty: Novelty) -> Merit {
        Merit { novelty, guard: None }
    }
}

/// What a run has cost: its fuel, and its microseconds.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) fuel: u64,
    pub(super) time: u64,
}

pub(super) struct Keeper<'s> {
    queue: Queue<'s>,
    /// A function in a new calling context counts as coverage.
    counts_contexts: bool,
    /// Where the inputs that are being run came from.
    pub(super) source: Source,
    /// The guards that their parent descends from attempts on.
    aims: Aims,
    /// The guard that they are aimed at.
    pub(super) aim: Option<u32>,
    /// A harness has rejected the input of the last run. It may lead to others, and so is kept apart from the queue.
    pub(super) is_rejected: bool,
    /// The number of inputs that this worker has kept.
    pub(super) finds: u64,
}

impl<'s> Keeper<'s> {
    pub(super) fn new(queue: Queue<'s>, counts_contexts: bool) -> Keeper<'s> {
        Keeper {
            queue,
            counts_contexts,
            source: Source::Mutant(0, ""),
            aims: None,
            aim: None,
            is_rejected: false,
            finds: 0,
        }
    }

    /// Notes where the next inputs come from.
    pub(super) fn begin(&mut self, source: Source, aims: Aims) {
        (self.source, self.aims, self.aim) = (source, aims, None);
    }

    /// The number of the entry that those inputs are, or descend from.
    pub(super) fn parent(&self) -> usize {
        if let Source::Mutant(parent, _) | Source::Queue(parent, _) = self.source { parent } else { 0 }
    }

    /// `input` as a parent for mutants, which are then named as those of its own parent.
    pub(super) fn unkept(&self, input: &[u8], Cost { fuel, time }: Cost) -> Entry {
        let aims = origin::with_aim(self.aim, self.aims.clone());
        Entry { id: 0, number: self.parent(), input: input.into(), fuel, time, aims, probed: None }
    }

    pub(super) fn has(&self, input: &[u8]) -> bool {
        let hash = corpus::hash(input);
        self.queue.corpus.lock().contains(hash)
    }

    /// Adds what a finished run has covered that is `new` to its worker, and gives how new that is to the campaign.
    pub(super) fn cover(&self, mut new: Vec<(usize, u8)>) -> Novelty {
        new.retain(|&(index, _)| index >= CONTEXT_BYTES || self.counts_contexts);
        if new.is_empty() {
            return Novelty::None;
        }
        let mut corpus = self.queue.corpus.lock();
        new.into_iter().map(|(index, bits)| corpus.cover(index, bits)).fold(Novelty::None, Ord::max)
    }

    /// How new the `edges` of a crashing run are. The code before a crash may be reached in no other way yet.
    pub(super) fn novelty_of_crash(&self, edges: &[usize]) -> Novelty {
        let corpus = self.queue.corpus.lock();
        if edges.iter().any(|&edge| corpus.lacks_edge(edge)) { Novelty::Edge } else { Novelty::None }
    }

    /// Stores `input` in the queue, if it is not there, and adds it to the corpus. A run on it has a cost, or `hangs`.
    pub(super) fn keep(
        &mut self,
        input: &[u8],
        Merit { novelty, guard }: Merit,
        Cost { fuel, time }: Cost,
        hangs: bool,
    ) -> Result<()> {
        let (hash, aim) = (corpus::hash(input), self.aim.or(guard));
        if !self.queue.corpus.lock().claim(hash) {
            return Ok(());
        }
        let (number, path) = match &self.source {
            Source::Queue(number, path) => (*number, path.clone()),
            Source::Mutant(parent, _) if self.is_rejected => {
                (*parent, self.queue.instance.lock().set_aside(&self.queue.layout.split(input), hash)?)
            }
            source => self.queue.store(input, &source.name(aim, novelty == Novelty::Edge))?,
        };
        let aims = origin::with_aim(aim, self.aims.clone());
        self.queue.add(Addition { number, path, input, fuel, time, novelty, hangs, aims });
        self.finds += 1;
        Ok(())
    }
}
