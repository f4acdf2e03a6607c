//! The errors of 32-bit builds, under `-fbrink-model=ilp32`.

use serde_json::Value;

use crate::sandbox::{HEADERS, Sandbox, marks, text};

const MODEL: &str = "-fbrink-model=ilp32";
const KINDS: &str = r#"#include <limits.h>
    struct node { void *next; long value; };
    volatile long long sink;
    int main(void) {
      struct { uint32_t which, count; int64_t wide; } in;
      if (fread(&in, sizeof in, 1, stdin) != 1) return 2;
      if (in.which == 0) sink = (int)(in.count >> 1) * 1000000L; // finds: signed-overflow
      if (in.which == 1 && in.count <= LONG_MAX / 1000) sink = (long)in.count * 1000;
      if (in.which == 2) sink = (uint64_t)in.count * 16 == 5;
      if (in.which == 3 && in.count < 0x1fffffff) sink = in.count * sizeof(struct node) == 5;
      if (in.which == 4 && in.wide >= 0) { size_t len = in.wide; free(malloc(len % 9)); } // finds: truncation
      if (in.which == 5 && in.wide >= 0) sink = (size_t)in.wide == 5; // finds: truncation
      if (in.which == 6 && in.count < 63) sink = 1L << (in.count | 32) % 62; // finds: shift-amount
      if (in.which == 7) sink = in.count + sizeof(struct node) == 5; // finds: unsigned-overflow
      if (in.which == 8) sink = (int)sizeof(long) == 4 ? INT_MAX - 7 + (int)in.which : 0; // finds: signed-overflow
      if (in.which == 9 && (int)in.wide) sink = (long)(int)in.count % (int)in.wide; // finds: division-overflow
      if (in.which == 10) sink = (long)((int)in.count * 10.0); // finds: float-cast
      if (in.which == 11) sink = ((size_t)in.count << 3) == 8; // finds: shift-overflow
      if (in.which == 12) sink = (off_t)in.count * 512 + (wide)in.count * 3;
    }"#;
const NODES: &str = "struct node { char *name; int value; };
    struct node *nodes(unsigned count) {
      CHECK
      struct node *all = malloc(count * sizeof *all);
      for (unsigned index = 0; all && index < count && index < 9; index++) all[index].value = 1;
      return all;
    }";

fn of_model(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.findings().into_iter().filter(|finding| finding["model"] == "ilp32").collect()
}

#[test]
fn each_kind_is_found_and_what_a_32_bit_build_checks_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{HEADERS}{KINDS}")).write("seed", [0; 16]);
    sandbox.write("config.h", "#define SIZEOF_LONG 8\n#if SIZEOF_LONG == 8\ntypedef long wide;\n#else\ntypedef long long wide;\n#endif\n");
    sandbox.ok(&format!("brink-cc -O1 {MODEL} -x c-header config.h -o config.h.pch"));
    sandbox.ok(&format!("brink-cc -O1 {MODEL} -include config.h a.c -o a && brink fuzz -i seed -o out -s 1 -E 6000 --largest 0 -- ./a"
    ));
    let findings = of_model(&sandbox);
    let mut found =
        Vec::from_iter(findings.iter().map(|it| (it["line"].as_u64().unwrap() as usize, text(&it["kind"]))));
    found.sort();
    found.dedup();
    assert_eq!(found, marks(KINDS, "finds"));
    assert_eq!(sandbox.json("brink report out --format json")["flaky"], serde_json::json!([]));
    // The operands are the judge's, whose structure is half as large.
    assert_eq!(findings.iter().find(|it| it["line"] == 14).unwrap()["operands"][1], "8");
}

#[test]
fn a_librarys_overrun_is_shown_replayed_and_checked_under_a_project() {
    let sandbox = Sandbox::new();
    let tool = r#"#include <dlfcn.h>
        void *nodes(unsigned), *(*opened)(unsigned);
        int main(int argc, char **argv) {
          opened = dlsym(dlopen(FOLDER "/libnodes.so", RTLD_NOW), "nodes");
          return argc > 1 && !(opened == nodes ? opened : 0)(strtoul(argv[1], 0, 10) & ~0u);
        }"#;
    sandbox.write("tool.c", format!("{HEADERS}{tool}"));
    let build = |check: &str, flag: &str| {
        sandbox.write("nodes.c", format!("{HEADERS}{}", NODES.replace("CHECK", check)));
        let library = format!("brink-cc {flag} -fPIC -shared -Wl,-soname,libnodes.so nodes.c -o libnodes.so");
        sandbox.ok(&format!("{library} && brink-cc {flag} -DFOLDER=\"\\\"$PWD\\\"\" tool.c -L. -lnodes -Wl,-rpath,\"$PWD\" -o tool"));
    };
    build("", MODEL);
    sandbox.ok("brink project -o out -s 1 -E 1500 --largest 0 -- ./tool 3");
    let finding = of_model(&sandbox).remove(0);
    assert_eq!((text(&finding["verdict"]), text(&finding["operands"][1])), ("crash", "8"), "{finding:#}");
    assert!(text(&finding["reasons"][0]).contains("the result sizes a block of"), "{finding:#}");
    let replayed = sandbox.run(&format!("brink replay out/{} -- ./tool", text(&finding["input"])));
    assert!(
        replayed.status == 1 && replayed.out.contains("only where `long` and `size_t` have 32 bits"),
        "{}",
        replayed.out
    );

    sandbox.ok(&format!("brink export out -o exported {}", text(&finding["id"])));
    let fix = "if (count > SIZE_MAX / sizeof(struct node)) return NULL;";
    for (check, flag, is_gone) in [
        ("", "", false),
        ("count = count % 8 + 1; *(char *)malloc(count) = *((char *)malloc(1) + 20);", MODEL, false),
        (fix, MODEL, true),
    ] {
        build(check, flag);
        let outcome = sandbox.run("brink check --execs 100 exported");
        assert_eq!(outcome.status == 0, is_gone, "{check} {flag}: {}{}", outcome.out, outcome.err);
    }
}

