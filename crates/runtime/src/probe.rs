//! The slow path of a site in the fast program: check, measure, gauge and watch.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use brink_protocol::guard::gate::Gate;
use brink_protocol::guard::{accuracy, float, gauge, peak};
use brink_protocol::shared::{Execution, MAX_BATCH, MAX_SITES, MAX_WATCHES, Record, Shared, Slot, mode};
use brink_protocol::symbols::Module;
use brink_protocol::{Action, Kind, Kinds, Op, Operands};

use crate::{bytes, crash, harness, link, server, sys};

/// For each watch, how often this run has executed its site in its context.
static PASSES: [AtomicU32; MAX_WATCHES] = [const { AtomicU32::new(0) }; MAX_WATCHES];

/// A bit for each watch, at the remainder of its site's number. A watched site may be executed millions of times.
static WATCHES_AT: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];

fn watches_at(site: u32) -> &'static AtomicU32 {
    &WATCHES_AT[site as usize % WATCHES_AT.len()]
}

fn watches(shared: &Shared) -> impl Iterator<Item = (usize, Execution)> {
    shared.watches.iter().take(shared.control.watch_len.get() as usize).map(|slot| slot.get()).enumerate()
}

/// Arms the watches, which switch themselves off once they have their operands.
pub(crate) fn begin_run(shared: &Shared) {
    watches(shared).for_each(|(_, watch)| watches_at(watch.site).store(0, Relaxed));
    for (index, watch) in watches(shared) {
        watches_at(watch.site).store(watches_at(watch.site).load(Relaxed) | 1 << index, Relaxed);
        PASSES[index].store(0, Relaxed);
        shared.set_mode(watch.site, |old| old | mode::WATCH);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __brink_probe(module: &Module, local_site: u32, context: u32, operands: &Operands) {
    // SAFETY: the pass numbers a module's sites by their place in this array.
    let op = unsafe { *module.ops.add(local_site as usize) };
    let Some(shared) = link::shared() else { return };
    if module.first_site == Module::UNPLACED {
        return;
    }
    let at = Execution { site: (module.first_site + local_site) % MAX_SITES as u32, context, occurrence: 0 };
    if op.action == Action::Loop {
        return spend_fuel(shared, at.site);
    }
    let modes = shared.modes[at.site as usize].get();
    if modes & mode::TRAIL != 0 {
        shared.control.last_site.set(at.site);
    }
    if modes & mode::WATCH != 0 {
        watch(shared, at, op, operands);
    }
    if modes & mode::SAMPLE != 0 {
        count_visit(shared, at.site, mode::SAMPLE, mode::SAMPLED_VISITS);
    }
    if modes & mode::RECORD != 0 {
        count_visit(shared, at.site, mode::RECORD, mode::RECORDED_VISITS);
        report(shared, at, Record::VISIT, &readable(op, operands));
    }
    if modes & mode::SCREEN != 0 && accuracy::amplifies(op, operands, accuracy::SUSPECT_BITS) {
        shared.modes[at.site as usize].set(shared.modes[at.site as usize].get() & !mode::SCREEN);
        report(shared, at, Kind::FloatInaccurate as u8 | Record::CLOSER, operands);
    }
    if modes & (mode::MEASURE | mode::SAMPLE) != 0 {
        if shared.control.is_gauging.get() == 0 {
            measure(shared, at, op, operands);
        } else if let Some(value) = gauge::value(op, operands) {
            widen_range(shared, at, value);
        }
    }
    let site = at.site as usize;
    let fits = shared.bars[site].get() != 0 && raise_bar(shared, at, op, operands);
    if !fits && modes & mode::CHECK != 0 && !float::is_plainly_fine(op, operands) {
        check(shared, at, op, operands);
    }
    if peak::applies_to(op) {
        shared.gates[site].set(Gate::of(
            op,
            shared.modes[site].get(),
            shared.wanted[site].get(),
            shared.bars[site].get(),
        ));
    }
}

/// Counts a visit to `site`, and switches `mode` off at the `last`.
fn count_visit(shared: &Shared, site: u32, mode: u8, last: u8) {
    let (visits, modes) = (&shared.visits[site as usize], &shared.modes[site as usize]);
    visits.set(visits.get().saturating_add(1));
    if visits.get() >= last {
        modes.set(modes.get() & !mode);
    }
}

/// The operands as the fuzzer reads them, with the contents of strings in place of their addresses.
fn readable(op: Op, operands: &Operands) -> Operands {
    // SAFETY: the program is about to compare these strings itself.
    if op.action == Action::Bytes { unsafe { bytes::compare(operands) } } else { *operands }
}

fn spend_fuel(shared: &Shared, site: u32) {
    let control = &shared.control;
    let spent = control.fuel_spent.get().wrapping_add(1);
    control.fuel_spent.set(spent);
    control.last_loop.set(site);
    if control.resting_site.get() != 0 {
        shared.set_mode(control.resting_site.get(), |old| old | mode::MEASURE);
        control.resting_site.set(0);
    }
    if spent > control.fuel_limit.get() && control.server.get() != 0 && !server::IS_SETTING_UP.load(Relaxed) {
        harness::stop_run(shared);
    }
}

fn watch(shared: &Shared, at: Execution, op: Op, operands: &Operands) {
    let input = shared.control.current.get() as usize % MAX_BATCH;
    let (mut waiting, mut bits) = (false, watches_at(at.site).load(Relaxed));
    while bits != 0 {
        let index = bits.trailing_zeros() as usize;
        let watch = shared.watches[index].get();
        bits &= bits - 1;
        if watch.site != at.site || index >= shared.control.watch_len.get() as usize {
            continue;
        }
        let mut passes = PASSES[index].load(Relaxed);
        if watch.context == at.context {
            if passes == watch.occurrence {
                shared.readings[input][index].set(readable(op, operands));
                shared.reached[input].set(shared.reached[input].get() | 1 << index);
                end_if_stack_is_wanted(shared);
            }
            passes = passes.saturating_add(1);
            PASSES[index].store(passes, Relaxed);
        }
        waiting |= passes <= watch.occurrence;
    }
    if !waiting {
        let mode = &shared.modes[at.site as usize];
        mode.set(mode.get() & !mode::WATCH);
    }
}

fn report(shared: &Shared, at: Execution, kind: u8, operands: &Operands) {
    link::record(shared, Record { at, kind, operands: *operands, ..Record::default() });
}

/// Reports the result if it is a new peak. Gives whether it fits its type; after an overflow, no peak is of use.
fn raise_bar(shared: &Shared, at: Execution, op: Op, operands: &Operands) -> bool {
    let bar = &shared.bars[at.site as usize];
    let Some(height) = peak::applies_to(op).then(|| peak::height(op, operands)).flatten() else {
        bar.set(0);
        return false;
    };
    if height.saturating_add(bar.get()) >= peak::TOP {
        let is_exact = shared.control.exact_peaks.get() != 0;
        bar.set(if is_exact { peak::bar_at(height + 1) } else { peak::bar_above(height) });
        let kind = shared.wanted[at.site as usize].get().iter().next();
        kind.inspect(|&kind| keep_one(shared, at, kind as u8 | Record::CLOSER, operands));
    }
    true
}

/// The record of this `kind` that [`keep_one`] has made for `site` in this run.
#[inline]
fn kept_record(shared: &Shared, site: u32, kind: u8) -> Option<&Slot<Record>> {
    let (index, len) = (shared.peak_records[site as usize].get(), shared.control.record_len.load(Relaxed));
    let slot = shared.records.get(index as usize).filter(|_| index < len);
    slot.filter(|slot| (slot.get().at.site, slot.get().kind) == (site, kind))
}

/// Reports a peak or a range, in the place of any earlier one of its site in this run. A counter rises at every turn of its
/// loop.
#[inline]
fn keep_one(shared: &Shared, at: Execution, kind: u8, operands: &Operands) {
    match kept_record(shared, at.site, kind) {
        Some(slot) => slot.set(Record { at, kind, operands: *operands, ..Record::default() }),
        None => {
            shared.peak_records[at.site as usize].set(shared.control.record_len.load(Relaxed));
            report(shared, at, kind, operands);
        }
    }
}

fn widen_range(shared: &Shared, at: Execution, value: i128) {
    /// After this many rises, a site may be gauged sparsely.
    const OFTEN: u32 = 1 << 12;
    let known = kept_record(shared, at.site, Record::RANGE).map(Slot::get);
    let (least, greatest) =
        known.map_or((i128::MAX, i128::MIN), |it| (it.operands[0] as i128, it.operands[1] as i128));
    if value < least || value > greatest {
        let at = Execution { occurrence: known.map_or(0, |it| it.at.occurrence.saturating_add(1)), ..at };
        keep_one(shared, at, Record::RANGE, &[least.min(value) as u128, greatest.max(value) as u128, 0]);
        if at.occurrence > OFTEN && shared.control.gauges_sparsely.get() != 0 {
            shared.set_mode(at.site, |old| old & !mode::MEASURE);
            shared.control.resting_site.set(at.site);
        }
    }
}

#[inline]
fn end_if_stack_is_wanted(shared: &Shared) {
    if shared.control.wants_stack.get() != 0 {
        crash::note_stack(shared, None);
        sys::exit(0);
    }
}

fn check(shared: &Shared, at: Execution, op: Op, operands: &Operands) {
    let wanted = &shared.wanted[at.site as usize];
    let fired = op.fired(operands);
    if fired == Some(Kind::ShiftOverflow) && wanted.get() == Kinds::of(Kind::ShiftAmount) {
        let mode = &shared.modes[at.site as usize];
        mode.set(mode.get() | mode::AMOUNT_ONLY);
    }
    if let Some(kind) = fired.filter(|&kind| wanted.get().has(kind)) {
        wanted.set(wanted.get().without(kind));
        if wanted.get().is_empty() {
            let mode = &shared.modes[at.site as usize];
            mode.set(mode.get() & !(mode::CHECK | mode::MEASURE | mode::SAMPLE));
        }
        report(shared, at, kind as u8, operands);
        end_if_stack_is_wanted(shared);
    }
}

fn measure(shared: &Shared, at: Execution, op: Op, operands: &Operands) {
    op.measure(shared.wanted[at.site as usize].get(), operands, |index, kind, error_bits| {
        let closest = &shared.closest[at.site as usize][index];
        if !error_bits > closest.get() {
            closest.set(!error_bits);
            report(shared, at, kind as u8 | Record::CLOSER, operands);
        }
    });
}
