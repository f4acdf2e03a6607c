//! libFuzzer's command line: `-name=value` flags, and paths.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brink_campaign::{Feed, Limits, Setup};
use brink_executor::Rights;
use brink_protocol::{Checks, Kinds};

/// The flags that take a number, each with libFuzzer's default and its meaning.
const NUMBERS: [(&str, i64, &str); 21] = [
    ("runs", -1, "Stop after this many runs; 0 only replays the corpus"),
    ("max_total_time", 0, "Stop after this many seconds"),
    ("seed", 0, "The seed of the random numbers"),
    ("max_len", 0, "The longest input; by default the longest seed, or 4096"),
    ("timeout", 1200, "A run of more seconds fails"),
    ("rss_limit_mb", 2048, "The megabytes that a run may allocate; 0 for any amount"),
    ("jobs", 0, "The number of workers, each with a log fuzz-N.log"),
    ("workers", 0, "The most workers for -jobs; by default half the cores"),
    ("fork", 0, "The number of workers"),
    ("ignore_crashes", 0, "With -fork, go on after a crash"),
    ("ignore_timeouts", 1, "With -fork, go on after a timeout"),
    ("ignore_ooms", 1, "With -fork, go on after running out of memory"),
    ("merge", 0, "Add to the first folder those inputs of the others that cover more"),
    ("set_cover_merge", 0, "The same"),
    ("error_exitcode", 77, "The status after an abort or an exit"),
    ("timeout_exitcode", 70, "The status after a timeout"),
    ("print_final_stats", 0, "Print the totals at the end"),
    ("create_missing_dirs", 0, "Make the folders that are named"),
    ("minimize_crash", 0, "Not supported; use `brink minimize`"),
    ("brink_unconfined", 0, "Let the search's runs reach the network and other processes"),
    ("help", 0, "Print this list"),
];
/// The flags that take a path.
const PATHS: [(&str, &str); 4] = [
    ("dict", "A dictionary"),
    ("artifact_prefix", "The start of the paths of failing inputs"),
    ("exact_artifact_path", "The path of the failing input"),
    ("brink_out", "A folder for the campaign, which `brink report` reads. The same folder resumes it"),
];
/// The harness itself reads the words after this one.
const REST: &str = "-ignore_remaining_args=1";

pub(crate) fn help() -> String {
    let numbers = NUMBERS.iter().map(|(name, _, meaning)| (name, meaning));
    let lines = numbers.chain(PATHS.iter().map(|(name, meaning)| (name, meaning)));
    let list = String::from_iter(lines.map(|(name, meaning)| format!("\n -{name:21} {meaning}")));
    format!(
        "Usage: harness [-flag=VALUE...] [CORPUS... | FILE...]\nThis harness was built with Brink.\n{list}"
    )
}

pub(crate) struct Flags {
    /// The harness and its flags, which it may read too.
    command: Vec<OsString>,
    values: BTreeMap<String, OsString>,
    pub(crate) paths: Vec<PathBuf>,
}

impl Flags {
    pub(crate) fn parse(mut words: Vec<OsString>) -> Result<Flags> {
        ensure!(!words.is_empty(), "no harness was given; put it after `--`");
        let rest = words.split_off(words.iter().position(|word| word == REST).unwrap_or(words.len()));
        let paths =
            words.extract_if(1.., |word| !word.as_bytes().starts_with(b"-")).map(PathBuf::from).collect();
        let mut values = BTreeMap::new();
        for flag in words[1..].iter().map(|word| &word.as_bytes()[1..]).filter(|flag| !flag.starts_with(b"-"))
        {
            let (name, value) =
                flag.split_at(flag.iter().position(|&byte| byte == b'=').unwrap_or(flag.len()));
            let (name, value) =
                (String::from_utf8_lossy(name), OsStr::from_bytes(value.get(1..).unwrap_or_default()));
            if NUMBERS.iter().any(|(known, ..)| *known == name) {
                let number = value.to_str().and_then(|text| text.parse::<i64>().ok());
                number.with_context(|| format!("-{name} takes a whole number, as in -{name}=1"))?;
            }
            values.insert(name.into(), value.into());
        }
        // These are the search's own, and no part of the command that a finding is replayed with.
        words.retain(|word| {
            !PATHS.iter().any(|(name, _)| word.as_bytes().starts_with(format!("-{name}=").as_bytes()))
        });
        Ok(Flags { command: [words, rest].concat(), values, paths })
    }

    /// The value of one of [`NUMBERS`].
    pub(crate) fn number(&self, name: &str) -> i64 {
        let given = self.values.get(name).and_then(|value| value.to_str()?.parse().ok());
        given
            .or(NUMBERS.iter().find(|(known, ..)| *known == name).map(|(_, default, _)| *default))
            .unwrap_or(0)
    }

    /// The same, if it is above zero.
    pub(crate) fn positive(&self, name: &str) -> Option<u64> {
        self.number(name).try_into().ok().filter(|&number| number > 0)
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.values.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// The names of the flags that Brink has nothing for.
    pub(crate) fn ignored(&self) -> impl Iterator<Item = &String> {
        let known = || NUMBERS.iter().map(|(name, ..)| name).chain(PATHS.iter().map(|(name, _)| name));
        self.values.keys().filter(move |name| !known().any(|known| known == name))
    }

    /// What the search's runs may do. Scripts rely on the profiles and logs that a harness writes under libFuzzer.
    pub(crate) fn rights(&self) -> Rights {
        let unconfined = self.number("brink_unconfined") != 0;
        Rights { writable: vec!["/".into()], unconfined, unconfining_option: "-brink_unconfined=1" }
    }

    /// How the harness is run.
    pub(crate) fn setup(&self) -> Setup {
        const DAY: u64 = 86_400;
        let time = Duration::from_secs(self.positive("timeout").unwrap_or(DAY).min(DAY));
        let limits = Limits { time, memory: self.positive("rss_limit_mb").unwrap_or(0) };
        // A build may have made a conversion fatal, which no default group has.
        let checks = Checks::from(Kinds::DEFAULT).with_requested();
        Setup::new(self.command.clone(), checks, limits, Feed::default())
    }
}
