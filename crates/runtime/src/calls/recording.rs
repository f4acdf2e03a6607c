//! Telling the fuzzer which hooks a test passes, and with what.

use core::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};

use brink_protocol::calls::{Hook, MOST_RECORDED_BYTES, SEARCHED_EXECUTIONS};
use brink_protocol::shared::{Execution, MAX_INPUT, Record, Shared};

use crate::x86_64::{PAGE, direct_call};
use crate::{link, sys};

/// A hook is recorded this many times. One in a long loop would leave no room for later tests.
const MOST_EXECUTIONS: u16 = 2048;

/// How often each hook has been passed, by the remainder of its id.
static COUNTS: [AtomicU16; 1 << 16] = [const { AtomicU16::new(0) }; _];
/// How many bytes have been copied from behind pointers.
static COPIED: AtomicUsize = AtomicUsize::new(0);

/// Copies as many of the bytes at `address` into `room` as can be read, and gives their number. They go through a pipe,
/// where an address that is not mapped is an error and no crash.
fn copy(address: usize, room: &mut [u8]) -> usize {
    let mut pipe = [0i32; 2];
    let first = (PAGE - address % PAGE).min(room.len());
    // SAFETY: the kernel writes two descriptors, and itself checks the addresses that it reads.
    unsafe {
        if direct_call(libc::SYS_pipe2, [pipe.as_mut_ptr().expose_provenance(), libc::O_NONBLOCK as usize])
            != 0
        {
            return 0;
        }
        if direct_call(libc::SYS_write, [pipe[1] as usize, address, first]) > 0 {
            direct_call(libc::SYS_write, [pipe[1] as usize, address + first, room.len() - first]);
        }
    }
    let len = sys::read(pipe[0], room).unwrap_or(0);
    pipe.into_iter().for_each(sys::close);
    len
}

pub(super) fn note(shared: &Shared, hook: Hook, id: u64, value: u64) {
    let count = &COUNTS[(id as usize).wrapping_add(hook as usize) % COUNTS.len()];
    let is_telling = !matches!((hook, value), (Hook::Returned | Hook::Check, _) | (Hook::Expect, 1));
    if !is_telling || count.load(Relaxed) >= MOST_EXECUTIONS {
        return;
    }
    let (mut start, mut len) = (0, 0);
    if count.fetch_add(1, Relaxed) < SEARCHED_EXECUTIONS && hook == Hook::Pointer {
        start = COPIED.fetch_add(MOST_RECORDED_BYTES, Relaxed);
        if start + MOST_RECORDED_BYTES <= MAX_INPUT {
            // SAFETY: the stretch lies within the array, which the fast program has no other use for.
            let room = unsafe {
                core::slice::from_raw_parts_mut(shared.colours.as_ptr().add(start), MOST_RECORDED_BYTES)
            };
            len = copy(value as usize, room);
        }
    }
    let operands = [id.into(), value.into(), start as u128 | ((start + len) as u128) << 64];
    let at = Execution { context: hook as u32, ..Execution::default() };
    link::record(shared, Record { at, kind: Record::HOOK, operands, ..Record::default() });
}
