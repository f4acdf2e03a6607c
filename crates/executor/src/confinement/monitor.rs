//! Answering the system calls that the filter holds. The thread that waits for a run does so meanwhile.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{Pid, getsid};

use super::calls::{self, Change, Effect, Operand};
use super::files::{Call, Named, Territory};
use super::{Refusal, Refusals, Scrutiny, belongs_to};

/// The most paths whose writes one run has been told have succeeded. Beyond that the pretence is not to be trusted.
const MOST_PRETENDED: usize = 1024;

/// The answer to a call.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The kernel carries it out.
    Allow,
    /// It does nothing, and succeeds.
    Skip,
    /// It fails as it would by hand.
    Fail(Errno),
    /// It would succeed by hand, and fails with this error.
    Refuse(Refusal, Errno),
}

/// What the monitor has seen since it was last asked.
#[derive(Clone, Default)]
pub(crate) struct Incidents {
    /// The first refusal that is not routine, or else the first.
    pub(crate) refusal: Option<Refusal>,
    /// Under [`Scrutiny::Pretence`], the run has looked for what it believes it has written, and has not found that.
    pub(crate) saw_through_pretence: bool,
    pretended: Vec<PathBuf>,
}

pub(crate) struct Monitor {
    /// `None` once all the filtered processes have ended.
    listener: Option<OwnedFd>,
    leader: Pid,
    territory: Territory,
    scrutiny: Scrutiny,
    refusals: Arc<Refusals>,
    pub(crate) incidents: Incidents,
}

