//! Following wrong values, and the verdicts that come of it.

use serde_json::Value;

use crate::sandbox::{Sandbox, marks, text};

/// Checks that each line with `// is: VERDICT: WORDS` has only findings with that verdict and a first reason with
/// those words, and that no other line has any.
pub(crate) fn assert_verdicts(flags: &str, options: &str, source: &str) -> (Sandbox, Vec<Value>) {
    let sandbox = Sandbox::with_program(flags, source);
    sandbox.ok(&format!("brink fuzz -o out -s 1 {options} -- ./a"));
    let (findings, expected) = (sandbox.findings(), marks(source, "is"));
    let describe = |finding: &Value| {
        let line = finding["line"].as_u64().unwrap() as usize;
        let (verdict, reason) = (text(&finding["verdict"]), finding["reasons"][0].as_str().unwrap_or(""));
        let fits = |(_, mark): &&(usize, &str)| {
            let (wanted, words) = mark.split_once(": ").unwrap_or((mark, ""));
            wanted == verdict && reason.contains(words)
        };
        (
            line,
            expected
                .iter()
                .filter(|(at, _)| *at == line)
                .find(fits)
                .map_or(format!("{verdict}: {reason}"), |(_, mark)| mark.to_string()),
        )
    };
    let mut found: Vec<_> = findings.iter().map(describe).collect();
    found.dedup();
    assert_eq!(found, expected.iter().map(|&(line, mark)| (line, mark.to_owned())).collect::<Vec<_>>());
    (sandbox, findings)
}

