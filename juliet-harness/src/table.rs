//! The results as a table, in the shape of Table 2 of the Integrity paper.

use std::collections::BTreeMap;

use crate::Results;
use crate::record::{CaseResult, Class};

const COLUMNS: [&str; 9] = [
    "CWE",
    "Subset",
    "Cases",
    "Found",
    "Cannot occur",
    "Missed",
    "Build failed",
    "False reports",
    "Real in good",
];
const MOST_COMPLAINTS: usize = 40;

fn line(cells: [String; 9]) -> String {
    let padded = cells.iter().zip(COLUMNS).enumerate().map(|(index, (cell, title))| match index {
        0 | 1 => format!("{cell:<6}"),
        _ => format!("{cell:>0$}", title.len()),
    });
    padded.collect::<Vec<_>>().join("  ")
}

fn row(cwe: &str, subset: &str, records: &[&CaseResult]) -> String {
    let count =
        |test: &dyn Fn(&CaseResult) -> bool| records.iter().filter(|record| test(record)).count().to_string();
    let [found, impossible, missed, failed] =
        [Class::Found, Class::CannotOccur, Class::Missed, Class::BuildFailed]
            .map(|class| count(&|record| record.class == class));
    let [false_reports, real] =
        [false, true].map(|confirmed| count(&|record| record.good(confirmed).next().is_some()));
    line([
        cwe.into(),
        subset.into(),
        records.len().to_string(),
        found,
        impossible,
        missed,
        failed,
        false_reports,
        real,
    ])
}

/// How the budget of the good builds compares with what the bad builds needed.
fn budgets(records: &[CaseResult]) -> Option<String> {
    let mut needed: Vec<u64> =
        records.iter().filter(|record| record.class == Class::Found).map(|record| record.bad_runs).collect();
    needed.sort_unstable();
    let within = |percent: usize| needed.get((needed.len() * percent).div_ceil(100).checked_sub(1)?);
    let (half, most, all) = (within(50)?, within(99)?, within(100)?);
    let given = records
        .iter()
        .filter(|record| record.class != Class::BuildFailed)
        .map(|record| record.good_runs)
        .min()?;
    let advice = if given < *most {
        format!(", which is too few: run again with --good-runs {most}")
    } else {
        String::new()
    };
    Some(format!(
        "Of the flaws found, half took at most {half} runs, 99% at most {most}, and all at most {all}. Good builds had {given}{advice}."
    ))
}

/// A heading and how many cases each of `items` has, if there are any.
fn tally(heading: &str, items: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let lines = counts.iter().map(|(item, count)| format!("{count:>7}  {item}"));
    (!counts.is_empty()).then(|| format!("\n{heading}")).into_iter().chain(lines).collect()
}

/// The lines of the table, and of the notes beneath it.
pub fn table(results: &Results) -> Vec<String> {
    let records = &results.records;
    let mut groups = BTreeMap::<(u32, &str), Vec<&CaseResult>>::new();
    records.iter().for_each(|record| groups.entry((record.cwe, &record.subset)).or_default().push(record));
    let mut lines = vec![line(COLUMNS.map(String::from))];
    lines.extend(groups.iter().map(|((cwe, subset), records)| row(&cwe.to_string(), subset, records)));
    lines.extend([row("Total", "", &records.iter().collect::<Vec<_>>()), String::new()]);
    lines.extend(budgets(records));
    lines.extend(
        (results.pending > 0)
            .then(|| format!("{} more cases are selected, and have not been run yet.", results.pending)),
    );

    let impossible = records.iter().filter(|record| record.class == Class::CannotOccur);
    let argument = |record: &CaseResult| {
        format!("CWE{} {}: {}", record.cwe, record.family, record.note.as_deref().unwrap_or_default())
    };
    lines.extend(tally("Cannot occur here:", impossible.map(argument)));
    let real = records.iter().flat_map(|record| {
        let mut places: Vec<_> = record
            .good(true)
            .map(|witness| format!("CWE{} {}: {}", record.cwe, witness.kind, witness.source))
            .collect();
        places.sort();
        places.dedup();
        places
    });
    lines.extend(tally("Real errors in good builds, each confirmed by UBSan:", real));
    let shared = records.iter().filter(|record| record.also_in_good);
    let family = |record: &CaseResult| format!("CWE{} {}", record.cwe, record.family);
    lines.extend(tally(
        "Found only by an input that gives the same error in the good build:",
        shared.map(family),
    ));
    let complaints: Vec<_> = records.iter().filter_map(CaseResult::complaint).collect();
    lines.extend((!complaints.is_empty()).then(String::new));
    lines.extend(complaints.iter().take(MOST_COMPLAINTS).cloned());
    lines.extend(
        (complaints.len() > MOST_COMPLAINTS)
            .then(|| format!("{} more are in results.csv.", complaints.len() - MOST_COMPLAINTS)),
    );
    lines.iter().flat_map(|text| text.split('\n')).map(String::from).collect()
}
