//! Which of the program's system calls can be undone, and undoing those on descriptors and signal handlers.

#![allow(non_upper_case_globals, reason = "system calls go by the C library's names")]

use libc::*;
use linux_raw_sys::general::kernel_sigaction as Action;

use super::kernel;
use crate::sys::signal_bit;

const SIGSYS_BIT: u64 = signal_bit(SIGSYS);

/// Whether a call changes nothing in the process but its memory. What it does to files outlasts a child, too.
#[rustfmt::skip]
pub(super) fn leaves_no_trace(number: c_long) -> bool {
    matches!(
        number,
        // Reading, writing, seeking and waiting.
        SYS_read | SYS_write | SYS_poll | SYS_lseek | SYS_pread64 | SYS_pwrite64 | SYS_readv | SYS_writev
        | SYS_select | SYS_sched_yield | SYS_nanosleep | SYS_futex | SYS_getdents64 | SYS_fadvise64
        | SYS_clock_nanosleep
        // Asking about files.
        | SYS_stat | SYS_fstat | SYS_lstat | SYS_access | SYS_getcwd | SYS_readlink | SYS_statfs
        | SYS_fstatfs | SYS_newfstatat | SYS_readlinkat | SYS_faccessat | SYS_statx | SYS_faccessat2
        // Changing files.
        | SYS_fsync | SYS_fdatasync | SYS_truncate | SYS_ftruncate | SYS_rename | SYS_mkdir | SYS_rmdir
        | SYS_unlink | SYS_chmod | SYS_fchmod | SYS_chown | SYS_fchown | SYS_lchown | SYS_utime | SYS_utimes
        | SYS_mkdirat | SYS_unlinkat | SYS_renameat | SYS_fchmodat | SYS_utimensat
        // Asking about the process, the machine and the time.
        | SYS_getpid | SYS_uname | SYS_gettimeofday | SYS_getrlimit | SYS_getrusage | SYS_sysinfo
        | SYS_times | SYS_getuid | SYS_getgid | SYS_geteuid | SYS_getegid | SYS_getppid | SYS_gettid
        | SYS_time | SYS_sched_getaffinity | SYS_clock_gettime | SYS_clock_getres | SYS_getrandom
    )
}

/// Whether a call is one of the two by which `abort` raises its signal. A failed assertion is a frequent crash.
pub(super) fn is_of_abort(number: c_long, [first, second, third, ..]: [usize; 6]) -> bool {
    match number {
        SYS_rt_sigprocmask => first as c_int == SIG_UNBLOCK && second != 0 && third == 0,
        SYS_tgkill => third as c_int == SIGABRT,
        _ => false,
    }
}

/// Makes a call such that any `SIGABRT` arrives once the handler has returned, where the program expects it.
///
/// # Safety
/// The call must be the program's own.
pub(super) unsafe fn with_abort_deferred(number: c_long, arguments: [usize; 6]) -> isize {
    let set = signal_bit(SIGABRT);
    // SAFETY: the kernel reads one set. The return from the handler puts the program's own mask back.
    unsafe {
        kernel::call(
            SYS_rt_sigprocmask,
            [SIG_BLOCK as usize, (&raw const set).expose_provenance(), 0, size_of_val(&set)],
        );
        kernel::call(number, arguments)
    }
}

#[repr(C)]
pub(super) struct Calls {
    /// A bit for each descriptor that this run has open.
    opened: u128,
    /// A bit for each standard stream that the run believes it has closed.
    closed: u8,
    /// A bit for each signal whose handler the run has changed, and the handlers before that.
    handled: u64,
    actions: [Action; 64],
    /// The run has done something that cannot be undone after all.
    pub(super) is_spoilt: bool,
}

fn bits(mut set: u128) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

impl Calls {
    fn owns(&self, fd: usize) -> bool {
        fd < 128 && self.opened >> fd & 1 == 1
    }

