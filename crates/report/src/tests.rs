//! The forms of a review whose verdicts, causes and reasons are given.

use std::fs;

use brink_campaign::{Campaign, Place, StoredFinding};
use brink_triage::{Criteria, Group, Judgement, Reason, Review, Verdict};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Scope;

const SOURCE: &str = "a = b * c;\n/* 長さ */ d = a * e;\nf = d * g;\n\tp = malloc(f);\n";

/// A campaign with a finding at the last `*` of each of the first three lines of [`SOURCE`].
fn campaign(folder: &TempDir) -> Campaign {
    let path = folder.path().join("a.c");
    fs::write(&path, SOURCE).unwrap();
    fs::write(folder.path().join("input"), Vec::from_iter((0..1000).map(|offset| offset as u8))).unwrap();
    let stored = |(text, line): (&str, u32)| {
        let finding = json!({
            "kind": "float-overflow", "file": "a.c", "path": path, "line": line, "column": text.rfind('*').unwrap() + 1,
            "function": "f", "operation": "mul", "type": "f64", "operands": ["1e200", "1e200"], "stack": [],
            "examined": true, "crashes_later": false, "on_seed": false, "found_at_seconds": 0, "found_at_execs": 0,
            "setup": { "command": ["./a"], "folder": "/", "checks": [], "timeout_ms": 1, "memory_mb": 0 },
        });
        StoredFinding {
            finding: serde_json::from_value(finding).unwrap(),
            input: "input".into(),
            reproducer: None,
        }
    };
    let findings = SOURCE.lines().zip(1..=3).map(stored).collect();
    Campaign { folder: folder.path().into(), findings, ..Campaign::default() }
}

/// A review with these verdicts. If `is_chain`, the first finding leads the others.
fn review(campaign: &Campaign, verdicts: [Verdict; 3], is_chain: bool) -> Review<'_> {
    let mut review = Review::of(campaign, &Criteria::default()).unwrap();
    let alone = |leader| Group { leader, members: Vec::new() };
    review.groups =
        if is_chain { vec![Group { leader: 0, members: vec![2, 1] }] } else { [0, 1, 2].map(alone).into() };
    for (index, reviewed) in review.findings.iter_mut().enumerate() {
        reviewed.judgement = Judgement { verdict: verdicts[index], reasons: Vec::new(), cause: None };
        reviewed.group = if is_chain { 0 } else { index };
    }
    review
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The text of `review`, cut down to the lines that name a place: the last word before that, and its line.
fn outline(review: &Review, scope: Scope) -> String {
    let text = written(|out| crate::text(review, &scope, out));
    let shorten = |line: &str| {
        let (lead, rest) = line.split_once("a.c:")?;
        Some(format!(
            "{}{}",
            lead.split_whitespace().last().map_or(String::new(), |it| format!("{it} ")),
            &rest[..1]
        ))
    };
    Vec::from_iter(text.lines().filter_map(shorten)).join(", ")
}

#[test]
fn a_line_for_each_group_comes_first_and_the_benign_only_on_request() {
    let folder = TempDir::new().unwrap();
    let campaign = campaign(&folder);
    let review = review(&campaign, [Verdict::Crash, Verdict::Unknown, Verdict::LikelyBenign], false);
    assert_eq!(outline(&review, Scope::Default), "crash 1, unknown 2, 1, 2");
    assert_eq!(outline(&review, Scope::All), "crash 1, unknown 2, likely-benign 3, 1, 2, 3");
    assert_eq!(outline(&review, Scope::Only(vec![2])), "3");
    let text = written(|out| crate::text(&review, &Scope::Default, out));
    assert!(
        text.contains("\n2 findings shown, in 2 groups\nNot shown without --all: 1 likely-benign\n"),
        "{text}"
    );
    let results = sarif(&review)["results"].take();
    assert_eq!(
        Vec::from_iter(results.as_array().unwrap().iter().map(|it| &it["level"])),
        ["error", "warning", "note"]
    );
}

fn sarif(review: &Review) -> Value {
    serde_json::from_str::<Value>(&written(|out| crate::sarif(review, &Scope::Default, out))).unwrap()["runs"]
        [0]
    .take()
}

