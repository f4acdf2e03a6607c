//! Knowing an error by its values. On one input an operation has the same operands, wherever an edit has put it.

use brink_campaign::{Finding, Operation, Operator};
use brink_protocol::{Action, Kind, Number};

fn integer(number: &Number) -> Option<i128> {
    let Number::Int(int) = number else { return None };
    i128::try_from(int.magnitude).ok().map(|magnitude| if int.negative { -magnitude } else { magnitude })
}

/// The result that an integer `operation` would have in a type that is wide enough.
fn exact_result(operation: &Operation) -> Option<i128> {
    let (Operator::Builtin(action), [left, right]) = (&operation.operator, &operation.operands[..]) else {
        return None;
    };
    let (left, right) = (integer(left)?, integer(right)?);
    match action {
        Action::Add => left.checked_add(right),
        Action::Sub => left.checked_sub(right),
        Action::Mul => left.checked_mul(right),
        Action::Shl => left.checked_mul(2i128.checked_pow(right.try_into().ok()?)?),
        _ => None,
    }
}

/// Whether the two have one operator and the same operands, in either sign.
pub(crate) fn are_same(old: &Finding, new: &Finding) -> bool {
    old.operation.as_ref().zip(new.operation.as_ref()).is_some_and(|(a, b)| a.signature() == b.signature())
}

/// Whether `old` is now computed in another type, and its result goes wrong in `new` instead. An example is
/// `long wide = (long)w * h; int size = wide;`. Taking a few low bits of the result is no such error.
pub(crate) fn is_put_off(old: &Finding, new: &Finding) -> bool {
    let Some((then, now)) = old.operation.as_ref().zip(new.operation.as_ref()) else { return false };
    let Some(exact) = exact_result(then) else { return false };
    let is_result =
        |number: &Number| *number == Number::Float(exact as f64) || integer(number) == Some(exact);
    let is_lost = match new.kind {
        Kind::NegativeSize => true,
        Kind::Truncation | Kind::FloatCast => now.ty.bits >= then.ty.bits,
        _ => false,
    };
    is_lost && now.operands.first().is_some_and(is_result)
}

/// Whether the two share an operand that is too large to be chance.
pub(crate) fn overlap(old: &Finding, new: &Finding) -> bool {
    let large = |finding: &Finding| {
        let operands = finding.operation.iter().flat_map(|it| &it.operands);
        Vec::from_iter(
            operands.filter_map(integer).filter(|value| value.abs() > 255).map(|value| value as u32),
        )
    };
    large(old).iter().any(|value| large(new).contains(value))
}
