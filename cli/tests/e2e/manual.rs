//! The example and the manual's commands.

use crate::sandbox::{Sandbox, repository};

/// Runs the `sh` blocks of a page in a copy of the examples, with its time budgets replaced by a budget in runs.
fn follow(page: &str, runs: u32) -> String {
    let page = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let script: String =
        page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let sandbox = Sandbox::new();
    let script = script.replace("--time 10s", &format!("--seed 1 --execs {runs}"));
    sandbox.ok(&format!("cp -r '{}' .\n{script}", repository().join("examples").display()))
}

#[test]
fn getting_started_works_as_written() {
    let output = follow("getting-started.md", 15000);
    for kind in ["signed-overflow", "unsigned-underflow", "divide-by-zero", "shift-amount"] {
        assert!(output.contains(&format!("runtime error: {kind}")), "{kind} is missing from:\n{output}");
    }
}

#[test]
fn numerical_libraries_works_as_written() {
    let output = follow("numerical-libraries.md", 20000);
    for said in [
        "growth.c:16:28: runtime error: float-divide-by-zero",
        "call: growth_annuity(",
        "FE_DIVBYZERO raised",
    ] {
        assert!(output.contains(said), "{said} is missing from:\n{output}");
    }
}

#[test]
fn comparing_solvers_works_as_written() {
    let output = follow("comparing.md", 0);
    assert!(output.contains("5 trials of 1500 runs each") && output.contains("auto : angora"), "{output}");
}
