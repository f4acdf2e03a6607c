//! What integer operations make of a wrong value.

use super::exact::{apply, signed, value};
use super::label::*;
use super::{Follower, Role, Step, Use, Wrongness};
use crate::{Action, Class, Effect, Idiom, Kind, Op, Operands, Type};

const UNDONE: Use = Use::new(Role::Undoing, Wrongness::Wrong);

/// Whether `mask` picks a field out of `bits` bits. A wider one rounds or clears a flag, and so hides no wrap.
pub fn is_narrow_mask(mask: u128, bits: u8) -> bool {
    let bits = u32::from(bits);
    u128::BITS - mask.leading_zeros() <= (bits * 3 / 4).max(8).min(bits - 1) || mask.count_ones() <= bits / 4
}

/// Whether `op` wraps, and stands for its exact result all the same, so that a later wrap may undo this one. An unsigned
/// sum or product does not: it may have added a negative number, and then its wrapped result is the right one.
pub(super) fn may_be_undone(op: Op, operands: &Operands) -> bool {
    match (op.action, op.left.class) {
        (Action::Sub, Class::Unsigned) => operands[0] < operands[1],
        (Action::Add | Action::Sub | Action::Mul, Class::Signed) => op.fired(operands).is_some(),
        _ => false,
    }
}

impl Follower {
    /// The type in which the followed error wraps.
    fn wrapped_type(&self) -> Option<Type> {
        self.firing.map(|firing| firing.step.op.result).filter(|ty| !ty.is_float())
    }

    /// The exact value of an operand, if that is known.
    pub(super) fn exact(&self, ty: Type, raw: u128, label: u8) -> Option<i128> {
        match label & WRONG {
            0 if ty.class == Class::Either => Some(signed(ty, raw)),
            0 => Some(value(ty, raw)),
            _ => self.exact.get(raw & self.wrapped_type()?.mask()),
        }
    }

    /// The result that `op` would have if no earlier operation had wrapped either.
    fn exact_despite_earlier(&self, op: Op, operands: &Operands, labels: [u8; 3]) -> Option<i128> {
        let [left, right] = [0, 1].map(|side| {
            let (ty, raw, label) = ([op.left, op.right][side], operands[side], labels[side]);
            let earlier = self.earlier.get(raw & op.result.mask()).filter(|_| label & EARLIER != 0);
            earlier.or(self.exact(ty, raw, label))
        });
        apply(op.action, left?, right?)
    }

    /// The step at which the followed error occurs.
    pub(super) fn wrap(&mut self, step: Step, operands: &Operands, labels: [u8; 3]) -> (u8, Option<Use>) {
        let (op, [left, right, result]) = (step.op, *operands);
        if self.kind.info().effect != Effect::Wraps {
            self.exact.set(result & op.result.mask(), None);
            return (DERIVED | STRICT, None);
        }
        let inherited = (labels[0] | labels[1]) & (DERIVED | STRICT);
        if self.kind == Kind::ShiftOverflow && !op.loses_bits(operands) && labels[0] & WRONG == 0 {
            return (NEGATIVE, None);
        }
        let exact = self.exact_despite_earlier(op, operands, labels);
        if exact == Some(value(op.result, result)) && inherited & DERIVED == 0 {
            return (0, Some(UNDONE));
        }
        // In `length + change`, the language wraps a negative change on its way in, and the sum on its way out.
        let was_signed = Step::WAS_SIGNED.map(|flag| step.has(flag));
        let read = |side: usize, ty| {
            if was_signed[side] { signed(ty, operands[side]) } else { value(ty, operands[side]) }
        };
        let meant = apply(op.action, read(0, op.left), read(1, op.right))
            .filter(|_| (labels[0] | labels[1]) & WRONG == 0);
        if meant == Some(value(op.result, result))
            || was_signed == [true; 2] && meant == Some(signed(op.result, result))
        {
            return (MODULAR, Some(Use::new(Role::SignedReading, Wrongness::Modular)));
        }
        if matches!(self.idiom, Some(Idiom::Rotation | Idiom::Mask)) {
            return (MODULAR | inherited, None);
        }
        self.exact.set(result & op.result.mask(), exact);
        let as_signed = apply(op.action, signed(op.left, left), signed(op.right, right));
        let is_right_as_signed = !op.result.is_signed() && as_signed == Some(signed(op.result, result));
        if is_right_as_signed && self.reads_as_signed && inherited == 0 {
            return (NEGATIVE, None);
        }
        (WRAPPED | inherited | if is_right_as_signed { 0 } else { STRICT }, None)
    }

