//! What the compiler tells of a module's tests, and of the functions that tests may call.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::Type;

const FOLDERS: [&str; 10] = [
    "check",
    "test",
    "testing",
    "tests",
    "testsuite",
    "unittest",
    "unittests",
    "googletest",
    "gtest",
    "catch2",
];

/// Whether `name` is one that projects give to a folder of tests.
pub fn is_test_folder(name: &str) -> bool {
    FOLDERS.iter().any(|folder| name.eq_ignore_ascii_case(folder))
}

/// Whether the source at `path` is a test's, by a folder or by a word of its name. `path` must not have the folders above
/// the project.
pub fn is_test_path(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let ends = stem.split_once(['_', '-', '.']).zip(stem.rsplit_once(['_', '-', '.']));
    let is_telling = |word: &str| is_test_folder(word) && !word.eq_ignore_ascii_case("check");
    ends.is_some_and(|((first, _), (_, last))| is_telling(first) || is_telling(last))
        || folders.split('/').any(is_test_folder)
}

/// The test code of one module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestCode {
    /// The files that belong to tests or examples, as indices into [`ModuleTable::files`](crate::table::ModuleTable::files).
    pub files: Vec<u32>,
    /// Those are no guess: the module uses a framework for tests, or the user has named them.
    pub is_certain: bool,
    /// The id and the name of each function that may be a test.
    pub tests: Vec<(u64, String)>,
    /// The calls that may lead into the project's library.
    pub calls: Vec<TestCall>,
}

/// A call in a test's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestCall {
    /// The symbol of the function that is called.
    pub callee: String,
    /// The name of the function that calls it.
    pub caller: String,
    /// An index into the module's files.
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The arguments that have hooks.
    pub arguments: Vec<Passed>,
}

/// An argument of such a call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passed {
    /// Names it in a way that outlasts edits to other functions, and shifted lines.
    pub id: u64,
    /// Its position in the IR.
    pub position: u32,
    /// Where it comes from.
    pub provenance: Provenance,
}

/// Where a test has an argument from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Provenance {
    /// A number that the test has chosen.
    Chosen,
    /// A number that a call has given it, which may be a handle.
    Received,
    /// A pointer to a literal or an array of this many bytes.
    Array(u64),
    /// A pointer into an array or into a block that the test has allocated.
    Block,
    /// The literal of which it makes a `std::string` or a `std::string_view`.
    StringObject,
    /// Any other pointer that may lead to more than one value.
    Unknown,
}

/// A function as a test sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    /// Its symbol.
    pub symbol: String,
    /// Its name in the source.
    pub name: String,
    /// Its parameters.
    pub parameters: Vec<Formal>,
    /// It takes further arguments, so a string among its own may be a format.
    pub is_variadic: bool,
}

/// A parameter of such a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Formal {
    /// Its name in the definition.
    pub name: String,
    /// Its first position in the IR.
    pub position: u32,
    /// What it takes.
    pub sort: Sort,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sort {
    /// A number, or a reference to a constant one.
    Number(Type),
    /// An enumeration of this type, with these values.
    Enumeration(Type, Vec<i64>),
    /// A pointer to numbers, to pointers or to `void`.
    Elements {
        /// The bytes of each, or 0 for pointers.
        size: u8,
        /// The function does not change them.
        is_const: bool,
        /// They are of plain `char`.
        is_text: bool,
    },
    /// A handle, a structure or a callback.
    Other,
}

#[test]
fn a_test_is_known_by_its_folder_or_by_a_word_of_its_name() {
    let paths = [
        "tests/a.c",
        "lib/Test/b/a.c",
        "src/test_io.c",
        "io-test.cc",
        "src/test.c",
        "src/latest_io.c",
        "check_sum.c",
    ];
    assert_eq!(paths.map(is_test_path), [true, true, true, true, false, false, false]);
}
