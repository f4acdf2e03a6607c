//! What ClusterFuzz and other runners rely on.

use crate::sandbox::Sandbox;

#[test]
fn a_harness_searches_from_its_bundle_under_its_own_name_and_options() {
    let source = r#"static int is_strict;
        int LLVMFuzzerInitialize(int *argc, char ***argv) {
          if (!strcmp((*argv)[*argc - 1], "strictly")) is_strict = !!strstr(**argv, "linked"), --*argc;
          return chdir("inner"); }
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { if (is_strict && size && *data == 'C') abort(); return 0; }"#;
    let sandbox = Sandbox::with_program("-fsanitize=fuzzer", source);
    sandbox.ok("mkdir -p out inner/corpus; mv a out; ln -s out/a linked; brink libfuzzer --bundle out; mv out moved; ln -sf moved/a linked");
    let maps = sandbox.ok("./linked -max_total_time=20 -stop_file=stop corpus 2>log &
        until grep -qs INITED log; do sleep 0.05; done; cat /proc/$!/maps; echo >inner/stop; wait $!");
    let files = Vec::from_iter(maps.lines().filter(|line| line.contains(" r-xp ") && line.contains('/')));
    assert!(files.len() > 2 && files.iter().all(|line| line.contains("/moved/brink.d/")), "{maps}");
    let run = sandbox.run("./linked -seed=1 -runs=100000 corpus strictly");
    assert!(run.status == 77 && run.err.contains("Test unit written to ./crash-"), "{}", run.err);
    assert_eq!(sandbox.ok("head -c 1 inner/crash-*"), "C");
}

#[test]
fn failures_are_saved_as_they_are_found_and_a_stuck_input_outlasts_the_budget() {
    let source = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        volatile unsigned wrap = 0u - size;
        while (size && *data == 'T' && getenv(\"STUCK\")) usleep(1000);
        if (size && *data == 'C' && !getenv(\"STUCK\")) abort();
        return 0; }";
    let sandbox = Sandbox::with_program("-fsanitize=fuzzer", source);
    let log = sandbox.ok("export TMPDIR=.; ./a -seed=1 -fork=1 -ignore_crashes=1 -max_total_time=60 2>log &
        until grep -qs 'written to ./crash-' log; do kill -0 $!; sleep 0.05; done; ls crash-*; kill -USR1 $!; wait $!; cat log");
    // ClusterFuzz would take a wrap that is told in UBSan's words for the failure.
    assert!(log.contains("unsigned-underflow") && !log.contains("runtime error"), "{log}");
    assert_eq!(sandbox.run("STUCK=1 TMPDIR=. ./a -seed=1 -max_total_time=2 -timeout=3").status, 70);
    assert_eq!(sandbox.ok("head -c 1 timeout-*"), "T");
}

#[test]
fn afls_other_macros_compile_and_a_database_entry_is_written() {
    let source = "__AFL_FUZZ_INIT() __AFL_COVERAGE(); __AFL_COVERAGE_START_OFF()
        int main(void) { __AFL_COVERAGE_ON(); __afl_coverage_off(); __AFL_LSAN_OFF() __AFL_LSAN_ON(); __AFL_LEAK_CHECK()
          if (getchar() == 'S') __AFL_COVERAGE_SKIP(); else if (getchar() == 'K') __AFL_COVERAGE_DISCARD();
          return !__AFL_COMPILER; }";
    let sandbox = Sandbox::with_program("-MJ a.json", source);
    sandbox.ok("./a; brink-c++ -w -xc++ -c a.c -MJb.json; brink fuzz -o out -s 1 -E 300 -- ./a");
    assert_eq!(sandbox.ok("for f in out/default/queue/*; do head -c 2 $f | grep -ao '^S\\|^.K' | tail -c 2 || :; done | sort -u"), "K\n");
    for name in ["a.json", "b.json"] {
        let entry = sandbox.ok(&format!("cat {name}"));
        assert!(entry.contains(r#""file": "a.c""#) && !entry.contains("driver-only"), "{entry}");
    }
}
