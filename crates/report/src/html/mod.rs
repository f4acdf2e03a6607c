//! A campaign as one HTML page. This gathers the data, and the scripts beside it lay that out.

mod error_plot;
mod progress;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use brink_campaign::Place;
use brink_triage::{Fold, Group, Review, Reviewed, VERDICTS};
use serde_json::{Value, json};

use crate::input::Input;
use crate::page::Page;
use crate::source::{Excerpt, Sources, clipped};
use crate::witness::Witness;
use crate::wording::{self, counted, position, printable};
use crate::{Scope, command, reach};

/// The lines of source on each side of a finding, and of a place that a reason names.
const CONTEXT: [usize; 2] = [3, 1];
/// The most callers that are listed.
const MAX_CALLERS: usize = 32;

fn source(place: &Place, excerpt: Excerpt) -> Value {
    let [above, below] =
        [excerpt.above, excerpt.below].map(|lines| Vec::from_iter(lines.iter().map(|line| clipped(line))));
    json!({ "line": place.line, "above": above, "halves": excerpt.halves(), "hasColumn": excerpt.at.is_some(), "below": below })
}

fn describe(review: &Review, reviewed: &Reviewed, sources: &mut Sources) -> Value {
    let (campaign, finding, judgement) = (review.campaign, &reviewed.stored.finding, &reviewed.judgement);
    let reasons = Vec::from_iter(judgement.reasons.iter().map(|reason| {
        let source =
            reason.place.as_ref().and_then(|place| Some(source(place, sources.at(place, CONTEXT[1])?)));
        json!({ "text": printable(&reason.text), "source": source })
    }));
    let callers = wording::callers(finding);
    let mut calls = Vec::from_iter(
        callers
            .iter()
            .take(MAX_CALLERS)
            .map(|frame| printable(&format!("{} at {}", frame.function, position(frame)))),
    );
    calls.extend((callers.len() > MAX_CALLERS).then(|| format!("and {} more", callers.len() - MAX_CALLERS)));
    let input = Input::of(campaign, reviewed.stored).map(|input| {
        let pieces = input.pieces();
        json!({
            "len": input.bytes.len(), "responsible": input.responsible(), "minimized": finding.minimized.as_deref().map(printable),
            "rows": pieces.is_none().then(|| input.rows()), "pieces": pieces,
        })
    });
    let crash = review
        .crash_of(&review.groups[reviewed.group])
        .filter(|_| std::ptr::eq(review.leader_of(reviewed), reviewed));
    let witness = Witness::of(campaign, reviewed.stored);
    let command_line = witness.as_ref().and_then(Witness::command_line).map(|line| ("command", line));
    let hidden_by = [
        (reviewed.suppressed_by.is_some(), "suppressed"),
        (reviewed.stored.finding.gone, "no longer occurring"),
        (reviewed.in_baseline == Some(true), "in the baseline"),
        (reviewed.set_aside().is_some(), "set aside"),
    ];
    json!({
        "id": finding.id(), "kind": finding.kind, "cwe": finding.kind.info().cwe, "seconds": finding.found_at_seconds,
        "place": printable(&position(&finding.place)), "function": printable(&finding.place.function),
        "explanation": printable(&wording::explanation(finding)),
        "source": sources.of(finding, CONTEXT[0]).map(|excerpt| source(&finding.place, excerpt)),
        "verdict": judgement.verdict.name(), "reasons": reasons, "definedness": wording::definedness(finding),
        "group": review.leader_of(reviewed).stored.finding.id(), "follows": finding.follows.or(judgement.cause),
        "joinedBy": reviewed.joined_by.as_deref().map(printable), "crash": crash.map(|it| it.stored.finding.id()),
        "file": printable(if finding.place.file.is_empty() { "<unknown>" } else { &finding.place.file }),
        "line": finding.place.line, "column": finding.place.column,
        "call": Vec::from_iter(wording::call_facts(finding).iter().chain(&command_line).map(|(label, text)| (label, printable(text)))),
        "mark": hidden_by.iter().find_map(|(is, name)| is.then_some(name)),
        "plot": error_plot::svg(finding), "callers": calls, "input": input,
        "notes": Vec::from_iter(wording::notes(campaign, reviewed).iter().map(|note| printable(note))),
        "pasted": witness.and_then(|witness| witness.pasted()),
        "replay": command::replay_anywhere(campaign, reviewed.stored), "check": command::check(campaign, finding),
    })
}

/// The name of the program if all findings are of one, the last two parts of the campaign's folder, and its runs.
fn title(review: &Review) -> String {
    let campaign = review.campaign;
    let mut programs =
        Vec::from_iter(campaign.findings.iter().flat_map(|it| it.finding.setup.start.command.first()));
    programs.dedup();
    let program = if let [program] = programs[..] { Path::new(program).file_name() } else { None };
    let folder = campaign.folder.canonicalize().unwrap_or(campaign.folder.clone());
    let folder = PathBuf::from_iter(folder.iter().skip(folder.iter().count().saturating_sub(2)));
    let program = program.map(|name| format!("{} in ", name.display())).unwrap_or_default();
    format!("{program}{}, {}", folder.display(), counted(campaign.stats.execs as usize, "run"))
}

/// Writes a page with the findings of `review` in `scope`. By default it has all, and opens with the folded ones
/// filtered out.
pub fn html(review: &Review, scope: &Scope, out: &mut dyn Write) -> io::Result<()> {
    let mut sources = Sources::default();
    let mut data = json!({
        "summary": Vec::from_iter([Some(wording::shown(review)), reach::share(review.campaign), Some(wording::totals(review)), wording::news(review)].into_iter().flatten()).join(". "),
        "warnings": wording::caveats(review),
        "verdicts": VERDICTS.map(|verdict| verdict.name()),
        "folded": if *scope != Scope::Default { Vec::new() } else { Fold::NAMED.map(|(name, _)| name).into() },
    });
    data["reach"] = json!(reach::folders(review.campaign));
    let groups = scope.groups(review);
    let in_order = groups.iter().flat_map(Group::all).map(|index| &review.findings[index]);
    data["findings"] = in_order.map(|reviewed| describe(review, reviewed, &mut sources)).collect();
    let progress = progress::charts(review).into_iter().map(|chart| chart.svg((294, 170)));
    let differences = review.differences.first().map(|all| crate::differences::chart(all).svg((604, 170)));
    let charts = progress.chain(differences).collect::<io::Result<String>>()?;
    let body = include_str!("report.html").replace("{charts}", &charts);
    let style = include_str!("report.css");
    let script = concat!(
        include_str!("state.js"),
        include_str!("detail.js"),
        include_str!("view.js"),
        include_str!("reach.js")
    );
    Page { title: &title(review), style, body: &body, data: &data, script }.write(out)
}
