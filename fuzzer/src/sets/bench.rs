//! Giving one solver the predicates of a set, one at a time and each with the same budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use brink_campaign::Input;
use brink_executor::{Core, InputLayout, Program, SiteId, Trace, joined};
use brink_protocol::Operands;
use brink_protocol::shared::{Execution, MAX_INPUT};
use brink_solver::{Answer, Condition, Goal, Objective, Problem, Random};
use rand::SeedableRng;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::folder::{FrozenPredicate, PredicateSet};
use super::rig::Rig;
use crate::options::DEFAULT_MAX_LEN;
use crate::solvers::{ActiveSolver, SolverChoice};
use crate::taint::{conditions, fields};
use crate::tuning::{MOST_IDLE_ATTEMPTS, TWIN_SLOWDOWN, attempt_budget};

/// How to solve the predicates of a set.
#[derive(Clone)]
pub struct SetOptions {
    /// The solver.
    pub solver: SolverChoice,
    /// Whether bytes may be joined into numbers.
    pub has_fields: bool,
}

/// How a solver fared with one predicate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The predicate's number.
    pub predicate: u32,
    /// Whether its input still reaches it. If not, the solver had no chance.
    pub reached: bool,
    /// Whether it came to hold.
    pub solved: bool,
    /// The runs of the fast program, up to the one that solved it.
    pub runs: u64,
    /// The runs of the twin.
    pub twin_runs: u64,
    /// The solver's attempts.
    pub attempts: u32,
}

impl Score {
    /// All that was spent, in runs of the fast program.
    pub fn cost(&self) -> u64 {
        self.runs + TWIN_SLOWDOWN * self.twin_runs
    }
}

/// One run on the way to a solution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Run {
    /// What had been spent when it ended.
    pub cost: u64,
    /// How many attempts had failed before.
    pub attempt: u32,
    /// How far the predicate was from holding. `None` if it was not reached, or if its operands tell nothing.
    pub distance: Option<f64>,
    /// The line of the first earlier branch that went the other way.
    pub blocked_at: Option<u32>,
}

/// All that a solver did with one predicate.
#[derive(Debug, Default)]
pub struct Transcript {
    /// The totals.
    pub score: Score,
    /// The distance of the frozen input.
    pub first_distance: Option<f64>,
    /// Each run of the fast program.
    pub runs: Vec<Run>,
    /// The input on which the predicate holds.
    pub solution: Option<Input>,
}

/// The fast program as a solver sees it during one attempt.
struct Recording<'a> {
    rig: &'a mut Rig,
    conditions: &'a [Condition<'a>],
    transcript: &'a mut Transcript,
    interrupt: &'a AtomicBool,
    failure: Option<anyhow::Error>,
}

impl Objective for Recording<'_> {
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool {
        let before = readings.len();
        self.failure = self.rig.run(inputs, readings).err();
        for operands in readings[before..].chunks_exact(self.conditions.len()) {
            let distance_of = |index: usize| self.conditions[index].distance(&operands[index]?);
            let last = self.conditions.len() - 1;
            let blocker = (0..last).find(|&index| distance_of(index).is_some_and(|distance| distance > 0.0));
            let Transcript { score, runs, .. } = &mut *self.transcript;
            score.runs += 1;
            runs.push(Run {
                cost: score.cost(),
                attempt: score.attempts,
                distance: distance_of(last),
                blocked_at: blocker.map(|index| self.conditions[index].site.line),
            });
            // The rest of a batch is not charged, so that a harness and a program count alike.
            if distance_of(last) == Some(0.0) {
                break;
            }
        }
        self.failure.is_none() && !self.interrupt.load(Relaxed)
    }

    fn batch_size(&self) -> usize {
        self.rig.profile.batch_size
    }
}

/// A set's program and a solver, both running.
pub struct Bench<'a> {
    set: &'a PredicateSet,
    rig: Rig,
    solver: ActiveSolver<'a>,
    has_fields: bool,
    interrupt: &'a AtomicBool,
    /// The sites that are known so far, by their lasting names.
    sites: FxHashMap<u64, SiteId>,
    _core: Option<Core>,
}

