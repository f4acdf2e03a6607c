//! Functions that parse a number from text, or return a part of one through a pointer.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;

use brink_protocol::{Notation, Parse, Type};

use crate::labels::{self, Label, returning};
use crate::{input, trace};

stand_in! {
    strtol for strtol, strtoll, strtoq, strtoimax, __isoc23_strtol, __isoc23_strtoll, __isoc23_strtoimax;
    strtoul for strtoul, strtoull, strtouq, strtoumax, __isoc23_strtoul, __isoc23_strtoull, __isoc23_strtoumax;
    strtod for strtod;
    strtof for strtof;
    atoi for atoi;
    atol for atol, atoll;
    atof for atof;
    frexp for frexp;
    frexpf for frexpf;
    modf for modf;
    modff for modff;
}

mod real {
    use super::*;
    unsafe extern "C" {
        pub(super) fn strtol(text: *const c_char, end: *mut *const c_char, base: c_int) -> i64;
        pub(super) fn strtoul(text: *const c_char, end: *mut *const c_char, base: c_int) -> u64;
        pub(super) fn strtod(text: *const c_char, end: *mut *const c_char) -> f64;
        pub(super) fn strtof(text: *const c_char, end: *mut *const c_char) -> f32;
        pub(super) fn frexp(value: f64, exponent: *mut c_int) -> f64;
        pub(super) fn frexpf(value: f32, exponent: *mut c_int) -> f32;
        pub(super) fn modf(value: f64, whole: *mut f64) -> f64;
        pub(super) fn modff(value: f32, whole: *mut f32) -> f32;
    }
}

/// Records that the `len` bytes at `text` were read as a number, and gives the number's label.
///
/// `sort` is `i`, `u` or `f`, and `size` is that of the number. A `radix` of 0 is told by the text's prefix.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_read_number(
    text: *const u8,
    len: usize,
    radix: c_int,
    sort: u8,
    size: usize,
) -> Label {
    let text = core::slice::from_raw_parts(text, len).trim_ascii_start();
    let radix = match (radix, text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text)) {
        (0, [b'0', b'x' | b'X', ..]) => 16,
        (0, [b'0', _, ..]) => 8,
        (0, _) => 10,
        _ => radix as u8,
    };
    let bits = 8 * size.min(8) as u8;
    let ty = if sort == b'f' { Type::float(bits) } else { Type::int(sort == b'i', bits) };
    let label = labels::read(text.as_ptr(), text.len());
    trace::note_parse(Parse::new(text, Ok(Notation { ty, radix })), label);
    returning(label, 0)
}

/// Records that the byte at `found`, or the input's end if that is null, stood where the `len` bytes at `wanted`
/// would have done. Gives the label of that byte.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_read_mismatch(found: *const u8, wanted: *const u8, len: usize) -> Label {
    let label = if found.is_null() { input::length_label() } else { labels::read(found, 1) };
    let found = found.as_ref().map_or(&[][..], core::slice::from_ref);
    trace::note_parse(Parse::new(found, Err(core::slice::from_raw_parts(wanted, len))), label);
    returning(label, 0)
}

/// Finishes a call that read a number from `text` up to `stop`, and gives the number's label.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_converted(
    text: *const c_char,
    stop: *const c_char,
    end: *mut *const c_char,
    radix: c_int,
    sort: u8,
    size: usize,
) -> Label {
    if !end.is_null() {
        *end = stop;
        labels::set_value(end, 0);
    }
    let mut start = text.cast::<u8>();
    if stop > text {
        return __brink_read_number(start, stop.addr() - text.addr(), radix, sort, size);
    }
    while matches!(*start, b' ' | b'\t'..=b'\r') {
        start = start.add(1);
    }
    __brink_read_mismatch(start, c"1".as_ptr().cast(), 1)
}

/// Labels the number that `parse` reads, given where to note its end.
unsafe fn parsing<T>(
    text: *const c_char,
    end: *mut *const c_char,
    (radix, sort): (c_int, u8),
    parse: impl FnOnce(*mut *const c_char) -> T,
) -> T {
    let mut stop = text;
    let value = parse(&mut stop);
    returning(value, __brink_converted(text, stop, end, radix, sort, size_of::<T>()))
}

unsafe extern "C" fn strtol(text: *const c_char, end: *mut *const c_char, base: c_int) -> i64 {
    parsing(text, end, (base, b'i'), |stop| real::strtol(text, stop, base))
}

unsafe extern "C" fn strtoul(text: *const c_char, end: *mut *const c_char, base: c_int) -> u64 {
    parsing(text, end, (base, b'u'), |stop| real::strtoul(text, stop, base))
}

unsafe extern "C" fn strtod(text: *const c_char, end: *mut *const c_char) -> f64 {
    parsing(text, end, (10, b'f'), |stop| real::strtod(text, stop))
}

unsafe extern "C" fn strtof(text: *const c_char, end: *mut *const c_char) -> f32 {
    parsing(text, end, (10, b'f'), |stop| real::strtof(text, stop))
}

unsafe extern "C" fn atoi(text: *const c_char) -> c_int {
    parsing(text, null_mut(), (10, b'i'), |stop| real::strtol(text, stop, 10) as c_int)
}

unsafe extern "C" fn atol(text: *const c_char) -> i64 {
    strtol(text, null_mut(), 10)
}

unsafe extern "C" fn atof(text: *const c_char) -> f64 {
    strtod(text, null_mut())
}

/// Gives both parts of a float the label of the whole.
fn splitting<T, Part>(first: T, second: *mut Part) -> T {
    labels::set_value(second, labels::of_argument(0));
    returning(first, labels::of_argument(0))
}

unsafe extern "C" fn frexp(value: f64, exponent: *mut c_int) -> f64 {
    splitting(real::frexp(value, exponent), exponent)
}

unsafe extern "C" fn frexpf(value: f32, exponent: *mut c_int) -> f32 {
    splitting(real::frexpf(value, exponent), exponent)
}

unsafe extern "C" fn modf(value: f64, whole: *mut f64) -> f64 {
    splitting(real::modf(value, whole), whole)
}

unsafe extern "C" fn modff(value: f32, whole: *mut f32) -> f32 {
    splitting(real::modff(value, whole), whole)
}
