//! Replaying the queue on the 32-bit judge, which shows the errors that have no guard in the 64-bit program.

use anyhow::Result;
use brink_scheduler::Activity;

use super::Stage;
use crate::corpus::{Entry, EntryId};
use crate::state::SharedState;
use crate::tools::Tools;

pub(crate) struct ModelStage<'s> {
    state: &'s SharedState<'s>,
    /// Each worker takes every so many entries.
    next: EntryId,
    is_on: bool,
}

impl<'s> ModelStage<'s> {
    /// The stage of the worker with this `index`.
    pub(crate) fn new(state: &'s SharedState<'s>, index: usize) -> ModelStage<'s> {
        ModelStage { state, next: index, is_on: state.target.program().has_model() }
    }
}

impl Stage for ModelStage<'_> {
    type Task = Entry;

    fn activity(&self) -> Activity {
        Activity::Model
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Entry> {
        if !self.is_on
            || !tools.runner.meter.allows(Activity::Model)
            || self.next >= self.state.corpus.lock().len()
        {
            return None;
        }
        self.next += self.state.options.workers;
        Some(self.state.queue().get(self.next - self.state.options.workers))
    }

    fn step(&mut self, tools: &mut Tools<'_>, entry: &mut Entry) -> Result<()> {
        tools.runner.consult_judge(entry, &entry.input)?;
        if let Some(cause) = tools.runner.replayer()?.model_failure() {
            self.state.notifier.warn_of_limitation(&format!("only 64-bit errors are found, because {cause}"));
            self.is_on = false;
        }
        Ok(())
    }
}
