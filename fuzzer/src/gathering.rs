//! The words that the program has recognised in separate entries, and the one entry in which they are being gathered.
//! An input with several keywords seldom has an edge that each alone lacks, so coverage would never keep one.

use std::collections::VecDeque;

use brink_executor::Trace;
use brink_protocol::Word;
use rustc_hash::FxHashSet;

use crate::corpus::{Entry, EntryId};
use crate::text;
use crate::tuning::{GATHERING_TRIES, LONGEST_GATHERING, MOST_GATHERED_WORDS};

/// A word that the gathering lacks.
#[derive(Clone, Copy)]
pub(crate) struct Stray {
    pub(crate) word: Word,
    /// An entry in which the program recognises it.
    pub(crate) donor: EntryId,
    tries: u8,
}

/// The entry in which the program recognises most words.
#[derive(Clone)]
pub(crate) struct Base {
    pub(crate) entry: EntryId,
    pub(crate) words: Vec<Word>,
    /// It is a seed or has been gathered from one, and so is likely to be valid.
    is_rooted: bool,
}

#[derive(Default)]
pub(crate) struct Gathering {
    base: Option<Base>,
    known: FxHashSet<u32>,
    waiting: VecDeque<Stray>,
    /// The words that have failed to join the present base.
    failed: Vec<Stray>,
}

/// The distinct words that the program has recognised in the run of `trace`.
pub(crate) fn matched(trace: &Trace) -> Vec<Word> {
    let mut hashes = FxHashSet::default();
    let words = trace.words().iter().map(|&(_, word)| word);
    words.filter(|word| word.is_matched && text::is_text(word.text()) && hashes.insert(word.hash())).collect()
}

impl Gathering {
    /// Takes in the words of the `trace` of `entry`, whose file has these `bytes`.
    pub(crate) fn note(&mut self, entry: &Entry, bytes: &[u8], trace: &Trace) {
        let words = matched(trace);
        if words.is_empty() || !text::is_text(bytes) {
            return;
        }
        for &word in &words {
            if self.known.len() < MOST_GATHERED_WORDS && self.known.insert(word.hash()) {
                self.waiting.push_back(Stray { word, donor: entry.id, tries: 0 });
            }
        }
        if bytes.len() <= LONGEST_GATHERING {
            self.offer(Base { entry: entry.id, words, is_rooted: entry.is_seed });
        }
    }

    fn offer(&mut self, base: Base) {
        let rank = |base: &Base| (base.is_rooted, base.words.len());
        if Some(rank(&base)) > self.base.as_ref().map(rank) {
            self.base = Some(base);
        }
    }

    /// The next word to try, and the entry that it is to join. One that has failed waits for the base to grow.
    pub(crate) fn next(&mut self) -> Option<(Stray, Base)> {
        let base = self.base.as_ref()?;
        let stray =
            std::iter::from_fn(|| self.waiting.pop_front()).find(|it| !base.words.contains(&it.word))?;
        Some((stray, base.clone()))
    }

    /// Notes how an attempt to add `stray` to `base` has gone: it has made this entry with these words, or has failed.
    pub(crate) fn finish(&mut self, stray: Stray, base: &Base, grown: Option<(EntryId, Vec<Word>)>) {
        match grown {
            Some((entry, words)) => {
                self.offer(Base { entry, words, is_rooted: base.is_rooted });
                self.waiting.extend(self.failed.drain(..));
            }
            // Few words that fail are tried again after each growth. Many would take the square of their number in runs.
            None if stray.tries < GATHERING_TRIES => {
                self.failed.push(Stray { tries: stray.tries + u8::from(self.failed.len() > 16), ..stray });
            }
            None => {}
        }
    }
}
