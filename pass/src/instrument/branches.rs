//! The program's own branches: comparisons, switches and calls that compare strings.

use anyhow::Result;
use brink_protocol::symbols::bytes_flags::{ANY_CASE, PREFIX, TERMINATED};
use brink_protocol::{Action, Op, Type};
use rustc_hash::FxHashSet;

use super::casts::Signs;
use super::control_flow::ControlFlow;
use super::sites::{Probe, Sites};
use crate::ir::{Node, Opcode};

/// Functions that compare strings: whether their third argument limits the length, and how they compare.
const COMPARERS: &[(&str, bool, u128)] = &[
    ("memcmp", true, 0),
    ("bcmp", true, 0),
    ("strcmp", false, TERMINATED),
    ("strcoll", false, TERMINATED),
    ("strncmp", true, TERMINATED),
    ("strcasecmp", false, TERMINATED | ANY_CASE),
    ("strncasecmp", true, TERMINATED | ANY_CASE),
    ("strstr", false, TERMINATED | PREFIX),
    ("strcasestr", false, TERMINATED | PREFIX | ANY_CASE),
    (STRING_COMPARERS[0], false, TERMINATED),
    (STRING_COMPARERS[1], false, TERMINATED),
];

/// `std::string::compare`, with a C string and with another `std::string`. Each starts with a pointer to its text.
const STRING_COMPARERS: [&str; 2] = [
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc",
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareERKS4_",
];

pub(super) fn mark<'c>(
    sites: &mut Sites<'_, 'c>,
    body: &[Node<'c>],
    signs: &Signs<'c>,
    flow: &ControlFlow<'c>,
) -> Result<()> {
    for &at in body.iter().filter(|at| !at.is_check_code()) {
        let probe = match at.opcode() {
            Some(Opcode::LLVMICmp) if at.operand(0).is_pointer() => on_pointers(sites, at)?,
            _ if at.comparison().is_some() => on_numbers(at, signs),
            Some(Opcode::LLVMSwitch) if !super::tail_calls::is_scope_exit(at) => on_switch(at),
            _ => on_strings(sites, at)?,
        };
        // After a loop, its counter tells how often it has turned, which the input may decide.
        let is_count =
            |value: Node<'c>| value.has(Opcode::LLVMPHI) && flow.is_after_loop(value.block(), at.block());
        if let Some(probe) = probe.filter(|it| it.callee.is_some() || flows_from(&it.operands, is_count)) {
            sites.add(probe)?;
        }
    }
    Ok(())
}

fn on_numbers<'c>(at: Node<'c>, signs: &Signs<'c>) -> Option<Probe<'c>> {
    let comparison = at.comparison()?;
    let [left, right] = comparison.operands;
    // The result of comparing strings has no label; the call itself is the branch.
    if [left, right].iter().any(|&operand| comparer(operand).is_some()) {
        return None;
    }
    let signed = comparison.signed.or(signs.of(left)).or(signs.of(right)).unwrap_or(true);
    let ty = left.float_bits().map(Type::float).or(left.int_bits().map(|bits| Type::int(signed, bits)))?;
    let idiom = super::clamps::idiom(at, [left, right]);
    Some(Probe { idiom, ..Probe::new(Op::uniform(comparison.action, ty), &[left, right], at) })
}

