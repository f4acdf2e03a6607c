//! Finding the recipes that raise a guard, by trying the parts of each input at one small count.
//!
//! A try is news if it makes a loop turn that no recipe has, or raises a guard faster than any. Only news gets a ladder and
//! variants, and only if nothing faster has come up by its turn.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use brink_campaign::recipe::LARGEST;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Key, Level, Outcome, Plan, Reading};
use crate::ladder::first_count;
use crate::prospects::Prospects;
use crate::shape::{Anatomy, Part, Shape};
use crate::variants;

/// How many inputs are explored at once.
const MOST_SURVEYS: usize = 4;
/// The tries for an entry, and for a seed.
const BUDGETS: [u32; 2] = [200, 4000];
const TRIES_PER_TURN: usize = 8;
/// A part has been tried if it has had the same bytes around it. An entry shares most of its parts with its parent.
const CONTEXT: [usize; 2] = [4, 2];
const MOST_REMEMBERED: usize = 1 << 18;
/// An edge is in a loop that the repeats drive if its count has moved by more than this.
const HOT: u8 = 2;
/// A guard must rise this many times faster than before for that to be news.
const FASTER: f64 = 1.25;
/// A guard that is more bytes away than this is out of reach, whatever a variant may add.
const FURTHEST: f64 = (1u64 << 50) as f64;
/// After this many jumps in a row that were no rise, a guard's jumps are looked into ever more rarely.
const FREE_JUMPS: u32 = 16;
const MOST_FAILURES: u32 = 3;
const MOST_TIES: u32 = 4;

/// The exploration of one input.
struct Survey {
    plan: Plan,
    is_seed: bool,
    anatomy: Anatomy,
    baseline: Arc<Reading>,
    /// Each shape, and how many edges the shape that it mends has lost.
    tries: VecDeque<(Shape, usize)>,
    budget: u32,
}

/// A recipe that has been news.
struct Lead {
    plan: Plan,
    /// The run on the input that it comes from.
    baseline: Arc<Reading>,
}

impl Lead {
    /// The edges that the repeats drive in `reading`.
    fn hot_edges(&self, reading: &Reading) -> Vec<usize> {
        let has_moved = |&&(edge, hits): &&(usize, u8)| hits.abs_diff(self.baseline.hits(edge)) > HOT;
        reading.edges.iter().filter(has_moved).map(|it| it.0).collect()
    }
}

/// Runs `lead` at a small count, if it can grow within `largest` bytes.
fn first_run(bench: &mut dyn Bench, mut lead: Lead, largest: u64) -> Result<Option<(Arc<Lead>, Reading)>> {
    let Some(count) = first_count(&lead.plan, largest) else { return Ok(None) };
    lead.plan.recipe.count = count;
    let reading = bench.gauge(&lead.plan, false)?;
    Ok(Some((lead.into(), reading)))
}

/// A guard, and whether it is raised by numbers alone.
type Riser = (Key, bool);

/// The fastest that a guard has risen: for each byte, or where no byte is added, for each count.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Record {
    slope: f64,
    /// How often it has jumped since, and not gone on rising.
    jumps: u32,
    /// How often its fastest recipe has predicted nothing, so that slower ones have been let in again.
    failures: u32,
    /// How many single bytes that are as fast have been given variants.
    ties: u32,
}

#[derive(Clone, Copy)]
enum Job {
    Survey,
    Ladder,
    Variants,
}

/// The work under way. It is not saved, so a copy has none.
#[derive(Default)]
struct Agenda {
    surveys: VecDeque<Survey>,
    /// The fastest lead of each guard that waits for its ladder, and the bytes that it seems to need.
    unassessed: FxHashMap<Riser, (Arc<Lead>, f64)>,
    /// The leads that only have a new loop.
    new_loops: VecDeque<Arc<Lead>>,
    /// The guards whose fastest leads wait for their variants.
    unvaried: VecDeque<(Riser, Arc<Lead>)>,
    variants: Vec<Lead>,
    /// The work of each [`Job`]. They have equal shares.
    work: [u64; 3],
}

