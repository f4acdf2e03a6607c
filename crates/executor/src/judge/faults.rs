//! Making faults of the judge's errors.

use std::path::Path;

use addr2line::Loader;
use brink_campaign::{Place, Sink};
use brink_protocol::Checks;
use brink_protocol::follow::{Overrun, Role, Route, Wrongness};
use brink_protocol::table::{MODEL_DISCRIMINATOR, Site};
use rustc_hash::FxHashMap;

use super::log::{Error, Frame, Log, Overflow};
use crate::{Fault, Firing, GuardId, Program};

/// A block counts as sized by a wrong value if it has up to this many bytes more, as for a header.
const MOST_ADDED: u64 = 4096;

/// The debug information of the judge's files, loaded on first use.
pub(super) type Symbols = FxHashMap<String, Option<Loader>>;

/// Whether the file that a sanitizer has `spelled` may be the one at `path`.
fn names(spelled: &str, path: &str) -> bool {
    let mut own = Path::new(path).iter().rev().map(|part| part.to_string_lossy());
    let mut parts = Vec::from_iter(spelled.rsplit('/').take_while(|part| !["..", ".", ""].contains(part)));
    // Its first part may follow the program's own output on the same line.
    let first = parts.pop().unwrap_or_default();
    parts.into_iter().all(|part| own.next().is_some_and(|it| it == part))
        && own.next().is_some_and(|it| first.ends_with(&*it))
}

/// The place at `line` and `column` of the user's file that is `spelled` so.
fn place_in(program: &Program, spelled: &str, line: u32, column: u32) -> Option<Place> {
    program.modules().find_map(|table| {
        let index =
            table.files.iter().position(|file| !file.is_system_header() && names(spelled, &file.path))?;
        let functions = table.functions.iter().filter(|it| it.file as usize == index && it.line <= line);
        let (file, function) = (&table.files[index], functions.max_by_key(|it| it.line)?.name.clone());
        Some(Place { file: file.name.clone(), path: file.path.clone(), line, column, function })
    })
}

/// Those of `frames` that lie in the user's source, innermost first.
fn places_of(frames: &[Frame<'_>], program: &Program, symbols: &mut Symbols) -> Vec<Place> {
    let mut places = |frame: &Frame<'_>| {
        let loader =
            symbols.entry(frame.image.into()).or_insert_with(|| Loader::new(frame.image).ok()).as_ref()?;
        let mut inlined = loader.find_frames(frame.offset).ok()?;
        let locations = std::iter::from_fn(|| inlined.next().ok()?).filter_map(|call| call.location);
        Some(Vec::from_iter(
            locations.filter_map(|it| place_in(program, it.file?, it.line?, it.column.unwrap_or(0))),
        ))
    };
    frames.iter().filter_map(&mut places).flatten().collect()
}

