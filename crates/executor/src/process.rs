//! One fork server's process and its two pipes.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brink_protocol::shared::{COMMAND_FD, EMULATION_FD, LARGE_INPUT_FD, MEMORY_FD, REPLY_FD, Reply};
use nix::libc;
use nix::sys::personality::{self, Persona};
use nix::sys::resource::Resource;
use nix::unistd::Pid;
use rustix::fs::{Mode, OFlags};

use crate::confinement::{Enclosure, Quarters, belongs_to};
use crate::scratch::LARGEST_FILE;
use crate::session::{Session, Terms};
use crate::target::Target;

pub(crate) struct Process {
    session: Session,
    commands: Option<PipeWriter>,
    replies: PipeReader,
}

/// What waiting for a reply came to.
pub(crate) enum Heard {
    Reply(Reply),
    Silence,
    /// The server is gone.
    Closed,
}

/// Has the kernel end this process first, should another fill the memory faster than a large run can be stopped.
fn volunteer_for_oom_killer() -> io::Result<()> {
    let file = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY, Mode::empty());
    file.and_then(|file| rustix::io::write(file, b"1000")).map(drop).or(Ok(()))
}

impl Process {
    /// Starts `command` in a session of its own, with `memory`, the pipes and the files of `target` where the runtime
    /// expects them.
    pub(crate) fn start(
        mut command: Command,
        memory: &File,
        target: &Target,
        quarters: Quarters<'_>,
    ) -> Result<Process> {
        let pipe = || io::pipe().context("cannot make a pipe; raise `ulimit -n`");
        let ((their_commands, commands), (replies, their_replies)) = (pipe()?, pipe()?);
        let mut descriptors = vec![
            (memory.as_raw_fd(), MEMORY_FD),
            (their_commands.as_raw_fd(), COMMAND_FD),
            (their_replies.as_raw_fd(), REPLY_FD),
        ];
        descriptors.extend(target.emulation.iter().map(|library| (library.as_raw_fd(), EMULATION_FD)));
        descriptors.extend(target.large_input().map(|large| (large.file.as_raw_fd(), LARGE_INPUT_FD)));
        if target.large.is_some() {
            // SAFETY: that is three system calls.
            unsafe { command.pre_exec(volunteer_for_oom_killer) };
        }
        // Fixed addresses make runs repeatable, and keep clear of DFSan's shadow. A container may refuse.
        let fix_addresses = || personality::set(Persona::ADDR_NO_RANDOMIZE).map(drop).or(Ok(()));
        // SAFETY: that is one system call.
        unsafe { command.pre_exec(fix_addresses) };
        let limits = vec![(Resource::RLIMIT_FSIZE, LARGEST_FILE)];
        let session =
            Session::start(command, Terms { limits, descriptors, survives_full_files: true }, quarters)?;
        Ok(Process { session, commands: Some(commands), replies })
    }

    pub(crate) fn enclosure(&mut self) -> &mut Enclosure {
        &mut self.session.enclosure
    }

    /// Asks for a run. Gives `false` if the server is gone.
    pub(crate) fn command(&mut self, sequence: u32) -> bool {
        self.commands.as_mut().is_some_and(|pipe| pipe.write_all(&sequence.to_ne_bytes()).is_ok())
    }

    pub(crate) fn listen(&mut self, wait: Duration) -> Heard {
        if !self.session.await_input(self.replies.as_fd(), wait) {
            return Heard::Silence;
        }
        let mut words = [[0; 4]; 3];
        // A reply is written at once, so anything shorter is not from the server.
        if self.replies.read(words.as_flattened_mut()).ok() != Some(size_of::<Reply>()) {
            return Heard::Closed;
        }
        let [event, sequence, value] = words.map(u32::from_ne_bytes);
        Heard::Reply(Reply { event, sequence, value: value as i32 })
    }

    /// Sends `signal` to `process`, if it belongs to this server. The number comes from the target.
    pub(crate) fn signal(&self, process: i32, signal: i32) {
        if belongs_to(Pid::from_raw(process), self.session.id()) {
            // SAFETY: no memory is involved.
            unsafe { libc::kill(process, signal) };
        }
    }

    /// Ends the server and all that it started, and gives how the server ended.
    pub(crate) fn end(&mut self) -> Option<ExitStatus> {
        if self.commands.take().is_some() {
            // With its pipe closed a server leaves by itself, after it has collected its children.
            let deadline = Instant::now() + Duration::from_millis(500);
            while Instant::now() < deadline
                && !matches!(self.listen(Duration::from_millis(100)), Heard::Closed)
            {}
        }
        self.session.end().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
