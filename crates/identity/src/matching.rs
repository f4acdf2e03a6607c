//! Which of the old findings an error of today's build fits best.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use brink_campaign::{Finding, FindingId, Place};
use brink_protocol::Kind;

use crate::identity::{Identity, Likeness};
use crate::locating::{Home, Locator};

/// A line's position among those of its function that read alike, and how many those are.
type Order = (usize, usize);

fn order_among(lines: &[u32], line: u32) -> Option<Order> {
    Some((lines.binary_search(&line).ok()?, lines.len()))
}

/// How well an error of today's build fits an old one. The members are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    pub(crate) likeness: Likeness,
    closeness: Option<usize>,
    is_same_kind: bool,
    is_same_order: bool,
    is_same_place: bool,
    is_same_discriminator: bool,
}

impl Fit {
    fn new(likeness: Likeness, (old, order): (&Identity, Option<Order>), seen: &Seen) -> Fit {
        let (is_alike, new) = (likeness != Likeness::Unlike, &seen.identity);
        Fit {
            likeness,
            closeness: if is_alike { old.text.closeness(&new.text) } else { None },
            is_same_kind: is_alike && (old.kind, &old.ty) == (new.kind, &new.ty),
            is_same_order: likeness > Likeness::Edited && order.is_some() && order == seen.order,
            is_same_place: is_alike && (old.line, old.column) == (new.line, new.column),
            is_same_discriminator: is_alike && old.discriminator == new.discriminator,
        }
    }
}

/// An error of today's build.
pub(crate) struct Seen {
    pub(crate) identity: Identity,
    /// The body that holds it.
    pub(crate) body: Option<usize>,
    order: Option<Order>,
    /// How well it fits the known error that it fits best.
    best: Option<Fit>,
}

impl Seen {
    /// Whether it is a known error with its text and function unchanged. Only a finding with that text can then be it.
    pub(crate) fn is_unchanged(&self) -> bool {
        self.best.is_some_and(|best| best.likeness == Likeness::Same)
    }
}

/// An old error that is looked for.
pub(crate) struct Sought {
    pub(crate) identity: Identity,
    pub(crate) home: Home,
    order: Option<Order>,
}

impl Sought {
    fn likeness(&self, seen: &Seen) -> Likeness {
        let (old, new, home) = (&self.identity, &seen.identity, &self.home);
        let is_at_home = seen.body.is_some_and(|body| home.bodies.contains(&body));
        let likeness = old.likeness(new, || home.has_vanished && is_at_home);
        if likeness > Likeness::Edited {
            return likeness;
        }
        let is_edited = if old.operation.is_empty() {
            // The clock stops a hang on any line of its loop.
            (old.kind, &old.signal) == (new.kind, &new.signal)
                && is_at_home
                && (old.kind == Kind::Hang || home.is_near(old, &new.text))
        } else {
            let is_same_operation = old.operation == new.operation && old.may_become(new);
            // A helper or a lambda has names of its own for the operands, so its text tells nothing.
            let is_in_helper = seen.body.is_some_and(|body| home.helpers.contains(&body))
                || is_at_home && !home.is_intact && new.is_in_lambda && !old.is_in_lambda;
            is_same_operation && is_in_helper
                || (is_same_operation || old.kind == new.kind) && is_at_home && home.is_near(old, &new.text)
        };
        if is_edited { Likeness::Edited } else { likeness }
    }

    /// How well `seen` fits this error, and whether it fits another known one better.
    pub(crate) fn weigh(&self, seen: &Seen) -> (Fit, bool) {
        let fit = Fit::new(self.likeness(seen), (&self.identity, self.order), seen);
        // A finding of an earlier release has no context, and must not lose to one that has for that reason.
        let rival = seen.best.map(|best| Fit { closeness: fit.closeness.and(best.closeness), ..best });
        (fit, rival > Some(fit))
    }
}

