//! Guards on the conversions that clang does not check: explicit narrowing casts, and those to `double`.

use anyhow::Result;
use brink_protocol::{Action, Class, Op, Type};
use inkwell::IntPredicate;
use inkwell::builder::Builder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checks::Pending;
use super::sites::Probe;
use crate::ir::{Node, Opcode};

/// What clang's checks have told about the signs of values.
#[derive(Default)]
pub(super) struct Signs<'c> {
    signed: FxHashMap<Node<'c>, bool>,
    /// Each signed value that is implicitly converted to an unsigned type, with the line where it is.
    converted: FxHashSet<(Node<'c>, u32)>,
}

impl<'c> Signs<'c> {
    pub(super) fn learn(&mut self, guard: &Pending<'c>) {
        let op = guard.op;
        if matches!(op.action, Action::Index | Action::Position | Action::Advance | Action::Retreat) {
            return;
        }
        if op.action == Action::Convert && op.left.is_signed() && !op.result.is_signed() {
            self.converted.insert((guard.operands()[0], guard.location.line));
        }
        let result = if op.action == Action::Convert || op.is_narrowed() { op.result } else { op.left };
        let operands = guard.operands().into_iter().filter(|_| op.result.class != Class::Wrapping);
        let typed = operands.zip([op.left, op.right]).chain(guard.result().zip(Some(result)));
        let typed = typed.filter(|(_, ty)| ty.class != Class::Either);
        for (value, ty) in typed.filter(|(value, _)| !value.is_constant()) {
            self.signed.entry(value).or_insert(ty.is_signed());
        }
    }

    /// Whether `value` is signed, if a check or the instruction that makes it tells.
    pub(super) fn of(&self, value: Node<'c>) -> Option<bool> {
        self.signed.get(&value).copied().or(match value.opcode() {
            Some(Opcode::LLVMSExt | Opcode::LLVMFPToSI) => Some(true),
            Some(Opcode::LLVMFPToUI) => Some(false),
            _ => None,
        })
    }

    /// Whether the operand `value` of unsigned arithmetic on `line` is signed in the source. A conversion on an earlier
    /// line has made an unsigned variable, whose large value may be the bug.
    pub(super) fn was_signed(&self, value: Node<'c>, line: u32) -> bool {
        self.converted.contains(&(value, line)) || value.has(Opcode::LLVMSExt) && value.position().0 == line
    }

    /// Whether `value` is signed, if all the uses that tell agree. This is Integrity's inference from casts.
    pub(super) fn by_uses(&self, value: Node<'c>) -> Option<bool> {
        let mut votes = [false; 2];
        let mut seen = FxHashSet::from_iter([value]);
        let mut copies = vec![value];
        while let Some(copy) = copies.pop().filter(|_| seen.len() < 64) {
            let told = copy.users().filter_map(|user| sign_of_use(user, copy));
            told.chain(self.signed.get(&copy).copied()).for_each(|signed| votes[usize::from(signed)] = true);
            let onward = copy.users().flat_map(|user| match user.opcode() {
                Some(Opcode::LLVMPHI | Opcode::LLVMSelect) => vec![user],
                Some(Opcode::LLVMStore) => {
                    user.operand(1).users().filter(|load| load.has(Opcode::LLVMLoad)).collect()
                }
                _ => Vec::new(),
            });
            copies.extend(onward.filter(|&next| next.int_bits() == value.int_bits() && seen.insert(next)));
        }
        (votes[0] != votes[1]).then_some(votes[1])
    }
}

fn sign_of_use(user: Node<'_>, value: Node<'_>) -> Option<bool> {
    let extension = |owner: Node, index| {
        owner.attribute(index, "signext").map(|_| true).or(owner.attribute(index, "zeroext").map(|_| false))
    };
    match user.opcode().filter(|_| !user.is_check_code())? {
        Opcode::LLVMSExt | Opcode::LLVMSIToFP => Some(true),
        Opcode::LLVMZExt | Opcode::LLVMUIToFP => Some(false),
        Opcode::LLVMICmp => user.comparison()?.signed,
        Opcode::LLVMRet => extension(Node::of(user.enclosing_function()), 0),
        Opcode::LLVMCall | Opcode::LLVMInvoke => {
            extension(user, 1 + user.arguments().iter().position(|&argument| argument == value)? as u32)
        }
        _ => None,
    }
}

/// The guard for `at`, if it is an explicit cast to a narrower integer type.
pub(super) fn explicit<'c>(at: Node<'c>, signs: &Signs<'c>) -> Option<Probe<'c>> {
    // Clang names the source's conversions so, but not the truncations that it adds for bit-fields or the ABI.
    if !at.has(Opcode::LLVMTrunc) || at.stem() != "conv" {
        return None;
    }
    let source = at.operand(0);
    // A source of unknown sign counts as signed, which fires only where both signs would.
    let left = Type::int(signs.of(source).unwrap_or(true), source.int_bits()?);
    let bits = at.int_bits().filter(|&bits| bits >= 8)?;
    let result =
        signs.by_uses(at).map_or(Type { class: Class::Either, bits }, |signed| Type::int(signed, bits));
    Some(Probe {
        result: Some(at),
        is_cast: true,
        ..Probe::new(Op { action: Action::Convert, left, right: left, result }, &[source], at)
    })
}

/// The guard for `at`, if it converts a 64-bit integer to a `double`. It is judged as a narrowing to the 53 bits of the
/// significand. A larger value that a `double` holds exactly counts as one that just fits.
pub(super) fn to_double<'c>(builder: &Builder<'c>, at: Node<'c>) -> Result<Option<Probe<'c>>> {
    const DIGITS: u8 = f64::MANTISSA_DIGITS as u8;
    let is_signed = at.has(Opcode::LLVMSIToFP);
    if !(is_signed || at.has(Opcode::LLVMUIToFP)) || at.float_bits() != Some(64) {
        return Ok(None);
    }
    let source = at.operand(0);
    if source.int_bits() != Some(64) || source.has(Opcode::LLVMSExt) || source.has(Opcode::LLVMZExt) {
        return Ok(None);
    }
    at.insert_before(builder);
    let (value, number) = (source.int(), |value| source.int().get_type().const_int(value, false));
    let negated = builder.build_int_neg(value, "")?;
    let below_zero = if is_signed { IntPredicate::SLT } else { IntPredicate::ULT };
    let is_negative = builder.build_int_compare(below_zero, value, number(0), "")?;
    let magnitude = builder.build_select(is_negative, negated, value, "")?.into_int_value();
    let excess = builder.build_right_shift(magnitude, number(DIGITS.into()), false, "")?;
    let lowest_bit = builder.build_and(value, negated, "")?;
    let is_exact = builder.build_int_compare(IntPredicate::ULT, excess, lowest_bit, "")?;
    let is_excused = builder.build_and(
        is_exact,
        builder.build_int_compare(IntPredicate::NE, excess, number(0), "")?,
        "",
    )?;
    let judged = builder.build_select(is_excused, number((1 << DIGITS) - 1), value, "")?;
    let (left, result) = (Type::int(is_signed, 64), Type::int(is_signed, DIGITS + u8::from(is_signed)));
    let op = Op { action: Action::Convert, left, right: left, result };
    Ok(Some(Probe {
        callee: Some("double".into()),
        is_cast: true,
        ..Probe::new(op, &[Node::of(judged)], at)
    }))
}
