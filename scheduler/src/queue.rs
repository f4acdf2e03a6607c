//! Which predicate to try next: Integrity's Algorithm 1, with a least share of the work for guards and havoc.

use std::cmp::Reverse;
use std::hash::Hash;

use priority_queue::PriorityQueue;
use rustc_hash::FxBuildHasher;

use crate::shares::Shares;
use crate::yields::{self, Yield};

/// The priority of a newly found branch of the program's own.
pub const MAX_PRIORITY: u16 = 65_535;
/// The priority of a newly found guard.
pub const GUARD_INIT_PRIORITY: u16 = 65_534;

/// A guard that is this far behind the best branch no longer gets the guards' share. One that is near to firing gets
/// there after several failures, and one that is far out of reach after its first.
const MOST_LAG: u16 = 7;
/// How far an activity may fall behind its share and still make up for it, in hundredths of a microsecond.
const MOST_ARREARS: i64 = 100 * 2_000_000;

/// The order of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Algorithm 1, with a least share for guards and havoc, and unpromising predicates after the others.
    Auto,
    /// Algorithm 1 and nothing else. Havoc runs only while the queue is empty.
    Integrity,
    /// As [`Auto`](Self::Auto), but with one tier: a guard is a predicate like any other.
    Flat,
}

impl Schedule {
    /// The schedules that users can name. The first is the default.
    pub const NAMED: &[(&str, Schedule)] =
        &[("auto", Schedule::Auto), ("integrity", Schedule::Integrity), ("flat", Schedule::Flat)];

    /// Whether the work is shared out, and promising predicates go first.
    pub fn is_tuned(self) -> bool {
        self != Schedule::Integrity
    }
}

/// Whose predicate it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// One of the program's own branches.
    Original,
    /// A guard.
    Guard,
}

/// A predicate that has left the queue. The predicate comes back only through [`Scheduler::retry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket<K> {
    /// The predicate.
    pub key: K,
    /// Whose predicate it is.
    pub tier: Tier,
    /// The priority that the predicate had.
    pub priority: u16,
}

/// The queue of predicates.
pub struct Scheduler<K: Hash + Eq> {
    schedule: Schedule,
    shares: Shares,
    has_havoc: bool,
    /// One for each tier. Among equal priorities, the first in is the first out.
    queues: [PriorityQueue<K, (u16, Reverse<u64>), FxBuildHasher>; 2],
    pushes: u64,
    /// A hundred times the work that is owed to guards, and to havoc.
    guard_arrears: i64,
    havoc_arrears: i64,
    /// Those of the two tiers, and that of havoc.
    yields: [Yield; 3],
}

impl<K: Hash + Eq> Scheduler<K> {
    /// An empty queue. Havoc gets a share of the work only if the search `has_havoc`.
    pub fn new(schedule: Schedule, shares: Shares, has_havoc: bool) -> Self {
        let queues = [(); 2].map(|()| PriorityQueue::with_default_hasher());
        let yields = Default::default();
        Scheduler {
            schedule,
            shares,
            has_havoc,
            queues,
            pushes: 0,
            guard_arrears: 0,
            havoc_arrears: 0,
            yields,
        }
    }

    fn insert(&mut self, Ticket { key, tier, priority }: Ticket<K>) {
        self.pushes += 1;
        self.queues[tier as usize].push(key, (priority, Reverse(self.pushes)));
    }

    /// Adds a newly found predicate. The default schedule treats it as if it had failed `delay` times.
    pub fn push(&mut self, key: K, tier: Tier, delay: u16) {
        self.push_tried(key, tier, delay, 0);
    }

    /// As [`push`](Self::push), for a predicate that has really failed this often in an earlier start.
    pub fn push_tried(&mut self, key: K, tier: Tier, delay: u16, failures: u16) {
        let first = if tier == Tier::Original || self.schedule == Schedule::Flat {
            MAX_PRIORITY
        } else {
            GUARD_INIT_PRIORITY
        };
        self.insert(Ticket {
            key,
            tier,
            priority: (first - if self.schedule.is_tuned() { delay } else { 0 }).saturating_sub(failures),
        });
    }

    /// Puts a predicate back after a failed attempt, one priority lower, down to zero.
    pub fn retry(&mut self, ticket: Ticket<K>) {
        self.insert(Ticket { priority: ticket.priority.saturating_sub(1), ..ticket });
    }

    /// As [`retry`](Self::retry), but the default schedule treats the attempt as `delay` more failures.
    pub fn retry_later(&mut self, ticket: Ticket<K>, delay: u16) {
        let delay = if self.schedule.is_tuned() { delay } else { 0 };
        self.retry(Ticket { priority: ticket.priority.saturating_sub(delay), ..ticket });
    }

    /// Takes `key` out of the queue, and gives its ticket if it was there.
    pub fn remove(&mut self, key: &K, tier: Tier) -> Option<Ticket<K>> {
        self.queues[tier as usize].remove(key).map(|(key, (priority, _))| Ticket { key, tier, priority })
    }

    /// Takes the next predicate, or gives `None` if it is havoc's turn.
    pub fn pop(&mut self) -> Option<Ticket<K>> {
        let [original, guard] = self.queues.each_ref().map(|queue| queue.peek().map(|(_, &rank)| rank));
        if self.schedule.is_tuned() && self.has_havoc && self.havoc_arrears > 0 {
            return None;
        }
        // A guard that has failed often does not hold up a branch that has not.
        let is_owed = |(priority, _): (u16, _)| {
            self.guard_arrears > 0
                && priority >= original.map_or(0, |(other, _)| other.saturating_sub(MOST_LAG))
        };
        let tier = if guard > original || self.schedule == Schedule::Auto && guard.is_some_and(is_owed) {
            Tier::Guard
        } else {
            Tier::Original
        };
        self.queues[tier as usize].pop().map(|(key, (priority, _))| Ticket { key, tier, priority })
    }

