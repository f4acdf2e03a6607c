//! Freezing and solving on the mock target.

use std::fs;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use brink_campaign::{Input, Setup};
use brink_protocol::Checks;
use tempfile::TempDir;

use super::freezing::{candidates, shuffled, take_stable};
use super::rig::Rig;
use super::*;
use crate::mock::{self, ORDINARY, OVERFLOWING};
use crate::solvers::SolverChoice;
use crate::tuning::TWIN_SLOWDOWN;

fn rig() -> Rig {
    mock::campaign(|state, _| Rig::start(state.target, state.profile).unwrap())
}

/// The set that a campaign with this `queue` gives, as it is read back from its folder.
fn frozen(queue: &[&[u8]], selection: &Selection) -> Result<(TempDir, PredicateSet)> {
    let (folder, mut rig, load) = (tempfile::tempdir()?, rig(), |index: usize| Ok(queue[index].to_vec()));
    let chosen = shuffled(
        candidates(&mut rig, Checks::ALL, (0..queue.len()).map(load), &Default::default())?,
        selection,
    )?;
    let (predicates, _) = take_stable(&mut rig, chosen, selection.sample.unwrap_or(usize::MAX), load)?;
    let set = PredicateSet { folder: folder.path().into(), setup: Setup::default(), predicates };
    set.write(|index| Ok(Input::from(load(index)?)))?;
    PredicateSet::read(folder.path(), Vec::new()).map(|set| (folder, set))
}

fn summary(queue: &[&[u8]], selection: &Selection) -> Vec<String> {
    let line =
        |it: &FrozenPredicate| format!("{} {} {}", it.predicate.place.line, it.predicate.goal, it.input);
    frozen(queue, selection).unwrap().1.predicates.iter().map(line).collect()
}

fn solve(set: &PredicateSet, solver: &str, index: usize, budget: u64) -> Result<Transcript> {
    let solver = SolverChoice::BuiltIn(brink_solver::named(solver).unwrap());
    let (options, interrupt) = (SetOptions { solver, has_fields: true }, AtomicBool::new(false));
    Bench::on(rig(), set, &options, &interrupt)?.solve(&set.predicates[index], budget, 1)
}

#[test]
fn each_missed_outcome_is_frozen_once_with_the_first_input_that_reaches_its_site() {
    let all = Selection::default();
    assert_eq!(summary(&[&[0; 8], &[1; 8], ORDINARY, OVERFLOWING], &all), ["1 true 0", "2 fire 2"]);
    assert_eq!(summary(&[OVERFLOWING, ORDINARY], &all), ["1 false 0"]);
}

#[test]
fn predicates_are_chosen_by_kind_or_at_random() {
    let of_kind = |name: &str| Selection { kinds: vec![name.into()], ..Selection::default() };
    for name in ["guards", "integer", "Signed-Overflow"] {
        assert_eq!(summary(&[ORDINARY], &of_kind(name)), ["2 fire 0"]);
    }
    assert_eq!(summary(&[ORDINARY], &of_kind("branches")), ["1 false 0"]);
    let refusal = frozen(&[ORDINARY], &of_kind("float")).unwrap_err().to_string();
    assert!(
        refusal.contains("choose from guards, branches, ") && refusal.contains("signed-overflow"),
        "{refusal}"
    );

    let satisfied = Selection { only_satisfied: true, ..Selection::default() };
    assert_eq!(summary(&[ORDINARY, OVERFLOWING], &satisfied), ["2 fire 0"]);

    let draw =
        |seed| summary(&[ORDINARY], &Selection { sample: Some(1), seed, ..Selection::default() }).concat();
    let drawn = std::collections::BTreeSet::from_iter((0..8).map(draw));
    assert_eq!(Vec::from_iter(drawn), ["1 false 0", "2 fire 0"]);
}

#[test]
fn the_twin_is_paid_for_from_the_budget() {
    let (_folder, set) = frozen(&[&[0; 8], ORDINARY], &Selection::default()).unwrap();
    let Transcript { score, runs, solution, .. } = solve(&set, "gd", 1, 500).unwrap();
    assert!(score.solved && score.twin_runs > 0 && runs.len() as u64 == score.runs, "{score:?}");
    assert_eq!(runs[0].cost, TWIN_SLOWDOWN * score.twin_runs + 1);
    assert_eq!(runs.last().map(|run| (run.cost, run.distance)), Some((score.cost(), Some(0.0))));
    let count = i32::from_le_bytes(solution.unwrap().bytes[2..6].try_into().unwrap());
    assert_eq!(count.checked_mul(1000), None);

    assert!(solve(&set, "gd", 1, score.cost()).unwrap().score.solved);
    let short = solve(&set, "gd", 1, score.cost() - 1).unwrap().score;
    assert_eq!((short.solved, short.cost()), (false, score.cost() - 1));
}

#[test]
fn a_solver_is_retried_until_its_budget_is_spent_or_it_has_nothing_to_try() {
    let (_folder, set) = frozen(&[&[0; 8]], &Selection::default()).unwrap();
    let by_chance = solve(&set, "random", 0, 700).unwrap().score;
    assert_eq!((by_chance.solved, by_chance.cost(), by_chance.attempts), (false, 700, 3));
    assert_eq!(solve(&set, "numfuzz", 0, 700).unwrap().score.runs, 0);
}

#[test]
fn a_set_that_does_not_fit_the_program_is_told_apart_from_a_miss() {
    let (folder, mut set) = frozen(&[ORDINARY], &Selection::default()).unwrap();
    fs::write(folder.path().join("inputs/0"), [0; 8]).unwrap();
    assert!(!solve(&set, "auto", 1, 100).unwrap().score.reached);
    set.predicates[1].site = "ffff".into();
    assert!(solve(&set, "auto", 1, 100).unwrap_err().to_string().contains("lacks predicate 2 at mock.c:2"));
}

#[test]
fn the_list_may_be_edited_and_a_bad_line_is_named() {
    let (folder, _) = frozen(&[ORDINARY], &Selection::default()).unwrap();
    let path = folder.path().join("predicates.jsonl");
    let text = fs::read_to_string(&path).unwrap();
    let second = text.lines().nth(1).unwrap();
    let read = |text: String| {
        fs::write(&path, text).unwrap();
        let set = PredicateSet::read(folder.path(), Vec::new()).map_err(|error| error.to_string())?;
        Ok::<_, String>(Vec::from_iter(set.predicates.iter().map(|frozen| frozen.number)))
    };
    assert_eq!(read(format!("\u{feff}{second}\r\n\r\n")), Ok(vec![2]));
    for (edited, said) in [
        (format!("{text}{second}"), "jsonl:3: predicate 2 is there twice"),
        (format!("\n{}", &second[..20]), "jsonl:2: this is no predicate"),
        (String::new(), "has 0 predicates"),
    ] {
        assert!(read(edited).unwrap_err().contains(said), "{said}");
    }
}
