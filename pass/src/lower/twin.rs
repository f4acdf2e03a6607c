//! The twin: stock DFSan carries the labels, and each marker hands its operands' labels to the runtime.

use anyhow::Result;
use brink_protocol::{Action, symbols};
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use super::descriptor::{Descriptor, store_operands};
use super::{Machine, add_attribute, constructors, define, models, steps, when_following};
use crate::dfsan::{self, SUFFIX};
use crate::instrument::{EDGE_MARKER, ENTRY_MARKER, HOOK_MARKER, LOOP_MARKER, Marked, STEP_MARKER};
use crate::ir::{self, Node, Opcode};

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
    super::requested::remove(module);
    models::stub_sanitizers(module)?;
    super::by_value::carry_labels(module)?;
    let builder = module.get_context().create_builder();
    for function in ir::definitions(module) {
        prepare(&builder, function)?;
    }

    if let Some(marker) = module.get_function(HOOK_MARKER) {
        Node::of(marker).rename(symbols::HOOK);
    }
    // DFSan would rename the symbols in `.symver` lines.
    let assembly = ir::take_assembly(module);
    super::atomics::carry_labels(module, || machine.run(module, "dfsan"))?;
    ir::append_assembly(module, &assembly);
    module.add_global(module.get_context().i8_type(), None, symbols::FOLLOWING);
    // An escape marker looks for this before the function that is about to be called.
    let prefix = Node::of(module.get_context().const_string(&symbols::FUNCTION_PREFIX, false));
    ir::definitions(module).into_iter().for_each(|function| Node::of(function).set_prefix(prefix));
    let descriptor = Descriptor::add(module, &marked.table, symbols::REGISTER_TWIN)?;
    for (index, &step) in marked.steps.iter().enumerate() {
        let marker = module.get_function(&format!("{STEP_MARKER}{index}{SUFFIX}"));
        marker.map(|marker| steps::lower(module, &descriptor, marker, step)).transpose()?;
    }

    dfsan::preset_result_labels(module)?;
    for shape in &marked.shapes {
        let Some(marker) = module.get_function(&format!("{}{SUFFIX}", shape.name)) else { continue };
        add_attribute(marker, "noinline", 0);
        let (builder, parameters) = (define(marker), marker.get_params());
        if shape.op.is_sink() {
            when_following(module, &builder, None)?;
        }
        let operands = store_operands(&builder, module, &parameters[2..])?;
        let left = dfsan::argument_label(module, &builder, 2)?;
        let has_right = shape.op.arity() == 2 || shape.op.action == Action::Access;
        let mut right = if has_right {
            dfsan::argument_label(module, &builder, 3)?
        } else {
            left.get_type().const_zero()
        };
        if shape.op.action == Action::Fma {
            // The result has the addend's label too.
            right = builder.build_or(right, dfsan::argument_label(module, &builder, 4)?, "")?;
        }
        let word = module.get_context().i32_type();
        let [left, right] = [left, right].map(|label| builder.build_int_z_extend(label, word, ""));
        let arguments = [parameters[0], parameters[1], operands, left?.into(), right?.into()];
        descriptor.finish_with_call(&builder, symbols::TRACE, &arguments)?;
    }

    // With the suffix still on, the optimiser takes no function for the C library's and keeps the labels flowing.
    machine.run(module, if optimised { OPTIMISATION } else { "always-inline,globaldce" })?;
    dfsan::remove_suffixes(module);
    constructors::lay_out(module);
    Ok(())
}

fn prepare<'c>(builder: &Builder<'c>, function: FunctionValue<'c>) -> Result<()> {
    if Node::of(function).users().any(Node::is_ifunc) {
        add_attribute(function, "disable_sanitizer_instrumentation", 0);
    }
    for at in ir::instructions(function) {
        let is_counter = |name: &str| {
            [EDGE_MARKER, LOOP_MARKER, ENTRY_MARKER].contains(&name) || name.starts_with("llvm.instrprof.")
        };
        if at.is_void() && at.callee_name().is_some_and(is_counter) {
            at.erase();
        } else if at.callee_name().is_some_and(|name| name.starts_with(STEP_MARKER)) {
            steps::connect(builder, at)?;
        } else if at.is_must_tail_call() {
            at.clear_tail_call();
        } else if at.has(Opcode::LLVMLoad) && at.int_bits().is_some() && is_table_entry(at.operand(0)) {
            pass_index_label(builder, at)?;
        }
    }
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
