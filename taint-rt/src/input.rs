//! Recognising the input, and giving its bytes their colours.
//!
//! A descriptor is the input if it names the input's inode, and the kernel knows the offset. That
//! holds across seeks, `dup` and `fork`, with no bookkeeping here.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};

use brink_protocol::shared::MAX_INPUT;
use brink_runtime::{link, sys};

use crate::labels::{self, Label};

/// How a file or stream holds the input.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// Its own length.
    pub(crate) len: usize,
    /// What is added, with wrapping, to a position in it to give the offset in the input.
    pub(crate) shift: usize,
}

impl Extent {
    /// The offset in the input of the byte at `position`.
    pub(crate) fn offset(self, position: i64) -> Option<usize> {
        Some(usize::try_from(position).ok()?.wrapping_add(self.shift)).filter(|&offset| offset <= MAX_INPUT)
    }
}

/// How the file of `status` holds the input, if it does.
pub(crate) fn extent_of_file(status: &libc::stat) -> Option<Extent> {
    let is_input = link::shared()?.control.input_file.get() == [status.st_dev, status.st_ino];
    let shift = if is_input { 0 } else { crate::copies::shift_of_file(status)? };
    Some(Extent { len: status.st_size as usize, shift })
}

pub(crate) fn status_of(fd: c_int) -> Option<libc::stat> {
    // SAFETY: zeros are a valid structure, which has the layout of the kernel's.
    unsafe {
        let mut status: libc::stat = core::mem::zeroed();
        (sys::keeping_errno(|| libc::syscall(libc::SYS_fstat, fd, &raw mut status)) == 0).then_some(status)
    }
}

/// How the file that `fd` is open on holds the input, if it does.
pub(crate) fn extent_of(fd: c_int) -> Option<Extent> {
    extent_of_file(&status_of(fd)?)
}

/// 1 if `fd` is open on the input, else 0.
#[unsafe(no_mangle)]
extern "C" fn __brink_is_input(fd: c_int) -> c_int {
    extent_of(fd).is_some_and(|extent| extent.shift == 0).into()
}

/// The offset of `fd` in the input, if it is open on it.
pub(crate) fn offset_of(fd: c_int) -> Option<usize> {
    // SAFETY: no memory is involved.
    extent_of(fd)?.offset(unsafe { libc::syscall(libc::SYS_lseek, fd, 0i64, libc::SEEK_CUR) })
}

/// The label for a value that would change with the input's length.
#[unsafe(export_name = "__brink_length_label")]
pub(crate) extern "C" fn length_label() -> Label {
    link::shared().map_or(0, |shared| shared.control.length_label.get())
}

/// Lends `work` the colours of the input's bytes from `offset` on, and notes that the input has been read.
fn with_colours<R>(offset: usize, work: impl FnOnce(&[Label]) -> R) -> Option<R> {
    let shared = link::shared()?;
    shared.control.input_reads.set(1);
    let offset = offset.saturating_add(shared.control.head_len.get() as usize);
    Some(work(shared.colours.get(MAX_INPUT).get(offset..).unwrap_or_default()))
}

/// The colour of the byte at `offset`.
pub(crate) fn colour_at(offset: usize) -> Label {
    with_colours(offset, |colours| colours.first().copied()).flatten().unwrap_or(0)
}

/// The colours of the four bytes at `offset` in the input's head, such as a value of `rand`.
pub(crate) fn colour_of_number(offset: usize) -> Label {
    colour_of_head(offset..offset + 4)
}

/// The colours of the bytes at `span` in the input's head.
pub(crate) fn colour_of_head(span: core::ops::Range<usize>) -> Label {
    link::shared().map_or(0, |shared| {
        shared.control.input_reads.set(1);
        shared.colours.get(span.end).iter().skip(span.start).fold(0, |all, one| all | one)
    })
}

/// Labels `len` bytes at `start` as the input's bytes from `offset` on.
#[unsafe(export_name = "__brink_colour")]
pub(crate) extern "C" fn colour(start: *mut c_void, offset: usize, len: usize) {
    with_colours(offset, |colours| paint(start, &colours[..len.min(colours.len())]));
}

/// Gives the bytes from `start` on these `colours`.
pub(crate) fn paint(mut start: *mut c_void, colours: &[Label]) {
    for run in colours.chunk_by(|a, b| a == b) {
        labels::set(start, run.len(), run[0]);
        start = start.wrapping_byte_add(run.len());
    }
}

/// Labels what a read put at `start`: the input's colours if it came from `offset` there, else nothing.
/// Gives the label for the read's result, which tells the input's length if the read came up short.
pub(crate) fn after_read(start: *mut c_void, offset: Option<usize>, len: usize, short: bool) -> Label {
    match offset {
        Some(offset) => colour(start, offset, len),
        None => labels::set(start, len, 0),
    }
    if short && offset.is_some() { length_label() } else { 0 }
}

/// Runs `work` while no other thread is between finding the offset of the input and reading there.
pub(crate) fn exclusively<R>(work: impl FnOnce() -> R) -> R {
    static BUSY: AtomicBool = AtomicBool::new(false);
    while BUSY.swap(true, Ordering::Acquire) {
        core::hint::spin_loop();
    }
    let result = work();
    BUSY.store(false, Ordering::Release);
    result
}
