//! For each guard that has not fired, the input that has come nearest: a signed sum's highest peak, or a float operation's
//! closest miss. Such inputs are replaced too often to be stored in the queue.

use std::sync::Arc;

use brink_executor::{GuardId, SiteId};
use brink_protocol::Kind;
use brink_scheduler::{Level, Sampler};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::corpus::{Cost, Parent};
use crate::origin::{self, Aims};
use crate::tuning::MOST_LEAD_BYTES;

/// How near an input has come to firing a guard.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Merit {
    /// More is nearer.
    pub(crate) score: u32,
    pub(crate) worth: f32,
}

#[derive(Clone)]
pub(crate) struct Lead {
    pub(crate) parent: Parent,
    merit: Merit,
    /// The work that havoc has spent on it since it last came nearer.
    pub(crate) work: u64,
    /// The score at which an input for this guard last joined the corpus, or else the first.
    promoted_at: u32,
}

#[derive(Default)]
pub(crate) struct Leads {
    leads: FxHashMap<GuardId, Lead>,
    sampler: Sampler<GuardId>,
    /// How many leads have each input, by its address.
    users: FxHashMap<usize, u32>,
    /// The lengths of those inputs.
    bytes: usize,
}

fn address(input: &Arc<[u8]>) -> usize {
    Arc::as_ptr(input).addr()
}

impl Leads {
    fn put(&mut self, guard: GuardId, lead: Lead) {
        self.remove(guard);
        let users = self.users.entry(address(&lead.parent.input)).or_insert(0);
        self.bytes += if *users == 0 { lead.parent.input.len() } else { 0 };
        *users += 1;
        self.leads.insert(guard, lead);
        self.place(guard);
    }

    fn remove(&mut self, guard: GuardId) {
        let Some(Lead { parent, .. }) = self.leads.remove(&guard) else { return };
        self.sampler.remove(guard);
        let users = self.users.entry(address(&parent.input)).and_modify(|users| *users -= 1).or_insert(0);
        if *users == 0 {
            self.users.remove(&address(&parent.input));
            self.bytes -= parent.input.len();
        }
    }

    fn place(&mut self, guard: GuardId) {
        let Lead { parent, merit, work, .. } = &self.leads[&guard];
        self.sampler.set(guard, Level::after(*work, parent.cost.of_turn(), merit.worth));
    }

    /// Keeps `parent` if no input has come as near to `guard`. Once memory is short, the leads that deserve least work
    /// make room.
    pub(crate) fn offer(&mut self, guard: GuardId, merit: Merit, parent: &Parent) {
        let known = self.leads.get(&guard);
        if known.is_some_and(|lead| lead.merit.score >= merit.score) {
            return;
        }
        let promoted_at = known.map_or(merit.score, |lead| lead.promoted_at);
        self.put(guard, Lead { parent: parent.clone(), merit, work: 0, promoted_at });
        while let Some((_, last)) = self.sampler.last().filter(|_| self.bytes > MOST_LEAD_BYTES) {
            self.remove(last);
        }
    }

    /// The lead whose turn it is, among those whose guards are `open`. It is taken only if it `deserves` a turn at its
    /// level, and then counts as having had one until it is [charged](Self::charge).
    pub(crate) fn choose(
        &mut self,
        is_open: impl Fn(GuardId) -> bool,
        deserves: impl FnOnce(&Lead, Level) -> bool,
    ) -> Option<(GuardId, Parent)> {
        let (level, guard) = loop {
            match self.sampler.first()? {
                (_, guard) if !is_open(guard) => self.remove(guard),
                first => break first,
            }
        };
        let lead = self.leads.get_mut(&guard).filter(|lead| deserves(lead, level))?;
        lead.work += lead.parent.cost.of_turn();
        let parent = lead.parent.clone();
        self.place(guard);
        Some((guard, parent))
    }

    /// Records that a turn on `parent` has taken `work`, unless that has been bettered meanwhile.
    pub(crate) fn charge(&mut self, guard: GuardId, parent: &Parent, work: u64) {
        if let Some(lead) =
            self.leads.get_mut(&guard).filter(|it| Arc::ptr_eq(&it.parent.input, &parent.input))
        {
            lead.work = lead.work.saturating_sub(parent.cost.of_turn()) + work;
            self.place(guard);
        }
    }

