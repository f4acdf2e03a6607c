//! Input through `FILE` streams.

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use brink_runtime::sys;

use crate::labels::{self, returning};
use crate::{copies, input};

stand_in! {
    fread for fread, fread_unlocked;
    fread_checked for __fread_chk, __fread_unlocked_chk;
    getc for getc, fgetc, getc_unlocked, fgetc_unlocked, _IO_getc;
    getchar for getchar, getchar_unlocked;
    ungetc for ungetc;
    fwrite for fwrite;
    fmemopen for fmemopen;
    fgets for fgets, fgets_unlocked;
    fgets_checked for __fgets_chk, __fgets_unlocked_chk;
    getdelim for getdelim, __getdelim;
    getline for getline;
    feof for feof, feof_unlocked;
    ftell for ftell, ftello, ftello64;
}

/// The start of glibc's `FILE`, which its own headers expose.
#[repr(C)]
struct File {
    flags: c_int,
    next: *const u8,
    end: *const u8,
}

mod real {
    use super::*;
    unsafe extern "C" {
        pub(super) static stdin: *mut File;
        pub(super) fn fread(start: *mut c_void, size: usize, count: usize, file: *mut File) -> usize;
        pub(super) fn getc(file: *mut File) -> c_int;
        pub(super) fn ungetc(byte: c_int, file: *mut File) -> c_int;
        pub(super) fn fgets(start: *mut c_char, room: c_int, file: *mut File) -> *mut c_char;
        pub(super) fn getdelim(
            line: *mut *mut c_char,
            room: *mut usize,
            end: c_int,
            file: *mut File,
        ) -> isize;
        pub(super) fn feof(file: *mut File) -> c_int;
        pub(super) fn ftello(file: *mut File) -> i64;
        pub(super) fn fileno(file: *mut File) -> c_int;
        pub(super) fn flockfile(file: *mut File);
        pub(super) fn funlockfile(file: *mut File);
        pub(super) fn strlen(text: *const c_char) -> usize;
    }
}

unsafe fn extent_of(file: *mut File) -> Option<input::Extent> {
    match sys::keeping_errno(|| real::fileno(file)) {
        -1 => copies::of_stream(file.addr()),
        fd => input::extent_of(fd),
    }
}

unsafe fn input_length(file: *mut File) -> Option<usize> {
    Some(extent_of(file)?.len)
}

unsafe fn input_offset(file: *mut File) -> Option<usize> {
    extent_of(file)?.offset(real::ftello(file))
}

/// The position of `file`, or -1 unless it has a descriptor that is open on the input.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_stream_offset(file: *mut File) -> isize {
    input::extent_of(sys::keeping_errno(|| real::fileno(file))).map_or(-1, |_| real::ftello(file) as isize)
}

unsafe extern "C" fn fwrite(start: *const c_void, size: usize, count: usize, file: *mut File) -> usize {
    let label = labels::of_argument(2);
    if let Some(offset) = copies::offset_of(start) {
        sys::keeping_errno(|| copies::note_file(real::fileno(file), offset, real::ftello(file)));
    }
    returning(libc::fwrite(start, size, count, file.cast()), label)
}

unsafe extern "C" fn fmemopen(start: *mut c_void, len: usize, mode: *const c_char) -> *mut libc::FILE {
    let stream = libc::fmemopen(start, len, mode);
    copies::note_stream(stream.addr(), len, copies::offset_of(start));
    returning(stream, 0)
}

/// Makes a call that reads from `file`. If that is the input, gives the range of it that was read too.
unsafe fn reading<R>(file: *mut File, call: impl FnOnce() -> R) -> (R, Option<(usize, usize)>) {
    real::flockfile(file);
    LAST_GETC[0].store(0, Relaxed);
    let start = extent_of(file).map(|extent| (extent, real::ftello(file)));
    let result = call();
    let range = start.and_then(|(extent, start)| {
        Some((extent.offset(start)?, (real::ftello(file) - start).max(0) as usize))
    });
    real::funlockfile(file);
    (result, range)
}

