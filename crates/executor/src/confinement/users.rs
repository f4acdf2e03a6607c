//! The user namespace that all confined programs of this process share.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};
use rustix::process::{getegid, geteuid};

/// A user namespace in which each id stands for itself.
pub(super) struct UserNamespace {
    pub(super) file: File,
    /// It has every user and group, as only root can arrange. Otherwise it has the user's own two ids.
    pub(super) has_all_ids: bool,
}

impl UserNamespace {
    /// The namespace, which is made at the first call.
    pub(super) fn shared() -> Result<&'static UserNamespace> {
        static SHARED: OnceLock<io::Result<UserNamespace>> = OnceLock::new();
        SHARED.get_or_init(UserNamespace::new).as_ref().map_err(|error| anyhow!("{error}"))
    }

    /// Whether an overlay can copy a file of this `status`, as it must before the first change to it or beneath it.
    pub(super) fn can_copy(&self, status: &Metadata) -> bool {
        self.has_all_ids || (status.uid(), status.gid()) == (geteuid().as_raw(), getegid().as_raw())
    }

    fn new() -> io::Result<UserNamespace> {
        let (mut reader, mut writer) = io::pipe()?;
        let _starting = crate::session::STARTING.read();
        // SAFETY: the child makes only system calls, until it is killed.
        let child = match unsafe { fork() }? {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                let made = unshare(CloneFlags::CLONE_NEWUSER)
                    .and_then(|()| nix::sys::prctl::set_pdeathsig(Signal::SIGKILL));
                if writer.write_all(&[made.err().map_or(0, |errno| errno as u8)]).is_ok() {
                    nix::unistd::sleep(60);
                }
                // SAFETY: no memory is involved.
                unsafe { libc::_exit(0) }
            }
        };
        drop(writer);
        let mut errno = [0];
        let made = reader.read_exact(&mut errno).and_then(|()| match errno {
            [0] => UserNamespace::of(child),
            [errno] => Err(Errno::from_raw(errno.into()).into()),
        });
        kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None)).ok();
        made
    }

    /// Gives the fresh namespace of `child` its ids.
    fn of(child: Pid) -> io::Result<UserNamespace> {
        let path = |name: &str| format!("/proc/{child}/{name}");
        let map_all = |name: &str| {
            let same = |line: &str| {
                let columns = Vec::from_iter(line.split_whitespace());
                Some(format!("{0} {0} {1}\n", columns.first()?, columns.get(2)?))
            };
            let own = fs::read_to_string(format!("/proc/self/{name}"))?;
            fs::write(path(name), String::from_iter(own.lines().filter_map(same)))
        };
        let (has_users, has_groups) = (map_all("uid_map").is_ok(), map_all("gid_map").is_ok());
        if !has_users {
            fs::write(path("uid_map"), format!("{0} {0} 1", geteuid().as_raw()))?;
        }
        if !has_groups {
            fs::write(path("setgroups"), "deny")?;
            fs::write(path("gid_map"), format!("{0} {0} 1", getegid().as_raw()))?;
        }
        Ok(UserNamespace { file: File::open(path("ns/user"))?, has_all_ids: has_users && has_groups })
    }
}
