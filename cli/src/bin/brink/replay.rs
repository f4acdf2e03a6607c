//! `brink replay`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use brink_campaign::Finding;
use brink_executor::{Limits, Replayer, Target};
use brink_fuzzer::Running;
use clap::Args;

use crate::options::{self, ChecksArgument, TargetArguments};
use crate::{Flagged, print};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The input. That of a finding is run with the finding's checks and limits, unless others are given
    file: PathBuf,
    #[command(flatten)]
    checks: ChecksArgument,
    #[command(flatten)]
    target: TargetArguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let input = options::read_input(&arguments.file)?;
    let stored = Finding::beside(&arguments.file).map(|finding| finding.setup);
    let limits = stored.as_ref().map(|setup| Limits {
        time: Duration::from_millis(setup.timeout_ms.clamp(1, 1 << 32)),
        memory: setup.memory_mb,
    });
    let checks = arguments.checks.checks.or(stored.map(|setup| setup.checks.into_iter().collect()));
    let running = Running {
        command: arguments.target.command,
        limits: arguments.target.limits.or(limits.unwrap_or(options::DEFAULT_LIMITS)),
        checks: checks.unwrap_or(arguments.checks.or_default()),
    };
    let target = Arc::new(Target::open(&running.command, running.limits)?);
    let faults = Replayer::start(target, running.checks, true)?.replay(&input)?;
    let findings = brink_fuzzer::describe(&faults, &running.setup());
    print(|out| {
        findings.iter().try_for_each(|finding| writeln!(out, "{}", brink_report::headline(finding)))
    })?;
    Ok(!findings.is_empty())
}
