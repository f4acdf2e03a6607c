//! `brink project`.

use serde_json::json;

use crate::sandbox::{HEADERS, Sandbox, text};

const LIBRARY: &str = "int ratio(int divisor) { return 100 / (divisor ^ 77); }";
/// It needs an option, an extension, and a second file that no word names.
const PAIR: &str = r#"int ratio(int);
    int main(int argc, char **argv) {
      char name[4096];
      if (argc != 3 || strcmp(argv[1], "--strict") || !strstr(argv[2], ".rec")) return 2;
      snprintf(name, sizeof name, "%s.idx", argv[2]);
      FILE *data = fopen(argv[2], "r"), *index = fopen(name, "r");
      if (!data || !index || getc(data) != 'R' || getc(index) != 'X') return 2;
      printf("%d\n", ratio(getc(index)));
    }"#;
/// It needs a variable, and reads a pipe.
const FILTER: &str = r#"int ratio(int);
    int main(void) {
      char *key = getenv("KEY"), *secret = getenv("SECRET");
      if (!key || crc(key) != 'k' + 'e' + 'y' || getchar() != 'F') return 2;
      int byte = getchar();
      printf("%d\n", byte & 1 ? ratio(byte) : 100 / (byte ^ 88));
    }
    int crc(char *text) { return *text ? *text + crc(text + 1) : 0; }"#;
const TESTS: &str = r#"#!/bin/sh
    echo ran >>"$SANDBOX/starts"
    folder=$(mktemp -d)
    printf R >"$folder/a.rec"; printf Xa >"$folder/a.rec.idx"
    ./pair --strict "$folder/a.rec"
    rm -r "$folder"
    printf Fa | KEY=key ./filter"#;
const BUILD: &str = "for name in pair filter; do brink-cc -w -std=gnu89 -O1 $name.c lib.c -o $name; done";
const SEARCH: &str = "brink project -o out -s 1 -E 2000 --checks divide-by-zero --";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, source) in [("lib.c", LIBRARY), ("pair.c", PAIR), ("filter.c", FILTER)] {
        sandbox.write(name, format!("{HEADERS}{source}"));
    }
    sandbox.write("tests.sh", TESTS).ok("chmod +x tests.sh");
    sandbox
}

fn places(sandbox: &Sandbox) -> Vec<String> {
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    let open = sandbox.findings().into_iter().filter(|finding| finding["gone"] != true);
    open.map(|finding| format!("{}:{}", name(text(&finding["file"])), finding["line"])).collect()
}

#[test]
fn each_program_is_searched_from_what_its_tests_gave_it() {
    let sandbox = project();
    sandbox.ok(BUILD);
    let listing = "find . -path ./out -prune -o -type f ! -name starts -printf '%p %s %T@\\n' | sort";
    let before = sandbox.ok(listing);
    let outcome = sandbox.run(&format!("SECRET=hunter2 {SEARCH} sh -c './tests.sh; exit 3'"));
    assert!(
        outcome.status == 0 && outcome.err.contains("the tests failed (exit status: 3)"),
        "{}",
        outcome.err
    );
    assert_eq!(sandbox.ok(listing), before);
    assert_eq!(sandbox.run("grep -r hunter2 out").status, 1);

    // Both programs reach the library's bug, and it counts once.
    assert_eq!(places(&sandbox), ["filter.c:6", "lib.c:1"]);
    let status = sandbox.json("brink status out --format json");
    let [filter, pair] = [0, 1].map(|index| &status["instances"][index]);
    assert_eq!(
        [&filter["name"], &filter["findings"], &pair["name"], &pair["findings"]],
        [&json!("filter"), &json!(2), &json!("pair"), &json!(1)]
    );

    let finding = &sandbox.json("brink report out/pair --format json")["findings"][0];
    assert_eq!(
        (&finding["argv"], &finding["scene"]["name"]),
        (&json!(["./pair", "--strict", "a.rec"]), &json!("a.rec.idx"))
    );
    for target in ["pair", "filter"] {
        let report = sandbox.ok(&format!("brink report out/{target}"));
        let pasted =
            report.lines().find_map(|line| line.trim().strip_prefix("unconfined, without Brink: ")).unwrap();
        assert_eq!(sandbox.run(&format!("export TMPDIR=$PWD; cd /; {pasted}")).status, 128 + 8, "{pasted}");
    }
}

#[test]
fn it_resumes_after_a_fix_and_its_tests_are_exported() {
    let sandbox = project();
    sandbox.ok(&format!("{BUILD}; {SEARCH} ./tests.sh; {SEARCH} ./tests.sh; brink export out -o kept"));
    assert_eq!(sandbox.ok("cat starts"), "ran\n");
    assert_eq!(sandbox.json("brink report out --format json")["stats"]["execs"], 4000);
    assert_eq!(sandbox.run("cd /; brink check \"$SANDBOX/kept\"").out.matches("still occurs").count(), 2);

    sandbox.ok(&format!(
        "sed -i 's/return 100/return divisor == 77 ? 0 : 100/' lib.c; {BUILD}; {SEARCH} ./tests.sh"
    ));
    assert_eq!((&*sandbox.ok("cat starts"), places(&sandbox)), ("ran\nran\n", vec!["filter.c:6".into()]));
    let checked = sandbox.run("brink check kept").out;
    assert!(checked.matches("still occurs").count() == 1 && checked.contains(": gone"), "{checked}");
}

