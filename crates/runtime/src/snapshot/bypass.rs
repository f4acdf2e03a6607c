//! Letting the C library's harmless system calls, such as `read` and `write`, go past the interception.
//!
//! A signal costs ten times as much as such a call. So the place of an intercepted one is rewritten as a jump to a
//! trampoline, which makes the call from the code that is never intercepted.

use core::ffi::c_long;

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use super::layout::Span;
use super::{calls, kernel};
use crate::x86_64::{self, CallSite, JUMP_LEN, PAGE, Switchboard, TRAMPOLINE_LEN};

#[repr(C)]
pub(super) struct Bypass {
    /// The page of trampolines, or 0. It starts with their switchboard. It is shared, and so no part of the snapshot.
    page: usize,
    used: usize,
    /// A bit for the number of each harmless call.
    harmless: [u64; 8],
}

impl Bypass {
    /// Maps the page. Where the system refuses, every call stays intercepted.
    pub(super) fn map(&mut self) {
        let (rights, flags) = (PROT_READ | PROT_WRITE | PROT_EXEC, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: a mapping at an address of the kernel's choice disturbs nothing, and the switchboard lies within it.
        unsafe {
            let Some(page) =
                kernel::attempt(libc::SYS_mmap, [0, PAGE, rights as usize, flags as usize, usize::MAX])
            else {
                return;
            };
            (self.page, self.used) = (page, size_of::<Switchboard>());
            (*(page as *mut Switchboard)).callee = x86_64::direct_code().start;
        }
        for number in (0..64 * self.harmless.len()).filter(|&number| calls::leaves_no_trace(number as c_long))
        {
            self.harmless[number / 64] |= 1 << (number % 64);
        }
        self.allow(true);
    }

    /// Has the harmless calls of the trampolines go straight to the kernel, or be intercepted after all.
    pub(super) fn allow(&self, allows: bool) {
        if self.page != 0 {
            // SAFETY: the page is mapped for writing.
            unsafe {
                (*(self.page as *mut Switchboard)).numbers = if allows { self.harmless } else { [0; 8] }
            };
        }
    }

    /// Rewrites the system call `number` that ends at `end`, if it lies in the C library's `code` and has a known form.
    /// Gives the address from which the program is to make it again.
    pub(super) fn add(&mut self, number: c_long, end: usize, code: Span) -> Option<usize> {
        let place = self.page + self.used;
        (self.page != 0
            && self.used + TRAMPOLINE_LEN <= PAGE
            && code.holds(Span { start: end - 8, end: end + 8 }))
        .then_some(())?;
        // SAFETY: the library's code can be read. It is writable only while this one thread changes it.
        unsafe {
            let site = CallSite::ending_at(end, number)?;
            let (trampoline, jump) = site.detour(place, self.page)?;
            let pages = Span::of(site.start, JUMP_LEN);
            let start = site.start / PAGE * PAGE;
            let protect =
                |rights| kernel::attempt(libc::SYS_mprotect, [start, pages.end - start, rights as usize]);
            protect(PROT_READ | PROT_WRITE | PROT_EXEC)?;
            *(place as *mut [u8; TRAMPOLINE_LEN]) = trampoline;
            *(site.start as *mut [u8; JUMP_LEN]) = jump;
            protect(PROT_READ | PROT_EXEC);
        }
        self.used += TRAMPOLINE_LEN;
        Some(place)
    }
}
