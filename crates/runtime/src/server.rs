//! The fork server: a fresh copy of the started program for each command, and no process left behind.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::Relaxed};

use brink_protocol::VERSION;
use brink_protocol::shared::{COMMAND_FD, REPLY_FD, Reply, SERVER_KILL, Shared};

use crate::{Variant, afl, link, resident, settings, shortcuts, snapshot, sys};

/// The signal that the server gets when the fuzzer dies. Programs rarely use it.
const ORPHANED: c_int = 62;

static SERVER: AtomicI32 = AtomicI32::new(0);
static TRAITS: AtomicU32 = AtomicU32::new(0);
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
/// A child that is to run many inputs has not yet come to the first. Its set-up spends no fuel.
pub(crate) static IS_SETTING_UP: AtomicBool = AtomicBool::new(false);

/// This process is one that the program has forked, or a child of such a one.
static IS_DESCENDANT: AtomicBool = AtomicBool::new(false);

/// Whether the program has forked this process. It then ends as it would by hand, and never talks to the fuzzer.
#[inline]
pub(crate) fn is_descendant() -> bool {
    IS_DESCENDANT.load(Relaxed)
}

/// What a program has declared of itself. `harness/harness.h` has the same bits.
#[derive(Clone, Copy)]
enum Traits {
    /// The program starts the server itself.
    DefersServer = 1,
    /// The program takes its inputs from the shared memory.
    TakesBatches = 2,
    /// The program has AFL++'s loop.
    Loops = 4,
}

fn has(wanted: Traits) -> bool {
    TRAITS.load(Relaxed) & wanted as u32 != 0
}

#[unsafe(no_mangle)]
extern "C" fn __brink_declare(traits: u32) {
    TRAITS.fetch_or(traits, Relaxed);
}

/// Starts the server from a constructor, unless the program will.
pub fn start_before_main<V: Variant>() {
    let is_due = |shared: &Shared| !has(Traits::DefersServer) || shared.control.forks_early.get() != 0;
    if link::attach().is_some_and(|shared| is_due(shared) && shared.calls.are_searched.get() == 0) {
        start::<V>();
    }
}

/// Starts the server of a program whose calls are searched. Its constructors may have registered hundreds of tests.
pub fn start_at_main<V: Variant>() {
    if link::attach().is_some_and(|shared| shared.calls.are_searched.get() != 0) {
        start::<V>();
    }
}

pub(crate) fn has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}

/// Starts the server, if that has not been done. Returns in each child, and at once without a fuzzer.
pub fn start<V: Variant>() {
    let Some(shared) = link::attach().filter(|_| !HAS_STARTED.swap(true, Relaxed)) else { return };
    sys::keeping_errno(|| {
        shared.control.is_harness.set(has(Traits::TakesBatches).into());
        IS_SETTING_UP.store(has(Traits::Loops) || shared.control.forks_early.get() != 0, Relaxed);
        serve::<V>(shared);
        let lives_on = has(Traits::TakesBatches) || has(Traits::Loops);
        let may_restore = shared.control.may_restore.get() != 0 && !has(Traits::Loops);
        let has_snapshot = may_restore && snapshot::begin(lives_on).is_some();
        if !lives_on && !has_snapshot {
            sys::close(COMMAND_FD);
            sys::close(REPLY_FD);
        }
        settings::begin_run::<V>(shared);
        #[cfg(not(brink_twin))]
        crate::judge::become_if_asked(shared);
        afl::begin_run::<V>(shared);
    });
}

/// Notes that the child has come to its first input.
pub(crate) fn end_set_up(shared: &Shared) {
    IS_SETTING_UP.store(false, Relaxed);
    shared.control.fuel_spent.set(0);
}

/// Ends a run that exits. Its `errno` shows whether it has done so for lack of memory.
extern "C" fn note_exit<V: Variant>() {
    if let Some(shared) = link::shared().filter(|shared| shared.control.signal.get() == 0) {
        shared.control.last_errno.set(sys::errno());
        V::end_run(shared);
    }
}

