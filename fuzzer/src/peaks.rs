//! For each signed sum and product that has not overflowed, the input on which its result has been largest.

use brink_executor::GuardId;
use brink_protocol::guard::peak::LEAST_HEIGHT;
use brink_solver::Random;
use rand::RngExt;
use rustc_hash::FxHashMap;

use crate::corpus::Entry;
use crate::tuning::{
    BITS_PER_PEAK_WORTH, MOST_PEAK_BYTES, STALE_PEAK_PARTS, TOURNAMENT_SIZE, TURNS_PER_STALE_PEAK,
};

struct Peak {
    guard: GuardId,
    height: u32,
    /// The input, with the number and the aims of the entry that it descends from.
    start: Entry,
    /// The work that havoc has spent on it since it last rose.
    work: u64,
}

impl Peak {
    /// A peak that is nearer to an overflow gets more work.
    fn work_for_its_worth(&self) -> u64 {
        self.start.work_after_turn(self.work)
            >> ((self.height / LEAST_HEIGHT).max(1).ilog2() / BITS_PER_PEAK_WORTH)
    }
}

#[derive(Default)]
pub(crate) struct Peaks {
    peaks: Vec<Peak>,
    index: FxHashMap<u32, usize>,
    /// The lengths of the inputs, with a shared one counted for each of its peaks.
    bytes: usize,
}

impl Peaks {
    /// Keeps `start` if no input has given `guard` a result of this `height`.
    pub(crate) fn raise(&mut self, guard: GuardId, height: u32, start: &Entry) {
        let known = self.index.get(&guard.site).map(|&index| &mut self.peaks[index]);
        let bytes = self.bytes + start.input.len() - known.as_ref().map_or(0, |peak| peak.start.input.len());
        if bytes > MOST_PEAK_BYTES || known.as_ref().is_some_and(|peak| peak.height >= height) {
            return;
        }
        let peak = Peak { guard, height, start: start.clone(), work: 0 };
        self.bytes = bytes;
        if let Some(known) = known {
            *known = peak;
        } else {
            self.index.insert(guard.site, self.peaks.len());
            self.peaks.push(peak);
        }
    }

    /// The most deserving of a few peaks whose guards are `open`, and seldom one that has had its part of the `total` work. That is
    /// rarer still if its runs take longer than the `usual_time`.
    pub(crate) fn choose(
        &mut self,
        is_open: impl Fn(GuardId) -> bool,
        total: u64,
        usual_time: u64,
        rng: &mut Random,
    ) -> Option<(GuardId, Entry)> {
        while !self.peaks.is_empty() {
            let drawn = (0..TOURNAMENT_SIZE).map(|_| rng.random_range(0..self.peaks.len()));
            let index = drawn.min_by_key(|&index| self.peaks[index].work_for_its_worth())?;
            let peak = &self.peaks[index];
            if is_open(peak.guard) {
                let is_stale = peak.work > 0 && peak.work_for_its_worth() > total / STALE_PEAK_PARTS;
                let odds = TURNS_PER_STALE_PEAK * (peak.start.time / usual_time.max(1)).max(1);
                return (!is_stale || rng.random_range(0..odds) == 0)
                    .then(|| (peak.guard, peak.start.clone()));
            }
            let closed = self.peaks.swap_remove(index);
            self.bytes -= closed.start.input.len();
            self.index.remove(&closed.guard.site);
            self.index.extend(self.peaks.get(index).map(|moved| (moved.guard.site, index)));
        }
        None
    }

    /// Records that havoc has spent `work` on the peak of `guard`, unless `start` has been bettered meanwhile.
    pub(crate) fn charge(&mut self, guard: GuardId, start: &Entry, work: u64) {
        let peak = self.index.get(&guard.site).map(|&index| &mut self.peaks[index]);
        if let Some(peak) = peak.filter(|peak| std::sync::Arc::ptr_eq(&peak.start.input, &start.input)) {
            peak.work += work;
        }
    }
}

#[cfg(test)]
mod tests {
    use brink_protocol::Kind;
    use rand::SeedableRng;

    use super::*;

    fn guard(site: u32) -> GuardId {
        GuardId { site, kind: Kind::SignedOverflow }
    }

    fn start(input: &[u8]) -> Entry {
        Entry { id: 0, number: 0, input: input.into(), fuel: 0, time: 0, aims: None, probed: None }
    }

    #[test]
    fn a_guard_keeps_its_highest_input_until_it_fires() {
        let (mut peaks, mut rng) = (Peaks::default(), Random::seed_from_u64(1));
        for (site, height, input) in
            [(1, 5000, "low"), (2, 5000, "other"), (1, 9000, "high"), (1, 7000, "late")]
        {
            peaks.raise(guard(site), height, &start(input.as_bytes()));
        }
        assert_eq!(*peaks.choose(|it| it.site == 1, 0, 0, &mut rng).unwrap().1.input, *b"high");
        assert!(
            peaks.choose(|_| false, 0, 0, &mut rng).is_none() && peaks.bytes == 0 && peaks.index.is_empty()
        );
    }

    #[test]
    fn a_peak_that_does_not_rise_gets_few_turns_until_the_campaign_is_far_older() {
        let (mut peaks, mut rng, first) = (Peaks::default(), Random::seed_from_u64(1), start(b"first"));
        peaks.raise(guard(1), LEAST_HEIGHT, &first);
        peaks.charge(guard(1), &first, 1000);
        let mut turns = |peaks: &mut Peaks, total| {
            (0..100).filter_map(|_| peaks.choose(|_| true, total, 0, &mut rng)).count()
        };
        assert!((5..30).contains(&turns(&mut peaks, 1_000_000)) && turns(&mut peaks, 1_000_000_000) == 100);
        peaks.raise(guard(1), 2 * LEAST_HEIGHT, &start(b"higher"));
        peaks.charge(guard(1), &first, 1000);
        assert_eq!(turns(&mut peaks, 1_000_000), 100);
    }
}
