//! Whether a run of today's build shows a finding, proves that it is gone, or does neither.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use brink_campaign::{Campaign, Finding, FindingId, FunctionSet};
use brink_executor::{Ending, Program};
use brink_protocol::{Idiom, Kind};
use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::doubt::Doubt;
use crate::identity::{Identity, Likeness};
use crate::locating::{Home, Locator};
use crate::operands;
use crate::pairing::pair;
use crate::run::Run;
use crate::sources::Sources;

/// What is known of the build that the findings come from. It tells other errors from the one that is looked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    /// All its findings, also the benign and the suppressed. `None` for a folder that an earlier release has exported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<Identity>>,
    /// Its functions. `None` for a folder of an earlier release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub functions: Option<FunctionSet>,
}

impl Known {
    /// What `campaign` knows.
    pub fn of(campaign: &Campaign) -> Known {
        let live = campaign.findings.iter().map(|stored| &stored.finding).filter(|finding| !finding.gone);
        Known { errors: Some(live.map(Identity::of).collect()), functions: campaign.functions.clone() }
    }

    /// Adds what `other` knows, of this build or a later one. An error that both have is kept once.
    pub fn extend(&mut self, other: Known) {
        let (all, more) = (self.errors.get_or_insert_default(), other.errors.unwrap_or_default());
        let mut pairs = vec![None; more.len()];
        pair(&more, all, other.functions.as_ref(), &mut pairs);
        all.extend(
            more.into_iter().zip(pairs).filter(|(_, old)| old.is_none()).map(|(new, _)| new.portable()),
        );
        if let Some(more) = other.functions {
            self.functions.get_or_insert_default().extend(more);
        }
    }
}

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

/// How well an error of today's build fits an old one. The members are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    likeness: Likeness,
    closeness: Option<usize>,
    is_same_kind: bool,
    is_same_place: bool,
    is_same_discriminator: bool,
}

impl Fit {
    fn new(likeness: Likeness, old: &Identity, new: &Identity) -> Fit {
        let is_alike = likeness != Likeness::Unlike;
        Fit {
            likeness,
            closeness: if is_alike { old.text.closeness(&new.text) } else { None },
            is_same_kind: is_alike && (old.kind, &old.ty) == (new.kind, &new.ty),
            is_same_place: is_alike && (old.line, old.column) == (new.line, new.column),
            is_same_discriminator: is_alike && old.discriminator == new.discriminator,
        }
    }
}

/// An error of today's build.
struct Seen {
    identity: Identity,
    body: Option<usize>,
    /// How well it fits the known error that it fits best.
    best: Option<Fit>,
}

/// A finding that is looked for.
struct Sought {
    identity: Identity,
    home: Home,
}

/// The keys under which a known error is looked up: its function, its line and its statement.
fn keys(identity: &Identity) -> impl Iterator<Item = String> {
    let statement = identity.text.statement().map(|(before, after)| format!("{before} {after}"));
    [Some(identity.function.clone()), identity.text.code.clone(), statement].into_iter().flatten()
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
    locator: Locator,
    known: Vec<Identity>,
    /// An error that is not among the known ones was not there before.
    knows_all: bool,
    by_key: HashMap<String, Vec<usize>>,
    homes: HashMap<usize, Rc<Home>>,
    seen: HashMap<FindingId, Rc<Seen>>,
    sought: HashMap<(FindingId, Option<String>), Rc<Sought>>,
}

impl Judge {
    /// A judge for `program`, which must have loaded its libraries.
    pub fn new(program: &Program, known: &Known, sources: Sources) -> Judge {
        let (errors, mut by_key) = (known.errors.clone().unwrap_or_default(), HashMap::<_, Vec<_>>::new());
        for (index, identity) in errors.iter().enumerate() {
            keys(identity).for_each(|key| by_key.entry(key).or_default().push(index));
        }
        Judge {
            locator: Locator::new(Code::of(program), sources, known.functions.as_ref()),
            known: errors,
            knows_all: known.errors.is_some(),
            by_key,
            homes: HashMap::new(),
            seen: HashMap::new(),
            sought: HashMap::new(),
        }
    }

    /// How many lines of the function of `old` are known to have had its text.
    fn twins(&self, old: &Identity) -> usize {
        let alike = old.text.code.iter().filter_map(|code| self.by_key.get(code)).flatten();
        let twins = alike
            .map(|&index| &self.known[index])
            .filter(|it| it.function == old.function && it.file == old.file);
        BTreeSet::from_iter(twins.map(|it| it.line)).len()
    }

