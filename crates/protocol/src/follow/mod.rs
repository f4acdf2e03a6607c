//! Following a wrong value through a run: what each operation makes of it, and the uses that it is put to.
//!
//! DFSan carries a value's [label](label) through copies and memory. At each *step*, which is an arithmetic operation,
//! the [`Follower`] chooses the label of the result. At each *sink* it tells the [`Use`].

mod exact;
mod floats;
mod integers;
mod overruns;
mod sinks;
#[cfg(test)]
mod tests;

use crate::{Idiom, Kind, Op, Operands};

pub use integers::is_narrow_mask;
pub use overruns::{Overrun, Route};
pub use sinks::{Indexing, Memory};

/// What is known of a value that comes from the followed error.
pub mod label {
    /// The value is wrong, and its low bits are right. For a float underflow: it is tiny, and nearly right.
    pub const WRAPPED: u8 = 1;
    /// The value is wrong in any other way.
    pub const DERIVED: u8 = 2;
    /// The value is right modulo a power of two, and the program has reduced it or mixed it with other bits.
    pub const MODULAR: u8 = 4;
    /// The value is wrong also if unsigned arithmetic is read as signed.
    pub const STRICT: u8 = 8;
    /// The value is right and negative, so that it does harm only as a size or an index.
    pub const NEGATIVE: u8 = 16;
    /// The value comes from a wrap at another place, which the followed error may undo.
    pub const EARLIER: u8 = 32;
    /// Either sort of wrong value.
    pub const WRONG: u8 = WRAPPED | DERIVED;
}

macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "table", serde(rename_all = "kebab-case"))]
        pub enum $name { $($(#[$inner])* $variant,)* }

        impl $name {
            /// Every value, in the order of its discriminant.
            pub const ALL: &[$name] = &[$($name::$variant,)*];
        }
    };
}

listed! {
    /// A use to which a wrong value is put, from the most severe to the least.
    Role {
        /// The cause of an access that has been seen to leave its object.
        Overrun,
        /// The size of an allocation or copy.
        Size,
        /// An index that lies outside its object, and is used to read or write.
        Outside,
        /// A divisor.
        Divisor,
        /// A misled check, after which the run does what the check was there to stop.
        BypassedCheck,
        /// An argument of code that labels do not follow.
        Escape,
        /// An offset that takes a pointer outside its object.
        Offset,
        /// A comparison that would have gone the other way with the exact result.
        MisledCheck,
        /// What the program writes out, or formats as text.
        Output,
        /// The result of an external function.
        Result,
        /// An index or offset that is not seen to leave its object.
        Address,
        /// A comparison for which the exact result is not known.
        Comparison,
        /// A test for equality with a variable, which holds.
        Match,
        /// A signed operation or comparison, for which unsigned arithmetic on negative values has given the right result.
        SignedReading,
        /// A comparison that relies on the wrap: it detects it, or tests both ends of a range at once.
        #[cfg_attr(feature = "table", serde(alias = "range-test"))]
        WrapTest,
        /// A comparison that goes as it would have with the exact result.
        Check,
        /// An operation that gives the exact result after all. It wraps back, reads the value as the negative number that it
        /// stands for, or reads the bits that a shift register has kept.
        #[cfg_attr(feature = "table", serde(alias = "extraction"))]
        Undoing,
    }
}

listed! {
    /// How wrong a value is when it is used, from the most to the least.
    Wrongness {
        /// The value is wrong. For a float exception, it is an infinity or a NaN.
        Wrong,
        /// The value is a finite float that was computed from a wrong one.
        Finite,
        /// The value is right if the unsigned arithmetic that made it is read as signed.
        Signed,
        /// The value is right modulo a power of two.
        Modular,
        /// The value is a float that has underflowed, and is nearly right.
        Tiny,
    }
}

/// One use of a wrong value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// What it is used for.
    pub role: Role,
    /// How wrong it is by then.
    pub form: Wrongness,
    /// The site of the check that has been bypassed, or of the allocation that has been overrun.
    pub via: Option<u32>,
    /// For [`Role::Overrun`], the access.
    pub overrun: Option<Overrun>,
}

impl Use {
    const fn new(role: Role, form: Wrongness) -> Use {
        Use { role, form, via: None, overrun: None }
    }

