//! Making sure that both variants run the same copy of each function, whatever each inlines.
//!
//! An inline function has a copy, with sites of its own, in each module that uses it. If one variant
//! inlined this module's copy and the other called the linker's choice, their sites would not match.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module;

use super::Rules;
use super::sites::is_system_header;
use crate::ir::{self, Linkage, Node};
use crate::lower::add_attribute;

/// Whether `function` is an inlinable copy of one in the system's libraries.
pub(super) fn is_library_copy(function: Node<'_>) -> bool {
    function.linkage() == Linkage::LLVMAvailableExternallyLinkage
        && is_system_header(&function.location().file)
}

pub(super) fn pin_copies(module: &Module<'_>, rules: Rules) {
    for function in ir::definitions(module) {
        let node = Node::of(function);
        let only_called =
            node.users().all(|user| user.callee() == Some(node) && !user.arguments().contains(&node));
        match node.linkage() {
            _ if is_library_copy(node) => {}
            Linkage::LLVMLinkOnceODRLinkage | Linkage::LLVMAvailableExternallyLinkage if only_called => {
                node.internalise()
            }
            Linkage::LLVMLinkOnceODRLinkage | Linkage::LLVMWeakODRLinkage
                if node.function_attribute("alwaysinline").is_none() =>
            {
                function.set_linkage(inkwell::module::Linkage::WeakODR);
                function.remove_enum_attribute(
                    AttributeLoc::Function,
                    Attribute::get_named_enum_kind_id("inlinehint"),
                );
                add_attribute(function, "noinline", 0);
            }
            _ => {}
        }
        // Unoptimised code may count on its variables staying in memory across `longjmp`.
        let calls_setjmp =
            || ir::instructions(function).iter().any(|at| at.function_attribute("returns_twice").is_some());
        if !rules.optimised && node.function_attribute("noinline").is_some() && calls_setjmp() {
            add_attribute(function, "optnone", 0);
        }
    }
}
