//! Sorting, in which each element keeps its labels.
//!
//! The real function sorts pointers to the elements, with the same comparisons as it would make on the elements
//! themselves. Those are then moved once, with their labels.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use crate::labels;

stand_in! {
    qsort for qsort;
    qsort_r for qsort_r;
}

/// A comparison for `qsort` takes no third argument, and ignores one.
type Compare = unsafe extern "C" fn(*const c_void, *const c_void, *mut c_void) -> c_int;

unsafe extern "C" fn compare_targets(a: *const c_void, b: *const c_void, own: *mut c_void) -> c_int {
    let (compare, argument) = *own.cast::<(Compare, *mut c_void)>();
    labels::pass_arguments([0; 3]);
    compare(*a.cast(), *b.cast(), argument)
}

unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    to.copy_from(from, len);
    labels::copy(to, from, len);
}

unsafe extern "C" fn qsort(start: *mut u8, count: usize, size: usize, compare: Compare) {
    qsort_r(start, count, size, compare, null_mut());
}

unsafe extern "C" fn qsort_r(
    start: *mut u8,
    count: usize,
    size: usize,
    compare: Compare,
    argument: *mut c_void,
) {
    let order = libc::calloc(count, size.saturating_add(size_of::<*mut u8>())).cast::<*mut u8>();
    if order.is_null() {
        return libc::qsort_r(start.cast(), count, size, Some(compare), argument);
    }
    (0..count).for_each(|index| *order.add(index) = start.add(index * size));
    let mut own = (compare, argument);
    libc::qsort_r(order.cast(), count, size_of::<*mut u8>(), Some(compare_targets), (&raw mut own).cast());
    let sorted = order.add(count).cast::<u8>();
    (0..count).for_each(|index| copy(sorted.add(index * size), *order.add(index), size));
    copy(start, sorted, count * size);
    libc::free(order.cast());
}
