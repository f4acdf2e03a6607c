//! Whether findings still occur in today's build.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use brink_campaign::{Finding, FindingId, Input, Setup};
use brink_executor::{Launch, Replay, Replayer, Target, findings_of, joined};
use brink_fuzzer::nearby;
use brink_identity::{Doubt, Judge, Known, Sources, Verdict, plain_name};
use brink_triage::Suppressions;

use crate::{Case, Today};

/// What has become of a finding.
pub enum Outcome {
    /// What the run on its own input tells. If that has it gone, no other input that was tried gives it either.
    Own(Verdict),
    /// Its own input no longer gives it, but this one does.
    OccursNearby(Box<Finding>, Input),
}

/// A finding, and what has become of it.
pub struct Checked<'c> {
    /// The finding.
    pub case: &'c Case,
    /// What has become of it.
    pub outcome: Outcome,
    /// The crash or hang in which its input now ends, although it used to run to its end.
    pub new_end: Option<Finding>,
}

/// What a check goes by, apart from the findings and the program.
pub struct Grounds<'a> {
    /// What the campaign or the exported folder knows of the build that had the findings.
    pub known: &'a Known,
    /// The inputs of all its findings. One finding may occur on the input of another.
    pub inputs: &'a [PathBuf],
    /// The errors of today's build that the user accepts.
    pub suppressions: &'a Suppressions,
    /// The runs of the search around the inputs. With none, only a finding's own input is tried.
    pub execs: u64,
    /// Ends the check when it is set.
    pub interrupt: &'a AtomicBool,
}

impl Grounds<'_> {
    fn go_on(&self) -> Result<()> {
        ensure!(!self.interrupt.load(Relaxed), "interrupted; run the command again");
        Ok(())
    }

    /// Whether `error` is not to be taken for the finding of `case`. A suppressed finding is checked only if it is named,
    /// and its own suppression then hides nothing.
    fn accepts(&self, case: &Case, error: &Finding) -> bool {
        let is_suppressed = |finding| self.suppressions.matching(finding).is_some();
        case.has_neighbour(error) || is_suppressed(error) && !is_suppressed(&case.finding)
    }
}

/// The findings that are run alike.
struct Batch<'c, 'g> {
    grounds: &'g Grounds<'g>,
    judge: Judge,
    checked: Vec<Checked<'c>>,
    /// The findings that seem to be gone, by each function that may hold their code.
    open: HashMap<String, Vec<usize>>,
    /// The errors of other inputs that have been compared with those.
    noted: HashSet<FindingId>,
}

impl<'c> Batch<'c, '_> {
    fn seems_gone(&self, index: usize) -> bool {
        matches!(self.checked[index].outcome, Outcome::Own(Verdict::Gone(_)))
    }

    fn open_cases(&self) -> Vec<&'c Case> {
        (0..self.checked.len())
            .filter(|&index| self.seems_gone(index))
            .map(|index| self.checked[index].case)
            .collect()
    }

    /// Notes that another `input` than their own gives `error`, for the findings that seemed to be gone.
    fn note(&mut self, error: Finding, input: &Input) {
        let Some(open) =
            self.open.get(&plain_name(&error.place.function)).filter(|_| self.noted.insert(error.id()))
        else {
            return;
        };
        let error = self.judge.quote(error);
        for &index in open {
            let case = self.checked[index].case;
            if self.seems_gone(index)
                && !self.grounds.accepts(case, &error)
                && self.judge.is_same(&case.finding, &error)
            {
                self.checked[index].outcome = Outcome::OccursNearby(error.clone().into(), input.clone());
            }
        }
    }

    /// Looks for the findings that seem to be gone on the `inputs` of the others, and then around their own.
    fn search(&mut self, replayer: &mut Replayer, setup: &Setup, inputs: &[PathBuf]) -> Result<()> {
        let mut focus = BTreeSet::new();
        for index in Vec::from_iter((0..self.checked.len()).filter(|&index| self.seems_gone(index))) {
            let functions = self.judge.functions_for(&self.checked[index].case.finding);
            for name in BTreeSet::from_iter(functions.iter().map(|name| plain_name(name))) {
                self.open.entry(name).or_default().push(index);
            }
            focus.extend(functions);
        }
        if self.open.is_empty() {
            return Ok(());
        }
        let mut tried = HashSet::new();
        for input in inputs
            .iter()
            .filter_map(|path| Input::read(path).ok())
            .map(Input::for_search)
            .filter(|it| tried.insert(digest(it)))
        {
            self.grounds.go_on()?;
            let faults = replayer.replay(&joined(setup, &input), nearby::FUEL)?.faults;
            findings_of(&faults, setup).into_iter().for_each(|error| self.note(error, &input));
        }
        let (open, Grounds { execs, interrupt, .. }) = (self.open_cases(), self.grounds);
        if !open.is_empty() {
            let inputs = open.iter().map(|case| Ok((&case.finding, Input::read(&case.input)?)));
            let search = nearby::Search { setup, focus, execs: *execs, time: None, interrupt };
            for (error, input) in search.around(inputs.collect::<Result<_>>()?)? {
                self.note(error, &input);
            }
        }
        for index in Vec::from_iter((0..self.checked.len()).filter(|&index| self.seems_gone(index))) {
            let (Checked { case, outcome, .. }, is_over) =
                (&mut self.checked[index], &|| interrupt.load(Relaxed));
            let input = Input::read(&case.input)?;
            let largest = brink_fuzzer::DEFAULT_LARGEST.max(input.recipe().map_or(0, |it| it.size()));
            match brink_fuzzer::regrow(setup, &mut self.judge, &case.finding, &input, largest, is_over)? {
                Some((Verdict::Occurs(error), _)) if self.grounds.accepts(case, &error) => {}
                Some((Verdict::Occurs(error), input)) => *outcome = Outcome::OccursNearby(error, input),
                Some((verdict, _)) => *outcome = Outcome::Own(verdict),
                None => {}
            }
        }
        self.grounds.go_on()
    }
}

