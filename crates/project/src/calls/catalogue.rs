//! What the compiler has told of a program's tests, and of the library's functions that they call.

use brink_executor::Program;
use brink_protocol::test_code::{Interface, TestCall};
use rustc_hash::FxHashMap;

/// A call from a test into the library.
#[derive(Clone, Copy)]
pub(super) struct Crossing<'p> {
    pub(super) call: &'p TestCall,
    pub(super) file: &'p str,
    pub(super) callee: &'p Interface,
}

pub(super) struct Catalogue<'p> {
    /// The call that each argument belongs to.
    pub(super) crossings: FxHashMap<u64, Crossing<'p>>,
    /// The name of each function that may be a test.
    pub(super) tests: FxHashMap<u64, &'p str>,
}

impl<'p> Catalogue<'p> {
    pub(super) fn of(program: &'p Program) -> Catalogue<'p> {
        let mut interfaces = FxHashMap::default();
        // A helper that the compiler has taken for the library's may still lie among the tests.
        for table in program.modules() {
            let is_librarys = |it: &&Interface| {
                let function = table.functions.iter().find(|function| function.name == it.name);
                function.is_some_and(|function| !program.is_test_file(table, function.file))
            };
            interfaces.extend(table.interfaces.iter().filter(is_librarys).map(|it| (&*it.symbol, it)));
        }
        let mut catalogue = Catalogue { crossings: FxHashMap::default(), tests: FxHashMap::default() };
        for table in program.modules() {
            catalogue.tests.extend(table.test_code.tests.iter().map(|(id, name)| (*id, &**name)));
            for call in &table.test_code.calls {
                let Some(&callee) = interfaces.get(&*call.callee) else { continue };
                let crossing = Crossing { call, file: &table.files[call.file as usize].name, callee };
                catalogue.crossings.extend(call.arguments.iter().map(|argument| (argument.id, crossing)));
            }
        }
        catalogue
    }
}
