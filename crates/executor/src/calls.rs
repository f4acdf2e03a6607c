//! Telling a test what to pass to its library, and reading what it passes by itself.

use anyhow::Result;
use brink_campaign::InputPart;
use brink_campaign::test_calls::{NUMBER_LEN, Role, TestCalls, numbers_in};
use brink_protocol::calls::{Choice, Hook, Selection};
use brink_protocol::shared::{MAX_INPUT, Record, Shared};

use crate::{Ending, Execute, Executor, Target};

/// Whether the last run in `memory` has made each call that its input changes, or each of its calls if it changes none.
pub(crate) fn were_made(memory: &Shared) -> bool {
    let (choices, met) = (&memory.calls.choices, memory.calls.met_choices.get());
    let all = 0..choices.len().min(memory.calls.selection.get().choice_len as usize);
    let is_changed = |index: usize| choices[index].get().sort != Choice::USUAL;
    let changes_any = all.clone().any(is_changed);
    all.filter(|&index| is_changed(index) || !changes_any).all(|index| met >> index & 1 == 1)
}

/// Puts the choices that the joined `input` makes for `test` into `memory`.
pub(crate) fn load(test: &TestCalls, input: &[u8], target: &Target, memory: &Shared) {
    let slot = target.layout().slot(InputPart::Arguments);
    let mut numbers = numbers_in(input.get(slot.clone()).unwrap_or_default()).zip(slot.step_by(NUMBER_LEN));
    let mut selection = Selection { test: test.id, occurrence: test.occurrence, ..Selection::default() };
    let choices = test.arguments().filter_map(|(call, argument)| {
        let choice = Choice { id: argument.id, occurrence: call.occurrence, ..Choice::default() };
        match &argument.role {
            Role::Fixed(_) => None,
            Role::Length => Some(Choice { sort: Choice::LENGTH, ..choice }),
            Role::Bytes { lengths, .. } => {
                selection.lengths = *lengths;
                Some(Choice { sort: Choice::BYTES, ..choice })
            }
            Role::Number(number) => {
                let (bits, start) = numbers.next()?;
                let changed = number.changed(bits, &argument.name, &target.setup.ranges);
                let span = [start as u32, start as u32 + u32::from(number.ty.bits).div_ceil(8)];
                let sort = if changed.is_some() { Choice::CHANGED } else { Choice::USUAL };
                Some(Choice { sort, value: changed.unwrap_or(0), span, ..choice })
            }
        }
    });
    let choice_len =
        memory.calls.choices.iter().zip(choices).map(|(slot, choice)| slot.set(choice)).count() as u32;
    let kept_len =
        memory.calls.kept.iter().zip(test.kept.iter().flatten()).map(|(slot, &id)| slot.set(id)).count()
            as u32;
    memory.calls.selection.set(Selection {
        skips: test.kept.is_some().into(),
        choice_len,
        kept_len,
        ..selection
    });
}

/// A hook that a test has passed.
#[derive(Clone, Debug)]
pub struct Hooked {
    /// What it stands at.
    pub hook: Hook,
    /// The argument or the function.
    pub id: u64,
    /// The value that it was given.
    pub value: u64,
    /// For the first few executions of a pointer, the bytes that lie there and after it.
    pub bytes: Vec<u8>,
}

impl Executor {
    /// Runs the joined `input`, and gives how that ends and the hooks that it passes.
    pub fn record_hooks(&mut self, input: &[u8]) -> Result<(Ending, Vec<Hooked>)> {
        self.load_batch(&[input])?;
        self.server.memory.calls.are_recorded.set(1);
        let ran = self.run_alone();
        let memory = &self.server.memory;
        memory.calls.are_recorded.set(0);
        let read = |Record { at, operands: [id, value, span], .. }| {
            let bytes =
                memory.colours.get(MAX_INPUT).get(span as u64 as usize..(span >> 64) as usize)?.to_vec();
            Some(Hooked { hook: Hook::numbered(at.context)?, id: id as u64, value: value as u64, bytes })
        };
        Ok((
            ran?.ending,
            self.server.records().filter(|record| record.kind == Record::HOOK).filter_map(read).collect(),
        ))
    }
}
