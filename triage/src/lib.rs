//! Judging findings. A verdict is worked out from the stored facts when a report is made, and deletes nothing.

use brink_campaign::Finding;
use brink_protocol::Kind;

/// How much a finding matters, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It ends the run.
    Crash,
    /// There is a sign of harm.
    LikelyHarmful,
    /// Nothing tells either way.
    Unknown,
}

impl Verdict {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Crash => "crash",
            Verdict::LikelyHarmful => "likely-harmful",
            Verdict::Unknown => "unknown",
        }
    }
}

/// The verdict on `finding`, and the reasons for it in plain words.
pub fn judge(finding: &Finding) -> (Verdict, Vec<String>) {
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
    (verdicts.into_iter().min().unwrap_or(Verdict::Unknown), reasons)
}
