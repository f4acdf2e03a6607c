//! Noting where a run crashed or hung, before it dies.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use brink_protocol::shared::{HANG_SIGNAL, MAX_FRAMES, Shared, StackFrame};
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

use crate::x86_64::Interrupted;
use crate::{context, link, sys};

const SIGNALS: [c_int; 7] = [SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, HANG_SIGNAL];
const STACK_SIZE: usize = 1 << 16;

pub(crate) fn install(shared: &Shared) {
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
    // SAFETY: the stack is fresh memory of the stated size, and the handler has the signature for `SA_SIGINFO`.
    unsafe {
        if let Some(base) = sys::map(STACK_SIZE, libc::MAP_PRIVATE) {
            libc::sigaltstack(
                &libc::stack_t { ss_sp: base.cast(), ss_flags: 0, ss_size: STACK_SIZE },
                null_mut(),
            );
        }
        for signal in SIGNALS {
            sys::handle(signal, on_signal as *const (), flags);
        }
        if wants_callers(shared) {
            // The first call loads the unwinder, which a broken heap would not allow later.
            libc::backtrace(&mut null_mut(), 1);
        }
    }
}

/// Whether a crash has its whole stack noted. That of a harness may depend on earlier inputs, and so never replay.
fn wants_callers(shared: &Shared) -> bool {
    shared.control.replaying.get() | shared.control.is_harness.get() != 0
}

/// Whether the program has put a handler of its own in the place of the runtime's for SIGFPE.
pub(crate) fn catches_traps() -> bool {
    // SAFETY: zeros are a valid action. With no new one, the call only fills in the old.
    let handler = unsafe {
        let mut action: libc::sigaction = core::mem::zeroed();
        libc::sigaction(SIGFPE, core::ptr::null(), &mut action);
        action.sa_sigaction
    };
    ![libc::SIG_DFL, libc::SIG_IGN, on_signal as *const () as usize].contains(&handler)
}

extern "C" fn on_signal(signal: c_int, _: *const c_void, program: &Interrupted) {
    // `SA_RESETHAND` would do this unseen by a snapshot, which then could not put the handler back.
    // SAFETY: the default action needs no function.
    unsafe { sys::handle(signal, libc::SIG_DFL as *const (), 0) };
    if let Some(shared) = link::shared() {
        let address = program.instruction();
        // The calling context tells apart crashes at one address inside the C library.
        shared.control.crash_hash.set(address ^ u64::from(context::get()) << 32);
        shared.control.crash_errno.set(sys::errno());
        if wants_callers(shared) {
            note_stack(shared, Some(address));
        } else {
            note_frame(shared, address);
        }
        // A process that exits may restore its snapshot, which is far quicker than a new one.
        if shared.control.replaying.get() == 0 && shared.control.child.get() == sys::process_id() {
            shared.control.signal.set(signal as u8);
            sys::exit(0);
        }
    }
    // A core dump would be slow, and a system that pipes them to a crash reporter ignores their size limit.
    sys::prctl(libc::PR_SET_DUMPABLE, 0);
    sys::raise(signal);
}

/// Notes the calls under way, from the instruction `faulting` on if a signal handler asks.
pub(crate) fn note_stack(shared: &Shared, faulting: Option<u64>) {
    link::list_images(shared);
    faulting.inspect(|&address| note_frame(shared, address));
    let mut stack = [0u64; MAX_FRAMES];
    // SAFETY: the array has room for that many addresses.
    let depth = unsafe { libc::backtrace(stack.as_mut_ptr().cast(), MAX_FRAMES as c_int) };
    let callers = stack
        .iter()
        .take(depth as usize)
        .skip_while(|&&frame| faulting.is_some_and(|address| frame != address))
        .skip(1);
    // One byte back from a return address lies within the call.
    callers.for_each(|caller| note_frame(shared, caller.wrapping_sub(1)));
}

fn note_frame(shared: &Shared, address: u64) {
    link::each_image(|image, object| {
        let holds = |header: &libc::Elf64_Phdr| {
            address.wrapping_sub(object.dlpi_addr).wrapping_sub(header.p_vaddr) < header.p_memsz
        };
        let len = shared.control.frame_len.get();
        if let Some(slot) = shared.frames.get(len as usize).filter(|_| link::segments(object).any(holds)) {
            slot.set(StackFrame { image: image as u64, address });
            shared.control.frame_len.set(len + 1);
        }
    });
}
