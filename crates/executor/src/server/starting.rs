//! Starting a fork server, and telling why one does not start.

use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use brink_campaign::SceneId;
use brink_protocol::VERSION;
use brink_protocol::shared::Reply;

use super::Server;
use crate::command::{self, Purpose};
use crate::confinement::{Quarters, Rights, Scrutiny};
use crate::image::version_mismatch;
use crate::memory::Memory;
use crate::placeholder;
use crate::process::{Heard, Process};
use crate::scenery::Scenery;

/// How long a program may take to reach its fork server, beyond the limit for a run.
const START_TIMEOUT: Duration = Duration::from_secs(20);

impl Server {
    /// Starts anew with fresh memory.
    pub(crate) fn renew(&mut self) -> Result<()> {
        self.stop();
        self.memory = Memory::new(self.target.layout())?;
        self.start()
    }

    /// Starts the server, and again if it turns out to have modules that had no place yet.
    pub(crate) fn start(&mut self) -> Result<()> {
        self.place_modules();
        loop {
            self.stop();
            let errors = match self.purpose {
                Purpose::Replay { is_shown: true } => Stdio::inherit(),
                Purpose::Replay { is_shown: false } | Purpose::Pretence | Purpose::Judge => {
                    self.errors.capture()?
                }
                _ => Stdio::null(),
            };
            let forks_early = self.memory.control.forks_early.get();
            let mut process = self.spawn(errors, self.purpose.scrutiny())?;
            match process.listen(START_TIMEOUT + self.target.setup.limits.time) {
                Heard::Reply(Reply { event: Reply::READY, value, .. }) if value as u32 == VERSION => {}
                Heard::Reply(Reply { event: Reply::READY, value, .. }) => {
                    return Err(version_mismatch(self.target.name(), value as u32));
                }
                Heard::Closed if self.memory.control.forks_early.get() != forks_early => continue,
                heard => return Err(self.explain_failed_start(process, matches!(heard, Heard::Silence))),
            }
            process.enclosure().keep_changes();
            self.process = Some(process);
            self.is_harness = self.memory.control.is_harness.get() != 0;
            self.check_feed()?;
            let found_more = self.learn_modules()?;
            if self.memory.control.unplaced.get() == 0 {
                return Ok(());
            }
            ensure!(
                found_more,
                "{} or one of its libraries has lost its site table; rebuild it, and do not run llvm-strip on it",
                self.target.name().display()
            );
        }
    }

    /// Whether the program takes its words before its fork server starts. That is known if it has the emulation library.
    fn has_fixed_words(&self) -> bool {
        self.is_harness || self.memory.control.has_fixed_words.get() != 0
    }

    /// Refuses a program that its feed cannot reach, before any input runs.
    fn check_feed(&self) -> Result<()> {
        let (name, library) = (self.target.name().display(), command::emulation_path());
        ensure!(
            !(self.is_harness && self.target.setup.feed.socket),
            "{name} is a harness, which takes its input as an argument; leave out `--input socket`"
        );
        ensure!(
            self.target.emulation.is_none() || self.images().iter().any(|(path, _)| *path == library),
            "`--input socket`, `--rand` and `--vary` need a library preloaded into {name}; link it without -static, and keep LD_PRELOAD set in any script that starts it"
        );
        ensure!(
            !(self.target.setup.feed.has_settings() && self.has_fixed_words()),
            "{name} is a harness or starts its fork server late, so its command line and its variables cannot be searched; leave `args` and `env` out of --vary"
        );
        Ok(())
    }

    fn spawn(&mut self, errors: Stdio, scrutiny: Scrutiny) -> Result<Process> {
        let control = &self.memory.control;
        [&control.server, &control.child].into_iter().for_each(|process| process.set(0));
        [&control.unplaced, &control.is_harness, &control.watch_len].into_iter().for_each(|flag| flag.set(0));
        // ASan keeps the judge to its limit, since its shadow would count against the kernel's.
        control.memory_limit.set(if matches!(self.purpose, Purpose::Judge) {
            0
        } else {
            self.target.setup.limits.memory
        });
        control.is_strict.set(self.target.setup.strictness.is_some().into());
        control.strictness.set(self.target.setup.strictness.unwrap_or_default());
        control.large_len.set(self.target.large_input().map_or(0, |large| large.len));
        control.replaying.set(self.purpose.is_replay().into());
        control.keeps_files.set(Rights::granted().keeps_files().into());

        self.scenery.iter_mut().try_for_each(Scenery::clear)?;
        self.name_input(&self.input.path.clone());
        self.show(SceneId::default())?;
        self.surroundings.given = placeholder::fill(&self.target.setup.start.command[1..], &self.input.path);
        let mut command = command::build(&self.target, &self.purpose, &self.input.path);
        if let Some(scenery) = self.scenery.as_ref().filter(|_| self.target.setup.feed.own_folder) {
            command.current_dir(&scenery.folder);
        }
        let takes_stdin = !self.target.takes_input_path() && !self.target.setup.feed.socket;
        let stdin = self.scenery.as_ref().map(|it| &it.stdin).or(takes_stdin.then_some(&self.input));
        let large = self.target.large_input();
        self.stdin = match large.filter(|large| large.is_stdin) {
            Some(large) => Some(large.file.try_clone()?),
            None => stdin.map(|file| File::open(&file.path)).transpose()?,
        };
        command.stderr(errors).stdin(
            self.stdin.as_ref().map(File::try_clone).transpose()?.map_or_else(Stdio::null, Stdio::from),
        );
        let input = self.scenery.as_ref().map_or(&self.input.path, |scenery| &scenery.folder);
        let refusals = self.target.refusals.clone();
        let quarters = Quarters { input, scrutiny, shows_errors: self.purpose.is_shown(), refusals };
        Process::start(command, &self.memory.file, &self.target, quarters)
    }

    /// Starts the program once more, to quote what it says.
    fn explain_failed_start(&mut self, mut process: Process, is_silent: bool) -> anyhow::Error {
        let name = self.target.name().display().to_string();
        let status = process.end().map_or(String::new(), |status| format!(" ({status})"));
        if is_silent {
            return anyhow!(
                "{name} did not reach Brink's fork server in time; check that it starts a program built with brink-cc"
            );
        }
        if let Ok(mut again) = self.errors.capture().and_then(|errors| self.spawn(errors, Scrutiny::Writes)) {
            again.listen(START_TIMEOUT);
        }
        let said: String = self.errors.end().trim().chars().take(600).collect();
        let said = if said.is_empty() { said } else { format!(". It said:\n{said}") };
        match self.purpose {
            Purpose::Twin(_) => anyhow!(
                "the taint twin of {name} did not start{status}; check that programs may run from TMPDIR{said}"
            ),
            _ => anyhow!(
                "{name} ended before Brink's fork server started{status}; check that it runs by hand, and is instrumented by linking with brink-cc{said}"
            ),
        }
    }
}