#[test]
fn a_group_has_the_verdict_of_its_worst_member_and_the_details_of_its_leader() {
    let folder = TempDir::new().unwrap();
    let campaign = campaign(&folder);
    let review = review(&campaign, [Verdict::Unknown, Verdict::Unknown, Verdict::Crash], true);
    assert_eq!(outline(&review, Scope::Default), "crash 1, 1, at 3, fix: 3, fix: 2");
    assert_eq!(outline(&review, Scope::All), "crash 1, 1, at 3, fix: 3, fix: 2, 3, of: 1, 2, of: 1");
    let results = sarif(&review)["results"].take();
    let [result] = &results.as_array().unwrap()[..] else { panic!("{results}") };
    let related = result["relatedLocations"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(related.map(|it| &it["physicalLocation"]["region"]["startLine"])), [3, 2]);
    assert_eq!(result["level"], "error");
}

#[test]
fn a_groups_line_names_other_places_briefly_and_says_whose_reason_it_gives() {
    let folder = TempDir::new().unwrap();
    let campaign = campaign(&folder);
    let mut review = review(&campaign, [Verdict::Unknown, Verdict::Unknown, Verdict::LikelyHarmful], true);
    let place = Place { file: "lib/deep/b.c".into(), line: 7, ..Place::default() };
    let text = "the result is written out at lib/deep/b.c:7".into();
    review.findings[2].judgement.reasons.push(Reason { text, place: Some(place) });
    let text = written(|out| crate::text(&review, &Scope::Default, out));
    assert!(
        text.contains("(+2 more) — in the related error at line 3, the result is written out at b.c:7\n"),
        "{text}"
    );
    assert!(text.contains("\n  the group is likely-harmful, for the error at a.c:3:7 ["), "{text}");
}

#[test]
fn a_finding_shows_its_callers_its_bytes_and_the_places_of_its_reasons() {
    let folder = TempDir::new().unwrap();
    let mut campaign = campaign(&folder);
    let finding = &mut campaign.findings[1].finding;
    let sink = Place { line: 4, column: 6, function: "main".into(), ..finding.place.clone() };
    finding.stack = vec![finding.place.clone(), sink.clone()];
    finding.bytes = vec![[4, 5], [9, 9], [999, u32::MAX], [2000, 2001]];
    let mut review = review(&campaign, [Verdict::Unknown; 3], false);
    review.findings[1]
        .judgement
        .reasons
        .push(Reason { text: "it sizes [a](1) {0}".into(), place: Some(sink) });
    let expected = "
a.c:2:20: runtime error: float-overflow: 1e200 * 1e200 does not fit in f64
     2 | /* 長さ */ d = a * e;
       |                  ^
  in f
  called from main at a.c:4:6
  input: offsets 4-5 = 04 05, 9 = 09, 999 = e7 (of 1000 bytes)
  verdict: unknown; not undefined behaviour
  reason: it sizes [a](1) {0}
     4 | \tp = malloc(f);
       | \t    ^
  replay: ";
    let text = written(|out| crate::text(&review, &Scope::Default, out));
    assert!(text.contains(expected), "{text}");

    let result = &sarif(&review)["results"][1];
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startColumn"], 16);
    assert_eq!(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 4);
    assert_eq!(result["relatedLocations"][0]["message"]["text"], r"it sizes \[a\](1) {{0}}");
    assert_eq!(result["stacks"][0]["frames"][1]["location"]["logicalLocations"][0]["name"], "main");
}

#[test]
fn a_long_input_is_shown_around_its_responsible_bytes() {
    let folder = TempDir::new().unwrap();
    let mut campaign = campaign(&folder);
    campaign.findings[0].finding.bytes = vec![[799, 800]];
    let rows = crate::input::Input::of(&campaign, &campaign.findings[0]).unwrap().rows();
    let last = Vec::from_iter(rows[12..].iter().map(|(offset, _, marks)| (*offset, *marks)));
    assert_eq!(last, [(768, 0), (784, 0x8000), (800, 1), (816, 0)]);
}

#[test]
fn a_link_in_place_of_an_input_is_not_followed() {
    let folder = TempDir::new().unwrap();
    let mut campaign = campaign(&folder);
    std::os::unix::fs::symlink("a.c", folder.path().join("link")).unwrap();
    campaign.findings[0].input = "link".into();
    assert!(crate::input::Input::of(&campaign, &campaign.findings[0]).is_none());
}
