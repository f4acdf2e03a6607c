//! Turns of havoc: random changes to an entry, or to the input that has come closest to some error.

use anyhow::Result;
use brink_executor::GuardId;
use brink_protocol::Kinds;
use brink_scheduler::{Activity, Level, Yield};
use brink_solver::Random;
use rand::RngExt;

use super::Stage;
use crate::corpus::{EntryId, Parent, Reason};
use crate::floats::Floats;
use crate::leads::{Lead, Leads};
use crate::locks::Lock;
use crate::meter::Work;
use crate::mutators::bytes::Havoc;
use crate::mutators::numeric::{self, Argument};
use crate::options::{Options, Part};
use crate::predicates::Predicates;
use crate::queue::Queue;
use crate::runner::{Mutants, Runner};
use crate::state::SharedState;
use crate::test_calls;
use crate::tools::Tools;
use crate::tuning::{
    BATCHES_PER_SPLICE_SOURCE, FLOAT_ODDS, FUEL_PER_BATCH_STEP, HAVOC_FUEL_BOOSTS, HAVOC_RUNS, LEAST_BATCH,
    LEAST_RELATIVE_YIELD, OVERTIME_FACTOR, PROMOTION_STEP, STALE_PEAK_PARTS, TEXT_ODDS, TURNS_PER_BOOST,
    TURNS_PER_STALE_PEAK,
};
use crate::vocabulary::Vocabulary;
use crate::{origin, text};

/// What a turn takes its parent for.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Bytes,
    Text,
    Numeric,
}

/// Whose turn it is.
#[derive(Clone, Copy)]
enum Owner {
    Entry(EntryId),
    Peak(GuardId),
    Miss(GuardId),
}

pub(crate) struct MutateStage<'s> {
    queue: Queue<'s>,
    floats: &'s Lock<Floats>,
    peaks: &'s Lock<Leads>,
    misses: &'s Lock<Leads>,
    predicates: &'s Lock<Predicates>,
    vocabulary: &'s Lock<Vocabulary>,
    /// This worker's copy of that.
    learnt: Vocabulary,
    options: &'s Options,
    is_persistent: bool,
    /// What each [`Method`] has lately found for this worker.
    yields: [Yield; 3],
    /// Room for one batch.
    mutants: Vec<Vec<u8>>,
}

/// The plan for one turn.
pub(crate) struct Turn {
    owner: Owner,
    parent: Parent,
    method: Method,
    /// The typed fields that a numeric turn changes.
    fields: Vec<Argument>,
    /// The runs keep ErrBits.
    is_measured: bool,
    /// How many inputs the worker had kept before.
    earlier_finds: u64,
}

/// Whether a method with this `rate` of finds gets the turn, against one with the `other`. It has these `odds` at a tie.
fn wins(odds: f64, rate: f64, other: f64, rng: &mut Random) -> bool {
    let odds = odds * (rate / other).clamp(LEAST_RELATIVE_YIELD, LEAST_RELATIVE_YIELD.recip());
    rng.random_bool(odds / (1.0 + odds))
}

