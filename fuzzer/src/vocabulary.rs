//! What havoc has learnt to write: the words that the twin has seen compared, the text that has led to new edges, and
//! the program's options and variables.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::corpus;
use crate::tuning::MOST_LEARNT;

/// Distinct strings, in the order in which they came.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Strings {
    pub(crate) all: Vec<Arc<[u8]>>,
    #[serde(skip)]
    hashes: FxHashSet<u64>,
}

impl Strings {
    pub(crate) fn add(&mut self, text: &[u8]) {
        if self.all.len() < MOST_LEARNT && !text.is_empty() && self.hashes.insert(corpus::hash(text)) {
            self.all.push(text.into());
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    pub(crate) words: Strings,
    pub(crate) phrases: Strings,
    /// The options that the program accepts, each [packed](brink_campaign::words::pack) with its values.
    pub(crate) options: Strings,
    /// The names of the variables that it asks for.
    pub(crate) variables: Strings,
}

impl Vocabulary {
    /// Adds what `fuller` has beyond this, which is an earlier copy of it or empty.
    pub(crate) fn catch_up(&mut self, fuller: &Vocabulary) {
        let own = [&mut self.words, &mut self.phrases, &mut self.options, &mut self.variables];
        for (own, fuller) in
            own.into_iter().zip([&fuller.words, &fuller.phrases, &fuller.options, &fuller.variables])
        {
            fuller.all.iter().skip(own.all.len()).for_each(|text| own.add(text));
        }
    }
}
