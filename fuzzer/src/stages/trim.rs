//! Cutting out of an entry what it does not need. A short input runs faster, and a change to it more often hits what matters.

use anyhow::Result;
use brink_scheduler::Activity;
use rustc_hash::FxHashSet;

use super::Stage;
use crate::corpus::{Entry, Reason};
use crate::options::{Options, Part};
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::{LEAST_TRIMMED_PART, MOST_FAILED_CUTS, SHORTEST_TRIMMED, TRIMMING_BUDGET};

pub(crate) struct TrimStage<'s> {
    queue: Queue<'s>,
    is_on: bool,
}

impl<'s> TrimStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> TrimStage<'s> {
        let options @ Options { arguments, .. } = state.options;
        TrimStage {
            queue: state.queue(),
            is_on: options.has(Part::Trimming) && options.has(Part::Havoc) && arguments.is_none(),
        }
    }
}

/// Cuts blocks out of `input` beyond its first `fixed` bytes, for as long as it `is_as_good`. The blocks halve in length,
/// and each round goes from the end to the start, since a tail is most often spare.
fn trimmed(
    mut input: Vec<u8>,
    fixed: usize,
    mut is_as_good: impl FnMut(&[u8]) -> Result<bool>,
) -> Result<Vec<u8>> {
    let (mut block, mut runs, mut failures) = ((input.len() - fixed).next_power_of_two() / 2, 0, 0);
    while block >= 4 {
        let mut end = input.len();
        while end >= fixed + block && input.len() >= fixed + block + SHORTEST_TRIMMED {
            if runs == TRIMMING_BUDGET || failures == MOST_FAILED_CUTS {
                return Ok(input);
            }
            let shorter = [&input[..end - block], &input[end..]].concat();
            (input, failures) = if is_as_good(&shorter)? { (shorter, 0) } else { (input, failures + 1) };
            (end, runs) = (end - block, runs + 1);
        }
        block /= 2;
    }
    Ok(input)
}

impl Stage for TrimStage<'_> {
    type Task = Entry;

    fn activity(&self) -> Activity {
        Activity::Trim
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Entry> {
        let may_run = self.is_on && tools.runner.meter.allows(Activity::Trim);
        let kept = may_run.then(|| self.queue.corpus.lock().next_untrimmed())??;
        Some(self.queue.load(kept))
    }

    fn step(&mut self, Tools { runner, .. }: &mut Tools<'_>, entry: &mut Entry) -> Result<()> {
        runner.begin(Mutants::of(entry, "trim"));
        let Some(features) = runner.coverage_of(&entry.input)? else { return Ok(()) };
        let essential = FxHashSet::from_iter(self.queue.corpus.lock().essential(entry.id, features));
        let is_as_good = |input: &[u8]| {
            let features = runner.coverage_of(input)?.unwrap_or_default();
            Ok(features.iter().filter(|feature| essential.contains(feature)).count() == essential.len())
        };
        let shorter =
            trimmed(entry.input.to_vec(), self.queue.options.layout().head(&entry.input).len(), is_as_good)?;
        if shorter.len() <= entry.input.len() - entry.input.len().div_ceil(LEAST_TRIMMED_PART) {
            runner.adopt(&shorter, Reason::Trim(entry.id))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, ORDINARY};
    use crate::stages::run;

    #[test]
    fn a_huge_input_loses_all_but_what_it_needs_within_the_budget() {
        let mut input = vec![0; 1 << 20];
        (input[10], input[700_000]) = (1, 2);
        let is_as_good = |input: &[u8]| Ok(input.contains(&1) && input.contains(&2));
        assert!(trimmed(input, 3, is_as_good).unwrap().len() <= SHORTEST_TRIMMED + 8);
    }

    #[test]
    fn an_entry_is_trimmed_once_and_keeps_its_edges() {
        mock::campaign(|state, tools| {
            mock::seed(tools, &[ORDINARY, &[0xff; 504]].concat());
            let mut stage = TrimStage::new(state);
            assert!(run(&mut stage, tools).unwrap());
            let last = state.corpus.lock().len() - 1;
            let trimmed = state.queue().get(last).parent.input;
            assert!(trimmed.starts_with(ORDINARY) && trimmed.len() == SHORTEST_TRIMMED);
            assert!(mock::queue_names(state)[last].ends_with("op:trim"));
        });
    }
}
