//! Reading the user's seeds.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use brink_campaign::Input;
use walkdir::WalkDir;

use crate::tuning::SOFT_TIMEOUT_DECAY;

/// An input to start from.
pub(crate) struct Seed {
    /// The file's name, made fit to be part of another.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

/// The most that a run on any seed takes, which tells how much work is honest.
#[derive(Default)]
pub(crate) struct SeedCosts {
    pub(crate) fuel: AtomicU64,
    /// This grows whenever the machine turns out to be busy, and shrinks in between.
    pub(crate) microseconds: AtomicU64,
}

impl SeedCosts {
    /// Lets one second pass.
    pub(crate) fn decay(&self) {
        self.microseconds.fetch_sub(self.microseconds.load(Relaxed) / SOFT_TIMEOUT_DECAY, Relaxed);
    }
}

/// The file `path`, or all files under it by name. Those over `max_len` bytes are skipped with a warning.
pub(crate) fn read(path: &Path, max_len: usize, mut warn: impl FnMut(&str)) -> Result<Vec<Seed>> {
    let mut seeds = Vec::new();
    // Hidden folders hold the state of other tools, such as AFL's or git's.
    let is_tool_state = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_tool_state(entry))
    {
        let entry = match entry {
            Err(error)
                if error.depth() > 0
                    && (error.loop_ancestor().is_some() || error.path().is_some_and(Path::is_symlink)) =>
            {
                warn(&format!("skipping a link among the seeds: {error}"));
                continue;
            }
            entry => entry.map_err(|error| {
                let place = format!(
                    "cannot read the seeds in {}; give -i a folder or file that you may read",
                    error.path().unwrap_or(path).display()
                );
                anyhow::Error::from(error.into_io_error().unwrap_or(std::io::ErrorKind::Other.into()))
                    .context(place)
            })?,
        };
        let shown = entry.path().display();
        if !entry.file_type().is_file() {
            continue;
        }
        if entry.metadata().is_ok_and(|data| data.len() > max_len as u64) {
            warn(&format!(
                "skipping the seed {shown}, which is over the limit of {max_len} bytes; raise it with -G"
            ));
            continue;
        }
        // Seeds may be many, so this one is read again when its turn comes.
        Input::read(entry.path())
            .with_context(|| format!("cannot use the seed {shown}; mend or remove it"))?;
        let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
        seeds.push(Seed {
            name: entry.file_name().to_string_lossy().chars().map(plain).take(64).collect(),
            path: entry.path().into(),
        });
    }
    if seeds.is_empty() {
        warn(&format!("{} holds no seed to use; starting from nothing", path.display()));
    }
    Ok(seeds)
}
