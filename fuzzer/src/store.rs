//! The finding store, which alone moves a finding along.
//!
//! ```text
//! candidate ──replays alone──► confirmed ──► examined ──a new build proves it──► gone
//!     └────does not──► flaky ──────┘ on a later input
//! ```
//!
//! A [dormant](Finding::is_dormant) error is held and examined like a finding, but reaches the disk only once it wakes.
//!
//! Memory holds the working state, and the disk is the record. A change is written after the lock has been released, so
//! that no worker waits for another's `fsync`. Nobody is told of a finding before it is on the disk.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use brink_campaign::{Finding, FindingId, Findings, Flow, Input, PlaceId, Sink};
use brink_executor::Program;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::locks::{self, Lock};
use crate::tuning::{MOST_WAITING_BYTES, MOST_WAITING_WITNESSES};

/// An input on which a finding's error occurs.
#[derive(Clone)]
pub(crate) struct Witness {
    pub(crate) id: FindingId,
    pub(crate) input: Arc<[u8]>,
    /// The number of the entry that the input is, or descends from.
    pub(crate) parent: usize,
    /// A run on the input may be cut short after this much fuel.
    pub(crate) fuel: u64,
    /// Which pursuit in a row the witness is to start, or 0 for none.
    pub(crate) depth: u32,
}

struct Held {
    finding: Finding,
    /// How many further witnesses have been offered, or `None` once no other could tell more.
    offers: Option<u32>,
}

/// Which witnesses wait to be examined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Witnesses {
    /// The input of each new finding.
    Own,
    /// Other inputs on which findings occur.
    Further,
}

/// A change that is still to be made on the disk.
enum Write {
    Store(Finding, Input),
    Update(Finding),
    Rename(Box<[Finding; 2]>),
    Remove(Finding),
}

/// The store as the workers share it.
pub(crate) struct SharedStore {
    store: Lock<Store>,
    /// Its holder makes the writes, in order.
    disk: Mutex<Findings>,
    backlog: Arc<[AtomicUsize; 2]>,
}

impl SharedStore {
    /// Takes up what is on the disk. What cannot be read is noted in `damage`.
    pub(crate) fn open(disk: Findings, damage: &mut Vec<String>) -> Result<SharedStore> {
        let store = Store::new(disk.read(damage)?);
        Ok(SharedStore { backlog: store.backlog.clone(), store: Lock::new(store), disk: Mutex::new(disk) })
    }

    /// The store, for all that leaves the disk as it is.
    pub(crate) fn lock(&self) -> locks::Held<'_, Store> {
        self.store.lock()
    }

    pub(crate) fn seconds_held(&self) -> f64 {
        self.store.seconds_held()
    }

    /// Has `change` work on the store, and returns once the disk has its changes.
    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut Store) -> R) -> Result<R> {
        let mut store = self.lock();
        let (result, has_writes) = (change(&mut store), !store.writes.is_empty());
        drop(store);
        if has_writes {
            let (disk, next) = (self.disk.lock(), || self.lock().writes.pop_front());
            while let Some(write) = next() {
                let written = match &write {
                    Write::Store(finding, input) => disk.store(finding, input),
                    Write::Update(finding) => disk.update(finding),
                    Write::Rename(both) => disk.rename(&both[0], &both[1]),
                    Write::Remove(finding) => disk.remove(finding),
                };
                // The write may be another worker's, which must then fail too.
                written.inspect_err(|_| self.lock().writes.push_front(write))?;
            }
        }
        Ok(result)
    }

    pub(crate) fn input_of(&self, finding: &Finding) -> Result<Input> {
        Input::read(&self.disk.lock().input_of(finding))
    }

    /// Makes `input` that of the stored `finding`, if it has another.
    pub(crate) fn give_input(&self, finding: &Finding, input: &Input) -> Result<()> {
        if self.input_of(finding).is_ok_and(|own| own == *input) {
            return Ok(());
        }
        self.change(|store| store.writes.push_back(Write::Store(finding.clone(), input.clone())))
    }

    /// How many of these `witnesses` wait to be examined. This takes no lock.
    pub(crate) fn backlog(&self, witnesses: Witnesses) -> usize {
        self.backlog[witnesses as usize].load(Relaxed)
    }
}

