//! libFuzzer's contract over Brink's engine: its [command line](run), and the files that OSS-Fuzz puts
//! [beside a harness](Companions).

#![forbid(unsafe_code)]

mod companions;
mod corpus;
mod failure;
mod flags;
mod search;

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use brink_fuzzer::Event;

pub use companions::Companions;

use crate::flags::Flags;

/// Where a run's lines and events go.
pub struct Console<'a> {
    /// Shows a line.
    pub tell: &'a (dyn Fn(&str) + Sync),
    /// The line for an event of the search, if it has one.
    pub describe: &'a (dyn Fn(&Event<'_>) -> Option<String> + Sync),
}

/// Does what libFuzzer would with `words`, which start with the harness. Gives libFuzzer's exit status.
pub fn run(words: Vec<OsString>, console: &Console<'_>, interrupt: &AtomicBool) -> Result<u8> {
    let flags = Flags::parse(words)?;
    if flags.number("help") != 0 {
        (console.tell)(&flags::help());
        return Ok(0);
    }
    flags.ignored().for_each(|name| (console.tell)(&format!("WARNING: Brink ignores -{name}")));
    ensure!(flags.number("minimize_crash") == 0, "-minimize_crash is not supported; use `brink minimize`");
    for folder in &flags.paths {
        if flags.number("create_missing_dirs") != 0 {
            std::fs::create_dir_all(folder).ok();
        }
        ensure!(folder.is_dir(), "the required directory {} does not exist; make it first", folder.display());
    }
    failure::check_folder(&flags)?;
    flags.rights().grant()?;
    if flags.number("merge") != 0 || flags.number("set_cover_merge") != 0 {
        corpus::merge(&flags, console, interrupt).map(|()| 0)
    } else {
        search::run(&flags, console, interrupt)
    }
}

/// Saves the input on which a harness has failed while it replayed a corpus, and gives its status. `failure` is
/// `STATUS:KIND:PATH`.
pub fn save_failure(failure: &str, words: Vec<OsString>, console: &Console<'_>) -> Result<u8> {
    let [status, kind, path] =
        Vec::from_iter(failure.splitn(3, ':')).try_into().ok().context("give STATUS:KIND:PATH")?;
    let bytes = brink_campaign::Input::read(Path::new(path))?.bytes;
    failure::save(&Flags::parse(words)?, kind, &bytes, console.tell)?;
    Ok(status.parse()?)
}
