//! The uses of a wrong value: as a size, an index, a divisor, in a comparison, as output, or in code that is not followed.

use core::ops::Range;

use super::exact::{signed, value};
use super::label::*;
use super::{Follower, Role, Step, Use, Wrongness, floats};
use crate::float::Float;
use crate::{Action, Idiom, Kind, Kinds, Op, Operands, Type};

/// An overrun or a `free` is put down to a misled check until the run has used this many sizes and indices.
const NEAR_REACH: u32 = 16;
/// The same for the very size that was checked, and for an index outside its object.
const FAR_REACH: u32 = 256;
/// An offset of this many bytes is taken to leave an object whose size is not known.
const WILD_OFFSET: i128 = 1 << 28;

/// What the twin can tell of its own memory.
pub trait Memory {
    /// The block on the heap that `address` lies in.
    fn block(&self, address: u64) -> Option<Range<u64>>;

    /// The union of the labels of these bytes.
    fn label(&self, start: u64, len: u64) -> u8;

    /// Whether the function at `address` passes labels on.
    fn is_instrumented(&self, address: u64) -> bool;
}

/// The third operand of an [`Action::Address`]. The others are the index, and the pointer that it is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexing {
    /// The size of an element, or 0 if the pointer is not that of the first.
    pub stride: u32,
    /// The number of elements, or 0 if the type does not tell.
    pub len: u32,
    /// The element is read or written at once.
    pub is_accessed: bool,
}

impl Indexing {
    /// This as an operand.
    pub const fn pack(self) -> u128 {
        (self.is_accessed as u128) << 64 | (self.len as u128) << 32 | self.stride as u128
    }

    const fn unpack(raw: u128) -> Indexing {
        Indexing { stride: raw as u32, len: (raw >> 32) as u32, is_accessed: raw >> 64 != 0 }
    }

    fn lies_outside(self, index: i128, base: u64, memory: &impl Memory) -> bool {
        // A pointer that is not used may stand just past the end.
        let slack = i128::from(!self.is_accessed);
        if self.len != 0 {
            return !(0..i128::from(self.len) + slack).contains(&index);
        }
        let offset = index.saturating_mul(self.stride.max(1).into());
        match memory.block(base.wrapping_sub((index < 0).into())) {
            // A member of the element before the block may lie inside it.
            Some(block) => !(i128::from(block.start) - i128::from(self.stride.max(1) - 1)
                ..i128::from(block.end) + slack)
                .contains(&offset.saturating_add(base.into())),
            None => offset.saturating_abs() >= WILD_OFFSET,
        }
    }
}

/// A check that has gone the wrong way.
#[derive(Clone, Copy)]
pub(super) struct Misled {
    site: u32,
    /// The size that the check was there to stop, if one is known.
    stopped: Option<u128>,
    /// It has found a count to be used up, as a test of a reference count does before a `free`.
    ends_count: bool,
    /// The sizes and indices that the run has used since.
    uses: u32,
    /// The exact value is known to go the other way, and the wrap is no idiom.
    is_certain: bool,
}

impl Follower {
    /// How wrong a value with this label is, if at all.
    fn form(&self, ty: Type, raw: u128, label: u8) -> Option<Wrongness> {
        Some(match label {
            _ if label & WRONG == 0 => return (label & MODULAR != 0).then_some(Wrongness::Modular),
            _ if self.kind == Kind::FloatUnderflow && label & DERIVED == 0 => Wrongness::Tiny,
            _ if Kinds::FLOAT.has(self.kind) => {
                let is_finite =
                    ty.is_float() && Float::new(ty, raw).is_finite() && self.kind != Kind::FloatCast;
                if is_finite { Wrongness::Finite } else { Wrongness::Wrong }
            }
            _ if label & STRICT == 0 && self.reads_as_signed => return None,
            _ if label & STRICT == 0 => Wrongness::Signed,
            _ => Wrongness::Wrong,
        })
    }

