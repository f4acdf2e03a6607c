//! Judging a call that changes a file: whether it stays within the run's own places.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustix::fs::{Access, Mode, OFlags, ResolveFlags};

use super::calls::{Change, Links, Operand};
use super::monitor::Verdict;
use super::users::UserNamespace;
use super::{DEVICES, Refusal};

/// A system call that waits for the monitor's answer.
pub(super) struct Call {
    pub(super) thread: Pid,
    pub(super) arguments: [u64; 6],
}

/// What an operand names.
pub(super) enum Named {
    /// A file by this absolute path, whose links are not yet followed.
    Path(PathBuf),
    /// The file of an open descriptor, which has this path unless it is a pipe, a socket or a file in memory.
    Open(Option<PathBuf>),
}

impl Call {
    /// Fills as much of `buffer` as can be read at the address in the argument `index`.
    pub(super) fn read<'b>(&self, index: usize, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
        const PAGE: usize = 4096;
        // The kernel transfers each part whole or not at all, so the second starts at a page.
        let base = self.arguments[index] as usize;
        let first = buffer.len().min(PAGE - base % PAGE);
        let parts = [
            RemoteIoVec { base, len: first },
            RemoteIoVec { base: base.checked_add(first)?, len: buffer.len() - first },
        ];
        let len = process_vm_readv(self.thread, &mut [IoSliceMut::new(buffer)], &parts).ok()?;
        Some(&buffer[..len])
    }

    /// The path behind `descriptor`, or of the current folder for `AT_FDCWD`.
    fn path_of(&self, descriptor: i32) -> Option<Option<PathBuf>> {
        let link = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
        let link = PathBuf::from(format!("/proc/{}/{link}", self.thread));
        let path = fs::read_link(&link).ok()?;
        Some((path.is_absolute() && link.metadata().ok()?.nlink() > 0).then_some(path))
    }

    /// `name`, taken from the caller's current folder.
    pub(super) fn absolute(&self, name: &Path) -> Option<PathBuf> {
        Some(if name.is_absolute() { name.into() } else { self.path_of(libc::AT_FDCWD)??.join(name) })
    }

    /// What `operand` names, or `None` if that cannot be told.
    pub(super) fn named(&self, Operand { descriptor, name }: Operand) -> Option<Named> {
        let descriptor = descriptor.map_or(libc::AT_FDCWD, |index| self.arguments[index] as i32);
        let mut buffer = [0; libc::PATH_MAX as usize];
        let name = match name.filter(|&index| self.arguments[index] != 0) {
            Some(index) => {
                std::ffi::CStr::from_bytes_until_nul(self.read(index, &mut buffer)?).ok()?.to_bytes()
            }
            None => &[],
        };
        let name = Path::new(OsStr::from_bytes(name));
        if name.as_os_str().is_empty() {
            return self.path_of(descriptor).filter(|_| descriptor != libc::AT_FDCWD).map(Named::Open);
        }
        // These names mean something else to the monitor than to the caller.
        let stream = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|it| name == Path::new(it));
        let number = |folder: &str| name.strip_prefix(folder).ok()?.to_str()?.parse().ok();
        if let Some(own) = stream.map(|it| it as i32).or(number("/dev/fd")).or(number("/proc/self/fd")) {
            return self.path_of(own).map(Named::Open);
        }
        Some(Named::Path(if name.is_absolute() {
            name.into()
        } else {
            self.path_of(descriptor)??.join(name)
        }))
    }
}

/// A file as the program sees it.
pub(super) struct Found {
    /// The canonical path.
    pub(super) path: PathBuf,
    /// `None` if only its folder exists.
    status: Option<Metadata>,
}

impl Found {
    pub(super) fn exists(&self) -> bool {
        self.status.is_some()
    }
}

/// The places in which a program's writes succeed.
pub(super) struct Territory {
    /// The program's `/`.
    pub(super) root: OwnedFd,
    /// The paths beneath which writes are real.
    pub(super) real: Vec<PathBuf>,
    /// The folders that have an overlay.
    pub(super) overlaid: Vec<PathBuf>,
}

impl Territory {
    fn open(&self, path: &Path, follows: bool) -> Result<(PathBuf, Metadata), Errno> {
        let flags = OFlags::PATH | OFlags::CLOEXEC | if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        let opened = rustix::fs::openat2(&self.root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT);
        let file = File::from(opened.map_err(|errno| Errno::from_raw(errno.raw_os_error()))?);
        let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
        path.and_then(|path| Ok((path, file.metadata()?))).map_err(|_| Errno::EIO)
    }

    pub(super) fn find(&self, path: &Path, follows: bool) -> Result<Found, Errno> {
        match (self.open(path, follows), path.parent().zip(path.file_name())) {
            (Err(Errno::ENOENT), Some((folder, name))) => {
                Ok(Found { path: self.open(folder, true)?.0.join(name), status: None })
            }
            (opened, _) => opened.map(|(path, status)| Found { path, status: Some(status) }),
        }
    }

    /// The innermost of the real and overlaid places that holds `path`, and whether it is a real one.
    fn place_of(&self, path: &Path) -> Option<(&Path, bool)> {
        let holds = |place: &&PathBuf| path.starts_with(place);
        let real = self.real.iter().filter(holds).max().map(|place| (place.as_path(), true));
        real.or(self.overlaid.iter().find(holds).map(|place| (place.as_path(), false)))
    }

