//! The predicates that are waiting to be solved, and the outcomes that need no solving.

use std::collections::BTreeMap;

use brink_executor::{Program, SiteId};
use brink_protocol::shared::Execution;
use brink_protocol::{Kind, Kinds};
use brink_scheduler::{MAX_PRIORITY, Schedule, Scheduler, Ticket, Tier};
use brink_solver::Goal;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::corpus::{EntryId, slowness};
use crate::meter::Work;
use crate::options::{Options, Part};
use crate::target_profile::TargetProfile;
use crate::tuning::{
    BITS_PER_DELAY, EXACT_REPAIRS, FAILURES_TO_RETIRE, MOST_IDLE_ATTEMPTS, MOST_KNOWN_VARIANTS, MOST_LAG,
    MOST_NEW_VARIANTS, MOST_REACHED, MOST_REPAIRS, MOST_REVIVALS, MOST_STEPS, MOST_STREAKS, MOST_VARIANTS,
    MOST_WORDS, REPAIRS_PER_TRACE,
};

/// Which executions of a site, in one context, a predicate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Bucket {
    /// Those whose occurrence has this many bits.
    Log(u8),
    /// The first unequal comparison after a run of equal ones. Making it equal rarely shows in the coverage.
    Streak(u32),
    /// The comparison with one word of a table, by its hash.
    Word(u32),
}

impl Bucket {
    /// Whether the predicate stands for one outcome that coverage does not show, so that its solution must be kept.
    fn is_single(self) -> bool {
        !matches!(self, Bucket::Log(_))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Goal")]
enum SavedGoal {
    Taken(bool),
    Case(u32),
    Default,
    Fire(Kind),
}

/// An outcome of a site, in one context and bucket of occurrences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) site: SiteId,
    pub(crate) context: u32,
    pub(crate) bucket: Bucket,
    #[serde(with = "SavedGoal")]
    pub(crate) goal: Goal,
}

impl Key {
    fn tier(self) -> Tier {
        if matches!(self.goal, Goal::Fire(_)) { Tier::Guard } else { Tier::Original }
    }

    /// A name for the predicate that holds from one start to the next, unless its source file is built anew.
    fn lasting_name(self, program: &Program) -> u64 {
        let bucket = match self.bucket {
            Bucket::Log(bits) => bits.into(),
            Bucket::Streak(len) => 64 + len,
            Bucket::Word(hash) => hash | 1 << 31,
        };
        let goal = match self.goal {
            Goal::Taken(taken) => [0, taken.into()],
            Goal::Case(index) => [1, index],
            Goal::Default => [2, 0],
            Goal::Fire(kind) => [3, kind as u32],
        };
        let words = [self.context, bucket, goal[0], goal[1]].map(u32::to_le_bytes);
        twox_hash::XxHash64::oneshot(program.lasting_name(self.site), words.as_flattened())
    }
}

/// Where a predicate can be worked on.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub(crate) entry: EntryId,
    pub(crate) at: Execution,
    pub(crate) remoteness: u32,
    /// The fuel that the entry spends. Its time would rank a seed, which runs in a cold process, below its broken mutants.
    pub(crate) fuel: u64,
    /// The bytes that feed the predicate are spread over much of the input, as those of a compressed stream are.
    pub(crate) is_diffuse: bool,
    /// The predicate is a guard, and the input feeds only one of its two operands.
    pub(crate) is_half_fed: bool,
    /// No attempt has started here.
    pub(crate) is_fresh: bool,
}

impl Start {
    /// Whether a solver would fare better here: with fewer bytes, with both operands to move, with much faster runs, or from nearer.
    pub(crate) fn beats(&self, other: &Start) -> bool {
        let rank =
            |start: &Start| (start.is_diffuse, start.is_half_fed, slowness(start.fuel), start.remoteness);
        rank(self) < rank(other)
    }
}

/// What one trace shows, gathered before the shared state is locked.
#[derive(Default)]
pub(crate) struct Outcomes {
    /// The outcomes that the run has had.
    pub(crate) reached: Vec<Key>,
    /// The outcomes that it has missed.
    pub(crate) wanted: Vec<(Key, Start)>,
    /// The library's attempts to read text, each with what it wanted if it failed.
    pub(crate) repairs: Vec<(Execution, Option<[u8; 16]>)>,
}

