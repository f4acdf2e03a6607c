//! What a requeued task has left. `brink fuzz` counts its limits from each start, and a task's hold for them all.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Stats, project};

/// The limits of a campaign's instance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    /// The task's time.
    pub time: Option<Duration>,
    /// The task's runs.
    pub execs: Option<u64>,
}

impl Budget {
    /// What is left for the instance whose totals are in the file `totals`, unless it is all spent.
    ///
    /// The first call keeps the instance's totals in the file `mark`, so that earlier jobs' work does not count.
    pub fn left(self, totals: &Path, mark: &Path) -> Result<Option<Budget>> {
        // An instance that cannot be read is new, or the fuzzer's to explain.
        let now: Stats = project::read(totals).ok().flatten().unwrap_or_default();
        let marked = fs::read_to_string(mark).ok().and_then(|text| {
            let (seconds, execs) = text.trim().split_once(' ')?;
            Some((seconds.parse::<f64>().ok()?, execs.parse::<u64>().ok()?))
        });
        let Some((seconds, execs)) = marked else {
            super::put(mark, &format!("{} {}\n", now.seconds, now.execs))?;
            return Ok(Some(self));
        };
        let time = Duration::try_from_secs_f64(now.seconds - seconds).unwrap_or_default();
        Ok(self.less(time, now.execs.saturating_sub(execs)))
    }

    fn less(self, time: Duration, execs: u64) -> Option<Budget> {
        let time = self.time.map(|whole| whole.saturating_sub(time));
        let execs = self.execs.map(|whole| whole.saturating_sub(execs));
        (time != Some(Duration::ZERO) && execs != Some(0)).then_some(Budget { time, execs })
    }

    /// The options of `brink fuzz` that set it, each after a space.
    pub fn options(self) -> String {
        let time = self.time.map(|time| format!(" --time={}", time.as_secs_f64()));
        String::from_iter(time.into_iter().chain(self.execs.map(|execs| format!(" --execs={execs}"))))
    }
}
