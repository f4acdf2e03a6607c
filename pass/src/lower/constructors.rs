//! Functions that run when a program or library is loaded or unloaded.

use inkwell::AddressSpace;
use inkwell::module::{Linkage, Module};
use inkwell::values::GlobalValue;

use crate::ir::{self, Node};

/// Puts a pointer to `function` into `section`.
pub(super) fn add<'c>(module: &Module<'c>, section: &str, function: Node<'c>) -> GlobalValue<'c> {
    let entry =
        module.add_global(module.get_context().ptr_type(AddressSpace::default()), None, "brink.constructor");
    entry.set_initializer(&function.basic());
    entry.set_linkage(Linkage::Internal);
    entry.set_section(Some(section));
    entry.set_alignment(8);
    keep(module, entry);
    entry
}

/// Moves the module's own constructors and destructors into the sections that clang would use.
///
/// A code generator made through LLVM's C API uses `.ctors`, which lld does not run.
pub(super) fn lay_out(module: &Module<'_>) {
    const NO_PRIORITY: u128 = 65535;
    for (list, section) in [("llvm.global_ctors", ".init_array"), ("llvm.global_dtors", ".fini_array")] {
        let Some(list) = module.get_global(list) else { continue };
        for entry in (0..).map_while(|index| Node::of(list).member(index)) {
            let [Some(priority), Some(function), Some(owner)] = [0, 1, 2].map(|index| entry.member(index))
            else {
                continue;
            };
            let suffix = priority
                .constant()
                .filter(|&priority| priority != NO_PRIORITY)
                .map(|priority| format!(".{priority:05}"));
            let pointer = add(module, &format!("{section}{}", suffix.unwrap_or_default()), function);
            // The constructor of an inline variable goes wherever the variable goes.
            if let Some(group) = module.get_global(owner.name()).and_then(GlobalValue::get_comdat) {
                pointer.set_comdat(group);
            }
        }
        ir::delete_global(list);
    }
}

/// Lists `global` as used, so that the optimiser does not drop it.
fn keep<'c>(module: &Module<'c>, global: GlobalValue<'c>) {
    const LIST: &str = "llvm.used";
    let mut members = vec![Node::of(global)];
    if let Some(old) = module.get_global(LIST) {
        members.extend((0..).map_while(|index| Node::of(old).member(index)));
        ir::delete_global(old);
    }
    let array = ir::constant_array(module.get_context().ptr_type(AddressSpace::default()), &members).basic();
    let list = module.add_global(array.get_type(), None, LIST);
    list.set_initializer(&array);
    list.set_linkage(Linkage::Appending);
    list.set_section(Some("llvm.metadata"));
}
