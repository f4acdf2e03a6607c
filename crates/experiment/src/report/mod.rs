//! The results of `brink compare`, as text and as a page, and the transcript of `brink solve`.

mod campaigns;
mod sets;
mod table;
mod transcript;

use std::io::{self, Write};

use brink_fuzzer::TWIN_SLOWDOWN;
use brink_report::chart::Chart;
use brink_report::{Page, counted, printable};
use serde_json::json;

use self::table::Table;
pub use self::transcript::{transcript_json, transcript_text};
use crate::file::Budget;
use crate::results::Results;

/// What is shown of one target.
struct Section {
    name: String,
    charts: Vec<Chart>,
    tables: Vec<Table>,
}

/// How much to show.
#[derive(Clone, Copy, PartialEq)]
enum Medium {
    /// The totals, and the first configuration's tests against the others.
    Text,
    Page,
}

fn sections(results: &Results<'_>, medium: Medium) -> Vec<Section> {
    if results.experiment.is_on_sets() {
        sets::sections(results, medium)
    } else {
        campaigns::sections(results, medium)
    }
}

/// A sentence for each configuration whose trials on a target are all identical.
fn repetitions(results: &Results<'_>) -> Vec<String> {
    let mut sentences = Vec::new();
    for target in results.experiment.targets.iter().map(|target| &target.name) {
        for name in results.configurations() {
            let all = results.ended(target, name).count();
            if results.of(target, name).len() < all {
                sentences
                    .push(format!("The {all} trials of {name} on {target} are identical, and count as one."));
            }
        }
    }
    sentences
}

/// The sentences that say what was run, and how far to trust it.
fn summary(results: &Results<'_>) -> Vec<String> {
    let (trials, pending) = (results.experiment.trials as usize, results.pending());
    let budget = match results.experiment.budget {
        Budget::Time(time) => format!("{} s", time.as_secs_f64()),
        Budget::Runs(runs) => format!("{runs} runs"),
    };
    let mut sentences = Vec::new();
    if results.experiment.is_on_sets() {
        sentences
            .push(format!("{} on each set, with {budget} for each predicate.", counted(trials, "trial")));
        sentences.extend(sets::omissions(results));
    } else {
        sentences.push(format!(
            "{} of {budget} each. Findings that the seeds give do not count.",
            counted(trials, "trial")
        ));
        if results.experiment.targets.iter().any(|target| target.judge.is_some()) {
            sentences
                .push("Lines, crashes and edges are those that the judge sees in the saved inputs.".into());
        }
        if trials < 4 {
            sentences.push("With fewer than four trials, no difference can be significant at 0.05.".into());
        }
    }
    if matches!(results.experiment.budget, Budget::Runs(_)) {
        sentences.push(format!("A run that traces taint counts as {TWIN_SLOWDOWN} runs."));
    }
    sentences.extend(repetitions(results));
    if pending > 0 {
        sentences.push(format!("{} yet to end; run the same command to go on.", counted(pending, "trial")));
    }
    sentences
}

/// Writes each target's totals, and the first configuration's tests against the others.
pub fn text(results: &Results<'_>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", summary(results).join("\n"))?;
    for Section { name, tables, .. } in sections(results, Medium::Text) {
        for table in tables.iter().filter(|table| table.rows.len() > 1) {
            writeln!(out, "\n{name}: {}", table.title)?;
            table.write_rows(out)?;
        }
    }
    Ok(())
}

/// A page with each target's charts and tables.
pub(crate) fn html(results: &Results<'_>) -> io::Result<Vec<u8>> {
    let (mut body, mut targets) =
        (String::from(r#"<p class="faint" id="summary"></p><div id="failures"></div>"#), Vec::new());
    for Section { name, charts, tables } in sections(results, Medium::Page) {
        let size = if charts.len() == 1 { (1136, 420) } else { (560, 340) };
        let charts = charts.iter().map(|chart| chart.svg(size)).collect::<io::Result<String>>()?;
        body += &format!(r#"<section><h2></h2><div class="charts">{charts}</div></section>"#);
        targets.push(json!({ "name": name, "tables": tables }));
    }
    let failures = Vec::from_iter(results.failures.iter().map(|failure| printable(failure)));
    let data = json!({ "summary": summary(results).join(" "), "failures": failures, "targets": targets });
    let title = results.experiment.path.file_stem().unwrap_or_default().to_string_lossy();
    let (style, script, mut page) = (include_str!("page.css"), include_str!("page.js"), Vec::new());
    Page { title: &title, style, body: &body, data: &data, script }.write(&mut page)?;
    Ok(page)
}
