//! The inputs that have been kept, what each is kept for, and whose turn of havoc is next.
//!
//! Each entry has [features](Feature), and each feature has a best entry: the cheapest that has it. An entry is worth more
//! the rarer its features are and the more it has brought. One that is best for nothing rests.

mod backlog;
mod entry;
mod features;
mod saved;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use brink_executor::{Probed, SiteId};
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_scheduler::{Level, Sampler};
use brink_solver::Random;
use rand::RngExt;
use rustc_hash::FxHashSet;

use self::backlog::Backlog;
pub(crate) use self::entry::{Addition, Cost, Entry, EntryId, Health, Kept, Parent, Reason};
pub(crate) use self::features::Feature;
use self::features::FeatureTable;
pub(crate) use self::saved::{Place, SavedCorpus};
use crate::tuning::{
    DONOR_DRAWS, LEAST_TRIMMED_LEN, LEAST_TRIMMED_WORTH, LEAST_WORTH, MOST_FINDS, MOST_RESIDENT_BYTES,
    MOST_REVALUATIONS, MOST_WORTH, RARITY_POWER, RESTING_PART,
};

/// What a run covered that none before it had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Novelty {
    None,
    /// A known edge a new number of times, or a function in a new context.
    Variation,
    Edge,
}

/// How slow a run is whose `cost` is this much fuel or this many microseconds, in steps of four times.
pub(crate) fn slowness(cost: u64) -> u32 {
    (cost / 64 + 1).ilog2() / 2
}

pub(crate) fn hash(input: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, input)
}

/// What is known of an entry that outlasts a start.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Standing {
    hash: u64,
    len: usize,
    health: Health,
    /// Its features that were rare when it was added.
    features: Arc<[Feature]>,
    /// The work that havoc has spent on it, and the inputs that this has brought.
    work: u64,
    finds: u32,
    may_be_trimmed: bool,
}

struct Record {
    kept: Kept,
    standing: Standing,
    is_set_aside: bool,
    is_traced: bool,
    /// Its options end the run before the work.
    is_dead_end: bool,
    /// The number of features for which it is the best entry.
    owned: u32,
    worth: f32,
    /// The size of the corpus when that was worked out.
    valued_at: usize,
}

impl Record {
    /// What makes one entry better than another for a feature. The clock has no part in it, since it is noisy.
    fn burden(&self) -> (bool, u128) {
        let (Standing { len, health, .. }, fuel) = (&self.standing, self.kept.entry.cost.fuel);
        (*health != Health::Sound, (u128::from(fuel) + 8) * (*len as u128 + 32))
    }
}

#[derive(Default)]
pub(crate) struct Corpus {
    records: Vec<Record>,
    table: FeatureTable,
    sampler: Sampler<EntryId>,
    pub(crate) backlog: Backlog,
    /// The size of the inputs that are held in memory.
    resident: usize,
    hashes: FxHashSet<u64>,
    seen: Vec<u8>,
    edges: u64,
}

impl Corpus {
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn edges(&self) -> u64 {
        self.edges
    }

    pub(crate) fn get(&self, id: EntryId) -> Kept {
        self.records[id].kept.clone()
    }

    pub(crate) fn set_probed(&mut self, id: EntryId, probed: Arc<[Probed]>) {
        self.records[id].kept.entry.probed = Some(probed);
    }

    /// Holds the `input` of the entry `id` in memory from now on, if there is room.
    pub(crate) fn offer_input(&mut self, id: EntryId, input: &Arc<[u8]>) {
        let kept = &mut self.records[id].kept;
        if kept.unread.is_some() && self.resident + input.len() <= MOST_RESIDENT_BYTES {
            self.resident += input.len();
            (kept.entry.parent.input, kept.unread) = (input.clone(), None);
        }
    }

    pub(crate) fn contains(&self, hash: u64) -> bool {
        self.hashes.contains(&hash)
    }

    /// The entry whose input has this [`hash`], if it is among the latest.
    pub(crate) fn find(&self, hash: u64) -> Option<EntryId> {
        (0..self.len()).rev().take(1024).find(|&id| self.records[id].standing.hash == hash)
    }

    /// Gives whether the input with this [`hash`] is new. The caller is then the one to store and add it.
    pub(crate) fn claim(&mut self, hash: u64) -> bool {
        self.hashes.insert(hash)
    }

    /// Whether no finished run has taken the edge at `index` of the coverage map.
    pub(crate) fn lacks_edge(&self, index: usize) -> bool {
        index >= CONTEXT_BYTES && self.seen.get(index).is_none_or(|&bits| bits == 0)
    }

