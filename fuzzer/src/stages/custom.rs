//! Turns of a harness's own mutator, which knows the format of its inputs.

use anyhow::Result;
use brink_executor::Mutate;
use brink_scheduler::Activity;
use rand::RngExt;

use super::Stage;
use crate::corpus::Entry;
use crate::events::Notifier;
use crate::locks::Lock;
use crate::meter::Work;
use crate::options::{Options, Part};
use crate::predicates::Predicates;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::{CUSTOM_MUTANTS, CUSTOM_ROOM, CUSTOM_TURNS, HAVOC_RUNS, OVERTIME_FACTOR};

pub(crate) struct CustomStage<'s> {
    /// `None` unless the harness has a mutator.
    mutator: Option<Box<dyn Mutate>>,
    queue: Queue<'s>,
    predicates: &'s Lock<Predicates>,
    options: &'s Options,
    notifier: &'s Notifier<'s>,
}

impl<'s> CustomStage<'s> {
    pub(crate) fn start(state: &'s SharedState<'s>) -> Result<CustomStage<'s>> {
        let SharedState { predicates, options, notifier, target, .. } = state;
        let mutator = if options.has(Part::Havoc) { target.mutator()? } else { None };
        Ok(CustomStage { mutator, queue: state.queue(), predicates, options, notifier })
    }
}

impl Stage for CustomStage<'_> {
    /// The parent, and how many inputs the worker had kept before.
    type Task = (Entry, u64);

    fn activity(&self) -> Activity {
        Activity::Mutate
    }

    fn ready(&mut self, Tools { runner, rng, .. }: &mut Tools<'_>) -> Option<(Entry, u64)> {
        let is_due = self.mutator.is_some() && rng.random_bool(CUSTOM_TURNS);
        let kept = is_due.then(|| self.queue.corpus.lock().choose())?;
        Some((self.queue.load(kept), runner.finds()))
    }

    fn step(
        &mut self,
        Tools { runner, rng, .. }: &mut Tools<'_>,
        (parent, _): &mut (Entry, u64),
    ) -> Result<()> {
        let (Some(mutator), layout) = (&mut self.mutator, self.queue.options.layout()) else { return Ok(()) };
        let other = self.queue.corpus.lock().donor(rng);
        let other = self.queue.load(other);
        let parents = [layout.bytes(&parent.input), layout.bytes(&other.input)];
        let room = (2 * parents[0].len()).max(CUSTOM_ROOM).min(self.options.max_len);
        let deadline = runner.meter.now() + runner.meter.per_run() * OVERTIME_FACTOR * HAVOC_RUNS as u64;
        runner.begin(Mutants::of(parent, "custom"));
        for _ in 0..HAVOC_RUNS.div_ceil(CUSTOM_MUTANTS) {
            let Some(mutants) = mutator.mutate(parents, room, rng.random(), CUSTOM_MUTANTS)? else {
                self.notifier.warn(
                    "the harness's own mutator crashes or hangs on some inputs, which then get only Brink's",
                );
                break;
            };
            let joined = mutants.iter().map(|bytes| [layout.head(&parent.input), bytes].concat());
            if !runner.run(&Vec::from_iter(joined), &mut Vec::new())? || runner.meter.now() > deadline {
                break;
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        Tools { runner, .. }: &mut Tools<'_>,
        (parent, finds): (Entry, u64),
        work: Work,
    ) -> Result<()> {
        self.queue.corpus.lock().credit(parent.id, work.total, runner.finds() - finds);
        self.predicates.lock().charge_havoc(work);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, ORDINARY, OVERFLOWING};
    use crate::stages::run;

    struct Overflowing;

    impl Mutate for Overflowing {
        fn mutate(&mut self, _: [&[u8]; 2], _: usize, _: u32, _: usize) -> Result<Option<Vec<Vec<u8>>>> {
            Ok(Some(vec![OVERFLOWING.into()]))
        }
    }

    #[test]
    fn a_harnesss_mutants_are_run_and_kept_under_its_name() {
        mock::campaign(|state, tools| {
            mock::seed(tools, ORDINARY);
            let mut stage = CustomStage::start(state).unwrap();
            assert!((0..20).all(|_| !run(&mut stage, tools).unwrap()));
            stage.mutator = Some(Box::new(Overflowing));
            while !run(&mut stage, tools).unwrap() {}
            assert!(
                mock::queue_names(state)[1].contains(",op:custom") && mock::kinds_found(state).len() == 1
            );
        });
    }
}
