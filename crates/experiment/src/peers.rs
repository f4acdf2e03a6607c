//! Trials of another fuzzer, which is known only by its command line.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use brink_campaign::Sample;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::campaigns::CAMPAIGN;
use crate::idling::IdleWatch;
use crate::saved;
use crate::trial::Trial;

/// The copy of the seeds in a trial's folder. Some fuzzers write among their seeds.
pub(crate) const SEEDS: &str = "seeds";
const LOG: &str = "log";
/// How often a wait for the fuzzer looks for its end, or for an interruption.
const TICK: Duration = Duration::from_millis(20);
/// The seconds that a fuzzer has between SIGINT and SIGKILL.
const GRACE: &str = "5";
/// The random seeds of two starts within one trial lie this far apart, so that they meet no other trial's.
const SEED_STRIDE: u64 = 1_000_003;
/// An error quotes this many lines from the end of the log.
const QUOTED_LINES: usize = 8;

/// Another fuzzer on one target.
pub(crate) struct Peer {
    /// The fuzzer's command, with its placeholders.
    pub(crate) template: Vec<String>,
    /// The target's name.
    pub(crate) target: String,
    /// The program that it fuzzes, and that program's arguments.
    pub(crate) command: Vec<String>,
    pub(crate) seeds: Option<PathBuf>,
    /// Whether it is started again if it ends early or is stuck, as libFuzzer does at each crash.
    pub(crate) restarts: bool,
    pub(crate) time: Duration,
}

/// `word` with each `{name}` replaced by its value among `values`. A `${name}` is a shell's, and stays.
fn fill(word: &str, values: &[(&str, String)]) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic());
        let Some((name, after)) =
            after.split_once('}').filter(|(name, _)| is_name(name) && !before.ends_with('$'))
        else {
            (filled, rest) = (filled + "{", after);
            continue;
        };
        let Some((_, value)) = values.iter().find(|(known, _)| *known == name) else {
            bail!(
                "{{{name:.40}}} cannot be filled in; use {{out}}, {{seeds}}, {{seed}}, {{seconds}}, {{target}}, {{program}}, and {{arguments}} as a word of its own"
            );
        };
        (filled, rest) = (filled + value, after);
    }
    Ok(filled + rest)
}

/// The runs that the instances of AFL++ in `out` say they have made. It is 0 for any other fuzzer.
fn reported_runs(out: &Path) -> u64 {
    let runs = |instance: fs::DirEntry| {
        let stats = fs::read_to_string(instance.path().join("fuzzer_stats")).ok()?;
        let line = stats.lines().find_map(|line| line.strip_prefix("execs_done "))?;
        line.split_once(':')?.1.trim().parse::<u64>().ok()
    };
    fs::read_dir(out).into_iter().flatten().flatten().filter_map(runs).fold(0, u64::saturating_add)
}

impl Peer {
    /// The fuzzer's command for the trial in `folder`.
    pub(crate) fn words(&self, folder: &Path, seed: u64) -> Result<Vec<String>> {
        let path =
            |name| folder.join(name).to_str().map(String::from).context("give -o a path that is UTF-8");
        let values = [
            ("out", path(CAMPAIGN)?),
            ("seeds", path(SEEDS)?),
            ("seed", seed.to_string()),
            ("seconds", self.time.as_secs_f64().ceil().to_string()),
            ("target", self.target.clone()),
            ("program", self.command[0].clone()),
        ];
        let mut words = Vec::new();
        for word in &self.template {
            match word.as_str() {
                "{arguments}" => words.extend_from_slice(&self.command[1..]),
                _ => words.push(fill(word, &values)?),
            }
        }
        Ok(words)
    }

    /// Checks all that can be known without starting the fuzzer.
    pub(crate) fn check(&self) -> Result<()> {
        let words = self.words(Path::new("trial"), 1)?;
        let has = |placeholder| self.template.iter().any(|word| word.contains(placeholder));
        ensure!(has("{out}"), "the fuzzer's command lacks {{out}}; have it save its inputs in that folder");
        ensure!(
            self.seeds.is_some() || !has("{seeds}"),
            "the target has no `seeds` to put for {{seeds}}; add them"
        );
        for program in [&words[0], &self.command[0]] {
            which::which(program)
                .with_context(|| format!("cannot run {program}; install it, or check its path"))?;
        }
        Ok(())
    }

