//! The fast program: each marker becomes a few inline instructions and a call that is rarely made.
//!
//! ```text
//!   %mode = load i8, ptr modes[site]
//!   br i1 (%mode + fires(%a, %b) >= 2), label %slow, label %next        ; unlikely
//! slow:
//!   call preserve_mostcc void @brink.slow(site, %context, %a, %b)
//! ```
//!
//! A signed sum or product tests its [`Gate`] instead. The markers are expanded only after optimisation, which then sees a far smaller program.

use std::mem::offset_of;

use anyhow::Result;
use brink_protocol::coverage::{CONTEXT_BYTES, LOOP_RESTART};
use brink_protocol::guard::gate::Gate;
use brink_protocol::guard::peak;
use brink_protocol::shared::mode;
use brink_protocol::{Action, symbols};
use inkwell::IntPredicate;
use inkwell::builder::Builder;
use inkwell::module::{Linkage, Module};
use inkwell::types::BasicMetadataTypeEnum;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, IntValue, PointerValue};

use super::descriptor::{Array, Descriptor, bits_of, store_operands};
use super::{Machine, add_attribute, define, exempt_from_sanitizers, inline_test, int_type};
use crate::instrument::{EDGE_MARKER, ENTRY_MARKER, HOOK_MARKER, LOOP_MARKER, Marked, STEP_MARKER, Shape};
use crate::ir::Node;

/// The callee saves nearly all integer registers, so a call that is not made costs the caller nothing.
const PRESERVE_MOST: u32 = 14;

struct Lowering<'m, 'c> {
    module: &'m Module<'c>,
    descriptor: Descriptor<'m, 'c>,
}

/// Optimises `module` with `pipeline`, if there is one, and then expands its markers.
pub(crate) fn lower(
    module: &Module<'_>,
    marked: &Marked,
    machine: &Machine,
    pipeline: Option<&str>,
) -> Result<()> {
    let shapes = marked.shapes.iter().filter(|shape| shape.op.action == Action::Value || shape.op.is_sink());
    let steps = module.get_functions().filter(|&function| Node::of(function).name().starts_with(STEP_MARKER));
    let only_for_the_twin: Vec<_> =
        shapes.filter_map(|shape| module.get_function(&shape.name)).chain(steps).collect();
    for marker in only_for_the_twin.into_iter().map(Node::of) {
        marker.users().collect::<Vec<_>>().into_iter().for_each(Node::erase);
        marker.erase_function();
    }
    module.get_function(HOOK_MARKER).map(|marker| define_hook(module, marker)).transpose()?;
    super::requested::expand(module)?;
    if let Some(pipeline) = pipeline {
        machine.run(module, pipeline)?;
    }
    let lowering =
        Lowering { module, descriptor: Descriptor::add(module, &marked.table, symbols::REGISTER)? };
    for shape in &marked.shapes {
        lowering.expand(&shape.name, |builder, marker| lowering.site(builder, marker, shape))?;
    }
    lowering.expand(EDGE_MARKER, |builder, marker| lowering.edge(builder, marker))?;
    lowering.expand(LOOP_MARKER, |builder, marker| lowering.loop_head(builder, marker))?;
    lowering.expand(ENTRY_MARKER, |builder, marker| lowering.entry(builder, marker))?;
    machine.run(module, "always-inline,function(early-cse)")
}

/// Has the `marker` of a test's hooks ask the runtime, or give its value back in a program that has none.
fn define_hook<'c>(module: &Module<'c>, marker: FunctionValue<'c>) -> Result<()> {
    let hook = module.add_function(symbols::HOOK, marker.get_type(), Some(Linkage::ExternalWeak));
    add_attribute(marker, "noinline", 0);
    add_attribute(marker, "uwtable", 2);
    let builder = define(marker);
    let [linked, alone] = [(); 2].map(|()| module.get_context().append_basic_block(marker, ""));
    builder.build_conditional_branch(
        builder.build_is_not_null(hook.as_global_value().as_pointer_value(), "")?,
        linked,
        alone,
    )?;
    builder.position_at_end(linked);
    let arguments = Vec::from_iter(marker.get_param_iter().map(BasicMetadataValueEnum::from));
    builder.build_return(Some(&Node::of(builder.build_call(hook, &arguments, "")?).basic()))?;
    builder.position_at_end(alone);
    builder.build_return(Some(&parameter(marker, 2)))?;
    Ok(())
}

