//! libFuzzer's command line, as far as a search needs it. The real libFuzzer reads all the other flags.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use brink_campaign::{Feed, Limits, Setup};
use brink_executor::Rights;
use brink_protocol::strictness::Strictness;
use brink_protocol::{Checks, Kinds};

use crate::Invocation;

/// libFuzzer's defaults, where they matter here and are not 0.
const DEFAULTS: [(&str, i64); 6] = [
    ("timeout", 1200),
    ("rss_limit_mb", 2048),
    ("detect_leaks", 1),
    ("ignore_timeouts", 1),
    ("ignore_ooms", 1),
    ("error_exitcode", 77),
];
/// The flags that the search obeys, or that steer only libFuzzer's own search. A judging libFuzzer does not get them.
const NOT_FOR_THE_JUDGE: &str = "runs max_total_time seed jobs workers fork artifact_prefix exact_artifact_path \
    print_final_stats stop_file brink_out brink_unconfined focus_function data_flow_trace collect_data_flow \
    features_dir mutation_graph_file";
/// The flags that name the search's own files. They are no part of the command that a finding is replayed with.
const NOT_FOR_A_REPLAY: [&str; 6] =
    ["dict", "artifact_prefix", "exact_artifact_path", "brink_out", "seed_inputs", "stop_file"];
/// These would end a search with success on something that Brink does not look for.
const REFUSED: [&str; 2] = ["exit_on_src_pos", "exit_on_item"];

/// The name and the value of `word`, if it is `-name=VALUE`.
fn split(word: &OsStr) -> Option<(&str, &OsStr)> {
    let flag = word.as_bytes().strip_prefix(b"-")?;
    let at = flag.iter().position(|&byte| byte == b'=')?;
    Some((str::from_utf8(&flag[..at]).ok()?, OsStr::from_bytes(&flag[at + 1..])))
}

