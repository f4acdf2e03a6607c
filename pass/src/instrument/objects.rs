//! Accesses to objects whose sizes are in sight: variables, and blocks that the function has allocated itself. Clang checks
//! only those indices whose types tell an array's length.

use anyhow::Result;
use brink_protocol::{Action, Op, Type};
use inkwell::builder::Builder;
use inkwell::values::IntValue;

use super::sites::Probe;
use super::{libc, sizes};
use crate::ir::{Node, Opcode};

/// Library functions that touch all the bytes that their third argument counts, behind these arguments.
const SPANS: &[(&[&str], &[usize])] = &[
    (&["memcpy", "memmove", "mempcpy"], &[0, 1]),
    (&["memset", "strncpy", "stpncpy"], &[0]),
    (&["write", "pwrite", "send"], &[1]),
];

/// The pointer that the load or store `at` goes through, and how many bytes it touches.
pub(super) fn accessed_by(at: Node<'_>) -> Option<(Node<'_>, u64)> {
    match at.opcode()? {
        Opcode::LLVMLoad => Some((at.operand(0), at.store_size(at))),
        Opcode::LLVMStore => Some((at.operand(1), at.operand(0).store_size(at))),
        _ => None,
    }
}

/// Each pointer behind which the call `at` is sure to touch some bytes, with their number.
pub(super) fn spanned_by(at: Node<'_>) -> Vec<[Node<'_>; 2]> {
    let listed = libc::usual_name(at).and_then(|name| SPANS.iter().find(|(names, _)| names.contains(&name)));
    let span = |&index: &usize| Some([*at.arguments().get(index)?, *at.arguments().get(2)?]);
    let spans = listed.into_iter().flat_map(|(_, positions)| positions.iter().filter_map(span));
    spans.filter(|[start, len]| start.is_pointer() && len.int_bits() == Some(64)).collect()
}

/// The pointer that constant steps lead from to `pointer`, and their sum. No step that `stops` accepts is taken.
fn without_constant_steps<'c>(mut pointer: Node<'c>, stops: impl Fn(Node<'c>) -> bool) -> (Node<'c>, u64) {
    let mut sum = 0u64;
    while pointer.has(Opcode::LLVMGetElementPtr) && !stops(pointer) {
        let Some(offset) = pointer.constant_offset() else { break };
        (pointer, sum) = (pointer.operand(0), sum.saturating_add(offset));
    }
    (pointer, sum)
}

/// The numbers whose product is the size of the object that starts at `pointer`, as `user` sees it.
fn factors<'c>(pointer: Node<'c>, user: Node<'c>) -> Option<(u64, Vec<Node<'c>>)> {
    match pointer.opcode() {
        Some(Opcode::LLVMAlloca) => Some((pointer.object_size(user)?, vec![pointer.operand(0)])),
        None if pointer.is_defined_for_good() => Some((pointer.object_size(user)?, Vec::new())),
        _ => Some((1, sizes::allocated_by(pointer))).filter(|(_, sizes)| !sizes.is_empty()),
    }
    .filter(|(unit, counts)| *unit > 0 && counts.iter().all(|count| count.int_bits().is_some()))
}

fn product<'c>(
    builder: &Builder<'c>,
    word: IntValue<'c>,
    (unit, counts): (u64, Vec<Node<'c>>),
) -> Result<IntValue<'c>> {
    counts.into_iter().try_fold(word.get_type().const_int(unit, false), |size, count| {
        let count = builder.build_int_cast_sign_flag(count.int(), word.get_type(), false, "")?;
        Ok(builder.build_int_mul(size, count, "")?)
    })
}

fn op(action: Action) -> Op {
    Op { right: Type::int(false, 64), ..Op::uniform(action, Type::int(true, 64)) }
}

/// The guard for the index through which `at` reads or writes, unless clang `has_checked` its place.
pub(super) fn index_guard<'c>(
    builder: &Builder<'c>,
    at: Node<'c>,
    has_checked: impl Fn((u32, u32)) -> bool,
) -> Result<Option<Probe<'c>>> {
    let Some((pointer, len)) = accessed_by(at) else { return Ok(None) };
    let is_element =
        |step: Node| step.has(Opcode::LLVMGetElementPtr) && matches!(step.stem(), "arrayidx" | "add.ptr");
    let (element, member) = without_constant_steps(pointer, is_element);
    let indices =
        if is_element(element) && !has_checked(element.position()) { element.indices() } else { Vec::new() };
    let Some((&(index, stride @ 1.., _), outer)) = indices.split_last() else { return Ok(None) };
    let (start, offset) = without_constant_steps(element.operand(0), |_| false);
    let is_plain = index.int_bits() == Some(64)
        && indices.len() + 1 == element.operands().count()
        && outer.iter().all(|(index, ..)| index.is_null());
    // A constant index into a block of varying size would have a guard in each line that fills in a structure.
    let is_worth = |(_, counts): &(u64, Vec<Node>)| {
        !index.is_constant() || counts.iter().all(|count| count.is_constant())
    };
    let Some(factors) = factors(start, at).filter(|factors| is_plain && is_worth(factors)) else {
        return Ok(None);
    };

    at.insert_before(builder);
    let number = |value: u64| index.int().get_type().const_int(value, false);
    // An element counts if the part of it that is accessed lies inside. `p[-1].member` may, if `p` is past the start.
    let offset = offset.saturating_add(member);
    let size = product(builder, index.int(), factors)?;
    let size =
        builder.build_int_add(size, number(stride.wrapping_sub(offset % stride).wrapping_sub(len)), "")?;
    let operands = [
        if offset < stride {
            index.int()
        } else {
            builder.build_int_add(index.int(), number(offset / stride), "")?
        },
        builder.build_int_unsigned_div(size, number(stride), "")?,
    ];
    Ok(Some(Probe { before: at, ..Probe::new(op(Action::Index), &operands.map(Node::of), element) }))
}

/// The guards for the lengths that the call `at` copies or fills.
pub(super) fn span_guards<'c>(builder: &Builder<'c>, at: Node<'c>) -> Result<Vec<Probe<'c>>> {
    let mut guards = Vec::new();
    for [pointer, len] in spanned_by(at) {
        let (start, offset) = without_constant_steps(pointer, |_| false);
        // A block that is filled to the size that it was given needs no guard.
        let is_worth = |(_, counts): &(u64, Vec<Node>)| {
            counts[..] != [len] && (!len.is_constant() || counts.iter().all(|count| count.is_constant()))
                || offset > 0 && !len.is_constant()
        };
        let Some(factors) = factors(start, at).filter(is_worth) else { continue };
        at.insert_before(builder);
        let size = product(builder, len.int(), factors)?;
        let room = builder.build_int_sub(size, len.int().get_type().const_int(offset, false), "")?;
        let callee = libc::usual_name(at).map(String::from);
        guards.push(Probe { callee, ..Probe::new(op(Action::Span), &[len, Node::of(room)], at) });
    }
    Ok(guards)
}
