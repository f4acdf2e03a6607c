//! `brink juliet`, on the few cases in `juliet/`, which are laid out as NIST's are.

use serde_json::Value;

use crate::sandbox::{Sandbox, repository, text};

fn with_suite() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("cp -r '{}' suite", repository().join("crates/cli/tests/juliet").display()));
    sandbox
}

fn cases(sandbox: &Sandbox, out: &str) -> Vec<Value> {
    sandbox.json(&format!("cat {out}/results.json"))["cases"].as_array().unwrap().clone()
}

#[test]
fn each_case_ends_in_one_class() {
    let sandbox = with_suite();
    let table = sandbox.ok("brink juliet suite -o out --bad-runs 300");
    let summary = |case: &Value| {
        let confirmed =
            |finding: &Value| if finding["confirmation"].is_string() { " real" } else { " false" };
        let good: String = case["good_findings"].as_array().unwrap().iter().map(confirmed).collect();
        format!("{} {} {}{good}", text(&case["family"]), text(&case["class"]), case["finding"]["line"])
    };
    assert_eq!(
        cases(&sandbox, "out").iter().map(summary).collect::<Vec<_>>(),
        [
            "broken build-failed null",
            "elsewhere missed null",
            "short_scanned found 10",
            "unsigned_square found 8 real",
            "stream_to_short found 7 false",
            "socket_divide found 6",
            "malloc_fixed found 7",
        ]
    );
    let total = table.lines().find(|line| line.starts_with("Total")).unwrap();
    assert_eq!(total.split_whitespace().collect::<Vec<_>>(), ["Total", "7", "5", "0", "1", "1", "1", "1"]);
    assert_eq!(cases(&sandbox, "out")[6]["finding"]["model"], "ilp32");
    for told in ["undeclared", "found only on unmarked lines (7)", "false report: truncation"] {
        assert!(table.contains(told), "{table}");
    }
    assert!(
        sandbox
            .ok("cat out/results.csv")
            .contains("_short_scanned_12,190,s01,short_scanned,12,c,found,signed-overflow,10,")
    );
}

#[test]
fn shards_resume_and_merge() {
    let sandbox = with_suite();
    let run = |options: &str| {
        let outcome = sandbox.run(&format!(
            "brink juliet suite/testcases -o out --cwe 369,CWE190 --match '*_s[oh]*' {options}"
        ));
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        (outcome.err.lines().next().unwrap().to_owned(), cases(&sandbox, "out").len())
    };
    assert_eq!(run("--shard 2/2"), ("1 cases to run, 0 done before".into(), 1));
    assert_eq!(run(""), ("1 cases to run, 1 done before".into(), 2));
    assert_eq!(run("--sample 1"), ("0 cases to run, 1 done before".into(), 1));
    // A case whose source has changed is run again, here with Windows line ends.
    sandbox.ok("sed -i 's/$/\\r/' suite/testcases/*/*/*_12.c");
    assert_eq!(run(""), ("1 cases to run, 1 done before".into(), 2));
    assert!(cases(&sandbox, "out").iter().all(|case| case["class"] == "found"));
}

#[test]
fn a_suite_reads_the_same_however_it_was_saved() {
    let sandbox = with_suite();
    sandbox.ok(r#"mv suite 'ma suite é'; cd 'ma suite é'
        sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/; /FLAW/s/$/\n\r/' testcasesupport/* testcases/*/*/*_12.c
        mv testcases TestCases; cd TestCases/*190*/s01; for name in *_12.c; do mv $name ${name/CWE/cwe}; done"#);
    sandbox.ok("brink juliet 'ma suite é' -o out --match '*_12'");
    assert_eq!(Vec::from_iter(cases(&sandbox, "out").iter().map(|case| case["class"].clone())), ["found"]);
}

#[test]
fn mistakes_are_named() {
    let sandbox = with_suite();
    sandbox.write("other/notes.txt", "mine").write("suite/testcases/CWE134_Format/CWE134_Format__a_01.c", "");
    for (arguments, told) in [
        ("other -o out", "testcasesupport/io.c"),
        ("missing -o out", "is not a Juliet folder"),
        ("suite -o out --cwe 134", "CWE134 is not covered; choose from 121, 122"),
        ("suite -o out --match 'CWE134*'", "CWE134 is not covered"),
        ("suite/testcases/CWE134_Format -o out", "CWE134 is not covered"),
        ("suite -o out --cwe 129", "--match '*CWE129*'"),
        ("suite -o out --cwe 191", "no case of CWE191"),
        ("suite -o out --match fgets", "start and end it with *"),
        ("suite -o out --shard 0/2", "K from 1 to N"),
        ("suite -o other", "holds something other"),
    ] {
        let refusal = sandbox.run(&format!("brink juliet {arguments}"));
        assert!(refusal.status == 2 && refusal.err.contains(told), "{arguments}: {}", refusal.err);
    }
    let said =
        sandbox.run("truncate -s 1G suite/testcases/CWE190_X__large_01.c; brink juliet suite -o out").err;
    assert!(said.contains("large_01.c is over the limit of 1 MiB"), "{said}");
    assert_eq!(sandbox.ok("ls . other"), ".:\nother\nsuite\n\nother:\nnotes.txt\n");
}

/// The result of a case in the file `name`, whose halves have these bodies.
fn score(name: &str, bad: &str, good: &str, options: &str) -> Value {
    let sandbox = with_suite();
    let source = format!(
        "#include <math.h>\n#include \"std_testcase.h\"\n#ifdef OMITGOOD\nstatic void bad(void) {{\n{bad}\n}}\n\
         #else\nstatic void good(void) {{\n{good}\n}}\n#endif\nMAIN\n"
    );
    sandbox
        .write(&format!("suite/testcases/{name}"), source)
        .ok(&format!("brink juliet suite -o out {options}"));
    cases(&sandbox, "out").remove(0)
}

#[test]
fn a_buffer_that_is_one_too_short_counts_under_its_own_cwe() {
    let body = |len| {
        format!(
            "char *data = malloc({len});\n/* FLAW: no room */\nfor (int i = 0; i <= 10; i++) {{\ndata[i] = 0;\n}}"
        )
    };
    let case = score("CWE122_Heap__c_CWE193_loop_01.c", &body(10), &body(11), "--cwe 193 --good-runs 10");
    assert!(case["cwe"] == 193 && case["class"] == "found" && case["good_findings"][0].is_null(), "{case}");
}

#[test]
fn a_witness_that_the_good_build_passes_is_preferred() {
    let (read, cast) = ("double x = 0; scanf(\"%lf\", &x);\n", "\nshow((int)sqrt(x));");
    let bad = format!("{read}/* FLAW: any value */{cast}");
    // A NaN, an infinity and a large number all pass this check.
    let case = score("CWE681_Cast__root_01.c", &bad, &format!("{read}if (!(x < 0)){cast}"), "--cwe 681");
    assert!(text(&case["finding"]["input"]).starts_with('-') && case["also_in_good"] == false, "{case}");
    let unmended =
        score("CWE681_Cast__root_01.c", &bad, &format!("{read}{cast}"), "--cwe 681 --good-runs 50");
    assert!(unmended["class"] == "found" && unmended["also_in_good"] == true, "{unmended}");
}
