//! Growth's share of the work. One large run may take a minute, so the share is saved up and then spent.

use crate::yields::{Yield, share};

/// Growth's percentage when its yield equals that of the rest of the search, and its least and greatest.
const SHARE: (u64, u64, u64) = (25, 5, 50);
/// Its least percentage while a promising prediction waits, at the start and at most. That run has a yield to come, which no
/// past one shows.
const PROMISING_SHARE: (u64, u64) = (10, 45);
/// That percentage rises by one for each this many microseconds of the search, whose first minutes are its best.
const WORK_PER_PERCENT: u64 = 6_000_000;
/// That percentage halves each time that this many large runs in a row have refuted their predictions.
const MISSES_PER_HALVING: u64 = 2;
/// A finding of growth counts as up to this many of the search's finds, most of which are only new edges. It starts as one,
/// and gains one for each of the second number of microseconds.
const FINDING_WEIGHT: (f64, f64) = (6.0, 20_000_000.0);
/// The microseconds that each account starts with. That is enough to wrap a 16-bit count.
const START: [i64; 2] = [100_000, 100_000];
/// The most microseconds that each can hold.
const MOST: [i64; 2] = [100_000, 600_000_000];

/// What growth spends its share on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    /// Small runs that look for recipes.
    Exploring,
    /// The runs that test a prediction.
    Climbing,
}

/// What can be hoped of the prediction that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Its guard sizes or indexes memory, and nothing speaks against it.
    Promising,
    /// Any other.
    Ordinary,
}

/// The work that growth has earned and not spent.
pub struct Purse {
    balances: [i64; 2],
    own: Yield,
    search: Yield,
    /// The large runs that have found nothing, since the last that did.
    misses: u64,
    /// The work of one worker's search so far.
    age: u64,
}

impl Default for Purse {
    fn default() -> Purse {
        Purse { balances: START, own: Yield::default(), search: Yield::default(), misses: 0, age: 0 }
    }
}

impl Purse {
    /// The least percentage for promising predictions when the search has done this much `more` work.
    fn promising_share(&self, more: u64) -> u64 {
        let by_age =
            PROMISING_SHARE.1.min(PROMISING_SHARE.0 + self.age.saturating_add(more) / WORK_PER_PERCENT);
        (by_age >> (self.misses / MISSES_PER_HALVING).min(8)).max(SHARE.1)
    }

    /// Notes a large run that has tested a prediction, and whether that `has_held`.
    pub fn note_test(&mut self, has_held: bool) {
        self.misses = if has_held { 0 } else { self.misses + 1 };
    }

    /// The work that growth earns while the rest of the search does `work`, with a share of at least `least` percent.
    fn income(&self, work: u64, least: u64) -> u64 {
        let weight = FINDING_WEIGHT.0.min(1.0 + self.age as f64 / FINDING_WEIGHT.1);
        let percent = share(SHARE.0, weight * self.own.rate(), self.search.rate()).clamp(least, SHARE.2);
        (u128::from(work) * u128::from(percent) / u128::from(100 - percent)).try_into().unwrap_or(u64::MAX)
    }

    /// Notes that each of this many `workers` has done `work` and made `finds`. If a prediction is `waiting`, half of the
    /// usual income goes to that. So does all that exploring has no use for.
    pub fn earn(&mut self, work: u64, finds: u64, workers: usize, waiting: Option<Outlook>) {
        self.search.add(work, finds);
        self.age += work;
        let least = if waiting == Some(Outlook::Promising) { self.promising_share(0) } else { SHARE.1 };
        let [usual, income] = [SHARE.1, least].map(|least| self.income(work * workers as u64, least) as i64);
        let for_exploring = (usual >> u32::from(waiting.is_some())).min(MOST[0] - self.balances[0]);
        self.balances =
            [self.balances[0] + for_exploring, MOST[1].min(self.balances[1] + income - for_exploring)];
    }

    /// Whether `account` may pay `price`. It may go into debt for half, since a campaign may end before it has it all.
    pub fn affords(&self, account: Account, price: u64) -> bool {
        self.balances[account as usize] > (price / 2).min(MOST[1] as u64 - 1) as i64
    }

    /// The highest price that climbing could pay if the rest of the search did this much more `work`.
    pub fn reach(&self, work: u64) -> u64 {
        self.income(work, self.promising_share(work / 2))
            .saturating_add_signed(self.balances[1])
            .saturating_mul(2)
    }

    /// Charges `account` with `weight` times the `work` that has brought these `findings`.
    pub fn spend(&mut self, account: Account, work: u64, weight: u64, findings: u64) {
        self.balances[account as usize] -= (work * weight) as i64;
        self.own.add(work, findings);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Growth's percentage of ten minutes in which it finds nothing, and the search has this many finds in a second.
    fn percent(finds: u64) -> u64 {
        let (mut purse, mut spent, mut all) = (Purse::default(), 0, 0);
        while all < 600_000_000 {
            let is_due = purse.affords(Account::Exploring, 0);
            match is_due {
                true => purse.spend(Account::Exploring, 100_000, 1, 0),
                false => purse.earn(100_000, finds / 10, 1, None),
            }
            (spent, all) = (spent + u64::from(is_due) * 100_000, all + 100_000);
        }
        (100 * spent + all / 2) / all
    }

    #[test]
    fn the_share_follows_the_yields() {
        assert_eq!([percent(50), percent(0)], [5, 49]);
    }

    #[test]
    fn promises_count_for_more_with_time_less_after_misses_and_fully_again_after_a_hit() {
        let mut purse = Purse::default();
        assert_eq!([0, 60, 600].map(|seconds| purse.promising_share(seconds * 1_000_000)), [10, 20, 45]);
        let shares = [false, false, false, false, false, false, true].map(|has_held| {
            purse.note_test(has_held);
            purse.promising_share(u64::MAX)
        });
        assert_eq!(shares, [45, 22, 22, 11, 11, 5, 45]);
    }

    #[test]
    fn a_large_run_is_saved_up_for() {
        let mut purse = Purse::default();
        assert!(!purse.affords(Account::Climbing, 10_000_000));
        (0..100).for_each(|_| purse.earn(100_000, 0, 1, Some(Outlook::Ordinary)));
        assert!(purse.affords(Account::Climbing, 10_000_000));
    }

    #[test]
    fn only_a_promising_run_is_soon_paid_for_while_the_search_finds_much() {
        let is_paid = [Outlook::Promising, Outlook::Ordinary].map(|outlook| {
            let mut purse = Purse::default();
            (0..400).for_each(|_| purse.earn(100_000, 50, 1, Some(outlook)));
            purse.affords(Account::Climbing, 10_000_000)
        });
        assert_eq!(is_paid, [true, false]);
    }
}
