//! The [hooks](brink_protocol::calls) in a test: passing the input's arguments, skipping other tests, and going on after
//! a failed expectation.

mod recording;

use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::Relaxed};

use brink_protocol::calls::{ARGUMENT_FILE, Calls, Choice, Hook, MAX_NUMBERS};

use crate::{Variant, link, server, sys};

/// A run ends after this many failed expectations, since a test's loop may count on one to end it.
const MOST_FAILURES: u32 = 64;

/// For each choice, how often the run has passed its argument.
static PASSES: [AtomicU32; MAX_NUMBERS + 2] = [const { AtomicU32::new(0) }; _];
/// How often the run has entered the test's function.
static ENTRIES: AtomicU32 = AtomicU32::new(0);
/// The address of the test's frame, or 0 before it has started.
static FRAME: AtomicU64 = AtomicU64::new(0);
static HAS_CHANGED_NUMBER: AtomicBool = AtomicBool::new(false);
static FAILURES: AtomicU32 = AtomicU32::new(0);
/// The searched bytes, once they have been read.
static BYTES: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static BYTES_LEN: AtomicU64 = AtomicU64::new(0);

/// Whether the library has been given anything but the test's own arguments.
fn has_strayed() -> bool {
    HAS_CHANGED_NUMBER.load(Relaxed) || !BYTES.load(Relaxed).is_null()
}

/// Whether `signal` may come from a broken precondition, or from a test that has met with what it did not expect.
#[cfg(not(brink_twin))]
pub(crate) fn excuses(calls: &Calls, signal: core::ffi::c_int) -> bool {
    // SAFETY: this only takes an address.
    let has_sanitizer = unsafe { crate::x86_64::weak_address!("__asan_init") } != 0;
    let is_overrun = matches!(signal, libc::SIGSEGV | libc::SIGBUS) || has_sanitizer;
    has_strayed() && signal != libc::SIGFPE && !(is_overrun && calls.is_library_to_blame.get() != 0)
}

/// The searched bytes and their length. They lie in a block of the heap, and an element of zeros follows them.
fn searched_bytes<V: Variant>(calls: &Calls) -> Option<(*mut u8, u64)> {
    if BYTES.load(Relaxed).is_null() {
        let (file, lengths) = (sys::open(ARGUMENT_FILE)?, calls.selection.get().lengths);
        let len = lengths.fit(sys::len_of(file)) as usize;
        // SAFETY: the block is checked before it is used, has room for `len` bytes, and is never freed here.
        let bytes = unsafe {
            let block = libc::calloc(len.saturating_add(lengths.unit as usize), 1).cast::<u8>();
            if block.is_null() {
                sys::exit(0);
            }
            core::slice::from_raw_parts_mut(block, len)
        };
        let mut filled = 0;
        while let Some(count @ 1..) = sys::read(file, &mut bytes[filled..]) {
            filled += count;
        }
        sys::close(file);
        V::offer(&mut bytes[..filled]);
        BYTES_LEN.store(len as u64, Relaxed);
        BYTES.store(bytes.as_mut_ptr(), Relaxed);
    }
    Some((BYTES.load(Relaxed), BYTES_LEN.load(Relaxed)))
}

/// What the library gets where the test passes `value` as the argument `id`.
fn pass<V: Variant>(calls: &Calls, id: u64, value: u64) -> Option<u64> {
    let selection = calls.selection.get();
    let choices = calls.choices.iter().take(selection.choice_len as usize).map(|slot| slot.get());
    let mut due = None;
    for (index, (choice, passes)) in choices.zip(&PASSES).enumerate().filter(|(_, (it, _))| it.id == id) {
        if passes.fetch_add(1, Relaxed) == choice.occurrence {
            due = Some(choice);
            calls.met_choices.set(calls.met_choices.get() | 1 << index);
        }
    }
    let choice = due?;
    Some(match choice.sort {
        Choice::BYTES => {
            let (bytes, _) = searched_bytes::<V>(calls)?;
            calls.is_library_to_blame.set((!HAS_CHANGED_NUMBER.load(Relaxed)).into());
            bytes.expose_provenance() as u64
        }
        Choice::LENGTH => {
            let (_, len) = searched_bytes::<V>(calls)?;
            V::tell_length();
            len / selection.lengths.unit.max(1)
        }
        Choice::CHANGED => {
            HAS_CHANGED_NUMBER.store(true, Relaxed);
            calls.is_library_to_blame.set(0);
            V::tell_number(choice.span);
            choice.value
        }
        _ => {
            V::tell_number(choice.span);
            value
        }
    })
}

/// Whether the function `id`, whose frame is at `frame`, is to run.
fn enter(calls: &Calls, id: u64, frame: u64) -> bool {
    let selection = calls.selection.get();
    if FRAME.load(Relaxed) != 0 {
        // An exception or a `longjmp` may have left the test unseen.
        end_if_outside_test(frame);
        return true;
    }
    if id == selection.test && ENTRIES.fetch_add(1, Relaxed) == selection.occurrence {
        FRAME.store(frame, Relaxed);
        return true;
    }
    selection.skips == 0 || calls.kept.iter().take(selection.kept_len as usize).any(|kept| kept.get() == id)
}

/// Ends the run unless `frame` lies beneath the test's own.
fn end_if_outside_test(frame: u64) {
    if (1..=frame).contains(&FRAME.load(Relaxed)) {
        sys::exit(0);
    }
}

/// Gives the result of the hook numbered `hook`.
pub fn answer<V: Variant>(hook: u32, id: u64, value: u64) -> u64 {
    V::pass_on_hooked_value();
    let shared =
        link::shared().filter(|shared| shared.calls.are_searched.get() != 0 && server::has_started());
    let Some((shared, hook)) = shared.zip(Hook::numbered(hook)) else { return value };
    let calls = &shared.calls;
    if calls.are_recorded.get() != 0 {
        sys::keeping_errno(|| recording::note(shared, hook, id, value));
    }
    if !matches!(hook, Hook::Number | Hook::Pointer | Hook::Enter) {
        calls.is_library_to_blame.set(0);
    }
    match hook {
        Hook::Number | Hook::Pointer => sys::keeping_errno(|| pass::<V>(calls, id, value)).unwrap_or(value),
        Hook::Enter if !enter(calls, id, value) => 0,
        Hook::Leave => {
            end_if_outside_test(value);
            value
        }
        Hook::Expect if value == 0 && has_strayed() => {
            if FAILURES.fetch_add(1, Relaxed) >= MOST_FAILURES {
                sys::exit(0);
            }
            1
        }
        Hook::Check if has_strayed() => 0,
        _ => value,
    }
}
