//! Reading and editing LLVM values of any class.
//!
//! Inkwell builds IR well, but its typed values panic on operands such as metadata and tokens, and it
//! lacks some accessors. All calls into LLVM's C API are here.
//!
//! No method of a [`Node`] frees an instruction, so copies of it stay valid. LLVM's own passes do, as do
//! [`delete_block`] and [`Node::erase_function`], and so no node is kept of what they may remove.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each block passes a live value of a checked class")]

mod debug;
mod instruction;
mod module;

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
pub(crate) use inkwell::llvm_sys::{LLVMLinkage as Linkage, LLVMOpcode as Opcode};
use inkwell::llvm_sys::{LLVMTypeKind, comdat, target};
use inkwell::values::{AsValueRef, BasicValueEnum, FunctionValue, IntValue};
use rustc_hash::FxHashSet;

pub(crate) use debug::DebugType;
pub(crate) use instruction::*;
pub(crate) use module::*;

/// Any value: an instruction, argument, constant, global or block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node<'c>(LLVMValueRef, PhantomData<&'c ()>);

fn text<'a>(start: *const c_char, len: usize) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), len) } }
}

impl<'c> Node<'c> {
    pub(crate) fn of(value: impl AsValueRef + 'c) -> Node<'c> {
        Node(value.as_value_ref(), PhantomData)
    }

    fn wrap(raw: LLVMValueRef) -> Option<Node<'c>> {
        (!raw.is_null()).then_some(Node(raw, PhantomData))
    }

    fn is(self, class: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        unsafe { !class(self.0).is_null() }
    }

