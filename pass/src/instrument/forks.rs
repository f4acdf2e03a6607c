//! Noting which branch stands before each block and each call, so that a report can say what keeps runs from a guard.

use brink_protocol::table::{Call, Fork};
use rustc_hash::FxHashMap;

use super::control_flow::ControlFlow;
use super::edges::is_fork;
use super::sites::{Sites, is_system_header};
use crate::ir::{self, Node};

/// The hash by which tables know the function `symbol`.
pub(super) fn symbol_hash(symbol: &str) -> u32 {
    twox_hash::XxHash64::oneshot(0, symbol.trim_start_matches('\u{1}').as_bytes()) as u32
}

/// Lists the forks and the calls of the function that `sites` has just entered.
pub(super) fn note<'c>(sites: &mut Sites<'_, 'c>, body: &[Node<'c>], flow: &ControlFlow<'c>) {
    let mut beneath = FxHashMap::default();
    sites.behind.clear();
    for &[block, dominator] in &flow.tree {
        let fork = *beneath.entry(dominator).or_insert_with(|| {
            let (jump, behind) = (ir::terminator(dominator), sites.behind.get(&dominator).copied());
            let location = is_fork(jump).then(|| jump.location());
            let Some(location) = location.filter(|it| it.line != 0 && !is_system_header(&it.file)) else {
                return behind;
            };
            let file = sites.file(&location.file);
            sites.table.forks.push(Fork { file, line: location.line, behind });
            Some(sites.table.forks.len() as u32 - 1)
        });
        if let Some(fork) = fork {
            sites.behind.insert(block, fork);
        }
    }
    let caller = sites.table.functions.len() as u32 - 1;
    for at in body {
        for callee in at.operands().filter(|it| it.function().is_some() && !it.name().starts_with("llvm.")) {
            let behind = sites.behind.get(&at.block()).copied();
            sites.table.calls.push(Call { callee: symbol_hash(callee.name()), caller, behind });
        }
    }
}
