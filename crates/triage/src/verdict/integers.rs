//! The evidence on an integer error.

use brink_campaign::{Finding, Operator, Sink};
use brink_protocol::follow::{Role, Wrongness};
use brink_protocol::{Action, Effect, Idiom, Int, Kind, Number};

use super::Verdict::{self, LikelyBenign, LikelyHarmful, Unknown};
use super::evidence::{Evidence, Facts, evidence, of_sink};

fn describe(idiom: Idiom) -> &'static str {
    match idiom {
        Idiom::Hash => "it is part of a hash or checksum, which is meant to wrap",
        Idiom::BitField => "the shift packs or extracts bits",
        Idiom::Rotation => "the shift is part of a rotation or a swap of bytes",
        Idiom::ShiftRegister => "it shifts a variable in place",
        Idiom::Accumulator => "it adds to a running sum",
        Idiom::Counter => "it steps a counter",
        Idiom::Serial => "the sign of the difference orders two sequence numbers",
        Idiom::Mask => "it makes a mask",
        Idiom::LowBits => "only the low bits of the result are used, and those are right",
        Idiom::RangeTest => "the wrap lets one comparison test both ends of a range",
        Idiom::WrapTest => "the program tests for the wrap straight afterwards",
        Idiom::Countdown => "it is the last step of a countdown, as in `while (n--)`",
        Idiom::Negation => "it negates, or subtracts by adding, in unsigned arithmetic",
        Idiom::Constant => "it is a constant expression",
        Idiom::Clamp => "it clamps a value",
    }
}

