//! Driving a fork server: running inputs, and timing them out.

mod loading;
mod modules;
mod starting;

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use brink_protocol::shared::{HANG_SIGNAL, MAX_BATCH, MAX_RECORDS, Record, Reply};
use nix::errno::Errno;
use nix::libc;

use crate::command::Purpose;
use crate::confinement::Incidents;
use crate::error_log::ErrorLog;
use crate::interface::{Cancel, SoftTimeout};
use crate::large::WATCH_INTERVAL;
use crate::memory::Memory;
use crate::observation::Ending;
use crate::placeholder;
use crate::process::{Heard, Process};
use crate::program::Program;
use crate::restoring::Restoring;
use crate::scenery::Scenery;
use crate::scratch::InputFile;
use crate::settings::{Rendered, Surroundings};
use crate::target::Target;

/// How much slower than the fast program the twin may be.
const TWIN_SLOWDOWN: u32 = 5;

/// How often a long run looks whether it has been cancelled.
const CANCEL_INTERVAL: Duration = Duration::from_millis(100);
/// A server that has no child this long after a command is taken to be lost.
const LONGEST_FORK: Duration = Duration::from_secs(5);
/// The shortest extension of a soft timeout. `poll` counts in milliseconds.
const LEAST_WAIT: Duration = Duration::from_millis(1);

pub(crate) struct Server {
    // Declared first, so that it ends before its input file is removed.
    process: Option<Process>,
    pub(crate) target: Arc<Target>,
    pub(crate) program: Arc<Program>,
    pub(crate) memory: Memory,
    purpose: Purpose,
    pub(crate) input: InputFile,
    /// Set if inputs have scenes. The input's file is then that of the scene which is shown.
    scenery: Option<Scenery>,
    surroundings: Surroundings,
    pub(crate) settings: Rendered,
    /// The target's standard input, if the input goes there. The two share a file offset.
    stdin: Option<File>,
    pub(crate) errors: ErrorLog,
    /// What confinement has seen of the last run, and of the program's start.
    pub(crate) incidents: Incidents,
    is_harness: bool,
    sequence: u32,
    restoring: Restoring,
    pub(crate) soft_timeout: SoftTimeout,
    /// The server's runs end once these are cancelled.
    pub(crate) ends_with: Cancel,
}

impl Server {
    pub(crate) fn new(target: Arc<Target>, purpose: Purpose) -> Result<Server> {
        let input = InputFile::new(&placeholder::file_name(&target.setup.start.command[1..]))?;
        let scenery = target.setup.feed.scene.then(Scenery::new).transpose()?;
        let (program, memory) = (Arc::default(), Memory::new(target.layout())?);
        let mut server = Server {
            process: None,
            target,
            program,
            memory,
            ends_with: if purpose.is_replay() { Cancel::All } else { Cancel::Search },
            purpose,
            input,
            scenery,
            surroundings: Surroundings::default(),
            settings: Rendered::default(),
            stdin: None,
            errors: ErrorLog::new()?,
            incidents: Incidents::default(),
            is_harness: false,
            sequence: 0,
            restoring: Restoring::default(),
            soft_timeout: SoftTimeout::NONE,
        };
        server.start()?;
        Ok(server)
    }

    /// The paths that the loaded input's scene leads elsewhere, each followed by where.
    pub(crate) fn redirects(&self) -> &[std::ffi::OsString] {
        &self.surroundings.redirects
    }

    pub(crate) fn is_harness(&self) -> bool {
        self.is_harness
    }

    fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            process.signal(self.memory.control.child.get(), libc::SIGKILL);
        }
    }

    /// Starts the server again if it has been stopped.
    fn revive(&mut self) -> Result<()> {
        if self.process.is_none() {
            let watches = self.memory.control.watch_len.get();
            self.start()?;
            self.memory.control.watch_len.set(watches);
        }
        Ok(())
    }

    /// Runs the loaded inputs from `first` on, until one needs attention. `control.current` tells which.
    pub(crate) fn run(&mut self, first: usize) -> Result<Ending> {
        if self.target.has_cancelled(self.ends_with) {
            self.memory.control.record_len.store(0, Relaxed);
            self.memory.control.current.set(first as u32);
            return Ok(Ending::Cancelled);
        }
        self.revive()?;
        let control = &self.memory.control;
        control.current.set(first as u32);
        control.record_len.store(0, Relaxed);
        control.fuel_spent.set(0);
        control.fuel_earlier.set(0);
        control.frame_len.set(0);
        control.crash_hash.set(0);
        control.last_errno.set(0);
        control.signal.set(0);
        control.has_restored.set(0);
        control.is_caught.set(0);
        control.has_survivors.set(0);
        if self.target.setup.feed.calls {
            self.memory.calls.met_choices.set(0);
            self.memory.calls.is_library_to_blame.set(0);
        }
        if self.purpose.is_replay() {
            self.errors.clear();
        }
        let may_restore = match self.purpose {
            Purpose::Search => self.target.may_restore,
            // A harness's twin exits at its horizon, and finding its written pages takes as long as a new process.
            Purpose::Twin(_) => self.target.may_restore && !self.is_harness,
            Purpose::Replay { .. } | Purpose::Pretence | Purpose::Judge => false,
        };
        control.may_restore.set((may_restore && self.restoring.is_due()).into());
        if let Some(stdin) = &mut self.stdin.as_ref().filter(|_| !self.is_harness) {
            stdin.rewind()?;
        }
        self.sequence = self.sequence.wrapping_add(1);
        let ending = self.command()?;
        let control = &self.memory.control;
        let lives_on = ending == Ending::Finished && control.child.get() != 0;
        let is_persistent = self.is_harness && lives_on && control.has_restored.get() == 0;
        let out_of_fuel = control.fuel_spent.get() > control.fuel_limit.get()
            && control.last_loop.get() < self.program.site_count();
        let ending = match (ending, i32::from(control.signal.get())) {
            (Ending::Lost | Ending::Cancelled | Ending::Starved(_), _)
            | (Ending::TimedOut | Ending::OutOfFuel(_), HANG_SIGNAL) => ending,
            // A parent may well crash when its child has been stopped.
            (Ending::Finished | Ending::Signalled(_), _) if out_of_fuel && control.is_caught.get() == 0 => {
                Ending::OutOfFuel(Some(control.last_loop.get()))
            }
            (_, 0) => ending,
            // The first crash counts, whatever a handler or the crashed child's parent has done after it.
            (_, signal) => Ending::Signalled(signal),
        };
        if !is_persistent {
            self.restoring.note(lives_on);
        }
        // A run that sets an attribute cannot restore its snapshot.
        if !lives_on {
            self.input.remove_attributes();
        }
        let Some(enclosure) = self.process.as_mut().map(Process::enclosure) else { return Ok(ending) };
        self.incidents = enclosure.take_incidents();
        // A harness that goes on to the next input keeps its files, as it keeps its memory.
        let mut undo = || enclosure.undo_changes() && self.scenery.as_mut().is_none_or(Scenery::undo_changes);
        if matches!(ending, Ending::Lost | Ending::Cancelled | Ending::Starved(_))
            || !is_persistent && !undo()
        {
            self.stop();
        }
        Ok(ending)
    }

    fn command(&mut self) -> Result<Ending> {
        let (control, Some(process)) = (&self.memory.control, &mut self.process) else {
            return Ok(Ending::Lost);
        };
        let longest = self.target.setup.limits.time
            * if matches!(self.purpose, Purpose::Twin(_)) { TWIN_SLOWDOWN } else { 1 };
        let limit = longest.min(self.soft_timeout.least);
        let earned = || longest.min(self.soft_timeout.after(control.fuel_spent.get()));
        let all_signals =
            || [HANG_SIGNAL, libc::SIGKILL].into_iter().skip(usize::from(!self.purpose.is_replay()));
        let mut signals = all_signals();
        let (mut running, mut timed_out, mut waited) = (control.current.get(), false, Duration::ZERO);
        // The time that the running input has been given, and the part of that which is still to pass.
        let (mut granted, mut next_wait) = (limit, limit);
        let large = self.target.large.as_ref().map(|large| (large, Instant::now()));
        let interval = if large.is_some() { WATCH_INTERVAL } else { CANCEL_INTERVAL };
        let must_end = || match large {
            Some((large, start)) => {
                large.must_end(&self.target, start, control.child.get(), control.fuel_spent.get())
            }
            None => self.target.has_cancelled(self.ends_with).then_some(Ending::Cancelled),
        };
        if !process.command(self.sequence) {
            return Ok(Ending::Lost);
        }
        loop {
            let mut left = if timed_out { limit.max(Duration::from_secs(2)) } else { next_wait };
            let heard = loop {
                match process.listen(left.min(interval)) {
                    Heard::Silence if let Some(ending) = must_end() => return Ok(ending),
                    Heard::Silence if left > interval => left -= interval,
                    heard => break heard,
                }
            };
            match heard {
                // A run that has written over the shared memory has spoilt its reply too.
                _ if !self.memory.is_intact() => return Ok(Ending::Lost),
                // A persistent child has died before it took this command, perhaps of the timeout. A new one gets the command.
                Heard::Reply(reply) if reply.sequence == self.sequence.wrapping_sub(1) => {
                    (timed_out, signals, granted, next_wait) = (false, all_signals(), limit, limit);
                }
                Heard::Reply(reply) if reply.sequence != self.sequence => return Ok(Ending::Lost),
                Heard::Reply(Reply { event: Reply::PAUSED, .. }) if timed_out => {}
                Heard::Reply(Reply { event: Reply::FAILED, value, .. }) => {
                    bail!(
                        "the fork server cannot fork: {}; free memory or raise `ulimit -u`",
                        Errno::from_raw(value).desc()
                    )
                }
                Heard::Reply(Reply { event: Reply::ENDED, value, .. }) if libc::WIFSIGNALED(value) => {
                    return Ok(match timed_out {
                        true if granted < longest => Ending::OutOfFuel(None),
                        true => Ending::TimedOut,
                        false => Ending::Signalled(libc::WTERMSIG(value)),
                    });
                }
                Heard::Reply(Reply { event: Reply::ENDED | Reply::PAUSED, .. }) => {
                    return Ok(Ending::Finished);
                }
                Heard::Reply(_) | Heard::Closed => return Ok(Ending::Lost),
                // A batch gets the limit anew as long as it moves on.
                Heard::Silence
                    if !timed_out && (running + 1..MAX_BATCH as u32).contains(&control.current.get()) =>
                {
                    (running, granted, next_wait) = (control.current.get(), limit, limit);
                }
                Heard::Silence if !timed_out && earned() > granted => {
                    next_wait = earned().saturating_sub(granted).max(LEAST_WAIT);
                    granted += next_wait;
                }
                // On a busy machine the server may not even have forked yet.
                Heard::Silence if control.child.get() == 0 && waited < LONGEST_FORK => {
                    waited += limit.max(LEAST_WAIT)
                }
                Heard::Silence => {
                    let Some(signal) = signals.next() else { return Ok(Ending::Lost) };
                    process.signal(control.child.get(), signal);
                    timed_out = true;
                }
            }
        }
    }

    /// Whether an allocation has failed just before the last run crashed or exited.
    pub(crate) fn has_lacked_memory(&self) -> bool {
        self.memory.control.last_errno.get() == Errno::ENOMEM as i32
    }

    fn record_count(&self) -> usize {
        if self.memory.is_intact() { self.memory.control.record_len.load(Relaxed) as usize } else { 0 }
    }

    /// The records of the last run, less any that name no site.
    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        self.memory
            .records
            .iter()
            .take(self.record_count())
            .map(|slot| slot.get())
            .filter(|record| record.at.site < self.program.site_count())
    }

    /// How many records of the last run there was no room for.
    pub(crate) fn lost_records(&self) -> usize {
        self.record_count().saturating_sub(MAX_RECORDS)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
