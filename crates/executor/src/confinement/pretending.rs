//! Having refused calls seem to succeed, and noting when the run could tell that they have not.
//!
//! A file that the run may not write becomes one in memory. A socket gets a peer that takes all that is sent. What a real
//! peer or device would have answered cannot be made up, so a run that asks for it has seen through the pretence.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use rustix::fs::{MemfdFlags, Mode, OFlags};

use super::calls::{Change, Effect, Operand, Reading};
use super::files::{Call, Named};

/// The most paths and sockets that one run has been deceived about. Beyond that the pretence is not to be trusted.
const MOST_PRETENDED: usize = 256;
/// The longest real file that is copied to memory.
const LONGEST_COPY: u64 = 1 << 26;

/// What a call that seems to succeed gives.
pub(super) enum Success {
    Value(i64),
    /// A new descriptor.
    Descriptor(OwnedFd),
    /// This socket takes the place of the one that the call is about, and the call gives the value.
    Socket(OwnedFd, i64),
}

/// What one run has been led to believe.
#[derive(Clone, Default)]
pub(crate) struct Pretended {
    /// The paths that it believes it has changed.
    paths: Vec<PathBuf>,
    /// Those of them that are files in memory.
    files: BTreeMap<PathBuf, Arc<File>>,
    /// Both ends of each socket that it was given. One byte waits in its own end, until it reads.
    sockets: Vec<Arc<[UnixStream; 2]>>,
    /// The real files with several names that it has changed under one. An overlay shows the old file under the others.
    pub(super) split: Vec<PathBuf>,
    is_exposed: bool,
}

/// An empty file in memory.
pub(super) fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("refused", MemfdFlags::CLOEXEC)?.into())
}

/// Another descriptor of `file` with an offset of its own, as `open` with these `flags` gives it.
fn reopen(file: &File, flags: u64) -> io::Result<Success> {
    let kept = OFlags::from_bits_retain(flags as u32) & (OFlags::RWMODE | OFlags::APPEND | OFlags::TRUNC);
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(Success::Descriptor(rustix::fs::open(path, kept | OFlags::CLOEXEC, Mode::empty())?))
}

fn path_of(call: &Call, operand: Operand) -> Option<PathBuf> {
    match call.named(operand)? {
        Named::Path(path) => Some(path),
        Named::Open(_) => None,
    }
}

fn identity(path: &Path) -> Option<[u64; 2]> {
    path.metadata().ok().map(|status| [status.dev(), status.ino()])
}

fn beyond_pretence<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Pretended {
    /// Whether the run may have gone otherwise if the refused calls had really succeeded.
    pub(crate) fn is_seen_through(&self) -> bool {
        self.is_exposed || self.sockets.iter().any(|ends| rustix::io::ioctl_fionread(&ends[0]) != Ok(1))
    }

    /// What `call` is to give, or `None` if its verdict stands.
    pub(super) fn answer(&mut self, call: &Call, effect: Effect, is_refused: bool) -> Option<Success> {
        let answer = match effect {
            _ if self.paths.len() + self.sockets.len() >= MOST_PRETENDED => beyond_pretence(),
            Effect::Reads(operand, reading) => self.read(call, &path_of(call, operand)?, reading),
            Effect::Changes(operand, change) => self.change(call, operand, change, is_refused),
            _ if !is_refused => Ok(None),
            Effect::MakesSocket => self.socket().map(|socket| Some(Success::Descriptor(socket))),
            Effect::Binds | Effect::Connects => self.socket().map(|socket| Some(Success::Socket(socket, 0))),
            Effect::SendsTo => self.socket().map(|it| Some(Success::Socket(it, call.arguments[2] as i64))),
            Effect::Signals { .. } | Effect::Steers(_) | Effect::Renices(_) => Ok(Some(Success::Value(0))),
            Effect::Listens | Effect::UsesNetwork | Effect::Shares(_) | Effect::IsMissing => {
                beyond_pretence()
            }
        };
        self.is_exposed |= answer.is_err();
        answer.unwrap_or_default()
    }

    fn involves(&self, path: &Path) -> bool {
        self.paths.iter().any(|earlier| path.starts_with(earlier))
    }

    fn socket(&mut self) -> io::Result<OwnedFd> {
        let (given, mut peer) = UnixStream::pair()?;
        peer.write_all(&[0])?;
        peer.shutdown(Shutdown::Write)?;
        self.sockets.push(Arc::new([given.try_clone()?, peer]));
        Ok(given.into())
    }

    fn read(&self, call: &Call, path: &Path, reading: Reading) -> io::Result<Option<Success>> {
        let is_other_name = |changed: &PathBuf| {
            identity(changed) == identity(path) && path.canonicalize().is_ok_and(|path| path != *changed)
        };
        let is_copied = |copied: &PathBuf| identity(copied).is_some_and(|it| Some(it) == identity(path));
        match (self.files.get(path), reading) {
            (Some(file), Reading::Open) => reopen(file, libc::O_RDONLY as u64).map(Some),
            (Some(_), Reading::Access) => Ok(Some(Success::Value(0))),
            (Some(file), Reading::Status(index)) => {
                let status = nix::sys::stat::fstat(&**file)?;
                // SAFETY: the kernel has filled in the whole structure, which has no implicit padding.
                let bytes: [u8; size_of::<libc::stat>()] = unsafe { std::mem::transmute(status) };
                let place = RemoteIoVec { base: call.arguments[index] as usize, len: bytes.len() };
                process_vm_writev(call.thread, &[IoSlice::new(&bytes)], &[place])?;
                Ok(Some(Success::Value(0)))
            }
            _ if self.involves(path) || self.files.keys().any(is_copied) => beyond_pretence(),
            _ if self.split.iter().any(is_other_name) => beyond_pretence(),
            _ => Ok(None),
        }
    }

    fn change(
        &mut self,
        call: &Call,
        operand: Operand,
        change: Change,
        is_refused: bool,
    ) -> io::Result<Option<Success>> {
        let (from, to) = match change {
            Change::Rename(to) | Change::Link(to) => (path_of(call, operand), path_of(call, to)),
            _ => (path_of(call, operand), None),
        };
        let was_changed = from.iter().chain(&to).any(|path| self.involves(path));
        if !is_refused && !was_changed {
            return Ok(None);
        }
        for path in from.iter().chain(&to) {
            if !self.paths.contains(path) {
                self.paths.push(path.clone());
            }
        }
        match (change, from) {
            (Change::Open(index), Some(path)) => {
                let flags = index.map_or((libc::O_WRONLY | libc::O_TRUNC) as u64, |at| call.arguments[at]);
                if !self.files.contains_key(&path) {
                    let mut file = anonymous_file()?;
                    match path.metadata() {
                        Ok(real) if !real.is_file() => return beyond_pretence(),
                        Ok(_) if was_changed || flags & libc::O_TRUNC as u64 != 0 => {}
                        Ok(real) if real.len() > LONGEST_COPY => return beyond_pretence(),
                        Ok(_) => drop(io::copy(&mut File::open(&path)?.take(LONGEST_COPY), &mut file)?),
                        Err(_) => {}
                    }
                    self.files.insert(path.clone(), Arc::new(file));
                }
                return reopen(&self.files[&path], flags).map(Some);
            }
            (Change::Rename(_) | Change::Remove | Change::Truncate, Some(path)) => {
                let file = self.files.remove(&path);
                self.files.extend(to.zip(file));
            }
            _ => {}
        }
        Ok(Some(Success::Value(0)))
    }
}
