//! The code inside the twin: it labels the input as it is read, stands in for the C library's
//! functions that move labels, and records the sites that labels reach.

#![no_std]

mod copies;
mod follow;
mod input;
mod labels;
mod models;
mod tallies;
mod tape;
mod trace;
mod x86_64;

use core::ffi::c_int;

use brink_protocol::clock::Clock;
use brink_protocol::shared::Shared;
use brink_protocol::symbols::Module;
use brink_runtime::{Variant, clock, link, rand, server, sys};

struct Twin;

impl Variant for Twin {
    fn prepare(_: &Shared) {
        tallies::map();
    }

    fn begin_run(shared: &Shared) {
        follow::begin_run(shared);
        tallies::begin_run();
        labels::pass_arguments([0; 3]);
    }

    fn offer(bytes: &mut [u8]) {
        copies::begin(bytes);
        input::colour(bytes.as_mut_ptr().cast(), 0, bytes.len());
        labels::pass_arguments([0, input::length_label(), 0]);
    }

    fn offer_settings(shared: &Shared, text: &mut [u8]) {
        input::paint(text.as_mut_ptr().cast(), shared.setting_colours.get(text.len()));
    }

    fn tell_number([start, end]: [u32; 2]) {
        labels::returning((), input::colour_of_head(start as usize..end as usize));
    }

    fn pass_on_hooked_value() {
        labels::returning((), labels::of_argument(2));
    }

    fn tell_length() {
        labels::returning((), input::length_label());
    }
}

#[unsafe(no_mangle)]
extern "C" fn __brink_register_twin(module: &mut Module) {
    sys::keeping_errno(|| link::place(module));
}

/// The next value of `rand` with its label, or -1 if the fuzzer does not choose it.
#[unsafe(no_mangle)]
extern "C" fn __brink_rand() -> c_int {
    let (value, offset) = rand::next().unwrap_or((-1, None));
    labels::returning(value, offset.map_or(0, input::colour_of_number))
}

/// As [`clock::store`]. The result has the labels of the whole reading, which plain code such as `time` then returns.
#[unsafe(no_mangle)]
extern "C" fn __brink_clock(
    is_uptime: bool,
    real: u64,
    seconds: &mut u64,
    fraction: &mut u64,
    unit: u64,
) -> bool {
    let is_chosen = clock::store(is_uptime, real, seconds, fraction, unit);
    let Some(shared) = link::shared().filter(|_| is_chosen) else { return false };
    let start = (shared.control.clock_end.get() as usize).saturating_sub(Clock::LEN);
    let [wall, uptime, nanoseconds, step] =
        [0, 4, 8, 12].map(|offset| input::colour_of_number(start + offset));
    let (whole, part) = (if is_uptime { uptime } else { wall } | step, nanoseconds | step);
    labels::set_value(seconds, whole);
    labels::set_value(fraction, part);
    labels::returning(true, whole | part)
}

brink_runtime::harness_entry_points!(Twin);

/// Only the fast program runs by hand.
#[unsafe(no_mangle)]
extern "C" fn __brink_on_fatal_check(_: extern "C" fn()) {}

/// Runs after every module has registered, and before the program's own constructors.
#[unsafe(link_section = ".init_array.00003")]
#[used]
static START_SERVER: extern "C" fn() = {
    extern "C" fn start() {
        // Programs that the twin starts run as they would from the fast program.
        for variable in [brink_protocol::symbols::TWIN_VARIABLE, c"LD_AUDIT"] {
            // SAFETY: the name ends in a zero byte, and the process has one thread.
            unsafe { libc::unsetenv(variable.as_ptr()) };
        }
        server::start_before_main::<Twin>();
    }
    start
};
