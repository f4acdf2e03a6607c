//! Answering the system calls that the filter holds. The thread that waits for a run does so meanwhile.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags};
use nix::unistd::{Pid, getsid};

use super::calls::{self, Effect};
use super::files::{Call, Territory};
use super::pretending::{Pretended, Success, anonymous_file};
use super::sockets::{self, OwnSockets};
use super::{Refusal, Refusals, Scrutiny, belongs_to};

/// The answer to a call.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The kernel carries it out.
    Allow,
    /// The kernel carries it out, but for this name of a file alone, and not for the file's other hard links.
    Split(PathBuf),
    /// It does nothing, and succeeds.
    Skip,
    /// It asks for a file without a name, and gets one in memory.
    Anonymous,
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
    /// Under [`Scrutiny::Pretence`], what the run has been led to believe.
    pub(crate) pretended: Pretended,
    sockets: OwnSockets,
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
        let verdict = self.judge(&call, effect);
        match &verdict {
            Verdict::Refuse(refusal, _) => self.note(refusal),
            Verdict::Split(path) if !self.incidents.pretended.split.contains(path) => {
                self.note(&Refusal::HardLink(path.clone()));
                self.incidents.pretended.split.push(path.clone());
            }
            _ => {}
        }
        let is_refused = matches!(verdict, Verdict::Refuse(..));
        let success = match verdict {
            Verdict::Anonymous => anonymous_file().ok().map(|file| Success::Descriptor(file.into())),
            _ if self.scrutiny == Scrutiny::Pretence => {
                self.incidents.pretended.answer(&call, effect, is_refused)
            }
            _ => None,
        };
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error: 0, flags: 0 };
        match (success, verdict) {
            (Some(Success::Value(value)), _) => response.val = value,
            (Some(Success::Descriptor(file)), _) => match give(listener, request.id, &file, None) {
                Ok(number) => response.val = number.into(),
                Err(errno) => response.error = -(errno as i32),
            },
            (Some(Success::Socket(socket, value)), _) => {
                match give(listener, request.id, &socket, Some(call.arguments[0] as u32)) {
                    Ok(_) => response.val = value,
                    Err(errno) => response.error = -(errno as i32),
                }
            }
            (None, Verdict::Allow | Verdict::Split(_) | Verdict::Anonymous) => {
                response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
            }
            (None, Verdict::Skip) => {}
            (None, Verdict::Fail(errno) | Verdict::Refuse(_, errno)) => response.error = -(errno as i32),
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

    fn judge(&mut self, call: &Call, effect: Effect) -> Verdict {
        let number = |index: usize| call.arguments[index] as i32;
        match effect {
            Effect::Changes(operand, change) => self.territory.judge(call, operand, change),
            Effect::Reads(..) => Verdict::Allow,
            // Signal 0 only asks whether the process exists.
            Effect::Signals { signal, .. } if number(signal) == 0 => Verdict::Allow,
            Effect::Signals { process, .. } | Effect::Steers(process) => {
                self.judge_aim(call, number(process))
            }
            Effect::Renices(user) if call.arguments[0] as u32 == user as u32 => {
                Verdict::Refuse(Refusal::Signal, Errno::EPERM)
            }
            Effect::Renices(_) => self.judge_aim(call, number(1)),
            Effect::MakesSocket => sockets::refusal(number(0)),
            Effect::Binds => self.incidents.sockets.judge_bind(call, &self.territory),
            Effect::Listens => self.incidents.sockets.judge_listen(call),
            Effect::Connects => self.incidents.sockets.judge_reach(call, 1, &self.territory),
            Effect::SendsTo => self.incidents.sockets.judge_reach(call, 4, &self.territory),
            Effect::UsesNetwork => sockets::refusal(libc::AF_INET),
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
}

/// Gives the caller of the request `id` a descriptor of `file`, as its `number` if one is wanted. Gives the number.
fn give(listener: BorrowedFd<'_>, id: u64, file: &OwnedFd, number: Option<u32>) -> Result<i32, Errno> {
    let request = libc::seccomp_notif_addfd {
        id,
        flags: if number.is_some() { libc::SECCOMP_ADDFD_FLAG_SETFD as u32 } else { 0 },
        srcfd: file.as_raw_fd() as u32,
        newfd: number.unwrap_or(0),
        newfd_flags: 0,
    };
    // SAFETY: the kernel reads one request.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) })
}
