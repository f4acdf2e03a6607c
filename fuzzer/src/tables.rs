//! The program's tables of words. The words that one site compares the input with, in one context, form a table.
//! A chain of comparisons with one word each makes tables of one word, whose host has the word that ends the chain.

use std::collections::VecDeque;

use brink_executor::SiteId;
use brink_protocol::Word;
use brink_protocol::shared::Execution;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::EntryId;
use crate::text;
use crate::tuning::MOST_LEARNT;

/// A word to try in the place of another of its table.
#[derive(Debug, PartialEq)]
pub(crate) struct Swap {
    /// The first entry in which the program has found a word of the table. That is a seed, if any seed has one.
    pub(crate) host: EntryId,
    pub(crate) old: Word,
    pub(crate) new: Word,
}

#[derive(Default)]
struct Table {
    host: Option<(EntryId, Word)>,
    /// The words that wait for a host.
    homeless: Vec<Word>,
}

#[derive(Default)]
pub(crate) struct Tables {
    tables: FxHashMap<(SiteId, u32), Table>,
    /// Each word's site and hash. A word is tried in one context only.
    known: FxHashSet<(SiteId, u32)>,
    waiting: VecDeque<Swap>,
}

impl Tables {
    /// Takes in the `words` of the trace of `entry`.
    pub(crate) fn note(&mut self, entry: EntryId, words: &[(Execution, Word)]) {
        let mut next_match = FxHashMap::default();
        for &(at, word) in words.iter().rev().filter(|(_, word)| text::is_text(word.text())) {
            if word.is_matched {
                next_match.insert(at.context, (entry, word));
            }
            let is_new = self.known.len() < MOST_LEARNT && self.known.insert((at.site, word.hash()));
            let table = match self.tables.get_mut(&(at.site, at.context)) {
                Some(table) => table,
                None if is_new => self.tables.entry((at.site, at.context)).or_default(),
                None => continue,
            };
            if is_new {
                table.homeless.push(word);
            }
            table.host = table.host.or(next_match.get(&at.context).copied());
            if let Some((host, old)) = table.host {
                let others = table.homeless.drain(..).filter(|new| new.text() != old.text());
                self.waiting.extend(others.map(|new| Swap { host, old, new }));
            }
        }
    }

    pub(crate) fn next(&mut self) -> Option<Swap> {
        self.waiting.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_is_tried_once_in_the_first_entry_that_has_one_of_its_table() {
        let word = |text: &str, is_matched| {
            let mut word = Word::new(text.bytes());
            word.is_matched = is_matched;
            word
        };
        let (mut tables, at) = (Tables::default(), |context| Execution { site: 1, context, occurrence: 0 });
        tables.note(
            0,
            &[(at(1), word("weeks", false)), (at(1), word("days", true)), (at(2), word("date", false))],
        );
        tables.note(7, &[(at(1), word("weeks", true)), (at(1), word("years", false))]);
        let swap = |new| Swap { host: 0, old: word("days", true), new: word(new, false) };
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| tables.next())), ["weeks", "years"].map(swap));
    }
}
