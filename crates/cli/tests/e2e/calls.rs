//! Calls in tests, under `brink project`.

use serde_json::{Value, json};

use crate::sandbox::{HEADERS, Sandbox, marks, text};

/// Each line that says `found` has an error that some valid call reaches. Any other error needs a broken buffer, handle,
/// enumeration or precondition.
const LIBRARY: &str = r#"#include <assert.h>
    #include "lib.h"
    struct table { int rows; };
    struct table *table_new(int rows) {
      struct table *table = rows > 0 && rows < 100 ? malloc(sizeof *table) : NULL;
      if (table) table->rows = rows;
      return table;
    }
    int table_rows(struct table *table, int more) { assert(more >= 0 && more < 1000); return table->rows + more; }
    int table_last(struct table *table, int first) { return first + table->rows; } // found: yes
    int table_bytes(struct table *table) { return table->rows * 0x2000000; } // found: yes
    int table_key(int rows) { return 1 + (rows == 3); }
    int by_key(int key) { return 100 / key; }
    int weight(enum unit unit) { static const int weights[] = {1, 10}; return weights[unit]; }
    int sum(const unsigned char *bytes, size_t len) { return len && bytes[len - 1] == 1 && len > 1 << 24 ? len << 8 : 0; }
    void label(char *out, int size, const char *name) { memset(out, 0, size); strncat(out, name, size > 0 ? size - 1 : 0); }
    int area(const short *pixels, int width, int height) { return width * height > 0 ? pixels[width * height - 1] : 0; }
    int parse(const myChar *text) { return *text == '#' ? atoi((char *)text + 1) * 4096 : 0; } // found: yes
    int whole(double x) { return x; } // found: yes
    int records(const void *all, size_t n) { const int *at = all; int bits = 0; for (; n; n--) bits ^= *at++; return bits; }
    void reader_open(struct reader *reader, const char *bytes, size_t len) { reader->at = bytes; }
    int reader_offset(struct reader *reader, const char *bytes) { return (int)(reader->at - bytes) * 1000; }
"#;
const HEADER: &str = "#include <stddef.h>\n#ifdef __cplusplus\nextern \"C\" {\n#endif
    typedef unsigned char myChar; struct table; int table_bytes(struct table *);
    enum unit { GRAM, DECAGRAM, UNIT_COUNT };
    struct table *table_new(int); int table_rows(struct table *, int), table_last(struct table *, int), table_key(int), by_key(int);
    int weight(enum unit), sum(const unsigned char *, size_t), area(const short *, int, int), parse(const myChar *), whole(double), slow(int);
    struct reader { const char *at; }; void reader_open(struct reader *, const char *, size_t);
    int records(const void *, size_t), reader_offset(struct reader *, const char *);
    void label(char *, int, const char *);\n#ifdef __cplusplus\n}\n#endif\n";
const PLAIN: &str = r#"#include <assert.h>
    #include "../lib.h"
    static void test_table(void) {
      struct table *table = table_new(3);
      assert(table && table_rows(table, 1) * 0x10000000 == 0x40000000);
      assert(table_last(table, 5) == 8);
      assert(by_key(table_key(3)) == 50);
      table_bytes(table);
    }
    static const myChar *word(void) { return (const myChar *)"abc"; }
    static void test_buffers(void) {
      char name[8];
      label(name, sizeof name, "abc");
      assert(weight(GRAM) == 1 && !sum((const unsigned char[]){1, 2}, 2) && area((const short[]){1, 2, 3, 4}, 2, 2) == 4);
      assert(!parse(word()) && whole(1.5) == 1);
      struct reader reader;
      reader_open(&reader, name, sizeof name);
      assert(!reader_offset(&reader, name) && records((const int[]){1, 2}, 2) == 3);
    }
    int main(void) { test_table(); test_buffers(); }"#;