pub(crate) struct Store {
    writes: VecDeque<Write>,
    /// The lengths of the two queues of witnesses.
    backlog: Arc<[AtomicUsize; 2]>,
    /// The confirmed findings, gone ones too.
    held: FxHashMap<FindingId, Held>,
    /// Those of them that are not on the disk, because they have been dormant so far.
    dormant: FxHashSet<FindingId>,
    flaky: FxHashMap<FindingId, Finding>,
    /// The findings whose counts or predecessors on the disk are behind.
    unsaved: FxHashSet<FindingId>,
    /// The inputs of the findings that wait to be examined.
    own_witnesses: VecDeque<Witness>,
    /// Other inputs on which findings occur.
    further_witnesses: VecDeque<Witness>,
}

/// What stands for the code of `program` that holds `finding` and its sinks.
fn code_of(finding: &Finding, program: &Program) -> u32 {
    let sinks = finding.flow.iter().flat_map(|flow| &flow.sinks).map(|sink| &sink.place);
    program.build_of(&Vec::from_iter(sinks.chain([&finding.place]).map(|place| &*place.path))) as u32
}

impl Store {
    fn new(stored: Vec<Finding>) -> Store {
        let (flaky, held): (Vec<_>, Vec<_>) = stored.into_iter().partition(|it| it.flaky.is_some());
        Store {
            writes: VecDeque::new(),
            backlog: Arc::default(),
            held: held.into_iter().map(|finding| (finding.id(), Held { finding, offers: Some(0) })).collect(),
            flaky: flaky.into_iter().map(|finding| (finding.id(), finding)).collect(),
            dormant: FxHashSet::default(),
            unsaved: FxHashSet::default(),
            own_witnesses: VecDeque::new(),
            further_witnesses: VecDeque::new(),
        }
    }

    fn write(&mut self, write: Write) {
        if !matches!(&write, Write::Store(it, _) | Write::Update(it) if self.is_dormant(it.id())) {
            self.writes.push_back(write);
        }
    }

    /// Whether the error `id` is held, and has been dormant so far.
    pub(crate) fn is_dormant(&self, id: FindingId) -> bool {
        self.dormant.contains(&id)
    }

    fn stored(&self) -> impl Iterator<Item = &Finding> {
        self.held.iter().filter(|(id, _)| !self.is_dormant(**id)).map(|(_, held)| &held.finding)
    }

    /// The confirmed findings that are not gone.
    pub(crate) fn current(&self) -> impl Iterator<Item = &Finding> {
        self.stored().filter(|finding| !finding.gone)
    }

    /// The errors that no replay has confirmed, on this build.
    pub(crate) fn flaky(&self) -> impl Iterator<Item = &Finding> {
        self.flaky.values().filter(|finding| !finding.gone)
    }

    /// Every finding of any state, in the order of their ids.
    pub(crate) fn all(&self) -> Vec<Finding> {
        let mut all = Vec::from_iter(self.stored().chain(self.flaky.values()).cloned());
        all.sort_by_cached_key(Finding::id);
        all
    }

    /// The finding with this id, if it is confirmed and not gone.
    pub(crate) fn get(&self, id: FindingId) -> Option<&Finding> {
        self.held.get(&id).map(|held| &held.finding).filter(|finding| !finding.gone)
    }

    fn hold(&mut self, finding: Finding) {
        self.held.insert(finding.id(), Held { finding, offers: Some(0) });
    }

    /// Whether `finding` is new, or has a much smaller input than the recipe that it is known by.
    pub(crate) fn wants(&self, finding: &Finding) -> bool {
        self.get(finding.id()).is_none_or(|known| finding.grown_to().map(|size| 2 * size) < known.grown_to())
    }

