//! The predicates that are waiting to be solved, and the outcomes that need no solving.

use std::collections::BTreeMap;

use brink_executor::{Program, SiteId};
use brink_protocol::shared::Execution;
use brink_protocol::{Kind, Kinds};
use brink_scheduler::{MAX_PRIORITY, Schedule, Scheduler, Shares, Ticket, Tier};
use brink_solver::Goal;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::{EntryId, slowness};
use crate::meter::Work;
use crate::tuning::{
    EXACT_REPAIRS, MOST_IDLE_ATTEMPTS, MOST_KNOWN_VARIANTS, MOST_NEW_VARIANTS, MOST_REACHED, MOST_REPAIRS,
    MOST_STEPS, MOST_STREAKS, MOST_WORDS, REPAIRS_PER_TRACE,
};

/// Which executions of a site, in one context, a predicate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// An outcome of a site, in one context and bucket of occurrences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) site: SiteId,
    pub(crate) context: u32,
    pub(crate) bucket: Bucket,
    pub(crate) goal: Goal,
}

impl Key {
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
    attempts: u32,
    /// How many attempts in a row have been idle.
    idle: u32,
    /// The ticket, while the predicate is out of the queue for want of a new start.
    parked: Option<Ticket<Key>>,
    name: u64,
}

/// One outcome of one site, over all contexts and buckets.
#[derive(Default)]
struct Variants {
    reached: Vec<(u32, Bucket)>,
    queued: u32,
    words: u32,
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
    Failed,
    /// The solver had nothing to run.
    Idle,
}

pub(crate) struct Predicates {
    schedule: Schedule,
    scheduler: Scheduler<Key>,
    waiting: FxHashMap<Key, Waiting>,
    variants: FxHashMap<(SiteId, Goal), Variants>,
    /// Streaks and words that have been queued, which the variants do not count.
    streaks: FxHashSet<Key>,
    /// How often each failed attempt to read text has been repaired.
    repairs: FxHashMap<(Execution, Option<[u8; 16]>), u8>,
    /// The attempts of earlier starts, at predicates that this one has not yet met, by their lasting names.
    earlier: BTreeMap<u64, u32>,
}

impl Variants {
    fn has_reached(&self, key: Key) -> bool {
        let is_done_for_all =
            self.reached.len() >= if matches!(key.goal, Goal::Fire(_)) { 1 } else { MOST_REACHED };
        !key.bucket.is_single() && (is_done_for_all || self.reached.contains(&(key.context, key.bucket)))
    }
}

impl Predicates {
    pub(crate) fn new(
        schedule: Schedule,
        shares: Shares,
        has_havoc: bool,
        earlier: BTreeMap<u64, u32>,
    ) -> Predicates {
        let (waiting, variants, streaks, repairs) = Default::default();
        Predicates {
            schedule,
            scheduler: Scheduler::new(schedule, shares, has_havoc),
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

    fn reach(&mut self, key: Key) {
        let variants = self.variants.entry((key.site, key.goal)).or_default();
        if !variants.has_reached(key) && !key.bucket.is_single() {
            variants.reached.push((key.context, key.bucket));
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
            if let Some(waiting) = self.waiting.get_mut(&key) {
                // A start that has failed gives way to any other, and an untried one to a better one.
                if !waiting.start.is_fresh || start.beats(&waiting.start) {
                    waiting.start = start;
                }
                if let Some(ticket) = waiting.parked.take() {
                    self.scheduler.retry(ticket);
                }
                continue;
            }
            let variants = self.variants.entry((key.site, key.goal)).or_default();
            let mut delay = u16::from(!variants.reached.is_empty() || variants.queued > 0);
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
            } else if variants.has_reached(key)
                || variants.queued
                    >= if variants.reached.is_empty() { MOST_NEW_VARIANTS } else { MOST_KNOWN_VARIANTS }
            {
                continue;
            } else {
                variants.queued += 1;
            }
            // Havoc on floats finds the exceptions that fill whole ranges. An exact zero needs the solver.
            delay += u16::from(
                matches!(key.goal, Goal::Fire(kind) if Kinds::FLOAT.has(kind) && kind != Kind::FloatDivideByZero),
            );
            let name = key.lasting_name(program);
            let attempts = self.earlier.remove(&name).unwrap_or(0).min(u16::MAX.into());
            self.waiting.insert(key, Waiting { start, first: start, attempts, idle: 0, parked: None, name });
            self.scheduler.push_tried(
                key,
                if matches!(key.goal, Goal::Fire(_)) { Tier::Guard } else { Tier::Original },
                delay + u16::from(start.is_diffuse),
                attempts as u16,
            );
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
        loop {
            let ticket = self.scheduler.pop()?;
            let key = ticket.key;
            let variants = &self.variants[&(key.site, key.goal)];
            let is_novel = variants.reached.is_empty() || key.bucket.is_single();
            if variants.has_reached(key) {
                self.waiting.remove(&key);
            } else if !is_novel && ticket.priority == MAX_PRIORITY && self.schedule.is_tuned() {
                // The outcome has been reached in another context since the predicate was queued, so others go first.
                self.scheduler.retry(ticket);
            } else if let Some(waiting) = self.waiting.get_mut(&key) {
                let goes_back = !waiting.start.is_fresh && waiting.attempts % 2 == 1;
                let start = if goes_back { waiting.first } else { waiting.start };
                let task = Task { ticket, start, attempt: waiting.attempts, is_novel };
                waiting.attempts += 1;
                waiting.start.is_fresh = false;
                waiting.first.is_fresh &= waiting.first.entry != start.entry;
                return Some(task);
            }
        }
    }

    /// Retires the predicate of `task`, or puts it back.
    pub(crate) fn finish(&mut self, task: Task, result: Attempted, work: Work) {
        let ticket = task.ticket;
        self.scheduler.charge(Some(ticket.tier), work.weighted(), work.discoveries);
        if let Some(waiting) = self.waiting.get_mut(&ticket.key) {
            waiting.idle = if matches!(result, Attempted::Idle) { waiting.idle + 1 } else { 0 };
            if waiting.idle >= MOST_IDLE_ATTEMPTS {
                waiting.parked = Some(ticket);
                return;
            }
        }
        match result {
            Attempted::Done => {
                self.reach(ticket.key);
                self.waiting.remove(&ticket.key);
            }
            Attempted::Nearer if self.schedule.is_tuned() && task.attempt < MOST_STEPS => {
                self.scheduler.retry(Ticket { priority: ticket.priority.saturating_add(1), ..ticket });
            }
            _ => self.scheduler.retry(ticket),
        }
    }

    pub(crate) fn charge_havoc(&mut self, work: Work) {
        self.scheduler.charge(None, work.weighted(), work.discoveries);
    }
}
