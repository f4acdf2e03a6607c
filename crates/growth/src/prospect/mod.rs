//! One guard's prediction under one recipe, and the way from small counts to the large run.

mod preparing;

use anyhow::Result;
use brink_campaign::recipe::LARGEST;
use brink_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Key, Large, Outcome, Plan, Reading};
use crate::curve::Curve;
use crate::ladder::{self, Ladder};

/// Each rung has up to this many times the count of the last, or the second number after a surprise. The large run may be
/// half as far again.
const STRIDES: [u64; 2] = [16, 3];
/// A run that is expected to take fewer microseconds than this needs no rung before it.
const QUICK: u64 = 50_000;
/// Less fuel than this tells nothing of how a run's work grows.
const TELLING_FUEL: u64 = 256;
/// A run has looped over its repeats if it has spent a unit of fuel for this many of them.
const TURNS_PER_FUEL: u64 = 1024;
/// Gauging all guards slows a run about this many times.
const GAUGING_SLOWDOWN: u64 = 4;
/// What a process holds whatever its input.
const BASE_MEMORY: u64 = 16 << 20;
/// A large count is raised by this part, so that one run serves the guards beside it too.
const SHARED_MARGIN: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    /// Only a ladder has been run.
    Fresh,
    Climbing,
    /// Its next run needs more memory than was free.
    NoMemory,
    /// The guard has stopped rising, or has not fired.
    Refuted,
}