    /// Records `work` done on a predicate of `tier`, or by havoc if that is `None`. The unit is a microsecond. The
    /// `finds` are the inputs that it has brought with a new edge or a new finding.
    pub fn charge(&mut self, tier: Option<Tier>, work: u64, finds: u64) {
        self.yields[tier.map_or(2, |tier| tier as usize)].add(work, finds);
        let [branches, guards, havoc] = self.yields.each_ref().map(Yield::rate);
        let (least, most) = self.shares.guards_by_yield;
        let guards_share = yields::share(self.shares.guards, guards, branches).clamp(least, most);
        let solver = (guards * guards_share as f64 + branches * (100 - guards_share) as f64) / 100.0;
        let work = if tier.is_none() { work.div_ceil(self.shares.havoc_discount) } else { work };
        let owe = |arrears: &mut i64, share: u64, is_own: bool| {
            let change = (share as i64 - if is_own { 100 } else { 0 })
                .saturating_mul(work.min(u32::MAX.into()) as i64);
            *arrears = (*arrears + change).clamp(-MOST_ARREARS, MOST_ARREARS);
        };
        let best =
            self.queues.iter().filter_map(|queue| queue.peek()).map(|(_, &(priority, _))| priority).max();
        let all_tried = best.is_none_or(|priority| priority < GUARD_INIT_PRIORITY - 1);
        // Havoc that only fills idle time is not held against it later.
        if tier.is_some() || self.havoc_arrears > 0 {
            let least = if all_tried { self.shares.havoc_when_all_tried } else { self.shares.havoc };
            let share = yields::share(least, havoc, solver).clamp(least, self.shares.most_havoc.max(least));
            owe(&mut self.havoc_arrears, share, tier.is_none());
        }
        if tier.is_some() {
            owe(&mut self.guard_arrears, guards_share, tier == Some(Tier::Guard));
        }
    }

    /// The number of waiting predicates.
    pub fn len(&self) -> usize {
        self.queues.iter().map(PriorityQueue::len).sum()
    }

    /// Whether no predicate is waiting.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn algorithm_1_orders_by_tier_then_failures_then_arrival() {
        let mut scheduler = Scheduler::new(Schedule::Integrity, Shares::PROGRAM, true);
        scheduler.push("guard", Tier::Guard, 0);
        scheduler.push("first", Tier::Original, 1);
        scheduler.push("second", Tier::Original, 0);
        let mut order = Vec::new();
        for _ in 0..6 {
            let ticket = scheduler.pop().unwrap();
            order.push((ticket.key, ticket.priority));
            scheduler.charge(Some(ticket.tier), 100, 0);
            scheduler.retry(ticket);
        }
        let expected = [
            ("first", 65_535),
            ("second", 65_535),
            ("guard", 65_534),
            ("first", 65_534),
            ("second", 65_534),
            ("guard", 65_533),
        ];
        assert_eq!(order, expected);
    }

    #[test]
    fn a_priority_stops_at_zero() {
        let mut scheduler = Scheduler::new(Schedule::Integrity, Shares::PROGRAM, true);
        scheduler.retry(Ticket { key: 1, tier: Tier::Guard, priority: 0 });
        assert_eq!(scheduler.pop().map(|ticket| ticket.priority), Some(0));
    }

    /// The turns that branches, guards and havoc get while new branches and guards keep arriving.
    fn turns_under_a_flood(schedule: Schedule) -> [u32; 3] {
        let (mut scheduler, mut turns) = (Scheduler::new(schedule, Shares::PROGRAM, true), [0; 3]);
        for key in 0..1000 {
            scheduler.push(2 * key, Tier::Original, 0);
            scheduler.push(2 * key + 1, Tier::Guard, 0);
            let tier = scheduler.pop().map(|ticket| ticket.tier);
            scheduler.charge(tier, 50, 0);
            turns[tier.map_or(2, |tier| tier as usize)] += 1;
        }
        turns
    }

    #[test]
    fn only_the_default_schedule_keeps_guards_and_havoc_from_starving() {
        assert_eq!(turns_under_a_flood(Schedule::Integrity), [1000, 0, 0]);
        assert_eq!(turns_under_a_flood(Schedule::Auto), [417, 283, 300]);
    }

    /// The percentages of a long flood that branches, guards and havoc get, if each of their turns brings these `finds`.
    fn shares_with(finds: [u64; 3]) -> [u32; 3] {
        let (mut scheduler, mut turns) = (Scheduler::new(Schedule::Auto, Shares::PROGRAM, true), [0; 3]);
        for key in 0..10_000 {
            scheduler.push(2 * key, Tier::Original, 0);
            scheduler.push(2 * key + 1, Tier::Guard, 0);
            let tier = scheduler.pop().map(|ticket| ticket.tier);
            let index = tier.map_or(2, |tier| tier as usize);
            scheduler.charge(tier, 10_000, finds[index]);
            turns[index] += 1;
        }
        turns.map(|turns| (turns + 50) / 100)
    }

    #[test]
    fn the_work_goes_to_what_finds_most_and_nothing_starves() {
        assert_eq!(shares_with([0, 0, 1]), [9, 6, 85]);
        assert_eq!(shares_with([1, 0, 0]), [56, 14, 30]);
        assert_eq!(shares_with([0, 1, 0]), [28, 42, 30]);
        assert_eq!(shares_with([1, 1, 1]), [42, 28, 30]);
    }

    #[test]
    fn a_flat_schedule_takes_guards_and_branches_as_they_arrive() {
        assert_eq!(turns_under_a_flood(Schedule::Flat), [350, 350, 300]);
    }
}
