//! What branches, guards and havoc have lately found for their work. The shares of the search follow that.

/// An activity's yield is taken over about this many microseconds of its own work, or a quarter of all of it.
const LEAST_MEMORY: f64 = 1_500_000.0;
/// Each activity is credited with one find beyond its own, and this much work. Two that find nothing thus tie.
const PRIOR_WORK: f64 = 200_000.0;

/// The finds and the work of one activity, of which the older count for less.
#[derive(Clone, Copy, Default)]
pub(crate) struct Yield {
    finds: f64,
    work: f64,
    all_work: f64,
}

impl Yield {
    pub(crate) fn add(&mut self, work: u64, finds: u64) {
        let work = work as f64;
        self.all_work += work;
        let kept = (-work / LEAST_MEMORY.max(self.all_work / 4.0)).exp();
        (self.finds, self.work) = (self.finds * kept + finds as f64, self.work * kept + work);
    }

    /// The finds for each microsecond.
    pub(crate) fn rate(&self) -> f64 {
        (self.finds + 1.0) / (self.work + PRIOR_WORK)
    }
}

/// The percentage for an activity that has `usual` percent when its `rate` equals the `other` one's.
pub(crate) fn share(usual: u64, rate: f64, other: f64) -> u64 {
    let (own, rest) = (usual as f64 * rate, (100 - usual) as f64 * other);
    (100.0 * own / (own + rest)).round() as u64
}
