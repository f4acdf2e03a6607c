//! Instructions and blocks.

use std::ffi::c_char;
use std::marker::PhantomData;
use std::ptr::null_mut;

use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMIntPredicate, LLVMRealPredicate, LLVMTailCallKind, LLVMValueKind, debuginfo};
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue, IntValue};

use super::{Node, Opcode, text};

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

impl<'c> Node<'c> {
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

    /// Moves this instruction to where `builder` stands.
    pub(crate) fn move_to(self, builder: &Builder<'c>) {
        assert!(self.opcode().is_some());
        let name = self.name();
        unsafe {
            LLVMInstructionRemoveFromParent(self.0);
            LLVMInsertIntoBuilder(builder.as_mut_ptr(), self.0);
        }
        self.rename(name);
    }

    pub(crate) fn is_call(self) -> bool {
        self.has(Opcode::LLVMCall) || self.has(Opcode::LLVMInvoke)
    }

    /// What a call calls: a function, a pointer or inline assembly.
    pub(crate) fn callee(self) -> Option<Node<'c>> {
        self.is_call().then(|| Node::wrap(unsafe { LLVMGetCalledValue(self.0) }))?
    }

    /// The name of the function that a call calls, less what marks a renamed or fortified library function.
    pub(crate) fn callee_name(self) -> Option<&'c str> {
        let name = self.callee().filter(|callee| callee.is(LLVMIsAFunction))?.name();
        Some(name.trim_start_matches('\u{1}').trim_end_matches(".inline"))
    }

    /// Whether this calls real code of the program or a library: no intrinsic, assembly or marker.
    pub(crate) fn is_real_call(self) -> bool {
        let is_real = |callee: Node| {
            !callee.is_assembly()
                && !callee.name().starts_with("llvm.")
                && !callee.name().starts_with("brink.")
        };
        self.callee().is_some_and(is_real)
    }

    pub(crate) fn arguments(self) -> Vec<Node<'c>> {
        self.operands().take(unsafe { LLVMGetNumArgOperands(self.0) } as usize).collect()
    }

    /// How many of a call's arguments come before its variable ones.
    pub(crate) fn fixed_arguments(self) -> usize {
        assert!(self.is_call());
        let ty = unsafe { LLVMGetCalledFunctionType(self.0) };
        unsafe { LLVMCountParamTypes(ty) as usize }
    }

    /// Whether this is a call that never returns, as a trap is.
    pub(crate) fn never_returns(self) -> bool {
        self.callee().is_some_and(|callee| callee.function_attribute("noreturn").is_some())
    }

    /// Keeps the optimiser from joining this call with another.
    pub(crate) fn forbid_merging(self) {
        assert!(self.is_call());
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(c"nomerge".as_ptr(), 7);
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(self.0)), kind, 0);
            LLVMAddCallSiteAttribute(self.0, u32::MAX, attribute);
        }
    }

    pub(crate) fn is_assembly(self) -> bool {
        (unsafe { LLVMGetValueKind(self.0) }) == LLVMValueKind::LLVMInlineAsmValueKind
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

    /// The size of the structure that a call or function takes by value at `position`, if it takes one in memory.
    pub(crate) fn by_value_size(self, position: u32, module: &inkwell::module::Module<'c>) -> Option<u64> {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(c"byval".as_ptr(), 5);
            let get = if self.is_call() { LLVMGetCallSiteEnumAttribute } else { LLVMGetEnumAttributeAtIndex };
            let attribute = Some(get(self.0, position + 1, kind)).filter(|attribute| !attribute.is_null())?;
            let layout = inkwell::llvm_sys::target::LLVMGetModuleDataLayout(module.as_mut_ptr());
            Some(inkwell::llvm_sys::target::LLVMABISizeOfType(layout, LLVMGetTypeAttributeValue(attribute)))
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

    /// Whether this sum, difference or product has the flag `nsw`, as those of C's signed types do.
    pub(crate) fn forbids_signed_wrap(self) -> bool {
        // SAFETY: the flag is read only of the instructions that have it.
        matches!(self.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMMul))
            && unsafe { LLVMGetNSW(self.0) != 0 }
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

    /// The line and column of an instruction.
    pub(crate) fn position(self) -> (u32, u32) {
        unsafe { (LLVMGetDebugLocLine(self.0), LLVMGetDebugLocColumn(self.0)) }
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

    /// The places of the calls through which an instruction has been inlined, innermost first.
    pub(crate) fn inlined_at(self) -> Vec<Location> {
        use std::os::unix::ffi::OsStrExt;
        let live = |location: LLVMMetadataRef| (!location.is_null()).then_some(location);
        let caller = |&location: &_| live(unsafe { debuginfo::LLVMDILocationGetInlinedAt(location) });
        let describe = |location| unsafe {
            let file = live(debuginfo::LLVMDIScopeGetFile(debuginfo::LLVMDILocationGetScope(location)))?;
            let [folder, name] =
                [debuginfo::LLVMDIFileGetDirectory, debuginfo::LLVMDIFileGetFilename].map(|get| {
                    let mut len = 0;
                    let start = get(file, &mut len);
                    std::path::Path::new(std::ffi::OsStr::from_bytes(text(start, len as usize)))
                });
            let (line, column) =
                (debuginfo::LLVMDILocationGetLine(location), debuginfo::LLVMDILocationGetColumn(location));
            Some(Location { file: folder.join(name), line, column })
        };
        let own = live(unsafe { debuginfo::LLVMInstructionGetDebugLoc(self.0) });
        std::iter::successors(own, caller).skip(1).filter_map(describe).collect()
    }

    /// The predicate of an `fcmp`, or of the intrinsic that stands for one where the rounding mode may change.
    fn float_predicate(self) -> Option<LLVMRealPredicate> {
        use LLVMRealPredicate::*;
        const NAMED: [(&[u8], LLVMRealPredicate); 6] = [
            (b"oeq", LLVMRealOEQ),
            (b"une", LLVMRealUNE),
            (b"olt", LLVMRealOLT),
            (b"ole", LLVMRealOLE),
            (b"ogt", LLVMRealOGT),
            (b"oge", LLVMRealOGE),
        ];
        if self.has(Opcode::LLVMFCmp) {
            return Some(unsafe { LLVMGetFCmpPredicate(self.0) });
        }
        self.callee_name().filter(|name| name.starts_with("llvm.experimental.constrained.fcmp"))?;
        let mut len = 0;
        let start = unsafe { LLVMGetMDString(self.operand(2).0, &mut len) };
        NAMED.iter().find(|(name, _)| *name == text(start, len as usize)).map(|&(_, predicate)| predicate)
    }

    pub(crate) fn successors(self) -> Vec<BasicBlock<'c>> {
        let count = unsafe { LLVMGetNumSuccessors(self.0) };
        (0..count).filter_map(|index| unsafe { BasicBlock::new(LLVMGetSuccessor(self.0, index)) }).collect()
    }

    /// The values of a switch's cases.
    pub(crate) fn cases(self) -> Vec<u128> {
        #[cfg(not(feature = "llvm22"))]
        let values = self.operands().skip(2);
        #[cfg(feature = "llvm22")]
        let values = (1..self.successors().len() as u32)
            .filter_map(|index| Node::wrap(unsafe { LLVMGetSwitchCaseValue(self.0, index) }));
        values.filter_map(Node::constant).collect()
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
            Opcode::LLVMFCmp | Opcode::LLVMCall => match self.float_predicate()? {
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

/// `base + offset` bytes.
pub(crate) fn offset<'c>(
    builder: &Builder<'c>,
    base: inkwell::values::PointerValue<'c>,
    bytes: IntValue<'c>,
) -> Result<inkwell::values::PointerValue<'c>, inkwell::builder::BuilderError> {
    unsafe { builder.build_gep(bytes.get_type().get_context().i8_type(), base, &[bytes], "") }
}
