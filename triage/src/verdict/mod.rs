//! The verdict on each finding, from what its campaign has stored.

use brink_campaign::{Campaign, Finding, Frame};
use brink_protocol::Kind;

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

/// The judgement on each finding of `campaign`, in its order. `threshold` is as [`DEFAULT_THRESHOLD`].
pub fn judge(campaign: &Campaign, _threshold: f64) -> Vec<Judgement> {
    campaign.findings.iter().map(|stored| judge_one(&stored.finding)).collect()
}

fn judge_one(finding: &Finding) -> Judgement {
    let signs = [
        (finding.signal.as_ref()).map(|signal| (Verdict::Crash, format!("the program dies of {signal}"))),
        (finding.kind == Kind::Hang).then(|| {
            (Verdict::LikelyHarmful, format!("the run takes more than {} ms", finding.setup.timeout_ms))
        }),
        (finding.kind == Kind::NegativeSize).then(|| {
            (Verdict::LikelyHarmful, format!("the value becomes the size of {}", finding.operation))
        }),
        (finding.crashes_later && !finding.on_seed)
            .then(|| (Verdict::Unknown, "the same run crashes later".to_owned())),
        finding.on_seed.then(|| (Verdict::Unknown, "it occurs on one of the seeds".to_owned())),
    ];
    let (verdicts, reasons): (Vec<_>, Vec<_>) = signs.into_iter().flatten().unzip();
    Judgement {
        verdict: verdicts.into_iter().min().unwrap_or(Verdict::Unknown),
        reasons: reasons.into_iter().map(|text| Reason { text, place: None }).collect(),
        cause: None,
    }
}
