//! Fitting a guard's heights at a few counts, and working out the count at which it fires.

/// No count is predicted beyond this.
const MOST_COUNT: u64 = 1 << 44;
/// Heights that rise with a lower power of the count than this are levelling off.
const LEAST_POWER: f64 = 0.6;
const HIGHEST_DEGREE: usize = 3;
/// A count from a curve that misses its own earlier point by up to the first part is raised by the second.
const MARGINS: [(f64, f64); 2] = [(0.02, 1.0 / 32.0), (f64::INFINITY, 1.0 / 4.0)];

/// A polynomial through the last few of some points, each of which is a count and a height.
pub(crate) struct Curve {
    /// Its points, with heights counted from `base`.
    points: Vec<(f64, f64)>,
    base: i128,
    /// The part by which its counts are raised. It is 0 if an earlier point lies on it too.
    margin: f64,
}

impl Curve {
    /// The curve of `points`, whose counts rise. `None` unless their last heights keep rising.
    pub(crate) fn through(points: &[(u64, i128)]) -> Option<Curve> {
        let base = points.last()?.1;
        let all = Vec::from_iter(
            points.iter().map(|&(count, height)| (count as f64, height.saturating_sub(base) as f64)),
        );
        let slope =
            |from: (f64, f64), to: (f64, f64)| Some((to.1 - from.1) / (to.0 - from.0)).filter(|&it| it > 0.0);
        let power = match all[..] {
            [.., a, b, c] => 1.0 + (slope(b, c)? / slope(a, b)?).ln() / ((c.0 + b.0) / (b.0 + a.0)).ln(),
            [a, b] => slope(a, b).map(|_| 1.0)?,
            _ => return None,
        };
        let degree = (power >= LEAST_POWER).then(|| (power.round() as usize).clamp(1, HIGHEST_DEGREE))?;
        let (earlier, own) = all.split_at(all.len().saturating_sub(degree + 1));
        let mut curve = Curve { points: own.into(), base, margin: MARGINS[0].1 };
        if let Some(&(count, height)) = earlier.last() {
            let miss = (curve.rise_at(count) - height).abs();
            let margin = MARGINS.iter().find(|(most, _)| miss <= most * height.abs()).map_or(0.0, |it| it.1);
            curve.margin = if miss < 1e-3 { 0.0 } else { margin };
        }
        Some(curve)
    }

    /// By Lagrange's formula.
    fn rise_at(&self, count: f64) -> f64 {
        let term = |&(own, height): &(f64, f64)| {
            let others = self.points.iter().filter(|other| other.0 != own);
            others.fold(height, |product, other| product * (count - other.0) / (own - other.0))
        };
        self.points.iter().map(term).sum()
    }

    /// Whether a point that it was not fitted to lies on it too.
    pub(crate) fn is_exact(&self) -> bool {
        self.margin == 0.0
    }

    pub(crate) fn height_at(&self, count: u64) -> i128 {
        self.base.saturating_add(self.rise_at(count as f64) as i128)
    }

    /// The least count at which it reaches `limit`, with no margin.
    pub(crate) fn crossing(&self, limit: i128) -> Option<u64> {
        // Heights are whole numbers, so this much is rounding.
        let wanted = limit.saturating_sub(self.base) as f64 - 1e-3;
        let (mut low, mut high) = (self.points.last()?.0 as u64, MOST_COUNT);
        (self.rise_at(high as f64) >= wanted).then_some(())?;
        while high.saturating_sub(low) > 1 {
            let middle = low.midpoint(high);
            *(if self.rise_at(middle as f64) >= wanted { &mut high } else { &mut low }) = middle;
        }
        Some(high)
    }

    /// A count at which the height can be expected to reach `limit`.
    pub(crate) fn count_for(&self, limit: i128) -> Option<u64> {
        self.crossing(limit).map(|count| count + (count as f64 * self.margin).ceil() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(limit: i128, height: impl Fn(i128) -> i128) -> Option<u64> {
        Curve::through(&[256, 1024, 4096, 16384].map(|count| (count, height(count.into()))))?.count_for(limit)
    }

    #[test]
    fn lines_and_squares_give_the_exact_count() {
        assert_eq!(count(1 << 31, |n| 3 * n + 10), Some(715_827_880));
        assert_eq!(count(1 << 31, |n| n * (n + 1) / 2), Some(65_536));
        assert_eq!(count(0, |n| n - 70_000), Some(70_000));
    }

    #[test]
    fn a_rough_curve_gets_a_margin() {
        let count = count(1 << 31, |n| n * 10 / 7 + n % 5).unwrap();
        assert!((1_503_238_554..1_600_000_000).contains(&count), "{count}");
    }

    #[test]
    fn heights_that_level_off_or_are_too_far_predict_nothing() {
        assert_eq!(count(1 << 31, |n| n.min(5000)), None);
        assert_eq!(count(1 << 31, |n| n.ilog2().into()), None);
        assert_eq!(count(1 << 31, |n| n % 5000), None);
        assert_eq!(count(1 << 64, |n| 1000 * n), None);
    }
}
