//! Undoing what a run has written to its overlays or its scratch folders.
//!
//! The upper layer of an overlay shows what has changed, but must not be changed behind the overlay's back. So changes
//! are found there, and undone through the program's view. A file that has been put back stays in the upper layer, and
//! is looked at after each later run. What cannot be put back cheaply is left to a new view.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Gid, Mode, OFlags, RawDir, SeekFrom, Stat, Timespec, Timestamps, Uid};
use rustix::io::Errno;

/// The most bytes of files that are kept in memory to put them back.
const MOST_KEPT: u64 = 1 << 26;
/// The most folders that are watched. Each takes three descriptors.
const MOST_FOLDERS: usize = 64;
/// A new view costs about as much as this many looks at a file.
const LOOKS_PER_VIEW: u64 = 50_000;
/// Putting a file back costs about this many looks, and two more for each kilobyte.
const LOOKS_PER_COPY: u64 = 50;
/// The clock of a file's times may tick only this often. A time that is put back is at least this old, so that any
/// later change replaces it.
const COARSEST_TICK: Duration = Duration::from_secs(2);

/// All that any change to a file or folder alters some of.
#[derive(Clone, Copy, PartialEq)]
struct State {
    inode: u64,
    rights: (u32, u32, u32),
    len: i64,
    modified: (i64, u64),
    changed: (i64, u64),
}

impl From<Stat> for State {
    fn from(status: Stat) -> State {
        State {
            inode: status.st_ino,
            rights: (status.st_mode, status.st_uid, status.st_gid),
            len: status.st_size,
            modified: (status.st_mtime, status.st_mtime_nsec),
            changed: (status.st_ctime, status.st_ctime_nsec),
        }
    }
}

/// The handles of one folder. All that is done in it goes through these and one name, so no link that a run has made can
/// lead this process to a real file.
struct Handles {
    /// The folder that holds the changes.
    upper: OwnedFd,
    /// The same folder as the program sees it.
    shown: OwnedFd,
    /// The real folder that it lies over, if there is one.
    real: Option<OwnedFd>,
}

/// Something in a folder that stays from run to run.
enum Entry {
    Folder(Box<Folder>),
    File {
        original: Box<Metadata>,
        bytes: Vec<u8>,
        state: State,
    },
    /// Something that the program has made as it started, and that cannot be put back.
    Fixed(State),
    /// The input, which its owner puts back.
    Ignored,
}

struct Folder {
    handles: Handles,
    original: Metadata,
    state: State,
    /// Each entry, and whether a new view would be without it.
    entries: BTreeMap<OsString, (Entry, bool)>,
}

/// What a tree has used of its limits.
#[derive(Default)]
struct Usage {
    bytes: u64,
    folders: usize,
    /// The looks that have gone to entries which a new view would be without, and which no run had changed.
    wasted_looks: u64,
}

/// Trees of folders whose changes vanish.
#[derive(Default)]
pub(crate) struct Undo {
    roots: Vec<Folder>,
    usage: Usage,
    /// Something that the program has made as it started could not be kept.
    is_incomplete: bool,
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

/// A path by which this process reaches `name` in `folder`.
fn within(folder: &OwnedFd, name: &OsStr) -> PathBuf {
    Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name)
}

fn open_folder(parent: impl AsFd, name: impl AsRef<OsStr>, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name.as_ref(), flags, Mode::empty())?)
}

