//! The hooks that let a test go on when other arguments have given it other results than it expects.

use anyhow::Result;
use brink_protocol::calls::Hook;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::values::FunctionValue;

use super::call_hook;
use crate::instrument::sites::Sites;
use crate::ir::{self, Node, Opcode};

/// A failure is looked for this many blocks after a branch. GoogleTest has one for each call that may throw.
const MOST_BLOCKS: usize = 16;
/// Functions that report a failure, and that are not declared `noreturn`.
const FAILURES: [&str; 4] = ["_ck_assert_failed", "_fail", "g_assertion_message", "UnityFail"];
/// Functions that never return, and are no sign of a failure.
const JUMPS: [&str; 5] = ["longjmp", "__cxa_", "_Unwind_", "pthread_exit", "__ubsan_"];
/// Functions of cmocka, Unity, Catch2 and doctest that leave the test if an expectation has failed. Check's writes to a
/// file for each one that has held.
const CHECKS: [&str; 5] = [
    "_assert_",
    "UnityAssert",
    "_ZN5Catch16AssertionHandler8completeEv",
    "_ZNK7doctest6detail13ResultBuilder5reactEv",
    "_mark_point",
];

fn is_failure(call: Node<'_>) -> bool {
    /// GoogleTest's `TestPartResult::Type` for `EXPECT_…` and for `ASSERT_…`.
    const FAILING_TYPES: [Option<u128>; 2] = [Some(1), Some(2)];
    let Some(symbol) = call.callee_name() else { return false };
    match symbol {
        "exit" | "_exit" | "_Exit" => !call.operand(0).is_null(),
        _ if symbol.starts_with("_ZN7testing8internal12AssertHelperC") => {
            FAILING_TYPES.contains(&call.operand(1).constant())
        }
        _ if call.never_returns() => !JUMPS.iter().any(|jump| symbol.contains(jump)),
        _ => FAILURES.iter().any(|start| symbol.starts_with(start)),
    }
}

/// Whether `block` runs straight into a failure.
fn fails<'c>(block: BasicBlock<'c>) -> bool {
    let next = |&block: &BasicBlock<'c>| {
        let jump = ir::terminator(block);
        jump.successors().first().copied().filter(|_| jump.is_call() || jump.successors().len() == 1)
    };
    std::iter::successors(Some(block), next).take(MOST_BLOCKS).flat_map(ir::instructions_in).any(is_failure)
}

/// Hooks the conditional `jump`, if just one of its ways leads to a failure.
fn hook_branch<'c>(sites: &Sites<'_, 'c>, jump: Node<'c>) -> Result<()> {
    let ([if_true, if_false], builder) = ([0, 1].map(|way| fails(jump.successors()[way])), &sites.builder);
    if if_true != if_false {
        jump.insert_before(builder);
        let turn = |condition| if if_true { builder.build_not(condition, "") } else { Ok(condition) };
        let holds = call_hook(sites, Hook::Expect, 0, turn(jump.operand(0).int())?)?;
        jump.set_operand(0, Node::of(turn(holds)?));
    }
    Ok(())
}

/// Has the hook choose between `check`, which `call` calls, and a function that does nothing.
fn hook_check<'c>(sites: &Sites<'_, 'c>, call: Node<'c>, check: FunctionValue<'c>) -> Result<()> {
    let (module, builder, name) =
        (sites.module, &sites.builder, format!("unchecked.{}", Node::of(check).name()));
    let context = module.get_context();
    if module.get_function(&name).is_none() {
        let (idle, own) =
            (module.add_function(&name, check.get_type(), Some(Linkage::Internal)), context.create_builder());
        own.position_at_end(context.append_basic_block(idle, ""));
        own.build_return(None)?;
    }
    call.insert_before(builder);
    let is_due = call_hook(sites, Hook::Check, 0, context.bool_type().const_all_ones())?;
    let [due, idle] = [check, module.get_function(&name).unwrap_or(check)]
        .map(|it| it.as_global_value().as_pointer_value());
    call.replace_operand(Node::of(check), Node::of(builder.build_select(is_due, due, idle, "")?));
    Ok(())
}

pub(super) fn hook<'c>(sites: &Sites<'_, 'c>, function: FunctionValue<'c>) -> Result<()> {
    for at in ir::instructions(function) {
        let is_check =
            |callee: &FunctionValue| CHECKS.iter().any(|start| Node::of(*callee).name().starts_with(start));
        if at.has(Opcode::LLVMBr) && at.successors().len() == 2 {
            hook_branch(sites, at)?;
        } else if let Some(check) = at.callee().and_then(Node::function).filter(is_check)
            && check.get_type().get_return_type().is_none()
            && !at.never_returns()
        {
            hook_check(sites, at, check)?;
        }
    }
    Ok(())
}
