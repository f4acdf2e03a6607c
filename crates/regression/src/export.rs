//! Writing findings as a folder of small inputs with readable names.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use brink_campaign::{Finding, Input, Place, Relations, Setup};
use brink_executor::{Fault, Launch, Replay, Replayer, Target, findings_of, joined};
use brink_identity::{Identity, Judge, Known, Sources, Verdict, file_name, pair};
use brink_protocol::Kind;
use brink_triage::{Budget, inputs};

use crate::manifest::Manifest;
use crate::{Case, Expected, Today};

/// The bytes of a longer input are not probed one by one.
const MOST_PROBED: usize = 2048;

/// One input that has been written.
pub struct Exported {
    /// The input's length, which for a recipe is that of what it stands for.
    pub len: u64,
    /// It is stored as a recipe.
    pub is_recipe: bool,
    /// Whether today's build still shows the finding on it. If not, the input could not be minimised.
    pub occurs: bool,
}

/// A name such as `signed-overflow-image.c-19`, of characters that need no quoting.
fn name_of(finding: &Finding) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let file = String::from_iter(file_name(&finding.place.file).chars().map(plain).take(100));
    if file.is_empty() {
        finding.kind.to_string()
    } else {
        format!("{}-{file}-{}", finding.kind, finding.place.line)
    }
}

/// The offsets of `input` at which a change moves the operands of `error`, as ranges. A block is changed whole, and is
/// halved only if that makes a difference.
fn feeding_bytes(
    replayer: &mut Replayer,
    setup: &Setup,
    input: &Input,
    error: &Fault,
) -> Result<Vec<[u32; 2]>> {
    let (len, operands) = (input.bytes.len(), |fault: &Fault| fault.firing.as_ref().map(|it| it.operands));
    let (mut ranges, mut blocks) = (Vec::<[u32; 2]>::new(), Vec::new());
    if (1..=MOST_PROBED).contains(&len) && error.firing.is_some() {
        blocks.push(0..len);
    }
    while let Some(block) = blocks.pop() {
        // Equal changes to two bytes would cancel in their difference.
        let mut changed = input.clone();
        changed.bytes[block.clone()]
            .iter_mut()
            .zip([1, 2, 4].iter().cycle())
            .for_each(|(byte, bit)| *byte ^= bit);
        let faults = replayer.replay(&joined(setup, &changed), brink_fuzzer::nearby::FUEL)?.faults;
        let is_moved = faults
            .iter()
            .find(|fault| fault.id() == error.id())
            .map(|fault| operands(fault) != operands(error));
        let (offset, middle) = (block.start as u32, block.start.midpoint(block.end));
        if block.len() > 1 && is_moved != Some(false) {
            blocks.extend([middle..block.end, block.start..middle]);
        } else if is_moved == Some(true) {
            match ranges.last_mut().filter(|[_, last]| last + 1 == offset) {
                Some([_, last]) => *last = offset,
                None => ranges.push([offset; 2]),
            }
        }
    }
    Ok(ranges)
}

/// Today's build, started for the findings that are run alike.
struct Bench<'k> {
    target: Arc<Target>,
    replayer: Replayer,
    judge: Judge,
    known: &'k Known,
}

/// Shrinks `input` while it shows the finding of `case`, and updates that. Gives all the errors that the result has, or
/// `None` if today's build does not show the finding.
fn minimise(
    case: &mut Case,
    input: &mut Input,
    Bench { target, replayer, judge, known }: &mut Bench,
    setup: &Setup,
    budget: &Budget,
) -> Result<Option<Vec<Finding>>> {
    let mut run = brink_identity::replay(replayer, setup, input)?;
    if !judge.is_for(&Launch::program(target)) {
        *judge = Judge::new(&Launch::program(target), known, Sources::default());
    }
    let evidence = judge.study(&run);
    let Verdict::Occurs(seen) = judge.verdict(&case.finding, &evidence, &|_| false) else { return Ok(None) };
    // A function's arguments and a recipe have been made short already.
    if case.finding.call.is_some() || input.recipe().is_some() {
        return Ok(Some(run.errors));
    }
    run.faults.retain(|fault| fault.id() == seen.id() || fault.ends_run());
    // Each try that keeps a hang would take the whole time limit.
    if run.faults.iter().any(|fault| fault.kind == Kind::Hang)
        && budget.time.is_some_and(|time| time <= setup.limits.time)
    {
        return Ok(Some(run.errors));
    }
    brink_triage::shrink_keeping(input, &run.faults, replayer, setup, budget)?;
    let faults = replayer.replay(&joined(setup, input), u64::MAX)?.faults;
    let errors = findings_of(&faults, setup);
    if let Some((fault, error)) = faults.iter().zip(&errors).find(|(fault, _)| fault.id() == seen.id()) {
        case.finding.bytes = feeding_bytes(replayer, setup, input, fault)?;
        (case.finding.run, case.finding.crashes_later) = (error.run, error.crashes_later);
        if error.kind == case.finding.kind {
            case.finding.operation.clone_from(&error.operation);
        }
    }
    Ok(Some(errors))
}