    pub(super) fn has_closed_streams(&self) -> bool {
        self.closed != 0
    }

    /// Whether a call could tell that the closed standard streams are still open.
    pub(super) fn sees_closed_streams(&self, number: c_long, fd: usize) -> bool {
        let is_closed = fd < 3 && self.closed >> fd & 1 == 1;
        is_closed
            || self.has_closed_streams()
                && matches!(number, SYS_open | SYS_openat | SYS_creat | SYS_dup | SYS_poll | SYS_select)
    }

    /// Carries out a system call, or gives `None` if it could not be undone.
    ///
    /// # Safety
    /// The call must be the program's own.
    pub(super) unsafe fn carry_out(&mut self, number: c_long, arguments: [usize; 6]) -> Option<isize> {
        let is_query =
            |request: c_int| [TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD].contains(&(request as u32).into());
        // SAFETY: passed on from the caller.
        let pass = || unsafe { kernel::call(number, arguments) };
        let (first, request) = (arguments[0] as u32 as usize, arguments[1] as c_int);
        match number {
            SYS_open | SYS_openat | SYS_creat | SYS_dup => {
                let fd = pass();
                self.is_spoilt |= fd >= 128;
                self.opened |= 1u128.unbounded_shl(fd as u32);
                Some(fd)
            }
            SYS_close if self.owns(first) => {
                self.opened &= !(1 << first);
                Some(pass())
            }
            SYS_close if first < 3 => {
                self.closed |= 1 << first;
                Some(0)
            }
            SYS_fcntl if matches!(request, F_GETFD | F_GETFL) => Some(pass()),
            SYS_fcntl if matches!(request, F_SETFD | F_SETFL) && self.owns(first) => Some(pass()),
            SYS_ioctl if is_query(request) => Some(pass()),
            SYS_rt_sigprocmask if arguments[1] == 0 => Some(pass()),
            SYS_prlimit64 if arguments[2] == 0 => Some(pass()),
            SYS_rt_sigaction if first < 64 && first != SIGSYS as usize => self.handle(first, pass),
            _ => leaves_no_trace(number).then(pass),
        }
    }

    /// Has `change` install a handler for `signal`.
    fn handle(&mut self, signal: usize, change: impl FnOnce() -> isize) -> Option<isize> {
        if self.handled >> signal & 1 == 0 {
            self.actions[signal] = exchange(signal, None)?;
            self.handled |= 1 << signal;
        }
        let result = change();
        // The kernel kills a handler that makes a system call with this signal blocked.
        if let Some(mut action) =
            exchange(signal, None).filter(|action| action.sa_mask.sig[0] & SIGSYS_BIT != 0)
        {
            action.sa_mask.sig[0] &= !SIGSYS_BIT;
            exchange(signal, Some(&action));
        }
        Some(result)
    }

    /// Undoes the calls of a run.
    pub(super) fn restore(&mut self) {
        bits(self.opened).for_each(kernel::close);
        bits(self.handled.into()).for_each(|signal| _ = exchange(signal, Some(&self.actions[signal])));
        (self.opened, self.closed, self.handled) = (0, 0, 0);
    }

    /// Closes the streams that the program believes it has closed.
    pub(super) fn settle(&self) {
        bits(self.closed.into()).for_each(kernel::close);
    }
}

/// Gives the handler of `signal`, and replaces it by any `new` one.
pub(super) fn exchange(signal: usize, new: Option<&Action>) -> Option<Action> {
    let new = new.map_or(0, |action| core::ptr::from_ref(action).expose_provenance());
    // SAFETY: zeros are a valid action. The kernel reads at most one, and writes one.
    unsafe {
        let mut old: Action = core::mem::zeroed();
        let arguments = [signal, new, (&raw mut old).expose_provenance(), size_of_val(&old.sa_mask)];
        kernel::attempt(SYS_rt_sigaction, arguments).map(|_| old)
    }
}
