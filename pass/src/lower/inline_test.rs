//! The test that the fast program makes at each guard.
//!
//! The test must be true whenever the guard fires, and should be false otherwise. The runtime has the last word.

use anyhow::{Context, Result};
use brink_protocol::float::Float;
use brink_protocol::guard::float::Symptom;
use brink_protocol::guard::gate::OVERFLOWED;
use brink_protocol::guard::integer::{self, Rule, Term};
use brink_protocol::shared::mode::AMOUNT_ONLY;
use brink_protocol::{Action, Arithmetic, FloatKind, Int, Kind, Type};
use inkwell::IntPredicate::{self, EQ, NE, UGE, UGT, ULT};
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

/// The values from which a guard decides whether to call the runtime.
pub(super) struct Tested<'c> {
    pub(super) fires: IntValue<'c>,
    /// The site's mode, less the flags that the test has used.
    pub(super) mode: IntValue<'c>,
}

/// Builds the test for `shape` on the bits of its operands, at a site whose mode is `mode`.
pub(super) fn build<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    shape: &Shape,
    operands: &[IntValue<'c>],
    mut mode: IntValue<'c>,
) -> Result<Tested<'c>> {
    let test = Test { module, builder, shape };
    let mut signs =
        if shape.op.left.is_float() { test.on_floats(operands)? } else { test.on_integers(operands)? };
    if shape.kinds.has(Kind::ShiftOverflow) && shape.kinds.has(Kind::ShiftAmount) {
        let wants_result = test.compare(mode, ULT, AMOUNT_ONLY.into())?;
        signs[0] = builder.build_and(signs[0], wants_result, "")?;
        mode = builder.build_and(mode, test.like(mode, (!AMOUNT_ONLY).into()), "")?;
    }
    let never = module.get_context().bool_type().const_zero();
    let fires = signs.into_iter().try_fold(never, |any, sign| builder.build_or(sign, any, ""))?;
    Ok(Tested { fires, mode })
}

/// Builds the key that a signed sum or product of `shape` shows to its [gate](brink_protocol::guard::gate).
pub(super) fn key<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    shape: &Shape,
    operands: &[IntValue<'c>],
) -> Result<IntValue<'c>> {
    let (test, word) = (Test { module, builder, shape }, module.get_context().i64_type());
    if shape.op.result.bits == 64 {
        let (result, overflowed) = test.with_overflow(operands[0], operands[1])?;
        let upper_half = builder.build_right_shift(result, test.like(result, 32), true, "")?;
        return Ok(builder
            .build_select(overflowed, test.like(result, OVERFLOWED as u128), upper_half, "")?
            .into_int_value());
    }
    let (left, right) = (
        builder.build_int_s_extend(operands[0], word, "")?,
        builder.build_int_s_extend(operands[1], word, "")?,
    );
    Ok(match shape.op.action {
        Action::Add => builder.build_int_add(left, right, "")?,
        Action::Sub => builder.build_int_sub(left, right, "")?,
        _ => builder.build_int_mul(left, right, "")?,
    })
}

