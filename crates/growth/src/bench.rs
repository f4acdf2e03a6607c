//! What growth asks of a program.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::Recipe;
use brink_protocol::Kind;
use serde::{Deserialize, Serialize};

/// A guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// The number of its site.
    pub site: u32,
    /// Its error.
    pub kind: Kind,
}

/// An input to run. If its recipe is fixed and has a count above 1, the count is the fuel for the run: such an input
/// grows in time alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The parts of the input beside its bytes, as an executor takes them.
    pub head: Arc<[u8]>,
    /// The number of the entry that it comes from.
    pub parent: usize,
    /// Its bytes.
    pub recipe: Recipe,
}

impl Plan {
    /// This plan with another `recipe`.
    pub fn with(&self, recipe: Recipe) -> Plan {
        Plan { head: self.head.clone(), parent: self.parent, recipe }
    }

    /// This plan with another `count`.
    pub fn at(&self, count: u64) -> Plan {
        self.with(self.recipe.at(count))
    }

    /// The fuel after which its run is to be stopped, if it grows in time alone.
    pub fn fuel(&self) -> Option<u64> {
        (self.recipe.is_fixed() && self.recipe.count > 1).then_some(self.recipe.count)
    }
}

/// How near a guard has come to firing in one run. It fires once `height` reaches `limit`.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// The guard.
    pub key: Key,
    /// Its nearest value.
    pub height: i128,
    /// The first value that is an error.
    pub limit: i128,
    /// It has had a single result in the run. A counter has had every value up to its height, and so cannot skip its limit.
    pub is_lone: bool,
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// The run came to its end, or to the end of its plan's fuel.
    #[default]
    Finished,
    /// The run crashed, or began to wait for ever.
    Crashed,
    /// The run was stopped for its time or its fuel.
    TooSlow,
    /// The run needed more memory than it could have.
    NoMemory,
    /// The run could not be made now, and may be made later.
    Postponed,
}

/// What one run has shown.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The gauged guards that it reached, in the order of their keys.
    pub levels: Vec<Level>,
    /// If asked for, the site and the height of each comparison that has gone only one way. It turns at a height of 0.
    pub comparisons: Vec<(u32, i128)>,
    /// Each edge that it took and a count that wraps at 256, in the order of the edges.
    pub edges: Vec<(usize, u8)>,
    /// The microseconds that it took.
    pub work: u64,
    /// The fuel that it spent, which is free of noise.
    pub fuel: u64,
    /// For a large run, the bytes of memory that it held with its input.
    pub memory: u64,
    /// How it ended.
    pub outcome: Outcome,
}

impl Reading {
    pub(crate) fn level(&self, key: Key) -> Option<&Level> {
        self.levels.binary_search_by_key(&key, |level| level.key).ok().map(|index| &self.levels[index])
    }

    pub(crate) fn height(&self, key: Key) -> Option<i128> {
        self.level(key).map(|level| level.height)
    }

    pub(crate) fn hits(&self, edge: usize) -> u8 {
        self.edges.binary_search_by_key(&edge, |it| it.0).map_or(0, |index| self.edges[index].1)
    }
}

/// The terms of a large run.
#[derive(Clone, Copy, Debug)]
pub struct Large {
    /// The one guard that is gauged. The last run has none, since gauging slows it.
    pub gauged: Option<Key>,
    /// The microseconds that it is expected to take.
    pub work: u64,
    /// The bytes of memory that it is expected to hold.
    pub memory: u64,
}

/// A program that can be gauged. Each run's errors are dealt with before its reading is given.
pub trait Bench {
    /// Runs `plan` within the usual limits, with all guards gauged, and the comparisons too if it is `with_comparisons`.
    fn gauge(&mut self, plan: &Plan, with_comparisons: bool) -> Result<Reading>;

    /// Runs `plan` beyond those limits.
    fn run_large(&mut self, plan: &Plan, terms: Large) -> Result<Reading>;

    /// Whether the guard is still worth a run.
    fn is_open(&self, key: Key) -> bool;

    /// Whether the guard's error is a finding only if it sizes or indexes memory, as a narrowing is by default.
    fn needs_a_use(&self, key: Key) -> bool;

    /// Whether the result of the guard's operation sizes or indexes memory in a run on `plan`.
    fn sizes_memory(&mut self, plan: &Plan, key: Key) -> Result<bool>;
}
