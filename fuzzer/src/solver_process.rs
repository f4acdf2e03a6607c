//! An outside solver's process. Threads serve its pipes, so that a solver that neither reads nor writes blocks no worker.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use brink_solver::Channel;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::solvers::SolverCommand;

/// The longest message. It holds a batch of 32 MiB in hexadecimal.
const LONGEST_LINE: usize = 64 << 20;
/// How many messages may wait for a solver that answers without reading them.
const MOST_UNREAD: usize = 64;
/// How often a wait looks for an interruption, or for the end of the process.
const TICK: Duration = Duration::from_millis(50);
/// How long a solver has to exit by itself once its standard input is closed.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

pub(crate) struct SolverProcess<'a> {
    child: Child,
    /// Dropping this closes the solver's standard input.
    outgoing: Option<Sender<String>>,
    incoming: Receiver<Vec<u8>>,
    is_clogged: bool,
    timeout: Duration,
    interrupt: &'a AtomicBool,
}

fn write_lines(mut pipe: ChildStdin, lines: Receiver<String>) {
    for line in lines {
        if pipe.write_all((line + "\n").as_bytes()).is_err() {
            return;
        }
    }
}

fn read_lines(pipe: ChildStdout, lines: Sender<Vec<u8>>) {
    let mut reader = BufReader::new(pipe);
    loop {
        let mut line = Vec::new();
        let len = reader.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line).unwrap_or(0);
        if len == 0 || lines.send(line).is_err() {
            return;
        }
    }
}

impl<'a> SolverProcess<'a> {
    pub(crate) fn start(command: &SolverCommand, interrupt: &'a AtomicBool) -> Result<SolverProcess<'a>> {
        let (program, arguments) =
            command.words.split_first().context("the command is empty; name a program")?;
        let program = if program.contains('/') { command.folder.join(program) } else { program.into() };
        // In a process group of its own the solver is spared Ctrl-C, and its children can be ended with it.
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(&command.folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("it cannot be started; check its path, and that it is executable")?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let ((outgoing, unwritten), (read, incoming)) = (bounded(MOST_UNREAD), bounded(0));
        std::thread::spawn(move || write_lines(stdin, unwritten));
        std::thread::spawn(move || read_lines(stdout, read));
        let (outgoing, timeout) = (Some(outgoing), command.timeout);
        Ok(SolverProcess { child, outgoing, incoming, is_clogged: false, timeout, interrupt })
    }
}

impl Channel for SolverProcess<'_> {
    /// A pipe that is closed shows at the next `receive`, which can tell how the solver ended.
    fn send(&mut self, line: String) {
        if let Some(outgoing) = self.outgoing.as_ref().filter(|_| !self.is_clogged) {
            self.is_clogged =
                outgoing.send_timeout(line, self.timeout).is_err_and(|error| error.is_timeout());
        }
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        ensure!(
            !self.is_clogged,
            "it does not read its standard input; read each message before answering it"
        );
        let started = Instant::now();
        loop {
            ensure!(!self.interrupt.load(Relaxed), "the wait for it was interrupted");
            match self.incoming.recv_timeout(TICK) {
                Ok(line) if line.len() > LONGEST_LINE => {
                    bail!("it wrote a line of over {} MiB; send smaller batches", LONGEST_LINE >> 20)
                }
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(TICK),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(status) = self.child.try_wait()? {
                // What it wrote last may still be on its way.
                return self.incoming.recv_timeout(TICK).ok().with_context(|| {
                    format!(
                        "it ended ({status}) where a message was due; see what it printed to standard error"
                    )
                });
            }
            ensure!(
                started.elapsed() < self.timeout,
                "it wrote no line for {:?}; flush standard output after each message, or raise --solver-timeout",
                self.timeout
            );
        }
    }
}

impl Drop for SolverProcess<'_> {
    fn drop(&mut self) {
        self.outgoing = None;
        // This returns as soon as the solver has closed its output, or writes more.
        self.incoming.recv_timeout(TIME_TO_EXIT).ok();
        killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL).ok();
        self.child.wait().ok();
    }
}
