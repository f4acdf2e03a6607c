//! What a campaign tells its user.

use std::collections::BTreeSet;

use brink_campaign::{Finding, FlakyCause, Sample, Stats};

use crate::locks::Lock;

/// The state of a campaign.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The totals, including those of earlier starts.
    pub stats: Stats,
    /// Runs per second since this start.
    pub speed: f64,
    /// The number of findings.
    pub findings: usize,
    /// How many of those have yet to get their stack, bytes and sinks.
    pub unexamined: usize,
    /// The number of errors that no replay has confirmed.
    pub flaky: usize,
    /// The number of predicates in the queue.
    pub waiting: usize,
    /// In a project, the state of each target.
    pub targets: Vec<TargetProgress>,
}

/// The state of one target of a project.
#[derive(Clone, Debug)]
pub struct TargetProgress {
    /// The target's name.
    pub name: String,
    /// Whether it has its turn.
    pub is_running: bool,
    /// The totals of its campaign.
    pub stats: Stats,
    /// The number of its findings.
    pub findings: usize,
}

/// Something for the user to see.
pub enum Event<'a> {
    /// Sent about once a second.
    Progress(&'a Progress),
    /// An input with a new edge has joined the corpus.
    Covered(Sample),
    /// A new finding has been stored.
    Found(&'a Finding),
    /// An error that does not replay has been stored, and is the first with its cause.
    Flaky(&'a Finding),
    /// A stored finding no longer occurs in a new build.
    Gone(&'a Finding),
    /// A new build neither shows a stored finding nor proves that it is gone. The finding has the cause.
    NotShown(&'a Finding),
    /// The stored findings have been replayed on a new build.
    Checked {
        /// How many there are.
        findings: usize,
        /// How many of them have stopped occurring with this build.
        gone: usize,
    },
    /// A run on these bytes has met the time limit, or was still going on when the campaign ended.
    Stuck(&'a [u8]),
    /// Something is amiss, but the campaign goes on.
    Warning(&'a str),
}

/// Passes events on, and each warning only once.
pub(crate) struct Notifier<'a> {
    observer: &'a (dyn Fn(Event<'_>) + Sync),
    warnings: Lock<BTreeSet<String>>,
    flaky_causes: Lock<BTreeSet<FlakyCause>>,
    /// The warnings that the campaign's reports repeat, because they have kept this start from doing its job.
    limitations: Lock<Vec<String>>,
    /// Those of them after which a lack of findings means nothing.
    failures: Lock<Vec<String>>,
}

impl<'a> Notifier<'a> {
    pub(crate) fn new(observer: &'a (dyn Fn(Event<'_>) + Sync)) -> Notifier<'a> {
        Notifier {
            observer,
            warnings: Lock::default(),
            flaky_causes: Lock::default(),
            limitations: Lock::default(),
            failures: Lock::default(),
        }
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    pub(crate) fn warn(&self, text: &str) {
        if self.warnings.lock().insert(text.to_owned()) {
            self.tell(Event::Warning(text));
        }
    }

    /// Tells of a flaky `finding`, if it is the first with its `cause`.
    pub(crate) fn tell_flaky(&self, finding: &Finding, cause: FlakyCause) {
        if self.flaky_causes.lock().insert(cause) {
            self.tell(Event::Flaky(finding));
        }
    }

    /// Warns that the campaign cannot do its job, and has its reports say so too.
    pub(crate) fn warn_of_limitation(&self, text: &str) {
        self.warn(text);
        self.note_limitation(text);
    }

    /// As [`warn_of_limitation`](Self::warn_of_limitation), and has the reports fail `--fail-on`.
    pub(crate) fn warn_of_failure(&self, text: &str) {
        self.warn_of_limitation(text);
        let mut known = self.failures.lock();
        if !known.iter().any(|known| known == text) {
            known.push(text.to_owned());
        }
    }

    pub(crate) fn failures(&self) -> Vec<String> {
        self.failures.lock().clone()
    }

    /// Has the campaign's reports repeat a warning that has been given.
    pub(crate) fn note_limitation(&self, text: &str) {
        let mut known = self.limitations.lock();
        let is_new = !known.iter().any(|known| known == text);
        known.extend(is_new.then(|| text.to_owned()));
    }

    pub(crate) fn limitations(&self) -> Vec<String> {
        self.limitations.lock().clone()
    }
}
