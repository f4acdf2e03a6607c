//! Ways of writing arithmetic in which a wrap is meant, or does not matter.

use serde::{Deserialize, Serialize};

/// What the code around a guarded operation shows of its purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Idiom {
    /// `h = h * 31 + c`, and sums that are mixed by exclusive or.
    Hash,
    /// `x << n >> n`, a rotation, or `a << 24 | b << 16`.
    BitField,
    /// `1 << 31`, `~0 << n` or `(1 << n) - 1`.
    Mask,
    /// `(a - b) & 0xff`, or a cast that keeps only the low bits.
    LowBits,
    /// `(unsigned)(x - 1) < n`.
    RangeTest,
    /// `sum = a + b; if (sum < a)`.
    WrapTest,
    /// `while (n--)`.
    Countdown,
    /// `-x`, `~x + 1` or `x + -1` on an unsigned value.
    Negation,
    /// A constant expression, such as `-0x100u` or `1 << 31`.
    Constant,
}
