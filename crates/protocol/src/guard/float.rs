//! When a float operation raises an exception, and how far it is from one, from the bits alone.
//!
//! An exception belongs to the operation that creates an infinity or NaN, not to one that passes it on.

use core::num::FpCategory;

use crate::float::{Float, error_bits};
use crate::{Action, Family, FloatKind, Kind, Kinds, Op, Operands, Type};

/// What an exception shows in. The fast program tests for that, and only then asks whether the exception occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// The result is an infinity, a NaN, or the greatest number, to which a directed rounding takes an overflow.
    NotFinite,
    /// The result is below the least normal number.
    Tiny,
    /// The operand is beyond what the result's integer type holds.
    OutOfRange,
}

impl FloatKind {
    /// What this exception shows in.
    pub const fn symptom(self) -> Symptom {
        match self {
            FloatKind::FloatOverflow | FloatKind::FloatDivideByZero | FloatKind::FloatInvalid => {
                Symptom::NotFinite
            }
            FloatKind::FloatUnderflow => Symptom::Tiny,
            FloatKind::FloatCast => Symptom::OutOfRange,
        }
    }

    /// Reduction: whether `action` can raise this exception, given its operands that are `constants`, and whether the
    /// two operands `are_same`.
    pub fn can_occur(self, action: Action, constants: [Option<f64>; 2], are_same: bool) -> bool {
        use Action::{Add, Div, Mul, Sub};
        let [left, right] =
            constants.map(|constant| constant.filter(|value| value.is_normal()).map(f64::abs));
        let either = |test: fn(f64) -> bool| left.is_some_and(test) || right.is_some_and(test);
        let is_whole = |value: f64| Float::new(Type::float(64), value.to_bits().into()).is_whole();
        let is_ruled_out = match self {
            FloatKind::FloatInvalid => {
                matches!(action, Add | Sub | Mul | Div) && either(|_| true)
                    || matches!(action, Add | Mul) && are_same
            }
            // Less than half the spacing of the largest `float` is rounded away.
            FloatKind::FloatOverflow => {
                matches!(action, Add | Sub) && either(|value| value < 1e30)
                    || action == Mul && either(|value| value <= 1.0)
                    || action == Div && right.is_some_and(|value| value >= 1.0)
            }
            FloatKind::FloatUnderflow => action == Mul && either(is_whole),
            FloatKind::FloatDivideByZero => action == Div && right.is_some(),
            FloatKind::FloatCast => false,
        };
        !is_ruled_out
    }
}

/// The index of the operand of `op` whose real value is zero just where `kind` begins, if one is.
pub fn critical_operand(op: Op, kind: Kind) -> Option<usize> {
    match (op.action, kind) {
        (Action::Add | Action::Sub | Action::Log | Action::Sin, Kind::FloatInaccurate) => Some(2),
        (Action::Div, Kind::FloatDivideByZero) | (Action::Rem, _) => Some(1),
        (Action::Sqrt | Action::Log, _) => Some(0),
        _ => None,
    }
}

/// Whether `exponent` is too small for any float of type `ty` to have a bit there.
fn below_last_bit(ty: Type, exponent: i64) -> bool {
    exponent < Float::with_rank(ty, 1).split().1.into()
}

#[inline(always)]
pub(crate) fn kinds(op: Op) -> Kinds {
    use Action::*;
    let (over, under) = (Kinds::of(Kind::FloatOverflow), Kinds::of(Kind::FloatUnderflow));
    let (pole, invalid) = (Kinds::of(Kind::FloatDivideByZero), Kinds::of(Kind::FloatInvalid));
    match op.action {
        Add | Sub => over | invalid,
        Mul | Fma => over | under | invalid,
        Div | Pow | Gamma => over | under | pole | invalid,
        Convert if !op.result.is_float() => Kinds::of(Kind::FloatCast),
        Convert | Exp | Sinh | Scale => over | under,
        Rem | Sqrt | Acosh => invalid,
        Log => pole | invalid,
        Log1p | Atanh => under | pole | invalid,
        Asin | Sin => under | invalid,
        Atan | Atan2 => under,
        LogGamma => over | pole,
        Hypot => over,
        _ => Kinds::NONE,
    }
}

