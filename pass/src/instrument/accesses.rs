//! The allocations and accesses at which a wrong value may show as an overrun. Only the twin keeps these marks.

use anyhow::Result;
use brink_protocol::{Action, Op, Type};

use super::branches::may_have_label;
use super::sites::{Probe, Sites};
use super::{libc, objects, sizes};
use crate::ir::{self, Node, Opcode};

fn is_step(pointer: &Node<'_>) -> bool {
    pointer.has(Opcode::LLVMGetElementPtr)
}

/// `pointer`, and each pointer that it is computed from by an offset. Unreachable code may have a circle of them.
fn steps(pointer: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(pointer), |at| is_step(at).then(|| at.operand(0))).take(16)
}

/// The earliest pointer into the same object that `pointer` is known to come from.
fn base_of(pointer: Node<'_>) -> Node<'_> {
    let base = steps(pointer).last().unwrap_or(pointer);
    let is_start = |value: &Node| steps(*value).last() != Some(base);
    let starts = Vec::from_iter(base.operands().filter(|_| base.has(Opcode::LLVMPHI)).filter(is_start));
    // A pointer that a loop advances has one start, which comes before the loop on every path.
    match starts[..] {
        [start] if base.operands().count() > 1 => steps(start).last().unwrap_or(start),
        _ => base,
    }
}

/// Whether `pointer` may run through its object, or lies in a block of varying size that has just been allocated.
fn may_overrun(pointer: Node<'_>, base: Node<'_>) -> bool {
    let varies = |step: Node| is_step(&step) && !step.operands().skip(1).all(Node::is_constant);
    let advances = |user: Node| is_step(&user) && matches!(user.stem(), "incdec.ptr" | "add.ptr");
    let root = steps(pointer).last().unwrap_or(pointer);
    steps(pointer).any(varies)
        || root != base
        || root.has(Opcode::LLVMLoad) && root.users().any(advances)
        || sizes::allocated_by(base).iter().any(|size| !size.is_constant())
}

/// The instruction before which the result of `call` is first known, if there is one such.
fn after(call: Node<'_>) -> Option<Node<'_>> {
    match call.opcode()? {
        Opcode::LLVMInvoke => {
            Some(call.successors()[0]).filter(|&next| ir::jumps_to(next).len() == 1).map(ir::start_of)
        }
        _ => call.next().filter(|_| !call.is_must_tail_call()),
    }
}

fn add<'c>(
    sites: &mut Sites<'_, 'c>,
    action: Action,
    operands: &[Node<'c>],
    at: Node<'c>,
    before: Node<'c>,
) -> Result<()> {
    let (op, callee) = (Op::uniform(action, Type::int(false, 64)), libc::usual_name(at).map(String::from));
    sites.add(Probe { callee, before, ..Probe::new(op, operands, at) })
}

fn add_access<'c>(
    sites: &mut Sites<'_, 'c>,
    [start, len]: [Node<'c>; 2],
    at: Node<'c>,
    before: Node<'c>,
) -> Result<()> {
    let base = base_of(start);
    let is_variable = base.has(Opcode::LLVMAlloca) || base.is_constant();
    let is_wanted =
        !is_variable && start.is_plain_pointer() && (!len.is_constant() || may_overrun(start, base));
    if is_wanted { add(sites, Action::Access, &[len, start, base], at, before) } else { Ok(()) }
}

/// Marks `at`, if it allocates a block or may overrun one.
pub(super) fn mark<'c>(sites: &mut Sites<'_, 'c>, at: Node<'c>) -> Result<()> {
    let word = sites.module.get_context().i64_type();
    if let Some((start, len)) = objects::accessed_by(at) {
        return add_access(sites, [start, Node::of(word.const_int(len, false))], at, at);
    }
    objects::spanned_by(at).into_iter().try_for_each(|span| add_access(sites, span, at, at))?;
    let Some(next) = at.is_call().then(|| after(at)).flatten() else { return Ok(()) };
    let (is_size, builder) = (|value: Node| value.int_bits() == Some(64), &sites.builder);
    match (libc::usual_name(at).unwrap_or_default(), &at.arguments()[..]) {
        // These fill only as much as there is to read.
        ("fread", &[start, size, _, _]) if is_size(at) && is_size(size) => {
            next.insert_before(builder);
            let len = Node::of(builder.build_int_mul(at.int(), size.int(), "")?);
            add_access(sites, [start, len], at, next)
        }
        ("read" | "pread" | "recv" | "recvfrom", &[_, start, ..]) if is_size(at) => {
            next.insert_before(builder);
            let has_read =
                builder.build_int_compare(inkwell::IntPredicate::SGT, at.int(), word.const_zero(), "")?;
            let len = Node::of(builder.build_select(has_read, at.int(), word.const_zero(), "")?);
            add_access(sites, [start, len], at, next)
        }
        _ => {
            let sizes = sizes::allocated_by(at)
                .into_iter()
                .filter(|&size| is_size(size) && may_have_label(sites, &[size]));
            // The product tells one size of each block, with the labels of all.
            next.insert_before(builder);
            let size = sizes
                .map(|size| Ok(size.int()))
                .reduce(|a, b| builder.build_int_mul(a?, b?, ""))
                .transpose()?;
            size.filter(|_| at.is_plain_pointer())
                .map_or(Ok(()), |size| add(sites, Action::Allocation, &[Node::of(size), at], at, next))
        }
    }
}
