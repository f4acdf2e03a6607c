//! The twin: stock DFSan carries the labels, and each marker hands its operands' labels to the runtime.

use std::num::NonZeroU32;

use anyhow::Result;
use brink_protocol::{Action, symbols};
use inkwell::IntPredicate;
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue, PointerValue};

use super::descriptor::{Descriptor, bits_of, store_operands};
use super::{Machine, add_attribute, constructors, define, models};
use crate::instrument::{EDGE_MARKER, ENTRY_MARKER, LOOP_MARKER, Marked, RESULT_MARKER};
use crate::ir::{self, Node, Opcode};

/// DFSan adds this to each function's name, so that plain code cannot be linked by mistake.
const SUFFIX: &str = ".dfsan";

/// Nearly all of a twin's time goes to its markers. `default<O1>` takes five times as long, and gains nothing.
const OPTIMISATION: &str = "always-inline,cgscc(inline,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>)),globaldce";

/// Turns `module` into the twin. `modelled` names the library functions that the twin's runtime stands in for.
pub(crate) fn lower(
    module: &Module<'_>,
    marked: &Marked,
    machine: &Machine,
    modelled: &[&str],
    optimised: bool,
) -> Result<()> {
    module.strip_debug_info();
    models::redirect(module, modelled);
    models::stub_sanitizers(module)?;
    let builder = module.get_context().create_builder();
    let byte = module.get_context().i8_type();
    let following = module.add_global(byte, None, symbols::FOLLOWING).as_pointer_value();
    for function in ir::definitions(module) {
        prepare(module, &builder, function, following)?;
    }

    // DFSan would rename the symbols in `.symver` lines.
    let assembly = ir::take_assembly(module);
    machine.run(module, "dfsan")?;
    ir::append_assembly(module, &assembly);
    // Only the label of that byte is wanted, which DFSan has now added a load for.
    for load in Node::of(following).users().filter(|user| user.has(Opcode::LLVMLoad)).collect::<Vec<_>>() {
        load.replace_uses(Node::of(byte.const_zero()));
        load.erase();
    }

    for call in ir::definitions(module).into_iter().flat_map(ir::instructions).filter(|at| at.is_real_call())
    {
        // Even a pure function reads and writes labels.
        call.forget_memory_effects();
        preset_result_label(module, &builder, call)?;
    }
    let descriptor = Descriptor::add(module, &marked.table, symbols::REGISTER_TWIN)?;
    for shape in &marked.shapes {
        let Some(marker) = module.get_function(&format!("{}{SUFFIX}", shape.name)) else { continue };
        add_attribute(marker, "noinline", 0);
        let (builder, parameters) = (define(marker), marker.get_params());
        let operands = store_operands(&builder, module, &parameters[2..])?;
        if shape.op.is_sink() {
            let [wanted, idle] = [(); 2].map(|()| module.get_context().append_basic_block(marker, ""));
            let flag = builder.build_load(byte, following, "")?.into_int_value();
            let is_on = builder.build_int_compare(IntPredicate::NE, flag, byte.const_zero(), "")?;
            builder.build_conditional_branch(is_on, wanted, idle)?;
            builder.position_at_end(idle);
            builder.build_return(None)?;
            builder.position_at_end(wanted);
        }
        let left = argument_label(module, &builder, 2)?;
        let has_right = shape.op.arity() == 2;
        let mut right =
            if has_right { argument_label(module, &builder, 3)? } else { left.get_type().const_zero() };
        if shape.op.action == Action::Fma {
            // The result has the addend's label too.
            right = builder.build_or(right, argument_label(module, &builder, 4)?, "")?;
        }
        let word = module.get_context().i32_type();
        let [left, right] = [left, right].map(|label| builder.build_int_z_extend(label, word, ""));
        let arguments = [parameters[0], parameters[1], operands, left?.into(), right?.into()];
        descriptor.finish_with_call(&builder, symbols::TRACE, &arguments)?;
    }

    // With the suffix still on, the optimiser takes no function for the C library's and keeps the labels flowing.
    machine.run(module, if optimised { OPTIMISATION } else { "always-inline,globaldce" })?;
    remove_suffixes(module);
    constructors::lay_out(module);
    Ok(())
}

fn prepare<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    function: FunctionValue<'c>,
    following: PointerValue<'c>,
) -> Result<()> {
    if Node::of(function).users().any(Node::is_ifunc) {
        add_attribute(function, "disable_sanitizer_instrumentation", 0);
    }
    for at in ir::instructions(function) {
        let is_counter = |name: &str| {
            [EDGE_MARKER, LOOP_MARKER, ENTRY_MARKER].contains(&name) || name.starts_with("llvm.instrprof.")
        };
        if at.is_void() && at.callee_name().is_some_and(is_counter) {
            at.erase();
        } else if at.callee_name().is_some_and(|name| name.starts_with(RESULT_MARKER)) {
            label_result(module, builder, at, following)?;
        } else if at.is_must_tail_call() {
            at.clear_tail_call();
        } else if at.has(Opcode::LLVMLoad) && at.int_bits().is_some() && is_table_entry(at.operand(0)) {
            pass_index_label(builder, at)?;
        }
    }
    Ok(())
}

