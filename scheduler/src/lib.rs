//! What a worker does next. [`Shares`] divides the work among the activities, a [`Ledger`] holds each worker to
//! those shares, and the [`Scheduler`] orders the predicates by Integrity's Algorithm 1.
//!
//! Work is counted in microseconds. The crate knows a predicate only as a key.

#![forbid(unsafe_code)]

mod queue;
mod shares;
mod yields;

pub use queue::{GUARD_INIT_PRIORITY, MAX_PRIORITY, Schedule, Scheduler, Ticket, Tier};
pub use shares::{Activity, Cap, Ledger, Shares};
