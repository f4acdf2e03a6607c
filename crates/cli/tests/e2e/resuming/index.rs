//! What a resume takes from the index, and what it keeps of earlier examinations.

use serde_json::{Value, json};

use super::MAZE;
use crate::processes::eventually;
use crate::sandbox::Sandbox;

fn stats(sandbox: &Sandbox) -> Value {
    sandbox.json("cat out/default/stats.json")
}

#[test]
fn a_resume_runs_the_queue_only_if_its_index_does_not_hold() {
    let sandbox = Sandbox::with_program("-O1", MAZE);
    sandbox.ok("brink fuzz -o out -s 1 -E 1500 -- ./a; cp -r out first");
    let first = stats(&sandbox);
    assert!(first["corpus"].as_u64() > Some(40), "{first}");
    let runs_the_queue = |change: &str, options: &str| {
        sandbox.ok(&format!(
            "rm -r out; cp -r first out; {change}; brink fuzz -o out -j 2 -E 10 {options} -- ./a"
        ));
        let (before, after) = (|name: &str| first[name].as_u64().unwrap(), stats(&sandbox));
        assert!(after["edges"].as_u64() >= first["edges"].as_u64(), "{after}");
        after["execs"].as_u64().unwrap() >= before("execs") + before("corpus")
    };
    assert!(!runs_the_queue(":", ""));
    assert!(runs_the_queue(":", "--checks all"));
    for change in [
        "rm out/default/.index",
        "printf xyz | dd of=out/default/.index bs=1 seek=40 conv=notrunc",
        "rm -r \"$(find out/default/findings -mindepth 1 -type d -print -quit)\"",
        "sed -i 's/putchar(n)/putchar(n ^ 1)/' a.c; brink-cc -O1 -w a.c -o a",
    ] {
        assert!(runs_the_queue(change, ""), "{change}");
    }
}

#[test]
fn a_wrap_in_a_hash_keeps_the_bytes_and_the_cause_that_were_stored() {
    let source = "int main(void) { unsigned hash = 0; for (int c; (c = getchar()) >= 0;) hash = hash * 31 + c; return hash % 7; }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.ok("brink fuzz -o out -s 1 -E 300 -- ./a");
    let path = sandbox.ok("grep -l '\"mul\"' out/default/findings/*/finding.json");
    let (mut finding, details) =
        (sandbox.json(&format!("cat {path}")), [json!([[0, 6]]), json!("0123456789abcdef")]);
    [finding["bytes"], finding["caused_by"]] = details.clone();
    finding["flow"]["stale"] = true.into();
    sandbox.write(path.trim(), finding.to_string());
    let resumed = sandbox.json(&format!("brink fuzz -o out -s 1 -E 300 -- ./a; cat {path}"));
    assert!(resumed["flow"]["stale"].is_null() && resumed["idiom"] == "hash", "{resumed}");
    assert_eq!([&resumed["bytes"], &resumed["caused_by"]], details.each_ref());
}

#[test]
fn a_suspended_campaign_loses_none_of_its_time() {
    let sandbox = Sandbox::with_program("-O1", MAZE);
    // A process of an orphaned group ignores SIGTSTP, so the shell gives it a group of its own.
    let script = "set -m; brink fuzz -o out --time 3 -- ./a 2>log & echo $! >pid; while kill -0 $!; do sleep 0.1; done";
    let mut shell = sandbox.command(script).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("searched", || {
        sandbox.path("out/default/queue").read_dir().is_ok_and(|queue| queue.count() > 2)
    });
    sandbox.ok("kill -TSTP $(cat pid)");
    eventually("stopped", || sandbox.ok("ps -o state= $(cat pid)").starts_with('T'));
    sandbox.ok("sleep 8; kill -CONT $(cat pid)");
    shell.wait().unwrap();
    let stats = stats(&sandbox);
    assert!(
        (3.0..8.0).contains(&stats["seconds"].as_f64().unwrap()) && stats["yield"].as_f64() > Some(0.0),
        "{stats}"
    );
}
