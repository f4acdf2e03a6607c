//! `--vary`: what a witness holds, and what is done with it. The puzzles test the search itself.

use serde_json::json;

use crate::sandbox::{Sandbox, text};

const PROGRAM: &str = r#"int main(int argc, char **argv) {
      int rate = 1, option;
      while ((option = getopt(argc, argv, "qvr:o:")) != -1) {
        if (option == 'r') rate = atoi(optarg);
        if (option == 'o') remove(optarg), remove("decoy");
        if (option == '?') return 2;
      }
      FILE *file = optind < argc ? fopen(argv[optind], "r") : NULL;
      char *mode = getenv("MODE"), *unused = getenv("UNUSED");
      if (!file || getc(file) != 'R' || !mode || strcmp(mode, "it's")) return 2;
      return 100 / (rate ^ 4242);
    }"#;

#[test]
fn a_witness_has_only_what_it_needs_and_serves_every_command() {
    let sandbox = Sandbox::with_program("-O1", PROGRAM);
    sandbox.write("seed", "R").write("decoy", "whole");
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 8000 --vary args,env -- ./a -q -v @@; test -s decoy");
    let [finding] = &sandbox.findings()[..] else { panic!("{:?}", sandbox.found()) };
    assert_eq!(finding["argv"], json!(["./a", "-r", "4242", "@@"]));
    assert_eq!((&finding["env"], &finding["size"]), (&json!({ "MODE": "it's" }), &json!(1)));

    let report = sandbox.ok("brink report out");
    assert!(report.contains("command: MODE=\"it's\" ./a -r 4242 @@\n"), "{report}");
    let pasted =
        report.lines().find_map(|line| line.trim().strip_prefix("unconfined, without Brink: ")).unwrap();
    assert_eq!(sandbox.run(&format!("export TMPDIR=$PWD; cd /; {pasted}")).status, 128 + 8, "{pasted}");

    let input = format!("out/{}", text(&finding["input"]));
    sandbox.ok(&format!("brink minimize {input} -o small -- ./a -q -v @@; brink export out -o tests"));
    for input in [&*input, "small"] {
        assert_eq!(sandbox.replay(&format!("{input} -- ./a -q -v @@")).len(), 1);
    }
    assert_eq!(["out", "tests"].map(|folder| sandbox.run(&format!("brink check {folder}")).status), [1, 1]);
    sandbox.ok("sed -i 's/return 100/return rate == 4242 ? 0 : 100/' a.c; brink-cc -w -O1 a.c -o a");
    assert!(sandbox.ok("brink check out; brink check tests").matches("gone").count() >= 2);
}

#[test]
fn settings_are_searched_only_in_confined_runs() {
    let sandbox = Sandbox::with_program("", PROGRAM);
    for command in ["fuzz --vary args", "fuzz --vary clock", "project"] {
        let refusal = sandbox.run(&format!("brink {command} -o out -E 9 --unconfined -- ./a"));
        assert!(refusal.status == 2 && refusal.err.contains("only in confined runs"), "{}", refusal.err);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn work_that_an_option_asks_for_comes_last() {
    let source = r#"int main(int argc, char **argv) {
          long rounds = getopt(argc, argv, "n:") == 'n' ? atol(optarg) : 1;
          volatile int sum = getchar() & 127;
          if (sum == 'w') sum *= 1 << 30;
          while (rounds-- > 0) sum ^= 1;
        }"#;
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("seeds/slow", "a").write("seeds/.args/slow", "-n 99999999999").write("seeds/wide", "w");
    sandbox.ok("brink fuzz -i seeds -o out -s 1 -E 2 -t 200 --vary args --checks integer -- ./a");
    let hang = sandbox.findings().into_iter().find(|finding| finding["kind"] == "hang").unwrap();
    assert!(hang["asked_for"] == true && hang["rank"] == 2, "{hang}");
}

#[test]
fn a_seed_keeps_its_extension_only_where_the_program_cares() {
    let source = r#"int main(int argc, char **argv) {
          int first = getc(fopen(argv[1], "r"));
          char *dot = strrchr(argv[1], '.');
          if (!getenv("ANY_NAME") && dot && !strcmp(dot, ".tile")) return 100 / (first ^ 77);
        }"#;
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("seeds/a.tile", "a").write("seeds/b.txt", "b");
    sandbox.ok("brink fuzz -i seeds -o out -s 1 -E 500 -- ./a @@");
    let finding = &sandbox.findings()[0];
    assert_eq!(finding["scene"]["name"], "input.tile");
    assert_eq!(sandbox.replay(&format!("out/{} -- ./a @@", text(&finding["input"]))).len(), 1);
    sandbox.ok(
        "ANY_NAME=1 brink fuzz -i seeds -o plain -s 1 -E 9 -- ./a @@; test ! -e plain/default/queue/.scene",
    );
}

#[test]
fn a_report_says_what_was_not_reached_and_what_stands_before_it() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/deep.c", "int deep(int a) {\n  return a * a + 7 / a;\n}\n").write(
        "src/main.c",
        "int deep(int), getchar(void), getpid(void);\nint main(void) {\n  int byte = getchar();\n  if (getpid() < 0)\n    return deep(byte);\n  return 9 / (byte ^ 5);\n}\n",
    );
    sandbox.ok("brink-cc -O1 lib/deep.c src/main.c -o a; brink fuzz -o out -s 1 -E 200 --checks divide-by-zero -- ./a");
    assert!(sandbox.ok("brink report out").contains("\n1 of 2 guards reached (50%)\n"));
    let lines = sandbox.ok("brink report out --reach | tr -s ' '");
    assert!(
        lines.contains(
            "\n 1 0 0 lib/ behind src/main.c:4\n 1 0 0 lib/deep.c behind src/main.c:4\n 1 0 0 deep "
        ),
        "{lines}"
    );
    let report = sandbox.json("brink report out --reach --format json");
    assert_eq!(report["guards"], json!({ "fired": 1, "reached": 0, "unreached": 1 }));
    assert_eq!(
        report["reach"][1]["files"][0]["functions"][0],
        json!({ "name": "main", "fired": 1, "reached": 0, "unreached": 0 })
    );
    assert_eq!(
        sandbox.json("brink report out --format sarif")["runs"][0]["properties"]["guards"],
        report["guards"]
    );
}
