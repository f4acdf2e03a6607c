//! The predictions that wait for their runs, and what those runs have shown.

mod order;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::BuildHasher;

use anyhow::Result;
use brink_campaign::{Obstacle, Prediction};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

pub use self::order::Climb;
use crate::bench::{Bench, Key, Large, Level, Outcome, Plan};
use crate::ladder::Ladder;
use crate::prospect::{Prospect, State};

/// A guard keeps this many untried recipes of each [`Manner`](crate::prospect::Manner).
const MOST_PER_MANNER: usize = 2;
/// A guard gives up after this many recipes have failed, unless a new one is half their size.
const MOST_FAILURES: usize = 4;
/// The microseconds that the large run of an input that has lacked memory is expected to take.
const CRAMPED_WORK: u64 = 3_000_000;
const MOST_CRAMPED: usize = 32;
/// The fuel for the first run on an input that has been stopped.
const FIRST_FUEL: u64 = 256;

/// What growth has come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The large runs that have tested a prediction.
    pub tested: u64,
    /// Those in which a guard has fired that was predicted to, by that count of that recipe.
    pub confirmed: u64,
}

/// All predictions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Prospects {
    /// Those of each guard, the smallest first.
    by_guard: BTreeMap<Key, Vec<Prospect>>,
    /// The inputs whose runs have ended for lack of memory.
    cramped: Vec<Plan>,
    /// For each comparison that a large run has turned, whether it has ended the growth.
    is_limit: BTreeMap<u32, bool>,
    /// For each guard, how many large runs should have fired it.
    setbacks: BTreeMap<Key, u32>,
    /// Whether each guard sizes or indexes memory. Finding that out is the first step of its first prospect.
    sizes_memory: BTreeMap<Key, bool>,
    /// The longest input that may be run.
    #[serde(skip)]
    pub(crate) largest: u64,
    /// What it has come to since it was made or resumed.
    #[serde(skip)]
    pub tally: Tally,
}

impl Prospects {
    /// These prospects, for inputs of up to `largest` bytes. Those that have lacked memory get another chance.
    pub fn resumed(mut self, largest: u64) -> Prospects {
        for prospect in self.by_guard.values_mut().flatten().filter(|it| it.state == State::NoMemory) {
            prospect.state = State::Climbing;
        }
        Prospects { largest, ..self }
    }

    /// The numbers of the entries that they come from.
    pub fn parents(&self) -> impl Iterator<Item = usize> {
        self.by_guard.values().flatten().map(|it| &it.plan).chain(&self.cramped).map(|plan| plan.parent)
    }

    /// Whether the guard has had a prediction.
    pub(crate) fn has(&self, key: Key) -> bool {
        self.by_guard.contains_key(&key) || self.sizes_memory.contains_key(&key)
    }

    /// Runs a ladder on `plan`, and keeps what that predicts. Gives the work of its runs.
    pub fn assess(&mut self, bench: &mut dyn Bench, plan: &Plan) -> Result<u64> {
        let ladder = Ladder::of(bench, plan, self.largest, false)?;
        let rising = ladder.rising();
        let (route, breadth) = (FxBuildHasher.hash_one(&rising), rising.len());
        for (key, limit) in rising {
            let Some(mut prospect) =
                bench.is_open(key).then(|| Prospect::of(plan, &ladder, (key, limit), route)).flatten()
            else {
                continue;
            };
            prospect.breadth = breadth;
            if self.sizes_memory.get(&key) != Some(&false) || !bench.needs_a_use(key) {
                self.offer(prospect);
            }
        }
        Ok(ladder.0.iter().map(|(_, reading)| reading.work).sum())
    }

    /// Keeps what large runs at about the count of `plan` predict for the guard `key`. A program may treat small counts
    /// otherwise.
    pub fn assess_large(&mut self, bench: &mut dyn Bench, plan: &Plan, key: Key) -> Result<()> {
        let (own, terms, mut runs) =
            (plan.recipe.count, Large { gauged: Some(key), work: 0, memory: 0 }, Vec::new());
        for count in [own, own - own / 4] {
            let reading = bench.run_large(&plan.at(count), terms)?;
            let level = reading.levels.iter().find(|level| level.key == key);
            // A 64-bit guard that is this far is out of any recipe's reach.
            let is_near = |level: &&Level| level.limit.saturating_sub(level.height.abs()) < 1 << 50;
            if level.filter(is_near).is_none() || !bench.is_open(key) {
                return Ok(());
            }
            runs.insert(0, (count, reading));
        }
        let ladder = Ladder(runs);
        let rising = ladder.rising().into_iter().filter(|guard| guard.0 == key);
        rising.filter_map(|guard| Prospect::of_large(plan, &ladder, guard)).for_each(|it| self.offer(it));
        Ok(())
    }

