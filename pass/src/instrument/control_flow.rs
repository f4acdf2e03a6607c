//! A function's dominator tree, and its loops.

use std::cell::RefCell;

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsEvent, depth_first_search};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir;

pub(super) struct ControlFlow<'c> {
    /// When a walk of the dominator tree enters and leaves each reachable block.
    spans: FxHashMap<BasicBlock<'c>, [usize; 2]>,
    /// Each reachable block but the first, with its immediate dominator. That comes earlier in the list, if at all.
    pub(super) tree: Vec<[BasicBlock<'c>; 2]>,
    /// The targets of the jumps that close a cycle. Every cycle, natural or not, has one.
    pub(super) loop_heads: Vec<BasicBlock<'c>>,
    /// The blocks of each loop that has been asked about, by its head.
    loops: RefCell<FxHashMap<BasicBlock<'c>, FxHashSet<BasicBlock<'c>>>>,
}

impl<'c> ControlFlow<'c> {
    pub(super) fn of(function: FunctionValue<'c>) -> ControlFlow<'c> {
        let blocks = function.get_basic_blocks();
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: FxHashMap<_, _> = blocks.iter().map(|&block| (block, graph.add_node(()))).collect();
        let mut tree = graph.clone();
        for &block in &blocks {
            graph.extend_with_edges(
                ir::terminator(block).successors().iter().map(|to| (nodes[&block], nodes[to])),
            );
        }
        let entry = NodeIndex::new(0);
        let dominators = dominators::simple_fast(&graph, entry);
        tree.extend_with_edges(
            graph.node_indices().filter_map(|node| Some((dominators.immediate_dominator(node)?, node))),
        );

        let mut flow = ControlFlow {
            spans: FxHashMap::default(),
            tree: Vec::new(),
            loop_heads: Vec::new(),
            loops: RefCell::default(),
        };
        depth_first_search(&tree, [entry], |event| match event {
            DfsEvent::Discover(node, time) => flow.spans.entry(blocks[node.index()]).or_default()[0] = time.0,
            DfsEvent::Finish(node, time) => flow.spans.entry(blocks[node.index()]).or_default()[1] = time.0,
            DfsEvent::TreeEdge(above, node) => flow.tree.push([blocks[node.index()], blocks[above.index()]]),
            _ => {}
        });
        depth_first_search(&graph, [entry], |event| {
            if let DfsEvent::BackEdge(_, head) = event
                && !flow.loop_heads.contains(&blocks[head.index()])
            {
                flow.loop_heads.push(blocks[head.index()]);
            }
        });
        flow
    }

    /// Whether `head` is that of a loop, and `block` lies outside it.
    pub(super) fn is_after_loop(&self, head: BasicBlock<'c>, block: BasicBlock<'c>) -> bool {
        let blocks_of_loop = || {
            let (mut blocks, mut open) = (FxHashSet::default(), vec![head]);
            while let Some(next) = open.pop() {
                let before = ir::jumps_to(next).into_iter().map(|jump| jump.block());
                open.extend(before.filter(|&it| self.dominates(head, it) && blocks.insert(it) && it != head));
            }
            blocks
        };
        let mut loops = self.loops.borrow_mut();
        let blocks = loops.entry(head).or_insert_with(blocks_of_loop);
        !blocks.is_empty() && block != head && !blocks.contains(&block)
    }

    /// Whether every path to `block` goes through `gate`.
    pub(super) fn dominates(&self, gate: BasicBlock<'c>, block: BasicBlock<'c>) -> bool {
        let spans = self.spans.get(&gate).zip(self.spans.get(&block));
        spans.is_some_and(|(outer, inner)| outer[0] <= inner[0] && inner[1] <= outer[1])
    }
}
