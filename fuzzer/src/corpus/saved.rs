//! The corpus as the index stores it, so that a resume need not run the queue.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Corpus, Cost, Feature, Standing};
use crate::origin::Aims;

/// An entry's file, and what its name tells.
pub(crate) struct Place {
    pub(crate) number: usize,
    pub(crate) path: PathBuf,
    pub(crate) aims: Aims,
    pub(crate) is_seed: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedCorpus {
    /// Each entry by its number in the queue.
    entries: Vec<(usize, Cost, Standing)>,
    /// Each feature, the number of its best entry, and whether it is common.
    bests: Vec<(Feature, usize, bool)>,
}

impl Corpus {
    pub(crate) fn save(&self) -> SavedCorpus {
        let number =
            |id: usize| Some(&self.records[id]).filter(|it| !it.is_set_aside).map(|it| it.kept.entry.number);
        let entries = self.records.iter().filter(|record| !record.is_set_aside);
        SavedCorpus {
            entries: entries
                .map(|it| (it.kept.entry.number, it.kept.entry.cost, it.standing.clone()))
                .collect(),
            bests: self
                .table
                .bests()
                .filter_map(|(it, id, is_common)| Some((it, number(id)?, is_common)))
                .collect(),
        }
    }

    /// Adds those of the files in the `queue` that have been `saved`. Gives the others, which must be run.
    pub(crate) fn restore(&mut self, saved: SavedCorpus, queue: Vec<Place>) -> Vec<Place> {
        let mut known =
            FxHashMap::from_iter(saved.entries.into_iter().map(|(number, cost, it)| (number, (cost, it))));
        let (mut ids, mut unknown) = (FxHashMap::default(), Vec::new());
        for place in queue {
            let Some((cost, mut standing)) = known.remove(&place.number) else {
                unknown.push(place);
                continue;
            };
            // The profiles are taken again, and tell which guards are still open.
            let lasts = |feature: &Feature| !matches!(feature, Feature::OpenGuard(_));
            standing.features = standing.features.iter().copied().filter(lasts).collect();
            for &feature in standing.features.iter() {
                self.table.holders(feature).count_one();
            }
            self.hashes.insert(standing.hash);
            ids.insert(place.number, self.push(place, cost, standing));
        }
        let mut is_promising = vec![false; self.len()];
        for (feature, number, is_common) in saved.bests {
            let Some(&id) = ids.get(&number) else { continue };
            self.table.restore_best(feature, id, is_common);
            self.records[id].owned += 1;
            is_promising[id] |= !matches!(feature, Feature::Bit(_) | Feature::Outcome(_));
            if let Feature::Bit(bit) = feature {
                self.cover(bit as usize / 8, 1 << (bit % 8));
            }
        }
        for (id, is_promising) in is_promising.into_iter().enumerate() {
            self.revalue(id);
            self.await_stages(id, is_promising);
        }
        unknown
    }
}
