//! All that the runtime knows of the processor: thread-local storage, the registers at a signal, and system calls.

mod detour;

use core::ffi::c_long;
use core::ops::Range;

use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};

pub(crate) use detour::{CallSite, JUMP_LEN, Switchboard, TRAMPOLINE_LEN};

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

#[cfg(not(brink_twin))]
core::arch::global_asm!(
    ".pushsection .tbss.brink.mask,\"awT\",@nobits",
    ".globl brink.mask",
    ".hidden brink.mask",
    ".balign 8",
    "brink.mask: .zero 8",
    ".popsection",
);

/// The address of the set of signals that the thread believes it has blocked, and that the runtime keeps open.
#[cfg(not(brink_twin))]
pub(crate) fn feigned_mask_address() -> *mut u64 {
    let address;
    // SAFETY: as in `context_address`.
    unsafe {
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + brink.mask@GOTTPOFF]",
            out(reg) address,
            options(nostack, readonly),
        );
    }
    address
}

/// The address of a symbol that the program may lack, or 0. Stable Rust has no weak references.
macro_rules! weak_address {
    ($name:literal) => {{
        let address: usize;
        core::arch::asm!(
            concat!(".weak ", $name),
            concat!("mov {0}, qword ptr [rip + ", $name, "@GOTPCREL]"),
            out(reg) address,
            options(nostack, readonly, preserves_flags),
        );
        address
    }};
}
#[cfg(not(brink_twin))]
pub(crate) use weak_address;

/// Defines functions of the C library as jumps to the runtime's. They are weak, so a program's own take their place.
#[cfg(all(brink_embedded, not(brink_twin)))]
macro_rules! stand_in_for {
    ($($name:literal => $function:ident,)*) => {$(
        core::arch::global_asm!(
            ".pushsection .text.__brink_stand_ins,\"ax\",@progbits",
            concat!(".weak ", $name),
            concat!(".type ", $name, ",@function"),
            concat!($name, ": jmp {0}"),
            ".popsection",
            sym $function,
        );
    )*};
}
#[cfg(all(brink_embedded, not(brink_twin)))]
pub(crate) use stand_in_for;

/// The length and the alignment of the fields that the kernel keeps in a thread's `rseq` area.
pub(crate) const RSEQ_LEN: usize = 32;

/// The address of the thread's `rseq` area, or 0 before glibc 2.35.
pub(crate) fn rseq_area() -> usize {
    // SAFETY: the C library's variable holds the area's distance from the thread pointer.
    unsafe {
        let thread: usize;
        core::arch::asm!("mov {0}, qword ptr fs:[0]", out(reg) thread, options(nostack, readonly));
        let offset = (weak_address!("__rseq_offset") as *const isize).as_ref();
        offset.map_or(0, |&offset| thread.wrapping_add_signed(offset))
    }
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
            copy_bytes(from, to, PAGE);
        }
    }
}

/// # Safety
/// `len` bytes must be readable at `from`, and writable at `to`.
pub(crate) unsafe fn copy_bytes(from: usize, to: usize, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        core::arch::asm!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len => _)
    };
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

    /// Whether the illegal instruction that has faulted is `ud2` or `ud1`, by which compilers stop a program.
    #[cfg(not(brink_twin))]
    pub(crate) fn is_at_trap(&self) -> bool {
        // SAFETY: the processor has just read the instruction. Each byte is read only if it is a part of that.
        let byte = |index: usize| unsafe { *(self.instruction() as *const u8).add(index) };
        let start = usize::from(byte(0) == 0x67);
        byte(start) == 0x0f && matches!(byte(start + 1), 0x0b | 0xb9)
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
