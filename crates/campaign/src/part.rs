//! The named parts that an input may have beside the bytes that the program reads. Each is stored as a text file of its
//! own, so that the bytes stay a plain file which other fuzzers can read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use brink_protocol::calls::MAX_NUMBERS;
use brink_protocol::clock::{Clock, MOST_UPTIME};
use brink_protocol::shared::{MAX_WORD_LEN, MAX_WORDS, RAND_VALUES};

use crate::files::INPUT;
use crate::test_calls::{NUMBER_LEN, numbers_in};
use crate::{Scene, SceneId, words};

/// A part of an input. Its contents are bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputPart {
    /// What the first calls of `rand` return, in four bytes each from the least significant. Zeros at the end may be left out.
    Rand,
    /// The [`Clock`].
    Clock,
    /// The [`SceneId`].
    Scene,
    /// The numbers that a test passes to its [library](crate::test_calls), in eight bytes each from the least significant.
    Arguments,
    /// The [words](words::pack) after the program's name. `@@` stands for the input's file.
    Args,
    /// The variables that are set beside Brink's own, likewise.
    Env,
}

impl InputPart {
    /// All parts, in the order in which they stand in a joined input.
    pub const ALL: [InputPart; 6] = [
        InputPart::Rand,
        InputPart::Clock,
        InputPart::Scene,
        InputPart::Arguments,
        InputPart::Args,
        InputPart::Env,
    ];

    /// Its name among a campaign's files.
    pub fn name(self) -> &'static str {
        match self {
            InputPart::Rand => "rand",
            InputPart::Clock => "clock",
            InputPart::Scene => "scene",
            InputPart::Arguments => "arguments",
            InputPart::Args => "args",
            InputPart::Env => "env",
        }
    }

    /// What messages call it.
    pub fn description(self) -> &'static str {
        match self {
            InputPart::Rand => "values of rand()",
            InputPart::Clock => "clock",
            InputPart::Scene => "list of files",
            InputPart::Arguments => "arguments of calls",
            InputPart::Args => "command line",
            InputPart::Env => "variables",
        }
    }

    /// Whether it is a list of words. Any other part has a fixed length.
    pub fn is_list(self) -> bool {
        matches!(self, InputPart::Args | InputPart::Env)
    }

    /// The most bytes that it has in a joined input.
    pub fn room(self) -> usize {
        match self {
            InputPart::Rand => size_of::<u32>() * RAND_VALUES,
            InputPart::Clock => Clock::LEN,
            InputPart::Scene => SceneId::LEN,
            InputPart::Arguments => NUMBER_LEN * MAX_NUMBERS,
            InputPart::Args | InputPart::Env => MAX_WORDS * (MAX_WORD_LEN + 64),
        }
    }

    /// The `contents` of a part of fixed length without what the program cannot see, so that equal parts have equal bytes.
    pub fn normalised(self, contents: &[u8]) -> Vec<u8> {
        match self {
            InputPart::Rand => {
                let mut values = rand_values(contents);
                values.truncate(values.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1));
                rand_contents(&values)
            }
            InputPart::Arguments => {
                let len = contents.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                contents[..len.next_multiple_of(NUMBER_LEN).min(contents.len())].into()
            }
            InputPart::Clock => Clock::from_bytes(contents).to_bytes().into(),
            InputPart::Scene | InputPart::Args | InputPart::Env => contents.into(),
        }
    }

    /// Where it is stored for the input at `path`: beside a finding's input, and otherwise under the input's name in a
    /// hidden folder, which AFL++ passes over.
    pub fn path(self, path: &Path) -> PathBuf {
        match path.file_name() {
            Some(name) if name != INPUT => path.with_file_name(format!(".{}", self.name())).join(name),
            _ if self == InputPart::Rand => path.with_file_name(self.name()),
            _ => path.with_extension(self.name()),
        }
    }

    /// The text of its file.
    pub(crate) fn text(self, contents: &[u8]) -> String {
        match self {
            InputPart::Rand => rand_values(contents).iter().map(|value| format!("{value}\n")).collect(),
            InputPart::Clock => {
                let Clock { wall, uptime, nanoseconds, step } = Clock::from_bytes(contents);
                format!("wall {wall}\nuptime {uptime}\nnanoseconds {nanoseconds}\nstep {step}\n")
            }
            InputPart::Scene => SceneId::of(contents).get().unwrap_or_default().text(),
            InputPart::Arguments => numbers_in(contents).map(|bits| format!("{bits}\n")).collect(),
            InputPart::Args | InputPart::Env => words::text(contents),
        }
    }

    /// The reverse of [`text`](Self::text), for a file in `folder`.
    pub(crate) fn parse(self, text: &str, folder: &Path) -> Result<Vec<u8>> {
        let text = text.trim_start_matches('\u{feff}');
        Ok(match self {
            InputPart::Rand => {
                let values = parse_numbers(text, i32::MAX as u64, RAND_VALUES)?;
                rand_contents(&Vec::from_iter(values.into_iter().map(|value| value as u32)))
            }
            InputPart::Arguments => {
                parse_numbers(text, u64::MAX, MAX_NUMBERS)?.into_iter().flat_map(u64::to_le_bytes).collect()
            }
            InputPart::Clock => parse_clock(text)?.to_bytes().into(),
            InputPart::Scene => Scene::parse(text, folder)?.register().contents(),
            InputPart::Args => words::pack(words::parse(text)?),
            InputPart::Env => words::pack(parse_variables(text)?),
        })
    }
}

