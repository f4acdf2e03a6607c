//! Temporary folders that do not outlive a fuzzer, even one that was killed.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use tempfile::TempDir;

use crate::confinement::remove;

/// The size to which a run can grow a file.
pub(crate) const LARGEST_FILE: u64 = 1 << 28;

const PREFIX: &str = "brink-scratch-";
const MEMORY_FOLDER: &str = "/dev/shm";

/// A folder that is locked while in use. An unlocked one is a leftover, which the next start removes.
pub struct Scratch {
    folder: TempDir,
    _lock: Flock<File>,
}

fn lock(folder: &Path) -> std::io::Result<Flock<File>> {
    Ok(Flock::lock(File::open(folder)?, FlockArg::LockExclusiveNonblock).map_err(|(_, errno)| errno)?)
}

fn remove_leftovers() {
    let entries = [MEMORY_FOLDER.into(), std::env::temp_dir()]
        .map(fs::read_dir)
        .into_iter()
        .flatten()
        .flatten()
        .flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        // A fuzzer locks its folder before putting anything in it, so a young empty one may be about to be locked.
        let age = entry.metadata().and_then(|data| data.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_filled = fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some());
        if (is_filled || age > Some(Duration::from_secs(60))) && lock(&entry.path()).is_ok() {
            remove(&entry.path()).ok();
        }
    }
}

impl Scratch {
    fn within(parent: &Path) -> std::io::Result<Scratch> {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(remove_leftovers);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        Ok(Scratch { _lock: lock(folder.path())?, folder })
    }

    /// A folder from which programs can run.
    pub fn for_programs() -> Result<Scratch> {
        let parent = std::env::temp_dir();
        Scratch::within(&parent).with_context(|| {
            format!("cannot make a folder in {}; set TMPDIR to a writable one", parent.display())
        })
    }

    /// A folder for a few small files: in memory, if the system allows.
    pub(crate) fn in_memory() -> Result<Scratch> {
        Scratch::within(Path::new(MEMORY_FOLDER)).or_else(|_| Scratch::for_programs())
    }

    /// A folder for what a program writes: in memory, if that has room to spare.
    pub(crate) fn roomy() -> Result<Scratch> {
        let room = nix::sys::statvfs::statvfs(MEMORY_FOLDER)
            .map_or(0, |memory| memory.blocks_available() * memory.fragment_size());
        let in_memory = (room >= 4 * LARGEST_FILE).then(|| Scratch::within(Path::new(MEMORY_FOLDER)).ok());
        in_memory.flatten().map_or_else(Scratch::for_programs, Ok)
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The file that holds the current input, in memory if the system allows.
pub(crate) struct InputFile {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    /// The file's device and inode.
    pub(crate) identity: [u64; 2],
    /// The mode, owner and group that it was made with.
    rights: [u32; 3],
    /// The folder that it is in, unless that belongs to another.
    _scratch: Option<Scratch>,
}

impl InputFile {
    /// A new file of this `name`, in a scratch folder of its own.
    pub(crate) fn new(name: &str) -> Result<InputFile> {
        let scratch = Scratch::in_memory()?;
        let file = InputFile::at(scratch.path().join(name))?;
        Ok(InputFile { _scratch: Some(scratch), ..file })
    }

    /// A new file, which replaces whatever is at `path`.
    pub(crate) fn at(path: PathBuf) -> Result<InputFile> {
        let (file, identity) = create(&path)?;
        let rights = file.metadata().map(|status| [status.mode(), status.uid(), status.gid()])?;
        Ok(InputFile { path, file, identity, rights, _scratch: None })
    }

    /// Another handle of the same file.
    pub(crate) fn alias(&self) -> Result<InputFile> {
        Ok(InputFile { path: self.path.clone(), file: self.file.try_clone()?, _scratch: None, ..*self })
    }

    /// Removes the extended attributes that a run has given the file.
    pub(crate) fn remove_attributes(&self) {
        let mut names = [0; 4096];
        let len = rustix::fs::flistxattr(&self.file, &mut names[..]).unwrap_or(0);
        for name in names[..len].split(|&byte| byte == 0).filter(|name| name.starts_with(b"user.")) {
            rustix::fs::fremovexattr(&self.file, name).ok();
        }
    }

    /// Makes `input` the file's contents, whatever the last run did to the file.
    pub(crate) fn write(&mut self, input: &[u8]) -> Result<()> {
        // A file that a run has renamed has been removed since, with all else that is new in its folder.
        let status = nix::sys::stat::fstat(&self.file).ok();
        let (status, [mode, user, group]) = (status.filter(|status| status.st_nlink > 0), self.rights);
        match status {
            None => (self.file, self.identity) = create(&self.path)?,
            // The program may hold the file as its standard input, so it must stay the same one.
            Some(status) if [status.st_mode, status.st_uid, status.st_gid] != self.rights => {
                std::os::unix::fs::fchown(&self.file, Some(user), Some(group))?;
                self.file.set_permissions(fs::Permissions::from_mode(mode))?;
            }
            Some(_) => {}
        }
        let shrinks = status.is_some_and(|status| status.st_size as usize > input.len());
        let written = self
            .file
            .write_all_at(input, 0)
            .and_then(|()| if shrinks { self.file.set_len(input.len() as u64) } else { Ok(()) });
        written.with_context(|| format!("cannot write {}; free some space there", self.path.display()))
    }
}

fn create(path: &Path) -> Result<(File, [u64; 2])> {
    remove(path).ok();
    let file = File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
    let status = file.metadata()?;
    Ok((file, [status.dev(), status.ino()]))
}
