//! Reading and editing LLVM values of any class.
//!
//! Inkwell builds IR well, but its typed values panic on operands such as metadata and tokens, and it
//! lacks some accessors. All calls into LLVM's C API are here. A [`Node`] must not be used once erased.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each block passes a live value of a checked class")]

mod debug;

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::null_mut;

use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{LLVMIntPredicate, LLVMRealPredicate, LLVMTailCallKind, LLVMTypeKind, LLVMValueKind};
pub(crate) use inkwell::llvm_sys::{LLVMLinkage as Linkage, LLVMOpcode as Opcode};
use inkwell::llvm_sys::{comdat, debuginfo, support, target};
use inkwell::module::Module;
use inkwell::types::AsTypeRef;
use inkwell::values::{AsValueRef, BasicValueEnum, FunctionValue, InstructionValue, IntValue};

pub(crate) use debug::DebugType;

/// Any value: an instruction, argument, constant, global or block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node<'c>(LLVMValueRef, PhantomData<&'c ()>);

/// A place in the source, with the file's path as the compiler spelled it.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub(crate) file: std::path::PathBuf,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

/// An integer comparison as `left < right`, `left <= right` or `left == right`, or its negation.
pub(crate) struct Comparison<'c> {
    pub(crate) action: brink_protocol::Action,
    pub(crate) negated: bool,
    /// `None` where the sign makes no difference.
    pub(crate) signed: Option<bool>,
    pub(crate) operands: [Node<'c>; 2],
}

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

    /// The name, or an empty string if it has none or is not UTF-8.
    pub(crate) fn name(self) -> &'c str {
        let mut len = 0;
        let start = unsafe { LLVMGetValueName2(self.0, &mut len) };
        str::from_utf8(text(start, len)).unwrap_or_default()
    }

    /// The name that clang gave an instruction, less the number that makes it unique.
    pub(crate) fn stem(self) -> &'c str {
        self.name().trim_end_matches(|c: char| c.is_ascii_digit())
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
        Node(unsafe { LLVMGetOperand(self.0, index as u32) }, PhantomData)
    }

    pub(crate) fn set_operand(self, index: usize, value: Node<'c>) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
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

    /// Erases an instruction that has no uses.
    pub(crate) fn erase(self) {
        unsafe { LLVMInstructionEraseFromParent(self.0) }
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

    pub(crate) fn is_pointer(self) -> bool {
        self.type_kind() == LLVMTypeKind::LLVMPointerTypeKind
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
        let printed = inkwell::values::AnyValue::print_to_string(&self.int()).to_string();
        Some(printed.rsplit(' ').next()?.parse::<i128>().ok()? as u128 & u128::MAX >> (128 - bits))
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

    // Instructions

    pub(crate) fn block(self) -> BasicBlock<'c> {
        unsafe { BasicBlock::new(LLVMGetInstructionParent(self.0)) }.expect("an instruction lies in a block")
    }

    pub(crate) fn enclosing_function(self) -> FunctionValue<'c> {
        self.block().get_parent().expect("a block lies in a function")
    }

    pub(crate) fn next(self) -> Option<Node<'c>> {
        Node::wrap(unsafe { LLVMGetNextInstruction(self.0) })
    }

    pub(crate) fn previous(self) -> Option<Node<'c>> {
        Node::wrap(unsafe { LLVMGetPreviousInstruction(self.0) })
    }

    /// Points `builder` before this instruction, with its source location.
    pub(crate) fn insert_before(self, builder: &Builder<'c>) {
        assert!(self.opcode().is_some());
        unsafe {
            builder.position_before(&InstructionValue::new(self.0));
            LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), debuginfo::LLVMInstructionGetDebugLoc(self.0));
        }
    }

    pub(crate) fn is_call(self) -> bool {
        self.has(Opcode::LLVMCall) || self.has(Opcode::LLVMInvoke)
    }

    /// What a call calls: a function, a pointer or inline assembly.
    pub(crate) fn callee(self) -> Option<Node<'c>> {
        self.is_call().then(|| Node(unsafe { LLVMGetCalledValue(self.0) }, PhantomData))
    }

    /// The name of the function that a call calls, less what marks a renamed or fortified library function.
    pub(crate) fn callee_name(self) -> Option<&'c str> {
        let name = self.callee().filter(|callee| callee.is(LLVMIsAFunction))?.name();
        Some(name.trim_start_matches('\u{1}').trim_end_matches(".inline"))
    }

    /// Whether this calls real code of the program or a library: no intrinsic, assembly or marker.
    pub(crate) fn is_real_call(self) -> bool {
        let is_real = |callee: Node| {
            let is_inline_asm =
                unsafe { LLVMGetValueKind(callee.0) } == LLVMValueKind::LLVMInlineAsmValueKind;
            !is_inline_asm && !callee.name().starts_with("llvm.") && !callee.name().starts_with("brink.")
        };
        self.callee().is_some_and(is_real)
    }

    pub(crate) fn arguments(self) -> Vec<Node<'c>> {
        self.operands().take(unsafe { LLVMGetNumArgOperands(self.0) } as usize).collect()
    }

    pub(crate) fn is_must_tail_call(self) -> bool {
        self.has(Opcode::LLVMCall)
            && unsafe { LLVMGetTailCallKind(self.0) } == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    pub(crate) fn clear_tail_call(self) {
        unsafe { LLVMSetTailCallKind(self.0, LLVMTailCallKind::LLVMTailCallKindNone) }
    }

    /// The value of an attribute of a call or function: at 0 for the result, from 1 for the parameters.
    pub(crate) fn attribute(self, index: u32, name: &str) -> Option<u64> {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = match () {
                () if self.is_call() => LLVMGetCallSiteEnumAttribute(self.0, index, kind),
                () if self.is(LLVMIsAFunction) => LLVMGetEnumAttributeAtIndex(self.0, index, kind),
                () => null_mut(),
            };
            (!attribute.is_null()).then(|| LLVMGetEnumAttributeValue(attribute))
        }
    }

    /// Drops a call's promise about the memory that it touches.
    pub(crate) fn forget_memory_effects(self) {
        assert!(self.is_call());
        unsafe {
            LLVMRemoveCallSiteEnumAttribute(
                self.0,
                u32::MAX,
                LLVMGetEnumAttributeKindForName(c"memory".as_ptr(), 6),
            )
        }
    }

    pub(crate) fn function_attribute(self, name: &str) -> Option<u64> {
        self.attribute(u32::MAX, name)
    }

    fn metadata_kind(self, name: &str) -> u32 {
        let context = unsafe { LLVMGetTypeContext(LLVMTypeOf(self.0)) };
        unsafe { LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32) }
    }

    /// Whether this instruction is part of a sanitizer's check, and not of the program.
    pub(crate) fn is_check_code(self) -> bool {
        self.opcode().is_some()
            && unsafe { !LLVMGetMetadata(self.0, self.metadata_kind("nosanitize")).is_null() }
    }

    pub(crate) fn set_metadata(self, name: &str, node: impl AsValueRef) {
        unsafe { LLVMSetMetadata(self.0, self.metadata_kind(name), node.as_value_ref()) }
    }

    /// Where an instruction or function is in the source.
    pub(crate) fn location(self) -> Location {
        use std::os::unix::ffi::OsStrExt;
        let read = |get: unsafe extern "C" fn(LLVMValueRef, *mut u32) -> *const c_char| {
            let mut len = 0;
            let start = unsafe { get(self.0, &mut len) };
            std::path::Path::new(std::ffi::OsStr::from_bytes(text(start, len as usize)))
        };
        Location {
            file: read(LLVMGetDebugLocDirectory).join(read(LLVMGetDebugLocFilename)),
            line: unsafe { LLVMGetDebugLocLine(self.0) },
            column: unsafe { LLVMGetDebugLocColumn(self.0) },
        }
    }

    pub(crate) fn successors(self) -> Vec<BasicBlock<'c>> {
        let count = unsafe { LLVMGetNumSuccessors(self.0) };
        (0..count).filter_map(|index| unsafe { BasicBlock::new(LLVMGetSuccessor(self.0, index)) }).collect()
    }

    /// The values of a switch's cases.
    pub(crate) fn cases(self) -> Vec<u128> {
        self.operands().skip(2).filter_map(Node::constant).collect()
    }

    /// The values of a phi, each with the block that it comes from.
    pub(crate) fn incoming(self) -> Vec<(Node<'c>, BasicBlock<'c>)> {
        let block = |index: usize| unsafe { BasicBlock::new(LLVMGetIncomingBlock(self.0, index as u32)) };
        self.operands().enumerate().filter_map(|(index, value)| Some((value, block(index)?))).collect()
    }

    /// An `icmp` or `fcmp` in one of three forms. For floats, which way a NaN goes is not kept.
    pub(crate) fn comparison(self) -> Option<Comparison<'c>> {
        use LLVMIntPredicate::*;
        use LLVMRealPredicate::*;
        use brink_protocol::Action::{Equal, Less, LessOrEqual};
        let (action, negated, signed, swapped) = match self.opcode()? {
            Opcode::LLVMICmp => match unsafe { LLVMGetICmpPredicate(self.0) } {
                LLVMIntEQ => (Equal, false, None, false),
                LLVMIntNE => (Equal, true, None, false),
                p @ (LLVMIntSLT | LLVMIntULT) => (Less, false, Some(p == LLVMIntSLT), false),
                p @ (LLVMIntSLE | LLVMIntULE) => (LessOrEqual, false, Some(p == LLVMIntSLE), false),
                p @ (LLVMIntSGT | LLVMIntUGT) => (Less, false, Some(p == LLVMIntSGT), true),
                p @ (LLVMIntSGE | LLVMIntUGE) => (LessOrEqual, false, Some(p == LLVMIntSGE), true),
            },
            Opcode::LLVMFCmp => match unsafe { LLVMGetFCmpPredicate(self.0) } {
                p @ (LLVMRealOEQ | LLVMRealUEQ | LLVMRealONE | LLVMRealUNE) => {
                    (Equal, matches!(p, LLVMRealONE | LLVMRealUNE), None, false)
                }
                p @ (LLVMRealOLT | LLVMRealUGE) => (Less, p == LLVMRealUGE, None, false),
                p @ (LLVMRealOLE | LLVMRealUGT) => (LessOrEqual, p == LLVMRealUGT, None, false),
                p @ (LLVMRealOGT | LLVMRealULE) => (Less, p == LLVMRealULE, None, true),
                p @ (LLVMRealOGE | LLVMRealULT) => (LessOrEqual, p == LLVMRealULT, None, true),
                _ => return None,
            },
            _ => return None,
        };
        let operands = [self.operand(swapped.into()), self.operand((!swapped).into())];
        Some(Comparison { action, negated, signed, operands })
    }
}

