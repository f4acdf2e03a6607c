//! Keeping a worker and its target on one free core, so that each hand-over between them stays there.

use std::fs::{self, File};

use nix::fcntl::{Flock, FlockArg};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// A core that no other fuzzer uses for as long as this lives.
pub struct Core {
    /// The core's number.
    pub number: usize,
    /// A lock on the core's folder in `/sys`, by which Brink's processes agree without leaving a file anywhere.
    _claim: Flock<File>,
    /// The cores that the current thread had, if it has been bound to this one.
    before: Option<CpuSet>,
}

const THIS_THREAD: Pid = Pid::from_raw(0);

fn only(core: usize) -> CpuSet {
    let mut only = CpuSet::new();
    only.set(core).ok();
    only
}

impl Core {
    /// A core that no other fuzzer is bound to, if there is one.
    pub fn reserve() -> Option<Core> {
        let (allowed, taken) = (sched_getaffinity(THIS_THREAD).ok()?, bound_cores());
        let mut free =
            (0..CpuSet::count()).filter(|core| allowed.is_set(*core) == Ok(true) && !taken.contains(core));
        free.find_map(|number| {
            let folder = File::open(format!("/sys/devices/system/cpu/cpu{number}")).ok()?;
            Some(Core {
                number,
                _claim: Flock::lock(folder, FlockArg::LockExclusiveNonblock).ok()?,
                before: None,
            })
        })
    }

    /// Reserves a core, and binds the current thread to it. The processes that the thread starts inherit that.
    pub fn claim() -> Option<Core> {
        let mut core = Core::reserve()?;
        core.before = sched_getaffinity(THIS_THREAD).ok();
        sched_setaffinity(THIS_THREAD, &only(core.number)).ok().map(|()| core)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        self.before.inspect(|before| _ = sched_setaffinity(THIS_THREAD, before));
    }
}

/// Binds the current thread, and all the processes that descend from it, to the core `number`.
pub fn bind_family(number: usize) {
    let mut open = vec![nix::unistd::gettid()];
    while let Some(member) = open.pop() {
        sched_setaffinity(member, &only(number)).ok();
        let children =
            fs::read_to_string(format!("/proc/{member}/task/{member}/children")).unwrap_or_default();
        open.extend(children.split_whitespace().filter_map(|child| child.parse().ok()).map(Pid::from_raw));
    }
}

/// The cores to which some process is bound alone, as AFL++ binds its own. Kernel threads do not count.
fn bound_cores() -> Vec<usize> {
    let statuses = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path().join("status")).ok());
    let only_core = |status: String| {
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?.trim().parse().ok()
    };
    statuses.filter(|status| status.contains("VmSize:")).filter_map(only_core).collect()
}