struct Waiting {
    start: Start,
    /// Where the predicate was first seen. A start that looks better may be a dead end, so every other retry goes back here.
    first: Start,
    /// The best of all the starts that it has had.
    best: Start,
    attempts: u32,
    /// The failures since its priority was last restored, and how often that has been.
    failures: u32,
    revivals: u16,
    /// The [remoteness](Variants::remoteness) that its priority already allows for.
    remoteness: u16,
    /// As [`Variants::bits_short`], for its own attempts.
    bits_short: Option<u32>,
    /// How many attempts in a row have been idle.
    idle: u32,
    /// The ticket, while the predicate is out of the queue: for want of a new start, or since it has retired.
    parked: Option<Ticket<Key>>,
    name: u64,
}

/// One outcome of one site, over all contexts and buckets.
#[derive(Default)]
struct Variants {
    reached: Vec<(u32, Bucket)>,
    /// How many have been queued, and how many of those wait for their first attempt.
    queued: u32,
    untried: u32,
    words: u32,
    /// For a guard, by how many bits the largest result of any attempt has been too small.
    bits_short: Option<u32>,
}

/// A predicate that one worker has taken.
pub(crate) struct Task {
    pub(crate) ticket: Ticket<Key>,
    pub(crate) start: Start,
    pub(crate) attempt: u32,
    /// An input that solves the predicate is worth keeping even if it covers nothing new.
    pub(crate) is_novel: bool,
}

/// How an attempt went.
pub(crate) enum Attempted {
    /// The predicate needs no more.
    Done,
    /// The attempt left a better start for the next.
    Nearer,
    /// A guard's largest result was too small by this many bits.
    Failed(Option<u32>),
    /// The solver had nothing to run.
    Idle,
}

pub(crate) struct Predicates {
    schedule: Schedule,
    retires: bool,
    /// All the work of the search, and that at which the retired predicates last came back.
    work: u64,
    recalled_at: u64,
    scheduler: Scheduler<Key>,
    waiting: FxHashMap<Key, Waiting>,
    variants: FxHashMap<(SiteId, Goal), Variants>,
    /// Streaks and words that have been queued or reached, which the variants do not count.
    streaks: FxHashSet<Key>,
    /// How often each failed attempt to read text has been repaired.
    repairs: FxHashMap<(Execution, Option<[u8; 16]>), u8>,
    /// The attempts of earlier starts, at predicates that this one has not yet met, by their lasting names.
    earlier: BTreeMap<u64, u32>,
}

impl Variants {
    /// Whether another context or bucket may be queued. A variant that has been tried makes room for the next.
    fn has_room(&self) -> bool {
        match self.reached.is_empty() {
            true => self.untried < MOST_NEW_VARIANTS && self.queued < MOST_VARIANTS,
            false => self.queued < MOST_KNOWN_VARIANTS,
        }
    }

    /// The failures that a guard counts as having had for being far out of reach.
    fn remoteness(&self) -> u16 {
        self.bits_short.map_or(0, |bits| bits.min(24) / BITS_PER_DELAY) as u16
    }

    /// The same for the variant `waiting`. One that has stayed further from the error than another counts as more remote.
    fn remoteness_of(&self, waiting: &Waiting) -> u16 {
        let lag = waiting.bits_short.zip(self.bits_short).map_or(0, |(own, least)| own.saturating_sub(least));
        self.remoteness() + lag.min(MOST_LAG) as u16
    }

    fn has_reached(&self, key: Key) -> bool {
        let is_done_for_all =
            self.reached.len() >= if matches!(key.goal, Goal::Fire(_)) { 1 } else { MOST_REACHED };
        !key.bucket.is_single() && (is_done_for_all || self.reached.contains(&(key.context, key.bucket)))
    }
}

