//! The call of a function that is fuzzed with no harness, or through a test.

use serde::{Deserialize, Serialize};

/// How far one argument can move, with the others held, while the call fails in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailingRange {
    /// The parameter's name, with the index of an array's element.
    pub argument: String,
    /// The least value that was seen to fail.
    pub from: String,
    /// The greatest.
    pub to: String,
}

/// What a caller sees of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    /// The call crashes or hangs.
    NoReturn,
    /// A result is a NaN.
    NotANumber,
    /// A result is infinite, and none is a NaN.
    Infinite,
    /// All results are finite.
    Finite,
}

impl Symptom {
    /// The symptom of a call that has `returned` these results, in the text that its harness prints.
    pub fn of(returned: Option<&str>) -> Symptom {
        let has = |wanted| {
            returned
                .is_some_and(|text| text.split(|c: char| !c.is_ascii_alphanumeric()).any(|it| it == wanted))
        };
        match returned {
            None => Symptom::NoReturn,
            _ if has("nan") => Symptom::NotANumber,
            _ if has("inf") => Symptom::Infinite,
            _ => Symptom::Finite,
        }
    }
}

/// The test that makes a finding's call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestOrigin {
    /// The test's function.
    pub name: String,
    /// The file of the call, as the compiler was given it.
    pub file: String,
    /// Its line.
    pub line: u32,
    /// The test's other calls that have other arguments than their own, each with its line.
    pub changed_calls: Vec<String>,
}

/// `bytes` as a C string, without the zeros at their end. An octal escape cannot run on into the next character.
pub fn string_literal(bytes: &[u8]) -> String {
    let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' | b'\n' | b'\t' | b'\r' => byte.escape_ascii().to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(bytes[..len].iter().map(escape)))
}
