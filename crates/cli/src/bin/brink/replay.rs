//! `brink replay`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use brink_campaign::{Finding, FlakyCause, Input, Setup};
use brink_executor::{Ending, Replay, Replayer, Target, findings_of, joined};
use clap::Args;

use crate::options::{ChecksArgument, SuppressionsArgument, TargetArguments};
use crate::{Flagged, print, tell};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The input. That of a finding is run with the finding's own options, unless others are given
    file: PathBuf,
    #[command(flatten)]
    checks: ChecksArgument,
    #[command(flatten)]
    suppressions: SuppressionsArgument,
    #[command(flatten)]
    target: TargetArguments,
}

/// The input in `file` as an executor takes it, and how to run it: as the finding that it belongs to was, unless
/// options say otherwise.
pub(crate) fn prepare(
    file: &Path,
    target: TargetArguments,
    checks: &ChecksArgument,
) -> Result<(Vec<u8>, Setup)> {
    let input = Input::read(file)?;
    let stored = Finding::beside(file).map(|finding| finding.setup);
    let checks = checks.checks.or(stored.as_ref().map(|stored| stored.checks)).unwrap_or(checks.or_default());
    let mut setup = target.setup(checks, stored.as_ref());
    setup.feed = setup.feed.with_parts_of(&input);
    Ok((joined(&setup, &input), setup))
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let (input, setup) = prepare(&arguments.file, arguments.target, &arguments.checks)?;
    let suppressions = arguments.suppressions.read()?;
    let mut replayer = Replayer::start(Arc::new(Target::open(&setup)?), setup.checks, true)?;
    let replayed = replayer.replay(&input, u64::MAX)?;
    let mut findings = findings_of(&replayed.faults, &setup);
    // A replay follows no value, so of the group `lossy` it shows only the finding that the input is stored for.
    let own = Finding::beside(&arguments.file).map(|own| (own.kind, own.place.function));
    let is_own = |it: &Finding| {
        own.as_ref().is_some_and(|(kind, function)| (*kind, function) == (it.kind, &it.place.function))
    };
    findings.retain(|finding| {
        suppressions.matching(finding).is_none() && (!finding.is_dormant() || is_own(finding))
    });
    if let Some(error) = replayer.accuracy_failure() {
        tell(&format!("brink: warning: accuracy is not checked, because {error:#}"));
    }
    if let Some(cause) = replayer.model_failure() {
        tell(&format!("brink: warning: only 64-bit errors are shown, because {cause}"));
    }
    let undecided = Vec::from_iter(replayed.excused.filter(|it| !it.is_proven).map(|it| it.fault));
    for finding in findings_of(&undecided, &setup) {
        let line = brink_report::headline(&finding);
        tell(&format!("brink: warning: {line}; {}", FlakyCause::Refusal.explanation()));
    }
    let is_lost = replayed.ending == Ending::Lost;
    if is_lost {
        tell(
            "brink: warning: the run wrote over Brink's memory or ended its fork server, which may hide errors; run it under AddressSanitizer",
        );
    }
    if let Ending::Starved(shortage) = replayed.ending {
        let (file, cause) = (arguments.file.display(), shortage.explanation());
        ensure!(!findings.is_empty(), "cannot replay {file}: {cause}");
        tell(&format!("brink: warning: {file} may have further errors: {cause}"));
    }
    print(|out| {
        findings.iter().try_for_each(|finding| writeln!(out, "{}", brink_report::headline(finding)))
    })?;
    Ok(is_lost || !undecided.is_empty() || !findings.is_empty())
}
