//! The numbers that an input has a test pass to its library, as typed fields.

use brink_campaign::test_calls::NUMBER_LEN;
use brink_campaign::{InputPart, Setup};
use brink_executor::InputLayout;
use brink_solver::Field;

use crate::Argument;

/// Each number of the joined `input`, for a target that is run as `setup` says. Only a test's input has any.
pub fn arguments_of(input: &[u8], setup: &Setup) -> Vec<Argument> {
    let layout = InputLayout::of(setup.feed);
    let Some(scene) = setup.feed.calls.then(|| layout.scene(input).get()).flatten() else {
        return Vec::new();
    };
    let starts = layout.slot(InputPart::Arguments).step_by(NUMBER_LEN);
    let numbers = scene.calls.iter().flat_map(|test| test.numbers()).zip(starts);
    numbers
        .map(|((name, number), start)| Argument {
            field: Field::of_type(number.ty, start),
            range: number.range(name, &setup.ranges),
        })
        .collect()
}

/// Whether the bytes of the joined `input` go to any argument.
pub(crate) fn has_bytes(input: &[u8], layout: InputLayout) -> bool {
    layout.scene(input).get().is_some_and(|scene| scene.calls.iter().any(|test| test.has_bytes()))
}