/// How a recipe gets to a guard. If one recipe has failed, one of another manner is the likeliest to do better.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// The program does not loop over the repeats, so only their length matters.
    Length,
    /// One byte is repeated, which lengthens a token.
    Token,
    /// A longer span is repeated.
    Records,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Cost {
    count: u64,
    work: u64,
    fuel: u64,
    memory: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Prospect {
    pub(crate) key: Key,
    /// Its count is the predicted one.
    pub(crate) plan: Plan,
    /// A hash of the guards that rise with it. Recipes that share one are likely to meet the same limit.
    pub(crate) route: u64,
    pub(crate) state: State,
    /// How many guards rise with it. The more, the further the repeats get into the program.
    pub(crate) breadth: usize,
    /// See [`Level::is_lone`](crate::Level::is_lone).
    is_lone: bool,
    limit: i128,
    points: Vec<(u64, i128)>,
    /// Of the last run.
    cost: Cost,
    /// The work grows with the square of the count.
    is_quadratic: bool,
    /// The guard rises in steps, so its heights lie below any curve.
    is_stepped: bool,
    /// Its last large run has spent much less fuel than its count called for.
    pub(crate) was_cut_short: bool,
    /// The last height was far from the curve.
    has_surprised: bool,
    /// The site of each comparison that is predicted to turn, and the count for that.
    turns: Vec<(u32, u64)>,
    /// Each guard that its recipe raises, and the count that is predicted for that.
    companions: Vec<(Key, u64)>,
}

/// Whether the work has grown much faster than the count between two runs. Short runs tell nothing.
fn is_quadratic(before: Cost, after: Cost) -> bool {
    let factor = (after.count as f64 / before.count as f64).powf(1.6);
    let has_soared =
        |before: u64, after: u64, least: u64| after > least && after as f64 > before as f64 * factor;
    has_soared(before.fuel, after.fuel, TELLING_FUEL) || has_soared(before.work, after.work, QUICK)
}

impl Prospect {
    /// What the `ladder` of `plan` predicts for the guard `key`, if its recipe can get there.
    pub(crate) fn of(plan: &Plan, ladder: &Ladder, guard: (Key, i128), route: u64) -> Option<Prospect> {
        let is_reached = |it: &Prospect| ladder.end_of(it.key).is_none_or(|end| it.plan.recipe.count < end);
        Prospect::through(plan, ladder, guard, route).filter(Prospect::is_steady).filter(is_reached)
    }

    /// The same for two runs at large counts. It needs no more small ones.
    pub(crate) fn of_large(plan: &Plan, ladder: &Ladder, guard: (Key, i128)) -> Option<Prospect> {
        let (prospect, (_, last)) = (Prospect::through(plan, ladder, guard, 0)?, ladder.0.last()?);
        let cost = Cost { work: last.work, memory: last.memory, ..prospect.cost };
        Some(Prospect { state: State::Climbing, cost, is_quadratic: false, ..prospect })
    }

    fn through(plan: &Plan, ladder: &Ladder, (key, limit): (Key, i128), route: u64) -> Option<Prospect> {
        let [.., before, last] = Vec::from_iter(ladder.0.iter().map(|(count, reading)| Cost {
            count: *count,
            work: reading.work / GAUGING_SLOWDOWN,
            fuel: reading.fuel,
            memory: 0,
        }))[..] else {
            return None;
        };
        let mut prospect = Prospect {
            key,
            plan: plan.clone(),
            route,
            state: State::Fresh,
            breadth: 0,
            is_lone: ladder
                .0
                .iter()
                .rev()
                .find_map(|(_, reading)| reading.level(key))
                .is_some_and(|it| it.is_lone),
            limit,
            points: ladder.points(|reading| reading.height(key)),
            cost: last,
            is_quadratic: is_quadratic(before, last),
            is_stepped: false,
            was_cut_short: false,
            has_surprised: false,
            turns: Vec::new(),
            companions: Vec::new(),
        };
        prospect.predict().map(|()| prospect)
    }

    /// Whether its heights rise as a size does, and not by chance. Just two of them count only for a guard that short inputs do
    /// not reach, as that of a buffer's next size.
    fn is_steady(&self) -> bool {
        match self.points[self.points.len().saturating_sub(4)..] {
            [(_, first), (_, last)] => self.plan.recipe.unit() > 0 && first > 0 && last / 2 >= first,
            ref last => last.is_sorted_by(|a, b| a.1 <= b.1),
        }
    }

    /// The count of its last run.
    pub(crate) fn reached(&self) -> u64 {
        self.cost.count
    }

    /// The plan of a small run that reaches its guard.
    pub(crate) fn small_plan(&self) -> Plan {
        self.plan.at(self.points[(self.points.len() - 1).min(2)].0)
    }

    fn predict(&mut self) -> Option<()> {
        let (curve, most) = (Curve::through(&self.points)?, self.plan.recipe.most_count(LARGEST));
        let count =
            curve.crossing(self.limit).filter(|&least| least <= most).and(curve.count_for(self.limit))?;
        // A limit that is off by one leaves no room for a margin. Nor does `length + 1`, whose operand would wrap first.
        let ample = count + count / SHARED_MARGIN;
        let has_room = count > ladder::MOST
            && !(self.is_lone && curve.is_exact())
            && !self.turns.iter().any(|(_, turn)| (count - 2..=ample).contains(turn));
        self.plan.recipe.count = most.min(if has_room { ample } else { count });
        Some(())
    }

    /// What makes one prospect of a guard better than another.
    pub(crate) fn burden(&self) -> u64 {
        self.plan.recipe.size().max(self.plan.recipe.count)
    }

    pub(crate) fn manner(&self) -> Manner {
        if self.cost.fuel.saturating_mul(TURNS_PER_FUEL) < self.cost.count {
            Manner::Length
        } else if self.plan.recipe.unit() == 1 {
            Manner::Token
        } else {
            Manner::Records
        }
    }

    /// The microseconds that a run at `count` is expected to take.
    pub(crate) fn work_at(&self, count: u64) -> u64 {
        let factor = (count as f64 / self.cost.count as f64).powi(1 + i32::from(self.is_quadratic));
        (self.cost.work.max(1) as f64 * factor) as u64
    }

    fn memory_at(&self, count: u64) -> u64 {
        let size = |count| self.plan.recipe.at(count).size();
        let held = self.cost.memory.saturating_sub(size(self.cost.count) + BASE_MEMORY);
        size(count).saturating_add((held as f64 * count as f64 / self.cost.count as f64) as u64)
    }

    /// The count of its next run: a rung on the way, or the predicted one.
    pub(crate) fn next_count(&self) -> u64 {
        let (last, goal, stride) =
            (self.cost.count, self.plan.recipe.count, STRIDES[usize::from(self.has_surprised)]);
        if goal <= last.saturating_mul(stride * 3 / 2) || self.work_at(goal) < QUICK {
            return goal;
        }
        (goal / stride).clamp(last * 2, last * stride)
    }

    /// The comparisons that are predicted to turn after its last run and by `count`. One may be the program's own limit.
    pub(crate) fn turns_until(&self, count: u64) -> impl Iterator<Item = u32> {
        let counts = self.cost.count..=count + if self.is_stepped { count / SHARED_MARGIN } else { 0 };
        self.turns.iter().filter(move |(_, turn)| counts.contains(turn)).map(|&(site, _)| site)
    }

    /// The guards that its recipe is predicted to fire by its count. Their counts have margins too.
    pub(crate) fn due(&self) -> impl Iterator<Item = Key> {
        let own = self.plan.recipe.count;
        self.companions.iter().filter(move |it| it.1 <= own + own / SHARED_MARGIN).map(|it| it.0)
    }

    /// Whether a comparison is predicted to turn just before its guard fires. That is how a check against this very error looks.
    pub(crate) fn checks(&self) -> impl Iterator<Item = u32> {
        let own = self.plan.recipe.count;
        let counts = own - 2 * own / SHARED_MARGIN..=own;
        self.turns.iter().filter(move |it| !self.is_stepped && counts.contains(&it.1)).map(|it| it.0)
    }

    /// Whether its run would first meet a known error that it is unlikely to get past. That is one at about its own count,
    /// since the two probably share a variable, or an earlier one that `sizes_memory`.
    pub(crate) fn follows_error(
        &self,
        is_open: impl Fn(Key) -> bool,
        sizes_memory: impl Fn(Key) -> bool,
    ) -> bool {
        let own = self.plan.recipe.count;
        self.companions.iter().any(|&(key, count)| {
            !is_open(key) && (count.abs_diff(own) <= own / SHARED_MARGIN || count < own && sizes_memory(key))
        })
    }

    /// Makes its next run. If that was a large run at the predicted count, and has come to an end, gives the guards that it has
    /// tested. A crash would end any longer run as well, so it has tested all that the recipe raises.
    pub(crate) fn climb(&mut self, bench: &mut dyn Bench) -> Result<Option<Vec<Key>>> {
        let count = self.next_count();
        let (is_last, work, plan) =
            (count == self.plan.recipe.count, self.work_at(count), self.plan.at(count));
        // A number that is merely large may need no large run. Only a large run judges the accuracy of a long sum.
        let is_small = is_last
            && work < QUICK
            && plan.recipe.size() <= ladder::MOST
            && self.key.kind != Kind::FloatInaccurate;
        if is_small && matches!(bench.gauge(&plan, false)?.outcome, Outcome::Finished | Outcome::Crashed) {
            self.state = State::Refuted;
            return Ok(None);
        }
        let terms = Large { gauged: (!is_last).then_some(self.key), work, memory: self.memory_at(count) };
        let reading = bench.run_large(&plan, terms)?;
        let usual_fuel = self.cost.fuel as f64 * count as f64 / self.cost.count as f64;
        self.was_cut_short = self.cost.fuel >= TELLING_FUEL && (reading.fuel as f64) < 0.9 * usual_fuel;
        match reading.outcome {
            Outcome::Postponed => {}
            Outcome::NoMemory => self.state = State::NoMemory,
            Outcome::TooSlow => {
                self.cost.work = self.cost.work.max(1).saturating_mul((2 * reading.work / work.max(1)).max(2))
            }
            Outcome::Finished | Outcome::Crashed if !is_last && self.note_rung(count, &reading).is_some() => {
            }
            Outcome::Finished | Outcome::Crashed => self.state = State::Refuted,
        }
        let is_tested = |&&(_, needed): &&(Key, u64)| needed <= count || reading.outcome == Outcome::Crashed;
        let has_ended = is_last && (self.state == State::Refuted || !bench.is_open(self.key));
        Ok(has_ended.then(|| self.companions.iter().filter(is_tested).map(|it| it.0).collect()))
    }

    /// Takes in the `reading` of a rung at `count`. `None` if the guard no longer rises as it must.
    fn note_rung(&mut self, count: u64, reading: &Reading) -> Option<()> {
        let (height, last) = (reading.height(self.key)?, self.points.last()?.1);
        let expected = Curve::through(&self.points)?.height_at(count);
        let part = height.saturating_sub(last) as f64 / expected.saturating_sub(last) as f64;
        let cost = Cost { count, work: reading.work, fuel: reading.fuel, memory: reading.memory };
        // The ladder's work was only estimated.
        let work = if self.cost.memory == 0 { u64::MAX } else { self.cost.work };
        self.is_quadratic =
            is_quadratic(Cost { work, ..self.cost }, cost) || self.is_quadratic && work == u64::MAX;
        self.cost = cost;
        if self.is_stepped {
            return (part > 0.25).then_some(());
        }
        // A counter's height at a rung is a little short of the true one, and would blur an exact curve.
        if height == expected || !self.is_lone && (0.999..=1.0).contains(&part) {
            self.has_surprised = false;
            return Some(());
        }
        self.has_surprised = !(0.9..1.1).contains(&part);
        self.points.push((count, height));
        self.predict()
    }
}
