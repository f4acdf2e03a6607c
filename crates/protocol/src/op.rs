//! What happens at a site: the action, and the types that it is judged at.

use core::fmt;

use crate::float::{Float, error_bits};
use crate::guard::{float, integer};
use crate::{Kind, Kinds};

/// The raw bits of a site's operands, each widened with zeros: left, right, and a third value.
///
/// The third is the result of a float operation, or the progress of an [`Action::Bytes`].
pub type Operands = [u128; 3];

/// How the bits of a value are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(u8)]
pub enum Class {
    /// Two's complement.
    Signed,
    /// Plain binary.
    Unsigned,
    /// An integer of unknown sign: it can hold what either sign can.
    Either,
    /// A signed type that takes the result of unsigned arithmetic. Leaving its range is an unsigned wrap.
    Wrapping,
    /// IEEE 754 binary32 or binary64, or the x87's 80-bit format.
    Float,
}

/// The type of an operand or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Type {
    /// How the bits are read.
    pub class: Class,
    /// The width, from 1 to 128.
    pub bits: u8,
}

impl Type {
    /// An integer type.
    pub const fn int(signed: bool, bits: u8) -> Type {
        Type { class: if signed { Class::Signed } else { Class::Unsigned }, bits }
    }

    /// A float type.
    pub const fn float(bits: u8) -> Type {
        Type { class: Class::Float, bits }
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self.class, Class::Signed | Class::Wrapping)
    }

    /// Whether this is a float type.
    pub const fn is_float(self) -> bool {
        matches!(self.class, Class::Float)
    }

    /// The bits that a value of this type occupies.
    pub const fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits as u32)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.class {
            Class::Signed | Class::Wrapping => "i",
            Class::Unsigned => "u",
            Class::Either => "int",
            Class::Float => "f",
        };
        write!(f, "{prefix}{}", self.bits)
    }
}

/// What a site does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(u8)]
pub enum Action {
    /// `left + right`.
    Add,
    /// `left - right`; a negation has zero on the left.
    Sub,
    /// `left * right`.
    Mul,
    /// `left / right`.
    Div,
    /// `left % right`, or `fmod` and `remainder` on floats.
    Rem,
    /// `left << right`.
    Shl,
    /// `left >> right`.
    Shr,
    /// `left` converted to the result's type.
    Convert,
    /// `left` used as the size of an allocation or copy.
    Size,
    /// The number of zero bits at one end of `left`: `__builtin_clz` and `__builtin_ctz`.
    CountZeros,
    /// The element `left` of an array of `right` is read or written.
    Index,
    /// A pointer is made to the element `left` of an array of `right`. It may stand just past the end.
    Position,
    /// A library function touches `left` bytes of an object that has room for `right`.
    Span,
    /// A pointer moves on by `left` elements of `right` bytes.
    Advance,
    /// A pointer moves back by an unsigned number `left` of elements of `right` bytes.
    Retreat,

    /// `left * right + addend`. An addend that is not finite stands in for `left`.
    Fma,
    /// `sqrt`.
    Sqrt,
    /// `log`, `log2` and `log10`.
    Log,
    /// `log1p`.
    Log1p,
    /// Functions that can overflow, and vanish without ever being zero: `exp`, `erfc` and the like.
    Exp,
    /// Functions that can overflow, and are tiny only near zero: `sinh`, `cosh` and `expm1`.
    Sinh,
    /// `pow`.
    Pow,
    /// `asin` and `acos`.
    Asin,
    /// `acosh`.
    Acosh,
    /// `atanh`.
    Atanh,
    /// `sin`, `cos` and `tan`.
    Sin,
    /// Functions defined everywhere, and tiny only near zero: `atan`, `tanh`, `asinh` and `erf`.
    Atan,
    /// `atan2`.
    Atan2,
    /// `tgamma`.
    Gamma,
    /// `lgamma`.
    LogGamma,
    /// `hypot`.
    Hypot,
    /// `ldexp` and `scalbn`, with an integer on the right.
    Scale,

    /// The branch `left == right`.
    Equal,
    /// The branch `left < right`.
    Less,
    /// The branch `left <= right`.
    LessOrEqual,
    /// A switch on `left`, whose cases are in the site table.
    Switch,
    /// A comparison of byte strings. The operands are up to 16 bytes of each, from their first
    /// difference on; the third value is a [`BytesProgress`](crate::shared::BytesProgress).
    Bytes,

