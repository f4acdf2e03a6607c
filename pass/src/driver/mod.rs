//! Standing in for clang. Its driver plans the jobs, and Brink changes those that compile and link.

mod afl;
mod compile;
mod database;
#[allow(unsafe_code, reason = "it forks")]
mod isolation;
mod job;
mod libfuzzer;
mod link;
mod model;
mod own_options;
mod plan;
mod sections;
mod settings;
mod twin_link;
mod unguarded;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use tempfile::TempDir;

use self::job::Job;
use self::own_options::OwnOptions;
use self::plan::Plan;
use crate::toolchain;

/// Which of clang's two commands to stand in for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// `clang`.
    C,
    /// `clang++`.
    Cxx,
}

/// A job has failed with this status, and has said why.
#[derive(Debug)]
struct JobFailed(u8);

impl std::fmt::Display for JobFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "clang exited with status {}", self.0)
    }
}

impl std::error::Error for JobFailed {}

/// One call of the compiler.
struct Session {
    clang: &'static str,
    /// The command line, as the driver was asked about it.
    words: Vec<OsString>,
    plan: Plan,
    own: OwnOptions,
    scratch: TempDir,
}

/// Does what clang would do with `arguments`, and gives clang's exit status.
pub fn run(language: Language, mut arguments: Vec<OsString>) -> Result<u8> {
    let clang = toolchain::clang(language == Language::Cxx);
    let own = OwnOptions::take(&mut arguments)?;
    let scratch = tempfile::Builder::new().prefix("brink-cc-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder; check TMPDIR")?;
    let (words, has) =
        (plan::adapted(&arguments), |option: &str| arguments.iter().any(|word| word == option));
    let Some(plan) = Plan::of(clang, &words, scratch.path())?.filter(|_| !has("-###")) else {
        drop(scratch);
        return Err(Command::new(clang).args(words).exec()).with_context(|| format!("cannot run {clang}"));
    };
    plan.tell(has("-v") || has("--verbose"));
    let session = Session { clang, words, plan, own, scratch };
    let outcome = session.plan.jobs.iter().enumerate().try_for_each(|(index, job)| match job.emulation() {
        Some(_) => session.link(job).and_then(|()| session.link_judge(job)),
        None if job.is_compiler() => session.compile(job, index),
        None => session.run(job),
    });
    // Each question to the driver removes the file, so it is written last.
    database::write(clang, &arguments)?;
    outcome.map(|()| 0).or_else(|error| error.downcast().map(|JobFailed(status)| status))
}

impl Session {
    fn temporary(&self, index: usize, extension: &str) -> PathBuf {
        self.scratch.path().join(format!("{index}.{extension}"))
    }

    /// The command for `job`. A linker's words go through a response file if they are many.
    fn command(&self, job: &Job) -> Result<Command> {
        let (mut command, words) = (Command::new(&job.0[0]), &job.0[1..]);
        if job.is_compiler() || words.iter().map(|word| word.len() + 8).sum::<usize>() < 100_000 {
            command.args(words);
            return Ok(command);
        }
        let quoted = |word: &OsString| {
            let escaped = word.as_bytes().iter().flat_map(|&byte| [b'\\', byte]);
            [b'"'].into_iter().chain(escaped).chain(*b"\"\n").collect::<Vec<u8>>()
        };
        let file = self.scratch.path().join("arguments");
        write(&file, &words.iter().flat_map(quoted).collect::<Vec<_>>())?;
        command.arg(OsString::from_iter([OsStr::new("@"), file.as_os_str()]));
        Ok(command)
    }

    /// Runs `job`, which talks to the user.
    fn run(&self, job: &Job) -> Result<()> {
        let program = job.0[0].display();
        let status =
            self.command(job)?.status().with_context(|| format!("cannot run {program}; install it"))?;
        self.conclude(job, status)
    }

    /// Deals with the `status` of `job`. One that has failed leaves no output, as under clang's driver.
    fn conclude(&self, job: &Job, status: ExitStatus) -> Result<()> {
        let program = job.0[0].display();
        if status.success() {
            return Ok(());
        }
        job.output().filter(|output| output.is_file()).map(std::fs::remove_file);
        if !job.is_compiler() || status.code().is_none() {
            let tool = if job.emulation().is_some() { "linker".into() } else { program.to_string() };
            eprintln!("brink-cc: error: {tool} command failed with {status} (use -v to see invocation)");
        }
        Err(JobFailed(status.code().map_or(1, |code| code as u8)).into())
    }
}

fn warn(text: &str) {
    eprintln!("brink-cc: warning: {text}");
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
