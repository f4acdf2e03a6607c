//! What an experiment's trials show together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use brink_fuzzer::sets::PredicateSet;
use serde::Serialize;

use crate::statistics::{self, Estimate};
use crate::{Budget, Experiment, Found, Tally, Target, Trial};

/// The moments at which a curve is drawn, after its start.
const CURVE_STEPS: u32 = 100;

/// What configurations are compared by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Findings that the seeds do not give.
    Findings,
    /// The lines on which the judge sees undefined behaviour that the seeds do not give.
    Lines,
    /// The lines on which it sees an unsigned wrap or an implicit conversion, likewise.
    Wraps,
    /// The known bugs that it sees, likewise.
    Bugs,
    /// The places at which it sees a crash, likewise.
    Crashes,
    /// Plain edges.
    Edges,
}

impl Measure {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Measure::Findings => "findings",
            Measure::Lines => "lines of undefined behaviour",
            Measure::Wraps => "lines with a wrap",
            Measure::Bugs => "known bugs",
            Measure::Crashes => "crashes",
            Measure::Edges => "edges",
        }
    }
}

/// Two configurations on one target, by one measure at the end of their trials.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast<'a> {
    /// The target.
    pub target: &'a str,
    /// The measure.
    pub measure: Measure,
    /// One configuration.
    pub first: &'a str,
    /// The other.
    pub second: &'a str,
    /// Mann and Whitney's U for the first.
    pub u: f64,
    /// The test's two-sided p-value.
    pub p: f64,
    /// The same, corrected by Holm's method over all pairs for this target and measure.
    pub p_holm: f64,
    /// Vargha and Delaney's A12: the chance that a trial of the first beats one of the second. A tie counts half.
    pub a12: f64,
}

/// How one configuration fared with one finding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Discovery {
    /// The trials that made it.
    pub count: usize,
    /// The median over all trials of the seconds or runs until then, if more than half made it.
    pub median: Option<f64>,
}

/// The trials of an experiment that have ended.
pub struct Results<'a> {
    /// The experiment.
    pub experiment: &'a Experiment,
    /// The trials. Those of one configuration on one target are in order of number.
    pub trials: Vec<Trial>,
    /// For each of those, the number of the earlier trial that it is identical to, if there is one.
    pub(crate) same_as: Vec<Option<u32>>,
    /// The set of each target that has one.
    pub(crate) sets: BTreeMap<&'a str, Arc<PredicateSet>>,
    /// Why trials have failed.
    pub failures: Vec<String>,
}

impl<'a> Results<'a> {
    pub(crate) fn new(experiment: &'a Experiment, trials: Vec<Trial>) -> Results<'a> {
        let mut firsts = HashMap::new();
        let same_as = Vec::from_iter(trials.iter().map(|trial| {
            let key = (&trial.target, &trial.configuration, trial.fingerprint());
            Some(*firsts.entry(key).or_insert(trial.number)).filter(|&first| first != trial.number)
        }));
        Results { experiment, trials, same_as, sets: BTreeMap::new(), failures: Vec::new() }
    }
}

impl Results<'_> {
    /// How many trials have yet to end.
    pub fn pending(&self) -> usize {
        let Experiment { targets, configurations, trials, .. } = self.experiment;
        targets.len() * configurations.len() * *trials as usize - self.trials.len()
    }

    /// The trials of one configuration on one target, each with the number of any earlier one that is identical.
    pub(crate) fn ended(
        &self,
        target: &str,
        configuration: &str,
    ) -> impl Iterator<Item = (&Trial, Option<u32>)> {
        let all = self.trials.iter().zip(self.same_as.iter().copied());
        all.filter(move |(trial, _)| trial.target == target && trial.configuration == configuration)
    }

    /// The trials of one configuration on one target. If all are identical the seed has played no part, and they count
    /// as one. If only some are, each counts: dropping those would give a rare outcome the weight of a common one.
    pub fn of(&self, target: &str, configuration: &str) -> Vec<&Trial> {
        let is_repeated = self.ended(target, configuration).skip(1).all(|(_, same_as)| same_as.is_some());
        let all = self.ended(target, configuration).map(|(trial, _)| trial);
        all.take(if is_repeated { 1 } else { usize::MAX }).collect()
    }

    /// The measures that apply to `target`. Wraps are one only if its judge has seen any.
    pub fn measures(&self, target: &Target) -> Vec<Measure> {
        if target.judge.is_none() {
            return vec![Measure::Findings, Measure::Edges];
        }
        let mut measures = vec![Measure::Lines];
        if self.trials.iter().any(|trial| trial.target == target.name && !trial.wraps.is_empty()) {
            measures.push(Measure::Wraps);
        }
        if !target.bugs.is_empty() {
            measures.push(Measure::Bugs);
        }
        measures.extend([Measure::Crashes, Measure::Edges]);
        measures
    }

    /// The configurations' names.
    pub fn configurations(&self) -> impl Iterator<Item = &str> {
        self.experiment.configurations.iter().map(|configuration| configuration.name.as_str())
    }

    /// A moment in the budget's unit.
    fn moment(&self, seconds: f64, execs: u64) -> f64 {
        if matches!(self.experiment.budget, Budget::Time(_)) { seconds } else { execs as f64 }
    }

    /// The known bugs that `trial` has triggered, those of its seeds included.
    pub(crate) fn bugs(&self, trial: &Trial) -> Vec<Found> {
        let target = self.experiment.targets.iter().filter(|target| target.name == trial.target);
        target.flat_map(|target| &target.bugs).filter_map(|bug| bug.in_trial(trial)).collect()
    }

