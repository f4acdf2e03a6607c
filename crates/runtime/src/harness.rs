//! A libFuzzer-style harness under the fuzzer: batches in a persistent process.

use core::ffi::c_int;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use brink_protocol::shared::{LARGE_INPUT_FD, MAX_BATCH, MAX_INPUT, Mutation, Reply, Shared};
use brink_protocol::strictness;

use crate::{Variant, clock, link, rand, server, snapshot, sys};

/// `LLVMFuzzerTestOneInput`.
pub type TestOneInput = extern "C" fn(*const u8, usize) -> c_int;

/// Returns from the running [`TestOneInput`] at once.
pub type Abandon = extern "C" fn() -> !;

/// Writes a mutant of the second buffer into the first, and gives its length. It may splice in the third.
pub type Mutator = extern "C" fn(*mut u8, usize, *const u8, usize, *const u8, usize, u32) -> usize;

static ABANDON: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

#[cfg(not(brink_twin))]
fn is_main_thread() -> bool {
    // SAFETY: no memory is involved.
    !server::is_descendant() && sys::process_id() == unsafe { libc::gettid() }
}

/// Ends a run that is out of fuel. If the fuzzer allows, a harness goes on to its next input in the same process.
#[cfg(not(brink_twin))]
pub(crate) fn stop_run(shared: &Shared) -> ! {
    // SAFETY: the pointer is null or an `Abandon`. The frames that it skips own nothing.
    match unsafe { core::mem::transmute::<*mut (), Option<Abandon>>(ABANDON.load(Relaxed)) } {
        Some(abandon) if shared.control.may_abandon.get() != 0 && is_main_thread() => {
            crate::context::set(0);
            abandon()
        }
        _ => sys::exit(0),
    }
}

/// A child is replaced after this many inputs, which bounds what a leaking harness holds.
const INPUTS_PER_CHILD: u32 = 1 << 18;

/// The harness has been called, and has not returned.
static IS_TESTING: AtomicBool = AtomicBool::new(false);

/// Makes a crash of a harness's call of `exit`, as libFuzzer does.
extern "C" fn refuse_exit() {
    if IS_TESTING.load(Relaxed) && !server::is_descendant() {
        sys::abort(b"the harness has called exit, which counts as a failure\n");
    }
}

/// Runs the harness until the fuzzer stops. Returns at once in a run by hand.
pub fn serve<V: Variant>(test: TestOneInput, abandon: Abandon, mutate: Option<Mutator>) {
    let Some(shared) = link::attach() else { return };
    let control = &shared.control;
    ABANDON.store(abandon as *mut (), Relaxed);
    control.has_mutator.set(mutate.is_some().into());
    if control.forks_early.get() == 0 && !snapshot::has_one_thread() {
        control.forks_early.set(1);
        sys::exit(0);
    }
    server::start::<V>();
    server::end_set_up(shared);
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::atexit(refuse_exit) };
    for inputs in 1.. {
        if let Some(mutate) = mutate.filter(|_| control.mutation.get().count != 0) {
            make_mutants(shared, mutate);
        } else {
            let input = begin_input::<V>(shared);
            IS_TESTING.store(true, Relaxed);
            sys::set_errno(0);
            let result = match control.large_len.get() as usize {
                0 => run_one::<V>(shared, input, test),
                len => test(large_input(len).as_ptr(), len),
            };
            control.last_errno.set(sys::errno());
            control.is_rejected.set(control.is_rejected.get() | u32::from(result == -1));
            IS_TESTING.store(false, Relaxed);
            V::end_run(shared);
        }
        if inputs == INPUTS_PER_CHILD || control.replaying.get() != 0 || server::is_descendant() {
            // SAFETY: a null pointer stands for every open stream.
            unsafe { libc::fflush(core::ptr::null_mut()) };
            sys::exit(0);
        }
        await_next_input(shared);
    }
}

/// Where the input at `index` of the batch lies.
fn span(shared: &Shared, index: usize) -> Range<usize> {
    let end = (shared.input_ends[index].get() as usize).min(MAX_INPUT);
    index.checked_sub(1).map_or(0, |before| shared.input_ends[before].get() as usize).min(end)..end
}

