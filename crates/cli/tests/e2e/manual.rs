//! The manual's commands. Each `sh` block is run. A `bash` block needs root, a download or hours, and is not.

use crate::sandbox::{Sandbox, repository};

/// The blocks of a page that are in `language`.
pub(crate) fn blocks(page: &str, language: &str) -> String {
    let page = std::fs::read_to_string(repository().join(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

/// A user's folder, with what the pages take for granted: `program` is the example, and `out` has yet to be made.
pub(crate) fn users_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "cp -r '{0}/examples' .; cp -r examples/wavinfo/{{seeds,wavinfo.c}} .; brink-cc -O2 wavinfo.c -o program
        mkdir juliet; cp -r '{0}/crates/cli/tests/juliet' juliet/C",
        repository().display()
    ));
    sandbox
}

/// The commands of a page with each of `changes` made. They shorten budgets, and must all apply.
pub(crate) fn script(page: &str, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(blocks(page, "sh"), |script, (old, new)| {
        assert!(script.contains(old), "{page} has no `{old}`");
        script.replace(old, new)
    })
}

/// Runs the commands of a page after `preparation`, and checks that they print all of `expected`.
fn follow(page: &str, preparation: &str, changes: &[(&str, &str)], expected: &[&str]) {
    let output = users_folder().ok(&format!("{preparation}\n{}", script(page, changes)));
    for said in expected {
        assert!(output.contains(said), "{said} is missing from:\n{output}");
    }
}