    /// Stores a finding that a replay of `input` has shown, if it [`wants`](Self::wants) that. Gives whether it has.
    pub(crate) fn confirm(&mut self, finding: &Finding, input: &Input) -> bool {
        if !self.wants(finding) {
            return false;
        }
        if finding.is_dormant() && !self.held.contains_key(&finding.id()) {
            self.dormant.insert(finding.id());
        }
        self.write(Write::Store(finding.clone(), input.clone()));
        self.hold(finding.clone());
        // A flaky crash of a whole program is stored without the callers that would give it the same id.
        let is_same = |flaky: &Finding| {
            flaky.id() == finding.id() || flaky.stack.len() == 1 && flaky.is_beside(finding)
        };
        for (_, flaky) in Vec::from_iter(self.flaky.extract_if(|_, flaky| is_same(flaky))) {
            self.write(Write::Remove(flaky));
        }
        true
    }

    /// Stores or counts a flaky `finding`, unless it is confirmed. Gives whether it is new.
    pub(crate) fn note_flaky(&mut self, finding: &Finding, input: &Input) -> bool {
        let id = finding.id();
        if finding.is_dormant() || self.get(id).is_some() || self.count_flaky(id) {
            return false;
        }
        self.write(Write::Store(finding.clone(), input.clone()));
        self.flaky.insert(id, finding.clone());
        true
    }

    /// Counts another sighting of a flaky error. Gives whether there is one with this id.
    pub(crate) fn count_flaky(&mut self, id: FindingId) -> bool {
        let known =
            self.flaky.get_mut(&id).filter(|known| !known.gone).and_then(|known| known.flaky.as_mut());
        known.map(|flaky| (flaky.count += 1, self.unsaved.insert(id))).is_some()
    }

    /// Notes a run in which just the errors at the places `earlier` come before the finding `id`.
    pub(crate) fn note_predecessors(&mut self, id: FindingId, earlier: &BTreeSet<PlaceId>) {
        if self.held.get_mut(&id).is_some_and(|held| held.finding.note_predecessors(earlier)) {
            self.unsaved.insert(id);
        }
    }

    /// Writes the counts of flaky errors, and the predecessors of findings.
    pub(crate) fn save_counts(&mut self) {
        for id in std::mem::take(&mut self.unsaved) {
            if let Some(finding) = self.flaky.get(&id).or(self.held.get(&id).map(|held| &held.finding)) {
                self.write(Write::Update(finding.clone()));
            }
        }
    }

    /// Notes that `finding` is gone from the current build. Of a flaky one, that is assumed until it is seen again.
    pub(crate) fn retire(&mut self, finding: &Finding) {
        let finding = Finding { gone: true, not_shown: None, ..finding.clone() };
        self.write(Write::Update(finding.clone()));
        match finding.flaky {
            Some(_) => drop(self.flaky.insert(finding.id(), finding)),
            None => self.hold(finding),
        }
    }

    /// Notes why the current build neither shows `finding` nor proves that it is gone.
    pub(crate) fn keep(&mut self, finding: &Finding, cause: String) -> Finding {
        let finding = Finding { not_shown: Some(cause), ..finding.clone() };
        self.write(Write::Update(finding.clone()));
        self.hold(finding.clone());
        finding
    }

    /// Has `new` take the place and the files of `old`. If its id is another, that must be free.
    pub(crate) fn replace(&mut self, old: &Finding, new: Finding) {
        if new.id() == old.id() {
            self.write(Write::Update(new.clone()));
        } else {
            self.write(Write::Rename([old.clone(), new.clone()].into()));
            self.held.remove(&old.id());
        }
        self.hold(new);
    }

    /// Frees `id` for a finding whose line has moved to its place. Gives the new discriminator of the one that had it.
    pub(crate) fn vacate(&mut self, id: FindingId) -> Option<u32> {
        let old = &self.held.get(&id)?.finding;
        let (old, mut aside) = (old.clone(), old.clone());
        // The operations of a macro are numbered from 0, so these ids are no guard's.
        aside.discriminator = u32::MAX;
        while self.held.contains_key(&aside.id()) {
            aside.discriminator -= 1;
        }
        let discriminator = aside.discriminator;
        self.replace(&old, aside);
        Some(discriminator)
    }

