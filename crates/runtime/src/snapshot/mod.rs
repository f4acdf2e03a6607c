//! Snapshot restore: running an ordinary program many times in one process, which saves a `fork`, an `exit` and most page faults.
//!
//! ```text
//! fork ─► snapshot ─► run ─► exit ─► undo its calls, put the pages back, wait for a command ─┐
//!            ▲         │                                                                     │
//!            │         └─ a call that cannot be undone ─► the run goes on as a plain child   │
//!            └───────────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! The kernel's syscall user dispatch turns each system call of the program into a signal. The handler runs on a stack
//! of its own, and keeps its state in a shared mapping, which is no part of the snapshot.
//!
//! A harness exits only when it crashes or is out of fuel. If that is frequent, it takes a snapshot too.

mod bypass;
mod calls;
mod kernel;
mod layout;
mod list;
mod pages;

use core::ffi::{c_int, c_long, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use brink_protocol::shared::{COMMAND_FD, EMULATION_FD, REPLY_FD, Reply};
use linux_raw_sys::general::{
    __kernel_sighandler_t, __sigrestore_t, SA_NODEFER, SA_ONSTACK, SA_RESTORER, SA_SIGINFO,
    SYS_USER_DISPATCH, kernel_sigaction as Action, kernel_sigset_t,
};
use linux_raw_sys::prctl::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};

use crate::x86_64::{self, Interrupted, Registers};
use crate::{link, server, sys};
use bypass::Bypass;
use calls::Calls;
pub(crate) use kernel::has_one_thread;
use layout::Layout;
use pages::Pages;

/// A child is replaced after this many runs, and with it the pages that only a few of them needed.
const RUNS_PER_CHILD: u32 = 1024;
/// Intercepting more of a run's system calls than this would cost more than a new process.
const MOST_CALLS: u32 = 512;
/// In a first run, which may be the only one, this many calls are intercepted before any gets a bypass.
const CALLS_BEFORE_BYPASS: u32 = 32;
/// The system call that asks for the snapshot. The kernel has none of this number.
const SNAPSHOT: c_long = 0x3ff0;

const SIGSYS: usize = libc::SIGSYS as usize;
const DISPATCH: usize = PR_SET_SYSCALL_USER_DISPATCH as usize;

/// The handler's own state. Before the snapshot it is all zero bytes.
#[repr(C)]
struct State {
    stack: [u8; 1 << 18],
    pages: Pages,
    layout: Layout,
    calls: Calls,
    bypass: Bypass,
    registers: Registers,
    has_snapshot: bool,
    /// The process is a harness, which goes on talking to the fuzzer as a plain child.
    is_harness: bool,
    earlier_action: Action,
    runs: u32,
    /// The system calls of this run.
    intercepted: u32,
}

static STATE: AtomicPtr<State> = AtomicPtr::new(core::ptr::null_mut());

/// Takes the snapshot, and returns at the start of each run. Gives `None` if this process cannot restore one.
pub(crate) fn begin(is_harness: bool) -> Option<()> {
    kernel::has_one_thread().then_some(())?;
    let place = sys::map(size_of::<State>(), libc::MAP_SHARED)?.cast::<State>();
    STATE.store(place, Relaxed);
    let (pagemap, direct) = (kernel::open(c"/proc/self/pagemap")?, x86_64::direct_code());
    // SAFETY: the state is fresh memory of its size, which the handler does not use before the last call here.
    unsafe {
        let moved = kernel::attempt(
            libc::SYS_fcntl,
            [pagemap, libc::F_DUPFD_CLOEXEC as usize, EMULATION_FD as usize + 1],
        );
        kernel::close(pagemap);
        ((*place).pages.pagemap, (*place).is_harness) = (moved?, is_harness);
        (*place).bypass.map();
        (*place).pages.rseq = x86_64::rseq_area();
        // The kernel kills a process whose system call is intercepted while this signal is blocked.
        sys::unblock(libc::SIGSYS);
        // The kernel can gather pages into a huge one at any time, which a run then writes to with no fault.
        kernel::call(libc::SYS_prctl, [libc::PR_SET_THP_DISABLE as usize, 1]);
        let (ss_sp, ss_size) = ((&raw mut (*place).stack).cast(), size_of_val(&(*place).stack));
        let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size };
        kernel::call(libc::SYS_sigaltstack, [(&raw const stack).expose_provenance(), 0]);
        let action = Action {
            sa_handler_kernel: transmute::<*const (), __kernel_sighandler_t>(on_call as *const ()),
            sa_flags: (SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTORER).into(),
            sa_restorer: transmute::<usize, __sigrestore_t>(x86_64::sigreturn()),
            sa_mask: kernel_sigset_t { sig: [0] },
        };
        (*place).earlier_action = calls::exchange(SIGSYS, Some(&action))?;
        if kernel::call(
            libc::SYS_prctl,
            [DISPATCH, PR_SYS_DISPATCH_ON as usize, direct.start, direct.len(), 0],
        ) == 0
        {
            libc::syscall(SNAPSHOT);
        } else {
            (*place).let_go();
        }
    }
    Some(())
}

