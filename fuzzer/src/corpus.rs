//! The inputs that have been kept, and the coverage that they add up to.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brink_campaign::Input;
use brink_executor::{InputLayout, Probed};
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_solver::Random;
use rand::RngExt;
use rustc_hash::FxHashSet;

use crate::origin::Aims;
use crate::tuning::{
    HAVOC_RUNS, HEAD_START, MOST_RESIDENT_BYTES, MOST_WORTH, NEW_EDGE_WORTH, TOURNAMENT_SIZE,
};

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

/// An input of the corpus. As [`Kept`], it may still have to be read.
#[derive(Clone)]
pub(crate) struct Entry<Input = Arc<[u8]>> {
    pub(crate) id: EntryId,
    /// The entry's number in the queue on disk.
    pub(crate) number: usize,
    pub(crate) input: Input,
    /// The fuel that a run on the input spends.
    pub(crate) fuel: u64,
    /// About how many microseconds that run takes. Fuel misses the time in plain code and in the kernel.
    pub(crate) time: u64,
    pub(crate) aims: Aims,
    /// What probing has added to the entry's taint trace.
    pub(crate) probed: Option<Arc<[Probed]>>,
}

pub(crate) type Kept = Entry<Result<Arc<[u8]>, Arc<Path>>>;

impl<Input> Entry<Input> {
    /// The work that the entry counts as having had after its next turn of havoc, if it has had `so_far`.
    pub(crate) fn work_after_turn(&self, so_far: u64) -> u64 {
        so_far + HEAD_START + self.time * HAVOC_RUNS as u64
    }
}

impl Kept {
    /// The entry with its input. One whose file has been taken away is empty.
    pub(crate) fn load(self, layout: InputLayout) -> Entry {
        let Entry { id, number, input, fuel, time, aims, probed } = self;
        let input = input.unwrap_or_else(|path| layout.join(&Input::read(&path).unwrap_or_default()).into());
        Entry { id, number, input, fuel, time, aims, probed }
    }
}

/// An input that has been stored in the queue.
pub(crate) struct Addition<'a> {
    pub(crate) number: usize,
    pub(crate) path: PathBuf,
    pub(crate) input: &'a [u8],
    pub(crate) fuel: u64,
    pub(crate) time: u64,
    pub(crate) novelty: Novelty,
    /// An input that hangs, or is very slow, is of use to havoc alone.
    pub(crate) hangs: bool,
    pub(crate) aims: Aims,
}

/// How havoc has fared with an entry.
struct Yield {
    /// How promising the entry is. An entry gets work in proportion to this.
    worth: u64,
    work: u64,
}

/// How slow a run is whose `cost` is this much fuel or this many microseconds, in steps of four times.
pub(crate) fn slowness(cost: u64) -> u32 {
    (cost / 64 + 1).ilog2() / 2
}

/// Entries by their [`slowness`], and then by age. One slow trace takes the time of hundreds of others.
type QuickFirst = BTreeSet<(u32, EntryId)>;

#[derive(Default)]
pub(crate) struct Corpus {
    entries: Vec<(Kept, Yield)>,
    /// The size of the inputs that are held in memory.
    resident: usize,
    hashes: FxHashSet<u64>,
    /// The entries with a new edge that have no taint trace yet.
    untraced_edges: QuickFirst,
    /// The other entries that have none.
    untraced_variations: QuickFirst,
    /// The entries with a new edge that have not been probed.
    unprobed: VecDeque<EntryId>,
    /// The entries that have no guard profile yet.
    unprofiled: VecDeque<EntryId>,
    seen: Vec<u8>,
    edges: u64,
}

pub(crate) fn hash(input: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, input)
}

impl Corpus {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn edges(&self) -> u64 {
        self.edges
    }

    pub(crate) fn get(&self, id: EntryId) -> Kept {
        self.entries[id].0.clone()
    }

    pub(crate) fn next_unprobed(&mut self) -> Option<EntryId> {
        self.unprobed.pop_front()
    }

