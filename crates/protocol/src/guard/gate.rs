//! Gates: all that the fast program tests at a signed sum or product, which are most of the guards in inner loops.
//!
//! The site's mode, its [bar](peak) and the errors that are still wanted come down to one range of results at which the
//! runtime is called. The test takes an addition and a comparison:
//!
//! ```text
//! if (key + gate.bias < gate.span) call the runtime          // unsigned, in 64 bits
//! ```
//!
//! At 32 bits the key is the exact result. At 64 bits it is the result's upper half, or [`OVERFLOWED`].

use super::peak;
use crate::shared::mode;
use crate::{Kind, Kinds, Op};

/// The key of a 64-bit result that does not fit.
pub const OVERFLOWED: i64 = 1 << 32;
/// No key lies further from zero.
const FURTHEST: i64 = 1 << 62;

/// The keys at which a site calls the runtime.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    /// What is added to the key.
    pub bias: u64,
    /// The sums below this pass.
    pub span: u64,
}

impl Gate {
    /// No key passes. Fresh memory has this.
    pub const CLOSED: Gate = Gate { bias: 0, span: 0 };
    /// Every key passes.
    pub const OPEN: Gate = Gate { bias: 1 << 63, span: u64::MAX };

    /// The keys below `least` and above `greatest` pass.
    const fn outside(least: i64, greatest: i64) -> Gate {
        Gate { bias: !greatest as u64, span: least.wrapping_sub(greatest).wrapping_sub(1) as u64 }
    }

    /// The gate for a site of `op`, which has peaks, with these `modes`, `wanted` errors and `bar`.
    #[inline]
    pub fn of(op: Op, modes: u8, wanted: Kinds, bar: u32) -> Gate {
        if modes != mode::CHECK {
            return if modes == 0 { Gate::CLOSED } else { Gate::OPEN };
        }
        // A sum that has overflowed once often does so in every turn, while its underflow is still wanted.
        let limit = |kind| match bar == 0 && op.result.bits == 32 && !wanted.has(kind) {
            true => FURTHEST + 1,
            false => i64::from(peak::TOP.saturating_sub(bar).max(1)),
        };
        Gate::outside(-limit(Kind::SignedUnderflow), limit(Kind::SignedOverflow) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Type};

    #[test]
    fn a_gate_passes_just_the_results_that_are_still_of_use() {
        let (int, both) = (1i64 << 31, Kinds::of(Kind::SignedOverflow) | Kinds::of(Kind::SignedUnderflow));
        let keys = [-FURTHEST, -int - 1, -int, -101, -100, 99, 100, int - 1, int, FURTHEST];
        let passed = |bits, modes, wanted, bar| {
            let Gate { bias, span } =
                Gate::of(Op::uniform(Action::Mul, Type::int(true, bits)), modes, wanted, bar);
            keys.map(|key| if (key as u64).wrapping_add(bias) < span { b'x' } else { b'.' })
        };
        assert_eq!(&passed(32, mode::CHECK, both, 0), b"xx......xx");
        assert_eq!(&passed(32, mode::CHECK, both, peak::bar_at(100)), b"xxxx..xxxx");
        assert_eq!(&passed(32, mode::CHECK, Kinds::of(Kind::SignedUnderflow), 0), b"xx........");
        assert_eq!(&passed(64, mode::CHECK, Kinds::of(Kind::SignedUnderflow), 0), b"xx......xx");
        assert_eq!(&passed(32, mode::WATCH, Kinds::NONE, 0), b"xxxxxxxxxx");
        assert_eq!(&passed(32, 0, Kinds::NONE, 0), b"..........");
    }
}