impl Monitor {
    pub(super) fn new(
        listener: OwnedFd,
        leader: Pid,
        territory: Territory,
        scrutiny: Scrutiny,
        refusals: Arc<Refusals>,
    ) -> Monitor {
        // From Linux 6.6 on, this has the caller and the monitor hand one core back and forth.
        const SYNCHRONOUS_WAKE_UP: u64 = 1;
        // SAFETY: the request takes a number.
        unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNCHRONOUS_WAKE_UP)
        };
        Monitor {
            listener: Some(listener),
            leader,
            territory,
            scrutiny,
            refusals,
            incidents: Incidents::default(),
        }
    }

    /// What to poll for a waiting call.
    pub(crate) fn waiting(&self) -> Option<PollFd<'_>> {
        self.listener.as_ref().map(|listener| PollFd::new(listener.as_fd(), PollFlags::POLLIN))
    }

    /// Deals with the `events` that polling has given.
    pub(crate) fn attend(&mut self, events: PollFlags) {
        let Some(listener) = self.listener.take().filter(|_| events.contains(PollFlags::POLLIN)) else {
            return;
        };
        self.answer(listener.as_fd());
        self.listener = Some(listener);
    }

    fn answer(&mut self, listener: BorrowedFd<'_>) {
        // SAFETY: zeros are a valid request, which the kernel fills in. It fails if the caller has died meanwhile.
        let (request, result) = unsafe {
            let mut request: libc::seccomp_notif = std::mem::zeroed();
            let result = libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request);
            (request, result)
        };
        if result != 0 {
            return;
        }
        let call = Call { thread: Pid::from_raw(request.pid as i32), arguments: request.data.args };
        let effect = calls::effect_of(request.data.nr.into(), &call.arguments).unwrap_or(Effect::IsMissing);
        let mut verdict = self.judge(&call, effect);
        if let Verdict::Refuse(refusal, _) = &verdict {
            self.note(refusal);
        }
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error: 0, flags: 0 };
        if self.scrutiny == Scrutiny::Pretence && self.pretends(&call, effect, &verdict) {
            verdict = Verdict::Skip;
            if matches!(effect, Effect::Changes(_, Change::Open(_)) | Effect::MakesSocket) {
                response.val = give_empty_file(listener, request.id).into();
            }
        }
        match verdict {
            Verdict::Allow => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Verdict::Skip => {}
            Verdict::Fail(errno) | Verdict::Refuse(_, errno) => response.error = -(errno as i32),
        }
        // SAFETY: the kernel reads one response.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    fn note(&mut self, refusal: &Refusal) {
        if !refusal.is_routine() {
            self.refusals.note(refusal);
        }
        if self.incidents.refusal.as_ref().is_none_or(|first| first.is_routine() && !refusal.is_routine()) {
            self.incidents.refusal = Some(refusal.clone());
        }
    }

    fn judge(&self, call: &Call, effect: Effect) -> Verdict {
        let number = |index: usize| call.arguments[index] as i32;
        let socket = |family: i32| match family {
            libc::AF_UNIX | libc::AF_NETLINK => Verdict::Refuse(Refusal::Service, Errno::EACCES),
            _ => Verdict::Refuse(Refusal::Network, Errno::EACCES),
        };
        match effect {
            Effect::Changes(operand, change) => self.territory.judge(call, operand, change),
            Effect::Reads(_) => Verdict::Allow,
            // Signal 0 only asks whether the process exists.
            Effect::Signals { signal, .. } if number(signal) == 0 => Verdict::Allow,
            Effect::Signals { process, .. } | Effect::Steers(process) => {
                self.judge_aim(call, number(process))
            }
            Effect::Renices(user) if call.arguments[0] as u32 == user as u32 => {
                Verdict::Refuse(Refusal::Signal, Errno::EPERM)
            }
            Effect::Renices(_) => self.judge_aim(call, number(1)),
            Effect::MakesSocket => socket(number(0)),
            Effect::Addresses(index) => {
                let mut family = [0; 2];
                call.read(index, &mut family);
                socket(u16::from_ne_bytes(family).into())
            }
            Effect::UsesNetwork => socket(libc::AF_INET),
            Effect::Shares(thing) => Verdict::Refuse(Refusal::Shared(thing), Errno::EPERM),
            Effect::IsMissing => Verdict::Fail(Errno::ENOSYS),
        }
    }

    /// The verdict on a call that is aimed at `number`: a process, a group if it is negative, or the caller's own for 0.
    fn judge_aim(&self, call: &Call, number: i32) -> Verdict {
        let process = Pid::from_raw(number.saturating_abs());
        if number == 0 || process == call.thread || belongs_to(process, self.leader) {
            return Verdict::Allow;
        }
        match getsid(Some(process)) {
            // A process that has left the leader's family is still in no session but one that the run has started.
            Ok(session) if getsid(Some(call.thread)) == Ok(session) => Verdict::Allow,
            Ok(_) => Verdict::Refuse(Refusal::Signal, Errno::EPERM),
            Err(errno) => Verdict::Fail(errno),
        }
    }

    /// Whether `call` is to seem to succeed. Notes if the run is about to learn that an earlier one has not.
    fn pretends(&mut self, call: &Call, effect: Effect, verdict: &Verdict) -> bool {
        let path = |operand: Operand| match call.named(operand) {
            Some(Named::Path(path)) => Some(path),
            _ => None,
        };
        let paths = match effect {
            Effect::Changes(from, Change::Rename(to) | Change::Link(to)) => [path(from), path(to)],
            Effect::Changes(operand, _) | Effect::Reads(operand) => [path(operand), None],
            _ => [None, None],
        };
        let (Incidents { pretended, saw_through_pretence, .. }, paths) =
            (&mut self.incidents, paths.iter().flatten());
        let is_involved = paths.clone().any(|path| pretended.iter().any(|earlier| path.starts_with(earlier)));
        if matches!(effect, Effect::Reads(_)) {
            *saw_through_pretence |= is_involved;
            return false;
        }
        let pretends = is_involved || matches!(verdict, Verdict::Refuse(..));
        for path in paths.filter(|_| pretends) {
            if pretended.len() == MOST_PRETENDED {
                *saw_through_pretence = true;
            } else if !pretended.contains(path) {
                pretended.push(path.clone());
            }
        }
        pretends
    }
}

/// Gives the caller of the request `id` a descriptor of an empty file in memory, and gives its number there.
fn give_empty_file(listener: BorrowedFd<'_>, id: u64) -> i32 {
    let Ok(file) = memfd_create("refused", MFdFlags::MFD_CLOEXEC) else { return -1 };
    let request =
        libc::seccomp_notif_addfd { id, flags: 0, srcfd: file.as_raw_fd() as u32, newfd: 0, newfd_flags: 0 };
    // SAFETY: the kernel reads one request.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) }
}
