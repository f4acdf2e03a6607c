//! Measuring a function's error around the call of a finding, for the plot on the page.

use anyhow::Result;
use brink_campaign::{ErrorProfile, FailingRange, PlotWindow};
use brink_protocol::float::Float;

use crate::call::{Call, Slot};

/// A plot has this many steps.
const STEPS: u32 = 60;
/// Only the first float arguments are tried.
const MOST_ARGUMENTS: usize = 6;
/// An argument causes a loss if the loss goes away when it has one of these values. Few functions have a root at either.
const ORDINARY: [f64; 2] = [0.75, 2.25];

/// The relative error of the call on an input, if that call returns.
pub(crate) type Measure<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Option<f64>>;

/// `value` as `slot` holds it, and the error of the call on `input` with that argument, if the argument may have it.
fn point(slot: &Slot, value: f64, input: &[u8], measure: Measure<'_>) -> Result<Option<[f64; 2]>> {
    let (float, mut moved) = (Float::from_f64(slot.ty, value), input.to_vec());
    if !float.is_finite() || !slot.argument.range.contains(&float.rank()) {
        return Ok(None);
    }
    slot.argument.field.write(&mut moved, float.rank());
    Ok(measure(&moved)?.map(|error| [float.to_f64(), error]))
}

/// The errors across the failing range of the argument that causes the loss in the call on `input`.
pub(crate) fn of(
    call: &Call,
    input: &[u8],
    ranges: &[FailingRange],
    measure: Measure<'_>,
) -> Result<Option<ErrorProfile>> {
    let value = |slot: &Slot| Float::with_rank(slot.ty, slot.argument.field.read(input)).to_f64();
    let mut candidates = Vec::new();
    for slot in
        call.slots.iter().filter(|slot| slot.ty.is_float() && value(slot).is_finite()).take(MOST_ARGUMENTS)
    {
        let mut least = f64::INFINITY;
        for ordinary in ORDINARY {
            least = point(slot, ordinary, input, measure)?.map_or(least, |[_, error]| least.min(error));
        }
        candidates.push((least, slot));
    }
    let Some((_, slot)) = candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(None) };
    let (argument, at) = (slot.place.name.clone(), value(slot));
    let (window, mut points) = (PlotWindow::of(&argument, at, ranges), Vec::new());
    for step in 0..=STEPS {
        points.extend(point(slot, window.value(f64::from(step) / f64::from(STEPS)), input, measure)?);
    }
    points.dedup();
    Ok(Some(ErrorProfile { argument, at, points }))
}
