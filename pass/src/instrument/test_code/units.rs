//! The hooks at the start and the end of each function that may be a test. They let a run skip the other tests.

use anyhow::{Context, Result};
use brink_protocol::calls::Hook;
use inkwell::AddressSpace;
use inkwell::intrinsics::Intrinsic;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue};
use rustc_hash::FxHashSet;

use super::{call_hook, file_name, id_of};
use crate::instrument::sites::{Sites, names_of};
use crate::ir::{self, Node, Opcode};
use crate::lower::{add_attribute, bits_of};

/// A function whose name has one of these, and no "test", serves other tests.
const FIXTURE_WORDS: [&str; 6] = ["setup", "set_up", "teardown", "tear_down", "init", "fixture"];

fn may_be_test(function: FunctionValue<'_>) -> bool {
    let node = Node::of(function);
    let whole = names_of(node.name()).name;
    let mut parts = whole.rsplit("::");
    let (name, class) = (parts.next().unwrap_or_default(), parts.next());
    let words = name.to_lowercase();
    let is_fixture =
        FIXTURE_WORDS.iter().any(|word| words.contains(word)) && (class.is_some() || !words.contains("test"));
    let is_special =
        name == "main" || Some(name) == class || name.starts_with(['~', '{']) || name.starts_with("operator");
    // A function that the test itself calls with a pointer works on that test's objects.
    let is_helper = node.users().all(|user| user.callee() == Some(node))
        && node.users().next().is_some()
        && function.get_param_iter().any(|parameter| parameter.is_pointer_value());
    let has_status =
        function.get_type().get_return_type().is_none_or(|ty| ty.is_int_type() || ty.is_pointer_type());
    let needs_its_frame =
        ["alwaysinline", "naked", "noreturn"].iter().any(|it| node.function_attribute(it).is_some())
            || node.attribute(1, "sret").is_some()
            || ir::instructions(function).iter().any(|at| at.is_must_tail_call());
    has_status && !is_fixture && !is_special && !is_helper && !needs_its_frame
}

/// Those of `functions` that may be tests, and that are or lead to one of the `callers` of the library.
pub(super) fn among<'c>(
    test_code: &FxHashSet<FunctionValue<'c>>,
    callers: &FxHashSet<FunctionValue<'c>>,
    functions: &[FunctionValue<'c>],
) -> impl Iterator<Item = FunctionValue<'c>> {
    let (mut leading, mut open) = (callers.clone(), Vec::from_iter(callers.iter().copied()));
    while let Some(callee) = open.pop().map(Node::of) {
        let callers =
            callee.users().filter(|user| user.callee() == Some(callee)).map(Node::enclosing_function);
        open.extend(callers.filter(|caller| test_code.contains(caller) && leading.insert(*caller)));
    }
    functions.iter().copied().filter(move |function| leading.contains(function) && may_be_test(*function))
}

/// What a test returns when it has passed: `true`, 0 or a null pointer.
fn success(ty: BasicTypeEnum<'_>) -> BasicValueEnum<'_> {
    match ty {
        BasicTypeEnum::IntType(ty) if ty.get_bit_width() == 1 => ty.const_all_ones().into(),
        _ => ty.const_zero(),
    }
}

pub(super) fn hook<'c>(sites: &mut Sites<'_, 'c>, function: FunctionValue<'c>) -> Result<()> {
    let (module, builder, symbol) = (sites.module, &sites.builder, Node::of(function).name());
    let (context, id) = (module.get_context(), id_of(&[&file_name(function), symbol]));
    let (body, instructions) =
        (function.get_first_basic_block().context("a test has no body")?, ir::instructions(function));
    let (entry, skipped) = (context.prepend_basic_block(body, ""), context.append_basic_block(function, ""));
    add_attribute(function, "noinline", 0);

    builder.unset_current_debug_location();
    builder.position_at_end(entry);
    let is_fixed_variable = |at: &Node| at.has(Opcode::LLVMAlloca) && at.operand(0).is_constant();
    Vec::from_iter(ir::instructions_in(body).filter(is_fixed_variable))
        .into_iter()
        .for_each(|it| it.move_to(builder));
    let pointer = context.ptr_type(AddressSpace::default()).into();
    let intrinsic =
        Intrinsic::find("llvm.addressofreturnaddress").and_then(|it| it.get_declaration(module, &[pointer]));
    let frame = builder.build_call(intrinsic.context("LLVM lacks an intrinsic")?, &[], "")?;
    let frame = bits_of(builder, module, Node::of(frame).basic())?;
    let answer = call_hook(sites, Hook::Enter, id, frame)?;
    let runs =
        builder.build_int_compare(inkwell::IntPredicate::NE, answer, answer.get_type().const_zero(), "")?;
    builder.build_conditional_branch(runs, body, skipped)?;

    builder.position_at_end(skipped);
    let result = function.get_type().get_return_type().map(success);
    builder.build_return(result.as_ref().map(|result| result as &dyn BasicValue))?;
    for end in instructions.into_iter().filter(|at| at.has(Opcode::LLVMRet)) {
        end.insert_before(builder);
        call_hook(sites, Hook::Leave, id, frame)?;
    }
    sites.table.test_code.tests.push((id, names_of(symbol).name));
    Ok(())
}
