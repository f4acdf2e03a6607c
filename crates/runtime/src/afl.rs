//! AFL++'s persistent mode, in which the program's own loop asks for each input.

use core::ffi::c_int;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};

use brink_protocol::shared::{Reply, Shared};

use crate::{Variant, clock, harness, link, rand, server};

static BUFFER: AtomicPtr<u8> = AtomicPtr::new(core::ptr::null_mut());
static ROOM: AtomicUsize = AtomicUsize::new(0);
static LEN: AtomicUsize = AtomicUsize::new(0);
static TURNS: AtomicU32 = AtomicU32::new(0);

/// # Safety
/// The `room` bytes at `start` must be the runtime's to write for as long as the process lives.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_use_buffer(start: *mut u8, room: usize) {
    BUFFER.store(start, Relaxed);
    ROOM.store(room, Relaxed);
}

/// Keeps the current input out of the queue.
#[unsafe(no_mangle)]
extern "C" fn __brink_reject_input() {
    link::shared().inspect(|shared| shared.control.is_rejected.set(1));
}

/// The length of the input in the buffer, or -1 in a run by hand.
pub fn buffered_len() -> c_int {
    link::shared().map_or(-1, |_| LEN.load(Relaxed) as c_int)
}

/// Starts the run on the fuzzer's current input: in the buffer if the program has one, and else in its file.
pub(crate) fn begin_run<V: Variant>(shared: &Shared) {
    let start = BUFFER.load(Relaxed);
    if start.is_null() {
        rand::begin_run(shared, 0);
        clock::begin_run(shared, 0);
        shared.control.is_rejected.set(0);
        return V::begin_run(shared);
    }
    let input = match (harness::begin_input::<V>(shared), shared.control.large_len.get()) {
        (input, 0) => input,
        (_, len) => harness::large_input(len as usize),
    };
    // SAFETY: the length is within the room that the program has named.
    let copy = unsafe { core::slice::from_raw_parts_mut(start, input.len().min(ROOM.load(Relaxed))) };
    copy.copy_from_slice(&input[..copy.len()]);
    LEN.store(copy.len(), Relaxed);
    V::offer(copy);
}

/// Ends a turn of the loop, and gives whether there is another. A process makes at most `turns`, and by hand one.
pub fn next_turn<V: Variant>(turns: u32) -> bool {
    server::start::<V>();
    let (done, shared) = (TURNS.fetch_add(1, Relaxed), link::shared());
    let Some(shared) = shared.filter(|_| done > 0) else {
        shared.inspect(|shared| server::end_set_up(shared));
        return done == 0;
    };
    if done >= turns || shared.control.replaying.get() != 0 || server::is_descendant() {
        return false;
    }
    V::end_run(shared);
    if BUFFER.load(Relaxed).is_null() {
        server::reply(shared, Reply::PAUSED, 0);
        server::await_command(shared);
    } else {
        harness::await_next_input(shared);
    }
    begin_run::<V>(shared);
    true
}
