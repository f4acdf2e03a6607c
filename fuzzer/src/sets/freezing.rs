//! `brink predicates`: tracing a campaign's queue for the outcomes that its inputs miss.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use brink_campaign::{Campaign, FindingId, Input, Predicate, Setup};
use brink_executor::{GuardId, Program, SiteId, Trace, joined};
use brink_protocol::shared::{MAX_INPUT, Record};
use brink_protocol::{Action, Checks, Kind, Kinds, Parse};
use brink_solver::Goal;
use rustc_hash::FxHashSet;

use super::folder::{FrozenPredicate, MOST_PREDICATES, Manifest, PredicateSet, read_text};
use super::rig::Rig;
use crate::{attempts, seeds};

/// Which of a campaign's predicates to freeze.
#[derive(Default)]
pub struct Selection {
    /// `guards`, `branches`, groups of guards or kinds. With none, every predicate counts.
    pub kinds: Vec<String>,
    /// Take only those that the campaign has gone on to satisfy. Most other guards cannot fire.
    pub only_satisfied: bool,
    /// Take only this many of those, at random.
    pub sample: Option<usize>,
    /// The seed of the sample.
    pub seed: u64,
}

/// A new set, and what it was drawn from.
pub struct Frozen {
    /// The set.
    pub set: PredicateSet,
    /// How many predicates of the chosen kinds the campaign has.
    pub candidates: usize,
    /// How many were passed over because the fast program does not repeat the twin's operands.
    pub unstable: usize,
}

/// An outcome of a site, at the execution that comes nearest to it in the first input that reaches the site.
pub(super) struct Candidate {
    goal: Goal,
    record: Record,
    /// The input's index in the queue.
    input: usize,
    predicate: Predicate,
    /// A later input of the campaign has this outcome.
    is_satisfied: bool,
}

impl Candidate {
    fn has_kind(&self, name: &str) -> bool {
        let name = name.trim().to_ascii_lowercase();
        match self.goal {
            Goal::Fire(kind) => name == "guards" || Kinds::named(&name).is_some_and(|kinds| kinds.has(kind)),
            _ => name == "branches" || name == self.predicate.kind,
        }
    }

    /// What orders a set, and draws its sample. It does not depend on the folder in which the program was built.
    fn key(&self) -> (String, u32, u32, Goal) {
        let place = &self.predicate.place;
        (place.file.rsplit('/').next().unwrap_or_default().into(), place.line, place.column, self.goal)
    }
}

/// Outcomes of sites.
type Outcomes = FxHashSet<(SiteId, Goal)>;

/// Adds the outcomes that `trace` has to `reached`. Gives those of its sites that are neither `reached` nor `missed`,
/// each with its nearest execution, and adds them to `missed`.
fn missed_outcomes(
    trace: &Trace,
    program: &Program,
    checks: Checks,
    [reached, missed]: [&mut Outcomes; 2],
) -> Vec<(Goal, Record)> {
    let is_site = |record: &&Record| record.at.site != Parse::SITE && record.at.site < program.site_count();
    let (mut nearest, mut switches) = (BTreeMap::new(), FxHashSet::default());
    for Record { at, operands, .. } in trace.records().iter().filter(is_site) {
        if let Some(goal) = Goal::reached(program.site(at.site), operands) {
            reached.insert((at.site, goal));
        }
    }
    for record in trace.records().iter().filter(is_site) {
        let (id, site) = (record.at.site, program.site(record.at.site));
        // A switch may have hundreds of cases, so only its first execution is looked at.
        if site.op.action == Action::Switch && !switches.insert(id) {
            continue;
        }
        let is_wanted = |goal: &Goal| match *goal {
            // The operands alone do not tell whether a result is inaccurate.
            Goal::Fire(kind) => kind != Kind::FloatInaccurate && checks.at(site).has(kind),
            _ => true,
        };
        for goal in Goal::all(site)
            .into_iter()
            .filter(is_wanted)
            .filter(|&goal| !reached.contains(&(id, goal)) && !missed.contains(&(id, goal)))
        {
            let remoteness = goal.remoteness(site, &record.operands);
            let best = nearest.entry((id, goal)).or_insert((remoteness, *record));
            if remoteness < best.0 {
                *best = (remoteness, *record);
            }
        }
    }
    missed.extend(nearest.keys());
    nearest.into_iter().map(|((_, goal), (_, record))| (goal, record)).collect()
}

/// Traces `inputs` in order. Each outcome of a site becomes a candidate once, so that a paired test counts it once.
/// `findings` has the ids of the campaign's findings, whose inputs need not be among `inputs`.
pub(super) fn candidates(
    rig: &mut Rig,
    checks: Checks,
    inputs: impl Iterator<Item = Result<Vec<u8>>>,
    findings: &FxHashSet<FindingId>,
) -> Result<Vec<Candidate>> {
    let (mut all, mut reached, mut missed) = (Vec::new(), Outcomes::default(), Outcomes::default());
    for (index, input) in inputs.enumerate() {
        let input = input?;
        rig.calibrate(&input)?;
        let (program, trace) = (rig.program(), Trace::record(&mut rig.twin, &input)?);
        for (goal, record) in missed_outcomes(&trace, &program, checks, [&mut reached, &mut missed]) {
            let site = record.at.site;
            let predicate = attempts::predicate((record.at, program.place(site)), program.site(site), goal);
            let is_satisfied = matches!(goal, Goal::Fire(kind) if findings.contains(&program.finding_id(GuardId { site, kind })));
            all.push(Candidate { goal, record, input: index, predicate, is_satisfied });
        }
    }
    for candidate in &mut all {
        candidate.is_satisfied |= reached.contains(&(candidate.record.at.site, candidate.goal));
    }
    Ok(all)
}

