//! The small runs before a climb: they trim its recipe, find its steps, and foresee the program's own limits.

use anyhow::Result;
use brink_campaign::Recipe;
use brink_campaign::recipe::LARGEST;

use super::{Prospect, State};
use crate::bench::{Bench, Plan, Reading};
use crate::curve::Curve;
use crate::ladder::Ladder;
use crate::{shrinking, variants};

/// The edge of a step is found by this many bisections, and its count is then raised by this part.
const STEP_SEARCH: (u32, f64) = (7, 1.0 / 32.0);

/// By what factor a value that has stepped from `lower` to `top` rises, up to its first step at or above `limit`.
fn rise_in_steps(lower: f64, top: f64, limit: f64) -> f64 {
    // A step such as `2 * size + 256` only seems to have a ratio above 2.
    let (seeming, round) = (top / lower, (8.0 * top / lower).round() / 8.0);
    let ratio = if round > 1.0 && (seeming / round - 1.0).abs() < 0.02 { round } else { seeming };
    let offset = (top - ratio * lower) / (ratio - 1.0);
    ratio.powf((((limit + offset) / (top + offset)).ln() / ratio.ln() - 1e-12).ceil())
}

impl Prospect {
    /// `plan`, lengthened or shortened so that a linear height passes its limit by as little as it can. The program's own
    /// limit, or an earlier overflow, may leave only one length at which the guard fires.
    fn aligned(&self, bench: &mut dyn Bench, plan: Plan) -> Result<Plan> {
        let [(low, _), (high, _), ..] = self.points[..] else { return Ok(plan) };
        let mut height_at =
            |plan: &Plan, count| anyhow::Ok(bench.gauge(&plan.at(count), false)?.height(self.key));
        let (Some(from), Some(to)) = (height_at(&plan, low)?, height_at(&plan, high)?) else {
            return Ok(plan);
        };
        let slope = (to - from) / i128::from(high - low);
        if slope <= 1 || slope * i128::from(high - low) != to - from {
            return Ok(plan);
        }
        let overshoot = |height: i128| (height - self.limit).rem_euclid(slope);
        let mut best = (overshoot(from), plan.clone());
        for other in variants::of_length(&plan.recipe).map(|recipe| plan.with(recipe)) {
            if best.0 == 0 {
                break;
            }
            if let Some(height) = height_at(&other, low)?.filter(|&height| overshoot(height) < best.0)
                && height_at(&other, high)? == Some(height + to - from)
            {
                best = (overshoot(height), other);
            }
        }
        Ok(best.1)
    }

    /// Trims the recipe, and learns all that small runs can tell of the way. `None` if the prediction does not hold.
    pub(crate) fn prepared(
        &self,
        bench: &mut dyn Bench,
        largest: u64,
        is_retry: bool,
    ) -> Result<Option<Prospect>> {
        let (key, mut plan) = (self.key, self.plan.clone());
        let (count, height) = self.points[(self.points.len() - 1).min(1)];
        let least = height - (height - self.points[0].1) / 4;
        if !plan.recipe.is_fixed() {
            // A cut that makes the program give up early saves time, but may be why an earlier recipe has failed.
            let least_fuel = if is_retry { bench.gauge(&plan.at(count), false)?.fuel / 2 } else { 0 };
            let mut keeps = |recipe: &Recipe| {
                let reading = bench.gauge(&self.plan.with(recipe.at(count)), false)?;
                Ok(reading.height(key) >= Some(least) && reading.fuel >= least_fuel)
            };
            shrinking::pin(&mut plan.recipe, &mut keeps)?;
            shrinking::trim(&mut plan.recipe, keeps)?;
            if self.is_lone {
                plan = self.aligned(bench, plan)?;
            }
        }
        // A fixed recipe's ladder starts at its count.
        plan.recipe.count = self.points[0].0;
        let mut ladder = Ladder::of(bench, &plan, largest, false)?;
        let Some(mut prospect) = Prospect::of(&plan, &ladder, (key, self.limit), self.route) else {
            return Ok(None);
        };
        prospect.breadth = self.breadth;
        let rising =
            ladder.rising().into_iter().filter_map(|guard| Prospect::of(&plan, &ladder, guard, self.route));
        prospect.companions = rising.map(|other| (other.key, other.plan.recipe.count)).collect();
        let crossing = Curve::through(&prospect.points).and_then(|curve| curve.crossing(self.limit));
        prospect.find_step(bench)?;

        // A comparison that guards a step rises in the same steps, so its count is scaled as the guard's has been.
        let scale = prospect.plan.recipe.count as f64 / crossing.unwrap_or(1) as f64;
        ladder = Ladder::of(bench, &plan, largest, true)?;
        for &(site, _) in ladder.0.last().iter().flat_map(|(_, reading)| &reading.comparisons) {
            let height = |it: &Reading| {
                Some(it.comparisons[it.comparisons.binary_search_by_key(&site, |it| it.0).ok()?].1)
            };
            let curve =
                Curve::through(&ladder.points(height)).filter(|it| it.is_exact() || prospect.is_stepped);
            let scaled = |turn: u64| if prospect.is_stepped { (turn as f64 * scale) as u64 } else { turn };
            prospect.turns.extend(curve.and_then(|curve| Some((site, scaled(curve.crossing(0)?)))));
        }
        if !prospect.is_stepped {
            prospect.predict();
        }
        Ok(Some(Prospect { state: State::Climbing, ..prospect }))
    }

    /// If the guard rises in steps, as the size of a buffer that doubles, predicts the edge of the step at which it fires.
    fn find_step(&mut self, bench: &mut dyn Bench) -> Result<()> {
        let [.., (mut before, mut lower), (mut edge, top)] = self.points[..] else { return Ok(()) };
        let mut height_at =
            |count| Ok::<_, anyhow::Error>(bench.gauge(&self.plan.at(count), false)?.height(self.key));
        // The last count may lie just before an edge or just after one.
        let is_flat = height_at(edge - edge / 16)? == Some(top) || height_at(edge + edge / 16)? == Some(top);
        if !is_flat || lower <= 0 {
            return Ok(());
        }
        for _ in 0..STEP_SEARCH.0 {
            let middle = before.midpoint(edge);
            match height_at(middle)? {
                Some(height) if height < top => (before, lower) = (middle, height.max(1)),
                _ => edge = middle,
            }
        }
        let rise = rise_in_steps(lower as f64, top as f64, self.limit as f64);
        // The bytes that stand once may fill a part of the buffer.
        let others = self.plan.recipe.at(1).size() / self.plan.recipe.unit().max(1);
        let count = (edge + others) as f64 * rise * (1.0 + STEP_SEARCH.1);
        self.plan.recipe.count = (count as u64).min(self.plan.recipe.most_count(LARGEST));
        self.is_stepped = true;
        Ok(())
    }
}
