//! An exported folder's list of the findings that are known and not yet fixed.

use crate::sandbox::Sandbox;

const PROGRAM: &str = "static int first(int n) { return n < LIMIT ? n * 100000000 : 0; }
static int second(int n) { return n << 30; }
int main(void) { int a = getchar(), b = getchar(); printf(\"%d %d\", first(a), second(b & 255)); }";
const LIST: &str = "tests/.brink/expected";

fn project() -> Sandbox {
    let sandbox = Sandbox::with_program("-DLIMIT=200", PROGRAM);
    sandbox.write("seed", "zz").ok("brink fuzz -i seed -o out -E 1 -- ./a");
    sandbox
}

#[test]
fn a_known_bug_passes_a_fixed_one_is_told_of_and_one_that_comes_back_fails() {
    let sandbox = project();
    let build = |limit| sandbox.ok(&format!("brink-cc -w -DLIMIT={limit} a.c -o a"));
    assert_eq!(sandbox.run("brink export out -o tests; brink check tests").status, 1);
    assert_eq!(sandbox.ok("brink check tests --record").matches("still occurs (expected)\n").count(), 2);

    build(10);
    let outcome = sandbox.run("brink check tests -E 100");
    assert!(outcome.status == 0 && outcome.out.contains("gone (was expected to occur)"), "{}", outcome.out);
    assert!(outcome.err.contains("0 still there, 1 gone, 1 as expected") && outcome.err.contains("--record"));
    let list = sandbox.ok(&format!("brink check tests -E 100 --record >/dev/null; grep -v '^#' {LIST}"));
    assert_eq!(list, "shift-overflow-a.c-2\n");

    build(200);
    assert_eq!(sandbox.run("brink check tests").status, 1);
}

#[test]
fn an_expected_finding_hides_no_new_crash_on_its_input() {
    let sandbox = project();
    sandbox.ok("brink export out -o tests --expect; sed -i '$s/}$/abort(); }/' a.c; brink-cc -w -DLIMIT=200 a.c -o a");
    let outcome = sandbox.run("brink check tests");
    assert!(outcome.status == 1 && outcome.out.contains("now ends in a crash at a.c:3"), "{}", outcome.out);
}

#[test]
fn the_list_may_be_edited_by_hand_and_excuses_no_run_that_proves_nothing() {
    let sandbox = project();
    sandbox.ok("brink export out -o tests --expect; brink check tests");
    sandbox.write(
        LIST,
        "\u{feff}# Known.\r\n\r\n  shift-overflow-a.c-2 # Soon.\r\nsigned-overflow-a.c-1\r\ntypo",
    );
    let outcome = sandbox.run("brink check tests");
    assert!(outcome.status == 0 && outcome.err.contains("names `typo`, which is no test"), "{}", outcome.err);

    sandbox.ok(
        "sed -i 's/int a = getchar(), b = getchar()/int a = 1, b = 1/' a.c; brink-cc -w -DLIMIT=9 a.c -o a",
    );
    for command in ["brink check tests", "brink check tests --record"] {
        let outcome = sandbox.run(command);
        assert!(outcome.status == 1 && outcome.out.matches("not shown").count() == 2, "{}", outcome.out);
    }
    let refused = sandbox.run("brink check out --record");
    assert!(refused.status == 2 && refused.err.contains("needs an exported folder"));
}

#[test]
fn a_finding_whose_line_has_shifted_is_not_exported_again() {
    let sandbox = project();
    sandbox.ok(
        "brink export out -o tests; sed -i 's/^static int first/\\n&/' a.c; brink-cc -w -DLIMIT=200 a.c -o a",
    );
    let listed =
        sandbox.ok("rm -r out; brink fuzz -i seed -o out -E 1 -- ./a; brink export out -o tests; ls tests");
    assert_eq!(listed, "shift-overflow-a.c-2\nsigned-overflow-a.c-1\n");
}
