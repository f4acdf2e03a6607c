//! Telling a comparison that chooses a value from one that guards an action.
//!
//! `if (n > room) n = room` and `if (n > room) return` look alike in a run. A wrong value that turns the first has
//! bypassed nothing.

use brink_protocol::Idiom;

use super::idioms::is_same;
use crate::ir::{self, Node, Opcode};

/// Whether `value` is `operand`, or the address that it was read from, as in `std::min`.
fn stands_for(value: Node<'_>, operand: Node<'_>) -> bool {
    is_same(value, operand, 4) || operand.has(Opcode::LLVMLoad) && is_same(value, operand.operand(0), 4)
}

/// Whether the instruction `at` picks one of the `operands`, or replaces one with the other.
fn chooses(at: Node<'_>, operands: [Node<'_>; 2]) -> bool {
    matches!(at.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMStore))
        && operands.iter().all(|&operand| at.operands().any(|value| stands_for(value, operand)))
}

/// [`Idiom::Clamp`] if the `comparison` of `operands` is one.
pub(super) fn idiom(comparison: Node<'_>, operands: [Node<'_>; 2]) -> Option<Idiom> {
    let decides = |user: Node| {
        // Each arm is one block, and may go on to the block where the arms meet.
        let arms = if user.has(Opcode::LLVMBr) { user.successors() } else { Vec::new() };
        let onward = arms.iter().map(|&arm| ir::terminator(arm).successors()).filter(|next| next.len() == 1);
        let merged =
            onward.flat_map(|next| ir::instructions_in(next[0]).take_while(|at| at.has(Opcode::LLVMPHI)));
        let in_arms = arms.iter().flat_map(|&arm| ir::instructions_in(arm));
        [user].into_iter().chain(in_arms).chain(merged).any(|at| chooses(at, operands))
    };
    comparison.users().any(decides).then_some(Idiom::Clamp)
}
