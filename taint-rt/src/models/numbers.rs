//! Functions that parse a number from text, or return a part of one through a pointer.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;

use crate::labels::{self, returning};

stand_in! {
    strtol for strtol, strtoll, strtoq, strtoimax, __isoc23_strtol, __isoc23_strtoll, __isoc23_strtoimax;
    strtoul for strtoul, strtoull, strtouq, strtoumax, __isoc23_strtoul, __isoc23_strtoull, __isoc23_strtoumax;
    strtod for strtod;
    strtof for strtof;
    atol for atoi, atol, atoll;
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

/// Labels a parsed number by the text that made it, or by the byte that stood where it was expected.
unsafe fn parsing<T>(
    text: *const c_char,
    end: *mut *const c_char,
    parse: impl FnOnce(*mut *const c_char) -> T,
) -> T {
    let mut stop = text;
    let value = parse(&mut stop);
    if !end.is_null() {
        *end = stop;
        labels::set_value(end, 0);
    }
    let mut start = text;
    while matches!(*start as u8, b' ' | b'\t'..=b'\r') {
        start = start.add(1);
    }
    returning(value, labels::read(start, stop.addr().saturating_sub(start.addr()).max(1)))
}

unsafe extern "C" fn strtol(text: *const c_char, end: *mut *const c_char, base: c_int) -> i64 {
    parsing(text, end, |stop| real::strtol(text, stop, base))
}

unsafe extern "C" fn strtoul(text: *const c_char, end: *mut *const c_char, base: c_int) -> u64 {
    parsing(text, end, |stop| real::strtoul(text, stop, base))
}

unsafe extern "C" fn strtod(text: *const c_char, end: *mut *const c_char) -> f64 {
    parsing(text, end, |stop| real::strtod(text, stop))
}

unsafe extern "C" fn strtof(text: *const c_char, end: *mut *const c_char) -> f32 {
    parsing(text, end, |stop| real::strtof(text, stop))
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
