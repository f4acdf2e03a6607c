//! What is stored about one error.

use brink_protocol::Kind;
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
    /// The input is one of the user's seeds.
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

    /// Its identifier.
    pub fn id(&self) -> String {
        Finding::id_of(self.kind, &self.place.path, self.place.line, self.place.column)
    }
}
