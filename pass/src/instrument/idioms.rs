//! Telling from an operation's neighbours that its wrap is meant, or does not matter.

use brink_protocol::follow::is_narrow_mask;
use brink_protocol::{Action, Class, Idiom, Type};
use inkwell::values::BasicValue;
use rustc_hash::FxHashSet;

use super::sites::Probe;
use crate::ir::Opcode::*;
use crate::ir::{self, Node, Opcode};

/// The most instructions that one question looks at.
const REACH: usize = 48;

const CONVERSIONS: &[Opcode] = &[LLVMZExt, LLVMSExt, LLVMTrunc];

pub(super) fn is_any(value: Node<'_>, opcodes: &[Opcode]) -> bool {
    value.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
}

/// The program's own instructions that use `value`, each with the value as it gets there through any of `through`.
fn uses<'c>(value: Node<'c>, through: &[Opcode]) -> Option<Vec<(Node<'c>, Node<'c>)>> {
    let (mut seen, mut open, mut ends) = (FxHashSet::default(), vec![value], Vec::new());
    while let Some(copy) = open.pop() {
        let is_own = |user: &Node| {
            !user.is_check_code() && !user.callee_name().is_some_and(|name| name.starts_with("brink."))
        };
        for user in copy.users().filter(is_own).filter(|&user| seen.insert(user)) {
            if is_any(user, through) { open.push(user) } else { ends.push((user, copy)) }
        }
        if seen.len() > REACH {
            return None;
        }
    }
    Some(ends)
}

pub(super) fn all_uses<'c>(
    value: Node<'c>,
    through: &[Opcode],
    test: impl Fn(Node<'c>, Node<'c>) -> bool,
) -> bool {
    uses(value, through)
        .is_some_and(|uses| !uses.is_empty() && uses.iter().all(|&(user, copy)| test(user, copy)))
}

pub(super) fn any_use<'c>(
    value: Node<'c>,
    through: &[Opcode],
    test: impl Fn(Node<'c>, Node<'c>) -> bool,
) -> bool {
    uses(value, through).is_some_and(|uses| uses.iter().any(|&(user, copy)| test(user, copy)))
}

pub(super) fn other_operand<'c>(user: Node<'c>, one: Node<'c>) -> Node<'c> {
    user.operand(usize::from(user.operand(0) == one))
}

