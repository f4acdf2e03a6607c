//! Whether a run of today's build shows a finding, proves that it is gone, or does neither.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use brink_campaign::{Finding, Operation};
use brink_executor::{Ending, Program, Refusal};
use brink_protocol::{Idiom, Kind};

use crate::code::Code;
use crate::doubt::Doubt;
use crate::identity::Likeness;
use crate::known::Known;
use crate::locating::{Home, Locator};
use crate::matching::{Fit, Matcher, Seen, Sought};
use crate::operands;
use crate::run::Run;
use crate::sources::Sources;

/// What one run tells of a finding.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The run shows it, as this error.
    Occurs(Box<Finding>),
    /// The run neither shows it nor proves that it is gone.
    NotShown(Doubt),
    /// The run proves that it is gone from this input. The run may end in a known crash or hang.
    Gone(Option<Box<Finding>>),
}

/// A run whose errors have been compared with the known ones. All the findings of one input are judged by one.
pub struct Evidence {
    errors: Vec<(Finding, Rc<Seen>)>,
    /// The errors that are not known ones as they were, and so may be any finding.
    changed: Vec<usize>,
    /// The others, by the keys of their text.
    by_text: HashMap<String, Vec<usize>>,
    by_operands: HashMap<u64, Vec<usize>>,
    ending: Ending,
    has_read_input: bool,
    refusal: Option<Refusal>,
    has_survivors: bool,
}

impl Evidence {
    /// The crash or hang that the run ends in.
    fn end(&self) -> Option<&(Finding, Rc<Seen>)> {
        self.errors.last().filter(|(last, _)| last.signal.is_some() || last.kind == Kind::Hang)
    }

    /// The errors that may have a bearing on `finding`, in order. The last one may have ended the run.
    fn bearing_on(&self, finding: &Finding, sought: &Sought) -> impl Iterator<Item = &(Finding, Rc<Seen>)> {
        let by_text = sought.identity.text_keys().filter_map(|key| self.by_text.get(&key));
        let by_operands = finding.operation.iter().filter_map(|it| self.by_operands.get(&it.signature()));
        let alike = by_text.chain(by_operands).chain([&self.changed]).flatten().copied();
        // Without its text, a finding may be any error.
        let alike = alike.chain(0..if finding.source.is_none() { self.errors.len() } else { 0 });
        let indices = BTreeSet::from_iter(alike.chain(self.errors.len().checked_sub(1)));
        indices.into_iter().map(|index| &self.errors[index])
    }
}

/// Whether the code shows that the wrap of `error` is what it is there for.
fn is_meant(error: &Finding) -> bool {
    use Idiom::*;
    !error.is_undefined()
        && matches!(error.idiom, Some(Hash | Rotation | Mask | RangeTest | WrapTest | Countdown | Constant))
}

/// Whether `error` is a defined wrap that the program tests for, as in `if (a + b < a)`.
fn is_wrap_test(error: &Finding) -> bool {
    !error.is_undefined() && error.idiom == Some(Idiom::WrapTest)
}

/// Compares the errors of one build with the findings of an earlier one.
pub struct Judge {
    matcher: Matcher,
    /// An error of a checked kind that is not among the known ones was not there before.
    knows_all: bool,
}

impl Judge {
    /// A judge for `program`, with the libraries that it has loaded so far.
    pub fn new(program: &Program, known: &Known, sources: Sources) -> Judge {
        let locator = Locator::new(Code::of(program), sources, known.functions.as_ref());
        Judge {
            matcher: Matcher::new(locator, known.errors.clone().unwrap_or_default()),
            knows_all: known.errors.is_some(),
        }
    }

    /// Whether this is the judge for `program`, which has then loaded no further library.
    pub fn is_for(&self, program: &Program) -> bool {
        self.matcher.locator.code.build == program.build() as u32
    }

    /// `error` of today's build, with its line and its context.
    pub fn quote(&mut self, error: Finding) -> Finding {
        self.matcher.locator.sources.quote(error)
    }

    /// The functions of today's build that may hold the code of `finding`.
    pub fn functions_for(&mut self, finding: &Finding) -> BTreeSet<String> {
        let sought = self.matcher.seek(finding);
        let mut functions = self.matcher.locator.likely_functions(&sought.identity, &sought.home);
        functions.insert(finding.place.function.clone());
        functions
    }

