//! The kinds of finding, each with all that is said of it. [`guard`](crate::guard) has when each occurs.

use core::fmt;

use crate::Type;

/// A set of kinds that users can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Integer arithmetic.
    Integer,
    /// Conversions between integers.
    Conversion,
    /// Indices and pointer arithmetic.
    Bounds,
    /// Floating-point exceptions.
    Float,
    /// Digits that floating-point arithmetic loses.
    Accuracy,
    /// Crashes and hangs, which need no guard.
    Unguarded,
}

/// When the language leaves an error undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// In every type.
    Always,
    /// Only where the language does the operation in a signed type.
    IfSigned,
    /// In no type.
    Never,
}

/// What becomes of the result of an operation that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The result keeps the low bits of the exact one.
    Wraps,
    /// The result has nothing of an exact one.
    Spoils,
    /// The processor traps.
    Traps,
    /// There is no result.
    Nothing,
}

/// What is said of a kind.
pub struct KindInfo {
    /// The name that users read and write.
    pub name: &'static str,
    /// The group that selects the kind.
    pub group: Group,
    /// The number of the nearest weakness in MITRE's CWE list.
    pub cwe: u32,
    /// When the error is undefined behaviour.
    pub undefined: Undefined,
    /// What becomes of the result.
    pub effect: Effect,
    /// The name under which UBSan's suppressions know the error, if UBSan checks for it.
    pub ubsan: Option<&'static str>,
    /// The kind in a sentence, for readers who do not have the manual.
    pub meaning: &'static str,
    /// How a finding's headline tells of it, with `{expression}`, `{operand}`, `{second}`, `{function}` and `{type}`
    /// filled in.
    pub wording: &'static str,
}

