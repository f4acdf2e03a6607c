//! Telling that another fuzzer is stuck. libFuzzer deadlocks in its handler when a program crashes within `malloc`.

use std::fs;
use std::time::{Duration, Instant};

/// A fuzzer is stuck once its processes have all slept for this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// The clock ticks that `process` and its descendants have used, if all of them are asleep.
fn ticks_if_asleep(process: &str) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    // After the name come the state, ten other fields, and four times: its own two, and those of its ended children.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state == "S")?;
    let own: u64 = fields.skip(10).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    let mut children = String::new();
    for thread in fs::read_dir(format!("/proc/{process}/task")).ok()?.flatten() {
        children += &fs::read_to_string(thread.path().join("children")).ok()?;
    }
    Some(own + children.split_whitespace().map(ticks_if_asleep).sum::<Option<u64>>()?)
}

/// Watches a process and its descendants.
pub(crate) struct IdleWatch {
    process: String,
    looked: Instant,
    /// Their ticks at the last look, and when they were first seen asleep with that many.
    asleep: Option<(u64, Instant)>,
}

impl IdleWatch {
    pub(crate) fn new(process: u32) -> IdleWatch {
        IdleWatch { process: process.to_string(), looked: Instant::now(), asleep: None }
    }

    /// Whether they have used no processor time for a second. The caller asks several times a second.
    pub(crate) fn is_stuck(&mut self) -> bool {
        if self.looked.elapsed() < LOOK_INTERVAL {
            return false;
        }
        self.looked = Instant::now();
        self.asleep = match (ticks_if_asleep(&self.process), self.asleep) {
            (Some(now), Some((before, since))) if now == before => Some((now, since)),
            (now, _) => now.map(|now| (now, self.looked)),
        };
        self.asleep.is_some_and(|(_, since)| since.elapsed() >= LONGEST_SLEEP)
    }
}
