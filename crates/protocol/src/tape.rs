//! The twin's *tape*: each float operation of a run, and each float that it puts out, in order.
//!
//! A label has no room for a wide value. It is a *tag* instead, which with a value's bits tells the step that made it.

use crate::shared::{Execution, Record};
use crate::{Action, Op, Operands, Type};

/// The label of a value that comes straight from the input. Steps have the tags below it, from 1.
pub const INPUT_TAG: u8 = 0x80;
/// The twin ends its run after this many entries, unless the input is a grown one.
pub const LONGEST_TAPE: u32 = 1 << 18;

/// The actions that a tape tells apart. A function goes by the name that its site has.
const ACTIONS: [Action; 10] = [
    Action::Add,
    Action::Sub,
    Action::Mul,
    Action::Div,
    Action::Rem,
    Action::Convert,
    Action::Scale,
    Action::Output,
    Action::Value,
    Action::Equal,
];

/// One entry of a tape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// The operation's site, if it has one.
    pub site: Option<u32>,
    /// One of C's operators, [`Action::Output`] for a value that is put out, [`Action::Equal`] for a test that has
    /// found two floats equal, or else [`Action::Value`].
    pub action: Action,
    /// The type of the operands, and that of the result.
    pub types: [Type; 2],
    /// The two operands and the result.
    pub operands: Operands,
    /// Their tags.
    pub tags: [u8; 3],
}

impl Entry {
    /// The entry for one execution of `op`, unless its operand or its result is an integer.
    pub fn new(site: Option<u32>, op: Op, operands: Operands, tags: [u8; 3]) -> Option<Entry> {
        let action = if op.action == Action::Outcome { Action::Output } else { op.action };
        let action = if ACTIONS.contains(&action) { action } else { Action::Value };
        (op.left.is_float() && op.result.is_float()).then_some(Entry {
            site,
            action,
            types: [op.left, op.result],
            operands,
            tags,
        })
    }

    /// This as a record.
    pub fn pack(self) -> Record {
        let action = ACTIONS.iter().position(|&action| action == self.action).unwrap_or(0) as u8;
        let context =
            u32::from_le_bytes([action, self.types[0].bits, self.types[1].bits, self.site.is_some().into()]);
        let ([left, right, age], at) =
            (self.tags, Execution { site: self.site.unwrap_or(0), context, occurrence: 0 });
        Record { at, labels: [left, right], age, kind: Record::TAPE, operands: self.operands }
    }

    /// The reverse of [`pack`](Self::pack), or `None` for a record that it cannot have made.
    pub fn unpack(record: &Record) -> Option<Entry> {
        let [action, left, result, has_site] = record.at.context.to_le_bytes();
        let is_sound =
            record.kind == Record::TAPE && [left, result].iter().all(|bits| matches!(bits, 32 | 64 | 80));
        is_sound.then_some(Entry {
            site: (has_site != 0).then_some(record.at.site),
            action: *ACTIONS.get(usize::from(action))?,
            types: [left, result].map(Type::float),
            operands: record.operands,
            tags: [record.labels[0], record.labels[1], record.age],
        })
    }
}
