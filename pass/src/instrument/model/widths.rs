//! What clang's i386 front end makes of a source: which operations have 32 bits there, and which values it narrows.
//!
//! The two modules of one source have alike instructions at alike places, whatever their types. A [`Key`] pairs them.

use anyhow::Result;
use brink_protocol::{Action, Class, Op, Type};
use inkwell::AddressSpace;
use inkwell::module::Module;
use rustc_hash::FxHashMap;

use crate::instrument::checks::{described, described_location};
use crate::instrument::sites::is_users_code;
use crate::ir::{self, Location, Node, Opcode};

/// In the judge, `(file, line, column, value: i64, told: *mut u8)` has UBSan report a cast that loses bits.
const CAST_CHECK: &str = "__brink_judge_cast";

/// An instruction's function, by its line and its number there; its place; its opcode; and its number among those alike.
pub(super) type Key = ((u32, u32), (u32, u32), u32, u32);

/// The sign and the action of `at`, if it is the intrinsic by which clang checks a sum, a difference or a product.
fn checked_action(at: Node<'_>) -> Option<(bool, Action)> {
    let name = at
        .callee_name()
        .filter(|_| at.is_check_code())?
        .strip_prefix("llvm.")?
        .split_once(".with.overflow.")?
        .0;
    let actions = [("add", Action::Add), ("sub", Action::Sub), ("mul", Action::Mul)];
    actions
        .into_iter()
        .find(|(own, _)| name.ends_with(own))
        .map(|(_, action)| (name.starts_with('s'), action))
}

/// The intrinsic that computes `result`, if that is the result of checked arithmetic.
pub(super) fn checked_by(result: Node<'_>) -> Option<Node<'_>> {
    let is_result = result.has(Opcode::LLVMExtractValue) && result.int_bits() > Some(1);
    is_result.then(|| result.operand(0)).filter(|&pair| checked_action(pair).is_some())
}

/// The instructions of the user's own in `module` that give integers, each with its key.
pub(super) fn keyed<'c>(module: &Module<'c>) -> Vec<(Key, Node<'c>)> {
    let (mut all, mut on_line) = (Vec::new(), FxHashMap::<u32, u32>::default());
    for function in ir::definitions(module).into_iter().filter(|&it| is_users_code(it)) {
        let line = Node::of(function).location().line;
        let (owner, mut counts) =
            ((line, *on_line.entry(line).and_modify(|count| *count += 1).or_default()), FxHashMap::default());
        for at in ir::instructions(function) {
            let is_programs = at.int_bits() >= Some(32) && (!at.is_check_code() || checked_by(at).is_some());
            if is_programs && at.inlined_at().is_empty() {
                let (place, opcode) = (at.position(), at.opcode().map_or(0, |opcode| opcode as u32));
                let ordinal = *counts.entry((place, opcode)).and_modify(|count| *count += 1).or_insert(0);
                all.push(((owner, place, opcode, ordinal), at));
            }
        }
    }
    all
}

/// An operation that has 32 bits on i386.
#[derive(Clone, Copy)]
pub(super) struct Narrow {
    pub(super) op: Op,
    /// Those of its operands that are constants there, such as a `sizeof`.
    pub(super) constants: [Option<u128>; 2],
}

/// What differs on i386, by the key of the instruction that gives the value.
#[derive(Default)]
pub(crate) struct Widths {
    pub(super) operations: FxHashMap<Key, Narrow>,
    /// Conversions of a 64-bit value to 32 bits, each with its place.
    pub(super) conversions: FxHashMap<Key, (Op, Location)>,
}

/// Whether `at` narrows a 64-bit value to 32 bits in the source.
fn is_narrowing(at: Node<'_>) -> bool {
    at.has(Opcode::LLVMTrunc)
        && at.stem() == "conv"
        && (at.operand(0).int_bits(), at.int_bits()) == (Some(64), Some(32))
}

/// The operation of the 32-bit `at`, if it is a signed division or the cast of a float.
fn unchecked_op(at: Node<'_>) -> Option<Op> {
    let cast = |signed| {
        let left = Type::float(at.operand(0).float_bits()?);
        Some(Op { action: Action::Convert, left, right: left, result: Type::int(signed, 32) })
    };
    match at.opcode()? {
        Opcode::LLVMSDiv => Some(Op::uniform(Action::Div, Type::int(true, 32))),
        Opcode::LLVMSRem => Some(Op::uniform(Action::Rem, Type::int(true, 32))),
        Opcode::LLVMFPToSI => cast(true),
        Opcode::LLVMFPToUI => cast(false),
        _ => None,
    }
}

