//! A resumed campaign follows its findings through edits, and retires one only on proof.

use crate::sandbox::{Sandbox, text};

/// Each product stands in the column of the next, so a shift by one line gives it the id that the next had.
const PROGRAM: &str = "volatile int sink;
static void scale(int a, int b, int c) {
  sink = a * 100000000;
  sink = b * 200000000;
  sink = c * 300000000;
}
int main(int count, char **words) { int a = getchar(), b = getchar(), c = getchar();
  if (count == 1) scale(a, b, c);
}";

fn project() -> Sandbox {
    let sandbox = Sandbox::with_program("", PROGRAM);
    sandbox.write("seed", "xyz").ok("brink fuzz -i seed -o out -E 1 -- ./a; cp -r out old");
    sandbox
}

/// Each finding that is not gone, as its first operand, its line and its fingerprint.
fn live(sandbox: &Sandbox) -> Vec<(String, u64, String)> {
    let told = |it: &serde_json::Value| {
        (text(&it["operands"][0]).into(), it["line"].as_u64().unwrap(), text(&it["fingerprint"]).into())
    };
    sandbox.findings().iter().filter(|it| it["gone"] != true).map(told).collect()
}

#[test]
fn findings_keep_their_fingerprints_and_stay_in_the_baseline_through_edits() {
    let sandbox = project();
    let before = live(&sandbox);
    for (edit, shift) in [
        ("s/^volatile/\\n&/", 1),
        ("s/scale/grow/; s/^static/\\n&/", 2),
        ("s/= \\([abc]\\) /= (unsigned)\\1 /", 2),
    ] {
        sandbox.ok(&format!("sed -i '{edit}' a.c; brink-cc -w a.c -o a; brink fuzz -o out -E 1 -- ./a"));
        let expected =
            Vec::from_iter(before.iter().cloned().map(|(operand, line, name)| (operand, line + shift, name)));
        assert!(live(&sandbox) == expected && sandbox.findings().len() == 3, "{edit}: {:?}", live(&sandbox));
        sandbox.ok("brink report out --baseline old --fail-on-findings");
    }
}

#[test]
fn a_shift_loses_no_finding_of_other_arguments_or_of_another_instance() {
    for instance in ["default", "other"] {
        let sandbox = project();
        let shifted =
            Vec::from_iter(live(&sandbox).into_iter().map(|(operand, line, name)| (operand, line + 1, name)));
        sandbox.ok("sed -i 's/^volatile/\\n&/' a.c; brink-cc -w a.c -o a");
        for arguments in ["-e", ""] {
            sandbox.ok(&format!("brink fuzz -i seed -o out -S {instance} -E 2 -- ./a {arguments}"));
            assert_eq!(live(&sandbox), shifted, "{instance} {arguments}");
        }
    }
}

#[test]
fn a_finding_that_is_not_shown_is_kept_until_there_is_proof() {
    let sandbox = project();
    let resume = |flags: &str| {
        sandbox.run(&format!("brink-cc -w {flags} a.c -o a; brink fuzz -o out -E 1 -- ./a")).err
    };
    sandbox.write("list", "src:*");
    assert_eq!(
        resume("-fsanitize-ignorelist=list").matches("not shown by the new build, and so kept").count(),
        3
    );
    assert!(live(&sandbox).len() == 3 && sandbox.ok("brink report out").contains("has no guard for it"));

    sandbox.ok("sed -i 's/00000000;/;/; s/int a = getchar()/if (access(\"conf\", 0)) return 1; &/' a.c");
    assert!(resume("").contains("did not read its input") && live(&sandbox).len() == 3);
    sandbox.ok("touch conf; brink fuzz -o out -E 1 -- ./a; brink report out --fail-on-findings");
}