/// The operands and result of a float operation. A missing or integer right operand repeats the left.
#[inline(always)]
fn unpack(op: Op, operands: &Operands) -> [Float; 3] {
    let left = Float::new(op.left, operands[0]);
    let right = if op.arity() == 2 && op.right.is_float() { Float::new(op.right, operands[1]) } else { left };
    let result = if op.result.is_float() { Float::new(op.result, operands[2]) } else { left };
    [left, right, result]
}

/// Whether `op` gives a `float` or `double` that is normal, or only passes on a NaN or an infinity. That is the common case, and quick to tell.
#[inline]
pub fn is_plainly_fine(op: Op, operands: &Operands) -> bool {
    let (categories, is_greatest) = match op.result.bits {
        _ if !op.result.is_float() || op != Op::uniform(op.action, op.result) => return false,
        32 => (
            operands.map(|raw| f32::from_bits(raw as u32).classify()),
            f32::from_bits(operands[2] as u32).abs() == f32::MAX,
        ),
        64 => (
            operands.map(|raw| f64::from_bits(raw as u64).classify()),
            f64::from_bits(operands[2] as u64).abs() == f64::MAX,
        ),
        _ => return false,
    };
    let [left, right, result] = categories;
    let passes_on = |category| [left, right].contains(&category);
    result == FpCategory::Normal && !is_greatest
        || passes_on(FpCategory::Nan)
        || result != FpCategory::Nan && passes_on(FpCategory::Infinite)
}

pub(crate) fn fired(op: Op, operands: &Operands) -> Option<Kind> {
    let [left, right, result] = unpack(op, operands);
    let kind = if !op.result.is_float() {
        (cast_room(op, left) <= 0).then_some(Kind::FloatCast)?
    } else if result.is_nan() {
        (!left.is_nan() && !right.is_nan()).then_some(Kind::FloatInvalid)?
    } else if !left.is_finite() || !right.is_finite() {
        return None;
    } else if !result.is_finite() {
        if at_pole(op.action, left, right) { Kind::FloatDivideByZero } else { Kind::FloatOverflow }
    } else if result.size == Float::infinity(op.result) - 1 {
        is_beyond_range(op, left, right).then_some(Kind::FloatOverflow)?
    } else {
        (result.size < Float::least_normal(op.result) && tiny_is_inexact(op, operands))
            .then_some(Kind::FloatUnderflow)?
    };
    kinds(op).has(kind).then_some(kind)
}

/// Whether an operation whose result is the greatest number has been rounded down to that from the next power of two
/// or beyond, as it is when rounding towards zero.
fn is_beyond_range(op: Op, left: Float, right: Float) -> bool {
    // Each operand becomes a significand of 64 bits, and the exponent of its leading bit.
    let [(a, a_top), (b, b_top)] = [left, right].map(|operand| {
        let (odd, exponent) = operand.split();
        let width = 128 - odd.leading_zeros();
        (odd << (64 - width), exponent + width as i32 - 1)
    });
    let top = match op.action {
        Action::Add | Action::Sub if (left.negative == right.negative) == (op.action == Action::Add) => {
            let top = a_top.max(b_top);
            let aligned = |significand: u128, own: i32| significand >> (top - own).min(127);
            top + ((aligned(a, a_top) + aligned(b, b_top)) >> 64) as i32
        }
        Action::Mul => a_top + b_top + ((a * b) >> 127) as i32,
        Action::Div => a_top - b_top - i32::from(a < b),
        Action::Convert => a_top,
        // The results of these functions lie hundreds of values apart up there.
        action => return matches!(action, Action::Exp | Action::Sinh | Action::Gamma),
    };
    top > Float::bias(op.result)
}