/// Compares the pointers' difference with zero, since addresses differ between the two variants.
fn on_pointers<'c>(sites: &Sites<'_, 'c>, at: Node<'c>) -> Result<Option<Probe<'c>>> {
    let Some(comparison) = at.comparison() else { return Ok(None) };
    let (builder, word) = (&sites.builder, sites.module.get_context().i64_type());
    let [left, right] = comparison.operands;
    let tells_of_input = left.callee_name().is_some_and(|name| name.contains("fgets"));
    at.insert_before(builder);
    let difference = if right.is_null() && tells_of_input {
        builder.build_int_z_extend(
            builder.build_is_not_null(left.basic().into_pointer_value(), "")?,
            word,
            "",
        )?
    } else if comparison.action == Action::Equal && ![left, right].iter().any(|&pointer| is_computed(pointer))
    {
        return Ok(None);
    } else {
        let [left, right] =
            [left, right].map(|at| builder.build_ptr_to_int(at.basic().into_pointer_value(), word, ""));
        builder.build_int_sub(left?, right?, "")?
    };
    let operands = [Node::of(difference), Node::of(word.const_zero())];
    let is_null_test = left.is_null() || right.is_null() && !tells_of_input;
    Ok((!is_null_test)
        .then(|| Probe::new(Op::uniform(comparison.action, Type::int(true, 64)), &operands, at)))
}

fn is_computed(pointer: Node<'_>) -> bool {
    let is_offset = |value: Node| value.has(Opcode::LLVMGetElementPtr);
    is_offset(pointer) || pointer.has(Opcode::LLVMPHI) && pointer.operands().any(is_offset)
}

fn on_switch(at: Node<'_>) -> Option<Probe<'_>> {
    let value = at.operand(0);
    let op = Op::uniform(Action::Switch, Type::int(true, value.int_bits()?));
    Some(Probe { cases: at.cases(), ..Probe::new(op, &[value], at) }).filter(|probe| !probe.cases.is_empty())
}

pub(super) fn comparer(call: Node<'_>) -> Option<&'static (&'static str, bool, u128)> {
    let name = call.callee_name()?;
    COMPARERS.iter().find(|(known, ..)| *known == name)
}

fn on_strings<'c>(sites: &Sites<'_, 'c>, at: Node<'c>) -> Result<Option<Probe<'c>>> {
    let Some(&(name, limited, flags)) = comparer(at) else { return Ok(None) };
    let (builder, context) = (&sites.builder, sites.module.get_context());
    let constant = |value| crate::lower::constant(context, 128, value);
    at.insert_before(builder);
    let (left, right, limit) = match at.arguments()[..] {
        [left, right] if !limited => (left, right, constant(u64::MAX.into())),
        [left, right, limit] if limited && limit.int_bits().is_some_and(|bits| bits <= 64) => {
            (left, right, builder.build_int_z_extend(limit.int(), context.i128_type(), "")?)
        }
        _ => return Ok(None),
    };
    if !left.is_pointer() || !right.is_pointer() {
        return Ok(None);
    }
    let mut operands = [left, right, Node::of(builder.build_or(limit, constant(flags), "")?)];
    let objects = STRING_COMPARERS.iter().position(|&known| known == name).map_or(0, |index| index + 1);
    for object in &mut operands[..objects] {
        let pointer = object.basic().into_pointer_value();
        *object = Node::of(builder.build_load(pointer.get_type(), pointer, "")?);
    }
    let probe = Probe::new(Op::uniform(Action::Bytes, Type::int(false, 128)), &operands, at);
    Ok(Some(Probe { callee: Some(if objects > 0 { "compare" } else { name }.into()), ..probe }))
}

/// Whether the input or a guarded operation flows into `values`. The counter of a loop with fixed bounds has no label.
pub(super) fn may_have_label<'c>(sites: &Sites<'_, 'c>, values: &[Node<'c>]) -> bool {
    flows_from(values, |value| sites.guarded.contains(&value))
}

/// Whether `values` come from anything but constants, or by way of a value that `is_source`.
fn flows_from<'c>(values: &[Node<'c>], is_source: impl Fn(Node<'c>) -> bool) -> bool {
    let mut seen = FxHashSet::default();
    let mut open = values.to_vec();
    while let Some(value) = open.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        }
        let opaque = value.is_call() || value.opcode().is_none() || value.operands().any(Node::is_pointer);
        if opaque || value.has(Opcode::LLVMLandingPad) || seen.len() > 32 || is_source(value) {
            return true;
        }
        open.extend(value.operands());
    }
    false
}
