//! Finding the code of an old error in today's build, and telling whether it is guarded there.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use brink_campaign::{Finding, FunctionSet, Place};
use brink_protocol::{Kind, Kinds};

use crate::code::{Body, Code, Point};
use crate::doubt::Doubt;
use crate::identity::{Identity, Text};
use crate::names::{file_name, is_same_file, plain_name};
use crate::sources::{REACH, Sources, squeezed};

/// An edited operation is taken to be at a point whose context is at least this close to the old one, in percent of the
/// closest point's. The points of one statement and of its neighbours pass, and those further off do not.
const NEAR_PERCENT: usize = 75;

/// Where an old error's code is today.
#[derive(Default)]
pub(crate) struct Home {
    /// The error's function, or if that has vanished, those that may have taken its code.
    pub(crate) bodies: BTreeSet<usize>,
    /// The new functions that those call, into which an edited operation may have moved.
    pub(crate) helpers: BTreeSet<usize>,
    /// The file no longer has a function of that name.
    pub(crate) has_vanished: bool,
    /// The operation is still there, with its old text.
    pub(crate) is_intact: bool,
    /// The greatest closeness that any point of the bodies has to the old context.
    closest: usize,
}

impl Home {
    /// Whether `text`, in one of the bodies, may be what an edit has made of `old`. A line that is still there may be
    /// a twin of the edited one, so the point that is closest of all counts even then.
    pub(crate) fn is_near(&self, old: &Identity, text: &Text) -> bool {
        match old.text.closeness(text) {
            Some(closeness) if self.is_intact => closeness >= self.closest,
            Some(closeness) => 100 * closeness >= NEAR_PERCENT * self.closest,
            None => !self.is_intact,
        }
    }
}

/// The points of one body, with their texts.
struct Texts {
    points: Vec<(Point, Text)>,
    /// Their indices by [`Text::keys`].
    by_key: HashMap<String, Vec<usize>>,
}

impl Texts {
    /// The points at which `old` may stand. If it `is_intact`, only those that read as it does.
    fn candidates(&self, old: &Identity, is_intact: bool) -> Vec<&(Point, Text)> {
        if !is_intact {
            return self.points.iter().collect();
        }
        old.text
            .keys()
            .filter_map(|key| self.by_key.get(&key))
            .flatten()
            .map(|&at| &self.points[at])
            .collect()
    }
}

/// Today's build and its sources, beside the functions of the old build.
pub(crate) struct Locator {
    pub(crate) code: Code,
    pub(crate) sources: Sources,
    /// The bodies that the old build did not have. `None` if its functions are not known.
    pub(crate) new_bodies: Option<BTreeSet<usize>>,
    /// Those of each body that has been looked at.
    texts: HashMap<usize, Rc<Texts>>,
}

impl Locator {
    pub(crate) fn new(code: Code, sources: Sources, old: Option<&FunctionSet>) -> Locator {
        let new_bodies = old.map(|old| {
            let is_new = |body: &Body| {
                !body.file.is_system_header() && !old.has(file_name(&body.file.name), &body.name)
            };
            (0..code.bodies.len()).filter(|&index| is_new(&code.bodies[index])).collect()
        });
        Locator { code, sources, new_bodies, texts: HashMap::new() }
    }

    fn texts(&mut self, index: usize) -> Rc<Texts> {
        let (body, sources) = (&self.code.bodies[index], &mut self.sources);
        let read = || {
            let points =
                Vec::from_iter(body.points.iter().map(|&point| (point, body.text_at(point, sources))));
            let mut by_key = HashMap::<_, Vec<_>>::new();
            for (at, (_, text)) in points.iter().enumerate() {
                text.keys().for_each(|key| by_key.entry(key).or_default().push(at));
            }
            Rc::new(Texts { points, by_key })
        };
        self.texts.entry(index).or_insert_with(read).clone()
    }

    /// The body that holds `error`, which is of today's build.
    pub(crate) fn body_of(&self, error: &Identity) -> Option<usize> {
        self.code
            .named(&error.function)
            .into_iter()
            .find(|&index| self.code.bodies[index].file.name == error.file)
    }

    /// The lines of a body that have an operation which reads as `like`, in order. For a crash any point will do.
    pub(crate) fn copies_in(&mut self, index: usize, like: &Identity) -> Vec<u32> {
        let texts = self.texts(index);
        let alike =
            like.text.keys().filter_map(|key| texts.by_key.get(&key)).flatten().map(|&at| texts.points[at].0);
        let lines =
            alike.filter(|point| point.is_arithmetic || like.operation.is_empty()).map(|point| point.line);
        Vec::from_iter(BTreeSet::from_iter(lines))
    }

    /// The bodies that may have the code of `old`, whose function has vanished from its file.
    fn heirs(&mut self, old: &Identity, caller: Option<&Place>) -> BTreeSet<usize> {
        let in_file = || self.code.in_file(&old.file).iter().copied().collect();
        let mut heirs = self.new_bodies.clone().unwrap_or_else(in_file);
        let namesakes = BTreeSet::from_iter(self.code.named(&old.function));
        if self.new_bodies.is_none() && !namesakes.is_empty() {
            heirs.extend(namesakes);
        } else if !heirs.is_disjoint(&namesakes) {
            return &heirs & &namesakes;
        }
        heirs.extend(caller.iter().flat_map(|caller| self.code.named(&plain_name(&caller.function))));
        let with_text = BTreeSet::from_iter(
            heirs.iter().copied().filter(|&index| !self.copies_in(index, old).is_empty()),
        );
        if with_text.is_empty() { heirs } else { with_text }
    }

