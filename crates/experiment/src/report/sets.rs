//! The chart and the tables of an experiment on sets of predicates.

use std::collections::BTreeSet;

use brink_report::chart::{Chart, Scale, Series};
use brink_report::{counted, position, printable};

use super::table::{Table, probability, table};
use super::{Medium, Section};
use crate::file::Budget;
use crate::results::Results;
use crate::sets::{Duel, Row, Scores};
use crate::statistics::Estimate;

/// A count that may be a mean over trials.
fn amount(value: f64) -> String {
    format!("{value:.1}").trim_end_matches(".0").into()
}

/// The columns that tell a predicate.
const PREDICATE: [&str; 3] = ["Predicate", "Place", "Wanted"];

fn describe(Row { target, frozen, .. }: &Row<'_>) -> [String; 3] {
    let predicate = &frozen.predicate;
    let wanted = if frozen.is_guard() {
        predicate.kind.clone()
    } else {
        format!("{}: {}", predicate.kind, predicate.goal)
    };
    let place = position(&predicate.place);
    let place = place.rsplit('/').next().unwrap_or_default();
    [format!("{target} {}", frozen.number), printable(place), printable(&wanted)]
}

fn chart(scores: &Scores<'_>, budget: Budget) -> Chart {
    let series = |(index, name): (usize, &&str)| {
        let mut points = scores.curve(index);
        if let (Budget::Runs(runs), Some(&(_, solved))) = (budget, points.last()) {
            points.push((runs as f64, solved));
        }
        Series { name: (*name).into(), points, ..Series::default() }
    };
    Chart {
        title: format!("Predicates solved, of {}", scores.rows.len()),
        x_label: "runs for each predicate".into(),
        x_scale: Scale::Decades(1.0),
        series: scores.solvers.iter().enumerate().map(series).collect(),
    }
}

fn totals(scores: &Scores<'_>) -> Table {
    let groups: [fn(&Row<'_>) -> bool; 3] =
        [|_| true, |row| row.frozen.is_guard(), |row| !row.frozen.is_guard()];
    let solver = |(index, name): (usize, &&str)| {
        let alone = scores.rows.iter().filter(|row| row.solvers() == [index]).count();
        let cost = Estimate::of(scores.rows.iter().filter_map(|row| row.records[index].cost()).collect());
        let [all, guards, branches] = groups.map(|group| amount(scores.solved(index, group)));
        vec![
            (*name).into(),
            all,
            guards,
            branches,
            alone.to_string(),
            cost.map_or("-".into(), |cost| amount(cost.median)),
        ]
    };
    let total = |name: &str, counts: fn(&Row<'_>) -> bool| {
        let [all, guards, branches] = groups
            .map(|group| scores.rows.iter().filter(|row| group(row) && counts(row)).count().to_string());
        vec![name.into(), all, guards, branches, String::new(), String::new()]
    };
    let totals = [total("(any solver)", |row| !row.solvers().is_empty()), total("(in the set)", |_| true)];
    let header = ["Configuration", "Solved", "Guards", "Branches", "Alone", "Median runs to solve"];
    table("Predicates solved", header, scores.solvers.iter().enumerate().map(solver).chain(totals))
}

fn duels(scores: &Scores<'_>, medium: Medium) -> Table {
    let is_shown = |duel: &Duel<'_>| medium == Medium::Page || duel.first == scores.solvers[0];
    let row = |Duel { first, second, wins, p, p_holm, cheaper, p_cheaper_holm }: Duel<'_>| {
        let [wins, cheaper] = [wins, cheaper].map(|[first, second]| format!("{first} : {second}"));
        vec![
            format!("{first} : {second}"),
            wins,
            probability(p),
            probability(p_holm),
            cheaper,
            probability(p_cheaper_holm),
        ]
    };
    let header = ["Pair", "Wins", "p", "Holm's p", "Cheaper where both solve", "Holm's p"];
    table("Paired sign tests", header, scores.duels().into_iter().filter(is_shown).map(row))
}

fn kinds(scores: &Scores<'_>) -> Table {
    let row = |kind: &String| {
        let has_kind = |row: &Row<'_>| row.frozen.predicate.kind == *kind;
        let rows = || scores.rows.iter().filter(|row| has_kind(row));
        let counts = [rows().count(), rows().filter(|row| !row.solvers().is_empty()).count()]
            .map(|count| count.to_string());
        let each = (0..scores.solvers.len()).map(|index| amount(scores.solved(index, has_kind)));
        [printable(kind)].into_iter().chain(counts).chain(each).collect()
    };
    let all = BTreeSet::from_iter(scores.rows.iter().map(|row| &row.frozen.predicate.kind));
    let header = ["Kind", "In the set", "Any solver"].into_iter().chain(scores.solvers.iter().copied());
    table("Predicates solved, by kind", header, all.into_iter().map(row))
}

fn alone(scores: &Scores<'_>) -> Table {
    let of_solver = |(index, name): (usize, &&str)| {
        let rows = scores.rows.iter().filter(|row| row.solvers() == [index]);
        Vec::from_iter(rows.map(|row| {
            let cost = row.records[index].cost().map(amount);
            [name.to_string()].into_iter().chain(describe(row)).chain(cost).collect()
        }))
    };
    let header = ["Configuration"].into_iter().chain(PREDICATE).chain(["Runs"]);
    table("What one solver alone solves", header, scores.solvers.iter().enumerate().flat_map(of_solver))
}

fn misses(scores: &Scores<'_>) -> Table {
    let is_contested =
        |row: &&Row<'_>| !row.solvers().is_empty() && row.records.iter().any(|record| record.share() < 1.0);
    let row = |row: &Row<'_>| {
        let cells = row.records.iter().map(|record| match (record.cost(), record.share()) {
            (None, _) => "-".into(),
            (Some(cost), 1.0) => amount(cost),
            (Some(cost), share) => format!("{} ({:.0}%)", amount(cost), 100.0 * share),
        });
        describe(row).into_iter().chain(cells).collect()
    };
    let header = PREDICATE.into_iter().chain(scores.solvers.iter().copied());
    table(
        "Runs to solve each predicate that some solve and others miss",
        header,
        scores.rows.iter().filter(is_contested).map(row),
    )
}

/// A sentence for each set of which some predicates are left out.
pub(super) fn omissions(results: &Results<'_>) -> Vec<String> {
    let sentence = |(name, scores): (Option<&str>, Scores<'_>)| {
        let (name, count) = (name.filter(|_| scores.unreached > 0)?, counted(scores.unreached, "predicate"));
        Some(format!("The counts for {name} leave out {count} that the frozen input no longer reaches."))
    };
    results.scores().into_iter().filter_map(sentence).collect()
}

pub(super) fn sections(results: &Results<'_>, medium: Medium) -> Vec<Section> {
    let section = |(name, scores): (Option<&str>, Scores<'_>)| {
        let mut tables = vec![totals(&scores), duels(&scores, medium)];
        if medium == Medium::Page {
            tables.extend([kinds(&scores), alone(&scores)]);
            tables.extend(name.map(|_| misses(&scores)));
        }
        Section {
            name: name.unwrap_or("All sets").into(),
            charts: vec![chart(&scores, results.experiment.budget)],
            tables,
        }
    };
    results.scores().into_iter().filter(|(_, scores)| !scores.solvers.is_empty()).map(section).collect()
}
