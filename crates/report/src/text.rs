//! A campaign as a list of its bugs, and then as a compiler's diagnostics.

use std::io::{self, Write};

use brink_campaign::Place;
use brink_triage::{Group, Review, Reviewed, Verdict};
use unicode_width::UnicodeWidthStr;

use crate::input::Input;
use crate::source::{Excerpt, Sources};
use crate::witness::Witness;
use crate::wording::{self, counted, headline, position, printable};
use crate::{Scope, command, reach};

/// By default this many leaders get their details, which is about as many bugs as are fixed at one sitting.
const DETAILED_GROUPS: usize = 12;
/// Those details list this many callers, reasons and members.
const BRIEF_LIST: usize = 3;

/// A source line with a caret under its column.
fn write_excerpt(line: u32, excerpt: Option<Excerpt>, out: &mut dyn Write) -> io::Result<()> {
    let Some(excerpt) = excerpt else { return Ok(()) };
    let [before, after] = excerpt.halves();
    writeln!(out, "{line:>6} | {before}{after}")?;
    let indent = Vec::from_iter(before.split('\t').map(|text| " ".repeat(text.width()))).join("\t");
    excerpt.at.map_or(Ok(()), |_| writeln!(out, "       | {indent}^"))
}

fn write_note(note: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  {}", printable(note))
}

/// One line for a finding, with its id and `verdict`.
fn line(reviewed: &Reviewed, verdict: Verdict) -> String {
    let finding = &reviewed.stored.finding;
    let undefined = if finding.is_undefined() { " (undefined)" } else { "" };
    let (id, place, verdict) = (finding.id(), position(&finding.place), verdict.name());
    printable(&format!(
        "{id}  {verdict:14}  {place}: {}{undefined}: {}",
        finding.kind,
        wording::summary(finding)
    ))
}

/// Writes the first of `items` that fit within `limit`, and a count of the rest.
fn write_some(items: &[String], limit: usize, noun: &str, out: &mut dyn Write) -> io::Result<()> {
    let (listed, rest) =
        items.split_at(if items.len() > limit.saturating_add(1) { limit } else { items.len() });
    let rest = (!rest.is_empty()).then(|| format!("and {}", counted(rest.len(), &format!("more {noun}"))));
    listed.iter().chain(&rest).try_for_each(|item| write_note(item, out))
}

struct Writer<'a> {
    review: &'a Review<'a>,
    sources: Sources,
    /// The most callers, and the most members of a group, that are listed.
    limit: usize,
}

impl Writer<'_> {
    fn finding(&mut self, index: usize, out: &mut dyn Write) -> io::Result<()> {
        let (review, reviewed) = (self.review, &self.review.findings[index]);
        let (campaign, finding, judgement) = (review.campaign, &reviewed.stored.finding, &reviewed.judgement);
        writeln!(out, "{}", headline(finding))?;
        write_excerpt(finding.place.line, self.sources.of(finding, 0), out)?;
        if !finding.place.function.is_empty() {
            write_note(&format!("in {}", finding.place.function), out)?;
        }
        let called = |frame: &Place| format!("called from {} at {}", frame.function, position(frame));
        write_some(&Vec::from_iter(wording::callers(finding).iter().map(called)), self.limit, "call", out)?;
        let witness = Witness::of(campaign, reviewed.stored);
        if let Some(line) = witness.as_ref().and_then(Witness::command_line) {
            write_note(&format!("command: {line}"), out)?;
        }
        let input = Input::of(campaign, reviewed.stored);
        if let Some(bytes) = input.as_ref().and_then(Input::responsible) {
            write_note(&format!("input: {bytes}"), out)?;
        }
        if let Some(text) = input.and_then(|input| input.short_text(finding)) {
            write_note(&format!("witness: \"{text}\""), out)?;
        }
        let definedness = wording::definedness(finding).map(|text| format!("; {text}")).unwrap_or_default();
        let group = &review.groups[reviewed.group];
        if let Some(verdict) = wording::group_verdict(review, group).filter(|_| group.leader == index) {
            write_note(&format!("the group is {verdict}"), out)?;
        }
        write_note(&format!("verdict: {}{definedness}", judgement.verdict.name()), out)?;
        for reason in judgement.reasons.iter().take(self.limit) {
            write_note(&format!("reason: {}", reason.text), out)?;
            if let Some(place) = reason
                .place
                .as_ref()
                .filter(|it| (&it.path, it.line) != (&finding.place.path, finding.place.line))
            {
                write_excerpt(place.line, self.sources.at(place, 0), out)?;
            }
        }
        let related = |label: &str, other: &Reviewed| {
            let finding = &other.stored.finding;
            format!("{label}: {}: {} [{}]", position(&finding.place), wording::brief(other), finding.id())
        };
        if group.leader == index {
            let crash = review.crash_of(group);
            crash.map(|crash| write_note(&related("leads to", crash), out)).transpose()?;
            let members = group.members.iter().map(|&member| &review.findings[member]);
            let members = members.filter(|&member| crash.is_none_or(|crash| !std::ptr::eq(crash, member)));
            let members = members.map(|member| match &member.joined_by {
                Some(ground) => format!("{}; {ground}", related("same fix", member)),
                None => related("same fix", member),
            });
            write_some(&Vec::from_iter(members), self.limit, "finding", out)?;
        } else {
            write_note(&related("in the group of", &review.findings[group.leader]), out)?;
            reviewed
                .joined_by
                .iter()
                .try_for_each(|ground| write_note(&format!("joined because {ground}"), out))?;
        }
        if finding.first_exception == Some(false) {
            let earlier =
                finding.follows.or(judgement.cause).map(|id| format!(" [{id}]")).unwrap_or_default();
            write_note(&format!("follows another exception{earlier}"), out)?;
        }
        let call = wording::call_facts(finding).into_iter().map(|(label, text)| format!("{label}: {text}"));
        call.chain(wording::notes(campaign, reviewed)).try_for_each(|note| write_note(&note, out))?;
        write_note(&format!("replay: {}", command::replay(campaign, reviewed.stored)), out)?;
        if let Some(pasted) = witness.as_ref().and_then(Witness::pasted) {
            write_note(&format!("unconfined, without Brink: {pasted}"), out)?;
        }
        writeln!(out)
    }
}