    pub(crate) fn set_probed(&mut self, id: EntryId, probed: Arc<[Probed]>) {
        self.entries[id].0.probed = Some(probed);
    }

    pub(crate) fn contains(&self, hash: u64) -> bool {
        self.hashes.contains(&hash)
    }

    /// Gives whether the input with this [`hash`] is new. The caller is then the one to store and add it.
    pub(crate) fn claim(&mut self, hash: u64) -> bool {
        self.hashes.insert(hash)
    }

    /// Whether no finished run has taken the edge at `index` of the coverage map.
    pub(crate) fn lacks_edge(&self, index: usize) -> bool {
        index >= CONTEXT_BYTES && self.seen.get(index).is_none_or(|&bits| bits == 0)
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

    pub(crate) fn add(
        &mut self,
        Addition { number, path, input, fuel, time, novelty, hangs, aims }: Addition<'_>,
    ) {
        let fits = self.resident + input.len() <= MOST_RESIDENT_BYTES;
        self.resident += if fits { input.len() } else { 0 };
        let entry = Entry {
            id: self.len(),
            number,
            input: if fits { Ok(input.into()) } else { Err(path.into()) },
            fuel,
            time,
            aims,
            probed: None,
        };
        if !hangs {
            self.unprobed.extend((novelty == Novelty::Edge).then_some(entry.id));
            let untraced = if novelty == Novelty::Edge {
                &mut self.untraced_edges
            } else {
                &mut self.untraced_variations
            };
            untraced.insert((slowness(time), entry.id));
            self.unprofiled.push_back(entry.id);
        }
        self.entries.push((
            entry,
            Yield { worth: if novelty == Novelty::Edge { NEW_EDGE_WORTH } else { 1 }, work: 0 },
        ));
    }

    /// The next entry that has no guard profile yet.
    pub(crate) fn next_unprofiled(&mut self) -> Option<EntryId> {
        self.unprofiled.pop_front()
    }

    /// The next entry that has no taint trace yet. One without a new edge is given only if `any` will do.
    pub(crate) fn next_untraced(&mut self, any: bool) -> Option<EntryId> {
        let next =
            self.untraced_edges.pop_first().or_else(|| any.then(|| self.untraced_variations.pop_first())?);
        next.map(|(_, id)| id)
    }

    pub(crate) fn any(&self, rng: &mut Random) -> Kept {
        self.get(rng.random_range(0..self.len()))
    }

    /// Of a few entries drawn at random, the one that will have had least work for its worth after a turn. Slow entries
    /// thus get fewer runs, and get them later.
    pub(crate) fn choose(&self, rng: &mut Random) -> Kept {
        let drawn = (0..TOURNAMENT_SIZE).map(|_| &self.entries[rng.random_range(0..self.len())]);
        drawn
            .min_by_key(|(entry, so_far)| entry.work_after_turn(so_far.work) / so_far.worth)
            .map_or_else(|| self.get(0), |(entry, _)| entry.clone())
    }

    /// Records that havoc spent `work` on an entry, and kept `finds` inputs from it.
    pub(crate) fn credit(&mut self, id: EntryId, work: u64, finds: u64) {
        let so_far = &mut self.entries[id].1;
        so_far.work += work;
        so_far.worth = (so_far.worth + finds).min(MOST_WORTH);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_beyond_the_budget_are_read_from_the_queue() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"on disk").unwrap();
        let mut corpus = Corpus { resident: MOST_RESIDENT_BYTES - 10, ..Corpus::default() };
        for (number, input) in [&b"in memory"[..], b"too long"].into_iter().enumerate() {
            let path = file.path().into();
            corpus.add(Addition {
                number,
                path,
                input,
                fuel: 0,
                time: 0,
                novelty: Novelty::Edge,
                hangs: false,
                aims: None,
            });
        }
        assert_eq!(
            [0, 1].map(|id| corpus.get(id).load(InputLayout::default()).input.to_vec()),
            [&b"in memory"[..], b"on disk"]
        );
    }
}
