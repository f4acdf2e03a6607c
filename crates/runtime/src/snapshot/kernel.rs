//! System calls that go straight to the kernel while all others are being intercepted. None touches `errno`.

use core::ffi::{CStr, c_long};

pub(super) use crate::x86_64::direct_call as call;

/// As [`call`], with `None` for a failure.
///
/// # Safety
/// As for [`call`].
pub(super) unsafe fn attempt<const N: usize>(number: c_long, given: [usize; N]) -> Option<usize> {
    // SAFETY: passed on from the caller.
    unsafe { call(number, given) }.try_into().ok()
}

pub(super) fn open(path: &CStr) -> Option<usize> {
    // SAFETY: the path ends in a zero byte.
    unsafe { attempt(libc::SYS_open, [path.as_ptr().addr(), 0]) }
}

pub(super) fn close(fd: usize) {
    // SAFETY: no memory is involved.
    unsafe { call(libc::SYS_close, [fd]) };
}

pub(super) fn read(fd: usize, buffer: &mut [u8]) -> Option<usize> {
    // SAFETY: the kernel writes within the buffer.
    unsafe { attempt(libc::SYS_read, [fd, buffer.as_mut_ptr().expose_provenance(), buffer.len()]) }
}

/// The number of page faults that this process has had.
pub(super) fn page_faults() -> i64 {
    // SAFETY: zeros are a valid structure, which the kernel fills in.
    unsafe {
        let mut usage: libc::rusage = core::mem::zeroed();
        call(libc::SYS_getrusage, [libc::RUSAGE_SELF as usize, (&raw mut usage).expose_provenance()]);
        usage.ru_minflt + usage.ru_majflt
    }
}

pub(crate) fn has_one_thread() -> bool {
    // SAFETY: as in `page_faults`.
    unsafe {
        let mut status: libc::stat = core::mem::zeroed();
        call(libc::SYS_stat, [c"/proc/self/task".as_ptr().addr(), (&raw mut status).expose_provenance()]);
        // A folder has two links, and one for each folder in it.
        status.st_nlink <= 3
    }
}
