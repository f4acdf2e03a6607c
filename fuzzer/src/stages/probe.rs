//! Probing each entry with a new edge, which gives predicates at the sites that taint has failed to reach.

use std::sync::Arc;

use anyhow::Result;
use brink_executor::{GuardId, Probed, SiteId};
use brink_protocol::shared::Record;
use brink_scheduler::Activity;
use rustc_hash::FxHashSet;

use super::Stage;
use crate::corpus::Entry;
use crate::dependence::Dependence;
use crate::locks::Lock;
use crate::options::{Options, Part};
use crate::predicates::Predicates;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::taint::{outcomes, probing};
use crate::tools::Tools;
use crate::tuning::MOST_PROBED_EXECUTIONS;

pub(crate) struct ProbeStage<'s> {
    queue: Queue<'s>,
    dependence: &'s Lock<Dependence>,
    predicates: &'s Lock<Predicates>,
    options: &'s Options,
    /// The branches and guards among the sites below `known`.
    sites: Vec<SiteId>,
    known: SiteId,
}

impl<'s> ProbeStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> ProbeStage<'s> {
        let SharedState { dependence, predicates, options, .. } = state;
        ProbeStage { queue: state.queue(), dependence, predicates, options, sites: Vec::new(), known: 0 }
    }

    /// The executions on `entry` that have no labels and are worth probing, as yet with no offsets.
    fn unlabelled(
        &mut self,
        Tools { runner, taint, .. }: &mut Tools<'_>,
        entry: &Entry,
    ) -> Result<Vec<Probed>> {
        let (program, checks) = (runner.program(), self.options.setup.checks);
        let has_goals =
            |&site: &SiteId| program.site(site).op.is_branch() || !checks.at(program.site(site)).is_empty();
        self.sites.extend((self.known..program.site_count()).filter(has_goals));
        self.known = program.site_count();
        let (Some(records), Some(taint)) = (runner.record(&entry.input, &self.sites)?, taint) else {
            return Ok(Vec::new());
        };
        let trace = taint.trace(entry)?;
        let tainted = outcomes::tainted_sites(trace, &program, checks);
        let mut dependence = self.dependence.lock();
        dependence.note_tainted(tainted);
        dependence.note_reached(&records, &program);
        let is_open = |site: SiteId| {
            program.site(site).op.is_branch()
                || checks.at(program.site(site)).iter().any(|kind| runner.is_armed(GuardId { site, kind }))
        };
        let (mut after, mut unlabelled) = (None, Vec::new());
        for record in records {
            if trace.find(record.at).is_some() {
                after = Some(record.at);
            } else if dependence.is_worth_probing(record.at.site) && is_open(record.at.site) {
                unlabelled.push(Probed { record, after, offsets: Default::default() });
            }
        }
        unlabelled.truncate(MOST_PROBED_EXECUTIONS);
        Ok(unlabelled)
    }
}

impl Stage for ProbeStage<'_> {
    type Task = Entry;

    fn activity(&self) -> Activity {
        Activity::Probe
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Entry> {
        let may_run = self.options.has(Part::Probing)
            && tools.taint.is_some()
            && (tools.runner.meter.allows(Activity::Probe) || self.predicates.lock().len() == 0);
        let id = may_run.then(|| self.queue.corpus.lock().backlog.unprobed.pop_front())??;
        Some(self.queue.get(id))
    }

    fn step(&mut self, tools: &mut Tools<'_>, entry: &mut Entry) -> Result<()> {
        tools.runner.begin(Mutants::of(entry, "probe"));
        let mut probed = self.unlabelled(tools, entry)?;
        let sites = Vec::from_iter(FxHashSet::from_iter(probed.iter().map(|it| it.record.at.site)));
        if !probed.is_empty() {
            let base: Vec<Record> = probed.iter().map(|it| it.record).collect();
            let spans = self.options.layout().free_spans(&entry.input);
            let found =
                probing::offsets(&entry.input, &spans, &base, |input| tools.runner.record(input, &sites))?;
            probed.iter_mut().zip(found).for_each(|(probed, offsets)| probed.offsets = offsets);
            probed.retain(|it| it.offsets.iter().any(|offsets| !offsets.is_empty()));
        }
        let (fed, mut dependence) =
            (FxHashSet::from_iter(probed.iter().map(|it| it.record.at.site)), self.dependence.lock());
        sites.into_iter().for_each(|site| dependence.note_probed(site, fed.contains(&site)));
        drop(dependence);

        if let Some(taint) = tools.taint.as_mut().filter(|_| !probed.is_empty()) {
            let (program, probed) = (tools.runner.program(), Arc::<[Probed]>::from(probed));
            self.queue.corpus.lock().set_probed(entry.id, probed.clone());
            entry.probed = Some(probed);
            let mut outcomes = outcomes::of(entry, taint.trace(entry)?, &program, self.options);
            outcomes.wanted.retain(|(key, _)| fed.contains(&key.site));
            outcomes.repairs.clear();
            self.predicates.lock().absorb(outcomes, &program);
        }
        tools.count_twin_runs(entry.cost.fuel);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use brink_campaign::SiteCounts;
    use brink_protocol::Kind;

    use super::*;
    use crate::mock::{self, HIDES_TAINT, ORDINARY, with_mode};
    use crate::stages::run;
    use crate::stages::solve::SolveStage;

    #[test]
    fn a_guard_that_taint_does_not_reach_is_probed_and_then_solved() {
        mock::campaign_without_havoc(|state, tools| {
            mock::seed(tools, &with_mode(ORDINARY, HIDES_TAINT));
            assert!(run(&mut ProbeStage::new(state), tools).unwrap());
            assert_eq!(state.queue().get(0).probed.unwrap()[0].offsets, [vec![2, 3, 4, 5], vec![]]);
            assert_eq!(
                state.dependence.lock().counts(),
                Some(SiteCounts { reached: 2, by_taint: 1, by_probing: 1 })
            );
            assert!(run(&mut SolveStage::new(state), tools).unwrap());
            assert_eq!(mock::kinds_found(state), [Kind::SignedOverflow]);
        });
    }
}
