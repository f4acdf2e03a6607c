//! The signs of a float exception, the weightiest first.

use brink_campaign::Role;
use brink_protocol::Kind;

use super::Verdict::{LikelyBenign, LikelyHarmful, Unknown};
use super::signs::{Facts, Sign, sign};

pub(super) fn signs(facts: &Facts<'_>) -> Vec<Option<Sign>> {
    let finding = facts.finding;
    let is_underflow = finding.kind == Kind::FloatUnderflow;
    let is_special = |word: &str| ["nan", "inf"].contains(&word);
    // Only a function that is fuzzed with no harness has its results recorded.
    let returns_special = finding
        .returned
        .as_ref()
        .map(|results| results.split(|c: char| !c.is_ascii_alphanumeric()).any(is_special));
    let returned = match returns_special {
        Some(true) if !is_underflow => Some(sign(LikelyHarmful, "the call returns a NaN or an infinity")),
        Some(true) => Some(sign(Unknown, "the call returns a NaN or an infinity")),
        Some(false) if is_underflow => {
            Some(sign(LikelyBenign, "the underflow is absorbed: the call's results are finite"))
        }
        Some(false) => Some(sign(Unknown, "the call's results are finite")),
        None => None,
    };
    // A tiny value that is printed or returned is nearly the right one.
    let when_shown = if is_underflow { LikelyBenign } else { LikelyHarmful };
    vec![
        facts.sink(Role::Size, LikelyHarmful),
        facts.sink(Role::Address, LikelyHarmful),
        facts.sink(Role::Divisor, is_underflow.then_some(LikelyHarmful)),
        returned,
        facts.crashes_later(Unknown),
        facts.on_seed(LikelyBenign),
        facts.share(LikelyBenign),
        facts.sink(Role::Output, when_shown),
        facts.sink(Role::Result, when_shown),
        facts.sink(Role::Comparison, is_underflow.then_some(LikelyBenign)),
        facts.goes_nowhere(LikelyBenign),
    ]
}