    /// As [`form`](Self::form), where a negative value is wrong whatever made it so.
    pub(super) fn form_of_size(&self, ty: Type, raw: u128, label: u8) -> Option<Wrongness> {
        let is_negative = ty.bits == 64
            && !ty.is_float()
            && signed(ty, raw) < 0
            && label & (NEGATIVE | MODULAR | WRONG) != 0;
        if is_negative { Some(Wrongness::Wrong) } else { self.form(ty, raw, label) }
    }

    pub(super) fn divisor(&self, op: Op, operands: &Operands, labels: [u8; 3]) -> Option<Use> {
        let form = self.form(op.right, operands[1], labels[1])?;
        matches!(op.action, Action::Div | Action::Rem).then_some(Use::new(Role::Divisor, form))
    }

    /// The use that one execution of `site` is. It may matter even if its operands have no labels.
    pub fn sink(
        &mut self,
        site: u32,
        op: Op,
        operands: &Operands,
        labels: [u8; 2],
        memory: &impl Memory,
    ) -> Option<Use> {
        self.firing?;
        let [left, right, third] = *operands;
        let (role, form) = match op.action {
            Action::Length => {
                // 0 and 1 are so common that they tell only straight after the check.
                let bypass = self.bypass(if left > 1 { FAR_REACH } else { 2 }, |it| it.stopped == Some(left));
                let form = self.form_of_size(op.left, left, labels[0]);
                return form.map(|form| Use::new(Role::Size, form)).or(bypass);
            }
            Action::Address => {
                let (indexing, index) = (Indexing::unpack(third), signed(op.left, left));
                let lies_outside = || indexing.lies_outside(index, right as u64, memory);
                let bypass = self.bypass(FAR_REACH, |_| indexing.is_accessed && lies_outside());
                let Some(form) = self.form_of_size(op.left, left, labels[0]) else { return bypass };
                // A table with an entry for each value of the type is indexed modulo its length.
                let is_full =
                    self.firing.is_some_and(|own| own.step.op.result.mask() + 1 == indexing.len.into());
                match (lies_outside(), indexing.is_accessed) {
                    (true, true) => (Role::Outside, form),
                    (true, false) => (Role::Offset, form),
                    _ if is_full || labels[0] & WRONG == 0 => (Role::Address, Wrongness::Modular),
                    _ => (Role::Address, form),
                }
            }
            Action::Allocation | Action::Access | Action::Index | Action::Span => {
                return self.overrun(site, op, operands, labels, memory);
            }
            Action::Release => return self.bypass(NEAR_REACH, |misled| misled.ends_count),
            Action::Output => (Role::Output, self.form(op.left, left, labels[0])?),
            Action::Return => (Role::Result, self.form(op.left, left, labels[0])?),
            Action::OutputBytes => {
                (Role::Output, self.form(op.left, 0, memory.label(left as u64, right as u64))?)
            }
            Action::Escape => {
                let form = self.form_of_size(op.left, left, labels[0])?;
                (Role::Escape, Some(form).filter(|_| !memory.is_instrumented(right as u64))?)
            }
            Action::EscapeBytes if !memory.is_instrumented(right as u64) => {
                let start = left as u64;
                let room = memory.block(start).map_or(u64::MAX, |block| block.end.saturating_sub(start));
                (Role::Escape, self.form(op.left, 0, memory.label(start, room.min(third as u64)))?)
            }
            Action::Div | Action::Rem => return self.divisor(op, operands, [labels[0], labels[1], 0]),
            _ if op.is_branch() => return self.compare(site, op, operands, labels),
            _ => return None,
        };
        Some(Use::new(role, form))
    }

    /// The bypass of the last misled check, if the run is within `reach` of it, and now does what it `was_to_stop`.
    fn bypass(&mut self, reach: u32, was_to_stop: impl Fn(&Misled) -> bool) -> Option<Use> {
        let misled = self.misled.as_mut()?;
        misled.uses = misled.uses.saturating_add(1);
        let bypass = Use { via: Some(misled.site), ..Use::new(Role::BypassedCheck, Wrongness::Wrong) };
        (misled.uses <= reach && was_to_stop(misled)).then_some(bypass)
    }

