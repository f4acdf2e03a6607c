//! Finding the code of an old error in today's build, and telling whether it is guarded there.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use brink_campaign::{Finding, FunctionSet, Place};
use brink_protocol::{Kind, Kinds};

use crate::code::{Body, Code, Point};
use crate::doubt::Doubt;
use crate::identity::{Identity, Text};
use crate::names::{file_name, is_same_file, plain_name};
use crate::sources::{REACH, Sources};

/// An edited operation is taken to be at a point whose context is at least this close to the old one, in percent of the
/// closest point's. The points of one statement and of its neighbours pass, and those further off do not.
const NEAR_PERCENT: usize = 75;

/// Where an old error's code is today.
pub(crate) struct Home {
    /// The error's function, or if that has vanished, those that may have taken its code.
    pub(crate) bodies: BTreeSet<usize>,
    /// The functions that those have come to call, into which an edited operation may have moved.
    pub(crate) helpers: BTreeSet<usize>,
    /// The file no longer has a function of that name.
    pub(crate) has_vanished: bool,
    /// The operation is still there, with its old text.
    pub(crate) is_intact: bool,
    /// Those of the bodies.
    texts: Vec<Rc<Texts>>,
    closest: OnceCell<usize>,
}

impl Home {
    /// The greatest closeness that a point at which `old` may stand has to its context. It is slow in a long function.
    fn closest(&self, old: &Identity) -> usize {
        let candidates = || self.texts.iter().flat_map(|texts| texts.candidates(old, self.is_intact));
        *self
            .closest
            .get_or_init(|| candidates().filter_map(|(_, text)| old.text.closeness(text)).max().unwrap_or(0))
    }

    /// Whether `text`, in one of the bodies, may be what an edit has made of `old`. A line that is still there may be
    /// a twin of the edited one, so a point that is closer than it counts even then.
    pub(crate) fn is_near(&self, old: &Identity, text: &Text) -> bool {
        match old.text.closeness(text) {
            Some(closeness) if self.is_intact => closeness > self.closest(old),
            Some(closeness) => 100 * closeness >= NEAR_PERCENT * self.closest(old),
            None => !self.is_intact,
        }
    }
}

/// The points of one body, with their texts.
struct Texts {
    points: Vec<(Point, Text)>,
    /// Their indices by [`Text::keys`].
    by_key: HashMap<String, Vec<usize>>,
    /// All the body's lines without their blanks, also those that have no point.
    lines: HashSet<String>,
    /// The bodies that it names, each with the text at that place.
    calls: Vec<(usize, Text)>,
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
        let (code, body, sources) = (&self.code, &self.code.bodies[index], &mut self.sources);
        let read = || {
            let source = sources.get(&body.file.path);
            let points = Vec::from_iter(body.points.iter().map(|&it| (it, source.text(it.line, it.column))));
            let mut by_key = HashMap::<_, Vec<_>>::new();
            for (at, (_, text)) in points.iter().enumerate() {
                text.keys().for_each(|key| by_key.entry(key).or_default().push(at));
            }
            let (mut lines, mut calls) = (HashSet::new(), Vec::new());
            for line in body.lines() {
                lines.extend(source.text(line, 1).code);
                for (column, word) in source.words(line) {
                    calls.extend(code.called(word).iter().map(|&callee| (callee, source.text(line, column))));
                }
            }
            Rc::new(Texts { points, by_key, lines, calls })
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
        // The function may have been inlined by hand, unless its caller now calls a new one in its place.
        for index in caller.map(|caller| self.code.named(&plain_name(&caller.function))).unwrap_or_default() {
            let calls = &self.texts(index).calls;
            if !self.new_bodies.iter().any(|new| calls.iter().any(|(callee, _)| new.contains(callee))) {
                heirs.insert(index);
            }
        }
        let with_text = BTreeSet::from_iter(
            heirs.iter().copied().filter(|&index| !self.copies_in(index, old).is_empty()),
        );
        if with_text.is_empty() { heirs } else { with_text }
    }

