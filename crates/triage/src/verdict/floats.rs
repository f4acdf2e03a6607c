//! The evidence on a float exception, or on a loss of digits.

use brink_campaign::{Inaccuracy, Symptom};
use brink_protocol::Kind;
use brink_protocol::follow::{Role, Wrongness};

use super::Verdict::{LikelyBenign, LikelyHarmful, Unknown};
use super::evidence::{Evidence, Facts, evidence, of_sink};

pub(super) fn gather(facts: &Facts<'_>) -> Vec<Evidence> {
    let finding = facts.finding;
    let is_underflow = finding.kind == Kind::FloatUnderflow;
    // Only a function that is fuzzed with no harness has its results recorded, as the text that it prints them in.
    let returns_special =
        finding.returned.as_deref().map(|results| Symptom::of(Some(results)) != Symptom::Finite);
    let returned = returns_special.map(|is_special| match (is_special, is_underflow) {
        (true, false) => evidence(LikelyHarmful, "the call returns a NaN or an infinity"),
        (true, true) => evidence(Unknown, "the call returns a NaN or an infinity"),
        (false, false) => evidence(Unknown, "the call's results are finite"),
        (false, true) => evidence(LikelyBenign, "the underflow is absorbed: the call's results are finite"),
    });
    let sinks = facts.sinks().into_iter().map(|sink| {
        let verdict = match (sink.role, sink.form) {
            (Role::Size | Role::Outside, _) => LikelyHarmful,
            // A division that spoils the result is a finding of its own, whose call returns a NaN or an infinity.
            (Role::Divisor, Wrongness::Tiny) if returns_special != Some(false) => LikelyHarmful,
            // Inside a program, a function may well return an infinity to a caller that expects one.
            (Role::Result, Wrongness::Wrong) if finding.call.is_none() => Unknown,
            (Role::Output | Role::Result, Wrongness::Wrong)
                if !is_underflow && returns_special != Some(false) =>
            {
                LikelyHarmful
            }
            // A tiny value that is compared, printed or returned is nearly the right one.
            (Role::Output | Role::Result | Role::Comparison | Role::Check, Wrongness::Tiny) => LikelyBenign,
            _ => Unknown,
        };
        of_sink(sink, verdict)
    });
    let is_cast = finding.kind == Kind::FloatCast;
    let rest = [
        returned,
        is_cast
            .then(|| evidence(Unknown, "the conversion is undefined, and compilers give different results")),
        facts.gap(true),
        facts.ordinary_use(),
        facts.goes_nowhere(LikelyBenign),
    ];
    sinks.chain(rest.into_iter().flatten()).collect()
}

pub(super) fn of_inaccuracy(loss: &Inaccuracy) -> Vec<Evidence> {
    let Inaccuracy { error, sensitivity, cure, .. } = loss;
    let sizes = format!(
        "the relative error is {error:.1e}, and the last bit of the input moves the exact result by {sensitivity:.1e}"
    );
    if !loss.is_unstable() {
        return vec![evidence(
            LikelyBenign,
            format!("the problem is ill-conditioned here, so any formula is about as wrong: {sizes}"),
        )];
    }
    let cure = cure.iter().map(|cure| evidence(None, format!("the usual cure is {cure}")));
    [evidence(LikelyHarmful, format!("the formula is unstable: {sizes}"))].into_iter().chain(cure).collect()
}
