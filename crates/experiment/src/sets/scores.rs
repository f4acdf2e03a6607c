//! What the trials on sets show together. The unit of every count and test is the predicate.

use std::cmp::Ordering;

use brink_fuzzer::sets::{FrozenPredicate, Score};
use serde::Serialize;

use crate::results::Results;
use crate::statistics::{self, Estimate};

/// How one solver fared with one predicate over its distinct trials.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    trials: usize,
    /// The cost in each trial that solved the predicate.
    costs: Vec<u64>,
}

impl Record {
    /// The share of the trials that solved the predicate.
    pub(crate) fn share(&self) -> f64 {
        self.costs.len() as f64 / self.trials as f64
    }

    /// The median cost of the solutions, if there are any.
    pub(crate) fn cost(&self) -> Option<f64> {
        Estimate::of(self.costs.iter().map(|&cost| cost as f64).collect()).map(|estimate| estimate.median)
    }
}

/// One predicate, with the record of each solver.
pub(crate) struct Row<'a> {
    pub(crate) target: &'a str,
    pub(crate) frozen: &'a FrozenPredicate,
    pub(crate) records: Vec<Record>,
}

impl Row<'_> {
    /// The solvers that have solved it in any trial, by index.
    pub(crate) fn solvers(&self) -> Vec<usize> {
        (0..self.records.len()).filter(|&index| !self.records[index].costs.is_empty()).collect()
    }
}

/// Two solvers on the same predicates.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Duel<'a> {
    pub(crate) first: &'a str,
    pub(crate) second: &'a str,
    /// The predicates that the first solves in a greater share of its trials, and those that the second does.
    pub(crate) wins: [usize; 2],
    /// The sign test of the wins. With one trial each, that is McNemar's exact test.
    pub(crate) p: f64,
    pub(crate) p_holm: f64,
    /// Of the predicates that both solve, those on which the first spends less, and those on which the second does.
    pub(crate) cheaper: [usize; 2],
    pub(crate) p_cheaper_holm: f64,
}

/// The predicates of one or more sets, against the solvers that have a trial on each of those sets.
pub(crate) struct Scores<'a> {
    pub(crate) solvers: Vec<&'a str>,
    pub(crate) rows: Vec<Row<'a>>,
    /// The predicates that have no row, because their inputs did not reach them in some trial.
    pub(crate) unreached: usize,
}

/// How often the first of each pair is the greater, and how often the second is.
fn greater(pairs: impl Iterator<Item = (f64, f64)>) -> [usize; 2] {
    let orders = Vec::from_iter(pairs.map(|(first, second)| first.total_cmp(&second)));
    [Ordering::Greater, Ordering::Less].map(|wanted| orders.iter().filter(|&&order| order == wanted).count())
}

impl<'a> Scores<'a> {
    pub(crate) fn of(results: &'a Results<'_>, targets: &[&'a str]) -> Scores<'a> {
        let has_all = |name: &&str| targets.iter().all(|target| !results.of(target, name).is_empty());
        let mut scores = Scores {
            solvers: results.configurations().filter(has_all).collect(),
            rows: Vec::new(),
            unreached: 0,
        };
        for &target in targets {
            let trials = Vec::from_iter(scores.solvers.iter().map(|name| results.of(target, name)));
            for (index, frozen) in results.sets[target].predicates.iter().enumerate() {
                let score = |trial: &&crate::Trial| trial.scores.get(index).copied().unwrap_or_default();
                if !trials.iter().flatten().all(|trial| score(trial).reached) {
                    scores.unreached += 1;
                    continue;
                }
                let record = |trials: &Vec<_>| Record {
                    trials: trials.len(),
                    costs: trials
                        .iter()
                        .map(score)
                        .filter(|score| score.solved)
                        .map(|score| Score::cost(&score))
                        .collect(),
                };
                scores.rows.push(Row { target, frozen, records: trials.iter().map(record).collect() });
            }
        }
        scores
    }

    /// How many of the rows that `counts` accepts the solver at `index` solves, on average over its trials.
    pub(crate) fn solved(&self, index: usize, counts: impl Fn(&Row<'_>) -> bool) -> f64 {
        self.rows.iter().filter(|row| counts(row)).fold(0.0, |sum, row| sum + row.records[index].share())
    }

    /// Each cost at which the solver at `index` has solved a predicate, and how many it has solved by then.
    pub(crate) fn curve(&self, index: usize) -> Vec<(f64, f64)> {
        let records = self.rows.iter().map(|row| &row.records[index]);
        let mut steps =
            Vec::from_iter(records.flat_map(|record| record.costs.iter().map(|&cost| (cost, record.trials))));
        steps.sort_unstable();
        let mut solved = 0.0;
        let rise = |(cost, trials): (u64, usize)| {
            solved += 1.0 / trials as f64;
            (cost as f64, solved)
        };
        [(0.0, 0.0)].into_iter().chain(steps.into_iter().map(rise)).collect()
    }

    /// Every pair of solvers.
    pub(crate) fn duels(&self) -> Vec<Duel<'a>> {
        let mut duels = Vec::new();
        for (a, first) in self.solvers.iter().enumerate() {
            for (b, second) in self.solvers.iter().enumerate().skip(a + 1) {
                let records = || self.rows.iter().map(|row| (&row.records[a], &row.records[b]));
                let wins = greater(records().map(|(first, second)| (first.share(), second.share())));
                let cheaper =
                    greater(records().filter_map(|(first, second)| second.cost().zip(first.cost())));
                let p = statistics::sign_test(wins);
                duels.push(Duel {
                    first,
                    second,
                    wins,
                    p,
                    p_holm: p,
                    cheaper,
                    p_cheaper_holm: statistics::sign_test(cheaper),
                });
            }
        }
        let corrected = |p: fn(&Duel<'_>) -> f64| statistics::holm(&Vec::from_iter(duels.iter().map(p)));
        let both = corrected(|duel| duel.p).into_iter().zip(corrected(|duel| duel.p_cheaper_holm));
        duels
            .into_iter()
            .zip(both)
            .map(|(duel, (p_holm, p_cheaper_holm))| Duel { p_holm, p_cheaper_holm, ..duel })
            .collect()
    }
}

impl Results<'_> {
    /// The scores on all sets together, if there are several, and then those on each set. Only the latter have names.
    pub(crate) fn scores(&self) -> Vec<(Option<&str>, Scores<'_>)> {
        let names = Vec::from_iter(self.experiment.targets.iter().map(|target| target.name.as_str()));
        let together = (names.len() > 1).then(|| (None, Scores::of(self, &names)));
        together
            .into_iter()
            .chain(names.iter().map(|&name| (Some(name), Scores::of(self, &[name]))))
            .collect()
    }
}
