//! Telling the narrowings that only move bytes about from those that may lose a number.

use brink_protocol::{Action, Idiom};

use super::idioms::{all_uses, any_use, is_any, other_operand};
use super::sites::Probe;
use crate::ir::Node;
use crate::ir::Opcode::*;

/// The bits that `value` may have, if it is put together from bytes. A call in such a sum reads one, as `getc` does.
fn bits_of(value: Node<'_>, depth: u32) -> Option<u128> {
    let part = |side: usize| bits_of(value.operand(side), depth.checked_sub(1)?);
    let shifted = |bits: u128, factor: u128| bits.checked_mul(factor).filter(|_| factor.is_power_of_two());
    match value.opcode()? {
        LLVMZExt => Some((1 << value.operand(0).int_bits().filter(|&bits| bits <= 32)?) - 1),
        LLVMAnd => value.operand(1).constant(),
        LLVMShl => shifted(part(0)?, 1u128.checked_shl(value.operand(1).constant()?.try_into().ok()?)?),
        LLVMMul => (0..2).find_map(|side| shifted(part(side)?, value.operand(1 - side).constant()?)),
        LLVMAdd | LLVMOr => part(0).zip(part(1)).filter(|(a, b)| a & b == 0).map(|(a, b)| a | b),
        LLVMCall | LLVMInvoke => Some(0xff),
        _ => None,
    }
}

/// Whether `guard` is on a narrowed sum whose terms each fill other bits of the narrow type, as in
/// `(short)(p[0] * 256 + p[1])`. That reads a signed number, and loses nothing.
pub(super) fn joins_bytes(guard: &Probe<'_>) -> bool {
    let sum = guard.result.filter(|_| guard.op.is_narrowed() && guard.op.action == Action::Add);
    sum.filter(|sum| sum.has(LLVMTrunc))
        .and_then(|sum| bits_of(sum.operand(0), 8))
        .is_some_and(|bits| bits <= guard.op.result.mask())
}

/// The idiom of the conversion of `source` to the narrower `result`.
pub(super) fn idiom<'c>(source: Node<'c>, result: Node<'c>) -> Option<Idiom> {
    // `(size_t)narrow != wide` tests whether the value has survived.
    let tests_round_trip = |user: Node<'c>, copy| {
        user.comparison().is_some_and(|it| it.action == Action::Equal) && other_operand(user, copy) == source
    };
    if any_use(result, &[LLVMSExt, LLVMZExt], tests_round_trip) {
        return Some(Idiom::WrapTest);
    }
    let is_field =
        is_any(source, &[LLVMLShr, LLVMAShr]) && source.operand(1).constant().is_some_and(|by| by % 8 == 0);
    if is_field || is_any(source, &[LLVMOr, LLVMXor]) {
        return Some(Idiom::BitField);
    }
    // Characters, pixels and samples are stored into buffers all the time.
    let fills_buffer = |user: Node, _| {
        user.has(LLVMStore) && {
            let place = user.operand(1);
            is_any(place, &[LLVMPHI, LLVMLoad]) || place.stem() == "arrayidx"
        }
    };
    (result.int_bits() <= Some(8) && all_uses(result, &[], fills_buffer)).then_some(Idiom::LowBits)
}