#[test]
fn large_inputs() {
    let expected = [r#"input: "," × 65,536 (65.5 kB)"#, "the size of calloc at cells.c:6", "65536"];
    follow("docs/large-inputs.md", "", &[("--time 3", "-s 1 -E 500")], &expected);
}

/// Gives the example a `configure`, and a `make check`.
const CONFIGURE: &str = r#"rm program; echo 'check:; for seed in seeds/*; do ./program $$seed; done' >tests.mk
    printf '#!/bin/sh\n(echo "program:; $CC wavinfo.c -o program"; cat tests.mk) >Makefile' >configure; chmod +x configure"#;
const CAMPAIGN: &str = "brink fuzz -i seeds -o out -s 1 -E 3000 -- ./program @@";

#[test]
fn no_page_with_commands_goes_untested() {
    let tests = include_str!("manual.rs").to_owned() + include_str!("slurm.rs");
    for page in std::fs::read_dir(repository().join("docs")).unwrap() {
        let page = format!("docs/{}", page.unwrap().file_name().display());
        assert!(!page.ends_with(".md") || blocks(&page, "sh").is_empty() || tests.contains(&page), "{page}");
    }
}

#[test]
fn readme() {
    let library = r#"echo 'void gsl_set_error_handler_off(void) {} int gsl_sf_x_e(double x, double *y) { *y = 1 / (x - 3); return 0; }' >gsl.c
        brink-cc -c gsl.c; ar rc libgsl.a gsl.o; ar rc libgslcblas.a; export LIBRARY_PATH=$PWD"#;
    let changes = [
        ("--time 10m", "-s 1 -E 3000"),
        ("function -o out", "function -s 1 -E 3000 -o gsl"),
        ("-lm\n", "-lm\nbrink report gsl\n"),
    ];
    follow(
        "README.md",
        &format!("{CONFIGURE}; {library}"),
        &changes,
        &["runtime error: divide-by-zero", "call: gsl_sf_x_e(3"],
    );
}

#[test]
fn getting_started() {
    let expected =
        ["signed-overflow (undefined)", "signed-overflow-stb_image.h-7487: ", "not fixed", ": gone\n"];
    follow(
        "docs/getting-started.md",
        "export TMPDIR=$PWD",
        &[("--time 10s", "-s 1 -E 5000 --largest 1M")],
        &expected,
    );
}

#[test]
fn whole_projects() {
    let expected = ["runtime error: divide-by-zero", "command: ./program ", "UNREACHED  REACHED"];
    follow("docs/projects.md", CONFIGURE, &[("--time 10m", "-s 1 -E 3000")], &expected);
}

#[test]
fn options() {
    let expected = ["runtime error: divide-by-zero", "command: ./program @@\n"];
    follow("docs/options.md", "", &[("--time 10m", "-s 1 -E 3000")], &expected);
}

#[test]
fn installing() {
    let preparation = "export HOME=$PWD; trap 'find .local -type f' EXIT";
    follow("docs/installing.md", preparation, &[], &["completions/brink", "man1/brink-fuzz.1"]);
}

#[test]
fn numerical_libraries() {
    let expected = [
        "growth.c:16:28: runtime error: float-divide-by-zero",
        "call: growth_annuity(",
        "FE_DIVBYZERO raised",
    ];
    follow("docs/numerical-libraries.md", "", &[("--time 10s", "-s 1 -E 20000")], &expected);
}

#[test]
fn comparing_solvers() {
    let expected = ["5 trials of 1500 runs each", "auto : angora", "gd : random", "Solved at a cost of"];
    follow("docs/comparing.md", "", &[], &expected);
}

#[test]
fn comparing_fuzzers() {
    let expected = ["wavinfo.c:30: undefined behaviour on out/default/", "wavinfo.c:43: crash on "];
    follow("docs/comparing-fuzzers.md", "", &[("clang-19", "clang-$LLVM")], &expected);
}

#[test]
fn writing_solvers() {
    // The system's Python is the one for which `scripts/test` installs cmaes.
    let preparation = "mkdir bin; ln -s /usr/bin/python3 bin; PATH=$PWD/bin:$PATH";
    follow("docs/writing-solvers.md", preparation, &[], &["Solved at a cost of"]);
}

#[test]
fn long_campaigns() {
    let preparation = format!(
        "export {}; AFL_QUIET=1 afl-clang-fast -w wavinfo.c -o program-afl",
        crate::neighbours::AFL_SETTINGS
    );
    let changes = [
        ("-j 32", "-j 2 -E 300"),
        ("-M afl", "-M afl -E 100"),
        ("-j 8", "-E 300"),
        ("afl-whatsup", "afl-whatsup -d"),
    ];
    follow(
        "docs/campaigns.md",
        &preparation,
        &changes,
        &[">>> ./program-afl", ">>> program", "Summary stats"],
    );
}

#[test]
fn checking_findings() {
    let preparation = format!(
        "{CAMPAIGN}; cp -r seeds ordinary; cc -w wavinfo.c -o other; trap 'ls small corpus *.svg' EXIT"
    );
    let changes = [("9f2c41d07a6be315", "$(ls out/default/findings | sed -n 1p)"), ("images", "numbers")];
    follow(
        "docs/checking-findings.md",
        &preparation,
        &changes,
        &["tests/divide-by-zero-wavinfo.c-43", "some are left", "distances.svg\nsmall\n", "corpus:\n"],
    );
}

#[test]
fn reports() {
    let suppressions = blocks("docs/reports.md", "text");
    let suppressions = &suppressions[suppressions.find("unsigned-overflow:hash").unwrap()..];
    let preparation = format!(
        "{CAMPAIGN}; cp -r out last-out; cat >brink.supp <<'END'\n{suppressions}END\ntrap 'cat brink.sarif' EXIT"
    );
    follow("docs/reports.md", &preparation, &[], &[r#""baselineState": "unchanged""#]);
}

#[test]
fn juliet() {
    let preparation = "cd juliet/C/testcases/CWE190*/s01; for name in *_12.c; do mv $name ${name/scanned/fscanf}; done
        cp *_square_01.c CWE191_Integer_Underflow__square_01.c; rm *_elsewhere_01.c; cd \"$SANDBOX\"; rm -r juliet/C/testcases/CWE{197,680}*";
    follow(
        "docs/juliet.md",
        preparation,
        &[("juliet/C", "juliet/C --bad-runs 300")],
        &["\n190 ", "\n191 ", "\n369 "],
    );
}
