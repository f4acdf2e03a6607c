//! What is stored about one error.

use brink_protocol::{Idiom, Kind};
use serde::{Deserialize, Serialize};

/// How the target is run. A finding keeps its own copy, since a campaign may resume with other options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The program and its arguments, with `@@` for the input.
    pub command: Vec<String>,
    /// The folder in which it runs.
    pub folder: String,
    /// The kinds that are checked.
    pub checks: Vec<Kind>,
    /// The limit on a run's time, in milliseconds.
    pub timeout_ms: u64,
    /// The limit on a run's memory, in megabytes; 0 for none.
    pub memory_mb: u64,
    /// The input goes to emulated sockets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub socket: bool,
    /// The input chooses what `rand` returns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rand: bool,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The file's name, as the compiler was given it. Empty if unknown.
    pub file: String,
    /// The file's absolute path when it was compiled.
    pub path: String,
    /// The line, or 0 if unknown.
    pub line: u32,
    /// The column, or 0 if unknown.
    pub column: u32,
    /// The function.
    pub function: String,
}

/// A use to which a wrong value is put, from the gravest to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The size of an allocation or copy.
    Size,
    /// An index, or an offset from a pointer.
    Address,
    /// A divisor.
    Divisor,
    /// A comparison of order that would have gone the other way with the exact result.
    MisledCheck,
    /// What the program writes out, or formats as text.
    Output,
    /// The result of an external function.
    Result,
    /// A comparison that the value reaches in another form, or that tests for equality.
    Comparison,
    /// A comparison of order that goes as it would have with the exact result.
    Check,
    /// An operation on the same line that wraps back, and so gives the exact result.
    Undoing,
}

/// The first place where a wrong value is put to one use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sink {
    /// The use.
    pub role: Role,
    /// The function that is called there, or the operation.
    pub operation: String,
    /// Where.
    #[serde(flatten)]
    pub place: Frame,
}

/// Where a finding's wrong value went in the run of its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// One for each use, in the order of the run.
    pub sinks: Vec<Sink>,
    /// The run was too long to follow to its end.
    pub cut_short: bool,
}

/// An error that a replay has confirmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong.
    pub kind: Kind,
    /// Where.
    #[serde(flatten)]
    pub place: Frame,
    /// The text of that line when the error was found, without blanks at its ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The operation, such as `mul`, or the function that was called. Empty for a crash or hang.
    pub operation: String,
    /// The type at which it is judged, such as `i32`.
    #[serde(rename = "type")]
    pub ty: String,
    /// The operands, in decimal.
    pub operands: Vec<String>,
    /// The signal that this error ends the run with.
    pub signal: Option<String>,
    /// The calls under way, innermost first.
    pub stack: Vec<Frame>,
    /// The input bytes that feed the operands, as ranges of offsets with both ends included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bytes: Vec<[u32; 2]>,
    /// The idiom that the operation is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idiom: Option<Idiom>,
    /// Where the wrong value goes, once it has been followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<Flow>,
    /// The id of an earlier error of the same run whose wrong value is among the operands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<String>,
    /// The program has been built anew, and the input no longer gives this error here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    /// The run went on, and crashed later.
    pub crashes_later: bool,
    /// For a float exception, whether it was the run's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_exception: Option<bool>,
    /// For a function fuzzed with no harness, the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// What that call returned, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returned: Option<String>,
    /// It occurs on one of the user's seeds.
    pub on_seed: bool,
    /// How long the instance had run when it was found.
    pub found_at_seconds: f64,
    /// How many runs the instance had made by then.
    pub found_at_execs: u64,
    /// How to run the target to see it again.
    pub setup: Setup,
}

impl Finding {
    /// The identifier of the finding of `kind` at a place: 16 hexadecimal digits.
    pub fn id_of(kind: Kind, path: &str, line: u32, column: u32) -> String {
        format!(
            "{:016x}",
            twox_hash::XxHash64::oneshot(0, format!("{path}:{line}:{column}:{kind}").as_bytes())
        )
    }

    /// The use of its wrong value that matters most.
    pub fn gravest_role(&self) -> Option<Role> {
        self.flow.iter().flat_map(|flow| &flow.sinks).map(|sink| sink.role).min()
    }

    /// Its identifier.
    pub fn id(&self) -> String {
        Finding::id_of(self.kind, &self.place.path, self.place.line, self.place.column)
    }
}