#[test]
fn a_wrong_value_is_followed_to_its_use() {
    let source = "volatile unsigned kept; char table[256];
        static unsigned area(unsigned w, unsigned h) { return w * h; } // is: likely-harmful: size of malloc at a.c:5
        static void use(unsigned which, unsigned a, unsigned b) {
          switch (which) {
            case 1: { void *volatile block = malloc(area(a, b)); free(block); } break;
            case 2: kept = table[(a + b) % 200]; break; // is: unknown: not seen to leave its object
            case 3: kept = 7 / ((a + b) | 1); break; // is: likely-harmful: becomes a divisor
            case 4: if (a + b < 100) puts(\"fits\"); break; // is: unknown: turns a check the wrong way
            case 5: printf(\"%d\", (int)a + 9); break; // is: likely-harmful: written out by printf
            case 6: kept = a + b; break; // is: likely-benign: reaches no size
            case 7: if (a < 9 && b < 9 && a - b + 20 > 15) puts(\"many\"); break; // is: likely-benign: exact value
          }
        }
        int main(void) { unsigned v[4] = {0}; if (fread(v, 4, 4, stdin) == 4) use(v[0], v[1], v[3]); }";
    let (sandbox, findings) = assert_verdicts("-O2", "-E 4000", source);
    let callers: Vec<_> = findings[0]["stack"]
        .as_array()
        .unwrap()
        .iter()
        .map(|frame| format!("{} {}", text(&frame["function"]), frame["line"]))
        .collect();
    assert_eq!(callers, ["area 2", "use 5", "main 14"]);
    assert_eq!(findings[0]["bytes"], serde_json::json!([[4, 7], [12, 15]]));
    assert!(
        sandbox
            .ok("brink report out")
            .contains("  called from use at a.c:5:53\n  called from main at a.c:14:")
    );
}

#[test]
fn idioms_explain_results_that_do_no_harm() {
    let source = "char table[256];
        int main(void) {
          unsigned char b[32] = {0}; unsigned v[4], hash = 0;
          fread(b, 1, 32, stdin); memcpy(v, b + 16, 16);
          for (int i = 0; i < 12; i++) hash = hash * 31 + b[i]; // is: likely-benign: hash
          printf(\"%d\", table[hash % 199]);
          printf(\"%u\", v[0] << 12 >> 12); // is: likely-benign: packs or extracts
          printf(\"%d\", b[0] << 24 | b[1] << 16); // is: likely-benign: fills the sign bit
          if (v[1] - 48 < 10) puts(\"digit\"); // is: likely-benign: both ends of a range
          unsigned sum = v[2] + v[3]; // is: likely-benign: tests for the wrap
          if (sum < v[2]) return 1;
          for (unsigned n = b[2] & 3; n--;) putchar('.'); // is: likely-benign: countdown
          putchar(table[(v[0] - v[3]) & 127]); // is: likely-benign: low bits
          printf(\"%u\", -v[1]); // is: likely-benign: negates
          printf(\"%d\", (signed char)b[3] << 2); // is: likely-benign: loses no bits
          printf(\"%u\", b[4] + (-0x100u >> 24)); // is: likely-benign: constant expression
          printf(\"%d\", b[5] * b[6] * b[7] * -10497 >> 1); // is: likely-harmful: written out
          void *volatile block = malloc((v[2] + 7) & ~7u); // is: likely-harmful: size of malloc
        }";
    assert_verdicts("-O1", "-E 4000", source);
}

#[test]
fn the_search_goes_on_for_a_witness_that_reaches_a_sink() {
    // Only a product that wraps to a small number gets past the check, and the first witness does not.
    let source = "int main(void) {
          unsigned count = 0; fread(&count, 4, 1, stdin);
          unsigned size = count * 24; // is: likely-harmful: size of malloc
          if (size < 4000 || size > 4100) return 0;
          void *volatile block = malloc(size);
        }";
    let (sandbox, _) = assert_verdicts("-O1", "-E 1000", source);
    assert_eq!(sandbox.replay("out/default/findings/*/first-input -- ./a").len(), 1);
}

#[test]
fn an_error_on_most_traces_is_taken_as_intended() {
    let source = "int main(void) {
          unsigned char b[16] = {0}; fread(b, 1, 16, stdin);
          printf(\"%u\", b[0] - 200u);
          printf(\"%u\", 0xfffffffeu + (b[1] == 77) + (b[2] == 78));
          for (int i = 3; i < 16; i++) if (b[i] == i) putchar(i); else if (b[i] > 200) puts(\"\"); else if (b[i] & 1) putchar(0);
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    let shares = || {
        let guards =
            sandbox.json("brink fuzz -o out -s 1 -E 4000 -- ./a; brink sites out --format json")["guards"]
                .clone();
        let fired = guards.as_array().unwrap().iter().filter(|guard| guard["state"] == "fired");
        fired
            .map(|guard| ["fired_traces", "traces"].map(|count| guard[count].as_u64().unwrap()))
            .collect::<Vec<_>>()
    };
    // The second error is as rare as ever, however many entries descend from its witness, and after a new start too.
    for shares in [shares(), shares()] {
        assert!(shares[0][1] > 9 && shares[0][0] * 10 > shares[0][1] * 6 && shares[1][0] == 0, "{shares:?}");
    }
    let verdicts = |threshold: f64| {
        let report = sandbox.json(&format!("brink report out --format json --threshold {threshold}"));
        [0, 1].map(|index| text(&report["findings"][index]["verdict"]).to_owned())
    };
    assert_eq!(verdicts(0.6), ["likely-benign", "unknown"]);
}

#[test]
fn sites_tells_the_closest_miss() {
    let source = "int main(void) {
          int v[2] = {0}; fread(v, 4, 2, stdin);
          if (v[0] >= 0 && v[0] % 1000 == v[0]) v[0] += 2147482000;
          if (v[1] * 2 > 5 && getenv(\"NEVER\")) return v[0] - 1;
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.ok("brink fuzz -o out -s 1 -E 2000 -- ./a");
    let listing = sandbox.ok("brink sites out");
    for line in [
        "a.c:3:54: add i32 in main: signed-overflow: reached; closest miss add(999, 2147482000), 649 away\n",
        "a.c:4:20: mul i32 in main: signed-overflow: fired\n",
        "a.c:4:60: sub i32 in main: signed-underflow: unreached\n",
        "4 guards: 2 fired, 1 reached and never fired, 1 unreached\n",
    ] {
        assert!(listing.contains(line), "{listing}");
    }
}

#[test]
fn sites_puts_the_remotest_guard_last_and_follows_a_counter_to_its_end() {
    let source = "volatile int step = 1, large = 1 << 29;
        int main(void) {
          int count = 0;
          for (int turn = 0; turn < 5000; turn++) count += step;
          return count & large * 3;
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    let listing = sandbox.ok("brink fuzz -o out -s 1 -E 50 --checks signed-overflow -- ./a; brink sites out");
    let misses = Vec::from_iter(listing.lines().filter_map(|line| Some(line.split_once("closest miss ")?.1)));
    assert_eq!(misses, ["mul(536870912, 3), 536870912 away", "add(4999, 1), 2147478648 away, 18 bits short"]);
}

#[test]
fn a_later_float_exception_is_grouped_under_its_cause() {
    let source = "volatile double tiny = 1e-200, huge = 1e200;
        int main(void) {
          double zero = tiny * tiny; // is: likely-harmful: becomes a divisor
          double absorbed = 1 + tiny / huge; // is: likely-benign: reaches no
          printf(\"%g %g\", absorbed, 1 / zero); // is: likely-harmful: written out
          for (int c; (c = getchar()) > 0;) if (c > 100) putchar(c);
        }";
    let (_, findings) = assert_verdicts("-O1", "-E 500", source);
    assert_eq!(
        [0, 1, 2].map(|index| &findings[index]["cause"]),
        [&Value::Null, &Value::Null, &findings[0]["id"]]
    );
}

#[test]
fn exempt_code_gets_no_guards() {
    let source = "__attribute__((no_sanitize(\"integer\"))) int quiet(int a) { return a + 1; }
        __attribute__((no_sanitize(\"float-cast-overflow\", \"float-divide-by-zero\"))) int cast(double a) { return 1 / a; }
        __attribute__((disable_sanitizer_instrumentation)) void *none(int a, double b) { return malloc(a * b); }
        void *listed_one(int a, double b) { return malloc((short)(a + 1) * b); }
        int for_asan_only(int a) { return a + 1; }";
    let sandbox = Sandbox::new();
    sandbox.write("list", "# Mine\r\nfun:listed_*\r\nsrc:vendor/*\r\n[address]\r\nfun:for_asan_only\r\n");
    sandbox
        .write("vendor/v.c", "double square(double a) { return a * a; }")
        .write("a.c", format!("#include <stdlib.h>\n#line 1\n{source}"));
    let listing =
        sandbox.ok("brink-cc -fsanitize-ignorelist=list -c a.c vendor/v.c; brink sites a.o; brink sites v.o");
    let guards: Vec<_> =
        listing.lines().filter_map(|line| line.split_once(" in ")).map(|(_, guard)| guard).collect();
    assert_eq!(guards, ["cast: float-overflow, float-underflow", "for_asan_only: signed-overflow"]);
}

#[test]
fn a_vectors_lane_is_followed() {
    let source = "typedef float pair __attribute__((vector_size(8)));
        int main(void) {
          pair p = {1, 1}; fread(&p, 4, 2, stdin);
          p = p + p; // is: likely-harmful: written out
          printf(\"%f %f\", p[0], p[1]);
        }";
    assert_verdicts("-O1", "-E 1500 --checks float-overflow", source);
}

#[test]
fn an_earlier_errors_results_do_not_crowd_out_a_later_ones() {
    let source = "static void show(int value) { printf(\"%d\", value); }
        static int sum(int a, int b) { return a + b; } // is: likely-harmful: written out
        static int difference(int a, int b) { return a - b; } // is: likely-harmful: written out
        int main(void) {
          int n = 0; read(0, &n, 4);
          for (int i = 0; i < 100 && n == 2147483000; i++) show(i == 76 ? difference(n, -999) : sum(n, 999));
        }";
    assert_verdicts("-O1", "-E 100", source);
}