/// Writes a line for each of `groups`, and the counts.
fn write_overview(review: &Review, groups: &[Group], all: bool, out: &mut dyn Write) -> io::Result<()> {
    for group in groups {
        let more = (!group.members.is_empty()).then(|| format!(" (+{} more)", group.members.len()));
        let leader = line(&review.findings[group.leader], review.verdict_of(group));
        let ground = wording::ground(review, group).map(|text| format!(" — {}", printable(&text)));
        writeln!(out, "{leader}{}{}", more.unwrap_or_default(), ground.unwrap_or_default())?;
    }
    let folded = wording::folded(review).map(|counts| {
        if all { format!("Also listed: {counts}") } else { format!("Not shown without --all: {counts}") }
    });
    let unchosen = Some(review.campaign.findings.len() - review.findings.len()).filter(|&count| count > 0);
    let unchosen = unchosen.map(|count| format!("Left out by --checks: {count}"));
    [Some(wording::shown(review)), folded, unchosen]
        .iter()
        .flatten()
        .try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out)
}

/// Writes the findings of `review` in `scope`. By default that is a line for each group, and the details of the first
/// leaders.
pub fn text(review: &Review, scope: &Scope, out: &mut dyn Write) -> io::Result<()> {
    let limit = if *scope == Scope::Default { BRIEF_LIST } else { usize::MAX };
    let mut writer = Writer { review, sources: Sources::default(), limit };
    match scope {
        Scope::Only(indices) => return indices.iter().try_for_each(|&index| writer.finding(index, out)),
        Scope::All => {
            write_overview(review, &review.groups, true, out)?;
            review.groups.iter().flat_map(Group::all).try_for_each(|index| writer.finding(index, out))?;
        }
        Scope::Default => {
            let groups = review.shown_groups();
            write_overview(review, groups, false, out)?;
            groups.iter().take(DETAILED_GROUPS).try_for_each(|group| writer.finding(group.leader, out))?;
            if review.count(None) > groups.len().min(DETAILED_GROUPS) {
                let folder = command::quote(review.campaign.folder.as_os_str());
                writeln!(out, "For the details of any other finding: brink report {folder} ID")?;
            }
        }
    }
    wording::caveats(review).iter().try_for_each(|caveat| writeln!(out, "warning: {caveat}"))?;
    [
        crate::guards::waiting(review.campaign),
        reach::share(review.campaign),
        Some(wording::totals(review)),
        wording::news(review),
    ]
    .iter()
    .flatten()
    .try_for_each(|line| writeln!(out, "{line}"))
}