    /// Takes up the input of `plan`, whose run has been stopped for its time. Its guards may still have been rising.
    pub fn add_stopped(&mut self, bench: &mut dyn Bench, plan: Plan) -> Result<()> {
        self.assess(bench, &plan.at(FIRST_FUEL)).map(drop)
    }

    pub(crate) fn add_cramped(&mut self, plan: Plan) {
        if self.cramped.len() < MOST_CRAMPED {
            self.cramped.push(plan);
        }
    }

    /// Keeps `new` if it is among the best of its manner for its guard. One whose climb has begun is never dropped.
    fn offer(&mut self, new: Prospect) {
        let (all, manner) = (self.by_guard.entry(new.key).or_default(), new.manner());
        let is_alike = |old: &Prospect| old.manner() == manner && old.route == new.route;
        let is_as_good = |old: &Prospect| is_alike(old) && old.burden() <= new.burden() + new.burden() / 8;
        let has_failed = |old: &&Prospect| old.state == State::Refuted && old.burden() < 2 * new.burden();
        if all.iter().filter(has_failed).count() >= MOST_FAILURES || all.iter().any(is_as_good) {
            return;
        }
        all.retain(|old| old.state != State::Fresh || !is_alike(old));
        all.push(new);
        // Sizes within a few percent count as equal.
        all.sort_by_key(|it| (((it.burden() as f64).log2() * 8.0).round() as u64, Reverse(it.breadth)));
        let mut waiting =
            all.iter().enumerate().filter(|(_, it)| it.state == State::Fresh && it.manner() == manner);
        if let Some((worst, _)) = waiting.nth(MOST_PER_MANNER) {
            all.remove(worst);
        }
    }

    /// Takes the step that [`next_climb`](Self::next_climb) has just given.
    pub fn climb(&mut self, bench: &mut dyn Bench, Climb { aim, .. }: Climb) -> Result<()> {
        let Some((key, index)) = aim else {
            let terms = Large { gauged: None, work: CRAMPED_WORK, memory: 0 };
            if bench.run_large(&self.cramped[0], terms)?.outcome != Outcome::Postponed {
                self.cramped.remove(0);
            }
            return Ok(());
        };
        let Some(prospect) = self.by_guard.get_mut(&key).and_then(|all| all.get_mut(index)) else {
            return Ok(());
        };
        if let Entry::Vacant(unknown) = self.sizes_memory.entry(key) {
            let sizes_memory = *unknown.insert(bench.sizes_memory(&prospect.small_plan(), key)?);
            if !sizes_memory && bench.needs_a_use(key) {
                self.by_guard.remove(&key);
            }
            return Ok(());
        }
        if prospect.state == State::Fresh {
            match prospect.prepared(bench, self.largest, self.setbacks.contains_key(&key))? {
                Some(prepared) => *prospect = prepared,
                None => prospect.state = State::Refuted,
            }
            return Ok(());
        }
        let (turns, reached) =
            (Vec::from_iter(prospect.turns_until(prospect.next_count())), prospect.reached());
        let due = Vec::from_iter(prospect.due().chain([key]).filter(|&key| bench.is_open(key)));
        let tested = prospect.climb(bench)?;
        let has_fired = due.iter().any(|&key| !bench.is_open(key));
        if let Some(tested) = tested {
            tested.into_iter().for_each(|key| *self.setbacks.entry(key).or_default() += 1);
            self.tally.tested += 1;
            self.tally.confirmed += u64::from(has_fired);
        }
        // A comparison that one run has passed is no limit, whatever has ended another.
        if !bench.is_open(key) || prospect.state == State::Climbing && prospect.reached() > reached {
            self.is_limit.extend(turns.into_iter().map(|site| (site, false)));
        } else if prospect.state == State::Refuted && prospect.was_cut_short {
            turns.into_iter().for_each(|site| _ = self.is_limit.entry(site).or_insert(true));
        }
        Ok(())
    }

    /// The smallest prediction for each guard that no run has tested.
    pub fn predictions(&self) -> Vec<(Key, Prediction)> {
        let describe = |it: &Prospect| {
            let (size, recipe) = (it.plan.recipe.size(), it.plan.recipe.to_string());
            let obstacle = match it.state {
                State::Refuted => return None,
                _ if size > self.largest => Obstacle::Largest,
                State::NoMemory => Obstacle::Memory,
                _ if self.doubt(it) > 1 => Obstacle::Comparison,
                _ => Obstacle::Time,
            };
            Some(Prediction { size, obstacle, recipe })
        };
        self.by_guard
            .iter()
            .filter_map(|(&key, all)| Some((key, all.iter().filter_map(describe).min()?)))
            .collect()
    }
}
