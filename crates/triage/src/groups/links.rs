//! Which findings one fix would remove. Each rule links pairs, and a group is all that links join.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use brink_campaign::{Campaign, Context, Finding, FindingId, Place, PlaceId, Symptom};
use brink_protocol::follow::{Role, Wrongness};
use brink_protocol::{Effect, Family, Kind};
use petgraph::unionfind::UnionFind;

use super::rank;
use super::ties::{Ground, Tie};
use crate::{Fold, Reviewed, Verdict};

/// Errors of one class at one operation are its two directions, and have one cure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Class {
    Wrap,
    Float,
    Only(Kind),
}

fn class(finding: &Finding) -> Class {
    match finding.kind.family() {
        Family::Float(_) => Class::Float,
        _ if finding.kind.info().effect == Effect::Wraps => Class::Wrap,
        _ => Class::Only(finding.kind),
    }
}

fn line(place: &Place) -> (&str, u32) {
    (&place.path, place.line)
}

fn function(finding: &Finding) -> (&str, &str) {
    (&finding.place.path, &finding.place.function)
}

/// The source line without its blanks and digits, which is alike in each copy of an unrolled loop's body.
fn shape(finding: &Finding) -> Option<String> {
    Some(finding.source.as_ref()?.chars().filter(|c| !c.is_whitespace() && !c.is_ascii_digit()).collect())
}

/// The variable or member on the left of the finding's operator, if a number is on its right, as in `date->month - 1`.
fn sole_variable(finding: &Finding) -> Option<&str> {
    let Context { before, after } = finding.context.as_ref()?;
    let right = after.strip_prefix(finding.operation.as_ref()?.operator.symbol()?)?;
    let is_in_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let mut rest = before.trim_end_matches(is_in_name);
    while let Some(owner) = rest.strip_suffix("->") {
        rest = owner.trim_end_matches(is_in_name);
    }
    // In `a * n - 1` the operand is the product.
    let is_whole =
        !rest.ends_with(['*', '/', '%', '+', '-']) && right.starts_with(|c: char| c.is_ascii_digit());
    Some(&before[rest.len()..])
        .filter(|name| is_whole && name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

/// For a function that is fuzzed with no harness, its name, the harness that tells overloads apart, and what its caller sees.
fn symptom(finding: &Finding) -> Option<impl Eq + Hash> {
    let name = finding.call.as_ref().filter(|_| finding.test.is_none())?.split('(').next()?;
    Some((name, &finding.setup.start.command, Symptom::of(finding.returned.as_deref())))
}

/// Whether the wrong value of an undefined operation does nothing but turn a check, as in `a + b < a`. The author expects
/// such operands, so the fix is another test, and no bound on the input.
fn is_wrap_test(finding: &Finding) -> bool {
    let sinks = finding.flow.as_ref().map_or(&[][..], |flow| &flow.sinks);
    finding.is_undefined() && !sinks.is_empty() && sinks.iter().all(|sink| sink.role == Role::MisledCheck)
}

/// The links between the findings of a review, by their indices.
pub(super) struct Links<'r> {
    campaign: &'r Campaign,
    findings: &'r [Reviewed<'r>],
    by_id: HashMap<FindingId, usize>,
    by_place: HashMap<PlaceId, Vec<usize>>,
    pub(super) sets: UnionFind<usize>,
    /// Each cause with an effect that no run has shown without it, or that is part of its computation.
    pub(super) causes: Vec<(usize, usize)>,
    /// The ground of each link, and of each of those causes.
    pub(super) ties: Vec<Tie>,
}

