//! What is stored about one case.

use brink_protocol::Kind;
use serde::{Deserialize, Serialize};

/// How the search of a bad build ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// A replayed finding of the CWE's kind lies on the flawed statement.
    Found,
    /// None does.
    Missed,
    /// None can on this platform.
    CannotOccur,
    /// One of the two builds failed.
    BuildFailed,
}

impl Class {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Class::Found => "found",
            Class::Missed => "missed",
            Class::CannotOccur => "cannot-occur",
            Class::BuildFailed => "build-failed",
        }
    }
}

/// A finding, with its input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Witness {
    pub(crate) kind: Kind,
    /// The file's name, without its folder.
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) source: String,
    pub(crate) operands: Vec<String>,
    /// With C's escapes.
    pub(crate) input: String,
    pub(crate) rand: Option<Vec<u32>>,
    /// In a good build, what UBSan says of the same line and input. Without that it is a false report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) confirmation: Option<String>,
    /// The data model that the error needs, if it does not occur with 64 bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<brink_campaign::Model>,
    /// Under that model, the bytes of the block that ASan has seen overrun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) block: Option<u64>,
}

/// The result of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    pub(crate) name: String,
    pub(crate) cwe: u32,
    pub(crate) subset: String,
    pub(crate) family: String,
    pub(crate) flow: u32,
    pub(crate) language: String,
    pub(crate) class: Class,
    /// For any class but found, the reason.
    pub(crate) note: Option<String>,
    pub(crate) finding: Option<Witness>,
    /// The finding's input gives the same error in the good build, and no other input was found that does not.
    #[serde(default)]
    pub(crate) also_in_good: bool,
    /// The runs until that finding, or all of them.
    pub(crate) bad_runs: u64,
    pub(crate) good_runs: u64,
    pub(crate) good_findings: Vec<Witness>,
    /// From the first build to the end.
    pub(crate) seconds: f64,
    /// Stands for the sources and the options, so that a result for others is not reused.
    pub(crate) digest: String,
}

impl CaseResult {
    /// The findings of the good build that UBSan confirms, or else those that it does not.
    pub(crate) fn good(&self, confirmed: bool) -> impl Iterator<Item = &Witness> {
        self.good_findings.iter().filter(move |witness| witness.confirmation.is_some() == confirmed)
    }

    /// What is wrong with this result, in a line or a few, if anything is.
    pub fn complaint(&self) -> Option<String> {
        let false_report = |witness: &Witness| {
            format!("false report: {} at {}:{}", witness.kind, witness.file, witness.line)
        };
        let failure = matches!(self.class, Class::Missed | Class::BuildFailed)
            .then(|| format!("{}: {}", self.class.name(), self.note.as_deref().unwrap_or_default()));
        let complaints: Vec<_> = failure.into_iter().chain(self.good(false).map(false_report)).collect();
        (!complaints.is_empty()).then(|| format!("{}: {}", self.name, complaints.join("; ")))
    }
}
