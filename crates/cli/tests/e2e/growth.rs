//! Errors that need a large input. No run here passes 100 MB.

use serde_json::Value;

use crate::sandbox::{Sandbox, text};

/// Room for 99 bytes for each `%`, so 21.7 MB of them overflow. That is more than an ordinary run can take.
const ESCAPES: &str = r#"int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin; char block[4096]; long lines = 0; COUNT odd = 0;
  for (size_t len; (len = fread(block, 1, sizeof block, file));)
    for (char *at = block; at < block + len; at++) odd += *at == '%', lines += *at == '\n';
  if (odd > MOST) return 2;
  printf("%p %ld", malloc(odd * 99), lines); }"#;
const USUAL: &str = "-O2 -DCOUNT=int -DMOST=99999999";
const INPUT: &str = "out/default/findings/*/input";

fn grow(sandbox: &Sandbox, options: &str, program: &str, kind: &str) -> Value {
    sandbox
        .ok(&format!("brink fuzz -i seed -o out -s 1 --checks {kind} --largest 90M {options} -- {program}"));
    let finding = sandbox.findings().into_iter().find(|finding| finding["kind"] == kind);
    finding.unwrap_or_else(|| panic!("no {kind}:\n{}", sandbox.ok("brink sites out")))
}

fn program(flags: &str, source: &str, seed: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::with_program(flags, source);
    sandbox.write("seed", seed);
    sandbox
}

fn size(finding: &Value) -> u64 {
    finding["size"].as_u64().unwrap()
}

