//! Taking each entry's guard profile, which tells how often guards fire, further witnesses, and stability.

use anyhow::Result;
use brink_executor::{Ending, GuardId, Launch, Profile, SiteId, predecessors};
use brink_protocol::Checks;
use brink_scheduler::Activity;

use super::Stage;
use super::control_runs::ControlRuns;
use crate::corpus::Entry;
use crate::guards::GuardStatistics;
use crate::locks::Lock;
use crate::queue::Queue;
use crate::state::SharedState;
use crate::store::{SharedStore, Witness};
use crate::tools::Tools;
use crate::tuning::{ENTRIES_PER_REPEAT, FIRST_REPEATED, fuel_to_repeat};

pub(crate) struct ProfileStage<'s> {
    target: &'s dyn Launch,
    /// Started when first needed.
    profiler: Option<Box<dyn Profile>>,
    queue: Queue<'s>,
    guards: &'s Lock<GuardStatistics>,
    store: &'s SharedStore,
    control_runs: ControlRuns<'s>,
    checks: Checks,
    /// Entries are profiled whatever the stage's share says.
    pub(crate) is_urgent: bool,
}

impl<'s> ProfileStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> ProfileStage<'s> {
        ProfileStage {
            target: state.target,
            profiler: None,
            queue: state.queue(),
            guards: &state.guards,
            store: &state.store,
            control_runs: ControlRuns::new(state),
            checks: state.options.setup.checks,
            is_urgent: false,
        }
    }
}

impl Stage for ProfileStage<'_> {
    type Task = Entry;

    fn activity(&self) -> Activity {
        Activity::Profile
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Entry> {
        let may_run = self.is_urgent || tools.runner.meter.allows(Activity::Profile);
        let id = may_run.then(|| self.queue.corpus.lock().backlog.unprofiled.pop_front())??;
        Some(self.queue.get(id))
    }

    fn step(&mut self, tools: &mut Tools<'_>, entry: &mut Entry) -> Result<()> {
        let profiler = match &mut self.profiler {
            Some(profiler) => &mut **profiler,
            none => &mut **none.insert(self.target.profiler()?),
        };
        let (fuel, processes) = (fuel_to_repeat(entry.cost.fuel), u64::from(!profiler.is_persistent()));
        let profile = profiler.profile(&entry.input, fuel)?;
        if profile.stop.ending == Ending::Cancelled {
            return Ok(());
        }
        let mut candidates = Vec::from_iter(tools.runner.candidates_of(profiler, profile.stop));
        let is_repeated = entry.id < FIRST_REPEATED || entry.id.is_multiple_of(ENTRIES_PER_REPEAT);
        if is_repeated && profile.stop.ending == Ending::Finished {
            let (again, edges) = profiler.repeat(&entry.input, fuel)?;
            if again.trace != profile.trace || again.events.len() > profile.events.len() {
                candidates.extend(tools.runner.candidates_of(profiler, again.stop));
            }
            self.guards.lock().compare(edges);
            tools.runner.meter.count_runs(0, processes, entry.cost.fuel);
        }
        tools.runner.meter.count_runs(0, processes, entry.cost.fuel);

        let program = tools.runner.program();
        let passed = self.guards.lock().count(entry.id, &profile, &entry.aims, &program);
        let is_open = |&site: &SiteId| {
            self.checks
                .at(program.site(site))
                .iter()
                .any(|kind| tools.runner.is_armed(GuardId { site, kind }))
        };
        let open = Vec::from_iter(profile.reached.iter().copied().filter(is_open));
        self.queue.corpus.lock().note_open_guards(entry.id, open.into_iter());
        for site in passed {
            let mut kinds = self.checks.at(program.site(site)).iter();
            kinds.try_for_each(|kind| self.control_runs.run(tools, GuardId { site, kind }))?;
        }
        let fired = profile.events.iter().filter(|event| event.fired).map(|event| event.guard);
        let errors = fired.clone().map(|it| (program.place(it.site).id(), Some(program.site(it.site))));
        for (guard, earlier) in fired.zip(predecessors(errors)) {
            let (id, input, mut store) = (program.finding_id(guard), entry.input.clone(), self.store.lock());
            store.note_predecessors(id, &earlier);
            store.offer(Witness { id, input, parent: entry.number, fuel, depth: 0 });
        }
        candidates.into_iter().try_for_each(|candidates| tools.runner.confirm(entry, candidates))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, ORDINARY, OVERFLOWING};
    use crate::stages::run;

    #[test]
    fn profiles_count_the_traces_through_a_guard_and_offer_further_witnesses() {
        mock::campaign(|state, tools| {
            [&b"no magic"[..], ORDINARY, OVERFLOWING].into_iter().for_each(|seed| mock::seed(tools, seed));
            let mut stage = ProfileStage::new(state);
            assert_eq!(std::iter::from_fn(|| run(&mut stage, tools).unwrap().then_some(())).count(), 3);

            let guards = state.guards.lock().guards(&state.target.program(), Checks::ALL, &[]);
            let [guard] = guards.in_order()[..] else { panic!("the mock has one guard") };
            assert_eq!((guard.traces, guard.fired_traces), (2, 1));
            assert_eq!(state.guards.lock().stability(), Some(100.0));
            assert_eq!(
                *state.store.lock().next_witness(crate::store::Witnesses::Further).unwrap().input,
                *OVERFLOWING
            );
        });
    }
}
