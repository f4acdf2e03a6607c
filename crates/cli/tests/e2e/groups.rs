//! Groups of findings, and the choice of findings by id, kind or definedness.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::sandbox::{Sandbox, marks, text};

/// The findings on lines with the same mark are one bug, which the first of those lines leads.
pub(crate) const BUGS: &str = r#"#define LENGTH(x, y) ((x) * (x) + 1000 / (y))
static int32_t in[12];
static int scaled(int n) { return n * 1000; }                       // bug: field
static int padded(int n) { return n + 70000; }                      // bug: field
static void fill(uint32_t count) {
  uint32_t size = count * 65536;                                    // bug: size
  char *block = malloc(size);                                       // bug: size
  if (block && count >= 65536) block[(size_t)count << 20] = 1;      // bug: size
}
static int sum(void) {
  int s0 = in[4] * 30000;                                           // bug: unrolled
  int s1 = in[5] * 30000;                                           // bug: unrolled
  return s0 ^ s1;
}
int main(void) {
  if (fread(in, 1, sizeof in, stdin) != sizeof in) return 0;
  if (in[0] == 1) printf("%d %d\n", scaled(in[1]), padded(in[1]));
  if (in[0] == 2) fill(in[2]);
  if (in[0] == 3) printf("%d\n", sum());
  if (in[0] == 4) printf("%d\n", LENGTH(in[6], in[7]));             // bug: macro
  if (in[0] == 5) printf("%d\n", in[1] - 99);                       // bug: other field at the same offset
  if (in[0] == 6) { signed char c = (in[8] & 255) - 38; putchar(c); } // bug: narrowing
}"#;

pub(crate) fn campaign() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.c", BUGS)
        .ok("brink-cc -w -include stdint.h -include stdio.h -include stdlib.h a.c -o a");
    sandbox.write("seed", [0; 48]).ok("brink fuzz -i seed -o out -s 1 -E 6000 -- ./a");
    sandbox
}

fn line(finding: &Value) -> usize {
    finding["line"].as_u64().unwrap() as usize
}

#[test]
fn each_bug_is_one_group_in_every_form() {
    let (sandbox, marks) = (campaign(), BTreeMap::from_iter(marks(BUGS, "bug")));
    let (findings, mut leaders) = (sandbox.findings(), BTreeMap::new());
    for finding in &findings {
        let leader = findings.iter().find(|other| other["id"] == finding["group"]).unwrap();
        assert_eq!(leaders.entry(marks[&line(finding)]).or_insert(leader)["id"], leader["id"], "{finding}");
        assert_eq!(marks[&line(leader)], marks[&line(finding)]);
    }
    assert!(
        marks.keys().all(|marked| findings.iter().any(|it| line(it) == *marked)),
        "{:?}",
        sandbox.found()
    );
    assert!(findings.iter().all(|it| it["joined_by"].is_string() == (it["group"] != it["id"])));
    assert_eq!([line(leaders["field"]), line(leaders["size"])], [3, 6]);

    let report = sandbox.ok("brink report out");
    let overview = Vec::from_iter(report.lines().take_while(|line| !line.contains(" shown, in 6 groups")));
    assert_eq!(overview.len(), 6, "{report}");
    assert!(overview[..2].iter().all(|line| line.contains("  crash  ")), "{report}");
    assert!(report.contains(&format!("\n{} findings shown", findings.len())), "{report}");
    for said in [
        "(+3 more) — the result sizes an array",
        "  leads to: a.c:8:",
        "the same input bytes feed the error at a.c:3",
    ] {
        assert!(report.contains(said), "{report}");
    }
    assert_eq!(report.matches("runtime error").count(), 6);
    assert_eq!(sandbox.ok("brink report out --all").matches("runtime error").count(), findings.len());

    let sarif = sandbox.json("brink report out --format sarif");
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let members = results.iter().map(|result| result["properties"]["members"].as_array().unwrap().len());
    assert_eq!((results.len(), members.sum()), (6, findings.len() - 6));
}

