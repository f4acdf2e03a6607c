//! The text and JSON of `brink report`.

use serde_json::json;

use crate::sandbox::{Sandbox, text};

fn campaign(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "src/a.c",
        "int getchar(void);\nint main(void) {\n\treturn getchar() * 30000000; /* \x1b[31m */\n}\n",
    );
    sandbox.ok(&format!(
        "brink-cc src/a.c -o a; printf z > seed; brink fuzz -i seed -o out -E 1 {flags} -- ./a"
    ));
    sandbox
}

#[test]
fn json_has_the_documented_members() {
    let report = campaign("").json("brink report out --format json");
    let finding = &report["findings"][0];
    let id = text(&finding["id"]);
    let expected = json!({
        "kind": "signed-overflow", "file": "src/a.c", "line": 3, "column": 19, "function": "main", "operation": "mul",
        "type": "i32", "operands": ["122", "30000000"], "input": format!("default/findings/{id}/input"),
        "verdict": "unknown", "reasons": ["it occurs on one of the seeds"],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&finding[name], value, "{name}"));
    assert!(id.len() == 16 && finding["found_at_seconds"].is_f64() && report["stats"]["seconds"].is_f64());
    assert_eq!(
        [&report["format"], &report["stats"]["execs"], &report["stats"]["edges"], &report["stats"]["corpus"]],
        [1; 4]
    );
}

#[test]
fn text_shows_the_source_harmlessly_and_a_command_that_works() {
    let sandbox = campaign("");
    let report = sandbox.ok("brink report out");
    let expected = "src/a.c:3:19: runtime error: signed-overflow: 122 * 30000000 does not fit in i32\n     \
        3 | \treturn getchar() * 30000000; /* \\u{1b}[31m */\n       | \t                 ^\n  in main\n";
    assert!(report.starts_with(expected), "{report}");
    let from_elsewhere = sandbox.ok("cd src; brink report ../out");
    for report in [&report, &from_elsewhere] {
        let command = report.lines().find_map(|line| line.strip_prefix("  replay: ")).unwrap();
        assert!(
            expected.starts_with(&sandbox.run(command).out) && sandbox.run(command).status == 1,
            "{command}"
        );
    }
}

#[test]
fn findings_fail_the_report_only_on_request() {
    let status = |sandbox: &Sandbox, flags| sandbox.run(&format!("brink report out {flags}")).status;
    let (with, without) = (campaign(""), campaign("--checks divide-by-zero,float"));
    assert_eq!(
        [status(&with, ""), status(&with, "--fail-on-findings"), status(&without, "--fail-on-findings")],
        [0, 1, 0]
    );
}