impl<'s> MutateStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> MutateStage<'s> {
        let SharedState { floats, peaks, misses, predicates, vocabulary, options, profile, .. } = state;
        MutateStage {
            queue: state.queue(),
            floats,
            peaks,
            misses,
            predicates,
            vocabulary,
            learnt: Vocabulary::default(),
            options,
            is_persistent: profile.is_persistent,
            yields: Default::default(),
            mutants: vec![Vec::new(); profile.batch_size],
        }
    }

    fn checks_floats(&self) -> bool {
        Kinds::FLOAT.iter().any(|kind| self.options.setup.checks.selects(kind, true))
    }

    /// A function's arguments; or in some turns, the floats that traces have shown.
    fn typed_fields(&self, rng: &mut Random) -> Vec<Argument> {
        let [bytes, text, numeric] = self.yields.each_ref().map(Yield::rate);
        let other = if self.yields[Method::Text as usize].has_had_work() { bytes.max(text) } else { bytes };
        match &self.options.arguments {
            Some(arguments) => arguments.clone(),
            None if wins(FLOAT_ODDS[usize::from(!self.checks_floats())], numeric, other, rng) => {
                self.floats.lock().fields().iter().copied().map(Argument::any_float).collect()
            }
            None => Vec::new(),
        }
    }

    /// The numbers that a test passes on `input`, unless it is the turn of its string or buffer.
    fn numbers_of_test(&self, input: &[u8], rng: &mut Random) -> Vec<Argument> {
        let [bytes, text, numeric] = self.yields.each_ref().map(Yield::rate);
        if test_calls::has_bytes(input, self.options.layout()) && !wins(1.0, numeric, bytes.max(text), rng) {
            return Vec::new();
        }
        let mut numbers = test_calls::arguments_of(input, &self.options.setup);
        numbers.retain(|number| !number.range.is_empty());
        numbers
    }

    /// The peak whose turn it is. One that has had its part of the work without rising seldom gets another, and more
    /// seldom still if it is slow.
    fn choose_peak(&self, runner: &Runner<'_>, rng: &mut Random) -> Option<(GuardId, Parent)> {
        let deserves = |lead: &Lead, Level(level): Level| {
            let is_stale = lead.work > 0 && level > runner.meter.now() / STALE_PEAK_PARTS;
            let odds = TURNS_PER_STALE_PEAK * (lead.parent.cost.time / runner.meter.per_run()).max(1);
            !is_stale || rng.random_range(0..odds) == 0
        };
        self.peaks.lock().choose(|guard| runner.is_armed(guard), deserves)
    }

    fn choose(&self, runner: &Runner<'_>, may_measure: bool, rng: &mut Random) -> (Owner, Parent) {
        if runner.meter.allows(Activity::Peak)
            && let Some((guard, parent)) = self.choose_peak(runner, rng)
        {
            return (Owner::Peak(guard), parent);
        }
        if may_measure
            && rng.random()
            && let Some((guard, parent)) =
                self.misses.lock().choose(|guard| runner.is_armed(guard), |_, _| true)
        {
            return (Owner::Miss(guard), parent);
        }
        let kept = self.queue.corpus.lock().choose();
        (Owner::Entry(kept.entry.id), self.queue.load(kept).parent)
    }
}

