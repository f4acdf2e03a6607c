//! The macros that AFL++'s compilers define for a harness. `crates/runtime/harness/afl_*.c` have their functions.

/// The declaration of `alias` as the runtime's function `name`, which holds under any linkage or visibility.
fn declaration(result: &str, alias: &str, name: &str, parameter: &str) -> String {
    format!(
        "__attribute__((visibility(\"default\"))) {result} {alias}({parameter}) __asm__(\"__brink_afl_{name}\");"
    )
}

/// An expression that calls the runtime's function `name`, with no header.
fn call(result: &str, name: &str, parameter: &str, argument: &str) -> String {
    let alias = format!("__brink_call_{name}");
    format!("__extension__({{ {} {alias}({argument}); }})", declaration(result, &alias, name, parameter))
}

/// The compiler's options that define the macros. Those for file scope end in a semicolon, as AFL++'s do.
pub(super) fn definitions() -> impl Iterator<Item = String> {
    let plain_call = |name| call("void", name, "void", "");
    let switches =
        [("on", "hint"), ("off", "hint"), ("discard", "hint"), ("skip", "skip")].map(|(alias, name)| {
            declaration("void", &format!("__afl_coverage_{alias}"), &format!("coverage_{name}"), "void")
        });
    let macros = [
        ("__AFL_COMPILER", "1".into()),
        ("__AFL_HAVE_MANUAL_CONTROL", "1".into()),
        ("__AFL_FUZZ_INIT()", "struct __brink_afl;".into()),
        ("__AFL_INIT()", plain_call("init")),
        ("__AFL_LOOP(turns)", call("int", "loop", "unsigned", "turns")),
        ("__AFL_FUZZ_TESTCASE_BUF", call("unsigned char *", "buffer", "void", "")),
        ("__AFL_FUZZ_TESTCASE_LEN", call("unsigned", "len", "void", "")),
        ("__AFL_COVERAGE()", switches.concat()),
        ("__AFL_COVERAGE_START_OFF()", "struct __brink_afl;".into()),
        ("__AFL_COVERAGE_ON()", plain_call("coverage_hint")),
        ("__AFL_COVERAGE_OFF()", plain_call("coverage_hint")),
        ("__AFL_COVERAGE_DISCARD()", plain_call("coverage_hint")),
        ("__AFL_COVERAGE_SKIP()", plain_call("coverage_skip")),
        ("__AFL_LEAK_CHECK()", format!("{{ {}; }}", plain_call("leak_check"))),
        ("__AFL_LSAN_OFF()", format!("{};", plain_call("lsan_off"))),
        ("__AFL_LSAN_ON()", format!("{};", plain_call("lsan_on"))),
    ];
    macros.into_iter().map(|(name, value)| format!("-D{name}={value}"))
}
