//! The verdict on each finding, from what its campaign has stored.

mod floats;
mod integers;
mod signs;

use std::collections::HashMap;

use brink_campaign::{Campaign, Finding, Frame, Guards};
use brink_protocol::Kinds;

use signs::Facts;

/// An error that occurs on at least this share of the traces through its site is taken as intended.
pub const DEFAULT_THRESHOLD: f64 = 0.95;

/// How much a finding matters, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It ends the run.
    Crash,
    /// There is a sign of harm.
    LikelyHarmful,
    /// Nothing tells either way.
    Unknown,
    /// It seems intended, or has no effect.
    LikelyBenign,
}

impl Verdict {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Crash => "crash",
            Verdict::LikelyHarmful => "likely-harmful",
            Verdict::Unknown => "unknown",
            Verdict::LikelyBenign => "likely-benign",
        }
    }
}

/// One ground for a verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    /// In plain words, with the file and line of any place.
    pub text: String,
    /// Another place in the source that it speaks of, such as where the wrong value goes.
    pub place: Option<Frame>,
}

/// What triage makes of one finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// How much it matters.
    pub verdict: Verdict,
    /// Why, the weightiest first.
    pub reasons: Vec<Reason>,
    /// For a float exception that follows from another, the id of that finding. That one has no cause itself.
    pub cause: Option<String>,
}

/// The earliest exception that the float exception `finding` follows from, among those of `by_id`.
fn root_cause(finding: &Finding, by_id: &HashMap<String, &Finding>) -> Option<String> {
    let cause = |later: &&Finding| {
        by_id
            .get(later.caused_by.as_ref()?)
            .copied()
            .filter(|cause| Kinds::FLOAT.has(cause.kind) && !cause.gone)
    };
    // Causes come from different runs, and so may form a circle. A chain that does not end has no root.
    let root = std::iter::successors(Some(finding), cause).take(64).last()?;
    (Kinds::FLOAT.has(finding.kind) && cause(&root).is_none() && !std::ptr::eq(root, finding))
        .then(|| root.id())
}

/// The judgement on each finding of `campaign`, in its order. `threshold` is as [`DEFAULT_THRESHOLD`].
pub fn judge(campaign: &Campaign, guards: &Guards, threshold: f64) -> Vec<Judgement> {
    let by_id: HashMap<String, &Finding> =
        campaign.findings.iter().map(|stored| (stored.finding.id(), &stored.finding)).collect();
    let judge_one = |finding: &Finding| {
        let cause = finding.caused_by.as_ref().and_then(|id| by_id.get(id).copied());
        let facts = Facts { finding, cause, guard: guards.get(&finding.id()), threshold };
        let own =
            if Kinds::FLOAT.has(finding.kind) { floats::signs(&facts) } else { integers::signs(&facts) };
        let signs: Vec<_> = facts.endings().into_iter().chain(own).flatten().collect();
        Judgement {
            verdict: signs.iter().find_map(|sign| sign.verdict).unwrap_or(Verdict::Unknown),
            reasons: signs.into_iter().map(|sign| sign.reason).collect(),
            cause: root_cause(finding, &by_id),
        }
    };
    campaign.findings.iter().map(|stored| judge_one(&stored.finding)).collect()
}
