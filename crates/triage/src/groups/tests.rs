//! Each rule of grouping, with a case that it must not join.

use brink_campaign::{Campaign, Finding, StoredFinding};
use brink_protocol::follow::Role;
use serde_json::{Value, json};

use crate::{Criteria, Review, sample};

/// An overflow on `line`, alone in its function, that no other error has come before.
fn at(line: u32, changes: Value) -> Finding {
    let mut members =
        json!({ "line": line, "function": format!("f{line}"), "preceded_by": [], "examined": true });
    members.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    sample(members)
}

fn crash(line: u32, changes: Value) -> Finding {
    Finding {
        kind: brink_protocol::Kind::Crash,
        operation: None,
        signal: Some("SIGSEGV".into()),
        ..at(line, changes)
    }
}

fn sized_at(line: u32) -> Value {
    let sink = json!({ "role": "size", "form": "wrong", "operation": "malloc", "file": "", "path": "/top/src/a.c", "line": line,
        "column": 1, "function": "" });
    json!({ "flow": { "sinks": [sink], "cut_short": false, "witnesses": 1 } })
}

/// The lines of each group in order, with its leader's first.
fn grouped(findings: &[&Finding], criteria: Criteria) -> String {
    let stored =
        |&it: &&Finding| StoredFinding { finding: it.clone(), input: "input".into(), reproducer: None };
    let campaign = Campaign { findings: findings.iter().map(stored).collect(), ..Campaign::default() };
    let review = Review::of(&campaign, &criteria).unwrap();
    let line = |index: usize| review.findings[index].stored.finding.place.line.to_string();
    Vec::from_iter(review.groups.iter().map(|group| Vec::from_iter(group.all().map(line)).join("+")))
        .join(" ")
}

fn groups(findings: &[&Finding]) -> String {
    grouped(findings, Criteria::default())
}

#[test]
fn a_wrong_value_joins_the_errors_that_never_occur_without_it() {
    let cause = at(9, json!({}));
    let fed =
        |line, earlier| at(line, json!({ "relations": { "causes": [cause.id()] }, "preceded_by": earlier }));
    assert_eq!(groups(&[&fed(1, json!([cause.place.id()])), &fed(2, json!([])), &cause]), "2 9+1");
}

#[test]
fn both_directions_and_the_copies_of_a_line_are_one_bug() {
    let copy =
        |line, kind: &str, source: &str| at(line, json!({ "function": "f", "kind": kind, "source": source }));
    let findings = [
        copy(1, "signed-overflow", "s += a0 * b[0];"),
        copy(1, "signed-underflow", "s += a0 * b[0];"),
        copy(2, "signed-overflow", "s += a1  * b[1];"),
        copy(3, "signed-overflow", "n = w * h;"),
        copy(3, "shift-amount", "n = w * h;"),
    ];
    assert_eq!(groups(&findings.each_ref()), "1+1+2 3 3");
}

#[test]
fn one_field_joins_its_errors_and_those_of_several_fields_that_need_them() {
    let width = at(1, json!({}));
    let place = json!([width.place.id()]);
    let same = at(2, json!({ "relations": { "same_bytes": place } }));
    let needs = at(3, json!({ "relations": { "some_bytes": place }, "preceded_by": place }));
    let apart = at(4, json!({ "relations": { "some_bytes": place } }));
    assert_eq!(groups(&[&width, &same, &needs, &apart]), "1+2+3 4");
}

#[test]
fn a_crash_joins_the_one_wrong_size_that_it_follows() {
    let (size, other, idle) = (at(1, sized_at(1)), at(2, sized_at(2)), at(3, json!({})));
    let after = |line, earlier: &[&Finding]| {
        crash(line, json!({ "preceded_by": Vec::from_iter(earlier.iter().map(|it| it.place.id())) }))
    };
    let crashes = [after(7, &[&size, &idle]), after(8, &[&size, &other]), after(9, &[&idle])];
    assert_eq!(groups(&[&size, &other, &idle, &crashes[0], &crashes[1], &crashes[2]]), "1+7 9 8 2 3");
}