#[test]
fn workers_are_shared_and_fuzzers_share_a_folder() {
    let sandbox = project();
    let search = "brink project -o out -j 2 --time 2 --checks divide-by-zero";
    sandbox.ok(&format!("{BUILD}; {search} -S one -- ./tests.sh & {search} -S two -- ./tests.sh; wait $!"));
    assert_eq!(sandbox.ok("cat starts"), "ran\n");
    let names = sandbox.ok("ls out");
    assert!(names.contains("--one\n") && names.contains("--two\n"), "{names}");
    assert!(
        sandbox
            .ok("brink slurm --tasks 2 --dry-run project -o out -- ./tests.sh")
            .contains(r#"exec "$brink" project "$role=$name""#)
    );
}

#[test]
fn a_harness_in_the_build_and_a_built_in_path_are_searched_too() {
    let sandbox = Sandbox::with_program(
        r#"-O1 -DTABLE="\"$PWD/data/table\"""#,
        r#"int main(void) { FILE *file = fopen(TABLE, "r"); return getc(file) == 'T' ? 5 / (getc(file) ^ 9) : 0; }"#,
    );
    sandbox.write("data/table", "Ta").write(
        "fuzz/h.c",
        "int LLVMFuzzerTestOneInput(char *data, long len) { return len > 0 && 5 / (*data ^ 3) > 9; }",
    );
    sandbox.ok(&format!("brink-cc -O1 -fsanitize=fuzzer fuzz/h.c -o fuzz/h; {SEARCH} ./a"));
    assert_eq!(places(&sandbox), ["a.c:1", "h.c:1"]);
    assert!(sandbox.ok("brink report out").contains("/data/table\n") && sandbox.ok("cat data/table") == "Ta");
}

#[test]
fn thousands_of_runs_give_few_seeds() {
    let sandbox = Sandbox::with_program(
        "-O1",
        "int main(int argc, char **argv) { if (atoi(argv[1]) == 1234) puts(argv[1]); }",
    );
    sandbox.ok("brink project -o out -E 1 -- sh -c 'seq 2000 | xargs -n 1 -P 2 ./a'");
    let seeds = sandbox.ok("cat out/.project/seeds/a/.args/*");
    assert!(seeds.lines().count() == 2 && seeds.contains("1234\n"), "{seeds}");
}

#[test]
fn tests_that_run_nothing_instrumented_are_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int main(void) {}").write("taken/notes", "mine");
    for (script, cause) in [
        ("brink project -o out -- true", "holds no program that brink-cc has built"),
        ("brink project -o out -- ./absent", "cannot start ./absent"),
        ("brink project -o taken -- touch ran", "holds something other"),
        (
            "cc a.c -o plain; brink project -o out -- ./plain",
            "they ran ./plain, which brink-cc has not built",
        ),
        ("brink-cc a.c -o a; brink project -o out -- false", "their command failed first"),
        ("brink project -o out -- env -i ./a", "keep LD_PRELOAD"),
    ] {
        let outcome = sandbox.run(script);
        assert!(outcome.status == 2 && outcome.err.contains(cause), "{script}: {}", outcome.err);
    }
    assert!(!sandbox.path("ran").exists());
}

/// Builds the project by `build`, and searches it by the command `tests`. Libtool takes no path with a space.
fn under(build: &str, tests: &str) {
    let sandbox = project();
    let folder = tempfile::tempdir().unwrap();
    let said = sandbox.run(&format!(
        "cp * {0}; cd {0}; export CC=brink-cc CFLAGS='-w -std=gnu89 -O1'; {{ {build}; }} >log; {SEARCH} {tests}; mv out \"$SANDBOX\"",
        folder.path().display()
    ));
    assert!(said.status == 0 && !said.err.contains("brink: warning"), "{}", said.err);
    assert_eq!(places(&sandbox), ["filter.c:6", "lib.c:1"]);
}

#[test]
fn under_ctest() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nenable_testing()\nadd_library(r SHARED lib.c)\nlink_libraries(r)
        add_executable(pair pair.c)\nadd_executable(filter filter.c)\nadd_test(NAME t COMMAND ${CMAKE_SOURCE_DIR}/tests.sh)";
    under(&format!("echo '{lists}' >CMakeLists.txt; cmake -B b; cmake --build b"), "ctest --test-dir b");
}

#[test]
fn under_meson() {
    let meson =
        "project('p', 'c')\nr = shared_library('r', 'lib.c')\nexecutable('pair', 'pair.c', link_with: r)
        executable('filter', 'filter.c', link_with: r)\ntest('t', find_program('tests.sh'))";
    under(&format!("echo \"{meson}\" >meson.build; meson setup b; ninja -C b"), "meson test -C b");
}