    /// Whether the kernel lets the program change the file or folder at `path`.
    fn admits(&self, path: &Path) -> bool {
        let Some((root, is_real)) = self.place_of(path) else { return false };
        let can_copy_all = |users: &UserNamespace| {
            let can_copy =
                |path: &Path| self.open(path, false).is_ok_and(|(_, status)| users.can_copy(&status));
            users.has_all_ids || path.ancestors().take_while(|&path| path != root).all(can_copy)
        };
        is_real || UserNamespace::shared().is_ok_and(can_copy_all)
    }

    /// The verdict on changing `file`, or the entry for it in its folder. A write that would fail by hand is no refusal.
    pub(super) fn judge_write(&self, file: &Path, changes_folder: bool) -> Verdict {
        let changed = file.parent().filter(|_| changes_folder).unwrap_or(file);
        if self.admits(changed) {
            return Verdict::Allow;
        }
        match rustix::fs::access(changed, Access::WRITE_OK) {
            Ok(()) => Verdict::Refuse(Refusal::of_write(file, changes_folder), Errno::EROFS),
            Err(errno) => Verdict::Fail(Errno::from_raw(errno.raw_os_error())),
        }
    }

    /// Whether `path` lies under an overlay, and is one of several names of a real file.
    fn is_hard_link(&self, path: &Path) -> bool {
        matches!(self.place_of(path), Some((_, false)))
            && path.symlink_metadata().is_ok_and(|real| real.is_file() && real.nlink() > 1)
    }

    /// The verdict on moving or linking `from` to the name `to`.
    fn judge_move(&self, from: &Found, to: &Found, is_rename: bool) -> Verdict {
        let leaving = self.judge_write(&from.path, is_rename);
        let verdict = if leaving == Verdict::Allow { self.judge_write(&to.path, true) } else { leaving };
        if verdict != Verdict::Allow || self.overlaid.is_empty() {
            return verdict;
        }
        // Each place of a view is a mount of its own, and an overlay cannot move a folder of its lower layer.
        let [one, other] = [from, to].map(|file| self.place_of(&file.path));
        let device = |place: Option<(&Path, bool)>| Some(place?.0.metadata().ok()?.dev());
        let is_lower_folder =
            one.is_some_and(|(_, is_real)| !is_real) && from.path.is_dir() && !from.path.is_symlink();
        if (one != other || is_lower_folder) && device(one) == device(other) {
            let common = from.path.ancestors().skip(1).find(|folder| to.path.starts_with(folder));
            let remedy = common.unwrap_or(Path::new("/")).into();
            return Verdict::Refuse(Refusal::Write { path: to.path.clone(), remedy }, Errno::EXDEV);
        }
        Verdict::Allow
    }

    /// The verdict on `call`, which makes this `change` to its `operand`. The kernel has the last word on every change
    /// but those to a file's status and length, which Landlock may leave open.
    pub(super) fn judge(&self, call: &Call, operand: Operand, change: Change) -> Verdict {
        let flags = |index: usize| call.arguments[index] as i32;
        let opening = match change {
            Change::Open(index) => index.map_or(libc::O_CREAT | libc::O_WRONLY, flags),
            _ => 0,
        };
        let is_left_open = matches!(change, Change::Status(_) | Change::Truncate)
            || opening & libc::O_TRUNC != 0 && opening & libc::O_ACCMODE == libc::O_RDONLY;
        let follows = match change {
            Change::Open(_) => opening & (libc::O_NOFOLLOW | libc::O_EXCL) == 0,
            Change::Truncate | Change::Status(Links::Followed) => true,
            Change::Status(Links::ByFlags(index)) => flags(index) & libc::AT_SYMLINK_NOFOLLOW == 0,
            _ => false,
        };
        let found = match call.named(operand) {
            Some(Named::Path(path)) => self.find(&path, follows),
            Some(Named::Open(Some(path))) if is_left_open => self.find(&path, false),
            None if is_left_open => Err(Errno::EPERM),
            _ => return Verdict::Allow,
        };
        let file = match found {
            Ok(file) => file,
            Err(errno) => return if is_left_open { Verdict::Fail(errno) } else { Verdict::Allow },
        };
        let is_device = DEVICES.iter().any(|device| file.path == Path::new(device));
        match (change, &file.status) {
            (Change::Open(_), _) if opening & libc::O_CREAT != 0 && file.status.is_none() => {
                self.judge_write(&file.path, true)
            }
            (Change::Create, None) => self.judge_write(&file.path, true),
            (_, None) => Verdict::Fail(Errno::ENOENT),
            (Change::Create, _) => Verdict::Allow,
            (Change::Open(_), _)
                if is_device || opening & libc::O_EXCL != 0 && opening & libc::O_CREAT != 0 =>
            {
                Verdict::Allow
            }
            // A program that copies a file's mode to its output does so to `/dev/null` too.
            (Change::Status(_), _) if is_device => Verdict::Skip,
            (Change::Open(_), Some(status)) if status.is_dir() => match self.judge_write(&file.path, false) {
                _ if opening & libc::O_TMPFILE != libc::O_TMPFILE => Verdict::Fail(Errno::EISDIR),
                Verdict::Refuse(..) => Verdict::Anonymous,
                verdict => verdict,
            },
            (Change::Open(_) | Change::Truncate | Change::Status(_), _) => {
                match self.judge_write(&file.path, false) {
                    Verdict::Allow if self.is_hard_link(&file.path) => Verdict::Split(file.path),
                    verdict => verdict,
                }
            }
            (Change::Remove, _) => self.judge_write(&file.path, true),
            (Change::Rename(to) | Change::Link(to), _) => match call.named(to) {
                Some(Named::Path(to)) => self.find(&to, false).map_or(Verdict::Allow, |to| {
                    self.judge_move(&file, &to, matches!(change, Change::Rename(_)))
                }),
                _ => Verdict::Allow,
            },
        }
    }
}
