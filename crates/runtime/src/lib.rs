//! The code inside every target: the fork server, the persistent loop, and the records of guards
//! and comparisons.
//!
//! In a program that is run by hand, the runtime does nothing. It allocates nothing from the program's heap, apart from
//! a harness's input, and starts no thread.

#![no_std]

pub mod afl;
pub mod bytes;
pub mod calls;
pub mod clock;
pub mod context;
#[cfg(not(brink_twin))]
mod crash;
#[cfg(not(brink_twin))]
mod fast;
#[cfg(not(brink_twin))]
mod handlers;
pub mod harness;
#[cfg(not(brink_twin))]
mod heap;
#[cfg(not(brink_twin))]
mod judge;
pub mod link;
#[cfg(not(brink_twin))]
mod probe;
pub mod rand;
mod resident;
pub mod server;
pub mod settings;
mod shortcuts;
mod snapshot;
pub mod sys;
mod x86_64;

/// What the fast program and the twin do differently around a run.
pub trait Variant {
    /// Called once in the fork server, before its first child.
    fn prepare(shared: &brink_protocol::shared::Shared);

    /// Called in the child before each run.
    fn begin_run(shared: &brink_protocol::shared::Shared);

    /// Called when a run has come to its end without a crash.
    fn end_run(_shared: &brink_protocol::shared::Shared) {}

    /// Called just before a harness gets `input`.
    fn offer(_input: &mut [u8]) {}

    /// Called just before the program is told its input's length, with no argument to take a label from.
    fn tell_length() {}
    /// Called just before a hook gives the number that lies at `span` in the input.
    fn tell_number(_span: [u32; 2]) {}
    /// Called at the start of a hook, which gives its value back unless it says otherwise.
    fn pass_on_hooked_value() {}
    /// Called when the run's words and variables have been copied to `text`.
    fn offer_settings(_shared: &brink_protocol::shared::Shared, _text: &mut [u8]) {}
}

/// Defines the entry points that `harness/*.c` and the emulation library call, for a [`Variant`].
#[macro_export]
macro_rules! harness_entry_points {
    ($variant:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn __brink_serve_harness(
            test: $crate::harness::TestOneInput,
            abandon: $crate::harness::Abandon,
            mutate: Option<$crate::harness::Mutator>,
        ) {
            $crate::harness::serve::<$variant>(test, abandon, mutate)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn __brink_replace_words(
            argv: $crate::settings::Strings,
        ) -> $crate::settings::Strings {
            $crate::server::start_at_main::<$variant>();
            // SAFETY: the emulation library passes the `argv` of `main`.
            unsafe { $crate::settings::replace_words(argv) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn __brink_redirect(path: *const core::ffi::c_char) -> *const core::ffi::c_char {
            // SAFETY: the emulation library passes a path that the program is about to open.
            unsafe { $crate::settings::redirect(path) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn __brink_hook(hook: u32, id: u64, value: u64) -> u64 {
            $crate::calls::answer::<$variant>(hook, id, value)
        }

        #[unsafe(no_mangle)]
        extern "C" fn __brink_start_server() {
            $crate::server::start::<$variant>()
        }

        #[unsafe(no_mangle)]
        extern "C" fn __brink_next_turn(turns: u32) -> core::ffi::c_int {
            $crate::afl::next_turn::<$variant>(turns).into()
        }

        #[unsafe(no_mangle)]
        extern "C" fn __brink_buffered_len() -> core::ffi::c_int {
            <$variant as $crate::Variant>::tell_length();
            $crate::afl::buffered_len()
        }
    };
}

#[cfg(brink_embedded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}
