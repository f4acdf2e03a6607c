//! An input of the corpus, and why it is there.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brink_executor::{Probed, SiteId};

use super::Feature;
use crate::origin::Aims;
use crate::tuning::HAVOC_RUNS;

/// An index into the corpus.
pub(crate) type EntryId = usize;

/// What a run has cost.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Cost {
    pub(crate) fuel: u64,
    /// About how many microseconds it takes. Fuel misses the time in plain code and in the kernel.
    pub(crate) time: u64,
}

impl Cost {
    /// The estimated work of one turn of havoc.
    pub(crate) fn of_turn(self) -> u64 {
        self.time * HAVOC_RUNS as u64
    }
}

/// An input to make mutants of. It is an entry's, or descends from one.
#[derive(Clone)]
pub(crate) struct Parent {
    /// The number of that entry in the queue on disk.
    pub(crate) number: usize,
    pub(crate) input: Arc<[u8]>,
    pub(crate) cost: Cost,
    pub(crate) aims: Aims,
}

/// An input of the corpus.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    pub(crate) is_seed: bool,
    /// What probing has added to the entry's taint trace.
    pub(crate) probed: Option<Arc<[Probed]>>,
    pub(crate) parent: Parent,
}

impl Deref for Entry {
    type Target = Parent;

    fn deref(&self) -> &Parent {
        &self.parent
    }
}

/// An entry whose input may still have to be read.
#[derive(Clone)]
pub(crate) struct Kept {
    /// Its input is empty while it is `unread`.
    pub(crate) entry: Entry,
    pub(crate) unread: Option<Arc<Path>>,
}

/// Why an input is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// It is a seed, or an entry of an earlier start.
    Given,
    /// It covers something new.
    Coverage,
    /// It has given a new finding. A wrong value often leads to more.
    Finding,
    /// It turns a branch in a way that coverage does not show.
    Solution,
    /// It has the word of a table with this hash.
    Word(u32),
    /// It has text that the program failed to parse in its parent.
    Repair,
    /// It has the records of two entries.
    Join,
    /// It is nearer to firing the guard at this site.
    Approach(SiteId),
    /// It is this entry with the parts cut out that it does not need.
    Trim(EntryId),
}

impl Reason {
    /// The feature that an input with this `hash` has beside its coverage.
    pub(super) fn feature(self, hash: u64) -> Option<Feature> {
        match self {
            Reason::Given | Reason::Coverage | Reason::Trim(_) => None,
            Reason::Finding | Reason::Solution => Some(Feature::Outcome(hash as u32)),
            Reason::Word(word) => Some(Feature::Word(word)),
            Reason::Repair | Reason::Join => Some(Feature::Assembly(hash as u32)),
            Reason::Approach(site) => Some(Feature::Approach(site)),
        }
    }

    /// Whether it is kept for what its taint trace may show, although it has no new edge.
    pub(super) fn needs_trace(self) -> bool {
        matches!(self, Reason::Word(_) | Reason::Repair | Reason::Join)
    }
}

/// How the run on an input has gone.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Health {
    Sound,
    /// Any entry that does not crash is better for the features that they share.
    Crashes,
    /// It hangs or is very slow, and so is of use to havoc alone.
    Crawls,
}

/// An input that has been stored.
pub(crate) struct Addition<'a> {
    pub(crate) number: usize,
    pub(crate) path: PathBuf,
    pub(crate) input: &'a [u8],
    pub(crate) hash: u64,
    pub(crate) cost: Cost,
    pub(crate) health: Health,
    pub(crate) aims: Aims,
    pub(crate) reason: Reason,
    /// All that its run has covered.
    pub(crate) features: Vec<Feature>,
    pub(crate) has_new_edge: bool,
    pub(crate) is_seed: bool,
    /// It is no part of the queue, since a harness has rejected it. Its number is its parent's.
    pub(crate) is_set_aside: bool,
}