/// Whether an infinite result of finite operands is exact.
fn at_pole(action: Action, left: Float, right: Float) -> bool {
    match action {
        Action::Div => right.size == 0,
        Action::Pow | Action::Gamma => left.size == 0,
        Action::LogGamma => left.rank() <= 0 && left.is_whole(),
        Action::Log | Action::Log1p | Action::Atanh => true,
        _ => false,
    }
}

/// Whether a tiny result of finite operands differs from the exact one.
fn tiny_is_inexact(op: Op, operands: &Operands) -> bool {
    let [left, right, result] = unpack(op, operands);
    let ((a, a_exponent), (b, b_exponent), (r, r_exponent)) = (left.split(), right.split(), result.split());
    let lost = |scale: i64| below_last_bit(op.result, i64::from(a_exponent) + scale);
    a != 0
        && match op.action {
            Action::Mul | Action::Fma => b != 0 && lost(b_exponent.into()),
            Action::Div => (r * b, r_exponent + b_exponent) != (a, a_exponent),
            Action::Convert => lost(0),
            Action::Scale => lost((operands[1] as i32).into()),
            Action::Exp | Action::Pow | Action::Gamma | Action::Atan2 => true,
            _ => r != 0,
        }
}

/// How many floats lie from `value` to the nearest one that the integer type of `op` cannot hold.
fn cast_room(op: Op, value: Float) -> i128 {
    let (ty, bits) = (op.left, i32::from(op.result.bits));
    let signed = op.result.is_signed();
    let power = |exponent: i32| Float::rank_of_power(ty, exponent.min(Float::bias(ty) + 1));
    let first_bad = match (value.negative, signed) {
        (false, _) => power(bits - i32::from(signed)),
        (true, false) => power(0),
        // One below the least integer, or the next float where floats are sparser than integers.
        (true, true) => power(bits - 1) + (1 << Float::fraction_bits(ty).saturating_sub(bits as u32 - 1)),
    };
    first_bad - value.size
}

/// How far an operation is from an exception, in representable values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// The guard fires once this is zero or less.
    Bound(i128),
    /// The guard fires where this is exactly zero; the sign tells the side.
    Root(i128),
    /// The operands give no hint.
    Unknown,
}

impl Shortfall {
    /// The number of values still to go.
    pub fn distance(self) -> Option<u128> {
        match self {
            Shortfall::Bound(left) => Some(left.max(0) as u128),
            Shortfall::Root(offset) => Some(offset.unsigned_abs()),
            Shortfall::Unknown => None,
        }
    }
}

/// How far `operands` are from raising `kind`. The distance is zero only if they do raise it.
pub fn shortfall(op: Op, kind: Kind, operands: &Operands) -> Shortfall {
    if kind == Kind::FloatInaccurate {
        return super::accuracy::shortfall(op, operands);
    } else if fired(op, operands) == Some(kind) {
        return Shortfall::Bound(0);
    }
    estimate(op, kind, unpack(op, operands))
}

#[inline(always)]
fn estimate(op: Op, kind: Kind, [left, right, result]: [Float; 3]) -> Shortfall {
    let Family::Float(kind) = kind.family() else { return Shortfall::Unknown };
    let estimate = match kind {
        _ if left.is_nan() || right.is_nan() => Shortfall::Unknown,
        FloatKind::FloatOverflow => Shortfall::Bound(Float::infinity(op.result) - result.size),
        // A tiny result that is exact has one step left, and zero is no nearer than any other value.
        FloatKind::FloatUnderflow if result.size == 0 || !result.is_finite() => Shortfall::Unknown,
        FloatKind::FloatUnderflow => {
            Shortfall::Bound((result.size - Float::least_normal(op.result) + 1).max(1))
        }
        FloatKind::FloatDivideByZero => to_pole(op, left, right),
        FloatKind::FloatInvalid => to_invalid(op, left, right),
        FloatKind::FloatCast => Shortfall::Bound(cast_room(op, left)),
    };
    if estimate.distance() == Some(0) { Shortfall::Unknown } else { estimate }
}

