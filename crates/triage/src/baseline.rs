//! Which of a campaign's findings an earlier campaign has too.

use std::collections::HashMap;

use brink_campaign::{Campaign, Finding};
use brink_identity::{Identity, fingerprints, pair};

pub(crate) fn findings_in(campaign: &Campaign) -> Vec<&Finding> {
    campaign.findings.iter().map(|stored| &stored.finding).collect()
}

/// For each finding of `campaign`, whether it is one of `baseline`. Each of those stands for one at most.
pub(crate) fn known(campaign: &Campaign, baseline: &Campaign) -> Vec<bool> {
    let (new, old) = (findings_in(campaign), findings_in(baseline));
    // A finding that is gone must not take the place of one that still occurs.
    let mut order = Vec::from_iter(0..new.len());
    order.sort_by_key(|&index| new[index].gone);
    let live = order.partition_point(|&index| !new[index].gone);

    // A resumed campaign has followed its findings through the edits, and has kept their fingerprints.
    let mut names = HashMap::<String, usize>::from_iter(fingerprints(&old).into_iter().zip(0..));
    let carried = |finding: &Finding| names.remove(finding.fingerprint.as_ref().filter(|_| !finding.gone)?);
    let mut pairs = Vec::from_iter(order.iter().map(|&index| new[index]).map(carried));
    let ours = Vec::from_iter(order.iter().map(|&index| Identity::of(new[index])));
    let theirs = Vec::from_iter(old.into_iter().map(Identity::of));
    for end in [live, new.len()] {
        pair(&ours[..end], &theirs, campaign.functions.as_ref(), &mut pairs[..end]);
    }
    let mut known = vec![false; new.len()];
    order.into_iter().zip(pairs).for_each(|(index, paired)| known[index] = paired.is_some());
    known
}

#[cfg(test)]
mod tests {
    use brink_campaign::{FunctionSet, StoredFinding};
    use serde_json::json;

    use super::*;
    use crate::sample;

    fn campaign(findings: &[Finding]) -> Campaign {
        let stored = |finding: &Finding| StoredFinding {
            finding: finding.clone(),
            input: "i".into(),
            reproducer: None,
        };
        Campaign { findings: findings.iter().map(stored).collect(), ..Campaign::default() }
    }

    fn known(new: &[Finding], old: &[Finding]) -> Vec<bool> {
        super::known(&campaign(new), &campaign(old))
    }

    fn fingerprints(findings: &[Finding]) -> Vec<String> {
        super::fingerprints(&Vec::from_iter(findings))
    }

    /// A finding at the last `*` of `source`. A line that starts with `?` is not stored.
    fn at(file: &str, line: u32, source: &str) -> Finding {
        let (column, source) =
            (source.rfind('*').unwrap() + 1, (!source.starts_with('?')).then(|| source.trim()));
        sample(json!({ "file": file, "line": line, "column": column, "source": source }))
    }

    #[test]
    fn shifted_lines_other_blanks_and_another_checkout_change_nothing() {
        let old = [at("/ci/1/a.c", 10, "n = w * h;"), at("/ci/1/a.c", 11, "m = n * 3;")];
        let new = [at("/ci/2/a.c", 11, "\tn=w*h;"), at("/ci/2/a.c", 50, "    m = n  * 3;\r")];
        assert_eq!(known(&new, &old), [true, true]);
        assert_eq!(fingerprints(&new), fingerprints(&old));
    }

    #[test]
    fn other_code_is_new_even_at_the_same_place() {
        let old = [at("a.c", 10, "n = w * h * d;")];
        let first_product = sample(json!({ "file": "a.c", "column": 7, "source": "n = w * h * d;" }));
        let elsewhere = sample(json!({ "file": "a.c", "column": 11, "function": "other" }));
        for new in [at("a.c", 10, "n = w * h * e;"), first_product, elsewhere] {
            let new = [new];
            assert!(known(&new, &old) == [false] && fingerprints(&new) != fingerprints(&old));
        }
        assert_eq!(known(&[at("y/a.c", 1, "w * h")], &[at("x/a.c", 1, "w * h")]), [false]);
    }

    #[test]
    fn a_second_copy_of_a_line_is_new() {
        let (old, new) = ([at("a.c", 10, "w * h")], [at("a.c", 4, "w * h"), at("a.c", 10, "w * h")]);
        assert_eq!(known(&new, &old), [false, true]);
        let [first, second] = &fingerprints(&new)[..] else { panic!() };
        assert_eq!(first.replace(":1", ":2"), *second);
    }

    #[test]
    fn without_the_source_line_column_and_order_decide() {
        let old = [at("a.c", 10, "? * h"), at("a.c", 20, "? * h")];
        let new =
            [at("a.c", 11, "ww * h"), at("a.c", 12, "w * h"), at("a.c", 22, "? * h"), at("a.c", 30, "? * h")];
        assert_eq!(known(&new, &old), [false, true, true, false]);
    }

    #[test]
    fn a_function_counts_as_renamed_only_if_the_old_name_is_no_more() {
        let old = [at("a.c", 10, "n = w * h;")];
        let mut new = campaign(&old);
        new.findings[0].finding.place.function = "read".into();
        let mut functions = FunctionSet::default();
        for (function, is_known) in [("read", true), ("parse", false)] {
            functions.insert("a.c", function);
            new.functions = Some(functions.clone());
            assert_eq!(super::known(&new, &campaign(&old)), [is_known]);
        }
    }

    #[test]
    fn a_carried_finding_keeps_its_name_and_one_that_is_gone_yields_its_own() {
        let old = [at("a.c", 10, "n = w * h;")];
        let fingerprint = fingerprints(&old).pop();
        let edited = [Finding { fingerprint: fingerprint.clone(), ..at("b.c", 3, "size = h * w;") }];
        assert!(known(&edited, &old) == [true] && fingerprints(&edited) == fingerprints(&old));

        let back = [Finding { fingerprint, gone: true, ..old[0].clone() }, at("a.c", 12, "n = w * h;")];
        assert!(known(&back, &old) == [false, true] && fingerprints(&back)[1] == fingerprints(&old)[0]);
    }

    #[test]
    fn fingerprints_stay_as_released() {
        assert_eq!(
            fingerprints(&[at("a.c", 1, "w * h"), at("a.c", 2, "? * h")]),
            ["8298de23e6cea832:1", "fde12cb821f6960c:1"]
        );
    }
}