impl<'r> Links<'r> {
    pub(super) fn of(campaign: &'r Campaign, findings: &'r [Reviewed<'r>]) -> Links<'r> {
        let (mut by_id, mut by_place) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, reviewed) in findings.iter().enumerate() {
            by_id.insert(reviewed.stored.finding.id(), index);
            by_place.entry(reviewed.stored.finding.place.id()).or_default().push(index);
        }
        let sets = UnionFind::new(findings.len());
        let mut links =
            Links { campaign, findings, by_id, by_place, sets, causes: Vec::new(), ties: Vec::new() };
        links.link_by_source();
        links.link_alike(Ground::Symptom, |it| symptom(it).filter(|_| class(it) == Class::Float));
        links.link_alike(Ground::Counter, |it| rank::is_mere_counter(it).then_some(()));
        let extremes = HashSet::<_>::from_iter(
            findings.iter().filter(|it| it.is_extreme).map(|it| it.stored.finding.id()),
        );
        links.link_alike(Ground::Extreme, |it| extremes.contains(&it.id()).then_some(()));
        for index in 0..findings.len() {
            links.link_to_causes(index);
            links.link_by_bytes(index);
            links.link_by_operand(index);
        }
        links.note_overruns();
        links.note_grown_causes();
        links.note_crashes();
        links.join_effects();
        links
    }

    fn finding(&self, index: usize) -> &'r Finding {
        &self.findings[index].stored.finding
    }

