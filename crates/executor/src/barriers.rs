//! The branch that stands before a guard which no run has reached.

use std::collections::VecDeque;

use brink_campaign::Barrier;
use brink_protocol::table::{Call, Fork};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Program, SiteId};

/// A search for a reached caller looks at this many functions.
const MOST_CALLERS: usize = 256;

/// A function, as the indices of its module and of itself in that.
type FunctionId = (usize, u32);

/// Which forks of a program runs have reached.
pub struct Barriers<'p> {
    program: &'p Program,
    /// For each module, whether each fork has been reached.
    reached: Vec<Vec<bool>>,
    /// The calls of each symbol, each with its module.
    calls: FxHashMap<u32, Vec<(usize, &'p Call)>>,
    before_functions: FxHashMap<FunctionId, Option<Barrier>>,
}

impl<'p> Barriers<'p> {
    /// For runs that have taken each edge whose index in the coverage map `is_taken`.
    pub fn new(program: &'p Program, is_taken: impl Fn(usize) -> bool) -> Barriers<'p> {
        let (mut reached, mut calls) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (module, (table, placement)) in program.modules().zip(program.placements()).enumerate() {
            let mut own = vec![false; table.forks.len()];
            let edges = table.edge_forks.iter().zip(placement.first_counter as usize..);
            edges
                .filter(|&(_, edge)| is_taken(edge))
                .flat_map(|(fork, _)| *fork)
                .for_each(|it| own[it as usize] = true);
            for (index, fork) in table.forks.iter().enumerate().rev() {
                if let Some(behind) = fork.behind {
                    own[behind as usize] |= own[index];
                }
            }
            reached.push(own);
            table.calls.iter().for_each(|call| calls.entry(call.callee).or_default().push((module, call)));
        }
        Barriers { program, reached, calls, before_functions: FxHashMap::default() }
    }

    /// The nearest reached fork from `fork` outwards, in the function that has it.
    fn within(&self, module: usize, fork: Option<u32>) -> Option<Barrier> {
        let table = self.program.module(module);
        let mut outwards = std::iter::successors(fork, |&fork| table.forks[fork as usize].behind);
        let Fork { file, line, .. } =
            table.forks[outwards.find(|&it| self.reached[module][it as usize])? as usize];
        Some(Barrier { file: table.files[file as usize].name.clone(), line })
    }

    /// The reached fork that stands before the fewest calls on the way to `function`.
    fn among_callers(&self, function: FunctionId) -> Option<Barrier> {
        let (mut open, mut seen) = (VecDeque::from([function]), FxHashSet::default());
        while let Some((module, function)) = open.pop_front().filter(|_| seen.len() < MOST_CALLERS) {
            let all = self.calls.get(&self.program.module(module).functions[function as usize].symbol);
            let all = all.map_or(&[][..], Vec::as_slice);
            // Other modules may have static functions of the same name, so the calls in its own come first.
            let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|(other, _)| *other == module);
            for (module, call) in own.into_iter().chain(others) {
                if let Some(barrier) = self.within(module, call.behind) {
                    return Some(barrier);
                } else if seen.insert((module, call.caller)) {
                    open.push_back((module, call.caller));
                }
            }
        }
        None
    }

    /// The reached branch that is nearest on the way to `site`. `None` if no code that has run is known to lead there.
    pub fn before(&mut self, site: SiteId) -> Option<Barrier> {
        let (module, site) = (self.program.module_of(site)?, self.program.site(site));
        let function = (module, site.function);
        self.within(module, site.behind).or_else(|| {
            if !self.before_functions.contains_key(&function) {
                self.before_functions.insert(function, self.among_callers(function));
            }
            self.before_functions[&function].clone()
        })
    }
}
