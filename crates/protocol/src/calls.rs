//! How a unit test's calls of its library become an input.
//!
//! The compiler puts a hook around each argument in a test's source, and around each test and each expectation. A hook
//! gives its value back, unless the fuzzer has made a [`Choice`] for it.
//!
//! ```text
//! call @stride(ptr %image, i32 8)    =>    %chosen = hook(Number, ID, 8)
//!                                          call @stride(ptr %image, i32 %chosen)
//! ```

use core::ffi::CStr;

use crate::shared::Slot;

/// The most numbers that one input chooses. Each has eight bytes of the input.
pub const MAX_NUMBERS: usize = 32;
/// The most functions that a run which skips other tests still enters before its own.
pub const MAX_KEPT: usize = 64;
/// The file in a run's folder that holds the searched string or buffer.
pub const ARGUMENT_FILE: &CStr = c".argument";
/// A recording has up to this many of the bytes behind a pointer.
pub const MOST_RECORDED_BYTES: usize = 4096;
/// It has them for this many executions of each call.
pub const SEARCHED_EXECUTIONS: u16 = 4;

/// What a hook stands at. It takes this, an id and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Hook {
    /// A number is passed. The value has its bits.
    Number,
    /// A pointer is passed.
    Pointer,
    /// A call that was passed a pointer has returned.
    Returned,
    /// A function that may be a test starts. The value is the address of its frame, and a result of 0 skips it.
    Enter,
    /// That function returns.
    Leave,
    /// The test branches on an expectation. The value is 1 if that holds, and a result of 1 lets the test go on.
    Expect,
    /// The test is about to have its framework check an expectation. The value is 1, and a result of 0 skips the check.
    Check,
}

impl Hook {
    /// The hook that has this `number`.
    pub fn numbered(number: u32) -> Option<Hook> {
        use Hook::*;
        [Number, Pointer, Returned, Enter, Leave, Expect, Check].get(number as usize).copied()
    }
}

/// What one execution of one argument gets.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Choice {
    /// The argument.
    pub id: u64,
    /// How often the run has passed that argument before.
    pub occurrence: u32,
    /// One of the constants below.
    pub sort: u32,
    /// For a changed number, its bits.
    pub value: u64,
    /// For a number, where its bytes start and end in the input.
    pub span: [u32; 2],
}

impl Choice {
    /// The test's own number.
    pub const USUAL: u32 = 0;
    /// Another number.
    pub const CHANGED: u32 = 1;
    /// A pointer to the searched bytes.
    pub const BYTES: u32 = 2;
    /// The number of elements in those.
    pub const LENGTH: u32 = 3;
}

/// The lengths that a searched string or buffer may have, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Lengths {
    /// The size of an element.
    pub unit: u64,
    /// A shorter input is filled up with zeros.
    pub least: u64,
    /// A longer one is cut.
    pub most: u64,
}

impl Lengths {
    /// The length that the library gets for an input of `len` bytes.
    pub fn fit(self, len: u64) -> u64 {
        let len = len.max(self.least).min(self.most);
        len - len % self.unit.max(1)
    }
}

/// Which test a run is for.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Selection {
    /// The test's function, or 0 for the whole program. The run ends when that function does.
    pub test: u64,
    /// How often that function is entered before.
    pub occurrence: u32,
    /// Nonzero if the functions before it are skipped, apart from the [kept](Calls::kept) ones.
    pub skips: u32,
    /// The number of those.
    pub kept_len: u32,
    /// The number of [choices](Calls::choices).
    pub choice_len: u32,
    /// The lengths of the searched bytes.
    pub lengths: Lengths,
}

/// The part of the shared memory for calls in tests.
#[repr(C)]
pub struct Calls {
    /// Set by the fuzzer: nonzero if inputs choose arguments. The fork server then starts just before `main`.
    pub are_searched: Slot<u8>,
    /// Set by the fuzzer: nonzero if the run is to record its hooks.
    pub are_recorded: Slot<u8>,
    /// A bit for each of the `choices` whose argument the run has come to.
    pub met_choices: Slot<u64>,
    /// Nonzero while the library has the searched bytes, and no number has been changed. Only then is a crash or a hang
    /// the library's fault for certain.
    pub is_library_to_blame: Slot<u8>,
    /// Set by the fuzzer: the test.
    pub selection: Slot<Selection>,
    /// Set by the fuzzer: the numbers, the bytes and their length.
    pub choices: [Slot<Choice>; MAX_NUMBERS + 2],
    /// Set by the fuzzer: the functions that are never skipped.
    pub kept: [Slot<u64>; MAX_KEPT],
}