    /// For each index of the coverage map, the bits that finished runs have set.
    pub(crate) fn seen(&self) -> &[u8] {
        &self.seen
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

    /// Appends an entry that has no features yet, and is not yet in the sampler.
    fn push(&mut self, place: Place, cost: Cost, standing: Standing) -> EntryId {
        let (id, Place { number, path, aims, is_seed }) = (self.len(), place);
        let parent = Parent { number, input: Arc::default(), cost, aims };
        let kept = Kept { entry: Entry { id, is_seed, probed: None, parent }, unread: Some(path.into()) };
        let (is_set_aside, is_traced, is_dead_end, owned, worth, valued_at) = Default::default();
        self.records.push(Record {
            kept,
            standing,
            is_set_aside,
            is_traced,
            is_dead_end,
            owned,
            worth,
            valued_at,
        });
        id
    }

    pub(crate) fn add(&mut self, addition: Addition<'_>) -> EntryId {
        let Addition { number, path, input, hash, cost, health, aims, reason, mut features, is_seed, .. } =
            addition;
        let (len, may_be_trimmed) = (input.len(), health == Health::Sound && reason.feature(hash).is_none());
        let mut standing =
            Standing { hash, len, health, features: Arc::default(), work: 0, finds: 0, may_be_trimmed };
        let (mut is_promising, mut is_traced) = (addition.has_new_edge || reason.needs_trace(), false);
        let replaced = if let Reason::Trim(original) = reason { Some(original) } else { None };
        if let Some(original) = replaced.map(|id| &mut self.records[id]) {
            self.table.release(&std::mem::take(&mut original.standing.features));
            (standing.work, standing.finds) =
                (original.standing.work, std::mem::take(&mut original.standing.finds));
            standing.may_be_trimmed = false;
            is_traced = std::mem::replace(&mut original.is_traced, true);
            is_promising |= !is_traced;
        }
        let id = self.push(Place { number, path, aims, is_seed }, cost, standing);
        self.records[id].is_set_aside = addition.is_set_aside;
        self.offer_input(id, &input.into());
        features.extend(reason.feature(hash));
        self.hold(id, features, replaced);
        replaced.into_iter().chain([id]).for_each(|id| self.revalue(id));
        self.records[id].is_traced = is_traced;
        self.await_stages(id, is_promising);
        id
    }

    fn await_stages(&mut self, id: EntryId, is_promising: bool) {
        let Record { kept, standing, .. } = &self.records[id];
        if standing.health != Health::Crawls {
            self.backlog.trace(id, kept.entry.cost.time, is_promising);
            self.backlog.unprofiled.push_back(id);
            if is_promising {
                self.backlog.unprobed.push_back(id);
            }
        }
    }

    /// Gives the new entry `id` its `features`. It becomes the best for those where it beats the best so far, or has
    /// `replaced` that.
    fn hold(&mut self, id: EntryId, mut features: Vec<Feature>, replaced: Option<EntryId>) {
        let (burden, mut retired) = (self.records[id].burden(), Vec::new());
        features.retain(|&feature| {
            let holders = self.table.holders(feature);
            let rival = holders.best.map(|best| best as EntryId);
            let is_beaten = |rival: EntryId| {
                Some(rival) == replaced
                    || matches!(feature, Feature::Approach(_))
                    || burden < self.records[rival].burden()
            };
            if rival.is_none_or(is_beaten) {
                holders.best = Some(id as u32);
                self.records[id].owned += 1;
                if let Some(rival) = rival {
                    self.records[rival].owned -= 1;
                    if self.records[rival].owned == 0 {
                        retired.push(rival);
                    }
                }
            }
            holders.count_one()
        });
        self.records[id].standing.features = features.into();
        retired.into_iter().for_each(|rival| self.revalue(rival));
    }

    /// Notes the guards that a run on the entry `id` reaches, and that have yet to fire.
    pub(crate) fn note_open_guards(&mut self, id: EntryId, sites: impl Iterator<Item = SiteId>) {
        let rare =
            Vec::from_iter(sites.map(Feature::OpenGuard).filter(|&it| self.table.holders(it).count_one()));
        if !rare.is_empty() {
            let features = &mut self.records[id].standing.features;
            *features = [features, &rare[..]].concat().into();
            self.revalue(id);
        }
    }

    /// Has the entry `id` rest, since its options end the run before the work.
    pub(crate) fn note_dead_end(&mut self, id: EntryId) {
        self.records[id].is_dead_end = true;
        self.revalue(id);
    }

    fn revalue(&mut self, id: EntryId) {
        let (len, record) = (self.records.len(), &mut self.records[id]);
        let for_rarity = LEAST_WORTH + self.table.rarity(&record.standing.features).powf(RARITY_POWER);
        let (worth, rests) =
            if record.is_dead_end { (LEAST_WORTH, true) } else { (for_rarity, record.owned == 0) };
        record.worth = worth.min(MOST_WORTH) * if rests { RESTING_PART } else { 1.0 };
        record.valued_at = len;
        self.place(id);
    }

    /// Moves the entry `id` to its place in the sampler.
    fn place(&mut self, id: EntryId) {
        let Record { kept, standing, worth, .. } = &self.records[id];
        self.sampler
            .set(id, Level::after(standing.work, kept.entry.cost.of_turn(), worth + standing.finds as f32));
    }

    /// The entry that has had least work for its worth. Features become commoner as the corpus grows, so a worth is
    /// worked out again before it wins a turn.
    fn first(&mut self) -> EntryId {
        let first = |corpus: &Corpus| corpus.sampler.first().map_or(0, |(_, id)| id);
        for _ in 0..MOST_REVALUATIONS {
            let id = first(self);
            if self.records[id].valued_at >= self.len() - self.len() / 16 {
                break;
            }
            self.revalue(id);
        }
        first(self)
    }

    /// The entry for the next turn of havoc. It counts as having had that turn until it is [credited](Self::credit), so
    /// that other workers take others.
    pub(crate) fn choose(&mut self) -> Kept {
        let id = self.first();
        let record = &mut self.records[id];
        record.standing.work += record.kept.entry.cost.of_turn();
        self.place(id);
        self.get(id)
    }

    /// Records that a turn on the entry `id` has taken `work`, and has kept `finds` inputs.
    pub(crate) fn credit(&mut self, id: EntryId, work: u64, finds: u64) {
        let Record { kept, standing, .. } = &mut self.records[id];
        standing.work = standing.work.saturating_sub(kept.entry.cost.of_turn()) + work;
        standing.finds = (u64::from(standing.finds) + finds).min(MOST_FINDS) as u32;
        self.place(id);
    }

    /// An entry to splice from. One with rare features is likelier.
    pub(crate) fn donor(&self, rng: &mut Random) -> Kept {
        let drawn = (0..rng.random_range(1..=DONOR_DRAWS)).map(|_| rng.random_range(0..self.len()));
        self.get(drawn.max_by(|&a, &b| self.records[a].worth.total_cmp(&self.records[b].worth)).unwrap_or(0))
    }

    /// The entry whose turn of havoc is next, if it is to be trimmed first.
    pub(crate) fn next_untrimmed(&mut self) -> Option<Kept> {
        let id = self.first();
        let Record { standing, worth, .. } = &mut self.records[id];
        let is_due = standing.len >= LEAST_TRIMMED_LEN && *worth >= LEAST_TRIMMED_WORTH;
        (is_due && std::mem::take(&mut standing.may_be_trimmed)).then(|| self.get(id))
    }

    /// Those of `features` that a shorter input must keep to take the place of the entry `id`: all its edges, and all
    /// for which it is the best.
    pub(crate) fn essential(&self, id: EntryId, mut features: Vec<Feature>) -> Vec<Feature> {
        features.retain(|&feature| feature.is_edge() || self.table.is_best(feature, id));
        features
    }

    /// The next entry that has no taint trace yet. One that promises little is given only if `any` will do, and only
    /// while it is still the best for something.
    pub(crate) fn next_untraced(&mut self, any: bool) -> Option<EntryId> {
        loop {
            let (id, is_promising) = self.backlog.next_untraced(any)?;
            let record = &mut self.records[id];
            let is_wanted = is_promising || record.owned > 0 || record.kept.entry.is_seed;
            if is_wanted && !std::mem::replace(&mut record.is_traced, true) {
                return Some(id);
            }
        }
    }

    /// How soon the entry `id` is to be grown, if at all: a seed first, and then by its worth for its length. It must be the
    /// best for some feature, and have at most `longest` bytes.
    pub(crate) fn promise_of_growth(&self, id: EntryId, longest: usize) -> Option<u32> {
        let Record { kept, standing, owned, worth, .. } = &self.records[id];
        let promise = if kept.entry.is_seed {
            u32::MAX
        } else {
            (1000.0 * worth / (standing.len as f32 + 64.0).sqrt()) as u32
        };
        ((kept.entry.is_seed || *owned > 0) && standing.len <= longest).then_some(promise)
    }

    /// The next entry whose accuracy no worker has judged.
    pub(crate) fn next_unjudged(&mut self) -> Option<EntryId> {
        let id = self.backlog.judged;
        self.backlog.judged = self.len().min(id + 1);
        (id < self.len()).then_some(id)
    }
}
