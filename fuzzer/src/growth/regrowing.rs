//! Growing a finding's recipe anew on a build that it no longer fails. A fix that only moves the limit fails that.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Finding, Input, Obstacle, Prediction, Setup};
use brink_executor::{Fault, GuardId, Launch, Shortage, Target, findings_of, joined};
use brink_growth::{Bench, Key, Large, Plan, Prospects};
use brink_identity::{Doubt, Judge, Verdict, plain_name};
use brink_protocol::Kind;
use rustc_hash::FxHashSet;

use super::bench::grown_kinds;
use super::{Halted, Instruments, ProgramBench, most_time};
use crate::options::DEFAULT_LARGEST;

/// Ever higher counts are tried, whatever is predicted, up to this many bytes and until a run takes this many microseconds.
const MOST_SWEPT: u64 = 64 << 20;
const LONGEST_SWEPT: u64 = 500_000;

/// Why a finding is not shown, if that takes a run on `size` bytes and `--largest` forbids it.
pub(crate) fn beyond_largest(size: u64) -> Doubt {
    Doubt::NoRun(format!(
        "it takes a run on {size} bytes, which is beyond --largest. Resume with a greater one"
    ))
}

/// What other counts of the recipe `input` make of `finding`, with the input that shows it. `None` if none gives it, up to
/// the default of `--largest`, or if the input is no recipe. No run has more than `largest` bytes.
pub fn regrow(
    setup: &Setup,
    judge: &mut Judge,
    finding: &Finding,
    input: &Input,
    largest: u64,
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
    // Nearly every function narrows some length, at a size that has nothing to do with another kind of error.
    let checks = setup.checks.with_lossy(finding.is_lossy_under(setup.checks.with_lossy(true)));
    let guards = sites.flat_map(|site| {
        grown_kinds(checks, program.site(site)).iter().map(move |kind| GuardId { site, kind })
    });
    let mut is_same = |error: Finding| {
        let error = judge.quote(error);
        judge.is_same(finding, &error).then_some(error)
    };
    let (own, others): (Vec<_>, Vec<_>) = guards.partition(|&guard| {
        findings_of(&[Fault::at_guard(guard, [0; 3], &program)], setup)
            .into_iter()
            .any(|it| is_same(it).is_some())
    });
    // These errors do not come nearer themselves. An overflow beside them does, and then causes them.
    let is_consequence = matches!(finding.kind, Kind::NegativeSize | Kind::PointerOverflow | Kind::Crash);
    let sought = own.iter().chain(others.iter().filter(|_| is_consequence));
    let wanted = FxHashSet::from_iter(sought.map(|&guard| program.finding_id(guard)));
    let own = Vec::from_iter(own.into_iter().map(|GuardId { site, kind }| Key { site, kind }));

    let mut bench = ProgramBench {
        instruments: &mut instruments,
        setup,
        twin: None,
        is_wanted: &|id| wanted.contains(&id),
        is_over,
        is_search: false,
        is_repeatable: false,
        estimated_work: 0,
        shortage: None,
        found: Vec::new(),
    };
    let (mut prospects, most_work) =
        (Prospects::default().resumed(largest), |size| most_time(size).as_micros() as u64);
    let plan = Plan { head: layout.head(&small).into(), parent: 0, recipe: recipe.clone() };
    let mut occurrence = |bench: &mut ProgramBench| {
        bench.found.drain(..).find_map(|found| {
            let error = findings_of(&found.faults, setup).into_iter().find_map(&mut is_same)?;
            Some((Verdict::Occurs(error.into()), layout.split(&found.input)))
        })
    };
    let (mut unassessed, most) = (own.clone(), recipe.most_count(MOST_SWEPT.min(largest)).min(MOST_SWEPT));
    // Doubling would give a product that wraps the same low bits each time.
    let raise = |&count: &u64| count.checked_add(count / 2 + 1).filter(|&it| it <= most && recipe.unit() > 0);
    let mut swept = std::iter::successors(raise(&recipe.count), raise);
    let mut grow = || {
        prospects.assess(&mut bench, &plan)?;
        loop {
            if let Some(found) = occurrence(&mut bench) {
                return Ok(Some(found));
            } else if let Some(climb) = prospects.next_climb(|key| bench.is_open(key), most_work) {
                prospects.climb(&mut bench, climb)?;
            } else if let Some(key) = unassessed.pop() {
                prospects.assess_large(&mut bench, &plan, key)?;
            } else if let Some(count) = swept.next() {
                let run = bench.run_large(&plan.at(count), Large { gauged: None, work: 0, memory: 0 })?;
                if run.work > LONGEST_SWEPT {
                    swept.by_ref().for_each(drop);
                }
            } else {
                return anyhow::Ok(None);
            }
        }
    };
    let doubt = match grow() {
        Ok(None) => None,
        Err(error) if error.is::<Halted>() => Some(Doubt::NoRun(error.to_string())),
        found => return found,
    };
    let hindrance = |Prediction { obstacle, size, .. }| match obstacle {
        Obstacle::Largest => (size <= DEFAULT_LARGEST).then(|| beyond_largest(size)),
        Obstacle::Memory => Some(Doubt::Starved(Shortage::Memory)),
        Obstacle::Time | Obstacle::Comparison => Some(Doubt::Starved(Shortage::Time)),
    };
    let mut predictions = prospects.predictions().into_iter().filter(|(key, _)| own.contains(key));
    let untested = predictions.find_map(|(_, prediction)| hindrance(prediction));
    Ok(doubt
        .or(untested)
        .or(bench.shortage.map(Doubt::Starved))
        .map(|doubt| (Verdict::NotShown(doubt), input.clone())))
}
