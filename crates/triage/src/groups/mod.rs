//! Putting the findings that one fix would remove under one leader, and ranking those groups.

mod extremes;
mod links;
mod rank;
#[cfg(test)]
mod tests;
mod ties;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use brink_campaign::Campaign;
use petgraph::unionfind::UnionFind;

use self::links::Links;
use self::rank::{Evidence, evidence, oddity};
use self::ties::Tie;
use crate::Reviewed;

/// Findings that one fix is likely to remove, by their indices in a review. All are shown, or all are folded on one
/// ground.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The earliest cause.
    pub leader: usize,
    /// The others, the most severe first.
    pub members: Vec<usize>,
}

impl Group {
    /// The leader, and then the members.
    pub fn all(&self) -> impl Iterator<Item = usize> + Clone {
        [self.leader].into_iter().chain(self.members.iter().copied())
    }
}

/// The groups of the `chosen` among `findings`, the most urgent first. Each member is told why it is one.
pub(crate) fn of(campaign: &Campaign, findings: &mut [Reviewed], chosen: &[bool]) -> Vec<Group> {
    for (is_extreme, reviewed) in extremes::among(campaign, findings).into_iter().zip(findings.iter_mut()) {
        reviewed.is_extreme = is_extreme;
    }
    let Links { sets, causes, ties, .. } = Links::of(campaign, findings);
    let groups = ranked(campaign, findings, chosen, &sets, &causes);
    let mut ties_of = vec![Vec::new(); findings.len()];
    for tie @ &(first, second, _) in ties.iter().filter(|&&(first, second, _)| sets.equiv(first, second)) {
        [first, second].into_iter().for_each(|index| ties_of[index].push(tie));
    }
    for Group { leader, members } in &groups {
        for &member in members {
            findings[member].joined_by = why_joined(findings, member, *leader, &ties_of[member]);
        }
    }
    groups
}

/// The most telling of the `ties` of `member` in words. One with its `leader` is the easiest to follow.
fn why_joined(findings: &[Reviewed], member: usize, leader: usize, ties: &[&Tie]) -> Option<String> {
    let &&(first, second, ground) = ties.iter().min_by_key(|&&&(first, second, ground)| {
        (first != leader && second != leader, first == member, ground)
    })?;
    let place = &findings[if first == member { second } else { first }].stored.finding.place;
    Some(ground.explain(&format!("{}:{}", place.file, place.line), first != member))
}

/// Makes groups of the `sets` in order. A finding that is not chosen, or is suppressed, still joins those that it causes.
fn ranked(
    campaign: &Campaign,
    findings: &[Reviewed],
    chosen: &[bool],
    sets: &UnionFind<usize>,
    causes: &[(usize, usize)],
) -> Vec<Group> {
    let key = |index: usize| chosen[index].then(|| (sets.find(index), findings[index].fold()));
    let mut parts = BTreeMap::<_, Vec<usize>>::new();
    (0..findings.len())
        .for_each(|index| key(index).into_iter().for_each(|key| parts.entry(key).or_default().push(index)));

    let (mut is_effect, mut followers) = (vec![false; findings.len()], BTreeMap::<_, usize>::new());
    causes
        .iter()
        .filter(|&&(cause, effect)| key(cause) == key(effect))
        .for_each(|&(_, it)| is_effect[it] = true);
    for (index, reviewed) in findings.iter().enumerate() {
        let earlier = reviewed.stored.finding.preceded_by.iter().flatten();
        earlier.for_each(|&place| *followers.entry((key(index), place)).or_default() += 1);
    }
    let urgency = |index: usize| (evidence(campaign, &findings[index]), oddity(&findings[index]));
    let earliness = |&index: &usize| {
        let finding = &findings[index].stored.finding;
        let followers = followers.get(&(key(index), finding.place.id())).copied();
        // Of a function's exceptions that are no effects, the one with the most ordinary call is the one to show.
        (is_effect[index], finding.operation.is_none(), finding.extremity, Reverse(followers), urgency(index))
    };
    let group = |mut members: Vec<usize>| {
        let leader = members.iter().copied().min_by_key(earliness)?;
        members.retain(|&index| index != leader);
        members.sort_by_cached_key(|&index| urgency(index));
        Some(Group { leader, members })
    };
    let mut groups = Vec::from_iter(parts.into_values().filter_map(group));
    let standing = |group: &Group| {
        let is_explained = findings[group.leader].stored.finding.operation.is_some();
        let evidence = group.all().map(|index| match evidence(campaign, &findings[index]) {
            Evidence::Crash | Evidence::RemoteCrash if is_explained => Evidence::ExplainedCrash,
            evidence => evidence,
        });
        (findings[group.leader].fold(), evidence.min(), oddity(&findings[group.leader]))
    };
    groups.sort_by_cached_key(standing);

    // One missing check shows on many lines of a function. Each further group there waits until other bugs have had their turn.
    let function = |index: usize| {
        let place = &findings[index].stored.finding.place;
        (findings[index].fold(), &place.path, place.function.split('(').next())
    };
    let mut listed = BTreeSet::new();
    let with_standing = |group: Group| {
        let (fold, evidence, oddity) = standing(&group);
        let evidence = evidence.map(|evidence| match evidence {
            _ if !listed.contains(&function(group.leader)) => evidence,
            Evidence::Crash => Evidence::RemoteCrash,
            Evidence::Harm | Evidence::Hang | Evidence::Undefined => Evidence::Further,
            _ => evidence,
        });
        let crashes = group
            .all()
            .filter(|&index| index == group.leader || findings[index].stored.finding.operation.is_none());
        listed.extend(crashes.map(function));
        ((fold, evidence, oddity), group)
    };
    let mut ranked = Vec::from_iter(groups.into_iter().map(with_standing));
    ranked.sort_by_key(|(standing, _)| *standing);
    ranked.into_iter().map(|(_, group)| group).collect()
}
