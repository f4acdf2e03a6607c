//! Knowing a finding again after its source has been edited, with no need of the old source.
//!
//! An [`Identity`] is what is compared of an error. Baselines [`pair`] the findings of two campaigns by it, and their
//! [`fingerprints`] are hashes of it. `brink check` and a resumed campaign [`replay`] a finding's input on today's build,
//! and a [`Judge`] says whether that [`Run`] shows the finding, proves it gone, or does neither.

#![forbid(unsafe_code)]

mod code;
mod doubt;
mod identity;
mod judge;
mod known;
mod locating;
mod matching;
mod names;
mod operands;
mod pairing;
mod run;
mod sources;
#[cfg(test)]
mod tests;

pub use code::functions_of;
pub use doubt::Doubt;
pub use identity::Identity;
pub use judge::{Evidence, Judge, Verdict};
pub use known::Known;
pub use names::{file_name, plain_name};
pub use pairing::{fingerprints, pair};
pub use run::{Run, checks_for, reads_input, replay};
pub use sources::Sources;
