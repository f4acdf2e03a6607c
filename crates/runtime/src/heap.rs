//! Watching a sanitizer's allocator for leaks, and for one allocation that is too large.
//!
//! LeakSanitizer takes milliseconds, so only a replay asks it. A run of the search notes the calling context of each
//! block that it leaves allocated. Those count as coverage, and the fuzzer replays an input that leaves new ones.

use core::ffi::{c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use brink_protocol::coverage::CONTEXT_BYTES;
use brink_protocol::shared::{MAX_LEAK_REPORT, Shared};

use crate::x86_64::weak_address;
use crate::{context, link, server, sys};

/// A block is looked for in this many slots. If they are all taken, it is not noted.
const PROBES: usize = 8;

/// The blocks that this run has allocated and not freed: a context in the upper half, and a [`tag`] in the lower.
static BLOCKS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
static BLOCK_COUNT: AtomicU32 = AtomicU32::new(0);
static IS_CHECKING: AtomicBool = AtomicBool::new(false);

/// LeakSanitizer's check, if the program has it.
fn leak_check() -> Option<extern "C" fn() -> c_int> {
    // SAFETY: the address is null, or that of a function with this signature.
    unsafe { transmute(weak_address!("__lsan_do_recoverable_leak_check")) }
}

fn mix(value: u64) -> u32 {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Stands for a block's address, which LeakSanitizer would take for a reference to the block. It is never 0.
fn tag(block: *const c_void) -> u32 {
    mix(block.addr() as u64) | 1
}

fn slots(tag: u32) -> impl Iterator<Item = &'static AtomicU64> {
    (0..PROBES).map(move |probe| &BLOCKS[((tag >> 20) as usize + probe) % BLOCKS.len()])
}

extern "C" fn on_malloc(block: *const c_void, size: usize) {
    let limit = link::shared().map_or(0, |shared| shared.control.strictness.get().malloc_mb);
    if limit != 0 && size >> 20 >= limit as usize {
        sys::abort(b"one allocation passes -malloc_limit_mb, or else -rss_limit_mb\n");
    }
    let entry = u64::from(context::get()) << 32 | u64::from(tag(block));
    if slots(tag(block)).any(|slot| slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok()) {
        BLOCK_COUNT.fetch_add(1, Relaxed);
    }
}

extern "C" fn on_free(block: *const c_void) {
    let slot = slots(tag(block)).find(|slot| slot.load(Relaxed) as u32 == tag(block));
    if slot.is_some_and(|slot| slot.swap(0, Relaxed) != 0) {
        BLOCK_COUNT.fetch_sub(1, Relaxed);
    }
}

/// Hooks into the sanitizer's allocator, if there is anything to watch for.
pub(crate) fn install(shared: &Shared) {
    type Install = extern "C" fn(extern "C" fn(*const c_void, usize), extern "C" fn(*const c_void)) -> c_int;
    // SAFETY: the address is null, or that of a function with this signature.
    let install: Option<Install> =
        unsafe { transmute(weak_address!("__sanitizer_install_malloc_and_free_hooks")) };
    let is_wanted = leak_check().is_some() || shared.control.strictness.get().malloc_mb != 0;
    if let Some(install) = install.filter(|_| is_wanted) {
        install(on_malloc, on_free);
    }
}

/// Empties the table, and calls `visit` with the context of each block that was in it.
fn take_blocks(mut visit: impl FnMut(u32)) {
    for slot in BLOCKS.iter().take_while(|_| BLOCK_COUNT.load(Relaxed) != 0) {
        if let Some(entry @ 1..) = (slot.load(Relaxed) != 0).then(|| slot.swap(0, Relaxed)) {
            BLOCK_COUNT.fetch_sub(1, Relaxed);
            visit((entry >> 32) as u32);
        }
    }
}

pub(crate) fn begin_run(shared: &Shared) {
    take_blocks(|_| {});
    shared.control.live_blocks.set(0);
    shared.control.leak_report_len.set(0);
}

/// Notes the blocks that the run has left. In a replay it has LeakSanitizer look at them.
pub(crate) fn end_run(shared: &Shared) {
    let control = &shared.control;
    let is_own_run = !server::is_descendant() && shared.calls.are_searched.get() == 0;
    let Some(check) = leak_check().filter(|_| is_own_run && control.large_len.get() == 0) else { return };
    if control.replaying.get() != 0 {
        return sys::keeping_errno(|| report_leaks(shared, check));
    }
    take_blocks(|context| {
        let hash = mix(u64::from(!context));
        control.live_blocks.set(control.live_blocks.get().wrapping_add(hash) | 1);
        // SAFETY: the byte is within the coverage map, which instrumented code also reaches by raw pointers.
        unsafe { *shared.coverage.as_ptr().add(hash as usize % CONTEXT_BYTES) |= 1 << (hash >> 29) };
    });
}

/// Whether LeakSanitizer is at work. It aborts where `ptrace` is forbidden, which is no fault of the program's.
pub(crate) fn is_checking() -> bool {
    IS_CHECKING.load(Relaxed)
}

/// Runs `check`. Its report goes to the fuzzer and to standard error.
fn report_leaks(shared: &Shared, check: extern "C" fn() -> c_int) {
    // SAFETY: the address is null, or that of a function with this signature.
    let redirect: Option<extern "C" fn(usize)> =
        unsafe { transmute(weak_address!("__sanitizer_set_report_fd")) };
    // SAFETY: the name ends in a zero byte.
    let file = unsafe { libc::syscall(libc::SYS_memfd_create, c"leaks".as_ptr(), libc::MFD_CLOEXEC) };
    let Some(redirect) = redirect.filter(|_| file >= 0 && shared.control.leak_report_len.get() == 0) else {
        return;
    };
    redirect(file as usize);
    IS_CHECKING.store(true, Relaxed);
    let has_leaks = check() != 0;
    IS_CHECKING.store(false, Relaxed);
    redirect(libc::STDERR_FILENO as usize);
    if has_leaks {
        let report = shared.colours.as_ptr();
        // SAFETY: the array has room for that many bytes, and the fast program has no other use for it in a replay.
        let len = unsafe { libc::syscall(libc::SYS_pread64, file, report, MAX_LEAK_REPORT, 0usize) }.max(0);
        link::list_images(shared);
        shared.control.leak_report_len.set(len as u32);
        sys::write(libc::STDERR_FILENO, shared.colours.get(len as usize));
    }
    sys::close(file as c_int);
}
