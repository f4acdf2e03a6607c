//! A finding's life: nothing that fired or crashed vanishes, and a campaign says when it could not do its job.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, text};

const HARNESS: &str = "int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)";
const PRODUCT: &str = "int main(void) { unsigned v[2] = {0}; fread(v, 4, 2, stdin);
    void *volatile block = malloc(v[0] * v[1]);
    printf(\"%u\", v[0] + v[1]);
}";

fn report(sandbox: &Sandbox) -> Value {
    sandbox.json("brink report out --format json")
}

fn verdicts(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .findings()
        .iter()
        .map(|it| format!("{} {} {}", it["line"], text(&it["verdict"]), it["examined"]))
        .collect()
}

/// Checks that every form of the report has `words`.
fn assert_told(sandbox: &Sandbox, words: &str) {
    for format in ["text", "json", "sarif", "html"] {
        let report = sandbox.run(&format!("brink report out --format {format}"));
        assert!(report.status == 0 && report.out.contains(words), "{format}: {}{}", report.out, report.err);
    }
}

#[test]
fn a_crash_that_needs_earlier_inputs_is_saved_counted_and_explained() {
    let source = format!(
        "static int opened; {HARNESS} {{ if (size > 99 && data[0] > 5) puts(\"\");\n if (opened++ % 4 == 3) abort(); return 0; }}"
    );
    let sandbox = Sandbox::with_program("-O1 -fsanitize=fuzzer", &source);
    let log = sandbox.run("brink fuzz -o out -s 1 -E 400 -- ./a").err;
    assert!(log.contains("warning: flaky: a.c:2:") && log.contains("1 flaky"), "{log}");
    let report = report(&sandbox);
    let flaky = &report["flaky"][0];
    assert!(flaky["flaky"]["cause"] == "state" && flaky["flaky"]["count"].as_u64() > Some(50), "{report}");
    assert!(sandbox.path("out").join(text(&flaky["input"])).is_file() && report["findings"] == json!([]));
    assert_told(&sandbox, "the harness keeps state");
}

#[test]
fn a_guard_that_has_fired_on_state_still_reports_what_one_input_does() {
    let source = format!(
        "static int total; {HARNESS} {{ for (; size >= 3; data += 3, size -= 3) total += data[0] << 16 | data[1] << 8 | data[2]; return 0; }}"
    );
    let sandbox = Sandbox::with_program("-O2 -fsanitize=fuzzer", &source);
    for number in 0..40 {
        sandbox.write(&format!("seeds/a{number:02}"), [&[0xff; 380][..], &[number]].concat());
    }
    sandbox.write("seeds/z", [0xff; 600]).ok("brink fuzz -i seeds -o out -s 1 -E 41 -- ./a");
    assert_eq!(sandbox.found(), ["1 signed-overflow"]);
    assert_eq!(report(&sandbox)["flaky"], json!([]));
}

#[test]
fn stability_tells_of_state() {
    for (body, is_stable) in
        [("if (size & 1) puts(\"\");", true), ("static int calls; if (calls++ & 1) puts(\"\");", false)]
    {
        let sandbox =
            Sandbox::with_program("-O1 -fsanitize=fuzzer", &format!("{HARNESS} {{ {body} return 0; }}"));
        let afl = sandbox.ok("brink fuzz -o out -s 1 -E 300 -- ./a; grep stability out/default/fuzzer_stats");
        let stability = report(&sandbox)["stats"]["stability"].as_f64().unwrap();
        assert!((stability == 100.0) == is_stable && afl.ends_with(&format!(": {stability:.2}%\n")), "{afl}");
    }
}

