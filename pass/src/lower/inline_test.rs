//! The test that the fast program makes at each guard.
//!
//! It must be true whenever the guard fires, and should be false otherwise. The runtime has the last word.

use anyhow::{Context, Result};
use brink_protocol::float::Float;
use brink_protocol::{Action, Kind, Type};
use inkwell::IntPredicate::{self, EQ, NE, SLT, UGE, UGT, ULT};
use inkwell::builder::Builder;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::values::IntValue;

use crate::instrument::Shape;

struct Test<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    shape: &'a Shape,
}

/// Builds the test for `shape` on the bits of its operands.
pub(super) fn build<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    shape: &Shape,
    operands: &[IntValue<'c>],
) -> Result<IntValue<'c>> {
    let test = Test { module, builder, shape };
    let signs =
        if shape.op.left.is_float() { test.on_floats(operands)? } else { test.on_integers(operands)? };
    let never = module.get_context().bool_type().const_zero();
    Ok(signs.into_iter().try_fold(never, |any, sign| builder.build_or(sign, any, ""))?)
}

impl<'c> Test<'_, 'c> {
    fn like(&self, model: IntValue<'c>, value: u128) -> IntValue<'c> {
        super::constant(self.module.get_context(), model.get_type().get_bit_width() as u8, value)
    }

    fn compare(&self, value: IntValue<'c>, predicate: IntPredicate, constant: u128) -> Result<IntValue<'c>> {
        Ok(self.builder.build_int_compare(predicate, value, self.like(value, constant), "")?)
    }

    fn on_integers(&self, operands: &[IntValue<'c>]) -> Result<Vec<IntValue<'c>>> {
        let (op, builder) = (self.shape.op, self.builder);
        let (left, right) = (operands[0], operands[operands.len() - 1]);
        if matches!(op.action, Action::Add | Action::Sub | Action::Mul) {
            let (wrapped, overflowed) = self.with_overflow(left, right)?;
            return Ok(if op.result == op.left {
                vec![overflowed]
            } else {
                vec![overflowed, self.misfits(wrapped)?]
            });
        }
        let sign_of = |kind| match kind {
            Kind::ShiftAmount => self.compare(right, UGE, op.left.bits.into()),
            Kind::ShiftOverflow => {
                let amount = builder.build_int_cast_sign_flag(right, left.get_type(), false, "")?;
                let amount = builder.build_and(amount, self.like(left, u128::from(op.left.bits) - 1), "")?;
                let most = op.result.max().magnitude.min(op.left.max().magnitude);
                let most = builder.build_right_shift(self.like(left, most), amount, false, "")?;
                Ok(builder.build_int_compare(UGT, left, most, "")?)
            }
            Kind::DivideByZero => self.compare(right, EQ, 0),
            Kind::DivisionOverflow => self.compare(left, EQ, op.left.min().magnitude),
            Kind::NegativeSize => self.compare(left, SLT, 0),
            _ => self.misfits(left),
        };
        self.shape.kinds.iter().map(sign_of).collect()
    }

    fn with_overflow(&self, left: IntValue<'c>, right: IntValue<'c>) -> Result<(IntValue<'c>, IntValue<'c>)> {
        let sign = if self.shape.op.left.is_signed() { 's' } else { 'u' };
        let name = format!("llvm.{sign}{:?}.with.overflow", self.shape.op.action).to_lowercase();
        let intrinsic = Intrinsic::find(&name)
            .and_then(|found| found.get_declaration(self.module, &[left.get_type().into()]));
        let pair = self.builder.build_call(intrinsic.context(name)?, &[left.into(), right.into()], "")?;
        let pair = pair.try_as_basic_value().unwrap_basic().into_struct_value();
        let part =
            |index| self.builder.build_extract_value(pair, index, "").map(|part| part.into_int_value());
        Ok((part(0)?, part(1)?))
    }

    /// Whether `value`, of the left operand's type, is outside the range of the result's type.
    fn misfits(&self, value: IntValue<'c>) -> Result<IntValue<'c>> {
        let (from, to) = (self.shape.op.left, self.shape.op.result);
        let below_zero = from.min().magnitude.min(to.min().magnitude);
        let above_zero = from.max().magnitude.min(to.max().magnitude);
        let shifted = self.builder.build_int_add(value, self.like(value, below_zero), "")?;
        self.compare(shifted, UGT, below_zero + above_zero)
    }

    /// Works on the bits, so that it raises no exception of its own and survives `-ffast-math`.
    fn on_floats(&self, operands: &[IntValue<'c>]) -> Result<Vec<IntValue<'c>>> {
        let (op, kinds, builder) = (self.shape.op, self.shape.kinds, self.builder);
        // Doubling drops the sign.
        let size = |bits: IntValue<'c>| builder.build_int_add(bits, bits, "");
        let size_at = |ty: Type, rank: i128| Float::with_rank(ty, rank).raw() << 1;
        if kinds.has(Kind::FloatCast) {
            // An unsigned type's negative side is caught by comparing with the sign left in.
            let limit =
                Float::rank_of_power(op.left, i32::from(op.result.bits) - 1).min(Float::infinity(op.left));
            return Ok(vec![match op.result.is_signed() {
                true => self.compare(size(operands[0])?, UGE, size_at(op.left, limit))?,
                false => self.compare(operands[0], UGE, size_at(op.left, limit) >> 1)?,
            }]);
        }
        let result = size(operands[2])?;
        let mut signs = Vec::new();
        if !kinds.without(Kind::FloatUnderflow).is_empty() {
            signs.push(self.compare(result, UGE, size_at(op.result, Float::infinity(op.result)))?);
        }
        if kinds.has(Kind::FloatUnderflow) {
            let mut tiny = self.compare(result, ULT, size_at(op.result, Float::least_normal(op.result)))?;
            for &factor in &operands[..if op.action == Action::Mul { 2 } else { 1 }] {
                tiny = builder.build_and(tiny, self.compare(size(factor)?, NE, 0)?, "")?;
            }
            signs.push(tiny);
        }
        Ok(signs)
    }
}
