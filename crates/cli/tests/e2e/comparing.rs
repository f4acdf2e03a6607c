//! `brink compare`.

mod judge;
mod outside;
mod sets;

use serde_json::json;

use crate::ablations::PROGRAM;
use crate::sandbox::{Sandbox, repository};
use crate::watching::contents;

pub(crate) const EXPERIMENT: &str = r#"trials = 4
execs = 250

[[target]]
name = "a"
command = "../a"
options = "--solver random"

[[configuration]]
name = "auto"
options = "--solver auto"

[[configuration]]
name = "chance"
"#;

/// The program `a`, and in a folder of its own an experiment on it.
pub(crate) fn laboratory() -> Sandbox {
    let sandbox = Sandbox::with_program("", PROGRAM);
    sandbox.write("lab/e.toml", EXPERIMENT);
    sandbox
}

/// Whether a line of `report` starts with `row`, apart from the spaces that align its columns.
fn has_row(report: &str, row: &str) -> bool {
    report.lines().any(|line| Vec::from_iter(line.split_whitespace()).join(" ").starts_with(row))
}

#[test]
fn shards_and_resumed_runs_add_up_to_one_result() {
    let sandbox = laboratory();
    let compare = |options: &str| sandbox.run(&format!("brink compare lab/e.toml -o results {options}"));
    assert!(compare("--shard 2/2").out.contains("4 trials yet to end"));
    let whole = compare("");
    assert!(whole.status == 0 && whole.err.contains("4 trials to run, 4 done before"), "{}", whole.err);
    for row in [
        "The 4 trials of auto on a are identical",
        "auto 1 1 (1 to 1) ",
        "chance 1 0 (0 to 0) ",
        "auto : chance findings 1.00 1 1.000",
    ] {
        assert!(has_row(&whole.out, row), "{row} is missing from:\n{}", whole.out);
    }
    assert_eq!(
        sandbox.ok("grep -c '^a,auto,[1-4],a.c:6:.*,divide-by-zero,false,' results/findings.csv"),
        "4\n"
    );
    assert!(sandbox.ok("brink report results/trials/a/auto/2/out").contains("divide-by-zero"));

    let script =
        "return [texts('h2'), all('svg').length, all('polygon').length, texts('details:last-child td')];";
    let page = crate::browser::open(&sandbox, &contents(&sandbox, "results/report.html"), "", script);
    assert_eq!(
        [&page[0], &page[1], &page[2], &page[3][2]],
        [&json!(["a"]), &json!(2), &json!(4), &json!("- (0)")]
    );

    // Only what has changed, or was cut off, runs again.
    sandbox.write("lab/e.toml", format!("{EXPERIMENT}options = '--solver magic'"));
    sandbox.ok("rm results/trials/a/auto/1/trial.json");
    assert!(compare("").err.contains("5 trials to run, 3 done before"));
    assert_eq!(sandbox.ok("cut -d, -f6 results/trials.csv | sort -u"), "250\nexecs\n");
    sandbox.ok("sed -i s/100/101/ a.c; brink-cc -w a.c -o a");
    assert!(compare("--shard 1/8").err.contains("1 trials to run, 0 done before"));
}

#[test]
fn a_mistake_is_named_with_its_line_before_anything_runs() {
    let sandbox = laboratory();
    for (old, new, line, said) in [
        ("../a", "../absent", 6, "does not exist"),
        ("--solver random", "--solver best", 7, "possible values: auto, gd"),
        ("--solver random\"", "\"\nseeds = 'absent'", 8, "cannot read the seeds"),
        ("--solver auto", "--time 5", 11, "leave out -o, -j, -V, -E and -s"),
        ("--solver auto", "-o elsewhere", 11, "leave out -o"),
        ("--solver auto", "gd", 11, "\"gd\" is not an option"),
        ("--solver auto", "-x absent", 11, "absent"),
        ("\"chance\"", "'chance'\nprograms.a = '../a.c'", 15, "not executable"),
    ] {
        sandbox.write("lab/e.toml", EXPERIMENT.replace(old, new));
        let outcome = sandbox.run("brink compare lab/e.toml -o results");
        let is_named = outcome.err.contains(&format!("lab/e.toml:{line}: ")) && outcome.err.contains(said);
        assert!(
            outcome.status == 2 && is_named && !sandbox.path("results").exists(),
            "{new}: {}",
            outcome.err
        );
    }
    sandbox
        .write("lab/e.toml", EXPERIMENT)
        .ok("brink compare lab/e.toml -o results --check; test ! -e results");
    assert!(sandbox.run("brink compare lab/e.toml -o lab").err.contains("holds something other"));
}

#[test]
fn the_manual_shows_the_real_experiment_and_solver() {
    let read = |name| std::fs::read_to_string(repository().join(name)).unwrap();
    assert!(read("docs/comparing.md").contains(&read("examples/wavinfo/solvers.toml")));
    assert!(read("docs/comparing.md").contains(&read("examples/wavinfo/predicates.toml")));
    assert!(read("docs/writing-solvers.md").contains(&read("crates/solver/src/anneal.rs")));
}