fn unwidened(value: Node<'_>) -> Node<'_> {
    if is_any(value, &[LLVMZExt, LLVMSExt]) { unwidened(value.operand(0)) } else { value }
}

/// Whether two values are one, or are read from the same member of the same object.
fn is_same(a: Node<'_>, b: Node<'_>, depth: u32) -> bool {
    let (a, b) = (unwidened(a), unwidened(b));
    a == b
        || depth > 0
            && is_any(a, &[LLVMLoad, LLVMGetElementPtr])
            && a.opcode() == b.opcode()
            && a.operands().count() == b.operands().count()
            && a.operands().zip(b.operands()).all(|(a, b)| is_same(a, b, depth - 1))
}

/// Whether `value` is read anew from a variable that something else moves, as the clock is in `while (now < deadline)`.
fn may_have_changed(value: Node<'_>) -> bool {
    let load = unwidened(value);
    let is_volatile = || load.basic().as_instruction_value().is_some_and(|it| it.get_volatile() == Ok(true));
    let is_loop_condition = || {
        load.block().get_name().to_string_lossy().split('.').nth(1).is_some_and(|it| it.starts_with("cond"))
    };
    load.has(LLVMLoad) && (is_volatile() || is_loop_condition())
}

fn has_top_bit(value: Node<'_>) -> bool {
    value.constant().zip(value.int_bits()).is_some_and(|(raw, bits)| raw >> (bits - 1) == 1)
}

fn is_complement(value: Node<'_>) -> bool {
    value.has(LLVMXor) && has_top_bit(value.operand(1))
}

/// Whether `value` is an exclusive or that does more than flip a few known bits.
fn mixes(value: Node<'_>) -> bool {
    let is_flip = |operand: Node| {
        operand.constant().is_some_and(|raw| raw < 1 << 16 || raw & (raw.wrapping_add(1)) == 0)
    };
    value.has(LLVMXor) && !value.operands().any(is_flip)
}

/// Whether `mask` keeps the top bits of `bits` bits, as when rounding up to a multiple, and so hides no wrap.
fn is_wide_mask(mask: Node<'_>, bits: u8) -> bool {
    let mask = unwidened(mask);
    let is_negated = mask.has(LLVMSub) && mask.operand(0).is_null();
    mask.constant().map_or(is_complement(mask) || is_negated, |raw| {
        !is_narrow_mask(raw, bits) && raw.count_ones() < bits.into()
    })
}

/// Whether `value` is made by mixing bits: an exclusive or, or a rotation.
fn is_mixed(value: Node<'_>) -> bool {
    let is_shift = |part: Node| is_any(part, &[LLVMShl, LLVMLShr]);
    mixes(value)
        || value.has(LLVMOr) && value.operands().all(is_shift)
        || value.callee_name().is_some_and(|name| name.starts_with("llvm.fsh"))
}

/// Whether `value` passes `test`, or is a sum with such a term within `depth` additions.
fn sums_any<'c>(value: Node<'c>, depth: u32, test: &dyn Fn(Node<'c>) -> bool) -> bool {
    test(value)
        || depth > 0 && value.has(LLVMAdd) && value.operands().any(|term| sums_any(term, depth - 1, test))
}

fn is_hash(action: Action, [left, right]: [Node<'_>; 2], result: Node<'_>) -> bool {
    const SUMS: &[Opcode] = &[LLVMAdd, LLVMSub, LLVMPHI, LLVMZExt, LLVMTrunc];
    // The result comes round to its own operand, by way of a loop.
    let returns_to = |operand: Node<'_>| {
        operand.has(LLVMPHI)
            && any_use(result, &[LLVMAdd, LLVMSub, LLVMXor, LLVMZExt, LLVMTrunc], |user, _| user == operand)
    };
    let magnitude = |value: Node| Some(Type::int(true, value.int_bits()?).read(value.constant()?).magnitude);
    let is_multiplier = |value: Node| magnitude(value).is_some_and(|size| size > 16 && size % 2 == 1);
    let is_large = |value: Node| magnitude(value) > Some(1 << 20);
    let is_step = |value: Node| {
        value.has(LLVMMul) && value.operands().any(is_multiplier)
            || value.has(LLVMShl) && value.operand(1).is_constant()
    };
    let is_summed_step =
        |value: Node| is_step(value) || is_any(value, &[LLVMAdd, LLVMSub]) && value.operands().any(is_step);
    let is_generator_step =
        |value: Node| value.has(LLVMMul) && value.operands().any(|it| is_multiplier(it) && is_large(it));
    [left, right]
        .into_iter()
        .any(|operand| sums_any(operand, 4, &|term| is_mixed(term) || is_generator_step(term)))
        || any_use(result, SUMS, |user, _| mixes(user))
        || match action {
            Action::Mul => [(left, right), (right, left)]
                .into_iter()
                .any(|(factor, state)| is_multiplier(factor) && (returns_to(state) || is_large(factor))),
            Action::Shl => {
                right.is_constant()
                    && returns_to(left)
                    && any_use(result, &[], |user, _| {
                        is_any(user, &[LLVMAdd, LLVMSub]) && user.operands().any(|other| other == left)
                    })
            }
            _ => [left, right].into_iter().filter(|&operand| is_summed_step(operand)).any(|step| {
                // A plain shift and a sum read a number in a power of two.
                let mut parts = step.operands().flat_map(|part| {
                    [part].into_iter().chain(part.operands().filter(move |_| is_step(part)))
                });
                !step.has(LLVMShl) && parts.any(returns_to)
            }),
        }
}

fn keeps_low_bits(result: Node<'_>) -> bool {
    let bits = result.int_bits().unwrap_or(0);
    all_uses(result, &[LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMOr, LLVMXor, LLVMSelect], |user, copy| {
        match user.opcode() {
            Some(LLVMTrunc) => user.stem() == "conv" && user.int_bits() < Some(bits),
            Some(LLVMAnd) => !is_wide_mask(other_operand(user, copy), bits),
            Some(LLVMURem) => user.operand(1).constant().is_some_and(u128::is_power_of_two),
            _ => false,
        }
    })
}

/// Whether `result` goes back, through any of `through`, into the variable that `operand` was read from.
fn updates(operand: Node<'_>, result: Node<'_>, through: &[Opcode]) -> bool {
    let through = [through, CONVERSIONS, &[LLVMPHI]].concat();
    let variable = unwidened(operand);
    let is_stored_back =
        |user: Node, _| user.has(LLVMStore) && is_same(user.operand(1), variable.operand(0), 4);
    // A local variable is updated by way of the phi at the head of its loop.
    let (mut seen, mut open) = (FxHashSet::default(), vec![result]);
    while let Some(value) = open.pop().filter(|_| seen.len() < REACH) {
        open.extend(value.users().filter(|&user| is_any(user, &through) && seen.insert(user)));
    }
    seen.contains(&variable) || variable.has(LLVMLoad) && any_use(result, &through, is_stored_back)
}

/// Whether the top bits of `register` are read, as a bit reader does before it shifts them out.
fn drops_what_was_read(register: Node<'_>) -> bool {
    let half = u128::from(register.int_bits().unwrap_or(0) / 2);
    let reads_top = |user: Node, copy| {
        user.has(LLVMLShr)
            && user.operand(0) == copy
            && user.operand(1).constant().is_none_or(|back| back >= half)
    };
    !register.is_constant() && any_use(register, &[], reads_top)
}

/// Whether `value` is `source` shifted right, or has such a part among those that it masks and joins.
fn has_top_of(value: Node<'_>, source: Node<'_>, depth: u32) -> bool {
    let unmasked =
        |it: Node<'_>| is_same(it, source, 4) || it.has(LLVMAnd) && is_same(it.operand(0), source, 4);
    value.has(LLVMLShr) && unmasked(value.operand(0))
        || depth > 0
            && is_any(value, &[LLVMOr, LLVMAnd])
            && value.operands().any(|it| has_top_of(it, source, depth - 1))
}

/// Whether the bits that the shift of `left` loses come back at the other end, as in a rotation or a swap of bytes.
fn is_rotation(left: Node<'_>, result: Node<'_>, depth: u32) -> bool {
    all_uses(result, &[], |user, copy| {
        is_any(user, &[LLVMOr, LLVMXor, LLVMAdd]) && has_top_of(other_operand(user, copy), left, 4)
            || depth > 0 && is_any(user, &[LLVMOr, LLVMAnd]) && is_rotation(left, user, depth - 1)
    })
}

fn tests_sign<'c>(user: Node<'c>, copy: Node<'c>) -> bool {
    user.has(LLVMICmp)
        && user.comparison().is_some_and(|comparison| comparison.signed == Some(true))
        && other_operand(user, copy).is_null()
}

