//! A search under [libFuzzer's command line](search), and the files that OSS-Fuzz puts [beside a harness](Companions).
//!
//! Brink only searches. The real libFuzzer, which is linked into each harness, decides what fails and tells of it.

#![forbid(unsafe_code)]

mod bundle;
mod companions;
mod corpus;
mod failure;
mod flags;
mod judge;
mod referee;
mod search;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use brink_fuzzer::Event;

pub use bundle::bundle;
pub use companions::Companions;
pub use search::search;

/// How a harness was started.
pub struct Invocation {
    /// Its executable.
    pub program: PathBuf,
    /// Its command line, from its name on.
    pub command: Vec<OsString>,
    /// The words after its name, as `LLVMFuzzerInitialize` has left them. These are the ones that libFuzzer reads.
    pub words: Vec<OsString>,
    /// The current folder after that function, to which the paths among the words are relative.
    pub folder: PathBuf,
}

/// How a search and its user hear from each other.
#[derive(Clone, Copy)]
pub struct Console<'a> {
    /// Shows a line.
    pub tell: &'a (dyn Fn(&str) + Sync),
    /// The line for an event of the search, if it has one.
    pub describe: &'a (dyn Fn(&Event<'_>) -> Option<String> + Sync),
    /// Set by `SIGINT` or `SIGTERM`.
    pub interrupt: &'a AtomicBool,
    /// Set by `SIGUSR1` or `SIGUSR2`, which end a search as if its budget were spent.
    pub finish: &'a AtomicBool,
}
