//! Where a wrong value may end up. Only the twin keeps these marks.

use anyhow::Result;
use brink_protocol::follow::Indexing;
use brink_protocol::symbols::OUTCOME_PREFIX;
use brink_protocol::{Action, Op, Type};
use inkwell::values::FunctionValue;

use super::branches::{comparer, may_have_label};
use super::libc::usual_name;
use super::sites::{Probe, Sites, is_users_code, names_of};
use super::{escapes, sizes};
use crate::ir::{self, Linkage, Node, Opcode};

/// Functions that write out, or format, each number among their arguments from this position on.
const PRINTERS: &[(&[&str], usize)] = &[
    (&["putc", "fputc", "putchar", "putc_unlocked", "fputc_unlocked", "putchar_unlocked", "putw"], 0),
    (&["printf"], 1),
    (&["fprintf", "dprintf", "sprintf", "asprintf", "__printf_chk"], 2),
    (&["snprintf", "__fprintf_chk", "__dprintf_chk", "__asprintf_chk"], 3),
    (&["__sprintf_chk"], 4),
    (&["__snprintf_chk"], 5),
];

/// Functions whose 64-bit arguments are all lengths, besides those that have guards for negative sizes.
const MEASURERS: &[&str] = &["memcmp", "bcmp", "memchr", "memrchr", "strncmp", "strncasecmp", "strnlen"];
/// The members of `std::string` of which the same holds.
const STRING_MEMBERS: &[&str] =
    &["basic_string", "resize", "reserve", "append", "assign", "_M_append", "_M_construct", "_M_create"];

/// A short name for what `at` calls, and the sizes that it takes, if it takes any.
fn sizes_of(at: Node<'_>) -> Option<(&str, Vec<Node<'_>>)> {
    let lengths = || {
        let symbol = at.callee_name()?;
        let is_string = symbol.starts_with("_ZNSt7__cxx1112basic_stringI")
            && names_of(symbol)
                .name
                .rsplit("::")
                .next()
                .is_some_and(|member| STRING_MEMBERS.contains(&member));
        let name = if is_string {
            "a std::string"
        } else {
            usual_name(at).filter(|name| MEASURERS.contains(name))?
        };
        Some((name, at.arguments().into_iter().filter(|argument| argument.int_bits() == Some(64)).collect()))
    };
    [sizes::taken_by(at), lengths()].into_iter().flatten().find(|(_, sizes)| !sizes.is_empty())
}

pub(super) fn type_of(value: Node<'_>) -> Option<Type> {
    value.float_bits().map(Type::float).or(value.int_bits().map(|bits| Type::int(false, bits)))
}

/// The numbers that `at` puts to one of the uses that matter, that use, and the function that it calls.
fn uses<'c>(at: Node<'c>) -> Option<(Vec<Node<'c>>, Action, Option<&'c str>)> {
    if let Some((callee, sizes)) = sizes_of(at) {
        return Some((sizes, Action::Length, Some(callee)));
    }
    match at.opcode()? {
        _ if at.callee_name().is_some_and(|name| name.starts_with(OUTCOME_PREFIX)) => {
            Some((at.arguments(), Action::Outcome, None))
        }
        Opcode::LLVMRet if Node::of(at.enclosing_function()).linkage() == Linkage::LLVMExternalLinkage => {
            let follows_tail_call = at.previous().is_some_and(Node::is_must_tail_call);
            (!follows_tail_call).then(|| (at.operands().collect(), Action::Return, None))
        }
        _ => None,
    }
}

/// The numbers that the call `at` prints, and a short name for what it calls.
fn printed<'c>(at: Node<'c>) -> Option<(Vec<Node<'c>>, Action, Option<&'c str>)> {
    let name = usual_name(at).and(at.callee_name())?;
    let is_stream = name.starts_with("_ZNSolsE") || name.starts_with("_ZNSo3put");
    let first = PRINTERS
        .iter()
        .find(|(names, _)| names.contains(&name))
        .map(|(_, first)| *first)
        .or(is_stream.then_some(1))?;
    let shown = if is_stream { "operator<<" } else { name.trim_start_matches('_').trim_end_matches("_chk") };
    Some((at.arguments().into_iter().skip(first).collect(), Action::Output, Some(shown)))
}

/// The address and length of the bytes that the call `at` writes out.
fn written<'c>(sites: &Sites<'_, 'c>, at: Node<'c>) -> Result<Option<[Node<'c>; 2]>> {
    let is_size = |value: Node| value.int_bits() == Some(64);
    Ok(
        match (
            usual_name(at).and(at.callee_name()).unwrap_or_default(),
            &if at.is_call() { at.arguments() } else { Vec::new() }[..],
        ) {
            ("fwrite" | "fwrite_unlocked", &[start, size, count, _])
                if start.is_pointer() && is_size(size) && is_size(count) =>
            {
                at.insert_before(&sites.builder);
                Some([start, Node::of(sites.builder.build_int_mul(size.int(), count.int(), "")?)])
            }
            ("write" | "pwrite" | "send" | "sendto" | "_ZNSo5writeEPKcl", &[_, start, len, ..])
                if start.is_pointer() && is_size(len) =>
            {
                Some([start, len])
            }
            _ => None,
        },
    )
}