#[test]
fn a_large_witness_is_a_recipe_that_replays_expands_exports_and_fails_a_moved_limit() {
    let sandbox = program(USUAL, ESCAPES, "a b\n");
    let finding = grow(&sandbox, "-E 8000", "./a @@", "signed-overflow");
    assert!(
        (21_691_755..21_800_000).contains(&size(&finding)) && finding["verdict"] == "likely-harmful",
        "{finding}"
    );
    assert!(
        text(&finding["recipe"]).contains(r#""%" × 21,"#)
            && text(&finding["reasons"][0]).contains("size of malloc")
    );
    assert!(sandbox.ok("brink report out").contains("does not fit in i32, on 21.7 MB"));
    let counts = sandbox.ok(&format!(
        "wc -c <{INPUT}; brink expand {INPUT} | wc -c; brink expand seed; ls out/default/crashes"
    ));
    assert!(
        counts.lines().next().unwrap().len() == 2
            && counts.ends_with(&format!("\n{}\na b\n", size(&finding)))
    );
    assert_eq!(sandbox.run("grep -r 'brink recipe' out/default/queue").status, 1);
    for command in ["./a @@", "./a"] {
        assert_eq!(sandbox.replay(&format!("--checks signed-overflow {INPUT} -- {command}"))[0].0, 6);
    }

    sandbox.ok("brink export out -o tests");
    let check =
        |flags: &str| sandbox.run(&format!("brink-cc -w -O2 {flags} a.c -o a; brink check tests -E 50"));
    // The first refuses the witness, but lets a few overflowing counts through. The second wraps at twice the size.
    for flags in ["-DCOUNT=int -DMOST=21691755", "-DCOUNT=unsigned -DMOST=99999999"] {
        let outcome = check(flags);
        assert!(outcome.status == 1 && !outcome.out.contains("not shown"), "{flags}\n{}", outcome.out);
    }
    assert_eq!(check("-DCOUNT=int -DMOST=21691754").status, 0);
    sandbox.ok("brink fuzz -o out -E 1 --checks signed-overflow --largest 1M -- ./a @@");
    assert!(sandbox.findings()[0].to_string().contains("beyond --largest"), "it is kept, and not run");
    let starved =
        sandbox.run("sed 's/^count .*/count 999999999999/' tests/signed* >vast; brink replay vast -- ./a");
    assert_eq!(starved.status, 2, "{}", starved.err);
}

#[test]
fn no_edit_passes_that_only_moves_an_error_away_from_the_small_counts() {
    let source =
        "int main(void) { int count = 0; for (int c; (c = getchar_unlocked()) != EOF;) count += c == ',';
      EDIT; printf(\"%p\", malloc(count * 4096)); }";
    let sandbox = program("-O2 -DEDIT=", source, "a,b");
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 1000 --largest 1M -- ./a");
    assert_eq!(sandbox.found(), ["2 negative-size", "2 signed-overflow"]);
    for (edit, gone) in [
        ("count -= 300000", 0),
        ("if (count > 300000) count -= 300000", 0),
        ("if (count > 500000 && count < 3000000) return 1", 0),
        ("count /= 16", 0),
        ("if (count > 500000) return 1", 2),
    ] {
        let said =
            sandbox.run(&format!("brink-cc -w -O2 '-DEDIT={edit}' a.c -o a; brink check out -E 20")).out;
        assert_eq!(said.matches(": gone").count(), gone, "{edit}\n{said}");
    }
}

#[test]
fn a_program_that_resolves_links_gets_an_ordinary_file() {
    let source = ESCAPES.replace("fopen(argv[1]", "fopen(realpath(argv[1], 0) ?: \"/dev/null\"");
    let sandbox = program(USUAL, &source, "brink recipe 1\ncount 22000000\nrepeat \"%\"");
    assert_eq!(sandbox.replay("--checks signed-overflow seed -- ./a @@")[0].0, 6);
}

#[test]
fn a_prediction_is_no_finding_and_a_resume_goes_on_with_it() {
    let sandbox = program(USUAL, ESCAPES, "a%b\n");
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 1500 --checks signed-overflow --largest 1M -- ./a");
    let sites = sandbox.ok("brink sites out");
    assert!(sandbox.found().is_empty() && sites.contains("on 21.7 MB, which is beyond --largest"), "{sites}");
    sandbox.ok("brink fuzz -o out -s 1 -E 1 --checks signed-overflow -- ./a");
    assert!(sandbox.ok("brink report out").contains("predicted and not yet tried, from 21.7 MB on"));
    assert!(size(&grow(&sandbox, "-E 8000", "./a", "signed-overflow")) > 1 << 24);
}

#[test]
fn a_limit_in_the_program_or_on_the_input_ends_growth_quietly() {
    for (most, options) in [("900000", "--largest 90M"), ("99999999", "-G 5000"), ("99999999", "--largest 0")]
    {
        let sandbox = program(
            &format!("-O2 -DCOUNT=int -DMOST={most}"),
            &ESCAPES.replace("MOST)", "atoi(\"0\") + MOST)"),
            "%",
        );
        sandbox
            .ok(&format!("brink fuzz -i seed -o out -s 1 -E 8000 --checks signed-overflow {options} -- ./a"));
        assert_eq!(sandbox.found(), [""; 0]);
    }
}

#[test]
fn a_harness_whose_buffer_doubles_gets_its_input_as_a_mapping() {
    let source = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len) { int room = 1024;
      while (room / 64 < len) room *= 2;
      free(malloc(room / 1024 + (len ? data[len - 1] : 0))); return 0; }";
    let finding =
        grow(&program("-O2 -fsanitize=fuzzer", source, "word"), "-E 20000", "./a", "signed-overflow");
    assert!((1 << 24..18_000_000).contains(&size(&finding)), "{finding}");
}

#[test]
fn rows_that_must_match_grow_together_and_the_count_is_the_least() {
    let source = "static long cells(int wanted) { long count = 0;
        for (int c; (c = getchar()) != '\\n'; count++) if (c != wanted || getchar() != ';') return -1;
        return count; }
      int main(void) { long heads = cells('h'); uint16_t columns = 0;
        if (heads < 1 || cells('=') != heads) return 2;
        while (heads--) columns++;
        printf(\"%p\", calloc(columns, 1)); }";
    let sandbox = program("-O2", source, "h;h;h;\n=;=;=;\n");
    let finding = grow(&sandbox, "-E 3000", "./a", "unsigned-overflow");
    assert_eq!((size(&finding), text(&finding["verdict"])), (4 * 65536 + 2, "likely-harmful"));
    sandbox.ok(&format!(
        "sed 's/^count .*/count 200,000\\r/' {INPUT} >long; brink minimize long -o short -- ./a"
    ));
    assert_eq!(sandbox.ok("brink expand short | wc -c").trim(), size(&finding).to_string());
}

#[test]
fn a_count_field_stays_right_and_each_record_gets_its_largest_value() {
    let source = "int main(void) { uint32_t count; uint16_t value; int sum = 0; static uint16_t all[1 << 17];
      if (!fread(&count, 4, 1, stdin) || fread(all, 2, 1 << 17, stdin) != count) return 2;
      for (uint32_t at = 0; at < count; at++) sum += all[at];
      printf(\"%d\", sum); }";
    let finding =
        grow(&program("-O2", source, b"\x02\0\0\0\x07\0\x09\0"), "-E 3000", "./a", "signed-overflow");
    assert!(text(&finding["recipe"]).contains("as u32le") && size(&finding) < 140_000, "{finding}");
}

#[test]
fn a_small_input_that_needs_more_memory_or_time_gets_a_large_run() {
    let memory =
        "int main(void) { char *block = getchar() == 'a' ? malloc(40 << 20) : 0; volatile int pages = 10240;
      if (!block) return 2;
      printf(\"%p %d\", block, pages * 400000); }";
    let time = "int main(void) { int sum = 0, step = getchar() == 'a' ? 9 : 0;
      for (volatile long turn = 0; turn < step * 30000000L; turn += 1) sum += step;
      printf(\"%d\", sum); }";
    for (source, limit) in [(memory, "-m 20"), (time, "-t 30")] {
        let sandbox = program("-O2", source, "a");
        let finding = grow(&sandbox, &format!("{limit} -E 20000"), "./a", "signed-overflow");
        assert!(
            size(&finding) < 9
                && sandbox.ok("brink report out").contains("more time or memory than -t and -m give")
        );
        assert!(
            sandbox.replay(&format!("out/{} -- ./a", text(&finding["input"])))[0]
                .1
                .starts_with("signed-overflow")
        );
    }
}

#[test]
fn a_sum_of_many_records_loses_its_digits() {
    let source = "int main(void) { float sum = 0, price; while (fread(&price, 4, 1, stdin)) if (price > 1 && price < 2) sum += price;
      printf(\"%f\", sum); }";
    let finding = grow(
        &program("-O2", source, [1.1f32.to_le_bytes(); 2].concat()),
        "-E 2000",
        "./a",
        "float-inaccurate",
    );
    assert!(size(&finding) > 100_000, "{finding}");
}

#[test]
fn a_wrong_recipe_or_size_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("bad", "brink recipe 1\nrepeat x\n");
    for (command, cause) in
        [("expand bad", "line 2 is wrong"), ("fuzz -o out --largest 4X -- ./a", "such as 0, 500M or 4G")]
    {
        let outcome = sandbox.run(&format!("brink {command}"));
        assert!(outcome.status == 2 && outcome.err.contains(cause), "{}", outcome.err);
    }
}

#[test]
fn a_length_that_is_narrowed_is_grown_only_if_it_sizes_memory() {
    let source = "int main(void) { size_t len = 0; while (getchar_unlocked() != EOF) len++;
      printf(\"%d\", (short)len);
      printf(\"%p\", malloc((unsigned short)len)); }";
    let sandbox = program("-O2", source, "abc");
    sandbox.ok("brink fuzz -i seed -o out -s 1 -E 1000 --largest 1M -- ./a");
    assert_eq!(sandbox.found(), ["3 truncation"]);
    assert_eq!(size(&sandbox.findings()[0]), 65_536);
}