fn parse_variables(text: &str) -> Result<Vec<words::Word>> {
    let variables = words::parse(text)?;
    for variable in &variables {
        let shown = String::from_utf8_lossy(variable);
        let (name, _) =
            words::name_and_value(variable).with_context(|| format!("`{shown:.60}` is not NAME=value"))?;
        ensure!(words::may_set(name), "`{shown:.60}` would change how the run is made; remove it");
    }
    Ok(variables)
}

fn parse_clock(text: &str) -> Result<Clock> {
    let (mut clock, mut words) = (Clock::USUAL, text.split_whitespace());
    while let Some(name) = words.next() {
        let (member, most) = match &*name.to_lowercase() {
            "wall" => (&mut clock.wall, u32::MAX),
            "uptime" => (&mut clock.uptime, MOST_UPTIME),
            "nanoseconds" => (&mut clock.nanoseconds, 999_999_999),
            "step" => (&mut clock.step, u32::MAX),
            _ => {
                bail!("`{name:.60}` is none of wall, uptime, nanoseconds and step; start each line with one")
            }
        };
        let value = words.next().and_then(|word| word.parse().ok()).filter(|&value| value <= most);
        *member = value.with_context(|| format!("`{name}` needs a number from 0 to {most} after it"))?;
    }
    Ok(clock)
}

pub(crate) fn rand_values(contents: &[u8]) -> Vec<u32> {
    contents.as_chunks().0.iter().map(|&raw| u32::from_le_bytes(raw) & i32::MAX as u32).collect()
}

pub(crate) fn rand_contents(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Up to `most` numbers, one on each line, none of which is above `greatest`.
fn parse_numbers(text: &str, greatest: u64, most: usize) -> Result<Vec<u64>> {
    let lines = text.lines().map(str::trim).zip(1..);
    let parse = |(line, number): (&str, u32)| {
        let value = line.parse().ok().filter(|&value| value <= greatest);
        value
            .ok_or_else(|| anyhow!("line {number} is no number from 0 to {greatest}; write one on each line"))
    };
    let values = lines.filter(|(line, _)| !line.is_empty()).map(parse).collect::<Result<Vec<_>>>()?;
    ensure!(values.len() <= most, "it has more than {most} values; remove the last ones");
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_rand_read_the_same_however_they_were_saved() {
        for text in ["7\n2147483647\n", "\u{feff}7\r\n\r\n 2147483647"] {
            assert_eq!(rand_values(&InputPart::Rand.parse(text, Path::new("")).unwrap()), [7, 2147483647]);
        }
        let refused = InputPart::Rand.parse("1\n\n2147483648\n", Path::new(""));
        assert!(refused.unwrap_err().to_string().starts_with("line 3 "));
    }
}