const SEARCH: &str = "brink project -o out -s 1 --largest 0";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir tests");
    sandbox.write("lib.c", format!("{HEADERS}{LIBRARY}")).write("lib.h", HEADER);
    sandbox
}

fn in_function(findings: &[Value], name: &str) -> Value {
    let found = findings.iter().find(|it| it["function"] == name && it["gone"] != true);
    found.unwrap_or_else(|| panic!("nothing in {name}: {findings:#?}")).clone()
}

#[test]
fn a_tests_arguments_are_searched_and_no_buffer_handle_or_precondition_is_broken() {
    let sandbox = project();
    sandbox.write("tests/plain.c", PLAIN);
    let build = "brink-cc -O1 -fPIC -shared lib.c -o libtable.so";
    sandbox.ok(&format!("{build} && brink-cc -O1 tests/plain.c -L. -ltable -Wl,-rpath,\"$PWD\" -o plain"));
    sandbox.ok(&format!("{SEARCH} -E 4000 -- ./plain"));
    let findings = sandbox.findings();
    let mut lines =
        Vec::from_iter(findings.iter().map(|it| (text(&it["file"]), it["line"].as_u64().unwrap() as usize)));
    lines.sort();
    lines.dedup();
    let source = format!("{HEADERS}{LIBRARY}");
    assert_eq!(lines, Vec::from_iter(marks(LIBRARY, "found").into_iter().map(|(line, _)| ("lib.c", line))));

    let last = in_function(&findings, "table_last");
    assert_eq!(last["call"], "table_last(table, 2147483645)");
    assert_eq!(
        last["test"],
        json!({ "name": "test_table", "file": "tests/plain.c", "line": 6, "changed_calls": [] })
    );
    assert_eq!(
        last["failing_ranges"],
        json!([{ "argument": "first", "from": "2147483645", "to": "2147483647" }])
    );
    assert!(text(&in_function(&findings, "parse")["call"]).starts_with("parse(\"#"));

    // A fix that only moves the limit fails the check, and an assertion is a precondition.
    let id = text(&last["id"]);
    let later = text(&in_function(&findings, "table_bytes")["id"]).to_owned();
    sandbox.ok(&format!("brink export out -o exported {id} && brink export out -o both {id} {later}"));
    for (fix, status) in [("if (first == 2147483645) return 0;", 1), ("assert(first < 1000);", 0)] {
        sandbox.write("lib.c", source.replace("{ return first +", &format!("{{ {fix} return first +")));
        let outcome = sandbox.run(&format!("{build} && brink check --execs 500 exported"));
        assert_eq!(outcome.status, status, "{fix}: {}{}", outcome.out, outcome.err);
    }

    // A test that has lost the call proves nothing, even if that call had its own arguments.
    let without = PLAIN.replace("table_last(table, 5) == 8", "table").replace("table_bytes(table);", "");
    sandbox.write("lib.c", source).write("tests/plain.c", without);
    sandbox.ok(&format!("{build} && brink-cc -O1 tests/plain.c -L. -ltable -Wl,-rpath,\"$PWD\" -o plain"));
    let outcome = sandbox.run("brink check --execs 100 both");
    assert_eq!(
        (outcome.status, outcome.out.matches("no longer makes the call").count()),
        (1, 2),
        "{}",
        outcome.out
    );
}

#[test]
fn a_range_is_a_precondition_and_an_option_names_the_tests() {
    let sandbox = project();
    sandbox
        .write("spec.c", "#include \"lib.h\"\nint main(void) { return table_last(table_new(3), 5) != 8; }");
    sandbox.ok("brink-cc -fbrink-tests='sp*.c' -O1 spec.c lib.c -o spec");
    sandbox.ok(&format!("{SEARCH} -E 500 -- ./spec"));
    in_function(&sandbox.findings(), "table_last");
    sandbox.ok(&format!("{SEARCH} -E 500 --range first=0..1e6 -- ./spec"));
    assert!(sandbox.findings().iter().all(|it| it["gone"] == true), "{:#?}", sandbox.findings());
    let outcome = sandbox.run(&format!("{SEARCH} -E 500 --range last=0..1 -- ./spec"));
    assert!(
        outcome.status == 2 && outcome.err.contains("no test passes an argument `last`"),
        "{}",
        outcome.err
    );
}