impl<'c> Test<'_, 'c> {
    fn like(&self, model: IntValue<'c>, value: u128) -> IntValue<'c> {
        super::constant(self.module.get_context(), model.get_type().get_bit_width() as u8, value)
    }

    fn compare(&self, value: IntValue<'c>, predicate: IntPredicate, constant: u128) -> Result<IntValue<'c>> {
        Ok(self.builder.build_int_compare(predicate, value, self.like(value, constant), "")?)
    }

    /// The sign of a wrong result comes first.
    fn on_integers(&self, operands: &[IntValue<'c>]) -> Result<Vec<IntValue<'c>>> {
        let (op, left, right) = (self.shape.op, operands[0], operands[operands.len() - 1]);
        // A negative index is a huge one to an unsigned comparison.
        if matches!(op.action, Action::Index | Action::Position | Action::Span) {
            let passes = if op.action == Action::Index { UGE } else { UGT };
            return Ok(vec![self.builder.build_int_compare(passes, left, right, "")?]);
        }
        let rules = self.shape.kinds.iter().filter_map(|kind| integer::rule(op, kind));
        let (on_result, on_operands): (Vec<_>, Vec<_>) = rules.partition(|rule| {
            matches!(
                rule,
                Rule::Outside { low: Some((Term::Result, _)), .. }
                    | Rule::Outside { high: Some((Term::Result, _)), .. }
            )
        });
        // One test serves every rule on the result.
        let mut signs = if on_result.is_empty() { Vec::new() } else { self.on_result(left, right)? };
        let operand = |term| if term == Term::Right { (right, op.right) } else { (left, op.left) };
        for rule in on_operands {
            signs.push(match rule {
                Rule::Outside { low, high } => {
                    let (value, ty) = operand(low.or(high).map_or(Term::Left, |(term, _)| term));
                    self.lies_outside(
                        value,
                        low.map_or(ty.min(), |low| low.1),
                        high.map_or(ty.max(), |high| high.1),
                    )?
                }
                // The first of two limits is rare enough.
                Rule::At((term, limit)) | Rule::AtBoth([(term, limit), _]) => {
                    let raw = if limit.negative { limit.magnitude.wrapping_neg() } else { limit.magnitude };
                    self.compare(operand(term).0, EQ, raw)?
                }
            });
        }
        Ok(signs)
    }

    /// The signs that the exact result is outside its type, or that a shifted value is negative.
    fn on_result(&self, left: IntValue<'c>, right: IntValue<'c>) -> Result<Vec<IntValue<'c>>> {
        let (op, builder) = (self.shape.op, self.builder);
        let (least, greatest) = match integer::rule(op, Kind::PointerOverflow) {
            Some(Rule::Outside { low, high }) => {
                (low.map_or(op.left.min(), |it| it.1), high.map_or(op.left.max(), |it| it.1))
            }
            _ => (op.result.min().max(op.left.min()), op.result.max().min(op.left.max())),
        };
        Ok(match op.arithmetic() {
            Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul => {
                let (wrapped, overflowed) = self.with_overflow(left, right)?;
                let is_narrower = (least, greatest) != (op.left.min(), op.left.max());
                let misfits = is_narrower.then(|| self.lies_outside(wrapped, least, greatest));
                [overflowed].into_iter().chain(misfits.transpose()?).collect()
            }
            Arithmetic::Shl => {
                let amount = builder.build_int_cast_sign_flag(right, left.get_type(), false, "")?;
                let amount = builder.build_and(amount, self.like(left, u128::from(op.left.bits) - 1), "")?;
                let most =
                    builder.build_right_shift(self.like(left, greatest.magnitude), amount, false, "")?;
                vec![builder.build_int_compare(UGT, left, most, "")?]
            }
            Arithmetic::Copy => vec![self.lies_outside(left, least, greatest)?],
        })
    }

    fn with_overflow(&self, left: IntValue<'c>, right: IntValue<'c>) -> Result<(IntValue<'c>, IntValue<'c>)> {
        let sign = if self.shape.op.left.is_signed() { 's' } else { 'u' };
        let name = format!("llvm.{sign}{:?}.with.overflow", self.shape.op.arithmetic()).to_lowercase();
        let intrinsic = Intrinsic::find(&name)
            .and_then(|found| found.get_declaration(self.module, &[left.get_type().into()]));
        let pair = self.builder.build_call(intrinsic.context(name)?, &[left.into(), right.into()], "")?;
        let pair = pair.try_as_basic_value().unwrap_basic().into_struct_value();
        let part =
            |index| self.builder.build_extract_value(pair, index, "").map(|part| part.into_int_value());
        Ok((part(0)?, part(1)?))
    }

    /// Whether `value` is below `least` or above `greatest`, between which zero must lie.
    fn lies_outside(&self, value: IntValue<'c>, least: Int, greatest: Int) -> Result<IntValue<'c>> {
        let shifted = self.builder.build_int_add(value, self.like(value, least.magnitude), "")?;
        self.compare(shifted, UGT, least.magnitude + greatest.magnitude)
    }

    /// Works on the bits, so that it raises no exception of its own and survives `-ffast-math`.
    fn on_floats(&self, operands: &[IntValue<'c>]) -> Result<Vec<IntValue<'c>>> {
        let (op, kinds, builder) = (self.shape.op, self.shape.kinds, self.builder);
        // Doubling drops the sign.
        let size = |bits: IntValue<'c>| builder.build_int_add(bits, bits, "");
        let size_at = |ty: Type, rank: i128| Float::with_rank(ty, rank).raw() << 1;
        let sign_of = |symptom: Symptom| match symptom {
            Symptom::NotFinite => {
                self.compare(size(operands[2])?, UGE, size_at(op.result, Float::infinity(op.result) - 1))
            }
            Symptom::Tiny => {
                let mut tiny = self.compare(
                    size(operands[2])?,
                    ULT,
                    size_at(op.result, Float::least_normal(op.result)),
                )?;
                for &factor in &operands[..if op.action == Action::Mul { 2 } else { 1 }] {
                    tiny = builder.build_and(tiny, self.compare(size(factor)?, NE, 0)?, "")?;
                }
                Ok(tiny)
            }
            // An unsigned type's negative side is caught by comparing with the sign left in.
            Symptom::OutOfRange => {
                let limit = Float::rank_of_power(op.left, i32::from(op.result.bits) - 1)
                    .min(Float::infinity(op.left));
                match op.result.is_signed() {
                    true => self.compare(size(operands[0])?, UGE, size_at(op.left, limit)),
                    false => self.compare(operands[0], UGE, size_at(op.left, limit) >> 1),
                }
            }
        };
        let mut symptoms =
            Vec::from_iter(FloatKind::ALL.iter().filter(|it| kinds.has(it.kind())).map(|it| it.symptom()));
        symptoms.sort();
        symptoms.dedup();
        symptoms.into_iter().map(sign_of).collect()
    }
}
