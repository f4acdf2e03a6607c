//! Judging a call that gives a socket an address. A run may use the local sockets that it has made itself, and no other.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;

use super::Refusal;
use super::files::{Call, Territory};
use super::monitor::Verdict;

/// The C library asks the services in these folders for users and hosts, and reads the files in `/etc` if none answers.
const OPTIONAL_SERVICES: [&str; 3] = ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb"];

/// The refusal of a socket of this `family`.
pub(super) fn refusal(family: i32) -> Verdict {
    match family {
        libc::AF_UNIX | libc::AF_NETLINK => Verdict::Refuse(Refusal::Service, Errno::EACCES),
        _ => Verdict::Refuse(Refusal::Network, Errno::EACCES),
    }
}

/// The path in the address at the argument `index`, or else the verdict on an address that has none.
fn path_at(call: &Call, index: usize) -> Result<PathBuf, Verdict> {
    let mut address = [0; size_of::<libc::sockaddr_un>()];
    let len = address.len().min(call.arguments[index + 1] as u32 as usize);
    call.read(index, &mut address[..len]);
    let family = i32::from(u16::from_ne_bytes([address[0], address[1]]));
    let name = address[2..].split(|&byte| byte == 0).next().unwrap_or_default();
    let is_path = family == libc::AF_UNIX && !name.is_empty();
    let path = is_path.then(|| call.absolute(Path::new(OsStr::from_bytes(name)))).flatten();
    path.ok_or_else(|| refusal(family))
}

/// The inode of the socket that `call` is about.
fn inode_of(call: &Call) -> Option<u64> {
    let link = format!("/proc/{}/fd/{}", call.thread, call.arguments[0] as i32);
    Some(std::fs::metadata(link).ok()?.ino())
}

/// The sockets that a run has bound, each by its inode and its canonical path.
#[derive(Clone, Default)]
pub(super) struct OwnSockets(Vec<(u64, PathBuf)>);

impl OwnSockets {
    pub(super) fn judge_bind(&mut self, call: &Call, territory: &Territory) -> Verdict {
        let file = match path_at(call, 1).map(|path| territory.find(&path, false)) {
            Ok(Ok(file)) if file.exists() => return Verdict::Fail(Errno::EADDRINUSE),
            Ok(Ok(file)) => file,
            Ok(Err(errno)) => return Verdict::Fail(errno),
            Err(verdict) => return verdict,
        };
        let verdict = territory.judge_write(&file.path, true);
        if let (Verdict::Allow, Some(inode)) = (&verdict, inode_of(call)) {
            self.0.push((inode, file.path));
        }
        verdict
    }

    pub(super) fn judge_listen(&self, call: &Call) -> Verdict {
        match inode_of(call) {
            Some(inode) if self.0.iter().any(|(own, _)| *own == inode) => Verdict::Allow,
            _ => refusal(libc::AF_INET),
        }
    }

    /// The verdict on connecting or sending to the address at the argument `index`.
    pub(super) fn judge_reach(&self, call: &Call, index: usize, territory: &Territory) -> Verdict {
        let is_optional = |path: &Path| OPTIONAL_SERVICES.iter().any(|folder| path.starts_with(folder));
        match path_at(call, index).map(|path| territory.find(&path, true)) {
            Ok(Ok(file)) if !file.exists() => Verdict::Fail(Errno::ENOENT),
            Ok(Ok(file)) if self.0.iter().any(|(_, own)| *own == file.path) => Verdict::Allow,
            Ok(Ok(file)) if is_optional(&file.path) => Verdict::Fail(Errno::ECONNREFUSED),
            Ok(Ok(_)) => refusal(libc::AF_UNIX),
            Ok(Err(errno)) => Verdict::Fail(errno),
            Err(verdict) => verdict,
        }
    }
}