fn of_shift(left: Node<'_>, result: Node<'_>) -> Option<Idiom> {
    let is_byte = unwidened(left).int_bits() <= Some(16) || left.has(LLVMAnd);
    let packs = |user: Node, copy| match user.opcode() {
        Some(LLVMOr | LLVMXor) => true,
        Some(LLVMAnd) => !is_wide_mask(other_operand(user, copy), result.int_bits().unwrap_or(128)),
        // A shift back by less than the shift out scales the value, and picks no field.
        Some(LLVMLShr | LLVMAShr) => match [result, user].map(|shift| shift.operand(1).constant()) {
            [Some(out), Some(back)] => back >= out,
            [None, Some(back)] => back >= u128::from(result.int_bits().unwrap_or(128) / 2),
            _ => true,
        },
        _ => is_byte && user.has(LLVMAdd),
    };
    if !has_top_bit(left) && all_uses(result, CONVERSIONS, packs) {
        return Some(Idiom::BitField);
    }
    let is_ones = has_top_bit(left) || is_complement(left);
    (is_ones
        || left.is_constant()
            && any_use(result, &[], |user, _| user.has(LLVMSub) && user.operand(1).constant() == Some(1)))
    .then_some(Idiom::Mask)
}

/// Whether `guard` is on a constant shift into the sign bit that is then widened, as in `sum64 + (1 << 31)`.
fn spreads_sign_bit(guard: &Probe<'_>) -> bool {
    let ty = guard.op.left;
    let [value, amount] = [0, 1].map(|side| guard.operands[side].constant().unwrap_or(0));
    let result = value.checked_shl(amount as u32).unwrap_or(0) & ty.mask();
    let fills_sign = guard.op.action == Action::Shl && !ty.read(value).negative && ty.read(result).negative;
    let is_widened = |operand: Node| {
        let wide = operand.int_bits().filter(|&bits| bits > ty.bits).map(|bits| Type::int(true, bits));
        wide.zip(operand.constant()).is_some_and(|(wide, raw)| wide.read(raw) == ty.read(result))
    };
    let onward = |at: &Node<'_>| at.next().is_some() || at.successors().len() == 1;
    let rest = std::iter::successors(Some(guard.before), |at| {
        onward(at).then(|| at.next().unwrap_or_else(|| ir::start_of(at.successors()[0])))
    });
    fills_sign && rest.take(REACH).any(|at| at.operands().any(is_widened))
}

