//! Making findings of the errors of a run: dating them, storing them, and telling the user.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Finding, FindingId, Flaky, FlakyCause, Input, Instance, Place};
use brink_executor::{Excused, Fault, findings_of};
use brink_identity::Sources;

use crate::control::Control;
use crate::events::{Event, Notifier};
use crate::locks::Lock;
use crate::options::Options;
use crate::store::{SharedStore, Witness};

/// A run on which errors have been seen.
pub(crate) struct Sighting<'i> {
    pub(crate) input: &'i [u8],
    /// The number of the entry that the input is, or descends from.
    pub(crate) parent: usize,
    /// A run on the input may be cut short after this much fuel.
    pub(crate) fuel: u64,
    pub(crate) on_seed: bool,
    /// The run ends in a hang or a lack of memory that its settings ask for.
    pub(crate) asked_for: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Recorder<'s> {
    pub(crate) store: &'s SharedStore,
    pub(crate) instance: &'s Lock<Instance>,
    pub(crate) control: &'s Control<'s>,
    pub(crate) notifier: &'s Notifier<'s>,
    pub(crate) options: &'s Options,
    pub(crate) sources: &'s Lock<Sources>,
}

impl Recorder<'_> {
    /// Whether the finding `id` is confirmed, here or by another target of the project, and not gone. One that only a
    /// recipe has shown is still sought.
    pub(crate) fn is_known(&self, id: FindingId) -> bool {
        self.options.is_settled(id)
            || self.store.lock().get(id).is_some_and(|finding| finding.grown_to().is_none())
    }

    /// The text of the line at `place`, if its file can be read.
    pub(crate) fn source_line(&self, place: &Place) -> Option<String> {
        self.sources.lock().line(&place.path, place.line)
    }

    /// `finding`, with when and how it was found.
    fn dated(&self, finding: Finding, on_seed: bool) -> Finding {
        let (found_at_seconds, found_at_execs) = self.control.elapsed();
        self.sources.lock().quote(Finding { found_at_seconds, found_at_execs, on_seed, ..finding })
    }

    /// Shows a stored `finding` to AFL++'s tools, and if it `is_new`, to the user.
    pub(crate) fn announce(&self, finding: &Finding, input: &Input, is_new: bool) -> Result<()> {
        self.instance.lock().show_to_afl(finding, input)?;
        if is_new {
            self.notifier.tell(Event::Found(finding));
        }
        Ok(())
    }

    /// Stores those of a replay's `faults` that are new, and has them examined. Gives whether there were any.
    pub(crate) fn confirm(&self, faults: &[Fault], sighting: &Sighting<'_>) -> Result<bool> {
        let &Sighting { input: joined, parent, fuel, on_seed, asked_for } = sighting;
        let (input, shared) = (self.options.layout().split(joined), Arc::<[u8]>::from(joined));
        let (mut any, mut ends_anew, mut known) = (false, false, Vec::new());
        for mut finding in findings_of(faults, &self.options.setup) {
            let id = finding.id();
            finding.asked_for = asked_for && finding.operation.is_none();
            finding.preceded_by.iter().for_each(|earlier| self.store.lock().note_predecessors(id, earlier));
            let witness = finding.operation.is_some().then(|| Witness {
                id,
                input: shared.clone(),
                parent,
                fuel,
                depth: 0,
            });
            let store = self.store.lock();
            let (is_new, is_wanted) = (store.get(id).is_none(), store.wants(&finding));
            drop(store);
            if is_new && self.options.is_settled(id) {
                continue;
            }
            match is_wanted.then(|| self.dated(finding, on_seed)) {
                Some(finding) if self.store.change(|store| store.confirm(&finding, &input))? => {
                    witness.into_iter().for_each(|witness| self.store.lock().examine(witness));
                    if !finding.is_dormant() {
                        self.announce(&finding, &input, is_new)?;
                        (any, ends_anew) = (true, finding.signal.is_some());
                    }
                }
                _ => known.extend(witness.filter(|_| input.recipe().is_none())),
            }
        }
        // A crash may be what an earlier wrong value leads to.
        known.into_iter().filter(|_| ends_anew).for_each(|witness| self.store.lock().offer(witness));
        Ok(any)
    }

    /// Deals with a crash or hang after a refusal. One that may be a bug is stored, and the campaign then cannot vouch
    /// for the program. Nor can it if the refusal ends the run of a seed.
    pub(crate) fn note_excused(&self, excused: &Excused, sighting: &Sighting<'_>) -> Result<()> {
        if !excused.is_proven {
            self.note_flaky(std::slice::from_ref(&excused.fault), FlakyCause::Refusal, sighting)?;
        }
        // Searched words may name any file or host, which no user would allow.
        if !excused.is_proven && !self.options.setup.feed.args || sighting.on_seed {
            self.notifier.warn_of_failure(
                "the program crashes or hangs after a call that confinement has refused, which may hide bugs. Allow that \
                 call, as the warning on it says",
            );
        }
        Ok(())
    }

    /// Stores or counts `faults` of the search that a replay has not shown.
    pub(crate) fn note_flaky(
        &self,
        faults: &[Fault],
        cause: FlakyCause,
        sighting: &Sighting<'_>,
    ) -> Result<()> {
        for finding in findings_of(faults, &self.options.setup) {
            if self.store.lock().count_flaky(finding.id()) {
                continue;
            }
            let finding =
                Finding { flaky: Some(Flaky { cause, count: 1 }), ..self.dated(finding, sighting.on_seed) };
            let input = self.options.layout().split(sighting.input);
            if self.store.change(|store| store.note_flaky(&finding, &input))? {
                self.notifier.tell_flaky(&finding, cause);
            }
        }
        Ok(())
    }
}
