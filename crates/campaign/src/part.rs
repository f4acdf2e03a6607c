//! The named parts that an input may have beside the bytes that the program reads. Each is stored as a text file of its
//! own, so that the bytes stay a plain file which other fuzzers can read.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use brink_protocol::shared::RAND_VALUES;

use crate::files::INPUT;

/// A part of an input. Its contents are bytes, and any zeros at their end may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputPart {
    /// What the first calls of `rand` return, in four bytes each from the least significant.
    Rand,
}

impl InputPart {
    /// All parts, in the order in which they stand in a joined input.
    pub const ALL: [InputPart; 1] = [InputPart::Rand];

    /// Its name among a campaign's files.
    pub fn name(self) -> &'static str {
        match self {
            InputPart::Rand => "rand",
        }
    }

    /// What messages call it.
    pub fn description(self) -> &'static str {
        match self {
            InputPart::Rand => "values of rand()",
        }
    }

    /// The most bytes that it has.
    pub fn room(self) -> usize {
        match self {
            InputPart::Rand => size_of::<u32>() * RAND_VALUES,
        }
    }

    /// `contents` without what the program cannot see, so that equal parts have equal bytes.
    pub fn normalised(self, contents: &[u8]) -> Vec<u8> {
        match self {
            InputPart::Rand => {
                let mut values = rand_values(contents);
                values.truncate(values.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1));
                rand_contents(&values)
            }
        }
    }

    /// Where it is stored for the input at `path`: beside a finding's input, and otherwise under the input's name in a
    /// hidden folder, which AFL++ passes over.
    pub(crate) fn path(self, path: &Path) -> PathBuf {
        match path.file_name() {
            Some(name) if name != INPUT => path.with_file_name(format!(".{}", self.name())).join(name),
            _ => path.with_file_name(self.name()),
        }
    }

    /// The text of its file.
    pub(crate) fn text(self, contents: &[u8]) -> String {
        match self {
            InputPart::Rand => rand_values(contents).iter().map(|value| format!("{value}\n")).collect(),
        }
    }

    /// The reverse of [`text`](Self::text).
    pub(crate) fn parse(self, text: &str) -> Result<Vec<u8>> {
        match self {
            InputPart::Rand => parse_rand(text).map(|values| rand_contents(&values)),
        }
    }
}

pub(crate) fn rand_values(contents: &[u8]) -> Vec<u32> {
    contents.as_chunks().0.iter().map(|&raw| u32::from_le_bytes(raw) & i32::MAX as u32).collect()
}

pub(crate) fn rand_contents(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn parse_rand(text: &str) -> Result<Vec<u32>> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let parse = |(line, number): (&str, u32)| {
        let value = line.parse().ok().filter(|&value| value <= i32::MAX as u32);
        value.ok_or_else(|| {
            anyhow!("line {number} is no number from 0 to {}; write one on each line", i32::MAX)
        })
    };
    let values = lines.filter(|(line, _)| !line.is_empty()).map(parse).collect::<Result<Vec<_>>>()?;
    ensure!(values.len() <= RAND_VALUES, "it has more than {RAND_VALUES} values; remove the last ones");
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_rand_read_the_same_however_they_were_saved() {
        for text in ["7\n2147483647\n", "\u{feff}7\r\n\r\n 2147483647"] {
            assert_eq!(parse_rand(text).unwrap(), [7, 2147483647]);
        }
        assert!(parse_rand("1\n\n2147483648\n").unwrap_err().to_string().starts_with("line 3 "));
    }
}
