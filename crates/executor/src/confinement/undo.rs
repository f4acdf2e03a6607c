//! Undoing what a run has written to its overlays or its scratch folders.
//!
//! The upper layer of an overlay shows what has changed, but must not be changed behind the overlay's back. So changes
//! are found there, and undone through the program's view. A file that has been put back stays in the upper layer, and
//! is looked at after each later run. What cannot be put back cheaply is left to a new view.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, RawDir, Stat, Timespec, Timestamps, Uid};

/// The most bytes of files that are kept in memory to put them back.
const MOST_KEPT: usize = 1 << 26;
/// A new view costs about as much as this many looks at a file.
const LOOKS_PER_VIEW: usize = 20_000;
/// Putting a file back costs about this many looks, and one more for each kilobyte.
const LOOKS_PER_COPY: usize = 20;
/// The clock of a file's times may tick only this often. A time that is put back is at least this old, so that any
/// later change replaces it.
const COARSEST_TICK: Duration = Duration::from_secs(2);

/// All that any change to a file or folder alters some of.
#[derive(Clone, Copy, PartialEq)]
struct State {
    inode: u64,
    mode: u32,
    len: i64,
    modified: (i64, u64),
    changed: (i64, u64),
    /// When a file was read or mapped. A write through a mapping may alter no other time.
    accessed: i64,
}

impl State {
    fn of(status: &Stat) -> State {
        let is_file = FileType::from_raw_mode(status.st_mode).is_file();
        State {
            inode: status.st_ino,
            mode: status.st_mode,
            len: status.st_size,
            modified: (status.st_mtime, status.st_mtime_nsec),
            changed: (status.st_ctime, status.st_ctime_nsec),
            accessed: if is_file { status.st_atime } else { 0 },
        }
    }
}

/// What an entry is put back to.
enum Original {
    Folder(Metadata),
    File(Metadata, Vec<u8>),
    /// Something that the program made as it started, and that cannot be put back.
    Fixed,
}

struct Known {
    original: Original,
    /// Its state in the upper layer when the last run began.
    state: Option<State>,
    /// The program has not made it as it started, so a new view would be without it.
    is_burden: bool,
}

/// One tree of folders whose changes vanish. All paths in it are relative to its top.
pub(super) struct Undo {
    /// The folder that holds the changes, and the one through which the program sees them.
    upper: OwnedFd,
    shown: OwnedFd,
    /// Whether the tree lies over the real `/`.
    is_overlay: bool,
    /// The tops of the overlays, or of the scratch folder.
    roots: Vec<PathBuf>,
    /// A name that is left alone.
    ignored: Option<PathBuf>,
    /// The entries of the upper layer that stay. A folder comes before what is in it.
    known: BTreeMap<PathBuf, Known>,
    kept_bytes: usize,
    /// The looks that have gone to entries which a new view would be without, and which no run had changed.
    wasted_looks: usize,
}

/// Removes whatever is at `path`, even a folder that a run has made unreadable. No link is followed.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
        fs::remove_dir(path)
    })
}

/// A path by which this process reaches `path` in `folder`.
fn within(folder: &OwnedFd, path: &Path) -> PathBuf {
    Path::new(&format!("/proc/self/fd/{}/.", folder.as_raw_fd())).join(path)
}

fn unsupported() -> io::Error {
    io::ErrorKind::Unsupported.into()
}

impl Undo {
    fn new(upper: OwnedFd, shown: OwnedFd, is_overlay: bool, roots: Vec<PathBuf>) -> Undo {
        Undo {
            upper,
            shown,
            is_overlay,
            roots,
            ignored: None,
            known: BTreeMap::new(),
            kept_bytes: 0,
            wasted_looks: 0,
        }
    }

    /// For the overlays on `roots`, with the layer `upper`, in the view whose `/` is `shown`.
    pub(super) fn of_overlays(upper: OwnedFd, shown: OwnedFd, roots: &[PathBuf]) -> Undo {
        let relative =
            roots.iter().filter_map(|root| Some(Path::new(".").join(root.strip_prefix("/").ok()?)));
        Undo::new(upper, shown, true, relative.collect())
    }

