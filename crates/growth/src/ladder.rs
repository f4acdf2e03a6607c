//! Running one recipe at small counts that rise by a fixed factor.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::bench::{Bench, Key, Level, Outcome, Plan, Reading};

const FACTOR: u64 = 4;
/// The first count adds about this many bytes, so that a repeated token outgrows any other of the input. It is no
/// power of two, at which the counts of edges would wrap to what they were.
const FIRST_BYTES: u64 = 600;
/// The first count of long repeats, and of recipes that only raise numbers.
const LEAST_FIRST_COUNT: [u64; 2] = [8, 64];
/// No input of a ladder is longer, and no count higher.
pub(crate) const MOST: u64 = 1 << 22;
/// This many runs fit a square, and test the fit.
const ENOUGH: usize = 4;
/// A ladder ends at a run of this many microseconds once it has enough, and at one of the second number at once.
const MOST_WORK: [u64; 2] = [8_000, 150_000];

/// The count for a first try of `plan`, if it can grow within `largest` bytes.
pub(crate) fn first_count(plan: &Plan, largest: u64) -> Option<u64> {
    let by_size = FIRST_BYTES.checked_div(plan.recipe.unit());
    let usual =
        plan.fuel().unwrap_or(by_size.map_or(LEAST_FIRST_COUNT[1], |it| it.max(LEAST_FIRST_COUNT[0])));
    Some(usual.min(plan.recipe.most_count(largest) / FACTOR.pow(2))).filter(|&count| count > 1)
}

/// The count and the reading of each run that finished.
pub(crate) struct Ladder(pub(crate) Vec<(u64, Reading)>);

impl Ladder {
    pub(crate) fn of(
        bench: &mut dyn Bench,
        plan: &Plan,
        largest: u64,
        with_comparisons: bool,
    ) -> Result<Ladder> {
        let (mut runs, mut next) = (Vec::<(u64, Reading)>::new(), first_count(plan, largest));
        let most = plan.recipe.most_count(largest.min(MOST)).min(MOST);
        while let Some(count) = next.filter(|&count| count <= most) {
            let reading = bench.gauge(&plan.at(count), with_comparisons)?;
            if reading.outcome != Outcome::Finished {
                break;
            }
            let is_flat = runs.last().is_some_and(|(_, last)| {
                last.edges == reading.edges
                    && reading.levels.iter().all(|it| last.height(it.key) == Some(it.height))
            });
            let is_slow = reading.work > MOST_WORK[usize::from(runs.len() + 1 < ENOUGH)];
            if is_flat && runs.len() == 1 {
                return Ok(Ladder(Vec::new()));
            }
            next = (!is_flat && !is_slow).then_some(count * FACTOR);
            runs.push((count, reading));
        }
        // A program whose work grows with the square of the count leaves room only below the first.
        while let [(first, _), ..] = runs[..]
            && runs.len() < ENOUGH
            && first / FACTOR > 1
        {
            runs.insert(0, (first / FACTOR, bench.gauge(&plan.at(first / FACTOR), with_comparisons)?));
        }
        Ok(Ladder(runs))
    }

    /// The count and the `height` in each of the last runs that have one. The very last may have met the program's own limit.
    pub(crate) fn points(&self, height: impl Fn(&Reading) -> Option<i128>) -> Vec<(u64, i128)> {
        let all = self.0.iter().rev().map(|(count, it)| Some((*count, height(it)?)));
        let mut points = Vec::from_iter(all.skip_while(Option::is_none).map_while(|point| point));
        points.reverse();
        points
    }

    /// The least count from which on the runs no longer reach the guard `key`.
    pub(crate) fn end_of(&self, key: Key) -> Option<u64> {
        self.0.iter().rev().take_while(|(_, reading)| reading.level(key).is_none()).last().map(|run| run.0)
    }

    /// The guards that have risen in the last run that reached them.
    pub(crate) fn rising(&self) -> Vec<(Key, i128)> {
        let mut has_risen = BTreeMap::new();
        for [(_, before), (_, after)] in self.0.array_windows() {
            let rises = |it: &Level| before.height(it.key).is_some_and(|height| height < it.height);
            has_risen.extend(after.levels.iter().map(|it| (it.key, rises(it).then_some(it.limit))));
        }
        has_risen.into_iter().filter_map(|(key, limit)| Some((key, limit?))).collect()
    }
}
