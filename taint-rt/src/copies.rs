//! The files that a harness writes its input to, and the streams that it opens on it, for a library that takes those.
//!
//! Each counts as the input itself, shifted by the bytes that the harness has left out.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::input;

/// Words that another thread may see half changed, which costs labels and nothing more.
struct Words<const N: usize>([AtomicUsize; N]);

impl<const N: usize> Words<N> {
    const fn new() -> Self {
        Words([const { AtomicUsize::new(0) }; N])
    }

    fn get(&self) -> [usize; N] {
        self.0.each_ref().map(|word| word.load(Relaxed))
    }

    fn set(&self, values: [usize; N]) {
        self.0.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
    }
}

/// The most files, and the most streams, that hold parts of one input. A further one takes the place of the oldest.
const MOST_COPIES: usize = 16;

/// The files or the streams of one run.
struct Copies {
    all: [Words<3>; MOST_COPIES],
    added: AtomicUsize,
}

impl Copies {
    const fn new() -> Copies {
        Copies { all: [const { Words::new() }; MOST_COPIES], added: AtomicUsize::new(0) }
    }

    fn find(&self, is_wanted: impl Fn([usize; 3]) -> bool) -> Option<&Words<3>> {
        self.all[..self.added.load(Relaxed).min(MOST_COPIES)].iter().find(|copy| is_wanted(copy.get()))
    }

    fn add(&self) -> &Words<3> {
        &self.all[self.added.fetch_add(1, Relaxed) % MOST_COPIES]
    }
}

/// The address and length of the harness's input.
static OFFERED: Words<2> = Words::new();
/// The device, inode and shift of each file.
static FILES: Copies = Copies::new();
/// The address, length and shift of each stream.
static STREAMS: Copies = Copies::new();

pub(crate) fn begin(input: &[u8]) {
    OFFERED.set([input.as_ptr().addr(), input.len()]);
    [&FILES, &STREAMS].into_iter().for_each(|copies| copies.added.store(0, Relaxed));
}

/// The offset of `start` in the harness's input, if it lies in that.
pub(crate) fn offset_of(start: *const c_void) -> Option<usize> {
    let [first, len] = OFFERED.get();
    start.addr().checked_sub(first).filter(|&offset| offset < len)
}

/// Notes that the input from `offset` on is about to be written at `position` of the file `fd`.
pub(crate) fn note_file(fd: c_int, offset: usize, position: i64) {
    let is_file = |status: &libc::stat| position >= 0 && status.st_mode & libc::S_IFMT == libc::S_IFREG;
    if let Some(status) = input::status_of(fd).filter(is_file) {
        let file = file_of(&status).unwrap_or_else(|| FILES.add());
        file.set([status.st_dev as usize, status.st_ino as usize, offset.wrapping_sub(position as usize)]);
    }
}

fn file_of(status: &libc::stat) -> Option<&'static Words<3>> {
    FILES.find(|[device, inode, _]| [device, inode] == [status.st_dev as usize, status.st_ino as usize])
}

/// What to add, with wrapping, to a position in the file of `status`, if that is a copy.
pub(crate) fn shift_of_file(status: &libc::stat) -> Option<usize> {
    Some(file_of(status)?.get()[2])
}

/// Notes a new stream of `len` bytes at the address `stream`, and its `offset` in the input if it is open on that.
pub(crate) fn note_stream(stream: usize, len: usize, offset: Option<usize>) {
    // A stream that has been closed leaves its address to the next.
    match (STREAMS.find(|[known, ..]| known == stream), offset) {
        (earlier, Some(offset)) => earlier.unwrap_or_else(|| STREAMS.add()).set([stream, len, offset]),
        (Some(earlier), None) => earlier.set([0; 3]),
        (None, None) => {}
    }
}

/// The length and shift of the stream at the address `stream`, if it is open on the input.
pub(crate) fn of_stream(stream: usize) -> Option<input::Extent> {
    let [_, len, shift] = STREAMS.find(|[known, ..]| known == stream)?.get();
    Some(input::Extent { len, shift })
}
