//! Statistics that assume nothing of a distribution, and that hold for few trials with many ties.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

/// Up to this many values in both samples, a p-value is exact.
const MOST_EXACT: usize = 60;

/// A median, and an interval that holds the true one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The interval's confidence. It is at least 0.95 from six values on; with fewer, the interval is their range.
    pub confidence: f64,
}

impl Estimate {
    /// The estimate from order statistics, if there are any values.
    pub(crate) fn of(mut values: Vec<f64>) -> Option<Estimate> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let below = Binomial::new(0.5, values.len() as u64).ok()?;
        let confidence = |dropped: usize| 1.0 - 2.0 * below.cdf(dropped as u64);
        let dropped = (1..=last / 2).take_while(|&dropped| confidence(dropped) >= 0.95).count();
        Some(Estimate {
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            low: values[dropped],
            high: values[last - dropped],
            confidence: confidence(dropped),
        })
    }
}

/// Mann and Whitney's U for `first`, and its two-sided p-value. Neither sample may be empty.
pub(crate) fn mann_whitney(first: &[f64], second: &[f64]) -> (f64, f64) {
    let all = [first, second].concat();
    // Twice each rank is whole, even where ties share theirs.
    let twice_rank = |value: &f64| {
        all.iter().map(|other| usize::from(other < value) + usize::from(other <= value)).sum::<usize>() + 1
    };
    let ranks = Vec::from_iter(all.iter().map(twice_rank));
    let (count, observed) = (first.len(), ranks[..first.len()].iter().sum::<usize>());
    let u = (observed - count * (count + 1)) as f64 / 2.0;
    let centre = count * (all.len() + 1);
    if all.len() > MOST_EXACT {
        // The normal approximation, with corrections for ties and continuity.
        let squares: f64 = ranks.iter().map(|rank| rank.abs_diff(all.len() + 1).pow(2) as f64).sum();
        let variance = squares * (count * second.len()) as f64 / (all.len() * (all.len() - 1)) as f64;
        let z = observed.abs_diff(centre).saturating_sub(1) as f64 / variance.sqrt().max(f64::MIN_POSITIVE);
        return (u, 2.0 * Normal::standard().sf(z));
    }
    // The number of subsets of each size, by their sum of ranks.
    let mut ways = vec![vec![0.0; ranks.iter().sum::<usize>() + 1]; count + 1];
    ways[0][0] = 1.0;
    for &rank in &ranks {
        for size in (1..=count).rev() {
            let (smaller, larger) = ways.split_at_mut(size);
            larger[0][rank..].iter_mut().zip(&smaller[size - 1]).for_each(|(ways, before)| *ways += before);
        }
    }
    let extreme =
        ways[count].iter().enumerate().filter(|(sum, _)| sum.abs_diff(centre) >= observed.abs_diff(centre));
    (u, extreme.map(|(_, ways)| ways).sum::<f64>() / ways[count].iter().sum::<f64>())
}

/// The exact two-sided p-value of a sign test in which each side has this many `wins`. Ties do not count.
pub(crate) fn sign_test(wins: [usize; 2]) -> f64 {
    let fair = Binomial::new(0.5, (wins[0] + wins[1]) as u64);
    fair.map_or(1.0, |fair| (2.0 * fair.cdf(wins[0].min(wins[1]) as u64)).min(1.0))
}

/// Holm's correction of `p_values` for being several.
pub(crate) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut corrected, mut floor) = (p_values.to_vec(), 0.0);
    for (place, index) in order.into_iter().enumerate() {
        floor = (p_values[index] * (p_values.len() - place) as f64).clamp(floor, 1.0);
        corrected[index] = floor;
    }
    corrected
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn near(actual: f64, expected: f64) {
        assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
    }

    #[test]
    fn an_interval_is_the_narrowest_of_95_percent_or_else_the_range() {
        let ends = |count: u32| {
            let estimate = Estimate::of((1..=count).rev().map(f64::from).collect()).unwrap();
            [estimate.low, estimate.median, estimate.high, (estimate.confidence * 1000.0).round()]
        };
        let expected = [
            [1., 1., 1., 0.],
            [1., 2., 3., 750.],
            [1., 3.5, 6., 969.],
            [2., 5.5, 9., 979.],
            [6., 10.5, 15., 959.],
        ];
        assert_eq!([1, 3, 6, 10, 20].map(ends), expected);
        assert_eq!(Estimate::of(Vec::new()), None);
    }

    #[test]
    fn three_trials_can_never_be_significant() {
        assert_eq!(mann_whitney(&[7., 8., 9.], &[1., 2., 3.]), (9.0, 0.1));
        assert_eq!(mann_whitney(&[4.; 3], &[4.; 3]), (4.5, 1.0));
        assert_eq!(mann_whitney(&[4.; 40], &[4.; 40]), (800.0, 1.0));
    }

    #[test]
    fn the_exact_test_agrees_with_trying_every_split() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..100 {
            let all = Vec::from_iter((0..rng.random_range(2..10)).map(|_| f64::from(rng.random_range(0..5))));
            let count = rng.random_range(1..all.len());
            let u_of = |set: u32| {
                let side = |bit| (0..all.len()).filter(move |at| set >> at & 1 == bit).map(|at| all[at]);
                side(1)
                    .flat_map(|a| side(0).map(move |b| f64::from(a > b) + f64::from(a == b) / 2.0))
                    .sum::<f64>()
            };
            let (observed, centre) = (u_of((1 << count) - 1), (count * (all.len() - count)) as f64 / 2.0);
            let splits =
                Vec::from_iter((0..1u32 << all.len()).filter(|set| set.count_ones() as usize == count));
            let extreme =
                splits.iter().filter(|&&set| (u_of(set) - centre).abs() >= (observed - centre).abs());
            let (u, p) = mann_whitney(&all[..count], &all[count..]);
            near(u, observed);
            near(p, extreme.count() as f64 / splits.len() as f64);
        }
    }

    #[test]
    fn the_approximation_takes_over_smoothly() {
        let p = |count: u32| {
            let sample = |offset| Vec::from_iter((0..count).map(|value| f64::from(value + offset)));
            mann_whitney(&sample(0), &sample(5)).1
        };
        assert!(p(30) < p(31) && p(31) < 1.2 * p(30) && p(30) < 0.05, "{} {}", p(30), p(31));
    }

    #[test]
    fn the_sign_test_sums_both_tails() {
        for (wins, p) in [([0, 0], 1.0), ([3, 3], 1.0), ([6, 0], 2.0 / 64.0), ([2, 8], 2.0 * 56.0 / 1024.0)] {
            near(sign_test(wins), p);
        }
        near(sign_test([100, 0]).log2(), -99.0);
    }

    #[test]
    fn holms_correction_keeps_the_order() {
        holm(&[0.04, 0.01, 0.03, 0.9]).into_iter().zip([0.09, 0.04, 0.09, 0.9]).for_each(|(a, b)| near(a, b));
    }
}
