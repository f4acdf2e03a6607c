//! `brink libfuzzer`, which a harness becomes when it is asked to search.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Context, Result};
use brink_campaign::Setup;
use brink_executor::Target;
use brink_libfuzzer::{Console, Invocation};
use clap::Args;
use signal_hook::consts::{SIGUSR1, SIGUSR2};

use crate::fuzz::interrupt_flag;
use crate::{tell, watch};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Only copy Brink into this folder of harnesses, so that they can search on another machine
    #[arg(long, value_name = "OUT", conflicts_with = "command")]
    bundle: Option<PathBuf>,
    /// The executable of the harness that has started this command
    #[arg(long, hide = true, requires = "folder")]
    program: Option<PathBuf>,
    /// Its folder after LLVMFuzzerInitialize
    #[arg(long, hide = true)]
    folder: Option<PathBuf>,
    /// One of its words after LLVMFuzzerInitialize
    #[arg(long, hide = true, allow_hyphen_values = true)]
    word: Vec<OsString>,
    /// The harness, libFuzzer's flags, and the corpus folders
    #[arg(value_name = "HARNESS", required_unless_present = "bundle", last = true)]
    command: Vec<OsString>,
}

/// Becomes the harness of `command`, which comes back to this program if it is to search.
fn start_harness(command: Vec<OsString>) -> Result<u8> {
    // A harness of another version would come back as if it had never been started.
    Target::open(&Setup::new(command.clone(), Default::default(), Default::default(), Default::default()))?;
    let error =
        Command::new(&command[0]).args(&command[1..]).env("__BRINK_TOOL", std::env::current_exe()?).exec();
    Err(error).with_context(|| format!("cannot start {}", command[0].display()))
}

fn search(invocation: Invocation) -> Result<u8> {
    let (reports, finish) = (AtomicU64::new(0), Arc::new(AtomicBool::new(false)));
    for signal in [SIGUSR1, SIGUSR2] {
        signal_hook::flag::register(signal, finish.clone())?;
    }
    let (describe, interrupt) =
        (&|event: &brink_fuzzer::Event<'_>| watch::log_line(event, &reports), interrupt_flag()?);
    brink_libfuzzer::search(
        invocation,
        Console { tell: &tell, describe, interrupt: &interrupt, finish: &finish },
    )
}

/// Gives libFuzzer's exit status, which is 1 if it cannot run.
pub(crate) fn run(Arguments { bundle, program, folder, word, command }: Arguments) -> u8 {
    let outcome = match (bundle, program.zip(folder)) {
        (Some(out), _) => brink_libfuzzer::bundle(&out).map(|folder| {
            tell(&format!("The harnesses in {} now search with {}", out.display(), folder.display()));
            0
        }),
        (_, Some((program, folder))) => search(Invocation { program, command, words: word, folder }),
        _ => start_harness(command),
    };
    outcome.unwrap_or_else(|error| {
        tell(&format!("ERROR: {error:#}"));
        1
    })
}
