//! Carrying labels through atomic writes, at which DFSan clears them.
//!
//! Each gets a plain store of its value after it. DFSan adds the store of the label, and the plain store is then erased.
//! Another thread may see the value before its label, which costs that label and nothing more.

use anyhow::Result;
use inkwell::AtomicOrdering;
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::{BasicValueEnum, InstructionValue};

use crate::ir::{self, Node, Opcode};

/// The name of the values that those plain stores take.
const STAND_IN: &str = "brink.atomic";

/// The pointer that `at` writes through atomically, and the integer that it takes.
fn written<'c>(at: InstructionValue<'c>) -> Option<[Node<'c>; 2]> {
    let node = Node::of(at);
    let is_atomic = || at.get_atomic_ordering().is_ok_and(|order| order != AtomicOrdering::NotAtomic);
    let operands = match node.opcode()? {
        Opcode::LLVMStore if is_atomic() => [1, 0],
        Opcode::LLVMAtomicRMW => [0, 1],
        Opcode::LLVMAtomicCmpXchg => [0, 2],
        _ => return None,
    };
    Some(operands.map(|index| node.operand(index)))
        .filter(|[pointer, value]| pointer.is_plain_pointer() && value.int_bits().is_some())
}

/// `value` with the label of the integer `source` added. DFSan takes a choice to depend on its condition.
fn with_label_of<'c>(
    builder: &Builder<'c>,
    value: Node<'c>,
    source: Node<'c>,
    name: &str,
) -> Result<BasicValueEnum<'c>> {
    let zero = source.int().get_type().const_zero();
    let condition = builder.build_int_compare(inkwell::IntPredicate::EQ, source.int(), zero, "")?;
    Ok(builder.build_select(condition, value.basic(), value.basic(), name)?)
}

fn add_stand_in<'c>(builder: &Builder<'c>, at: Node<'c>, [pointer, value]: [Node<'c>; 2]) -> Result<()> {
    let (pointer, next) =
        (pointer.basic().into_pointer_value(), at.next().expect("a write is no terminator"));
    let mut stored = value;
    if !at.is_void() {
        at.insert_before(builder);
        let old = Node::of(builder.build_load(value.int().get_type(), pointer, "")?);
        next.insert_before(builder);
        let result = Node::of(with_label_of(builder, at, old, "")?);
        at.replace_uses(result);
        (1..=2).for_each(|side| result.set_operand(side, at));
        stored = Node::of(with_label_of(builder, value, old, "")?);
    }
    next.insert_before(builder);
    if !stored.is_constant() {
        builder.build_store(pointer, with_label_of(builder, stored, stored, STAND_IN)?)?;
    }
    Ok(())
}

/// Has `run_dfsan` instrument `module` so that atomic variables keep their labels.
pub(super) fn carry_labels(module: &Module<'_>, run_dfsan: impl FnOnce() -> Result<()>) -> Result<()> {
    let builder = module.get_context().create_builder();
    let blocks = ir::definitions(module).into_iter().flat_map(|function| function.get_basic_blocks());
    let all = blocks.flat_map(|block| block.get_instructions());
    let writes = Vec::from_iter(all.filter(|&at| written(at).is_some()));
    for &at in &writes {
        written(at).map(|operands| add_stand_in(&builder, Node::of(at), operands)).transpose()?;
    }
    run_dfsan()?;
    if !writes.is_empty() {
        let all = ir::definitions(module).into_iter().flat_map(ir::instructions);
        let is_stand_in = |at: &Node| at.has(Opcode::LLVMStore) && at.operand(0).name().starts_with(STAND_IN);
        Vec::from_iter(all.filter(is_stand_in)).into_iter().for_each(Node::erase);
    }
    Ok(())
}
