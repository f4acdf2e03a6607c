//! A campaign as JSON.

use std::io::{self, Write};

use brink_campaign::{Campaign, StoredFinding};
use serde_json::{Value, json};

/// Writes the statistics and every finding of `campaign`.
pub fn json(campaign: &Campaign, out: &mut dyn Write) -> io::Result<()> {
    let describe = |(StoredFinding { finding, input, reproducer }, judgement): (
        &StoredFinding,
        brink_triage::Judgement,
    )| {
        let (verdict, reasons) =
            (judgement.verdict, Vec::from_iter(judgement.reasons.into_iter().map(|reason| reason.text)));
        let mut members = json!(finding);
        members["id"] = finding.id().into();
        members["input"] = input.to_string_lossy().into();
        if let Some(reproducer) = reproducer {
            members["reproducer"] = reproducer.to_string_lossy().into();
        }
        members["verdict"] = verdict.name().into();
        members["reasons"] = reasons.into();
        members
    };
    let findings: Vec<Value> = campaign
        .findings
        .iter()
        .zip(brink_triage::judge(campaign, brink_triage::DEFAULT_THRESHOLD))
        .map(describe)
        .collect();
    crate::write_json(&json!({ "format": crate::FORMAT, "stats": campaign.stats, "findings": findings }), out)
}
