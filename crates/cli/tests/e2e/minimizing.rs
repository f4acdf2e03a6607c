//! `brink minimize`.

use std::fs;

use crate::sandbox::{Sandbox, text};

/// An overflow for a byte above `G` after a `*`, and a bad shift for one after a `<`.
const SOURCE: &str = "int main(void) {
  volatile int sink;
  for (int last = 0, c; (c = getchar()) != EOF; last = c) {
    if (last == '*') sink = c * 30000000;
    if (last == '<') sink = 1 << c;
    if (c == '!') puts(\"!\");
  }
}";

/// A campaign whose two findings have the same long input, `seed`.
fn campaign() -> Sandbox {
    let sandbox = Sandbox::with_program("", SOURCE);
    sandbox.write(
        "seed",
        ["a".repeat(300), "*z".into(), "b".repeat(200), "<y".into(), "c".repeat(100)].concat(),
    );
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 1 -- ./a");
    sandbox
}

fn first_input(sandbox: &Sandbox) -> String {
    format!("out/{}", text(&sandbox.findings()[0]["input"]))
}

#[test]
fn an_input_keeps_its_finding_and_any_other_file_all_its_errors() {
    let sandbox = campaign();
    let input = first_input(&sandbox);
    let said =
        sandbox.ok(&format!("brink minimize {input} -o one -- ./a; brink minimize seed -o both -- ./a"));
    assert_eq!(said, "one: 2 of 604 bytes, keeping 1 error\nboth: 4 of 604 bytes, keeping 2 errors\n");
    assert_eq!(sandbox.ok(&format!("cmp seed {input}; cat one both")), "*z*z<0");

    let cut_short = sandbox.run("brink minimize seed -o seed --force --execs 4 -- ./a");
    assert!(cut_short.status == 0 && cut_short.err.contains("allow more with --execs"), "{}", cut_short.err);
    assert!((5..604).contains(&fs::read(sandbox.path("seed")).unwrap().len()));
    assert_eq!(sandbox.replay("seed -- ./a").len(), 2);
}

#[test]
fn a_smaller_input_neither_crashes_nor_hangs_anew() {
    let source = "int main(void) {
      volatile int sink = getchar() * 30000000;
      if (getchar() == EOF) abort();
      if (getchar() == EOF) pause();
    }";
    let sandbox = Sandbox::with_program("", source);
    assert_eq!(
        sandbox.write("seed", "zabcdefg").ok("brink minimize seed -o small -- ./a >/dev/null; cat small"),
        "z00"
    );
}

#[test]
fn a_corpus_keeps_its_coverage_and_its_errors() {
    let sandbox = campaign();
    let inputs = [
        ("a/x", "*z"),
        ("b/x", "<z"),
        ("fits", "*0"),
        ("long", "*0!"),
        ("short", "!"),
        (".state/x", "!!!!!!!!"),
    ];
    for (name, input) in inputs.into_iter().chain([("copy", "*z")]) {
        sandbox.write(&format!("all/{name}"), input);
    }
    let said = sandbox.ok("brink minimize all -o few -- ./a");
    assert!(said.contains(" of 6 inputs") && said.ends_with("keeping 2 errors\n"), "{said}");
    let kept = sandbox.ok("for file in few/*; do cat \"$file\"; echo; done | LC_ALL=C sort");
    assert!(kept.matches("*z").count() == 1 && kept.contains("<z") && !kept.contains("*0\n"), "{kept}");
    let [before, after] = ["all/[!.]*", "few/*"].map(|files| {
        let script = format!(
            "rm -rf in o; mkdir in; cp -r {files} in; brink fuzz -i in -o o -s 1 -E 1 -- ./a >/dev/null"
        );
        let report = sandbox.json(&format!("{script}; brink report o --format json"));
        (report["stats"]["edges"].clone(), report["findings"].as_array().unwrap().len())
    });
    assert_eq!(before, after);
    assert_eq!(
        sandbox.ok("brink minimize out -o queue -- ./a"),
        "queue: 1 of 3 inputs, 604 of 1812 bytes, keeping 2 errors\n"
    );
}

