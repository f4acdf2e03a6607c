//! One worker's loop: survey a new input, solve a predicate, or run havoc.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_executor::Twin;
use brink_protocol::Operands;
use brink_scheduler::{Schedule, Tier};
use brink_solver::{Answer, Goal, Objective, Problem, Random};
use rand::RngExt;

use crate::analysis::{self, Analyser};
use crate::corpus::{Entry, Novelty};
use crate::numeric::{self, Argument};
use crate::pool::{Pool, lock};
use crate::predicates::{Attempted, Survey, Task};
use crate::runner::Runner;
use crate::{floats, havoc, parses};

/// The runs for a first attempt; a later one from a new input gets up to three times as many. Most end far sooner, for want of a slope.
const FIRST_BUDGET: usize = 400;
/// Later attempts spend all their runs: this many for each failure so far, up to the second figure.
const RETRY_BUDGET: [usize; 2] = [150, 3000];
/// The runs in one turn of havoc.
const HAVOC_RUNS: usize = 96;
/// Havoc on known fields runs in batches and wastes no run, so only one part in this many of its work is charged.
const TYPED_HAVOC_DISCOUNT: u64 = 3;
/// The share of the work, in percent, for turns of havoc that keep ErrBits.
const MEASURED_SHARE: u64 = 15;

/// The most that the twin gets of the work, in percent, after a first allowance in microseconds.
const TWIN_SHARE: u64 = 15;
const TWIN_ALLOWANCE: u64 = 200_000;

pub(crate) struct Worker<'p> {
    pool: &'p Pool<'p>,
    runner: Runner<'p>,
    /// `None` if the twin does not work.
    analyser: Option<Analyser>,
    /// The work that went to the twin: all of it, and the part for first runs.
    twin_work: u64,
    survey_work: u64,
    measured_work: u64,
    rng: Random,
    mutants: Vec<Vec<u8>>,
}

/// The fast program as a solver sees it.
struct Attempt<'a, 'p> {
    runner: &'a mut Runner<'p>,
    /// The attempt ends when the meter reads this, however few runs it has made.
    deadline: u64,
    failure: Option<anyhow::Error>,
}

impl Objective for Attempt<'_, '_> {
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool {
        self.runner.meter.now() < self.deadline
            && self.runner.run(inputs, readings).map_err(|error| self.failure = Some(error)) == Ok(true)
    }

    fn batch_size(&self) -> usize {
        self.runner.batch_size()
    }
}

