//! The corpus together with its record on the disk.

use std::path::PathBuf;

use anyhow::Result;
use brink_campaign::{Input, Instance, Sample};

use crate::control::Control;
use crate::corpus::{Addition, Corpus, Entry, EntryId, Kept};
use crate::events::{Event, Notifier};
use crate::locks::Lock;
use crate::options::Options;

/// Reads and adds entries. No lock is held while a file is read, and only the folder's while one is written.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'s> {
    pub(crate) corpus: &'s Lock<Corpus>,
    pub(crate) instance: &'s Lock<Instance>,
    pub(crate) control: &'s Control<'s>,
    pub(crate) notifier: &'s Notifier<'s>,
    pub(crate) options: &'s Options,
}

impl Queue<'_> {
    /// The entry `id` with its input.
    pub(crate) fn get(&self, id: EntryId) -> Entry {
        let kept = self.corpus.lock().get(id);
        self.load(kept)
    }

    /// The entry with its input. One whose file has been taken away is empty.
    pub(crate) fn load(&self, Kept { mut entry, unread }: Kept) -> Entry {
        if let Some(path) = unread {
            entry.parent.input = self.options.join(&Input::read(&path).unwrap_or_default()).into();
            self.corpus.lock().offer_input(entry.id, &entry.input);
        }
        entry
    }

    /// Writes `input` to the queue's folder, and gives its number and path. `name` follows the number.
    pub(crate) fn store(&self, input: &[u8], name: &str) -> Result<(usize, PathBuf)> {
        let input = self.options.layout().split(input);
        self.instance.lock().enqueue(&input, name)
    }

    /// Adds a stored input to the corpus, and tells the user if it has a new edge.
    pub(crate) fn add(&self, addition: Addition<'_>) -> EntryId {
        let (has_new_edge, mut corpus) = (addition.has_new_edge, self.corpus.lock());
        let (id, (seconds, execs)) = (corpus.add(addition), self.control.elapsed());
        let sample = Sample { seconds, execs, edges: corpus.edges(), corpus: corpus.len() as u64 };
        drop(corpus);
        if has_new_edge {
            self.notifier.tell(Event::Covered(sample));
        }
        id
    }
}
