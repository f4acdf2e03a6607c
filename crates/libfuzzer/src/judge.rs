//! Running the real libFuzzer inside a harness, which decides whether inputs fail.
//!
//! The harness gets its own command line again, since `LLVMFuzzerInitialize` may read it. libFuzzer's words reach it
//! through a file. See `crates/runtime/harness/handover.c`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use brink_executor::{Refusal, run_confined};

use crate::corpus;
use crate::failure::Artifact;
use crate::flags::Flags;

/// How many bytes at the end of a log are kept. A harness may print without end.
const LONGEST_LOG: u64 = 1 << 22;
/// How long libFuzzer searches on from an input that fails only after others.
const PROVOKING_SECONDS: u32 = 5;

/// What libFuzzer is asked to run.
#[derive(Clone, Copy)]
pub(crate) enum Case<'a> {
    /// The user's corpora.
    Seeds,
    /// These inputs, in one process.
    Inputs(&'a [Vec<u8>]),
    /// This input, and then its mutants for some seconds.
    Provoking {
        input: &'a [u8],
        /// A run that passes `-rss_limit_mb` waits until libFuzzer has seen that.
        lingers: bool,
    },
    /// These inputs, and then so many of their mutants. Under a limit on time it takes at most a second.
    Closing(&'a [Vec<u8>], u64),
}

/// What libFuzzer has made of a case.
pub(crate) struct Ruling {
    pub(crate) status: u8,
    /// All that it, the sanitizers and the harness have printed, but for the names of its files.
    pub(crate) log: String,
    pub(crate) artifacts: Vec<Artifact>,
    /// What confinement has kept the harness from.
    pub(crate) refusal: Option<Refusal>,
}

impl Ruling {
    /// The input that has failed.
    pub(crate) fn culprit(&self) -> Option<&Artifact> {
        self.artifacts.iter().find(|artifact| artifact.kind != "slow-unit")
    }
}

pub(crate) struct Judge<'a> {
    pub(crate) flags: &'a Flags,
    pub(crate) scratch: &'a Path,
    pub(crate) seed: u64,
}

impl Judge<'_> {
    /// libFuzzer's command line for `case`. Its inputs are written to `corpus`, and it is to save failures in `artifacts`.
    fn words(&self, case: Case<'_>, corpus: &Path, artifacts: &Path) -> Result<Vec<OsString>> {
        let mut words = Vec::from_iter(self.flags.invocation.command.first().cloned());
        words.extend(self.flags.for_the_judge(matches!(case, Case::Seeds)));
        words.push(OsString::from_iter(["-artifact_prefix=".as_ref(), artifacts.as_os_str(), "/".as_ref()]));
        words.push(format!("-seed={}", self.seed).into());
        let (inputs, budget) = match case {
            Case::Seeds => {
                words.extend(self.flags.paths.iter().map(OsString::from).chain(["-runs=0".into()]));
                return Ok(words);
            }
            Case::Inputs(inputs) => (Vec::from_iter(inputs.iter().map(Vec::as_slice)), "-runs=0".into()),
            Case::Closing(inputs, runs) => {
                // A check for leaks after each run would take seconds. The one at exit stays.
                words.push("-detect_leaks=0".into());
                // That schedule may give an input almost none of so few runs.
                words.push("-entropic=0".into());
                words.extend(self.flags.positive("max_total_time").map(|_| "-max_total_time=1".into()));
                (Vec::from_iter(inputs.iter().map(Vec::as_slice)), format!("-runs={runs}"))
            }
            Case::Provoking { input, .. } => (vec![input], format!("-max_total_time={PROVOKING_SECONDS}")),
        };
        inputs.iter().try_for_each(|input| corpus::add(corpus, input))?;
        // Without the flag, libFuzzer would cut a grown input to 1 MiB.
        let longest = inputs.iter().map(|input| input.len()).max().filter(|&len| len > 1 << 20);
        words.extend(longest.map(|len| format!("-max_len={len}").into()));
        words.extend([budget.into(), corpus.into()]);
        Ok(words)
    }

    /// Has libFuzzer run `case`. Gives `None` if `must_stop` holds first.
    pub(crate) fn rule(&self, case: Case<'_>, must_stop: &dyn Fn() -> bool) -> Result<Option<Ruling>> {
        let room = tempfile::tempdir_in(self.scratch).context("cannot write in TMPDIR; free some space")?;
        let [corpus, artifacts, words, log] =
            ["corpus", "artifacts", "words", "log"].map(|it| room.path().join(it));
        fs::create_dir(&corpus).and(fs::create_dir(&artifacts))?;
        let list = self.words(case, &corpus, &artifacts)?;
        fs::write(&words, Vec::from_iter(list.iter().flat_map(|word| [word.as_bytes(), b"\0"].concat())))?;

        let (invocation, mut log) = (&self.flags.invocation, File::create_new(log)?);
        let mut command = Command::new(&invocation.program);
        if let Some((name, rest)) = invocation.command.split_first() {
            command.arg0(name).args(rest);
        }
        if let Case::Provoking { lingers: true, .. } = case {
            command.env("__BRINK_LINGER", self.flags.number("rss_limit_mb").to_string());
        }
        command
            .env("__BRINK_WORDS", words)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        let Some((status, refusal)) = run_confined(command, must_stop)? else { return Ok(None) };

        let mut printed = Vec::new();
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(LONGEST_LOG)))?;
        log.read_to_end(&mut printed)?;
        let printed = String::from_utf8_lossy(&printed);
        // libFuzzer's opening lines are shown once, with the seeds.
        let is_repeated = |line: &&str| !matches!(case, Case::Seeds) && line.starts_with("INFO: ");
        Ok(Some(Ruling {
            status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8,
            log: printed
                .split_inclusive('\n')
                .skip_while(is_repeated)
                .filter(|line| !line.contains("; Test unit written to "))
                .filter(|line| matches!(case, Case::Seeds) || !line.contains(" in the initial corpus"))
                .collect(),
            artifacts: fs::read_dir(artifacts)?
                .map(|entry| read_artifact(&entry?.path()))
                .collect::<Result<_>>()?,
            refusal,
        }))
    }
}

fn read_artifact(path: &Path) -> Result<Artifact> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Artifact {
        kind: name.rsplit_once('-').map_or("crash", |(kind, _)| kind).into(),
        bytes: fs::read(path)?,
    })
}
