//! The fields whose types a trace tells, so that a solver need not infer them.

use brink_executor::{InputLayout, Program, Trace};
use brink_solver::{Field, Form, Random};
use rand::RngExt;

use super::{floats, parses};
use crate::tuning::ATTEMPTS_PER_FIELDLESS;

/// The fields on the way to the record at `index`, in order, for an attempt after this many others. `note_floats` is
/// given those that hold binary floats, if there are any.
pub(crate) fn known(
    (trace, index): (&Trace, usize),
    attempt: u32,
    program: &Program,
    layout: InputLayout,
    rng: &mut Random,
    note_floats: impl FnOnce(&[Field]),
) -> Vec<Field> {
    let mut fields = Vec::from_iter(layout.rand_values().map(|value| Field {
        start: value.start,
        len: value.len(),
        form: Form::Rand,
    }));
    if !(attempt + 1).is_multiple_of(ATTEMPTS_PER_FIELDLESS) {
        let floats = floats::recognise(trace, index, program, || attempt > 0 && rng.random());
        if !floats.is_empty() {
            note_floats(&floats);
        }
        for field in parses::fields(trace, index).into_iter().chain(floats) {
            if !fields.iter().any(|known| known.overlaps(field)) {
                fields.push(field);
            }
        }
    }
    fields.sort();
    fields
}