impl Clone for Agenda {
    fn clone(&self) -> Agenda {
        Agenda::default()
    }
}

/// What the tries so far have shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Explorer {
    #[serde(skip)]
    agenda: Agenda,
    /// The hashes of the parts that have been tried, and of the breaks that have been mended.
    tried: FxHashSet<u64>,
    hot_edges: FxHashSet<usize>,
    records: FxHashMap<Riser, Record>,
}

impl Explorer {
    /// Whether it has room for another input. Other entries wait for the seeds.
    pub fn wants_input(&self, is_seed: bool) -> bool {
        let surveys = &self.agenda.surveys;
        surveys.len() < MOST_SURVEYS && (is_seed || surveys.iter().all(|survey| !survey.is_seed))
    }

    fn open_jobs(&self) -> impl Iterator<Item = Job> + use<> {
        let Agenda { surveys, unassessed, new_loops, unvaried, variants, .. } = &self.agenda;
        let backlogs = [surveys.len(), unassessed.len() + new_loops.len(), unvaried.len() + variants.len()];
        [Job::Survey, Job::Ladder, Job::Variants].into_iter().filter(move |&job| backlogs[job as usize] > 0)
    }

    /// Whether it has anything to try.
    pub fn is_busy(&self) -> bool {
        self.open_jobs().next().is_some()
    }

    /// This explorer for another start. The work that was under way is lost, so an unfinished exploration begins anew.
    pub fn to_save(&self) -> Explorer {
        let Agenda { unassessed, new_loops, unvaried, .. } = &self.agenda;
        if unassessed.len() + new_loops.len() + unvaried.len() == 0 {
            self.clone()
        } else {
            Explorer::default()
        }
    }

    fn is_new(&mut self, what: impl Hash) -> bool {
        if self.tried.len() >= MOST_REMEMBERED {
            self.tried.clear();
        }
        self.tried.insert(FxBuildHasher.hash_one(what))
    }

    /// Takes up the input of `plan`, whose recipe is fixed.
    pub fn add(
        &mut self,
        bench: &mut dyn Bench,
        prospects: &mut Prospects,
        plan: Plan,
        is_seed: bool,
    ) -> Result<()> {
        let baseline = bench.gauge(&plan, false)?;
        match baseline.outcome {
            Outcome::Finished => {
                let anatomy = Anatomy::of(plan.recipe.bytes());
                let tries = anatomy.single_shapes().into_iter().map(|shape| (shape, usize::MAX)).collect();
                let (baseline, budget) = (baseline.into(), BUDGETS[usize::from(is_seed)]);
                self.agenda.surveys.push_back(Survey { plan, is_seed, anatomy, baseline, tries, budget });
            }
            Outcome::NoMemory if self.is_new(Vec::from_iter(baseline.edges.iter().map(|it| it.0))) => {
                prospects.add_cramped(plan)
            }
            Outcome::TooSlow => prospects.add_stopped(bench, plan)?,
            _ => {}
        }
        Ok(())
    }

    /// Makes a few runs for the job that has had least work.
    pub fn explore(&mut self, bench: &mut dyn Bench, prospects: &mut Prospects) -> Result<()> {
        let Some(job) = self.open_jobs().min_by_key(|&job| self.agenda.work[job as usize]) else {
            return Ok(());
        };
        // A job saves up nothing while it has no backlog.
        let least = self.agenda.work[job as usize];
        self.agenda.work = self.agenda.work.map(|work| work.max(least));
        self.agenda.work[job as usize] += match job {
            Job::Survey => self.survey(bench, prospects.largest)?,
            Job::Ladder => self.assess(bench, prospects)?,
            Job::Variants => self.vary(bench, prospects.largest)?,
        };
        Ok(())
    }

