//! A run that could not have shown a finding does not prove it gone.

use crate::sandbox::Sandbox;

const MAIN: &str = "int area(int, int);
int main(int count, char **words) {
  int v[2];
  FILE *file = count > 1 ? fopen(words[1], \"rb\") : 0;
  if (!file || !fopen(\"before.conf\", \"r\") || fread(v, 4, 2, file) != 2 || !fopen(\"after.conf\", \"r\")) return 1;
  printf(\"%d\", area(v[0], v[1]) + count * 3);
}";
const AREA: &str = "int area(int w, int h) {\n  return w * h;\n}\n";
const FIXED: &str =
    "int area(int w, int h) {\n  if (w < 0 || w > 999 || h < 0 || h > 999) return 0;\n  return w * h;\n}\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("main.c", format!("#include <stdio.h>\n{MAIN}"))
        .write("area.c", AREA)
        .write("seed", [0x70; 8]);
    sandbox.ok("touch before.conf after.conf; brink-cc -O1 main.c area.c -o a
        brink fuzz -i seed -o out -E 1 -- ./a @@; brink export out -o tests -E 0");
    sandbox
}

/// Expects that the finding is not shown, for the `cause`.
fn assert_not_shown(sandbox: &Sandbox, arguments: &str, cause: &str) {
    for folder in ["out", "tests"] {
        let outcome = sandbox.run(&format!("brink check {folder} -E 100 {arguments}"));
        let is_told = outcome.out.contains("not shown: ") && outcome.out.contains(cause);
        assert!(is_told && outcome.status == 1, "{folder}, {cause}: {}{}", outcome.out, outcome.err);
    }
}

#[test]
fn a_program_that_stops_before_or_after_reading_its_input_proves_nothing() {
    let sandbox = project();
    sandbox.ok("rm after.conf");
    assert_not_shown(&sandbox, "", "the very build that showed it");
    sandbox
        .write("area.c", FIXED)
        .ok("touch after.conf; brink-cc -O1 main.c area.c -o a; brink check out -E 100");
    assert_not_shown(&sandbox, "-- ./a", "did not read its input");
    sandbox.ok("rm before.conf");
    assert_not_shown(&sandbox, "", "did not read its input");
    sandbox.ok("rm out/default/findings/*/input");
    assert!(sandbox.run("brink check out").out.contains("not shown: cannot read"));
}

#[test]
fn code_that_has_lost_its_guards_proves_nothing() {
    let sandbox = project();
    let attribute = |name: &str| format!("__attribute__(({name})) {AREA}");
    let helper = "int area(int w, int h) {\n  return times(w, h);\n}\n";
    let times = "int times(int a, int b) { return a * b; }\n";
    let exempt = "__attribute__((no_sanitize(\"signed-integer-overflow\")))";
    sandbox.write("list", "fun:area").write("times.c", times);
    for (source, flags) in [
        (attribute("no_sanitize(\"undefined\")"), ""),
        (attribute("disable_sanitizer_instrumentation").replace("area", "surface"), "-Darea=surface"),
        (format!("{exempt} {times}{helper}"), ""),
        (AREA.into(), "-fsanitize-ignorelist=list"),
    ] {
        sandbox.write("area.c", source).ok(&format!("brink-cc -O1 {flags} main.c area.c -o a"));
        assert_not_shown(&sandbox, "", "has no guard for it");
    }
    sandbox.ok("clang-$LLVM -c area.c times.c; brink-cc -O1 main.c area.o -o a");
    assert_not_shown(&sandbox, "", "a file that has no guards");
    sandbox
        .write("area.c", format!("int times(int, int);\n{helper}"))
        .ok("brink-cc -O1 main.c area.c times.o -o a");
    assert_not_shown(&sandbox, "", "a file that has no guards");

    // Code beside the finding's may do without guards.
    let beside = format!("{exempt} int hash(int a) {{ return a * 31; }}\n{FIXED}");
    sandbox.write("area.c", beside).ok("brink-cc -O1 main.c area.c times.o -o a; brink check tests -E 100");
}

#[test]
fn an_exempt_function_that_was_always_there_hides_nothing_either() {
    let sandbox = project();
    let exempt = "__attribute__((no_sanitize(\"integer\"))) int times(int a, int b) { return a * b; }\n";
    sandbox.write("area.c", format!("{exempt}{AREA}")).ok("rm -r out tests; brink-cc -O1 main.c area.c -o a
        brink fuzz -i seed -o out -E 1 -- ./a @@; brink export out -o tests -E 0");
    sandbox.ok("sed -i 's/w \\* h/times(w, h)/' area.c; brink-cc -O1 main.c area.c -o a");
    assert_not_shown(&sandbox, "", "`times` has no guard for it");
}

#[test]
fn an_overflow_builtin_is_a_fix_only_if_its_flag_is_heeded() {
    let sandbox = project();
    let build = |body: &str| {
        let source = format!("int area(int w, int h) {{\n  int size; {body}\n}}\n");
        sandbox.write("area.c", source).ok("brink-cc -w -O1 main.c area.c -o a")
    };
    for use_of_flag in ["", "int has_wrapped ="] {
        build(&format!("{use_of_flag} __builtin_mul_overflow(w, h, &size); return size;"));
        assert_not_shown(&sandbox, "", "whose flag is ignored");
    }
    build("int has_wrapped = __builtin_mul_overflow(w, h, &size); return has_wrapped ? 0 : size;");
    sandbox.ok("brink check out -E 100");
}

#[test]
fn a_child_that_outlives_the_run_may_still_have_the_bug() {
    let sandbox = project();
    let source = "int fork(void), sleep(int);\nint area(int w, int h) {\n  if (fork()) return 0;\n  sleep(60);\n  return w * h;\n}\n";
    sandbox.write("area.c", source).ok("brink-cc -w -O1 main.c area.c -o a");
    let said = sandbox.run("brink check out -E 0").out;
    assert!(said.contains("not shown: a child of the program was still at work"), "{said}");
}

#[test]
fn an_index_whose_array_is_out_of_sight_proves_nothing() {
    let source = "int array[8], *volatile pointer = array;
        int main(void) { int index = getchar(); if (index < 0 || index > LAST) return 1;
          return TABLE[index];
        }";
    let sandbox = Sandbox::with_program("-DLAST=9 -DTABLE=array", source);
    sandbox.write("seed", [9]).ok("brink fuzz -i seed -o out -E 1 -- ./a; brink export out -o tests -E 0");
    sandbox.ok("brink-cc -w -DLAST=9 -DTABLE=pointer a.c -o a");
    assert_not_shown(&sandbox, "", "no longer in sight");
    sandbox.ok("brink-cc -w -DLAST=7 -DTABLE=array a.c -o a; brink check out -E 100");
}

#[test]
fn a_new_crash_or_hang_fails_until_it_is_suppressed() {
    let sandbox = project();
    for (ending, cause) in
        [("for (volatile int i;;) i = 0", "now ends in a hang"), ("__builtin_trap()", "now ends in a crash")]
    {
        sandbox.write("area.c", FIXED.replace("return 0", ending)).ok("brink-cc -O1 main.c area.c -o a");
        assert_not_shown(&sandbox, "", cause);
    }
    sandbox.write("rules", "crash:area").ok("brink check tests -E 100 --suppressions rules");
}

#[test]
fn an_input_that_is_mapped_empty_or_refused_by_its_length_counts_as_read() {
    let source = "#include <sys/mman.h>\n#include <sys/stat.h>
        int main(int count, char **words) { int fd = open(words[1], O_RDONLY); struct stat status; fstat(fd, &status);
          if (status.st_size < LEAST) return 1;
          char *bytes = mmap(0, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
          int n = status.st_size ? bytes[0] : 0;
          return n < LEAST ? 0 : 100 / n;
        }";
    for seed in [&[][..], &[0; 8]] {
        let sandbox = Sandbox::with_program("-DLEAST=0", source);
        sandbox
            .write("seed", seed)
            .ok("brink fuzz -i seed -o out -E 1 -- ./a @@; brink-cc -w -DLEAST=1 a.c -o a");
        assert!(sandbox.ok("brink check out -E 50").ends_with("divide-by-zero: gone\n"));
    }
}

#[test]
fn a_finding_that_never_needed_its_input_can_be_gone() {
    let sandbox = Sandbox::with_program("-DBY=0", "int main(int count) { return 100 / (count - 1 + BY); }");
    sandbox.ok("brink fuzz -o out -E 1 -- ./a; brink-cc -w -DBY=1 a.c -o a");
    assert!(sandbox.ok("brink check out -E 0").ends_with("divide-by-zero: gone\n"));
}