/// `finding` without what is particular to one checkout or one campaign. It is stored in `folder`.
fn portable(finding: Finding, folder: &Path) -> Finding {
    let relative = |place: &Place| {
        let file = if place.file.starts_with('/') { file_name(&place.file) } else { &place.file };
        Place { file: file.into(), path: String::new(), ..place.clone() }
    };
    let mut setup = finding.setup.clone();
    let start = &mut setup.start;
    for program in start.command.iter_mut().take(1) {
        *program = Path::new(program)
            .strip_prefix(&start.folder)
            .map_or(program.clone(), |it| Path::new(".").join(it).into());
    }
    start.folder = pathdiff::diff_paths(&start.folder, folder).unwrap_or(start.folder.clone());
    Finding {
        place: relative(&finding.place),
        stack: finding.stack.iter().take(2).map(relative).collect(),
        setup,
        flow: None,
        fingerprint: None,
        not_shown: None,
        last_words: Vec::new(),
        caused_by: None,
        follows: None,
        preceded_by: None,
        relations: Relations::default(),
        found_at_seconds: 0.0,
        found_at_execs: 0,
        ..finding
    }
}

/// Where to export.
pub struct Destination<'a> {
    /// The folder.
    pub folder: &'a Path,
    /// The findings that are added are expected to occur, since they are not yet fixed.
    pub expects: bool,
}

/// Adds a minimised input for each of `cases` to a folder, and tells `observer` of each. No file that is there is
/// replaced, and a finding that is there is not added again. `known` is what their campaign knows.
pub fn export(
    cases: &[Case],
    known: &Known,
    &Destination { folder, expects }: &Destination,
    today: &Today,
    budget: &Budget,
    observer: &mut dyn FnMut(&Case, Exported) -> Result<()>,
) -> Result<()> {
    let mut manifest = Manifest::read(folder)?;
    manifest.known.extend(known.clone());
    manifest.write(folder)?;
    let folder = &folder.canonicalize()?;
    let mut expected = Expected::read(folder)?;
    manifest.cases.retain(|case| folder.join(&case.input).exists());
    let identities = |cases: &[Case]| Vec::from_iter(cases.iter().map(|case| Identity::of(&case.finding)));
    let mut present = vec![None; cases.len()];
    pair(&identities(cases), &identities(&manifest.cases), known.functions.as_ref(), &mut present);

    for (stored, indices) in today.batches(cases) {
        let setup = today.enter(&stored)?;
        let target = Arc::new(Target::open(&setup)?);
        let replayer = Replayer::start(target.clone(), setup.checks, false)?;
        let judge = Judge::new(&Launch::program(&target), known, Sources::default());
        let mut bench = Bench { target, replayer, judge, known };
        for mut case in
            indices.into_iter().filter(|&index| present[index].is_none()).map(|index| cases[index].clone())
        {
            let mut input = Input::read(&case.input)?;
            let errors = minimise(&mut case, &mut input, &mut bench, &setup, budget)?;
            ensure!(!budget.interrupt.load(Relaxed), "interrupted; run the command again for the rest");
            let (stem, occurs) = (name_of(&case.finding), errors.is_some());
            let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
            let is_free = |name: &String| fs::symlink_metadata(folder.join(name)).is_err();
            case.input = names.find(is_free).context("no name is free")?.into();
            inputs::store(&folder.join(&case.input), &input, false)?;

            // The smaller input may have errors that the campaign has not seen.
            let others = Vec::from_iter(errors.into_iter().flatten().map(|error| bench.judge.quote(error)));
            let others =
                others.iter().filter(|error| !bench.judge.is_same(&case.finding, error)).map(Identity::of);
            manifest.known.extend(Known { errors: Some(others.collect()), functions: None });
            case.finding.setup.start = stored.start.clone();
            case.finding = portable(case.finding, folder);
            manifest.cases.push(case.clone());
            manifest.write(folder)?;
            if expected.set(&case.name(), expects && occurs) {
                expected.save()?;
            }
            observer(&case, Exported { len: input.size(), is_recipe: input.recipe().is_some(), occurs })?;
        }
    }
    Ok(())
}
