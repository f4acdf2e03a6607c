//! The entry points of the fast program.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use brink_protocol::shared::{MAX_SITES, Shared};
use brink_protocol::symbols::{Module, TWIN_AUDIT, TWIN_PROGRAM, TWIN_VARIABLE};

use crate::x86_64::weak_address;
use crate::{Variant, clock, crash, heap, link, probe, rand, server, sys};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// The limits on the twin's stack. Its frames are larger than the fast program's. With no limit, or a vast one, the
/// kernel maps libraries where DFSan has its shadow.
const TWIN_STACK: core::ops::RangeInclusive<u64> = 32 << 20..=1 << 30;

struct Fast;

impl Variant for Fast {
    fn prepare(shared: &Shared) {
        crash::install(shared);
        heap::install(shared);
    }

    fn begin_run(shared: &Shared) {
        probe::begin_run(shared);
        heap::begin_run(shared);
    }

    fn end_run(shared: &Shared) {
        heap::end_run(shared);
    }
}

/// See [`IS_QUIET`](brink_protocol::symbols::IS_QUIET).
#[unsafe(export_name = "__brink_is_quiet")]
static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// In a harness that runs by hand, moves the counters of `module` to where libFuzzer sees them.
fn lend_counters(module: &mut Module) {
    // SAFETY: the address is null, or that of the function in `harness/counters.c`.
    let lend: Option<extern "C" fn(usize) -> *mut u8> =
        unsafe { core::mem::transmute(weak_address!("__brink_lend_counters")) };
    if let Some(counters) = lend.map(|lend| lend(module.edges as usize)).filter(|start| !start.is_null()) {
        module.counters = counters;
    }
}

#[unsafe(no_mangle)]
extern "C" fn __brink_register(module: &mut Module) {
    if let Some((shared, placement)) = sys::keeping_errno(|| link::place(module)) {
        module.modes =
            shared.modes.as_ptr().cast::<u8>().cast_mut().wrapping_add(placement.first_site as usize);
        module.counters = shared.coverage.as_ptr().wrapping_add(placement.first_counter as usize % MAX_SITES);
        module.gates = shared.gates.as_ptr().wrapping_add(placement.first_site as usize).cast_mut().cast();
        module.contexts = shared.coverage.as_ptr();
    }
    match link::shared() {
        Some(shared) => IS_QUIET.store(shared.control.is_strict.get() == 0, Relaxed),
        None => sys::keeping_errno(|| lend_counters(module)),
    }
}

/// The next value of `rand`, or -1 if the fuzzer does not choose it.
#[unsafe(no_mangle)]
extern "C" fn __brink_rand() -> c_int {
    rand::next().map_or(-1, |(value, _)| value)
}

/// As [`clock::store`].
#[unsafe(no_mangle)]
extern "C" fn __brink_clock(
    is_uptime: bool,
    real: u64,
    seconds: &mut u64,
    fraction: &mut u64,
    unit: u64,
) -> bool {
    clock::store(is_uptime, real, seconds, fraction, unit)
}

crate::harness_entry_points!(Fast);

/// Runs after every module has registered, and before the program's own constructors.
#[cfg_attr(brink_embedded, unsafe(link_section = ".init_array.00003"))]
#[used]
static START_SERVER: extern "C" fn() = {
    extern "C" fn start() {
        server::start_before_main::<Fast>();
    }
    start
};

#[cfg_attr(brink_embedded, unsafe(link_section = ".preinit_array"))]
#[used]
static START_TWIN: unsafe extern "C" fn(c_int, *const *const c_char, *mut *mut c_char) = become_twin_if_asked;

/// Replaces this process by its twin when the fuzzer asks for that.
///
/// Starting the twin from here, and not from the fuzzer, keeps whatever a wrapper script such as
/// libtool's has done to the arguments and the environment.
unsafe extern "C" fn become_twin_if_asked(
    _: c_int,
    arguments: *const *const c_char,
    environment: *mut *mut c_char,
) {
    crate::judge::note_words(arguments);
    // The C library has not started yet, and a sanitizer may not have either, so the list is searched by hand.
    // SAFETY: the loader passes a list of C strings that ends in a null pointer.
    let variables = (0..).map_while(|index| unsafe { (*environment.add(index)).as_ref() });
    let name = TWIN_VARIABLE.to_bytes().iter().chain(b"=");
    let folder = variables.map(core::ptr::from_ref).find_map(|variable| {
        // SAFETY: the comparison stops at the first difference, at the latest on the string's zero byte.
        let matches = name.clone().enumerate().all(|(at, &byte)| unsafe { *variable.add(at) } as u8 == byte);
        matches.then(|| variable.wrapping_add(name.clone().count()))
    });
    let Some(folder) = folder else { return };
    // SAFETY: all strings end in a zero byte, and the process has one thread.
    unsafe {
        let path = |file: &str| {
            let mut path = [0; 4096];
            let parts = CStr::from_ptr(folder).to_bytes().iter().chain(b"/").chain(file.as_bytes());
            path.iter_mut().take(4095).zip(parts).for_each(|(to, &from)| *to = from as c_char);
            path
        };
        environ = environment;
        if let Some(audit) = sys::open(CStr::from_ptr(path(TWIN_AUDIT).as_ptr())) {
            sys::close(audit);
            libc::setenv(c"LD_AUDIT".as_ptr(), path(TWIN_AUDIT).as_ptr(), 1);
        }
        let mut stack = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        libc::syscall(libc::SYS_getrlimit, libc::RLIMIT_STACK, &raw mut stack);
        let wanted = if stack.rlim_cur == libc::RLIM_INFINITY { 0 } else { stack.rlim_cur };
        stack.rlim_cur = wanted.clamp(*TWIN_STACK.start(), *TWIN_STACK.end()).min(stack.rlim_max);
        libc::syscall(libc::SYS_setrlimit, libc::RLIMIT_STACK, &raw const stack);
        libc::execv(path(TWIN_PROGRAM).as_ptr(), arguments);
    }
    sys::exit(127);
}

// An empty piece, so that the program has a section for its twin even if only its libraries are instrumented.
core::arch::global_asm!(
    ".pushsection .brink.twin,\"\",@progbits",
    ".ascii \"BRNK\"",
    ".long {version}, {tag}",
    ".quad 0",
    ".popsection",
    version = const brink_protocol::VERSION,
    tag = const brink_protocol::section::Tag::Runtime as u32,
);
