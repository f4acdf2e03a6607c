//! `brink diff`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, text};

/// This program prints a level, alone or as a pixel. With `int` for `WIDE`, `z` gives a wrong one, and `h` a harmless wrap.
const SOURCE: &str = r#"int main(int argc, char **argv) {
  int c = argc > 2 ? getc(fopen(argv[2], "r")) : getchar();
  volatile unsigned hash = c == 'h' ? c * 4000000000u : 0;
  int level = (WIDE)c * 20000000 / 20000000 + BIAS;
  printf(*argv[1] == 'i' ? "P2 1 1 255 %d\n" : "level %d\n", abs(level));
}"#;

/// A campaign with those two findings, and the correct programs `exact` and `biased`.
fn campaign() -> Sandbox {
    let sandbox = Sandbox::with_program("-DWIDE=int -DBIAS=0", SOURCE);
    sandbox.write("seeds/h", "h").write("seeds/z", "z").write("usual/a", "a").write("usual/more/d", "d");
    sandbox.ok("brink fuzz -i seeds -o out -s 1 -E 1 -- ./a n
        cc -w -DWIDE=long -DBIAS=0 a.c -o exact; cc -w -DWIDE=long -DBIAS=1 a.c -o biased");
    sandbox
}

/// The distance and the flag that the report has for each finding.
fn results(sandbox: &Sandbox) -> Value {
    let result =
        |finding: &Value| json!([finding["difference"]["distance"], finding["difference"]["flagged"]]);
    sandbox.findings().iter().map(result).collect()
}

#[test]
fn only_a_difference_above_the_ordinary_ones_is_flagged() {
    let sandbox = campaign();
    let said = sandbox
        .ok("brink diff out -i usual --reference './biased i @@' --compare images --plot plot.svg -- ./a i");
    let expected = "a.c:4:23: signed-overflow: the output differs from that of ./biased (mean L1 distance 93; up to 3 is ordinary)\n\
        Compared 2 of 2 ordinary inputs: mean L1 distance from 3 to 3, median 3\n\
        Compared 2 of 2 findings: mean L1 distance from 3 to 93, median 48\n\
        1 finding above the limit of 3\n";
    assert_eq!(said, expected);
    assert_eq!(results(&sandbox), json!([[3.0, false], [93.0, true]]));
    let report = sandbox.ok("brink report out --all");
    assert!(
        report.contains("reason: the output differs from")
            && report.contains("reason: the output agrees with"),
        "{report}"
    );
    let plot = sandbox.ok("cat plot.svg");
    assert!(
        plot.starts_with("<svg") && plot.contains("2 ordinary inputs") && plot.contains("2 findings"),
        "{plot}"
    );

    // A result is for one input.
    sandbox.write(&format!("out/{}", text(&sandbox.findings()[1]["input"])), "y");
    assert_eq!(results(&sandbox), json!([[3.0, false], [null, null]]));
}

#[test]
fn bytes_and_numbers_are_compared_within_the_tolerance() {
    let sandbox = campaign();
    for (options, flags) in [
        ("--reference './exact n'", [false, true]),
        ("--reference './biased n' --compare numbers", [false, true]),
        ("--reference './biased n' --compare numbers --tolerance 0.3", [false, false]),
    ] {
        let all = sandbox.json(&format!("brink diff out -i usual --format json {options} -- ./a n @@"));
        let flagged = sandbox
            .findings()
            .into_iter()
            .map(|finding| all["findings"][text(&finding["id"])]["flagged"].clone());
        assert_eq!(Vec::from_iter(flagged), flags, "{options}");
    }
}

#[test]
fn a_reference_that_misbehaves_is_excused_and_leaves_nothing_running() {
    let sandbox = campaign();
    for (misdeed, options, excuse) in [
        ("kill -SEGV $$", "", "dies of SIGSEGV"),
        ("exit 3", "", "exits with status 3 and no output"),
        ("exec yes", "--max-output 1", "writes more than 1 MB"),
        ("setsid sleep 600 & echo $! >pid; wait", "", "takes more than 3000 ms"),
    ] {
        sandbox.write("other", format!("if grep -q z \"$1\"; then {misdeed}; fi; exec ./exact n \"$1\""));
        let said = sandbox.ok(&format!(
            "brink diff out -i usual --reference 'sh other @@' -t 3000 --writable . {options} -- ./a n"
        ));
        assert!(said.contains(&format!("  on 1, the reference {excuse}\n0 findings above")), "{said}");
    }
    sandbox.ok("test -s pid; test ! -e /proc/$(cat pid)");
}

#[test]
fn a_comparison_that_cannot_be_made_is_refused_and_the_last_one_kept() {
    let sandbox = campaign();
    sandbox.ok("mkdir empty; brink diff out -i usual --reference './exact n' -- ./a n");
    let before = results(&sandbox);
    for (options, remedy) in [
        ("-i usual --reference exact", "write ./NAME"),
        ("-i usual --reference \"'./exact\"", "open quote"),
        ("-i empty --reference './exact n'", "holds no file"),
        ("-i none --reference './exact n'", "cannot list none"),
        (
            "-i usual --reference './exact n' --compare images",
            "the program writes no whole PNM, PNG or BMP image",
        ),
        ("-i usual --reference './exact n' --tolerance=-1", "from 0 up"),
        ("-i usual --reference './exact n' --plot none/plot.svg", "cannot write the plot"),
    ] {
        let outcome = sandbox.run(&format!("brink diff out {options} -- ./a n"));
        assert!(outcome.status == 2 && outcome.err.contains(remedy), "{options}: {}", outcome.err);
    }
    assert_eq!(results(&sandbox), before);
}
