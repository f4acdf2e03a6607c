//! Searching along one line through the fields' values: feel for a slope, take secant steps, bisect.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use brink_protocol::float::Float;
use ethnum::I256;
use rustc_hash::FxHashMap;

use crate::condition::{Gap, Goal};
use crate::field::{Field, Form, Layout};
use crate::search::{Halt, Reading, Search};

/// Values for the fields, and what they gave.
#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) values: Vec<i128>,
    pub(crate) reading: Reading,
}

impl Point {
    /// Whether the condition at `aim` is nearer to holding here than at `other`.
    pub(crate) fn beats(&self, other: &Point, aim: usize) -> bool {
        self.reading.gaps[aim]
            .is_some_and(|gap| other.reading.gaps[aim].is_none_or(|old| gap.distance() < old.distance()))
    }
}

/// The fields of one layout, as a space to walk in.
pub(crate) struct Space<'s, 'a> {
    pub(crate) search: &'s mut Search<'a>,
    pub(crate) layout: Layout<'a>,
    /// The earlier conditions that have stopped a step.
    pub(crate) blockers: BTreeSet<usize>,
    visited: FxHashMap<Vec<i128>, Reading>,
}

impl<'s, 'a> Space<'s, 'a> {
    pub(crate) fn new(search: &'s mut Search<'a>, fields: Vec<Field>) -> Self {
        let layout = search.layout(fields);
        let visited = FxHashMap::from_iter([(layout.start.clone(), search.start())]);
        Space { search, layout, blockers: BTreeSet::new(), visited }
    }

    /// Runs the input with `values`, unless that has been done.
    pub(crate) fn visit(&mut self, values: Vec<i128>) -> Result<Point, Halt> {
        if !self.visited.contains_key(&values) {
            self.visited.insert(values.clone(), self.search.read(self.layout.render(&values))?);
        }
        Ok(Point { reading: self.visited[&values].clone(), values })
    }

    /// Visits `from + steps * direction`, if the fields can hold that.
    pub(crate) fn step(
        &mut self,
        from: &Point,
        direction: &[i128],
        steps: i128,
    ) -> Result<Option<Point>, Halt> {
        let fits = self.layout.steps(&from.values, direction).contains(&steps);
        fits.then(|| {
            self.visit(
                from.values.iter().zip(direction).map(|(value, stride)| value + stride * steps).collect(),
            )
        })
        .transpose()
    }

    /// The direction in which only the field at `index` moves.
    pub(crate) fn axis(&self, index: usize) -> Vec<i128> {
        (0..self.layout.fields.len()).map(|other| i128::from(other == index)).collect()
    }

    /// Whether the field at `index` feeds the condition at `condition`.
    pub(crate) fn feeds(&self, index: usize, condition: usize) -> bool {
        let (field, condition) = (self.layout.fields[index], &self.search.problem.conditions[condition]);
        condition.offsets.iter().flatten().any(|&at| field.span().contains(&(at as usize)))
            || field.len == 0 && condition.by_length
    }

    /// The best point for the condition at `aim` that is found on the line from `origin` along `direction`.
    /// With `repair`, each step that leaves the path is brought back by moving other fields.
    pub(crate) fn descend(
        &mut self,
        origin: &Point,
        direction: &[i128],
        aim: usize,
        repair: bool,
    ) -> Result<Point, Halt> {
        let Some(gap) = origin.reading.gaps[aim] else { return Ok(origin.clone()) };
        let mut moving = direction.iter().zip(&self.layout.fields).filter(|(stride, _)| **stride != 0);
        let field = moving.next().map(|(_, &field)| field).filter(|_| moving.next().is_none());
        let room = self.layout.steps(&origin.values, direction);
        let start = Sample { at: 0, gap: Some(gap), point: origin.clone() };
        let mut line =
            Line { space: self, origin, direction, field, room, aim, repair, best: origin.clone() };
        if let Some(felt) = line.feel(&start)? {
            line.follow(start, felt)?;
        }
        Ok(line.best)
    }