extern "C" fn on_call(_: c_int, details: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the state is mapped, the kernel passes a context, and the process has one thread.
    let (state, context) = unsafe { (&mut *STATE.load(Relaxed), &mut *context.cast::<Interrupted>()) };
    if details.si_code != SYS_USER_DISPATCH as c_int {
        state.let_go();
        sys::raise(SIGSYS as c_int);
        return;
    }
    let (number, arguments) = context.system_call();
    state.intercepted += 1;
    let deserves_bypass = calls::leaves_no_trace(number)
        && !state.calls.has_closed_streams()
        && (state.runs > 0 || state.intercepted > CALLS_BEFORE_BYPASS);
    let (end, library) = (context.instruction() as usize, state.layout.library);
    if let Some(trampoline) = deserves_bypass.then(|| state.bypass.add(number, end, library)).flatten() {
        return context.go_to(trampoline);
    }
    let had_closed_streams = state.calls.has_closed_streams();
    let result = match number {
        SNAPSHOT if !state.has_snapshot => state.take_snapshot(context).map(|()| 0),
        libc::SYS_exit_group => state.restore(context).map(|()| 0),
        _ if state.intercepted > MOST_CALLS || state.calls.sees_closed_streams(number, arguments[0]) => None,
        libc::SYS_tgkill | libc::SYS_rt_sigprocmask
            if !context.blocks_signals() && calls::is_of_abort(number, arguments) =>
        {
            // SAFETY: the program has asked for this call.
            Some(unsafe { calls::with_abort_deferred(number, arguments) })
        }
        // SAFETY: the program has asked for this call.
        _ => unsafe {
            let zero = |span| state.pages.zero(span);
            state
                .calls
                .carry_out(number, arguments)
                .or_else(|| state.layout.carry_out(number, arguments, zero))
        },
    };
    if state.calls.has_closed_streams() != had_closed_streams {
        state.bypass.allow(had_closed_streams);
    }
    match result {
        Some(result) => context.set_result(result),
        None => {
            state.let_go();
            // This time the call reaches the kernel.
            context.repeat_system_call();
        }
    }
}

impl State {
    fn take_snapshot(&mut self, context: &Interrupted) -> Option<()> {
        (self.registers, self.has_snapshot) = (context.save(), true);
        self.layout.read(self.pages.spare())?;
        self.pages.save(&self.layout)
    }

    /// Ends a run, and starts the next when the fuzzer asks. Gives `None` if the process is to exit instead.
    fn restore(&mut self, context: &mut Interrupted) -> Option<()> {
        let shared = link::shared().filter(|_| self.runs < RUNS_PER_CHILD && !self.calls.is_spoilt)?;
        self.calls.restore();
        self.layout.restore();
        // SAFETY: the run is over, and this handler uses the state's memory alone.
        unsafe { self.pages.restore(&self.layout, self.runs == 0) }.unwrap_or_else(|| sys::exit_at_once());
        (self.runs, self.intercepted) = (self.runs + 1, 0);
        context.restore(&self.registers);
        shared.control.has_restored.set(1);
        server::reply(shared, Reply::PAUSED, 0);
        server::await_command(shared);
        Some(())
    }

    /// Makes this process a plain child, as if it had never been intercepted.
    fn let_go(&mut self) {
        // SAFETY: no memory is involved.
        unsafe { kernel::call(libc::SYS_prctl, [DISPATCH, 0]) };
        calls::exchange(SIGSYS, Some(&self.earlier_action));
        kernel::close(self.pages.pagemap);
        if !self.is_harness {
            [COMMAND_FD, REPLY_FD].into_iter().for_each(|fd| kernel::close(fd as usize));
        }
        self.calls.settle();
        self.layout.settle();
    }
}