    fn likeness(old: &Identity, home: &Home, new: &Identity, body: Option<usize>) -> Likeness {
        let is_related = if old.operation.is_empty() {
            (old.kind, &old.signal) == (new.kind, &new.signal)
        } else {
            old.kind == new.kind || old.operation == new.operation && old.may_become(new)
        };
        // The clock stops a hang on any line of its loop.
        let is_edited = |body| {
            home.helpers.contains(&body) && old.operation == new.operation
                || home.bodies.contains(&body) && (old.kind == Kind::Hang || home.is_near(old, &new.text))
        };
        match old.likeness(new, || home.has_vanished && body.is_some_and(|body| home.bodies.contains(&body)))
        {
            likeness if likeness < Likeness::Edited && is_related && body.is_some_and(is_edited) => {
                Likeness::Edited
            }
            likeness => likeness,
        }
    }

    fn known_home(&mut self, index: usize) -> Rc<Home> {
        if !self.homes.contains_key(&index) {
            let twins = self.twins(&self.known[index]);
            self.homes.insert(index, Rc::new(self.locator.locate(&self.known[index], twins, None)));
        }
        self.homes[&index].clone()
    }

    fn see(&mut self, error: &Finding) -> Rc<Seen> {
        if let Some(seen) = self.seen.get(&error.id()) {
            return seen.clone();
        }
        let identity = Identity::of(error);
        let body = self.locator.body_of(&identity);
        let rivals =
            BTreeSet::from_iter(keys(&identity).filter_map(|key| self.by_key.get(&key)).flatten().copied());
        // Most errors are known ones as they were, which spares locating the others.
        let is_same = |&index: &usize| self.known[index].likeness(&identity, || false) == Likeness::Same;
        let mut alike =
            Vec::from_iter(rivals.iter().copied().filter(is_same).map(|index| (Likeness::Same, index)));
        if alike.is_empty() {
            for index in rivals {
                let home = self.known_home(index);
                alike.push((Judge::likeness(&self.known[index], &home, &identity, body), index));
            }
        }
        let fits = alike.into_iter().filter(|&(likeness, _)| likeness > Likeness::Copied);
        let best = fits.map(|(likeness, index)| Fit::new(likeness, &self.known[index], &identity)).max();
        self.seen.entry(error.id()).or_insert(Rc::new(Seen { identity, body, best })).clone()
    }

    fn seek(&mut self, finding: &Finding) -> Rc<Sought> {
        let key = (finding.id(), finding.source.clone());
        if let Some(sought) = self.sought.get(&key) {
            return sought.clone();
        }
        let identity = Identity::of(finding);
        let twins = self.twins(&identity);
        let home = self.locator.locate(&identity, twins, finding.stack.get(1));
        self.sought.entry(key).or_insert(Rc::new(Sought { identity, home })).clone()
    }

    /// How well `error` fits the finding that is `sought`, and whether it fits another known one better.
    fn weigh(&mut self, sought: &Sought, error: &Finding) -> (Fit, bool) {
        let seen = self.see(error);
        let likeness = Judge::likeness(&sought.identity, &sought.home, &seen.identity, seen.body);
        let fit = Fit::new(likeness, &sought.identity, &seen.identity);
        // A finding of an earlier release has no context, and must not lose to one that has for that reason.
        let rival = seen.best.map(|best| Fit { closeness: fit.closeness.and(best.closeness), ..best });
        (fit, rival > Some(fit))
    }

    /// `error` of today's build, with its line and its context.
    pub fn quote(&mut self, error: Finding) -> Finding {
        self.locator.sources.quote(error)
    }

    /// The functions of today's build that may hold the code of `finding`.
    pub fn functions_for(&mut self, finding: &Finding) -> BTreeSet<String> {
        let sought = self.seek(finding);
        let bodies =
            sought.home.bodies.union(&sought.home.helpers).map(|&index| &self.locator.code.bodies[index]);
        bodies.flat_map(|body| &body.full_names).chain([&finding.place.function]).cloned().collect()
    }

    /// Whether `error`, which any input gives and which has been [quoted](Self::quote), is `finding`.
    pub fn is_same(&mut self, finding: &Finding, error: &Finding) -> bool {
        let sought = self.seek(finding);
        let (fit, is_anothers) = self.weigh(&sought, error);
        let is_beside_the_point = is_wrap_test(error) && !is_wrap_test(finding)
            || fit.likeness == Likeness::Edited && is_meant(error) && error.idiom != finding.idiom;
        fit.likeness >= Likeness::Edited && !is_anothers && !is_beside_the_point
    }

