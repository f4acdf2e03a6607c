//! Trials that give one solver every predicate of a set.

mod scores;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use brink_campaign::Sample;
use brink_fuzzer::sets::{Bench, PredicateSet, Score, SetOptions};

pub(crate) use self::scores::{Duel, Row, Scores};
use crate::file::{Budget, Configuration, Target};
use crate::pairing::{Pairing, Work};
use crate::running::Plan;
use crate::trial::Trial;

pub(crate) struct SetWork {
    pub(crate) set: Arc<PredicateSet>,
    options: SetOptions,
    /// The runs for each predicate.
    budget: u64,
}

/// Checks that the set fits its program, and gives a hash of both.
fn check(plan: &Plan<'_>, set: &PredicateSet) -> Result<u64> {
    let (options, before) = ((plan.parse_solver)(&[])?, std::env::current_dir()?);
    set.enter()?;
    let hash = Bench::start(set, &options, &AtomicBool::new(false))?.check()?;
    std::env::set_current_dir(before)?;
    Ok(hash)
}

/// Each configuration on the set of `target`.
pub(crate) fn pairings<'a>(plan: &Plan<'a>, target: &'a Target) -> Result<Vec<Pairing<'a>>> {
    let experiment = plan.experiment;
    let (Some(folder), Budget::Runs(budget)) = (&target.predicates, experiment.budget) else {
        bail!("an experiment on sets needs `execs`, and `predicates` in each target");
    };
    let command = target.command.value.iter().map(Into::into).collect();
    let set =
        PredicateSet::read(Path::new(&folder.value), command).with_context(|| experiment.place(folder))?;
    let has_own_command = !target.command.value.is_empty();
    let place = if has_own_command { experiment.place(&target.command) } else { experiment.place(folder) };
    let (files, set) = (check(plan, &set).context(place)?, Arc::new(set));
    (plan.parse_solver)(&target.options.value).with_context(|| experiment.place(&target.options))?;

    let pair = |configuration: &'a Configuration| {
        let words = [&target.options.value[..], &configuration.options.value].concat();
        let checked = (plan.parse_solver)(&words).and_then(|options| Ok((options.solver.check()?, options)));
        let (solver, options) = checked.with_context(|| experiment.place(&configuration.options))?;
        let work = Work::Set(SetWork { set: set.clone(), options, budget });
        Ok(Pairing::new([&target.name, &configuration.name], work, &words, experiment.budget, files ^ solver))
    };
    experiment.configurations.iter().map(pair).collect()
}

/// Gives the solver each predicate in turn. The trial that it gives has no names yet.
pub(crate) fn run(
    SetWork { set, options, budget }: &SetWork,
    seed: u64,
    interrupt: &AtomicBool,
) -> Result<Trial> {
    let (mut bench, started) = (Bench::start(set, options, interrupt)?, Instant::now());
    let mut scores = Vec::new();
    for frozen in set.predicates.iter().take_while(|_| !interrupt.load(Relaxed)) {
        let transcript =
            bench.solve(frozen, *budget, seed).with_context(|| format!("predicate {}", frozen.number))?;
        scores.push(transcript.score);
    }
    let (seconds, execs) =
        (started.elapsed().as_millis() as f64 / 1000.0, scores.iter().map(Score::cost).sum());
    Ok(Trial {
        end: Sample { seconds, execs, ..Sample::default() },
        twin_execs: scores.iter().map(|score| score.twin_runs).sum(),
        scores,
        ..Trial::default()
    })
}
