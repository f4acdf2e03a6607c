//! `brink judge`, and other fuzzers in an experiment.

use serde_json::json;

use super::has_row;
use crate::neighbours::AFL_SETTINGS;
use crate::sandbox::{HEADERS, Sandbox, repository};
use crate::watching::contents;

/// The first byte chooses an overflow, a crash, a hang, or a shift that the seed has too.
const HARNESS: &str = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
      volatile int most = 0x7fffffff, *volatile nowhere = (int *)16, first = size ? data[0] : 0;
      if (first == 'o') most += first;
      if (first == 'c') *nowhere = 1;
      if (first == 's') most = most >> first;
      while (first == 'h' && size == 4) most = 1 << first;
      return 0;
    }";

const EXPERIMENT: &str = r#"time = "10m"
trials = 1

[[target]]
name = "a"
command = "./a"
seeds = "seeds"
judge = "./plain @@"
bugs = { sum = "a.c:3", shift = "a.c:5" }
"#;

/// The harness built for Brink as `a` and for the judge as `plain`, its seeds, and a corpus.
fn courtroom() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{HEADERS}{HARNESS}")).write("seeds/1", "s").ok(&format!(
        "brink-cc -fsanitize=fuzzer a.c -o a; cp '{}' main.c
         clang-$LLVM -g -fsanitize=undefined -fsanitize-coverage=trace-pc-guard a.c main.c -o plain",
        repository().join("examples/judge-main.c").display()
    ));
    for (name, input) in [("1", "o"), ("2", "c"), ("3", "other"), ("4", "ss"), ("5", "")] {
        sandbox.write(&format!("corpus/{name}"), input);
    }
    sandbox
}

fn with_configurations(sandbox: &Sandbox, experiment: &str, configurations: &[(&str, &str)]) {
    let table = |(name, rest): &(&str, &str)| format!("[[configuration]]\nname = '{name}'\n{rest}\n");
    sandbox.write("e.toml", experiment.to_owned() + &String::from_iter(configurations.iter().map(table)));
}

#[test]
fn the_judge_scores_two_copies_of_one_corpus_alike() {
    let sandbox = courtroom();
    // The copy has AFL++'s layout, another order, each input twice, and files that are no inputs.
    sandbox.write("copy/afl/fuzzer_stats", "h...").ok(
        "mkdir copy/afl/{queue,crashes}
         for n in 1 2 3 4 5; do cp corpus/$n copy/afl/queue/id:$((9 - n)); cp corpus/$n copy/afl/crashes/id:$((9 - n)); done",
    );
    let score = |corpus: &str| {
        let judged = sandbox.json(&format!("brink judge {corpus} -i seeds --format json -- ./plain @@"));
        ["inputs", "lines", "crashes", "edges"].map(|member| judged[member].clone())
    };
    let original = score("corpus");
    let at = |line: u32| json!([format!("{}:{line}", sandbox.path("a.c").display())]);
    assert_eq!(original[..3], [json!(6), at(3), at(4)]);
    assert_eq!(score("copy"), original);
    assert!(score("seeds")[3].as_u64() < original[3].as_u64());

    let copies = [("one", "fuzzer = 'cp -r corpus {out}'"), ("two", "fuzzer = 'cp -r copy {out}'")];
    with_configurations(&sandbox, EXPERIMENT, &copies);
    let report = sandbox.ok("brink compare e.toml -o results");
    for name in ["one", "two"] {
        let row = format!("{name} 1 1 (1 to 1) 1 (1 to 1) 1 (1 to 1) {} ", original[3]);
        assert!(has_row(&report, &row), "{row} is missing from:\n{report}");
    }
    let script = "return [all('svg').length, texts('details:nth-last-child(2) td')[0]];";
    assert_eq!(
        crate::browser::open(&sandbox, &contents(&sandbox, "results/report.html"), "", script),
        json!([4, "sum"])
    );
}

#[test]
fn batches_score_as_single_inputs_do() {
    let sandbox = courtroom();
    // The same harness is built twice, and only `batched` has the name by which the judge knows that it takes batches.
    sandbox.ok(
        r#"sed -i "s/return 0;/if (first == 'e') exit(0); if (first == 'l') most = 1; return 0;/" a.c
           sed s/BRINK_JUDGE_BATCH/NEVER_SET/ main.c > alone.c; mv main.c batched.c
           for main in alone batched; do clang-$LLVM -g -fsanitize=undefined -fsanitize-coverage=trace-pc-guard a.c $main.c -o $main; done
           mkdir many; for n in {100..199}; do echo x$n > many/$n; done
           printf c > many/160; printf e > many/170; printf l > many/171; printf o > many/185"#,
    );
    let [alone, batched] = ["alone", "batched"].map(|program| {
        let judged = sandbox.json(&format!("brink judge many --format json -- ./{program} @@"));
        let gains = judged["gains"].as_array().unwrap().iter();
        let errors = gains.filter(|gain| gain["lines"] != json!([]) || !gain["crash"].is_null());
        (
            judged["inputs"].clone(),
            judged["edges"].clone(),
            Vec::from_iter(errors.map(|gain| gain["input"].clone())),
        )
    });
    assert_eq!(batched.2, ["many/160", "many/185"]);
    assert_eq!(batched, alone);
}