macro_rules! kinds {
    ($($family:ident($members:ident) {$(
        $variant:ident {
            name: $name:literal, group: $group:ident, cwe: $cwe:literal, undefined: $undefined:ident,
            effect: $effect:ident, ubsan: $ubsan:expr, meaning: $meaning:literal, wording: $wording:literal,
        }
    )*})*) => {
        /// What went wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "table", serde(rename_all = "kebab-case"))]
        #[repr(u8)]
        pub enum Kind { $($(#[doc = $meaning] $variant,)*)* }

        /// A kind as a member of its family, whose code matches on all its members and on no others.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family { $(#[doc = concat!("One of [`", stringify!($members), "`].")] $family($members),)* }

        $(
            /// The kinds of one [`Family`].
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $members { $(#[doc = $meaning] $variant,)* }

            impl $members {
                /// Every member, in the order of [`Kind::ALL`].
                pub const ALL: &[$members] = &[$($members::$variant,)*];

                /// This member among all kinds.
                pub const fn kind(self) -> Kind {
                    match self { $($members::$variant => Kind::$variant,)* }
                }
            }
        )*

        impl Kind {
            /// Every kind, in the order of its discriminant.
            pub const ALL: &[Kind] = &[$($(Kind::$variant,)*)*];

            /// The kind within its family.
            pub const fn family(self) -> Family {
                match self { $($(Kind::$variant => Family::$family($members::$variant),)*)* }
            }

            /// What is said of the kind.
            pub const fn info(self) -> &'static KindInfo {
                match self {$($(
                    Kind::$variant => &KindInfo {
                        name: $name, group: Group::$group, cwe: $cwe, undefined: Undefined::$undefined,
                        effect: Effect::$effect, ubsan: $ubsan, meaning: $meaning, wording: $wording,
                    },
                )*)*}
            }
        }
    };
}

kinds! {
    Integer(IntegerKind) {
        SignedOverflow {
            name: "signed-overflow", group: Integer, cwe: 190, undefined: IfSigned, effect: Wraps,
            ubsan: Some("signed-integer-overflow"),
            meaning: "A signed result is above its type's range.",
            wording: "{expression} does not fit in {type}",
        }
        SignedUnderflow {
            name: "signed-underflow", group: Integer, cwe: 191, undefined: IfSigned, effect: Wraps,
            ubsan: Some("signed-integer-overflow"),
            meaning: "A signed result is below its type's range.",
            wording: "{expression} does not fit in {type}",
        }
        UnsignedOverflow {
            name: "unsigned-overflow", group: Integer, cwe: 190, undefined: Never, effect: Wraps,
            ubsan: Some("unsigned-integer-overflow"),
            meaning: "An unsigned result is above its type's range, and wraps.",
            wording: "{expression} does not fit in {type}",
        }
        UnsignedUnderflow {
            name: "unsigned-underflow", group: Integer, cwe: 191, undefined: Never, effect: Wraps,
            ubsan: Some("unsigned-integer-overflow"),
            meaning: "An unsigned result is below zero, and wraps.",
            wording: "{expression} does not fit in {type}",
        }
        ShiftOverflow {
            name: "shift-overflow", group: Integer, cwe: 190, undefined: IfSigned, effect: Wraps,
            ubsan: Some("shift-base"),
            meaning: "A left shift loses bits, or shifts a negative value.",
            wording: "{expression} does not fit in {type}",
        }
        ShiftAmount {
            name: "shift-amount", group: Integer, cwe: 1335, undefined: Always, effect: Spoils,
            ubsan: Some("shift-exponent"),
            meaning: "A shift's amount is negative, or the type's width or more.",
            wording: "{expression} shifts {type} by an amount that is negative or too large",
        }
        DivideByZero {
            name: "divide-by-zero", group: Integer, cwe: 369, undefined: Always, effect: Traps,
            ubsan: Some("integer-divide-by-zero"),
            meaning: "An integer is divided by zero.",
            wording: "{expression} divides by zero in {type}",
        }
        DivisionOverflow {
            name: "division-overflow", group: Integer, cwe: 190, undefined: Always, effect: Traps,
            ubsan: Some("signed-integer-overflow"),
            meaning: "The least signed value is divided by -1.",
            wording: "{expression} does not fit in {type}",
        }
        NegativeSize {
            name: "negative-size", group: Integer, cwe: 195, undefined: Never, effect: Nothing,
            ubsan: None,
            meaning: "A negative value becomes the size of an allocation or copy.",
            wording: "{operand} is the size given to {function}",
        }
        InvalidBuiltin {
            name: "invalid-builtin", group: Integer, cwe: 758, undefined: Always, effect: Spoils,
            ubsan: Some("invalid-builtin-use"),
            meaning: "A builtin gets an argument for which it is undefined.",
            wording: "{expression} is undefined",
        }
        Truncation {
            name: "truncation", group: Conversion, cwe: 197, undefined: Never, effect: Wraps,
            ubsan: Some("implicit-signed-integer-truncation"),
            meaning: "A conversion to a narrower type changes the value.",
            wording: "{expression} is narrowed to {type}, and does not fit",
        }
        SignConversion {
            name: "sign-conversion", group: Conversion, cwe: 681, undefined: Never, effect: Wraps,
            ubsan: Some("implicit-integer-sign-change"),
            meaning: "An implicit change of sign changes the value.",
            wording: "{expression} does not fit in {type}",
        }
        OutOfBounds {
            name: "out-of-bounds", group: Bounds, cwe: 129, undefined: Always, effect: Nothing,
            ubsan: Some("bounds"),
            meaning: "An index or offset passes its object.",
            wording: "index {operand} is outside an array of {second}",
        }
        PointerOverflow {
            name: "pointer-overflow", group: Bounds, cwe: 823, undefined: Always, effect: Nothing,
            ubsan: Some("pointer-overflow"),
            meaning: "Pointer arithmetic wraps around the address space.",
            wording: "a pointer wraps when it moves by {operand} elements of size {second}",
        }
    }
    Float(FloatKind) {
        FloatOverflow {
            name: "float-overflow", group: Float, cwe: 682, undefined: Never, effect: Spoils,
            ubsan: None,
            meaning: "Finite operands give a result too large for the floating-point type.",
            wording: "{expression} does not fit in {type}",
        }
        FloatUnderflow {
            name: "float-underflow", group: Float, cwe: 1339, undefined: Never, effect: Spoils,
            ubsan: None,
            meaning: "A floating-point result is tiny and inexact.",
            wording: "{expression} is too small to keep its precision in {type}",
        }
        FloatDivideByZero {
            name: "float-divide-by-zero", group: Float, cwe: 369, undefined: Never, effect: Spoils,
            ubsan: None,
            meaning: "Finite operands give an exact infinity.",
            wording: "{expression} is infinite in {type}",
        }
        FloatInvalid {
            name: "float-invalid", group: Float, cwe: 682, undefined: Never, effect: Spoils,
            ubsan: None,
            meaning: "Operands other than NaN give a NaN.",
            wording: "{expression} is not a number in {type}",
        }
        FloatCast {
            name: "float-cast", group: Float, cwe: 681, undefined: Always, effect: Spoils,
            ubsan: Some("float-cast-overflow"),
            meaning: "A floating-point value does not fit the integer type that it is converted to.",
            wording: "{expression} does not fit in {type}",
        }
    }
    Accuracy(AccuracyKind) {
        FloatInaccurate {
            name: "float-inaccurate", group: Accuracy, cwe: 1339, undefined: Never, effect: Nothing,
            ubsan: None,
            meaning: "A floating-point operation loses digits that the result needs.",
            wording: "{expression} loses digits in {type}",
        }
    }
    Ending(EndingKind) {
        Crash {
            name: "crash", group: Unguarded, cwe: 20, undefined: Never, effect: Nothing,
            ubsan: None,
            meaning: "An input makes the program die of a signal.",
            wording: "",
        }
        Hang {
            name: "hang", group: Unguarded, cwe: 400, undefined: Never, effect: Nothing,
            ubsan: None,
            meaning: "An input makes the program run past the time limit.",
            wording: "",
        }
    }
}

impl Kind {
    /// The name that users read and write.
    pub const fn name(self) -> &'static str {
        self.info().name
    }

    /// Whether the language leaves this error undefined in an operation that is judged at the type `ty`. A signed
    /// operation `may_wrap` if it is narrowed, or built with `-fwrapv`.
    pub const fn is_undefined(self, ty: Type, may_wrap: bool) -> bool {
        match self.info().undefined {
            Undefined::Always => true,
            Undefined::IfSigned => ty.is_signed() && !may_wrap,
            Undefined::Never => false,
        }
    }

    /// Whether `-fwrapv` makes this error a defined wrap.
    pub const fn wraps_under_fwrapv(self) -> bool {
        matches!(self.info().undefined, Undefined::IfSigned)
    }

    /// Whether the right operand alone decides this error.
    pub const fn rests_on_right_operand(self) -> bool {
        matches!(self, Kind::ShiftAmount | Kind::DivideByZero)
    }

    /// Whether the processor traps on this error.
    pub const fn traps(self) -> bool {
        matches!(self.info().effect, Effect::Traps)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