#[test]
fn a_rebuild_keeps_the_evidence_and_a_fix_replaces_it() {
    let sandbox = Sandbox::with_program("-O1", PRODUCT);
    sandbox.ok("brink fuzz -o out -s 1 -E 1000 -- ./a");
    let before = verdicts(&sandbox);
    assert_eq!(before, ["2 likely-harmful true", "3 unknown true"]);
    sandbox.ok("echo 'int unrelated;' >>a.c; brink-cc -w -O1 a.c -o a; brink fuzz -o out -E 1 -- ./a");
    assert_eq!(verdicts(&sandbox), before);
    sandbox
        .ok("sed -i 's/= malloc(/=(void*)(/' a.c; brink-cc -w -O1 a.c -o a; brink fuzz -o out -E 1 -- ./a");
    assert_eq!(verdicts(&sandbox), ["2 likely-benign true", "3 unknown true"]);
}

#[test]
fn an_unexamined_finding_says_so_and_fails_the_gate() {
    let sandbox = Sandbox::with_program(
        "-O1",
        "int main(void) { unsigned n = 0; fread(&n, 4, 1, stdin); volatile unsigned kept = (n + 9) & 7; }",
    );
    sandbox.ok("brink fuzz -o out -s 1 -E 300 -- ./a; brink report out --fail-on unknown");
    sandbox.ok("sed -i 's/\"examined\": true/\"examined\": false/' out/default/findings/*/finding.json");
    assert_told(&sandbox, "not yet examined");
    assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1);
    sandbox.ok("brink fuzz -o out -E 1 -- ./a; brink report out --fail-on unknown");
}

#[test]
fn a_finding_is_gone_whichever_library_changed_and_whichever_instance_holds_it() {
    let source = "void *dlopen(const char *, int), *dlsym(void *, const char *);
        int main(void) { int x = 0, (*scale)(int) = dlsym(dlopen(\"./plugin.so\", 2), \"scale\"); fread(&x, 4, 1, stdin); printf(\"%d\", scale(x)); }";
    let sandbox = Sandbox::with_program("-O1", source);
    let build = |operator| {
        format!(
            "echo 'int scale(int x) {{ return x {operator} 1000; }}' >p.c; brink-cc -O1 -shared -fPIC p.c -o plugin.so;"
        )
    };
    let fuzz = |name| format!("brink fuzz -o out -S {name} -s 1 -E 300 -- ./a;");
    let fails = || sandbox.run("brink report out --fail-on-findings").status == 1;
    sandbox.ok(&[build('*'), fuzz("one"), fuzz("two")].concat());
    assert!(fails());
    sandbox.ok(&[build('/'), fuzz("one"), fuzz("one")].concat());
    assert!(!fails() && sandbox.json("brink report out --format sarif")["runs"][0]["results"] == json!([]));
    sandbox.ok(&[build('*'), fuzz("two")].concat());
    assert!(fails());
}

#[test]
fn a_rebuild_replays_each_finding_with_its_own_arguments() {
    let sandbox = Sandbox::with_program(
        "",
        "int main(int count, char **words) { int c = getchar(); return count > 1 ? 100 / c : 0; }",
    );
    sandbox.ok("brink fuzz -o out -E 5 -- ./a -d; echo 'int more;' >>a.c; brink-cc -w a.c -o a; brink fuzz -o out -E 5 -- ./a");
    assert_eq!(Vec::from_iter(sandbox.findings().iter().map(|it| it["gone"] == true)), [false]);
}

#[test]
fn a_damaged_file_costs_only_itself() {
    let sandbox = Sandbox::with_program("-O1", PRODUCT);
    sandbox.ok("brink fuzz -o out -s 1 -E 1000 -- ./a");
    let id = text(&sandbox.findings()[0]["id"]).to_owned();
    sandbox.ok(&format!("cd out/default; truncate -s 9 findings/{id}/finding.json brink.json stats.json; : >guards.json; : >search.json"));
    assert_eq!(sandbox.found(), ["3 unsigned-overflow"]);
    assert_told(&sandbox, &format!("{id}/finding.json is damaged"));
    assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1);
    sandbox.ok("brink fuzz -o out -s 1 -E 1000 -- ./a");
    assert!(sandbox.found().len() == 2 && report(&sandbox)["warnings"] == json!([]));
}

#[test]
fn a_run_that_outlasts_the_time_is_cancelled_and_the_campaign_says_what_it_missed() {
    let sandbox = Sandbox::with_program(
        "",
        "int main(void) { int c = getchar(); if (c == 'x') pause(); return c * c * c * c * c; }",
    );
    sandbox.write("seeds/1", "a").write("seeds/2", "x").write("seeds/3", "y");
    // The limit on a run is a day, so only a cancelled run lets this end.
    sandbox.ok("timeout 300 brink fuzz -i seeds -o out --time 1 -t 86400000 -- ./a");
    assert_told(&sandbox, "of its 3 seeds, and so has searched nothing");
    assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1);
    sandbox.write("long", "abc").ok("rm -r out; brink fuzz -i long -G 2 -o out -E 1 -- ./a");
    assert_told(&sandbox, "skipping the seed long");
    sandbox.ok("brink report out --fail-on crash");
}

#[test]
fn a_campaign_with_no_guards_or_no_taint_gives_the_true_cause() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "plain.c",
        "#include <unistd.h>\nint next(void) { unsigned char c = 0; return read(0, &c, 1) + c; }",
    );
    sandbox
        .write("a.c", "int next(void); int main(void) { return next() * 99999999; }")
        .ok("clang-$LLVM -c plain.c a.c");
    for (build, cause) in [
        ("a.o plain.o", "only linked, so it has no guards"),
        ("a.c plain.o", "reads its input in code that Brink did not build"),
        ("a.c plain.c -Dmain='main(void) { return 0; } int unused'", "never reads its standard input"),
    ] {
        let log =
            sandbox.run(&format!("rm -rf out; brink-cc {build} -o a; brink fuzz -o out -E 50 -- ./a")).err;
        assert!(log.contains(cause), "{log}");
        assert_told(&sandbox, cause);
        // Without taint, havoc still searches.
        let status = sandbox.run("brink report out --fail-on crash").status;
        assert_eq!(status, i32::from(!cause.contains("did not build")), "{cause}");
    }
}

