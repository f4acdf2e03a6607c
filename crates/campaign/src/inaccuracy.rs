//! How wrong a float result is.

use serde::{Deserialize, Serialize};

use crate::FailingRange;

/// The relative error from which a result is inaccurate, unless the user sets another.
pub const DEFAULT_ACCURACY_THRESHOLD: f64 = 1e-3;
/// A result is as good as its problem allows if moving the arguments by this many units in their last place would
/// explain its error. A few roundings on the way do that much.
const EXCUSED_ULPS: f64 = 8.0;

/// A result that has lost its digits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inaccuracy {
    /// The result that the program has returned or printed.
    pub value: String,
    /// What the same operations give with no rounding, to three digits past the threshold.
    pub better: String,
    /// The relative error.
    pub error: f64,
    /// The decimal digits that the result's type holds.
    pub digits: u8,
    /// How many of them are wrong.
    pub digits_lost: u8,
    /// By how much, relatively, the last bits of the input's numbers move the better value.
    pub sensitivity: f64,
    /// What to write instead, if there is a standard way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// Which of the run's float results it is, from 0.
    pub output: u32,
    /// For a function that is fuzzed with no harness, the errors around the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ErrorProfile>,
}

/// The error of a function as one argument moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorProfile {
    /// The argument's name.
    pub argument: String,
    /// The argument's value in the call.
    pub at: f64,
    /// Other values in order, each with the relative error there.
    pub points: Vec<[f64; 2]>,
}

/// The values of an argument that a plot of the error covers: its failing range, and a margin on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlotWindow {
    /// The range over which the call fails, or else just the argument's own value.
    pub failing: [f64; 2],
    ends: [f64; 2],
    /// The ends are logarithms of magnitudes, because the range spans over two powers of ten.
    is_logarithmic: bool,
}

impl PlotWindow {
    /// The window for the `argument` whose value is `at`, in a call that fails over `ranges`.
    pub fn of(argument: &str, at: f64, ranges: &[FailingRange]) -> PlotWindow {
        /// The ends stay within this magnitude, so that their difference is finite.
        const GREATEST: f64 = 1e307;
        let range = ranges.iter().find(|range| range.argument == argument);
        let given = range.and_then(|it| Some([it.from.parse::<f64>().ok()?, it.to.parse().ok()?]));
        let failing @ [from, to] =
            given.filter(|[from, to]| from <= to).unwrap_or([at; 2]).map(|it| it.clamp(-GREATEST, GREATEST));
        let [first, last] = failing.map(|it| it.abs().log10());
        if from.signum() == to.signum() && (2.0..f64::INFINITY).contains(&(last - first).abs()) {
            let margin = ((last - first) / 4.0).clamp(-12.0, 12.0);
            let ends = [first - margin, last + margin].map(|it| it.clamp(-323.0, GREATEST.log10()));
            return PlotWindow { failing, ends, is_logarithmic: true };
        }
        let margin = (2.0 * (to - from)).max(at.abs() * 4096.0 * f64::EPSILON).max(f64::MIN_POSITIVE);
        let ends = [from - margin, to + margin].map(|it| it.clamp(-GREATEST, GREATEST));
        PlotWindow { failing, ends, is_logarithmic: false }
    }

    /// The value that lies this `share` of the way across.
    pub fn value(&self, share: f64) -> f64 {
        let place = self.ends[0] + share * (self.ends[1] - self.ends[0]);
        if self.is_logarithmic { 10f64.powf(place).copysign(self.failing[0]) } else { place }
    }

    /// The reverse of [`value`](Self::value). It is outside 0 to 1, or a NaN, for a value that the window lacks.
    pub fn share(&self, value: f64) -> f64 {
        let place = if self.is_logarithmic { (value * self.failing[0].signum()).log10() } else { value };
        (place - self.ends[0]) / (self.ends[1] - self.ends[0])
    }
}

impl Inaccuracy {
    /// Whether the code is at fault. If not, the problem is ill-conditioned: any formula would be about as wrong.
    pub fn is_unstable(&self) -> bool {
        self.error > EXCUSED_ULPS * self.sensitivity
    }

    /// How much it tells of harm. Of two witnesses, the one with more is shown.
    pub fn severity(&self) -> (bool, u8) {
        (self.is_unstable(), self.digits_lost)
    }

    /// Whether no other witness could tell more.
    pub fn is_total(&self) -> bool {
        self.is_unstable() && self.digits_lost + 1 >= self.digits
    }
}
