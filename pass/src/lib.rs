//! The compiler: a drop-in replacement for clang that builds a fast program and its taint twin at once.
//!
//! ```text
//! source ─ clang ─► bitcode ─ instrument ─► markers ─┬─ lower::twin ─► twin object ─┐ (in a section of)
//!                                                    └─ lower::fast ─ clang ─► object
//! ```
//!
//! [`run`] is the compiler. [`instrument()`] is its middle part, from bitcode to bitcode.

#![deny(unsafe_code)]

mod dfsan;
mod driver;
mod instrument;
#[allow(unsafe_code, reason = "all calls into the C API of LLVM are here")]
mod ir;
mod lower;
mod runtimes;
#[cfg(all(test, not(feature = "llvm22")))]
mod snapshots;
mod toolchain;
mod transform;
mod x86_64;

pub use driver::{Language, run};
pub use instrument::{Exemptions, Requested, Rules, TestSources};
pub use transform::{JudgeFiles, Settings, emitting_options, instrument, language_options};
