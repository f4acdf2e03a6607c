//! The program's own signal handlers and masks, which must not hide a crash or a hang from the runtime.
//!
//! The runtime defines `sigaction`, `signal` and `sigprocmask` in the C library's place. Under the fuzzer the kernel
//! keeps the runtime's handler for each of [`WATCHED`], and the program's handler waits here until that one calls it.
//! In a run by hand every call is passed on.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use brink_protocol::shared::HANG_SIGNAL;
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, sigaction, sighandler_t, siginfo_t, sigset_t};

use crate::x86_64::{Interrupted, feigned_mask_address, weak_address};
use crate::{link, sys};

/// The signals that tell of a crash or a hang.
const WATCHED: [c_int; 7] = [SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, HANG_SIGNAL];

/// What the program has asked for each of [`WATCHED`].
struct Actions(UnsafeCell<[sigaction; WATCHED.len()]>);

// SAFETY: any bytes are a valid action, and a program that sets one from two threads at once has a race of its own.
unsafe impl Sync for Actions {}

// SAFETY: zeros are the default action.
static ACTIONS: Actions = Actions(UnsafeCell::new(unsafe { core::mem::zeroed() }));
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// A signal handler with the signature of `SA_SIGINFO`. On this processor a plain handler can be called as one.
pub(crate) type Handler = extern "C" fn(c_int, &siginfo_t, &mut Interrupted);

/// What the program wants done with a signal.
#[derive(Clone, Copy)]
pub(crate) enum Disposition {
    Default,
    Ignored,
    Caught(Handler),
}

fn action_for(signal: c_int) -> Option<*mut sigaction> {
    let index = WATCHED.iter().position(|&watched| watched == signal)?;
    Some(ACTIONS.0.get().cast::<sigaction>().wrapping_add(index))
}

/// Has the kernel call `handler` for all of [`WATCHED`], whatever the program asks from now on.
pub(crate) fn watch(handler: Handler) {
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
    for signal in WATCHED {
        // SAFETY: the handler has the signature that the flags ask for.
        unsafe { sys::handle(signal, handler as *const (), flags) };
        sys::unblock(signal);
    }
    IS_WATCHING.store(true, Relaxed);
}

