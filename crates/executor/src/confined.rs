//! One confined run of a command that keeps its own limits, such as a harness under libFuzzer.

use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::confinement::{Quarters, Refusal, Scrutiny};
use crate::scratch::InputFile;
use crate::session::{Session, Terms};

/// How often the run looks whether it is to stop.
const STOP_INTERVAL: Duration = Duration::from_millis(20);

/// Runs `command` with the rights that have been granted. Gives how it has ended, and what confinement has refused it.
/// `None` means that `must_stop` has held first.
pub fn run_confined(
    command: Command,
    must_stop: &dyn Fn() -> bool,
) -> Result<Option<(ExitStatus, Option<Refusal>)>> {
    let unused = InputFile::new("input")?;
    let quarters = Quarters {
        input: &unused.path,
        scrutiny: Scrutiny::Least,
        shows_errors: false,
        refusals: Arc::default(),
    };
    let mut session = Session::start(command, Terms::default(), quarters)?;
    let leader = Pid::from_raw(session.id().as_raw()).context("a process has no id")?;
    let ended = pidfd_open(leader, PidfdFlags::empty())?;
    while !session.await_input(ended.as_fd(), STOP_INTERVAL) {
        if must_stop() {
            return Ok(session.end().map(|_| None)?);
        }
    }
    let refusal = session.enclosure.take_incidents().refusal.filter(|refusal| !refusal.is_routine());
    Ok(Some((session.end()?, refusal)))
}
