//! The fields whose types a trace tells, so that a solver need not infer them.

use brink_campaign::InputPart;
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
    let forms =
        [(InputPart::Rand, Form::Rand), (InputPart::Clock, Form::Int { big_endian: false, signed: false })];
    let numbers =
        forms.into_iter().flat_map(|(part, form)| layout.numbers(part).map(move |span| (span, form)));
    let mut fields =
        Vec::from_iter(numbers.map(|(span, form)| Field { start: span.start, len: span.len(), form }));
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
