//! The results as CSV.

use anyhow::Result;
use serde::Serialize;

use crate::statistics::Estimate;
use crate::{Found, Results, Trial};

/// The name and contents of a file.
type Sheet = (&'static str, Vec<u8>);

/// `text` in a form that a spreadsheet does not take for a formula.
fn as_text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
}

fn sheet(header: &str, rows: impl Iterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(header.split(','))?;
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    Ok(writer.into_inner()?)
}

impl Results<'_> {
    /// A sheet with any number of rows for each trial. The trial's names come before the columns of `header`.
    fn by_trial<'a, Rows: IntoIterator<Item: Serialize>>(
        &'a self,
        header: &str,
        rows: impl Fn(&'a Trial) -> Rows,
    ) -> Result<Vec<u8>> {
        let named = |trial: &'a Trial| {
            rows(trial).into_iter().map(move |row| (&trial.target, &trial.configuration, trial.number, row))
        };
        sheet(&format!("target,configuration,trial,{header}"), self.trials.iter().flat_map(named))
    }

    /// A sheet with a row for each trial, which ends in its runs of the twin and the trial that it is identical to.
    fn totals<Row: Serialize>(&self, header: &str, row: impl Fn(&Trial) -> Row) -> Result<Vec<u8>> {
        let rows = self.trials.iter().zip(&self.same_as).map(|(trial, same_as)| {
            (
                &trial.target,
                &trial.configuration,
                trial.number,
                trial.seed,
                row(trial),
                trial.twin_execs,
                same_as,
            )
        });
        sheet(&format!("target,configuration,trial,seed,{header},twin_execs,same_as"), rows)
    }

    /// A sheet with each estimate of the page's totals.
    fn medians(&self) -> Result<Vec<u8>> {
        let mut rows = Vec::new();
        for target in &self.experiment.targets {
            for configuration in self.configurations() {
                let trials = self.of(&target.name, configuration);
                let row = |measure: &str, estimate: Option<Estimate>| {
                    let Estimate { median, low, high, .. } = estimate?;
                    Some((&target.name, configuration, measure.to_owned(), trials.len(), median, low, high))
                };
                for measure in self.measures(target) {
                    rows.extend(row(&format!("{measure:?}").to_lowercase(), self.at_end(&trials, measure)));
                }
                rows.extend(row("speed", self.speed(&trials)));
            }
        }
        sheet("target,configuration,measure,trials,median,low,high", rows.into_iter())
    }

    fn campaign_sheets(&self) -> Result<Vec<Sheet>> {
        let totals = |trial: &Trial| (trial.end, trial.new_findings().count());
        let found = |found: &Found| Found { place: as_text(&found.place), ..found.clone() };
        let targets = self.experiment.targets.iter();
        let contrasts = targets.flat_map(|target| {
            self.measures(target).into_iter().map(|measure| self.contrasts(&target.name, measure))
        });
        let bugs =
            |trial| self.bugs(trial).into_iter().map(|bug| (as_text(&bug.place), bug.on_seed, bug.seconds));
        let has_bugs = self.experiment.targets.iter().any(|target| !target.bugs.is_empty());
        let mut sheets = vec![
            ("trials.csv", self.totals("seconds,execs,edges,corpus,findings", totals)?),
            (
                "findings.csv",
                self.by_trial("place,kind,on_seed,seconds,execs", |trial| trial.all_found().map(found))?,
            ),
            ("coverage.csv", self.by_trial("seconds,execs,edges,corpus", |trial| &trial.coverage)?),
            ("predicates.csv", self.by_trial("kind,tried,solved,attempts,runs", |trial| &trial.predicates)?),
            ("tests.csv", sheet("target,measure,first,second,u,p,p_holm,a12", contrasts.flatten())?),
        ];
        if has_bugs {
            sheets.push(("bugs.csv", self.by_trial("bug,on_seed,seconds", bugs)?));
        }
        sheets.push(("medians.csv", self.medians()?));
        Ok(sheets)
    }

    fn set_sheets(&self) -> Result<Vec<Sheet>> {
        let totals = |trial: &Trial| {
            (trial.end.seconds, trial.end.execs, trial.scores.iter().filter(|score| score.solved).count())
        };
        let scores = |trial: &Trial| {
            let rows = self.sets[trial.target.as_str()].predicates.iter().zip(&trial.scores).map(
                |(frozen, score)| {
                    let predicate = &frozen.predicate;
                    let texts = [&brink_report::position(&predicate.place), &predicate.kind, &predicate.goal]
                        .map(|text| as_text(text));
                    (*score, score.cost(), texts)
                },
            );
            Vec::from_iter(rows)
        };
        let sections = self.scores();
        let duels = sections
            .iter()
            .flat_map(|(name, scores)| scores.duels().into_iter().map(move |duel| (name, duel)));
        let tests =
            "target,first,second,first_wins,second_wins,p,p_holm,first_cheaper,second_cheaper,p_cheaper_holm";
        Ok(vec![
            ("trials.csv", self.totals("seconds,execs,solved", totals)?),
            (
                "scores.csv",
                self.by_trial(
                    "predicate,reached,solved,runs,twin_runs,attempts,cost,place,kind,goal",
                    scores,
                )?,
            ),
            ("tests.csv", sheet(tests, duels)?),
        ])
    }

    /// The name and contents of each file.
    pub fn sheets(&self) -> Result<Vec<Sheet>> {
        if self.experiment.is_on_sets() { self.set_sheets() } else { self.campaign_sheets() }
    }
}
