//! Where a test has an argument from. A number that a call has given it may be a handle, and a pointer may have a length.

use brink_protocol::test_code::Provenance;

use super::sources::is_frameworks;
use crate::instrument::sites::is_users_code;
use crate::instrument::sizes;
use crate::ir::{Node, Opcode};

/// The most values that are looked at for one argument.
const REACH: usize = 128;
/// Functions of the C library whose results are no handles.
const PLAIN_RESULTS: [&str; 10] =
    ["strlen", "rand", "random", "drand48", "atoi", "abs", "pow", "sqrt", "sin", "cos"];

/// The variable or the pointer from which `address` is computed.
pub(super) fn base(address: Node<'_>) -> Node<'_> {
    let steps = std::iter::successors(Some(address), |at| at.is_element_address().then(|| at.operand(0)));
    steps.take(16).last().unwrap_or(address)
}

/// The values that are stored in `variable`. `None` if a call may store others.
fn stored_in(variable: Node<'_>) -> Option<Vec<Node<'_>>> {
    let (mut addresses, mut values) = (vec![variable], Vec::new());
    while let Some(address) = addresses.pop() {
        for user in address.users().take(REACH) {
            if user.is_element_address() {
                addresses.push(user);
            } else if user.has(Opcode::LLVMStore) {
                values.push(user.operand(0));
            } else if user.is_real_call() {
                return None;
            }
        }
    }
    Some(values)
}

/// Whether `address` lies in a parameter that a framework hands to the test, as GoogleTest's `GetParam()` does. Functions
/// such as `std::get` may have taken it apart.
fn is_parameter_of_test(address: Node<'_>) -> bool {
    let is_standard = |call: &Node| {
        call.callee()
            .and_then(Node::function)
            .is_some_and(|it| it.count_basic_blocks() > 0 && !is_users_code(it))
    };
    let calls = std::iter::successors(Some(base(address)), |call| {
        (call.is_call() && is_standard(call)).then(|| call.arguments().first().copied().map(base))?
    });
    let mut symbols = calls.take(8).filter(|it| it.is_call()).filter_map(Node::callee_name);
    symbols.any(|symbol| is_frameworks(symbol) && symbol.contains("8GetParam"))
}

/// What `value` is computed from. `None` if that may be a result of the library's.
fn origins(value: Node<'_>) -> Option<Vec<Node<'_>>> {
    if let Some((function, position)) = value.parameter_of() {
        let calls = function.users().filter(|call| call.callee() == Some(function));
        return Some(calls.filter_map(|call| call.arguments().get(position).copied()).collect());
    }
    match value.opcode() {
        Some(Opcode::LLVMLoad) => match base(value.operand(0)) {
            table if table.is_constant_global() => Some(Vec::new()),
            variable if variable.is_variable() => stored_in(variable),
            address if is_parameter_of_test(address) => Some(Vec::new()),
            _ => None,
        },
        Some(Opcode::LLVMCall | Opcode::LLVMInvoke) if value.is_real_call() => {
            let callee = value.callee()?.function()?;
            let is_standard = callee.count_basic_blocks() > 0 && !is_users_code(callee);
            (is_standard || PLAIN_RESULTS.contains(&value.callee_name()?)).then(Vec::new)
        }
        Some(_) => Some(value.operands().filter(|it| it.int_bits().or(it.float_bits()).is_some()).collect()),
        None => Some(Vec::new()),
    }
}

pub(super) fn of_number(number: Node<'_>) -> Provenance {
    let (mut values, mut next) = (vec![number], 0);
    while let Some(&value) = values.get(next).filter(|_| next < REACH) {
        let Some(earlier) = origins(value) else { return Provenance::Received };
        for source in earlier.into_iter().filter(|source| !source.is_constant()) {
            if !values.contains(&source) {
                values.push(source);
            }
        }
        next += 1;
    }
    Provenance::Chosen
}

/// `None` if `pointer`, which `call` passes, leads to just one number, one structure or a function.
pub(super) fn of_pointer<'c>(pointer: Node<'c>, call: Node<'c>) -> Option<Provenance> {
    let object = base(pointer);
    let is_at_start =
        pointer == object || pointer.operands().skip(1).all(Node::is_null) && pointer.operand(0) == object;
    if pointer.is_null() || pointer.function().is_some() {
        return None;
    } else if !object.is_variable() {
        let is_allocated = object.is_call() && !sizes::allocated_by(object).is_empty();
        return Some(if is_allocated { Provenance::Block } else { Provenance::Unknown });
    }
    match (object.is_array(), object.object_size(call)) {
        (true, Some(size)) if is_at_start && !object.is_sized_at_run_time() => Some(Provenance::Array(size)),
        (true, _) => Some(Provenance::Block),
        // A member of a structure may be an array.
        (false, _) => (pointer != object).then_some(Provenance::Unknown),
    }
}
