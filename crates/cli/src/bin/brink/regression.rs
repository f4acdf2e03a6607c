//! `brink check` and `brink export`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use brink_campaign::{Campaign, Finding, Input};
use brink_regression::{
    Case, Checked, Destination, Doubt, Expected, Grounds, Known, Outcome, Suite, Today, Verdict,
    read_exported,
};
use brink_report::{counted, position, printable};
use brink_triage::{Budget, Criteria, Group, Review, find_id};
use clap::{Args, value_parser};

use crate::fuzz::interrupt_flag;
use crate::report::CriteriaArguments;
use crate::{Flagged, compiler, options, print, tell};

/// The findings to work on, and the program.
#[derive(Args)]
struct Selection {
    /// The findings, by id or its first digits [default: those that the report shows]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    criteria: CriteriaArguments,
    /// The program and its arguments [default: the command that found each finding]
    #[arg(value_name = "PROGRAM", last = true)]
    command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct CheckArguments {
    /// A campaign's folder, or one that `brink export` has written
    out: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// The runs of the search around the inputs that no longer give their findings; 0 for no search
    #[arg(short = 'E', long, value_name = "N", default_value_t = brink_fuzzer::nearby::DEFAULT_EXECS, value_parser = value_parser!(u64).range(..=1 << 32))]
    execs: u64,
    /// A folder for the other inputs that still give a finding [default: a new temporary one]
    #[arg(short = 'o', long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Record in the exported folder that the findings which still occur are expected to, and that those which are gone
    /// are not
    #[arg(long)]
    record: bool,
}

#[derive(Args)]
pub(crate) struct ExportArguments {
    /// The campaign's folder
    out: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// The folder to write. What it has already stays
    #[arg(short = 'o', long, value_name = "DIR")]
    output: PathBuf,
    /// Record the added findings as known and not yet fixed, so that `brink check` passes while they occur
    #[arg(long)]
    expect: bool,
    /// Settle for the smallest input so far after this many runs for each
    #[arg(short = 'E', long, value_name = "N", default_value_t = 1000)]
    execs: u64,
    /// Or after this long for each: 30, 90s, 10m
    #[arg(short = 'V', long, value_name = "D", default_value = "1s", value_parser = options::duration)]
    time: Duration,
}

/// The findings of `campaign` with these `ids`, or else those that `pick` takes from each group that the report shows.
fn cases_of(
    campaign: &Campaign,
    ids: &[String],
    criteria: &Criteria,
    pick: fn(&Group) -> Vec<usize>,
) -> Result<Vec<Case>> {
    campaign.damage.iter().for_each(|text| tell(&format!("brink: warning: passing over a file: {text}")));
    let review = Review::of(campaign, criteria)?;
    let indices = if ids.is_empty() {
        review.shown_groups().iter().flat_map(pick).collect()
    } else {
        review.find(ids)?
    };
    Ok(indices
        .into_iter()
        .map(|index| Case::of(campaign, review.findings[index].stored))
        .collect::<Result<_, _>>()?)
}

/// Those of the `exported` cases that `ids` name, by id or by file, or else those that the criteria leave.
fn choose(mut exported: Vec<Case>, ids: &[String], criteria: &Criteria) -> Result<Vec<Case>> {
    ensure!(criteria.baseline.is_none(), "an exported folder has no use for --baseline; leave that out");
    let is_wanted = |it: &Finding| {
        criteria.checks.selects(it.kind, it.is_undefined()) && criteria.suppressions.matching(it).is_none()
    };
    if ids.is_empty() {
        exported.retain(|case| is_wanted(&case.finding));
        return Ok(exported);
    }
    let find = |typed: &String| {
        let by_name = exported.iter().position(|case| case.input.file_name() == Path::new(typed).file_name());
        Ok(exported[by_name.map_or_else(|| find_id(exported.iter().map(|case| case.id), typed), Ok)?].clone())
    };
    ids.iter().map(find).collect()
}

/// Saves the other `input` that gives the finding of `case`, and gives its path.
fn save(case: &Case, input: &Input, folder: &mut Option<PathBuf>) -> Result<PathBuf> {
    let folder = match folder {
        Some(folder) => folder,
        none => none.insert(tempfile::Builder::new().prefix("brink-check-").tempdir()?.keep()),
    };
    std::fs::create_dir_all(&folder).ok();
    let path = folder.join(case.id.to_string());
    brink_triage::inputs::store(&path, input, true).map(|()| path)
}

/// What a line of `brink check` says of a finding.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Occurs,
    /// It occurs or may, and the exported folder expects that.
    AsExpected,
    NotShown,
    Gone,
}

