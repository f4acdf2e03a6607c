//! Telling a comparison that chooses a value from one that guards an action.
//!
//! `if (n > room) n = room` and `if (n > room) return` look alike in a run. A wrong value that turns the first has
//! bypassed nothing.

use brink_protocol::Idiom;

use super::idioms::is_any;
use crate::ir::{self, Node, Opcode};

/// An arm of a clamp has at most this many blocks. Each of clang's checks has left a split behind.
const LONGEST_ARM: usize = 6;

/// Whether two values are one, or are computed alike, as `end - at` twice is in `if (n > end - at) n = end - at`.
fn is_alike<'c>(a: Node<'c>, b: Node<'c>, depth: u32) -> bool {
    use Opcode::*;
    let [a, b] =
        [a, b].map(|it| if is_any(it, &[LLVMZExt, LLVMSExt, LLVMTrunc]) { it.operand(0) } else { it });
    a == b
        || depth > 0
            && is_any(a, &[LLVMLoad, LLVMGetElementPtr, LLVMAdd, LLVMSub, LLVMMul, LLVMPtrToInt, LLVMCall])
            && a.opcode() == b.opcode()
            && a.operands().count() == b.operands().count()
            && a.operands().zip(b.operands()).all(|(a, b)| is_alike(a, b, depth - 1))
}

/// Whether `value` is `operand`, or the address that it was read from, as in `std::min`.
fn stands_for<'c>(value: Node<'c>, operand: Node<'c>) -> bool {
    is_alike(value, operand, 5) || operand.has(Opcode::LLVMLoad) && is_alike(value, operand.operand(0), 5)
}

/// Whether the instruction `at` picks one of the `operands`, or replaces one with the other.
fn chooses<'c>(at: Node<'c>, operands: [Node<'c>; 2]) -> bool {
    matches!(at.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMStore))
        && operands.iter().all(|&operand| at.operands().any(|value| stands_for(value, operand)))
}

/// [`Idiom::Clamp`] if the `comparison` of `operands` is one.
pub(super) fn idiom<'c>(comparison: Node<'c>, operands: [Node<'c>; 2]) -> Option<Idiom> {
    let decides = |user: Node<'c>| {
        let starts = if user.has(Opcode::LLVMBr) { user.successors() } else { Vec::new() };
        let straight_on = |&block: &_| {
            Some(ir::terminator(block).successors()).filter(|next| next.len() == 1).map(|next| next[0])
        };
        let arms = starts
            .into_iter()
            .flat_map(|start| std::iter::successors(Some(start), straight_on).take(LONGEST_ARM));
        [user].into_iter().chain(arms.flat_map(ir::instructions_in)).any(|at| chooses(at, operands))
    };
    comparison.users().any(decides).then_some(Idiom::Clamp)
}