unsafe extern "C" fn fread(start: *mut c_void, size: usize, count: usize, file: *mut File) -> usize {
    let (items, range) = reading(file, || real::fread(start, size, count, file));
    let len = range.map_or(items * size, |(_, len)| len);
    returning(items, input::after_read(start, range.map(|(offset, _)| offset), len, items < count))
}

unsafe extern "C" fn fread_checked(
    start: *mut c_void,
    _: usize,
    size: usize,
    count: usize,
    file: *mut File,
) -> usize {
    fread(start, size, count, file)
}

/// Where the last `getc` on the input left off: its stream's buffer position and file position, and the offset.
///
/// Asking the kernel costs two system calls a byte, and a stream that has not moved needs neither.
static LAST_GETC: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

unsafe extern "C" fn getc(file: *mut File) -> c_int {
    /// The index of the stream's `_offset`, the file position of its buffer's end, among its words.
    const FILE_POSITION: usize = 18;
    let position = || [(*file).next.addr(), *file.cast::<usize>().add(FILE_POSITION)];
    real::flockfile(file);
    let [next, buffer_end, offset] =
        input::exclusively(|| LAST_GETC.each_ref().map(|word| word.load(Relaxed)));
    let unmoved = (*file).next < (*file).end && position() == [next, buffer_end];
    let offset = if unmoved { Some(offset) } else { input_offset(file) };
    let byte = real::getc(file);
    let label = offset.map_or(0, |offset| {
        let [next, buffer_end] = position();
        let now = [next, buffer_end, offset + 1];
        input::exclusively(|| LAST_GETC.iter().zip(now).for_each(|(word, value)| word.store(value, Relaxed)));
        let colour = input::colour_at(offset);
        if byte < 0 { input::length_label() } else { colour }
    });
    real::funlockfile(file);
    returning(byte, label)
}

unsafe extern "C" fn getchar() -> c_int {
    getc(real::stdin)
}

/// Labels a line of `len` bytes and clears its terminator. Gives the label for the call's result.
unsafe fn label_line(line: *mut c_char, len: Option<usize>, range: Option<(usize, usize)>) -> labels::Label {
    let len = len.map(|len| range.map_or(len, |(_, read)| read));
    if let Some(len) = len {
        labels::set_value(line.add(len), 0);
    }
    input::after_read(line.cast(), range.map(|(offset, _)| offset), len.unwrap_or(0), len.is_none())
}

unsafe extern "C" fn fgets(start: *mut c_char, room: c_int, file: *mut File) -> *mut c_char {
    let (line, range) = reading(file, || real::fgets(start, room, file));
    returning(line, label_line(start, (!line.is_null()).then(|| real::strlen(line)), range))
}

unsafe extern "C" fn fgets_checked(
    start: *mut c_char,
    _: usize,
    room: c_int,
    file: *mut File,
) -> *mut c_char {
    fgets(start, room, file)
}

unsafe extern "C" fn getdelim(
    line: *mut *mut c_char,
    room: *mut usize,
    end: c_int,
    file: *mut File,
) -> isize {
    let (len, range) = reading(file, || real::getdelim(line, room, end, file));
    labels::set_value(line, 0);
    labels::set_value(room, 0);
    returning(len, label_line(*line, len.try_into().ok(), range))
}

unsafe extern "C" fn getline(line: *mut *mut c_char, room: *mut usize, file: *mut File) -> isize {
    getdelim(line, room, b'\n'.into(), file)
}

unsafe extern "C" fn feof(file: *mut File) -> c_int {
    let at_end = real::feof(file);
    returning(at_end, if at_end != 0 && input_length(file).is_some() { input::length_label() } else { 0 })
}

unsafe extern "C" fn ftell(file: *mut File) -> i64 {
    let offset = real::ftello(file);
    returning(offset, if input_length(file) == Some(offset as usize) { input::length_label() } else { 0 })
}

/// Looking ahead is `getc` and then this, whose result is the byte.
unsafe extern "C" fn ungetc(byte: c_int, file: *mut File) -> c_int {
    returning(real::ungetc(byte, file), labels::of_argument(0))
}