#[test]
fn a_hang_keeps_its_errors_and_asan_tells_an_overrun() {
    let sandbox = courtroom();
    sandbox.write("hang", "hang");
    assert!(
        sandbox
            .ok("brink judge hang -- ./plain @@")
            .contains("1 line of undefined behaviour, 0 places of a crash")
    );
    sandbox.write(
        "b.c",
        format!("{HEADERS}int main(void) {{ char *p = malloc(9);\nmemset(p, 0, getchar() / 10); }}"),
    );
    let told = sandbox.ok(
        "clang-$LLVM -g -fsanitize=address,undefined -fsanitize-coverage=trace-pc-guard b.c -o b; brink judge corpus -- ./b",
    );
    assert!(told.contains("b.c:2: crash on corpus/1\n"), "{told}");
}

#[test]
fn wraps_count_apart_and_a_bug_may_lie_under_a_call() {
    let sandbox = courtroom();
    let program = "static void set(int *at) { *at = 1; }
        int main(void) { volatile unsigned first = getchar();
          if (first == 'o') first -= 200;
          if (first == 'c') set((int *)16);
          if (first == 'x') set((int *)32); }";
    sandbox.write("b.c", format!("{HEADERS}{program}")).ok(
        "clang-$LLVM -g -fsanitize=integer -fno-sanitize=implicit-conversion -fsanitize-coverage=trace-pc-guard b.c -o plain",
    );
    let told = sandbox.ok("brink judge corpus -- ./plain");
    assert!(
        told.contains("0 lines of undefined behaviour, 1 line with a wrap, 1 place of a crash"),
        "{told}"
    );

    let bugs = r#"wrap = "b.c:3", call = "under b.c:4", line = "b.c:4", other = "under b.c:5""#;
    let experiment = EXPERIMENT.replace(r#"sum = "a.c:3", shift = "a.c:5""#, bugs).replace(" @@", "");
    with_configurations(&sandbox, &experiment, &[("copy", "fuzzer = 'cp -r corpus {out}/{target}'")]);
    assert!(sandbox.ok("brink compare e.toml -o results").contains("Lines with a wrap"));
    assert_eq!(sandbox.ok("cut -d, -f4 results/bugs.csv"), "bug\ncall\nwrap\n");
}

#[test]
fn a_line_belongs_to_its_file_however_that_is_spelled() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        let source = format!(
            "#include \"../{name}/../h.h\"\nint {name}(int x) {{ return (x + 0x7fffffff) | shared(x); }}"
        );
        sandbox.write(&format!("{name}/util.c"), source);
    }
    sandbox.write("h.h", "static int shared(int x) { return 1 << x; }").write("corpus/1", "x");
    sandbox
        .write(
            "main.c",
            "int a(int), b(int), getchar(void); int main(void) { int c = getchar(); a(c), b(c); }",
        )
        .ok("cc=\"clang-$LLVM -g -fsanitize=undefined -fsanitize-coverage=trace-pc-guard\"
         for name in a b; do (cd $name; $cc -c util.c); done; $cc main.c ?/util.o -o plain");
    let lines = ["a/util.c:2", "b/util.c:2", "h.h:1"].map(|place| sandbox.path(place));
    assert_eq!(sandbox.json("brink judge corpus --format json -- ./plain")["lines"], json!(lines));
    let unread = sandbox.run("brink judge corpus -- ./plain @@");
    assert!(unread.status == 2 && unread.err.contains("has read none of the inputs"), "{}", unread.err);
}

