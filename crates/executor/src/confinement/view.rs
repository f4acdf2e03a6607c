//! A mount namespace in which every file is at its real path, and no write reaches it.
//!
//! ```text
//! the real mounts, read-only and without devices
//!   └─ an overlay on each chosen folder, whose upper layer is  upper/FOLDER  on a private tmpfs
//!        └─ the real scratch folders, writable paths and harmless devices
//! ```
//!
//! The parent plans the view. The child builds it between `fork` and `exec`, where it may not allocate.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, setns, unshare};
use rustix::fs::{Access, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::DEVICES;
use super::overlays::Overlays;
use super::users::UserNamespace;

/// The most that a program can hold in its overlays at one time. A write beyond that finds the disk full.
const UPPER_OPTIONS: &CStr = c"size=2g,nr_inodes=256k,mode=700";

fn c_string(parts: &[&[u8]]) -> Result<CString> {
    Ok(CString::new(parts.concat())?)
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// A folder of the upper layer, which stands for a real one and looks like it.
struct Folder {
    path: CString,
    mode: Mode,
    owner: Option<(Uid, Gid)>,
    modified: Timespec,
}

impl Folder {
    fn like(real: &Path, users: &UserNamespace) -> Result<Folder> {
        let status = real.metadata()?;
        let mut mode = Mode::from_raw_mode(status.mode());
        // The user will own the copy, which must not allow more than the real folder does.
        if !users.can_copy(&status) {
            mode.insert(Mode::RWXU);
            mode.set(Mode::WUSR, rustix::fs::access(real, Access::WRITE_OK).is_ok());
        }
        Ok(Folder {
            path: c_string(&[b"upper", bytes(real)])?,
            mode,
            owner: users.has_all_ids.then(|| (Uid::from_raw(status.uid()), Gid::from_raw(status.gid()))),
            modified: Timespec { tv_sec: status.mtime(), tv_nsec: status.mtime_nsec() },
        })
    }

    fn dress(&self) -> io::Result<()> {
        // A folder whose owner this machine's own namespace lacks stays the user's.
        self.owner.inspect(|&(user, group)| _ = rustix::fs::chown(&*self.path, Some(user), Some(group)));
        rustix::fs::chmod(&*self.path, self.mode)?;
        let times = Timestamps { last_access: self.modified, last_modification: self.modified };
        Ok(rustix::fs::utimensat(CWD, &*self.path, &times, rustix::fs::AtFlags::empty())?)
    }
}

struct Overlay {
    place: CString,
    work: CString,
    options: CString,
}

/// A path that stays the real one.
struct Binding {
    path: CString,
    is_writable: bool,
    /// The copy of its mount, once the child has made that.
    tree: Option<OwnedFd>,
}

pub(super) struct View {
    users: BorrowedFd<'static>,
    /// An existing folder on which the tmpfs is mounted, until a binding covers it.
    stage: CString,
    /// Each comes after the one that it is in.
    folders: Vec<Folder>,
    overlays: Vec<Overlay>,
    bindings: Vec<Binding>,
    here: CString,
}

/// Sets the `attributes` of the mount at `path` and of all beneath it. An empty path stands for `from` itself.
fn restrict(from: BorrowedFd<'_>, path: &CStr, attributes: u64) -> io::Result<()> {
    let request = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_RECURSIVE | libc::AT_EMPTY_PATH;
    // SAFETY: the kernel reads the path, and a request of the stated size.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            from.as_raw_fd(),
            path.as_ptr(),
            flags,
            &request,
            size_of_val(&request),
        )
    };
    Ok(Errno::result(result).map(drop)?)
}