    /// Takes in what the examination of `input` has shown. Older evidence stands, unless the code that it is about
    /// has changed in `program`, and the finding's own input no longer bears it out.
    pub(crate) fn revise(&mut self, mut fresh: Finding, input: &Input, is_own: bool, program: &Program) {
        let Some(Held { finding: old, .. }) = self.held.get_mut(&fresh.id()) else { return };
        let (mut revised, mut leads) = (old.clone(), true);
        // The file may have been edited since the program was built, so the text that was read first stands.
        fresh.source = old.source.clone().or(fresh.source);
        if is_own {
            (fresh.found_at_seconds, fresh.found_at_execs) = (old.found_at_seconds, old.found_at_execs);
            fresh.on_seed = old.on_seed;
            (fresh.context, fresh.fingerprint) = (revised.context, revised.fingerprint);
            revised.preceded_by.inspect(|earlier| _ = fresh.note_predecessors(earlier));
            let severity = fresh.flow.as_ref().map(Flow::severity);
            let stands = |flow: &Flow| {
                flow.witnesses > 0
                    && (flow.code == code_of(old, program) || severity >= Some(flow.severity()))
            };
            if let Some(earlier) = revised.flow.filter(stands) {
                match &mut fresh.flow {
                    Some(flow) => flow.absorb(earlier, false),
                    none => *none = Some(Flow { stale: false, ..earlier }),
                }
                fresh.crashes_later |= old.crashes_later;
            }
            revised = fresh;
        } else {
            leads = revised.absorb(fresh, false);
        }
        let code = code_of(&revised, program);
        revised.flow.iter_mut().for_each(|flow| flow.code = code);
        // A witness that only adds to the count is not worth a write.
        let told = |it: &Finding| {
            (
                (it.crashes_later, it.preceded_by.as_ref().map(BTreeSet::len)),
                it.flow.as_ref().map(|flow| (flow.sinks.len(), flow.cut_short, flow.witnesses.min(4))),
            )
        };
        let is_news = told(&revised) != told(old);
        *old = revised.clone();
        let wakes = !revised.is_dormant() && self.dormant.remove(&revised.id());
        if leads || wakes {
            self.write(Write::Store(revised, input.clone()));
        } else if is_news {
            self.write(Write::Update(revised));
        }
    }

    /// Notes what the result of a finding's operation is used for when it is right.
    pub(crate) fn note_ordinary_use(&mut self, id: FindingId, sink: Sink) {
        let Some(Held { finding, .. }) = self.held.get_mut(&id) else { return };
        if let Some(flow) = &mut finding.flow {
            flow.ordinary_use = Some(sink);
        }
        let finding = finding.clone();
        self.write(Write::Update(finding));
    }

    /// Has a finding's own input examined.
    pub(crate) fn examine(&mut self, witness: Witness) {
        self.own_witnesses.push_back(witness);
        self.count_backlog();
    }

    /// Has an input examined and pursued, before other further witnesses.
    pub(crate) fn pursue(&mut self, witness: Witness) {
        self.further_witnesses.push_front(witness);
        self.count_backlog();
    }

    /// Has an input examined as a further witness: each of the first few, and then ever fewer.
    pub(crate) fn offer(&mut self, witness: Witness) {
        let has_room = self.further_witnesses.len()
            < MOST_WAITING_WITNESSES.min(MOST_WAITING_BYTES / witness.input.len().max(1));
        if let Some(count) =
            self.held.get_mut(&witness.id).filter(|_| has_room).and_then(|held| held.offers.as_mut())
        {
            *count += 1;
            self.further_witnesses.extend((*count >> count.trailing_zeros() <= 3).then_some(witness));
            self.count_backlog();
        }
    }

    /// Notes that no other witness could tell more of a finding.
    pub(crate) fn settle(&mut self, id: FindingId) {
        self.held.get_mut(&id).map(|held| held.offers.take());
        self.further_witnesses.retain(|witness| witness.id != id);
        self.count_backlog();
    }

    /// The next of these `witnesses`.
    pub(crate) fn next_witness(&mut self, witnesses: Witnesses) -> Option<Witness> {
        let next = match witnesses {
            Witnesses::Own => self.own_witnesses.pop_front(),
            Witnesses::Further => self.further_witnesses.pop_front(),
        };
        self.count_backlog();
        next
    }

    fn count_backlog(&self) {
        let lens = [self.own_witnesses.len(), self.further_witnesses.len()];
        self.backlog.iter().zip(lens).for_each(|(count, len)| count.store(len, Relaxed));
    }
}
