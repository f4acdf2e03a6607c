//! The charts and the tables of an experiment whose trials are campaigns.

use brink_report::chart::{Chart, Scale, Series};
use brink_report::printable;

use super::table::{Table, probability, table};
use super::{Medium, Section};
use crate::file::Budget;
use crate::results::{Discovery, Measure, Results};
use crate::statistics::Estimate;
use crate::trial::Tally;

fn interval(estimate: Option<Estimate>) -> String {
    estimate.map_or("-".into(), |Estimate { median, low, high, .. }| format!("{median} ({low} to {high})"))
}

fn totals(results: &Results<'_>, target: &str) -> Table {
    let row = |name: &str| {
        let trials = results.of(target, name);
        let [findings, edges] = Measure::NAMED.map(|(_, measure)| results.at_end(&trials, measure));
        let confidence = findings
            .map_or("-".into(), |estimate| format!("{:.0}%", (100.0 * estimate.confidence + 1e-9).floor()));
        let speed = results.speed(&trials).map_or("-".into(), |speed| format!("{:.0}", speed.median));
        vec![name.into(), trials.len().to_string(), interval(findings), interval(edges), confidence, speed]
    };
    let header = ["Configuration", "Trials", "Findings", "Edges", "Confidence", "Runs/s"];
    table("Medians, and their confidence intervals", header, results.configurations().map(row))
}

/// With `all`, every pair of configurations. Otherwise the first against each other.
fn contrasts(results: &Results<'_>, target: &str, all: bool) -> Table {
    let pairs = Measure::NAMED.into_iter().flat_map(|(name, measure)| {
        results.contrasts(target, measure).into_iter().map(move |contrast| (name, contrast))
    });
    let rows = pairs.filter(|(_, pair)| all || results.configurations().next() == Some(pair.first)).map(
        |(measure, pair)| {
            let names = format!("{} : {}", pair.first, pair.second);
            vec![
                names,
                measure.into(),
                format!("{:.2}", pair.a12),
                pair.u.to_string(),
                probability(pair.p),
                probability(pair.p_holm),
            ]
        },
    );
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

fn discoveries(results: &Results<'_>, target: &str) -> Table {
    let (title, decimals) = match results.experiment.budget {
        Budget::Time(_) => ("Median seconds to each finding, and the trials that made it", 1),
        Budget::Runs(_) => ("Median runs to each finding, and the trials that made it", 0),
    };
    let cell = |Discovery { count, median }: Discovery| {
        format!("{} ({count})", median.map_or("-".into(), |median| format!("{median:.decimals$}")))
    };
    let rows = results.discoveries(target).into_iter().map(|([place, kind], each)| {
        [printable(&format!("{place} {kind}"))].into_iter().chain(each.into_iter().map(cell)).collect()
    });
    table(title, ["Finding"].into_iter().chain(results.configurations()), rows)
}

fn chart(results: &Results<'_>, target: &str, (title, measure): (&str, Measure)) -> Chart {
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
        title: format!("Median {title}"),
        x_label: x_label.into(),
        x_scale: Scale::Linear,
        series: results.configurations().map(series).collect(),
    }
}

pub(super) fn sections(results: &Results<'_>, medium: Medium) -> Vec<Section> {
    let section = |name: &String| {
        let mut tables = vec![totals(results, name), contrasts(results, name, medium == Medium::Page)];
        let mut charts = Vec::new();
        if medium == Medium::Page {
            tables.extend([solve_rates(results, name), discoveries(results, name)]);
            charts.extend(Measure::NAMED.map(|measure| chart(results, name, measure)));
        }
        Section { name: name.clone(), charts, tables }
    };
    results.experiment.targets.iter().map(|target| section(&target.name)).collect()
}
