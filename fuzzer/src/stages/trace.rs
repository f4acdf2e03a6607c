//! Taking the taint trace of each new entry, which yields its predicates, and repairing text that it fails to parse.

use anyhow::Result;
use brink_executor::{GuardId, SiteId};
use brink_protocol::table::Site;
use brink_scheduler::Activity;
use rustc_hash::FxHashSet;

use super::Stage;
use crate::corpus::{Entry, Reason};
use crate::dependence::Dependence;
use crate::gathering::Gathering;
use crate::halves::Halves;
use crate::locks::Lock;
use crate::meter::Work;
use crate::options::{Options, Part};
use crate::predicates::Predicates;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::tables::Tables;
use crate::taint::{outcomes, parses};
use crate::tools::Tools;
use crate::trials::Trials;
use crate::vocabulary::Vocabulary;

pub(crate) struct TraceStage<'s> {
    queue: Queue<'s>,
    predicates: &'s Lock<Predicates>,
    dependence: &'s Lock<Dependence>,
    halves: &'s Lock<Halves>,
    gathering: &'s Lock<Gathering>,
    tables: &'s Lock<Tables>,
    trials: &'s Lock<Trials>,
    vocabulary: &'s Lock<Vocabulary>,
    options: &'s Options,
    /// Entries are traced whatever the twin's share says.
    pub(crate) is_urgent: bool,
}

pub(crate) struct Tracing {
    entry: Entry,
    /// For each failure to parse, some inputs that may have the wanted text.
    repairs: Vec<Vec<Vec<u8>>>,
    /// Inputs with other spellings of the numbers that were read.
    spellings: Vec<Vec<u8>>,
}

impl<'s> TraceStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> TraceStage<'s> {
        TraceStage {
            queue: state.queue(),
            predicates: &state.predicates,
            dependence: &state.dependence,
            halves: &state.halves,
            gathering: &state.gathering,
            tables: &state.tables,
            trials: &state.trials,
            vocabulary: &state.vocabulary,
            options: state.options,
            is_urgent: false,
        }
    }
}

impl Stage for TraceStage<'_> {
    type Task = Tracing;

    fn activity(&self) -> Activity {
        Activity::Trace
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Tracing> {
        let allows = |activity| self.is_urgent || tools.runner.meter.allows(activity);
        if tools.taint.is_none() || !allows(Activity::Twin) {
            return None;
        }
        let id = self.queue.corpus.lock().next_untraced(allows(Activity::Trace))?;
        Some(Tracing { entry: self.queue.get(id), repairs: Vec::new(), spellings: Vec::new() })
    }

    fn step(
        &mut self,
        tools: &mut Tools<'_>,
        Tracing { entry, repairs, spellings }: &mut Tracing,
    ) -> Result<()> {
        let (program, Some(taint)) = (tools.runner.program(), &mut tools.taint) else { return Ok(()) };
        let (trace, checks) = (taint.trace(entry)?, self.options.setup.checks);
        let (outcomes, tainted) = (
            outcomes::of(entry, trace, &program, self.options),
            outcomes::tainted_sites(trace, &program, checks),
        );
        if self.options.has(Part::Words) && !trace.words().is_empty() {
            let mut vocabulary = self.vocabulary.lock();
            trace.words().iter().for_each(|(_, word)| vocabulary.words.add(word.text()));
            drop(vocabulary);
            self.gathering.lock().note(entry, self.options.layout().bytes(&entry.input), trace);
            self.tables.lock().note(entry.id, trace.words());
        }
        if self.options.setup.feed.args || self.options.setup.feed.env {
            let settings = self.options.layout().parts_of(&entry.input);
            self.trials.lock().note(entry, &settings, trace);
        }
        let is_open = |&&site: &&SiteId| {
            let Site { op, has_constant, .. } = *program.site(site);
            let is_armed = |kind| tools.runner.is_armed(GuardId { site, kind });
            op.arity() == 2
                && !has_constant
                && !op.left.is_float()
                && checks.at(program.site(site)).iter().any(is_armed)
        };
        let mut open = FxHashSet::from_iter(
            tainted.iter().filter(is_open).filter(|_| self.options.has(Part::GuardSolving)),
        );
        let lasts = Vec::from_iter(
            trace.records().iter().enumerate().rev().filter(|(_, record)| open.remove(&record.at.site)),
        );
        let mut halves = self.halves.lock();
        for (index, record) in lasts {
            Some(trace.offsets(index).map(|it| !it.is_empty()))
                .filter(|it| it.contains(&true))
                .inspect(|&it| halves.note(entry.id, record, it));
        }
        drop(halves);
        self.dependence.lock().note_tainted(tainted);
        let attempts = self.predicates.lock().absorb(outcomes, &program);
        for at in attempts {
            if let Some((trace, index)) = taint.focus(entry, at, true)? {
                repairs.push(parses::repaired(trace, index));
                spellings.extend(parses::respelt(trace, index));
            }
        }
        tools.count_twin_runs(entry.cost.fuel);
        Ok(())
    }

    fn finish(&mut self, Tools { runner, .. }: &mut Tools<'_>, mut task: Tracing, _: Work) -> Result<()> {
        let mutants = Mutants { fuel_boosts: 1, ..Mutants::of(&task.entry, "repair") };
        for mut inputs in task.repairs {
            inputs.retain(|input| self.options.admits(input));
            runner.begin(mutants);
            runner.run(&inputs, &mut Vec::new())?;
            // A word that has been repaired in part shows in no coverage.
            inputs.first().map(|input| runner.adopt(input, Reason::Repair)).transpose()?;
        }
        task.spellings.retain(|input| self.options.admits(input));
        runner.begin(mutants);
        runner.run(&task.spellings, &mut Vec::new()).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use brink_protocol::Kind;
    use brink_solver::Goal;

    use super::*;
    use crate::mock::{self, MAGIC_TEST, ORDINARY, PRODUCT};
    use crate::stages::run;

    #[test]
    fn each_entry_is_traced_once_and_yields_the_outcomes_that_it_misses() {
        mock::campaign(|state, tools| {
            mock::seed(tools, ORDINARY);
            let mut stage = TraceStage::new(state);
            assert!(run(&mut stage, tools).unwrap() && !run(&mut stage, tools).unwrap());
            let tasks = std::iter::from_fn(|| state.predicates.lock().take());
            let wanted = Vec::from_iter(tasks.map(|task| (task.ticket.key.site, task.ticket.key.goal)));
            assert_eq!(
                wanted,
                [(MAGIC_TEST, Goal::Taken(false)), (PRODUCT, Goal::Fire(Kind::SignedOverflow))]
            );
        });
    }

    #[test]
    fn an_entry_waits_while_the_twin_is_over_its_share() {
        mock::campaign(|state, tools| {
            mock::seed(tools, ORDINARY);
            tools.runner.meter.charge(Activity::Twin, Work { total: 1 << 30, ..Work::default() });
            let mut stage = TraceStage::new(state);
            assert!(!run(&mut stage, tools).unwrap());
            stage.is_urgent = true;
            assert!(run(&mut stage, tools).unwrap());
        });
    }
}