    /// Whether the score of `guard` has risen by `step` since this last held.
    pub(crate) fn has_risen_by(&mut self, guard: GuardId, step: u32) -> bool {
        let risen = self.leads.get_mut(&guard).filter(|lead| lead.merit.score - lead.promoted_at >= step);
        risen.map(|lead| lead.promoted_at = lead.merit.score).is_some()
    }

    pub(crate) fn save(&self) -> SavedLeads {
        let (mut saved, mut numbers) = (SavedLeads::default(), FxHashMap::default());
        for (&GuardId { site, kind }, Lead { parent, merit, work, .. }) in &self.leads {
            let number = *numbers.entry(address(&parent.input)).or_insert_with(|| {
                let aims = origin::aims(&parent.aims).collect();
                saved.parents.push((parent.number, parent.input.clone(), parent.cost, aims));
                saved.parents.len() - 1
            });
            saved.leads.push((site, kind, *merit, *work, number));
        }
        saved
    }

    pub(crate) fn restore(&mut self, saved: SavedLeads) {
        let parents = Vec::from_iter(saved.parents.into_iter().map(|(number, input, cost, aims)| {
            let aims =
                aims.into_iter().rfold(Aims::None, |earlier, aim| origin::with_aim(Some(aim), earlier));
            Parent { number, input, cost, aims }
        }));
        for (site, kind, merit, work, number) in saved.leads {
            let lead = Lead { parent: parents[number].clone(), merit, work, promoted_at: merit.score };
            self.put(GuardId { site, kind }, lead);
        }
    }
}

/// A [`Parent`]'s number, input, cost and aims.
type SavedParent = (usize, Arc<[u8]>, Cost, Vec<u32>);

/// The leads as the index stores them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SavedLeads {
    parents: Vec<SavedParent>,
    /// Each has its guard, its merit, its work and the index of its parent.
    leads: Vec<(SiteId, Kind, Merit, u64, usize)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(site: u32) -> GuardId {
        GuardId { site, kind: Kind::SignedOverflow }
    }

    fn offer(leads: &mut Leads, site: u32, score: u32, input: impl Into<Arc<[u8]>>) {
        let parent = Parent { number: 0, input: input.into(), cost: Cost::default(), aims: None };
        leads.offer(guard(site), Merit { score, worth: 1.0 }, &parent);
    }

    fn next(leads: &mut Leads, is_open: impl Fn(GuardId) -> bool) -> Option<(GuardId, Parent)> {
        leads.choose(is_open, |_, _| true)
    }

    #[test]
    fn a_guard_keeps_its_nearest_input_across_a_start_and_until_it_fires() {
        let mut earlier = Leads::default();
        for (site, score, input) in
            [(1, 5000, "low"), (2, 5000, "other"), (1, 9000, "high"), (1, 7000, "late")]
        {
            offer(&mut earlier, site, score, input.as_bytes());
        }
        let mut leads = Leads::default();
        leads.restore(postcard::from_bytes(&postcard::to_allocvec(&earlier.save()).unwrap()).unwrap());
        assert_eq!(*next(&mut leads, |it| it.site == 1).unwrap().1.input, *b"high");
        assert!(next(&mut leads, |_| false).is_none() && leads.bytes == 0 && leads.users.is_empty());
    }

    #[test]
    fn work_is_charged_to_the_input_that_had_it() {
        let mut leads = Leads::default();
        [1, 2].into_iter().for_each(|site| offer(&mut leads, site, 1, *b"first"));
        let (first, parent) = next(&mut leads, |_| true).unwrap();
        leads.charge(first, &parent, 1000);
        assert_eq!(next(&mut leads, |_| true).unwrap().0, guard(2));
        offer(&mut leads, 1, 2, *b"nearer");
        leads.charge(first, &parent, 1000);
        assert_eq!(next(&mut leads, |_| true).unwrap().0, first);
        assert_eq!([(); 2].map(|()| leads.has_risen_by(first, 1)), [true, false]);
    }

    #[test]
    fn a_full_table_admits_a_new_lead_in_place_of_a_stale_one() {
        let (mut leads, shared) = (Leads::default(), Arc::<[u8]>::from(vec![0; MOST_LEAD_BYTES - 1]));
        [1, 2].into_iter().for_each(|site| offer(&mut leads, site, 1, shared.clone()));
        for _ in 0..2 {
            let (guard, parent) = next(&mut leads, |_| true).unwrap();
            leads.charge(guard, &parent, 1000);
        }
        offer(&mut leads, 3, 1, *b"new");
        assert_eq!((next(&mut leads, |_| true).unwrap().0, leads.bytes), (guard(3), 3));
    }
}
