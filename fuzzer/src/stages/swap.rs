//! Trying each word of a table in an input that is otherwise valid. A search tree shows most of its words only to inputs
//! that are broken elsewhere.

use anyhow::Result;
use brink_scheduler::Activity;

use super::Stage;
use crate::corpus::{Feature, Reason};
use crate::locks::Lock;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::tables::{Swap, Tables};
use crate::text::{find_word, replaced};
use crate::tools::Tools;

pub(crate) struct SwapStage<'s> {
    queue: Queue<'s>,
    tables: &'s Lock<Tables>,
}

impl<'s> SwapStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> SwapStage<'s> {
        SwapStage { queue: state.queue(), tables: &state.tables }
    }
}

impl Stage for SwapStage<'_> {
    type Task = Swap;

    fn activity(&self) -> Activity {
        Activity::Join
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Swap> {
        tools.runner.meter.allows(Activity::Join).then(|| self.tables.lock().next())?
    }

    fn step(
        &mut self,
        Tools { runner, .. }: &mut Tools<'_>,
        Swap { host, old, new }: &mut Swap,
    ) -> Result<()> {
        let entry = self.queue.get(*host);
        let swapped = |at: usize| replaced(&entry.input, at..at + old.text().len(), new.text());
        let input = find_word(&entry.input, old.text()).map(swapped);
        let Some(input) = input.filter(|input| self.queue.options.admits(input)) else { return Ok(()) };
        runner.begin(Mutants { fuel_boosts: 1, ..Mutants::of(&entry, "word") });
        let edges =
            |features: Option<Vec<Feature>>| features.into_iter().flatten().filter(|it| it.is_edge()).count();
        // A word that stands for a number has no edge of its own. It counts as accepted if the run goes as far as before.
        if edges(runner.coverage_of(&input)?) >= edges(runner.coverage_of(&entry.input)?)
            && !runner.has(&input)
        {
            runner.adopt(&input, Reason::Word(new.hash()))?;
        }
        Ok(())
    }
}