#[test]
fn under_automake_and_libtool() {
    let automake = "lib_LTLIBRARIES = libr.la\nlibr_la_SOURCES = lib.c\nbin_PROGRAMS = pair filter\nLDADD = libr.la\nTESTS = tests.sh";
    let autoconf = "AC_INIT(p, 1) AM_INIT_AUTOMAKE(foreign no-dependencies) LT_INIT(disable-static) AC_CONFIG_FILES(Makefile) AC_OUTPUT";
    under(
        &format!(
            "echo '{automake}' >Makefile.am; echo '{autoconf}' >configure.ac; autoreconf -i 2>&1; ./configure; make"
        ),
        "make check",
    );
}

#[test]
fn a_program_with_no_test_is_searched_and_a_tests_own_assertion_is_no_bug() {
    let sandbox = Sandbox::new();
    let tool = r#"int main(int argc, char **argv) {
          FILE *file = argc == 3 ? fopen(argv[1], "r") : NULL;
          return file && getc(file) == 'D' && 5 / (getc(file) ^ 9) > 9;
        }"#;
    let test = "#include <assert.h>\nint main(void) { assert(getc(fopen(\"data\", \"r\")) == 'D'); }";
    sandbox
        .write("tool.c", format!("{HEADERS}{tool}"))
        .write("tests/t.c", format!("{HEADERS}{test}"))
        .write("data", "Da");
    sandbox.ok(&format!("brink-cc -O1 tool.c -o tool; brink-cc tests/t.c -o tests/t; {SEARCH} tests/t"));
    let verdicts = Vec::from_iter(
        sandbox.findings().iter().map(|it| format!("{} {}", text(&it["file"]), text(&it["verdict"]))),
    );
    assert_eq!(verdicts, ["tests/t.c likely-benign", "tool.c crash"]);
}

#[test]
fn a_run_keeps_its_meaning_away_from_its_tests_folders() {
    let source = r#"#include <sys/stat.h>
        int main(int argc, char **argv) {
          struct stat other;
          if (getopt(argc, argv, "") != -1 || argc != 5 || stat(argv[1], &other) || !fopen(argv[2], "r") || chdir(argv[3])) return 2;
          FILE *file = fopen(argv[4], "r");
          return file && getc(file) == 'V' && 5 / (getc(file) ^ other.st_size) > 9;
        }"#;
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("d/seen", "abc").write("d/-n", "").write("e/v", "Va");
    sandbox.ok(&format!(r#"{SEARCH} ./a d/seen "$PWD/d/-n" e v"#));
    assert_eq!(sandbox.findings()[0]["argv"], json!(["./a", "d/seen", "./-n", "e", "v"]));
}

#[test]
fn secrets_stay_out_of_the_campaign() {
    let source = r#"int main(void) {
          char line[64] = {0}, path[4096], *token = getenv("API_TOKEN"), *url = getenv("URL");
          snprintf(path, sizeof path, "%s/.rc", getenv("HOME"));
          fopen(path, "r"), read(0, line, 63);
          return token && !strcmp(line, token) && 5 / line[40];
        }"#;
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("home/.rc", "hunter22").write("p/t.sh", "echo a | URL=db://$API_TOKEN@h ../a");
    sandbox.ok(&format!(
        "cd p; HOME=\"$SANDBOX/home\" API_TOKEN=hunter22 {SEARCH} sh t.sh; grep -r db://xxxxxxxx@h out"
    ));
    assert_eq!(sandbox.run("grep -r hunter22 p/out").status, 1);
}

#[test]
fn exported_tests_share_their_files_and_follow_the_checkout() {
    let source = r#"int main(void) {
          FILE *table = fopen(TOP "/table", "r");
          int first = getchar(), second = table ? getc(table) : 0;
          printf("%d\n", 5 / (first ^ 7));
          printf("%d\n", 6 / (second ^ 9));
        }"#;
    let sandbox = Sandbox::new();
    sandbox
        .write("p/a.c", format!("{HEADERS}{source}"))
        .write("p/table", "t")
        .write("p/b.c", "int getchar(void); int main(void) { return 7 / getchar(); }");
    let build = r#"brink-cc -O1 -DTOP="\"$PWD\"" a.c -o a"#;
    sandbox.ok(&format!("cd p; {build}; brink-cc b.c -o b; {SEARCH} sh -c 'echo x | ./a; echo x | ./b'; brink export out -o kept; cd ..; mv p q"));
    let checked = sandbox.run(&format!("cd q; rm b; echo >>a.c; {build}; brink check kept"));
    assert!(
        checked.status == 1 && checked.out.matches("still occurs").count() == 2,
        "{}{}",
        checked.out,
        checked.err
    );
    assert!(checked.out.contains("not shown: the program ./b does not exist"), "{}", checked.out);
    // A build that reads only the other file has not read this finding's input.
    let checked = sandbox.run(&format!("cd q; sed -i 's,/table,/other,' a.c; {build}; brink check kept"));
    assert!(!checked.out.contains(": gone"), "{}", checked.out);
}