/// The candidates of the chosen kinds, in a random order. A larger sample with the same seed holds the smaller one.
pub(super) fn shuffled(
    mut all: Vec<Candidate>,
    Selection { kinds, only_satisfied, seed, .. }: &Selection,
) -> Result<Vec<Candidate>> {
    ensure!(
        !all.is_empty(),
        "taint leads to no open branch or guard in this campaign; see what `brink report` warns of, or fuzz for longer"
    );
    for name in kinds {
        let known =
            || Vec::from_iter(BTreeSet::from_iter(all.iter().map(|it| &*it.predicate.kind))).join(", ");
        ensure!(
            all.iter().any(|candidate| candidate.has_kind(name)),
            "the campaign has no predicate of the kind `{name:.60}`; choose from guards, branches, {}",
            known()
        );
    }
    all.retain(|candidate| kinds.is_empty() || kinds.iter().any(|name| candidate.has_kind(name)));
    all.retain(|candidate| candidate.is_satisfied || !only_satisfied);
    ensure!(
        !all.is_empty(),
        "the campaign has satisfied none of these predicates; fuzz for longer, or leave out --satisfied"
    );
    all.sort_by_cached_key(|candidate| {
        let Candidate { predicate: Predicate { kind, goal, .. }, .. } = candidate;
        let (file, line, column, _) = candidate.key();
        twox_hash::XxHash64::oneshot(*seed, format!("{file}:{line}:{column} {kind} {goal}").as_bytes())
    });
    Ok(all)
}

/// Freezes the first `most` of `candidates` that are stable, in source order. Also gives how many were not.
pub(super) fn take_stable(
    rig: &mut Rig,
    candidates: Vec<Candidate>,
    most: usize,
    load: impl Fn(usize) -> Result<Vec<u8>>,
) -> Result<(Vec<FrozenPredicate>, usize)> {
    let (mut stable, mut unstable) = (Vec::new(), 0);
    for candidate in candidates {
        if stable.len() == most {
            break;
        }
        let (input, mut readings) = (load(candidate.input)?, Vec::new());
        rig.calibrate(&input)?;
        rig.watch(&[candidate.record.at]);
        rig.run(&[input], &mut readings)?;
        if readings == [Some(candidate.record.operands)] {
            stable.push(candidate);
        } else {
            unstable += 1;
        }
    }
    stable.sort_by_cached_key(Candidate::key);
    let program = rig.program();
    let frozen = |(Candidate { record, input, predicate, .. }, number)| FrozenPredicate {
        number,
        predicate,
        site: format!("{:016x}", program.lasting_name(record.at.site)),
        input,
    };
    Ok((stable.into_iter().zip(1..).map(frozen).collect(), unstable))
}

/// How `campaign` runs its program, and the inputs of all its instances.
fn setup_and_queue(campaign: &Campaign) -> Result<(Setup, Vec<PathBuf>)> {
    let (mut setup, mut queue) = (None::<Setup>, Vec::new());
    for instance in &campaign.instances {
        let path = instance.join("brink.json");
        let manifest = read_text(&path).and_then(|text| Ok(serde_json::from_str::<Manifest>(&text)?));
        let own = manifest
            .with_context(|| format!("{} is damaged; resume the campaign once", path.display()))?
            .setup;
        ensure!(
            setup.get_or_insert(own.clone()).start == own.start,
            "the instances in {} run different commands; name one instance, such as {}",
            campaign.folder.display(),
            instance.display()
        );
        let inputs = seeds::read(&std::path::absolute(instance.join("queue"))?, MAX_INPUT, |_| {})?;
        queue.extend(inputs.into_iter().map(|seed| seed.path));
    }
    Ok((setup.context("the campaign has no instance")?, queue))
}

/// Freezes predicates of the campaign in `out` as a set in `folder`. The program's folder becomes the current one.
pub fn freeze(out: &Path, folder: &Path, selection: &Selection, interrupt: &AtomicBool) -> Result<Frozen> {
    let is_free = folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists; choose a new or empty folder for -o", folder.display());
    let campaign = Campaign::read(out)?;
    let (setup, queue) = setup_and_queue(&campaign)?;
    let findings = campaign.findings.iter().map(|stored| stored.finding.id()).collect();
    let mut set = PredicateSet { folder: std::path::absolute(folder)?, setup, predicates: Vec::new() };
    set.enter()?;
    let mut rig = Rig::open(&set.setup)?;
    let load = |index: usize| {
        ensure!(!interrupt.load(Relaxed), "interrupted, so no set was written");
        Ok(joined(&set.setup, &Input::read(&queue[index])?))
    };

    let chosen =
        shuffled(candidates(&mut rig, set.setup.checks, (0..queue.len()).map(load), &findings)?, selection)?;
    let (candidates, most) = (chosen.len(), selection.sample.unwrap_or(usize::MAX));
    ensure!(
        candidates.min(most) <= MOST_PREDICATES,
        "the campaign has {candidates} predicates; take up to {MOST_PREDICATES} with --sample"
    );
    let unstable;
    (set.predicates, unstable) = take_stable(&mut rig, chosen, most, load)?;
    ensure!(
        !set.predicates.is_empty(),
        "no predicate has the same operands in two runs; make the program's runs repeatable, for example with --rand"
    );
    set.write(|index| Input::read(&queue[index])).with_context(|| {
        format!("cannot write the set in {}; choose another folder for -o", folder.display())
    })?;
    Ok(Frozen { set, candidates, unstable })
}
