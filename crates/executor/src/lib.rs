//! Runs a target or its twin on inputs: bytes in, observations out. What is worth keeping is for the caller.
//!
//! A [`Target`] is shared by all workers. Each worker has its own [`Executor`], [`Replayer`], [`Profiler`] and
//! [`Twin`]. The fuzzer sees them only through the traits of [`Launch`], so that a mock can stand in for them.

mod barriers;
mod calls;
mod checkout;
mod colouring;
mod command;
mod confined;
mod confinement;
mod cores;
mod diagnosis;
mod error_log;
mod executor;
mod fault;
mod gauger;
mod image;
mod interface;
mod judge;
mod large;
mod launching;
mod layout;
mod leaks;
mod memory;
mod mutator;
pub mod needed;
mod observation;
mod offsets;
pub mod placeholder;
mod plain;
mod pretence;
mod process;
mod profiler;
mod program;
mod replay;
mod restoring;
mod scenery;
mod scratch;
mod server;
mod session;
mod settings;
mod stack;
mod target;
mod test_sources;
mod trace;
mod twin;
mod unpacking;

pub use barriers::Barriers;
pub use calls::Hooked;
pub use confined::run_confined;
pub use confinement::{Means, Refusal, Rights, confine_peer, untold_refusals};
pub use cores::{Core, bind_family};
pub use executor::Executor;
pub use fault::{Aftermath, Fault, Firing, findings_of, predecessors};
pub use gauger::Gauger;
pub use image::{is_instrumented, texts_of};
pub use interface::{Cancel, Execute, Follow, Gauge, Launch, Mutate, Observe, Profile, Replay, SoftTimeout};
pub use large::{HALTS_LARGE_RUNS, LargeTerms, longest_time};
pub use layout::{InputLayout, joined};
pub use observation::{
    Crash, Ending, Excused, FollowedRun, Gauged, GuardEvent, GuardProfile, LargeRun, Observation, Replayed,
    Shortage, SiteRange, Stop,
};
pub use offsets::Offsets;
pub use plain::{PlainRunner, Printed, run_once};
pub use profiler::Profiler;
pub use program::{GuardId, Program, SiteId};
pub use replay::Replayer;
pub use scratch::Scratch;
pub use target::Target;
pub use test_sources::CallsInTests;
pub use trace::{Labelling, Probed, Trace, Tracer};
pub use twin::Twin;

/// The library that records what instrumented programs are given, to be preloaded into a project's tests.
pub static RECORDER_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
