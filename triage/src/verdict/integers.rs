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
            Idiom::Constant => "it is a constant expression",
        },
    )
}

/// For a signed left shift that loses none of its bits, whether the shifted value is negative. If it is not, the
/// shift just reaches the sign bit.
fn lossless_shift(finding: &Finding) -> Option<bool> {
    let [value, amount] = [0, 1].map(|side| finding.operands.get(side)?.parse::<i128>().ok());
    let bits: u32 =
        finding.ty.strip_prefix('i').filter(|_| finding.kind == Kind::ShiftOverflow)?.parse().ok()?;
    let (exact, span) =
        (value?.checked_mul(2i128.checked_pow(amount?.try_into().ok()?)?)?, 2i128.checked_pow(bits)?);
    (-span / 2..span).contains(&exact).then_some(exact < 0)
}

pub(super) fn signs(facts: &Facts<'_>) -> Vec<Option<Sign>> {
    let finding = facts.finding;
    let undoes = |cause: &Finding| {
        cause
            .flow
            .iter()
            .flat_map(|flow| &flow.sinks)
            .any(|sink| sink.role == Role::Undoing && sink.place == finding.place)
    };
    let (is_signed, shift) = (!finding.ty.starts_with('u'), lossless_shift(finding));
    let is_wrap = matches!(finding.kind, Kind::UnsignedOverflow | Kind::UnsignedUnderflow);
    // After these two the program should not go on to use the value.
    let (tentative, firm) = match finding.idiom {
        Some(Idiom::Countdown | Idiom::WrapTest) => (finding.idiom, None),
        idiom => (None, idiom),
    };
    // A signed error is never meant, and a few runs in which it does nothing prove little.
    let when_unused = (!is_signed || facts.occurs_often()).then_some(LikelyBenign);
    let benign_if = |holds: bool, text: &str| holds.then(|| sign(LikelyBenign, text));
    vec![
        facts.sink(Role::Undoing, LikelyBenign),
        benign_if(
            facts.cause.is_some_and(undoes),
            "it undoes an earlier wrap on the same line, and gives the exact value",
        ),
        benign_if(shift == Some(true), "the shifted value is negative, and loses no bits"),
        firm.map(idiom_sign),
        facts.on_seed(LikelyBenign),
        facts.sink(Role::Size, LikelyHarmful),
        tentative.map(idiom_sign),
        facts.share(LikelyBenign),
        facts.sink(Role::Divisor, LikelyHarmful),
        facts.sink(Role::MisledCheck, LikelyHarmful),
        benign_if(
            finding.kind == Kind::ShiftOverflow && !is_signed,
            "an unsigned shift is the usual way to drop high bits",
        ),
        facts.sink(Role::Address, LikelyHarmful),
        facts.crashes_later(Unknown),
        benign_if(shift == Some(false), "the shift fills the sign bit, and loses no bits"),
        benign_if(is_wrap && finding.ty == "u8", "arithmetic on bytes is mostly meant to be modular"),
        facts.sink(Role::Output, if is_signed { LikelyHarmful } else { Unknown }),
        facts.sink(Role::Result, Unknown),
        facts.sink(Role::Comparison, Unknown),
        facts.sink(Role::Check, when_unused.filter(|_| facts.stays_within(Role::Check))),
        facts.goes_nowhere(when_unused),
    ]
}
