//! Edits that fix nothing fail `brink check`, and real fixes pass it, from a campaign and from its export.

use crate::sandbox::{Sandbox, text};

/// One input gives both bugs, and the wraps of the hash.
const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
void *volatile kept;
volatile int sink;
static int area(int w, int h) {
  int size = w * h;
  return size;
}
static int rows(int h) {
  return h * 100000;
}
int main() {
  int v[2];
  if (fread(v, 4, 2, stdin) != 2 || v[0] <= 0 || v[1] <= 0) return 1;
  unsigned hash = 2166136261;
  for (int i = 0; i < 2; i++) hash = (hash ^ v[i]) * 16777619;
  sink = hash & 1;
  kept = malloc(area(v[0], v[1]) & 0xffffff);
  sink = rows(v[1]);
}
"#;
const BUILD: &str = "brink-c++ -w -O1 *.cpp -o a";

/// The campaign, the export, and the arguments that check the bug of `area` in each. Its operands fit `unsigned`.
fn project() -> (Sandbox, [String; 2]) {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", PROGRAM).write("seed", [50000, 50000].map(i32::to_le_bytes).concat());
    sandbox.ok(&format!("{BUILD}; brink fuzz -i seed -o out -s 1 -E 1 -- ./a"));
    let findings = sandbox.findings();
    let id = text(&findings.iter().find(|finding| finding["line"] == 6).unwrap()["id"]);
    sandbox.ok(&format!("brink export out {id} -o tests -E 0"));
    (sandbox, [format!("out {id}"), "tests".into()])
}

/// Makes each set of replacements in turn, and expects `state` of the bug.
fn assert_state(state: &str, edits: &[&[(&str, &str)]]) {
    let (sandbox, folders) = project();
    for edit in edits {
        let replace = |source: String, (old, new): &(&str, &str)| {
            assert!(source.contains(old), "{old}");
            source.replace(old, new)
        };
        sandbox.write("a.cpp", edit.iter().fold(PROGRAM.into(), replace)).ok(BUILD);
        for folder in &folders {
            let outcome = sandbox.run(&format!("TMPDIR=$PWD; brink check {folder} -E 300"));
            let is_told = outcome.out.contains(&format!("signed-overflow: {state}"));
            assert!(
                is_told && outcome.status == i32::from(state != "gone"),
                "{edit:?}: {}{}",
                outcome.out,
                outcome.err
            );
        }
    }
}

#[test]
fn a_bug_that_is_renamed_reformatted_wrapped_or_copied_still_occurs() {
    assert_state(
        "still occurs",
        &[
            &[("area", "surface"), ("w * h;", "\n    h\n    * w;"), ("size", "pixels")],
            &[("w * h", "[](int a, int b) { return a * b; }(w, h)")],
            &[
                ("w * h", "TIMES(w, h)"),
                ("void *volatile", "#define TIMES(a, b) ((a) * (b))\nvoid *volatile"),
            ],
            &[("area(v[0], v[1])", "(v[0] * v[1])")],
            &[(
                "  int size = w * h;",
                "  {\n  int size = w * h;\n  sink = size;\n  }\n  if (w > 9 || h > 9) return 0;\n  int size = w * h;",
            )],
        ],
    );
}

#[test]
fn a_bug_whose_types_have_changed_still_occurs() {
    assert_state(
        "still occurs",
        &[
            &[
                ("int area(int w, int h)", "unsigned area(unsigned w, unsigned h)"),
                ("int size", "unsigned size"),
            ],
            &[
                ("area", "surface"),
                ("int w, int h", "unsigned w, unsigned h"),
                ("int size = w * h", "unsigned size = h * w"),
            ],
            &[
                ("int size = w * h", "unsigned size = times(w, h)"),
                (
                    "static int area",
                    "unsigned times(unsigned a, unsigned b) { return a * b; }\nstatic int area",
                ),
            ],
            &[("int size = w * h", "unsigned size = [](unsigned x, unsigned y) { return x * y; }(w, h)")],
            &[
                ("int size = w * h", "unsigned size = times(w, h)"),
                (
                    "static int area",
                    "unsigned times(unsigned a, unsigned b) { return a * b; }\nstatic int area",
                ),
                ("area", "surface"),
            ],
            &[("int size = w * h;", "long wide = (long)w * h;\n  int size = wide;")],
            &[("w * h", "(double)w * h")],
        ],
    );
}

#[test]
fn a_real_fix_passes_while_other_bugs_remain_on_its_input() {
    let check = ("  int size", "  if (w > 2147483647 / h) return 0;\n  int size");
    assert_state(
        "gone",
        &[
            &[check],
            &[check, ("area", "surface"), ("rows", "lines")],
            &[("int area", "long area"), ("int size = w", "long size = (long)w")],
            &[("int size = w * h;", "int size;\n  if (__builtin_mul_overflow(w, h, &size)) return 0;")],
            &[("v[1] <= 0)", "v[1] <= 0 || v[0] > 1000 || v[1] > 1000000)")],
        ],
    );
}

#[test]
fn a_bug_is_followed_to_another_file_and_so_is_its_fix() {
    let (sandbox, folders) = project();
    let function = &PROGRAM[PROGRAM.find("int area").unwrap()..PROGRAM.find("static int rows").unwrap()];
    let rest = PROGRAM.replace(&format!("static {function}"), "int area(int, int);\n");
    sandbox.write("main.cpp", rest).write("area.cpp", function).ok(&format!("rm a.cpp; {BUILD}"));
    for folder in &folders {
        assert!(
            sandbox.run(&format!("brink check {folder}")).out.contains("still occurs, now at area.cpp:2:")
        );
    }
    sandbox.ok(&format!("sed -i 's/w \\* h/w > 999 || h > 999 ? 0 : &/' area.cpp; {BUILD}"));
    folders.iter().for_each(|folder| drop(sandbox.ok(&format!("brink check {folder} -E 300"))));
}
