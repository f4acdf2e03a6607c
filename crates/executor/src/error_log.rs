//! What a program writes to its standard error.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// How many bytes at the end of the log are read. A sanitizer's report is shorter.
const READ_BYTES: u64 = 1 << 14;
/// The most lines of a program's last words.
const MOST_LINES: usize = 2;
/// The most characters in each of those lines.
const LONGEST_LINE: usize = 300;

/// A file in memory.
pub(crate) struct ErrorLog(File);

impl ErrorLog {
    pub(crate) fn new() -> Result<ErrorLog> {
        let create = || {
            let file = memfd_create("standard-error", MFdFlags::MFD_CLOEXEC)?;
            fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND)).map(|_| ErrorLog(file.into()))
        };
        create().context("cannot make a file in memory; raise `ulimit -n`")
    }

    /// Empties the log, and gives it as a process's standard error.
    pub(crate) fn capture(&self) -> Result<Stdio> {
        self.clear();
        Ok(self.0.try_clone()?.into())
    }

    pub(crate) fn clear(&self) {
        self.0.set_len(0).ok();
    }

    /// The end of the log.
    pub(crate) fn end(&self) -> String {
        self.last(READ_BYTES)
    }

    /// All of the log. A limit on the size of a run's files bounds it.
    pub(crate) fn whole(&self) -> String {
        self.last(u64::MAX)
    }

    fn last(&self, most: u64) -> String {
        let len = self.0.metadata().map_or(0, |data| data.len());
        let mut bytes = vec![0; len.min(most) as usize];
        self.0.read_exact_at(&mut bytes, len.saturating_sub(most)).ok();
        String::from_utf8_lossy(&bytes).into()
    }
}

/// The lines of `log` that tell why its program died: a sanitizer's headline, or else the last ones.
pub(crate) fn last_words(log: &str) -> Vec<String> {
    let lines = Vec::from_iter(log.lines().map(str::trim).filter(|line| !line.is_empty()));
    let headline = lines
        .iter()
        .rev()
        .find_map(|line| line.split_once("ERROR: ").filter(|(_, rest)| rest.contains("Sanitizer")));
    let chosen = headline
        .as_ref()
        .map_or(&lines[lines.len().saturating_sub(MOST_LINES)..], |(_, rest)| std::slice::from_ref(rest));
    chosen.iter().map(|line| line.chars().take(LONGEST_LINE).collect()).collect()
}
