//! What the queue's inputs do at each guard.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use brink_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::files::{GUARDS, read_or_note};
use crate::{FindingId, Place};

/// The operands that came nearest to an error without causing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// The operands, in decimal.
    pub operands: Vec<String>,
    /// How many values of the type lay between them and the error.
    pub distance: f64,
    /// By how many bits their result was too small to overflow.
    #[serde(default, skip_serializing_if = "crate::finding::is_zero")]
    pub bits_short: u32,
}

/// A branch that runs reach, and that keeps them from a guard.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Barrier {
    /// The file's name, as the compiler was given it.
    pub file: String,
    /// The line.
    pub line: u32,
}

/// Why no run has tried a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The run has not had its time yet.
    Time,
    /// The run needs more memory than has been free.
    Memory,
    /// The input is longer than `--largest`.
    Largest,
    /// A comparison in the program is predicted to turn first, and may be its own limit. Such a run waits longer.
    Comparison,
}

/// The input on which growth expects a guard to fire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Prediction {
    /// The input's length in bytes.
    pub size: u64,
    /// Why it has not been run.
    pub obstacle: Obstacle,
    /// The input in words.
    pub recipe: String,
}

/// One kind of error at one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    /// The error.
    pub kind: Kind,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// As a finding's.
    #[serde(default, skip_serializing_if = "crate::finding::is_zero")]
    pub discriminator: u32,
    /// The operation, as a finding names it.
    pub operation: String,
    /// The type, likewise.
    #[serde(rename = "type")]
    pub ty: String,
    /// Whether any run that was looked at has executed it.
    pub reached: bool,
    /// If none has, the nearest branch on the way to it that some run has reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub barrier: Option<Barrier>,
    /// The distinct traces through it, less those that descend from an attempt to fire it.
    pub traces: u64,
    /// Those of them on which it fired.
    pub fired_traces: u64,
    /// The closest miss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closest: Option<Miss>,
    /// The smallest input that growth predicts for it, and has not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prediction: Option<Prediction>,
}

impl Guard {
    /// The id that its finding has, or would have.
    pub fn id(&self) -> FindingId {
        FindingId::new(self.kind, &self.place, self.discriminator)
    }

    /// Takes in what `other` tells of the same guard. `join` makes one count of two.
    fn absorb(&mut self, other: Guard, join: fn([u64; 2], [u64; 2]) -> [u64; 2]) {
        self.reached |= other.reached;
        self.barrier = self.barrier.take().or(other.barrier).filter(|_| !self.reached);
        [self.traces, self.fired_traces] =
            join([self.traces, self.fired_traces], [other.traces, other.fired_traces]);
        self.prediction = self.prediction.take().into_iter().chain(other.prediction).min();
        self.closest = self
            .closest
            .take()
            .into_iter()
            .chain(other.closest)
            .min_by(|a, b| a.distance.total_cmp(&b.distance));
    }
}

/// Guards by their ids.
#[derive(Clone, Debug, Default)]
pub struct Guards(BTreeMap<FindingId, Guard>);

impl Guards {
    /// Those of the instance in the folder `instance`.
    pub(crate) fn read(instance: &Path, damage: &mut Vec<String>) -> Vec<Guard> {
        read_or_note(&instance.join(GUARDS), damage).unwrap_or_default()
    }

    fn join(&mut self, guards: Vec<Guard>, join: fn([u64; 2], [u64; 2]) -> [u64; 2]) {
        for guard in guards {
            match self.0.get_mut(&guard.id()) {
                Some(known) => known.absorb(guard, join),
                None => drop(self.0.insert(guard.id(), guard)),
            }
        }
    }

    /// Adds counts that come from other traces.
    pub fn add(&mut self, guards: Vec<Guard>) {
        self.join(guards, |a, b| [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]);
    }

    /// Takes in an earlier count of the same traces, which stands for as long as it is the fuller one.
    pub fn recall(&mut self, guards: Vec<Guard>) {
        self.join(guards, std::cmp::max);
    }

    /// Notes what growth predicts for the guard `id`, which its runs have thus reached.
    pub fn predict(&mut self, id: FindingId, prediction: Prediction) {
        if let Some(guard) = self.0.get_mut(&id) {
            (guard.reached, guard.barrier) = (true, None);
            guard.prediction = guard.prediction.take().into_iter().chain([prediction]).min();
        }
    }

    /// The guard of the finding with this id.
    pub fn get(&self, id: FindingId) -> Option<&Guard> {
        self.0.get(&id)
    }

    /// The form in which an instance stores them.
    pub fn to_json(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.in_order())?)
    }

    /// All of them, in source order.
    pub fn in_order(&self) -> Vec<&Guard> {
        let mut all: Vec<&Guard> = self.0.values().collect();
        all.sort_by_key(|guard| {
            (&guard.place.path, guard.place.line, guard.place.column, guard.kind, guard.discriminator)
        });
        all
    }
}
