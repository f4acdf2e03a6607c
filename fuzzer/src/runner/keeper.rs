//! Which inputs are worth keeping, and keeping them under a name that tells where they came from.

use std::sync::Arc;

use anyhow::Result;
use brink_protocol::coverage::CONTEXT_BYTES;

use crate::corpus::{self, Addition, Cost, EntryId, Feature, Health, Novelty, Parent, Reason};
use crate::locks::Lock;
use crate::origin::{self, Aims, Source};
use crate::queue::Queue;
use crate::text;
use crate::vocabulary::Vocabulary;

/// What a run has shown that no earlier one had.
#[derive(Clone, Copy)]
pub(super) struct News {
    pub(super) novelty: Novelty,
    pub(super) has_finding: bool,
    /// The guard that has fired, if nothing else is new.
    pub(super) guard: Option<u32>,
}

impl News {
    /// Why the run's input is worth keeping, if it is.
    pub(super) fn reason(self) -> Option<Reason> {
        match self.novelty {
            Novelty::None => self.has_finding.then_some(Reason::Finding),
            _ => Some(Reason::Coverage),
        }
    }
}

/// A run whose input is to be kept.
pub(super) struct Kept<'a> {
    pub(super) input: &'a [u8],
    pub(super) reason: Reason,
    pub(super) news: News,
    pub(super) hits: Vec<(usize, u8)>,
    pub(super) cost: Cost,
    pub(super) health: Health,
}

/// Where the inputs that are being run come from.
pub(super) struct Lineage {
    pub(super) source: Source,
    /// The input that they are changes to.
    pub(super) original: Option<Arc<[u8]>>,
    /// The guards that their parent descends from attempts on.
    pub(super) aims: Aims,
    /// The guard that they are aimed at.
    pub(super) aim: Option<u32>,
}

pub(super) struct Keeper<'s> {
    queue: Queue<'s>,
    vocabulary: &'s Lock<Vocabulary>,
    /// A function in a new calling context counts as coverage.
    counts_contexts: bool,
    pub(super) lineage: Lineage,
    /// A harness has rejected the input of the last run. It may lead to others, and so is kept apart from the queue.
    pub(super) is_rejected: bool,
    /// The number of inputs that this worker has kept.
    pub(super) finds: u64,
}

impl<'s> Keeper<'s> {
    pub(super) fn new(
        queue: Queue<'s>,
        vocabulary: &'s Lock<Vocabulary>,
        counts_contexts: bool,
    ) -> Keeper<'s> {
        let lineage = Lineage { source: Source::Mutant(0, ""), original: None, aims: None, aim: None };
        Keeper { queue, vocabulary, counts_contexts, lineage, is_rejected: false, finds: 0 }
    }

    /// The number of the entry that those inputs are, or descend from.
    pub(super) fn parent(&self) -> usize {
        if let Source::Mutant(parent, _) | Source::Queue(parent, _) = self.lineage.source {
            parent
        } else {
            0
        }
    }

    /// `input` as a parent for mutants, which are then named as those of its own parent.
    pub(super) fn unkept(&self, input: &[u8], cost: Cost) -> Parent {
        let aims = origin::with_aim(self.lineage.aim, self.lineage.aims.clone());
        Parent { number: self.parent(), input: input.into(), cost, aims }
    }

    pub(super) fn has(&self, input: &[u8]) -> bool {
        let hash = corpus::hash(&self.queue.options.layout().canonical(input));
        self.queue.corpus.lock().contains(hash)
    }

    /// Those of `hits` that count as coverage.
    fn counted(&self, mut hits: Vec<(usize, u8)>) -> Vec<(usize, u8)> {
        hits.retain(|&(index, _)| index >= CONTEXT_BYTES || self.counts_contexts);
        hits
    }

    /// The features of a finished run that has these `hits`.
    pub(super) fn features(&self, hits: Vec<(usize, u8)>) -> Vec<Feature> {
        Feature::of_hits(&self.counted(hits))
    }

    /// Adds what a finished run has covered that is `new` to its worker, and gives how new that is to the campaign.
    pub(super) fn cover(&self, new: Vec<(usize, u8)>) -> Novelty {
        let new = self.counted(new);
        if new.is_empty() {
            return Novelty::None;
        }
        let mut corpus = self.queue.corpus.lock();
        new.into_iter().map(|(index, bits)| corpus.cover(index, bits)).fold(Novelty::None, Ord::max)
    }

    /// How new the `edges` of a crashing run are. The code before a crash may be reached in no other way yet.
    pub(super) fn novelty_of_crash(&self, edges: &[usize]) -> Novelty {
        let corpus = self.queue.corpus.lock();
        if edges.iter().any(|&edge| corpus.lacks_edge(edge)) { Novelty::Edge } else { Novelty::None }
    }

    /// Stores an input in the queue and adds it to the corpus, unless that has it. Gives its id if it is new.
    pub(super) fn keep(&mut self, kept: Kept<'_>) -> Result<Option<EntryId>> {
        let (Kept { input, reason, news, hits, cost, health }, Lineage { source, original, aims, aim }) =
            (kept, &self.lineage);
        let layout = self.queue.options.layout();
        let input = &*layout.canonical(input);
        let (hash, aim, has_new_edge) =
            (corpus::hash(input), aim.or(news.guard), news.novelty == Novelty::Edge);
        if !self.queue.corpus.lock().claim(hash) {
            return Ok(None);
        }
        let is_set_aside = self.is_rejected && matches!(source, Source::Mutant(..));
        let (number, path) = match source {
            Source::Queue(number, path) => (*number, path.clone()),
            _ if is_set_aside => {
                (self.parent(), self.queue.instance.lock().set_aside(&layout.split(input), hash)?)
            }
            source => self.queue.store(input, &source.name(aim, has_new_edge))?,
        };
        let original =
            original.as_ref().map(|it| layout.bytes(it)).filter(|it| has_new_edge && text::is_text(it));
        if let Some(phrase) = original.and_then(|original| text::phrase(original, layout.bytes(input))) {
            self.vocabulary.lock().phrases.add(phrase);
        }
        let mut features = self.features(hits);
        // What a crash covers does not count as seen.
        features.retain(|feature| health != Health::Crashes || feature.is_edge());
        let (aims, is_seed) = (origin::with_aim(aim, aims.clone()), source.is_seed());
        if is_seed && self.queue.options.role_of(input).is_some() {
            features.push(Feature::Outcome(hash as u32));
        }
        self.finds += 1;
        Ok(Some(self.queue.add(Addition {
            number,
            path,
            input,
            hash,
            cost,
            health,
            aims,
            reason,
            features,
            has_new_edge,
            is_seed,
            is_set_aside,
        })))
    }
}