/// Forks once for each command. Returns only in a child.
fn serve<V: Variant>(shared: &Shared) {
    adopt_descendants();
    V::prepare(shared);
    settings::prepare(shared);
    limit_memory(shared.control.memory_limit.get());
    if shared.control.replaying.get() == 0 {
        if shared.control.keeps_files.get() == 0 {
            shortcuts::skip_library_destructors();
        }
        shortcuts::load_locale();
    }
    shortcuts::share_code_pages();
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::atexit(note_exit::<V>) };
    link::list_images(shared);
    // A program that ignores or collects its children would take each run's status from the server.
    // SAFETY: the default action needs no function.
    let on_child = unsafe { sys::handle(libc::SIGCHLD, libc::SIG_DFL as *const (), 0) };
    shared.control.server.set(sys::process_id());
    reply(shared, Reply::READY, VERSION as i32);
    loop {
        await_command(shared);
        // SAFETY: the child goes on with the program, as after any `fork`.
        match unsafe { libc::fork() } {
            0 => {
                IS_DESCENDANT.store(false, Relaxed);
                if on_child.sa_sigaction != libc::SIG_DFL || on_child.sa_flags & libc::SA_NOCLDWAIT != 0 {
                    // SAFETY: this is the program's own action.
                    unsafe { sys::__sigaction(libc::SIGCHLD, &on_child, core::ptr::null_mut()) };
                }
                // The child may reply before the server runs again.
                shared.control.child.set(sys::process_id());
                return sys::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            }
            -1 => reply(shared, Reply::FAILED, sys::errno()),
            child => {
                shared.control.child.set(child);
                resident::watch(shared, child);
                let (_, mut status) = sys::wait(child, 0);
                // A harness that calls `_exit` would end libFuzzer with that status.
                if shared.control.is_strict.get() != 0 && libc::WIFEXITED(status) && status != 0 {
                    status = libc::SIGABRT;
                }
                shared.control.child.set(0);
                if shared.control.replaying.get() != 0 {
                    shared.control.has_survivors.set((!await_descendants()).into());
                }
                end_descendants();
                reply(shared, Reply::ENDED, status);
            }
        }
    }
}

/// Waits until the fuzzer wants a run. Exits if the fuzzer is gone.
pub(crate) fn await_command(shared: &Shared) {
    // The kernel stores the number itself. If this process is killed as the call returns, the server still knows which
    // command it has taken.
    let sequence = shared.control.sequence.as_ptr().expose_provenance();
    // SAFETY: the kernel writes within the slot.
    if unsafe { sys::retrying(libc::SYS_read, [COMMAND_FD as usize, sequence, size_of::<u32>()]) } <= 0 {
        sys::exit_at_once();
    }
}

pub(crate) fn reply(shared: &Shared, event: u32, value: i32) {
    let words = [event, shared.control.sequence.get(), value as u32].map(u32::to_ne_bytes);
    if sys::write(REPLY_FD, words.as_flattened()).is_none() {
        sys::exit_at_once();
    }
}

/// Makes every orphan of a run a child of the server, and has the server end them all if the fuzzer dies.
fn adopt_descendants() {
    extern "C" fn orphaned(_: c_int) {
        if sys::process_id() == SERVER.load(Relaxed) {
            end_descendants();
        }
        sys::exit(0);
    }
    unsafe extern "C" fn forked() {
        IS_DESCENDANT.store(true, Relaxed);
    }
    SERVER.store(sys::process_id(), Relaxed);
    sys::unblock(ORPHANED);
    // SAFETY: the handlers make only system calls, and marking a descriptor involves no memory.
    unsafe {
        libc::pthread_atfork(None, None, Some(forked));
        sys::handle(ORPHANED, orphaned as *const (), 0);
        for fd in [COMMAND_FD, REPLY_FD] {
            libc::syscall(libc::SYS_fcntl, fd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
    sys::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
    sys::prctl(libc::PR_SET_PDEATHSIG, ORPHANED);
}

/// Gives a daemon that the run has started a fifth of a second to finish its work. Gives whether all have ended.
fn await_descendants() -> bool {
    let pause = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    (0..200).any(|_| {
        let has_ended = sys::wait(-1, libc::WNOHANG).0;
        if has_ended == 0 {
            // SAFETY: the kernel reads one duration.
            unsafe { libc::syscall(libc::SYS_nanosleep, &raw const pause, 0usize) };
        }
        has_ended == -1
    })
}

fn end_descendants() {
    loop {
        match sys::wait(-1, libc::WNOHANG).0 {
            -1 => return,
            0 => {
                let mut any = false;
                sys::numbers_in(c"/proc/thread-self/children", |_, child| {
                    // SAFETY: no memory is involved.
                    let kill = || unsafe { libc::syscall(libc::SYS_kill, child, libc::SIGKILL, SERVER_KILL) };
                    any |= child > 1 && kill() == 0;
                });
                if !any {
                    return;
                }
                sys::wait(-1, 0);
            }
            _ => {}
        }
    }
}

/// Limits what a run may allocate beyond what is mapped now, which includes any sanitizer's shadow memory.
fn limit_memory(megabytes: u64) {
    const DATA_PAGES_COLUMN: usize = 5;
    sys::numbers_in(c"/proc/self/statm", |column, pages| {
        if column == DATA_PAGES_COLUMN && megabytes != 0 {
            let limit =
                (pages * crate::x86_64::PAGE as u64).saturating_add(megabytes.saturating_mul(1 << 20));
            // SAFETY: the kernel reads one pair of limits.
            unsafe { libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
        }
    });
}
