//! Making a child cheaper. Most of a short run's time goes to page faults, so each shortcut avoids some.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use brink_protocol::symbols::Module;

use crate::{link, server, sys};

const PAGE: u64 = crate::x86_64::PAGE as u64;
/// Copying the page table of a larger segment would cost more than faulting in the part that a run uses.
const LARGEST_SEGMENT: u64 = 3 << 20;

static HAS_LIBRARIES: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static __executable_start: u8;
    static _end: u8;
    static __fini_array_start: usize;
    static __fini_array_end: usize;
    fn __cxa_atexit(handler: extern "C" fn(*mut c_void), argument: *mut c_void, owner: *mut c_void) -> c_int;
}

/// Notes whether `module` lies in a shared library.
pub(crate) fn note_module(module: &Module) {
    let program = (&raw const __executable_start).addr()..(&raw const _end).addr();
    HAS_LIBRARIES.fetch_or(!program.contains(&core::ptr::from_ref(module).addr()), Relaxed);
}

/// Ends each child after the program's own exit handlers, if no instrumented code could run after those. Its
/// streams are then not flushed, and its status is 0.
pub(crate) fn skip_library_destructors() {
    extern "C" fn leave(_: *mut c_void) {
        // The start-up files bring one destructor of their own.
        let destructors = (&raw const __fini_array_end).addr() - (&raw const __fini_array_start).addr();
        if destructors <= size_of::<usize>() && !HAS_LIBRARIES.load(Relaxed) && !server::is_descendant() {
            sys::exit(0);
        }
    }
    // SAFETY: the handler ignores its argument, and lives as long as the process.
    unsafe { __cxa_atexit(leave, core::ptr::null_mut(), core::ptr::null_mut()) };
}

/// Loads the user's locale, and leaves the program's own as it is. The C library keeps the data, so that `setlocale` in
/// a run opens and maps no file.
pub(crate) fn load_locale() {
    // SAFETY: the name ends in a zero byte. A failure leaves nothing behind.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), core::ptr::null_mut()) };
}

/// Has `fork` copy the page tables of the code that the server has already run.
///
/// The kernel does that only for a mapping with a private page in it, so one page of each is written to.
pub(crate) fn share_code_pages() {
    const READ_AND_EXECUTE: c_int = libc::PROT_READ | libc::PROT_EXEC;
    link::each_image(|index, object| {
        for header in link::segments(object)
            .filter(|header| header.p_flags == libc::PF_R | libc::PF_X && header.p_memsz <= LARGEST_SEGMENT)
        {
            let start = (object.dlpi_addr + header.p_vaddr) / PAGE * PAGE;
            let len = object.dlpi_addr + header.p_vaddr + header.p_memsz - start;
            // SAFETY: no byte changes, and the segment stays executable throughout. A refusal is harmless.
            unsafe {
                if len > 16 * PAGE
                    && libc::syscall(libc::SYS_mprotect, start, len, READ_AND_EXECUTE | libc::PROT_WRITE) == 0
                {
                    libc::syscall(libc::SYS_madvise, start, PAGE, libc::MADV_POPULATE_WRITE);
                    libc::syscall(libc::SYS_mprotect, start, len, READ_AND_EXECUTE);
                    if index == 0 {
                        libc::syscall(libc::SYS_madvise, start, len, libc::MADV_POPULATE_READ);
                    }
                }
            }
        }
    });
}