impl Stage for MutateStage<'_> {
    type Task = Turn;

    fn activity(&self) -> Activity {
        Activity::Mutate
    }

    fn ready(&mut self, Tools { runner, rng, .. }: &mut Tools<'_>) -> Option<Turn> {
        let mut fields = self.options.has(Part::Havoc).then(|| self.typed_fields(rng))?;
        let may_measure = !fields.is_empty() && runner.meter.allows(Activity::Measure);
        let (owner, parent) = self.choose(runner, may_measure, rng);
        if self.options.setup.feed.calls {
            fields = self.numbers_of_test(&parent.input, rng);
        }
        fields.retain(|argument| argument.field.span().end <= parent.input.len());
        let is_text =
            self.options.has(Part::Words) && text::is_text(self.options.layout().bytes(&parent.input));
        let [on_bytes, on_text, _] = self.yields.each_ref().map(Yield::rate);
        let method = match fields[..] {
            [] if is_text && wins(TEXT_ODDS, on_text, on_bytes, rng) => Method::Text,
            [] => Method::Bytes,
            _ => Method::Numeric,
        };
        let is_measured = may_measure && method == Method::Numeric && !matches!(owner, Owner::Peak(_));
        Some(Turn { owner, parent, method, fields, is_measured, earlier_finds: runner.finds() })
    }

    fn step(&mut self, Tools { runner, rng, .. }: &mut Tools<'_>, turn: &mut Turn) -> Result<()> {
        let Turn { owner, ref parent, method, ref fields, is_measured, .. } = *turn;
        let peak = if let Owner::Peak(guard) = owner { Some(guard) } else { None };
        let is_boosted = self.is_persistent && peak.is_none() && rng.random_ratio(1, TURNS_PER_BOOST);
        let plan = Mutants {
            fuel_boosts: if is_boosted { HAVOC_FUEL_BOOSTS } else { 0 },
            aim: peak.map(|guard| origin::aim_at(&runner.program().place(guard.site))),
            is_measured,
            deadline: Some(runner.meter.now() + runner.meter.per_run() * OVERTIME_FACTOR * HAVOC_RUNS as u64),
            ..Mutants::of(parent, ["havoc", "text", "numeric"][method as usize])
        };
        runner.begin(plan);
        // A closest input joins the corpus as it comes nearer, so that the solver can start from it.
        if let Owner::Miss(guard) = owner
            && self.misses.lock().has_risen_by(guard, PROMOTION_STEP)
        {
            runner.adopt(&parent.input, Reason::Approach(guard.site))?;
        }

        // A slow entry gets fewer runs. A persistent target gets a single batch.
        let (room, slowness) =
            (self.mutants.len(), parent.cost.fuel / FUEL_PER_BATCH_STEP + 4 * u64::from(plan.fuel_boosts));
        let batch_len = (room / (1 + slowness as usize)).max(room.min(LEAST_BATCH));
        self.learnt.catch_up(&self.vocabulary.lock());
        let Options { max_len, dictionary, .. } = self.options;
        let havoc = Havoc {
            layout: self.options.layout(),
            max_len: *max_len,
            tokens: dictionary,
            learnt: &self.learnt,
        };
        let mut other = parent.input.clone();
        for batch in 0..HAVOC_RUNS.div_ceil(room) {
            if batch.is_multiple_of(BATCHES_PER_SPLICE_SOURCE) {
                let kept = self.queue.corpus.lock().donor(rng);
                // One reading from the disk is enough for a turn.
                if batch == 0 || kept.unread.is_none() {
                    other = self.queue.load(kept).parent.input;
                }
            }
            for mutant in &mut self.mutants[..batch_len] {
                mutant.clear();
                mutant.extend_from_slice(&parent.input);
                match method {
                    Method::Numeric => numeric::mutate(mutant, &other, fields, rng),
                    _ => havoc.mutate(mutant, &other, method == Method::Text, rng),
                }
            }
            if !runner.run(&self.mutants[..batch_len], &mut Vec::new())?
                || Some(runner.meter.now()) > plan.deadline
            {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, Tools { runner, .. }: &mut Tools<'_>, turn: Turn, work: Work) -> Result<()> {
        if turn.is_measured {
            runner.meter.charge(Activity::Measure, work);
        }
        match turn.owner {
            Owner::Peak(guard) => {
                runner.meter.charge(Activity::Peak, work);
                self.peaks.lock().charge(guard, &turn.parent, work.weighted());
            }
            Owner::Miss(guard) => self.misses.lock().charge(guard, &turn.parent, work.weighted()),
            Owner::Entry(id) => {
                let finds = runner.finds() - turn.earlier_finds;
                self.queue.corpus.lock().credit(id, work.total.max(work.weighted()), finds);
            }
        }
        self.yields[turn.method as usize].add(work.weighted(), work.discoveries);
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
    fn floats_get_few_turns_if_they_are_not_checked_or_find_less() {
        let mut rng = rand::SeedableRng::seed_from_u64(1);
        let mut percent =
            |odds, rate| ((0..10_000).filter(|_| wins(odds, rate, 1.0, &mut rng)).count() + 50) / 100;
        let [checked, unchecked] = FLOAT_ODDS;
        assert!((32..=35).contains(&percent(checked, 1.0)) && percent(checked, 100.0) > 65);
        assert!(percent(checked, 0.0) <= 10 && percent(unchecked, 1.0) <= 10);
    }

    #[test]
    fn havoc_can_be_turned_off() {
        mock::campaign_without_havoc(|state, tools| {
            mock::seed(tools, ORDINARY);
            assert!(!run(&mut MutateStage::new(state), tools).unwrap());
        });
    }
}
