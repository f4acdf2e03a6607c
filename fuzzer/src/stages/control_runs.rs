//! Control runs: following an operation's result in a run where it is right, to learn what the program uses it for.

use anyhow::Result;
use brink_campaign::{Finding, Sink};
use brink_executor::GuardId;
use brink_protocol::follow::Wrongness;

use crate::guards::GuardStatistics;
use crate::locks::Lock;
use crate::queue::Queue;
use crate::state::SharedState;
use crate::store::SharedStore;
use crate::taint::{Taint, sinks};
use crate::tools::Tools;
use crate::tuning::horizon;

pub(super) struct ControlRuns<'s> {
    store: &'s SharedStore,
    guards: &'s Lock<GuardStatistics>,
    queue: Queue<'s>,
}

impl<'s> ControlRuns<'s> {
    pub(super) fn new(state: &'s SharedState<'s>) -> ControlRuns<'s> {
        ControlRuns { store: &state.store, guards: &state.guards, queue: state.queue() }
    }

    /// Makes a control run for the finding at `guard`, if all that speaks for the finding is that no use was seen.
    pub(super) fn run(&self, tools: &mut Tools<'_>, guard: GuardId) -> Result<()> {
        let program = tools.runner.program();
        let id = program.finding_id(guard);
        let is_open =
            |it: &&Finding| it.rests_on_absence() && it.flow.iter().all(|flow| flow.ordinary_use.is_none());
        let flow = self.store.lock().get(id).filter(is_open).and_then(|finding| finding.flow.clone());
        let ordinary = self.guards.lock().ordinary(guard.site);
        let (Some(flow), Some(ordinary), Some(Taint { twin, .. })) = (flow, ordinary, &mut tools.taint)
        else {
            return Ok(());
        };
        let entry = self.queue.get(ordinary);
        twin.inner.outlast_search(true);
        let followed = twin.follow(&entry.input, guard, true, horizon(entry.cost.fuel));
        twin.inner.outlast_search(false);
        // The wrong value has met the checks of its flow, and passed them as the exact one would.
        let is_news = |sink: &Sink| {
            sink.form != Wrongness::Modular && flow.sinks.iter().all(|known| known.place != sink.place)
        };
        let sinks = sinks::of(&followed?.records, None, &program).into_iter().filter(is_news);
        sinks
            .max_by_key(Sink::severity)
            .map_or(Ok(()), |sink| self.store.change(|store| store.note_ordinary_use(id, sink)))
    }
}
