//! Types in debug information.

use inkwell::llvm_sys::core::{
    LLVMGetMDNodeNumOperands, LLVMGetMDNodeOperands, LLVMGetTypeContext, LLVMMetadataAsValue, LLVMTypeOf,
    LLVMValueAsMetadata,
};
use inkwell::llvm_sys::debuginfo::{
    LLVMDITypeGetFlags, LLVMDITypeGetName, LLVMDITypeGetOffsetInBits, LLVMDITypeGetSizeInBits,
    LLVMGetDINodeTag, LLVMGetSubprogram,
};
use inkwell::values::{AsValueRef, FunctionValue};

use super::{Node, text};

/// The position of a type's first part of its own. In newer versions its size and offset come before that.
const OWN_PARTS: usize = if cfg!(feature = "llvm22") { 5 } else { 3 };

/// A type or a structure's member. The C API has few accessors, so some parts are read by their position.
#[derive(Clone, Copy)]
pub(crate) struct DebugType<'c>(Node<'c>);

/// The operands of a metadata node, some of which may be null.
fn parts(node: Node<'_>) -> Vec<Option<Node<'_>>> {
    let mut raw = vec![std::ptr::null_mut(); unsafe { LLVMGetMDNodeNumOperands(node.0) } as usize];
    unsafe { LLVMGetMDNodeOperands(node.0, raw.as_mut_ptr()) };
    raw.into_iter().map(Node::wrap).collect()
}

fn part(node: Node<'_>, index: usize) -> Option<Node<'_>> {
    parts(node).get(index).copied().flatten()
}

impl<'c> DebugType<'c> {
    /// The types of a function's result and parameters. `None` among them is `void`.
    pub(crate) fn of_function(function: FunctionValue<'c>) -> Option<Vec<Option<DebugType<'c>>>> {
        let raw = function.as_value_ref();
        let subprogram =
            Some(unsafe { LLVMGetSubprogram(raw) }).filter(|subprogram| !subprogram.is_null())?;
        let subprogram =
            Node::wrap(unsafe { LLVMMetadataAsValue(LLVMGetTypeContext(LLVMTypeOf(raw)), subprogram) })?;
        DebugType(part(subprogram, 4)?).signature()
    }

    /// The same for the type of a function.
    pub(crate) fn signature(self) -> Option<Vec<Option<DebugType<'c>>>> {
        Some(parts(part(self.0, OWN_PARTS)?).into_iter().map(|ty| ty.map(DebugType)).collect())
    }

    /// Where a member starts in its structure, in bits.
    pub(crate) fn offset(self) -> u64 {
        unsafe { LLVMDITypeGetOffsetInBits(LLVMValueAsMetadata(self.0.0)) }
    }

    /// LLVM's `DIFlags`.
    pub(crate) fn flags(self) -> i32 {
        unsafe { LLVMDITypeGetFlags(LLVMValueAsMetadata(self.0.0)) }
    }

    pub(crate) fn tag(self) -> u16 {
        unsafe { LLVMGetDINodeTag(LLVMValueAsMetadata(self.0.0)) }
    }

    pub(crate) fn name(self) -> &'c str {
        let mut len = 0;
        let start = unsafe { LLVMDITypeGetName(LLVMValueAsMetadata(self.0.0), &mut len) };
        str::from_utf8(text(start, len)).unwrap_or_default()
    }

    pub(crate) fn bits(self) -> u64 {
        unsafe { LLVMDITypeGetSizeInBits(LLVMValueAsMetadata(self.0.0)) }
    }

    /// What a pointer, qualifier, typedef, member or enumeration is made from.
    pub(crate) fn base(self) -> Option<DebugType<'c>> {
        part(self.0, OWN_PARTS).map(DebugType)
    }

    /// The name and the value of each enumerator of an enumeration. The C API tells them only by printing.
    pub(crate) fn enumerators(self) -> Vec<(String, i64)> {
        let read = |element: Node| {
            let text = element.printed();
            let (name, rest) = text.split_once("name: \"")?.1.split_once("\", value: ")?;
            Some((name.to_owned(), rest.split([',', ')']).next()?.parse::<i128>().ok()? as i64))
        };
        part(self.0, OWN_PARTS + 1)
            .map(parts)
            .unwrap_or_default()
            .into_iter()
            .flatten()
            .filter_map(read)
            .collect()
    }

    /// The data members and the base classes of a structure.
    pub(crate) fn members(self) -> Vec<DebugType<'c>> {
        const MEMBER_OR_BASE: [u16; 2] = [0x0d, 0x1c];
        let elements = part(self.0, OWN_PARTS + 1).map(parts).unwrap_or_default();
        elements
            .into_iter()
            .flatten()
            .map(DebugType)
            .filter(|element| MEMBER_OR_BASE.contains(&element.tag()))
            .collect()
    }
}
