//! Keeping an input for each guard that it has brought closer to firing than any before.

use std::cell::LazyCell;

use brink_executor::{GuardEvent, Program};
use brink_protocol::guard::peak;

use crate::corpus::Entry;
use crate::floats::Floats;
use crate::locks::Lock;
use crate::peaks::Peaks;

pub(super) struct Approaches<'s> {
    pub(super) floats: &'s Lock<Floats>,
    pub(super) peaks: &'s Lock<Peaks>,
}

impl Approaches<'_> {
    /// Notes the `events` of a run on the input that `start` gives.
    pub(super) fn note(&self, events: &[GuardEvent], program: &Program, start: impl FnOnce() -> Entry) {
        let start = LazyCell::new(start);
        // A guard's last event is its closest.
        for event in events.iter().rev().filter(|event| !event.fired) {
            let op = program.site(event.guard.site).op;
            if !peak::applies_to(op) {
                self.floats.lock().approach(event, program, &start.input, start.number);
            } else if let Some(height) = peak::height(op, &event.operands) {
                self.peaks.lock().raise(event.guard, height, &start);
            }
        }
    }
}
