//! Ways of writing arithmetic in which a wrap is meant, or does not matter.

/// What the code around a guarded operation shows of its purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "table", serde(rename_all = "kebab-case"))]
#[repr(u8)]
pub enum Idiom {
    /// `h = h * 31 + c`, and sums that are mixed by exclusive or.
    Hash,
    /// `x << n >> n` or `a << 24 | b << 16`.
    BitField,
    /// `x << n | x >> (32 - n)`.
    Rotation,
    /// `bits = bits << 8 | byte` on an unsigned variable.
    ShiftRegister,
    /// `sum += byte` on an unsigned variable.
    Accumulator,
    /// `number + 1` on an unsigned value.
    Counter,
    /// `(int)(a - b) < 0`, which orders sequence numbers.
    Serial,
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
    /// A comparison that only chooses a value, as in `if (n > limit) n = limit`. No guard has this idiom.
    Clamp,
}