impl Predicates {
    pub(crate) fn new(options: &Options, profile: &TargetProfile, earlier: BTreeMap<u64, u32>) -> Predicates {
        let (waiting, variants, streaks, repairs) = Default::default();
        Predicates {
            schedule: options.schedule,
            retires: profile.retires_predicates,
            work: 0,
            recalled_at: 0,
            scheduler: Scheduler::new(options.schedule, profile.shares, options.has(Part::Havoc)),
            waiting,
            variants,
            streaks,
            repairs,
            earlier,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.scheduler.len()
    }

    /// How often each open predicate has been tried, by its lasting name.
    pub(crate) fn attempts(&self) -> Vec<(u64, u32)> {
        let tried = self
            .waiting
            .values()
            .filter(|waiting| waiting.attempts > 0)
            .map(|waiting| (waiting.name, waiting.attempts));
        tried.chain(self.earlier.iter().map(|(&name, &attempts)| (name, attempts))).collect()
    }

    /// The outcomes that need no more solving.
    pub(crate) fn solved(&self) -> Vec<Key> {
        let of_variants = self.variants.iter().flat_map(|(&(site, goal), variants)| {
            variants.reached.iter().map(move |&(context, bucket)| Key { site, context, bucket, goal })
        });
        of_variants
            .chain(self.streaks.iter().copied().filter(|key| !self.waiting.contains_key(key)))
            .collect()
    }

    /// Notes that some run has had the outcome `key`.
    pub(crate) fn reach(&mut self, key: Key) {
        let variants = self.variants.entry((key.site, key.goal)).or_default();
        if !key.bucket.is_single() {
            if !variants.has_reached(key) {
                variants.reached.push((key.context, key.bucket));
            }
        } else if self.streaks.len() <= MOST_STREAKS && self.streaks.insert(key) {
            variants.words += u32::from(matches!(key.bucket, Bucket::Word(_)));
        }
    }

    /// Offers another `start` to the predicate `key`, which is waiting.
    fn offer(&mut self, key: Key, start: Start) {
        let Some(waiting) = self.waiting.get_mut(&key) else { return };
        // A start that has failed gives way to any other, and an untried one to a better one.
        if !waiting.start.is_fresh || start.beats(&waiting.start) {
            waiting.start = start;
        }
        let is_best = start.beats(&waiting.best);
        if is_best {
            waiting.best = start;
        }
        if is_best && waiting.failures > 0 && waiting.revivals < MOST_REVIVALS && self.schedule.is_tuned() {
            // A predicate that a worker has taken is neither parked nor in the queue, and comes back by itself.
            if waiting.parked.take().or_else(|| self.scheduler.remove(&key, key.tier())).is_some() {
                // A first attempt is cheap, and a better start deserves no more.
                (waiting.attempts, waiting.failures, waiting.revivals) = (0, 0, waiting.revivals + 1);
                self.scheduler.push(
                    key,
                    key.tier(),
                    waiting.revivals + self.variants[&(key.site, key.goal)].remoteness(),
                );
            }
        } else if let Some(ticket) = waiting.parked.take_if(|_| is_best || waiting.idle >= MOST_IDLE_ATTEMPTS)
        {
            self.scheduler.retry(ticket);
        }
    }

    /// Whether an attempt to read text is to be repaired now: for want of `wanted`, or else with other spellings.
    fn claim_repair(&mut self, at: Execution, wanted: Option<[u8; 16]>) -> bool {
        let occurrence =
            if at.occurrence < EXACT_REPAIRS { at.occurrence } else { at.occurrence.next_power_of_two() };
        let count = self.repairs.entry((Execution { occurrence, ..at }, wanted)).or_insert(0);
        *count = count.saturating_add(1);
        *count <= if wanted.is_some() { MOST_REPAIRS } else { 1 }
    }

    /// Queues what `outcomes` shows to be missing. Gives the attempts to read text that the caller is to repair.
    pub(crate) fn absorb(&mut self, mut outcomes: Outcomes, program: &Program) -> Vec<Execution> {
        outcomes.reached.into_iter().for_each(|key| self.reach(key));
        for (key, start) in outcomes.wanted {
            if self.waiting.contains_key(&key) {
                self.offer(key, start);
                continue;
            }
            let variants = self.variants.entry((key.site, key.goal)).or_default();
            let mut delay = u16::from(!variants.reached.is_empty() || variants.queued > 0);
            let remoteness = variants.remoteness();
            if key.bucket.is_single() {
                let is_word = matches!(key.bucket, Bucket::Word(_));
                if self.streaks.len() > MOST_STREAKS
                    || is_word && variants.words >= MOST_WORDS
                    || !self.streaks.insert(key)
                {
                    continue;
                }
                delay = is_word.into();
                variants.words += u32::from(is_word);
            } else if variants.has_reached(key) || !variants.has_room() {
                continue;
            } else {
                // Each guard gets its second context before any gets its tenth.
                let for_number = match key.tier() {
                    Tier::Guard => variants.queued.max(1).ilog(8),
                    Tier::Original => variants.queued / MOST_NEW_VARIANTS,
                };
                delay += for_number as u16 + remoteness;
                (variants.queued, variants.untried) = (variants.queued + 1, variants.untried + 1);
            }
            // Havoc on floats finds the exceptions that fill whole ranges. An exact zero needs the solver.
            delay += u16::from(
                matches!(key.goal, Goal::Fire(kind) if Kinds::FLOAT.has(kind) && kind != Kind::FloatDivideByZero),
            );
            let name = key.lasting_name(program);
            let attempts = self.earlier.remove(&name).unwrap_or(0).min(u16::MAX.into());
            let (failures, revivals, idle, parked, bits_short) = Default::default();
            self.waiting.insert(
                key,
                Waiting {
                    start,
                    first: start,
                    remoteness,
                    bits_short,
                    best: start,
                    attempts,
                    failures,
                    revivals,
                    idle,
                    parked,
                    name,
                },
            );
            self.scheduler.push_tried(key, key.tier(), delay + u16::from(start.is_diffuse), attempts as u16);
        }
        outcomes.repairs.sort_by_key(|(_, wanted)| wanted.is_none());
        outcomes
            .repairs
            .into_iter()
            .filter(|&(at, wanted)| self.claim_repair(at, wanted))
            .map(|(at, _)| at)
            .take(REPAIRS_PER_TRACE)
            .collect()
    }

    /// Takes the next predicate that still needs solving, or gives `None` if it is havoc's turn.
    pub(crate) fn take(&mut self) -> Option<Task> {
        if self.scheduler.is_empty() && self.work > 2 * self.recalled_at {
            self.recall();
        }
        loop {
            let ticket = self.scheduler.pop()?;
            let key = ticket.key;
            let variants = self.variants.entry((key.site, key.goal)).or_default();
            let is_novel = variants.reached.is_empty() || key.bucket.is_single();
            if variants.has_reached(key) {
                self.waiting.remove(&key);
            } else if !is_novel && ticket.priority == MAX_PRIORITY && self.schedule.is_tuned() {
                // The outcome has been reached in another context since the predicate was queued, so others go first.
                self.scheduler.retry(ticket);
            } else if let Some(waiting) = self.waiting.get_mut(&key) {
                // Another context may have shown meanwhile that the guard is far out of reach.
                let remoteness = variants.remoteness_of(waiting);
                let applied = std::mem::replace(&mut waiting.remoteness, remoteness);
                if waiting.remoteness > applied && self.schedule.is_tuned() {
                    self.scheduler.retry_later(ticket, waiting.remoteness - applied - 1);
                    continue;
                }
                let goes_back = !waiting.start.is_fresh && waiting.attempts % 2 == 1;
                let start = if goes_back { waiting.first } else { waiting.start };
                let task = Task { ticket, start, attempt: waiting.attempts, is_novel };
                if waiting.first.is_fresh && waiting.failures == 0 {
                    variants.untried = variants.untried.saturating_sub(u32::from(!key.bucket.is_single()));
                }
                waiting.attempts += 1;
                waiting.start.is_fresh = false;
                waiting.first.is_fresh &= waiting.first.entry != start.entry;
                return Some(task);
            }
        }
    }

    /// Gives each retired predicate two more attempts.
    fn recall(&mut self) {
        self.recalled_at = self.work;
        for waiting in self.waiting.values_mut().filter(|waiting| waiting.failures >= FAILURES_TO_RETIRE) {
            if let Some(ticket) = waiting.parked.take() {
                waiting.failures = FAILURES_TO_RETIRE - 2;
                self.scheduler.retry(ticket);
            }
        }
    }

    /// Is done with the predicate of `task`, or puts it back.
    pub(crate) fn finish(&mut self, task: Task, result: Attempted, work: Work) {
        let ticket @ Ticket { key, .. } = task.ticket;
        self.scheduler.charge(Some(ticket.tier), work.weighted(), work.discoveries);
        self.work += work.total;
        let Some(waiting) = self.waiting.get_mut(&key) else { return };
        waiting.idle = if matches!(result, Attempted::Idle) { waiting.idle + 1 } else { 0 };
        match result {
            Attempted::Done => {
                self.reach(key);
                self.waiting.remove(&key);
            }
            Attempted::Nearer if self.schedule.is_tuned() && task.attempt < MOST_STEPS => {
                self.scheduler.retry(Ticket { priority: ticket.priority.saturating_add(1), ..ticket });
            }
            _ => {
                let variants = self.variants.entry((key.site, key.goal)).or_default();
                if let Attempted::Failed(Some(bits)) = result {
                    for least in [&mut variants.bits_short, &mut waiting.bits_short] {
                        *least = Some(least.map_or(bits, |least| least.min(bits)));
                    }
                }
                waiting.remoteness = variants.remoteness_of(waiting);
                waiting.failures += 1 + u32::from(variants.remoteness());
                if waiting.idle >= MOST_IDLE_ATTEMPTS
                    || self.retires && waiting.failures >= FAILURES_TO_RETIRE
                {
                    waiting.parked = Some(ticket);
                } else {
                    self.scheduler.retry_later(ticket, waiting.remoteness);
                }
            }
        }
    }

    pub(crate) fn charge_havoc(&mut self, work: Work) {
        self.scheduler.charge(None, work.weighted(), work.discoveries);
        self.work += work.total;
    }
}

#[cfg(test)]
mod tests;