/// The innermost of `frames` that lies in the user's source.
pub(super) fn place_of(frames: &[Frame<'_>], program: &Program, symbols: &mut Symbols) -> Option<Place> {
    places_of(frames, program, symbols).into_iter().next()
}

/// The fault for `error`, unless the 64-bit run has the same among its `faults`.
fn fault_of(error: &Error<'_>, faults: &[Fault], program: &Program, checks: Checks) -> Option<Fault> {
    let is_on_line = |place: &Place| place.line == error.line && names(error.file, &place.path);
    let own =
        faults.iter().filter(|fault| fault.firing.is_some() && !fault.is_model() && is_on_line(&fault.place));
    let at_column =
        |&site: &u32| (program.site(site).line, program.site(site).column) == (error.line, error.column);
    let mut guards = program.model_sites().iter().copied().filter(at_column).filter_map(|site| {
        let kind = error
            .kind_under(program.site(site).op)
            .filter(|&kind| checks.at(program.site(site)).has(kind))?;
        is_on_line(&program.place(site)).then_some(GuardId { site, kind })
    });
    // A macro has several guards at one place, and the search knows which of them has fired.
    let fired = guards.clone().find(|&guard| faults.iter().any(|fault| fault.guard() == Some(guard)));
    // UBSan tells neither the value that is shifted too far, nor all the digits of a float.
    let is_float = error.op.left.is_float();
    if let Some(guard) = fired.or_else(|| guards.next().filter(|_| !is_float)) {
        let is_in_both =
            own.clone().any(|fault| (fault.kind, fault.place.column) == (guard.kind, error.column));
        let seen =
            faults.iter().find_map(|fault| fault.firing.as_ref().filter(|_| fault.guard() == Some(guard)));
        let fuller = seen.filter(|it| {
            is_float || guard.kind == brink_protocol::Kind::ShiftAmount && it.operands[1] == error.operands[1]
        });
        return (!is_in_both)
            .then(|| Fault::at_guard(guard, fuller.map_or(error.operands, |it| it.operands), program));
    }
    // With no guard there is no telling whether a wrap is meant, so only undefined behaviour counts.
    let kind = error.kind_under(error.op).filter(|_| own.count() == 0)?;
    let site = Site { kinds: brink_protocol::Kinds::of(kind), is_model: true, ..Site::bare(error.op) };
    let place = place_in(program, error.file, error.line, error.column)?;
    (site.is_undefined(kind) && checks.at(&site).has(kind)).then(|| Fault {
        discriminator: MODEL_DISCRIMINATOR,
        stack: vec![place.clone()],
        firing: Some(Firing { id: Firing::NO_GUARD, site, operands: error.operands }),
        ..Fault::new(kind, place)
    })
}

/// The sink for `overflow`, if the wrong result of `fault` may have sized its block.
fn sink_of(overflow: &Overflow<'_>, fault: &Fault, program: &Program, symbols: &mut Symbols) -> Option<Sink> {
    let Firing { site, operands, .. } = fault.firing.as_ref()?;
    let wrong = site.op.wrapped(operands) as u64;
    // ASan gives a block of one byte for a size of 0.
    let size = if (wrong, overflow.size) == (0, 1) { 0 } else { overflow.size };
    if !(size.wrapping_sub(wrong) <= MOST_ADDED || wrong != 0 && size.is_multiple_of(wrong)) {
        return None;
    }
    let via = place_of(&overflow.allocation, program, symbols);
    // The block may be older than the error.
    if via.as_ref().zip(fault.aftermath.allocations.as_ref()).is_some_and(|(via, later)| !later.contains(via))
    {
        return None;
    }
    let beyond = (overflow.beyond + overflow.size - size) as i64;
    Some(Sink {
        clamps: false,
        role: Role::Overrun,
        form: Wrongness::Wrong,
        operation: "access".into(),
        place: place_of(&overflow.access, program, symbols)?,
        crashes: false,
        overrun: Some(Overrun { route: Route::Allocation, size, beyond, in_elements: false }),
        via,
    })
}

/// Puts the errors of `log` in the place of those of the 64-bit run's `faults` that are at the model's guards.
pub(super) fn merge(
    log: &Log<'_>,
    faults: &mut Vec<Fault>,
    program: &Program,
    checks: Checks,
    symbols: &mut Symbols,
) {
    let mut confirmed = Vec::<Fault>::new();
    for fault in log.errors.iter().filter_map(|error| fault_of(error, faults, program, checks)) {
        if confirmed.iter().all(|known| known.id() != fault.id()) {
            confirmed.push(fault);
        }
    }
    let allocations = log.allocations.as_ref().filter(|_| !confirmed.is_empty());
    let lines =
        allocations.map(|all| Vec::from_iter(all.iter().flat_map(|it| places_of(it, program, symbols))));
    let last = confirmed.last().filter(|_| log.has_memory_error).map(|last| last.place.function.clone());
    for fault in &mut confirmed {
        fault.aftermath.allocations = lines.clone();
        fault.aftermath.has_memory_error = Some(&fault.place.function) == last.as_ref();
    }
    if let Some(overflow) = &log.overflow {
        let cause = confirmed
            .iter_mut()
            .rev()
            .find_map(|fault| Some((sink_of(overflow, fault, program, symbols)?, fault)));
        if let Some((sink, fault)) = cause {
            fault.aftermath.overrun = Some(sink);
        }
    }
    faults.retain(|fault| !fault.is_model());
    // A crash or a hang stays last.
    let end = faults.len()
        - usize::from(faults.last().is_some_and(|last| last.firing.is_none() || last.ends_run()));
    faults.splice(end..end, confirmed);
}

#[test]
fn a_file_is_known_by_the_end_of_its_path() {
    let spellings = ["a.c", "../src/a.c", "/p/src/a.c", "reading...src/a.c", "lib/a.c", "b.c"];
    assert_eq!(spellings.map(|spelled| names(spelled, "/p/src/a.c")), [true, true, true, true, false, false]);
}
