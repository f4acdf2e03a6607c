//! Which processes belong to a run.

use nix::unistd::{Pid, getsid};

/// No more generations than this are followed.
const DEEPEST_DESCENT: usize = 256;

fn parent_of(process: &Pid) -> Option<Pid> {
    let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok().map(Pid::from_raw)
}

/// Whether `process` is in the session of `leader`, or descends from it. A run may start sessions of its own.
pub(crate) fn belongs_to(process: Pid, leader: Pid) -> bool {
    process.as_raw() > 1
        && (getsid(Some(process)) == Ok(leader)
            || std::iter::successors(Some(process), parent_of).take(DEEPEST_DESCENT).any(|it| it == leader))
}
