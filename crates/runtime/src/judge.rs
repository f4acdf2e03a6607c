//! Becoming the 32-bit judge. The run has by then been given its folder, files, words and variables, and is confined.

use core::ffi::c_char;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use brink_protocol::shared::{LARGE_INPUT_FD, MAX_INPUT, Shared};

use crate::{settings, sys};

/// The program's `argv`.
static WORDS: AtomicPtr<*mut c_char> = AtomicPtr::new(null_mut());

pub(crate) fn note_words(argv: *const *const c_char) {
    WORDS.store(argv.cast_mut().cast(), Relaxed);
}

/// Makes a harness's input its standard input, from which the judge's `main` reads it.
fn pipe_input(shared: &Shared) {
    let (start, end) = (shared.control.head_len.get() as usize, shared.input_ends[0].get() as usize);
    // SAFETY: the name ends in a zero byte, and no other call involves memory.
    unsafe {
        let mut file = LARGE_INPUT_FD;
        if shared.control.large_len.get() == 0 {
            file = libc::syscall(libc::SYS_memfd_create, c"input".as_ptr(), 0) as i32;
            sys::write(file, shared.inputs.get(end.min(MAX_INPUT)).get(start..).unwrap_or_default());
        }
        libc::syscall(libc::SYS_lseek, file, 0i64, libc::SEEK_SET);
        libc::syscall(libc::SYS_dup2, file, 0);
    }
}

/// Replaces this run's process by the judge, if the fuzzer asks for that.
pub(crate) fn become_if_asked(shared: &Shared) {
    let mut strings = shared.colours.get(shared.judge_len.get() as usize).split_inclusive(|&byte| byte == 0);
    let Some(path) = strings.next() else { return };
    if shared.control.is_harness.get() != 0 {
        pipe_input(shared);
    }
    // SAFETY: each string ends in a zero byte, the words are those of `main`, and a new child has one thread.
    unsafe {
        strings.for_each(|variable| _ = libc::putenv(variable.as_ptr().cast_mut().cast()));
        libc::execv(path.as_ptr().cast(), settings::replace_words(WORDS.load(Relaxed)).cast());
        libc::perror(c"the system cannot run it".as_ptr());
    }
    sys::exit(127);
}
