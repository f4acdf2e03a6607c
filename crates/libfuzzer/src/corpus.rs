//! A corpus as libFuzzer keeps it: each input under the SHA-1 of its bytes.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_protocol::shared::MAX_INPUT;
use brink_triage::inputs;

use crate::flags::Flags;

/// The range of the longest input if no flag gives it. Within this it is the longest seed.
const USUAL_MAX_LEN: [usize; 2] = [4096, 1 << 20];

pub(crate) fn name_of(bytes: &[u8]) -> String {
    sha1_smol::Sha1::from(bytes).hexdigest()
}

pub(crate) fn add(folder: &Path, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name_of(bytes));
    if path.exists() { Ok(()) } else { inputs::replace(&path, bytes) }
}

/// The first `max_len` bytes of the file at `path`.
fn read_start(path: &Path, max_len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(max_len as u64).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}; check its permissions", path.display())).map(|_| bytes)
}

/// The seeds of `flags` with the shortest first, and the longest input. Longer seeds are cut down, in copies in `scratch`.
pub(crate) fn seeds(flags: &Flags, scratch: &Path) -> Result<(Vec<PathBuf>, usize)> {
    let mut paths =
        flags.paths.iter().map(|folder| inputs::list(folder)).collect::<Result<Vec<_>>>()?.concat();
    paths.extend(flags.seed_inputs()?);
    let mut files =
        Vec::from_iter(paths.into_iter().map(|path| (path.metadata().map_or(0, |data| data.len()), path)));
    files.sort();
    let usual = files.last().map_or(0, |(len, _)| *len as usize).clamp(USUAL_MAX_LEN[0], USUAL_MAX_LEN[1]);
    let max_len = flags.positive("max_len").map_or(usual, |len| len as usize).min(MAX_INPUT);
    let seed = |(index, (len, path)): (usize, (u64, PathBuf))| {
        if len <= max_len as u64 {
            return Ok(path);
        }
        let copy = scratch.join(index.to_string());
        fs::write(&copy, read_start(&path, max_len)?).context("cannot write in TMPDIR; free some space")?;
        Ok(copy)
    };
    Ok((files.into_iter().enumerate().map(seed).collect::<Result<_>>()?, max_len))
}