    /// The best point for the predicate between two values of the only field, at which its gap has opposite signs.
    pub(crate) fn between(&mut self, low: i128, high: i128) -> Result<Point, Halt> {
        let (origin, aim) = (self.visit(vec![low])?, self.search.target_index());
        let (field, room) = (self.layout.fields.first().copied(), 0..=high - low);
        let mut line = Line {
            space: self,
            origin: &origin,
            direction: &[1],
            field,
            room,
            aim,
            repair: false,
            best: origin.clone(),
        };
        let (near, far) = (line.sample(0)?, line.sample(high - low)?);
        line.close_in(near, far, None)?;
        Ok(line.best)
    }

    /// Moves fields that are not `fixed` until `point` is back on the path to the condition at `aim`, if it can.
    pub(crate) fn repair(
        &mut self,
        mut point: Point,
        mut fixed: Vec<bool>,
        aim: usize,
    ) -> Result<Point, Halt> {
        while let (None, Some(blocker)) = (point.reading.gaps[aim], point.reading.blocker(aim)) {
            self.blockers.insert(blocker);
            // A field that feeds the blocker alone, such as a stored checksum, upsets nothing else.
            let free = (0..fixed.len()).filter(|&index| !fixed[index] && self.feeds(index, blocker));
            let Some(index) =
                free.min_by_key(|&index| (0..=aim).filter(|&other| self.feeds(index, other)).count())
            else {
                break;
            };
            fixed[index] = true;
            point = self.descend(&point, &self.axis(index), blocker, false)?;
            point = self.jump_to_extreme(point, index, blocker)?;
        }
        Ok(point)
    }

    /// If the condition at `blocker` still fails at `point`, tries zero and the largest value for the field at `index`.
    /// The slope of a test such as `a + b < a` leads away from the values that pass it.
    fn jump_to_extreme(&mut self, point: Point, index: usize, blocker: usize) -> Result<Point, Halt> {
        let (is_met, axis) =
            (|it: &Point| it.reading.gaps[blocker].is_some_and(Gap::is_met), self.axis(index));
        if !is_met(&point) && matches!(self.layout.fields[index].form, Form::Int { .. }) {
            for steps in [-point.values[index], *self.layout.steps(&point.values, &axis).end()] {
                if let Some(there) = self.step(&point, &axis, steps)?.filter(is_met) {
                    return Ok(there);
                }
            }
        }
        Ok(point)
    }
}

/// A point on a line.
#[derive(Clone)]
struct Sample {
    at: i128,
    /// The gap of the condition that is aimed at, if that was reached.
    gap: Option<Gap>,
    point: Point,
}

impl Sample {
    fn distance(&self) -> I256 {
        self.gap.map_or(I256::MAX, Gap::distance)
    }

    fn is_level_with(&self, other: &Sample) -> bool {
        self.gap.map(|gap| gap.value) == other.gap.map(|gap| gap.value)
    }

    /// Whether a root lies between the two.
    fn straddles(&self, other: &Sample) -> bool {
        self.gap.zip(other.gap).is_some_and(|(a, b)| a.straddles(b))
    }
}

struct Line<'l, 's, 'a> {
    space: &'l mut Space<'s, 'a>,
    origin: &'l Point,
    direction: &'l [i128],
    /// The field that moves, if only one does.
    field: Option<Field>,
    room: RangeInclusive<i128>,
    aim: usize,
    repair: bool,
    best: Point,
}

/// Where the straight line through two points is zero, rounded away from the first if `beyond`, else towards it.
fn zero_between((from, first): (i128, I256), (to, second): (i128, I256), beyond: bool) -> Option<i128> {
    let run = I256::from(to - from);
    let (above, below) = (first.checked_mul(run)?, first - second);
    let (quotient, remainder) = (above.checked_div(below)?, above % below);
    let away = if beyond && remainder != 0 { above.signum() * below.signum() } else { I256::ZERO };
    Some(
        (I256::from(from) + quotient + away)
            .clamp(I256::from(i128::MIN / 4), I256::from(i128::MAX / 4))
            .as_i128(),
    )
}

