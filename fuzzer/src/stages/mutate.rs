//! Turns of havoc: random changes to an entry, or to the input that has come closest to some error.

use anyhow::Result;
use brink_executor::GuardId;
use brink_scheduler::Activity;
use brink_solver::Random;
use rand::RngExt;

use super::Stage;
use crate::corpus::{Corpus, Entry, Novelty};
use crate::floats::Floats;
use crate::locks::Lock;
use crate::meter::Work;
use crate::mutators::bytes::Havoc;
use crate::mutators::numeric::{self, Argument};
use crate::options::{Options, Part};
use crate::origin;
use crate::peaks::Peaks;
use crate::predicates::Predicates;
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::{
    BATCHES_PER_SPLICE_SOURCE, FUEL_PER_BATCH_STEP, HAVOC_FUEL_BOOSTS, HAVOC_RUNS, LEAST_BATCH,
    OVERTIME_FACTOR, TURNS_PER_BOOST,
};

pub(crate) struct MutateStage<'s> {
    corpus: &'s Lock<Corpus>,
    floats: &'s Lock<Floats>,
    peaks: &'s Lock<Peaks>,
    predicates: &'s Lock<Predicates>,
    options: &'s Options,
    is_persistent: bool,
    /// Room for one batch.
    mutants: Vec<Vec<u8>>,
}

/// The plan for one turn.
pub(crate) struct Turn {
    parent: Entry,
    /// The guard whose peak the parent is.
    peak: Option<GuardId>,
    /// The typed fields to change, or none for a turn on bytes.
    fields: Vec<Argument>,
    /// The runs keep ErrBits.
    is_measured: bool,
    /// The parent is a closest input that is to join the corpus.
    adopts_parent: bool,
    fuel_boosts: u32,
    /// How many inputs the worker had kept before.
    earlier_finds: u64,
}

impl<'s> MutateStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> MutateStage<'s> {
        let SharedState { corpus, floats, peaks, predicates, options, profile, .. } = state;
        let mutants = vec![Vec::new(); profile.batch_size];
        MutateStage {
            corpus,
            floats,
            peaks,
            predicates,
            options,
            is_persistent: profile.is_persistent,
            mutants,
        }
    }

    /// A function's arguments; or in every other turn, the floats that traces have shown.
    fn typed_fields(&self, rng: &mut Random) -> Vec<Argument> {
        match &self.options.arguments {
            Some(arguments) => arguments.clone(),
            None if rng.random() => {
                self.floats.lock().fields().iter().copied().map(Argument::any_float).collect()
            }
            None => Vec::new(),
        }
    }
}

