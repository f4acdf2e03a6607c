//! Running any program once, confined and within limits, for what it prints.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use brink_campaign::Limits;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl;
use nix::sys::resource::Resource;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use rustix::process::{PidfdFlags, pidfd_open};

use crate::confinement::{Quarters, Refusals, Scrutiny};
use crate::placeholder;
use crate::replay::AccessWatch;
use crate::scratch::{InputFile, LARGEST_FILE};
use crate::session::{Session, Terms};

/// How often a run looks whether the user has interrupted it.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(20);

/// The stream of a program that is kept.
#[derive(Clone, Copy)]
pub enum Printed {
    /// Its standard output.
    Output,
    /// Its standard error.
    Errors,
}

/// One run of a program that has no fork server.
struct Run<'a> {
    printed: Printed,
    limits: Limits,
    /// The most bytes in any file that it writes, the kept stream included.
    largest_file: u64,
    interrupt: &'a AtomicBool,
    refusals: Arc<Refusals>,
    /// Set for as long as no run has been seen to read its input.
    unread: Cell<Option<AccessWatch>>,
}

impl Run<'_> {
    /// Runs the `template`'s program with its variables and folder, on `input`. Gives what it has printed, and how it has
    /// ended unless it had to be stopped.
    fn on(&self, template: &Command, input: &[u8]) -> Result<(Vec<u8>, Option<ExitStatus>)> {
        let words = Vec::from_iter(template.get_args().map(OsString::from));
        let mut file = InputFile::new(&placeholder::file_name(&words))?;
        file.write(input)?;
        let mut watch = self.unread.take();
        watch.iter_mut().for_each(|watch| watch.start(&file.path, &file.file));
        let mut command = Command::new(template.get_program());
        command.args(placeholder::fill(&words, &file.path));
        command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        template.get_current_dir().inspect(|folder| _ = command.current_dir(folder));
        command.stdin(if placeholder::is_in(&words) {
            Stdio::null()
        } else {
            File::open(&file.path)?.into()
        });
        let mut kept = File::from(memfd_create("printed", MFdFlags::MFD_CLOEXEC)?);
        match self.printed {
            Printed::Output => command.stdout(kept.try_clone()?).stderr(Stdio::null()),
            Printed::Errors => command.stderr(kept.try_clone()?).stdout(Stdio::null()),
        };
        let mut limits = vec![(Resource::RLIMIT_FSIZE, self.largest_file)];
        if self.limits.memory > 0 {
            limits.push((Resource::RLIMIT_DATA, self.limits.memory.saturating_mul(1 << 20)));
        }
        let refusals = self.refusals.clone();
        let quarters =
            Quarters { input: &file.path, scrutiny: Scrutiny::Writes, shows_errors: false, refusals };
        let mut session = Session::start(command, Terms { limits, ..Terms::default() }, quarters)?;
        let is_in_time = self.wait(&mut session);
        let (status, mut printed) = (session.end()?, Vec::new());
        self.unread.set(watch.filter(|watch| !watch.has_seen_read(&file.file)));
        kept.rewind().and_then(|()| kept.read_to_end(&mut printed))?;
        Ok((printed, is_in_time?.then_some(status)))
    }

    /// Gives whether the leader of `session` ends in time. It is not collected, so its number still names its group.
    fn wait(&self, session: &mut Session) -> Result<bool> {
        let leader = rustix::process::Pid::from_raw(session.id().as_raw()).context("a process has no id")?;
        let (ended, start) = (pidfd_open(leader, PidfdFlags::empty())?, Instant::now());
        while !session.await_input(ended.as_fd(), INTERRUPT_INTERVAL) {
            if start.elapsed() > self.limits.time || self.interrupt.load(Relaxed) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Runs `command` for at most `time`, with `input` as its `@@` or else its standard input. Gives what it has `printed`.
pub fn run_once(command: &Command, input: &[u8], printed: Printed, time: Duration) -> Result<Vec<u8>> {
    let (limits, interrupt) = (Limits { time, memory: 0 }, &AtomicBool::new(false));
    let run = Run {
        printed,
        limits,
        largest_file: LARGEST_FILE,
        interrupt,
        refusals: Arc::default(),
        unread: Cell::default(),
    };
    Ok(run.on(command, input)?.0)
}

/// Runs programs one at a time, and lets nothing that they start outlive them. The runner takes each new child of this
/// process for theirs, so no thread may start another.
pub struct PlainRunner<'a> {
    run: Run<'a>,
    output_mb: u64,
    /// The children that this process had before, which are left alone.
    inherited: Vec<Pid>,
}

fn children() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists = String::from_iter(
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()),
    );
    lists.split_whitespace().filter_map(|number| number.parse().ok()).map(Pid::from_raw).collect()
}

impl<'a> PlainRunner<'a> {
    /// A runner whose runs keep to `limits`, write at most `output_mb` megabytes, and end when `interrupt` is set.
    pub fn new(limits: Limits, output_mb: u64, interrupt: &'a AtomicBool) -> Result<PlainRunner<'a>> {
        // A process that loses its parent then becomes a child of this one, even in a session of its own.
        prctl::set_child_subreaper(true)?;
        let largest_file = (output_mb << 20) + 1;
        let (refusals, unread) = (Arc::default(), Cell::new(Some(AccessWatch::new())));
        let run = Run { printed: Printed::Output, limits, largest_file, interrupt, refusals, unread };
        Ok(PlainRunner { run, output_mb, inherited: children() })
    }

    /// What `command` writes for `input`, or what it does instead. Output counts whatever the exit status is, since
    /// some programs give one for mere warnings.
    pub fn run(&self, command: &[OsString], input: &[u8]) -> Result<Result<Vec<u8>, String>> {
        let (program, words) = command.split_first().context("no program was given; put it after `--`")?;
        let ran = self.run.on(Command::new(program).args(words), input);
        self.end_strays();
        let (output, status) = ran?;
        ensure!(
            !self.run.interrupt.load(Relaxed),
            "interrupted; nothing was stored, so run the command again"
        );
        Ok(match status.map(|status| (status, status.signal())) {
            _ if output.len() as u64 >= self.run.largest_file => {
                Err(format!("writes more than {} MB", self.output_mb))
            }
            None => Err(format!("takes more than {} ms", self.run.limits.time.as_millis())),
            Some((_, Some(number))) => {
                Err(format!("dies of {}", Signal::try_from(number).map_or("a signal", Signal::as_str)))
            }
            Some((status, _)) if output.is_empty() && !status.success() => {
                Err(format!("exits with status {} and no output", status.code().unwrap_or_default()))
            }
            Some(_) => Ok(output),
        })
    }

    /// Whether any run so far has read its input.
    pub fn has_read_input(&mut self) -> bool {
        self.run.unread.get_mut().is_none()
    }

    /// Ends what a run has left behind. Each that ends hands its own children up.
    fn end_strays(&self) {
        let end = |stray: &Pid| kill(*stray, Signal::SIGKILL).and_then(|()| waitpid(*stray, None)).is_ok();
        while children().into_iter().filter(|child| !self.inherited.contains(child)).filter(end).count() > 0 {
        }
    }
}