#[test]
fn groups_rank_by_evidence_and_then_by_their_witnesses() {
    let findings = [
        crash(0, json!({})),
        at(1, json!({ "kind": "unsigned-overflow", "type": "u32" })),
        at(2, json!({ "bytes": [[0, 99]] })),
        at(3, json!({ "on_seed": true })),
        at(4, sized_at(4)),
        crash(5, json!({})),
        at(6, json!({ "kind": "divide-by-zero", "signal": "SIGFPE" })),
    ];
    assert_eq!(groups(&findings.each_ref()), "6 5 4 0 3 2 1");
}

#[test]
fn a_functions_exceptions_are_grouped_by_what_it_returns_and_ranked_by_its_arguments() {
    let call = |line, call: &str, returned: &str, extremity: u32| {
        at(
            line,
            json!({ "kind": "float-overflow", "type": "f64", "call": call, "returned": returned, "extremity": extremity }),
        )
    };
    let findings = [
        call(1, "f(1e308)", "inf", 308),
        call(2, "f(1e200)", "-nan", 200),
        call(3, "f(5000.0)", "nan", 4),
        call(4, "g(1e100)", "nan", 100),
    ];
    assert_eq!(groups(&findings.each_ref()), "3+2 4 1");
}

#[test]
fn a_cause_that_is_not_chosen_still_joins_its_effects() {
    let cause = at(1, json!({ "kind": "unsigned-overflow", "type": "u32" }));
    let effect = |line| at(line, json!({ "caused_by": cause.id(), "preceded_by": [cause.place.id()] }));
    let criteria = Criteria { checks: "undefined".parse().unwrap(), ..Criteria::default() };
    assert_eq!(grouped(&[&cause, &effect(2), &effect(3)], criteria), "2+3");
}

#[test]
fn a_further_crash_in_one_function_waits_for_the_other_bugs() {
    let in_decode = |line| crash(line, json!({ "function": "decode" }));
    assert_eq!(groups(&[&in_decode(1), &in_decode(2), &crash(3, json!({})), &at(4, sized_at(4))]), "1 3 4 2");
}

#[test]
fn two_tests_for_a_signed_wrap_of_the_same_fields_need_a_fix_each() {
    let mut test = sized_at(1);
    test["flow"]["sinks"][0]["role"] = json!("misled-check");
    let sum = at(1, test.clone());
    test["relations"] = json!({ "same_bytes": [sum.place.id()] });
    assert_eq!(groups(&[&sum, &at(2, test)]), "1 2");
}

#[test]
fn a_grown_allocation_leads_the_counters_which_make_one_group() {
    let grown = |line, size: u64, mut changes: Value| {
        changes["run"] = json!({ "grown_to": size });
        at(line, changes)
    };
    let counter = |line| {
        grown(line, 1 << 31, json!({ "operation": "add", "flow": { "sinks": [], "cut_short": true } }))
    };
    let findings = [
        counter(1),
        grown(2, 1 << 32, sized_at(9)),
        counter(3),
        grown(4, 700_000_000, sized_at(9)),
        at(5, json!({})),
    ];
    assert_eq!(groups(&findings.each_ref()), "4 2 5 1+3");
}

#[test]
fn errors_that_occur_together_on_one_bad_variable_are_one_bug() {
    let on = |line, before: &str, earlier: Value| {
        let context = json!({ "before": before, "after": "-1)/7;" });
        at(line, json!({ "function": "f", "operation": "sub", "context": context, "preceded_by": earlier }))
    };
    let first = on(1, "w=(d->n", json!([]));
    let after = json!([first.place.id()]);
    let others = [on(2, "r=(d->n", after.clone()), on(3, "r=(e->n", after), on(4, "r=(d->n", json!([]))];
    assert_eq!(groups(&[&first, &others[0], &others[1], &others[2]]), "1+2 4 3");
}