impl<'a> Bench<'a> {
    /// Starts the program of `set`, which must have been [entered](PredicateSet::enter), and the solver.
    pub fn start(
        set: &'a PredicateSet,
        options: &'a SetOptions,
        interrupt: &'a AtomicBool,
    ) -> Result<Bench<'a>> {
        let core = Core::claim();
        Ok(Bench { _core: core, ..Bench::on(Rig::open(&set.setup)?, set, options, interrupt)? })
    }

    pub(super) fn on(
        rig: Rig,
        set: &'a PredicateSet,
        options: &'a SetOptions,
        interrupt: &'a AtomicBool,
    ) -> Result<Bench<'a>> {
        let (solver, has_fields) = (options.solver.start(interrupt)?, options.has_fields);
        Ok(Bench { set, rig, solver, has_fields, interrupt, sites: FxHashMap::default(), _core: None })
    }

    /// Checks that the program has the site of each predicate. Gives a hash of the build, the predicates and their inputs.
    pub fn check(&mut self) -> Result<u64> {
        let mut hash = 0;
        for frozen in &self.set.predicates {
            let (input, ..) = self.prepare(frozen)?;
            hash = twox_hash::XxHash64::oneshot(hash, &[serde_json::to_vec(frozen)?, input].concat());
        }
        Ok(twox_hash::XxHash64::oneshot(
            hash ^ self.rig.program().build(),
            &serde_json::to_vec(&self.set.setup)?,
        ))
    }

    /// Runs the input of `frozen` once. Gives that input, and the predicate in today's numbering of the sites.
    fn prepare(&mut self, frozen: &FrozenPredicate) -> Result<(Vec<u8>, Arc<Program>, Execution, Goal)> {
        let input = joined(&self.set.setup, &self.set.input(frozen.input)?);
        self.rig.calibrate(&input)?;
        let (program, wanted) = (self.rig.program(), &frozen.predicate);
        let new_sites = self.sites.len() as SiteId..program.site_count();
        self.sites.extend(new_sites.map(|site| (program.lasting_name(site), site)));
        let site = u64::from_str_radix(&frozen.site, 16).ok().and_then(|name| self.sites.get(&name).copied());
        let goal_at = |site: SiteId| {
            let is_wanted =
                |goal: &Goal| goal.names(program.site(site)) == (wanted.kind.clone(), wanted.goal.clone());
            Goal::all(program.site(site)).into_iter().find(is_wanted).map(|goal| (site, goal))
        };
        let (site, goal) = site.and_then(goal_at).with_context(|| {
            format!(
                "{} lacks predicate {} at {}:{}, and so is not the build that the set was frozen from; use that build, \
                 or run `brink predicates` again",
                self.set.setup.start.program(),
                frozen.number,
                wanted.place.file,
                wanted.place.line
            )
        })?;
        Ok((input, program, Execution { site, context: wanted.context, occurrence: wanted.occurrence }, goal))
    }

    fn layout(&self) -> InputLayout {
        InputLayout::of(self.set.setup.feed)
    }

    /// Traces `input` for the bytes that feed the execution `at`, and charges the twin's runs to `score`.
    fn trace(&mut self, input: &[u8], at: Execution, score: &mut Score) -> Result<Option<(Trace, usize)>> {
        let twin = &mut self.rig.twin;
        let mut trace = Trace::record(twin, input)?;
        let index = trace.find(at);
        if let Some(index) = index {
            twin.narrow(&mut trace, index)?;
        }
        score.twin_runs += std::mem::take(&mut twin.runs);
        Ok(index.map(|index| (trace, index)))
    }

    /// Makes attempts at `frozen`, as a campaign would, until it holds or `budget` runs are spent. The result depends
    /// on `seed`, and on no other predicate.
    pub fn solve(&mut self, frozen: &FrozenPredicate, budget: u64, seed: u64) -> Result<Transcript> {
        let (input, program, at, goal) = self.prepare(frozen)?;
        let mut rng = Random::seed_from_u64(twox_hash::XxHash64::oneshot(seed, &frozen.number.to_le_bytes()));
        let mut transcript = Transcript {
            score: Score { predicate: frozen.number, ..Score::default() },
            ..Transcript::default()
        };
        let Some((mut trace, mut index)) = self.trace(&input, at, &mut transcript.score)? else {
            return Ok(transcript);
        };
        transcript.score.reached = true;

        let (layout, mut is_fresh, mut idle_attempts) = (self.layout(), true, 0);
        while transcript.score.cost() < budget
            && idle_attempts < MOST_IDLE_ATTEMPTS
            && !self.interrupt.load(Relaxed)
        {
            let (attempt, runs_before) = (transcript.score.attempts, transcript.score.runs);
            let conditions = conditions::of(&trace, index, goal, None, &program);
            if attempt == 0 {
                transcript.first_distance =
                    conditions.all.last().and_then(|last| last.distance(&last.operands));
            }
            let known_fields = match self.has_fields {
                true => fields::known((&trace, index), attempt, &program, layout, &mut rng, |_| {}),
                false => Vec::new(),
            };
            let runs_left = (budget - transcript.score.cost()) as usize;
            let head_len = layout.head(trace.input()).len();
            let problem = Problem {
                input: trace.input(),
                conditions: conditions.all,
                known_fields: &known_fields,
                switches: &conditions.switches,
                joins_bytes: self.has_fields,
                min_len: head_len,
                max_len: (head_len + DEFAULT_MAX_LEN).max(input.len()).min(MAX_INPUT),
                attempt,
                is_fresh,
                budget: attempt_budget(attempt as usize, is_fresh).min(runs_left),
            };
            self.rig.watch(&conditions.watches);
            let mut recording = Recording {
                rig: &mut self.rig,
                conditions: &problem.conditions,
                transcript: &mut transcript,
                interrupt: self.interrupt,
                failure: None,
            };
            let answer = self.solver.solve(&problem, &mut recording, &mut rng)?.answer;
            recording.failure.map_or(Ok(()), Err)?;

            transcript.score.attempts += 1;
            idle_attempts = if transcript.score.runs == runs_before { idle_attempts + 1 } else { 0 };
            is_fresh = false;
            match answer {
                Answer::Solved(solution) => {
                    (transcript.score.solved, transcript.solution) = (true, Some(layout.split(&solution)));
                    break;
                }
                Answer::Nearer(nearer) if frozen.is_guard() && transcript.score.cost() < budget => {
                    if let Some(traced) = self.trace(&nearer, at, &mut transcript.score)? {
                        ((trace, index), is_fresh) = (traced, true);
                    }
                }
                Answer::Nearer(_) | Answer::Failed => {}
            }
        }
        Ok(transcript)
    }
}
