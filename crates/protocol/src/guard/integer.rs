//! When an integer operation is an error. Each kind has one [`Rule`], which says which values are wrong.

use core::cmp::Ordering;

use crate::integer::Beyond;
use crate::{Action, Arithmetic, Class, Family, Int, IntegerKind, Kind, Kinds, Op, Operands, Type};

/// A value of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// The left operand.
    Left,
    /// The right operand.
    Right,
    /// The exact result of the operation's [`Arithmetic`].
    Result,
}

/// A term, and the number that it is compared with.
pub type Limit = (Term, Int);

/// The values for which an error occurs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A term is less than its `low` limit, or greater than its `high` one.
    Outside {
        /// The least value that is right.
        low: Option<Limit>,
        /// The greatest value that is right.
        high: Option<Limit>,
    },
    /// A term equals its limit.
    At(Limit),
    /// Two terms each equal theirs.
    AtBoth([Limit; 2]),
}

/// Every object of a position-independent program lies between these addresses. A pointer's guard judges its offset
/// alone, so that a witness holds wherever the object is.
const ADDRESSES: [u128; 2] = [1 << 46, 1 << 47];

impl IntegerKind {
    /// The rule for this kind at `op`, or `None` if `op` cannot go wrong in this way.
    #[inline(always)]
    pub fn rule(self, op: Op) -> Option<Rule> {
        use IntegerKind::*;
        use Term::{Left, Result, Right};
        const ZERO: Int = Int::new(false, 0);
        let is_arithmetic = matches!(op.action, Action::Add | Action::Sub | Action::Mul);
        let is_division = matches!(op.action, Action::Div | Action::Rem);
        let (is_signed, narrows) = (op.result.class == Class::Signed, op.result.bits < op.left.bits);
        let (least, greatest) = (Some((Result, op.result.min())), Some((Result, op.result.max())));
        let outside = |low, high| Rule::Outside { low, high };
        let if_signed = |ty: Type, low: Option<Limit>| low.filter(|_| ty.is_signed());
        match self {
            SignedOverflow => (is_arithmetic && is_signed).then_some(outside(None, greatest)),
            SignedUnderflow => (is_arithmetic && is_signed).then_some(outside(least, None)),
            UnsignedOverflow => (is_arithmetic && !is_signed).then_some(outside(None, greatest)),
            UnsignedUnderflow => (is_arithmetic && !is_signed).then_some(outside(least, None)),
            // The language forbids the shift of a negative value, but a narrower type only has to hold the result.
            ShiftOverflow => (op.action == Action::Shl).then(|| {
                outside(if_signed(op.left, if narrows { least } else { Some((Left, ZERO)) }), greatest)
            }),
            ShiftAmount => matches!(op.action, Action::Shl | Action::Shr).then(|| {
                let widest = Int::new(false, u128::from(op.left.bits) - 1);
                outside(if_signed(op.right, Some((Right, ZERO))), Some((Right, widest)))
            }),
            DivideByZero => is_division.then_some(Rule::At((Right, ZERO))),
            DivisionOverflow => (is_division && op.left.is_signed())
                .then(|| Rule::AtBoth([(Left, op.left.min()), (Right, Int::new(true, 1))])),
            NegativeSize => (op.action == Action::Size).then_some(outside(Some((Left, ZERO)), None)),
            InvalidBuiltin => (op.action == Action::CountZeros).then_some(Rule::At((Left, ZERO))),
            Truncation => (op.action == Action::Convert && narrows)
                .then(|| outside(if_signed(op.left, least), greatest)),
            SignConversion => (op.action == Action::Convert && !narrows)
                .then(|| outside(if_signed(op.left, least), greatest)),
            OutOfBounds => {
                let before_start = if_signed(op.left, Some((Left, ZERO)));
                match op.action {
                    Action::Index => Some(outside(before_start, Some((Result, Int::new(true, 1))))),
                    Action::Position => Some(outside(before_start, Some((Result, ZERO)))),
                    // A negative length is a `negative-size`.
                    Action::Span => Some(outside(None, Some((Result, ZERO)))),
                    _ => None,
                }
            }
            PointerOverflow => {
                let offset = |negative, magnitude| Some((Result, Int::new(negative, magnitude)));
                match op.action {
                    Action::Advance if op.left.is_signed() => {
                        Some(outside(offset(true, ADDRESSES[1]), greatest))
                    }
                    Action::Advance => Some(outside(None, offset(false, (1 << 64) - ADDRESSES[0] - 1))),
                    Action::Retreat => Some(outside(None, offset(false, ADDRESSES[1]))),
                    _ => None,
                }
            }
        }
    }
}

/// The rule for `kind` at `op`, if `kind` is an integer error that `op` can have.
pub fn rule(op: Op, kind: Kind) -> Option<Rule> {
    if let Family::Integer(kind) = kind.family() { kind.rule(op) } else { None }
}

/// One execution of an operation.
struct Values {
    left: Int,
    right: Int,
    result: Result<Int, Beyond>,
}

impl Values {
    fn of(op: Op, operands: &Operands) -> Values {
        let (left, right) = (op.left.read(operands[0]), op.right.read(operands[1]));
        Values { left, right, result: left.apply(op.arithmetic(), right) }
    }

    fn get(&self, term: Term) -> Result<Int, Beyond> {
        match term {
            Term::Left => Ok(self.left),
            Term::Right => Ok(self.right),
            Term::Result => self.result,
        }
    }

    fn compare(&self, (term, limit): Limit) -> Ordering {
        self.get(term).map_or_else(
            |beyond| if beyond.negative { Ordering::Less } else { Ordering::Greater },
            |value| value.cmp(&limit),
        )
    }

