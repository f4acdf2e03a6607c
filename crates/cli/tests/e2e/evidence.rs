//! Harm outranks every idiom, and a benign verdict needs evidence.

mod checks;
mod lossy;

use crate::sandbox::{Sandbox, text};
use crate::verdicts::assert_verdicts;

/// A program that runs one of `cases` on the unsigned values `a`, `b` and `c`. The first case is on line 2.
fn switching(declarations: &str, cases: &str) -> String {
    let cases = String::from_iter(cases.lines().zip(1..).map(|(case, number)| {
        let (code, mark) =
            case.split_once("//").map_or((case, String::new()), |(code, mark)| (code, format!("//{mark}")));
        format!("case {number}: {{ {code} }} break; {mark}\n")
    }));
    format!(
        "{declarations} void *volatile block; volatile unsigned kept; char table[256]; static void use(unsigned which, \
         unsigned a, unsigned b, unsigned c) {{ switch (which) {{\n{cases}}} }}
         int main(void) {{ unsigned v[4] = {{0}}; if (fread(v, 4, 4, stdin) == 4) use(v[0], v[1], v[2], v[3]); }}"
    )
}

#[test]
fn harm_outranks_every_idiom() {
    let cases = "block = malloc((a + 3) & 0x7ffffffc); // is: likely-harmful: size of malloc
        block = malloc((a << b % 6) >> 3); // is: likely-harmful: size of malloc
        block = malloc((a ^ 0x5a) * 24); // is: likely-harmful: size of malloc
        block = malloc(a << 8 | (b & 255)); // is: likely-harmful: size of malloc
        uint16_t size = a & 0xffff; size++; block = malloc(size); // is: likely-harmful: size of malloc
        if (a > 99 || b > 99 || c > 99 || a - b < c) return; memcpy(table, table + 100 + b, c); // is: likely-harmful: wrong way
        unsigned sum = a + b; if (sum < a) puts(\"wrapped\"); block = malloc(sum); // is: likely-harmful: size of malloc
        kept = table[(a + 7) % 300]; // is: unknown: index
        if (a < 9) kept = rows[(a - 9) % 97]; // is: crash: becomes an index";
    assert_verdicts("-O2", "-E 8000 --checks integer", &switching("char rows[8];", cases));
}

#[test]
fn a_value_that_labels_do_not_follow_is_not_folded() {
    let declarations = "void say(const char *format, ...) { va_list all; va_start(all, format); vprintf(format, all); va_end(all); }";
    let cases = "fseek(stdout, a * 512, SEEK_SET); // is: unknown: cannot be followed into fseek
        say(\"%u\", a * 512); // is: unknown: cannot be followed into say
        struct tm day = {.tm_year = a * 512}; timegm(&day); // is: unknown: cannot be followed into timegm
        __asm__ volatile(\"\" : : \"r\"(a * 512)); // is: unknown: cannot be followed into assembly
        int (*volatile plain)(int) = close; plain(a * 512 | 256); // is: unknown: cannot be followed into a function pointer";
    assert_verdicts(
        "-O2 -include stdarg.h -include time.h",
        "-E 5000 --checks integer",
        &switching(declarations, cases),
    );
}

#[test]
fn a_value_is_followed_into_other_files_strings_and_containers() {
    let sandbox = Sandbox::new();
    sandbox.write("b.cpp", "volatile unsigned kept; void keep(unsigned n) { kept = n & 15; }").write(
        "a.cpp",
        "#include <cstdio>\n#include <string>\n#include <vector>\n#line 1\nvoid keep(unsigned); int main() {
           unsigned char v[2] = {0}; unsigned big = 0xfffffff0; std::fread(v, 1, 2, stdin);
           if (v[0] == 1) keep(big + v[1]);
           if (v[0] == 2 && v[1] > 16) { std::string text; text.resize(big + v[1]); }
           if (v[0] == 3 && v[1] > 16) { std::vector<unsigned> all{big + v[1]}; std::vector<char> room(all.back()); }
         }",
    );
    sandbox.ok("brink-c++ -O2 a.cpp b.cpp -o a; brink fuzz -o out -s 1 -E 2000 -- ./a");
    let verdicts = Vec::from_iter(
        sandbox.findings().iter().map(|it| format!("{} {}", it["line"], text(&it["verdict"]))),
    );
    assert_eq!(verdicts, ["3 likely-benign", "4 likely-harmful", "5 likely-harmful"]);
}

#[test]
fn wraps_that_are_meant_are_folded() {
    let cases = "unsigned seed = a * 1103515245 + 12345; kept = table[(seed >> 16) % 200]; // is: likely-benign
        static uint8_t head; head = a & 255; head++; table[head] = 1; // is: likely-benign
        unsigned tail = a + 1; table[tail % 64] = 1; // is: likely-benign
        if ((int)(a - b) < 0) puts(\"older\"); // is: likely-benign
        uint16_t next = (a & 0xffff) + 1; if (next != (b & 0xffff)) puts(\"lost\"); // is: likely-benign
        unsigned digit = (a & 255) - '0'; if (digit > 9) return; kept = table[digit]; // is: likely-benign: both ends
        unsigned char digit = (a & 255) - '0'; if (digit > 9) return; putchar(digit); // is: likely-benign: both ends
        printf(\"%u\", a << 5 | a >> 27); // is: likely-benign
        static unsigned bits; bits = a; for (int i = 0; i < 3; i++) { bits = bits << 8 | (b & 255); block = malloc(bits >> (c & 7) & 63); } // is: likely-benign";
    assert_verdicts("-O2", "-E 8000 --checks integer", &switching("", cases));
}

#[test]
fn undefined_behaviour_is_folded_only_if_it_is_a_shift_that_loses_no_bits() {
    let cases =
        "int x = a, y = b; if (x > 0 && y > 0 && x + y < x) puts(\"too large\"); // is: likely-harmful: check
        kept = (int)(a >> 1) * 31; // is: unknown: undefined
        kept = a >> (b & 63); // is: unknown: undefined
        kept = (signed char)a << 2; // is: likely-benign: loses no bits
        if ((int)a < 0) kept = (int)a << 8; // is: unknown: undefined
        kept = (int)(1e30f * (a & 1)); // is: unknown: undefined";
    let (_, findings) = assert_verdicts("-O2", "-E 5000", &switching("", cases));
    assert!(findings.iter().all(|finding| finding["undefined"] == true && finding["examined"] == true));
}

#[test]
fn a_trap_is_a_crash_even_if_a_handler_catches_it() {
    let source = "void (*signal(int, void (*)(int)))(int); static void caught(int number) { _exit(0); }
        int main(void) { signal(8, caught); return 100 / (getchar() - 77); } // is: crash: handler";
    let (sandbox, _) = assert_verdicts("-O2", "-E 500", source);
    assert_eq!(sandbox.run("brink report out --fail-on crash").status, 1);
}

#[test]
fn a_seed_settles_nothing() {
    let source = "int main(void) { unsigned v[2]; fread(v, 4, 2, stdin); printf(\"%p %u\", malloc(v[0] * v[1]), v[0] + v[1]); }";
    let sandbox = Sandbox::with_program("-O2", source);
    sandbox.write("seed", [0xf0; 8]).ok("brink fuzz -i seed -o out -s 1 -E 300 -- ./a");
    let facts = Vec::from_iter(
        sandbox.findings().iter().map(|it| format!("{} {}", it["on_seed"], text(&it["verdict"]))),
    );
    assert_eq!(facts, ["true likely-harmful", "true unknown"]);
}

#[test]
fn what_only_looks_harmful_or_benign_on_a_seed_is_unknown() {
    let source =
        "volatile unsigned back = -5, here = 53, kept; int main(void) { unsigned v[2]; fread(v, 4, 2, stdin);
        void *volatile block = malloc(back + here);
        block = malloc(v[0] + here);
        kept = 7 / (v[1] << 16);
        int offset = ~v[1]; if (0x1010120u + offset > 99) puts(\"far\");
        unsigned tail = v[0] + 9;
        block = malloc(tail - v[0]);
        if ((v[1] << 24 | 1) == 0x1000001) puts(\"first\");
        size_t wide = v[0] * 100ul; int need = wide; if (need < 0 || (size_t)need != wide) return 1; block = malloc(need); }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("seed", [0xfb, 0xff, 0xff, 0xff, 1, 1, 1, 1]).ok("brink fuzz -i seed -o out -E 1 -- ./a");
    let verdicts = Vec::from_iter(
        sandbox.findings().iter().map(|it| format!("{} {}", it["line"], text(&it["verdict"]))),
    );
    let expected = "2 unknown, 3 likely-harmful, 4 unknown, 5 unknown, 6 likely-benign, 7 unknown, 8 unknown";
    assert_eq!(verdicts.join(", "), expected);
}

#[test]
fn an_underflow_that_is_absorbed_is_benign() {
    let source = "int main(void) { double x = 1; fread(&x, 8, 1, stdin); if (!(fabs(x) < 1000)) return 1;
          double length = sqrt(1 + x * x); // is: likely-benign: reaches no
          printf(\"%g\", 2 / length);
        }";
    assert_verdicts("-O2 -lm", "-E 1500", source);
}

#[test]
fn a_result_that_matters_when_it_is_right_is_not_folded_for_want_of_a_witness() {
    // The product reaches `malloc` only in runs where it has not wrapped.
    let source = "volatile unsigned kept; int main(void) { unsigned v[2] = {0}; fread(v, 4, 2, stdin);
          unsigned size = v[0] * 24; // is: unknown: when it is right, the result becomes the size of malloc
          kept = v[1] * 24; // is: likely-benign: reaches no
          if (v[0] >> 24 == 0) { void *volatile block = malloc(size); }
        }";
    assert_verdicts("-O1", "-E 1500", source);
}

#[test]
fn a_negative_change_to_an_unsigned_length_is_right_until_it_is_a_length_itself() {
    let cases = "int change = (signed char)a; if (1000u + (b & 7) + change > 1003) puts(\"long\"); // is: likely-benign
        int change = (signed char)a; block = malloc(1000u + change); // is: unknown: size of malloc
        int count = (signed char)a; if ((size_t)200 + count < 256) block = malloc(count); // is: likely-harmful";
    assert_verdicts("-O2", "-E 3000 --checks unsigned-overflow", &switching("", cases));
}

#[test]
fn an_address_that_is_only_computed_is_no_overrun() {
    let cases = "char *rows = calloc(16, 4), *above = &rows[(a & 3) - 1]; if (a & 3) kept = *above; // is: unknown: takes a pointer";
    assert_verdicts("-O2", "-E 1000 --checks unsigned-underflow", &switching("", cases));
}

#[test]
fn a_constant_sign_bit_is_folded_unless_it_is_widened() {
    let cases = "kept = a | 1 << 31; // is: likely-benign: fills the sign bit
        kept = ((int64_t)a + (1 << 31)) >> 32; // is: unknown";
    assert_verdicts("-O2", "-E 300 --checks shift-overflow", &switching("", cases));
}

#[test]
fn each_of_many_findings_on_one_input_gets_its_own_bytes_and_cause() {
    const PAIRS: usize = 20;
    let pairs = (0..PAIRS).map(|at| format!("wide = v[{at}] * 100000000;\nkept = wide * 1024;\n"));
    let source = format!(
        "volatile int kept; int main(void) {{ unsigned char v[{PAIRS}]; int wide; fread(v, 1, {PAIRS}, stdin);\n{}}}",
        String::from_iter(pairs)
    );
    let sandbox = Sandbox::with_program("", &source);
    sandbox.write("seed", [30; PAIRS]).ok("brink fuzz -i seed -o out -E 1 -- ./a");
    let mut findings = sandbox.findings();
    findings.sort_by_key(|finding| finding["line"].as_u64());
    assert_eq!(findings.len(), 2 * PAIRS);
    for (at, [first, second]) in findings.as_chunks().0.iter().enumerate() {
        assert_eq!([&first["bytes"], &second["bytes"]], [&serde_json::json!([[at, at]]); 2]);
        assert!(first["caused_by"].is_null() && second["caused_by"] == first["id"], "{first}\n{second}");
    }
    let twin_runs = sandbox.json("brink report out --format json")["stats"]["twin_execs"].as_u64().unwrap();
    assert!(twin_runs < 5 * PAIRS as u64, "{twin_runs}");
}

#[test]
fn a_bad_amount_is_found_at_a_shift_whose_result_has_been_wrong_before() {
    let source = "volatile int kept; int main(void) {
          int amounts[3] = {1, 1, getchar()};
          for (int i = 0; i < 3; i++) kept = (kept - 1) << amounts[i];
        }";
    let sandbox = Sandbox::with_program("-O2", source);
    sandbox.write("seed", [40]).ok("brink fuzz -i seed -o out -E 1 -- ./a");
    let mut found = sandbox.found();
    found.sort();
    assert_eq!(found, ["3 shift-amount", "3 shift-overflow"]);
}