/// The indices of `cases`, with those together whose inputs are equal. One run serves them all.
fn by_input(cases: &[&Case]) -> Vec<Vec<usize>> {
    let (mut groups, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (index, case) in cases.iter().enumerate() {
        let contents = Input::read(&case.input).map(|input| digest(&input)).map_err(|_| &case.input);
        let number = *numbers.entry(contents).or_insert(groups.len());
        groups.resize(groups.len().max(number + 1), Vec::new());
        groups[number].push(index);
    }
    groups
}

fn digest(input: &Input) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(input)
}

fn in_order<'c>(mut numbered: Vec<(usize, Checked<'c>)>) -> Vec<Checked<'c>> {
    numbered.sort_by_key(|(index, _)| *index);
    numbered.into_iter().map(|(_, checked)| checked).collect()
}

fn check_batch<'c>(setup: &Setup, cases: &[&'c Case], grounds: &Grounds) -> Result<Vec<Checked<'c>>> {
    let target = Arc::new(Target::open(setup)?);
    let mut replayer = Replayer::start(target.clone(), setup.checks, false)?;
    let mut judge = Judge::new(&Launch::program(&target), grounds.known, Sources::default());
    let groups = by_input(cases);
    let mut checked = Vec::new();
    // A run may load a library that holds the code of an earlier finding. All are then judged again.
    while checked.len() < cases.len() {
        for indices in &groups {
            grounds.go_on()?;
            let path = &cases[indices[0]].input;
            let run = match Input::read(path) {
                Ok(input) => Ok(brink_identity::replay(&mut replayer, setup, &input)?),
                Err(error) => {
                    Err(format!("cannot read {}: {}. Restore it", path.display(), error.root_cause()))
                }
            };
            if !judge.is_for(&Launch::program(&target)) {
                judge = Judge::new(&Launch::program(&target), grounds.known, Sources::default());
                checked.clear();
                break;
            }
            let evidence = run.map(|run| judge.study(&run));
            for (index, case) in indices.iter().map(|&index| (index, cases[index])) {
                let verdict = match &evidence {
                    Ok(evidence) => {
                        judge.verdict(&case.finding, evidence, &|error| grounds.accepts(case, error))
                    }
                    Err(reason) => Verdict::NotShown(Doubt::NoRun(reason.clone())),
                };
                let new_end = evidence.as_ref().ok().and_then(|it| Judge::new_end(&case.finding, it));
                let new_end = new_end.filter(|end| !grounds.accepts(case, end));
                checked.push((index, Checked { case, outcome: Outcome::Own(verdict), new_end }));
            }
        }
    }
    let checked = in_order(checked);
    let mut batch = Batch { grounds, judge, checked, open: HashMap::new(), noted: HashSet::new() };
    if grounds.execs > 0 {
        // The input of one function's finding means nothing to another function.
        let inputs = if cases[0].finding.call.is_some() { &[] } else { grounds.inputs };
        batch.search(&mut replayer, setup, inputs)?;
    }
    Ok(batch.checked)
}

/// Tells whether each of `cases` still occurs, is gone, or is not shown to be either.
pub fn check<'c>(cases: &'c [Case], today: &Today, grounds: &Grounds) -> Result<Vec<Checked<'c>>> {
    let mut all = Vec::new();
    let batches = today.batches(cases);
    let is_missing =
        |setup: &Setup| setup.feed.own_folder && !setup.start.folder.join(setup.start.program()).exists();
    let has_program = !batches.iter().all(|(setup, _)| is_missing(setup));
    for (setup, indices) in batches {
        let batch = Vec::from_iter(indices.iter().map(|&index| &cases[index]));
        // A project may have dropped one of its programs.
        let checked = if has_program && is_missing(&setup) {
            let reason = format!(
                "the program {} does not exist. Build it, or suppress the finding",
                setup.start.program()
            );
            let outcome = || Outcome::Own(Verdict::NotShown(Doubt::NoRun(reason.clone())));
            batch.into_iter().map(|case| Checked { case, outcome: outcome(), new_end: None }).collect()
        } else {
            check_batch(&today.enter(&setup)?, &batch, grounds)?
        };
        all.extend(indices.into_iter().zip(checked));
    }
    Ok(in_order(all))
}