#[test]
fn a_text_is_shown_as_text_and_extreme_floats_are_one_group_at_the_end() {
    let source = "static unsigned days(int month) { if (month < 1 || month > 12) return 0; return 30; }
        int main(void) {
          char line[99]; double x, y; int month;
          while (fgets(line, 99, stdin)) {
            if (sscanf(line, \"at %lf %lf\", &x, &y) == 2) printf(\"%g\", x * 10);
            if (sscanf(line, \"to %lf %lf\", &x, &y) == 2) printf(\"%g\", x + y);
            if (sscanf(line, \"month %d\", &month) == 1) {
              unsigned n = days(month), weeks = (n - 1) / 7;
              printf(\"%u %u\", weeks, (n - 1) % 7);
            }
          }
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("seed", "# A comment that no witness needs.\nat 1.5 2.5\nto 3.5 4.5\nmonth 11\n".repeat(2));
    let report = sandbox.ok(
        "brink fuzz -i seed -o out -s 1 -E 3000 --checks integer,float-overflow -- ./a; brink report out",
    );
    let overview = Vec::from_iter(report.lines().take_while(|line| !line.contains(" shown, in ")));
    let [month, floats] = overview[..] else { panic!("{report}") };
    assert!(month.contains("a.c:8:") && month.contains("(+1 more)"), "{report}");
    assert!(floats.contains("(+1 more) — only an extreme float"), "{report}");
    assert!(
        report.contains("  witness: \"month0\"\n")
            && report.contains("it has an operand of the error at a.c:8"),
        "{report}"
    );
}

#[test]
fn findings_are_chosen_by_id_or_by_what_is_undefined() {
    let sandbox = campaign();
    let findings = sandbox.findings();
    let (narrowing, crash) =
        (findings.last().unwrap(), findings.iter().find(|it| it["kind"] == "crash").unwrap());
    let report = sandbox.ok(&format!(
        "brink report out {:.8} {}",
        text(&narrowing["id"]).to_uppercase(),
        text(&crash["id"])
    ));
    assert_eq!(report.matches("runtime error").count(), 2);
    for said in
        [" - 38 is narrowed to i8, and does not fit", "not undefined behaviour", "in the group of: a.c:6:"]
    {
        assert!(report.contains(said), "{report}");
    }
    let unknown = sandbox.run("brink report out 0000000");
    assert!(unknown.status == 2 && unknown.err.contains("no finding has the id"), "{}", unknown.err);

    let ids = |findings: &[Value]| Vec::from_iter(findings.iter().map(|it| text(&it["id"]).to_owned()));
    let wanted = Vec::from_iter(
        findings.iter().filter(|it| it["undefined"] == true || it["kind"] == "crash").cloned(),
    );
    let chosen = sandbox.json("brink report out --checks undefined --format json");
    assert_eq!(ids(chosen["findings"].as_array().unwrap()), ids(&wanted));
    for format in ["text", "sarif", "html"] {
        let report = sandbox.ok(&format!("brink report out --checks undefined --format {format}"));
        assert!(!report.contains(text(&narrowing["id"])) && report.contains(text(&crash["id"])), "{format}");
    }
    sandbox.ok("rm -r out; brink fuzz -i seed -o out -s 1 -E 6000 --checks undefined -- ./a");
    assert!(sandbox.findings().iter().all(|it| it["undefined"] == true || it["kind"] == "crash"));
    assert!(sandbox.found().contains(&"3 signed-overflow".into()));
}

#[test]
fn ubsans_names_suppress_what_they_do_in_ubsan() {
    let source = "int main(int one, char **argv) {
        unsigned big = 0x80000001u * one; int minus = -one; unsigned char byte = 200 * one; signed char c = 100 * one;
        volatile unsigned a = big << 3;
        volatile int b = minus << 2;
        byte += 100;
        c += 100;
        volatile int d = 0x7fffffff + one;
        volatile unsigned e = big + big;
        volatile signed char f = big;
        volatile unsigned short g = big;
        volatile short h = minus * 70000;
        volatile unsigned i = minus;
        volatile int j = 1 << 40 * one;
    }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.write("empty", "").ok("clang-$LLVM -w -fsanitize=integer a.c -o ubsan");
    for name in [
        "undefined",
        "shift-base",
        "shift-exponent",
        "signed-integer-overflow",
        "unsigned-integer-overflow",
        "implicit-signed-integer-truncation",
        "implicit-unsigned-integer-truncation",
        "implicit-integer-sign-change",
    ] {
        let lines = |command: &str| {
            sandbox.ok(&format!(
                "echo {name}:a.c >rules; ({command} 2>&1 || :) | grep 'runtime error' | cut -d: -f2 | uniq"
            ))
        };
        let ours = lines("brink replay empty --checks all --suppressions rules -- ./a");
        assert_eq!(ours, lines("UBSAN_OPTIONS=suppressions=rules ./ubsan"), "{name}");
    }
}
