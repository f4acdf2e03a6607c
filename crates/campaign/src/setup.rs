//! How a target is run.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use brink_protocol::Checks;
use brink_protocol::strictness::Strictness;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::words::Word;
use crate::{Input, InputPart, Range};

/// How a target is run. A finding keeps its own copy, since a campaign may resume with other options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The command, and where it runs.
    #[serde(flatten)]
    pub start: Start,
    /// The guards that are checked.
    #[serde(serialize_with = "write_checks", deserialize_with = "read_checks")]
    pub checks: Checks,
    /// The limits of one run.
    #[serde(flatten)]
    pub limits: Limits,
    /// What the input feeds.
    #[serde(flatten)]
    pub feed: Feed,
    /// The relative error from which a float result is inaccurate, if the user has set one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accuracy_threshold: Option<f64>,
    /// The folders that a project's tests have added to `LD_LIBRARY_PATH`. They may be relative to the command's folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<PathBuf>,
    /// The values that the arguments of calls in tests may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<Range>,
    /// If set, what counts of a run is how the build for this model fares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    /// Under libFuzzer's command line, its checks of each run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strictness: Option<Strictness>,
}

impl Setup {
    /// The setup for running `command` in the current folder.
    pub fn new(command: Vec<OsString>, checks: Checks, limits: Limits, feed: Feed) -> Setup {
        let folder = std::env::current_dir().unwrap_or_default();
        Setup {
            start: Start { command, folder },
            checks: checks.of_guards(),
            limits,
            feed,
            accuracy_threshold: None,
            libraries: Vec::new(),
            ranges: Vec::new(),
            model: None,
            strictness: None,
        }
    }

    /// The words after the program's name.
    pub fn words(&self) -> Vec<Word> {
        self.start.command.iter().skip(1).map(|word| word.clone().into_vec()).collect()
    }

    /// The relative error from which a float result is inaccurate.
    pub fn accuracy_threshold(&self) -> f64 {
        self.accuracy_threshold.unwrap_or(crate::DEFAULT_ACCURACY_THRESHOLD)
    }
}

/// A data model other than that of the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Model {
    /// `int`, `long`, `size_t` and pointers have 32 bits, as on i386.
    Ilp32,
}

/// What one run may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// A run that takes longer is a hang.
    #[serde(rename = "timeout_ms", serialize_with = "write_millis", deserialize_with = "read_millis")]
    pub time: Duration,
    /// Megabytes that a run may allocate, or 0 for any amount.
    #[serde(rename = "memory_mb")]
    pub memory: u64,
}

/// The ways in which an input reaches a program, apart from a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feed {
    /// The input's bytes go to emulated sockets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub socket: bool,
    /// The input chooses what `rand` and `random` return.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rand: bool,
    /// The input chooses the words of the command line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub args: bool,
    /// The input chooses variables.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub env: bool,
    /// The input chooses the time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clock: bool,
    /// Each input has a [scene](crate::Scene).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scene: bool,
    /// The program runs in the folder of that scene.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_folder: bool,
    /// The input chooses what a test passes to its library.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub calls: bool,
    /// Those calls are the ones of functions that trust their callers: internal ones, and those named as unchecked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
}

impl Feed {
    /// How much a witness of this kind proves. A file or an option proves most, and an internal function's argument least.
    pub fn standing(self) -> u8 {
        2 - u8::from(self.calls) - u8::from(self.internal)
    }

    fn flag(&mut self, part: InputPart) -> &mut bool {
        match part {
            InputPart::Rand => &mut self.rand,
            InputPart::Clock => &mut self.clock,
            InputPart::Scene => &mut self.scene,
            InputPart::Arguments => &mut self.calls,
            InputPart::Args => &mut self.args,
            InputPart::Env => &mut self.env,
        }
    }

    /// Whether its inputs have `part`.
    pub fn has(mut self, part: InputPart) -> bool {
        *self.flag(part)
    }

    /// The parts that its inputs have.
    pub fn parts(self) -> impl Iterator<Item = InputPart> {
        InputPart::ALL.into_iter().filter(move |&part| self.has(part))
    }

    /// Whether each run is given a command line and variables of its own.
    pub fn has_settings(self) -> bool {
        self.args || self.env || self.scene
    }

    /// Whether the search changes the command line, variables or the clock.
    pub fn varies_settings(self) -> bool {
        self.args || self.env || self.clock
    }

    /// This feed, and also these `parts`.
    pub fn with(mut self, parts: impl IntoIterator<Item = InputPart>) -> Feed {
        parts.into_iter().for_each(|part| *self.flag(part) = true);
        self
    }

    /// This feed, and also whatever `input` has parts for.
    pub fn with_parts_of(self, input: &Input) -> Feed {
        let own_folder = self.own_folder || input.scene().is_some_and(|scene| scene.own_folder);
        Feed { own_folder, ..self.with(input.parts.keys().copied()) }
    }
}

fn write_checks<S: Serializer>(checks: &Checks, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(checks.names())
}

fn read_checks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Checks, D::Error> {
    let add = |all, name: &String| Ok(all | Checks::named(name).map_err(de::Error::custom)?);
    Vec::<String>::deserialize(deserializer)?.iter().try_fold(Checks::NONE, add).map(Checks::of_guards)
}

fn write_millis<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(time.as_millis() as u64)
}

fn read_millis<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    u64::deserialize(deserializer).map(|millis| Duration::from_millis(millis.clamp(1, 1 << 32)))
}

/// A command line in its folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Text", into = "Text")]
pub struct Start {
    /// The program and its arguments, with `@@` for the input.
    pub command: Vec<OsString>,
    /// The folder in which it runs.
    pub folder: PathBuf,
}

impl Start {
    /// The program as the command names it, as text.
    pub fn program(&self) -> String {
        self.command.first().map(|word| word.to_string_lossy().into()).unwrap_or_default()
    }
}

/// A [`Start`] in JSON, whose strings hold only Unicode.
#[derive(Serialize, Deserialize)]
struct Text {
    command: Vec<String>,
    folder: String,
    /// The bytes of the folder and of each word, if any of them is not UTF-8.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bytes: Vec<Vec<u8>>,
}

impl From<Start> for Text {
    fn from(Start { command, folder }: Start) -> Text {
        let words = Vec::from_iter([folder.into_os_string()].into_iter().chain(command));
        let mut text = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let is_text = words.iter().all(|word| word.to_str().is_some());
        let bytes = words.into_iter().filter(|_| !is_text).map(OsString::into_vec).collect();
        Text { folder: text.remove(0), command: text, bytes }
    }
}

impl From<Text> for Start {
    fn from(Text { command, folder, bytes }: Text) -> Start {
        let mut exact = bytes.into_iter().map(OsString::from_vec);
        match exact.next() {
            Some(folder) => Start { folder: folder.into(), command: exact.collect() },
            None => {
                Start { folder: folder.into(), command: command.into_iter().map(OsString::from).collect() }
            }
        }
    }
}
