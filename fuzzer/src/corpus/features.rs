//! What an entry is kept for, and how many entries have each such thing.

use brink_executor::SiteId;
use brink_protocol::coverage::CONTEXT_BYTES;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::EntryId;
use crate::tuning::{COMMON_FEATURE, EDGE_WEIGHT, WORD_WEIGHT};

/// Something that a run on an entry shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Feature {
    /// The edge at this index of the coverage map.
    Edge(u32),
    /// An edge's bucket of hit counts, or a function's calling context. The number is that of its bit in the map of what
    /// has been seen.
    Bit(u32),
    /// A guard that had not fired when the entry was profiled.
    OpenGuard(SiteId),
    /// The solver's latest step towards this guard.
    Approach(SiteId),
    /// A word of one of the program's tables, by its hash.
    Word(u32),
    /// A new finding, or a solved branch that coverage does not show. The number is a hash of the input.
    Outcome(u32),
    /// Text that has been repaired, or records that have been joined. The number is a hash of the input.
    Assembly(u32),
}

impl Feature {
    /// The features of a run that has these `hits` in the coverage map.
    pub(crate) fn of_hits(hits: &[(usize, u8)]) -> Vec<Feature> {
        let mut features = Vec::with_capacity(2 * hits.len());
        for &(index, bits) in hits {
            if index >= CONTEXT_BYTES {
                features.push(Feature::Edge(index as u32));
            }
            features.extend(
                (0..8).filter(|bit| bits >> bit & 1 == 1).map(|bit| Feature::Bit(8 * index as u32 + bit)),
            );
        }
        features
    }

    pub(crate) fn is_edge(self) -> bool {
        matches!(self, Feature::Edge(_))
    }

    fn weight(self) -> f32 {
        match self {
            Feature::Edge(_) | Feature::Assembly(_) => EDGE_WEIGHT,
            Feature::Word(_) => WORD_WEIGHT,
            Feature::Bit(_) | Feature::OpenGuard(_) | Feature::Approach(_) | Feature::Outcome(_) => 1.0,
        }
    }
}

/// The entries that have one feature.
#[derive(Clone, Copy, Default)]
pub(super) struct Holders {
    /// Their number, up to [`COMMON_FEATURE`].
    count: u8,
    /// The cheapest of them. An open guard has none, since reaching it is no reason to keep an input.
    pub(super) best: Option<u32>,
}

impl Holders {
    /// Counts one more. Gives whether the feature is still rare, so that the entry must list it.
    pub(super) fn count_one(&mut self) -> bool {
        self.count = COMMON_FEATURE.min(self.count + 1);
        self.count < COMMON_FEATURE
    }
}

#[derive(Clone, Default)]
pub(super) struct FeatureTable(FxHashMap<Feature, Holders>);

impl FeatureTable {
    pub(super) fn holders(&mut self, feature: Feature) -> &mut Holders {
        self.0.entry(feature).or_default()
    }

    pub(super) fn is_best(&self, feature: Feature, id: EntryId) -> bool {
        self.0.get(&feature).is_some_and(|holders| holders.best == Some(id as u32))
    }

    /// Takes back the counts of an entry that has listed `features`.
    pub(super) fn release(&mut self, features: &[Feature]) {
        for &feature in features {
            let Holders { count, .. } = self.holders(feature);
            *count -= u8::from((1..COMMON_FEATURE).contains(count));
        }
    }

    /// The sum of the weights of `features`, each divided among its holders. Common ones count for nothing.
    pub(super) fn rarity(&self, features: &[Feature]) -> f32 {
        let share = |feature: &Feature| {
            let count = self.0.get(feature)?.count;
            (1..COMMON_FEATURE).contains(&count).then(|| feature.weight() / f32::from(count))
        };
        features.iter().filter_map(share).sum()
    }

    /// Each feature that has a best entry, with that entry and whether the feature is common.
    pub(super) fn bests(&self) -> impl Iterator<Item = (Feature, EntryId, bool)> {
        self.0
            .iter()
            .filter_map(|(&feature, it)| Some((feature, it.best? as EntryId, it.count >= COMMON_FEATURE)))
    }

    /// The reverse of one item of [`bests`](Self::bests).
    pub(super) fn restore_best(&mut self, feature: Feature, id: EntryId, is_common: bool) {
        let holders = self.holders(feature);
        holders.best = Some(id as u32);
        holders.count = if is_common { COMMON_FEATURE } else { holders.count };
    }
}