/// What the program wants done with a `signal` that has arrived. A handler that was set for one signal is then gone.
pub(crate) fn deliver(signal: c_int) -> Disposition {
    // SAFETY: the pointer leads into the table.
    let Some(action) = action_for(signal).map(|action| unsafe { &mut *action }) else {
        return Disposition::Default;
    };
    let wanted = action.sa_sigaction;
    if action.sa_flags & libc::SA_RESETHAND != 0 && wanted != libc::SIG_IGN {
        action.sa_sigaction = libc::SIG_DFL;
    }
    match wanted {
        libc::SIG_DFL => Disposition::Default,
        libc::SIG_IGN => Disposition::Ignored,
        // SAFETY: any other value is the address of the program's handler.
        address => Disposition::Caught(unsafe { transmute::<sighandler_t, Handler>(address) }),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int {
    type Call = unsafe extern "C" fn(c_int, *const sigaction, *mut sigaction) -> c_int;
    // SAFETY: the program passes null pointers or actions. A sanitizer's interceptor has this function's signature.
    unsafe {
        let (action, wanted) = (action_for(signal), new.as_ref().copied());
        let result = match action.filter(|_| IS_WATCHING.load(Relaxed)) {
            Some(action) => {
                if !old.is_null() {
                    *old = *action;
                }
                0
            }
            None => {
                let interceptor = transmute::<usize, Option<Call>>(weak_address!("__interceptor_sigaction"));
                let mut opened = wanted.filter(|_| !has_memory_sanitizer());
                opened.iter_mut().for_each(|it| *(&raw mut it.sa_mask).cast::<u64>() &= !kept_open());
                interceptor.unwrap_or(sys::__sigaction)(signal, opened.as_ref().map_or(new, |it| it), old)
            }
        };
        if let (Some(action), Some(wanted)) = (action, wanted) {
            *action = wanted;
        }
        result
    }
}

/// Sets a handler as `signal` does, with these `flags`.
///
/// # Safety
/// `handler` must be a signal handler, `SIG_DFL` or `SIG_IGN`.
unsafe fn set_handler(signal: c_int, handler: sighandler_t, flags: c_int) -> sighandler_t {
    // SAFETY: zeros are a valid action, and the caller vouches for the handler.
    unsafe {
        let mut old: sigaction = core::mem::zeroed();
        let new = sigaction { sa_sigaction: handler, sa_flags: flags, ..old };
        if __brink_sigaction(signal, &new, &mut old) == 0 { old.sa_sigaction } else { libc::SIG_ERR }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    type Call = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
    unsafe extern "C" {
        /// Another name for the C library's `signal`, which honours `siginterrupt`.
        fn ssignal(signal: c_int, handler: sighandler_t) -> sighandler_t;
    }
    // SAFETY: the program vouches for the handler. A sanitizer's interceptor has this function's signature.
    unsafe {
        if action_for(signal).is_some() {
            return set_handler(signal, handler, libc::SA_RESTART);
        }
        transmute::<usize, Option<Call>>(weak_address!("__interceptor_signal")).unwrap_or(ssignal)(
            signal, handler,
        )
    }
}

/// What `signal` is in a program that is compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the program vouches for the handler.
    unsafe { set_handler(signal, handler, libc::SA_RESETHAND | libc::SA_NODEFER) }
}

/// The signals that no mask blocks. The kernel ends a process that faults while the signal is blocked, and then nothing
/// tells where. So under the fuzzer those of faults and hangs stay open. `abort` unblocks its own.
fn kept_open() -> u64 {
    let is_kept_open = |signal: &c_int| *signal != SIGABRT && link::shared().is_some();
    WATCHED.into_iter().filter(is_kept_open).map(sys::signal_bit).fold(0, |all, bit| all | bit)
}

/// MemorySanitizer would take the runtime's own copy of a set or an action for uninitialised.
fn has_memory_sanitizer() -> bool {
    // SAFETY: this only reads the address of a symbol.
    unsafe { weak_address!("__msan_unpoison") != 0 }
}

/// Changes the thread's mask, but for the signals that are [`kept_open`]. Those still read back as they were set.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_pthread_sigmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    type Call = unsafe extern "C" fn(c_int, *const c_void, *mut sigset_t) -> c_int;
    /// The C library uses signals 32 and 33 for its threads, and lets no program block them.
    const RESERVED: u64 = sys::signal_bit(32) | sys::signal_bit(33);
    // SAFETY: the program passes null pointers or sets, whose first word holds all the kernel's signals.
    unsafe {
        let mut wanted = new.cast::<[u64; size_of::<sigset_t>() / 8]>().as_ref().copied();
        let (named, feigned) = (wanted.map(|words| words[0] & kept_open()), &mut *feigned_mask_address());
        wanted.iter_mut().for_each(|words| words[0] &= !(kept_open() | RESERVED));
        let changed = wanted.as_ref().map_or(core::ptr::null(), |words| words.as_ptr().cast());
        let error = match transmute::<usize, Option<Call>>(weak_address!("__interceptor_pthread_sigmask")) {
            Some(interceptor) if has_memory_sanitizer() => interceptor(how, new.cast(), old),
            Some(interceptor) => interceptor(how, changed, old),
            None => sys::keeping_errno(|| {
                match libc::syscall(libc::SYS_rt_sigprocmask, how, changed, old, 8usize) {
                    0 => 0,
                    _ => sys::errno(),
                }
            }),
        };
        if error == 0 {
            old.cast::<u64>().as_mut().into_iter().for_each(|old| *old |= *feigned);
            *feigned = match (how, named) {
                (_, None) => *feigned,
                (libc::SIG_BLOCK, Some(named)) => *feigned | named,
                (libc::SIG_UNBLOCK, Some(named)) => *feigned & !named,
                (_, Some(named)) => named,
            };
        }
        error
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: passed on from the program.
    match unsafe { __brink_pthread_sigmask(how, new, old) } {
        0 => 0,
        error => {
            sys::set_errno(error);
            -1
        }
    }
}

#[cfg(brink_embedded)]
crate::x86_64::stand_in_for! {
    "sigaction" => __brink_sigaction,
    "signal" => __brink_signal,
    "bsd_signal" => __brink_signal,
    "__sysv_signal" => __brink_sysv_signal,
    "sysv_signal" => __brink_sysv_signal,
    "pthread_sigmask" => __brink_pthread_sigmask,
    "sigprocmask" => __brink_sigprocmask,
}