/// The instructions of a block.
pub(crate) fn instructions_in(block: BasicBlock<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Node::wrap(unsafe { LLVMGetFirstInstruction(block.as_mut_ptr()) }), |at| at.next())
}

/// The instructions of a function, as they are now.
pub(crate) fn instructions(function: FunctionValue<'_>) -> Vec<Node<'_>> {
    function.get_basic_block_iter().flat_map(instructions_in).collect()
}

pub(crate) fn terminator(block: BasicBlock<'_>) -> Node<'_> {
    Node::wrap(unsafe { LLVMGetBasicBlockTerminator(block.as_mut_ptr()) }).expect("a block has a terminator")
}

/// The first instruction of a block that others may go before.
pub(crate) fn start_of(block: BasicBlock<'_>) -> Node<'_> {
    let leads = |at: &Node| {
        matches!(at.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMLandingPad | Opcode::LLVMAlloca))
    };
    instructions_in(block).find(|at| !leads(at)).expect("a block has a terminator")
}

/// The jumps into a block.
pub(crate) fn jumps_to(block: BasicBlock<'_>) -> Vec<Node<'_>> {
    let label = Node(unsafe { LLVMBasicBlockAsValue(block.as_mut_ptr()) }, PhantomData);
    label.users().filter(|user| user.opcode().is_some()).collect()
}

/// Deletes a block that nothing refers to.
pub(crate) fn delete_block(block: BasicBlock<'_>) {
    unsafe { LLVMDeleteBasicBlock(block.as_mut_ptr()) }
}

/// The functions that have a body.
pub(crate) fn definitions<'c>(module: &Module<'c>) -> Vec<FunctionValue<'c>> {
    module.get_functions().filter(|function| function.count_basic_blocks() > 0).collect()
}

/// All functions, aliases and ifuncs.
pub(crate) fn callables<'c>(module: &Module<'c>) -> Vec<Node<'c>> {
    let list = |first, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef| {
        std::iter::successors(Node::wrap(first), move |at: &Node| Node::wrap(unsafe { next(at.0) }))
    };
    let raw = module.as_mut_ptr();
    list(unsafe { LLVMGetFirstFunction(raw) }, LLVMGetNextFunction)
        .chain(list(unsafe { LLVMGetFirstGlobalAlias(raw) }, LLVMGetNextGlobalAlias))
        .chain(list(unsafe { LLVMGetFirstGlobalIFunc(raw) }, LLVMGetNextGlobalIFunc))
        .collect()
}

