//! How much fuel and time a run gets, and which of the runs that are stopped may go on.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use brink_executor::{Execute, SiteId, SoftTimeout};
use rustc_hash::FxHashMap;

use crate::seeds::SeedCosts;
use crate::tuning::{
    BATCH_TIME, MOST_FUEL_BOOSTS, PARENT_FUEL_MARGIN, SEED_FUEL_FACTOR, SOFT_TIMEOUT,
    SOFT_TIMEOUT_PARENT_FACTOR, SOFT_TIMEOUT_PER_FUEL, SOFT_TIMEOUT_SEED_FACTOR,
};

/// What the runs of one task may spend.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) fuel: u64,
    /// The microseconds that they get with no fuel spent, if that is more than any run gets.
    pub(super) time: u64,
}

impl Allowance {
    pub(super) const UNLIMITED: Allowance = Allowance::whole(u64::MAX);

    /// `fuel`, with all its time given beforehand, so that a run may spend that in plain code instead.
    pub(super) const fn whole(fuel: u64) -> Allowance {
        Allowance { fuel, time: fuel.saturating_mul(SOFT_TIMEOUT_PER_FUEL) }
    }
}

/// How many times the usual fuel and time a run gets with this many `boosts`.
fn boost_factor(boosts: u32) -> u64 {
    4u64.pow(boosts.min(MOST_FUEL_BOOSTS))
}

pub(super) struct Limiter<'s> {
    seed_costs: &'s SeedCosts,
    least_fuel: u64,
    /// The clock also stops runs, since fuel misses the time in plain code and in the kernel.
    pub(super) has_soft_timeout: bool,
    /// The limits that the executor has now.
    allowance: Allowance,
    /// How often runs have been stopped in each loop.
    stopped_in: FxHashMap<SiteId, u32>,
}