    /// Panics on a value without a first-class type.
    pub(crate) fn basic(self) -> BasicValueEnum<'c> {
        unsafe { BasicValueEnum::new(self.0) }
    }

    pub(crate) fn int(self) -> IntValue<'c> {
        self.basic().into_int_value()
    }

    pub(crate) fn function(self) -> Option<FunctionValue<'c>> {
        unsafe { FunctionValue::new(LLVMIsAFunction(self.0)) }
    }

    /// The name, or an empty string if it has none or is not UTF-8. LLVM frees a name when the value is renamed, so
    /// this is a copy, which is kept for the rest of the process.
    pub(crate) fn name(self) -> &'static str {
        thread_local!(static NAMES: RefCell<FxHashSet<&'static str>> = RefCell::default());
        let mut len = 0;
        let start = unsafe { LLVMGetValueName2(self.0, &mut len) };
        let name = str::from_utf8(text(start, len)).unwrap_or_default();
        NAMES.with_borrow_mut(|names| {
            names.get(name).copied().unwrap_or_else(|| {
                let copy = &*String::leak(name.into());
                names.insert(copy);
                copy
            })
        })
    }

    /// The name that clang gave an instruction, less the numbers that make it unique and the inliner's suffixes.
    pub(crate) fn stem(self) -> &'c str {
        let mut stem = self.name().trim_end_matches(|c: char| c.is_ascii_digit());
        while let Some(shorter) = stem.strip_suffix(".i") {
            stem = shorter.trim_end_matches(|c: char| c.is_ascii_digit());
        }
        stem
    }

    fn printed(self) -> String {
        unsafe {
            let message = LLVMPrintValueToString(self.0);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeMessage(message);
            text
        }
    }

    pub(crate) fn rename(self, name: &str) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub(crate) fn opcode(self) -> Option<Opcode> {
        self.is(LLVMIsAInstruction).then(|| unsafe { LLVMGetInstructionOpcode(self.0) })
    }

    pub(crate) fn has(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub(crate) fn operands(self) -> impl DoubleEndedIterator<Item = Node<'c>> {
        let count = if self.is(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32).filter_map(move |index| Node::wrap(unsafe { LLVMGetOperand(self.0, index) }))
    }

    /// Panics if there is no such operand.
    pub(crate) fn operand(self, index: usize) -> Node<'c> {
        assert!(self.is(LLVMIsAUser) && index < unsafe { LLVMGetNumOperands(self.0) } as usize);
        Node::wrap(unsafe { LLVMGetOperand(self.0, index as u32) })
            .expect("the instruction has not been erased")
    }

    pub(crate) fn set_operand(self, index: usize, value: Node<'c>) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    pub(crate) fn replace_operand(self, old: Node<'c>, new: Node<'c>) {
        let positions = Vec::from_iter(self.operands().enumerate().filter(|&(_, it)| it == old));
        positions.into_iter().for_each(|(index, _)| self.set_operand(index, new));
    }

    pub(crate) fn users(self) -> impl Iterator<Item = Node<'c>> {
        let live = |usage: *mut _| (!<*mut _>::is_null(usage)).then_some(usage);
        std::iter::successors(live(unsafe { LLVMGetFirstUse(self.0) }), move |&at| {
            live(unsafe { LLVMGetNextUse(at) })
        })
        .map(|usage| Node(unsafe { LLVMGetUser(usage) }, PhantomData))
    }

    pub(crate) fn replace_uses(self, by: Node<'c>) {
        unsafe { LLVMReplaceAllUsesWith(self.0, by.0) }
    }

    /// Takes an instruction out of its function. Any uses that it has become poison, and it has no operands afterwards.
    pub(crate) fn erase(self) {
        assert!(self.opcode().is_some());
        if unsafe { LLVMGetInstructionParent(self.0) }.is_null() {
            return;
        }
        unsafe {
            if !self.is_void() {
                LLVMReplaceAllUsesWith(self.0, LLVMGetPoison(LLVMTypeOf(self.0)));
            }
            LLVMInstructionRemoveFromParent(self.0);
            (0..LLVMGetNumOperands(self.0) as u32)
                .for_each(|index| LLVMSetOperand(self.0, index, null_mut()));
        }
    }

    /// Erases a function that has no uses.
    pub(crate) fn erase_function(self) {
        unsafe { LLVMDeleteFunction(self.0) }
    }

    // Types

    fn type_kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.0)) }
    }

    /// The width of a scalar integer of at most 128 bits.
    pub(crate) fn int_bits(self) -> Option<u8> {
        let is_int = self.type_kind() == LLVMTypeKind::LLVMIntegerTypeKind;
        is_int
            .then(|| unsafe { LLVMGetIntTypeWidth(LLVMTypeOf(self.0)) })
            .filter(|&bits| bits <= 128)
            .map(|b| b as u8)
    }

    /// The width of a scalar `float`, `double` or `long double`.
    pub(crate) fn float_bits(self) -> Option<u8> {
        self.element_float_bits().filter(|_| self.lanes().is_none())
    }

    /// The same for a scalar or the elements of a vector.
    pub(crate) fn element_float_bits(self) -> Option<u8> {
        let ty = unsafe { LLVMTypeOf(self.0) };
        match unsafe { LLVMGetTypeKind(if self.lanes().is_some() { LLVMGetElementType(ty) } else { ty }) } {
            LLVMTypeKind::LLVMFloatTypeKind => Some(32),
            LLVMTypeKind::LLVMDoubleTypeKind => Some(64),
            LLVMTypeKind::LLVMX86_FP80TypeKind => Some(80),
            _ => None,
        }
    }

    /// The length of a vector.
    pub(crate) fn lanes(self) -> Option<u32> {
        (self.type_kind() == LLVMTypeKind::LLVMVectorTypeKind)
            .then(|| unsafe { LLVMGetVectorSize(LLVMTypeOf(self.0)) })
    }

    fn data_layout(self) -> target::LLVMTargetDataRef {
        unsafe {
            target::LLVMGetModuleDataLayout(LLVMGetGlobalParent(self.enclosing_function().as_value_ref()))
        }
    }

    /// How many bytes the load or store `access` of this value covers.
    pub(crate) fn store_size(self, access: Node<'c>) -> u64 {
        unsafe { target::LLVMStoreSizeOfType(access.data_layout(), LLVMTypeOf(self.0)) }
    }

    /// How many bytes a `getelementptr` adds, if that is constant and not negative.
    pub(crate) fn constant_offset(self) -> Option<u64> {
        let (layout, mut ty, mut offset) =
            (self.data_layout(), unsafe { LLVMGetGEPSourceElementType(self.0) }, 0u64);
        for (depth, index) in self.operands().skip(1).enumerate() {
            let index = u32::try_from(index.constant()?).ok().filter(|&index| index as i32 >= 0)?;
            if depth > 0 && unsafe { LLVMGetTypeKind(ty) } == LLVMTypeKind::LLVMStructTypeKind {
                offset += unsafe { target::LLVMOffsetOfElement(layout, ty, index) };
                ty = unsafe { LLVMStructGetTypeAtIndex(ty, index) };
            } else {
                ty = if depth > 0 { unsafe { LLVMGetElementType(ty) } } else { ty };
                offset += u64::from(index) * unsafe { target::LLVMABISizeOfType(layout, ty) };
            }
        }
        Some(offset)
    }

    /// Each index of a `getelementptr` into an array, with the size of an element and their number, or 0 for that.
    pub(crate) fn indices(self) -> Vec<(Node<'c>, u64, u64)> {
        let (layout, mut ty, mut all) =
            (self.data_layout(), unsafe { LLVMGetGEPSourceElementType(self.0) }, Vec::new());
        for (depth, index) in self.operands().skip(1).enumerate() {
            let len = match unsafe { LLVMGetTypeKind(ty) } {
                _ if depth == 0 => 0,
                LLVMTypeKind::LLVMArrayTypeKind => unsafe { LLVMGetArrayLength2(ty) },
                _ => break,
            };
            ty = if depth > 0 { unsafe { LLVMGetElementType(ty) } } else { ty };
            all.push((index, unsafe { target::LLVMABISizeOfType(layout, ty) }, len));
        }
        all
    }

    /// The size of the variable or member that this points to, if that is plain to see from `user`.
    pub(crate) fn object_size(self, user: Node<'c>) -> Option<u64> {
        let ty = match self.opcode() {
            Some(Opcode::LLVMAlloca) => unsafe { LLVMGetAllocatedType(self.0) },
            Some(Opcode::LLVMGetElementPtr) => {
                let outer = unsafe { LLVMGetGEPSourceElementType(self.0) };
                let is_structure = unsafe { LLVMGetTypeKind(outer) } == LLVMTypeKind::LLVMStructTypeKind;
                let member = self.operands().nth(2).filter(|_| is_structure)?.constant()?;
                unsafe { LLVMStructGetTypeAtIndex(outer, member as u32) }
            }
            _ if self.is(LLVMIsAGlobalVariable) => unsafe { LLVMGlobalGetValueType(self.0) },
            _ => return None,
        };
        unsafe { (LLVMTypeIsSized(ty) != 0).then(|| target::LLVMABISizeOfType(user.data_layout(), ty)) }
    }

    /// Whether this is a `getelementptr`, as an instruction or as a constant.
    pub(crate) fn is_element_address(self) -> bool {
        self.has(Opcode::LLVMGetElementPtr)
            || self.is(LLVMIsAConstantExpr)
                && unsafe { LLVMGetConstOpcode(self.0) } == Opcode::LLVMGetElementPtr
    }

    /// Whether this is a local or a global variable.
    pub(crate) fn is_variable(self) -> bool {
        self.has(Opcode::LLVMAlloca) || self.is(LLVMIsAGlobalVariable)
    }

    /// Whether this is a variable-length array, or the result of `alloca`.
    pub(crate) fn is_sized_at_run_time(self) -> bool {
        self.has(Opcode::LLVMAlloca) && self.operand(0).constant() != Some(1)
    }

    /// Whether this variable is an array. Clang gives one whose tail is all zeros a packed structure as its type.
    pub(crate) fn is_array(self) -> bool {
        assert!(self.is_variable());
        unsafe {
            let ty = if self.has(Opcode::LLVMAlloca) {
                LLVMGetAllocatedType(self.0)
            } else {
                LLVMGlobalGetValueType(self.0)
            };
            match LLVMGetTypeKind(ty) {
                LLVMTypeKind::LLVMArrayTypeKind => true,
                LLVMTypeKind::LLVMStructTypeKind
                    if LLVMIsLiteralStruct(ty) != 0 && LLVMIsPackedStruct(ty) != 0 =>
                {
                    true
                }
                _ => self.is_sized_at_run_time(),
            }
        }
    }

    pub(crate) fn is_pointer(self) -> bool {
        self.type_kind() == LLVMTypeKind::LLVMPointerTypeKind
    }

    /// Whether this is a pointer into the ordinary address space, and not one relative to a segment.
    pub(crate) fn is_plain_pointer(self) -> bool {
        self.is_pointer() && unsafe { LLVMGetPointerAddressSpace(LLVMTypeOf(self.0)) } == 0
    }

    /// A key that all pointers to one variable share, and all pointers to one member of a type of structure.
    pub(crate) fn variable_key(self) -> Option<(usize, u128)> {
        if !self.has(Opcode::LLVMGetElementPtr) {
            return (self.has(Opcode::LLVMAlloca) || self.is(LLVMIsAGlobalVariable))
                .then_some((self.0.addr(), 0));
        }
        let ty = unsafe { LLVMGetGEPSourceElementType(self.0) };
        let is_structure = unsafe { LLVMGetTypeKind(ty) } == LLVMTypeKind::LLVMStructTypeKind;
        Some((ty.addr(), self.operands().nth(2).filter(|_| is_structure)?.constant()?))
    }

    pub(crate) fn is_void(self) -> bool {
        self.type_kind() == LLVMTypeKind::LLVMVoidTypeKind
    }

    // Constants

    pub(crate) fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    pub(crate) fn is_null(self) -> bool {
        self.is_constant() && unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub(crate) fn is_undefined(self) -> bool {
        self.is(LLVMIsAUndefValue)
    }

    /// The bits of a constant integer.
    pub(crate) fn constant(self) -> Option<u128> {
        let bits = self.int_bits().filter(|_| self.is(LLVMIsAConstantInt))?;
        if bits <= 64 {
            return Some(unsafe { LLVMConstIntGetZExtValue(self.0) }.into());
        }
        // The C API reads no more than 64 bits of a constant, except by printing it.
        Some(self.printed().rsplit(' ').next()?.parse::<i128>().ok()? as u128 & u128::MAX >> (128 - bits))
    }

    /// The value of a constant float, if an `f64` holds it exactly.
    pub(crate) fn float_constant(self) -> Option<f64> {
        let mut is_rounded = 0;
        let value = (self.is(LLVMIsAConstantFP) && self.float_bits().is_some())
            .then(|| unsafe { LLVMConstRealGetDouble(self.0, &mut is_rounded) });
        value.filter(|_| is_rounded == 0)
    }

    /// A member of a global's constant structure or array.
    pub(crate) fn member(self, index: u32) -> Option<Node<'c>> {
        let aggregate = if self.is(LLVMIsAGlobalVariable) { self.operands().next()? } else { self };
        aggregate.is_constant().then(|| Node::wrap(unsafe { LLVMGetAggregateElement(aggregate.0, index) }))?
    }

    /// The C string in a global.
    pub(crate) fn string(self) -> Option<&'c CStr> {
        let array = self.operands().next().filter(|array| array.is(LLVMIsAConstantDataArray))?;
        let mut len = 0;
        let start = unsafe { LLVMGetAsString(array.0, &mut len) };
        CStr::from_bytes_until_nul(text(start, len)).ok()
    }

    // Globals

    pub(crate) fn is_constant_global(self) -> bool {
        self.is(LLVMIsAGlobalVariable) && unsafe { LLVMIsGlobalConstant(self.0) != 0 }
    }

    /// Whether this is a variable that this module defines, and that the linker cannot replace or extend.
    pub(crate) fn is_defined_for_good(self) -> bool {
        use Linkage::*;
        self.is(LLVMIsAGlobalVariable)
            && unsafe {
                LLVMIsDeclaration(self.0) == 0
                    && LLVMGetSection(self.0).as_ref().is_none_or(|&first| first == 0)
            }
            && matches!(self.linkage(), LLVMExternalLinkage | LLVMInternalLinkage | LLVMPrivateLinkage)
    }

    pub(crate) fn is_ifunc(self) -> bool {
        self.is(LLVMIsAGlobalIFunc)
    }

    pub(crate) fn is_argument(self) -> bool {
        self.is(LLVMIsAArgument)
    }

    /// The function that an argument belongs to, and its position there.
    pub(crate) fn parameter_of(self) -> Option<(Node<'c>, usize)> {
        let function =
            self.is_argument().then(|| Node(unsafe { LLVMGetParamParent(self.0) }, PhantomData))?;
        Some((function, function.function()?.get_param_iter().position(|value| Node::of(value) == self)?))
    }

    pub(crate) fn linkage(self) -> Linkage {
        unsafe { LLVMGetLinkage(self.0) }
    }

    /// Makes a function local to its module.
    pub(crate) fn internalise(self) {
        unsafe {
            comdat::LLVMSetComdat(self.0, null_mut());
            LLVMSetLinkage(self.0, Linkage::LLVMInternalLinkage);
        }
    }

    /// Puts the constant `data` just before a function's code.
    pub(crate) fn set_prefix(self, data: Node<'c>) {
        unsafe { LLVMSetPrefixData(self.0, data.0) }
    }

    /// Gives a function a second, external name.
    pub(crate) fn add_alias(self, name: &str) {
        let name = std::ffi::CString::new(name).unwrap_or_default();
        unsafe {
            LLVMAddAlias2(
                LLVMGetGlobalParent(self.0),
                LLVMGlobalGetValueType(self.0),
                0,
                self.0,
                name.as_ptr(),
            );
        }
    }
}
