//! A corpus folder as libFuzzer keeps it: each input under the SHA-1 of its bytes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use brink_campaign::Input;
use brink_executor::{Ending, Execute, Executor, Observe, Target};
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_triage::inputs;

use crate::flags::Flags;
use crate::{Console, failure};

pub(crate) fn name_of(bytes: &[u8]) -> String {
    sha1_smol::Sha1::from(bytes).hexdigest()
}

fn add(folder: &Path, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name_of(bytes));
    if path.exists() { Ok(()) } else { inputs::replace(&path, bytes) }
}

/// The files under `folders`, each with its length, the shortest first.
pub(crate) fn files_in(folders: &[PathBuf]) -> Result<Vec<(u64, PathBuf)>> {
    let paths = folders.iter().map(|folder| inputs::list(folder)).collect::<Result<Vec<_>>>()?.concat();
    let mut files =
        Vec::from_iter(paths.into_iter().map(|path| (path.metadata().map_or(0, |data| data.len()), path)));
    files.sort();
    Ok(files)
}

/// The first `max_len` bytes of the file at `path`.
pub(crate) fn read_start(path: &Path, max_len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| {
        std::io::Read::read_to_end(&mut std::io::Read::take(file, max_len as u64), &mut bytes)
    });
    read.with_context(|| format!("cannot read {}; check its permissions", path.display())).map(|_| bytes)
}

/// Copies what a search finds from its queue to the user's folder.
pub(crate) struct Publisher {
    pub(crate) queue: PathBuf,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) seen: HashSet<PathBuf>,
    pub(crate) added: usize,
}

impl Publisher {
    /// Copies the entries that are new since the last time. One on which `fails` holds stays out.
    pub(crate) fn publish(&mut self, fails: &mut dyn FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let is_found =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains(",op:"));
        for path in
            inputs::list(&self.queue)?.into_iter().filter(is_found).filter(|it| self.seen.insert(it.clone()))
        {
            let bytes = Input::read(&path)?.bytes;
            if !fails(&bytes)? {
                add(folder, &bytes)?;
                self.added += 1;
            }
        }
        Ok(())
    }
}

pub(crate) enum Refusal {
    /// The harness has returned -1.
    Rejected,
    /// The run has failed. This is the start of the name of its file.
    Failed(&'static str),
}

/// Runs inputs, and tells those that libFuzzer would keep out of a corpus.
pub(crate) struct Sieve(Executor);

impl Sieve {
    pub(crate) fn start(flags: &Flags) -> Result<Sieve> {
        let setup = flags.setup();
        Executor::start(Arc::new(Target::open(&setup)?), brink_protocol::Checks::NONE.with_requested())
            .map(Sieve)
    }

    /// Why libFuzzer would keep `bytes` out, if it would.
    pub(crate) fn refusal(&mut self, bytes: &[u8]) -> Result<Option<Refusal>> {
        self.0.load(&[bytes.to_vec()])?;
        let stop = self.0.run(0)?;
        let (program, mut is_fatal) = (self.0.program().clone(), false);
        for guard in self.0.observe(stop).events.into_iter().map(|event| event.guard) {
            if program.site(guard.site).fatal.has(guard.kind) {
                self.0.arm(guard.site, program.site(guard.site).fatal);
                is_fatal = true;
            }
        }
        Ok(match stop.ending {
            Ending::Finished if !is_fatal => stop.is_rejected.then_some(Refusal::Rejected),
            Ending::TimedOut => Some(Refusal::Failed("timeout")),
            _ => Some(Refusal::Failed("crash")),
        })
    }

    /// Whether the last run has taken an edge more or less often than any before.
    fn has_covered_more(&mut self) -> bool {
        self.0.take_new_coverage().iter().any(|&(index, _)| index >= CONTEXT_BYTES)
    }
}

/// Adds to the first folder of `flags` those inputs of the others that cover more.
pub(crate) fn merge(flags: &Flags, console: &Console<'_>, interrupt: &AtomicBool) -> Result<()> {
    ensure!(flags.paths.len() > 1, "-merge needs two or more corpus folders; the first gets the inputs");
    let max_len =
        flags.positive("max_len").map_or(1 << 20, |len| len as usize).min(brink_protocol::shared::MAX_INPUT);
    let (mut sieve, mut added) = (Sieve::start(flags)?, 0);
    for (folders, is_new) in [(&flags.paths[..1], false), (&flags.paths[1..], true)] {
        for (_, path) in files_in(folders)? {
            ensure!(!interrupt.load(Relaxed), "interrupted; run the merge again");
            let bytes = read_start(&path, max_len)?;
            match sieve.refusal(&bytes)? {
                Some(Refusal::Failed(kind)) => failure::save(flags, kind, &bytes, console.tell)?,
                None if sieve.has_covered_more() && is_new => {
                    add(&flags.paths[0], &bytes)?;
                    added += 1;
                }
                _ => {}
            }
        }
    }
    (console.tell)(&format!("MERGE-OUTER: {added} new files with new features added"));
    Ok(())
}
