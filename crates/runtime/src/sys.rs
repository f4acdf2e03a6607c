//! Safe forms of the system calls that the runtimes make.
//!
//! Calls are made by number where a program or a sanitizer may have its own function of that name.

use core::ffi::{CStr, c_int, c_long};

use libc::{__errno_location, MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, syscall};

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Ends the process at once.
pub fn exit(status: c_int) -> ! {
    // SAFETY: no memory is involved.
    unsafe { libc::_exit(status) }
}

/// Exits by a system call that no snapshot intercepts.
pub(crate) fn exit_at_once() -> ! {
    loop {
        // SAFETY: no memory is involved.
        unsafe { crate::x86_64::direct_call(libc::SYS_exit_group, [0]) };
    }
}

/// Aborts the process, with these last `words`.
pub(crate) fn abort(words: &[u8]) -> ! {
    write(libc::STDERR_FILENO, words);
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}

pub(crate) fn process_id() -> c_int {
    // SAFETY: no memory is involved.
    unsafe { libc::getpid() }
}

pub(crate) fn raise(signal: c_int) {
    // SAFETY: no memory is involved.
    unsafe { libc::raise(signal) };
}

unsafe extern "C" {
    /// The C library's own `sigaction`. The runtime or a sanitizer stands in for the usual name.
    pub(crate) fn __sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction)
    -> c_int;
}

/// The bit of `signal` in the kernel's sets of signals.
pub(crate) const fn signal_bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

pub(crate) fn unblock(signal: c_int) {
    let set = signal_bit(signal);
    // SAFETY: the kernel reads one set.
    unsafe {
        syscall(libc::SYS_rt_sigprocmask, libc::SIG_UNBLOCK, &raw const set, 0usize, size_of_val(&set))
    };
}

/// Sets the handler of `signal`, and gives the action that it had.
///
/// # Safety
/// `handler` must be a function of the signature that `flags` ask for, and fit to run at any time.
pub(crate) unsafe fn handle(signal: c_int, handler: *const (), flags: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the caller vouches for the rest.
    unsafe {
        let mut old = core::mem::zeroed();
        __sigaction(
            signal,
            &libc::sigaction { sa_sigaction: handler as usize, sa_flags: flags, ..old },
            &mut old,
        );
        old
    }
}

pub(crate) fn errno() -> c_int {
    // SAFETY: the C library gives each thread a valid `errno`.
    unsafe { *__errno_location() }
}

/// Runs `work` and leaves `errno` as it was, since the program may be about to read it.
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let before = errno();
    let result = work();
    set_errno(before);
    result
}

pub(crate) fn set_errno(value: c_int) {
    // SAFETY: as in `errno`.
    unsafe { *__errno_location() = value };
}

/// Makes a system call that no snapshot intercepts, and again for as long as signals interrupt it.
///
/// # Safety
/// The arguments must be valid for that call.
pub(crate) unsafe fn retrying<const N: usize>(number: c_long, arguments: [usize; N]) -> isize {
    loop {
        // SAFETY: passed on from the caller.
        let result = unsafe { crate::x86_64::direct_call(number, arguments) };
        if result != -libc::EINTR as isize {
            return result;
        }
    }
}

pub(crate) fn read(fd: c_int, buffer: &mut [u8]) -> Option<usize> {
    let arguments = [fd as usize, buffer.as_mut_ptr().expose_provenance(), buffer.len()];
    // SAFETY: the kernel writes within the buffer.
    unsafe { retrying(libc::SYS_read, arguments) }.try_into().ok()
}

pub(crate) fn write(fd: c_int, bytes: &[u8]) -> Option<usize> {
    // SAFETY: the kernel reads within the slice.
    unsafe { retrying(libc::SYS_write, [fd as usize, bytes.as_ptr().expose_provenance(), bytes.len()]) }
        .try_into()
        .ok()
}

pub(crate) fn open(path: &CStr) -> Option<c_int> {
    // SAFETY: the path ends in a zero byte.
    let fd = unsafe { syscall(libc::SYS_open, path.as_ptr(), 0) } as c_int;
    (fd >= 0).then_some(fd)
}

/// The length of the file that `fd` has just been opened on.
pub(crate) fn len_of(fd: c_int) -> u64 {
    // SAFETY: no memory is involved.
    let [len, _] = [libc::SEEK_END, libc::SEEK_SET]
        .map(|from| unsafe { retrying(libc::SYS_lseek, [fd as usize, 0, from as usize]) });
    len.max(0) as u64
}

pub(crate) fn close(fd: c_int) {
    // SAFETY: no memory is involved.
    unsafe { syscall(libc::SYS_close, fd) };
}

pub(crate) fn prctl(option: c_int, value: c_int) {
    // SAFETY: the options used here take a number, not an address.
    unsafe { syscall(libc::SYS_prctl, option, c_long::from(value), 0, 0, 0) };
}

/// Waits for a child, giving the result of `wait4` and the status.
pub(crate) fn wait(process: c_int, options: c_int) -> (c_int, c_int) {
    let mut status: c_int = 0;
    // SAFETY: the kernel writes one integer to `status`.
    let result = unsafe {
        retrying(libc::SYS_wait4, [process as usize, (&raw mut status).expose_provenance(), options as usize])
    };
    (result.max(-1) as c_int, status)
}

/// Maps fresh memory for reading and writing. `sharing` is `MAP_PRIVATE` or `MAP_SHARED`.
pub fn map(len: usize, sharing: c_int) -> Option<*mut u8> {
    let flags = sharing | MAP_ANONYMOUS | MAP_NORESERVE;
    // SAFETY: a mapping at an address of the kernel's choice disturbs nothing.
    let address = unsafe { syscall(libc::SYS_mmap, 0usize, len, READ_WRITE, flags, -1, 0usize) };
    (address != -1).then_some(address as *mut u8)
}

/// Maps the file `fd` between two gaps, so that a run which overruns a neighbouring block faults as it would by hand.
pub(crate) fn map_apart(len: usize, fd: c_int) -> Option<*mut u8> {
    const GAP: usize = 1 << 24;
    let (reserve, place) =
        (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, MAP_SHARED | MAP_NORESERVE | MAP_FIXED);
    // SAFETY: the second mapping replaces only a part of the first, which is at an address of the kernel's choice.
    let address = unsafe {
        match syscall(libc::SYS_mmap, 0usize, len + 2 * GAP, 0, reserve, -1, 0usize) {
            -1 => -1,
            room => syscall(libc::SYS_mmap, room as usize + GAP, len, READ_WRITE, place, fd, 0usize),
        }
    };
    (address != -1).then_some(address as *mut u8)
}

/// Calls `each` with the leading numbers of a small file under `/proc`.
pub(crate) fn numbers_in(path: &CStr, mut each: impl FnMut(usize, u64)) {
    let Some(fd) = open(path) else { return };
    let mut text = [0; 512];
    let len = read(fd, &mut text).unwrap_or(0);
    close(fd);
    // A word without a separator after it may have been cut short.
    let words = text[..len].split_inclusive(|byte| !byte.is_ascii_digit());
    for (index, word) in words.enumerate() {
        if let [digits @ .., b' ' | b'\n'] = word {
            each(index, digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0')));
        }
    }
}
