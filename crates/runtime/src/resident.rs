//! The fork server's watch on the resident memory of its child. Address space that is only reserved does not count.

use core::ffi::{CStr, c_int};

use brink_protocol::shared::{SERVER_KILL, Shared};

use crate::sys;
use crate::x86_64::PAGE;

const INTERVAL_MS: usize = 20;
/// The twin has a byte of labels for each byte of the program's, and a more wasteful allocator.
const ALLOWANCE: u64 = if cfg!(brink_twin) { 3 } else { 1 };

/// The resident megabytes of `process`, without the files and the memory that it shares with the fuzzer.
fn megabytes(process: c_int) -> u64 {
    const RESIDENT_COLUMN: usize = 1;
    const SHARED_COLUMN: usize = 2;
    let mut path = *b"/proc///////////statm\0";
    let digits = core::iter::successors(Some(process), |rest| Some(rest / 10).filter(|&rest| rest > 0));
    path[6..15].iter_mut().rev().zip(digits).for_each(|(to, rest)| *to = b'0' + (rest % 10) as u8);
    let mut pages = 0u64;
    sys::numbers_in(CStr::from_bytes_until_nul(&path).unwrap_or_default(), |column, count| match column {
        RESIDENT_COLUMN => pages = count,
        SHARED_COLUMN => pages = pages.saturating_sub(count),
        _ => {}
    });
    (pages * PAGE as u64) >> 20
}

/// Returns when `child` has ended, and kills it if it passes the limit. Without a limit it returns at once.
pub(crate) fn watch(shared: &Shared, child: c_int) {
    let limit = u64::from(shared.control.strictness.get().resident_mb) * ALLOWANCE;
    // A large run has a limit of its own.
    if limit == 0 || shared.control.large_len.get() != 0 {
        return;
    }
    // SAFETY: only `poll` involves memory, and it gets one valid entry.
    unsafe {
        let fd = libc::syscall(libc::SYS_pidfd_open, child, 0) as c_int;
        let mut ended = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        while fd >= 0 && libc::syscall(libc::SYS_poll, &raw mut ended, 1usize, INTERVAL_MS) <= 0 {
            if megabytes(child) > limit {
                sys::write(libc::STDERR_FILENO, b"the resident memory passes -rss_limit_mb\n");
                libc::syscall(libc::SYS_kill, child, libc::SIGKILL, SERVER_KILL);
                break;
            }
        }
        sys::close(fd);
    }
}