/// The call of UBSan's handler for the implicit conversion `at`, which a cast lacks.
fn handler_of(at: Node<'_>) -> Option<Node<'_>> {
    at.users().find(|user| {
        user.callee_name().is_some_and(|name| name.starts_with("__ubsan_handle_implicit_conversion"))
    })
}

fn conversion(at: Node<'_>) -> (Op, Location) {
    let read = |data: Node| {
        let [from, to] = [1, 2].map(|index| data.member(index).and_then(described));
        Some((from?, to?, described_location(data)?))
    };
    let for_cast = || (Type::int(true, 64), Type { class: Class::Either, bits: 32 }, at.location());
    let (left, result, location) =
        handler_of(at).and_then(|call| read(call.operand(0))).unwrap_or_else(for_cast);
    (Op { action: Action::Convert, left, right: left, result }, location)
}

impl Widths {
    /// Reads the `module` that the i386 front end has made with UBSan's checks.
    pub(crate) fn of(module: &Module<'_>) -> Widths {
        let (all, mut widths) = (keyed(module), Widths::default());
        let keys = FxHashMap::from_iter(all.iter().map(|&(key, at)| (at, key)));
        let instructions = ir::definitions(module).into_iter().flat_map(ir::instructions);
        let shifts = instructions
            .filter(|at| at.callee_name().is_some_and(|it| it.starts_with("__ubsan_handle_shift")));
        let shifted = |call: Node| {
            let place = described_location(call.operand(0))?;
            Some(((place.line, place.column), call.operand(0).member(1).and_then(described)?))
        };
        let shifted = FxHashMap::from_iter(shifts.filter_map(shifted));
        for &(key, at) in all.iter().filter(|(_, at)| at.int_bits() == Some(32)) {
            let narrow =
                |op, of: Node| Narrow { op, constants: [0, 1].map(|side| of.operand(side).constant()) };
            if let Some((pair, (signed, action))) =
                checked_by(at).and_then(|pair| Some((pair, checked_action(pair)?)))
            {
                widths.operations.insert(key, narrow(Op::uniform(action, Type::int(signed, 32)), pair));
            } else if let Some(&left) =
                shifted.get(&at.position()).filter(|_| matches!(at.stem(), "shl" | "shr"))
            {
                let action = if at.stem() == "shl" { Action::Shl } else { Action::Shr };
                widths
                    .operations
                    .insert(key, narrow(Op { right: Type::int(true, 32), ..Op::uniform(action, left) }, at));
            } else if let Some(op) = unchecked_op(at) {
                widths.operations.insert(key, Narrow { op, constants: [None; 2] });
            } else if let Some(&source) = is_narrowing(at).then(|| keys.get(&at.operand(0))).flatten() {
                widths.conversions.insert(source, conversion(at));
            }
        }
        widths
    }
}

/// Has UBSan check each cast from 64 to 32 bits in the i386 `module`. Clang checks only implicit conversions.
pub(crate) fn check_casts(module: &Module<'_>) -> Result<()> {
    let context = module.get_context();
    let (builder, pointer, half) =
        (context.create_builder(), context.ptr_type(AddressSpace::default()), context.i32_type());
    let parameters = [pointer.into(), half.into(), half.into(), context.i64_type().into(), pointer.into()];
    let check = module.add_function(CAST_CHECK, context.void_type().fn_type(&parameters, false), None);
    for (_, at) in keyed(module).into_iter().filter(|&(_, at)| is_narrowing(at) && handler_of(at).is_none()) {
        let (Location { file, line, column }, told) =
            (at.location(), module.add_global(context.i8_type(), None, "brink.told"));
        told.set_initializer(&context.i8_type().const_zero());
        told.set_linkage(inkwell::module::Linkage::Private);
        at.insert_before(&builder);
        let file = builder.build_global_string_ptr(&file.to_string_lossy(), "")?.as_pointer_value();
        let [line, column] = [line, column].map(|number| half.const_int(number.into(), false).into());
        let arguments =
            [file.into(), line, column, at.operand(0).basic().into(), told.as_pointer_value().into()];
        builder.build_call(check, &arguments, "")?;
    }
    Ok(())
}