    /// What `measure` counts in `trial`. Edges are not told apart, and so give nothing.
    fn counted(&self, trial: &Trial, measure: Measure) -> Vec<Found> {
        let mut all = match measure {
            Measure::Findings | Measure::Lines => trial.findings.clone(),
            Measure::Wraps => trial.wraps.clone(),
            Measure::Bugs => self.bugs(trial),
            Measure::Crashes => trial.crashes.clone(),
            Measure::Edges => Vec::new(),
        };
        all.retain(|found| !found.on_seed);
        all
    }

    /// The measure of each of `trials` at a moment.
    fn values(&self, trials: &[&Trial], measure: Measure, moment: f64) -> Vec<f64> {
        let is_past = |seconds, execs| self.moment(seconds, execs) <= moment;
        let value = |trial: &&Trial| match measure {
            Measure::Edges => {
                let past =
                    trial.coverage.iter().chain([&trial.end]).filter(|at| is_past(at.seconds, at.execs));
                past.map(|sample| sample.edges).max().unwrap_or(0) as f64
            }
            _ => self
                .counted(trial, measure)
                .iter()
                .filter(|found| is_past(found.seconds, found.execs))
                .count() as f64,
        };
        trials.iter().map(value).collect()
    }

    /// The measure at the end of `trials`.
    pub fn at_end(&self, trials: &[&Trial], measure: Measure) -> Option<Estimate> {
        Estimate::of(self.values(trials, measure, f64::INFINITY))
    }

    /// The trials' runs per second. Those of another fuzzer are known only if it writes AFL++'s statistics.
    pub fn speed(&self, trials: &[&Trial]) -> Option<Estimate> {
        let counted = trials.iter().filter(|trial| trial.end.execs > 0);
        Estimate::of(counted.map(|trial| trial.end.execs as f64 / trial.end.seconds.max(0.001)).collect())
    }

    /// The measure at even steps through the budget, in seconds or runs.
    pub fn curve(&self, trials: &[&Trial], measure: Measure) -> Vec<(f64, Estimate)> {
        let end = match self.experiment.budget {
            Budget::Time(time) => time.as_secs_f64(),
            Budget::Runs(runs) => runs as f64,
        };
        let moments = (0..CURVE_STEPS).map(|step| end * f64::from(step) / f64::from(CURVE_STEPS));
        let along = moments.map(|moment| (moment, Estimate::of(self.values(trials, measure, moment))));
        along
            .chain([(end, self.at_end(trials, measure))])
            .filter_map(|(x, estimate)| Some((x, estimate?)))
            .collect()
    }

    /// Every pair of configurations that have trials on `target`.
    pub fn contrasts<'a>(&'a self, target: &'a str, measure: Measure) -> Vec<Contrast<'a>> {
        let samples = self
            .configurations()
            .map(|name| (name, self.values(&self.of(target, name), measure, f64::INFINITY)));
        let samples = Vec::from_iter(samples.filter(|(_, values)| !values.is_empty()));
        let mut contrasts = Vec::new();
        for (index, (first, a)) in samples.iter().enumerate() {
            for (second, b) in &samples[index + 1..] {
                let (u, p) = statistics::mann_whitney(a, b);
                let a12 = u / (a.len() * b.len()) as f64;
                contrasts.push(Contrast { target, measure, first, second, u, p, p_holm: p, a12 });
            }
        }
        let corrected = statistics::holm(&Vec::from_iter(contrasts.iter().map(|contrast| contrast.p)));
        contrasts
            .into_iter()
            .zip(corrected)
            .map(|(contrast, p_holm)| Contrast { p_holm, ..contrast })
            .collect()
    }

    /// The place and kind of each thing that `measure` counts on `target`, and how each configuration fared with it.
    pub fn discoveries(&self, target: &str, measure: Measure) -> Vec<([String; 2], Vec<Discovery>)> {
        let moments_in = |trial: &Trial| {
            let mut moments = BTreeMap::new();
            for Found { place, kind, seconds, execs, .. } in self.counted(trial, measure) {
                moments.entry([place, kind]).or_insert(self.moment(seconds, execs));
            }
            moments
        };
        let groups = Vec::from_iter(
            self.configurations()
                .map(|name| Vec::from_iter(self.of(target, name).into_iter().map(moments_in))),
        );
        let all = BTreeSet::from_iter(groups.iter().flatten().flat_map(BTreeMap::keys));
        let discovery = |wanted: &[String; 2], trials: &[BTreeMap<[String; 2], f64>]| {
            // A trial that did not make it counts as later than any.
            let moments = Vec::from_iter(
                trials.iter().map(|trial| trial.get(wanted).copied().unwrap_or(f64::INFINITY)),
            );
            let count = moments.iter().filter(|moment| moment.is_finite()).count();
            let median =
                Estimate::of(moments).map(|estimate| estimate.median).filter(|median| median.is_finite());
            Discovery { count, median }
        };
        all.into_iter()
            .map(|wanted| (wanted.clone(), groups.iter().map(|trials| discovery(wanted, trials)).collect()))
            .collect()
    }

    /// For each kind of predicate on `target`, each configuration's sums over its trials.
    pub fn solve_rates(&self, target: &str) -> BTreeMap<&str, Vec<Tally>> {
        let mut rates = BTreeMap::new();
        for (index, name) in self.configurations().enumerate() {
            for (kind, part) in self.of(target, name).into_iter().flat_map(|trial| &trial.predicates) {
                let none = || vec![Tally::default(); self.experiment.configurations.len()];
                let sum = &mut rates.entry(kind.as_str()).or_insert_with(none)[index];
                sum.tried += part.tried;
                sum.solved += part.solved;
                sum.attempts += part.attempts;
                sum.runs += part.runs;
            }
        }
        rates
    }
}
