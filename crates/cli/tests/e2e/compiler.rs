//! `brink-cc` in the ways that builds call a compiler.

use crate::sandbox::Sandbox;
use crate::taint::feeds;

const LIBRARY: &str = "int scale(int x) {\n  if (x == 12345) return 0;\n  return x * 1000;\n}\n";
const MAIN: &str = "#include <stdio.h>\nint scale(int);\n\
    int main(void) { int x = 2; fread(&x, 4, 1, stdin); printf(\"%d\\n\", scale(x)); return 0; }\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("scale.c", LIBRARY).write("main.c", MAIN);
    sandbox
}

/// Asserts that `program` works by hand, and that both its variants reach into `scale.c`.
fn assert_whole(sandbox: &Sandbox, program: &str) {
    assert_eq!(sandbox.ok(program), "2000\n");
    assert_eq!(feeds(sandbox, "", program).get(&2).map(String::as_str), Some("0-3"));
    let errors = sandbox.replay(&format!("input -- {program}"));
    assert_eq!(errors, [(3, "signed-overflow: 858927408 * 1000 does not fit in i32".to_owned())]);
}

macro_rules! builds {
    ($($test:ident: $script:literal;)*) => {$(
        #[test]
        fn $test() {
            let sandbox = project();
            sandbox.ok($script);
            assert_whole(&sandbox, "./a");
        }
    )*};
}

builds! {
    several_sources_in_one_call: "brink-cc -O2 -c main.c scale.c && brink-cc main.o scale.o -o a";
    a_source_on_standard_input: "brink-cc -xc - -x none main.c -oa < scale.c";
    nested_response_files: "echo \"'scale.c' -O2\" > in.rsp; printf '\"main.c\"\\r\\n@in.rsp\\r-o a' > out.rsp; brink-cc @out.rsp";
    through_preprocessed_source: "brink-cc -E scale.c -o scale.i && brink-cc main.c scale.i -o a";
    through_assembly: "brink-cc -O2 -S scale.c && brink-cc -c scale.s && brink-cc main.c scale.o -o a";
    a_static_archive: "brink-cc -c scale.c && ar rcs libs.a scale.o && rm scale.o && brink-cc main.c -L. -ls -o a";
    a_partial_link: "brink-cc -c main.c scale.c && ld -r main.o scale.o -o all.o && brink-cc all.o -o a";
    link_time_optimisation: "brink-cc -O2 -flto -c main.c scale.c && brink-cc -O2 -flto main.o scale.o -o a";
    address_sanitizer_beside_it: "brink-cc -O1 -g -fsanitize=address main.c scale.c -o a";
    coverage_and_ubsan_beside_it: "brink-cc -fsanitize=undefined -fprofile-instr-generate main.c scale.c -o a";
    a_static_program: "brink-cc -O2 -static main.c scale.c -o a";
    no_position_independence: "brink-cc -O2 -fno-pie -no-pie main.c scale.c -o a";
    collected_and_stripped: "brink-cc -Os -ffunction-sections -Wl,--gc-sections main.c scale.c -o a && strip a";
    with_lld: "brink-cc -O2 -fuse-ld=lld-$LLVM main.c scale.c -o a";
    with_gold: "brink-cc -O2 -fuse-ld=gold main.c scale.c -o a";
    spellings_that_only_clang_knows: "brink-cc --language=c main.c -c --output=m.o && brink-cc -o a m.o -- scale.c";
    a_static_position_independent_program: "brink-cc -O2 -static-pie main.c scale.c -o a";
    sanitizers_turned_off: "brink-cc -O2 -fsanitize=address -fno-sanitize=all main.c scale.c -o a";
    ubsans_minimal_runtime: "brink-cc -O2 -fsanitize=undefined -fsanitize-minimal-runtime main.c scale.c -o a";
    saved_temporaries_and_split_debug_information: "brink-cc -g -gsplit-dwarf -save-temps -c main.c scale.c && brink-cc main.o scale.o -o a";
    an_assembler_of_its_own: "brink-cc -O1 -fno-integrated-as main.c scale.c -o a";
    a_precompiled_header: "echo 'int scale(int);' >p.h; brink-cc -O2 -x c-header p.h -o p.h.pch; brink-cc -O2 -include-pch p.h.pch main.c scale.c -o a";
    assembly_that_needs_its_options: r#"mkdir d; echo x >d/blob; echo '__asm__(".text\none: mov eax, 1\n.incbin \"blob\"");' >>scale.c
        brink-cc -Id -masm=intel main.c scale.c -o a"#;
    a_line_too_long_for_the_system: "brink-cc -c main.c scale.c; yes -- -L$(printf d/../%.0s {1..200})d | sed 3000q >r || :; brink-cc main.o scale.o @r -o a";
    strict_warnings: "brink-cc -Wall -Wextra -Werror -pedantic -std=c89 -c main.c scale.c && brink-cc -Werror main.o scale.o -o a";
    a_shared_library_found_by_origin: "mkdir lib; brink-cc -O2 -fPIC -shared -Wl,-z,defs -Wl,-soname,libs.so.1 scale.c -o lib/libs.so.1
        brink-cc main.c lib/libs.so.1 '-Wl,-rpath,$ORIGIN/lib' -o a";
    a_shared_library_from_a_whole_archive: "brink-cc -fPIC -c scale.c; ar rcs s.a scale.o; echo '{ global: scale; local: *; };' > map
        brink-cc -shared -Wl,--whole-archive s.a -Wl,--no-whole-archive,--no-undefined,--version-script=map -o libs.so
        brink-cc main.c ./libs.so -o a";
    a_wrapper_script: "mkdir .libs; brink-cc -fPIC -shared scale.c -o .libs/libs.so; brink-cc main.c -L.libs -ls -o .libs/a
        printf '#!/bin/sh\\nLD_LIBRARY_PATH=.libs exec .libs/a \"$@\"' > a; chmod +x a";
    cmake: "echo 'cmake_minimum_required(VERSION 3.13)\nproject(p C CXX)\nadd_library(s SHARED scale.c)
        add_executable(a main.c)\ntarget_link_libraries(a s)' > CMakeLists.txt; CC=brink-cc CXX=brink-c++ cmake .; make";
    meson: r#"echo "project('p', 'c')
        executable('a', 'main.c', link_with: shared_library('s', 'scale.c'))" > meson.build
        CC=brink-cc meson setup out; ninja -C out; ln -s out/a"#;
    libtool_with_a_list_of_exports: "echo 'AC_INIT(p, 1) AM_INIT_AUTOMAKE(foreign) AC_PROG_CC
        LT_INIT(disable-static) AC_CONFIG_FILES(Makefile) AC_OUTPUT' | sed 's/ A\\([CM]_\\)/\\nA\\1/g' > configure.ac
        printf '%s\\n' lib_LTLIBRARIES=libs.la libs_la_SOURCES=scale.c 'libs_la_LDFLAGS=-export-symbols-regex ^scale' \\
          bin_PROGRAMS=a a_SOURCES=main.c a_LDADD=libs.la > Makefile.am
        work=$(mktemp -d); cp * $work; (cd $work; autoreconf -i; CC=brink-cc ./configure; make); cp -a $work/.libs .; rm -r $work
        printf '#!/bin/sh\\nLD_LIBRARY_PATH=.libs exec .libs/a' > a; chmod +x a";
}