impl Stage for MutateStage<'_> {
    type Task = Turn;

    fn activity(&self) -> Activity {
        Activity::Mutate
    }

    fn ready(&mut self, Tools { runner, rng, .. }: &mut Tools<'_>) -> Option<Turn> {
        let kept = self.options.has(Part::Havoc).then(|| self.corpus.lock().choose(rng))?;
        let is_open = |guard| runner.is_armed(guard);
        let has_share = runner.meter.allows(Activity::Peak);
        let peak = has_share
            .then(|| self.peaks.lock().choose(is_open, runner.meter.now(), kept.time, rng))
            .flatten();
        let (peak, mut parent) = match peak {
            Some((guard, start)) => (Some(guard), start),
            None => (None, kept.load(self.options.layout())),
        };
        let mut fields = self.typed_fields(rng);
        fields.retain(|argument| argument.field.span().end <= parent.input.len());
        let is_measured = peak.is_none() && !fields.is_empty() && runner.meter.allows(Activity::Measure);
        let lead = (is_measured && rng.random())
            .then(|| self.floats.lock().lead(|guard| runner.is_armed(guard), rng));
        let mut adopts_parent = false;
        if let Some(lead) = lead.flatten() {
            (parent.input, parent.number, adopts_parent) = (lead.input, lead.parent, lead.deserves_keeping);
            fields.retain(|argument| argument.field.span().end <= parent.input.len());
        }
        let fuel_boosts = if self.is_persistent && peak.is_none() && rng.random_ratio(1, TURNS_PER_BOOST) {
            HAVOC_FUEL_BOOSTS
        } else {
            0
        };
        Some(Turn {
            parent,
            peak,
            fields,
            is_measured,
            adopts_parent,
            fuel_boosts,
            earlier_finds: runner.finds(),
        })
    }

    fn step(&mut self, Tools { runner, rng, .. }: &mut Tools<'_>, turn: &mut Turn) -> Result<()> {
        let (Turn { parent, fields, .. }, layout, before) =
            (&*turn, self.options.layout(), runner.meter.now());
        runner.begin(parent, if fields.is_empty() { "havoc" } else { "numeric" }, &[], turn.fuel_boosts);
        let aim = turn.peak.map(|guard| origin::aim_at(&runner.program().place(guard.site)));
        runner.aim_at(aim);
        if turn.adopts_parent {
            runner.adopt(&parent.input, Novelty::Variation)?;
        }
        if turn.is_measured {
            runner.measure();
        }

        // A slow entry gets fewer runs. A persistent target gets a single batch.
        let (room, slowness) =
            (self.mutants.len(), parent.fuel / FUEL_PER_BATCH_STEP + 4 * u64::from(turn.fuel_boosts));
        let batch_len = (room / (1 + slowness as usize)).max(room.min(LEAST_BATCH));
        let deadline = before + runner.meter.per_run() * OVERTIME_FACTOR * HAVOC_RUNS as u64;
        runner.give_up_at(deadline);
        let havoc = Havoc { layout, max_len: self.options.max_len, tokens: &self.options.dictionary };
        let mut other = parent.clone();
        for batch in 0..HAVOC_RUNS.div_ceil(room) {
            if batch.is_multiple_of(BATCHES_PER_SPLICE_SOURCE) {
                let kept = self.corpus.lock().any(rng);
                // One reading from the disk is enough for a turn.
                if batch == 0 || kept.input.is_ok() {
                    other = kept.load(layout);
                }
            }
            for mutant in &mut self.mutants[..batch_len] {
                mutant.clear();
                mutant.extend_from_slice(&parent.input);
                if fields.is_empty() {
                    havoc.mutate(mutant, &other.input, rng);
                } else {
                    numeric::mutate(mutant, &other.input, fields, rng);
                }
            }
            if !runner.run(&self.mutants[..batch_len], &mut Vec::new())? || runner.meter.now() > deadline {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, Tools { runner, .. }: &mut Tools<'_>, turn: Turn, work: Work) -> Result<()> {
        if turn.is_measured {
            runner.meter.charge(Activity::Measure, work);
        }
        if let Some(guard) = turn.peak {
            runner.meter.charge(Activity::Peak, work);
            self.peaks.lock().charge(guard, &turn.parent, work.weighted());
        } else {
            self.corpus.lock().credit(
                turn.parent.id,
                work.total.max(work.weighted()),
                runner.finds() - turn.earlier_finds,
            );
        }
        self.predicates.lock().charge_havoc(work);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, ORDINARY};
    use crate::stages::run;

    #[test]
    fn havoc_covers_what_taint_cannot_see() {
        mock::campaign(|state, tools| {
            mock::seed(tools, ORDINARY);
            let mut stage = MutateStage::new(state);
            (0..30).for_each(|_| assert!(run(&mut stage, tools).unwrap()));
            assert!((0..4).all(|class| !state.corpus.lock().lacks_edge(mock::edge_of_last_byte(class << 6))));
            assert!(mock::queue_names(state)[1..].iter().all(|name| name.contains(",op:havoc")));
        });
    }

    #[test]
    fn havoc_can_be_turned_off() {
        mock::campaign_without_havoc(|state, tools| {
            mock::seed(tools, ORDINARY);
            assert!(!run(&mut MutateStage::new(state), tools).unwrap());
        });
    }
}
