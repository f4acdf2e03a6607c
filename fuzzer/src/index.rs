//! Saving what the search knows of its corpus, and taking that up again in place of running the queue.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::Input;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::corpus::{Place, SavedCorpus};
use crate::growth::Knowledge;
use crate::leads::SavedLeads;
use crate::predicates::Key;
use crate::state::SharedState;
use crate::vocabulary::Vocabulary;

/// Raised on any change to the form of an [`Index`]. One of another version is passed over.
const VERSION: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Index {
    /// How many findings the instance had. One that has been lost since is found again by running the queue.
    findings: usize,
    seed_fuel: u64,
    corpus: SavedCorpus,
    peaks: SavedLeads,
    misses: SavedLeads,
    vocabulary: Vocabulary,
    solved: Vec<Key>,
    growth: Knowledge,
}

/// A hash of all that an index depends on. Sites and edges are numbered in the order in which modules have loaded.
fn key(state: &SharedState<'_>) -> u64 {
    let (options, program) = (state.options, state.target.program());
    let modules = Vec::from_iter(program.modules().map(|module| module.hash));
    let all = (VERSION, &options.setup, &options.without, modules, state.builds.confirmed(state.target));
    crate::corpus::hash(format!("{all:?}").as_bytes())
}

pub(crate) fn save(state: &SharedState<'_>) -> Result<()> {
    // Each statement releases its lock before the next takes another.
    let findings = state.store.lock().current().count();
    let corpus = state.corpus.lock().save();
    let [peaks, misses] = [&state.peaks, &state.misses].map(|leads| leads.lock().save());
    let vocabulary = state.vocabulary.lock().clone();
    let solved = state.predicates.lock().solved();
    let growth = state.growth.lock().knowledge.clone();
    let file = state.instance.lock().index();
    let seed_fuel = state.seed_costs.fuel.load(Relaxed);
    file.write(
        key(state),
        postcard::to_allocvec(&Index {
            findings,
            seed_fuel,
            corpus,
            peaks,
            misses,
            vocabulary,
            solved,
            growth,
        })?,
    )
}

/// Takes up the index, if it still holds. Gives those of the files in the `queue` that must be run.
pub(crate) fn restore(state: &SharedState<'_>, queue: Vec<Place>) -> Vec<Place> {
    let (file, findings) = (state.instance.lock().index(), state.store.lock().current().count());
    let index = file.read(key(state)).and_then(|bytes| postcard::from_bytes::<Index>(&bytes).ok());
    let Some(index) = index.filter(|index| index.findings <= findings) else { return queue };
    state.seed_costs.fuel.fetch_max(index.seed_fuel, Relaxed);
    state.peaks.lock().restore(index.peaks);
    state.misses.lock().restore(index.misses);
    state.vocabulary.lock().catch_up(&index.vocabulary);
    let mut predicates = state.predicates.lock();
    index.solved.into_iter().for_each(|key| predicates.reach(key));
    drop(predicates);
    // Reading an entry makes its scene known, which growth's inputs only name.
    let parents = FxHashSet::from_iter(index.growth.prospects.parents());
    queue
        .iter()
        .filter(|place| parents.contains(&place.number))
        .for_each(|place| drop(Input::read(&place.path)));
    let prospects = index.growth.prospects.resumed(state.options.largest());
    state.growth.lock().knowledge = Knowledge { prospects, ..index.growth };
    state.corpus.lock().restore(index.corpus, queue)
}
