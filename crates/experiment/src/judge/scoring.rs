//! Adding up what the inputs of a corpus show.
//!
//! A process for each input takes longer than the fuzzing did, since libFuzzer may save 500 inputs a second. So the
//! inputs of a harness share processes. A batch that shows a new error or crashes is split, until the input runs alone.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::replaying::{PlainBuild, Shown};
use super::{Gain, Judgement};

/// A batch has at most one in this many of the inputs so far, so the steep start of the coverage keeps its times.
const BATCH_DIVISOR: usize = 8;
const MOST_IN_BATCH: usize = 64;
/// A batch ends once it has this many bytes.
const BATCH_BYTES: usize = 1 << 20;
/// A batch that is split makes up to this many.
const PARTS: usize = 4;

/// One input of the corpus.
pub(super) struct Entry {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) is_seed: bool,
}

/// All that has been seen so far.
#[derive(Default)]
struct Seen {
    contents: HashSet<u64>,
    lines: HashSet<String>,
    wraps: HashSet<String>,
    crashes: HashSet<String>,
    frames: HashSet<String>,
    edges: HashSet<(u64, u64)>,
}

pub(super) struct Scoring<'a> {
    build: PlainBuild<'a>,
    seen: Seen,
    waiting: Vec<Entry>,
    judgement: Judgement,
}

impl<'a> Scoring<'a> {
    pub(super) fn new(build: PlainBuild<'a>) -> Scoring<'a> {
        let judgement = Judgement { format: 1, ..Judgement::default() };
        Scoring { build, seen: Seen::default(), waiting: Vec::new(), judgement }
    }

    /// Takes the next input. The seeds must come first.
    pub(super) fn add(&mut self, entry: Entry) -> Result<()> {
        if !self.seen.contents.insert(twox_hash::XxHash64::oneshot(0, &entry.bytes)) {
            return Ok(());
        }
        let runs_alone = entry.is_seed || !self.build.takes_batches;
        self.waiting.push(entry);
        let bytes: usize = self.waiting.iter().map(|entry| entry.bytes.len()).sum();
        let size = (self.seen.contents.len() / BATCH_DIVISOR).min(MOST_IN_BATCH);
        if runs_alone || self.waiting.len() >= size || bytes >= BATCH_BYTES {
            let batch = std::mem::take(&mut self.waiting);
            self.score(&batch)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Judgement> {
        let batch = std::mem::take(&mut self.waiting);
        self.score(&batch)?;
        ensure!(
            self.seen.contents.is_empty() || self.build.has_read_input(),
            "the program has read none of the inputs; check its arguments, and the place of @@"
        );
        Ok(Judgement { inputs: self.seen.contents.len() as u64, ..self.judgement })
    }

    fn score(&mut self, batch: &[Entry]) -> Result<()> {
        let Some(last) = batch.last() else { return Ok(()) };
        if batch.len() == 1 {
            let shown = self.build.run(&last.bytes)?;
            self.credit(last, shown);
            return Ok(());
        }
        let shown = self.build.run_batch(batch.iter().map(|entry| &entry.bytes[..]))?;
        let is_known = shown.lines.iter().all(|line| self.seen.lines.contains(line))
            && shown.wraps.iter().all(|line| self.seen.wraps.contains(line));
        // A batch that was stopped has no edges. Its inputs run alone at once, so that a hang is waited for only twice.
        let part = if shown.edges.is_empty() { 1 } else { batch.len().div_ceil(PARTS) };
        if shown.edges.is_empty() || !is_known || !shown.stack.is_empty() {
            return batch.chunks(part).try_for_each(|part| self.score(part));
        }
        self.credit(last, shown);
        Ok(())
    }

    /// Records what is new in `shown` as the gain of `entry`.
    fn credit(&mut self, entry: &Entry, Shown { mut lines, mut wraps, mut stack, edges }: Shown) {
        let seen = &mut self.seen;
        lines.retain(|line| seen.lines.insert(line.clone()));
        wraps.retain(|line| seen.wraps.insert(line.clone()));
        let crash = stack.first().cloned().filter(|place| seen.crashes.insert(place.clone()));
        stack.retain(|place| seen.frames.insert(place.clone()));
        seen.edges.extend(edges);
        let (input, edges) = (entry.path.to_string_lossy().into(), seen.edges.len() as u64);
        self.judgement.add(Gain { input, is_seed: entry.is_seed, lines, wraps, crash, frames: stack, edges });
    }
}