#[test]
fn nothing_is_overwritten_or_written_in_vain() {
    let sandbox = campaign();
    let input = first_input(&sandbox);
    sandbox
        .write("plain", "abc")
        .write("full/file", "mine")
        .ok("mkdir empty; (echo; cat a.c) | sed 's/30000000/3/' >b.c; brink-cc b.c -o b");
    sandbox.ok("cp -r out damaged; echo '{' >damaged/default/brink.json; rm -r damaged/default/findings");
    for (arguments, remedy) in [
        ("seed -o plain -- ./a", "add --force"),
        (&format!("seed -o {input} --force -- ./a"), "is a finding's input"),
        ("seed -o full --force -- ./a", "not a plain file"),
        ("seed -o none/new -- ./a", "make it first"),
        ("none -o new -- ./a", "cannot read the input none"),
        ("plain -o new -- ./a", "gives no error"),
        (&format!("{input} -o new -- ./b"), "no longer gives the signed-overflow at a.c:4"),
        ("out -o full -- ./a", "a new or empty folder"),
        ("empty -o new -- ./a", "holds no file"),
        ("damaged -o new -- ./a", "is damaged"),
    ] {
        let outcome = sandbox.run(&format!("brink minimize {arguments}"));
        assert!(outcome.status == 2 && outcome.err.contains(remedy), "{arguments}: {}", outcome.err);
    }
    assert_eq!(
        sandbox.ok(&format!("cmp seed {input}; test ! -e new; cat plain full/*; find . -name '.brink-*'")),
        "abcmine"
    );
}

/// Runs the command that the report gives for the first finding, and gives its status.
fn replay_as_reported(sandbox: &Sandbox) -> i32 {
    let report = sandbox.ok("brink report out --all");
    sandbox.run(report.lines().find_map(|line| line.strip_prefix("  replay: ")).unwrap()).status
}

#[test]
fn the_values_of_rand_go_with_their_input() {
    let source = "int main(void) { rand(); volatile int sink = rand() + getchar(); rand(); }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.write("seed", "zzzz").ok("brink fuzz -i seed -o out -s 1 -E 3000 --rand -- ./a");
    let input = first_input(&sandbox);
    sandbox.write(&input, "zzzz").write(&input.replace("input", "rand"), "5\n2147483647\n7\n");
    assert!(
        sandbox.ok("brink report out --all").contains("  rand() returns: 5, 2147483647, 7, 0 from then on\n")
    );
    assert_eq!(replay_as_reported(&sandbox), 1);

    sandbox.ok(&format!("brink minimize {input} -o small -- ./a; brink minimize out -o few -- ./a"));
    assert_eq!(sandbox.ok("cat small; echo; cat .rand/small"), "0\n0\n2147483647\n");
    assert_eq!(sandbox.replay("small -- ./a").len(), 1);
    assert!(sandbox.ok("brink minimize few -o fewer -- ./a").ends_with("keeping 1 error\n"));
    let said = sandbox.ok("brink diff out -i seed --reference ./a -- ./a");
    assert!(said.contains("on 1, the finding needs more than a file"), "{said}");
}

#[test]
fn the_input_of_an_emulated_socket_is_minimised_as_one() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("-DPORT={}", listener.local_addr().unwrap().port());
    let source = "#include <netinet/in.h>
    int main(void) {
      struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
      int peer = socket(AF_INET, SOCK_STREAM, 0);
      char c = 0;
      if (!connect(peer, (void *)&address, sizeof address)) recv(peer, &c, 1, 0);
      return c * 30000000;
    }";
    let sandbox = Sandbox::with_program(&port, source);
    sandbox.write("seed", "zabc").ok("brink fuzz -i seed -o out -s 1 -E 1 --input socket -- ./a");
    assert_eq!(replay_as_reported(&sandbox), 1);
    sandbox.ok(&format!("brink minimize {} -o small -- ./a", first_input(&sandbox)));
    assert_eq!(sandbox.ok("cat small"), "z");
    assert_eq!(sandbox.replay("small --input socket -- ./a").len(), 1);
}