    /// For the scratch `folder`, which is emptied now of all but the name `ignored`.
    pub(super) fn of_scratch(folder: &Path, ignored: Option<&OsStr>) -> Result<Undo> {
        let open = || {
            fs::set_permissions(folder, Permissions::from_mode(0o700))?;
            let handle = OwnedFd::from(File::open(folder)?);
            let mut undo = Undo::new(handle.try_clone()?, handle, false, vec![".".into()]);
            undo.ignored = ignored.map(|name| Path::new(".").join(name));
            undo.strangers_in(Path::new("."))?.iter().try_for_each(|path| remove(&folder.join(path)))?;
            io::Result::Ok(undo)
        };
        open().with_context(|| format!("cannot empty {}; set TMPDIR to a writable folder", folder.display()))
    }

    /// Makes the present contents those that each run begins with.
    pub(super) fn keep_changes(&mut self) {
        let mut waiting = self.roots.clone();
        while let Some(path) = waiting.pop() {
            let original = self.read(&within(&self.upper, &path)).unwrap_or(Original::Fixed);
            if matches!(original, Original::Folder(_)) {
                waiting.extend(self.strangers_in(&path).unwrap_or_default());
            }
            self.known.insert(path, Known { original, state: None, is_burden: false });
        }
        // An entry that cannot be stamped has no state, and so calls for a new view after the first run.
        Vec::from_iter(self.known.keys().cloned()).iter().for_each(|path| _ = self.stamp(path));
    }

    /// Undoes the changes since the last time. Gives `false` if a new view must do that, or would be cheaper.
    pub(super) fn undo(&mut self) -> bool {
        let mut changed = Vec::new();
        for (path, known) in &self.known {
            let state = self.state_of(path);
            if state.is_none() || state != known.state {
                changed.push((path.clone(), state));
            }
            let unread = |state: Option<State>| state.map(|state| State { accessed: 0, ..state });
            if known.is_burden && unread(state) == unread(known.state) {
                let copying = LOOKS_PER_COPY + state.map_or(0, |state| state.len as usize / 1024);
                self.wasted_looks += if state == known.state { 1 } else { copying };
            }
        }
        (changed.is_empty() || self.put_back(changed).is_ok()) && self.wasted_looks < LOOKS_PER_VIEW
    }

    fn state_of(&self, path: &Path) -> Option<State> {
        rustix::fs::statat(&self.upper, path, AtFlags::SYMLINK_NOFOLLOW).ok().as_ref().map(State::of)
    }

    /// Puts the `changed` entries back. A folder is found sound before any path through it is used, so no link that a
    /// run has made can lead this process to a real file.
    fn put_back(&mut self, changed: Vec<(PathBuf, Option<State>)>) -> io::Result<()> {
        let mut touched = Vec::new();
        for (path, state) in changed {
            let Known { original, state: before, .. } = &self.known[&path];
            let is_same = state.zip(*before).is_some_and(|(now, then)| now.inode == then.inode);
            match original {
                Original::Folder(_) if is_same => self.sweep(&path, &mut touched)?,
                Original::File(_, bytes) => self.write(&path, bytes, is_same)?,
                _ => return Err(unsupported()),
            }
            touched.push(path);
        }
        touched.iter().try_for_each(|path| self.stamp(path))
    }

