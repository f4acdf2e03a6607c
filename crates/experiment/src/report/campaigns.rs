//! The charts and the tables of an experiment whose trials are campaigns.

use brink_report::chart::{Chart, Scale, Series};
use brink_report::printable;

use super::table::{Table, probability, table};
use super::{Medium, Section};
use crate::file::{Budget, Target};
use crate::results::{Discovery, Measure, Results};
use crate::statistics::Estimate;
use crate::trial::Tally;

fn interval(estimate: Option<Estimate>) -> String {
    estimate.map_or("-".into(), |Estimate { median, low, high, .. }| format!("{median} ({low} to {high})"))
}

/// The heading of a measure's column.
fn heading(measure: Measure) -> String {
    let (first, rest) = measure.name().split_at(1);
    first.to_uppercase() + rest
}

fn totals(results: &Results<'_>, target: &Target) -> Table {
    let measures = results.measures(target);
    let row = |name: &str| {
        let trials = results.of(&target.name, name);
        let estimates = Vec::from_iter(measures.iter().map(|&measure| results.at_end(&trials, measure)));
        let confidence = estimates[0]
            .map_or("-".into(), |estimate| format!("{:.0}%", (100.0 * estimate.confidence + 1e-9).floor()));
        let speed = results.speed(&trials).map_or("-".into(), |speed| format!("{:.0}", speed.median));
        [name.into(), trials.len().to_string()]
            .into_iter()
            .chain(estimates.into_iter().map(interval))
            .chain([confidence, speed])
            .collect()
    };
    let headings = Vec::from_iter(measures.iter().copied().map(heading));
    let header = ["Configuration", "Trials"]
        .into_iter()
        .chain(headings.iter().map(String::as_str))
        .chain(["Confidence", "Runs/s"]);
    table("Medians, and their confidence intervals", header, results.configurations().map(row))
}

/// With `all`, every pair of configurations. Otherwise the first against each other.
fn contrasts(results: &Results<'_>, target: &Target, all: bool) -> Table {
    let pairs =
        results.measures(target).into_iter().flat_map(|measure| results.contrasts(&target.name, measure));
    let rows = pairs.filter(|pair| all || results.configurations().next() == Some(pair.first)).map(|pair| {
        let names = format!("{} : {}", pair.first, pair.second);
        vec![
            names,
            pair.measure.name().into(),
            format!("{:.2}", pair.a12),
            pair.u.to_string(),
            probability(pair.p),
            probability(pair.p_holm),
        ]
    });
    table("Vargha-Delaney A12 and Mann-Whitney U", ["Pair", "Measure", "A12", "U", "p", "Holm's p"], rows)
}

fn solve_rates(results: &Results<'_>, target: &str) -> Table {
    let cell = |&Tally { tried, solved, .. }: &Tally| match tried {
        0 => "-".into(),
        _ => format!("{:.0}% of {tried}", 100.0 * solved as f64 / tried as f64),
    };
    let rows = results.solve_rates(target).into_iter();
    let rows = rows.map(|(kind, sums)| [printable(kind)].into_iter().chain(sums.iter().map(cell)).collect());
    table(
        "Predicates solved, of those tried in all trials",
        ["Kind"].into_iter().chain(results.configurations()),
        rows,
    )
}

fn discoveries(results: &Results<'_>, target: &str, measure: Measure) -> Table {
    let (unit, decimals) = match results.experiment.budget {
        Budget::Time(_) => ("seconds", 1),
        Budget::Runs(_) => ("runs", 0),
    };
    let title = format!("Median {unit} to each of the {}, and the trials that have it", measure.name());
    let cell = |Discovery { count, median }: Discovery| {
        format!("{} ({count})", median.map_or("-".into(), |median| format!("{median:.decimals$}")))
    };
    let rows = results.discoveries(target, measure).into_iter().map(|([place, kind], each)| {
        [printable(format!("{place} {kind}").trim_end())]
            .into_iter()
            .chain(each.into_iter().map(cell))
            .collect()
    });
    table(&title, [&*heading(measure)].into_iter().chain(results.configurations()), rows)
}

fn chart(results: &Results<'_>, target: &str, measure: Measure) -> Chart {
    let series = |name: &str| {
        let curve = results.curve(&results.of(target, name), measure);
        let line =
            |pick: fn(&Estimate) -> f64| curve.iter().map(|(x, estimate)| (*x, pick(estimate))).collect();
        Series {
            name: name.into(),
            points: line(|at| at.median),
            band: [line(|at| at.low), line(|at| at.high)],
        }
    };
    let x_label = if matches!(results.experiment.budget, Budget::Time(_)) { "seconds" } else { "runs" };
    Chart {
        title: format!("Median {}", measure.name()),
        x_label: x_label.into(),
        x_scale: Scale::Linear,
        series: results.configurations().map(series).collect(),
    }
}

pub(super) fn sections(results: &Results<'_>, medium: Medium) -> Vec<Section> {
    let section = |target: &Target| {
        let (name, mut charts) = (&target.name, Vec::new());
        let mut tables = vec![totals(results, target), contrasts(results, target, medium == Medium::Page)];
        if medium == Medium::Page {
            tables.push(solve_rates(results, name));
            for measure in results.measures(target) {
                tables.push(discoveries(results, name, measure));
                charts.push(chart(results, name, measure));
            }
        }
        Section { name: name.clone(), charts, tables }
    };
    results.experiment.targets.iter().map(section).collect()
}
