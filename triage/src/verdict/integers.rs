//! The signs of an integer error, the weightiest first.

use brink_campaign::{Finding, Role};
use brink_protocol::{Idiom, Kind};

use super::Verdict::{LikelyBenign, LikelyHarmful, Unknown};
use super::signs::{Facts, Sign, sign};

fn idiom_sign(idiom: Idiom) -> Sign {
    sign(
        LikelyBenign,
        match idiom {
            Idiom::Hash => "it is part of a hash or checksum, which is meant to wrap",
            Idiom::BitField => "the shift packs or extracts bits",
            Idiom::Mask => "it makes a mask",
            Idiom::LowBits => "only the low bits of the result are used, and those are right",
            Idiom::RangeTest => "the wrap lets one comparison test both ends of a range",
            Idiom::WrapTest => "the program tests for the wrap straight afterwards",
            Idiom::Countdown => "it is the last step of a countdown, as in `while (n--)`",
            Idiom::Negation => "it negates, or subtracts by adding, in unsigned arithmetic",
        },
    )
}

/// Whether the error is a left shift of a negative value that loses none of its bits.
fn is_exact_shift(finding: &Finding) -> bool {
    let exact = || {
        let [value, amount] = [0, 1].map(|side| finding.operands.get(side)?.parse::<i128>().ok());
        let bits: u32 = finding.ty.strip_prefix('i')?.parse().ok()?;
        Some(
            value? < 0
                && value?.checked_mul(2i128.checked_pow(amount?.try_into().ok()?)?)?
                    >= -(2i128.checked_pow(bits.checked_sub(1)?)?),
        )
    };
    finding.kind == Kind::ShiftOverflow && exact() == Some(true)
}

pub(super) fn signs(facts: &Facts<'_>) -> Vec<Option<Sign>> {
    let finding = facts.finding;
    let undoes = |cause: &&Finding| {
        cause
            .flow
            .iter()
            .flat_map(|flow| &flow.sinks)
            .any(|sink| sink.role == Role::Undoing && sink.place == finding.place)
    };
    let is_signed = !finding.ty.starts_with('u');
    vec![
        facts.sink(Role::Undoing, LikelyBenign),
        facts.cause.filter(undoes).map(|_| {
            sign(LikelyBenign, "it undoes an earlier wrap on the same line, and gives the exact value")
        }),
        is_exact_shift(finding)
            .then(|| sign(LikelyBenign, "the shifted value is negative, and loses no bits")),
        finding.idiom.map(idiom_sign),
        facts.on_seed(LikelyBenign),
        facts.sink(Role::Size, LikelyHarmful),
        facts.share(LikelyBenign),
        facts.sink(Role::Address, LikelyHarmful),
        facts.sink(Role::Divisor, LikelyHarmful),
        facts.sink(Role::MisledCheck, LikelyHarmful),
        facts.crashes_later(Unknown),
        facts.sink(Role::Output, if is_signed { LikelyHarmful } else { Unknown }),
        facts.sink(Role::Result, Unknown),
        facts.sink(Role::Comparison, Unknown),
        facts.sink(Role::Check, facts.stays_within(Role::Check).then_some(LikelyBenign)),
        facts.goes_nowhere(LikelyBenign),
    ]
}
