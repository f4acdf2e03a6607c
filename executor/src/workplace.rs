//! A server's own working folder, so that runs which write files neither collide nor litter.
//!
//! It shows the user's folder through symbolic links, so relative paths to what exists hold there too.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::scratch::Scratch;

/// How many folders above the user's are shown, for paths that start with `..`.
const LEVELS_ABOVE: usize = 3;
/// The most entries that are shown of the user's folder, and of each above it.
const MOST_LINKS: [usize; 2] = [4096, 128];
/// A file on the command line is copied up to this size, since it may be the program's output.
const LARGEST_COPY: u64 = 1 << 24;

pub(crate) struct Workplace {
    pub(crate) path: PathBuf,
    /// Its outermost level, and the real folder that this shows.
    roots: [PathBuf; 2],
    folder: File,
    /// The entries that stay, and the folder's state with just those.
    kept: HashSet<OsString>,
    state: [i64; 3],
    _scratch: Scratch,
}

fn names(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

impl Workplace {
    /// A view of the current folder, for a program with these arguments.
    pub(crate) fn new(arguments: &[OsString]) -> Result<Workplace> {
        let (scratch, here) = (Scratch::roomy()?, std::env::current_dir().unwrap_or_default());
        let mut levels: Vec<&Path> = here.ancestors().take(1 + LEVELS_ABOVE).collect();
        let mut path = scratch.path().join("work");
        let roots = [path.clone(), levels.last().copied().unwrap_or(&here).to_owned()];
        let cannot = || format!("cannot write in {}; free some space there", scratch.path().display());
        fs::create_dir(&path).with_context(cannot)?;
        while let Some(level) = levels.pop() {
            let inner = levels.last().and_then(|inner| inner.file_name()).map(|name| path.join(name));
            inner.as_ref().map(fs::create_dir).transpose().with_context(cannot)?;
            // What the command line names comes first, since a crowded folder is not shown whole.
            let named = arguments
                .iter()
                .filter_map(|word| Path::new(word).iter().find(|part| *part != "." && *part != ".."));
            for name in named.filter(|name| *name != "/" && level.join(name).exists()) {
                let is_small = |data: fs::Metadata| {
                    data.is_file() && data.len() <= LARGEST_COPY && data.mode() & 0o111 == 0
                };
                if !level.join(name).metadata().is_ok_and(is_small)
                    || fs::copy(level.join(name), path.join(name)).is_err()
                {
                    symlink(level.join(name), path.join(name)).ok();
                }
            }
            for name in names(level).take(MOST_LINKS[usize::from(inner.is_some())]) {
                symlink(level.join(&name), path.join(name)).ok();
            }
            path = inner.unwrap_or(path);
        }
        let folder = File::open(&path).with_context(cannot)?;
        let mut workplace =
            Workplace { path, roots, folder, kept: HashSet::new(), state: [0; 3], _scratch: scratch };
        workplace.keep_all();
        Ok(workplace)
    }

    /// The path, which outlasts this folder, of what a program knows as `seen`.
    pub(crate) fn real_path(&self, seen: PathBuf) -> PathBuf {
        seen.strip_prefix(&self.roots[0]).map(|rest| self.roots[1].join(rest)).unwrap_or(seen)
    }

    /// The clock of a file's times is coarse, so the size counts too.
    fn current_state(&self) -> [i64; 3] {
        self.folder.metadata().map_or([0; 3], |data| [data.mtime(), data.mtime_nsec(), data.size() as i64])
    }

    /// Has what is there now stay, such as the files that a program makes as it starts.
    pub(crate) fn keep_all(&mut self) {
        (self.kept, self.state) = (names(&self.path).collect(), self.current_state());
    }

    /// Removes what runs have added. It costs one system call if there is nothing.
    pub(crate) fn tidy(&mut self) {
        if self.current_state() != self.state {
            for path in
                names(&self.path).filter(|name| !self.kept.contains(name)).map(|name| self.path.join(name))
            {
                fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
            }
            self.state = self.current_state();
        }
    }
}