    /// Makes the folders that the command names.
    pub(crate) fn prepare(&self, folder: &Path) -> Result<()> {
        let prepare = || -> std::io::Result<()> {
            [CAMPAIGN, SEEDS].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
            for (index, seed) in self.seeds.iter().flat_map(|seeds| saved::inputs_in(seeds)).enumerate() {
                fs::copy(seed, folder.join(SEEDS).join(index.to_string()))?;
            }
            File::create(folder.join(LOG)).map(drop)
        };
        prepare().with_context(|| format!("cannot copy the seeds into {}; free some space", folder.display()))
    }

    /// Runs the fuzzer once, for up to `time`. `timeout` ends it even if this process is killed.
    fn start_once(
        &self,
        folder: &Path,
        seed: u64,
        time: Duration,
        interrupt: &AtomicBool,
    ) -> Result<ExitStatus> {
        let log = File::options().append(true).open(folder.join(LOG))?;
        let mut command = Command::new("timeout");
        command.args(["-s", "INT", "-k", GRACE, &format!("{:.3}", time.as_secs_f64().max(0.001))]);
        brink_executor::confine_peer(command.args(self.words(folder, seed)?), folder)?;
        let mut child = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("cannot run `timeout`; install coreutils")?;
        let (leader, mut is_told) = (Pid::from_raw(child.id() as i32), false);
        let mut watch = IdleWatch::new(child.id());
        loop {
            if let Some(status) = child.try_wait()? {
                killpg(leader, Signal::SIGKILL).ok();
                return Ok(status);
            }
            if interrupt.load(Relaxed) && !std::mem::replace(&mut is_told, true) {
                kill(leader, Signal::SIGINT).ok();
            }
            if self.restarts && watch.is_stuck() {
                killpg(leader, Signal::SIGKILL).ok();
            }
            std::thread::sleep(TICK);
        }
    }

    /// Fuzzes in the trial's `folder`, which has been prepared. The trial that it gives has only its time and runs.
    pub(crate) fn run(
        &self,
        folder: &Path,
        mut seed: u64,
        interrupt: &AtomicBool,
        warn: &dyn Fn(&str),
    ) -> Result<Trial> {
        let (started, log) = (Instant::now(), folder.join(LOG));
        loop {
            let status =
                self.start_once(folder, seed, self.time.saturating_sub(started.elapsed()), interrupt)?;
            if started.elapsed() >= self.time || interrupt.load(Relaxed) {
                break;
            }
            if !status.success() && saved::inputs_in(&folder.join(CAMPAIGN)).is_empty() {
                let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
                let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
                let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
                bail!(
                    "the fuzzer ended ({status}) before it saved an input; check its command. {} ends with:\n{last:.2000}",
                    log.display()
                );
            }
            if !self.restarts {
                let seconds = started.elapsed().as_secs_f64();
                warn(&format!(
                    "the fuzzer ended ({status}) after {seconds:.1} s; see {}, or set `restart = true`",
                    log.display()
                ));
                break;
            }
            seed = seed.wrapping_add(SEED_STRIDE);
        }
        let seconds = started.elapsed().min(self.time).as_millis() as f64 / 1000.0;
        // The statistics may cover only the last start.
        let execs = if self.restarts { 0 } else { reported_runs(&folder.join(CAMPAIGN)) };
        Ok(Trial { end: Sample { seconds, execs, ..Sample::default() }, ..Trial::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_once_and_make_no_new_words() {
        let words = |template: &str| {
            let (template, command) =
                (shlex::split(template).unwrap(), ["./a {seed}", "-x", "@@"].map(String::from).into());
            let peer = Peer {
                template,
                target: "t".into(),
                command,
                seeds: None,
                restarts: false,
                time: Duration::from_millis(1500),
            };
            peer.words(Path::new("/my trial"), 7).map_err(|error| error.to_string())
        };
        assert_eq!(
            words("f -p={out}/ {seed}:{seconds}:{target} '${HOME} {} {1..3}' {program} {arguments}").unwrap(),
            ["f", "-p=/my trial/out/", "7:2:t", "${HOME} {} {1..3}", "./a {seed}", "-x", "@@"]
        );
        assert!(words("f {output}").unwrap_err().starts_with("{output} cannot be filled in"));
    }
}