impl State {
    fn of(Checked { outcome, new_end, .. }: &Checked, is_expected: bool) -> State {
        // What is expected is the finding, and not a crash beside it.
        let is_expected = is_expected && new_end.is_none();
        match outcome {
            Outcome::Own(Verdict::Gone(_)) => State::Gone,
            // An expected finding passes whether that error is it or not.
            Outcome::Own(Verdict::NotShown(Doubt::CouldBe(_))) if is_expected => State::AsExpected,
            Outcome::Own(Verdict::NotShown(_)) => State::NotShown,
            _ if is_expected => State::AsExpected,
            _ => State::Occurs,
        }
    }
}

/// How `now` differs from the `old` finding that it is.
fn changes(old: &Finding, now: &Finding) -> String {
    let name = |finding: &Finding| Path::new(&finding.place.file).file_name().map(OsString::from);
    let kind = if now.kind == old.kind { String::new() } else { format!(" as {}", now.kind) };
    if name(now) != name(old) {
        format!("{kind}, now at {}", position(&now.place))
    } else if now.place.line != old.place.line {
        format!("{kind}, now at line {}", now.place.line)
    } else {
        kind
    }
}

fn line(
    checked @ Checked { case, outcome, new_end }: &Checked,
    is_expected: bool,
    folder: &mut Option<PathBuf>,
) -> Result<String> {
    let old = &case.finding;
    let state = match outcome {
        Outcome::Own(Verdict::Occurs(now)) => format!("still occurs{}", changes(old, now)),
        Outcome::OccursNearby(now, input) => {
            let link = if now.kind == old.kind { " as" } else { ", with" };
            let operation = now.operation.as_ref().map(|it| format!("{link} {it}")).unwrap_or_default();
            let path = save(case, input, folder)?;
            format!("still occurs{}{operation}, on the nearby input {}", changes(old, now), path.display())
        }
        Outcome::Own(Verdict::NotShown(doubt)) => format!("not shown: {doubt}"),
        Outcome::Own(Verdict::Gone(None)) => "gone".into(),
        Outcome::Own(Verdict::Gone(Some(end))) => {
            format!("gone, but its input ends in a known {} at {}", end.kind, position(&end.place))
        }
    };
    let note = match (State::of(checked, is_expected), new_end) {
        (State::Occurs, Some(end)) => {
            &format!(", and its input now ends in a {} at {}", end.kind, position(&end.place))
        }
        (State::AsExpected, _) => " (expected)",
        (State::Gone, _) if is_expected => " (was expected to occur)",
        _ => "",
    };
    Ok(printable(&format!("{}  {}: {}: {state}{note}", case.id, position(&old.place), old.kind)))
}

/// What `brink check` takes from a campaign or an exported folder.
struct Folder {
    cases: Vec<Case>,
    known: Known,
    /// The inputs of all its findings, chosen or not.
    inputs: Vec<PathBuf>,
    /// Only an exported folder has this.
    expected: Option<Expected>,
    /// It is a campaign that may lack findings, since it has lost files or could not do its job.
    is_incomplete: bool,
}

impl Folder {
    fn read(out: &Path, ids: &[String], criteria: &Criteria) -> Result<Folder> {
        if let Some(Suite { cases, known, expected }) = read_exported(out)? {
            let names = HashSet::<String>::from_iter(cases.iter().map(Case::name));
            for name in expected.names().iter().filter(|name| !names.contains(*name)) {
                let path = expected.path().display();
                tell(&printable(&format!(
                    "brink: warning: {path} names `{name:.200}`, which is no test; remove that line"
                )));
            }
            let inputs = cases.iter().map(|case| case.input.clone()).collect();
            let cases = choose(cases, ids, criteria)?;
            return Ok(Folder { cases, known, inputs, expected: Some(expected), is_incomplete: false });
        }
        let campaign = Campaign::read(out)?;
        campaign.failures.iter().for_each(|text| tell(&printable(&format!("brink: warning: {text}"))));
        let inputs = campaign.findings.iter().map(|stored| std::path::absolute(out.join(&stored.input)));
        let cases = cases_of(&campaign, ids, criteria, |group| group.all().collect())?;
        let is_void = !campaign.failures.is_empty() && campaign.findings.is_empty();
        Ok(Folder {
            cases,
            known: Known::of(&campaign),
            inputs: inputs.collect::<Result<_, _>>()?,
            expected: None,
            is_incomplete: ids.is_empty() && (campaign.lost_descriptions > 0 || is_void),
        })
    }
}