    /// Whether `error`, which any input gives and which has been [quoted](Self::quote), is `finding`.
    pub fn is_same(&mut self, finding: &Finding, error: &Finding) -> bool {
        let (fit, is_anothers) = self.matcher.seek(finding).weigh(&self.matcher.see(error));
        let is_beside_the_point = is_wrap_test(error) && !is_wrap_test(finding)
            || fit.likeness == Likeness::Edited && is_meant(error) && error.idiom != finding.idiom;
        fit.likeness >= Likeness::Edited && !is_anothers && !is_beside_the_point
    }

    /// Compares the errors of `run` with the known ones.
    pub fn study(&mut self, run: &Run) -> Evidence {
        let (errors, changed, by_text, by_operands) = Default::default();
        let mut evidence = Evidence {
            errors,
            changed,
            by_text,
            by_operands,
            ending: run.ending,
            has_read_input: run.has_read_input,
            refusal: run.refusal.clone(),
            has_survivors: run.has_survivors,
        };
        for (index, error) in run.errors.iter().enumerate() {
            let error = self.quote(error.clone());
            let seen = self.matcher.see(&error);
            if seen.is_unchanged() && error.source.is_some() {
                seen.identity
                    .text_keys()
                    .for_each(|key| evidence.by_text.entry(key).or_default().push(index));
            } else {
                evidence.changed.push(index);
            }
            if let Some(signature) = error.operation.as_ref().map(Operation::signature) {
                evidence.by_operands.entry(signature).or_default().push(index);
            }
            evidence.errors.push((error, seen));
        }
        evidence
    }

    /// Whether `error`, which is not known, would have been if the build of `finding` had shown it.
    fn is_new(&self, finding: &Finding, error: &Finding) -> bool {
        let checks = finding.setup.checks;
        // A campaign keeps only some of the errors of the group `lossy`.
        self.knows_all
            && checks.selects(error.kind, error.is_undefined())
            && !error.is_lossy_under(checks.with_lossy(true))
    }

    /// Whether `error`, on the input of `finding`, is that finding. No other known one fits it better.
    fn shows(&self, finding: &Finding, home: &Home, (fit, error): (Fit, &Finding)) -> bool {
        let (is_new, is_copy) = (self.is_new(finding, error), fit.likeness == Likeness::Copied);
        fit.likeness >= Likeness::Edited
            || is_copy && is_new
            // An error that is not new may have had those operands all along, beside the intact line.
            || operands::are_same(finding, error) && (is_new || is_copy || !home.is_intact)
            || operands::is_put_off(finding, error)
            || (finding.kind, error.kind) == (Kind::Hang, Kind::Hang)
    }

    /// Whether `error`, which no known finding explains, could be `finding` in a form that nothing else betrays.
    fn could_be(&mut self, finding: &Finding, home: &Home, error: &Finding) -> bool {
        let are_guards = error.operation.is_some() && finding.operation.is_some();
        if !are_guards || !self.is_new(finding, error) || is_meant(error) {
            return false;
        }
        let body = self.matcher.see(error).body;
        let is_among = |bodies: &BTreeSet<usize>| body.is_some_and(|body| bodies.contains(&body));
        let is_in_new_code = self.matcher.locator.new_bodies.as_ref().map_or(home.has_vanished, is_among);
        is_among(&home.bodies) || !home.is_intact && (is_in_new_code || operands::overlap(finding, error))
    }

    /// What the `evidence` from the input of `finding` tells of it. An error that the user `accepts` counts for nothing.
    pub fn verdict(
        &mut self,
        finding: &Finding,
        evidence: &Evidence,
        accepts: &dyn Fn(&Finding) -> bool,
    ) -> Verdict {
        let sought = self.matcher.seek(finding);
        let counts = |error: &Finding| !accepts(error) && (!is_wrap_test(error) || is_wrap_test(finding));
        let (home, mut open, mut others) = (&sought.home, Vec::new(), Vec::new());
        for (error, seen) in evidence.bearing_on(finding, &sought).filter(|(error, _)| counts(error)) {
            let (fit, is_anothers) = sought.weigh(seen);
            if is_anothers { &mut others } else { &mut open }.push((fit, error));
        }
        let strength =
            |&(fit, error): &(Fit, &Finding)| (fit.likeness, operands::are_same(finding, error), fit);
        let shown = open.iter().copied().filter(|&it| self.shows(finding, home, it)).max_by_key(strength);
        if let Some((_, error)) = shown {
            return Verdict::Occurs(error.clone().into());
        }

        let end = evidence.end().map(|(end, _)| end);
        let doubt = self
            .doubt_of_run(finding, &sought, evidence)
            .or_else(|| new_ending(finding, end.filter(|end| counts(end))?, &others, self.knows_all))
            .or_else(|| {
                let suspect = open.iter().map(|it| it.1).find(|error| self.could_be(finding, home, error));
                suspect.or_else(|| merged(finding, home, &others)).map(|it| Doubt::CouldBe(it.clone().into()))
            });
        doubt.map_or_else(|| Verdict::Gone(end.cloned().map(Box::new)), Verdict::NotShown)
    }