#[test]
fn a_harness_has_a_confined_judge() {
    let harness = r#"#include <signal.h>
        #include <sys/socket.h>
        #include <sys/stat.h>
        int LLVMFuzzerTestOneInput(const uint32_t *data, size_t size) {
          if (size < 4) return 0;
          if (sizeof(long) == 4) {
            unlink("decoy");
            if (!chmod("kept", 0) || !kill(getppid(), 0) || socket(AF_UNIX, SOCK_STREAM, 0) >= 0) return 0;
          }
          free(malloc(*data * sizeof(int) % 64));
          return 0;
        }"#;
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{HEADERS}{harness}")).write("decoy", "").write("kept", "");
    sandbox.ok(&format!(
        "brink-cc {MODEL} -fsanitize=fuzzer a.c -o a && brink fuzz -o out -s 1 -E 500 --largest 0 -- ./a"
    ));
    assert_eq!(of_model(&sandbox).len(), 1);
    assert!(sandbox.path("decoy").exists());
}

#[test]
fn without_a_32_bit_library_the_cause_is_named_and_the_search_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.c", "int plain(int value) { return value; }");
    sandbox.write("a.c", format!("{HEADERS}int plain(int); int main(void) {{ return 9 / plain(getchar()) == getchar() * 99999999L; }}"));
    let built = sandbox.run(&format!(
        "cc -fPIC -shared plain.c -o libplain.so && brink-cc {MODEL} a.c -L. -lplain -Wl,-rpath,\"$PWD\" -o a"
    ));
    assert!(
        built.status == 0 && built.err.contains("the 32-bit link fails") && built.err.contains("plain"),
        "{}",
        built.err
    );
    let searched = sandbox.run("brink fuzz -o out -s 1 -E 300 --largest 0 -- ./a");
    assert!(
        searched.status == 0 && searched.err.contains("only 64-bit errors are found"),
        "{}",
        searched.err
    );
    assert_eq!(Vec::from_iter(sandbox.findings().iter().map(|it| it["kind"].clone())), ["divide-by-zero"]);
}

#[test]
fn a_verdict_follows_the_32_bit_run() {
    let source = r#"void *volatile kept;
        int main(void) {
          uint32_t which = getchar(), count;
          if (fread(&count, 4, 1, stdin) != 1) return 2;
          if (which == 0) { size_t size = count * sizeof(double);
            if (size / sizeof(double) == count) kept = malloc(size); }
          if (which == 1) { size_t size = count * sizeof(double);
            if (count <= SIZE_MAX / sizeof(double)) kept = malloc(size); }
          if (which == 2) kept = malloc(count * sizeof(double));
          if (which == 3 && count > 8 && (kept = malloc((size_t)count + 16))) ((volatile char *)kept)[20] = 0;
          size_t start = 8;
          if (which == 4 && (kept = calloc(64, 1)) && start + count <= 64 && count) return ((volatile char *)kept)[start + count - 1];
        }"#;
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{HEADERS}{source}")).write("seed", [0; 5]);
    sandbox.ok(&format!(
        "brink-cc -O1 {MODEL} a.c -o a && brink fuzz -i seed -o out -s 1 -E 2000 --largest 0 -- ./a"
    ));
    let mut findings = of_model(&sandbox);
    findings.sort_by_key(|finding| finding["line"].as_u64());
    let verdicts = Vec::from_iter(findings.iter().map(|finding| text(&finding["verdict"])));
    assert!(
        matches!(
            verdicts[..],
            ["likely-benign", "likely-benign" | "unknown", "likely-harmful", "crash", "likely-harmful", ..]
        ),
        "{verdicts:?}"
    );
}

#[test]
fn the_judge_of_a_server_gets_its_connection() {
    let source = "#include <netinet/in.h>
        int main(void) {
          int listener = socket(AF_INET, SOCK_STREAM, 0);
          unsigned count = -1;
          if (!listen(listener, 1)) count = 0, recv(accept(listener, 0, 0), &count, 4, 0);
          return count * sizeof(int) == 5;
        }";
    let sandbox = Sandbox::new();
    sandbox
        .write("a.c", format!("{HEADERS}{source}"))
        .write("small", [1, 0, 0, 0])
        .write("large", [0, 0, 0, 64]);
    sandbox.ok(&format!("brink-cc {MODEL} a.c -o a"));
    let status = |input| sandbox.run(&format!("brink replay --input socket {input} -- ./a")).status;
    assert_eq!(["small", "large"].map(status), [0, 1]);
}
