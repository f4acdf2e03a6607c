//! What is kept of one trial.

use std::collections::{BTreeMap, HashSet};

use brink_campaign::{Attempt, AttemptOutcome, Finding, Sample};
use brink_fuzzer::sets::Score;
use serde::{Deserialize, Serialize};

/// A finding, and when a trial made it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// The finding's file, line and column.
    pub place: String,
    /// The finding's kind.
    pub kind: String,
    /// The finding occurs on a seed, and so does not count.
    pub on_seed: bool,
    /// The time until then.
    pub seconds: f64,
    /// The runs until then.
    pub execs: u64,
}

impl From<&Finding> for Found {
    fn from(finding: &Finding) -> Found {
        Found {
            place: format!("{}:{}:{}", finding.place.file, finding.place.line, finding.place.column),
            kind: finding.kind.to_string(),
            on_seed: finding.on_seed,
            seconds: finding.found_at_seconds,
            execs: finding.found_at_execs,
        }
    }
}

/// How a solver fared with one kind of predicate. An outcome of a site counts once, in however many contexts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The outcomes that it tried for.
    pub tried: u64,
    /// Those that it reached.
    pub solved: u64,
    /// The solver's attempts.
    pub attempts: u64,
    /// The attempts' runs.
    pub runs: u64,
}

impl Tally {
    /// The tallies of a log, by kind of predicate. Pursuits of an error do not count.
    pub fn of(attempts: impl Iterator<Item = Attempt>) -> BTreeMap<String, Tally> {
        let (mut tallies, mut tried, mut solved) =
            (BTreeMap::<_, Tally>::new(), HashSet::new(), HashSet::new());
        for Attempt { predicate, outcome, runs, .. } in attempts.filter(|attempt| attempt.purpose == "solve")
        {
            let (tally, place) = (tallies.entry(predicate.kind.clone()).or_default(), predicate.place);
            let key = (place.path, place.line, place.column, predicate.kind, predicate.goal);
            tally.solved += u64::from(outcome == AttemptOutcome::Solved && solved.insert(key.clone()));
            tally.tried += u64::from(tried.insert(key));
            tally.attempts += 1;
            tally.runs += runs as u64;
        }
        tallies
    }
}

/// One campaign that has run to its end, or one solver's pass over a set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The trial's target's name.
    pub target: String,
    /// The trial's configuration's name.
    pub configuration: String,
    /// The trial's number, from 1.
    pub number: u32,
    /// The trial's random seed.
    pub seed: u64,
    /// A hash of all that it depends on.
    pub digest: String,
    /// The totals at its end.
    pub end: Sample,
    /// The runs of the twin.
    #[serde(default)]
    pub twin_execs: u64,
    /// The totals whenever it gained an edge.
    pub coverage: Vec<Sample>,
    /// The trial's findings. Under a judge, they are the lines of undefined behaviour.
    pub findings: Vec<Found>,
    /// The crashes that a judge has seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crashes: Vec<Found>,
    /// The lines on which a judge has seen an unsigned wrap or an implicit conversion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wraps: Vec<Found>,
    /// Each line that was on the stack at any of those crashes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Found>,
    /// The solver's record, by kind of predicate.
    pub predicates: BTreeMap<String, Tally>,
    /// On a set, the score of each predicate in the set's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Score>,
}

impl Trial {
    /// A hash of all that the trial has recorded, but for its seed and the clock. Identical trials have the same.
    pub(crate) fn fingerprint(&self) -> u64 {
        let samples =
            Vec::from_iter(self.coverage.iter().chain([&self.end]).map(|at| (at.execs, at.edges, at.corpus)));
        let findings = Vec::from_iter(self.all_found().map(|found| (&found.place, &found.kind, found.execs)));
        let record = format!("{:?}", (samples, findings, self.twin_execs, &self.predicates, &self.scores));
        twox_hash::XxHash64::oneshot(0, record.as_bytes())
    }

    /// The findings, wraps and crashes.
    pub(crate) fn all_found(&self) -> impl Iterator<Item = &Found> {
        self.findings.iter().chain(&self.wraps).chain(&self.crashes)
    }

    /// The findings that the seeds do not give.
    pub fn new_findings(&self) -> impl Iterator<Item = &Found> {
        self.findings.iter().filter(|found| !found.on_seed)
    }
}
