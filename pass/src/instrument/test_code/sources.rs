//! Which sources belong to tests and examples, and which functions to their frameworks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_protocol::test_code::{is_test_folder, is_test_path};
use globset::{Glob, GlobMatcher};
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

use crate::instrument::sites::{is_users_code, normalised};
use crate::ir::{self, Node};

const EXAMPLE_FOLDERS: [&str; 4] = ["demo", "demos", "example", "examples"];
/// A program is a test or an example if its file's name has one of these.
const NAME_PARTS: [&str; 3] = ["test", "example", "demo"];
/// How the functions of Check, cmocka, CUnit, GLib's tests and Unity start.
const C_FRAMEWORKS: [&str; 11] = [
    "_ck_assert",
    "_mark_point",
    "_tcase_",
    "tcase_",
    "srunner_",
    "_assert_",
    "_cmocka_",
    "CU_",
    "g_assertion_",
    "g_test_",
    "Unity",
];
/// The mangled namespaces of GoogleTest, Catch2, doctest, Boost.Test and CppUnit.
const CXX_FRAMEWORKS: [&str; 5] = ["7testing", "5Catch", "7doctest", "5boost9unit_test", "7CppUnit"];

/// Whether `symbol` is a function of a framework for tests.
pub(super) fn is_frameworks(symbol: &str) -> bool {
    match symbol.strip_prefix("_ZN") {
        Some(name) => {
            CXX_FRAMEWORKS.iter().any(|it| name.trim_start_matches(['K', 'O', 'R']).starts_with(it))
        }
        None => C_FRAMEWORKS.iter().any(|start| symbol.starts_with(start)),
    }
}

/// The sources that the user has named as those of tests. With none, they are guessed.
#[derive(Clone, Default)]
pub struct TestSources(Vec<GlobMatcher>);

impl TestSources {
    /// Adds the sources whose paths end as `pattern` says.
    pub fn add(&mut self, pattern: &str) -> Result<()> {
        let whole = if pattern.starts_with('/') {
            pattern.into()
        } else {
            format!("**/{}", pattern.trim_start_matches("./"))
        };
        let glob = Glob::new(&whole)
            .with_context(|| format!("`{pattern}` is no valid pattern; use *, ? and [...]"))?;
        self.0.push(glob.compile_matcher());
        Ok(())
    }

    /// Whether the tests in `module` are known by more than their paths.
    pub(super) fn are_certain_in(&self, module: &Module<'_>) -> bool {
        !self.0.is_empty() || uses_framework(module)
    }

    /// The functions of `module` that lie in such sources. A harness has its own input, and so has none.
    pub(super) fn functions_in<'c>(&self, module: &Module<'c>) -> Vec<FunctionValue<'c>> {
        if module.get_function("LLVMFuzzerTestOneInput").is_some() {
            return Vec::new();
        }
        let folder = std::env::current_dir().unwrap_or_default();
        let main_source = normalised(&folder.join(&*module.get_source_file_name().to_string_lossy()));
        let mut verdicts = FxHashMap::<PathBuf, bool>::default();
        let mut is_test = |function: &FunctionValue<'c>| {
            *verdicts.entry(Node::of(*function).location().file).or_insert_with_key(|spelled| {
                let path = normalised(&folder.join(spelled));
                let is_named = match &self.0[..] {
                    [] => {
                        looks_like_test(&path, &folder)
                            || path == main_source && acts_like_test(module, &path)
                    }
                    patterns => patterns.iter().any(|pattern| pattern.is_match(&path)),
                };
                is_named && is_users_code(*function)
            })
        };
        ir::definitions(module).into_iter().filter(|function| is_test(function)).collect()
    }
}

fn is_telling_folder(name: &str) -> bool {
    is_test_folder(name) || EXAMPLE_FOLDERS.contains(&&*name.to_lowercase())
}

/// Whether `path` is a test's by its name, or by a folder that it does not share with the compiler's `folder`.
fn looks_like_test(path: &Path, folder: &Path) -> bool {
    let own =
        folder.ancestors().find_map(|above| path.strip_prefix(above).ok()).unwrap_or(path).to_string_lossy();
    is_test_path(&own) || own.split('/').rev().skip(1).any(is_telling_folder)
}

/// Whether `module`, whose source is at `path`, uses a framework for tests, or is a program with a telling path.
fn acts_like_test(module: &Module<'_>, path: &Path) -> bool {
    let names = Vec::from_iter(path.iter().rev().take(3).map(|name| name.to_string_lossy().to_lowercase()));
    let has_telling_path = NAME_PARTS.iter().any(|part| names[0].contains(part))
        || names[0].starts_with("check")
        || names[1..].iter().any(|name| is_telling_folder(name));
    let has_main = module.get_function("main").is_some_and(|main| main.count_basic_blocks() > 0);
    uses_framework(module) || has_main && has_telling_path
}

fn uses_framework(module: &Module<'_>) -> bool {
    // A library that is built on GLib has its assertions too.
    let is_telling = |symbol: &str| is_frameworks(symbol) && !symbol.starts_with("g_assertion_");
    module.get_functions().any(|it| it.count_basic_blocks() == 0 && is_telling(Node::of(it).name()))
}

#[test]
fn folders_above_the_project_tell_nothing() {
    let verdict = |(path, folder): (&str, &str)| looks_like_test(path.as_ref(), folder.as_ref());
    let cases = [
        ("/tests/p/src/a.c", "/tests/p/build"),
        ("/home/test/a.c", "/home/test"),
        ("/p/tests/unit/a.c", "/p/build/tests"),
        ("/p/examples/a.c", "/p"),
        ("/p/src/a_test.c", "/p/src"),
    ];
    assert_eq!(cases.map(verdict), [false, false, true, true, true]);
}
