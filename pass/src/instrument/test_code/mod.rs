//! Putting [hooks](brink_protocol::calls) into the source of a test, so that its calls can become an input.

mod arguments;
mod expectations;
mod provenance;
mod sources;
mod units;

use anyhow::Result;
use brink_protocol::calls::Hook;
use inkwell::values::{FunctionValue, IntValue};
use rustc_hash::FxHashSet;

pub use self::sources::TestSources;
use super::sites::Sites;
use crate::ir::{self, Node};
use crate::lower::add_attribute;

/// `(hook, id, value)`, which gives a value.
pub(crate) const HOOK_MARKER: &str = "brink.hook";

/// The functions of a module that lie in the sources of tests.
pub(super) struct TestCode<'c> {
    functions: Vec<FunctionValue<'c>>,
    members: FxHashSet<FunctionValue<'c>>,
    /// Those of them that have a call with hooks.
    callers: FxHashSet<FunctionValue<'c>>,
    /// The functions that they call so.
    callees: FxHashSet<FunctionValue<'c>>,
}

impl<'c> TestCode<'c> {
    /// Finds the test code of the module of `sites`, and hooks its arguments. That must come before any analysis, which
    /// would otherwise take a test's constant for the only value that a function of its module gets.
    pub(super) fn hook_arguments(sites: &mut Sites<'_, 'c>, sources: &TestSources) -> Result<TestCode<'c>> {
        let functions = sources.functions_in(sites.module);
        sites.table.test_code.is_certain = !functions.is_empty() && sources.are_certain_in(sites.module);
        let (members, (callers, callees)) = (functions.iter().copied().collect(), Default::default());
        let mut code = TestCode { functions, members, callers, callees };
        for function in code.functions.clone() {
            let file = sites.file(&Node::of(function).location().file);
            if !sites.table.test_code.files.contains(&file) {
                sites.table.test_code.files.push(file);
            }
            let callees = arguments::hook(sites, function, &code.members)?;
            if !callees.is_empty() {
                code.callers.insert(function);
            }
            code.callees.extend(callees);
        }
        Ok(code)
    }

    /// Whether a test may call `function`, which the module defines.
    pub(super) fn may_call(&self, function: FunctionValue<'c>) -> bool {
        use ir::Linkage::*;
        let linkage = Node::of(function).linkage();
        self.callees.contains(&function)
            || !self.members.contains(&function)
                && matches!(linkage, LLVMExternalLinkage | LLVMWeakAnyLinkage | LLVMWeakODRLinkage)
    }

    /// Hooks the tests and their expectations. That comes last, so that a search of the program's own input still sees
    /// each of their branches.
    pub(super) fn hook_flow(&self, sites: &mut Sites<'_, 'c>) -> Result<()> {
        if self.callers.is_empty() {
            return Ok(());
        }
        self.functions.iter().try_for_each(|&function| expectations::hook(sites, function))?;
        units::among(&self.members, &self.callers, &self.functions).try_for_each(|it| units::hook(sites, it))
    }
}

/// An id for `parts` that is never 0.
fn id_of(parts: &[&str]) -> u64 {
    twox_hash::XxHash64::oneshot(0, parts.join("\0").as_bytes()).max(1)
}

/// The name of the file that has `function`. Tests in different files often share a name.
fn file_name(function: FunctionValue<'_>) -> String {
    Node::of(function).location().file.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Calls a hook where the builder of `sites` stands. `value` has up to 64 bits, and so has the result.
fn call_hook<'c>(sites: &Sites<'_, 'c>, hook: Hook, id: u64, value: IntValue<'c>) -> Result<IntValue<'c>> {
    let (module, builder) = (sites.module, &sites.builder);
    let (half, word) = (module.get_context().i32_type(), module.get_context().i64_type());
    let marker = module.get_function(HOOK_MARKER).unwrap_or_else(|| {
        let marker = module.add_function(
            HOOK_MARKER,
            word.fn_type(&[half.into(), word.into(), word.into()], false),
            None,
        );
        add_attribute(marker, "nounwind", 0);
        marker
    });
    let wide = builder.build_int_z_extend_or_bit_cast(value, word, "")?;
    let arguments = [sites.number(hook as u32).into(), word.const_int(id, false).into(), wide.into()];
    let result = Node::of(builder.build_call(marker, &arguments, "")?).int();
    Ok(builder.build_int_truncate_or_bit_cast(result, value.get_type(), "")?)
}