/// The known errors of the old build, and today's build.
pub(crate) struct Matcher {
    pub(crate) locator: Locator,
    known: Vec<Identity>,
    /// The known errors by [`Identity::text_keys`].
    by_text: HashMap<String, Vec<usize>>,
    /// The known errors by their function, and apart from that by their text.
    by_part: HashMap<String, Vec<usize>>,
    /// The known lines that read alike, in order, by their file, function and text.
    twins: HashMap<[String; 3], Vec<u32>>,
    located: HashMap<usize, Rc<Sought>>,
    seen: HashMap<FindingId, Rc<Seen>>,
    sought: HashMap<(FindingId, Option<String>), Rc<Sought>>,
}

fn twin_key(identity: &Identity) -> Option<[String; 3]> {
    Some([crate::file_name(&identity.file).into(), identity.function.clone(), identity.text.code.clone()?])
}

fn parts(identity: &Identity) -> impl Iterator<Item = String> {
    identity.text.keys().chain([identity.function.clone()])
}

fn look_up(index: &HashMap<String, Vec<usize>>, keys: impl Iterator<Item = String>) -> BTreeSet<usize> {
    keys.filter_map(|key| index.get(&key)).flatten().copied().collect()
}

impl Matcher {
    pub(crate) fn new(locator: Locator, known: Vec<Identity>) -> Matcher {
        let (mut by_text, mut by_part) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let mut twins = HashMap::<_, BTreeSet<_>>::new();
        for (index, identity) in known.iter().enumerate() {
            identity.text_keys().for_each(|key| by_text.entry(key).or_default().push(index));
            parts(identity).for_each(|key| by_part.entry(key).or_default().push(index));
            if let Some(key) = twin_key(identity) {
                twins.entry(key).or_default().insert(identity.line);
            }
        }
        let twins = twins.into_iter().map(|(key, lines)| (key, Vec::from_iter(lines))).collect();
        let (located, seen, sought) = Default::default();
        Matcher { locator, known, by_text, by_part, twins, located, seen, sought }
    }

    fn twins_of(&self, old: &Identity) -> &[u32] {
        twin_key(old).and_then(|key| self.twins.get(&key)).map_or(&[], Vec::as_slice)
    }

    fn locate(&mut self, identity: Identity, caller: Option<&Place>) -> Rc<Sought> {
        let twins = self.twins_of(&identity);
        let (count, order) = (twins.len(), order_among(twins, identity.line));
        Rc::new(Sought { home: self.locator.locate(&identity, count, caller), identity, order })
    }

    /// The best fit of `seen` to a known error.
    fn best_fit(&mut self, seen: &Seen) -> Option<Fit> {
        // Most errors are known ones as they were, which spares locating the others.
        let same = look_up(&self.by_text, seen.identity.text_keys())
            .into_iter()
            .map(|index| &self.known[index])
            .filter(|old| old.likeness(&seen.identity, || false) == Likeness::Same)
            .map(|old| Fit::new(Likeness::Same, (old, order_among(self.twins_of(old), old.line)), seen))
            .max();
        if same.is_some() {
            return same;
        }
        let mut best = None;
        for index in look_up(&self.by_part, parts(&seen.identity)) {
            if !self.located.contains_key(&index) {
                let located = self.locate(self.known[index].clone(), None);
                self.located.insert(index, located);
            }
            best = best.max(Some(self.located[&index].weigh(seen).0));
        }
        best.filter(|fit| fit.likeness > Likeness::Copied)
    }

    /// What is to be known of `error` of today's build, which has been quoted.
    pub(crate) fn see(&mut self, error: &Finding) -> Rc<Seen> {
        if let Some(seen) = self.seen.get(&error.id()) {
            return seen.clone();
        }
        let identity = Identity::of(error);
        let body = self.locator.body_of(&identity);
        let order =
            body.and_then(|body| order_among(&self.locator.copies_in(body, &identity), identity.line));
        let mut seen = Seen { identity, body, order, best: None };
        seen.best = self.best_fit(&seen);
        self.seen.entry(error.id()).or_insert(Rc::new(seen)).clone()
    }

    /// Where the old `finding` is to be looked for.
    pub(crate) fn seek(&mut self, finding: &Finding) -> Rc<Sought> {
        let key = (finding.id(), finding.source.clone());
        if let Some(sought) = self.sought.get(&key) {
            return sought.clone();
        }
        let sought = self.locate(Identity::of(finding), finding.stack.get(1));
        self.sought.entry(key).or_insert(sought).clone()
    }
}