/// Whether the call `at` copies, compares, reads or writes bytes, and so takes no number from behind its pointers.
pub(super) fn moves_bytes(at: Node<'_>) -> bool {
    comparer(at).is_some() || sizes_of(at).is_some()
}

/// Whether the element that `address` points to is read or written at once.
fn is_accessed(address: Node<'_>) -> bool {
    // An access behind a branch may be meant only for the indices that are valid.
    let straight_on = |&block: &_| {
        Some(ir::terminator(block).successors()).filter(|next| next.len() == 1).map(|next| next[0])
    };
    let blocks = Vec::from_iter(std::iter::successors(Some(address.block()), straight_on).take(16));
    address.users().filter(|user| blocks.contains(&user.block())).any(|user| match user.opcode() {
        Some(Opcode::LLVMLoad) => true,
        Some(Opcode::LLVMStore) => user.operand(1) == address,
        Some(Opcode::LLVMGetElementPtr) => {
            user.operands().skip(1).all(Node::is_constant) && is_accessed(user)
        }
        _ => false,
    })
}

/// Marks the indices of the `getelementptr` instruction `at`.
fn mark_indices<'c>(sites: &mut Sites<'_, 'c>, at: Node<'c>) -> Result<()> {
    let mut is_at_start = true;
    for (index, stride, len) in at.indices() {
        if let Some(bits) = index.int_bits().filter(|_| at.is_pointer() && !index.is_constant()) {
            // An array of one element at the end of a structure is an old way to write a flexible one.
            let len = u32::try_from(len).ok().filter(|&len| len > 1).unwrap_or(0);
            let stride = u32::try_from(stride).ok().filter(|_| is_at_start).unwrap_or(0);
            let indexing = Indexing { stride, len, is_accessed: is_accessed(at) }.pack();
            let indexing = Node::of(crate::lower::constant(sites.module.get_context(), 128, indexing));
            let op = Op::uniform(Action::Address, Type::int(false, bits));
            if may_have_label(sites, &[index]) {
                sites.add(Probe::new(op, &[index, at.operand(0), indexing], at))?;
            }
        }
        is_at_start &= index.is_null();
    }
    Ok(())
}

/// Marks the call `at` if it frees a block, or if it leads from the user's code into that of a system header. A sink
/// in there is shown at this call.
fn mark_call<'c>(sites: &mut Sites<'_, 'c>, at: Node<'c>) -> Result<()> {
    let is_template = |callee: FunctionValue| callee.count_basic_blocks() > 0 && !is_users_code(callee);
    let name = usual_name(at);
    let action = match at.callee().and_then(Node::function) {
        _ if matches!(name, Some("free" | "delete")) => Action::Release,
        Some(callee) if is_template(callee) && is_users_code(at.enclosing_function()) => Action::Enter,
        _ => return Ok(()),
    };
    let callee = name.filter(|_| action == Action::Release).map(String::from);
    let (op, unused) = (Op::uniform(action, Type::int(false, 32)), Node::of(sites.number(0)));
    sites.add(Probe { callee, ..Probe::new(op, &[unused], at) })
}

/// Marks the sinks among `body`.
pub(super) fn mark<'c>(sites: &mut Sites<'_, 'c>, body: &[Node<'c>]) -> Result<()> {
    for &at in body.iter().filter(|at| !at.is_check_code()) {
        if at.is_real_call() {
            mark_call(sites, at)?;
        }
        if at.has(Opcode::LLVMGetElementPtr) {
            mark_indices(sites, at)?;
        }
        super::accesses::mark(sites, at)?;
        let mut explained = Vec::new();
        for (values, action, callee) in uses(at).into_iter().chain(printed(at)) {
            for value in Vec::from_iter(values.into_iter().filter(|&value| may_have_label(sites, &[value]))) {
                if let Some(ty) = type_of(value) {
                    let callee = callee.map(str::to_owned);
                    sites.add(Probe { callee, ..Probe::new(Op::uniform(action, ty), &[value], at) })?;
                    explained.push(value);
                }
            }
        }
        if let Some(span) = written(sites, at)? {
            let callee =
                at.callee_name().map(|name| if name.starts_with("_Z") { "write" } else { name }.into());
            sites.add(Probe {
                callee,
                ..Probe::new(Op::uniform(Action::OutputBytes, Type::int(false, 64)), &span, at)
            })?;
        }
        escapes::mark(sites, at, &explained)?;
    }
    Ok(())
}
