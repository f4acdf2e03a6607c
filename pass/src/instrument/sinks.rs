//! Where a wrong value may end up, and where it starts. Only the twin keeps these marks.

use anyhow::Result;
use brink_protocol::{Action, Op, Type};

use super::branches::may_depend_on_input;
use super::sites::{Probe, Sites, declare_marker};
use super::sizes;
use crate::ir::{Linkage, Node, Opcode};

/// `(value)`, with the value's type after the name: this is the result of the guard that was last executed.
pub(crate) const RESULT_MARKER: &str = "brink.result.";

/// Functions that write out, or format, each number among their arguments from this position on.
const PRINTERS: &[(&[&str], usize)] = &[
    (&["putc", "fputc", "putchar", "putc_unlocked", "fputc_unlocked", "putchar_unlocked", "putw"], 0),
    (&["printf"], 1),
    (&["fprintf", "dprintf", "sprintf", "asprintf", "__printf_chk"], 2),
    (&["snprintf", "__fprintf_chk", "__dprintf_chk", "__asprintf_chk"], 3),
    (&["__sprintf_chk"], 4),
    (&["__snprintf_chk"], 5),
];

fn type_of(value: Node<'_>) -> Option<Type> {
    value.float_bits().map(Type::float).or(value.int_bits().map(|bits| Type::int(false, bits)))
}

/// The numbers that `at` puts to one of the uses that matter, that use, and the function that it calls.
fn uses<'c>(at: Node<'c>) -> Option<(Vec<Node<'c>>, Action, Option<&'c str>)> {
    if let Some((callee, sizes)) = sizes::taken_by(at).filter(|(_, sizes)| !sizes.is_empty()) {
        return Some((sizes, Action::Length, Some(callee)));
    }
    match at.opcode()? {
        Opcode::LLVMGetElementPtr => Some((at.operands().skip(1).collect(), Action::Address, None)),
        Opcode::LLVMRet if Node::of(at.enclosing_function()).linkage() == Linkage::LLVMExternalLinkage => {
            let follows_tail_call = at.previous().is_some_and(Node::is_must_tail_call);
            (!follows_tail_call).then(|| (at.operands().collect(), Action::Return, None))
        }
        _ => None,
    }
}

/// The numbers that the call `at` prints, and a short name for what it calls.
fn printed<'c>(at: Node<'c>) -> Option<(Vec<Node<'c>>, Action, Option<&'c str>)> {
    let name = at.callee_name()?;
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
            at.callee_name().unwrap_or_default(),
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

/// Marks the sinks among `body`.
pub(super) fn mark<'c>(sites: &mut Sites<'_, 'c>, body: &[Node<'c>]) -> Result<()> {
    for &at in body.iter().filter(|at| !at.is_check_code()) {
        for (values, action, callee) in uses(at).into_iter().chain(printed(at)) {
            for value in values.into_iter().filter(|&value| may_depend_on_input(&[value])) {
                if let Some(ty) = type_of(value) {
                    sites.add(Probe { callee, ..Probe::new(Op::uniform(action, ty), &[value], at) })?;
                }
            }
        }
        if let Some(span) = written(sites, at)? {
            let callee = at.callee_name().map(|name| if name.starts_with("_Z") { "write" } else { name });
            sites.add(Probe {
                callee,
                ..Probe::new(Op::uniform(Action::OutputBytes, Type::int(false, 64)), &span, at)
            })?;
        }
    }
    Ok(())
}

/// Marks `result` as that of the guard whose marker is `guard`, just after whichever of the two comes last.
pub(super) fn mark_result<'c>(sites: &Sites<'_, 'c>, guard: Node<'c>, result: Node<'c>) -> Result<()> {
    let is_computed =
        result.opcode().is_some_and(|opcode| !matches!(opcode, Opcode::LLVMPHI | Opcode::LLVMInvoke));
    if !is_computed {
        return Ok(());
    }
    let ty = result.basic().get_type().print_to_string().to_string();
    let is_earlier =
        std::iter::successors(guard.previous(), |at| at.previous()).take(256).any(|at| at == result);
    let Some(next) = if is_earlier { guard } else { result }.next() else { return Ok(()) };
    let arguments = [result.basic().into()];
    next.insert_before(&sites.builder);
    sites.builder.build_call(
        declare_marker(sites.module, &format!("{RESULT_MARKER}{ty}"), &arguments, false),
        &arguments,
        "",
    )?;
    Ok(())
}
