//! Starting a confined program so that it, and all that it starts, can be ended.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;
use parking_lot::RwLock;

use crate::confinement::{Enclosure, Monitor, Quarters};

/// Held for reading while a process starts, and so has a copy of every open file.
pub(crate) static STARTING: RwLock<()> = RwLock::new(());

/// The limits on open files that this process was started with. Each server takes some thirty descriptors, so the soft
/// one is raised here, and programs get it back.
static OPEN_FILES: LazyLock<Option<(u64, u64)>> = LazyLock::new(|| {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).ok().map(|()| (soft, hard))
});

/// What a program is started with, beside its command.
#[derive(Default)]
pub(crate) struct Terms {
    /// A limit that is lower already stays so.
    pub(crate) limits: Vec<(Resource, u64)>,
    /// Descriptors of this process, each with the number that it has in the program.
    pub(crate) descriptors: Vec<(RawFd, RawFd)>,
    /// A write beyond the limit on a file's size fails, and does not end the program.
    pub(crate) survives_full_files: bool,
}

impl Terms {
    /// Prepares the child. It makes only system calls.
    fn apply(&mut self) -> io::Result<()> {
        nix::unistd::setsid()?;
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        for &(resource, limit) in self.limits.iter().chain(&[(Resource::RLIMIT_CORE, 0)]) {
            setrlimit(resource, limit, limit).ok();
        }
        // A program inherits the signals that whatever started Brink has blocked or ignored.
        SigSet::empty().thread_set_mask()?;
        for signal in 1..=libc::SIGRTMAX() {
            let is_ignored = signal == libc::SIGXFSZ && self.survives_full_files;
            // SAFETY: no handler is installed.
            unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
        }
        // A descriptor may already have one of the wanted numbers, so all are first moved out of the way.
        let beyond = self.descriptors.iter().map(|&(_, to)| to + 1).max().unwrap_or(0);
        for (from, _) in &mut self.descriptors {
            // SAFETY: no memory is involved.
            *from = unsafe { libc::fcntl(*from, libc::F_DUPFD_CLOEXEC, beyond) };
        }
        for &(from, to) in &self.descriptors {
            // SAFETY: as above.
            Errno::result(unsafe { libc::dup2(from, to) })?;
        }
        if let Some((soft, hard)) = *OPEN_FILES {
            setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
        }
        Ok(())
    }
}

/// A confined process that leads a session of its own, dumps no core, and dies with the thread that started it.
pub(crate) struct Session {
    leader: Child,
    status: Option<ExitStatus>,
    pub(crate) enclosure: Enclosure,
}

impl Session {
    pub(crate) fn start(command: Command, mut terms: Terms, quarters: Quarters<'_>) -> Result<Session> {
        LazyLock::force(&OPEN_FILES);
        let spawn = |mut command: Command| {
            let _starting = STARTING.read();
            // SAFETY: applying the terms makes only system calls, and neither allocates nor locks.
            let child = unsafe { command.pre_exec(move || terms.apply()) }.spawn();
            child.with_context(|| {
                format!("cannot start {}; check that it runs by hand", command.get_program().display())
            })
        };
        let (leader, enclosure) = Enclosure::start(command, quarters, spawn)?;
        Ok(Session { leader, status: None, enclosure })
    }

    /// The id of the leader, which is also that of its session and its group.
    pub(crate) fn id(&self) -> Pid {
        Pid::from_raw(self.leader.id() as i32)
    }

    /// Waits at most `wait` for something to read in `source`, and gives whether there is. Meanwhile it answers the calls
    /// that the confinement holds.
    pub(crate) fn await_input(&mut self, source: BorrowedFd<'_>, wait: Duration) -> bool {
        let (mut left, start) = (wait, Instant::now());
        loop {
            let own = || PollFd::new(source, PollFlags::POLLIN);
            let calls = self.enclosure.monitor.as_ref().and_then(Monitor::waiting);
            let (len, mut both) = (1 + usize::from(calls.is_some()), [own(), calls.unwrap_or_else(own)]);
            let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
            match poll(&mut both[..len], timeout) {
                Ok(0) => return false,
                Err(Errno::EINTR) => continue,
                Err(_) => return true,
                Ok(_) => {}
            }
            let [input, calls] = both.map(|polled| polled.revents().unwrap_or(PollFlags::POLLERR));
            match &mut self.enclosure.monitor {
                Some(monitor) if input.is_empty() => monitor.attend(calls),
                _ => return true,
            }
            left = wait.saturating_sub(start.elapsed());
            if left.is_zero() {
                return false;
            }
        }
    }

    /// Kills the leader's group, and gives how the leader ended.
    pub(crate) fn end(&mut self) -> io::Result<ExitStatus> {
        // Once the leader has been collected, its number may name another process.
        if self.status.is_none() {
            killpg(self.id(), Signal::SIGKILL).ok();
        }
        Ok(*self.status.insert(self.leader.wait()?))
    }
}
