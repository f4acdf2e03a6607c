//! One worker's least accurate inputs, from which it climbs to worse ones.

use brink_scheduler::{Level, Sampler};
use rustc_hash::FxHashMap;

use crate::suspects::Suspect;
use crate::tuning::{CLIMBED_INPUTS, CLIMBING_STEPS};

pub(crate) type FootholdId = u64;

struct Foothold {
    suspect: Suspect,
    error: f64,
    /// How many changes to it have failed to make the error greater.
    failures: u64,
}

#[derive(Default)]
pub(crate) struct Footholds {
    all: FxHashMap<FootholdId, Foothold>,
    turns: Sampler<FootholdId>,
    next_id: FootholdId,
}

impl Footholds {
    /// The one that has failed least.
    pub(crate) fn choose(&self) -> Option<(FootholdId, &Suspect)> {
        self.turns.first().map(|(_, id)| (id, &self.all[&id].suspect))
    }

    fn take(&mut self, id: FootholdId) -> Option<Foothold> {
        self.turns.remove(id);
        self.all.remove(&id)
    }

    /// Notes that `suspect` has this relative `error`. It may be a change to the foothold `from`.
    pub(crate) fn note(&mut self, suspect: &Suspect, error: f64, from: Option<FootholdId>) {
        let foothold = match from.and_then(|id| self.take(id)) {
            Some(old) if error <= old.error => Foothold { failures: old.failures + 1, ..old },
            old => {
                Foothold { suspect: suspect.clone(), error, failures: old.map_or(0, |old| old.failures / 2) }
            }
        };
        if foothold.failures < CLIMBING_STEPS && foothold.error > 0.0 && foothold.error < 1.0 {
            self.turns.set(self.next_id, Level(foothold.failures));
            self.all.insert(self.next_id, foothold);
            self.next_id += 1;
        }
        let most_accurate = self.all.iter().min_by(|(_, a), (_, b)| a.error.total_cmp(&b.error));
        if let Some((&id, _)) = most_accurate.filter(|_| self.all.len() > CLIMBED_INPUTS) {
            self.take(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_accurate_inputs_take_turns_until_they_have_failed_too_often() {
        let (mut footholds, mut turns) = (Footholds::default(), [0; 20]);
        for parent in 1..20 {
            footholds.note(&Suspect { input: [].into(), parent }, parent as f64 / 100.0, None);
        }
        while let Some((id, suspect)) = footholds.choose().map(|(id, suspect)| (id, suspect.clone())) {
            turns[suspect.parent] += 1;
            footholds.note(&suspect, 0.0, Some(id));
        }
        let (dropped, kept) = turns.split_at(20 - CLIMBED_INPUTS);
        assert!(
            dropped.iter().all(|&it| it == 0) && kept.iter().all(|&it| it == CLIMBING_STEPS),
            "{turns:?}"
        );
    }
}