/// The number at the start of `value`, or 0. libFuzzer refuses no value either.
fn leading_number(value: &OsStr) -> i64 {
    let (sign, digits) = value.as_bytes().strip_prefix(b"-").map_or((1, value.as_bytes()), |rest| (-1, rest));
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    sign * digits.fold(0i64, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
}

pub(crate) struct Flags {
    pub(crate) invocation: Invocation,
    /// The words that start with a dash, up to `-ignore_remaining_args=1`.
    flags: Vec<OsString>,
    /// The corpora.
    pub(crate) paths: Vec<PathBuf>,
    /// The words that name those.
    path_words: Vec<OsString>,
}

impl Flags {
    pub(crate) fn parse(invocation: Invocation) -> Result<Flags> {
        let is_last = |word: &OsString| {
            split(word)
                .is_some_and(|(name, value)| name == "ignore_remaining_args" && leading_number(value) != 0)
        };
        let own = invocation.words.iter().take_while(|word| !is_last(word)).cloned();
        let (flags, path_words) = own.partition(|word| word.as_bytes().starts_with(b"-"));
        let mut flags = Flags { invocation, flags, paths: Vec::new(), path_words };
        flags.paths = flags.path_words.iter().map(|word| flags.resolve(word.as_ref())).collect();
        if let Some(name) = REFUSED.iter().find(|name| flags.text(name).is_some()) {
            bail!("Brink's search cannot obey -{name}; leave it out, and use -max_total_time or -stop_file");
        }
        Ok(flags)
    }

    /// `path` as this process must name it, if the harness has changed its folder.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        let has_moved = std::env::current_dir().is_ok_and(|here| here != self.invocation.folder);
        if has_moved { self.invocation.folder.join(path) } else { path.into() }
    }

    fn value(&self, name: &str) -> Option<&OsStr> {
        self.flags
            .iter()
            .filter_map(|word| split(word))
            .rfind(|(own, _)| *own == name)
            .map(|(_, value)| value)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&OsStr> {
        self.value(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| self.resolve(path.as_ref()))
    }

    pub(crate) fn number(&self, name: &str) -> i64 {
        let default = || DEFAULTS.iter().find(|(known, _)| *known == name).map_or(0, |(_, default)| *default);
        self.value(name).map_or_else(default, leading_number)
    }

    /// The same, if it is above zero.
    pub(crate) fn positive(&self, name: &str) -> Option<u64> {
        self.number(name).try_into().ok().filter(|&number| number > 0)
    }

    /// The files that `-seed_inputs` lists, or that its `@FILE` does. As in libFuzzer, a missing one is left out.
    pub(crate) fn seed_inputs(&self) -> Result<Vec<PathBuf>> {
        let mut list = self.text("seed_inputs").unwrap_or_default().as_bytes().to_vec();
        if let Some(path) = list.strip_prefix(b"@").map(|path| self.resolve(OsStr::from_bytes(path).as_ref()))
        {
            list =
                std::fs::read(&path).with_context(|| format!("cannot read the list {}", path.display()))?;
        }
        let paths =
            list.split(|&byte| byte == b',').map(|path| self.resolve(OsStr::from_bytes(path).as_ref()));
        Ok(paths.filter(|path| path.is_file()).collect())
    }

    /// The flags for a libFuzzer that judges inputs. It reads `-dict` and `-seed_inputs` only `with_seeds`.
    pub(crate) fn for_the_judge(&self, with_seeds: bool) -> impl Iterator<Item = OsString> {
        let is_kept = move |word: &&OsString| match split(word) {
            Some(("dict" | "seed_inputs", _)) => with_seeds,
            flag => flag.is_none_or(|(name, _)| !NOT_FOR_THE_JUDGE.split(' ').any(|own| own == name)),
        };
        self.flags.iter().filter(is_kept).cloned()
    }

    /// What the search's runs may do. Scripts rely on the profiles and logs that a harness writes under libFuzzer.
    pub(crate) fn rights(&self) -> Rights {
        let unconfined = self.number("brink_unconfined") != 0;
        Rights { writable: vec!["/".into()], unconfined, unconfining_option: "-brink_unconfined=1" }
    }

    /// The harness's command line for a search. It keeps its name if that leads to its executable.
    fn command(&self) -> Vec<OsString> {
        let Invocation { program, command, .. } = &self.invocation;
        let is_own = |name: &&OsString| {
            which::which(name).is_ok_and(|it| it.canonicalize().is_ok_and(|it| it == *program))
        };
        let name = command.first().filter(is_own).cloned().unwrap_or_else(|| program.into());
        let is_kept = |word: &&OsString| {
            !self.path_words.contains(word)
                && split(word).is_none_or(|(name, _)| !NOT_FOR_A_REPLAY.contains(&name))
        };
        [name].into_iter().chain(command.iter().skip(1).filter(is_kept).cloned()).collect()
    }

    /// How the harness is run.
    pub(crate) fn setup(&self) -> Setup {
        const DAY: u64 = 86_400;
        let time = Duration::from_secs(self.positive("timeout").unwrap_or(DAY).min(DAY));
        let megabytes = |name| self.positive(name).map(|limit| limit.min(u32::MAX.into()) as u32);
        let resident_mb = megabytes("rss_limit_mb").unwrap_or(0);
        // libFuzzer sees allocations only through the hooks that it installs to look for leaks.
        let malloc_mb = match (self.number("detect_leaks"), self.number("malloc_limit_mb")) {
            (0, _) => 0,
            (_, 0) => resident_mb,
            _ => megabytes("malloc_limit_mb").unwrap_or(0),
        };
        let only_ascii = (self.number("only_ascii") != 0).into();
        // A build may have made a conversion fatal, which no default group has.
        let checks = Checks::from(Kinds::DEFAULT).with_requested();
        Setup {
            strictness: Some(Strictness { resident_mb, malloc_mb, only_ascii }),
            ..Setup::new(self.command(), checks, Limits { time, memory: 0 }, Feed::default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Flags> {
        let words = Vec::from_iter(line.split(' ').map(OsString::from));
        let folder = std::env::current_dir()?;
        Flags::parse(Invocation { program: "/h".into(), command: Vec::new(), words, folder })
    }

    #[test]
    fn flags_are_read_as_libfuzzer_reads_them() {
        let flags =
            parse("-runs=5 a -runs=7x -timeout=-1 -max_len --seed=3 -ignore_remaining_args=1 -fork=1 b")
                .unwrap();
        let numbers =
            ["runs", "timeout", "max_len", "seed", "fork", "rss_limit_mb"].map(|it| flags.number(it));
        assert_eq!((numbers, &flags.paths[..]), ([7, -1, 0, 0, 0, 2048], &["a".into()][..]));
        assert_eq!(Vec::from_iter(flags.for_the_judge(false)), ["-timeout=-1", "-max_len", "--seed=3"]);
        assert!(parse("-exit_on_item=00").is_err());
    }
}