    /// The new bodies that `home` calls. If its line is still there with no operation, a macro may hide the call.
    fn helpers(&mut self, old: &Identity, home: &Home) -> BTreeSet<usize> {
        let (Some(new_bodies), mut called) = (&self.new_bodies, BTreeSet::new()) else {
            return BTreeSet::new();
        };
        for body in home.bodies.iter().map(|&index| &self.code.bodies[index]) {
            let source = self.sources.get(&body.file.path);
            for line in body.lines() {
                called.extend(source.words(line).flat_map(|word| self.code.called(word)));
                if old.text.code.is_some() && source.line(line).as_deref().map(squeezed) == old.text.code {
                    called.extend(self.code.in_file(&body.file.name));
                }
            }
        }
        &(&called & new_bodies) - &home.bodies
    }

    /// Where the code of `old` is. Its function had `twins` lines with that text, and was called from `caller`.
    pub(crate) fn locate(&mut self, old: &Identity, twins: usize, caller: Option<&Place>) -> Home {
        let is_own = |&index: &usize| is_same_file(&self.code.bodies[index].file.name, &old.file);
        let own = BTreeSet::from_iter(self.code.named(&old.function).into_iter().filter(is_own));
        let has_vanished = own.is_empty();
        let bodies = if has_vanished { self.heirs(old, caller) } else { own };
        let is_intact = bodies.iter().any(|&index| self.copies_in(index, old).len() >= twins.max(1));
        let mut closest = 0;
        for &index in &bodies {
            // An intact line needs a score only to be told from an edited twin, so only its own points are compared.
            let texts = self.texts(index);
            let compared = texts.candidates(old, is_intact).into_iter();
            closest = compared.filter_map(|(_, text)| old.text.closeness(text)).fold(closest, usize::max);
        }
        let closest = closest + usize::from(is_intact);
        let mut home = Home { bodies, helpers: BTreeSet::new(), has_vanished, is_intact, closest };
        if !is_intact {
            home.helpers = self.helpers(old, &home);
        }
        home
    }

    /// The points of a body at which the operation of `old` may stand.
    fn near_points(&mut self, index: usize, old: &Identity, home: &Home) -> Vec<Point> {
        let is_near = |text: &Text| {
            home.helpers.contains(&index)
                || old.text.reads_as(text)
                || !home.is_intact && home.is_near(old, text)
        };
        let texts = self.texts(index);
        let near = texts
            .candidates(old, home.is_intact)
            .into_iter()
            .filter(|(point, text)| point.is_arithmetic && is_near(text));
        near.map(|&(point, _)| point).collect()
    }

    /// The full names of the functions in which the operation of `old` may stand.
    pub(crate) fn likely_functions(&mut self, old: &Identity, home: &Home) -> BTreeSet<String> {
        let mut bodies = &home.bodies | &home.helpers;
        if home.has_vanished && !old.operation.is_empty() {
            bodies.retain(|&index| !self.near_points(index, old, home).is_empty());
        }
        bodies.into_iter().flat_map(|index| &self.code.bodies[index].full_names).cloned().collect()
    }

    /// Why the guard of `finding` may be missing from its `home`, if it may.
    pub(crate) fn missing_guard(&mut self, finding: &Finding, old: &Identity, home: &Home) -> Option<Doubt> {
        let unsigned = match old.kind {
            Kind::SignedOverflow | Kind::SignedUnderflow => Kinds::of(Kind::UnsignedOverflow),
            _ => Kinds::NONE,
        };
        let (wanted, mut has_operation) = (Kinds::of(old.kind) | unsigned, false);
        for &index in home.bodies.union(&home.helpers) {
            let points = self.near_points(index, old, home);
            let body = &self.code.bodies[index];
            has_operation |= home.bodies.contains(&index) && !points.is_empty();
            if !body.exempt_from.is_empty() || points.iter().any(|it| !(it.unchecked & wanted).is_empty()) {
                return Some(Doubt::Exempt(body.name.clone()));
            }
        }

        let plain = &self.code.plain_files;
        let is_plain = |file: &str| plain.names.iter().any(|name| name == file_name(file));
        let has_more_plain =
            finding.run.map_or(home.has_vanished && plain.count > 0, |run| plain.count > run.plain_files);
        // A header's function is compiled into each file that calls it.
        let is_header = ![".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|ending| old.file.ends_with(ending));
        if home.has_vanished && is_plain(&old.file)
            || is_header && finding.stack.get(1).is_some_and(|caller| is_plain(&caller.file))
            || has_more_plain && !home.is_intact && (home.has_vanished || !has_operation)
        {
            return Some(Doubt::Plain(old.file.clone()));
        }
        // Every program has an entry point, so that name alone does not show that the file has only been renamed.
        let is_entry = ["main", "LLVMFuzzerTestOneInput"].contains(&&*old.function);
        let has_name =
            !is_entry && home.bodies.iter().any(|&index| self.code.bodies[index].name == old.function);
        let is_found =
            home.is_intact || has_name || home.closest >= REACH || !self.code.in_file(&old.file).is_empty();
        (!is_found).then(|| Doubt::Absent(old.file.clone()))
    }
}