/// Replaces a result's `marker` by `result | *following`, which all later uses then take.
fn label_result<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    marker: Node<'c>,
    following: PointerValue<'c>,
) -> Result<()> {
    let result = marker.operand(0);
    if result.opcode().is_some() {
        marker.insert_before(builder);
        let wide = u32::try_from(8 * result.store_size(marker))
            .ok()
            .and_then(NonZeroU32::new)
            .filter(|_| result.lanes().is_some());
        let bits = match wide.and_then(|bits| module.get_context().custom_width_int_type(bits).ok()) {
            Some(ty) => builder.build_bit_cast(result.basic(), ty, "")?.into_int_value(),
            None => bits_of(builder, module, result.basic())?,
        };
        let flag = builder.build_load(module.get_context().i8_type(), following, "")?.into_int_value();
        let joined = builder.build_or(
            bits,
            builder.build_int_cast_sign_flag(flag, bits.get_type(), false, "")?,
            "",
        )?;
        let labelled = Node::of(builder.build_bit_cast(joined, result.basic().get_type(), "")?);
        let earlier: Vec<_> = std::iter::successors(marker.previous(), |at| at.previous())
            .take_while(|&at| at != result)
            .collect();
        for user in result.users().filter(|user| !earlier.contains(user)).collect::<Vec<_>>() {
            for index in (0..user.operands().count()).filter(|&index| user.operand(index) == result) {
                user.set_operand(index, labelled);
            }
        }
    }
    marker.erase();
    Ok(())
}

/// Whether `address` is at a variable index in a constant table, or in one of `<ctype.h>`'s.
fn is_table_entry(address: Node<'_>) -> bool {
    let steps =
        std::iter::successors(Some(address), |at| at.has(Opcode::LLVMGetElementPtr).then(|| at.operand(0)));
    let table = steps.take(8).last().unwrap_or(address);
    let is_ctype = || table.operand(0).callee_name().is_some_and(|name| name.starts_with("__ctype_"));
    table != address && (table.is_constant_global() || table.has(Opcode::LLVMLoad) && is_ctype())
}

/// Rewrites the load `entry` as `entry | (address & 0)`, which DFSan sees and the optimiser then removes.
fn pass_index_label<'c>(builder: &Builder<'c>, entry: Node<'c>) -> Result<()> {
    entry.next().expect("a load is no terminator").insert_before(builder);
    let ty = entry.int().get_type();
    let address = builder.build_ptr_to_int(entry.operand(0).basic().into_pointer_value(), ty, "")?;
    let labelled =
        Node::of(builder.build_or(entry.int(), builder.build_and(address, ty.const_zero(), "")?, "")?);
    entry.replace_uses(labelled);
    labelled.set_operand(0, entry);
    Ok(())
}

/// The label of the scalar argument at `index` of the call being made or received.
fn argument_label<'c>(module: &Module<'c>, builder: &Builder<'c>, index: usize) -> Result<IntValue<'c>> {
    let context = module.get_context();
    let labels = module.get_global("__dfsan_arg_tls").expect("DFSan declares it").as_pointer_value();
    let slot = ir::offset(builder, labels, context.i64_type().const_int(2 * index as u64, false))?;
    Ok(builder.build_load(context.i8_type(), slot, "")?.into_int_value())
}

/// Sets the label that the result of `call` has if the callee turns out to be plain code, which sets none.
///
/// A function of numbers alone, such as `cos` or `ntohl`, passes on their labels. Any other result is clean.
fn preset_result_label<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Node<'c>) -> Result<()> {
    let callee = call.callee().and_then(Node::function);
    let is_instrumented = |callee: FunctionValue| {
        callee.count_basic_blocks() > 0 || Node::of(callee).name().starts_with("__dfsan")
    };
    if call.is_void() || callee.is_some_and(is_instrumented) {
        return Ok(());
    }
    let is_number = |value: &Node| value.int_bits().or(value.float_bits()).is_some();
    let arguments = call.arguments();
    let is_variadic = callee.is_none_or(|callee| callee.get_type().is_var_arg());
    call.insert_before(builder);
    let mut label = module.get_context().i8_type().const_zero();
    if is_number(&call) && arguments.iter().all(is_number) && !is_variadic {
        for index in 0..arguments.len() {
            label = builder.build_or(label, argument_label(module, builder, index)?, "")?;
        }
    }
    // A pair returned in registers has a label for each half.
    let pair = builder.build_int_z_extend(label, module.get_context().i16_type(), "")?;
    builder.build_store(
        module.get_global("__dfsan_retval_tls").expect("DFSan declares it").as_pointer_value(),
        pair,
    )?;
    Ok(())
}

/// Gives functions their own names back. Labels travel beside the calling convention, so the twin
/// then links against any plain library.
fn remove_suffixes(module: &Module<'_>) {
    for function in ir::callables(module) {
        let Some(name) = function.name().strip_suffix(SUFFIX).map(str::to_owned) else { continue };
        // The optimiser may have declared `memset` or the like for its own use.
        if let Some(declared) = module.get_function(&name).map(Node::of) {
            declared.replace_uses(function);
            declared.erase_function();
        }
        function.rename(&name);
    }
}
