//! The bodies of the markers that [keep the user's own checks](crate::instrument::Requested).
//!
//! ```text
//! if (!fine && !(&__brink_is_quiet && __brink_is_quiet)) __ubsan_handle_add_overflow(where_and_type, a, b);
//! ```
//!
//! They are inlined, so UBSan's stack starts in the user's function.

use anyhow::Result;
use brink_protocol::symbols::IS_QUIET;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicMetadataValueEnum, FunctionValue};

use super::{add_attribute, define, exempt_from_sanitizers};
use crate::instrument::REQUESTED_MARKER;
use crate::ir::Node;

fn markers<'c>(module: &Module<'c>) -> Vec<FunctionValue<'c>> {
    module.get_functions().filter(|&it| Node::of(it).name().starts_with(REQUESTED_MARKER)).collect()
}

/// Takes the checks out of a twin, which has no runtime of UBSan's.
pub(super) fn remove(module: &Module<'_>) {
    for marker in markers(module).into_iter().map(Node::of) {
        marker.users().collect::<Vec<_>>().into_iter().for_each(Node::erase);
        marker.erase_function();
    }
}

pub(super) fn expand(module: &Module<'_>) -> Result<()> {
    markers(module).into_iter().try_for_each(|marker| define_marker(module, marker))
}

fn define_marker<'c>(module: &Module<'c>, marker: FunctionValue<'c>) -> Result<()> {
    let context = module.get_context();
    let flag = module.get_global(IS_QUIET).unwrap_or_else(|| {
        let flag = module.add_global(context.i8_type(), None, IS_QUIET);
        flag.set_linkage(Linkage::ExternalWeak);
        flag
    });
    add_attribute(marker, "alwaysinline", 0);
    let (builder, parameters) = (define(marker), marker.get_params());
    let [failed, linked, report, done] = [(); 4].map(|()| context.append_basic_block(marker, ""));
    let test = builder.build_conditional_branch(parameters[0].into_int_value(), done, failed)?;
    let [often, seldom] = [1 << 20, 1].map(|weight| context.i32_type().const_int(weight, false).into());
    let weights = context.metadata_node(&[context.metadata_string("branch_weights").into(), often, seldom]);
    Node::of(test).set_metadata("prof", weights);

    builder.position_at_end(failed);
    builder.build_conditional_branch(
        builder.build_is_not_null(flag.as_pointer_value(), "")?,
        linked,
        report,
    )?;
    builder.position_at_end(linked);
    let is_quiet = builder.build_load(context.i8_type(), flag.as_pointer_value(), "")?;
    exempt_from_sanitizers(module, Node::of(is_quiet));
    let is_quiet = builder.build_int_truncate(is_quiet.into_int_value(), context.bool_type(), "")?;
    builder.build_conditional_branch(is_quiet, done, report)?;

    builder.position_at_end(report);
    let name = &Node::of(marker).name()[REQUESTED_MARKER.len()..];
    let arguments = Vec::from_iter(parameters[1..].iter().map(|&it| BasicMetadataValueEnum::from(it)));
    let ty = context.void_type().fn_type(&marker.get_type().get_param_types()[1..], false);
    let handler = module.get_function(name).unwrap_or_else(|| module.add_function(name, ty, None));
    add_attribute(handler, "nounwind", 0);
    Node::of(builder.build_call(handler, &arguments, "")?).forbid_merging();
    builder.build_unconditional_branch(done)?;
    builder.position_at_end(done);
    builder.build_return(None)?;
    Ok(())
}
