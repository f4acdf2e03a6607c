//! What a worker does next. [`Shares`] divides the work among the activities, a [`Ledger`] holds each worker to
//! those shares, the [`Scheduler`] orders the predicates by Integrity's Algorithm 1, and a [`Sampler`] the inputs for havoc.
//!
//! Work is counted in microseconds. The crate knows a predicate only as a key.

#![forbid(unsafe_code)]

mod purse;
mod queue;
mod sampler;
mod shares;
mod yields;

pub use purse::{Account, Outlook, Purse};
pub use queue::{GUARD_INIT_PRIORITY, MAX_PRIORITY, Schedule, Scheduler, Ticket, Tier};
pub use sampler::{Level, Sampler};
pub use shares::{Activity, Cap, Ledger, Shares};
pub use yields::Yield;