    fn violate(&self, rule: Rule) -> bool {
        match rule {
            Rule::Outside { low, high } => {
                low.is_some_and(|low| self.compare(low).is_lt())
                    || high.is_some_and(|high| self.compare(high).is_gt())
            }
            Rule::At(limit) => self.compare(limit).is_eq(),
            Rule::AtBoth(limits) => limits.into_iter().all(|limit| self.compare(limit).is_eq()),
        }
    }

    /// How far a term is from its limit.
    fn apart(&self, (term, limit): Limit) -> u128 {
        self.get(term)
            .and_then(|value| value.apply(Arithmetic::Sub, limit))
            .map_or(u128::MAX, |it| it.magnitude)
    }
}

pub(crate) fn kinds(op: Op) -> Kinds {
    IntegerKind::ALL.iter().filter(|kind| kind.rule(op).is_some()).map(|kind| kind.kind()).collect()
}

/// The error that `operands` cause. The twin asks at nearly every operation, so the usual cases need no rule.
#[inline]
pub(crate) fn fired(op: Op, operands: &Operands) -> Option<Kind> {
    let read = |ty: Type, raw: u128| {
        let (raw, unused) = (raw as u64, 64u32.saturating_sub(ty.bits.into()) % 64);
        if ty.is_signed() {
            i128::from((raw << unused) as i64 >> unused)
        } else {
            (raw << unused >> unused).into()
        }
    };
    let (left, right) = (read(op.left, operands[0]), read(op.right, operands[1]));
    let fits = |result: i128| read(op.result, result as u128) == result;
    let result = match op.action {
        _ if op.left.bits.max(op.right.bits).max(op.result.bits) > 64 || op.result.class == Class::Either => {
            None
        }
        Action::Add => Some(left + right),
        Action::Sub => Some(left - right),
        Action::Mul if left < 1 << 63 && right < 1 << 63 => Some(left * right),
        Action::Convert if fits(left) => return None,
        Action::Div | Action::Rem if right > 0 => return None,
        Action::Index if (0..right).contains(&left) => return None,
        Action::Shr if (0..op.left.bits.into()).contains(&right) => return None,
        Action::Shl if left >= 0 && (0..op.left.bits.into()).contains(&right) && fits(left << right) => {
            return None;
        }
        _ => None,
    };
    let Some(result) = result else { return broken_rule(op, operands) };
    (!fits(result)).then_some(match (op.result.class == Class::Signed, result > 0) {
        (true, true) => Kind::SignedOverflow,
        (true, false) => Kind::SignedUnderflow,
        (false, true) => Kind::UnsignedOverflow,
        (false, false) => Kind::UnsignedUnderflow,
    })
}

/// Of two rules that are broken, the later counts: a shift by an invalid amount has no result that could overflow.
#[inline(never)]
fn broken_rule(op: Op, operands: &Operands) -> Option<Kind> {
    let values = Values::of(op, operands);
    IntegerKind::ALL
        .iter()
        .rfind(|kind| kind.rule(op).is_some_and(|rule| values.violate(rule)))
        .map(|kind| kind.kind())
}

/// By how much a term must change for `kind` to occur. The result of a shift counts in steps of the shifted value.
pub(crate) fn distance(op: Op, kind: Kind, operands: &Operands) -> Option<u128> {
    let (rule, values) = (rule(op, kind)?, Values::of(op, operands));
    let past = |limit: Limit| {
        let is_shifted = limit.0 == Term::Result && op.arithmetic() == Arithmetic::Shl;
        (values.apart(limit) >> if is_shifted { values.right.magnitude.min(127) } else { 0 })
            .saturating_add(1)
    };
    match rule {
        _ if fired(op, operands) == Some(kind) => Some(0),
        // Most operands are near zero, and yet are never negative. Their sign counts only if nothing else does.
        Rule::Outside { low, high } => low
            .filter(|&(term, _)| term == Term::Result || high.is_none())
            .into_iter()
            .chain(high)
            .map(past)
            .min(),
        Rule::At(limit) => Some(values.apart(limit)),
        Rule::AtBoth([first, second]) => Some(values.apart(first).saturating_add(values.apart(second))),
    }
}

pub(crate) fn loses_bits(op: Op, operands: &Operands) -> bool {
    let either = Type { class: Class::Either, ..op.result };
    let (low, high) = (Some((Term::Result, either.min())), Some((Term::Result, either.max())));
    Values::of(op, operands).violate(Rule::Outside { low, high })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_the_rules() {
        use Action::*;
        let classes = [Class::Signed, Class::Unsigned, Class::Either];
        let types =
            || classes.into_iter().flat_map(|class| [8, 32, 64, 128].map(|bits| Type { class, bits }));
        let values = |ty: Type| {
            let middles = [0, 8, 32, 64, 1 << (ty.bits / 2), ty.mask() >> 1];
            middles.into_iter().flat_map(move |it| [it.wrapping_sub(1), it, it + 1].map(|it| it & ty.mask()))
        };
        for action in [Add, Sub, Mul, Convert, Div, Rem, Index, Shr, Shl] {
            for (left, other) in types().flat_map(|left| types().map(move |other| (left, other))) {
                for op in [
                    Op { action, left, right: left, result: other },
                    Op { action, left, right: other, result: left },
                ] {
                    for operands in
                        values(op.left).flat_map(|it| values(op.right).map(move |right| [it, right, 0]))
                    {
                        assert_eq!(
                            fired(op, &operands),
                            broken_rule(op, &operands),
                            "{op:?} on {operands:?}"
                        );
                    }
                }
            }
        }
    }
}
