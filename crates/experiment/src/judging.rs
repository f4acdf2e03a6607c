//! Trials that the judge scores, from the inputs that their fuzzers save.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use brink_campaign::Sample;

use crate::campaigns::CAMPAIGN;
use crate::judge::{Gain, judge_apart};
use crate::saved::{self, Collector};
use crate::trial::{Found, Trial};

/// The folder in a trial's that has each input which its fuzzer saved in time.
pub(crate) const KEPT: &str = "kept";

/// The judge of one target.
#[derive(Clone)]
pub(crate) struct Judge {
    /// The path of `brink`.
    pub(crate) brink: PathBuf,
    /// The plain build and its arguments.
    pub(crate) command: Vec<String>,
    pub(crate) seeds: Option<PathBuf>,
    pub(crate) time: Duration,
}

impl Judge {
    /// Checks that the build can be judged by. Gives a hash of its files.
    pub(crate) fn check(&self) -> Result<u64> {
        let empty =
            tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to a writable one")?;
        judge_apart(&self.brink, empty.path(), self.seeds.as_deref(), &self.command)?;
        Ok(brink_fuzzer::digest_of_command(&self.command, Path::new(".")))
    }

    /// Has `fuzz` run the trial in `folder`, and replaces its findings and coverage by those that the judge sees.
    /// Nothing is judged once `is_interrupted`.
    pub(crate) fn score(
        &self,
        folder: &Path,
        fuzz: impl FnOnce() -> Result<Trial>,
        is_interrupted: impl Fn() -> bool,
    ) -> Result<Trial> {
        let (out, kept) = (folder.join(CAMPAIGN), folder.join(KEPT));
        let own = Collector::new(&out, &kept, self.time).during(fuzz)?;
        if is_interrupted() {
            return Ok(own);
        }
        let judgement = judge_apart(&self.brink, &kept, self.seeds.as_deref(), &self.command)?;
        let end = Sample { edges: judgement.edges, corpus: judgement.inputs, ..own.end };
        let mut trial = Trial { end, coverage: Vec::new(), findings: Vec::new(), ..own };
        for Gain { input, is_seed, lines, wraps, crash, frames, edges } in judgement.gains {
            let seconds = saved::seconds_of(&input).filter(|_| !is_seed).unwrap_or_default();
            let found =
                |place, kind: &str| Found { place, kind: kind.into(), on_seed: is_seed, seconds, execs: 0 };
            trial.findings.extend(lines.into_iter().map(|line| found(line, "undefined")));
            trial.wraps.extend(wraps.into_iter().map(|line| found(line, "wrap")));
            trial.frames.extend(frames.into_iter().map(|place| found(place, "frame")));
            trial.crashes.extend(crash.map(|place| found(place, "crash")));
            trial.coverage.push(Sample { seconds, edges, ..Sample::default() });
        }
        Ok(trial)
    }
}
