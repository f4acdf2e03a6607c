//! The compiler: a drop-in replacement for clang that builds a fast program and its taint twin at once.
//!
//! ```text
//! source ─ clang ─► bitcode ─ instrument ─► markers ─┬─ lower::twin ─► twin object ─┐ (in a section of)
//!                                                    └─ lower::fast ─ clang ─► object
//! ```

mod driver;
mod instrument;
mod ir;
mod lower;
mod toolchain;

pub use driver::{Language, run};
