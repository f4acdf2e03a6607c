//! Where a wrong value may leave the code that labels follow: plain libraries, variable arguments and assembly.

use anyhow::Result;
use brink_protocol::{Action, Op, Type};
use inkwell::AddressSpace;

use super::branches::may_have_label;
use super::sinks::type_of;
use super::sites::{Probe, Sites};
use crate::ir::{Linkage, Node};

/// Library functions whose result tells all that they make of a number, or which read no number from memory.
const HARMLESS: &[&str] = &[
    "toupper", "tolower", "frexp", "modf", "free", "fclose", "fflush", "ferror", "feof", "ftell", "fseek",
    "getc", "fgetc", "fgets", "scanf", "fscanf", "sscanf", "strlen", "strchr", "strrchr", "strcpy", "strcat",
    "strtol", "strtoul", "strtod", "stat", "fstat", "setjmp", "longjmp", "time", "qsort", "qsort_r",
];
/// How many bytes behind a pointer are looked at if the size of its object is not known.
const USUAL_PEEK: u64 = 16;
/// The most bytes that are looked at of an object whose size is known.
const LONGEST_PEEK: u64 = 256;

/// Marks the arguments of the call `at` that may escape. `explained` are those that have a sink of their own.
pub(super) fn mark<'c>(sites: &mut Sites<'_, 'c>, at: Node<'c>, explained: &[Node<'c>]) -> Result<()> {
    let Some(callee) = at.callee().filter(|callee| at.is_real_call() || callee.is_assembly()) else {
        return Ok(());
    };
    let symbol = at.callee_name().unwrap_or_default();
    let name = symbol.trim_start_matches("__isoc99_").trim_start_matches("__isoc23_").trim_start_matches('_');
    let has_body = callee.function().is_some_and(|function| function.count_basic_blocks() > 0);
    let is_library_copy = has_body
        && callee.linkage() == Linkage::LLVMAvailableExternallyLinkage
        && callee.function_attribute("alwaysinline").is_none();
    let is_opaque = is_library_copy || callee.is_assembly();
    // A function of numbers that writes no memory has only its result, which gets the labels of its arguments.
    const WRITES: u64 = 0b10_1010;
    let is_pure = at
        .function_attribute("memory")
        .or(callee.function_attribute("memory"))
        .is_some_and(|it| it & WRITES == 0);
    let is_maths = super::floats::is_guarded(at);
    let arguments = at.arguments();
    let is_numeric = !arguments.iter().any(|argument| argument.is_pointer());
    let is_harmless = HARMLESS.contains(&name);
    if is_maths || is_numeric && (is_pure || is_harmless) {
        return Ok(());
    }

    let context = sites.module.get_context();
    let nowhere = Node::of(context.ptr_type(AddressSpace::default()).const_null());
    let shown = match callee.function() {
        Some(_) => super::sites::names_of(symbol).name,
        None if callee.is_assembly() => "assembly".into(),
        None => "a function pointer".into(),
    };
    let peeks = !is_harmless && !symbol.starts_with("_Z") && !super::sinks::moves_bytes(at);
    for (index, &argument) in arguments.iter().enumerate() {
        let is_variable = index >= at.fixed_arguments();
        if has_body && !is_opaque && !is_variable || explained.contains(&argument) {
            continue;
        }
        let target = if is_opaque || is_variable { nowhere } else { callee };
        let (op, operands) = match type_of(argument) {
            Some(ty) if may_have_label(sites, &[argument]) => {
                (Op::uniform(Action::Escape, ty), vec![argument, target])
            }
            None if peeks
                && argument.is_pointer()
                && !argument.is_constant_global()
                && !argument.is_null() =>
            {
                let len = argument.object_size(at).map_or(USUAL_PEEK, |len| len.min(LONGEST_PEEK));
                let len = Node::of(context.i64_type().const_int(len, false));
                (Op::uniform(Action::EscapeBytes, Type::int(false, 64)), vec![argument, target, len])
            }
            _ => continue,
        };
        sites.add(Probe { callee: Some(shown.clone()), ..Probe::new(op, &operands, at) })?;
    }
    Ok(())
}