    /// The bodies that `home` has come to call: new ones, and exempt ones that it now names where `old` was.
    fn helpers(&self, old: &Identity, home: &Home) -> BTreeSet<usize> {
        let is_new = |index: &usize| self.new_bodies.as_ref().is_some_and(|new| new.contains(index));
        let was_named = |body: &Body| {
            let word = body.name.rsplit("::").next().unwrap_or_default();
            old.text.code.as_ref().is_some_and(|code| code.contains(word))
        };
        let mut helpers = BTreeSet::new();
        for (&index, texts) in home.bodies.iter().zip(&home.texts) {
            for (callee, text) in texts.calls.iter().filter(|(callee, _)| *callee != index) {
                let body = &self.code.bodies[*callee];
                let is_exempt = body.has_unguarded_code() && !body.file.is_system_header();
                // In a renamed file every function is new, so the place of the call must tell.
                let is_fresh = is_new(callee) && (!home.has_vanished || home.is_near(old, text));
                if is_fresh || is_exempt && !was_named(body) && old.text.closeness(text) >= Some(REACH) {
                    helpers.insert(*callee);
                }
            }
            // If the line is still there with no operation, a macro may hide the call.
            if old.text.code.as_ref().is_some_and(|code| texts.lines.contains(code)) {
                helpers.extend(
                    self.code.in_file(&self.code.bodies[index].file.name).iter().copied().filter(is_new),
                );
            }
        }
        helpers
    }

    /// Where the code of `old` is. Its function had `twins` lines with that text, and was called from `caller`.
    pub(crate) fn locate(&mut self, old: &Identity, twins: usize, caller: Option<&Place>) -> Home {
        let is_own = |&index: &usize| is_same_file(&self.code.bodies[index].file.name, &old.file);
        let own = BTreeSet::from_iter(self.code.named(&old.function).into_iter().filter(is_own));
        let has_vanished = own.is_empty();
        let bodies = if has_vanished { self.heirs(old, caller) } else { own };
        let is_intact = bodies.iter().any(|&index| self.copies_in(index, old).len() >= twins.max(1));
        let (texts, helpers) = (bodies.iter().map(|&index| self.texts(index)).collect(), BTreeSet::new());
        let mut home = Home { bodies, helpers, has_vanished, is_intact, texts, closest: OnceCell::new() };
        if !is_intact {
            home.helpers = self.helpers(old, &home);
        }
        home
    }

    /// The operations of a body that may be that of `old`.
    fn near_operations(&mut self, index: usize, old: &Identity, home: &Home) -> Vec<Point> {
        self.near_points(index, old, home).into_iter().filter(|point| point.is_arithmetic).collect()
    }

    /// The points of a body at or beside which the operation of `old` may stand.
    fn near_points(&mut self, index: usize, old: &Identity, home: &Home) -> Vec<Point> {
        let is_near = |text: &Text| {
            home.helpers.contains(&index)
                || old.text.reads_as(text)
                || !home.is_intact && home.is_near(old, text)
        };
        let texts = self.texts(index);
        let near = texts.candidates(old, home.is_intact).into_iter().filter(|(_, text)| is_near(text));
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
        let wanted = Kinds::of(old.kind) | unsigned;
        let lacks_guard = |point: &Point| !(point.unchecked & wanted).is_empty();
        for &index in home.bodies.union(&home.helpers) {
            let body = &self.code.bodies[index];
            if body.is_exempt
                || body.has_unguarded_code() && self.near_points(index, old, home).iter().any(lacks_guard)
            {
                return Some(Doubt::Exempt(self.code.bodies[index].name.clone()));
            }
        }

        // An index has a guard only where the size of its array is in sight.
        if old.kind == Kind::OutOfBounds && home.is_intact {
            let mut points = home.bodies.iter().flat_map(|&index| self.near_points(index, old, home));
            if !points.any(|point| point.covered.has(old.kind)) {
                return Some(Doubt::Unbounded);
            }
        }

        let count = self.code.plain_files.count;
        let has_more_plain =
            finding.run.map_or(home.has_vanished && count > 0, |run| count > run.plain_files);
        let may_have_left = has_more_plain
            && !home.is_intact
            && (home.has_vanished
                || home.bodies.iter().all(|&index| self.near_operations(index, old, home).is_empty()));
        let plain = &self.code.plain_files;
        let is_plain = |file: &str| plain.names.iter().any(|name| name == file_name(file));
        // A header's function is compiled into each file that calls it.
        let is_header = ![".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|ending| old.file.ends_with(ending));
        if home.has_vanished && is_plain(&old.file)
            || is_header && finding.stack.get(1).is_some_and(|caller| is_plain(&caller.file))
            || may_have_left
        {
            return Some(Doubt::Plain(old.file.clone()));
        }
        // Every program has an entry point, so that name alone does not show that the file has only been renamed.
        let is_entry = old.function == "main" || old.function == brink_protocol::symbols::harness_entry();
        let has_name =
            !is_entry && home.bodies.iter().any(|&index| self.code.bodies[index].name == old.function);
        let is_found = home.is_intact
            || has_name
            || !self.code.in_file(&old.file).is_empty()
            || home.closest(old) >= REACH;
        (!is_found).then(|| Doubt::Absent(old.file.clone()))
    }
}