impl View {
    /// The view for a program in `here` that may really write beneath the paths in `real`. `stage` is one of those.
    pub(super) fn plan(
        chosen: &Overlays,
        real: &[std::path::PathBuf],
        stage: &Path,
        here: &Path,
    ) -> Result<View> {
        let users = UserNamespace::shared()?;
        // An overlay cannot copy a folder of another user or group, so those that lead to an anchor are made now.
        let needs_copy = |folder: &&Path| {
            chosen.roots.iter().any(|root| folder.starts_with(root))
                && folder.metadata().is_ok_and(|status| !users.can_copy(&status))
        };
        let foreign = chosen.anchors.iter().filter_map(|anchor| anchor.ancestors().find(needs_copy));
        let ends = chosen.roots.iter().map(|root| root.as_path()).chain(foreign);
        let folders = BTreeSet::from_iter(ends.flat_map(Path::ancestors).chain([Path::new("/")]));
        let overlay = |(index, root): (usize, &std::path::PathBuf)| {
            let escape = |&byte: &u8| b",:\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
            let (path, work) = (Vec::from_iter(bytes(root).iter().flat_map(escape)), format!("work-{index}"));
            let options =
                [b"userxattr,workdir=", work.as_bytes(), b",lowerdir=", &path, b",upperdir=upper", &path];
            Ok(Overlay {
                place: c_string(&[bytes(root)])?,
                options: c_string(&options)?,
                work: CString::new(work)?,
            })
        };
        let devices = DEVICES.iter().map(Path::new).filter(|path| path.exists()).map(|path| (path, false));
        let binding =
            |(path, is_writable)| Ok(Binding { path: c_string(&[bytes(path)])?, is_writable, tree: None });
        let paths = BTreeSet::from_iter(devices.chain(real.iter().map(|path| (path.as_path(), true))));
        Ok(View {
            users: users.file.as_fd(),
            stage: c_string(&[bytes(stage)])?,
            folders: folders.into_iter().map(|real| Folder::like(real, users)).collect::<Result<_>>()?,
            overlays: chosen.roots.iter().enumerate().map(overlay).collect::<Result<_>>()?,
            bindings: paths.into_iter().map(binding).collect::<Result<_>>()?,
            here: c_string(&[bytes(here)])?,
        })
    }

    /// Moves this process into the view. Gives the upper layer, and a bit for each overlay that could be mounted. Some
    /// file systems bear none, and stay read-only.
    pub(super) fn enter(&mut self) -> io::Result<(OwnedFd, u32)> {
        setns(self.users, CloneFlags::CLONE_NEWUSER)?;
        unshare(CloneFlags::CLONE_NEWNS)?;
        // A mount that the machine makes later must not appear here, where it would be writable.
        rustix::mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        for Binding { path, is_writable, tree } in &mut self.bindings {
            let flags = OpenTreeFlags::OPEN_TREE_CLONE
                | OpenTreeFlags::OPEN_TREE_CLOEXEC
                | OpenTreeFlags::AT_RECURSIVE;
            let tree = tree.insert(rustix::mount::open_tree(CWD, &**path, flags)?);
            if !*is_writable {
                restrict(tree.as_fd(), c"", libc::MOUNT_ATTR_RDONLY)?;
            }
        }
        restrict(CWD, c"/", libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV)?;

        rustix::mount::mount(c"tmpfs", &*self.stage, c"tmpfs", MountFlags::empty(), UPPER_OPTIONS)?;
        rustix::process::chdir(&*self.stage)?;
        self.folders.iter().try_for_each(|folder| rustix::fs::mkdir(&*folder.path, Mode::RWXU))?;
        self.folders.iter().try_for_each(Folder::dress)?;
        let upper = rustix::fs::open(c"upper", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let mut mounted = 0;
        for (index, Overlay { place, work, options }) in self.overlays.iter().enumerate() {
            rustix::fs::mkdir(&**work, Mode::RWXU)?;
            let result =
                rustix::mount::mount(c"overlay", &**place, c"overlay", MountFlags::NODEV, &**options);
            mounted |= u32::from(result.is_ok()) << index;
        }

        for Binding { path, tree, .. } in &self.bindings {
            let tree = tree.as_ref().ok_or(io::ErrorKind::NotFound)?;
            rustix::mount::move_mount(tree, c"", CWD, &**path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        }
        rustix::process::chdir(&*self.here)?;
        reopen_null_streams()?;
        Ok((upper, mounted))
    }
}

/// A stream that the parent has opened on `/dev/null` lies on the real mount, where `fchmod` would change the device.
fn reopen_null_streams() -> io::Result<()> {
    let null = rustix::fs::open(c"/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    let device = rustix::fs::fstat(&null)?.st_rdev;
    for stream in [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()] {
        if rustix::fs::fstat(stream).is_ok_and(|status| status.st_rdev == device) {
            // SAFETY: no memory is involved.
            Errno::result(unsafe { libc::dup2(null.as_raw_fd(), stream.as_raw_fd()) })?;
        }
    }
    Ok(())
}