impl Line<'_, '_, '_> {
    fn is_done(&self) -> bool {
        self.best.reading.gaps[self.aim].is_some_and(Gap::is_met)
    }

    fn clamp(&self, at: i128) -> i128 {
        at.clamp(*self.room.start(), *self.room.end())
    }

    fn is_on_floats(&self) -> bool {
        self.direction
            .iter()
            .zip(&self.space.layout.fields)
            .any(|(stride, field)| *stride != 0 && field.float_type().is_some())
    }

    fn sample(&mut self, at: i128) -> Result<Sample, Halt> {
        let mut point =
            self.space.step(self.origin, self.direction, at)?.unwrap_or_else(|| self.origin.clone());
        if self.repair {
            point = self.space.repair(
                point,
                self.direction.iter().map(|&stride| stride != 0).collect(),
                self.aim,
            )?;
        }
        let gap = point.reading.gaps[self.aim];
        let is_best = point.beats(&self.best, self.aim);
        // When a check in a loop skips a guard, a later turn reaches it instead, with other operands.
        let may_be_another =
            !is_best && matches!(self.space.search.problem.conditions[self.aim].goal, Goal::Fire(_));
        if gap.is_none() || may_be_another {
            self.space.blockers.extend(point.reading.blocker(self.aim));
        }
        if is_best {
            self.best = point.clone();
        }
        Ok(Sample { at, gap, point })
    }

    /// Finds a nearby sample whose gap differs from the origin's, taking longer steps across a plateau.
    fn feel(&mut self, start: &Sample) -> Result<Option<Sample>, Halt> {
        let on_floats = self.is_on_floats();
        // Far from the goal, the last bits of a float show only the noise of rounding.
        let first = if on_floats {
            (start.distance() >> 20u32).clamp(I256::ONE, I256::from(1 << 16)).as_i128()
        } else {
            1
        };
        let growth = if self.field.is_some_and(|field| field.len == 0) {
            4
        } else if on_floats {
            256
        } else {
            16
        };
        for sign in [1, -1] {
            let (mut level, mut stride) = (0, first);
            while self.clamp(sign * stride) != level {
                let mut sample = self.sample(self.clamp(sign * stride))?;
                // Between the plateau and a wall there may be a slope.
                for _ in 0..if level == 0 || sample.gap.is_some() {
                    0
                } else if on_floats {
                    12
                } else {
                    4
                } {
                    let middle = self.sample(level.midpoint(sample.at))?;
                    match middle.gap {
                        Some(_) if middle.is_level_with(start) => level = middle.at,
                        Some(_) => return Ok(Some(middle)),
                        None => sample = middle,
                    }
                }
                match sample.gap {
                    None => break,
                    Some(_) if !sample.is_level_with(start) => return Ok(Some(sample)),
                    Some(_) => (level, stride) = (sample.at, stride.saturating_mul(growth)),
                }
            }
        }
        Ok(None)
    }

    /// Where the gap would be zero if it were linear: in real numbers where it can be, or else in steps.
    fn secant(&self, a: &Sample, b: &Sample, in_reals: bool) -> Option<i128> {
        let (first, second) = (a.gap?, b.gap?);
        let real_step = || {
            let ty = self.field?.float_type().filter(|_| in_reals)?;
            let (index, &stride) = self.direction.iter().enumerate().find(|(_, stride)| **stride != 0)?;
            let [from, to] = [a, b].map(|sample| Float::with_rank(ty, sample.point.values[index]).to_f64());
            let zero = to - second.real? * ((to - from) / (second.real? - first.real?));
            zero.is_finite().then(|| (Float::from_f64(ty, zero).rank() - self.origin.values[index]) / stride)
        };
        real_step().or_else(|| zero_between((a.at, first.value), (b.at, second.value), true))
    }

    /// Takes secant steps for as long as they help, then closes in on what they passed.
    fn follow(&mut self, start: Sample, felt: Sample) -> Result<(), Halt> {
        let (mut behind, mut near) =
            if felt.distance() < start.distance() { (start, felt) } else { (felt, start) };
        for round in 0..24 {
            if self.is_done() || near.straddles(&behind) {
                return self.close_in(near, behind, None);
            }
            let stride = near.at - behind.at;
            // Where the gap falls slowly or not at all, each step at least doubles.
            let least =
                if round > 0 && near.distance() > behind.distance() / 2 { 2 * stride.abs() } else { 1 };
            let wished =
                self.secant(&behind, &near, round % 2 == 0).map_or(0, |at| (at - near.at) * stride.signum());
            let wished = near.at.saturating_add(stride.signum() * wished.max(least));
            // The longest input is dear, and rarely the answer when even it would not do.
            let is_futile = self.field.is_some_and(|field| matches!(field.form, Form::Length(_)))
                && wished > *self.room.end();
            if self.clamp(wished) == near.at || is_futile {
                return Ok(());
            }
            let next = self.sample(self.clamp(wished))?;
            if next.distance() > near.distance() || next.straddles(&near) {
                return self.close_in(near, next, Some(behind));
            }
            (behind, near) = (near, next);
        }
        Ok(())
    }

    /// Narrows the stretch from `near` to `far`, which is past a root, off the path, or up the other side of a valley.
    fn close_in(
        &mut self,
        mut near: Sample,
        mut far: Sample,
        mut behind: Option<Sample>,
    ) -> Result<(), Halt> {
        for round in 0.. {
            // The bottom of a valley can lie on either side of the best sample.
            let in_valley = far.gap.is_some() && !near.straddles(&far);
            if let Some(other) = behind
                .as_mut()
                .filter(|other| in_valley && other.at.abs_diff(near.at) > far.at.abs_diff(near.at))
            {
                std::mem::swap(other, &mut far);
            }
            let between = near.at.min(far.at) + 1..=near.at.max(far.at) - 1;
            if between.is_empty() || self.is_done() {
                break;
            }
            let guess = if round % 3 == 2 { None } else { self.interpolate(&near, &far, round % 3 == 0) };
            let next = self.sample(
                guess.unwrap_or_else(|| self.middle(near.at, far.at)).clamp(*between.start(), *between.end()),
            )?;
            let is_on_near_side = next.gap.is_some() && !next.straddles(&near);
            if is_on_near_side && (near.straddles(&far) || next.distance() <= near.distance()) {
                behind = Some(std::mem::replace(&mut near, next));
            } else {
                far = next;
            }
        }
        Ok(())
    }

    /// The likely place of the root, or of the wall that an earlier condition makes, between two samples.
    fn interpolate(&self, near: &Sample, far: &Sample, in_reals: bool) -> Option<i128> {
        if near.straddles(far) {
            return self.secant(near, far, in_reals);
        }
        let wall = far.point.reading.blocker(self.aim).filter(|_| far.gap.is_none())?;
        let [inside, outside] =
            [near, far].map(|sample| sample.point.reading.gaps[wall].map(|gap| (sample.at, gap.value)));
        zero_between(inside?, outside?, false)
    }

    /// The middle by orders of magnitude while those differ, since most limits are far below a field's own.
    fn middle(&self, near: i128, far: i128) -> i128 {
        let (small, large) = (near.abs().max(1), far.abs());
        if near.signum() * far.signum() >= 0 && large / 16 > small && !self.is_on_floats() {
            far.signum() * (small.isqrt() * large.isqrt()).max(2 * small)
        } else {
            near.midpoint(far)
        }
    }
}
