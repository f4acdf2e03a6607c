//! The verdict on each finding, from what its campaign has stored.
//!
//! Each fact becomes a piece of evidence for one verdict, and the most severe wins. The facts are the uses of the wrong value,
//! each with its [`Role`](brink_protocol::follow::Role) and [form](brink_protocol::follow::Wrongness), the operation's
//! [`Idiom`](brink_protocol::Idiom), and how often the error occurs. It is *usual* on the threshold's share of the traces
//! through its place, and *common* from half that share. In `integers`, `is_harm` and `is_explained` hold all the rules
//! on uses.

mod evidence;
mod floats;
mod integers;
mod overrun;

use std::collections::{BTreeSet, HashMap};

use brink_campaign::{Campaign, Finding, FindingId, Place};
use brink_protocol::follow::Role;
use brink_protocol::{Family, Kinds};

use crate::test_code;
use evidence::Facts;

/// An error that occurs on at least this share of the traces through its site is taken as intended.
pub const DEFAULT_THRESHOLD: f64 = 0.95;

/// The share of traces tells nothing below this many.
pub(crate) const LEAST_TRACES: u64 = 5;

/// How much a finding matters, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The error ends the run.
    Crash,
    /// A sign of harm has been seen.
    LikelyHarmful,
    /// No harm has been seen, and none has been ruled out.
    Unknown,
    /// The wrong value was followed to its end, and is intended or has no effect.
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
    /// Another place in the source that the reason speaks of, such as where the wrong value goes.
    pub place: Option<Place>,
}

/// What triage makes of one finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// How much the finding matters.
    pub verdict: Verdict,
    /// Why, the weightiest first.
    pub reasons: Vec<Reason>,
    /// For a float exception that follows from another, the id of that finding. That one has no cause itself.
    pub cause: Option<FindingId>,
}

/// The earliest exception that the float exception `finding` follows from, among those of `by_id`.
fn root_cause(finding: &Finding, by_id: &HashMap<FindingId, &Finding>) -> Option<FindingId> {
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

/// Whether the wrong value of one of the causes of `finding` has become exact again at its place.
fn undoes_its_cause(finding: &Finding, by_id: &HashMap<FindingId, &Finding>) -> bool {
    let causes = finding.relations.causes.iter().filter_map(|id| by_id.get(id)?.flow.as_ref());
    causes
        .flat_map(|flow| &flow.sinks)
        .any(|it| it.role == Role::Undoing && it.place.id() == finding.place.id())
}

/// The judgement on each finding of `campaign`, in its order. `threshold` is as [`DEFAULT_THRESHOLD`].
pub fn judge(campaign: &Campaign, threshold: f64) -> Vec<Judgement> {
    let by_id: HashMap<FindingId, &Finding> =
        campaign.findings.iter().map(|stored| (stored.finding.id(), &stored.finding)).collect();
    let judge_one = |finding: &Finding| {
        if test_code::is_failed_expectation(finding) {
            let text = "a test's own assertion fails, on another input than the test gives it".into();
            return Judgement {
                verdict: Verdict::LikelyBenign,
                reasons: vec![Reason { text, place: None }],
                cause: None,
            };
        }
        let facts = Facts {
            finding,
            guard: campaign.guards.get(finding.id()).filter(|_| finding.inaccuracy.is_none()),
            threshold,
            undoes_its_cause: undoes_its_cause(finding, &by_id),
        };
        let own = match finding.kind.family() {
            Family::Ending(_) => Vec::new(),
            Family::Float(_) => floats::gather(&facts),
            Family::Accuracy(_) => finding.inaccuracy.iter().flat_map(floats::of_inaccuracy).collect(),
            Family::Integer(_) => integers::gather(&facts),
        };
        let mut all = Vec::from_iter([facts.endings(), own, facts.remarks()].into_iter().flatten());
        all.sort_by_key(|evidence| (evidence.verdict.is_none(), evidence.verdict));
        let mut told = BTreeSet::new();
        all.retain(|evidence| evidence.role.is_none_or(|role| told.insert(role)));
        Judgement {
            verdict: all.iter().find_map(|evidence| evidence.verdict).unwrap_or(Verdict::Unknown),
            reasons: all.into_iter().map(|evidence| evidence.reason).collect(),
            cause: root_cause(finding, &by_id),
        }
    };
    campaign.findings.iter().map(|stored| judge_one(&stored.finding)).collect()
}