impl<'s> Limiter<'s> {
    pub(super) fn new(seed_costs: &'s SeedCosts, least_fuel: u64, has_soft_timeout: bool) -> Limiter<'s> {
        Limiter {
            seed_costs,
            least_fuel,
            has_soft_timeout,
            allowance: Allowance::UNLIMITED,
            stopped_in: FxHashMap::default(),
        }
    }

    pub(super) fn fuel(&self) -> u64 {
        self.allowance.fuel
    }

    pub(super) fn allowance(&self) -> Allowance {
        self.allowance
    }

    /// What the mutants of an input get that spends `fuel` and takes `time`. Each of the `boosts` quadruples it.
    pub(super) fn for_mutants(&self, fuel: u64, time: u64, boosts: u32) -> Allowance {
        let time = time.saturating_mul(SOFT_TIMEOUT_PARENT_FACTOR * boost_factor(boosts));
        Allowance { fuel: self.fuel_for_mutants(fuel, boosts), time }
    }

    fn fuel_for_mutants(&self, parent: u64, boosts: u32) -> u64 {
        let usual = self.least_fuel.max(self.seed_costs.fuel.load(Relaxed).saturating_mul(SEED_FUEL_FACTOR));
        let inherited = parent.saturating_add(parent / PARENT_FUEL_MARGIN);
        usual.max(inherited).saturating_mul(boost_factor(boosts))
    }

    /// `spent`, or less, so that the mutants of an input that counts as spending it get no more than the present limit.
    pub(super) fn fuel_within_limit(&self, spent: u64) -> u64 {
        spent.min(self.fuel() / (PARENT_FUEL_MARGIN + 1) * PARENT_FUEL_MARGIN)
    }

    /// The fuel that a run of `microseconds` counts as spending, if it was slow in plain code.
    pub(super) fn fuel_for_time(&self, microseconds: u64) -> u64 {
        self.least_time()
            .map_or(0, |least| 2 * microseconds.saturating_sub(least / 2) / SOFT_TIMEOUT_PER_FUEL)
    }

    /// Limits the runs of `executor`.
    pub(super) fn set(&mut self, executor: &mut dyn Execute, allowance: Allowance) {
        let soft_timeout = self.least_time().map_or(SoftTimeout::NONE, |least| SoftTimeout {
            least: Duration::from_micros(least.max(allowance.time)),
            per_fuel: Duration::from_micros(SOFT_TIMEOUT_PER_FUEL),
        });
        self.allowance = allowance;
        executor.limit(allowance.fuel, soft_timeout);
    }

    /// How many runs may be handed over at once, when each may take as long as its fuel allows.
    pub(super) fn longest_batch(&self) -> u64 {
        if self.has_soft_timeout {
            (BATCH_TIME / SOFT_TIMEOUT_PER_FUEL / self.fuel().max(1)).max(1)
        } else {
            u64::MAX
        }
    }

    /// The microseconds that any run gets.
    fn least_time(&self) -> Option<u64> {
        let slowest_seed = self.seed_costs.microseconds.load(Relaxed);
        self.has_soft_timeout.then_some(SOFT_TIMEOUT.max(SOFT_TIMEOUT_SEED_FACTOR * slowest_seed))
    }

    pub(super) fn note_seed(&self, fuel: u64, microseconds: u64) {
        self.seed_costs.fuel.fetch_max(fuel, Relaxed);
        self.seed_costs.microseconds.fetch_max(microseconds, Relaxed);
    }

    /// Notes that an input which met the soft timeout has then taken `microseconds`. If that is quick after all, the
    /// machine is busy, and all runs get more time.
    pub(super) fn note_second_try(&mut self, executor: &mut dyn Execute, microseconds: u64) {
        if let Some(least) = self.least_time().filter(|&least| microseconds < least / 2) {
            self.seed_costs.microseconds.fetch_max(least / 2, Relaxed);
            self.set(executor, self.allowance);
        }
    }

    /// Counts a run that was stopped in the loop at `site`. Gives whether it is due a full run, which each loop gets
    /// ever more rarely.
    pub(super) fn is_due_full_run(&mut self, site: SiteId) -> bool {
        let count = self.stopped_in.entry(site).or_insert(0);
        *count += 1;
        count.is_power_of_two()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mutants_of_an_input_that_is_slow_in_plain_code_run_one_at_a_time() {
        let costs = SeedCosts::default();
        let mut limiter = Limiter::new(&costs, 32, true);
        let batches = [100, 1_000_000].map(|microseconds| {
            limiter.allowance = limiter.for_mutants(limiter.fuel_for_time(microseconds), microseconds, 0);
            limiter.longest_batch()
        });
        assert!(batches[0] >= 256 && batches[1] == 1, "{batches:?}");
    }

    #[test]
    fn the_soft_timeout_falls_again_after_a_busy_spell() {
        let costs = SeedCosts::default();
        let limiter = Limiter::new(&costs, 32, true);
        limiter.note_seed(0, 200_000);
        assert_eq!(limiter.least_time(), Some(800_000));
        (0..60).for_each(|_| costs.decay());
        assert_eq!(limiter.least_time(), Some(SOFT_TIMEOUT));
    }

    #[test]
    fn mutants_get_time_beforehand_for_their_parents_time_and_none_for_its_fuel() {
        let costs = SeedCosts::default();
        let time = |fuel, time, boosts| Limiter::new(&costs, 32, true).for_mutants(fuel, time, boosts).time;
        assert_eq!([time(1 << 20, 0, 0), time(0, 50_000, 0), time(0, 50_000, 1)], [0, 100_000, 400_000]);
    }

    #[test]
    fn mutants_get_a_little_more_fuel_than_their_parent_and_twice_that_of_the_seeds() {
        let costs = SeedCosts::default();
        let limiter = Limiter::new(&costs, 512, false);
        assert_eq!([0, 8000].map(|parent| limiter.fuel_for_mutants(parent, 0)), [512, 9000]);
        limiter.note_seed(1000, 0);
        assert_eq!([0, 1, 9].map(|boosts| limiter.fuel_for_mutants(0, boosts)), [2000, 8000, 512_000]);
    }
}