impl Facts<'_> {
    /// Whether the code is written so that the wrapped value is the one that the program wants.
    fn is_meant_by_idiom(&self) -> bool {
        use Idiom::*;
        matches!(
            self.finding.idiom,
            Some(Hash | BitField | Rotation | Mask | LowBits | Serial | Negation | Constant)
        )
    }

    /// Whether that is so, or the wrap is as frequent as those of a bit reader or a checksum.
    fn is_meant(&self) -> bool {
        match self.finding.idiom {
            Some(Idiom::ShiftRegister) => self.is_usual() || self.is_routine(),
            Some(Idiom::Accumulator) => self.is_usual(),
            _ => self.is_meant_by_idiom(),
        }
    }

    fn is_signed_wrap(&self) -> bool {
        matches!(self.finding.kind, Kind::SignedOverflow | Kind::SignedUnderflow)
    }

    /// Whether the operation packs a negative byte, as when `EOF` or a signed `char` is taken for an unsigned one.
    fn packs_negative_byte(&self) -> bool {
        let operands = self.finding.operation.as_ref().map(|operation| &operation.operands[..]);
        let Some(&[Number::Int(Int { negative: true, magnitude }), Number::Int(amount)]) = operands else {
            return false;
        };
        let is_end_marker = magnitude == 1 && !self.finding.keeps_bits;
        amount.magnitude % 8 == 0
            && match self.finding.idiom {
                Some(Idiom::Mask | Idiom::Constant) => false,
                Some(Idiom::BitField) => is_end_marker || magnitude <= 128 && !self.is_ordinary(),
                _ => is_end_marker,
            }
    }

    /// The evidence of a left shift that has lost no bits on any witness.
    fn lossless_shift(&self, is_negative: bool) -> Evidence {
        let finding = self.finding;
        let is_scaling = is_negative && self.is_common();
        if self.packs_negative_byte() {
            evidence(
                Unknown,
                "a negative value is packed as if it were a byte, and may be EOF or a signed char",
            )
        } else if !(finding.keeps_bits
            || self.is_meant() && finding.idiom != Some(Idiom::ShiftRegister)
            || is_scaling)
        {
            evidence(Unknown, "the shift has lost no bits so far, but nothing bounds its operands")
        } else if is_negative {
            evidence(LikelyBenign, "the shifted value is negative, and loses no bits")
        } else {
            evidence(LikelyBenign, "the shift fills the sign bit, and loses no bits")
        }
    }

    /// Whether it is a shift or a narrowing that drops bits all the time, as a bit reader or writer does. Such a value
    /// becomes a size as any field of the stream may.
    fn moves_bits(&self) -> bool {
        matches!(self.finding.kind, Kind::ShiftOverflow | Kind::Truncation)
            && !self.finding.is_undefined()
            && self.is_routine()
    }

    /// Whether an operand of 32 or more bits is a negative number of up to 16, which has been converted to unsigned.
    fn has_small_negative(&self) -> bool {
        let Some(operation) = self.finding.operation.as_ref().filter(|it| it.ty.bits >= 32) else {
            return false;
        };
        let is_near_top = |it: &Number| matches!(it, Number::Int(it) if it.magnitude.abs_diff(operation.ty.mask()) < 1 << 16);
        operation.operands.iter().any(is_near_top)
    }

    /// Whether it is an unsigned sum with a small negative number of the program's own, such as a step back that a table
    /// gives. That is a subtraction. The input has no part in it, and a seed has it too.
    fn adds_own_negative(&self) -> bool {
        let Finding { kind, operation, on_seed, bytes, .. } = self.finding;
        let is_sum = operation.as_ref().is_some_and(|it| it.operator == Operator::Builtin(Action::Add));
        *kind == Kind::UnsignedOverflow && is_sum && *on_seed && bytes.is_empty() && self.has_small_negative()
    }

    /// Whether the use `sink` shows harm.
    fn is_harm(&self, sink: &Sink) -> bool {
        let is_signed_error =
            self.is_signed_wrap() && !self.finding.is_lossy_under(self.finding.setup.checks);
        match sink.role {
            _ if sink.form == Wrongness::Modular => false,
            Role::Outside => true,
            _ if self.undoes_its_cause => false,
            Role::Size | Role::BypassedCheck => !self.adds_own_negative() && !self.moves_bits(),
            _ if self.is_meant() => false,
            Role::Divisor if !self.is_common() && !self.finding.on_seed => true,
            Role::Output if is_signed_error => true,
            Role::SignedReading | Role::Undoing => false,
            // No author intends an undefined result, so it is harm that the program uses one at all.
            _ => self.finding.is_undefined() && self.finding.lossless_shift().is_none(),
        }
    }

    /// Whether the use `sink`, which shows no harm, is one that a right program would make.
    fn is_explained(&self, sink: &Sink) -> bool {
        let (idiom, is_modular) = (self.finding.idiom, sink.form == Wrongness::Modular);
        match sink.role {
            Role::Divisor => self.is_meant(),
            Role::Size | Role::Outside | Role::BypassedCheck | Role::Offset => false,
            Role::Escape => is_modular && (self.is_meant() || self.is_usual()),
            // `length + change` is right for a small change. A huge one is an offset that nothing has checked.
            Role::SignedReading => {
                is_modular && self.has_small_negative() || self.is_common() || self.is_meant()
            }
            Role::WrapTest | Role::Check | Role::Undoing => true,
            // A deadline that wraps on every run is still wrong. A checksum or a bit reader is there to be tested.
            // An idiom alone is no proof, as `rec << 16 | 1` shows when a huge `rec` makes it equal to another.
            Role::MisledCheck if idiom == Some(Idiom::Serial) => true,
            Role::MisledCheck if !self.is_usual() && !self.is_routine() => false,
            Role::MisledCheck => {
                self.is_meant() && (idiom != Some(Idiom::Accumulator) || sink.operation == "eq")
            }
            _ if is_modular || self.is_meant() || sink.form == Wrongness::Signed && self.is_usual() => true,
            // A checksum or a sequence number is there to be found equal to another.
            Role::Match => matches!(idiom, Some(Idiom::Accumulator | Idiom::Counter)) || self.is_common(),
            _ => false,
        }
    }

    /// What the use `sink` speaks for.
    fn weigh(&self, sink: &Sink) -> Verdict {
        if self.is_harm(sink) {
            LikelyHarmful
        } else if self.is_explained(sink) {
            LikelyBenign
        } else {
            Unknown
        }
    }
}

pub(super) fn gather(facts: &Facts<'_>) -> Vec<Evidence> {
    let (finding, shift) = (facts.finding, facts.finding.lossless_shift());
    let is_trap = finding.kind.traps();
    let has_value = finding.idiom != Some(Idiom::Constant)
        && matches!(finding.kind.info().effect, Effect::Wraps | Effect::Spoils);
    let is_test = matches!(finding.idiom, Some(Idiom::Countdown | Idiom::WrapTest | Idiom::RangeTest));
    let purpose = [
        shift.map(|is_negative| facts.lossless_shift(is_negative)),
        finding
            .idiom
            .map(|idiom| evidence((facts.is_meant() || is_test).then_some(LikelyBenign), describe(idiom))),
    ];
    let cautions = [
        match finding.is_undefined() {
            true if shift.is_none() && !is_trap => Some(evidence(
                Unknown,
                "the operation is undefined, so a compiler may assume that it never happens",
            )),
            false if facts.is_signed_wrap() && !facts.is_meant() => {
                Some(evidence(Unknown, "a signed type is seldom meant to wrap"))
            }
            _ => None,
        },
        facts.gap(has_value),
        facts.ordinary_use().filter(|_| !facts.is_meant()),
        facts.goes_nowhere(LikelyBenign),
    ];
    let sinks = facts.sinks().into_iter().map(|sink| Some(of_sink(sink, facts.weigh(sink))));
    purpose.into_iter().chain(sinks).chain(cautions).flatten().collect()
}
