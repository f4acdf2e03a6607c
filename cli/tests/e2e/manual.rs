//! The example and the manual's commands.

use crate::sandbox::{Sandbox, repository};

/// Runs the `sh` blocks of a page in a copy of the examples, with its time budgets replaced by a budget in runs.
fn follow(page: &str, runs: u32) -> (Sandbox, String) {
    let page = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let script: String =
        page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let sandbox = Sandbox::new();
    let script = script.replace("--time 10s", &format!("--seed 1 --execs {runs}"));
    let output = sandbox.ok(&format!("cp -r '{}' .\n{script}", repository().join("examples").display()));
    (sandbox, output)
}

#[test]
fn getting_started_works_as_written() {
    let (_, output) = follow("getting-started.md", 15000);
    for kind in ["signed-overflow", "unsigned-underflow", "divide-by-zero", "shift-amount"] {
        assert!(output.contains(&format!("runtime error: {kind}")), "{kind} is missing from:\n{output}");
    }
}
