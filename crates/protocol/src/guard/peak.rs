//! Peaks: the largest result that each signed sum and product has had. They lead havoc to overflows that no few bytes
//! decide, such as those of a decoder's samples.
//!
//! Each guard has a *bar* in the shared memory. A result is a peak when its [`height`] plus the bar reaches [`TOP`], so a
//! bar of 0 is off. The site's [gate](super::gate) lets such results pass.

use crate::{Action, Op, Operands};

/// No result that fits its type is this high.
pub const TOP: u32 = 1 << 31;
/// Lower results are mostly counts and indices, and tell nothing of an overflow.
pub const LEAST_HEIGHT: u32 = 1 << 12;

/// Whether the guards of `op` have a bar and a gate.
#[inline]
pub fn applies_to(op: Op) -> bool {
    matches!(op.action, Action::Add | Action::Sub | Action::Mul)
        && op.result.is_signed()
        && !op.result.is_float()
        && op.left == op.result
        && matches!(op.result.bits, 32 | 64)
}

/// The top 32 bits of the result's magnitude, or `None` if it overflows.
#[inline]
pub fn height(op: Op, operands: &Operands) -> Option<u32> {
    let unused = 64 - u32::from(op.result.bits);
    let [left, right] = [0, 1].map(|side| i128::from((operands[side] as i64) << unused >> unused));
    let result = match op.action {
        Action::Add => left + right,
        Action::Sub => left - right,
        _ => left * right,
    };
    u32::try_from((result ^ result >> 127) >> (32 - unused)).ok().filter(|&height| height < TOP)
}

/// The bar that results of at least `height` pass.
pub const fn bar_at(height: u32) -> u32 {
    TOP.saturating_sub(height)
}

/// The next bar after a peak of `height`: a quarter higher. Near the top the steps are finer, so that a long sum can
/// rise term by term.
pub fn bar_above(height: u32) -> u32 {
    bar_at(height + (height / 4).min((TOP - height) / 16) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Type;

    #[test]
    fn a_height_is_the_magnitude_of_a_result_that_fits() {
        let of = |action, bits, left: i64, right: i64| {
            let ty = Type::int(true, bits);
            height(Op::uniform(action, ty), &[left as u128 & ty.mask(), right as u128 & ty.mask(), 0])
        };
        assert_eq!(of(Action::Mul, 32, 1000, 70), Some(70_000));
        assert_eq!(of(Action::Sub, 32, -5, 5), Some(9));
        assert_eq!(of(Action::Add, 32, i32::MIN.into(), 0), Some(TOP - 1));
        assert_eq!(of(Action::Add, 32, i32::MAX.into(), 1), None);
        assert_eq!(of(Action::Mul, 64, 3 << 20, 1 << 20), Some(3 << 8));
        assert_eq!(of(Action::Mul, 64, i64::MIN, i64::MIN), None);
    }

    #[test]
    fn a_guard_has_few_peaks_before_its_bar_is_off() {
        let bars = core::iter::successors(Some(bar_at(LEAST_HEIGHT)), |&bar| {
            (bar != 0).then(|| bar_above(TOP - bar))
        });
        assert!((300..400).contains(&bars.take(1000).count()));
    }
}