#[test]
fn a_library_opened_at_run_time() {
    let sandbox = project();
    let opening =
        "#include <dlfcn.h>\n#define scale ((int (*)(int))dlsym(dlopen(\"./plug.so\", RTLD_NOW), \"scale\"))";
    sandbox.write("main.c", MAIN.replace("int scale(int);", opening));
    sandbox.ok("brink-cc -O2 -fPIC -shared scale.c -o plug.so && brink-cc main.c -o a");
    assert_whole(&sandbox, "./a");
    sandbox.ok("brink fuzz -o out -s 1 -E 300 -- ./a");
    assert_eq!(sandbox.found(), ["3 signed-overflow", "3 signed-underflow"]);
}

#[test]
fn plain_assembly_in_an_instrumented_archive() {
    let sandbox = project();
    sandbox.write("unit.S", "#define UNIT 1000\n.globl unit\nunit: mov $UNIT, %eax\nret\n.section .note.GNU-stack,\"\",@progbits\n");
    sandbox.write(
        "scale.c",
        LIBRARY.replace("int scale", "int unit(void); int scale").replace("1000", "unit()"),
    );
    sandbox.ok("brink-cc -c scale.c unit.S && ar rcs libs.a scale.o unit.o && brink-cc main.c libs.a -o a");
    assert_whole(&sandbox, "./a");
}

#[test]
fn instrumented_code_runs_without_the_runtime() {
    let sandbox = project();
    sandbox.ok("brink-cc -O2 -fPIC -c scale.c && brink-cc -shared scale.o -o libs.so && cc main.c scale.o -o a && cc main.c ./libs.so -o b");
    assert_eq!(sandbox.ok("./a; printf zzzz | ./b"), "2000\n1852730512\n");
}

#[test]
fn dependency_files_are_clangs_own() {
    let sandbox = project();
    for flags in [
        "-MD -c main.c -o obj/m.o",
        "-MMD -MP -c main.c",
        "-MD -MT x -MF obj/x.d -c main.c",
        "-MMD main.c scale.c -o a",
        "-MM main.c",
    ] {
        let run = |compiler| {
            sandbox.ok(&format!(
                "rm -rf obj *.d; mkdir obj; {compiler} {flags}; find . -name '*.d' -print -exec cat {{}} +"
            ))
        };
        assert_eq!(run("brink-cc"), run("clang-$LLVM"), "{flags}");
    }
}