    /// Runs the ladder of the lead that seems to need the fewest bytes, and gives its work. It serves all the guards for which
    /// that lead is the fastest.
    fn assess(&mut self, bench: &mut dyn Bench, prospects: &mut Prospects) -> Result<u64> {
        let Agenda { unassessed, new_loops, work, .. } = &mut self.agenda;
        let nearest = unassessed
            .iter()
            .min_by(|a, b| a.1.1.total_cmp(&b.1.1).then(a.0.cmp(b.0)))
            .map(|it| it.1.0.clone());
        // A new loop may hide a guard that only a longer input reaches, so such leads get about one turn in four.
        let is_turn_of_loops = nearest.is_none() || work[Job::Survey as usize].is_multiple_of(4);
        let Some(lead) = is_turn_of_loops.then(|| new_loops.pop_front()).flatten().or(nearest) else {
            return Ok(0);
        };
        new_loops.retain(|other| !Arc::ptr_eq(other, &lead));
        let work = prospects.assess(bench, &lead.plan)?;
        for (riser, (_, bytes)) in unassessed.extract_if(|_, (other, _)| Arc::ptr_eq(other, &lead)) {
            let has_failed = bytes < LARGEST as f64 && !prospects.has(riser.0);
            if let Some(record) =
                self.records.get_mut(&riser).filter(|it| has_failed && it.failures < MOST_FAILURES)
            {
                *record = Record { failures: record.failures + 1, ..Record::default() };
            }
        }
        Ok(work)
    }

    /// Tries some variants of a lead, and gives their work.
    fn vary(&mut self, bench: &mut dyn Bench, largest: u64) -> Result<u64> {
        let (Agenda { unvaried, variants, .. }, mut work) = (&mut self.agenda, 0);
        if variants.is_empty()
            && let Some((_, lead)) = unvaried.pop_front()
        {
            unvaried.retain(|(_, other)| !Arc::ptr_eq(other, &lead));
            let recipes = variants::of(&lead.plan.recipe.at(1)).into_iter().rev();
            variants.extend(
                recipes.map(|recipe| Lead { plan: lead.plan.with(recipe), baseline: lead.baseline.clone() }),
            );
        }
        for _ in 0..TRIES_PER_TURN {
            let Some(variant) = self.agenda.variants.pop() else { break };
            if self.is_new((&variant.plan.head, &variant.plan.recipe)) {
                let Some((lead, reading)) = first_run(bench, variant, largest)? else { continue };
                work += reading.work + self.note_news(bench, &lead, &reading)?;
            }
        }
        Ok(work)
    }

    /// Tries some shapes of the input whose turn it is, and gives their work.
    fn survey(&mut self, bench: &mut dyn Bench, largest: u64) -> Result<u64> {
        let (Some(mut survey), mut work) = (self.agenda.surveys.pop_front(), 0) else { return Ok(0) };
        for _ in 0..TRIES_PER_TURN {
            let Some((shape, lost_before)) = self.next_shape(&mut survey) else { return Ok(work) };
            let (plan, baseline) = (survey.plan.with(shape.recipe(&survey.anatomy.bytes)), &survey.baseline);
            let Some((lead, reading)) = first_run(bench, Lead { plan, baseline: baseline.clone() }, largest)?
            else {
                continue;
            };
            let lost =
                Vec::from_iter(baseline.edges.iter().map(|it| it.0).filter(|&edge| reading.hits(edge) == 0));
            // A partner that mends nothing only makes the input longer.
            if lost.len() < lost_before || !shape.has_span() {
                work += self.note_news(bench, &lead, &reading)?;
            }
            // A break also moves a loop's count, by ending it early. That must not pass for a repeat that drives the loop.
            let has_risen = |edge| (edge, reading.hits(edge) > baseline.hits(edge));
            let hot = Vec::from_iter(lead.hot_edges(&reading).into_iter().map(has_risen));
            let is_worth_mending = match shape.has_span() {
                true => {
                    (1..lost_before).contains(&lost.len())
                        && !hot.is_empty()
                        && self.is_new((&lost, &hot, shape.0.len()))
                }
                // Any wrong length breaks the input in the same way, and a number that is read matters even if it breaks nothing.
                false => reading.edges != baseline.edges,
            };
            if is_worth_mending {
                let mends =
                    survey.anatomy.mends(&shape).into_iter().filter(|it| !(lost.is_empty() && it.has_span()));
                survey.tries.extend(mends.map(|mend| (mend, lost.len())));
            }
            work += reading.work;
        }
        self.agenda.surveys.push_back(survey);
        Ok(work)
    }

