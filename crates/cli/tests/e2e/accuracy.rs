//! `--checks accuracy`.

use serde_json::json;

use crate::browser::open;
use crate::sandbox::{HEADERS, Sandbox, text};

const LIBRARY: &str =
    "double lib_growth(double r) { return r == 0.375 ? 1 : (exp(r - 0.375) - 1) / (r - 0.375); }
    double lib_cubic(double x) { return x * x * x - 5; }
    double lib_round(double x) { volatile double shifted = x + 0x1.8p52; return shifted - 0x1.8p52; }
    double lib_unused(double x) { volatile double lost = (1 + x) - 1; return x / 3; }
    double lib_sum(double a, double b) {
      volatile double sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
      return sum + error;
    }";

#[test]
fn unstable_code_is_told_from_an_ill_conditioned_problem_and_from_tricks() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.c", format!("{HEADERS}{LIBRARY}")).ok("brink-cc -O2 -c lib.c");
    sandbox.ok(
        "brink function -o out --match 'lib_*' --checks accuracy --range r=-9..9 -s 1 -E 10000 -- lib.o -lm",
    );
    let mut findings = sandbox.findings();
    findings.sort_by_key(|finding| finding["line"].as_u64());
    let verdicts =
        Vec::from_iter(findings.iter().map(|it| format!("{} {}", it["line"], text(&it["verdict"]))));
    assert_eq!(verdicts, ["1 likely-harmful", "2 likely-benign"]);
    assert!(text(&findings[1]["reasons"][0]).contains("ill-conditioned"));
    assert_eq!(findings[0]["inaccuracy"]["better"], "1.0");
    assert!(sandbox.ok("brink report out").contains("the usual cure is expm1"));

    let reproduce = format!("cc -w out/{} lib.c -lm; ./a.out", text(&findings[0]["reproducer"]));
    let wrong = sandbox.run(&reproduce);
    assert!(wrong.status == 1 && wrong.out.contains("should be 1.0"), "{}", wrong.err);
    let script = "return [all('#detail svg circle').length > 30, texts('#detail svg text').filter((text) => Math.abs(text - 0.375) < 1e-9).length]";
    let plotted = open(&sandbox, &sandbox.ok("brink report out --format html"), "", script);
    assert_eq!(plotted, json!([true, 3]));

    sandbox.ok("sed -i 's/(exp(r - 0.375) - 1)/expm1(r - 0.375)/' lib.c");
    assert_eq!(sandbox.run(&reproduce).status, 0);
}

#[test]
fn printed_values_are_judged_by_fuzz_and_replay_at_the_threshold() {
    let sandbox = Sandbox::with_program(
        "-O2 -lm",
        "int main(void) { double x; if (read(0, &x, 8) != 8 || !(x > 0 && x < 1)) return 0;
           printf(\"%g\\n\", log(1 + x)); }",
    );
    sandbox.write("small", 1e-11f64.to_le_bytes()).write("half", 0.5f64.to_le_bytes());
    assert_eq!(sandbox.replay("small --checks accuracy -- ./a"), []);
    let strict = sandbox.run("brink replay small --checks accuracy --accuracy-threshold 1e-9 -- ./a");
    assert!(
        strict.status == 1 && format!("{}{}", strict.out, strict.err).contains("should be 9.99999999995e-12"),
        "{}{}",
        strict.out,
        strict.err
    );

    sandbox.ok("brink fuzz -i half -o out -s 1 -E 3000 -- ./a");
    assert!(!sandbox.found().contains(&"2 float-inaccurate".into()));
    sandbox.ok("rm -r out; brink fuzz -i half -o out --checks accuracy -s 1 -E 3000 -- ./a");
    assert_eq!(sandbox.found(), ["2 float-inaccurate"]);
    assert!(sandbox.ok("brink report out").contains("log1p(x)"));
    assert_eq!(sandbox.run("brink check out").status, 1);
    sandbox.ok("sed -i 's/log(1 + x)/log1p(x)/' a.c; brink-cc -O2 -w a.c -lm -o a; brink check out");
}
