//! All that the runtime knows of the processor: thread-local storage, the registers at a signal, and system calls.

use core::ffi::c_long;
use core::ops::Range;

use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};

pub(crate) const PAGE: usize = 4096;

// Every instrumented module defines this variable too; stable Rust cannot name a thread-local of C's.
core::arch::global_asm!(
    ".pushsection .tbss.brink.context,\"awTG\",@nobits,brink.context,comdat",
    ".weak brink.context",
    ".type brink.context,@object",
    ".size brink.context,4",
    ".balign 4",
    "brink.context: .zero 4",
    ".popsection",
);

/// The address of the thread's calling context.
pub(crate) fn context_address() -> *mut u32 {
    let address;
    // SAFETY: this only computes the address of the thread's own copy of the variable above.
    unsafe {
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + brink.context@GOTTPOFF]",
            out(reg) address,
            options(nostack, readonly),
        );
    }
    address
}

core::arch::global_asm!(
    ".pushsection .text.__brink_direct,\"ax\",@progbits",
    ".hidden __brink_direct, __brink_sigreturn, __brink_direct_end",
    ".globl __brink_direct, __brink_sigreturn, __brink_direct_end",
    "__brink_direct: syscall",
    "ret",
    "__brink_sigreturn: mov eax, {sigreturn}",
    "syscall",
    "ud2",
    "__brink_direct_end:",
    ".popsection",
    sigreturn = const libc::SYS_rt_sigreturn,
);

unsafe extern "C" {
    static __brink_direct: u8;
    static __brink_sigreturn: u8;
    static __brink_direct_end: u8;
}

/// The code whose system calls are not intercepted.
pub(crate) fn direct_code() -> Range<usize> {
    (&raw const __brink_direct).addr()..(&raw const __brink_direct_end).addr()
}

/// Where a signal handler returns to.
pub(crate) fn sigreturn() -> usize {
    (&raw const __brink_sigreturn).addr()
}

/// Makes a system call, and gives its result, which is an error number below zero if it failed.
///
/// # Safety
/// The arguments must be valid for that call.
pub(crate) unsafe fn direct_call<const N: usize>(number: c_long, given: [usize; N]) -> isize {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result;
    // SAFETY: the stub changes only the registers that are named here.
    unsafe {
        core::arch::asm!(
            "call __brink_direct",
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

pub(crate) const SYSTEM_CALL_AND_RETURN: [u8; 3] = [0x0f, 0x05, 0xc3];
pub(crate) const JUMP_LEN: usize = 5;
pub(crate) const TRAMPOLINE_LEN: usize = 48;

/// The instructions of one system call, which are long enough for a jump to take their place.
pub(crate) struct CallSite {
    pub(crate) start: usize,
    number: u32,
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
        let (before, after) = unsafe { (*((end - 8) as *const [u8; 8]), *(end as *const [u8; 6])) };
        let (start, displaced) = match before {
            // `mov eax, number`, unless a prefix makes it one to `r8d`.
            [prefix, 0xb8, a, b, c, d, ..]
                if prefix != 0x41 && number == u32::from_le_bytes([a, b, c, d]).into() =>
            {
                (end - 7, &[][..])
            }
            // `xor eax, eax` is too short alone.
            [.., 0x31, 0xc0, _, _] if number == 0 && after == TEST_FOR_ERROR => {
                (end - 4, &TEST_FOR_ERROR[..])
            }
            _ => return None,
        };
        Some(CallSite { start, number: number as u32, displaced, end: end + displaced.len() })
    }

    /// A trampoline for the address `place` that calls the address stored at `callee`, and the jump to it. `None` if
    /// they are too far apart.
    pub(crate) fn detour(
        &self,
        place: usize,
        callee: usize,
    ) -> Option<([u8; TRAMPOLINE_LEN], [u8; JUMP_LEN])> {
        let distance =
            |from: usize, to: usize| i32::try_from(to as isize - from as isize).ok().map(i32::to_le_bytes);
        let parts: [&[u8]; 9] = [
            // `lea rsp, [rsp - 128]` passes over the red zone.
            &[0x48, 0x8d, 0x64, 0x24, 0x80],
            &[0xb8],
            &self.number.to_le_bytes(),
            &[0xff, 0x15],
            &distance(place + 16, callee)?,
            &[0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0],
            self.displaced,
            &[0xe9],
            &distance(place + 29 + self.displaced.len(), self.end)?,
        ];
        let (mut trampoline, [a, b, c, d]) =
            ([0xcc; TRAMPOLINE_LEN], distance(self.start + JUMP_LEN, place)?);
        trampoline.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, &byte)| *to = byte);
        Some((trampoline, [0xe9, a, b, c, d]))
    }
}

/// Copies a page, or fills it with zeros if `from` is 0. The program or a sanitizer may have a `memcpy` of its own.
///
/// # Safety
/// Both addresses must be those of whole pages.
pub(crate) unsafe fn copy_page(from: usize, to: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        if from == 0 {
            core::arch::asm!("rep stosb", inout("rdi") to => _, inout("rcx") PAGE => _, in("al") 0u8);
        } else {
            core::arch::asm!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") PAGE => _);
        }
    }
}

/// The state of the program that a signal has interrupted. This is as much of a `ucontext_t` as the kernel writes.
#[repr(C)]
pub(crate) struct Interrupted {
    _flags_and_link: [usize; 2],
    _stack: libc::stack_t,
    machine: libc::mcontext_t,
    blocked_signals: u64,
}

/// What [`Interrupted::save`] keeps. Zero bytes are a valid value.
#[repr(C)]
pub(crate) struct Registers {
    general: [i64; REG_RIP as usize + 2],
    /// The start of the floating-point state, which holds the modes and the flags.
    floats: [u64; 4],
    blocked_signals: u64,
}

impl Interrupted {
    /// The address of the instruction that faulted, or that runs next.
    pub(crate) fn instruction(&self) -> u64 {
        self.machine.gregs[REG_RIP as usize] as u64
    }

    /// The number and the arguments of the system call that was intercepted.
    pub(crate) fn system_call(&self) -> (c_long, [usize; 6]) {
        let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9];
        (
            self.machine.gregs[REG_RAX as usize],
            arguments.map(|index| self.machine.gregs[index as usize] as usize),
        )
    }

    pub(crate) fn blocks_signals(&self) -> bool {
        self.blocked_signals != 0
    }

    pub(crate) fn set_result(&mut self, result: isize) {
        self.machine.gregs[REG_RAX as usize] = result as i64;
    }

    pub(crate) fn go_to(&mut self, address: usize) {
        self.machine.gregs[REG_RIP as usize] = address as i64;
    }

    /// Has the two bytes of the `syscall` instruction run again.
    pub(crate) fn repeat_system_call(&mut self) {
        self.machine.gregs[REG_RIP as usize] -= 2;
    }

    pub(crate) fn save(&self) -> Registers {
        // SAFETY: the kernel has saved the floating-point state there.
        let floats = unsafe { *self.machine.fpregs.cast() };
        let general = core::array::from_fn(|index| self.machine.gregs[index]);
        Registers { general, floats, blocked_signals: self.blocked_signals }
    }

    /// Has the program go on from where `registers` were saved.
    pub(crate) fn restore(&mut self, registers: &Registers) {
        self.machine.gregs.iter_mut().zip(registers.general).for_each(|(register, saved)| *register = saved);
        self.blocked_signals = registers.blocked_signals;
        // SAFETY: the kernel restores the floating-point state from there.
        unsafe { *self.machine.fpregs.cast() = registers.floats };
    }
}
