//! Giving a run the words and the variables that its input has chosen, and leading it to files that have been moved.

use core::ffi::{CStr, c_char};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use brink_protocol::shared::{MAX_SETTINGS, Settings, Shared};

use crate::{Variant, link, server, sys};

/// A list of C strings that ends in a null pointer, as `argv` and `environ` are.
pub type Strings = *mut *mut c_char;

/// The most strings in a command line or an environment that is replaced.
const MOST_STRINGS: usize = 1 << 16;

unsafe extern "C" {
    static mut environ: Strings;
}

/// The run's own copy of its settings, which the program may change. Pages that are never touched cost nothing.
#[repr(C)]
struct Room {
    argv: [*mut c_char; MOST_STRINGS],
    environ: [*mut c_char; MOST_STRINGS],
    counts: Settings,
    text: [u8; MAX_SETTINGS],
}

static ROOM: AtomicPtr<Room> = AtomicPtr::new(null_mut());

/// Maps the room, if runs have settings. This comes before the limit on memory, which is for the program alone.
pub(crate) fn prepare(shared: &Shared) {
    if shared.control.has_settings.get() != 0 {
        ROOM.store(sys::map(size_of::<Room>(), libc::MAP_PRIVATE).unwrap_or(null_mut()).cast(), Relaxed);
    }
}

/// The strings of `list`.
///
/// # Safety
/// `list` must be null, or valid for as long as the strings are used.
unsafe fn members<'a>(list: Strings) -> impl Iterator<Item = &'a [u8]> + Clone {
    (0..).map_while(move |index| {
        // SAFETY: the walk ends at the list's null pointer.
        unsafe { (*list.as_ref().map(|_| list.add(index))?).as_ref().map(|it| CStr::from_ptr(it).to_bytes()) }
    })
}

/// Fills `list` with the addresses of `strings`, each of which has a zero byte after it.
fn fill<'a>(list: &mut [*mut c_char; MOST_STRINGS], strings: impl Iterator<Item = &'a [u8]>) -> Strings {
    let slots = list.iter_mut().take(MOST_STRINGS - 1);
    let len = slots.zip(strings).map(|(slot, string)| *slot = string.as_ptr().cast_mut().cast()).count();
    list[len] = null_mut();
    list.as_mut_ptr()
}

/// The `count` strings of `text` that follow the first `before`.
fn strings(text: &[u8], before: u32, count: u32) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(|&byte| byte == 0).skip(before as usize).take(count as usize)
}

/// Takes the settings of the run that starts, and sets its variables.
pub(crate) fn begin_run<V: Variant>(shared: &Shared) {
    // SAFETY: the pointer is null or a mapping of the room, and no thread of the program has started yet.
    let Some(room) = (unsafe { ROOM.load(Relaxed).as_mut() }) else { return };
    room.counts = shared.control.settings.get();
    let Settings { given, words, variables, len, .. } = room.counts;
    let source = shared.settings.get((len as usize).min(MAX_SETTINGS - 1));
    let text = &mut room.text[..source.len()];
    text.copy_from_slice(source);
    V::offer_settings(shared, text);
    if variables != 0 {
        let own = strings(text, given.wrapping_add(words), variables);
        let is_replaced = |old: &[u8]| {
            let name = old.split_inclusive(|&byte| byte == b'=').next().unwrap_or_default();
            own.clone().any(|new| new.starts_with(name))
        };
        // SAFETY: as above, and the new list lives as long as the process.
        unsafe {
            let kept = members(environ).filter(|old| !is_replaced(old));
            environ = fill(&mut room.environ, own.clone().chain(kept));
        }
    }
}

/// `argv` with the run's words in the place of those that the server was started with. A wrapper script may have put
/// others around those.
///
/// # Safety
/// `argv` must be that of `main`, which is yet to be called.
pub unsafe fn replace_words(argv: Strings) -> Strings {
    // SAFETY: the pointer is null or a mapping of the room, and only this call uses its list of words.
    let Some(room) = (unsafe { ROOM.load(Relaxed).as_mut() }) else {
        link::shared().inspect(|shared| shared.control.has_fixed_words.set((!server::has_started()).into()));
        return argv;
    };
    let Settings { given, words, .. } = room.counts;
    // SAFETY: passed on from the caller.
    let (old, wanted, len) = (unsafe { members(argv) }, strings(&room.text, 0, given), given as usize);
    let last = old.clone().count().saturating_sub(len).max(1);
    let start =
        (1..=last).rev().find(|&at| old.clone().skip(at).take(len).eq(wanted.clone())).unwrap_or(last);
    let new = old.clone().take(start).chain(strings(&room.text, given, words)).chain(old.skip(start + len));
    fill(&mut room.argv, new)
}

/// Whether the file that was at `old` may now be at `new`, in another checkout or under another home folder.
fn has_moved(old: &[u8], new: &[u8]) -> bool {
    const SYSTEM: [&[u8]; 5] = [b"/dev/", b"/etc/", b"/proc/", b"/sys/", b"/usr/"];
    let is_users = |path: &[u8]| path.starts_with(b"/") && !SYSTEM.iter().any(|top| path.starts_with(top));
    is_users(old)
        && is_users(new)
        && old.rsplit(|&byte| byte == b'/').next() == new.rsplit(|&byte| byte == b'/').next()
}

/// The path that the run is to open in the place of `path`.
///
/// # Safety
/// `path` must be null or a C string.
pub unsafe fn redirect(path: *const c_char) -> *const c_char {
    // SAFETY: the pointer is null or a mapping of the room, which is only read here.
    let room = unsafe { ROOM.load(Relaxed).as_ref() };
    let Some(room) = room.filter(|room| room.counts.redirects != 0 && !path.is_null()) else { return path };
    let Settings { given, words, variables, redirects, .. } = room.counts;
    let all = strings(&room.text, given.wrapping_add(words).wrapping_add(variables), redirects);
    let pairs = || all.clone().step_by(2).zip(all.clone().skip(1).step_by(2));
    // SAFETY: passed on from the caller.
    let wanted = unsafe { CStr::from_ptr(path) }.to_bytes();
    let found = pairs()
        .find(|&(from, _)| from == wanted)
        .or_else(|| pairs().find(|&(from, _)| has_moved(from, wanted)));
    found.map_or(path, |(_, to)| to.as_ptr().cast())
}
