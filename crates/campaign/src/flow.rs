//! Where a finding's wrong value goes, over all the witnesses that have been followed.

use std::cmp::Reverse;

use brink_protocol::follow::{Overrun, Role, Wrongness};
use serde::{Deserialize, Serialize};

use crate::Place;

/// The first place where a wrong value is put to one use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sink {
    /// The use.
    pub role: Role,
    /// How wrong the value is there.
    pub form: Wrongness,
    /// The function that is called there, or the operation. For a bypassed check, what uses the checked value.
    pub operation: String,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// The run then crashed on that line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crashes: bool,
    /// The check only chooses a value, as in `if (n > limit) n = limit`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clamps: bool,
    /// For an overrun, the access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overrun: Option<Overrun>,
    /// For an overrun, the place of the allocation or the check that leads to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Place>,
}

/// How much a sink matters. More is more severe.
pub type Severity = (bool, bool, Reverse<Role>);

impl Sink {
    /// Whether the value sizes or indexes memory there.
    pub fn bears_on_memory(&self) -> bool {
        matches!(self.role, Role::Overrun | Role::Size | Role::Outside | Role::Offset | Role::Address)
            && self.form < Wrongness::Modular
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        (self.crashes || self.role == Role::Overrun, self.form < Wrongness::Modular, Reverse(self.role))
    }
}

/// The uses of a finding's wrong value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// One for each role and form.
    pub sinks: Vec<Sink>,
    /// No run has been followed to its end.
    pub cut_short: bool,
    /// How many runs have been followed. It is 0 in format 1, whose values may have escaped unseen.
    #[serde(default)]
    pub witnesses: u32,
    /// A use of the operation's result in a run where that is right, if one is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ordinary_use: Option<Sink>,
    /// A shift has lost bits in one of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loses_bits: bool,
    /// A hash of the modules that hold the error and its sinks.
    #[serde(default)]
    pub code: u32,
    /// The program has been built anew since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
}

impl Flow {
    /// The severity of the sink that matters most.
    pub fn severity(&self) -> Option<Severity> {
        self.sinks.iter().map(Sink::severity).max()
    }

    /// Adds what another run has shown. If `leads`, its places are the ones to show.
    pub fn absorb(&mut self, other: Flow, leads: bool) {
        for sink in other.sinks {
            match self.sinks.iter_mut().find(|known| (known.role, known.form) == (sink.role, sink.form)) {
                Some(known) if leads && sink.crashes >= known.crashes => *known = sink,
                Some(_) => {}
                None => self.sinks.push(sink),
            }
        }
        self.cut_short &= other.cut_short;
        self.ordinary_use = self.ordinary_use.take().or(other.ordinary_use);
        self.loses_bits |= other.loses_bits;
        self.witnesses = self.witnesses.saturating_add(other.witnesses);
    }
}
