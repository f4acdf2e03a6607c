//! `brink minimize`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Campaign, Feed, Finding, Setup};
use brink_triage::{Budget, Minimizer, Shrunk};
use clap::{Args, value_parser};

use crate::fuzz::interrupt_flag;
use crate::options::{self, ChecksArgument, TargetArguments};
use crate::{Flagged, print, tell};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A file, a folder of inputs, or a campaign's folder. What is stored with findings gives the options for a run,
    /// unless others are given
    #[arg(value_name = "INPUT")]
    path: PathBuf,
    /// The file to write, or for a folder, the new folder
    #[arg(short = 'o', long, value_name = "OUTPUT")]
    output: PathBuf,
    /// For a file: replace OUTPUT if it exists, even if it is INPUT
    #[arg(long)]
    force: bool,
    /// For a file: settle for the smallest so far after this many runs
    #[arg(short = 'E', long, value_name = "N", default_value_t = 50_000, value_parser = value_parser!(u64).range(1..))]
    execs: u64,
    /// For a file: settle for the smallest so far after this long: 30, 90s, 10m
    #[arg(short = 'V', long, value_name = "D", value_parser = options::duration)]
    time: Option<Duration>,
    #[command(flatten)]
    checks: ChecksArgument,
    #[command(flatten)]
    target: TargetArguments,
}

/// Options that suit the finding whose input `path` is, or all the findings in the campaign that it is.
fn stored(path: &Path) -> Option<Setup> {
    let campaign = Campaign::read(path).unwrap_or_default();
    campaign.damage.iter().for_each(|text| tell(&format!("brink: warning: passing over a file: {text}")));
    let findings = campaign.findings.into_iter().map(|stored| stored.finding);
    findings.chain(Finding::beside(path)).map(|finding| finding.setup).reduce(|a, b| Setup {
        limits: if a.limits.time < b.limits.time { b.limits } else { a.limits },
        checks: a.checks | b.checks,
        feed: Feed { socket: a.feed.socket || b.feed.socket, ..a.feed.with(b.feed.parts()) },
        ..a
    })
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let Arguments { path: input, output, force, execs, time, checks, target } = arguments;
    let (stored, interrupt) = (stored(&input), interrupt_flag()?);
    let checks = checks.checks.or(stored.as_ref().map(|stored| stored.checks)).unwrap_or(checks.or_default());
    let minimizer = Minimizer { setup: target.setup(checks, stored.as_ref()), interrupt: &interrupt };
    let Shrunk { before, after, errors, is_complete } = if input.is_dir() {
        minimizer.corpus(&input, &output)?
    } else {
        minimizer.input(&input, &output, force, &Budget { execs, time, interrupt: &interrupt })?
    };
    let files =
        if input.is_dir() { format!("{} of {} inputs, ", after.files, before.files) } else { String::new() };
    let (name, plural) =
        (brink_report::printable(&output.to_string_lossy()), if errors == 1 { "" } else { "s" });
    print(|out| {
        writeln!(
            out,
            "{name}: {files}{} of {} bytes, keeping {errors} error{plural}",
            after.bytes, before.bytes
        )
    })?;
    if !is_complete {
        tell("It may get smaller still: allow more with --execs or --time.");
    }
    Ok(false)
}
