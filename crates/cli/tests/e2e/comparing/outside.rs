//! Outside solvers.

use super::has_row;
use super::sets::{EXPERIMENT, with_set};
use crate::sandbox::Sandbox;

const GREETING: &str = r#"read -r hello; echo '{"hello": {"protocol": 1, "name": "shell"}}'"#;

/// A solver that knows the one input which passes the magic number and divides by zero.
const KNOWING: &str = r#"while read -r message; do
      case $message in
        '{"problem"'*) echo '{"inputs": ["00", "7856341207654321"]}' ;;
        '{"readings"'*) echo '"give-up"' ;;
      esac
    done"#;

/// Adds a configuration for `lab/solver.sh`, ahead of the others.
fn with_solver(sandbox: &Sandbox, script: &str, options: &str) {
    let own = format!(
        "[[configuration]]\nname = 'own'\noptions = \"--solver-command 'bash solver.sh' {options}\"\n"
    );
    sandbox.write("lab/solver.sh", script);
    sandbox
        .write("lab/e.toml", EXPERIMENT.replacen("[[configuration]]", &format!("{own}[[configuration]]"), 1));
}

#[test]
fn an_outside_solver_serves_in_a_campaign_and_in_a_comparison() {
    let sandbox = with_set();
    with_solver(&sandbox, &format!("{GREETING}; {KNOWING}"), "");
    assert!(has_row(&sandbox.ok("brink compare lab/e.toml -o results"), "own 2 1 1 0 "));

    let fuzz = "rm -r out; brink fuzz -o out -E 50 --without havoc --log-attempts";
    sandbox.ok(&format!("{fuzz} --solver random --solver-command 'bash lab/solver.sh' -- ./a"));
    assert!(sandbox.found().contains(&"4 divide-by-zero".into()));
    assert!(
        sandbox
            .ok("cat out/default/attempts.jsonl")
            .contains(r#""solver":"shell","runs":2,"outcome":"solved""#)
    );
    sandbox.ok(&format!("{fuzz} --solver-command absent --solver random -- ./a"));
}

#[test]
fn a_solver_that_dies_stalls_or_writes_nonsense_is_named_and_costs_no_finished_trial() {
    let sandbox = with_set();
    let compare = || sandbox.run("brink compare lab/e.toml -o results -j 1");
    let mut open = 3;
    for (misdeed, options, said) in [
        ("exit 3", "", "it ended (exit status: 3)"),
        ("kill -SEGV $$", "", "SIGSEGV"),
        ("sleep 600 & echo $! >pid; wait", "--solver-timeout 2", "it wrote no line for 2s"),
        ("printf 'loss = \\033[2J\\n'; cat >/dev/null", "", r"it wrote `loss = \u{1b}[2J`"),
        ("cat /dev/zero", "", "a line of over 64 MiB"),
    ] {
        with_solver(&sandbox, &format!("{GREETING}; read -r problem || exit; {misdeed}"), options);
        let outcome = compare();
        let blame = "own, trial 1: predicate 1: the solver `bash solver.sh` failed";
        assert!(
            outcome.status == 2 && outcome.err.contains(blame) && outcome.err.contains(said),
            "{}",
            outcome.err
        );
        assert!(outcome.err.starts_with(&format!("{} trials to run", std::mem::replace(&mut open, 1))));
        assert!(has_row(&outcome.out, "gd : magic 1 : 0") && outcome.out.contains("1 trial yet to end"));
        assert!(sandbox.ok("cat results/report.html").contains(blame));
    }
    sandbox.ok("timeout 60 tail --pid=$(cat lab/pid) -s 0.05 -f /dev/null");

    with_solver(&sandbox, &format!("{GREETING}; {KNOWING}"), "");
    let mended = compare();
    assert!(mended.status == 0 && mended.err.starts_with("1 trials to run, 2 done before"), "{}", mended.err);

    with_solver(&sandbox, &format!("{GREETING}; {KNOWING}"), "--solver-timeout 99");
    assert!(compare().err.starts_with("0 trials to run"));

    with_solver(&sandbox, "echo ready", "");
    assert!(compare().err.contains("lab/e.toml:9: the solver `bash solver.sh` failed: it wrote `ready`"));
}

#[test]
fn a_campaign_keeps_what_it_has_when_its_solver_fails() {
    let sandbox =
        Sandbox::with_program("", "int main(void) { int n = 0; read(0, &n, 4); return n == 9 || 1 / n; }");
    sandbox.write("solver.sh", format!("{GREETING}; read -r problem"));
    let outcome = sandbox.run("brink fuzz -o out -E 500 --solver-command 'bash solver.sh' -- ./a");
    assert!(
        outcome.status == 2 && outcome.err.contains("`bash solver.sh` failed: it ended"),
        "{}",
        outcome.err
    );
    assert!(sandbox.found().contains(&"1 divide-by-zero".into()));
}
