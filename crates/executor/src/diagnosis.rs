//! Saying all that went wrong in a run that has just ended.

use std::hash::Hasher;

use brink_campaign::Place;
use brink_protocol::Kind;
use nix::sys::signal::Signal;
use rustc_hash::FxHashSet;

use crate::error_log::last_words;
use crate::fault::Fault;
use crate::leaks::{self, Leak};
use crate::observation::{Ending, GuardEvent, Stop};
use crate::server::Server;
use crate::stack::Symbols;

/// A run that has spent this much fuel by the time limit is taken to hang in a loop, and not in a call.
const BUSY_FUEL: u64 = 1000;
/// This many callers tell one crash from another at its place.
const TELLING_CALLERS: usize = 4;

/// A hash of how a crash came about. `offsets` stand in for a `stack` that has no lines.
fn crash_discriminator(signal: i32, stack: &[Place], offsets: &[u64]) -> u32 {
    let mut hasher = twox_hash::XxHash64::with_seed(signal as u64);
    // Where a runaway recursion ends is chance.
    let is_runaway = offsets.len() >= brink_protocol::shared::MAX_FRAMES * 3 / 4
        && offsets.iter().filter(|&offset| Some(offset) == offsets.last()).count() > 1;
    let mut callers: Vec<&Place> = Vec::new();
    for caller in stack.iter().skip(1).filter(|_| !is_runaway) {
        if callers.len() < TELLING_CALLERS && !callers.contains(&caller) {
            callers.push(caller);
            hasher.write(format!("{}:{}:{};", caller.path, caller.line, caller.column).as_bytes());
        }
    }
    if stack.is_empty() && !is_runaway {
        offsets.iter().take(1 + TELLING_CALLERS).for_each(|&offset| hasher.write_u64(offset));
    }
    hasher.finish() as u32
}

/// The calls that lead to the loop at `place`. The clock has stopped the run with this `stack`, maybe in a function that
/// the loop calls, or after the loop's own function has returned.
fn stack_of_loop(place: &Place, stack: &[Place]) -> Vec<Place> {
    let callers = stack.iter().skip_while(|frame| !is_in_function_of(frame, place)).skip(1);
    [place].into_iter().chain(callers).cloned().collect()
}

/// The name of the signal that has this number.
pub(crate) fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.to_string())
}

/// Whether `frame` is in the function that holds the site at `place`. A frame's name may have its scope and parameters.
fn is_in_function_of(frame: &Place, place: &Place) -> bool {
    frame.path == place.path && bare_name(&frame.function) == bare_name(&place.function)
}

/// The `name` of a function without its result, its scopes, its template's arguments and its parameters.
pub(crate) fn bare_name(name: &str) -> String {
    let mut depth = 0u32;
    let outside = name.chars().filter(|&c| {
        depth += u32::from("<(".contains(c));
        let is_outside = depth == 0;
        depth = depth.saturating_sub(u32::from(">)".contains(c)));
        is_outside
    });
    String::from_iter(outside).trim_end_matches(" const").rsplit([':', ' ']).next().unwrap_or_default().into()
}

/// Whether UBSan has aborted the run at `place` for the guard's `error`. That crash is no finding of its own.
fn has_ended_strict_run(server: &Server, error: &Fault, signal: Option<i32>, place: &Place) -> bool {
    server.target.setup.strictness.is_some()
        && [Signal::SIGABRT, Signal::SIGILL].iter().any(|&it| signal == Some(it as i32))
        && error.firing.as_ref().is_some_and(|firing| firing.site.reported.has(error.kind))
        && (&error.place.path, error.place.line) == (&place.path, place.line)
}

/// A leak is a crash with no signal, at the place of its allocation.
fn leak_fault(server: &Server, symbols: &mut Symbols, leak: Leak) -> Fault {
    let (mut stack, offsets) = symbols.stack_at(server, &leak.stack);
    stack.retain(|frame| frame.line != 0);
    let fault = Fault::new(Kind::Crash, stack.first().cloned().unwrap_or_default());
    let discriminator = crash_discriminator(0, &stack, &offsets);
    Fault { discriminator, stack, last_words: vec![leak.headline], ..fault }
}

/// The errors of the run of `server` that had these `events` and ended in `stop`, in order: the first of each kind at
/// each guard, then any crash, hang or leaks.
pub(crate) fn faults(
    server: &Server,
    symbols: &mut Symbols,
    events: Vec<GuardEvent>,
    stop: Stop,
) -> Vec<Fault> {
    let (program, control) = (&server.program, &server.memory.control);
    let (mut faults, mut ids) = (Vec::new(), FxHashSet::default());
    for GuardEvent { guard, operands, .. } in events.into_iter().filter(|event| event.fired) {
        let fault = Fault::at_guard(guard, operands, program);
        if program.site(guard.site).op.fired(&operands) == Some(guard.kind) && ids.insert(fault.id()) {
            faults.push(fault);
        }
    }

    let (kind, number) = match stop.ending {
        Ending::Signalled(number) => (Kind::Crash, Some(number)),
        Ending::TimedOut => (Kind::Hang, None),
        Ending::Finished => {
            let leaks = leaks::of(server).into_iter().map(|leak| leak_fault(server, symbols, leak));
            faults.extend(leaks.filter(|fault| ids.insert(fault.id())));
            return faults;
        }
        _ => return faults,
    };
    let is_caught = control.is_caught.get() != 0;
    if let Some(division) =
        faults.iter_mut().rfind(|fault| fault.kind.traps() && number == Some(Signal::SIGFPE as i32))
    {
        (division.signal, division.is_caught) = (number.filter(|_| !is_caught).map(signal_name), is_caught);
        return faults;
    }
    let (stack, offsets) = symbols.stack(server);
    let last_loop = control.last_loop.get();
    let is_busy = kind == Kind::Hang && stop.fuel >= BUSY_FUEL && last_loop < program.site_count();
    let innermost = stack.iter().find(|frame| frame.line != 0).cloned().unwrap_or_default();
    if let Some(error) =
        faults.last_mut().filter(|error| has_ended_strict_run(server, error, number, &innermost))
    {
        error.signal = number.map(signal_name);
        return faults;
    }
    let mut fault = Fault::new(kind, innermost);
    fault.is_approximate = !is_busy && stack.first().is_none_or(|frame| frame.line == 0);
    if let Some(number) = number {
        let log = server.errors.end();
        let was_refused = server.has_lacked_memory() || log.contains("std::bad_alloc");
        fault.is_out_of_memory =
            was_refused && control.replaying.get() != 0 && server.target.setup.limits.memory != 0;
        (fault.signal, fault.last_words) = (Some(signal_name(number)), last_words(&log));
        fault.is_caught = is_caught;
        fault.discriminator = crash_discriminator(number, &stack, &offsets);
    }
    fault.stack = stack.into_iter().filter(|frame| frame.line != 0).collect();
    if is_busy {
        fault.move_to(last_loop, program);
        fault.stack = stack_of_loop(&fault.place, &fault.stack);
    }
    fault.is_in_test = program.is_certain_test_source(&fault.place.path);
    if !server.target.setup.feed.calls || is_librarys(server, &fault) {
        faults.push(fault);
    }
    faults
}

/// Whether the crash or hang `fault` of a test is its library's. A failed assertion is a precondition.
fn is_librarys(server: &Server, fault: &Fault) -> bool {
    server.memory.calls.is_library_to_blame.get() != 0
        && !server.program.is_test_source(&fault.place.path)
        && !fault.is_out_of_memory
        && !fault.last_words.iter().any(|line| line.contains("Assertion"))
}