fn parameter(function: FunctionValue<'_>, index: u32) -> IntValue<'_> {
    function.get_nth_param(index).expect("the marker has this parameter").into_int_value()
}

impl<'c> Lowering<'_, 'c> {
    /// Gives the marker `name` the body that `build` writes, to be inlined.
    fn expand(
        &self,
        name: &str,
        build: impl FnOnce(&Builder<'c>, FunctionValue<'c>) -> Result<()>,
    ) -> Result<()> {
        let Some(marker) = self.module.get_function(name) else { return Ok(()) };
        // A test of an undefined value would license the removal of the code after it.
        for call in Node::of(marker).users() {
            for (index, undefined) in
                call.operands().enumerate().filter(|(_, operand)| operand.is_undefined())
            {
                call.set_operand(index, Node::of(undefined.basic().get_type().const_zero()));
            }
        }
        add_attribute(marker, "alwaysinline", 0);
        let builder = define(marker);
        build(&builder, marker)?;
        builder.build_return(None)?;
        Ok(())
    }

    fn byte(&self, value: u8) -> IntValue<'c> {
        self.module.get_context().i8_type().const_int(value.into(), false)
    }

    fn load(&self, builder: &Builder<'c>, place: PointerValue<'c>) -> Result<IntValue<'c>> {
        let byte = builder.build_load(self.module.get_context().i8_type(), place, "")?;
        exempt_from_sanitizers(self.module, Node::of(byte));
        Ok(byte.into_int_value())
    }

    fn store(&self, builder: &Builder<'c>, place: PointerValue<'c>, byte: IntValue<'c>) -> Result<()> {
        exempt_from_sanitizers(self.module, Node::of(builder.build_store(place, byte)?));
        Ok(())
    }

    /// Has `build` write code that runs when `condition` holds, which is almost never.
    fn rarely(
        &self,
        builder: &Builder<'c>,
        condition: IntValue<'c>,
        build: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let context = self.module.get_context();
        let here = builder.get_insert_block().expect("the builder is placed");
        let slow = context.insert_basic_block_after(here, "");
        let next = context.insert_basic_block_after(slow, "");
        let [seldom, often] = [1, 1 << 20].map(|weight| context.i32_type().const_int(weight, false).into());
        let weights =
            context.metadata_node(&[context.metadata_string("branch_weights").into(), seldom, often]);
        Node::of(builder.build_conditional_branch(condition, slow, next)?).set_metadata("prof", weights);
        builder.position_at_end(slow);
        build()?;
        builder.build_unconditional_branch(next)?;
        builder.position_at_end(next);
        Ok(())
    }

    fn site(&self, builder: &Builder<'c>, marker: FunctionValue<'c>, shape: &Shape) -> Result<()> {
        let (site, context) = (parameter(marker, 0), parameter(marker, 1));
        let operands = marker.get_param_iter().skip(2).map(|operand| bits_of(builder, self.module, operand));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let wanted = match peak::applies_to(shape.op) {
            true => {
                self.passes_gate(builder, site, inline_test::key(self.module, builder, shape, &operands)?)?
            }
            false => self.passes_mode(builder, site, shape, &operands)?,
        };
        self.rarely(builder, wanted, || self.call_runtime(builder, site, context, &operands))
    }

    /// Whether `site` fires and is checked, or has any other mode.
    fn passes_mode(
        &self,
        builder: &Builder<'c>,
        site: IntValue<'c>,
        shape: &Shape,
        operands: &[IntValue<'c>],
    ) -> Result<IntValue<'c>> {
        let mut level = self.load(builder, self.descriptor.element(builder, Array::Modes, site)?)?;
        if !shape.kinds.is_empty() {
            let test = inline_test::build(self.module, builder, shape, operands, level)?;
            level = builder.build_int_add(
                test.mode,
                builder.build_int_z_extend(test.fires, level.get_type(), "")?,
                "",
            )?;
        }
        Ok(builder.build_int_compare(IntPredicate::UGT, level, self.byte(mode::CHECK), "")?)
    }

    /// Whether `key` passes the [`Gate`] of `site`.
    fn passes_gate(
        &self,
        builder: &Builder<'c>,
        site: IntValue<'c>,
        key: IntValue<'c>,
    ) -> Result<IntValue<'c>> {
        let number = |value: usize| site.get_type().const_int(value as u64, false);
        let start = builder.build_int_mul(site, number(size_of::<Gate>()), "")?;
        let member = |offset| {
            let place = self.descriptor.element(
                builder,
                Array::Gates,
                builder.build_int_add(start, number(offset), "")?,
            )?;
            let word = builder.build_load(key.get_type(), place, "")?;
            exempt_from_sanitizers(self.module, Node::of(word));
            anyhow::Ok(word.into_int_value())
        };
        let sum = builder.build_int_add(key, member(offset_of!(Gate, bias))?, "")?;
        Ok(builder.build_int_compare(IntPredicate::ULT, sum, member(offset_of!(Gate, span))?, "")?)
    }

    /// Calls the runtime through the module's stub for this many operands of this width.
    fn call_runtime(
        &self,
        builder: &Builder<'c>,
        site: IntValue<'c>,
        context: IntValue<'c>,
        operands: &[IntValue<'c>],
    ) -> Result<()> {
        let bits =
            if operands.iter().all(|operand| operand.get_type().get_bit_width() <= 64) { 64 } else { 128 };
        let word = int_type(self.module.get_context(), bits);
        let name = format!("brink.slow.{}x{bits}", operands.len());
        let stub = match self.module.get_function(&name) {
            Some(stub) => stub,
            None => {
                let mut types: Vec<BasicMetadataTypeEnum> = vec![site.get_type().into(); 2];
                types.resize(2 + operands.len(), word.into());
                let stub = self.module.add_function(
                    &name,
                    self.module.get_context().void_type().fn_type(&types, false),
                    None,
                );
                stub.set_call_conventions(PRESERVE_MOST);
                add_attribute(stub, "noinline", 0);
                add_attribute(stub, "cold", 0);
                // The call stack of a finding is unwound through it.
                add_attribute(stub, "uwtable", 2);
                let (inner, parameters) = (define(stub), stub.get_params());
                let operands = store_operands(&inner, self.module, &parameters[2..])?;
                self.descriptor.finish_with_call(
                    &inner,
                    symbols::PROBE,
                    &[parameters[0], parameters[1], operands],
                )?;
                stub
            }
        };
        let mut arguments: Vec<BasicMetadataValueEnum> = vec![site.into(), context.into()];
        for &operand in operands {
            arguments.push(builder.build_int_z_extend_or_bit_cast(operand, word, "")?.into());
        }
        builder.build_call(stub, &arguments, "")?.set_call_convention(PRESERVE_MOST);
        Ok(())
    }

    /// Adds one to a marker's counter. Gives its address, its new value, and whether it wrapped.
    fn count(
        &self,
        builder: &Builder<'c>,
        marker: FunctionValue<'c>,
    ) -> Result<(PointerValue<'c>, IntValue<'c>, IntValue<'c>)> {
        let counter = self.descriptor.element(builder, Array::Counters, parameter(marker, 0))?;
        let count = builder.build_int_add(self.load(builder, counter)?, self.byte(1), "")?;
        Ok((counter, count, builder.build_int_compare(IntPredicate::EQ, count, self.byte(0), "")?))
    }

    /// A counter that wraps skips zero.
    fn edge(&self, builder: &Builder<'c>, marker: FunctionValue<'c>) -> Result<()> {
        let (counter, count, wrapped) = self.count(builder, marker)?;
        let carry = builder.build_int_z_extend(wrapped, count.get_type(), "")?;
        self.store(builder, counter, builder.build_int_add(count, carry, "")?)
    }

    /// A loop's counter tells the runtime when it wraps, which measures a run's work at almost no cost.
    fn loop_head(&self, builder: &Builder<'c>, marker: FunctionValue<'c>) -> Result<()> {
        let (counter, count, wrapped) = self.count(builder, marker)?;
        self.store(builder, counter, count)?;
        self.rarely(builder, wrapped, || {
            self.store(builder, counter, self.byte(LOOP_RESTART))?;
            let site = parameter(marker, 1);
            self.call_runtime(builder, site, site.get_type().const_zero(), &[])
        })
    }

    fn entry(&self, builder: &Builder<'c>, marker: FunctionValue<'c>) -> Result<()> {
        let hash = parameter(marker, 0);
        let number = |value: usize| hash.get_type().const_int(value as u64, false);
        let index = builder.build_and(hash, number(CONTEXT_BYTES - 1), "")?;
        let shift = builder.build_right_shift(hash, number(29), false, "")?;
        let bit = builder.build_int_truncate(
            builder.build_left_shift(number(1), shift, "")?,
            self.byte(0).get_type(),
            "",
        )?;
        let place = self.descriptor.element(builder, Array::Contexts, index)?;
        self.store(builder, place, builder.build_or(self.load(builder, place)?, bit, "")?)
    }
}
