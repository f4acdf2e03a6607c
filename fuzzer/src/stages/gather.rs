//! Moving the record of a word that the program recognises in one entry into the entry that has most such words.

use anyhow::Result;
use brink_executor::Trace;
use brink_protocol::Word;
use brink_scheduler::Activity;
use rustc_hash::FxHashSet;

use super::Stage;
use crate::corpus::{EntryId, Reason};
use crate::gathering::{self, Base, Gathering, Stray};
use crate::locks::Lock;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::text::{find_word, is_in_word, record_at, replaced, token_at};
use crate::tools::Tools;
use crate::tuning::LONGEST_GATHERING;

/// This many of the marks around a word are tried as what parts the records.
const MOST_DELIMITERS: usize = 4;

pub(crate) struct GatherStage<'s> {
    queue: Queue<'s>,
    gathering: &'s Lock<Gathering>,
}

impl<'s> GatherStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> GatherStage<'s> {
        GatherStage { queue: state.queue(), gathering: &state.gathering }
    }
}

/// Inputs that have the record around `word` in `donor` within `base`: before the record of its `neighbour`, or in the
/// place of the record that starts with the same token.
fn merges(base: &[u8], neighbour: &[u8], donor: &[u8], word: &[u8]) -> Vec<Vec<u8>> {
    let Some(at) = find_word(donor, word) else { return Vec::new() };
    let mut delimiters = Vec::new();
    let marks = donor[at + word.len()..].iter().take(64).chain(donor[..at].iter().rev().take(64));
    for &mark in b"\n".iter().chain(marks).filter(|&&byte| !is_in_word(byte)) {
        if delimiters.len() < MOST_DELIMITERS && !delimiters.contains(&mark) {
            delimiters.push(mark);
        }
    }
    let mut merges = Vec::new();
    for delimiter in delimiters {
        let record = &donor[record_at(donor, at, delimiter)];
        let start = record_at(base, find_word(base, neighbour).unwrap_or(0), delimiter).start;
        merges.push(replaced(base, start..start, &[record, &[delimiter]].concat()));
        if let Some(namesake) = find_word(base, &record[token_at(record, 0)]).filter(|_| !record.is_empty()) {
            merges.push(replaced(base, record_at(base, namesake, delimiter), record));
        }
    }
    merges
}

impl Stage for GatherStage<'_> {
    /// The word, the entry that it is to join, and what has come of that.
    type Task = (Stray, Base, Option<(EntryId, Vec<Word>)>);

    fn activity(&self) -> Activity {
        Activity::Join
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Self::Task> {
        let (stray, base) =
            tools.runner.meter.allows(Activity::Join).then(|| self.gathering.lock().next())??;
        Some((stray, base, None))
    }

    fn step(&mut self, tools: &mut Tools<'_>, (stray, base, grown): &mut Self::Task) -> Result<()> {
        let [entry, donor] = [base.entry, stray.donor].map(|id| self.queue.get(id));
        tools.runner.begin(Mutants { fuel_boosts: 1, ..Mutants::of(&entry, "gather") });
        let Some(features) = tools.runner.coverage_of(&entry.input)? else { return Ok(()) };
        let edges = FxHashSet::from_iter(features.into_iter().filter(|feature| feature.is_edge()));
        let neighbour = base.words.last().map_or(&[][..], Word::text);
        let (layout, longest) =
            (self.queue.options.layout(), self.queue.options.max_len.min(LONGEST_GATHERING));
        let all =
            merges(layout.bytes(&entry.input), neighbour, layout.bytes(&donor.input), stray.word.text());
        for bytes in all.into_iter().filter(|bytes| bytes.len() <= longest) {
            let input = [layout.head(&entry.input), &bytes].concat();
            // An input that has lost an edge has been refused somewhere.
            let features = tools.runner.coverage_of(&input)?.unwrap_or_default();
            let is_accepted =
                features.iter().filter(|feature| edges.contains(feature)).count() == edges.len();
            let Some(taint) = tools.taint.as_mut().filter(|_| is_accepted) else { continue };
            let words = gathering::matched(&Trace::record(&mut taint.twin, &input)?);
            tools.count_twin_runs(entry.cost.fuel);
            if words.len() > base.words.len() {
                let id = tools.runner.adopt(&input, Reason::Join)?;
                *grown = id
                    .or_else(|| self.queue.corpus.lock().find(crate::corpus::hash(&input)))
                    .zip(Some(words));
                break;
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        _: &mut Tools<'_>,
        (stray, base, grown): Self::Task,
        _: crate::meter::Work,
    ) -> Result<()> {
        self.gathering.lock().finish(stray, &base, grown);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_joins_the_others_or_replaces_its_namesake() {
        let has = |donor: &str, word: &str, wanted: &str| {
            merges(b"unit=inch;zoom=2\n", b"zoom", donor.as_bytes(), word.as_bytes()).contains(&wanted.into())
        };
        assert!(has("unit=inch;GAMMA=7\n", "gamma", "unit=inch;GAMMA=7;zoom=2\n"));
        assert!(has("unit=pica;copies=1\n", "pica", "unit=pica;zoom=2\n"));
    }
}