#[inline(always)]
fn to_pole(op: Op, left: Float, right: Float) -> Shortfall {
    let one = Float::rank_of_power(op.left, 0);
    Shortfall::Root(match op.action {
        Action::Div => right.rank(),
        Action::Pow if left.size == 0 => return Shortfall::Bound(right.rank() + 1),
        Action::Log1p => left.rank() + one,
        Action::Atanh => left.size - one,
        _ => left.rank(),
    })
}

#[inline(always)]
fn to_invalid(op: Op, left: Float, right: Float) -> Shortfall {
    let (one, infinity) = (Float::rank_of_power(op.left, 0), Float::infinity(op.left));
    let (left_to_infinity, right_to_infinity) = (infinity - left.size, infinity - right.size);
    Shortfall::Bound(match op.action {
        Action::Add | Action::Sub => left_to_infinity + right_to_infinity,
        Action::Mul | Action::Fma => (left.size + right_to_infinity).min(left_to_infinity + right.size),
        Action::Div if left.size == 0 => return Shortfall::Root(right.rank()),
        Action::Div => (left.size + right.size).min(left_to_infinity + right_to_infinity),
        Action::Rem => return Shortfall::Root(right.rank()),
        Action::Sqrt | Action::Log | Action::Pow => left.rank() + 1,
        Action::Log1p => left.rank() + one + 1,
        Action::Gamma => return Shortfall::Root(left.rank() + one),
        Action::Asin | Action::Atanh => one + 1 - left.size,
        Action::Acosh => left.rank() - one + 1,
        _ => left_to_infinity,
    })
}

/// Calls `each` with the index and ErrBits of each of the kinds of `op` that is `wanted`, and that `operands` approach.
#[inline]
pub fn measure(op: Op, wanted: Kinds, operands: &Operands, mut each: impl FnMut(usize, Kind, u16)) {
    #[inline(always)]
    fn on(op: Op, wanted: Kinds, operands: &Operands, each: &mut impl FnMut(usize, Kind, u16)) {
        let floats = unpack(op, operands);
        for (index, kind) in kinds(op).iter().enumerate().filter(|&(_, kind)| wanted.has(kind)) {
            if let Some(distance) = estimate(op, kind, floats).distance() {
                each(index, kind, error_bits(distance));
            }
        }
    }
    // Nearly all sites are the four operations on doubles, and a copy for each is several times faster.
    let on_doubles = |action| Op::uniform(action, Type::float(64));
    match op.action {
        _ if op != on_doubles(op.action) => on(op, wanted, operands, &mut each),
        Action::Add | Action::Sub => on(on_doubles(Action::Add), wanted, operands, &mut each),
        Action::Mul => on(on_doubles(Action::Mul), wanted, operands, &mut each),
        Action::Div => on(on_doubles(Action::Div), wanted, operands, &mut each),
        action => on(on_doubles(action), wanted, operands, &mut each),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOUBLE: Type = Type::float(64);

    fn on(action: Action, left: f64, right: f64, result: f64) -> (Op, Operands) {
        (Op::uniform(action, DOUBLE), [left, right, result].map(|value| value.to_bits().into()))
    }

    #[test]
    fn only_the_operation_that_creates_an_infinity_is_blamed() {
        let (op, creates) = on(Action::Mul, 1e308, 10.0, f64::INFINITY);
        let (_, passes_on) = on(Action::Mul, f64::INFINITY, 10.0, f64::INFINITY);
        assert_eq!((op.fired(&creates), op.fired(&passes_on)), (Some(Kind::FloatOverflow), None));
        assert_eq!(shortfall(op, Kind::FloatOverflow, &passes_on), Shortfall::Unknown);
    }

    #[test]
    fn a_tiny_exact_result_is_no_underflow() {
        let (op, exact) = on(Action::Div, f64::MIN_POSITIVE, 4.0, f64::MIN_POSITIVE / 4.0);
        let (_, inexact) = on(Action::Div, f64::MIN_POSITIVE, 3.0, f64::MIN_POSITIVE / 3.0);
        assert_eq!((op.fired(&exact), op.fired(&inexact)), (None, Some(Kind::FloatUnderflow)));
    }
}
