//! What the compiler has told of a program's tests, and of the library's functions that they call.

use brink_executor::Program;
use brink_protocol::test_code::{Interface, TestCall};
use heck::ToSnakeCase;
use rustc_hash::{FxHashMap, FxHashSet};

use super::PublicHeaders;

/// A call from a test into the library.
#[derive(Clone, Copy)]
pub(super) struct Crossing<'p> {
    pub(super) call: &'p TestCall,
    pub(super) file: &'p str,
    pub(super) callee: &'p Interface,
    /// The function trusts its caller, so any other argument than the test's may break a rule that it does not check.
    pub(super) is_internal: bool,
}

/// Whether the function `name` says that it checks nothing. `exists` tells whether the library has a function.
fn is_unchecked(name: &str, exists: impl Fn(&str) -> bool) -> bool {
    let words = name.rsplit("::").next().unwrap_or_default().to_snake_case();
    words.split('_').any(|word| ["unchecked", "unsafe", "nocheck"].contains(&word))
        || ["_fast", "Fast"].iter().any(|end| name.strip_suffix(end).is_some_and(&exists))
        || ["_checked", "Checked", "_safe", "Safe"].iter().any(|end| exists(&format!("{name}{end}")))
}

pub(super) struct Catalogue<'p> {
    /// The call that each argument belongs to.
    pub(super) crossings: FxHashMap<u64, Crossing<'p>>,
    /// The name of each function that may be a test.
    pub(super) tests: FxHashMap<u64, &'p str>,
}

impl<'p> Catalogue<'p> {
    pub(super) fn of(program: &'p Program, headers: &PublicHeaders) -> Catalogue<'p> {
        let mut interfaces = FxHashMap::default();
        // A helper that the compiler has taken for the library's may still lie among the tests.
        for table in program.modules() {
            let is_librarys = |it: &&Interface| {
                let function = table.functions.iter().find(|function| function.name == it.name);
                function.is_some_and(|function| !program.is_test_file(table, function.file))
            };
            interfaces.extend(table.interfaces.iter().filter(is_librarys).map(|it| (&*it.symbol, it)));
        }
        let names = FxHashSet::from_iter(interfaces.values().map(|it| &*it.name));
        // Headers that have none of the library's functions are another library's.
        let are_its_own = names.iter().any(|name| headers.declare(name));
        let is_internal = |name: &str| {
            are_its_own && !headers.declare(name) || is_unchecked(name, |other| names.contains(other))
        };
        let mut catalogue = Catalogue { crossings: FxHashMap::default(), tests: FxHashMap::default() };
        for table in program.modules() {
            catalogue.tests.extend(table.test_code.tests.iter().map(|(id, name)| (*id, &**name)));
            for call in &table.test_code.calls {
                let Some(&callee) = interfaces.get(&*call.callee) else { continue };
                let file = &table.files[call.file as usize].name;
                let crossing = Crossing { call, file, callee, is_internal: is_internal(&callee.name) };
                catalogue.crossings.extend(call.arguments.iter().map(|argument| (argument.id, crossing)));
            }
        }
        catalogue
    }
}

#[test]
fn a_name_or_a_checking_twin_tells_that_a_function_is_unchecked() {
    let names =
        ["n::Map::getUnchecked", "copy_fast", "skip", "copy", "skip_checked", "hash_fast", "Unsafe::get"];
    let verdicts = names.map(|name| is_unchecked(name, |other| names.contains(&other)));
    assert_eq!(verdicts, [true, true, true, false, false, false, false]);
}