#[test]
fn an_underflow_is_not_harmful_if_the_call_returns_a_finite_result() {
    let verdict = |returned: &str| {
        let mut changes = sized_at(1);
        changes["flow"]["sinks"][0]["role"] = json!("divisor");
        changes["flow"]["sinks"][0]["form"] = json!("tiny");
        (changes["kind"], changes["returned"]) = (json!("float-underflow"), json!(returned));
        let stored = StoredFinding { finding: at(1, changes), input: "input".into(), reproducer: None };
        crate::judge(&Campaign { findings: vec![stored], ..Campaign::default() }, 1.0)[0].verdict.name()
    };
    assert_eq!(["0.5", "inf"].map(verdict), ["unknown", "likely-harmful"]);
}

#[test]
fn a_shift_that_loses_no_bits_comes_after_other_findings_with_no_harm_seen() {
    let shift = at(1, json!({ "kind": "shift-overflow", "operation": "shl", "operands": ["-3", "2"] }));
    let wrap = at(2, json!({ "kind": "unsigned-overflow", "type": "u32" }));
    assert_eq!(groups(&[&shift, &wrap, &at(3, json!({}))]), "3 2 1");
}

#[test]
fn the_idioms_and_roles_of_earlier_releases_are_still_read() {
    let sinks = ["range-test", "extraction"].map(|role| {
        json!({ "role": role, "form": "wrong", "operation": "", "file": "", "path": "", "line": 1, "column": 1, "function": "" })
    });
    let finding = at(1, json!({ "idiom": "scaling", "flow": { "sinks": sinks, "cut_short": false } }));
    assert!(finding.idiom.is_none() && at(1, json!({ "idiom": "hash" })).idiom.is_some());
    let roles = Vec::from_iter(finding.flow.unwrap().sinks.iter().map(|sink| sink.role));
    assert_eq!(roles, [Role::WrapTest, Role::Undoing]);
}

#[test]
fn a_further_error_in_one_function_waits_for_the_other_bugs() {
    let in_parse = |line| at(line, json!({ "function": "parse" }));
    let wrap = at(4, json!({ "kind": "unsigned-overflow", "type": "u32" }));
    assert_eq!(groups(&[&in_parse(1), &in_parse(2), &at(3, json!({})), &wrap]), "1 3 2 4");
}

#[test]
fn one_operation_on_several_lines_is_one_bug_if_they_occur_together() {
    let on = |line, operand: &str, earlier: Value| {
        at(
            line,
            json!({ "function": "f", "operands": [operand, "4"], "preceded_by": earlier, "bytes": [[0, 3]] }),
        )
    };
    let first = on(1, "1073741824", json!([]));
    let after = json!([first.place.id()]);
    let others = [on(2, "1073741824", after.clone()), on(3, "1073741825", after)];
    assert_eq!(groups(&[&first, &others[0], &others[1]]), "1+2 3");
}

#[test]
fn an_infinity_that_a_function_returns_is_harmful_only_if_the_caller_is_the_user() {
    let verdict = |call: Value| {
        let mut changes = sized_at(1);
        changes["flow"]["sinks"][0]["role"] = json!("result");
        (changes["kind"], changes["call"]) = (json!("float-overflow"), call);
        let stored = StoredFinding { finding: at(1, changes), input: "input".into(), reproducer: None };
        crate::judge(&Campaign { findings: vec![stored], ..Campaign::default() }, 1.0)[0].verdict.name()
    };
    assert_eq!([Value::Null, json!("f(1e308)")].map(verdict), ["unknown", "likely-harmful"]);
}

#[test]
fn a_leader_leads_to_a_crash_only_if_it_has_always_come_before_that() {
    let leads = |is_earlier: bool| {
        let leader = at(1, json!({}));
        let earlier = Vec::from_iter(is_earlier.then(|| leader.place.id()));
        let trap = at(2, json!({ "signal": "SIGFPE", "preceded_by": earlier }));
        let stored = |finding| StoredFinding { finding, input: "input".into(), reproducer: None };
        let campaign = Campaign { findings: [leader, trap].map(stored).into(), ..Campaign::default() };
        let review = Review::of(&campaign, &Criteria::default()).unwrap();
        review.crash_of(&crate::Group { leader: 0, members: vec![1] }).is_some()
    };
    assert_eq!([true, false].map(leads), [true, false]);
}
