//! Setting a solver to work on the fast program, for a predicate or a pursuit.

use anyhow::Result;
use brink_campaign::AttemptLog;
use brink_executor::{GuardId, Program, Trace};
use brink_protocol::table::Site;
use brink_protocol::{Kind, Operands};
use brink_solver::{Answer, Field, Goal, Objective, Problem, Random};

use crate::control::Control;
use crate::corpus::Parent;
use crate::floats::Floats;
use crate::guards::GuardStatistics;
use crate::locks::Lock;
use crate::options::{Options, Part};
use crate::runner::{Mutants, Runner};
use crate::state::SharedState;
use crate::taint::conditions::{Conditions, Restated};
use crate::taint::fields;
use crate::tools::Tools;
use crate::tuning::{LEAST_WORK_PER_RUN, OVERTIME_FACTOR};
use crate::{attempts, origin};

/// How hard to try, as a [`Problem`] tells it.
pub(crate) struct Effort {
    /// What the names of new entries call the method.
    pub(crate) method: &'static str,
    pub(crate) attempt: u32,
    pub(crate) is_fresh: bool,
    pub(crate) budget: usize,
}

/// What has come of an attempt.
pub(crate) struct Attempt {
    pub(crate) answer: Answer,
    /// For a guard, by how many bits its largest result was too small. `None` if a limit that the input sets has stopped it.
    pub(crate) bits_short: Option<u32>,
}

/// The fast program as a solver sees it.
struct FastProgram<'a, 's> {
    runner: &'a mut Runner<'s>,
    batch_size: usize,
    conditions: usize,
    runs: usize,
    /// The index of the condition that is a guard, its site, and its error.
    guard: Option<(usize, &'a Site, Kind)>,
    restated: Option<&'a Restated>,
    /// The operands that have come nearest to that error, and their distance.
    closest: Option<(u128, Operands)>,
    /// The attempt ends when the weighted work reaches this, however few runs it has made.
    deadline: u64,
    failure: Option<anyhow::Error>,
}

impl Objective for FastProgram<'_, '_> {
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool {
        let before = readings.len();
        let goes_on = self.runner.meter.start().weighted() < self.deadline
            && self.runner.run(inputs, readings).map_err(|error| self.failure = Some(error)) == Ok(true);
        self.runs += (readings.len() - before) / self.conditions;
        let Some((index, site, kind)) = self.guard else { return goes_on };
        for run in readings[before..].chunks_exact_mut(self.conditions) {
            if index + 1 == self.conditions {
                let measured =
                    run[index].and_then(|operands| Some((site.op.distance(kind, &operands)?, operands)));
                self.closest = self.closest.into_iter().chain(measured).min();
            } else if run[index].is_none_or(|operands| site.op.fired(&operands) != Some(kind)) {
                // A branch after an error is of interest only while the error occurs.
                run[self.conditions - 1] = None;
            } else if let Some(restated) = self.restated {
                run[self.conditions - 1] = run[self.conditions - 1].map(&restated.operands);
            }
        }
        goes_on
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Solving<'s> {
    options: &'s Options,
    batch_size: usize,
    control: &'s Control<'s>,
    floats: &'s Lock<Floats>,
    guards: &'s Lock<GuardStatistics>,
    log: Option<&'s AttemptLog>,
}

impl<'s> Solving<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> Solving<'s> {
        let SharedState { options, control, floats, guards, attempt_log, profile, .. } = state;
        Solving {
            options,
            batch_size: profile.batch_size,
            control,
            floats,
            guards,
            log: attempt_log.as_ref(),
        }
    }

    /// The fields that are known to lie on the way to the record at `index`, for an attempt after this many others.
    pub(crate) fn known_fields(
        &self,
        trace: &Trace,
        index: usize,
        attempt: u32,
        program: &Program,
        rng: &mut Random,
    ) -> Vec<Field> {
        if !self.options.has(Part::Fields) {
            return Vec::new();
        }
        if let Some(arguments) = &self.options.arguments {
            return arguments.iter().map(|argument| argument.field).collect();
        }
        let note_floats = |floats: &[Field]| self.floats.lock().add_fields(floats);
        let mut known =
            fields::known((trace, index), attempt, program, self.options.layout(), rng, note_floats);
        if self.options.setup.feed.calls {
            let head_len = self.options.layout().head(trace.input()).len();
            known.retain(|field| field.start >= head_len);
            known.splice(
                ..0,
                crate::arguments_of(trace.input(), &self.options.setup).into_iter().map(|it| it.field),
            );
        }
        known
    }

    /// Has the solver work on the last of the conditions, from `parent`.
    pub(crate) fn solve(
        &self,
        Tools { runner, solver, rng, .. }: &mut Tools<'_>,
        parent: &Parent,
        Conditions { all: conditions, watches, switches, restated }: Conditions<'_>,
        known_fields: &[Field],
        Effort { method, attempt, is_fresh, budget }: Effort,
    ) -> Result<Attempt> {
        let (options, program) = (self.options, runner.program());
        let guard = conditions.iter().enumerate().find_map(|(index, condition)| match condition.goal {
            Goal::Fire(kind) => Some((index, condition.site, kind)),
            _ => None,
        });
        let allowed = runner.meter.per_run().max(LEAST_WORK_PER_RUN) * OVERTIME_FACTOR * budget as u64;
        let deadline = runner.meter.start().weighted() + allowed;
        runner.begin(Mutants {
            watches: &watches,
            fuel_boosts: attempt / 2,
            aim: guard.map(|(index, ..)| origin::aim_at(&program.place(watches[index].site))),
            deadline: Some(runner.meter.now() + allowed),
            ..Mutants::of(parent, method)
        });
        let mut objective = FastProgram {
            deadline,
            runner,
            batch_size: self.batch_size,
            conditions: conditions.len(),
            runs: 0,
            guard,
            restated,
            closest: None,
            failure: None,
        };
        let head_len = options.layout().head(&parent.input).len();
        let problem = Problem {
            input: &parent.input,
            conditions,
            known_fields,
            switches: &switches,
            joins_bytes: options.has(Part::Fields),
            min_len: head_len,
            max_len: head_len + options.max_len,
            attempt,
            is_fresh,
            budget,
        };
        let outcome = solver.solve(&problem, &mut objective, rng)?;
        let mut bits_short = None;
        if let Some(((index, site, kind), (distance, operands))) = guard.zip(objective.closest) {
            let own = problem.conditions[index].all_offsets();
            let is_own = |field: &Field| {
                field.len == 0 || field.span().any(|at| own.binary_search(&(at as u32)).is_ok())
            };
            bits_short = outcome.fields.iter().all(is_own).then(|| site.op.bits_short(kind, distance));
            self.guards.lock().approach(GuardId { site: watches[index].site, kind }, distance, operands);
        }
        if let Some((log, &at)) = self.log.zip(watches.last()) {
            let place = (at, program.place(at.site));
            let names = [solver.name(), method];
            log.add(&attempts::describe(
                (options, self.control),
                place,
                &problem,
                &outcome,
                names,
                objective.runs,
            ))?;
        }
        objective.failure.map_or(Ok(Attempt { answer: outcome.answer, bits_short }), Err)
    }
}