    /// The head of a loop, where a run spends its fuel.
    Loop,
    /// A float that the program loads, or makes from or into bits. Only the twin records it.
    Value,
    /// A library's attempt to read text, as a [`Parse`](crate::Parse). Only the twin records it.
    Parse,

    // The twin records these sinks only while it follows a wrong value.
    /// `left` is the size of an allocation or copy.
    Length,
    /// `left` is an index into the array at `right`, which the third value [describes](crate::follow::Indexing).
    Address,
    /// `left` is a size of the block that has just been allocated at `right`.
    Allocation,
    /// The `left` bytes at `right` are read or written. The third value is the pointer that `right` was computed from.
    Access,
    /// `left` is written out, or formatted as text.
    Output,
    /// The `right` bytes at `left` are written out.
    OutputBytes,
    /// `left` is a result that a generated harness has got from its function.
    Outcome,
    /// `left` is returned by an external function.
    Return,
    /// `left` is an argument of the function at `right`, or with a null pointer there, goes where no label does.
    Escape,
    /// The bytes at `left`, as many as the third value says, are within the reach of the function at `right`.
    EscapeBytes,
    /// A block is freed.
    Release,
    /// The user's code calls a function that a system header defines.
    Enter,

    // These are only steps that a wrong value takes.
    /// `left & right`.
    And,
    /// `left ^ right`.
    Xor,
}

/// What an action is to the search, with the number of operands that the source shows.
enum Sort {
    Operation(usize),
    Branch(usize),
    Sink,
    Loop,
}

impl Action {
    const fn sort(self) -> Sort {
        use Action::*;
        match self {
            Add | Sub | Mul | Div | Rem | Shl | Shr | Fma | Pow | Atan2 | Hypot | Scale => Sort::Operation(2),
            Index | Position | Span | Advance | Retreat => Sort::Operation(2),
            Convert | Size | CountZeros | Value | Parse | And | Xor => Sort::Operation(1),
            Sqrt | Log | Log1p | Exp | Sinh | Asin | Acosh | Atanh | Sin | Atan | Gamma | LogGamma => {
                Sort::Operation(1)
            }
            Equal | Less | LessOrEqual | Bytes => Sort::Branch(2),
            Switch => Sort::Branch(1),
            Length | Address | Output | OutputBytes | Return | Escape | EscapeBytes => Sort::Sink,
            Allocation | Access | Outcome | Release | Enter => Sort::Sink,
            Loop => Sort::Loop,
        }
    }
}

/// How the exact result of an integer operation follows from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `left + right`.
    Add,
    /// `left - right`.
    Sub,
    /// `left * right`.
    Mul,
    /// `left << right`.
    Shl,
    /// `left`. This also stands for the operations whose result no rule speaks of.
    Copy,
}

/// An action with its types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Op {
    /// What is done.
    pub action: Action,
    /// The type of the left operand.
    pub left: Type,
    /// The type of the right operand.
    pub right: Type,
    /// The type that the exact result must fit.
    pub result: Type,
}

impl Op {
    /// An operation whose operands and result share one type.
    pub const fn uniform(action: Action, ty: Type) -> Op {
        Op { action, left: ty, right: ty, result: ty }
    }

    /// The bytes of this value in memory, as the pass lays them out for the runtime.
    pub const fn to_bytes(self) -> [u8; size_of::<Op>()] {
        let Op { action, left, right, result } = self;
        [
            action as u8,
            left.class as u8,
            left.bits,
            right.class as u8,
            right.bits,
            result.class as u8,
            result.bits,
        ]
    }

    /// Whether this is one of the program's own branches.
    pub const fn is_branch(self) -> bool {
        matches!(self.action.sort(), Sort::Branch(_))
    }

    /// Whether this is a place where a wrong value may end up, and nothing else.
    pub const fn is_sink(self) -> bool {
        matches!(self.action.sort(), Sort::Sink)
    }

    /// Whether this is integer arithmetic that is judged at the narrower type which takes its result.
    pub const fn is_narrowed(self) -> bool {
        self.result.bits < self.left.bits && !matches!(self.action, Action::Convert)
    }