    /// Findings are linked only if they agree in this. A benign wrap is nobody's cause.
    fn partition(&self, index: usize) -> impl Eq + Hash + use<'r> {
        let reviewed = &self.findings[index];
        let is_benign = reviewed.judgement.verdict == Verdict::LikelyBenign;
        (is_benign, reviewed.is_extreme, reviewed.fold() == Some(Fold::Gone), symptom(self.finding(index)))
    }

    fn link(&mut self, a: usize, b: usize, ground: Ground) {
        if a != b && self.partition(a) == self.partition(b) {
            self.sets.union(a, b);
            self.ties.push((a, b, ground));
        }
    }

    fn note_cause(&mut self, cause: usize, effect: usize, ground: Ground) {
        if cause != effect && self.partition(cause) == self.partition(effect) {
            self.causes.push((cause, effect));
            self.ties.push((cause, effect, ground));
        }
    }

    /// Puts each set of findings under the one set that causes most of them, if it causes at least half. One witness
    /// may have several faults by chance, so a single effect must not join two large sets.
    fn join_effects(&mut self) {
        let mut sizes = HashMap::<usize, usize>::new();
        (0..self.findings.len()).for_each(|index| *sizes.entry(self.sets.find(index)).or_default() += 1);
        let mut caused = BTreeMap::<usize, BTreeMap<usize, BTreeSet<usize>>>::new();
        for &(cause, effect) in self.causes.iter().filter(|&&(cause, effect)| !self.sets.equiv(cause, effect))
        {
            caused
                .entry(self.sets.find(effect))
                .or_default()
                .entry(self.sets.find(cause))
                .or_default()
                .insert(effect);
        }
        for (set, by_cause) in caused {
            // Of several causes, the one that the others come after is the earliest.
            let earlier = |cause: usize| self.finding(cause).preceded_by.as_ref().map(BTreeSet::len);
            let best =
                by_cause.iter().max_by_key(|&(&cause, effects)| (effects.len(), Reverse(earlier(cause))));
            if let Some((&cause, _)) = best.filter(|(_, effects)| 2 * effects.len() >= sizes[&set]) {
                self.sets.union(cause, set);
            }
        }
    }

    /// Links all findings that have the same `key`.
    fn link_alike<K: Eq + Hash>(&mut self, ground: Ground, key: impl Fn(&'r Finding) -> Option<K>) {
        let mut first = HashMap::new();
        for index in 0..self.findings.len() {
            if let Some(key) = key(self.finding(index)) {
                self.link(*first.entry((key, self.partition(index))).or_insert(index), index, ground);
            }
        }
    }

    fn at(&self, places: impl IntoIterator<Item = &'r PlaceId>) -> Vec<usize> {
        places.into_iter().filter_map(|place| self.by_place.get(place)).flatten().copied().collect()
    }

    /// Links the operations of one statement or macro, and the copies of a line in one function.
    fn link_by_source(&mut self) {
        // A crash in a helper such as `read16` is the fault of its caller.
        let scope = |it: &'r Finding| {
            let caller = it.stack.get(1).filter(|_| it.kind == Kind::Crash);
            (it.place.line != 0).then(|| (class(it), function(it), caller.map(line), it.out_of_memory))
        };
        self.link_alike(Ground::Statement, |it| Some((scope(it)?, it.place.line)));
        self.link_alike(Ground::Copy, |it| Some((scope(it)?, shape(it)?)));
        for beside in Vec::from_iter(self.by_place.values().cloned()) {
            let guards =
                Vec::from_iter(beside.into_iter().filter(|&it| self.finding(it).operation.is_some()));
            let operator =
                |it: usize| self.finding(it).operation.as_ref().map(|operation| &operation.operator);
            if guards
                .iter()
                .any(|&it| self.finding(it).discriminator != 0 || operator(it) != operator(guards[0]))
            {
                guards.windows(2).for_each(|pair| self.link(pair[0], pair[1], Ground::Statement));
            }
        }
    }

    fn is_common(&self, index: usize) -> bool {
        rank::is_common(self.campaign, self.finding(index))
    }

    /// Whether no run has shown `effect` without `cause` before it.
    fn needs(&self, effect: usize, cause: usize) -> bool {
        let earlier = self.finding(effect).preceded_by.as_ref();
        earlier.is_none_or(|earlier| earlier.contains(&self.finding(cause).place.id()))
            && (!self.is_common(cause) || self.is_common(effect))
    }

    /// Links a finding to the errors whose wrong values it is computed from. A wrong value may reach an error that
    /// occurs without it as well, which counts only within one computation.
    fn link_to_causes(&mut self, index: usize) {
        let finding = self.finding(index);
        let causes = finding.relations.causes.iter().chain(&finding.caused_by);
        for cause in Vec::from_iter(causes.filter_map(|id| self.by_id.get(id).copied())) {
            let other = self.finding(cause);
            let sort = |it: &'r Finding| (class(it), it.is_undefined(), function(it));
            if sort(other) == sort(finding) {
                self.link(cause, index, Ground::Value);
            }
            if sort(other) == sort(finding) || self.needs(index, cause) {
                self.note_cause(cause, index, Ground::Value);
            }
        }
    }

    /// Links a finding to the errors of the same input field, and to those of one of its fields that it needs.
    fn link_by_bytes(&mut self, index: usize) {
        let finding = self.finding(index);
        if symptom(finding).is_some() || self.is_common(index) || is_wrap_test(finding) {
            return;
        }
        let is_guard = |links: &Self, other| {
            // A library's finding may share a field with one of each program, and those have nothing in common.
            let is_elsewhere =
                finding.setup.feed.own_folder && links.finding(other).setup.start != finding.setup.start;
            links.finding(other).operation.is_some()
                && !is_elsewhere
                && !links.is_common(other)
                && !is_wrap_test(links.finding(other))
        };
        let own_place = self.by_place[&finding.place.id()].clone();
        let beside = own_place.into_iter().filter(|_| !finding.relations.same_bytes.is_empty());
        for other in self.at(&finding.relations.same_bytes).into_iter().chain(beside) {
            if is_guard(self, other) {
                self.link(index, other, Ground::Bytes);
            }
        }
        for other in self.at(&finding.relations.some_bytes) {
            if is_guard(self, other) && self.needs(index, other) {
                self.note_cause(other, index, Ground::Field);
            }
        }
    }

    /// Links a finding to the errors that always come before it with the same bad operand. A value that a branch has
    /// chosen, such as the 0 for a month that is out of range, has no input bytes to link them by.
    fn link_by_operand(&mut self, index: usize) {
        let finding = self.finding(index);
        let Some(operation) = finding.operation.as_ref().filter(|_| !is_wrap_test(finding)) else { return };
        for other in self.at(finding.preceded_by.iter().flatten()) {
            let earlier = self.finding(other);
            let shares_value =
                earlier.operation.as_ref().is_some_and(|it| it.signature() == operation.signature());
            let is_untainted = |it: &Finding| it.examined && it.bytes.is_empty();
            let is_alike = match function(earlier) == function(finding) {
                true => match (sole_variable(finding), sole_variable(earlier)) {
                    (None, None) => shares_value && class(earlier) == class(finding),
                    (own, other) => own == other,
                },
                false => shares_value && is_untainted(finding) && is_untainted(earlier),
            };
            if is_alike && symptom(finding).is_none() && self.needs(index, other) {
                self.link(other, index, Ground::Operand);
            }
        }
    }

    /// Notes for each index that passes its array the errors that have been seen to cause an overrun on its line.
    fn note_overruns(&mut self) {
        let all = 0..self.findings.len();
        let indices = Vec::from_iter(all.clone().filter(|&it| self.finding(it).kind == Kind::OutOfBounds));
        for cause in all {
            let sinks = self.finding(cause).flow.iter().flat_map(|flow| &flow.sinks);
            for sink in sinks.filter(|sink| sink.role == Role::Overrun) {
                for &index in &indices {
                    if line(&self.finding(index).place) == line(&sink.place) && self.needs(index, cause) {
                        self.note_cause(cause, index, Ground::Ending);
                    }
                }
            }
        }
    }

    /// Notes for each error of a large run those before it whose values reach its line, or that are in its function. The twin
    /// cannot make such a run, and so has told no causes.
    fn note_grown_causes(&mut self) {
        let is_grown =
            |it: &Finding| it.grown_to().is_some() && it.operation.is_some() && !rank::is_mere_counter(it);
        for index in Vec::from_iter((0..self.findings.len()).filter(|&it| is_grown(self.finding(it)))) {
            let effect = self.finding(index);
            for cause in self.at(effect.preceded_by.iter().flatten()) {
                let earlier = self.finding(cause);
                let mut sinks = earlier.flow.iter().flat_map(|flow| &flow.sinks);
                let reaches = function(earlier) == function(effect)
                    || sinks.any(|it| line(&it.place) == line(&effect.place));
                if is_grown(earlier) && earlier.grown_to() == effect.grown_to() && reaches {
                    self.note_cause(cause, index, Ground::LargeRun);
                }
            }
        }
    }

    /// Notes for each crash or hang the errors that it follows: those on its line, those whose wrong values reach that
    /// line, or else the one whose wrong value has sized or indexed memory.
    fn note_crashes(&mut self) {
        for index in
            Vec::from_iter((0..self.findings.len()).filter(|&it| self.finding(it).operation.is_none()))
        {
            let crash = self.finding(index);
            let lines = Vec::from_iter([&crash.place].into_iter().chain(crash.stack.get(1)).map(line));
            let sinks = |it: usize| self.finding(it).flow.iter().flat_map(|flow| &flow.sinks);
            let mut earlier = self.at(crash.preceded_by.iter().flatten());
            earlier.retain(|&it| {
                self.finding(it).operation.is_some()
                    && self.partition(it) == self.partition(index)
                    && self.needs(index, it)
            });
            let reaches = |&it: &usize| {
                let mut places = sinks(it).map(|sink| &sink.place).chain([&self.finding(it).place]);
                places.any(|place| place.line != 0 && lines.contains(&line(place)))
            };
            let harms = |&it: &usize| {
                let is_harm = |role| {
                    matches!(
                        role,
                        Role::Overrun | Role::Size | Role::Outside | Role::BypassedCheck | Role::Offset
                    )
                };
                crash.kind == Kind::Crash
                    && sinks(it).any(|sink| is_harm(sink.role) && sink.form < Wrongness::Modular)
            };
            let mut causes = Vec::from_iter(earlier.iter().copied().filter(reaches));
            if causes.is_empty() {
                causes.extend(earlier.iter().copied().filter(harms));
                // Causes in several groups leave it open which fix would remove the crash.
                let is_related = |&it: &usize| {
                    self.sets.equiv(it, causes[0])
                        || self.causes.contains(&(causes[0], it))
                        || self.causes.contains(&(it, causes[0]))
                };
                if !causes.iter().all(is_related) {
                    continue;
                }
            }
            causes.into_iter().for_each(|cause| self.note_cause(cause, index, Ground::Ending));
        }
    }
}