#[test]
fn a_mistake_gets_clangs_message_once_and_its_status() {
    let sandbox = project();
    sandbox
        .write("bad.c", "int f(void) { int unused; return missing; }")
        .write("warn.c", "int f(void) { int unused; return 0; }");
    for flags in ["-c bad.c", "-Wall -c warn.c", "-c absent.c", "--no-such-flag main.c"] {
        let [ours, theirs] =
            ["brink-cc", "clang-$LLVM"].map(|compiler| sandbox.run(&format!("{compiler} {flags}")));
        assert_eq!((ours.status, ours.err), (theirs.status, theirs.err), "{flags}");
    }
}

#[test]
fn an_inline_function_matches_in_both_variants_and_constructors_run() {
    let sandbox = Sandbox::new();
    sandbox.write("h.hpp", "#include <cstdio>\ninline int odd(int x) { return x == 0x1234567 ? 1 / (x - 0x1234567) : 0; }\nextern int first;");
    sandbox.write("b.cpp", "#include \"h.hpp\"\nint first = [] { int x = 0; fread(&x, 4, 1, stdin); return x; }();\nint (*keep)(int) = odd;");
    sandbox.write("a.cpp", "#include \"h.hpp\"\nint main() { return odd(first); }");
    sandbox.ok("brink-c++ -O2 -fuse-ld=lld-$LLVM b.cpp a.cpp -o a && brink fuzz -o out -s 1 -E 100 -- ./a");
    assert_eq!(sandbox.found(), ["2 divide-by-zero"]);
}

#[test]
fn a_large_forced_inline_function_is_compiled_once() {
    let body = "x = x * 3 + (x > 7);".repeat(100);
    let source = format!(
        r#"#define FORCED static inline __attribute__((always_inline)) int
        FORCED large(int x) {{ {body} return x; }}
        FORCED bound(int x, int n) {{ {body} __asm__("addl %1, %0" : "+r"(x) : "i"(n)); return x; }}
        int main(int argc, char **argv) {{ return large(argc) - large(argc + 1) + bound(argc, 1) - bound(argc, 2); }}"#
    );
    let symbols = Sandbox::with_program("-O2", &source).ok("nm a");
    assert!(symbols.contains(" large") && !symbols.contains(" bound"), "{symbols}");
}

#[test]
fn assembly_with_many_operands_gets_a_twin() {
    let operands = Vec::from_iter((0..20).map(|index| format!(r#""m"(p[{index}])"#))).join(",");
    let source = format!(
        r#"int main(void) {{ int *p = calloc(20, 4), x; fread(p, 4, 20, stdin);
        __asm__ volatile("movl %1, %0" : "=r"(x) : {operands});
        if (x) __asm__ volatile("movl %2, %0" : "=r"(x) : {operands});
        return 9 / (p[1] ^ 0x12345678); }}"#
    );
    let sandbox = Sandbox::with_program("-O2", &source);
    sandbox.ok("brink fuzz -o out -s 1 -E 500 -- ./a");
    assert_eq!(sandbox.found(), ["4 divide-by-zero"]);
}

#[test]
fn a_harness_in_the_manner_of_oss_fuzz() {
    let sandbox = project();
    sandbox.write("harness.cc", r#"extern "C" int scale(int);
        extern "C" int LLVMFuzzerTestOneInput(const int *data, unsigned long size) { return size >= 4 && scale(*data) == 1; }"#);
    sandbox.ok("CFLAGS='-O1 -fsanitize=fuzzer-no-link' LIB_FUZZING_ENGINE=-fsanitize=fuzzer; brink-cc $CFLAGS -c scale.c
        brink-c++ $CFLAGS $LIB_FUZZING_ENGINE harness.cc scale.o -o a; brink fuzz -o out -s 1 -E 1000 -- ./a");
    assert_eq!(sandbox.found(), ["3 signed-overflow", "3 signed-underflow"]);
}

#[test]
fn a_program_may_need_an_extension() {
    let source = r#"int main(int argc, char **argv) { return strstr(argv[1], ".wav") ? 9 / (getc(fopen(argv[1], "r")) ^ 77) : 0; }"#;
    let sandbox = Sandbox::with_program("-O1", source);
    assert!(sandbox.run("brink fuzz -o plain -E 1 -- ./a @@").err.contains("write @@.EXT"));
    sandbox.ok("brink fuzz -o out -s 1 -E 50 -- ./a @@.wav");
    assert_eq!(sandbox.found(), ["1 divide-by-zero"]);
    assert_eq!(sandbox.replay("out/default/findings/*/input -- ./a @@.wav").len(), 1);
}
