//! The findings that one of a project's targets has examined to the end. The targets for calls in tests do not confirm
//! them again. A program's own target does, since each program's witness is of use to its users.

use brink_campaign::{Feed, FindingId};
use rustc_hash::FxHashMap;

use crate::locks::Lock;

/// Each such finding, with the best [standing](Feed::standing) of a target that has it.
#[derive(Default)]
pub struct Settled(Lock<FxHashMap<FindingId, u8>>);

impl Settled {
    /// Notes that a target with this `feed` has the finding `id`, and that no other witness would tell more.
    pub(crate) fn add(&self, id: FindingId, feed: Feed) {
        let mut all = self.0.lock();
        let standing = all.entry(id).or_default();
        *standing = feed.standing().max(*standing);
    }

    /// Whether a target with this `feed` has nothing to add to the finding `id`.
    pub(crate) fn has(&self, id: FindingId, feed: Feed) -> bool {
        feed.calls && self.0.lock().get(&id).is_some_and(|&standing| standing >= feed.standing())
    }
}
