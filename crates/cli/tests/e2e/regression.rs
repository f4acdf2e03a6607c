//! `brink check` and `brink export`.

mod edits;
mod expected;
mod proof;
mod released;

use crate::sandbox::{Sandbox, text};

/// A harness with two bugs, and a hash whose wraps are no bug.
const HARNESS: &str = r#"#include <stdint.h>
#include <string.h>
volatile int sink;
static void image(const uint8_t *data) {
  int32_t width;
  memcpy(&width, data + 4, 4);
  if (width < 0) return;
  sink = width * 4096;
}
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint32_t hash = 2166136261;
  for (size_t at = 0; at < size; at++) hash = (hash ^ data[at]) * 16777619;
  sink = hash & 1;
  if (size >= 8 && !memcmp(data, "IMG1", 4)) image(data);
  if (size >= 2 && data[0] == 'D') sink = 100 / (data[1] - 7);
  return 0;
}
"#;
const BUILD: &str = "brink-cc -O1 -fsanitize=fuzzer image.c -o harness";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("image.c", HARNESS).write("seed", "an ordinary input, which is longer than it needs to be");
    sandbox.ok(&format!("{BUILD}; cp image.c buggy.c; brink fuzz -i seed -o out -s 1 -E 20000 -- ./harness"));
    sandbox
}

/// Builds the harness with `old` replaced by `new`.
fn edit(sandbox: &Sandbox, old: &str, new: &str) {
    assert!(HARNESS.contains(old));
    sandbox.write("image.c", HARNESS.replace(old, new)).ok(BUILD);
}

/// The status of `brink check ARGUMENTS`, and what it says of the overflow.
fn check(sandbox: &Sandbox, arguments: &str) -> (i32, String) {
    let outcome = sandbox.run(&format!("TMPDIR=$PWD; brink check {arguments}"));
    let said = outcome.out.lines().find_map(|line| line.split_once("signed-overflow: "));
    (outcome.status, said.map_or(outcome.err.clone(), |(_, state)| state.into()))
}

#[test]
fn find_export_fix_check_and_bring_the_bug_back() {
    let sandbox = project();
    let overflow = sandbox.findings().into_iter().find(|finding| finding["line"] == 8).unwrap();
    let one = format!("out {}", text(&overflow["id"]));
    let listed = sandbox.ok("brink export out -o tests >/dev/null; brink export out -o tests; wc -c tests/*");
    let sizes = "2 tests/divide-by-zero-image.c-15 8 tests/signed-overflow-image.c-8 10 total";
    assert_eq!(Vec::from_iter(listed.split_whitespace()).join(" "), sizes);
    assert_eq!(
        [check(&sandbox, &one), check(&sandbox, "tests")],
        [(); 2].map(|()| (1, "still occurs".into()))
    );
    let corpus =
        sandbox.run("clang-$LLVM -fsanitize=fuzzer,undefined image.c -o theirs; ./theirs -runs=0 tests");
    assert!(corpus.err.contains(" 2 files found") && corpus.err.contains("image.c:15:"), "{}", corpus.err);

    edit(&sandbox, "width < 0)", "width < 0 ||\n      width > 500000)");
    assert_eq!([check(&sandbox, &one), check(&sandbox, "tests")], [(0, "gone".into()), (1, "gone".into())]);
    sandbox.ok("sed -i 's/== .D./& \\&\\& data[1] != 7/' image.c");
    assert_eq!(
        sandbox.ok(&format!("{BUILD}; brink check out; brink check tests")).matches(": gone\n").count(),
        4
    );

    // The exported folder needs neither the campaign nor the place of the checkout.
    sandbox.ok("mkdir clone; mv tests clone; rm -r out harness; cd clone; (echo; cat ../buggy.c) >image.c");
    sandbox.ok(&format!("cd clone; {BUILD}"));
    assert_eq!(
        check(&sandbox, "clone/tests signed-overflow-image.c-8"),
        (1, "still occurs, now at line 9".into())
    );
}

#[test]
fn a_fix_that_moves_the_limit_or_only_the_text_is_caught() {
    let sandbox = project();
    let overflow = sandbox.findings().into_iter().find(|finding| finding["line"] == 8).unwrap();
    let one = format!("out {}", text(&overflow["id"]));
    sandbox.ok("brink export out -o tests");
    edit(&sandbox, "width * 4096", "(int)(4096 * width)");
    assert_eq!(check(&sandbox, &one), (1, "still occurs".into()));

    // Only the widths from 524,300 to 524,399 are left to overflow.
    edit(&sandbox, "width < 0)", "width < 524300 || width >= 524400)");
    assert_eq!(check(&sandbox, &format!("{one} -E 0")), (0, "gone".into()));
    for arguments in [&one, "tests signed-overflow-image.c-8"] {
        let (status, said) = check(&sandbox, arguments);
        assert!(status == 1 && said.starts_with("still occurs as 5243"), "{said}");
        let input = said.split_once("nearby input ").unwrap().1;
        assert!(sandbox.replay(&format!("'{input}' -- ./harness")).iter().any(|(line, _)| *line == 8));
    }
    // A resumed campaign asks for the same proof, and takes over the nearby input.
    let resumed = sandbox.run("brink fuzz -o out -s 1 -E 1 -- ./harness").err;
    assert!(!resumed.contains("no longer occurs"), "{resumed}");
    assert_eq!(check(&sandbox, &format!("{one} -E 0")), (1, "still occurs".into()));
}

#[test]
fn a_check_that_cannot_tell_is_an_error() {
    let sandbox = project();
    sandbox
        .write("other.c", "int main(int n) { return n * 9; }")
        .ok("brink-cc -w other.c -o other; brink export out -o tests");
    sandbox.ok("cp -r tests torn; echo '{' >torn/.brink/findings.json");
    for (arguments, cause) in [
        ("out -- ./other", "has no guards from image.c"),
        ("out -- /bin/true", "is not instrumented"),
        ("tests ffffffff", "no finding has the id"),
        ("torn", "restore it"),
        (".", "holds no Brink campaign"),
    ] {
        let (status, said) = check(&sandbox, arguments);
        assert!(status == 2 && said.contains(cause), "{arguments}: {said}");
    }
}

#[test]
fn a_functions_finding_has_a_plain_witness_and_is_checked_against_todays_library() {
    let sandbox = Sandbox::new();
    let library = "double exp(double);\ndouble ratio(double x) {\n  return exp(x) / (1 + exp(x));\n}\n";
    sandbox
        .write("lib.c", library)
        .ok("brink-cc -c lib.c; brink function -o out --match ratio -s 1 -E 5000 -- lib.o -lm");
    let report = sandbox.ok("brink report out");
    assert!(report.lines().next().unwrap().ends_with("ratio(800.0) returns -nan (+2 more)"), "{report}");
    assert!(report.contains("fails for: x from 710.0 to 1.7976931348623157e308"), "{report}");
    assert_eq!(sandbox.run("brink check out").status, 1);
    sandbox.write("lib.c", library.replace("return", "return x > 40 ? 1 : x < -700 ? 0 :"));
    assert_eq!(
        sandbox.ok("brink-cc -c lib.c; cd /; brink check \"$SANDBOX/out\"").matches(": gone\n").count(),
        3
    );
}