    /// Whether `error`, which no known finding explains, could be `finding` in a form that nothing else betrays.
    fn could_be(&mut self, finding: &Finding, Sought { home, .. }: &Sought, error: &Finding) -> bool {
        let was_checked = finding.setup.checks.selects(error.kind, error.is_undefined());
        if !self.knows_all
            || !was_checked
            || error.operation.is_none()
            || finding.operation.is_none()
            || is_meant(error)
        {
            return false;
        }
        let body = self.see(error).body;
        let is_among = |bodies: &BTreeSet<usize>| body.is_some_and(|body| bodies.contains(&body));
        let is_in_new_code = self.locator.new_bodies.as_ref().map_or(home.has_vanished, is_among);
        is_among(&home.bodies) || !home.is_intact && (is_in_new_code || operands::overlap(finding, error))
    }

    /// What `run`, on the input of `finding`, tells of it. An error that the user `accepts` counts for nothing.
    pub fn verdict(&mut self, finding: &Finding, run: &Run, accepts: &dyn Fn(&Finding) -> bool) -> Verdict {
        let sought = self.seek(finding);
        let errors = Vec::from_iter(run.errors.iter().map(|error| self.quote(error.clone())));
        let counts = |error: &Finding| !accepts(error) && (!is_wrap_test(error) || is_wrap_test(finding));
        let (mut open, mut others) = (Vec::new(), Vec::new());
        for error in errors.iter().filter(|error| counts(error)) {
            let (fit, is_anothers) = self.weigh(&sought, error);
            if is_anothers { &mut others } else { &mut open }.push((fit, error));
        }

        let is_it = |&&(fit, error): &&(Fit, &Finding)| {
            // An error of a kind that was not looked for may have been there all along, beside the intact line.
            let is_new = self.knows_all && finding.setup.checks.selects(error.kind, error.is_undefined());
            fit.likeness >= Likeness::Edited
                || fit.likeness == Likeness::Copied && is_new
                || operands::are_same(finding, error)
                    && (is_new || !sought.home.is_intact || fit.likeness == Likeness::Copied)
                || operands::is_put_off(finding, error)
                || (finding.kind, error.kind) == (Kind::Hang, Kind::Hang)
        };
        let strength =
            |&&(fit, error): &&(Fit, &Finding)| (fit.likeness, operands::are_same(finding, error), fit);
        if let Some(&(_, error)) = open.iter().filter(is_it).max_by_key(strength) {
            return Verdict::Occurs(error.clone().into());
        }

        let end = errors.last().filter(|last| last.signal.is_some() || last.kind == Kind::Hang);
        let doubt = self
            .doubt_of_run(finding, &sought, run)
            .or_else(|| new_ending(finding, end.filter(|end| counts(end))?, &others, self.knows_all))
            .or_else(|| {
                let suspect = open.iter().map(|it| it.1).find(|error| self.could_be(finding, &sought, error));
                suspect
                    .or_else(|| merged(finding, &sought.home, &others))
                    .map(|it| Doubt::CouldBe(it.clone().into()))
            });
        doubt.map_or_else(|| Verdict::Gone(end.cloned().map(Box::new)), Verdict::NotShown)
    }

    /// Why `run` could not have shown `finding` even if it is still there.
    fn doubt_of_run(&mut self, finding: &Finding, sought: &Sought, run: &Run) -> Option<Doubt> {
        if matches!(run.ending, Ending::Lost | Ending::Cancelled | Ending::OutOfFuel(_)) {
            return Some(Doubt::Lost);
        }
        let is_guard = finding.operation.is_some();
        if is_guard && let Some(doubt) = self.locator.missing_guard(finding, &sought.identity, &sought.home) {
            return Some(doubt);
        }
        let needs_input = finding.run.map_or(!finding.setup.feed.rand, |then| then.read_input);
        if needs_input && !run.has_read_input {
            return Some(Doubt::Unread);
        }
        // A fix in code that has no guards leaves the hash as it was. So may that of a crash, in a system's library.
        let code = &self.locator.code;
        let is_unchanged =
            finding.run.is_some_and(|then| then.build == code.build) && code.plain_files.count == 0;
        (is_unchanged && is_guard).then_some(Doubt::Unchanged)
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
