//! Giving the markers their meaning, in the fast program and in the twin.

mod atomics;
mod by_value;
mod constructors;
mod descriptor;
pub(crate) mod fast;
mod inline_test;
mod machine;
mod models;
mod requested;
mod steps;
pub(crate) mod twin;

use std::num::NonZeroU32;

use anyhow::Result;
use brink_protocol::symbols;
use inkwell::IntPredicate;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::Builder;
use inkwell::context::ContextRef;
use inkwell::module::{Linkage, Module};
use inkwell::types::IntType;
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, IntValue};

pub(crate) use descriptor::bits_of;
pub(crate) use machine::Machine;

use crate::ir::Node;

fn int_type(context: ContextRef<'_>, bits: u8) -> IntType<'_> {
    let bits = NonZeroU32::new(bits.into()).expect("a type has bits");
    context.custom_width_int_type(bits).expect("LLVM has every width up to 255")
}

/// The integer constant with the low `bits` of `value`.
pub(crate) fn constant(context: ContextRef<'_>, bits: u8, value: u128) -> IntValue<'_> {
    let value = value & u128::MAX >> (128 - bits);
    int_type(context, bits).const_int_arbitrary_precision(&[value as u64, (value >> 64) as u64])
}

pub(crate) fn add_attribute(function: FunctionValue<'_>, name: &str, value: u64) {
    let context = function.get_type().get_context();
    function.add_attribute(
        AttributeLoc::Function,
        context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value),
    );
}

pub(crate) fn remove_attribute(function: FunctionValue<'_>, name: &str) {
    function.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name));
}

/// Keeps a sanitizer that the user asked for from checking one of Brink's own memory accesses.
pub(crate) fn exempt_from_sanitizers<'c>(module: &Module<'c>, access: Node<'c>) {
    access.set_metadata("nosanitize", module.get_context().metadata_node(&[]));
}

/// Makes a declared function local, and gives a builder at the start of its new body.
fn define<'c>(function: FunctionValue<'c>) -> Builder<'c> {
    let context = function.get_type().get_context();
    function.set_linkage(Linkage::Internal);
    remove_attribute(function, "memory");
    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(function, ""));
    builder
}

/// Has the function that `builder` writes return `result` at once, unless an error is being followed.
fn when_following<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    result: Option<BasicValueEnum<'c>>,
) -> Result<()> {
    let (context, here) = (module.get_context(), builder.get_insert_block().expect("the builder is placed"));
    let [idle, wanted] = [(); 2].map(|()| context.insert_basic_block_after(here, ""));
    let flag = module.get_global(symbols::FOLLOWING).expect("the twin declares it").as_pointer_value();
    let flag = builder.build_load(context.i8_type(), flag, "")?.into_int_value();
    let is_on = builder.build_int_compare(IntPredicate::NE, flag, context.i8_type().const_zero(), "")?;
    builder.build_conditional_branch(is_on, wanted, idle)?;
    builder.position_at_end(idle);
    builder.build_return(result.as_ref().map(|result| result as &dyn BasicValue))?;
    builder.position_at_end(wanted);
    Ok(())
}