/// A structure or array constant of the given type.
pub(crate) fn constant_array<'c>(element: impl AsTypeRef, members: &[Node<'c>]) -> Node<'c> {
    let mut raw: Vec<_> = members.iter().map(|member| member.0).collect();
    Node(unsafe { LLVMConstArray2(element.as_type_ref(), raw.as_mut_ptr(), raw.len() as u64) }, PhantomData)
}

/// Removes the module-level assembly and gives it.
pub(crate) fn take_assembly(module: &Module<'_>) -> Vec<u8> {
    let mut len = 0;
    let assembly = text(unsafe { LLVMGetModuleInlineAsm(module.as_mut_ptr(), &mut len) }, len).to_vec();
    unsafe { LLVMSetModuleInlineAsm2(module.as_mut_ptr(), c"".as_ptr(), 0) };
    assembly
}

pub(crate) fn append_assembly(module: &Module<'_>, assembly: &[u8]) {
    unsafe { LLVMAppendModuleInlineAsm(module.as_mut_ptr(), assembly.as_ptr().cast(), assembly.len()) }
}

/// Sets LLVM's global options. Call it once in a process.
pub(crate) fn set_options(options: &[&CStr]) {
    let words: Vec<_> = [c"brink-cc"].iter().chain(options).map(|word| word.as_ptr()).collect();
    unsafe { support::LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr()) }
}

pub(crate) fn delete_global(global: inkwell::values::GlobalValue<'_>) {
    unsafe { global.delete() }
}

/// `base + offset` bytes.
pub(crate) fn offset<'c>(
    builder: &Builder<'c>,
    base: inkwell::values::PointerValue<'c>,
    bytes: IntValue<'c>,
) -> Result<inkwell::values::PointerValue<'c>, inkwell::builder::BuilderError> {
    unsafe { builder.build_gep(bytes.get_type().get_context().i8_type(), base, &[bytes], "") }
}