#[test]
fn another_fuzzer_changes_no_file_outside_its_trial() {
    let sandbox = courtroom();
    sandbox.write("vandal.sh", r#"cp corpus/1 "$1"; rm -r corpus; echo yours >a.c"#);
    let vandal = "fuzzer = 'sh vandal.sh {out}'";
    with_configurations(&sandbox, &EXPERIMENT.replace("a.c:5", "ac.c:5"), &[("vandal", vandal)]);
    let before = contents(&sandbox, "a.c");
    let outcome = sandbox.run("brink compare e.toml -o results");
    assert!(has_row(&outcome.out, "vandal 1 1 (1 to 1)"), "{}{}", outcome.out, outcome.err);
    assert!(contents(&sandbox, "a.c") == before && sandbox.path("corpus/1").exists());
    assert!(
        outcome.err.contains("has no source file ac.c; check the place of the bug \"shift\""),
        "{}",
        outcome.err
    );
}

#[test]
fn a_stuck_fuzzer_is_restarted() {
    let sandbox = courtroom();
    // The first start saves an input and sleeps. The second ends the experiment, by failing with no input.
    sandbox.write(
        "fuzz.sh",
        r#"[ $2 = 1 ] && cp corpus/2 "$1" && sleep 600; rm "$1/2"; echo "seed $2"; exit 1"#,
    );
    with_configurations(
        &sandbox,
        EXPERIMENT,
        &[("stuck", "fuzzer = 'sh fuzz.sh {out} {seed}'\nrestart = true")],
    );
    let outcome = sandbox.run("timeout 60 brink compare e.toml -o results");
    assert!(outcome.status == 2 && outcome.err.contains("seed 1000004\n"), "{}", outcome.err);
}

#[test]
fn brink_afl_and_libfuzzer_stand_in_one_table() {
    let sandbox = courtroom();
    sandbox.ok(
        "sed -i /while/d a.c; brink-cc -fsanitize=fuzzer a.c -o a; clang-$LLVM -fsanitize=fuzzer a.c -o libfuzzer
         AFL_QUIET=1 afl-clang-fast -fsanitize=fuzzer a.c -o afl",
    );
    let afl = format!(
        "fuzzer = 'env {AFL_SETTINGS} afl-fuzz -i {{seeds}} -o {{out}} -s {{seed}} -E 5000 -- {{program}} {{arguments}}'
         programs.a = './afl'"
    );
    let libfuzzer = "fuzzer = './libfuzzer -runs=100000 -seed={seed} -create_missing_dirs=1 -artifact_prefix={out}/ {out}/corpus {seeds}'";
    // Each fuzzer ends by itself, long before the time is up.
    let brink = "options = '--without havoc --checks divide-by-zero'";
    with_configurations(&sandbox, EXPERIMENT, &[("brink", brink), ("afl", &afl), ("libfuzzer", libfuzzer)]);
    let outcome = sandbox.run("timeout 120 brink compare e.toml -o results");
    assert!(outcome.status == 0 && outcome.err.contains("set `restart = true`"), "{}", outcome.err);
    assert_eq!(
        sandbox.ok("grep ':4,crash,false' results/findings.csv | cut -d, -f2"),
        "brink\nafl\nlibfuzzer\n"
    );
    assert_eq!(sandbox.ok("awk -F, 'NR > 1 && $6 > 0 { print $2 }' results/trials.csv"), "brink\nafl\n");
}

#[test]
fn a_fuzzer_is_restarted_and_stopped_and_its_failure_is_named() {
    let sandbox = courtroom();
    with_configurations(
        &sandbox,
        &EXPERIMENT.replace("10m", "0.2s"),
        &[("idle", "fuzzer = 'sh -c \"sleep 600\" {out}'")],
    );
    assert!(has_row(
        &sandbox.ok("timeout 60 brink compare e.toml -o results"),
        "idle 1 0 (0 to 0) 0 (0 to 0)"
    ));

    // The first start saves an input and crashes. The second throws that input away, and fails.
    sandbox.write("fuzz.sh", r#"echo "seed $2"; [ $2 = 1 ] && cp corpus/2 "$1" || rm "$1/2"; exit 1"#);
    with_configurations(
        &sandbox,
        EXPERIMENT,
        &[("again", "fuzzer = 'sh fuzz.sh {out} {seed}'\nrestart = true")],
    );
    let outcome = sandbox.run("brink compare e.toml -o results");
    let is_named =
        outcome.err.contains("before it saved an input") && outcome.err.contains("seed 1\nseed 1000004\n");
    assert!(outcome.status == 2 && is_named, "{}", outcome.err);

    for (old, new, said) in [
        ("./plain", "./a", "e.toml:8: the judge failed: ./a reports no coverage"),
        ("{out}", "out", "lacks {out}"),
        ("sh fuzz.sh", "absent", "cannot run absent"),
    ] {
        sandbox.write("f.toml", contents(&sandbox, "e.toml").replace(old, new));
        let refusal = sandbox.run("brink compare f.toml -o new").err.replace("f.toml", "e.toml");
        assert!(refusal.contains(said), "{refusal}");
    }
}
