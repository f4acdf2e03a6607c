//! Growing a finding's recipe anew on a build that it no longer fails. A fix that only moves the limit fails that.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Finding, FindingId, Input, Obstacle, Setup};
use brink_executor::{Fault, GuardId, Launch, Shortage, Target, findings_of, joined};
use brink_growth::{Bench, Plan, Prospects};
use brink_identity::{Doubt, Judge, Verdict, plain_name};
use rustc_hash::FxHashSet;

use super::{Halted, Instruments, ProgramBench, most_time};
use crate::options::DEFAULT_LARGEST;

/// What other counts of the recipe `input` make of `finding`, with the input that shows it. `None` if none gives it, up to
/// the default of `--largest`, or if the input is no recipe.
pub fn regrow(
    setup: &Setup,
    judge: &mut Judge,
    finding: &Finding,
    input: &Input,
    is_over: &dyn Fn() -> bool,
) -> Result<Option<(Verdict, Input)>> {
    let Some(recipe) = input.recipe().filter(|recipe| !recipe.is_fixed()) else { return Ok(None) };
    let target = Arc::new(Target::open(setup)?);
    let (mut instruments, layout) = (Instruments::start(&target, setup)?, target.layout());
    // A small run loads the libraries.
    let small = joined(setup, &input.clone().for_search());
    target.replayer(setup)?.replay(&small, u64::MAX)?;
    let program = Launch::program(&target);
    let functions = FxHashSet::from_iter(judge.functions_for(finding).iter().map(|name| plain_name(name)));
    let sites = (0..program.site_count()).filter(|&site| {
        !program.site(site).kinds.is_empty() && functions.contains(&plain_name(&program.place(site).function))
    });
    let guards = sites
        .flat_map(|site| setup.checks.at(program.site(site)).iter().map(move |kind| GuardId { site, kind }));
    let errors = guards.flat_map(|guard| findings_of(&[Fault::at_guard(guard, [0; 3], &program)], setup));
    let mut is_same = |error: Finding| {
        let error = judge.quote(error);
        judge.is_same(finding, &error).then_some(error)
    };
    let wanted = FxHashSet::<FindingId>::from_iter(errors.filter_map(&mut is_same).map(|error| error.id()));

    let mut bench = ProgramBench {
        instruments: &mut instruments,
        setup,
        twin: None,
        is_wanted: &|id| wanted.contains(&id),
        is_over,
        is_search: false,
        is_repeatable: false,
        estimated_work: 0,
        was_postponed: false,
        found: Vec::new(),
    };
    let largest = DEFAULT_LARGEST.max(recipe.size());
    let (mut prospects, most_work) =
        (Prospects::default().resumed(largest), |size| most_time(size).as_micros() as u64);
    let mut grow = || {
        prospects.assess(
            &mut bench,
            &Plan { head: layout.head(&small).into(), parent: 0, recipe: recipe.clone() },
        )?;
        while bench.found.is_empty()
            && let Some(climb) = prospects.next_climb(|key| bench.is_open(key), most_work)
        {
            prospects.climb(&mut bench, climb)?;
        }
        anyhow::Ok(())
    };
    let doubt = match grow() {
        Err(error) if error.is::<Halted>() => Some(Doubt::NoRun(error.to_string())),
        grown => grown.map(|()| None)?,
    };
    for found in &bench.found {
        if let Some(error) = findings_of(&found.faults, setup).into_iter().find_map(&mut is_same) {
            return Ok(Some((Verdict::Occurs(error.into()), layout.split(&found.input))));
        }
    }
    let shortage = |obstacle| match obstacle {
        Obstacle::Largest => None,
        Obstacle::Memory => Some(Shortage::Memory),
        Obstacle::Time | Obstacle::Comparison => Some(Shortage::Time),
    };
    let untested =
        prospects.predictions().into_iter().find_map(|(_, prediction)| shortage(prediction.obstacle));
    Ok(doubt.or(untested.map(Doubt::Starved)).map(|doubt| (Verdict::NotShown(doubt), input.clone())))
}
