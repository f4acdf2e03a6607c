//! `--writable` and `--unconfined`, which every command that runs a program takes.

use std::path::PathBuf;

use anyhow::Result;
use brink_executor::Rights;
use clap::{ArgMatches, Args, Command, FromArgMatches};

#[derive(Args)]
struct RightsArguments {
    /// Let runs really write to this file, or beneath this folder; may be repeated
    #[arg(long, value_name = "PATH")]
    writable: Vec<PathBuf>,
    /// Give runs all your rights: over files, the network and other processes
    #[arg(long)]
    unconfined: bool,
}

/// The commands that run a program. `brink libfuzzer` has flags of its own.
const RUNNING: [&str; 15] = [
    "project",
    "fuzz",
    "function",
    "juliet",
    "compare",
    "predicates",
    "solve",
    "judge",
    "check",
    "export",
    "minimize",
    "replay",
    "diff",
    "taint",
    "doctor",
];

/// `brink` with the options on each command that runs a program.
pub(crate) fn offer(brink: Command) -> Command {
    brink.mut_subcommands(|command| match RUNNING.contains(&command.get_name()) {
        true => RightsArguments::augment_args(command),
        false => command,
    })
}

/// Gives runs the rights that the parsed command line asks for.
pub(crate) fn grant(matches: &ArgMatches) -> Result<()> {
    let Some((_, given)) = matches.subcommand().filter(|(name, _)| RUNNING.contains(name)) else {
        return Ok(());
    };
    let RightsArguments { writable, unconfined } = RightsArguments::from_arg_matches(given)?;
    Rights { writable, unconfined, ..Rights::default() }.grant()
}