/// Has the findings that occur `expected`, and those that are gone not. One that is not shown stays as it is.
fn record(checked: &[Checked], expected: &mut Expected) -> Result<()> {
    let mut changes = 0;
    for checked in checked {
        let state = State::of(checked, false);
        if state != State::NotShown && expected.set(&checked.case.name(), state == State::Occurs) {
            changes += 1;
        }
    }
    if changes > 0 {
        expected.save()?;
    }
    tell(&format!("Recorded {} in {}", counted(changes, "change"), expected.path().display()));
    Ok(())
}

/// The last line: how many findings have each of the `states`.
fn summary(states: &[State]) -> String {
    let count = |state| states.iter().filter(|&&it| it == state).count();
    let rare = [(State::NotShown, "not shown"), (State::AsExpected, "as expected")];
    let rare = rare.into_iter().filter(|&(state, _)| count(state) > 0);
    format!(
        "{} checked: {} still there, {} gone{}",
        counted(states.len(), "finding"),
        count(State::Occurs),
        count(State::Gone),
        String::from_iter(rare.map(|(state, words)| format!(", {} {words}", count(state))))
    )
}

pub(crate) fn check(arguments: CheckArguments) -> Result<Flagged> {
    let CheckArguments { out, selection: Selection { ids, criteria, command }, execs, save, record: records } =
        arguments;
    let criteria = criteria.read()?;
    let Folder { cases, known, inputs, mut expected, is_incomplete } = Folder::read(&out, &ids, &criteria)?;
    ensure!(
        expected.is_some() || !records,
        "--record needs an exported folder; make one with `brink export`"
    );
    let (mut folder, today) = (save.map(std::path::absolute).transpose()?, Today::new(command, compiler()?)?);
    let (suppressions, interrupt) = (&criteria.suppressions, &*interrupt_flag()?);
    let grounds = Grounds { known: &known, inputs: &inputs, suppressions, execs, interrupt };
    let checked = brink_regression::check(&cases, &today, &grounds)?;
    if let Some(expected) = expected.as_mut().filter(|_| records) {
        record(&checked, expected)?;
    }

    let is_expected =
        |it: &Checked| expected.as_ref().is_some_and(|all| all.names().contains(&it.case.name()));
    let lines =
        checked.iter().map(|it| line(it, is_expected(it), &mut folder)).collect::<Result<Vec<_>>>()?;
    print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    let states = Vec::from_iter(checked.iter().map(|it| State::of(it, is_expected(it))));
    tell(&summary(&states));
    let fixed =
        checked.iter().zip(&states).filter(|&(it, &state)| state == State::Gone && is_expected(it)).count();
    if fixed > 0 {
        tell(&format!(
            "Gone, but still listed as expected: {}. To fail if they come back, run: brink check {} --record",
            counted(fixed, "finding"),
            out.display()
        ));
    }
    let is_absent = |it: &Checked| matches!(it.outcome, Outcome::Own(Verdict::NotShown(Doubt::Absent(_))));
    if let Some(first) = checked.first().filter(|_| checked.iter().all(is_absent)) {
        let file = printable(&first.case.finding.place.file);
        bail!(
            "the program has no guards from {file}, or from any other file with a finding; name the one that has them"
        );
    }
    Ok(is_incomplete || states.iter().any(|state| matches!(state, State::Occurs | State::NotShown)))
}

pub(crate) fn export(arguments: ExportArguments) -> Result<Flagged> {
    let ExportArguments { out, selection: Selection { ids, criteria, command }, output, expect, execs, time } =
        arguments;
    let campaign = Campaign::read(&out)?;
    let cases = cases_of(&campaign, &ids, &criteria.read()?, |group| vec![group.leader])?;
    let (known, destination) = (Known::of(&campaign), Destination { folder: &output, expects: expect });
    let (today, interrupt, mut added) = (Today::new(command, compiler()?)?, interrupt_flag()?, 0);
    let budget = Budget { execs, time: Some(time), interrupt: &interrupt };
    brink_regression::export(&cases, &known, &destination, &today, &budget, &mut |case, exported| {
        added += 1;
        let note = match (exported.occurs, exported.is_recipe) {
            (false, _) => "; not minimised, since today's build does not show the finding",
            (true, true) => "; a recipe, which other tools need through `brink expand`",
            (true, false) => "",
        };
        let line =
            format!("{}: {}{note}", output.join(&case.input).display(), brink_report::size(exported.len));
        print(|out| writeln!(out, "{}", printable(&line)))
    })?;
    tell(&format!("Added {}. Run them with: brink check {}", counted(added, "input"), output.display()));
    Ok(false)
}
