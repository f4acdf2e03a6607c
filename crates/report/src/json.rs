//! A campaign as JSON.

use std::io::{self, Write};

use brink_campaign::{Campaign, StoredFinding};
use brink_triage::{Fold, Review, Reviewed};
use serde_json::{Value, json};

use crate::witness::Witness;
use crate::{Scope, reach};

fn stored_members(campaign: &Campaign, stored: &StoredFinding) -> Value {
    let mut members = json!(stored.finding);
    Witness::of(campaign, stored).inspect(|witness| witness.describe(&mut members));
    members["id"] = stored.finding.id().to_string().into();
    members["input"] = stored.input.to_string_lossy().into();
    members["undefined"] = stored.finding.is_undefined().into();
    members
}

fn describe(review: &Review, reviewed: &Reviewed) -> Value {
    let (stored, judgement) = (reviewed.stored, &reviewed.judgement);
    let mut members = stored_members(review.campaign, stored);
    if let Some(reproducer) = &stored.reproducer {
        members["reproducer"] = reproducer.to_string_lossy().into();
    }
    members["verdict"] = judgement.verdict.name().into();
    members["reasons"] = judgement.reasons.iter().map(|reason| json!(reason.text)).collect();
    members["reason_places"] = judgement.reasons.iter().map(|reason| json!(reason.place)).collect();
    members["cause"] = json!(judgement.cause);
    members["group"] = json!(review.leader_of(reviewed).stored.finding.id());
    members["joined_by"] = json!(reviewed.joined_by);
    members["rank"] = json!(reviewed.group + 1);
    members["fingerprint"] = json!(reviewed.fingerprint);
    members["suppressed_by"] = json!(reviewed.suppressed_by);
    if let Some(why) = reviewed.set_aside() {
        members["set_aside"] = why.into();
    }
    members["in_baseline"] = json!(reviewed.in_baseline);
    members["difference"] = json!(reviewed.difference);
    members
}

/// Writes the statistics and the findings of `review` in `scope`, and the guards by folder if it is `with_reach`.
pub fn json(review: &Review, scope: &Scope, with_reach: bool, out: &mut dyn Write) -> io::Result<()> {
    let summary = json!({
        "shown": review.count(None), "groups": review.shown_groups().len(), "likely_benign": review.count(Some(Fold::Benign)),
        "suppressed": review.count(Some(Fold::Suppressed)), "in_baseline": review.count(Some(Fold::InBaseline)),
        "set_aside": review.count(Some(Fold::SetAside)), "gone": review.count(Some(Fold::Gone)), "only_in_baseline": review.only_in_baseline,
        "unexamined": review.unexamined(),
    });
    let mut report = json!({ "format": crate::FORMAT, "stats": review.campaign.stats, "summary": summary });
    report["findings"] =
        scope.indices(review).into_iter().map(|index| describe(review, &review.findings[index])).collect();
    report["flaky"] = review
        .flaky()
        .filter(|_| !matches!(scope, Scope::Only(_)))
        .map(|stored| stored_members(review.campaign, stored))
        .collect();
    report["guards"] = json!(reach::totals(review.campaign));
    if with_reach {
        report["reach"] = json!(reach::folders(review.campaign));
    }
    report["warnings"] = json!(crate::wording::caveats(review));
    crate::write_json(&report, out)
}
