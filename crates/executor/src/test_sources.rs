//! The calls that a program's tests have in their sources. A finding that one of them leads to can be checked only while
//! the test still has that call.

use std::collections::BTreeMap;

use brink_campaign::Place;
use rustc_hash::FxHashMap;

use crate::Program;
use crate::diagnosis::bare_name;

/// The calls from one function of a test's source to one other function.
struct Edge {
    /// The start of the calling function.
    caller: Place,
    callee: String,
}

impl Edge {
    fn name(&self) -> String {
        format!("{} calls {}", self.caller.function, self.callee)
    }
}

/// Each call in the sources of the tests whose calls are searched.
pub struct CallsInTests(Vec<Edge>);

impl CallsInTests {
    /// Those of `program`.
    pub fn of(program: &Program) -> CallsInTests {
        let tests = Vec::from_iter(program.modules().filter(|table| !table.test_code.calls.is_empty()));
        let functions = program.modules().filter(|_| !tests.is_empty()).flat_map(|table| &table.functions);
        let names = FxHashMap::from_iter(functions.map(|function| (function.symbol, &function.name)));
        let mut edges = Vec::new();
        for table in tests {
            for call in &table.calls {
                let function = &table.functions[call.caller as usize];
                let Some(&callee) = names.get(&call.callee) else { continue };
                if table.test_code.files.contains(&function.file) {
                    let path = table.files[function.file as usize].path.clone();
                    let caller = Place {
                        path,
                        line: function.line,
                        function: function.name.clone(),
                        ..Place::default()
                    };
                    edges.push(Edge { caller, callee: callee.clone() });
                }
            }
        }
        CallsInTests(edges)
    }

    fn count(&self, name: &str) -> u32 {
        self.0.iter().filter(|edge| edge.name() == name).count() as u32
    }

    /// Those that lie on `stack`, as `CALLER calls CALLEE`, each with how often the source has it.
    pub fn on(&self, stack: &[Place]) -> BTreeMap<String, u32> {
        let edge_between = |frames: &[Place]| {
            let fits = |Edge { caller, callee }: &&Edge| {
                caller.path == frames[1].path
                    && caller.line <= frames[1].line
                    && bare_name(&caller.function) == bare_name(&frames[1].function)
                    && bare_name(callee) == bare_name(&frames[0].function)
            };
            // Each test of GoogleTest is a `TestBody`, so the one that starts last before the call is it.
            self.0.iter().filter(fits).max_by_key(|edge| edge.caller.line).map(Edge::name)
        };
        stack.windows(2).filter_map(edge_between).map(|name| (name.clone(), self.count(&name))).collect()
    }

    /// Whether the sources still have all these `calls`, which [`on`](Self::on) has given for an earlier build.
    pub fn has_all(&self, calls: &BTreeMap<String, u32>) -> bool {
        calls.iter().all(|(name, &count)| self.count(name) >= count)
    }
}
