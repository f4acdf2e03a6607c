//! The IR that the pass writes for each source in `pass/snapshots`, as LLVM 19 prints it.
//!
//! After a change that is meant, run the tests with `UPDATE_EXPECT=1`, and read the difference.

use std::path::{Path, PathBuf};
use std::process::Command;

use brink_protocol::table::ModuleTable;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::AnyValue;

use crate::lower::Machine;
use crate::{Rules, Settings, toolchain, transform};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots").join(name).with_extension("c")
}

/// Has clang write the bitcode of a source in `folder`. Gives its path, and the settings for it.
fn compile(name: &str, folder: &Path) -> (PathBuf, Settings) {
    let rules = Rules { optimised: true, reduces: true, ..Rules::default() };
    let pipeline = Some("default<O1>".into());
    let (exemptions, requested) = Default::default();
    let settings = Settings {
        rules,
        exemptions,
        test_sources: Default::default(),
        requested,
        pipeline,
        keeps_debug_info: false,
        origin: None,
        has_twin: true,
        judge: None,
    };
    let emitting = transform::emitting_options(rules, false).into_iter().map(String::from);
    let options = transform::language_options(rules).into_iter().chain(emitting);
    let (bitcode, mut clang) = (folder.join("a.bc"), Command::new(toolchain::clang(false)));
    clang
        .args(options.flat_map(|option| ["-Xclang".into(), option]))
        .args(["-c", "-fno-discard-value-names", "-O1", "-fno-math-errno", "-o"])
        .arg(&bitcode)
        .arg(source(name));
    assert!(clang.status().unwrap().success());
    (bitcode, settings)
}

/// The guards of `table`, then the IR of each function of the source, without its metadata and attributes.
fn show(module: &Module<'_>, table: &ModuleTable) -> String {
    module.strip_debug_info();
    let mut text = String::new();
    for (number, site) in table.sites.iter().enumerate().filter(|(_, site)| !site.kinds.is_empty()) {
        let kinds = Vec::from_iter(site.kinds.iter().map(|kind| kind.name())).join(", ");
        text += &format!(
            "; site {number}, line {}: {} {}: {kinds}\n",
            site.line,
            site.operation(),
            site.judged_type()
        );
    }
    for function in &table.functions {
        let printed = module.get_function(&function.name).unwrap().print_to_string().to_string();
        for line in printed.lines().filter(|line| !line.starts_with(';') && !line.is_empty()) {
            // The salt of a context is a hash of the bitcode, which holds the source's path.
            let salt = line.rfind(',').filter(|_| line.contains("xor i32 %context,"));
            let end = [", !", " #", "  ;", " prefix "]
                .iter()
                .filter_map(|start| line.find(start))
                .chain(salt)
                .min();
            text += if line.starts_with("define") { "\n" } else { "" };
            text += line[..end.unwrap_or(line.len())].trim_end();
            text += if line.ends_with('{') && end.is_some() { " {\n" } else { "\n" };
        }
    }
    text
}

fn check_fast_program(name: &str) {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
    let ((input, settings), output) = (compile(name, folder.path()), folder.path().join("fast.bc"));
    crate::instrument(&input, &output, &settings).unwrap();
    let table = ModuleTable::decode(&std::fs::read(output.with_extension("sites")).unwrap()).unwrap();
    let text = show(&Module::parse_bitcode_from_path(output, &context).unwrap(), &table);
    expect_test::expect_file![source(name).with_extension("ll")].assert_eq(&text);
}

#[test]
fn each_family_of_guards_gets_its_inline_test() {
    let folder =
        std::fs::read_dir(source("any").parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let sources = Vec::from_iter(folder.filter(|path| path.extension().unwrap() == "c"));
    assert!(!sources.is_empty());
    sources.iter().for_each(|path| check_fast_program(path.file_stem().unwrap().to_str().unwrap()));
}

#[test]
fn the_twin_hands_the_labels_of_each_site_to_its_marker() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::create());
    let (input, settings) = compile("division", folder.path());
    let module = Module::parse_bitcode_from_path(input, &context).unwrap();
    let (twin, table) =
        transform::split(&module, &Machine::new(&module, true).unwrap(), 1, &settings).unwrap();
    expect_test::expect_file![source("division").with_extension("twin.ll")]
        .assert_eq(&show(&twin.unwrap(), &table));
}
