//! Which prediction gets the next run: the one with the least expected work, weighted by how little can be hoped of it.

use std::cmp::Reverse;

use super::{CRAMPED_WORK, Prospects};
use crate::bench::Key;
use crate::prospect::{Prospect, State};

/// An input of up to this many bytes is one that any program may meet.
const MODEST_SIZE: u64 = 16 << 20;
/// A longer one waits as if its run took this many times longer.
const HUGE_WEIGHT: u64 = 4;
/// The same, on top of that, for a guard that sizes no memory. Every parser has a counter of lines.
const HARMLESS_WEIGHT: u64 = 8;
/// The same for a run that ends at a known error.
const FOLLOWER_WEIGHT: u64 = 8;
/// The same for each large run that should have fired the guard.
const SETBACK_WEIGHT: u64 = 4;
/// The same for a run in which a comparison is to turn first: one that no run has passed yet, and one that has ended a run or
/// looks like a check against the error.
const DOUBTED_WEIGHTS: [u64; 2] = [2, 32];
/// The same while rungs are left, so that one climb is finished before the next begins. Early estimates are too low.
const ROUGH_WEIGHT: u64 = 3;
/// A run that is less likely to hold than that is charged its weight, up to this many times its work.
const MOST_CHARGE: u64 = 4;
/// The microseconds that the small runs before a climb are expected to take.
const PREPARING_WORK: u64 = 100_000;

/// The next step towards a large run.
#[derive(Clone, Copy, Debug)]
pub struct Climb {
    /// A guard and the index of its prospect, or else the first input that has lacked memory.
    pub(super) aim: Option<(Key, usize)>,
    /// The microseconds that must have been saved up for it.
    pub price: u64,
    /// How many times its work it is to be charged. Runs that are likely to fail thus get a smaller share.
    pub weight: u64,
    /// A guard waits that sizes or indexes memory, and that no run has spoken against. It may be another than this one's.
    pub is_promising: bool,
}

impl Prospects {
    /// How much longer `prospect` must wait because a comparison may end its large run.
    pub(super) fn doubt(&self, prospect: &Prospect) -> u64 {
        let weight = |site| match self.is_limit.get(&site) {
            Some(false) => 1,
            None if !prospect.checks().any(|check| check == site) => DOUBTED_WEIGHTS[0],
            _ => DOUBTED_WEIGHTS[1],
        };
        prospect.turns_until(prospect.plan.recipe.count).map(weight).max().unwrap_or(1)
    }

    /// The next step of the prospect at `index` of `all` of a guard, after its place in the line. `None` if it has none.
    fn step_of(
        &self,
        (all, index): (&[Prospect], usize),
        is_open: &impl Fn(Key) -> bool,
        most_work: &impl Fn(u64) -> u64,
    ) -> Option<(u64, Climb)> {
        let it = &all[index];
        let (goal, next, size) = (it.plan.recipe.count, it.next_count(), it.plan.recipe.size());
        let (work, is_rough) = (it.work_at(goal), next != goal || it.state == State::Fresh);
        let Some(&sizes_memory) = self.sizes_memory.get(&it.key) else {
            return Some((0, Climb { aim: Some((it.key, index)), price: 0, weight: 1, is_promising: false }));
        };
        let price = match it.state {
            _ if size > self.largest || work / if next == goal { 1 } else { 4 } > most_work(size) => {
                return None;
            }
            State::Fresh => PREPARING_WORK,
            State::Climbing => it.work_at(next),
            State::NoMemory | State::Refuted => return None,
        };
        let setbacks = SETBACK_WEIGHT.pow(self.setbacks.get(&it.key).map_or(0, |&count| count.min(4)));
        let (doubt, is_huge) = (self.doubt(it).max(setbacks), size > MODEST_SIZE);
        let follows_error =
            is_huge && it.follows_error(is_open, |key| self.sizes_memory.get(&key) == Some(&true));
        let weights = [
            (is_huge, HUGE_WEIGHT),
            (is_huge && !sizes_memory, HARMLESS_WEIGHT),
            (follows_error, FOLLOWER_WEIGHT),
            (is_rough, ROUGH_WEIGHT),
            (
                all.iter().any(|old| old.state == State::Refuted && old.manner() == it.manner()),
                SETBACK_WEIGHT,
            ),
        ];
        let weight = weights.iter().filter(|it| it.0).fold(doubt, |product, it| product * it.1);
        let is_promising = sizes_memory && !follows_error && doubt <= DOUBTED_WEIGHTS[0];
        let charge = if doubt <= DOUBTED_WEIGHTS[0] { 1 } else { doubt.min(MOST_CHARGE) };
        let climb = Climb {
            aim: Some((it.key, index)),
            price: price.saturating_mul(charge),
            weight: charge,
            is_promising,
        };
        Some((work.saturating_mul(weight), climb))
    }

    /// The step that is due next, among those whose large run is expected to take at most the microseconds that
    /// `most_work` gives for its size.
    pub fn next_climb(
        &mut self,
        is_open: impl Fn(Key) -> bool,
        most_work: impl Fn(u64) -> u64,
    ) -> Option<Climb> {
        self.by_guard.retain(|&key, _| is_open(key));
        let of_guard = |all: &Vec<Prospect>| {
            let steps = (0..all.len()).filter_map(|index| {
                let (place, climb) = self.step_of((all, index), &is_open, &most_work)?;
                // A guard's other recipes wait for the one whose climb has begun, unless that is doubted or twice their size.
                let it = &all[index];
                let has_begun = it.state == State::Climbing
                    && self.doubt(it) <= DOUBTED_WEIGHTS[0]
                    && all
                        .iter()
                        .all(|other| other.state == State::Refuted || it.burden() < 2 * other.burden());
                // The quickest recipe is often one that the program soon refuses, so a retry takes the broadest.
                let breadth = if self.setbacks.contains_key(&it.key) { it.breadth } else { 0 };
                Some(((!has_begun, Reverse(breadth), place), climb))
            });
            steps.min_by_key(|it| it.0).map(|((.., place), climb)| (place, climb))
        };
        let all = Vec::from_iter(self.by_guard.values().filter_map(of_guard));
        let is_promising = all.iter().any(|it| it.1.is_promising);
        let cramped = (!self.cramped.is_empty() && CRAMPED_WORK <= most_work(0)).then_some(Climb {
            aim: None,
            price: CRAMPED_WORK,
            weight: 1,
            is_promising: false,
        });
        let first = all.into_iter().chain(cramped.map(|climb| (CRAMPED_WORK, climb))).min_by_key(|it| it.0);
        first.map(|(_, climb)| Climb { is_promising, ..climb })
    }
}
