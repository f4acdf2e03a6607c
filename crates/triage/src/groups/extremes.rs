//! The float exceptions that only an extreme float in the input causes, such as a coordinate of 1e308.
//!
//! Any program that computes with floats from a file has many, and one check of their range removes them all.

use brink_campaign::{Campaign, Input, Sink, StoredFinding};
use brink_protocol::follow::Role;
use brink_protocol::{Kind, Kinds, Number};

use crate::{Reviewed, Verdict, inputs};

/// A float of this many `bits` is extreme if its magnitude is above this, or below its inverse. Its cube then leaves the type.
fn limit(bits: u8) -> f64 {
    if bits == 32 { 1e12 } else { 1e100 }
}

fn is_extreme(value: f64, bits: u8) -> bool {
    value != 0.0 && !(1.0 / limit(bits)..limit(bits)).contains(&value.abs())
}

/// Whether `bytes` hold an extreme float for a type of `bits`, in either byte order.
fn has_extreme_bits(bytes: &[u8], bits: u8) -> bool {
    let doubles = bytes.array_windows().flat_map(|&it| [f64::from_le_bytes(it), f64::from_be_bytes(it)]);
    let floats = bytes.array_windows().flat_map(|&it| [f32::from_le_bytes(it), f32::from_be_bytes(it)]);
    // A small integer looks like a subnormal float.
    doubles.into_iter().any(|it| is_extreme(it, bits))
        || floats.into_iter().any(|it| bits == 32 && !it.is_subnormal() && is_extreme(it.into(), bits))
}

/// Whether `text` spells an extreme float for a type of `bits`.
fn has_extreme_text(text: &[u8], bits: u8) -> bool {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && !b".+-".contains(byte));
    words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok()).any(|value| is_extreme(value, bits))
}

/// Whether an extreme operand of the finding comes from an extreme float among the bytes that feed it.
fn comes_from_extreme(campaign: &Campaign, StoredFinding { finding, input, .. }: &StoredFinding) -> bool {
    let Some(operation) = &finding.operation else { return false };
    let bits = operation.ty.bits;
    let is_extreme_operand =
        |operand: &Number| !matches!(operand, &Number::Float(it) if !is_extreme(it, bits));
    let has_extreme = |input: Input| {
        let is_text = inputs::is_mostly_text(&input.bytes);
        let mut spans =
            finding.bytes.iter().filter_map(|&[first, last]| input.bytes.get(first as usize..=last as usize));
        spans.any(|span| {
            is_text && has_extreme_text(span, bits)
                || !(is_text && span.is_ascii()) && has_extreme_bits(span, bits)
        })
    };
    operation.operands.iter().any(is_extreme_operand)
        && Input::read_unlinked(&campaign.folder.join(input)).is_some_and(has_extreme)
}

/// For each of `findings`, whether it is such an exception, and at most printed or compared.
pub(super) fn among(campaign: &Campaign, findings: &[Reviewed]) -> Vec<bool> {
    let is_candidate = |reviewed: &Reviewed| {
        let finding = &reviewed.stored.finding;
        let is_mild = |sink: &Sink| {
            matches!(sink.role, Role::Output | Role::Result | Role::Comparison | Role::Check | Role::Divisor)
        };
        Kinds::FLOAT.without(Kind::FloatCast).has(finding.kind)
            && finding.call.is_none()
            && !finding.on_seed
            && finding.flow.as_ref().is_some_and(|flow| flow.sinks.iter().all(is_mild))
            && comes_from_extreme(campaign, reviewed.stored)
    };
    let mut all = Vec::from_iter(findings.iter().map(is_candidate));
    // An exception that leads to another sort of error stays with that.
    let others = findings
        .iter()
        .filter(|it| it.judgement.verdict != Verdict::LikelyBenign)
        .map(|it| &it.stored.finding);
    let others = others.filter(|it| !Kinds::FLOAT.without(Kind::FloatCast).has(it.kind));
    let causes = Vec::from_iter(others.flat_map(|it| &it.relations.causes));
    for (is_extreme, reviewed) in all.iter_mut().zip(findings) {
        *is_extreme = *is_extreme && !causes.contains(&&reviewed.stored.finding.id());
    }
    all
}

#[test]
fn only_a_float_near_the_ends_of_its_range_is_extreme() {
    let texts = ["x=1e308,", "-1e-200", "inf", "1e20", "710", "0.0"]
        .map(|text| has_extreme_text(text.as_bytes(), 64));
    assert_eq!(texts, [true, true, true, false, false, false]);
    assert!(has_extreme_bits(&1e308f64.to_be_bytes(), 64) && has_extreme_bits(&3e38f32.to_le_bytes(), 32));
    assert!(!has_extreme_bits(&710i32.to_le_bytes(), 64));
}
