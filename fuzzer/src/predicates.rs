//! The predicates that are waiting to be solved, and the outcomes that need no solving.

use brink_executor::{Program, SiteId, Trace};
use brink_protocol::shared::Execution;
use brink_protocol::{Action, Kind, Kinds, Parse};
use brink_scheduler::{MAX_PRIORITY, Schedule, Scheduler, Ticket, Tier};
use brink_solver::Goal;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::{Entry, EntryId};

/// How many contexts and buckets of one outcome are queued: while it has never been reached, and after.
const MOST_VARIANTS: [u32; 2] = [24, 6];
/// How many contexts and buckets of one outcome are remembered as reached. Beyond that it is taken as common.
const MOST_REACHED: usize = 32;
/// This many attempts that come nearer do not count as failures.
const MOST_STEPS: u32 = 32;
/// The longest run of equal bytes in a hand-written comparison loop that is extended one by one.
const LONGEST_STREAK: u32 = 256;

/// A failed attempt to read text is mended in this many inputs.
const MOST_MENDS: u8 = 2;
/// This many attempts in one context count singly, and later ones by their logarithm.
const EXACT_MENDS: u32 = 32;

/// Which executions of a site, in one context, a predicate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Bucket {
    /// Those whose occurrence has this many bits.
    Log(u8),
    /// The first unequal comparison after a run of equal ones. Making it equal rarely shows in the coverage.
    Streak(u32),
}

/// An outcome of a site, in one context and bucket of occurrences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    site: SiteId,
    context: u32,
    bucket: Bucket,
    pub(crate) goal: Goal,
}

/// Where a predicate can be worked on.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) entry: EntryId,
    pub(crate) at: Execution,
    remoteness: u32,
    /// The fuel that the entry spends.
    fuel: u64,
    /// The bytes that feed it are spread over much of the input, as those of a compressed stream are.
    pub(crate) is_diffuse: bool,
    /// No attempt has started here.
    pub(crate) is_fresh: bool,
}

impl Origin {
    /// Whether a solver would fare better here: with fewer bytes, with much faster runs, or from nearer.
    fn beats(&self, other: &Origin) -> bool {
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
}

/// What one trace shows, gathered before the shared state is locked.
pub(crate) struct Survey {
    reached: Vec<Key>,
    wanted: Vec<(Key, Origin)>,
    /// The library's failed attempts to read text.
    mismatches: Vec<(Execution, [u8; 16])>,
}

impl Survey {
    pub(crate) fn of(entry: &Entry, trace: &Trace, program: &Program, checks: Kinds) -> Survey {
        let mut survey = Survey { reached: Vec::new(), wanted: Vec::new(), mismatches: Vec::new() };
        let (mut reached, mut wanted) = (FxHashSet::default(), FxHashMap::default());
        let (mut has_been_equal, mut has_differed) = (FxHashSet::default(), FxHashSet::default());
        for record in trace.records().iter().filter(|record| record.at.site < program.site_count()) {
            let (at, site) = (record.at, program.site(record.at.site));
            if at.site == Parse::SITE {
                let wanted = Parse::unpack(&record.operands).and_then(|parse| parse.outcome.err());
                survey.mismatches.extend(wanted.map(|wanted| (at, wanted)));
                continue;
            }
            let bucket = Bucket::Log((u32::BITS - at.occurrence.leading_zeros()) as u8);
            let key = |goal| Key { site: at.site, context: at.context, bucket, goal };
            let outcome = Goal::reached(site, &record.operands);
            let is_new = outcome.is_none_or(|outcome| reached.insert(key(outcome)));
            survey.reached.extend(outcome.filter(|_| is_new && site.op.is_branch()).map(key));

            let mut want = |key: Key| {
                let remoteness = key.goal.remoteness(site, &record.operands);
                let is_diffuse =
                    trace.input().len() > 256 && record.labels.iter().any(|label| label.count_ones() > 2);
                let origin =
                    Origin { entry: entry.id, at, remoteness, fuel: entry.fuel, is_diffuse, is_fresh: true };
                let index = *wanted.entry(key).or_insert(survey.wanted.len());
                match survey.wanted.get_mut(index) {
                    None => survey.wanted.push((key, origin)),
                    Some((_, nearest)) if origin.beats(nearest) => *nearest = origin,
                    // Of equally near executions of a guard, a later one has more terms to raise.
                    Some((_, nearest)) if !site.op.is_branch() && !nearest.beats(&origin) => {
                        *nearest = origin
                    }
                    Some(_) => {}
                }
            };
            if matches!(site.op.action, Action::Equal | Action::Bytes) && at.occurrence < LONGEST_STREAK {
                let place = (at.site, at.context);
                if outcome == Some(Goal::Taken(true)) {
                    has_been_equal.insert(place);
                } else if has_differed.insert(place) && has_been_equal.contains(&place) && at.occurrence > 2 {
                    want(Key { bucket: Bucket::Streak(at.occurrence), ..key(Goal::Taken(true)) });
                }
            }
            // A large switch is offered once for each context.
            if site.op.action != Action::Switch
                || is_new && reached.insert(Key { bucket: Bucket::Streak(0), ..key(Goal::Default) })
            {
                let is_checked =
                    |goal: &Goal| if let Goal::Fire(kind) = goal { checks.has(*kind) } else { true };
                Goal::all(site)
                    .into_iter()
                    .filter(is_checked)
                    .filter(|&goal| Some(goal) != outcome)
                    .map(key)
                    .for_each(want);
            }
        }
        survey
    }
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
    pub(crate) fn new(schedule: Schedule) -> Predicates {
        let (waiting, families, streaks, mends) = Default::default();
        Predicates { schedule, scheduler: Scheduler::new(schedule), waiting, families, streaks, mends }
    }

    pub(crate) fn len(&self) -> usize {
        self.scheduler.len()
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
    pub(crate) fn absorb(&mut self, survey: Survey) -> Vec<Execution> {
        survey.reached.into_iter().for_each(|key| self.reach(key));
        for (key, origin) in survey.wanted {
            if let Some(waiting) = self.waiting.get_mut(&key) {
                // A start that has failed gives way to any other, and an untried one to a better one.
                if !waiting.origin.is_fresh || origin.beats(&waiting.origin) {
                    waiting.origin = origin;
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
            self.waiting.insert(key, Waiting { origin, first: origin, attempts: 0 });
            self.scheduler.push(
                key,
                if matches!(key.goal, Goal::Fire(_)) { Tier::Guard } else { Tier::Original },
                delay + u16::from(origin.is_diffuse),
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
            } else if !is_novel && ticket.priority == MAX_PRIORITY && self.schedule == Schedule::Auto {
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
        match verdict {
            Attempted::Done => {
                self.reach(ticket.key);
                self.waiting.remove(&ticket.key);
            }
            Attempted::Nearer if self.schedule == Schedule::Auto && task.attempt < MOST_STEPS => {
                self.scheduler.retry(Ticket { priority: ticket.priority.saturating_add(1), ..ticket });
            }
            _ => self.scheduler.retry(ticket),
        }
    }

    pub(crate) fn charge_havoc(&mut self, work: u64) {
        self.scheduler.charge(None, work);
    }
}
