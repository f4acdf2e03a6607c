//! The switches that turn parts of the search off, and the log of attempts.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, text};

/// A branch that chance does not pass, in two contexts, and behind it a guard that chance does not fire.
pub(crate) const PROGRAM: &str = "static int is_magic(uint32_t word) { return word == 0x12345678; }
    int main(void) {
      uint32_t record[3] = {0};
      fread(record, 4, 3, stdin);
      if (!is_magic(record[0]) && !is_magic(record[2])) return 0;
      return 100 / ((int64_t)__builtin_bswap32(record[1]) * 3 - 3 * 0x7654321);
    }";

/// The findings and the logged attempts of a new campaign with `options`.
fn fuzz(sandbox: &Sandbox, options: &str) -> (Vec<String>, Vec<Value>) {
    sandbox.ok(&format!("rm -rf out; brink fuzz -o out -s 1 -E 500 --log-attempts {options} -- ./a"));
    let log = sandbox.ok("cat out/default/attempts.jsonl");
    (sandbox.found(), log.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn each_switch_takes_its_part_away() {
    let sandbox = Sandbox::with_program("", PROGRAM);
    let is_guard = |attempt: &&Value| attempt["predicate"]["kind"] == "divide-by-zero";
    let has_havoc = || sandbox.ok("ls out/default/queue").contains("op:havoc");
    let at_magic = |log: &[Value]| log.iter().filter(|attempt| attempt["predicate"]["line"] == 1).count();

    let (found, log) = fuzz(&sandbox, "");
    assert_eq!(found, ["6 divide-by-zero"]);
    let guard = log.iter().find(is_guard).unwrap();
    assert_eq!(
        ["bytes", "fields", "solver", "outcome"].map(|member| guard[member].clone()),
        [
            json!([[4, 7]]),
            json!([{ "offset": 4, "len": 4, "type": "u32be" }]),
            json!("auto"),
            json!("solved")
        ]
    );
    assert!(at_magic(&log) == 2 && (1..50).contains(&guard["runs"].as_u64().unwrap()), "{log:?}");

    let (found, log) = fuzz(&sandbox, "--without guard-solving");
    assert!(found.is_empty() && !log.is_empty() && log.iter().find(is_guard).is_none());
    assert_eq!(at_magic(&fuzz(&sandbox, "--without context").1), 1);

    let (_, log) = fuzz(&sandbox, "--without fields");
    let fields = log.iter().filter(is_guard).flat_map(|attempt| attempt["fields"].as_array().unwrap());
    let types = Vec::from_iter(fields.map(|field| text(&field["type"])));
    assert!(!types.is_empty() && types.iter().all(|ty| ty[1..] == *"8"), "{types:?}");

    // One worker may retry a predicate for as long as the other takes to solve it in another context.
    sandbox.ok("rm -rf out; brink fuzz -o out -s 1 -E 100000 --without havoc --schedule flat -j 2 -- ./a");
    assert!(sandbox.found().len() == 1 && !has_havoc());
    assert!(sandbox.json("brink report out --format json")["stats"]["execs"].as_u64() < Some(100_000));
}

#[test]
fn a_build_without_reduction_keeps_the_guards_that_cannot_fire() {
    let source = "int main(void) { unsigned char byte = getchar(); return byte * 3; }";
    let has_guard = |flags| Sandbox::with_program(flags, source).ok("brink sites a").contains("a.c:1:62");
    assert_eq!(["", "-fno-brink-reduction"].map(has_guard), [false, true]);
    assert!(Sandbox::new().ok("echo x | brink-cc -fno-brink-reduction -E -").contains("x"));
}

#[test]
fn a_solver_with_nothing_to_try_leaves_the_runs_to_havoc() {
    let sandbox = Sandbox::with_program("", PROGRAM);
    let execs = |options| {
        sandbox.ok(&format!("rm -rf out; timeout 60 brink fuzz -o out -s 1 -E 300 {options} -- ./a"));
        sandbox.json("brink report out --format json")["stats"]["execs"].as_u64().unwrap()
    };
    assert_eq!(["--solver magic", "--solver magic --schedule integrity"].map(execs), [300, 300]);
    assert!(execs("--solver magic --without havoc") < 20);
}

#[test]
fn without_peaks_nothing_leads_to_a_sum_of_scrambled_samples() {
    let sandbox = Sandbox::with_program("-O2", include_str!("../puzzles/scrambled_samples.c"));
    sandbox.write("seed", "0123456789abcdef".repeat(3));
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 20000 --without probing,peaks -- ./a");
    assert_eq!(sandbox.found(), [""; 0]);
}

#[test]
fn without_pursuit_no_branch_after_an_error_is_turned_for_its_sake() {
    let source = "int main(void) { int in[2] = {0}; read(0, in, 8); int size = in[0] * 1000;
        if (in[1] == 0x1234) free(malloc(size)); }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.write("seed", "zzzzzzzz");
    let pursues = |options| fuzz(&sandbox, options).1.iter().any(|attempt| attempt["purpose"] == "pursue");
    assert_eq!(["-i seed", "-i seed --without pursuit"].map(pursues), [true, false]);
}

#[test]
fn the_twin_counts_against_the_budget_on_request() {
    let sandbox = Sandbox::with_program("", PROGRAM);
    let spent = |options| {
        fuzz(&sandbox, &format!("--solver magic --without havoc {options}"));
        let stats = &sandbox.json("brink report out --format json")["stats"];
        ["execs", "twin_execs"].map(|member| stats[member].as_u64().unwrap())
    };
    let [runs, twin_runs] = spent("");
    assert!(twin_runs > 0);
    assert_eq!(spent("--count-twin"), [runs + 8 * twin_runs, twin_runs]);
}