/// Starts the run on the current input of the batch, and gives the bytes that the program is to get.
pub(crate) fn begin_input<V: Variant>(shared: &Shared) -> &[u8] {
    let Range { start, end } = span(shared, shared.control.current.get() as usize % MAX_BATCH);
    rand::begin_run(shared, start);
    clock::begin_run(shared, start);
    V::begin_run(shared);
    shared.control.is_rejected.set(0);
    &shared.inputs.get(end)[(start + shared.control.head_len.get() as usize).min(end)..]
}

/// Moves on in the batch if the run that has just ended was ordinary. Otherwise waits for the fuzzer to look at it.
#[inline]
pub(crate) fn await_next_input(shared: &Shared) {
    let (control, next) = (&shared.control, shared.control.current.get().wrapping_add(1));
    // The fuzzer itself looks at the last input of a batch.
    if control.fuel_spent.get() <= control.fuel_limit.get()
        && next < control.batch_len.get()
        && control.mutation.get().count == 0
        && control.signal.get() == 0
        // SAFETY: instrumented code reaches the coverage map through raw pointers alone.
        && unsafe { shared.clear_if_ordinary(control.map_len.get() as usize) }
    {
        control.fuel_earlier.set(control.fuel_earlier.get().wrapping_add(control.fuel_spent.get()));
        control.fuel_spent.set(0);
        control.current.set(next);
    } else {
        server::reply(shared, Reply::PAUSED, 0);
        server::await_command(shared);
    }
}

/// Answers the fuzzer's request for mutants.
fn make_mutants(shared: &Shared, mutate: Mutator) {
    let Mutation { count, room, seed } = shared.control.mutation.get();
    let [parent, other] = [0, 1].map(|index| &shared.inputs.get(MAX_INPUT)[span(shared, index)]);
    for (index, len) in
        shared.reached.iter().enumerate().take((count as usize).min(MAX_INPUT / room.max(1) as usize))
    {
        let (out, seed) =
            (shared.colours.as_ptr().wrapping_add(index * room as usize), seed.wrapping_add(index as u32));
        len.set(mutate(out, room as usize, parent.as_ptr(), parent.len(), other.as_ptr(), other.len(), seed)
            as u32);
    }
}

/// Maps the `len` bytes of an input that is too long for the shared memory. A copy would double the memory that it needs.
pub(crate) fn large_input(len: usize) -> &'static [u8] {
    let Some(start) = sys::map_apart(len, LARGE_INPUT_FD) else { sys::exit(0) };
    // SAFETY: the mapping has that length, and is never unmapped.
    unsafe { core::slice::from_raw_parts(start, len) }
}

/// A hash of the first and the last 32 bytes of `input`, which are those that libFuzzer forbids a harness to change.
fn ends_of(input: &[u8]) -> u64 {
    let ends = input.iter().take(32).chain(input.iter().skip(32).rev().take(32));
    ends.fold(0, |hash, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}

/// Gives the harness a heap block of the input's exact size, so that a sanitizer sees any overrun.
fn run_one<V: Variant>(shared: &Shared, input: &[u8], test: TestOneInput) -> c_int {
    // SAFETY: the block has room for the input, and is freed after its last use.
    unsafe {
        let block = libc::malloc(input.len()).cast::<u8>();
        if block.is_null() {
            sys::exit(0);
        }
        let copy = core::slice::from_raw_parts_mut(block, input.len());
        copy.copy_from_slice(input);
        if shared.control.strictness.get().only_ascii != 0 {
            strictness::to_ascii(copy);
        }
        let before = (shared.control.is_strict.get() != 0).then(|| ends_of(copy));
        V::offer(copy);
        let result = test(block, input.len());
        if before.is_some_and(|ends| ends != ends_of(core::slice::from_raw_parts(block, input.len()))) {
            sys::abort(b"the harness has written to its input\n");
        }
        libc::free(block.cast());
        result
    }
}