    /// The site of a check that has been misled so lately that it may have been meant to prevent an access now.
    pub(super) fn late_misled_check(&self) -> Option<u32> {
        self.misled.filter(|misled| misled.is_certain && misled.uses <= NEAR_REACH).map(|misled| misled.site)
    }

    fn compare(&mut self, site: u32, op: Op, operands: &Operands, labels: [u8; 2]) -> Option<Use> {
        let side = usize::from(labels[0] & WRONG == 0);
        let form = self.form(op.left, operands[side], labels[0] | labels[1])?;
        let (other, firing) = (operands[1 - side], self.firing.as_mut()?);
        let [left, right, _] = firing.operands;
        // A negative operand that has passed a check may still be put to use as the huge length that it is.
        let passed = Misled { site, stopped: None, ends_count: false, uses: 0, is_certain: false };
        let huge = Misled { stopped: Some(left.max(right)), uses: NEAR_REACH, ..passed };
        if form == Wrongness::Modular && firing.may_be_signed && firing.step.flags > Step::BY_CONSTANT {
            self.misled = Some(huge);
        }
        if op.left.is_float()
            || form == Wrongness::Modular
            || matches!(op.action, Action::Switch | Action::Bytes)
        {
            let is_dwarfed = form == Wrongness::Tiny
                && op.left.is_float()
                && floats::size(op.left, other) > Float::least_normal(op.left);
            return Some(Use::new(if is_dwarfed { Role::Check } else { Role::Comparison }, form));
        }
        let variable = if firing.step.has(Step::BY_CONSTANT) { left } else { right };
        let is_increment =
            firing.step.op.action == Action::Add && firing.step.has(Step::BY_CONSTANT) && right == 1;
        let is_first = core::mem::take(&mut firing.is_untested);
        if is_first && self.idiom == Some(Idiom::WrapTest) && [left, right, 0].contains(&other) {
            return Some(Use::new(Role::WrapTest, form));
        }
        if op.action != Action::Equal && self.notes_signed_reading(op.left, labels[0] | labels[1]) {
            self.misled = Some(huge);
            return Some(Use::new(Role::SignedReading, form));
        }
        let (taken, exact) =
            (op.taken(operands), [0, 1].map(|side| self.exact(op.left, operands[side], labels[side])));
        let role = match (op.action, exact) {
            (Action::Equal, [left, right]) if taken && left != right => Role::Match,
            (_, [None, _] | [_, None]) => Role::Comparison,
            // A count that has passed below zero is never zero, which is no check of it.
            (Action::Equal, _) if !taken && other == 0 && exact[side] < Some(0) => Role::Comparison,
            (Action::Equal, [left, right]) if taken == (left == right) => Role::Check,
            (Action::Less, [left, right]) if taken == (left < right) => Role::Check,
            (Action::LessOrEqual, [left, right]) if taken == (left <= right) => Role::Check,
            _ if form == Wrongness::Signed && op.left.is_signed() && op.action != Action::Equal => {
                Role::Comparison
            }
            _ => Role::MisledCheck,
        };
        if is_first && self.idiom == Some(Idiom::RangeTest) && op.action != Action::Equal {
            self.misled = Some(passed);
            return Some(Use::new(Role::WrapTest, form));
        }
        if role == Role::MisledCheck || role == Role::Match && labels[side] & DERIVED == 0 {
            let limit = value(op.left, other) as u128 & u128::from(u64::MAX);
            let stopped = match exact[side] < Some(value(op.left, operands[side])) {
                // Too much room is left, so the run takes the amount that it has asked for.
                true => Some(limit),
                // A comparison with an operand is the program's own test for the wrap.
                false if [left, right].contains(&other) => None,
                // Too little seems to be needed, so the run takes an operand that is itself over the limit.
                false => [variable, left].into_iter().filter(|&operand| operand > limit).max(),
            };
            let ends_count = is_increment && operands[side].max(other) <= 1;
            self.misled =
                Some(Misled { stopped, ends_count, is_certain: role == Role::MisledCheck, ..passed });
        }
        Some(Use::new(role, form))
    }
}
