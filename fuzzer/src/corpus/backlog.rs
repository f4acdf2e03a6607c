//! The entries that wait for a stage.

use std::collections::{BTreeSet, VecDeque};

use super::{EntryId, slowness};

#[derive(Default)]
pub(crate) struct Backlog {
    /// The entries that have no taint trace yet: the promising ones, and the others. Each set is in the order of
    /// [`slowness`] and then of age, since one slow trace takes the time of hundreds of others.
    untraced: [BTreeSet<(u32, EntryId)>; 2],
    /// The promising entries that have not been probed.
    pub(crate) unprobed: VecDeque<EntryId>,
    /// The entries that have no guard profile yet.
    pub(crate) unprofiled: VecDeque<EntryId>,
    /// The entries below this have been judged for their accuracy.
    pub(super) judged: EntryId,
}

impl Backlog {
    /// Has the entry `id`, whose runs take `time`, traced.
    pub(super) fn trace(&mut self, id: EntryId, time: u64, is_promising: bool) {
        self.untraced[usize::from(!is_promising)].insert((slowness(time), id));
    }

    /// The next entry to trace, and whether it is a promising one. Another is given only if `any` will do.
    pub(super) fn next_untraced(&mut self, any: bool) -> Option<(EntryId, bool)> {
        let [promising, others] = &mut self.untraced;
        match promising.pop_first() {
            Some((_, id)) => Some((id, true)),
            None if any => Some((others.pop_first()?.1, false)),
            None => None,
        }
    }
}
