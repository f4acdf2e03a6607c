//! Coverage: a counter of its own for each edge, and a bit for each calling context.

use anyhow::Result;
use brink_protocol::{Action, Op, Type};
use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, IntValue};

use super::control_flow::ControlFlow;
use super::sites::{Probe, Sites, declare_marker};
use crate::ir::{self, Node};

/// `(counter)`: an edge was taken.
pub(crate) const EDGE_MARKER: &str = "brink.edge";
/// `(counter, site)`: a loop came round.
pub(crate) const LOOP_MARKER: &str = "brink.loop";
/// `(hash)`: a function was entered in some context.
pub(crate) const ENTRY_MARKER: &str = "brink.entry";

/// Marks the edges of `function`, whose critical edges have been split.
pub(super) fn mark<'c>(
    sites: &mut Sites<'_, 'c>,
    function: FunctionValue<'c>,
    flow: &ControlFlow<'c>,
) -> Result<()> {
    let blocks = function.get_basic_blocks();
    for &block in &blocks {
        let start = ir::start_of(block);
        let is_arm = ir::jumps_to(block).iter().any(|&jump| is_fork(jump));
        let counter = sites.number(sites.table.edges);
        if flow.loop_heads.contains(&block) {
            let located = ir::instructions_in(block).find(|at| at.location().line != 0).unwrap_or(start);
            let site =
                sites.describe(&Probe::new(Op::uniform(Action::Loop, Type::int(false, 8)), &[], located));
            call(sites, LOOP_MARKER, &[counter, site], start)?;
        } else if (is_arm || block == blocks[0] || block.get_name().to_bytes().starts_with(b"lpad"))
            && !is_implied(block)
        {
            call(sites, EDGE_MARKER, &[counter], start)?;
        } else {
            continue;
        }
        sites.table.edges += 1;
        sites.table.edge_forks.push(sites.behind.get(&block).copied());
    }
    if blocks.iter().any(|&block| is_fork(ir::terminator(block))) {
        let context = sites.context()?;
        let after_load = Node::of(context).next().expect("a load is no terminator");
        after_load.insert_before(&sites.builder);
        let hash = sites.builder.build_xor(context, sites.salt(usize::MAX), "")?;
        call(sites, ENTRY_MARKER, &[hash], after_load)?;
    }
    Ok(())
}

fn call<'c>(sites: &Sites<'_, 'c>, marker: &str, arguments: &[IntValue<'c>], before: Node<'c>) -> Result<()> {
    let arguments: Vec<BasicMetadataValueEnum> = arguments.iter().map(|&argument| argument.into()).collect();
    before.insert_before(&sites.builder);
    sites.builder.build_call(
        declare_marker(sites.module, marker, &arguments, None, false),
        &arguments,
        "",
    )?;
    Ok(())
}

pub(super) fn is_fork(jump: Node<'_>) -> bool {
    !jump.is_call() && !super::tail_calls::is_scope_exit(jump) && jump.successors().len() > 1
}

/// Whether `block` runs straight into a fork, so that the counters of the fork's arms add up to its own.
fn is_implied(mut block: BasicBlock<'_>) -> bool {
    for _ in 0..64 {
        let jump = ir::terminator(block);
        match jump.successors()[..] {
            _ if ir::instructions_in(block).any(Node::is_real_call) => return false,
            [next] if ir::jumps_to(next).len() == 1 => block = next,
            _ => return is_fork(jump),
        }
    }
    false
}
