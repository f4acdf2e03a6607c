//! Keeping an input for each guard that it has brought closer to firing than any before.

use std::cell::LazyCell;

use brink_executor::{GuardEvent, Program};
use brink_protocol::float::error_bits;
use brink_protocol::guard::{float, peak};

use crate::corpus::Parent;
use crate::leads::{Leads, Merit};
use crate::locks::Lock;
use crate::tuning::BITS_PER_PEAK_WORTH;

pub(super) struct Approaches<'s> {
    pub(super) misses: &'s Lock<Leads>,
    pub(super) peaks: &'s Lock<Leads>,
}

impl Approaches<'_> {
    /// Notes the `events` of a run on the input that `parent` gives.
    pub(super) fn note(&self, events: &[GuardEvent], program: &Program, parent: impl FnOnce() -> Parent) {
        let parent = LazyCell::new(parent);
        // A guard's last event is its closest.
        for GuardEvent { guard, operands, .. } in events.iter().rev().filter(|event| !event.fired) {
            let op = program.site(guard.site).op;
            if peak::applies_to(op) {
                let Some(score) = peak::height(op, operands) else { continue };
                let worth = (1 << ((score / peak::LEAST_HEIGHT).max(1).ilog2() / BITS_PER_PEAK_WORTH)) as f32;
                self.peaks.lock().offer(*guard, Merit { score, worth }, &parent);
            } else if let Some(distance) = float::shortfall(op, guard.kind, operands).distance() {
                let score = u32::from(!error_bits(distance));
                self.misses.lock().offer(*guard, Merit { score, worth: 1.0 }, &parent);
            }
        }
    }
}
