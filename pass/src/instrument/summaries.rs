//! Ranges across functions: what the local functions of a module are passed, and what they return.
//!
//! ```c
//! static int read16(const unsigned char *p) { return p[0] * 256 + p[1]; }      // returns 0 to 65,535
//! static int row(int count) { return count * 12; }                             // so this cannot overflow
//! int size(const unsigned char *p) { return row(read16(p)); }
//! ```

use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

use super::control_flow::ControlFlow;
use super::ranges::{Range, Ranges};
use crate::ir::{self, Linkage, Node, Opcode};

/// Each round starts from the true ranges of the last, and takes them one call further.
const ROUNDS: usize = 4;

/// The range of each parameter, and of each function's result, when read as signed or not.
pub(super) type Summaries<'c> = FxHashMap<(Node<'c>, bool), Range>;

/// The calls of `function`, if nothing else can call it and all agree with its definition.
fn calls_of(function: FunctionValue<'_>) -> Option<Vec<Node<'_>>> {
    let node = Node::of(function);
    let parameters = || function.get_param_iter().map(|parameter| Node::of(parameter).int_bits());
    let is_plain_call = |call: &Node<'_>| {
        call.callee() == Some(node)
            && !call.arguments().contains(&node)
            && call.arguments().into_iter().map(Node::int_bits).eq(parameters())
            && (call.is_void() || Some(call.basic().get_type()) == function.get_type().get_return_type())
    };
    let is_local = matches!(node.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage);
    let calls =
        (is_local && node.function_attribute("naked").is_none()).then(|| Vec::from_iter(node.users()))?;
    calls.iter().all(is_plain_call).then_some(calls)
}

/// A value that becomes a parameter or a result, and the instruction that passes it.
struct Passing<'c> {
    value: Node<'c>,
    at: Node<'c>,
    /// The parameter, or the function.
    to: Node<'c>,
}

fn passings(function: FunctionValue<'_>) -> Vec<Passing<'_>> {
    let Some(calls) = calls_of(function) else { return Vec::new() };
    let arguments = calls.into_iter().flat_map(|at| {
        at.arguments().into_iter().zip(function.get_param_iter()).map(move |(value, to)| Passing {
            value,
            at,
            to: Node::of(to),
        })
    });
    let returns = function.get_basic_block_iter().map(ir::terminator).filter(|at| at.has(Opcode::LLVMRet));
    let results =
        returns.filter_map(|at| Some(Passing { value: at.operands().next()?, at, to: Node::of(function) }));
    arguments.chain(results).filter(|passing| passing.value.int_bits().is_some()).collect()
}

/// The summaries of a module whose functions have these `flows`, and no markers yet.
pub(super) fn of<'c>(
    flows: &FxHashMap<FunctionValue<'c>, ControlFlow<'c>>,
    functions: &[FunctionValue<'c>],
) -> Summaries<'c> {
    let all = Vec::from_iter(functions.iter().copied().flat_map(passings));
    let mut summaries = Summaries::default();
    for _ in 0..ROUNDS {
        let (mut next, mut ranges) = (Summaries::default(), FxHashMap::default());
        for &Passing { value, at, to } in &all {
            let function = at.enclosing_function();
            let ranges = ranges.entry(function).or_insert_with(|| Ranges::new(&flows[&function], &summaries));
            for signed in [false, true] {
                let range = ranges.at(value, signed, at.block());
                next.entry((to, signed)).and_modify(|known| *known = known.union(range)).or_insert(range);
            }
        }
        if next == summaries {
            break;
        }
        summaries = next;
    }
    summaries
}
