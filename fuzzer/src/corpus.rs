//! The inputs that have been kept, and the coverage that they add up to.

use std::collections::VecDeque;
use std::sync::Arc;

use brink_protocol::coverage::CONTEXT_BYTES;
use brink_solver::Random;
use rand::RngExt;
use rustc_hash::FxHashSet;

/// An index into the corpus.
pub(crate) type EntryId = usize;

/// What a run covered that none before it had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Novelty {
    None,
    /// A known edge a new number of times, or a function in a new context.
    Variation,
    Edge,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    /// Its number in the queue on disk.
    pub(crate) number: usize,
    pub(crate) input: Arc<[u8]>,
    /// The fuel that its run spends.
    pub(crate) fuel: u64,
}

/// How havoc has fared with an entry.
struct Yield {
    /// How promising it is. An entry gets work in proportion to this.
    worth: u64,
    work: u64,
}

#[derive(Default)]
pub(crate) struct Corpus {
    entries: Vec<(Entry, Yield)>,
    hashes: FxHashSet<u64>,
    /// The entries that the twin has yet to run: those with a new edge, and the others.
    unsurveyed: [VecDeque<EntryId>; 2],
    seen: Vec<u8>,
    edges: u64,
}

fn hash(input: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, input)
}

impl Corpus {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn edges(&self) -> u64 {
        self.edges
    }

    pub(crate) fn get(&self, id: EntryId) -> Entry {
        self.entries[id].0.clone()
    }

    pub(crate) fn contains(&self, input: &[u8]) -> bool {
        self.hashes.contains(&hash(input))
    }

    /// Notes that a run set `bits` at `index` of the coverage map.
    pub(crate) fn cover(&mut self, index: usize, bits: u8) -> Novelty {
        if index >= self.seen.len() {
            self.seen.resize(index + 1, 0);
        }
        let before = self.seen[index];
        self.seen[index] |= bits;
        if before == 0 && index >= CONTEXT_BYTES {
            self.edges += 1;
            return Novelty::Edge;
        }
        if bits & !before == 0 { Novelty::None } else { Novelty::Variation }
    }

    /// Adds an entry. One that hangs is of use to havoc alone.
    pub(crate) fn add(&mut self, number: usize, input: &[u8], fuel: u64, novelty: Novelty, hangs: bool) {
        let entry = Entry { id: self.len(), number, input: input.into(), fuel };
        self.hashes.insert(hash(input));
        self.unsurveyed[usize::from(novelty != Novelty::Edge)].extend((!hangs).then_some(entry.id));
        self.entries.push((entry, Yield { worth: if novelty == Novelty::Edge { 8 } else { 1 }, work: 0 }));
    }

    /// The next entry for the twin. One without a new edge is given only if `any` will do.
    pub(crate) fn next_unsurveyed(&mut self, any: bool) -> Option<Entry> {
        self.unsurveyed
            .iter_mut()
            .take(1 + usize::from(any))
            .find_map(VecDeque::pop_front)
            .map(|id| self.get(id))
    }

    pub(crate) fn any(&self, rng: &mut Random) -> Entry {
        self.get(rng.random_range(0..self.len()))
    }

    /// The entry that has had least work for its worth, of a few drawn at random. Slow entries thus get fewer runs.
    pub(crate) fn choose(&self, rng: &mut Random) -> Entry {
        const HEAD_START: u64 = 10_000;
        let drawn = (0..8).map(|_| &self.entries[rng.random_range(0..self.len())]);
        drawn
            .min_by_key(|(_, so_far)| (so_far.work + HEAD_START) / so_far.worth)
            .map_or_else(|| self.get(0), |(entry, _)| entry.clone())
    }

    /// Records that havoc spent `work` on an entry, and kept `finds` inputs from it.
    pub(crate) fn credit(&mut self, id: EntryId, work: u64, finds: u64) {
        let so_far = &mut self.entries[id].1;
        so_far.work += work;
        so_far.worth = (so_far.worth + finds).min(32);
    }
}