#[test]
fn a_campaign_that_has_lost_a_description_or_searched_nothing_fails_the_gate() {
    let sandbox = Sandbox::with_program("-O1", PRODUCT);
    sandbox.ok("brink fuzz -o whole -s 1 -E 300 -- ./a; brink fuzz -o whole -S other -E 1 -- ./a");
    sandbox.ok("brink report whole --fail-on crash");
    for (lost, words) in [
        ("findings/*/finding.json", "finding.json is missing"),
        ("brink.json", "brink.json is missing"),
        ("search.json", "search.json is missing"),
        ("stats.json", "has recorded no run"),
    ] {
        sandbox.ok(&format!("rm -rf out; cp -r whole out; rm out/default/{lost}"));
        assert_told(&sandbox, words);
        assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1, "{lost}");
        sandbox.ok("brink fuzz -o out -s 1 -E 300 -- ./a; brink report out --fail-on crash");
    }
    sandbox.write("list", "src:*").ok("rm -r out; brink-cc -w -fsanitize-ignorelist=list a.c -o a");
    sandbox.ok("brink fuzz -o out -E 20 -- ./a");
    assert_told(&sandbox, "all its arithmetic is exempt");
    assert_eq!(
        [sandbox.run("brink report out --fail-on-findings").status, sandbox.run("brink check out").status],
        [1; 2]
    );
}

#[test]
fn a_program_that_only_opens_its_input_is_told_that_it_never_reads_it() {
    let sandbox = Sandbox::with_program(
        "",
        "int main(int count, char **words) { return !fopen(words[1], \"r\") * count; }",
    );
    sandbox.ok("brink fuzz -o out -E 20 -- ./a @@");
    assert_told(&sandbox, "never reads its input");
    assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1);
}

#[test]
fn every_sarif_result_has_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdlib.h>\nint main(void) { abort(); }");
    let sarif =
        sandbox.json("brink-cc -s a.c -o a; brink fuzz -o out -E 2 -- ./a; brink report out --format sarif");
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a"
    );
}
