//! The judge, which scores any fuzzer's inputs on a build by plain clang. It uses nothing that the fuzzer has reported.

mod replaying;
mod scoring;
mod symbols;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use brink_campaign::Input;
use brink_report::{counted, printable};
use serde::{Deserialize, Serialize};

use self::replaying::PlainBuild;
use self::scoring::{Entry, Scoring};
use crate::saved;

/// What one input shows that none before it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gain {
    /// The input's path.
    pub input: String,
    /// Whether it is one of the seeds, whose errors are no fuzzer's merit.
    pub is_seed: bool,
    /// The `file:line` of each new undefined operation that UBSan reports.
    pub lines: Vec<String>,
    /// The `file:line` of each new unsigned wrap or implicit conversion that it reports.
    pub wraps: Vec<String>,
    /// The place of its crash, if that is new.
    pub crash: Option<String>,
    /// The frames of its crash that no earlier crash has had.
    pub frames: Vec<String>,
    /// The edges of this input and all before it.
    pub edges: u64,
}

/// The score of a corpus.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Judgement {
    format: u32,
    /// The number of distinct inputs, the seeds included.
    pub inputs: u64,
    /// The edges that they cover.
    pub edges: u64,
    /// The lines with an error that no seed has.
    pub lines: BTreeSet<String>,
    /// The lines with a wrap, likewise.
    pub wraps: BTreeSet<String>,
    /// The places of crashes, likewise.
    pub crashes: BTreeSet<String>,
    /// The inputs that have added something, in order.
    pub gains: Vec<Gain>,
}

/// Replays `seeds`, and then the inputs in `corpus` in order of name. No other thread may start a process meanwhile.
pub fn judge(
    corpus: &Path,
    seeds: Option<&Path>,
    command: &[OsString],
    interrupt: &AtomicBool,
) -> Result<Judgement> {
    let list = |folder: &Path, is_seed: bool| {
        ensure!(folder.exists(), "{} does not exist; name a folder of inputs", folder.display());
        Ok(Vec::from_iter(saved::inputs_in(folder).into_iter().map(|path| (path, is_seed))))
    };
    let inputs: Vec<(PathBuf, bool)> =
        [seeds.map(|seeds| list(seeds, true)).transpose()?.unwrap_or_default(), list(corpus, false)?]
            .concat();
    let mut scoring = Scoring::new(PlainBuild::start(command, interrupt)?);
    for (path, is_seed) in inputs {
        if let Some(bytes) = Input::read(&path)?.real_bytes() {
            scoring.add(Entry { bytes, path, is_seed })?;
        }
    }
    scoring.finish()
}

/// As [`judge`], in a process of its own, so that other trials can run meanwhile. `brink` is the path of that command.
pub(crate) fn judge_apart(
    brink: &Path,
    corpus: &Path,
    seeds: Option<&Path>,
    command: &[String],
) -> Result<Judgement> {
    let mut judge = Command::new(brink);
    judge
        .args(["judge", "--format=json"])
        .args(brink_executor::Rights::options())
        .arg(corpus)
        .stdin(Stdio::null());
    if let Some(seeds) = seeds {
        judge.arg("--seeds").arg(Path::new(".").join(seeds));
    }
    let output = judge
        .arg("--")
        .args(command)
        .output()
        .context("cannot start the judge; is brink still in its place?")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the judge failed: {}",
        complaint.trim().trim_start_matches("brink: error: ")
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

impl Judgement {
    fn add(&mut self, gain: Gain) {
        if !gain.is_seed {
            self.lines.extend(gain.lines.iter().cloned());
            self.wraps.extend(gain.wraps.iter().cloned());
            self.crashes.extend(gain.crash.clone());
        }
        let has_places = [&gain.lines, &gain.wraps, &gain.frames].iter().any(|places| !places.is_empty());
        if gain.edges > self.edges || has_places || gain.crash.is_some() {
            self.edges = gain.edges;
            self.gains.push(gain);
        }
    }

    /// Writes each line and crash with its first input, and the totals.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for gain in self.gains.iter().filter(|gain| !gain.is_seed) {
            let errors = gain.lines.iter().map(|line| (line, "undefined behaviour"));
            let wraps = gain.wraps.iter().map(|line| (line, "wrap"));
            for (place, what) in errors.chain(wraps).chain(gain.crash.iter().map(|place| (place, "crash"))) {
                writeln!(out, "{}", printable(&format!("{place}: {what} on {}", gain.input)))?;
            }
        }
        let wraps = match self.wraps.len() {
            0 => String::new(),
            count => format!(" {} with a wrap,", counted(count, "line")),
        };
        writeln!(
            out,
            "{}: {} of undefined behaviour,{wraps} {} of a crash, {}",
            counted(self.inputs as usize, "input"),
            counted(self.lines.len(), "line"),
            counted(self.crashes.len(), "place"),
            counted(self.edges as usize, "edge")
        )
    }

    /// Writes all of it as JSON.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}