#[test]
fn what_may_be_a_tests_doing_is_set_aside_and_targets_share_what_is_settled() {
    let sandbox = Sandbox::new();
    let library = "int inner(int a) { return a + 1; }
        int both(int a) { return a + 2; }
        int outer(int a) { return both(a); }
        unsigned next(unsigned a) { return a + 1; }
        int fits(unsigned at, unsigned len) { if (at + len > 8) return 0; return 1; }
        int share(int parts) { return 100 / parts; }";
    let test = "#include <stdio.h>\n#include \"include/lib.h\"\nint inner(int), both(int);
        int main(void) { printf(\"%d %d %d %u %d\", inner(1), both(1), outer(1), next(1), share(1) + fits(2, 2)); }";
    let reader =
        "#include <stdio.h>\nint main(void) { return 7 / (getc(fopen(\"data\", \"r\")) - 'B') > 9; }";
    sandbox.ok("mkdir include");
    sandbox.write("lib.c", library).write("spec.c", test).write("spec2.c", reader).write("data", "A");
    sandbox.write(
        "include/lib.h",
        "int outer(int), share(int), fits(unsigned, unsigned); unsigned next(unsigned);",
    );
    let cc = "brink-cc -fbrink-tests='spec*.c'";
    sandbox.ok(&format!("{cc} spec.c lib.c -o a && cp a b && {cc} spec2.c -o reader"));
    sandbox.ok(&format!("{SEARCH} -E 1500 -- sh -c './a; ./b; ./reader'"));
    let findings = sandbox.findings();
    let reason = |name| in_function(&findings, name)["set_aside"].as_str().unwrap_or("shown").to_owned();
    for (name, wanted) in [
        ("inner", "trusts its caller"),
        ("next", "defined"),
        ("main", "own code"),
        ("both", "shown"),
        ("share", "shown"),
        ("fits", "shown"),
    ] {
        assert!(reason(name).contains(wanted), "{name}: {findings:#?}");
    }
    let (report, shared) = (sandbox.run("brink report out").out, in_function(&findings, "share"));
    assert!(report.contains("3 set aside") && !report.contains("lib.c:1:"), "{report}");
    assert_eq!(sandbox.run(&format!("ls -d out/*/findings/{}", text(&shared["id"]))).out.lines().count(), 1);
}

/// Builds a test program with `build`, and searches it. Its `source` has a test in the place of `SLOW`, and then one in the
/// place of `LAST`, with `EXPECT` for the framework's fatal expectation.
fn search_under_framework(source: &str, extension: &str, build: &str, name: &str) {
    let sandbox = project();
    // The error needs more rows, which the test does not expect.
    let library = "#include \"lib.h\"\nint rows; int table_key(int count) { return rows = count; }
        int by_key(int key) { return 100 / (rows == 77 && key == 5 ? 0 : 1); }
        int slow(int turns) { return 0; }";
    let last = "EXPECT(table_key(3) == 3); EXPECT(by_key(5) == 100);";
    let source = source.replace("SLOW", "EXPECT(!slow(1));").replace("LAST", last);
    sandbox
        .write("lib.c", library)
        .write(&format!("tests/t.{extension}"), format!("#include \"../lib.h\"\n{source}"));
    sandbox
        .ok(&format!("brink-cc -O1 -c lib.c && ar rc lib.a lib.o && {build} -o t && {SEARCH} -E 300 -- ./t"));
    let finding = in_function(&sandbox.findings(), "by_key");
    assert_eq!(
        (text(&finding["call"]), text(&finding["test"]["name"]).contains(name)),
        ("by_key(5)", true),
        "{finding:#}"
    );
    assert!(text(&finding["test"]["changed_calls"][0]).starts_with("table_key(77)"), "{finding:#}");
    assert_eq!(sandbox.findings().len(), 1);
    // The witness does not run the first test, and so outlasts a library in which that hangs.
    sandbox.ok("sed -i 's/turns) {/turns) { for (;;);/' lib.c && brink-cc -O1 -c lib.c && ar rc lib.a lib.o");
    let replay = format!("{build} -o t; brink replay out/{} -- ./t", text(&finding["input"]));
    assert!(sandbox.run(&replay).out.contains("divide-by-zero"));
}

#[test]
fn under_check() {
    let source = "#include <check.h>\n#define EXPECT ck_assert
        START_TEST(first) { SLOW } END_TEST\nSTART_TEST(second) { LAST } END_TEST
        int main(void) { Suite *suite = suite_create(\"s\"); TCase *all = tcase_create(\"c\"); suite_add_tcase(suite, all);
          tcase_add_test(all, first); tcase_add_test(all, second); srunner_run_all(srunner_create(suite), CK_NORMAL); }";
    search_under_framework(source, "c", "brink-cc tests/t.c lib.a -lcheck_pic -lsubunit -lm", "second");
}

#[test]
fn under_cmocka() {
    let source = "#include <stdarg.h>\n#include <setjmp.h>\n#include <cmocka.h>\n#define EXPECT assert_true
        static void first(void **state) { SLOW }\nstatic void second(void **state) { LAST }
        int main(void) { const struct CMUnitTest all[] = {cmocka_unit_test(first), cmocka_unit_test(second)};
          return cmocka_run_group_tests(all, NULL, NULL); }";
    search_under_framework(source, "c", "brink-cc -O2 tests/t.c lib.a -lcmocka", "second");
}

#[test]
fn under_googletest() {
    let source = "#include <gtest/gtest.h>\n#define EXPECT ASSERT_TRUE\nTEST(Plain, First) { SLOW }
        #define table_key(rows) table_key(std::get<0>(GetParam()))
        struct Table : testing::TestWithParam<std::tuple<int>> {};
        TEST_P(Table, Second) { LAST }\nINSTANTIATE_TEST_SUITE_P(All, Table, testing::Values(std::tuple<int>(3)));";
    let build = "([ -e t.o ] || brink-c++ -c tests/t.cc) && brink-c++ t.o lib.a -lgtest -lgtest_main";
    search_under_framework(source, "cc", build, "Table_Second_Test");
}

#[test]
fn under_catch2() {
    let source = "#include <catch2/catch.hpp>\n#define EXPECT REQUIRE\nTEST_CASE(\"first\") { SLOW }\nTEST_CASE(\"second\") { LAST }";
    let build = "([ -e t.o ] || brink-c++ -c tests/t.cc) && brink-c++ t.o lib.a -lCatch2WithMain";
    search_under_framework(source, "cc", build, "T_E_S_T");
}

#[test]
fn a_library_in_a_header_gets_references_and_strings_and_a_string_grows() {
    let sandbox = project();
    let header = "#include <string>\nstruct Span { int start = 9;
        int end(const int &len) const { return start + len; }
        static short count(const std::string &text) { short all = 0; for (char c : text) all += c == 'x'; return all; } };";
    let test =
        "#include \"../span.h\"\nint main() { return Span().end(1) != 10 || Span::count(\"axb\") != 1; }";
    sandbox.write("span.h", header).write("tests/span.cc", test);
    sandbox.ok(
        "brink-c++ -O1 tests/span.cc -o span && brink project -o out -s 1 --largest 1M -E 2000 -- ./span",
    );
    let findings = sandbox.findings();
    assert_eq!(in_function(&findings, "Span::end")["call"], "Span::end(2147483639)");
    assert!(in_function(&findings, "Span::count")["size"].as_u64() > Some(32767), "{findings:#?}");
}
