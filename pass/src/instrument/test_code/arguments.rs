//! The hooks on what a test passes to functions that may be its library's.

use std::sync::Once;

use anyhow::Result;
use brink_protocol::calls::Hook;
use brink_protocol::test_code::{Passed, Provenance, TestCall};
use inkwell::support::{load_library_permanently, search_for_address_of_symbol};
use inkwell::values::FunctionValue;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{call_hook, file_name, id_of, provenance, sources};
use crate::instrument::sites::{Sites, is_users_code, names_of};
use crate::ir::{self, Node, Opcode};
use crate::lower::bits_of;

/// How the symbols of the C++ library and of the compiler's own support start.
const STANDARD_STARTS: [&str; 11] = [
    "_ZSt",
    "_ZNS",
    "_ZNKS",
    "_Zn",
    "_Zd",
    "_ZN9__gnu_cxx",
    "__cxa_",
    "__ubsan_",
    "__asan_",
    "__isoc",
    "__brink",
];

/// Whether the C or the C++ library has the function `symbol`.
fn is_standard(symbol: &str) -> bool {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        ["libc.so.6", "libm.so.6"].iter().for_each(|name| _ = load_library_permanently(name.as_ref()))
    });
    STANDARD_STARTS.iter().any(|start| symbol.starts_with(start))
        || search_for_address_of_symbol(symbol).is_some()
}

/// The function that `call` calls, if that may be the library's.
fn library_callee<'c>(call: Node<'c>, test_code: &FxHashSet<FunctionValue<'c>>) -> Option<FunctionValue<'c>> {
    let callee = call.callee().filter(|_| call.is_real_call() && !call.is_must_tail_call())?.function()?;
    let symbol = call.callee_name().filter(|symbol| !sources::is_frameworks(symbol))?;
    let is_librarys = match callee.count_basic_blocks() {
        0 => !is_standard(symbol),
        _ => !test_code.contains(&callee) && is_users_code(callee),
    };
    is_librarys.then_some(callee)
}

/// An operand that becomes an argument.
struct Operand<'c> {
    user: Node<'c>,
    index: usize,
    provenance: Provenance,
}

/// The literal from which the string object in `variable` is constructed.
fn string_literal(variable: Node<'_>) -> Option<Operand<'_>> {
    let constructs = |call: &Node| {
        let symbol = call.callee_name().unwrap_or_default();
        let is_constructor =
            symbol.contains("basic_string") && ["EC1", "EC2"].iter().any(|it| symbol.contains(it));
        let arguments = if is_constructor { call.arguments() } else { Vec::new() };
        matches!(arguments[..], [this, text, ..] if this == variable && text.is_constant_global())
            && arguments.iter().all(|argument| argument.is_pointer())
    };
    variable.users().find(constructs).map(|user| Operand {
        user,
        index: 1,
        provenance: Provenance::StringObject,
    })
}

/// The number that is stored in `variable`, if that is a temporary for a reference.
fn referred_number(variable: Node<'_>) -> Option<Operand<'_>> {
    let user = variable.users().find(|user| user.has(Opcode::LLVMStore) && variable.stem() == "ref.tmp")?;
    is_number(user.operand(0)).then(|| Operand {
        user,
        index: 0,
        provenance: provenance::of_number(user.operand(0)),
    })
}

fn is_number(value: Node<'_>) -> bool {
    value.int_bits().or(value.float_bits()).is_some_and(|bits| bits <= 64) && !value.is_undefined()
}

/// The operand to hook for the argument of `call` at `position`.
fn operand_for(call: Node<'_>, position: usize) -> Option<Operand<'_>> {
    let argument = call.operand(position);
    let own = |provenance| Operand { user: call, index: position, provenance };
    if !argument.is_plain_pointer() {
        return is_number(argument).then(|| own(provenance::of_number(argument)));
    }
    // A `std::string_view` is passed as the members that are loaded from it.
    let variable =
        if argument.has(Opcode::LLVMLoad) { provenance::base(argument.operand(0)) } else { argument };
    let inner = variable
        .has(Opcode::LLVMAlloca)
        .then(|| string_literal(variable).or_else(|| referred_number(variable)));
    let is_one_object = ["sret", "byval", "dereferenceable"]
        .iter()
        .any(|it| call.attribute(position as u32 + 1, it).is_some());
    inner.flatten().or_else(|| provenance::of_pointer(argument, call).filter(|_| !is_one_object).map(own))
}

/// Has `operand` go through the hook `id`.
fn reroute<'c>(sites: &Sites<'_, 'c>, &Operand { user, index, .. }: &Operand<'c>, id: u64) -> Result<()> {
    let (builder, old) = (&sites.builder, user.operand(index));
    user.insert_before(builder);
    let hook = if old.is_pointer() { Hook::Pointer } else { Hook::Number };
    let bits = call_hook(sites, hook, id, bits_of(builder, sites.module, old.basic())?)?;
    let new = match old.is_pointer() {
        true => builder.build_int_to_ptr(bits, old.basic().into_pointer_value().get_type(), "")?.into(),
        false => builder.build_bit_cast(bits, old.basic().get_type(), "")?,
    };
    user.set_operand(index, Node::of(new));
    Ok(())
}

/// Hooks the arguments of the calls in `function`, and gives the functions that those call.
pub(super) fn hook<'c>(
    sites: &mut Sites<'_, 'c>,
    function: FunctionValue<'c>,
    test_code: &FxHashSet<FunctionValue<'c>>,
) -> Result<Vec<FunctionValue<'c>>> {
    let (caller, file_name) = (names_of(Node::of(function).name()).name, file_name(function));
    let calls = ir::instructions(function)
        .into_iter()
        .filter_map(|call| Some((call, library_callee(call, test_code)?)));
    let (mut ordinals, mut callees) = (FxHashMap::<String, u32>::default(), Vec::new());
    for (call, callee) in calls {
        let symbol = call.callee_name().unwrap_or_default();
        // The name outlasts a fix that changes the type of a parameter, and the symbol does not.
        let name = names_of(symbol).name;
        let ordinal = *ordinals.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        let (mut arguments, mut has_pointer) = (Vec::new(), false);
        for position in 0..call.fixed_arguments() {
            let Some(operand) = operand_for(call, position) else { continue };
            let id = id_of(&[
                &file_name,
                &caller,
                &name,
                &format!("{ordinal}.{position}/{}", call.fixed_arguments()),
            ]);
            has_pointer |= operand.user.operand(operand.index).is_pointer();
            reroute(sites, &operand, id)?;
            arguments.push(Passed { id, position: position as u32, provenance: operand.provenance });
        }
        if has_pointer {
            call.next().unwrap_or_else(|| ir::start_of(call.successors()[0])).insert_before(&sites.builder);
            call_hook(sites, Hook::Returned, 0, sites.number(0))?;
        }
        if !arguments.is_empty() {
            let place = if call.position().0 == 0 { Node::of(function).location() } else { call.location() };
            let (file, caller) = (sites.file(&place.file), caller.clone());
            sites.table.test_code.calls.push(TestCall {
                callee: symbol.into(),
                caller,
                file,
                line: place.line,
                arguments,
            });
            callees.push(callee);
        }
    }
    Ok(callees)
}
