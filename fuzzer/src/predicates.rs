//! The predicates that are waiting to be solved, and the outcomes that need no solving.

use std::collections::BTreeMap;

use brink_executor::{Program, SiteId};
use brink_protocol::shared::Execution;
use brink_protocol::{Kind, Kinds};
use brink_scheduler::{MAX_PRIORITY, Schedule, Scheduler, Ticket, Tier};
use brink_solver::Goal;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::EntryId;
use crate::survey::Survey;

/// How many contexts and buckets of one outcome are queued: while it has never been reached, and after.
const MOST_VARIANTS: [u32; 2] = [24, 6];
/// How many contexts and buckets of one outcome are remembered as reached. Beyond that it is taken as common.
const MOST_REACHED: usize = 32;
/// This many attempts that come nearer do not count as failures.
const MOST_STEPS: u32 = 32;

/// After this many attempts in a row that make no run, a predicate waits for a new start. Such attempts cost no work,
/// so nothing else would ever get its turn.
const MOST_IDLE: u32 = 4;

/// A failed attempt to read text is mended in this many inputs.
const MOST_MENDS: u8 = 2;
/// This many attempts in one context count singly, and later ones by their logarithm.
const EXACT_MENDS: u32 = 32;

/// Which executions of a site, in one context, a predicate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bucket {
    /// Those whose occurrence has this many bits.
    Log(u8),
    /// The first unequal comparison after a run of equal ones. Making it equal rarely shows in the coverage.
    Streak(u32),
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
    /// A name for it that holds from one start to the next, unless its source file is built anew.
    fn lasting_name(self, program: &Program) -> u64 {
        let bucket = match self.bucket {
            Bucket::Log(bits) => bits.into(),
            Bucket::Streak(len) => 64 + len,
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
pub(crate) struct Origin {
    pub(crate) entry: EntryId,
    pub(crate) at: Execution,
    pub(crate) remoteness: u32,
    /// The fuel that the entry spends.
    pub(crate) fuel: u64,
    /// The bytes that feed it are spread over much of the input, as those of a compressed stream are.
    pub(crate) is_diffuse: bool,
    /// No attempt has started here.
    pub(crate) is_fresh: bool,
}

impl Origin {
    /// Whether a solver would fare better here: with fewer bytes, with much faster runs, or from nearer.
    pub(crate) fn beats(&self, other: &Origin) -> bool {
        let rank =
            |origin: &Origin| (origin.is_diffuse, (origin.fuel / 64 + 1).ilog2() / 2, origin.remoteness);
        rank(self) < rank(other)
    }
}

struct Waiting {
    origin: Origin,
    /// Where it was first seen. A start that looks better may be a dead end, so every other retry goes back here.
    first: Origin,
    attempts: u32,
    /// How many attempts in a row have been idle.
    idle: u32,
    /// Its ticket, while it is out of the queue for want of a new start.
    parked: Option<Ticket<Key>>,
    name: u64,
}

/// One outcome of one site, over all contexts and buckets.
#[derive(Default)]
struct Family {
    reached: Vec<(u32, Bucket)>,
    queued: u32,
}

/// A predicate that one worker has taken.
pub(crate) struct Task {
    pub(crate) ticket: Ticket<Key>,
    pub(crate) origin: Origin,
    pub(crate) attempt: u32,
    /// An input that solves it is worth keeping even if it covers nothing new.
    pub(crate) is_novel: bool,
}

/// How an attempt went.
pub(crate) enum Attempted {
    /// The predicate needs no more.
    Done,
    /// It left a better start for the next.
    Nearer,
    Failed,
    /// The solver had nothing to run.
    Idle,
}

pub(crate) struct Predicates {
    schedule: Schedule,
    scheduler: Scheduler<Key>,
    waiting: FxHashMap<Key, Waiting>,
    families: FxHashMap<(SiteId, Goal), Family>,
    /// Streaks that have been queued, which the families do not count.
    streaks: FxHashSet<Key>,
    /// How often each failed attempt to read text has been mended.
    mends: FxHashMap<(Execution, [u8; 16]), u8>,
    /// The attempts of earlier starts, at predicates that this one has not yet met, by their lasting names.
    earlier: BTreeMap<u64, u32>,
}

impl Family {
    fn has_reached(&self, key: Key) -> bool {
        let is_done_for_all =
            self.reached.len() >= if matches!(key.goal, Goal::Fire(_)) { 1 } else { MOST_REACHED };
        !matches!(key.bucket, Bucket::Streak(_))
            && (is_done_for_all || self.reached.contains(&(key.context, key.bucket)))
    }
}

impl Predicates {
    pub(crate) fn new(schedule: Schedule, has_havoc: bool, earlier: BTreeMap<u64, u32>) -> Predicates {
        let (waiting, families, streaks, mends) = Default::default();
        Predicates {
            schedule,
            scheduler: Scheduler::new(schedule, has_havoc),
            waiting,
            families,
            streaks,
            mends,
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
        let family = self.families.entry((key.site, key.goal)).or_default();
        if !family.has_reached(key) && !matches!(key.bucket, Bucket::Streak(_)) {
            family.reached.push((key.context, key.bucket));
        }
    }

    /// Whether an attempt to read text that failed for want of `wanted` is to be mended now.
    fn claim_mend(&mut self, at: Execution, wanted: [u8; 16]) -> bool {
        let occurrence =
            if at.occurrence < EXACT_MENDS { at.occurrence } else { at.occurrence.next_power_of_two() };
        let count = self.mends.entry((Execution { occurrence, ..at }, wanted)).or_insert(0);
        *count = count.saturating_add(1);
        *count <= MOST_MENDS
    }

    /// Queues what `survey` shows to be missing. Gives the attempts to read text that the caller is to mend.
    pub(crate) fn absorb(&mut self, survey: Survey, program: &Program) -> Vec<Execution> {
        survey.reached.into_iter().for_each(|key| self.reach(key));
        for (key, origin) in survey.wanted {
            if let Some(waiting) = self.waiting.get_mut(&key) {
                // A start that has failed gives way to any other, and an untried one to a better one.
                if !waiting.origin.is_fresh || origin.beats(&waiting.origin) {
                    waiting.origin = origin;
                }
                if let Some(ticket) = waiting.parked.take() {
                    self.scheduler.retry(ticket);
                }
                continue;
            }
            let family = self.families.entry((key.site, key.goal)).or_default();
            let mut delay = u16::from(!family.reached.is_empty() || family.queued > 0);
            if matches!(key.bucket, Bucket::Streak(_)) {
                delay = 0;
                if self.streaks.len() > 1 << 16 || !self.streaks.insert(key) {
                    continue;
                }
            } else if family.has_reached(key)
                || family.queued >= MOST_VARIANTS[usize::from(!family.reached.is_empty())]
            {
                continue;
            } else {
                family.queued += 1;
            }
            // Havoc on floats finds the exceptions that fill whole ranges. An exact zero needs the solver.
            delay += u16::from(
                matches!(key.goal, Goal::Fire(kind) if Kinds::FLOAT.has(kind) && kind != Kind::FloatDivideByZero),
            );
            let name = key.lasting_name(program);
            let attempts = self.earlier.remove(&name).unwrap_or(0).min(u16::MAX.into());
            self.waiting
                .insert(key, Waiting { origin, first: origin, attempts, idle: 0, parked: None, name });
            self.scheduler.push_tried(
                key,
                if matches!(key.goal, Goal::Fire(_)) { Tier::Guard } else { Tier::Original },
                delay + u16::from(origin.is_diffuse),
                attempts as u16,
            );
        }
        survey
            .mismatches
            .into_iter()
            .filter(|&(at, wanted)| self.claim_mend(at, wanted))
            .map(|(at, _)| at)
            .take(4)
            .collect()
    }

    /// Takes the next predicate that still needs solving, or gives `None` if it is havoc's turn.
    pub(crate) fn take(&mut self) -> Option<Task> {
        loop {
            let ticket = self.scheduler.pop()?;
            let key = ticket.key;
            let family = &self.families[&(key.site, key.goal)];
            let is_novel = family.reached.is_empty() || matches!(key.bucket, Bucket::Streak(_));
            if family.has_reached(key) {
                self.waiting.remove(&key);
            } else if !is_novel && ticket.priority == MAX_PRIORITY && self.schedule.is_tuned() {
                // It has become familiar while it waited.
                self.scheduler.retry(ticket);
            } else if let Some(waiting) = self.waiting.get_mut(&key) {
                let goes_back = !waiting.origin.is_fresh && waiting.attempts % 2 == 1;
                let origin = if goes_back { waiting.first } else { waiting.origin };
                let task = Task { ticket, origin, attempt: waiting.attempts, is_novel };
                waiting.attempts += 1;
                waiting.origin.is_fresh = false;
                waiting.first.is_fresh &= waiting.first.entry != origin.entry;
                return Some(task);
            }
        }
    }

    /// Retires the predicate of `task`, or puts it back.
    pub(crate) fn finish(&mut self, task: Task, verdict: Attempted, work: u64) {
        let ticket = task.ticket;
        self.scheduler.charge(Some(ticket.tier), work);
        if let Some(waiting) = self.waiting.get_mut(&ticket.key) {
            waiting.idle = if matches!(verdict, Attempted::Idle) { waiting.idle + 1 } else { 0 };
            if waiting.idle >= MOST_IDLE {
                waiting.parked = Some(ticket);
                return;
            }
        }
        match verdict {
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

    pub(crate) fn charge_havoc(&mut self, work: u64) {
        self.scheduler.charge(None, work);
    }
}
