//! What branches, guards and havoc have lately found for their work. The shares of the search follow that.

/// An activity's yield is taken over about this many microseconds of its own work, or a quarter of all of it.
const LEAST_MEMORY: f64 = 1_500_000.0;
/// It is never taken over more than this, so that the shares respond to a plateau within minutes in a campaign of days.
const MOST_MEMORY: f64 = 30_000_000.0;
/// Each activity is credited with one find beyond its own, and this much work. Two that find nothing thus tie.
const PRIOR_WORK: f64 = 200_000.0;

/// The finds and the work of one activity, of which the older count for less.
#[derive(Clone, Copy, Default)]
pub struct Yield {
    finds: f64,
    work: f64,
    all_work: f64,
}

impl Yield {
    /// Adds a task that has taken `work` and brought `finds`.
    pub fn add(&mut self, work: u64, finds: u64) {
        let work = work as f64;
        self.all_work += work;
        let kept = (-work / (self.all_work / 4.0).clamp(LEAST_MEMORY, MOST_MEMORY)).exp();
        (self.finds, self.work) = (self.finds * kept + finds as f64, self.work * kept + work);
    }

    /// Whether any task has been added.
    pub fn has_had_work(&self) -> bool {
        self.all_work > 0.0
    }

    /// The finds for each minute, as they have been. `None` before any work.
    pub fn per_minute(&self) -> Option<f64> {
        self.has_had_work().then(|| 60e6 * self.finds / self.work)
    }

    /// The finds that can be expected for each microsecond.
    pub fn rate(&self) -> f64 {
        (self.finds + 1.0) / (self.work + PRIOR_WORK)
    }
}

/// The percentage for an activity that has `usual` percent when its `rate` equals the `other` one's.
pub(crate) fn share(usual: u64, rate: f64, other: f64) -> u64 {
    let (own, rest) = (usual as f64 * rate, (100 - usual) as f64 * other);
    (100.0 * own / (own + rest)).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plateau_shows_within_minutes_however_long_the_finds_had_lasted() {
        const SECOND: u64 = 1_000_000;
        let mut of_a_day = Yield::default();
        (0..86_400).for_each(|_| of_a_day.add(SECOND, 10));
        let before = of_a_day.rate();
        (0..120).for_each(|_| of_a_day.add(SECOND, 0));
        assert!(of_a_day.rate() < before / 20.0);
    }
}