    /// The paths in the upper layer's `folder` that are not known.
    fn strangers_in(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut room = [std::mem::MaybeUninit::uninit(); 4096];
        let mut entries =
            RawDir::new(rustix::fs::openat(&self.upper, folder, flags, Mode::empty())?, &mut room);
        let mut strangers = Vec::new();
        while let Some(entry) = entries.next().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let path = folder.join(name);
            if name != "."
                && name != ".."
                && !self.known.contains_key(&path)
                && self.ignored.as_ref() != Some(&path)
            {
                strangers.push(path);
            }
        }
        Ok(strangers)
    }

    /// Removes what is new in `folder`, and puts back the real files that have been changed or removed there.
    fn sweep(&mut self, folder: &Path, touched: &mut Vec<PathBuf>) -> io::Result<()> {
        for path in self.strangers_in(folder)? {
            let real = Path::new("/").join(&path);
            if !self.is_overlay
                || real.symlink_metadata().is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
            {
                rustix::fs::unlinkat(&self.shown, &path, AtFlags::empty())
                    .or_else(|_| remove(&within(&self.shown, &path)))?;
                continue;
            }
            let (original, upper) = (self.read(&real)?, within(&self.upper, &path));
            match &original {
                Original::File(_, bytes) => self.write(&path, bytes, false)?,
                // A folder that has been removed and made again hides all that the real one holds.
                Original::Folder(_)
                    if upper.symlink_metadata()?.is_dir()
                        && rustix::fs::lgetxattr(&upper, "user.overlay.opaque", &mut [0; 1][..]).is_err() =>
                {
                    self.sweep(&path, touched)?
                }
                _ => return Err(unsupported()),
            }
            self.known.insert(path.clone(), Known { original, state: None, is_burden: true });
            touched.push(path);
        }
        Ok(())
    }

    /// What is at `path` now, as something to put back.
    fn read(&mut self, path: &Path) -> io::Result<Original> {
        let status = path.symlink_metadata()?;
        if status.is_dir() {
            return Ok(Original::Folder(status));
        }
        if !status.is_file() || status.len() > (MOST_KEPT - self.kept_bytes) as u64 {
            return Err(unsupported());
        }
        let mut bytes = Vec::new();
        self.kept_bytes += File::open(path)?.take(status.len()).read_to_end(&mut bytes)?;
        Ok(Original::File(status, bytes))
    }

    /// Makes `path` a file of these `bytes`. The same file is used again if it `is_in_place`, since the program may have
    /// held it open from its start.
    fn write(&self, path: &Path, bytes: &[u8], is_in_place: bool) -> io::Result<()> {
        let open = |flags| {
            let flags = flags | OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            rustix::fs::openat(&self.shown, path, flags, Mode::RUSR | Mode::WUSR).map(File::from)
        };
        let mut file = match is_in_place.then(|| open(OFlags::empty())) {
            Some(Ok(file)) => file,
            _ => {
                remove(&within(&self.shown, path)).ok();
                open(OFlags::CREATE | OFlags::EXCL)?
            }
        };
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)
    }

    /// Gives the known entry at `path` its mode, owner and time back, and notes its state.
    fn stamp(&mut self, path: &Path) -> io::Result<()> {
        if let Original::Folder(status) | Original::File(status, _) = &self.known[path].original {
            let past = SystemTime::now() - COARSEST_TICK;
            let since =
                status.modified()?.min(past).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let last_modification = Timespec::try_from(since).map_err(|_| unsupported())?;
            let times = Timestamps { last_access: Timespec::default(), last_modification };
            rustix::fs::utimensat(&self.shown, path, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            let now = rustix::fs::statat(&self.upper, path, AtFlags::SYMLINK_NOFOLLOW)?;
            if (now.st_uid, now.st_gid, now.st_mode) == (status.uid(), status.gid(), status.mode()) {
                self.known.entry(path.into()).and_modify(|known| known.state = Some(State::of(&now)));
                return Ok(());
            }
            let (user, group) = (Uid::from_raw(status.uid()), Gid::from_raw(status.gid()));
            // An ordinary user cannot give a file away. It then stays theirs.
            rustix::fs::chownat(&self.shown, path, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW).ok();
            rustix::fs::chmodat(&self.shown, path, Mode::from_raw_mode(status.mode()), AtFlags::empty())?;
        }
        let state = self.state_of(path);
        self.known.entry(path.into()).and_modify(|known| known.state = state);
        Ok(())
    }
}
