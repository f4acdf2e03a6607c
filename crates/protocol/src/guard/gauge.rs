//! Gauging: the least and the greatest value that each site has in one run. Growth fits its curves to those.

use super::integer::{self, Rule, Term};
use crate::{Action, Arithmetic, Int, Kind, Op, Operands, Type};

/// A `float` sum of this many equal terms is seldom right to three digits.
const LONG_SUM: i128 = 1 << 18;

/// How near a site has come to an outcome, which occurs once `height` reaches `limit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Approach {
    /// The nearest value. It is negated if the outcome lies below.
    pub height: i128,
    /// The first value that has the outcome, likewise.
    pub limit: i128,
}

/// Whether `op` is a branch that has a [`value`].
pub fn is_comparison(op: Op) -> bool {
    matches!(op.action, Action::Equal | Action::Less | Action::LessOrEqual) && !op.left.is_float()
}

/// The exact result of an integer operation, or the difference of the two sides of a comparison. For a sum of `float`s it
/// is how many times the result holds the smaller term.
#[inline]
pub fn value(op: Op, operands: &Operands) -> Option<i128> {
    if op.left.is_float() {
        let [left, right, result] = operands.map(|raw| f32::from_bits(raw as u32).abs());
        let is_sum = op.action == Action::Add && op.left.bits == 32 && left.min(right) > 0.0;
        return is_sum.then(|| (result / left.min(right)).min(u32::MAX as f32) as i128);
    }
    let read = |ty: Type, raw: u128| {
        let (raw, unused) = (raw as u64, 64u32.checked_sub(ty.bits.into())? % 64);
        Some(match ty.is_signed() {
            true => i128::from((raw << unused) as i64 >> unused),
            false => i128::from(raw << unused >> unused),
        })
    };
    let (left, right) = (read(op.left, operands[0])?, read(op.right, operands[1])?);
    Some(match op.arithmetic() {
        _ if is_comparison(op) => left - right,
        Arithmetic::Add => left + right,
        Arithmetic::Sub => left - right,
        Arithmetic::Mul => left.saturating_mul(right),
        Arithmetic::Shl => left << right.clamp(0, 62),
        Arithmetic::Copy => left,
    })
}

/// How near values from `least` to `greatest` come to the error `kind` at `op`. `None` if no rising value causes it.
pub fn to_error(op: Op, kind: Kind, [least, greatest]: [i128; 2]) -> Option<Approach> {
    if kind == Kind::FloatInaccurate {
        return Some(Approach { height: greatest, limit: LONG_SUM });
    }
    let Rule::Outside { low, high } = integer::rule(op, kind)? else { return None };
    let on_value = |(term, Int { negative, magnitude }): (Term, Int)| {
        let is_value = term == Term::Result || term == Term::Left && op.arithmetic() == Arithmetic::Copy;
        i128::try_from(magnitude).ok().filter(|_| is_value).map(|it| if negative { -it } else { it })
    };
    match (low.and_then(on_value), high.and_then(on_value)) {
        (_, Some(high)) => Some(Approach { height: greatest, limit: high.checked_add(1)? }),
        (Some(low), None) => Some(Approach { height: least.saturating_neg(), limit: 1 - low }),
        (None, None) => None,
    }
}

/// How near differences from `least` to `greatest` come to turning the comparison `op`, if it has gone only one way.
pub fn to_turn(op: Op, [least, greatest]: [i128; 2]) -> Option<Approach> {
    // The first differences that turn it, from below and from above.
    let (rising, falling) = match op.action {
        Action::Less => (0, -1),
        Action::LessOrEqual => (1, 0),
        _ => (0, 0),
    };
    let height = if greatest < rising { greatest - rising } else { falling - least };
    (height < 0).then_some(Approach { height, limit: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_height_reaches_its_limit_just_when_the_guard_fires() {
        let numbers = [-32768i128, -200, -1, 0, 1, 5, 127, 128, 255, 256, 32767];
        for action in [Action::Add, Action::Sub, Action::Mul, Action::Index] {
            for op in [true, false].map(|is_signed| Op::uniform(action, Type::int(is_signed, 16))) {
                for (left, right) in numbers.iter().flat_map(|&left| numbers.map(|right| (left, right))) {
                    let operands = [left as u128 & 0xffff, right as u128 & 0xffff, 0];
                    let value = value(op, &operands).unwrap();
                    for kind in op.kinds().iter().filter(|_| action != Action::Index || left >= 0) {
                        let Approach { height, limit } = to_error(op, kind, [value; 2]).unwrap();
                        assert_eq!(height >= limit, op.fired(&operands) == Some(kind), "{op:?} {operands:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn only_a_comparison_that_has_gone_one_way_is_near_to_turning() {
        let heights = |action| {
            let op = Op::uniform(action, Type::int(true, 32));
            [[-90, -7], [7, 90], [-7, 0], [0, 7], [-1, 1]].map(|range| to_turn(op, range).map(|it| it.height))
        };
        assert_eq!(heights(Action::Equal), [Some(-7), Some(-7), None, None, None]);
        assert_eq!(heights(Action::Less), [Some(-7), Some(-8), None, Some(-1), None]);
        assert_eq!(heights(Action::LessOrEqual), [Some(-8), Some(-7), Some(-1), None, None]);
    }
}
