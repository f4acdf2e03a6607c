//! Noting where a run crashed or hung, before it dies.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use brink_protocol::shared::{HANG_SIGNAL, MAX_FRAMES, Shared, StackFrame};
use libc::{SIGABRT, SIGILL, SIGTRAP, siginfo_t};

use crate::handlers::{self, Disposition};
use crate::x86_64::Interrupted;
use crate::{context, heap, link, sys};

/// The program's own handlers run on this stack too.
const STACK_SIZE: usize = 1 << 18;
/// A run ends once this many calls of the program's handlers have not returned, as when a handler itself faults.
const MOST_OPEN_HANDLERS: u32 = 32;

static OPEN_HANDLERS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn install(shared: &Shared) {
    // SAFETY: the stack is fresh memory of the stated size, and the array has room for one address.
    unsafe {
        if let Some(base) = sys::map(STACK_SIZE, libc::MAP_PRIVATE) {
            libc::sigaltstack(
                &libc::stack_t { ss_sp: base.cast(), ss_flags: 0, ss_size: STACK_SIZE },
                null_mut(),
            );
        }
        if wants_callers(shared) {
            // The first call loads the unwinder, which a broken heap would not allow later.
            libc::backtrace(&mut null_mut(), 1);
        }
    }
    handlers::watch(on_signal);
}

/// Whether a crash has its whole stack noted. That of a harness may depend on earlier inputs, and so never replay.
fn wants_callers(shared: &Shared) -> bool {
    shared.control.replaying.get() | shared.control.is_harness.get() != 0
}

/// Who has caused a signal.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// An instruction has faulted.
    Fault,
    /// The process has sent it to itself.
    Raised,
    /// Another process has sent it.
    Sent,
}

extern "C" fn on_signal(signal: c_int, details: &siginfo_t, program: &mut Interrupted) {
    let Some(shared) = link::shared() else { return };
    if heap::is_checking() {
        sys::exit(0);
    }
    let origin = match details.si_code {
        1.. => Origin::Fault,
        // SAFETY: a signal that no fault has caused names its sender.
        _ if unsafe { details.si_pid() } == sys::process_id() => Origin::Raised,
        _ => Origin::Sent,
    };
    if origin != Origin::Sent && crate::calls::excuses(&shared.calls, signal) {
        sys::exit(0);
    }
    let is_hang = signal == HANG_SIGNAL && origin == Origin::Sent;
    // `abort` dies of its signal even after a handler has returned, and with no second call of this one.
    let may_be_abort = signal == SIGABRT && origin == Origin::Raised;
    // Programs run instructions on trial to learn what the processor has, and breakpoints to look for a debugger.
    let is_trial = signal == SIGTRAP || signal == SIGILL && origin == Origin::Fault && !program.is_at_trap();
    match handlers::deliver(signal) {
        _ if is_hang => {}
        Disposition::Caught(handler) if is_trial || origin != Origin::Fault && !may_be_abort => {
            return handler(signal, details, program);
        }
        Disposition::Caught(handler) if OPEN_HANDLERS.fetch_add(1, Relaxed) < MOST_OPEN_HANDLERS => {
            // A handler that returns has repaired the fault, as a garbage collector's does. One that exits or jumps
            // away leaves the crash noted.
            let is_first = note_crash(shared, signal, program);
            shared.control.is_caught.set(shared.control.is_caught.get() | u8::from(is_first));
            handler(signal, details, program);
            OPEN_HANDLERS.fetch_sub(1, Relaxed);
            return withdraw_crash(shared, is_first);
        }
        Disposition::Ignored if origin != Origin::Fault => {
            return withdraw_crash(shared, may_be_abort && note_crash(shared, signal, program));
        }
        _ => {}
    }
    // A signal can reach a new child before the handlers of `fork` have marked it.
    let is_descendant = shared.control.child.get() != sys::process_id();
    // A program may end its own children with any signal.
    if !(is_descendant && origin == Origin::Sent) {
        note_crash(shared, signal, program);
    }
    // A process that exits may restore its snapshot, which is far quicker than a new one.
    if shared.control.replaying.get() == 0 && !is_descendant {
        sys::exit(0);
    }
    // SAFETY: the default action needs no function.
    unsafe { sys::handle(signal, libc::SIG_DFL as *const (), 0) };
    // A core dump would be slow, and a system that pipes them to a crash reporter ignores their size limit.
    sys::prctl(libc::PR_SET_DUMPABLE, 0);
    sys::raise(signal);
}

/// Notes where the `program` has met `signal`, unless a process of this run has crashed before. Gives whether it did.
fn note_crash(shared: &Shared, signal: c_int, program: &Interrupted) -> bool {
    let (control, address) = (&shared.control, program.instruction());
    if control.signal.get() != 0 {
        return false;
    }
    control.signal.set(signal as u8);
    // The calling context tells apart crashes at one address inside the C library.
    control.crash_hash.set(address ^ u64::from(context::get()) << 32);
    control.last_errno.set(sys::errno());
    control.frame_len.set(0);
    sys::keeping_errno(|| {
        if wants_callers(shared) { note_stack(shared, Some(address)) } else { note_frame(shared, address) }
    });
    true
}

/// Has the run count as sound again if it `was_noted` as a crash. The stack stays, in case the process dies after all.
fn withdraw_crash(shared: &Shared, was_noted: bool) {
    if was_noted {
        shared.control.signal.set(0);
        shared.control.is_caught.set(0);
    }
}

/// Notes the calls under way, from the instruction `faulting` on if a signal handler asks.
pub(crate) fn note_stack(shared: &Shared, faulting: Option<u64>) {
    link::list_images(shared);
    shared.control.frame_len.set(0);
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