    fn next_shape(&mut self, survey: &mut Survey) -> Option<(Shape, usize)> {
        let bytes = &survey.anatomy.bytes;
        let in_context = |part: &Part| {
            let Range { start, end } = *part.at();
            let around =
                [start.saturating_sub(CONTEXT[0])..start, start..end, end..bytes.len().min(end + CONTEXT[1])];
            let number =
                if let Part::Number(field, step) = part { Some((field.notation, *step)) } else { None };
            (around.map(|span| &bytes[span]), number)
        };
        survey.budget = survey.budget.checked_sub(1)?;
        std::iter::from_fn(|| survey.tries.pop_front()).find(|(shape, _)| {
            self.is_new((&survey.plan.head, Vec::from_iter(shape.0.iter().map(in_context))))
        })
    }

    /// Puts `lead` on the agenda if its first `reading` is news. Gives the work of any further run.
    fn note_news(&mut self, bench: &mut dyn Bench, lead: &Arc<Lead>, reading: &Reading) -> Result<u64> {
        if reading.outcome != Outcome::Finished {
            return Ok(0);
        }
        if lead.hot_edges(reading).into_iter().filter(|&edge| self.hot_edges.insert(edge)).count() > 0 {
            self.agenda.new_loops.push_back(lead.clone());
        }
        self.note_slopes(bench, lead, reading)
    }

    /// Makes `lead` that of each guard which it raises faster than any earlier one. A value may jump once for any change, so a
    /// run at twice the count must raise it again. Gives the work of that run.
    fn note_slopes(&mut self, bench: &mut dyn Bench, lead: &Arc<Lead>, first: &Reading) -> Result<u64> {
        let (count, unit) = (lead.plan.recipe.count, lead.plan.recipe.unit());
        let slope = |from: i128, to: i128| to.saturating_sub(from) as f64 / (count * unit.max(1)) as f64;
        let bytes_needed =
            |level: &Level, slope: f64| level.limit.saturating_sub(level.height) as f64 / slope;
        let is_faster = |record: &Record, level: &Level, slope| {
            slope > FASTER * record.slope && bytes_needed(level, slope) <= FURTHEST
        };
        // Any byte raises a length, and only in some places may it be one that needs an escape.
        let mut ties = Vec::new();
        let mut jumped = first.levels.clone();
        jumped.retain(|level| {
            let record = self.records.entry((level.key, unit == 0)).or_default();
            let at_most = lead
                .baseline
                .height(level.key)
                .map_or(slope(0, level.height).abs(), |it| slope(it, level.height));
            if unit == 1
                && record.ties < MOST_TIES
                && (1.0 / FASTER..FASTER).contains(&(at_most / record.slope))
            {
                record.ties += 1;
                ties.push(level.key);
            }
            is_faster(record, level, at_most) && bench.is_open(level.key) && {
                record.jumps += 1;
                record.jumps <= FREE_JUMPS || record.jumps.is_power_of_two()
            }
        });
        self.agenda.unvaried.extend(ties.first().map(|&key| ((key, false), lead.clone())));
        if jumped.is_empty() {
            return Ok(0);
        }
        let second = bench.gauge(&lead.plan.at(2 * count), false)?;
        for level in first.levels.iter().filter(|level| bench.is_open(level.key)) {
            let (riser, slope) = (
                (level.key, unit == 0),
                slope(level.height, second.height(level.key).unwrap_or(level.height)),
            );
            let Some(record) = self.records.get_mut(&riser).filter(|record| is_faster(record, level, slope))
            else {
                continue;
            };
            *record = Record { slope, jumps: 0, ..*record };
            self.agenda.unassessed.insert(riser, (lead.clone(), bytes_needed(level, slope)));
            self.agenda.unvaried.retain(|(other, _)| *other != riser);
            self.agenda.unvaried.push_back((riser, lead.clone()));
        }
        Ok(second.work)
    }
}