/// Fails unless the change at hand `can` be undone here.
fn require(can: bool) -> io::Result<()> {
    if can { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// Gives the open `file` the owner, mode and time of `original`.
fn dress(file: &impl AsFd, original: &Metadata) -> io::Result<()> {
    let (user, group) = (Uid::from_raw(original.uid()), Gid::from_raw(original.gid()));
    // An ordinary user cannot give a file away. It then stays theirs.
    rustix::fs::fchown(file, Some(user), Some(group)).ok();
    rustix::fs::fchmod(file, Mode::from_raw_mode(original.mode()))?;
    backdate(file, original)
}

/// Gives the open `file` the time of `original`, and marks it as never read.
fn backdate(file: &impl AsFd, original: &Metadata) -> io::Result<()> {
    let time = original.modified()?.min(SystemTime::now() - COARSEST_TICK);
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let last_modification = Timespec::try_from(since).unwrap_or_default();
    Ok(rustix::fs::futimens(file, &Timestamps { last_access: Timespec::default(), last_modification })?)
}

impl Handles {
    fn of_subfolder(&self, name: impl AsRef<OsStr>) -> io::Result<Handles> {
        let real = self.real.as_ref().map(|real| open_folder(real, &name, OFlags::PATH));
        Ok(Handles {
            upper: open_folder(&self.upper, &name, OFlags::RDONLY)?,
            shown: open_folder(&self.shown, &name, OFlags::RDONLY)?,
            real: real.and_then(Result::ok),
        })
    }

    fn status_of(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(rustix::fs::statat(&self.upper, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        match rustix::fs::unlinkat(&self.shown, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(_) => remove(&within(&self.shown, name)),
        }
    }

    /// Makes `name` a file of these `bytes` that looks like `original`, and gives its state. The same file is used again
    /// if it `is_in_place`, since the program may have held it open from its start.
    fn write(&self, name: &OsStr, original: &Metadata, bytes: &[u8], is_in_place: bool) -> io::Result<State> {
        let open = |flags| {
            let flags = flags | OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            rustix::fs::openat(&self.shown, name, flags, Mode::RUSR | Mode::WUSR).map(File::from)
        };
        let mut file = match is_in_place.then(|| open(OFlags::empty())) {
            Some(Ok(file)) => file,
            _ => self.remove(name).and_then(|()| Ok(open(OFlags::CREATE | OFlags::EXCL)?))?,
        };
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        dress(&file, original)?;
        self.status_of(name).map(State::from)
    }

    /// Makes `name` a copy of the regular file at `source`, which stays from now on.
    fn keep_file(
        &self,
        name: &OsStr,
        source: &Path,
        is_in_place: bool,
        usage: &mut Usage,
    ) -> io::Result<Entry> {
        let original = Box::new(source.symlink_metadata()?);
        require(original.is_file() && original.len() <= MOST_KEPT - usage.bytes)?;
        let mut bytes = Vec::new();
        usage.bytes += File::open(source)?.take(original.len()).read_to_end(&mut bytes)? as u64;
        Ok(Entry::File { state: self.write(name, &original, &bytes, is_in_place)?, original, bytes })
    }
}

impl Folder {
    /// The folder of `handles`, which is to look like `original`, or else as it does now.
    fn new(handles: Handles, original: Option<Metadata>, usage: &mut Usage) -> io::Result<Folder> {
        usage.folders += 1;
        require(usage.folders <= MOST_FOLDERS)?;
        let original = original.map_or_else(|| File::from(handles.upper.try_clone()?).metadata(), Ok)?;
        dress(&handles.shown, &original)?;
        let state = rustix::fs::fstat(&handles.upper)?.into();
        Ok(Folder { handles, original, state, entries: BTreeMap::new() })
    }

    /// The folder at `path`, which lies over no other.
    fn of_scratch(path: &Path, usage: &mut Usage) -> io::Result<Folder> {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        let shown = OwnedFd::from(File::open(path)?);
        Folder::new(Handles { upper: shown.try_clone()?, shown, real: None }, None, usage)
    }

    /// The names in the upper layer that are not among the entries.
    fn strangers(&self) -> io::Result<Vec<OsString>> {
        let (mut room, mut strangers) = ([std::mem::MaybeUninit::uninit(); 4096], Vec::new());
        rustix::fs::seek(&self.handles.upper, SeekFrom::Start(0))?;
        let mut listing = RawDir::new(&self.handles.upper, &mut room);
        while let Some(entry) = listing.next().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." && !self.entries.contains_key(name) {
                strangers.push(name.into());
            }
        }
        Ok(strangers)
    }

    /// Makes entries of all that the upper layer holds now. The file at the relative path `input` is left to its owner.
    fn keep_changes(&mut self, input: Option<&Path>, usage: &mut Usage) -> io::Result<()> {
        for name in self.strangers()? {
            let upper = within(&self.handles.upper, &name);
            let input = input.and_then(|path| path.strip_prefix(&name).ok());
            let entry = match self.handles.of_subfolder(&name) {
                _ if input == Some(Path::new("")) => Entry::Ignored,
                Ok(handles) => {
                    let mut folder = Box::new(Folder::new(handles, None, usage)?);
                    folder.keep_changes(input, usage)?;
                    Entry::Folder(folder)
                }
                Err(_) => (self.handles.keep_file(&name, &upper, true, usage))
                    .or_else(|_| self.handles.status_of(&name).map(|status| Entry::Fixed(status.into())))?,
            };
            self.entries.insert(name, (entry, false));
        }
        self.settle()
    }

    /// Notes the folder's present state as the one to compare with. On a tmpfs a folder's length tells of any new entry.
    /// Another file system has only a coarse time for that, but no overlay's upper layer lies on one.
    fn settle(&mut self) -> io::Result<()> {
        if self.handles.real.is_none() {
            backdate(&self.handles.shown, &self.original)?;
        }
        self.state = rustix::fs::fstat(&self.handles.upper)?.into();
        Ok(())
    }

    /// Undoes the changes in and beneath this folder. Gives whether there were any.
    fn undo(&mut self, usage: &mut Usage) -> io::Result<bool> {
        let state = State::from(rustix::fs::fstat(&self.handles.upper)?);
        let mut has_changed = state != self.state;
        if state.rights != self.state.rights {
            dress(&self.handles.shown, &self.original)?;
        }
        let (handles, mut has_changed_beneath) = (&self.handles, false);
        for (name, (entry, is_burden)) in &mut self.entries {
            let wasted_looks = match entry {
                Entry::Ignored => continue,
                Entry::Fixed(state) => require(*state == handles.status_of(name)?.into()).map(|()| 1)?,
                Entry::Folder(folder) => {
                    require(!has_changed || handles.status_of(name)?.st_ino == folder.state.inode)?;
                    u64::from(!folder.undo(usage)?)
                }
                Entry::File { original, bytes, state } => match handles.status_of(name).ok() {
                    Some(status) if *state == status.into() && status.st_atime == 0 => 1,
                    // A write through a mapping may alter no time but that of the last access.
                    status => {
                        let (now, before) = (status.map(State::from), *state);
                        let is_in_place = now.is_some_and(|now| now.inode == before.inode);
                        *state = handles.write(name, original, bytes, is_in_place)?;
                        has_changed |= !is_in_place;
                        if now == Some(before) { LOOKS_PER_COPY + bytes.len() as u64 / 512 } else { 0 }
                    }
                },
            };
            has_changed_beneath |= wasted_looks == 0;
            usage.wasted_looks += if *is_burden { wasted_looks } else { 0 };
        }
        if has_changed {
            self.sweep(usage)?;
        }
        Ok(has_changed || has_changed_beneath)
    }

    /// Removes what is new in this folder, and puts back the real files that have been changed or removed.
    fn sweep(&mut self, usage: &mut Usage) -> io::Result<()> {
        for name in self.strangers()? {
            let is_real = |real: &&OwnedFd| {
                rustix::fs::statat(real, &name, AtFlags::SYMLINK_NOFOLLOW).err() != Some(Errno::NOENT)
            };
            let Some(real) = self.handles.real.as_ref().filter(is_real).map(|real| within(real, &name))
            else {
                self.handles.remove(&name)?;
                continue;
            };
            let original = real.symlink_metadata()?;
            let entry = if original.is_dir() {
                let handles = self.handles.of_subfolder(&name)?;
                // A folder that has been removed and made again hides all that the real one holds.
                require(
                    rustix::fs::fgetxattr(&handles.upper, "user.overlay.opaque", &mut [0; 1][..]).is_err(),
                )?;
                let mut folder = Box::new(Folder::new(handles, Some(original), usage)?);
                folder.sweep(usage)?;
                Entry::Folder(folder)
            } else {
                self.handles.keep_file(&name, &real, false, usage)?
            };
            self.entries.insert(name, (entry, true));
        }
        self.settle()
    }
}

impl Undo {
    /// Keeps the scratch folder at `path` as it is now, but for the file at the relative path `input`.
    pub(crate) fn of_scene(path: &Path, input: Option<&Path>) -> io::Result<Undo> {
        let mut usage = Usage::default();
        let mut folder = Folder::of_scratch(path, &mut usage)?;
        let is_incomplete = folder.keep_changes(input, &mut usage).is_err();
        Ok(Undo { roots: vec![folder], usage, is_incomplete })
    }

    /// Adds the overlay on `root`, in the view whose `/` is `shown` and whose upper layer is `upper`.
    pub(super) fn add_overlay(&mut self, upper: &OwnedFd, shown: &OwnedFd, root: &Path) -> io::Result<()> {
        let path = Path::new(".").join(root.strip_prefix("/").unwrap_or(root));
        let handles = Handles {
            upper: open_folder(upper, &path, OFlags::RDONLY)?,
            shown: open_folder(shown, &path, OFlags::RDONLY)?,
            real: Some(open_folder(rustix::fs::CWD, root, OFlags::PATH)?),
        };
        self.roots.push(Folder::new(handles, None, &mut self.usage)?);
        Ok(())
    }

    /// Adds the scratch folder at `path`, and empties it of all but the name `ignored`.
    pub(super) fn add_scratch(&mut self, path: &Path, ignored: Option<&OsStr>) -> Result<()> {
        let mut add = || {
            let mut folder = Folder::of_scratch(path, &mut self.usage)?;
            folder.entries.extend(ignored.map(|name| (name.into(), (Entry::Ignored, false))));
            folder.sweep(&mut self.usage)?;
            self.roots.push(folder);
            io::Result::Ok(())
        };
        add().with_context(|| format!("cannot empty {}; set TMPDIR to a writable folder", path.display()))
    }

    /// Makes the present contents those that each run begins with.
    pub(super) fn keep_changes(&mut self) {
        self.is_incomplete =
            self.roots.iter_mut().any(|root| root.keep_changes(None, &mut self.usage).is_err());
    }

    /// Undoes the changes since the last time. Gives `false` if a new view must do that, or would be cheaper.
    pub(crate) fn undo(&mut self) -> bool {
        !self.is_incomplete
            && self.roots.iter_mut().all(|root| root.undo(&mut self.usage).is_ok())
            && self.usage.wasted_looks < LOOKS_PER_VIEW
    }
}
