//! The sanitizers' own reports, and leaks.

use crate::sandbox::{Sandbox, text};

#[test]
fn ubsan_says_of_each_requested_check_what_it_says_in_clangs_build() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "#include <limits.h>
        volatile int one = 1, zero, least = INT_MIN, sink; struct { int three : 3; } bits;
        int main(void) {
          sink = (int)(0u - one);
          sink = -least;
          sink = (int)((unsigned)least << one);
          sink = least << one;
          sink = one >> 40 * one;
          volatile __int128 wide = (__int128)least * least * least * least * least;
          volatile signed char narrow = 100 * one + 100;
          volatile unsigned converted = -one;
          bits.three = 9 * one;
          sink = __builtin_ctz(zero);
          sink = (int)(1e20L / zero);
          return one / zero; }",
    );
    for flags in [
        "-O2 -fsanitize=undefined",
        "-fsanitize=integer,implicit-conversion,float-divide-by-zero",
        "-O1 -fsanitize=shift,integer-divide-by-zero -fno-sanitize-recover=shift-exponent",
        "-O1 -fsanitize=builtin -fsanitize-trap=builtin",
    ] {
        let [ours, theirs] = ["brink-cc", "clang-$LLVM"].map(|compiler| {
            sandbox.ok(&format!(
                "{compiler} -w {flags} a.c -o a; (UBSAN_OPTIONS=symbolize=0:print_summary=0 ./a 2>&1 || echo $?) |
                 grep -E 'runtime error|^[0-9]+$'"
            ))
        });
        assert_eq!(ours, theirs, "{flags}");
    }
}

#[test]
fn a_leak_is_a_finding_at_its_allocation_and_hides_no_other() {
    // Each edge is known before the leak on line 4 occurs, and the one on line 3 occurs in every run.
    let source = "void *volatile block, *volatile kept;
        static int parse(const uint8_t *data) {
          block = malloc(7), block = 0, kept = kept ?: malloc(9);
          if (data[0] == 'A') block = malloc(100);
          if (data[1] == 'B') return block = 0, 0;
          free(block), block = 0;
          return 100 / (data[2] - 'C'); }
        #ifdef HARNESS
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { if (size > 2) parse(data); return 0; }
        #else
        int main(void) { uint8_t data[3] = {0}; fread(data, 1, 3, stdin); parse(data); }
        #endif";
    for flags in ["-fsanitize=address", "-fsanitize=address,fuzzer -DHARNESS"] {
        let sandbox = Sandbox::with_program(flags, source);
        sandbox.write("in/1", "A00").write("in/2", "0B0").write("in/3", "AB0").write("in/4", "00C");
        sandbox.ok("brink fuzz -i in -o out -s 1 -E 10 --checks divide-by-zero -- ./a");
        let (mut found, findings) = (sandbox.found(), sandbox.findings());
        found.sort();
        assert_eq!(found, ["3 crash", "4 crash", "7 divide-by-zero"], "{flags}");
        let leak = findings.iter().find(|finding| finding["line"] == 4).unwrap();
        assert!(text(&leak["last_words"][0]).starts_with("LeakSanitizer: Direct leak of 100 byte"), "{leak}");
        assert_eq!(leak["verdict"], "crash");
        assert_eq!(sandbox.replay("in/3 -- ./a").len(), 2);
        sandbox.write("known", "leak:parse\n");
        sandbox.ok("LSAN_OPTIONS=suppressions=known brink fuzz -i in/3 -o quiet -E 1 -t 20000 -- ./a");
        assert!(!sandbox.ok("brink report quiet --format json").contains("LeakSanitizer"));
        assert_eq!(sandbox.run("ASAN_OPTIONS=detect_leaks=0 brink replay in/3 -- ./a").status, 0);
    }
}

#[test]
fn a_leak_that_needs_earlier_runs_fails_a_search() {
    let source = "void *volatile pool[64]; unsigned next;
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
          if (size && data[0] == 'B') pool[next++ % 64] = malloc(77);
          return 0; }";
    let outcome = Sandbox::with_program("-fsanitize=address,fuzzer", source).run("./a -seed=1 -runs=30000");
    assert!(outcome.status != 0 && outcome.err.contains("LeakSanitizer"), "{}", outcome.err);
}

#[test]
fn a_comparison_of_strings_hides_no_leak() {
    let source = r#"void *volatile block; char *volatile mode = "leak";
        __attribute__((noinline)) void leak(void) { block = malloc(77), block = 0; }
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
          if (!strcmp(mode, "leak")) leak();
          return !strcmp(mode, "other") + !strcmp(mode, "another"); }"#;
    let sandbox = Sandbox::with_program("-O1 -fsanitize=address,fuzzer", source);
    let statuses = sandbox.ok(
        "echo >in; for _ in 1 2 3 4 5 6; do ASAN_OPTIONS=symbolize=0 ./a in 2>/dev/null || echo $?; done",
    );
    assert_eq!(statuses, "77\n".repeat(6));
    assert!(!sandbox.ok("nm a").contains("T __sanitizer_weak_hook_strcmp"));
}
