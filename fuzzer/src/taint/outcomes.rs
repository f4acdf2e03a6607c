//! Reading a trace for the outcomes that it reaches, and those that it misses.

use brink_executor::{Program, SiteId, Trace};
use brink_protocol::shared::Record;
use brink_protocol::{Action, Checks, Parse};
use brink_solver::Goal;
use rustc_hash::{FxHashMap, FxHashSet};

use super::words;
use crate::corpus::Entry;
use crate::options::{Options, Part};
use crate::predicates::{Bucket, Key, Outcomes, Start};
use crate::tuning::{DIFFUSE_INPUT_LEN, LONGEST_STREAK};

/// What the `trace` of `entry` reaches and misses.
pub(crate) fn of(entry: &Entry, trace: &Trace, program: &Program, options: &Options) -> Outcomes {
    let checks = if options.has(Part::GuardSolving) { options.setup.checks } else { Checks::NONE };
    let (has_contexts, role) = (options.has(Part::Context), options.role_of(&entry.input).unwrap_or(0));
    let mut outcomes = Outcomes::default();
    let (mut reached, mut wanted) = (FxHashSet::default(), FxHashMap::default());
    let (mut has_been_equal, mut has_differed) = (FxHashSet::default(), FxHashSet::default());
    let (mut previous, words) = (FxHashMap::default(), FxHashMap::from_iter(trace.words().iter().copied()));
    for record in trace.records().iter().filter(|record| record.at.site < program.site_count()) {
        let (at, site) = (record.at, program.site(record.at.site));
        if at.site == Parse::SITE {
            // A number that was read well may still be spelt in other ways.
            outcomes.repairs.extend(Parse::unpack(&record.operands).map(|parse| (at, parse.outcome.err())));
            continue;
        }
        let bucket = Bucket::Log((u32::BITS - at.occurrence.leading_zeros()) as u8);
        let context = if has_contexts { at.context ^ role } else { 0 };
        let key = |goal| Key { site: at.site, context, bucket, goal };
        let outcome = Goal::reached(site, &record.operands);
        let is_new = outcome.is_none_or(|outcome| reached.insert(key(outcome)));
        outcomes.reached.extend(outcome.filter(|_| is_new && site.op.is_branch()).map(key));

        let mut want_at = |key: Key, record: &Record| {
            let at = record.at;
            let remoteness = key.goal.remoteness(site, &record.operands);
            let is_diffuse = trace.input().len() > DIFFUSE_INPUT_LEN
                && record.labels.iter().any(|label| label.count_ones() > 2);
            let start = Start {
                entry: entry.id,
                at,
                remoteness,
                fuel: entry.cost.fuel,
                is_diffuse,
                is_half_fed: !site.op.is_branch() && record.labels.contains(&0),
                is_fresh: true,
            };
            let index = *wanted.entry(key).or_insert(outcomes.wanted.len());
            match outcomes.wanted.get_mut(index) {
                None => outcomes.wanted.push((key, start)),
                Some((_, nearest)) if start.beats(nearest) => *nearest = start,
                // Of equally near executions of a guard, a later one has more terms to raise.
                Some((_, nearest)) if !site.op.is_branch() && !nearest.beats(&start) => *nearest = start,
                Some(_) => {}
            }
        };
        let word_key = |hash| Key { context: 0, bucket: Bucket::Word(hash), ..key(Goal::Taken(true)) };
        let mut matched = None;
        match words.get(&at).filter(|_| !site.has_constant) {
            Some(word) if word.is_matched => matched = Some(word_key(word.hash())),
            Some(word) => want_at(word_key(word.hash()), record),
            None => {}
        }
        if site.op.action == Action::Equal
            && !site.has_constant
            && let Some(last) = previous.insert((at.site, at.context), record)
        {
            for (own, other) in [(last, record), (record, last)] {
                if let Some(number) = words::number_at(site, own, other) {
                    want_at(word_key(number), own);
                }
            }
        }
        let mut want = |key: Key| want_at(key, record);
        if matches!(site.op.action, Action::Equal | Action::Bytes) && at.occurrence < LONGEST_STREAK {
            let place = (at.site, at.context);
            if outcome == Some(Goal::Taken(true)) {
                has_been_equal.insert(place);
            } else if has_differed.insert(place) && has_been_equal.contains(&place) && at.occurrence > 2 {
                want(Key { bucket: Bucket::Streak(at.occurrence), ..key(Goal::Taken(true)) });
            }
        }
        // A large switch is offered once for each context.
        if site.op.action != Action::Switch
            || is_new && reached.insert(Key { bucket: Bucket::Streak(0), ..key(Goal::Default) })
        {
            let is_in_focus =
                || options.focus.iter().all(|names| names.contains(&program.place(at.site).function));
            let is_checked = |goal: &Goal| match goal {
                Goal::Fire(kind) => checks.at(site).has(*kind) && is_in_focus(),
                _ => true,
            };
            Goal::all(site)
                .into_iter()
                .filter(is_checked)
                .filter(|&goal| Some(goal) != outcome)
                .map(key)
                .for_each(want);
        }
        outcomes.reached.extend(matched);
    }
    outcomes
}

/// The branches and the guards for `checks` that `trace` has.
pub(crate) fn tainted_sites(trace: &Trace, program: &Program, checks: Checks) -> FxHashSet<SiteId> {
    let mut sites = FxHashSet::from_iter(trace.records().iter().map(|record| record.at.site));
    sites.retain(|&site| {
        site < program.site_count()
            && (program.site(site).op.is_branch() || !checks.at(program.site(site)).is_empty())
    });
    sites
}
