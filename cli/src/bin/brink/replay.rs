//! `brink replay`.

use std::path::PathBuf;

use anyhow::Result;
use brink_executor::Replayer;
use clap::Args;

use crate::options::{self, ChecksArgument, TargetArguments};
use crate::{Flagged, print};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The input
    file: PathBuf,
    #[command(flatten)]
    checks: ChecksArgument,
    #[command(flatten)]
    target: TargetArguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let input = options::read_input(&arguments.file)?;
    let running = arguments.target.running(arguments.checks.checks);
    let faults = Replayer::start(arguments.target.open()?, running.checks, true)?.replay(&input)?;
    let findings = brink_fuzzer::describe(&faults, &running.setup());
    print(|out| {
        findings.iter().try_for_each(|finding| writeln!(out, "{}", brink_report::headline(finding)))
    })?;
    Ok(!findings.is_empty())
}