    /// This as the operands of a [`Record`](crate::shared::Record).
    pub fn pack(self) -> Operands {
        let sort = self.role as u128 | (self.form as u128) << 8;
        [sort, self.via.map_or(u128::MAX, u128::from), self.overrun.map_or(0, Overrun::pack)]
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack([sort, via, overrun]: Operands) -> Option<Use> {
        let [role, form, ..] = sort.to_le_bytes().map(usize::from);
        let (via, overrun) = (u32::try_from(via).ok(), Overrun::unpack(overrun));
        Some(Use { role: *Role::ALL.get(role)?, form: *Wrongness::ALL.get(form)?, via, overrun })
    }
}

/// An arithmetic operation, as the pass lays it out for the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Step {
    /// What is done. The third of its operands is its result.
    pub op: Op,
    /// What the compiler knows of its operands: any of the flags below.
    pub flags: u8,
}

impl Step {
    /// The site that a step names if it has no guard.
    pub const UNGUARDED: u32 = u32::MAX;

    /// The right operand is a constant.
    pub const BY_CONSTANT: u8 = 1;
    /// The left and the right operand of unsigned arithmetic come from signed values.
    pub const WAS_SIGNED: [u8; 2] = [2, 4];

    const fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Whether a [`Follower`] must see this step although no value has a label. A wrap may be undone later.
    #[inline]
    pub fn matters_unlabelled(self, operands: &Operands) -> bool {
        integers::may_be_undone(self.op, operands)
    }

    /// The bytes of this value in memory.
    pub fn to_bytes(self) -> [u8; size_of::<Step>()] {
        let op = self.op.to_bytes();
        core::array::from_fn(|index| op.get(index).copied().unwrap_or(self.flags))
    }
}

/// The latest time that the followed error occurred.
#[derive(Clone, Copy)]
struct Firing {
    step: Step,
    operands: Operands,
    /// No comparison has met a wrong value since.
    is_untested: bool,
    /// An operand is a variable with its top bit set, as a negative one has.
    may_be_signed: bool,
}

/// How an error is to be followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct FollowOptions {
    /// The idiom that its operation is part of.
    pub idiom: Option<Idiom>,
    /// Every result of the operation counts as wrong. This control shows what the right ones are used for.
    pub is_control: bool,
}

/// The state of following one error through one run.
pub struct Follower {
    kind: Kind,
    idiom: Option<Idiom>,
    is_control: bool,
    /// The program has been seen to read the error's unsigned result as signed.
    reads_as_signed: bool,
    firing: Option<Firing>,
    exact: exact::Table,
    /// The exact values of those that have the label [`EARLIER`](label::EARLIER).
    earlier: exact::Table,
    misled: Option<sinks::Misled>,
    short_blocks: overruns::ShortBlocks,
}

impl Follower {
    /// Starts to follow an error of this kind.
    pub const fn new(kind: Kind, FollowOptions { idiom, is_control }: FollowOptions) -> Follower {
        Follower {
            kind,
            idiom,
            is_control,
            reads_as_signed: false,
            firing: None,
            exact: exact::Table::new(),
            earlier: exact::Table::new(),
            misled: None,
            short_blocks: overruns::ShortBlocks::new(),
        }
    }

    /// The label for the result of `step`, and any use that the step is. `is_own` says that it is at the followed
    /// guard. The labels are those of the two operands, and the one that DFSan has given the result.
    pub fn step(
        &mut self,
        step: Step,
        is_own: bool,
        operands: &Operands,
        labels: [u8; 3],
    ) -> (u8, Option<Use>) {
        let fires = is_own && step.op.fired(operands) == Some(self.kind);
        if fires || is_own && self.is_control {
            let is_negative = |raw: u128| exact::signed(step.op.left, raw) < 0;
            // `length + 1` wraps for the length that is -1, and is a bug however the result is read.
            let may_be_signed = (!step.has(Step::BY_CONSTANT) || step.op.action == crate::Action::Shl)
                && (is_negative(operands[0]) || is_negative(operands[1]));
            self.firing = Some(Firing { step, operands: *operands, is_untested: true, may_be_signed });
            if self.is_control {
                return (label::WRAPPED | label::STRICT, None);
            }
        }
        match (step.op.left.is_float(), fires) {
            (true, true) if self.kind == Kind::FloatUnderflow => (label::WRAPPED, None),
            (true, true) => (label::DERIVED | label::STRICT, None),
            (true, false) => {
                (self.float_step(step.op, operands, labels), self.divisor(step.op, operands, labels))
            }
            (false, true) => self.wrap(step, operands, labels),
            (false, false) => {
                let (label, used) = self.integer_step(step, operands, labels);
                (label, self.divisor(step.op, operands, labels).or(used))
            }
        }
    }
}