/// The idiom that the integer operation of `guard` is part of.
pub(super) fn of(guard: &Probe<'_>) -> Option<Idiom> {
    const WIDENING: &[Opcode] = &[LLVMZExt, LLVMSExt];
    // The compiler has worked the result out, and left no instruction for it.
    if guard.result.is_none()
        && guard.operands.len() == 2
        && guard.operands.iter().all(|operand| operand.is_constant())
    {
        return Some(Idiom::Constant)
            .filter(|_| !matches!(guard.op.action, Action::Div | Action::Rem) && !spreads_sign_bit(guard));
    }
    let (action, is_unsigned, result) =
        (guard.op.action, guard.op.result.class != Class::Signed, guard.result?);
    let &[left, right] = &guard.operands[..] else {
        let narrows = action == Action::Convert && guard.op.result.bits < guard.op.left.bits;
        return narrows.then(|| super::narrowings::idiom(guard.operands[0], result)).flatten();
    };
    if !matches!(action, Action::Add | Action::Sub | Action::Mul | Action::Shl) {
        return None;
    }
    let (narrowed, result) = (result, if guard.op.is_narrowed() { result.operand(0) } else { result });
    let is_operand = |value: Node| {
        [left, right].iter().any(|&operand| !operand.is_constant() && is_same(value, operand, 4))
    };
    let tests_wrap = |user: Node, copy| match user.opcode() {
        Some(LLVMICmp) if other_operand(user, copy).is_null() => {
            is_unsigned
                && action == Action::Add
                && right.constant() == Some(1)
                && user.location().line == guard.location.line
        }
        Some(LLVMICmp) => {
            let other = other_operand(user, copy);
            action != Action::Mul
                && is_operand(other)
                && ([left, right].contains(&other) || !may_have_changed(other))
        }
        Some(LLVMUDiv | LLVMSDiv) => {
            action == Action::Mul
                && user.operand(0) == copy
                && any_use(user, WIDENING, |test, quotient| {
                    test.has(LLVMICmp) && is_operand(other_operand(test, quotient))
                })
        }
        _ => false,
    };
    let lowers = action == Action::Sub || action == Action::Add && has_top_bit(right);
    let is_step_down = lowers && right.constant().is_some_and(|raw| raw == 1 || raw == guard.op.right.mask());
    let tests_old_value = |user: Node, _| {
        user.has(LLVMICmp) && user.operand(1).is_null() && user.location().line == guard.location.line
    };
    // `length - 8 < needed` has the same shape, and is a bug. A range starts at 1 or at a character, or has its start
    // taken from its end too.
    let start = right.constant().map(|raw| Type::int(true, guard.op.right.bits).read(raw).magnitude);
    let is_range_test = |user: Node, copy| {
        let Some(comparison) =
            user.comparison().filter(|it| it.action != Action::Equal && user.operand(0) == copy)
        else {
            return false;
        };
        let end = unwidened(other_operand(user, copy));
        (comparison.signed == Some(false) || copy.has(LLVMZExt))
            && (start == Some(1)
                || start >= Some(b' '.into()) && end.is_constant()
                || end.has(LLVMSub) && is_same(end.operand(1), right, 4))
    };

    let found = [
        (is_step_down && any_use(unwidened(left), WIDENING, tests_old_value)).then_some(Idiom::Countdown),
        (is_unsigned && any_use(narrowed, WIDENING, tests_wrap)).then_some(Idiom::WrapTest),
        (lowers && is_unsigned && any_use(narrowed, WIDENING, is_range_test)).then_some(Idiom::RangeTest),
        (is_step_down && left.has(LLVMShl) && left.operand(0).is_constant()).then_some(Idiom::Mask),
        (action == Action::Shl && is_unsigned && is_rotation(left, result, 8)).then_some(Idiom::Rotation),
        is_hash(action, [left, right], narrowed).then_some(Idiom::Hash),
        (action == Action::Shl
            && (updates(left, narrowed, &[LLVMOr, LLVMAdd, LLVMAnd]) || drops_what_was_read(left)))
        .then_some(Idiom::ShiftRegister),
        (action == Action::Shl).then(|| of_shift(left, result)).flatten(),
        keeps_low_bits(result).then_some(Idiom::LowBits),
        (is_unsigned
            && (action == Action::Sub && left.is_null()
                || action == Action::Add && (is_complement(left) || has_top_bit(right))))
        .then_some(Idiom::Negation),
        (is_unsigned && action == Action::Sub && all_uses(narrowed, CONVERSIONS, tests_sign))
            .then_some(Idiom::Serial),
        (is_unsigned && action == Action::Add && right.constant() == Some(1)).then_some(Idiom::Counter),
        (is_unsigned
            && action == Action::Add
            && [left, right].into_iter().any(|sum| updates(sum, narrowed, &[LLVMAdd])))
        .then_some(Idiom::Accumulator),
    ];
    found.into_iter().flatten().next()
}
