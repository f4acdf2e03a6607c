//! What each target has had and found. That decides whose turn is next, and adds up to the project's progress.

use std::collections::BTreeSet;
use std::time::Duration;

use brink_campaign::{Campaign, FindingId, Stats};
use brink_fuzzer::{Event, Options, Progress, TargetProgress};
use brink_scheduler::Yield;

/// New undefined behaviour or a new crash counts as this many inputs with new edges. Other findings do not count, since a
/// hash function has hundreds.
const FINDING_WORTH: u64 = 8;

#[derive(Default)]
struct Standing {
    name: String,
    /// The last report of its campaign.
    progress: Progress,
    /// What it has found in its present turn.
    finds: u64,
    recent: Yield,
    /// The time that it has had, each turn divided by its yield then. The target with the least is next.
    pass: f64,
}

pub(crate) struct Standings {
    targets: Vec<Standing>,
    /// The findings of all targets. A library's counts once.
    findings: BTreeSet<FindingId>,
    warnings: BTreeSet<String>,
}

impl Standings {
    /// For these `targets`, with what their earlier starts have stored.
    pub(crate) fn open(targets: &[Options]) -> Standings {
        let mut findings = BTreeSet::new();
        let standing = |options: &Options| {
            let earlier = Campaign::read(&options.out.join(&options.name)).unwrap_or_default();
            let own = Vec::from_iter(
                earlier.findings.iter().filter(|it| !it.finding.gone).map(|it| it.finding.id()),
            );
            let progress = Progress { stats: earlier.stats, findings: own.len(), ..Progress::default() };
            findings.extend(own);
            Standing { name: options.target.clone().unwrap_or_default(), progress, ..Standing::default() }
        };
        Standings { targets: targets.iter().map(standing).collect(), findings, warnings: BTreeSet::new() }
    }

    /// Takes in an `event` of the target at `index`. Gives whether it is news to the user.
    pub(crate) fn note(&mut self, index: usize, event: &Event<'_>) -> bool {
        let target = &mut self.targets[index];
        match *event {
            Event::Progress(progress) => target.progress = progress.clone(),
            Event::Covered(_) => target.finds += 1,
            Event::Found(finding) => {
                let is_new = self.findings.insert(finding.id());
                target.finds +=
                    FINDING_WORTH * u64::from(is_new && (finding.is_undefined() || finding.signal.is_some()));
                return is_new;
            }
            Event::Gone(finding) => return self.findings.remove(&finding.id()),
            Event::Warning(text) => return self.warnings.insert(text.into()),
            Event::Flaky(_) | Event::NotShown(_) => return true,
            Event::Checked { .. } | Event::Stuck(_) => {}
        }
        false
    }

    /// Ends a turn of the target at `index`, which has taken `time`.
    pub(crate) fn charge(&mut self, index: usize, time: Duration) {
        let target = &mut self.targets[index];
        target.recent.add(time.as_micros() as u64, std::mem::take(&mut target.finds));
        target.pass += time.as_secs_f64() / target.recent.rate().sqrt();
    }

    /// The one of these `indices` whose turn is next. Of those that have had none, it is the one with the least time
    /// in earlier starts, so that short starts reach every target in the end.
    /// If the search `is_near_end`, those with findings to examine come first.
    pub(crate) fn next(&self, indices: impl Iterator<Item = usize>, is_near_end: bool) -> Option<usize> {
        let key = |index: &usize| {
            let Standing { pass, progress, .. } = &self.targets[*index];
            (!is_near_end || progress.unexamined == 0, *pass, progress.stats.seconds)
        };
        indices.min_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal))
    }

    /// The progress of the project after `seconds`, while the targets that `is_running` picks have their turns.
    pub(crate) fn progress(&self, seconds: f64, is_running: impl Fn(usize) -> bool) -> Progress {
        let mut all = Progress {
            stats: Stats { seconds, ..Stats::default() },
            findings: self.findings.len(),
            ..Progress::default()
        };
        for (index, Standing { name, progress, .. }) in self.targets.iter().enumerate() {
            let Progress { stats, findings, unexamined, flaky, waiting, .. } = progress;
            all.stats.add_counts(stats);
            all.stats.edges += stats.edges;
            (all.unexamined, all.flaky, all.waiting) =
                (all.unexamined + unexamined, all.flaky + flaky, all.waiting + waiting);
            let (name, stats) = (name.clone(), stats.clone());
            all.targets.push(TargetProgress {
                name,
                is_running: is_running(index),
                stats,
                findings: *findings,
            });
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_gets_turns_and_one_that_finds_more_gets_more() {
        let targets = Vec::from_iter((0..3).map(|_| Standing::default()));
        let (mut standings, mut turns) =
            (Standings { targets, findings: BTreeSet::new(), warnings: BTreeSet::new() }, [0; 3]);
        for _ in 0..200 {
            let next = standings.next(0..3, false).unwrap();
            standings.targets[next].finds = [0, 2, 50][next];
            standings.charge(next, Duration::from_secs(1));
            turns[next] += 1;
        }
        assert!(turns[0] > 1 && turns[1] > 2 * turns[0] && turns[2] > 2 * turns[1], "{turns:?}");
    }
}
