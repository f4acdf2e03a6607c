//! Whose turn of havoc is next. The one that has had least work for its worth goes first, so whatever is new catches up at
//! once, however many others there are.

use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The work that anything counts as having had from the start, so that its worth matters before its first turn.
const HEAD_START: u64 = 10_000;

/// The work that something has had, divided by its worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(pub u64);

impl Level {
    /// The level after a further `turn` of something that has had `work`. Slow inputs thus get fewer turns, and later.
    pub fn after(work: u64, turn: u64, worth: f32) -> Level {
        Level((work.saturating_add(turn).saturating_add(HEAD_START) as f64 / f64::from(worth)) as u64)
    }
}

/// Keys in the order of their levels.
pub struct Sampler<K> {
    order: BTreeSet<(Level, K)>,
    levels: FxHashMap<K, Level>,
}

impl<K> Default for Sampler<K> {
    fn default() -> Self {
        Sampler { order: BTreeSet::new(), levels: FxHashMap::default() }
    }
}

impl<K: Copy + Ord + Hash> Sampler<K> {
    /// Adds `key`, or moves it.
    pub fn set(&mut self, key: K, level: Level) {
        if let Some(old) = self.levels.insert(key, level) {
            self.order.remove(&(old, key));
        }
        self.order.insert((level, key));
    }

    /// Takes `key` out.
    pub fn remove(&mut self, key: K) {
        if let Some(old) = self.levels.remove(&key) {
            self.order.remove(&(old, key));
        }
    }

    /// The key whose turn it is.
    pub fn first(&self) -> Option<(Level, K)> {
        self.order.first().copied()
    }

    /// The key whose turn is furthest off.
    pub fn last(&self) -> Option<(Level, K)> {
        self.order.last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_follows_worth_and_a_newcomer_goes_first_among_thousands() {
        let (mut sampler, mut work) = (Sampler::default(), vec![0; 5001]);
        let level = |key: usize, work| Level::after(work, 5000, if key == 0 { 10.0 } else { 1.0 });
        (0..5000).for_each(|key| sampler.set(key, level(key, 0)));
        for _ in 0..100_000 {
            let (_, key) = sampler.first().unwrap();
            work[key] += 5000;
            sampler.set(key, level(key, work[key]));
        }
        assert!((10..13).contains(&(work[0] / work[1])), "{} and {}", work[0], work[1]);
        sampler.set(5000, level(5000, 0));
        assert_eq!(sampler.first().unwrap().1, 5000);
    }
}
