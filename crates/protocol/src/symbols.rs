//! The names by which instrumented code, the runtimes and the fuzzer find each other.
//!
//! Instrumented code refers to the runtime weakly, so an object still links and runs without it.

use core::ffi::CStr;

use crate::Op;

/// `fn(*mut Module)`: called by a constructor of each module of the fast program.
pub const REGISTER: &str = "__brink_register";
/// `fn(*const Module, site: u32, context: u32, *const Operands)`: a guard may have fired, or a site is watched.
pub const PROBE: &str = "__brink_probe";
/// As [`REGISTER`], in the twin.
pub const REGISTER_TWIN: &str = "__brink_register_twin";
/// As [`PROBE`] with the labels of the two operands after it, for every site that the twin executes.
pub const TRACE: &str = "__brink_trace";
/// `fn(hook: u32, id: u64, value: u64) -> u64`: a [hook](crate::calls::Hook) in a test, in both variants.
pub const HOOK: &str = "__brink_hook";
/// A thread-local `u32`: the hash of the calls that are under way.
///
/// The name is no C identifier, because libtool writes C declarations for all such symbols of an object.
pub const CONTEXT: &str = "brink.context";
/// A byte that is nonzero while guards alone report errors, and UBSan's runtime is not to be called.
pub const IS_QUIET: &str = "__brink_is_quiet";
/// In the twin, a byte that is nonzero while errors are followed.
pub const FOLLOWING: &str = "__brink_following";
/// In the twin, `fn(*const Module, site: u32, Step, *const Operands, labels: u32)`: sets the label for the result of a
/// [step](crate::follow::Step). The three labels that it takes are a byte each.
pub const STEP: &str = "__brink_step";
/// In the twin, the bytes that stand just before each instrumented function.
pub const FUNCTION_PREFIX: [u8; 16] = *b"brink.twin.code.";
/// In the twin, a call to a modelled library function goes to this prefix and the function's name.
pub const MODEL_PREFIX: &str = "__brink_model_";

/// The environment variable that tells a target that it runs under the fuzzer.
pub const ATTACH_VARIABLE: &CStr = c"__BRINK_ATTACH";
/// The environment variable that makes a fast program start its twin: the folder of unpacked twins.
pub const TWIN_VARIABLE: &CStr = c"__BRINK_TWIN";
/// The twin's file in that folder.
pub const TWIN_PROGRAM: &str = ".program";
/// The dynamic loader's audit library in that folder, which leads it to the twins of shared libraries.
pub const TWIN_AUDIT: &str = ".audit.so";

/// The line with which a judge tells that it has started.
pub const JUDGE_GREETING: &str = "brink: the judge has started";

/// What each instrumented source file tells the runtime about itself.
///
/// The four pointers start at private storage, and the runtime moves them into the shared memory.
#[repr(C)]
pub struct Module {
    /// One [mode](crate::shared::mode) per site.
    pub modes: *mut u8,
    /// One counter per edge.
    pub counters: *mut u8,
    /// The bitmap of calling contexts.
    pub contexts: *mut u8,
    /// One gate per site.
    pub gates: *mut crate::guard::gate::Gate,
    /// One operation per site.
    pub ops: *const Op,
    /// The hash of its site table.
    pub hash: u64,
    /// The program-wide number of its first site, or [`Module::UNPLACED`].
    pub first_site: u32,
    /// The number of its edges.
    pub edges: u32,
}

impl Module {
    /// The `first_site` of a module that the fuzzer does not know, or that runs without a fuzzer.
    pub const UNPLACED: u32 = u32::MAX;
}

/// The third operand of an [`Action::Bytes`](crate::Action::Bytes) as it reaches the runtime is the
/// length limit, with these flags above it.
pub mod bytes_flags {
    /// The strings end at a zero byte.
    pub const TERMINATED: u128 = 1 << 64;
    /// Letter case is ignored.
    pub const ANY_CASE: u128 = 1 << 65;
    /// The right string is searched for in the left, so its end is a match.
    pub const PREFIX: u128 = 1 << 66;
}

/// The name of a harness's entry point. OSS-Fuzz takes any program that has this name in it for a fuzz target, so `brink`
/// must put it together as it runs.
#[cfg(feature = "table")]
pub fn harness_entry() -> alloc::string::String {
    core::hint::black_box("LLVMFuzzer TestOneInput").replace(' ', "")
}

/// The start of the names of the empty functions to which a generated harness hands its function's results.
pub const OUTCOME_PREFIX: &str = "__brink_outcome";
