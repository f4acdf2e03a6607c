//! For each guard: how many distinct traces pass through it, on how many it fires, and its closest miss.

use std::sync::Arc;

use brink_campaign::{Guard, Guards, Miss};
use brink_executor::{Barriers, GuardEvent, GuardId, GuardProfile, Program, SiteId};
use brink_protocol::{Checks, Operands};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::EntryId;
use crate::origin::{self, Aims};

#[derive(Clone)]
struct Passage {
    /// What stands for the site among an entry's aims.
    aim: u32,
    traces: u64,
    /// Of the entries that pass the site and do not fire it, the one that reaches most guards: how many, and its id.
    ordinary: Option<(usize, EntryId)>,
}

#[derive(Clone, Default)]
struct Outcome {
    traces: u64,
    closest: Option<(u128, Operands)>,
}

#[derive(Clone, Default)]
pub(crate) struct GuardStatistics {
    reached: FxHashMap<SiteId, Passage>,
    outcomes: FxHashMap<GuardId, Outcome>,
    traces: FxHashSet<u64>,
    /// For each edge of the inputs that have run twice, whether its count has ever differed between the two.
    varies: FxHashMap<usize, bool>,
    /// What earlier starts have learnt of the guards.
    earlier: Arc<[Guard]>,
    /// The program has not been built anew since those starts.
    is_same_build: bool,
}

impl GuardStatistics {
    pub(crate) fn new(earlier: Vec<Guard>, is_same_build: bool) -> GuardStatistics {
        GuardStatistics { earlier: earlier.into(), is_same_build, ..GuardStatistics::default() }
    }

    /// Counts the profile of an entry, except at the guards that the entry descends from an attempt on.
    /// Gives the sites for which the entry is now the [`ordinary`](Self::ordinary) entry.
    pub(crate) fn count(
        &mut self,
        entry: EntryId,
        profile: &GuardProfile,
        aims: &Aims,
        program: &Program,
    ) -> Vec<SiteId> {
        let fired = FxHashSet::from_iter(
            profile.events.iter().filter(|event| event.fired).map(|event| event.guard.site),
        );
        let mut better = Vec::new();
        let (is_distinct, aims) =
            (self.traces.insert(profile.trace), origin::aims(aims).collect::<FxHashSet<_>>());
        let counts = |passage: &Passage| u64::from(is_distinct && !aims.contains(&passage.aim));
        for &site in &profile.reached {
            let passage = self.reached.entry(site).or_insert_with(|| Passage {
                aim: origin::aim_at(&program.place(site)),
                traces: 0,
                ordinary: None,
            });
            passage.traces += counts(passage);
            if passage.ordinary.is_none_or(|(most, _)| profile.reached.len() > most) && !fired.contains(&site)
            {
                passage.ordinary = Some((profile.reached.len(), entry));
                better.push(site);
            }
        }
        for &GuardEvent { guard, fired, operands } in &profile.events {
            if fired {
                self.outcomes.entry(guard).or_default().traces +=
                    self.reached.get(&guard.site).map_or(0, counts);
                continue;
            }
            // A peak is reported for one kind, and may be the closest miss of another.
            let site = program.site(guard.site);
            for kind in site.kinds.iter() {
                if let Some(distance) = site.op.distance(kind, &operands) {
                    self.approach(GuardId { kind, ..guard }, distance, operands);
                }
            }
        }
        better
    }

    /// The entry that goes furthest among those that pass `site` without an error.
    pub(crate) fn ordinary(&self, site: SiteId) -> Option<EntryId> {
        Some(self.reached.get(&site)?.ordinary?.1)
    }

    /// Notes the edges of an input that has run twice, and whether each was taken equally often.
    pub(crate) fn compare(&mut self, edges: Vec<(usize, bool)>) {
        edges.into_iter().for_each(|(edge, differs)| *self.varies.entry(edge).or_default() |= differs);
    }

    /// AFL++'s stability: the percentage of edges whose counts never vary.
    pub(crate) fn stability(&self) -> Option<f64> {
        let steady = self.varies.values().filter(|&&varies| !varies).count();
        (!self.varies.is_empty()).then(|| (1e4 * steady as f64 / self.varies.len() as f64).floor() / 100.0)
    }

    /// Notes operands that were `distance` from an error.
    pub(crate) fn approach(&mut self, guard: GuardId, distance: u128, operands: Operands) {
        let closest = &mut self.outcomes.entry(guard).or_default().closest;
        if distance > 0 && closest.is_none_or(|(least, _)| distance < least) {
            *closest = Some((distance, operands));
        }
    }

    /// Each guard of `program` for any of `checks`, as a campaign stores it. `seen` is the coverage of all runs.
    pub(crate) fn guards(&self, program: &Program, checks: Checks, seen: &[u8]) -> Guards {
        let mut barriers = Barriers::new(program, |edge| seen.get(edge).is_some_and(|&bits| bits != 0));
        let guard = |guard @ GuardId { site: id, kind }| {
            let (site, outcome) = (program.site(id), self.outcomes.get(&guard).cloned().unwrap_or_default());
            let reached = self.reached.contains_key(&id) || outcome.closest.is_some();
            Guard {
                kind,
                place: program.place(id),
                discriminator: site.discriminator,
                operation: site.operation(),
                ty: site.judged_type().to_string(),
                reached,
                barrier: if reached { None } else { barriers.before(id) },
                traces: self.reached.get(&id).map_or(0, |passage| passage.traces),
                fired_traces: outcome.traces,
                closest: outcome.closest.map(|(distance, operands)| Miss {
                    operands: site.show(&operands),
                    distance: distance as f64,
                    bits_short: site.op.bits_short(kind, distance),
                }),
                prediction: None,
            }
        };
        let checked = |site| checks.at(program.site(site)).iter().map(move |kind| GuardId { site, kind });
        let mut guards = Guards::default();
        guards.add((0..program.site_count()).flat_map(checked).map(guard).collect());

        // After a new build, the counts of the guards that it still has stand until fuller ones replace them.
        let still_there =
            self.earlier.iter().filter(|guard| self.is_same_build || guards.get(guard.id()).is_some());
        let forget_miss = |guard: &Guard| Guard {
            closest: guard.closest.clone().filter(|_| self.is_same_build),
            barrier: guard.barrier.clone().filter(|_| self.is_same_build),
            prediction: None,
            ..guard.clone()
        };
        guards.recall(still_there.map(forget_miss).collect());
        guards
    }
}