    /// Any other step on integers.
    pub(super) fn integer_step(
        &mut self,
        step: Step,
        operands: &Operands,
        labels: [u8; 3],
    ) -> (u8, Option<Use>) {
        let (op, result) = (step.op, operands[2]);
        // The guard of a narrowed operation has the operands of the wide one, which has had a step of its own.
        let is_repeat = op.is_narrowed();
        let label = labels[2] & !if is_repeat { 0 } else { EARLIER };
        let carries_earlier = (labels[0] | labels[1]) & EARLIER != 0
            && matches!(op.action, Action::Add | Action::Sub | Action::Mul);
        if label & WRONG == 0 && (carries_earlier || may_be_undone(op, operands)) {
            let exact = self.exact_despite_earlier(op, operands, labels);
            if exact.is_some_and(|exact| exact != value(op.result, result)) {
                self.earlier.set(result & op.result.mask(), exact);
                return (label | EARLIER, None);
            }
        }
        let Some(wrapped) = self.wrapped_type().filter(|_| !is_repeat && label != 0) else {
            return (label, None);
        };
        if op.result.is_float() {
            let is_exact = label & WRONG == WRAPPED
                && self.exact(op.left, operands[0], label) == Some(value(op.left, operands[0]));
            return if is_exact { (0, Some(UNDONE)) } else { (label, None) };
        }
        if label & WRONG == 0 {
            let is_unsigned = op.result.class == Class::Unsigned && op.result.bits <= wrapped.bits;
            let stays_negative = signed(op.result, result) < 0 && !is_unsigned;
            return (if stays_negative { label } else { label & !NEGATIVE }, None);
        }
        if self.notes_signed_reading(op.left, label) {
            return (NEGATIVE, Some(Use::new(Role::SignedReading, Wrongness::Signed)));
        }
        if self.extracts(step, operands, labels, wrapped) {
            return (0, Some(UNDONE));
        }
        let sides = [0, 1].map(|side| self.exact([op.left, op.right][side], operands[side], labels[side]));
        // A signed division or shift reads a difference that is just below zero as the number that it is.
        if op.left.class == Class::Signed
            && matches!(op.action, Action::Div | Action::Rem | Action::Shr)
            && label & DERIVED == 0
            && labels[1] & WRONG == 0
            && sides[0] == Some(value(op.left, operands[0]))
        {
            return (NEGATIVE, Some(UNDONE));
        }
        // A difference just below zero is as wrong in a narrower type as it was in its own.
        let is_just_below = op.action == Action::Convert
            && sides[0].is_some_and(|exact| exact < 0 && exact == signed(op.result, result));
        if label & DERIVED == 0 && !is_just_below && reduces(op, operands, labels, wrapped) {
            return (MODULAR, None);
        }

        let wrong_side = usize::from(labels[0] & WRONG == 0);
        let exact = match (op.action, sides) {
            // A wide mask rounds, and would keep the top bits of the exact value if it had room.
            (Action::And, _) if labels[1 - wrong_side] & WRONG == 0 => {
                let mask = operands[1 - wrong_side];
                let top = u128::MAX.checked_shl(u128::BITS - mask.leading_zeros()).unwrap_or(0);
                sides[wrong_side].map(|exact| exact & (mask | top) as i128)
            }
            (_, [Some(left), Some(right)]) => apply(op.action, left, right),
            _ => None,
        };
        let keeps_low_bits = match op.action {
            Action::Div | Action::Rem | Action::Shr => false,
            Action::Shl => labels[1] & WRONG == 0,
            _ => true,
        };
        if keeps_low_bits && label & DERIVED == 0 {
            // An operation of unknown sign leaves the value in the type that it has wrapped in.
            let is_signed = op.result.is_signed() || op.result.class == Class::Either && wrapped.is_signed();
            if exact == Some(value(Type::int(is_signed, op.result.bits), result)) && exact >= Some(0) {
                return (0, Some(UNDONE));
            }
            if exact == Some(signed(op.result, result)) && op.result.is_signed() {
                return (NEGATIVE, Some(UNDONE));
            }
        }
        self.exact.set(result & wrapped.mask(), exact);
        let misreads_sign = op.left.class == Class::Unsigned && signed(wrapped, operands[wrong_side]) < 0;
        match (keeps_low_bits, misreads_sign) {
            (true, _) => (label, None),
            (false, true) => (DERIVED | STRICT, None),
            (false, false) => (DERIVED | label & STRICT, None),
        }
    }

    /// Whether a value with this label is right after all, because the program reads it as signed, as it does in `ty`.
    pub(super) fn notes_signed_reading(&mut self, ty: Type, label: u8) -> bool {
        let is_right = label & (WRONG | STRICT) == WRAPPED;
        self.reads_as_signed |=
            is_right && ty.class == Class::Signed && self.firing.is_some_and(|it| it.may_be_signed);
        is_right && self.reads_as_signed
    }

    /// Whether `step` reads bits from a shift register. The bits that the register has lost were read before.
    fn extracts(&self, step: Step, operands: &Operands, labels: [u8; 3], wrapped: Type) -> bool {
        self.idiom == Some(Idiom::ShiftRegister)
            && labels[2] & DERIVED == 0
            && step.op.action == Action::Shr
            && labels[1] & WRONG == 0
            && (!step.has(Step::BY_CONSTANT) || operands[1] >= u128::from(wrapped.bits / 2))
    }
}

/// Whether `op` keeps only low bits of a value that has wrapped in the type `wrapped`, or mixes it with other bits.
fn reduces(op: Op, operands: &Operands, labels: [u8; 3], wrapped: Type) -> bool {
    let right_side = (0..2).find(|&side| labels[side] & WRONG == 0);
    match op.action {
        Action::Xor => true,
        Action::And => right_side.is_some_and(|side| is_narrow_mask(operands[side], wrapped.bits)),
        Action::Rem => {
            right_side == Some(1) && operands[1].is_power_of_two() && operands[1] - 1 <= wrapped.mask()
        }
        Action::Convert => op.result.bits < wrapped.bits,
        _ => false,
    }
}