    /// The crash or hang in which the input of `finding` now ends, if that input used to run to its end.
    pub fn new_end(finding: &Finding, evidence: &Evidence) -> Option<Finding> {
        evidence.end().filter(|_| finding.run.is_some_and(|then| then.finished)).map(|(end, _)| end.clone())
    }

    /// Why the run could not have shown `finding` even if it is still there.
    fn doubt_of_run(&mut self, finding: &Finding, sought: &Sought, evidence: &Evidence) -> Option<Doubt> {
        match evidence.ending {
            Ending::Lost => return Some(Doubt::Lost),
            Ending::Cancelled | Ending::OutOfFuel(_) => {
                return Some(Doubt::NoRun("its run was interrupted. Run the command again".into()));
            }
            Ending::Starved(shortage) => return Some(Doubt::Starved(shortage)),
            _ => {}
        }
        if let Some(refusal) = &evidence.refusal {
            return Some(Doubt::Refused(refusal.clone()));
        }
        if evidence.has_survivors && finding.run.is_some_and(|then| !then.survivors) {
            return Some(Doubt::Survivors);
        }
        let locator = &mut self.matcher.locator;
        // A crash or hang needs no guard.
        if finding.operation.is_some()
            && let Some(doubt) = locator.missing_guard(finding, &sought.identity, &sought.home)
        {
            return Some(doubt);
        }
        let has_calls = evidence.has_read_input && locator.code.calls_in_tests.has_all(&finding.needed_calls);
        if finding.setup.feed.calls && !has_calls {
            return Some(Doubt::Uncalled);
        }
        let needs_input = finding.run.map_or(!finding.setup.feed.rand, |then| then.read_input);
        if needs_input && !evidence.has_read_input {
            return Some(Doubt::Unread);
        }
        // A fix in a file that has no guards leaves the hash as it was.
        let Code { build, plain_files, .. } = &locator.code;
        (finding.run.is_some_and(|then| then.build == *build) && plain_files.count == 0)
            .then_some(Doubt::Unchanged)
    }
}

/// The doubt that the crash or hang at the `end` of a run raises. It raises none if it is one of the `others`, which are
/// known, and the input of `finding` did not run to its end before either.
fn new_ending(
    finding: &Finding,
    end: &Finding,
    others: &[(Fit, &Finding)],
    knows_all: bool,
) -> Option<Doubt> {
    let ended_early = finding.signal.is_some() || finding.crashes_later;
    // Earlier releases did not store that a run hung later, and exported no list of the other errors.
    let had_ending =
        finding.run.map_or(ended_early || knows_all && end.kind == Kind::Hang, |then| !then.finished);
    let is_known =
        others.iter().any(|(_, other)| other.id() == end.id()) || !knows_all && finding.crashes_later;
    (!(had_ending && is_known)).then(|| Doubt::NewEnding(end.clone().into()))
}

/// One of the `others` that has taken on the operands of `finding`, as when its line now calls a function that has the
/// same bug. That is so if more of them have those operands than had before.
fn merged<'e>(finding: &Finding, home: &Home, others: &[(Fit, &'e Finding)]) -> Option<&'e Finding> {
    let alike = Vec::from_iter(others.iter().filter(|(_, error)| operands::are_same(finding, error)));
    let suspect = match finding.run {
        Some(then) if alike.len() <= then.same_operands as usize => None,
        Some(_) => alike.into_iter().find(|(fit, _)| !home.is_intact || fit.likeness != Likeness::Unlike),
        None => alike.into_iter().find(|(fit, _)| fit.likeness > Likeness::Edited),
    };
    suspect.map(|&(_, error)| error)
}
