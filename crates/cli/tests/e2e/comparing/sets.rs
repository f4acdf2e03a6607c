//! `brink predicates`, experiments on its sets, and `brink solve`.

use serde_json::json;

use super::has_row;
use crate::sandbox::Sandbox;
use crate::watching::contents;

const PROGRAM: &str = "int main(void) { uint32_t record[2] = {0};
    fread(record, 4, 2, stdin);
    if (record[0] != 0x12345678) return 0;
    return 100 / ((int64_t)__builtin_bswap32(record[1]) * 3 - 3 * 0x7654321); }";

pub(super) const EXPERIMENT: &str = r#"execs = 150

[[target]]
name = "a"
predicates = "set"

[[configuration]]
name = "gd"
options = "--solver gd"

[[configuration]]
name = "magic"
options = "--solver magic"
"#;

/// The program `a`, and in another folder a set of its two predicates, the magic number and the guard behind it.
pub(super) fn with_set() -> Sandbox {
    let sandbox = Sandbox::with_program("", PROGRAM);
    sandbox.write("lab/e.toml", EXPERIMENT);
    let told = sandbox.ok("brink fuzz -o out -s 1 -E 200 -- ./a; brink predicates out -o lab/set");
    assert_eq!(told, "lab/set: 2 of 2 predicates, 1 at guards and 1 at branches\n");
    sandbox
}

#[test]
fn every_solver_gets_every_predicate_and_each_result_replays() {
    let sandbox = with_set();
    sandbox.write("lab/e.toml", format!("trials = 2\n{EXPERIMENT}"));
    let report = sandbox.ok("rm -r out; brink compare lab/e.toml -o results");
    for row in [
        "gd 2 1 1 1 ",
        "magic 1 0 1 0 ",
        "gd : magic 1 : 0 1.000",
        "The 2 trials of magic on a are identical",
    ] {
        assert!(has_row(&report, row), "{row} is missing from:\n{report}");
    }

    let replayed =
        sandbox.json("cd lab; brink solve set 2 --solver gd -E 150 -s 2 -o solution --format json");
    let (runs, cost) = (replayed["runs"].as_array().unwrap(), replayed["cost"].as_u64().unwrap());
    assert_eq!(sandbox.ok("grep '^a,gd,2,2,' results/scores.csv | cut -d, -f6,10"), format!("true,{cost}\n"));
    assert!(
        cost >= runs.len() as u64 + 8 && replayed["first_distance"] == 3.0 * f64::from(0x7654321),
        "{replayed}"
    );
    assert_eq!(runs.iter().position(|run| run["distance"] == 0.0), Some(runs.len() - 1));
    assert!(sandbox.replay("lab/solution -- ./a")[0].1.starts_with("divide-by-zero"));
    assert!(sandbox.ok("brink solve lab/set 2 --solver random -E 40").contains("Not solved at a cost of 40"));

    let script = "return [all('svg').length, texts('details:nth-of-type(4) td').slice(0, 4), texts('details:last-child td')[4]];";
    let page = crate::browser::open(&sandbox, &contents(&sandbox, "results/report.html"), "", script);
    assert_eq!(page, json!([1, ["gd", "a 2", "a.c:4:16", "divide-by-zero"], "-"]));

    // An edited set runs again, and the program may move.
    sandbox.write("lab/e.toml", EXPERIMENT.replace("\"set\"", "'set'\ncommand = './moved'"));
    let again = sandbox
        .run("mv a lab/moved; sed -i 1d lab/set/predicates.jsonl; brink compare lab/e.toml -o results");
    assert!(
        again.err.contains("2 trials to run") && has_row(&again.out, "(in the set) 1 1 0"),
        "{}",
        again.err
    );
}

#[test]
fn a_harness_gives_the_same_scores_as_a_program() {
    let scores = |flags, source: &str| {
        let sandbox = Sandbox::with_program(flags, source);
        sandbox
            .write("e.toml", EXPERIMENT.replace("magic", "random"))
            .write("seed", "0123")
            .ok("brink fuzz -i seed -o out -E 1 -- ./a; brink predicates out -o set --kind signed-overflow
             brink compare e.toml -o results >/dev/null; tail -n +2 results/scores.csv | cut -d, -f2,6,7")
    };
    let body = "volatile int sum = count + 2000000000; return 0; }";
    let program = scores("", &format!("int main(void) {{ int count; read(0, &count, 4); count /= 8; {body}"));
    let harness =
        "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { int count = *(int *)data / 8;";
    assert_eq!(scores("-fsanitize=fuzzer", &format!("{harness} {body}")), program);
    assert_eq!(program.matches(",true,").count(), 2, "{program}");
}

#[test]
fn mistakes_with_sets_are_named() {
    let sandbox = with_set();
    for (command, said) in [
        ("brink predicates out -o lab", "lab exists; choose a new or empty folder"),
        ("brink predicates lab -o new", "holds no Brink campaign"),
        ("brink predicates out -o new --kind float", "no predicate of the kind `float`"),
        ("brink solve out 1", "holds no set of predicates"),
        ("brink solve lab/set 3", "the set has no predicate 3"),
        (
            "sed 's/--solver gd/--schedule flat/' lab/e.toml >lab/f.toml; brink compare lab/f.toml -o new",
            "f.toml:9: ",
        ),
        (
            "sed -i s/100/101/ a.c; brink-cc -w a.c -o a; brink compare lab/e.toml -o new",
            "e.toml:5: ./a lacks predicate 1",
        ),
    ] {
        let outcome = sandbox.run(command);
        assert!(outcome.status == 2 && outcome.err.contains(said), "{command}: {}", outcome.err);
        assert!(!sandbox.path("new").exists());
    }
}
