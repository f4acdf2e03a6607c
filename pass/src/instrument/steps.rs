//! The steps that a wrong value takes, at which the twin chooses a result's label. Only the twin keeps these marks.
//!
//! ```text
//! %sum = add i32 %a, %b    =>    %sum = add i32 %a, %b
//!                                %same = call i32 @brink.step.0(i32 SITE, i32 %a, i32 %b, i32 %sum)
//! ```

use anyhow::Result;
use brink_protocol::follow::Step;
use brink_protocol::{Action, Class, Op, Type};
use inkwell::values::BasicMetadataValueEnum;

use super::branches::may_have_label;
use super::casts::Signs;
use super::sites::{Sites, declare_marker};
use crate::ir::Node;
use crate::ir::Opcode::*;

/// The start of a step marker's name. Its index among [`Marked::steps`](super::Marked::steps) follows.
pub(crate) const STEP_MARKER: &str = "brink.step.";

/// Marks `values`, which are two operands and a result, as a step. The marker goes before `before`.
pub(super) fn add<'c>(
    sites: &mut Sites<'_, 'c>,
    op: Op,
    guard: Option<u32>,
    values: [Node<'c>; 3],
    before: Node<'c>,
) -> Result<()> {
    add_with(sites, Step { op, flags: 0 }, guard, values, before)
}

fn add_with<'c>(
    sites: &mut Sites<'_, 'c>,
    mut step: Step,
    guard: Option<u32>,
    values: [Node<'c>; 3],
    before: Node<'c>,
) -> Result<()> {
    step.flags |= if values[1].is_constant() { Step::BY_CONSTANT } else { 0 };
    if let Some(site) = guard {
        sites.table.sites[site as usize].has_step = true;
        sites.guarded.insert(values[2]);
    }
    let index = sites.steps.iter().position(|&known| known == step).unwrap_or(sites.steps.len());
    sites.steps.extend((index == sites.steps.len()).then_some(step));
    let site = sites.number(guard.unwrap_or(Step::UNGUARDED)).into();
    let arguments: Vec<BasicMetadataValueEnum> =
        [site].into_iter().chain(values.map(|value| value.basic().into())).collect();
    let marker =
        declare_marker(sites.module, &format!("{STEP_MARKER}{index}"), &arguments, Some(values[2]), false);
    before.insert_before(&sites.builder);
    sites.builder.build_call(marker, &arguments, "")?;
    Ok(())
}

/// Marks the integer `result` of `op` on `operands` as a step, with the site of its guard if it has one.
pub(super) fn add_checked<'c>(
    sites: &mut Sites<'_, 'c>,
    op: Op,
    guard: Option<u32>,
    operands: &[Node<'c>],
    result: Node<'c>,
    signs: &Signs<'c>,
) -> Result<()> {
    let Some(after) = result.opcode().filter(|&opcode| opcode != LLVMPHI).and_then(|_| result.next()) else {
        return Ok(());
    };
    let values = [operands[0], operands[operands.len() - 1], result];
    let fits = values
        .iter()
        .zip([op.left, op.right, op.result])
        .all(|(value, ty)| value.int_bits() == Some(ty.bits));
    if !fits || guard.is_none() && op.is_narrowed() {
        return Ok(());
    }
    if !op.is_narrowed() {
        sites.stepped.insert(result);
    }
    let is_unsigned_arithmetic =
        !op.left.is_signed() && matches!(op.action, Action::Add | Action::Sub | Action::Mul);
    let signed = (0..2).filter(|&side| {
        guard.is_some() && is_unsigned_arithmetic && signs.was_signed(values[side], result.position().0)
    });
    add_with(sites, Step { op, flags: signed.map(|side| Step::WAS_SIGNED[side]).sum() }, guard, values, after)
}

/// Marks the operations on integers among `body` that are no step yet.
pub(super) fn mark<'c>(sites: &mut Sites<'_, 'c>, body: &[Node<'c>]) -> Result<()> {
    for &at in body.iter().filter(|at| !at.is_check_code()) {
        let (action, class) = match at.opcode() {
            Some(LLVMAdd) => (Action::Add, Class::Either),
            Some(LLVMSub) => (Action::Sub, Class::Either),
            Some(LLVMMul) => (Action::Mul, Class::Either),
            Some(LLVMShl) => (Action::Shl, Class::Either),
            Some(LLVMAnd) => (Action::And, Class::Either),
            Some(LLVMTrunc) => (Action::Convert, Class::Either),
            Some(LLVMXor) if !at.operands().any(Node::is_constant) => (Action::Xor, Class::Either),
            Some(LLVMUDiv) => (Action::Div, Class::Unsigned),
            Some(LLVMURem) => (Action::Rem, Class::Unsigned),
            Some(LLVMLShr) => (Action::Shr, Class::Unsigned),
            Some(LLVMSDiv) => (Action::Div, Class::Signed),
            Some(LLVMSRem) => (Action::Rem, Class::Signed),
            Some(LLVMAShr) => (Action::Shr, Class::Signed),
            Some(LLVMSIToFP) => (Action::Convert, Class::Signed),
            _ => continue,
        };
        let values = [at.operand(0), at.operand(usize::from(action != Action::Convert)), at];
        let types = values.map(|value| {
            let integer = value.int_bits().filter(|&bits| bits >= 8).map(|bits| Type { class, bits });
            integer.or(value.float_bits().map(Type::float))
        });
        if let ([Some(left), Some(right), Some(result)], Some(after)) = (types, at.next())
            && !sites.stepped.contains(&at)
            && may_have_label(sites, &values[..2])
        {
            add(sites, Op { action, left, right, result }, None, values, after)?;
        }
    }
    Ok(())
}
