//! `brink slurm`. The ignored tests need the cluster that `scripts/test-cluster` starts.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Outcome, Sandbox, repository, text};
use crate::watching::{Started, contents, wait_until};

/// Two errors. A run is slow for as long as the file that `SLOW` names has a byte. A confined run may not see a file's removal.
const PROGRAM: &str = "int main(int argc, char **argv) {
      int32_t record[2] = {0};
      usleep(50000 * (read(open(getenv(\"SLOW\"), O_RDONLY), &argc, 1) > 0));
      fread(record, 4, 2, stdin);
      if (record[0] == 0x12345678) return record[1] + 5;
      if (record[0] == 0x7654321) return 100 / (record[1] ^ 99);
    }";

fn parse(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&contents(sandbox, name)).unwrap_or_default()
}

#[test]
fn any_word_reaches_the_task_as_it_was_given() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "words",
        "\0a b\0$(touch x)\0`touch x`\0'\"\\\0\n#SBATCH --exclusive\n\0\x1b[2J\r\n\0--time=$x\0*\0--\0@@\0",
    );
    sandbox.ok(r#"printf '\377\0' >> words; mapfile -d '' words < words
        brink slurm --tasks 3 --partition 'a "b" #c' --sbatch --mem=4G --dry-run \
            fuzz -j4 -o '100%a $x' -V 1h -s 7 --seeds=-i -M far ./a "${words[@]}" > script"#);
    let script = contents(&sandbox, "script");
    assert!(!script.contains(|c: char| c.is_control() && c != '\n'), "{script}");
    let directives = Vec::from_iter(script.lines().filter_map(|line| line.strip_prefix("#SBATCH ")));
    for wanted in ["--array=1-3", "--cpus-per-task=4", "--time=65", "--mem=4G", r#""--partition=a \"b\" #c""#]
    {
        assert!(directives.contains(&wanted), "{wanted} is missing from:\n{script}");
    }
    assert!(
        script.contains("/100%%a $x/.slurm/%A_%a.log\"\n") && !directives.contains(&"--exclusive"),
        "{script}"
    );
    assert_eq!(sandbox.ok("ls -A"), "script\nwords\n");

    // The script runs as it is, but that its last command prints its arguments.
    let task = |number| {
        let printing = r#"sed 's/^exec "$brink"/printf "%s\\0"/' script"#;
        sandbox.ok(&format!("SLURM_ARRAY_TASK_ID={number} bash <({printing}) | tail -n +2 > got; tail -c $(wc -c < words) got | cmp - words"));
        let got = contents(&sandbox, "got");
        let mut options = Vec::from_iter(got.split("\0--\0./a\0").next().unwrap().split('\0'));
        options.sort();
        options.join(" ")
    };
    assert_eq!(task(1), "--jobs=4 --out=100%a $x --seed=7 --seeds=-i --time=3600 -M=far-1 fuzz");
    assert_eq!(task(3), "--jobs=4 --out=100%a $x --seed=9 --seeds=-i --time=3600 -S=far-3 fuzz");
    assert!(!sandbox.path("x").exists());
}

#[test]
fn a_restarted_task_gets_what_is_left_and_a_new_job_gets_it_all() {
    let sandbox = Sandbox::new();
    sandbox.write("out/task-1/brink.json", r#"{"format": 1}"#);
    sandbox.ok(r#"brink slurm --tasks 1 --dry-run fuzz -o out -V 10m -E 5000 ./a | sed 's/^exec "$brink"/echo/' > script"#);
    let start = |restarts: u32, seconds: f64, execs: u32| {
        sandbox.write("out/task-1/stats.json", json!({ "seconds": seconds, "execs": execs }).to_string());
        sandbox.ok(&format!("SLURM_ARRAY_TASK_ID=1 SLURM_RESTART_COUNT={restarts} bash script | tail -n +2"))
    };
    assert_eq!(start(0, 1000.0, 70), "fuzz -M=task-1 --time=600 --execs=5000 --out=out -- ./a\n");
    assert!(start(1, 1200.5, 1070).contains(" --time=399.5 --execs=4000 "));
    assert_eq!([start(2, 1600.0, 1070), start(2, 1300.0, 5070)], ["", ""]);
    assert!(start(0, 1600.0, 5070).contains(" --time=600 --execs=5000 "));
}

#[test]
fn each_mistake_is_explained_and_leaves_nothing() {
    let sandbox = Sandbox::with_program("", PROGRAM);
    sandbox
        .write("taken/notes", "mine")
        .write("refusing/sbatch", "#!/bin/sh\necho no such partition >&2; exit 1");
    sandbox.ok("chmod +x refusing/sbatch");
    for (arguments, cause, remedy) in [
        ("fuzz -o out ./a", "required", "--tasks"),
        ("--tasks 0 fuzz -o out ./a", "0", "1..="),
        ("--tasks 2 report out", "cannot run as a job array", "project, fuzz, juliet or compare"),
        ("--tasks 2 fuzz -o out --time soon ./a", "soon", "90s"),
        ("--tasks 2 fuzz -o out -S '$x' ./a", "not valid", "letters"),
        ("--tasks 2 fuzz -o 'out\\' ./a", "cannot keep logs", "no backslash"),
        ("--tasks 2 --sbatch '--mem 4G' fuzz -o out ./a", "not one long option", "--mem=4G"),
        ("--tasks 2 --partition $'a\\nid' fuzz -o out ./a", "not one long option", "one line"),
        ("--tasks 2 --sbatch=--array=1-9 fuzz -o out ./a", "would break", "--tasks"),
        ("--tasks 2 fuzz -o out ./absent", "does not exist", "check the path"),
        ("--tasks 2 fuzz -o taken ./a", "something other", "empty folder"),
        ("--tasks 2 fuzz -o out ./a", "no such partition", "--partition"),
    ] {
        let outcome = sandbox.run(&format!("PATH=refusing:$PATH brink slurm {arguments}"));
        assert!(
            outcome.status == 2 && outcome.err.contains(cause) && outcome.err.contains(remedy),
            "{arguments}: {}",
            outcome.err
        );
    }
    let outcome = sandbox.run("PATH=/absent \"$(command -v brink)\" slurm --tasks 2 fuzz -o out ./a");
    assert!(outcome.status == 2 && outcome.err.contains("cannot run sbatch"), "{}", outcome.err);
    assert_eq!(sandbox.ok("ls -A . taken"), ".:\na\na.c\nrefusing\ntaken\n\ntaken:\nnotes\n");
}

/// Keeps a test from submitting to any cluster but the private one.
fn require_cluster() {
    let [private, used] = ["BRINK_TEST_CLUSTER", "SLURM_CONF"].map(std::env::var_os);
    assert!(private.is_some() && private == used, "run this test through scripts/test-cluster");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_campaign_on_two_nodes_survives_a_requeue_and_ends_in_one_report() {
    require_cluster();
    let sandbox = Sandbox::with_program("-O1", PROGRAM);
    let submit = r#"echo >slow; export SLOW="$PWD/slow"; exec brink slurm --tasks 2 --partition test --sbatch='--comment=a "b" #c' --wait \
        fuzz -o '50% out' -s 1 -E 1500 -- ./a > printed 2> told"#;
    let mut waiting = Started(sandbox.command(submit).stdin(Stdio::null()).spawn().unwrap());
    let execs = |task| parse(&sandbox, &format!("50% out/task-{task}/stats.json"))["execs"].as_u64();
    wait_until("ran on both nodes", || execs(1) > Some(0) && execs(2) > Some(0));
    assert_eq!(sandbox.json("brink status 50* --format json")["running"], 2);
    let array = sandbox.ok("basename 50*/.slurm/*.sh .sh").trim().to_owned();
    // Slurm reads the script's own options as they were meant.
    let alone = "job=$(sbatch --parsable --hold 50*/.slurm/*.sh); squeue -h -j $job -o %k; scancel $job";
    assert_eq!(sandbox.ok(alone), "a \"b\" #c\n");

    let log = |task| contents(&sandbox, &format!("50% out/.slurm/{array}_{task}.log"));
    sandbox.ok(&format!("scontrol requeue {array}_2"));
    wait_until("restarted", || log(2).contains("restarts: 1"));
    assert!(!sandbox.path("50% out/report.txt").exists());
    sandbox.write("slow", "");
    let (status, told) = (waiting.status(), contents(&sandbox, "told"));
    assert!(status == Some(0) && !told.contains("warning"), "{told}");

    let logs = log(1) + &log(2);
    assert!(logs.contains("on one; restarts: 0") && logs.contains("on two; restarts: 0"), "{logs}");
    assert_eq!([execs(1), execs(2)], [Some(1500); 2], "{logs}");
    let report = parse(&sandbox, "50% out/report.json");
    let describe = |finding: &Value| format!("{} {}", finding["line"], text(&finding["kind"]));
    let mut found = Vec::from_iter(report["findings"].as_array().unwrap().iter().map(describe));
    found.sort();
    assert_eq!(found, ["5 signed-overflow", "6 divide-by-zero"], "{logs}");
    assert_eq!(report["stats"]["execs"], 3000);
    let printed = contents(&sandbox, "printed");
    assert!(printed == contents(&sandbox, "50% out/report.txt") && printed.contains("a.c:6:"), "{printed}");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn the_tasks_of_a_project_end_in_one_report() {
    require_cluster();
    let sandbox = Sandbox::with_program(
        "-O1",
        "int main(int argc, char **argv) { return 5 / (atoi(argv[argc - 1]) ^ 4321); }",
    );
    let report = sandbox.ok("timeout 60 brink slurm --tasks 2 --wait project -o out -s 1 -E 500 -- ./a 7");
    assert!(report.contains("command: ./a 4321") && report.contains(" from 1000 runs "), "{report}");
    assert_eq!(sandbox.ok("ls -d out/a*"), "out/a--task-1\nout/a--task-2\n");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn tasks_that_fail_are_named_with_their_logs() {
    require_cluster();
    let sandbox = Sandbox::with_program("", PROGRAM);
    let outcome = sandbox.run("timeout 60 brink slurm --tasks 2 --wait fuzz -i absent -o out -E 1 -- ./a");
    for said in
        ["task 2 ended as FAILED", "_2.log, which ends", "cannot read the seeds", "the merge ended as FAILED"]
    {
        assert!(outcome.status == 2 && outcome.err.contains(said), "{}", outcome.err);
    }
    assert_eq!(sandbox.ok("ls out"), "");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_job_that_can_never_start_is_pointed_out() {
    require_cluster();
    let sandbox = Sandbox::with_program("", PROGRAM);
    // The partition allows an hour, which leaves a task no time to start and stop in.
    let submit = "exec brink slurm --tasks 2 --wait fuzz -o out --time 1h -- ./a 2> told";
    let mut waiting = Started(sandbox.command(submit).spawn().unwrap());
    wait_until("warned", || contents(&sandbox, "told").contains("(PartitionTimeLimit); ask for less time"));
    sandbox.ok("scancel $(basename out/.slurm/*.sh .sh)");
    let (status, told) = (waiting.status(), contents(&sandbox, "told"));
    assert!(status == Some(2) && told.matches("will not start").count() == 1, "{told}");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn the_shards_of_a_juliet_run_end_in_one_table() {
    require_cluster();
    let sandbox = Sandbox::new();
    let juliet = format!("juliet '{}' -o out", repository().join("crates/cli/tests/juliet").display());
    let Outcome { status, out: table, err } =
        sandbox.run(&format!("timeout 120 brink slurm --tasks 2 --wait {juliet}"));
    // The merge would finish the cases of a shard that failed.
    assert!(status == 0 && !err.contains("warning"), "{err}");
    assert!(table.contains("CWE190") && table == contents(&sandbox, "out/report.txt"), "{table}");
    assert_eq!(
        sandbox.ok("grep -ho 'starts on [a-z]*' out/.slurm/*.log | sort"),
        "starts on one\nstarts on two\n"
    );

    let results = parse(&sandbox, "out/results.json");
    let cases = results["cases"].as_array().unwrap();
    assert!(cases.len() >= 2 && cases.iter().any(|case| case["class"] == "found"), "{results}");
    assert_eq!(sandbox.ok("ls out/cases/*.json").lines().count(), cases.len());
    let csv = contents(&sandbox, "out/results.csv");
    assert!(cases.iter().all(|case| csv.contains(text(&case["name"]))), "{csv}");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn the_shards_of_a_comparison_end_in_one_table() {
    require_cluster();
    let sandbox = crate::comparing::laboratory();
    let outcome = sandbox.run("timeout 120 brink slurm --tasks 2 --wait compare lab/e.toml -o out");
    assert!(outcome.status == 0 && !outcome.err.contains("warning"), "{}", outcome.err);
    assert!(outcome.out.contains("auto : chance") && !outcome.out.contains("yet to end"), "{}", outcome.out);
    assert_eq!(sandbox.ok("cat out/.slurm/*_[12].log | grep -c '^4 trials to run'"), "2\n");
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn the_manuals_commands_work() {
    require_cluster();
    let changes = [
        ("brink slurm", "timeout 120 brink slurm"),
        ("16 --partition long", "2 --partition test --wait"),
        ("-j 8 --time 12h", "-s 1 -E 3000"),
        ("--tasks 32", "--tasks 2"),
        ("-j 4", "--cwe 369"),
    ];
    let output = crate::manual::users_folder().ok(&crate::manual::script("docs/clusters.md", &changes));
    assert!(["task-2", "runtime error", "\n369 "].iter().all(|said| output.contains(said)), "{output}");
}