impl<'p> Worker<'p> {
    pub(crate) fn new(pool: &'p Pool<'p>, runner: Runner<'p>, rng: Random) -> Worker<'p> {
        let twin = Twin::start(pool.target.clone())
            .map_err(|error| pool.warn_once(&format!("fuzzing without a solver, because {error:#}")));
        Worker {
            pool,
            mutants: vec![Vec::new(); runner.batch_size()],
            runner,
            analyser: twin.ok().map(Analyser::new),
            twin_work: 0,
            survey_work: 0,
            measured_work: 0,
            rng,
        }
    }

    /// Surveys the first inputs, and gives whether the target read any of them. `None` if there is no telling.
    pub(crate) fn reads_input(&mut self) -> Result<Option<bool>> {
        let mut verdict = None;
        while verdict != Some(true) && !self.pool.is_stopping() && self.survey_next(true)? {
            verdict = self.analyser.as_ref().map(|analyser| analyser.twin.has_read_input());
        }
        Ok(verdict)
    }

    pub(crate) fn work(&mut self) -> Result<()> {
        while self.pool.runs_left() > 0 {
            let is_capped = self.pool.options.schedule == Schedule::Auto;
            let twin_budget = if is_capped {
                TWIN_ALLOWANCE + self.runner.meter.now() * TWIN_SHARE / 100
            } else {
                u64::MAX
            };
            let may_use_twin = self.twin_work < twin_budget;
            // Entries with nothing but a new count or context seldom bring new predicates, and are many.
            if may_use_twin && self.survey_next(self.survey_work < twin_budget / 3)? {
                continue;
            }
            let task = may_use_twin.then(|| lock(&self.pool.predicates).take()).flatten();
            // Waiting out a hang is nobody's fault, and has a share of its own.
            let before = self.runner.ordinary_work();
            match task {
                Some(task) => {
                    let verdict = self.attempt(&task)?;
                    lock(&self.pool.predicates).finish(task, verdict, self.runner.ordinary_work() - before);
                }
                None => {
                    self.havoc()?;
                    let discount =
                        if self.pool.options.arguments.is_empty() { 1 } else { TYPED_HAVOC_DISCOUNT };
                    lock(&self.pool.predicates)
                        .charge_havoc((self.runner.ordinary_work() - before).div_ceil(discount));
                }
            }
        }
        Ok(())
    }

    /// Queues the predicates of the next new entry. Gives `false` if there is none.
    fn survey_next(&mut self, any: bool) -> Result<bool> {
        let entry = lock(&self.pool.corpus).next_unsurveyed(any);
        let before = self.runner.meter.now();
        let (Some(entry), Some(analyser)) = (entry, &mut self.analyser) else { return Ok(false) };
        let survey = Survey::of(
            &entry,
            analyser.survey(&entry)?,
            &self.runner.program(),
            self.pool.options.running.checks,
        );
        let mismatches = lock(&self.pool.predicates).absorb(survey);
        let mut mended = Vec::new();
        for at in mismatches {
            mended
                .extend(analyser.focus(&entry, at, true)?.map(|(trace, index)| parses::mended(trace, index)));
        }
        self.survey_work += self.account_for_twin(&entry, before);
        self.runner.begin(&entry, "mend", &[], 1);
        for inputs in &mut mended {
            inputs.retain(|input| input.len() <= self.pool.options.longest_input());
            self.runner.run(inputs, &mut Vec::new())?;
            // A word that has been mended in part shows in no coverage.
            inputs.first().map(|input| self.runner.adopt(input, Novelty::Edge)).transpose()?;
        }
        Ok(true)
    }

    /// Counts the twin's runs on `entry` since the meter read `before`, and gives their work.
    fn account_for_twin(&mut self, entry: &Entry, before: u64) -> u64 {
        let Some(analyser) = &mut self.analyser else { return 0 };
        let runs = std::mem::take(&mut analyser.runs);
        (0..runs).for_each(|_| self.runner.meter.count_twin_run(entry.fuel, self.mutants.len() > 1));
        self.pool.twin_execs.fetch_add(runs, Relaxed);
        self.pool.lost_records.fetch_add(analyser.twin.take_lost_records() as u64, Relaxed);
        let work = self.runner.meter.now() - before;
        self.twin_work += work;
        work
    }

    /// Makes one attempt at a predicate.
    fn attempt(&mut self, task: &Task) -> Result<Attempted> {
        let (goal, options, program) = (task.ticket.key.goal, self.pool.options, self.runner.program());
        if let Goal::Fire(kind) = goal
            && lock(&self.pool.known).has(kind, &program.place(task.origin.at.site))
        {
            return Ok(Attempted::Done);
        }
        let entry = lock(&self.pool.corpus).get(task.origin.entry);
        let before = self.runner.meter.now();
        let Some(analyser) = &mut self.analyser else { return Ok(Attempted::Failed) };
        // Where the fields are given, the first run tells well enough which of them feed the predicate.
        let mut known_fields: Vec<_> = options.arguments.iter().map(|argument| argument.field).collect();
        let found = analyser.focus(&entry, task.origin.at, known_fields.is_empty())?.map(|(trace, index)| {
            if known_fields.is_empty() {
                // Later attempts vary, since a field may be something else in disguise.
                let is_typed = task.attempt % 4 != 3;
                let floats = is_typed.then(|| {
                    floats::recognise(trace, index, &program, || task.attempt > 0 && self.rng.random())
                });
                let floats = floats.unwrap_or_default();
                lock(&self.pool.floats).add_fields(&floats);
                let texts = if is_typed { parses::fields(trace, index) } else { Vec::new() };
                known_fields = analysis::fields(options.running.feed.draws_len(), [texts, floats].concat());
            }
            analysis::conditions(trace, index, goal, &program)
        });
        self.account_for_twin(&entry, before);
        let Some((conditions, watches)) = found else { return Ok(Attempted::Failed) };

        let budget = (RETRY_BUDGET[0] * task.attempt as usize)
            .max(if task.origin.is_fresh { FIRST_BUDGET * (1 + task.attempt.min(2) as usize) } else { 0 })
            .min(RETRY_BUDGET[1]);
        let (attempt, is_fresh) = (task.attempt, task.origin.is_fresh);
        let problem = Problem {
            input: &entry.input,
            conditions,
            known_fields: &known_fields,
            max_len: options.longest_input(),
            attempt,
            is_fresh,
            budget,
        };
        self.runner.begin(&entry, "solve", &watches, attempt / 2);
        let deadline = self.runner.meter.now() + self.runner.meter.per_run().max(20) * 2 * budget as u64;
        let mut objective = Attempt { runner: &mut self.runner, deadline, failure: None };
        let solution = brink_solver::solve(options.solver, &problem, &mut objective, &mut self.rng);
        objective.failure.map_or(Ok(()), Err)?;

        let solution = match solution {
            Answer::Solved(input) => input,
            Answer::Nearer(input) if task.ticket.tier == Tier::Guard && !task.origin.is_diffuse => {
                return self.runner.adopt(&input, Novelty::Variation).map(|()| Attempted::Nearer);
            }
            _ => return Ok(Attempted::Failed),
        };
        self.pool.solved[task.ticket.tier as usize].fetch_add(1, Relaxed);
        if task.is_novel && task.ticket.tier == Tier::Original {
            self.runner.keep(&solution, Novelty::Variation)?;
        }
        Ok(Attempted::Done)
    }

    /// The typed fields for a turn of havoc on `input`, or none for a turn on its bytes.
    fn typed_fields(&mut self, input: &[u8]) -> Vec<Argument> {
        let mut arguments = self.pool.options.arguments.clone();
        if arguments.is_empty() && self.rng.random() {
            arguments.extend(lock(&self.pool.floats).fields().iter().copied().map(Argument::any_float));
        }
        arguments.retain(|argument| argument.field.span().end <= input.len());
        arguments
    }

    /// One turn of random changes to an entry, or to the input that has come closest to some float exception.
    fn havoc(&mut self) -> Result<()> {
        let mut entry = lock(&self.pool.corpus).choose(&mut self.rng);
        let (before, finds) = (self.runner.meter.now(), self.runner.finds);
        let mut arguments = self.typed_fields(&entry.input);
        let is_measured = !arguments.is_empty() && self.measured_work * 100 < before * MEASURED_SHARE;
        let is_open = |site, kind| self.runner.is_armed(site, kind);
        let lead = (is_measured && self.rng.random())
            .then(|| lock(&self.pool.floats).lead(is_open, &mut self.rng))
            .flatten();
        if let Some(lead) = &lead {
            (entry.input, entry.number) = (lead.input.clone(), lead.parent);
            arguments.retain(|argument| argument.field.span().end <= entry.input.len());
        }
        let patience = if self.mutants.len() > 1 && self.rng.random_ratio(1, 16) { 2 } else { 0 };
        self.runner.begin(&entry, if arguments.is_empty() { "havoc" } else { "numeric" }, &[], patience);
        if lead.is_some_and(|lead| lead.deserves_keeping) {
            self.runner.adopt(&entry.input, Novelty::Variation)?;
        }
        if is_measured {
            self.runner.measure();
        }

        // A slow entry gets fewer runs. A persistent target gets a single batch.
        let batch_len = (self.mutants.len() / (1 + (entry.fuel / 4) as usize + 4 * patience as usize))
            .max(self.mutants.len().min(8));
        let deadline = before + self.runner.meter.per_run() * 2 * HAVOC_RUNS as u64;
        let mut other = entry.clone();
        for batch in 0..HAVOC_RUNS.div_ceil(self.mutants.len()) {
            if batch % 8 == 0 {
                other = lock(&self.pool.corpus).any(&mut self.rng);
            }
            for mutant in &mut self.mutants[..batch_len] {
                mutant.clear();
                mutant.extend_from_slice(&entry.input);
                if arguments.is_empty() {
                    let (draws_len, max_len) =
                        (self.pool.options.running.feed.draws_len(), self.pool.options.max_len);
                    havoc::mutate_with_draws(mutant, &other.input, draws_len, max_len, &mut self.rng);
                } else {
                    numeric::mutate(mutant, &other.input, &arguments, &mut self.rng);
                }
            }
            if !self.runner.run(&self.mutants[..batch_len], &mut Vec::new())?
                || self.runner.meter.now() > deadline
            {
                break;
            }
        }
        let work = self.runner.meter.now() - before;
        self.measured_work += if is_measured { work } else { 0 };
        lock(&self.pool.corpus).credit(entry.id, work, self.runner.finds - finds);
        Ok(())
    }
}
