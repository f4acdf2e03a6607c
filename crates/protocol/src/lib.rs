//! What a target and the fuzzer share, declared once: the kinds of finding, the meaning of each
//! operation, the shared memory, and the sections of an executable.
//!
//! The runtimes use this crate without its `table` feature, which needs an allocator.

#![no_std]

#[cfg(feature = "table")]
extern crate alloc;

pub mod calls;
#[cfg(feature = "table")]
mod checks;
pub mod clock;
pub mod coverage;
#[cfg(feature = "table")]
mod describe;
pub mod float;
pub mod follow;
pub mod guard;
mod idiom;
mod integer;
mod kind;
mod kinds;
#[cfg(feature = "table")]
mod number;
mod op;
mod parse;
#[cfg(feature = "table")]
pub mod prototype;
pub mod section;
pub mod shared;
pub mod strictness;
pub mod symbols;
#[cfg(feature = "table")]
pub mod table;
pub mod tape;
#[cfg(feature = "table")]
pub mod test_code;
mod word;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(feature = "table")]
pub use checks::Checks;
pub use idiom::Idiom;
pub use integer::Int;
pub use kind::{Effect, EndingKind, Family, FloatKind, Group, IntegerKind, Kind, KindInfo, Undefined};
pub use kinds::Kinds;
#[cfg(feature = "table")]
pub use number::Number;
pub use op::{Action, Arithmetic, Class, Op, Operands, Type};
pub use parse::{Notation, Parse};
pub use word::Word;

/// Raised on any change to the shared memory, the site table or the runtime's entry points.
/// A target works only with a fuzzer of its own version.
pub const VERSION: u32 = 13;
