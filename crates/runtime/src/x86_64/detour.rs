//! The machine code that leads one of the C library's system calls through a trampoline.

use core::ffi::c_long;

pub(crate) const JUMP_LEN: usize = 5;
pub(crate) const TRAMPOLINE_LEN: usize = 56;

/// What all trampolines consult. It must lie within 2 GiB of them.
#[repr(C)]
pub(crate) struct Switchboard {
    /// The address of a function that makes the system call in `rax`.
    pub(crate) callee: usize,
    /// A bit for each number of a system call that goes to the callee. The trampoline makes any other itself.
    pub(crate) numbers: [u64; 8],
}

/// The instructions of one system call, which are long enough for a jump to take their place.
pub(crate) struct CallSite {
    pub(crate) start: usize,
    /// The instruction that loads the call's number is the last `load_len` of these bytes.
    before: [u8; 6],
    load_len: usize,
    /// What follows the call and is written over, and the address after that.
    displaced: &'static [u8],
    end: usize,
}

impl CallSite {
    /// The call `number` whose `syscall` ends at `end`, if the number is loaded just before.
    ///
    /// # Safety
    /// Eight bytes on each side of `end` must be readable.
    pub(crate) unsafe fn ending_at(end: usize, number: c_long) -> Option<CallSite> {
        const TEST_FOR_ERROR: [u8; 6] = [0x48, 0x3d, 0, 0xf0, 0xff, 0xff];
        // SAFETY: passed on from the caller.
        let (before, after) = unsafe { (*((end - 8) as *const [u8; 6]), *(end as *const [u8; 6])) };
        let (load_len, displaced) = match before {
            // `mov eax, number`, unless a prefix makes it one to `r8d`.
            [prefix, 0xb8, a, b, c, d]
                if prefix != 0x41 && number == u32::from_le_bytes([a, b, c, d]).into() =>
            {
                (5, &[][..])
            }
            // `xor eax, eax` is too short alone.
            [.., 0x31, 0xc0] if number == 0 && after == TEST_FOR_ERROR => (2, &TEST_FOR_ERROR[..]),
            // From glibc 2.41 on, one function makes `read`, `write` and all other calls that can be cancelled. It takes
            // the number from its stack: `mov rax, [rsp + n]`, or `mov rax, [rbp + n]` with frame pointers.
            [_, 0x48, 0x8b, 0x44, 0x24, _] => (5, &[][..]),
            [.., 0x48, 0x8b, 0x45, _] => (4, &[][..]),
            _ => return None,
        };
        Some(CallSite { start: end - 2 - load_len, before, load_len, displaced, end: end + displaced.len() })
    }

    /// A trampoline for the address `place` that consults the [`Switchboard`] at `board`, and the jump to it. `None` if
    /// they are too far apart.
    pub(crate) fn detour(
        &self,
        place: usize,
        board: usize,
    ) -> Option<([u8; TRAMPOLINE_LEN], [u8; JUMP_LEN])> {
        let distance =
            |from: usize, to: usize| i32::try_from(to as isize - from as isize).ok().map(i32::to_le_bytes);
        let loaded = place + self.load_len;
        let parts: [&[u8]; 12] = [
            &self.before[self.before.len() - self.load_len..],
            // `bt [numbers], rax`, and `jnc` to the `syscall` below.
            &[0x48, 0x0f, 0xa3, 0x05],
            &distance(loaded + 8, board + core::mem::offset_of!(Switchboard, numbers))?,
            &[0x73, 21],
            // `lea rsp, [rsp - 128]` passes over the red zone, and `call [callee]` follows.
            &[0x48, 0x8d, 0x64, 0x24, 0x80, 0xff, 0x15],
            &distance(loaded + 21, board + core::mem::offset_of!(Switchboard, callee))?,
            &[0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0],
            // `jmp` over the `syscall`.
            &[0xeb, 2],
            &[0x0f, 0x05],
            self.displaced,
            &[0xe9],
            &distance(loaded + 38 + self.displaced.len(), self.end)?,
        ];
        let (mut trampoline, [a, b, c, d]) =
            ([0xcc; TRAMPOLINE_LEN], distance(self.start + JUMP_LEN, place)?);
        trampoline.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, &byte)| *to = byte);
        Some((trampoline, [0xe9, a, b, c, d]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::x86_64::PAGE;

    /// What the function `head; syscall; tail` returns for each of `numbers` once its call has a detour. The callee
    /// takes the call `chosen` alone, and answers 77.
    fn results(head: &[u8], tail: &[u8], chosen: c_long, numbers: [c_long; 2]) -> [c_long; 2] {
        let rights = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: all that is written and run lies in the fresh page, which starts with the switchboard.
        unsafe {
            let page = libc::mmap(
                core::ptr::null_mut(),
                PAGE,
                rights,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            );
            let [callee, function, place] = [256, 512, 1024].map(|offset| page.expose_provenance() + offset);
            let put = |at: usize, bytes: &[u8]| core::ptr::copy(bytes.as_ptr(), at as *mut u8, bytes.len());
            *page.cast() = Switchboard { callee, numbers: [0; 8] };
            (*page.cast::<Switchboard>()).numbers[chosen as usize / 64] = 1 << (chosen % 64);
            put(callee, &[0xb8, 77, 0, 0, 0, 0xc3]);
            let end = function + head.len() + 2;
            put(function, head);
            put(end - 2, &[0x0f, 0x05]);
            put(end, tail);
            let site = CallSite::ending_at(end, numbers[0]).unwrap();
            let (trampoline, jump) = site.detour(place, page.addr()).unwrap();
            put(place, &trampoline);
            put(site.start, &jump);
            let call = core::mem::transmute::<usize, extern "C" fn(c_long) -> c_long>(function);
            numbers.map(|number| call(number))
        }
    }

    #[test]
    fn a_trampoline_diverts_the_chosen_calls_and_makes_the_others() {
        let (process, numbers) = (crate::sys::process_id().into(), [libc::SYS_getpid, libc::SYS_getppid]);
        // `push rdi; push rdi; mov rax, [rsp + 8]`, and `pop rdi; pop rdi; ret`.
        let from_stack =
            results(&[0x57, 0x57, 0x48, 0x8b, 0x44, 0x24, 8], &[0x5f, 0x5f, 0xc3], numbers[1], numbers);
        // `push rbp; mov rbp, rsp; push rdi; mov rax, [rbp - 8]`, and `leave; ret`.
        let head = [0x55, 0x48, 0x89, 0xe5, 0x57, 0x48, 0x8b, 0x45, 0xf8];
        let from_frame = results(&head, &[0xc9, 0xc3], numbers[1], numbers);
        assert_eq!([from_stack, from_frame], [[process, 77]; 2]);
        let constant = [0xb8, libc::SYS_getpid as u8, 0, 0, 0];
        assert_eq!(results(&constant, &[0xc3], numbers[0], numbers), [77; 2]);
        assert_eq!(results(&constant, &[0xc3], numbers[1], numbers), [process; 2]);
    }
}
