//! libFuzzer's and OSS-Fuzz's contracts.

mod runners;
mod sanitizers;

use crate::sandbox::{Sandbox, repository};

#[test]
fn command_lines_give_the_same_statuses_and_files_as_under_libfuzzer() {
    let (sandbox, folder) = (Sandbox::new(), repository().join("crates/cli/tests/libfuzzer"));
    let flags =
        "-O1 -w -rdynamic -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=signed-integer-overflow";
    let [ours, theirs] = ["brink-cc", "clang-$LLVM"].map(|compiler| {
        let script = format!(
            "{compiler} {flags} '{0}/harness.c' -o {compiler}; '{0}/commands' {compiler}",
            folder.display()
        );
        sandbox.command(&script).stdout(std::process::Stdio::piped()).spawn().unwrap()
    });
    let [ours, theirs] =
        [ours, theirs].map(|run| String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap());
    assert!(ours == theirs && ours.contains("71: ./oom-SHA1"), "Brink:\n{ours}\nlibFuzzer:\n{theirs}");
}

fn fuzzed(flags: &str, source: &str) -> Sandbox {
    let sandbox = Sandbox::with_program(flags, source);
    sandbox.ok("brink fuzz -o out -s 1 -E 20000 --checks divide-by-zero -- ./a");
    sandbox
}

#[test]
fn a_harnesss_own_mutator_and_crossover_are_used() {
    let source = "size_t LLVMFuzzerMutate(uint8_t *, size_t, size_t);
        static uint64_t mix(const uint8_t *p) { uint64_t h = 1; for (int i = 0; i < 4; i++) h = (h ^ p[i] ^ h >> 29) * 0x9e3779b97f4a7c15u; return h; }
        static size_t seal(uint8_t *data, uint64_t key) { key ^= mix(data); memcpy(data + 4, &key, 8); return 12; }
        size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) { LLVMFuzzerMutate(data, 4, 4); return seal(data, 0); }
        size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t m, const uint8_t *b, size_t n, uint8_t *out, size_t room, unsigned seed) { return seal(out, 0x5555555555555555); }
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
          uint64_t key = size == 12 ? *(uint64_t *)(data + 4) ^ mix(data) : 1;
          if (!(key * 0xff51afd7ed558ccdu >> 8)) return 1 >> 40 * (data[3] == 77);
          if (!((key ^ 0x5555555555555555) * 0xff51afd7ed558ccdu >> 8)) return 1 >> 4 * size;
          return 0; }";
    let sandbox = Sandbox::with_program("-fsanitize=fuzzer", source);
    sandbox.ok("brink fuzz -o out -s 1 -E 60000 --checks shift-amount -- ./a");
    assert_eq!(sandbox.found(), ["8 shift-amount", "9 shift-amount"]);
    assert!(sandbox.ok("ls out/default/queue").contains("op:custom"));
}

#[test]
fn a_rejected_input_stays_out_of_the_queue_and_still_leads_on() {
    let source = r#"int LLVMFuzzerTestOneInput(const uint32_t *data, size_t size) {
        if (size < 12 || data[0] != 0x52494646) return 0;
        if (data[1] != 0x57415645) return -1;
        return 0 / (data[2] - 0x12345678); }"#;
    let sandbox = fuzzed("-fsanitize=fuzzer", source);
    assert_eq!(sandbox.found(), ["4 divide-by-zero"]);
    assert_eq!(
        sandbox.ok("for f in out/default/queue/*; do head -c 8 $f | grep -a ^FFIR || :; done | sort -u"),
        "FFIREVAW\n"
    );
}

#[test]
fn a_driver_may_be_started_by_a_main_and_may_have_threads_and_exit() {
    let source = "#include <pthread.h>\n#include <semaphore.h>
        static sem_t asked, done; static unsigned x;
        static void *serve(void *unused) { for (;;) { sem_wait(&asked); x = 100 / (x * 5u - 1234567890u); sem_post(&done); } }
        static int test(const uint8_t *data, size_t size) {
          if (size == 1) exit(0);
          if (size >= 4) memcpy(&x, data, 4), sem_post(&asked), sem_wait(&done);
          return 0; }
        int LLVMFuzzerRunDriver(int *, char ***, void *);
        int main(int argc, char **argv) { pthread_t thread; sem_init(&asked, 0, 0), sem_init(&done, 0, 0);
          pthread_create(&thread, NULL, serve, NULL); return LLVMFuzzerRunDriver(&argc, &argv, test); }";
    assert_eq!(fuzzed("-fsanitize=fuzzer", source).found(), ["4 divide-by-zero", "6 crash"]);
}

#[test]
fn a_harness_is_linked_as_clang_links_it() {
    let sandbox = Sandbox::new();
    sandbox.write("tool.c", "int main(void) { return 9; }").write("input", "one");
    sandbox.write("h.cpp", r#"#include <iostream>
        extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) { std::cout << std::string(data, size); return 0; }"#);
    sandbox.ok("brink-cc -fPIC -fsanitize=fuzzer-no-link -c tool.c h.cpp; ar rc all.a tool.o h.o; brink-c++ -shared h.o -o libh.so");
    for link in [
        "brink-cc -fsanitize=fuzzer all.a",
        "brink-cc -fsanitize=fuzzer ./libh.so",
        "brink-c++ h.o -lFuzzingEngine",
    ] {
        assert_eq!(sandbox.ok(&format!("{link} -o a; ./a input")), "one", "{link}");
    }
    assert!(!sandbox.run("./a input").err.contains("WARNING"));
    assert_eq!(sandbox.ok("printf two | ./a /dev/stdin"), "two");
}

#[test]
fn oss_fuzzs_flags_and_files_are_taken() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cc", r#"#include <string>
        struct Shape { virtual int at(int index) { return table[index] + 1; } int table[200], last; };
        extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          if (size > 40) __builtin_trap();
          if (size < 9 || std::hash<std::string>()(std::string(data, 8)) != std::hash<std::string>()("a secret")) return 0;
          Shape *shape = new Shape; volatile int value = shape->at(data[8] > 99 ? 202 : 0); delete shape; return 0;
        }"#);
    sandbox
        .write("seed", "a secret!")
        .write("a.options", "[libfuzzer]\nmax_len = 40\nonly_ascii = 1\n")
        .write("a.dict", "\"word\"");
    sandbox.ok("python3 -m zipfile -c a_seed_corpus.zip seed");
    for sanitizer in [
        "address -fsanitize-address-use-after-scope",
        "array-bounds,function,null,object-size,vptr -fno-sanitize-recover=all",
    ] {
        sandbox.ok(&format!("brink-c++ -O1 -gline-tables-only -stdlib=libc++ -fsanitize=fuzzer-no-link -fsanitize={sanitizer} a.cc -fsanitize=fuzzer -o a"));
        let said = sandbox.run("rm -rf out; brink fuzz -o out -s 1 -E 3000 -- ./a").err;
        assert!(
            said.contains("using ./a.dict") && said.contains("`only_ascii`") && !said.contains("warning"),
            "{said}"
        );
        assert!(
            sandbox.found().contains(&"2 crash".into()) && !sandbox.found().contains(&"4 crash".into()),
            "{said}"
        );
    }
}
