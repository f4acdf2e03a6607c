//! The operations on which clang has put no check, because of `no_sanitize` or an ignore list, and the
//! overflow builtins whose flag is ignored.
//!
//! They get no guard, so a run that shows no error there proves nothing. The IR does not record an exemption. It shows
//! as an operation of the source, which clang names `add`, `shl` and so on, that has no check.

use brink_protocol::{Action, Kind, Kinds};
use rustc_hash::FxHashMap;

use super::Rules;
use super::checks::Checks;
use super::sites::{Sites, is_system_header};
use crate::ir::{Node, Opcode};

const SIGNED: [Kind; 2] = [Kind::SignedOverflow, Kind::SignedUnderflow];
const UNSIGNED: [Kind; 2] = [Kind::UnsignedOverflow, Kind::UnsignedUnderflow];

/// Whether clang leaves out the check of a sum or product because its operands are promoted from narrow types.
fn is_promoted(at: Node<'_>) -> bool {
    let is_widened = |value: Node| value.has(Opcode::LLVMSExt) || value.has(Opcode::LLVMZExt);
    let is_unsigned_half = |value: Node| {
        value.has(Opcode::LLVMZExt) && value.operand(0).int_bits().map(|bits| bits * 2) == at.int_bits()
    };
    let [left, right] = [0, 1].map(|side| at.operand(side));
    match at.stem() {
        "inc" | "dec" => is_widened(left),
        "mul" if is_unsigned_half(left) && is_unsigned_half(right) => false,
        _ => (is_widened(left) || left.is_null()) && is_widened(right),
    }
}

/// The errors for which clang checks `at`, unless it is told not to.
fn checkable(at: Node<'_>, rules: Rules) -> Kinds {
    use Opcode::*;
    let by_variable = |kind| if at.operand(1).is_constant() { Kinds::NONE } else { Kinds::of(kind) };
    let is_integer = at.int_bits() >= Some(32);
    match (at.opcode(), at.stem()) {
        (Some(LLVMAdd | LLVMSub | LLVMMul), "add" | "sub" | "mul" | "inc" | "dec")
            if is_integer && !is_promoted(at) =>
        {
            Kinds::from_iter(if rules.wraps || at.forbids_signed_wrap() { SIGNED } else { UNSIGNED })
        }
        (Some(LLVMSDiv | LLVMSRem), "div" | "rem") if is_integer => {
            by_variable(Kind::DivideByZero) | by_variable(Kind::DivisionOverflow)
        }
        (Some(LLVMUDiv | LLVMURem), "div" | "rem") if is_integer => by_variable(Kind::DivideByZero),
        (Some(LLVMShl), "shl") if is_integer => {
            Kinds::of(Kind::ShiftOverflow) | by_variable(Kind::ShiftAmount)
        }
        (Some(LLVMLShr | LLVMAShr), "shr") if is_integer => by_variable(Kind::ShiftAmount),
        (Some(LLVMGetElementPtr), "add.ptr" | "arrayidx")
            if !at.operands().skip(1).all(Node::is_constant) =>
        {
            Kinds::of(Kind::PointerOverflow)
        }
        (Some(LLVMFPToSI | LLVMFPToUI), _) => Kinds::of(Kind::FloatCast),
        (Some(LLVMFDiv), _) => by_variable(Kind::FloatDivideByZero),
        _ if at
            .callee_name()
            .is_some_and(|it| it.starts_with("llvm.ctlz.") || it.starts_with("llvm.cttz.")) =>
        {
            Kinds::of(Kind::InvalidBuiltin)
        }
        _ => Kinds::NONE,
    }
}

/// Whether `at` is a call such as `__builtin_mul_overflow`, and the program takes no notice of an overflow.
fn ignores_overflow(at: Node<'_>) -> bool {
    // A flag may only be converted, or stored in a variable that nothing reads.
    fn is_heeded(value: Node<'_>) -> bool {
        value.users().any(|user| match user.opcode() {
            Some(Opcode::LLVMZExt | Opcode::LLVMOr) => is_heeded(user),
            Some(Opcode::LLVMStore) if user.operand(1).has(Opcode::LLVMAlloca) => {
                let is_marker = |at: Node| at.callee_name().is_some_and(|name| name.starts_with("llvm."));
                user.operand(1).users().any(|it| !it.has(Opcode::LLVMStore) && !is_marker(it))
            }
            _ => true,
        })
    }
    at.callee_name().is_some_and(|name| name.contains(".with.overflow."))
        && !at.users().any(|part| part.int_bits() == Some(1) && is_heeded(part))
}

/// Lists the operations among `body` that lack a check, given the `checks` that the function has.
pub(super) fn note<'c>(sites: &mut Sites<'_, 'c>, body: &[Node<'c>], checks: &Checks<'c>, rules: Rules) {
    let (mut anywhere, mut by_line) = (checks.float_kinds, FxHashMap::<u32, Kinds>::default());
    let mut is_system = FxHashMap::default();
    for guard in &checks.guards {
        // A narrowed sum has a check of its conversion, which stays when that of its overflow is exempted.
        let is_own = !guard.op.is_narrowed() && guard.op.action != Action::Convert;
        let file = &guard.location.file;
        if is_own && !*is_system.entry(file).or_insert_with(|| is_system_header(file)) {
            let on_line = by_line.entry(guard.location.line).or_default();
            (*on_line, anywhere) = (*on_line | guard.kinds, anywhere | guard.kinds);
        }
    }
    for &at in body.iter().filter(|at| !at.is_check_code()) {
        // An exemption covers a whole function. Signed and unsigned shifts have one kind and two checks, though.
        let is_checked = |kind: Kind| match kind {
            Kind::ShiftOverflow => by_line.get(&at.position().0).is_some_and(|kinds| kinds.has(kind)),
            _ => anywhere.has(kind),
        };
        let unchecked = match ignores_overflow(at) {
            true => Kinds::from_iter(SIGNED.into_iter().chain(UNSIGNED)),
            false => Kinds::from_iter(checkable(at, rules).iter().filter(|&kind| !is_checked(kind))),
        };
        if !unchecked.is_empty() && !is_system_header(&at.location().file) {
            sites.omit(&at.location(), Kinds::NONE, unchecked);
        }
    }
}