    /// How the exact result of this integer operation follows from its operands.
    pub const fn arithmetic(self) -> Arithmetic {
        match self.action {
            Action::Add => Arithmetic::Add,
            Action::Sub | Action::Index | Action::Position | Action::Span => Arithmetic::Sub,
            Action::Mul | Action::Advance | Action::Retreat => Arithmetic::Mul,
            Action::Shl => Arithmetic::Shl,
            _ => Arithmetic::Copy,
        }
    }

    /// The bits of this integer operation's result, as its type keeps them.
    pub fn wrapped(self, operands: &Operands) -> u128 {
        let extended = |ty: Type, raw: u128| if ty.read(raw).negative { raw | !ty.mask() } else { raw };
        let (left, right) = (extended(self.left, operands[0]), extended(self.right, operands[1]));
        self.result.mask()
            & match self.arithmetic() {
                Arithmetic::Add => left.wrapping_add(right),
                Arithmetic::Sub => left.wrapping_sub(right),
                Arithmetic::Mul => left.wrapping_mul(right),
                Arithmetic::Shl => left.wrapping_shl(right as u32),
                Arithmetic::Copy => left,
            }
    }

    /// Whether a left shift by a valid amount drops bits, other than copies of the sign.
    pub fn loses_bits(self, operands: &Operands) -> bool {
        integer::loses_bits(self, operands)
    }

    /// Calls `each` with the index among [`kinds`](Self::kinds) of each `wanted` kind that `operands` approach, and
    /// with its [ErrBits](error_bits).
    #[inline]
    pub fn measure(self, wanted: Kinds, operands: &Operands, mut each: impl FnMut(usize, Kind, u16)) {
        if self.left.is_float() {
            return float::measure(self, wanted, operands, each);
        }
        for (index, kind) in self.kinds().iter().enumerate().filter(|&(_, kind)| wanted.has(kind)) {
            each(index, kind, error_bits(self.distance(kind, operands).unwrap_or(u128::MAX)));
        }
    }

    /// How many values lie between `operands` and the error `kind`, if they tell.
    pub fn distance(self, kind: Kind, operands: &Operands) -> Option<u128> {
        if self.left.is_float() {
            float::shortfall(self, kind, operands).distance()
        } else {
            integer::distance(self, kind, operands)
        }
    }

    /// By how many bits an integer result at this `distance` is too small for the error `kind`. A product of 1,000 is 21
    /// bits short of overflowing an `int`. It is 0 for the kinds that no large result causes.
    pub fn bits_short(self, kind: Kind, distance: u128) -> u32 {
        let limit = match kind {
            _ if self.left.is_float() => return 0,
            Kind::SignedOverflow | Kind::UnsignedOverflow | Kind::ShiftOverflow => {
                self.result.max().magnitude
            }
            Kind::SignedUnderflow => self.result.min().magnitude.saturating_sub(1),
            _ => return 0,
        };
        limit.saturating_sub(distance.saturating_sub(1)).leading_zeros() - limit.leading_zeros()
    }

    /// Every kind of error that this operation could have, whatever its operands.
    pub fn kinds(self) -> Kinds {
        if self.left.is_float() { float::kinds(self) } else { integer::kinds(self) }
    }

    /// The error that these operands cause, if any.
    #[inline]
    pub fn fired(self, operands: &Operands) -> Option<Kind> {
        if self.left.is_float() { float::fired(self, operands) } else { integer::fired(self, operands) }
    }

    /// Which way a two-way branch goes. A switch has no such outcome, and gives `false`.
    pub fn taken(self, operands: &Operands) -> bool {
        let [left, right, _] = *operands;
        let order = if self.action == Action::Bytes {
            return crate::shared::BytesProgress::unpack(operands[2]).is_equal();
        } else if self.left.is_float() {
            Float::new(self.left, left).compare(Float::new(self.right, right))
        } else {
            Some(self.left.read(left).cmp(&self.right.read(right)))
        };
        order.is_some_and(|order| match self.action {
            Action::Equal => order.is_eq(),
            Action::Less => order.is_lt(),
            Action::LessOrEqual => order.is_le(),
            _ => false,
        })
    }

    /// How many of the operands the source shows.
    pub const fn arity(self) -> usize {
        match self.action.sort() {
            Sort::Operation(arity) | Sort::Branch(arity) => arity,
            Sort::Sink => 1,
            Sort::Loop => 0,
        }
    }
}
