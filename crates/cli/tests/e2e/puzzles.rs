//! Each file in `puzzles/` hides errors that one capability should find, with a fixed seed and a budget in runs.
//!
//! `// finds: KIND` marks an error, and there must be no others. `// seed:` and `// flags:` are optional.

use crate::sandbox::{HEADERS, Sandbox, marks, repository, text};

fn solve(name: &str, runs: u32, options: &str) {
    let source = std::fs::read_to_string(repository().join("crates/cli/tests/puzzles").join(name)).unwrap();
    let setting = |mark| marks(&source, mark).first().map(|(_, value)| *value);
    let compiler = if name.ends_with(".cpp") { "brink-c++" } else { "brink-cc" };
    let harness = if source.contains("LLVMFuzzerTestOneInput") { "-fsanitize=fuzzer" } else { "" };
    let program = if source.contains("argv[1]") { "./a @@" } else { "./a" };
    let sandbox = Sandbox::new();
    sandbox.write(name, format!("{HEADERS}{source}"));
    sandbox.ok(&format!("{compiler} -O2 {harness} {} {name} -lm -o a", setting("flags").unwrap_or("")));
    let seeds = setting("seed").map_or("", |seed| {
        sandbox.ok(&format!("printf '{seed}' > seed"));
        "-i seed"
    });
    sandbox.ok(&format!("brink fuzz {seeds} -o out -s 1 -E {runs} {options} -- {program}"));

    let expected: Vec<_> =
        marks(&source, "finds").iter().map(|(line, kind)| format!("{line} {kind}")).collect();
    assert_eq!(sandbox.found(), expected);
    for finding in sandbox.findings() {
        let errors = sandbox.replay(&format!("out/{} -- {program}", text(&finding["input"])));
        assert!(
            errors
                .iter()
                .any(|(line, error)| finding["line"] == *line && error.starts_with(text(&finding["kind"])))
        );
    }
}

macro_rules! puzzles {
    ($($test:ident: $file:literal in $runs:literal $($options:literal)?;)*) => {$(
        #[test]
        fn $test() {
            solve($file, $runs, concat!("" $(, $options)?));
        }
    )*};
}

puzzles! {
    strings_and_switches: "keywords.c" in 1500;
    a_comparison_loop: "own_compare.c" in 3000;
    fields_within_bounds: "bounded_volume.c" in 2000;
    a_sum_of_many_fields: "many_terms.c" in 15000;
    a_sum_that_only_peaks_lead_to: "scrambled_samples.c" in 20000 "--without probing";
    shared_equalities: "equalities.c" in 2000;
    the_papers_schedule: "equalities.c" in 2000 "--schedule integrity";
    a_stored_checksum: "checksum.c" in 6000;
    a_growing_input: "trailer.c" in 1500;
    one_helper_in_many_contexts: "contexts.c" in 1500;
    every_integer_kind: "all_kinds.c" in 3000 "--checks integer,conversion";
    builtins_with_an_undefined_argument: "builtins.c" in 1000;
    indices_that_pass_their_objects: "indices.c" in 4000;
    pointers_that_wrap: "pointers.c" in 1000;
    bit_fields_casts_vectors_and_complex_numbers: "narrow_results.c" in 3000;
    arithmetic_in_the_standard_library: "library.cpp" in 4000;
    values_that_only_probing_follows: "lost_taint.c" in 8000;
    each_word_of_a_table: "keyword_table.c" in 6000;
    each_word_of_a_search_tree: "word_tree.cpp" in 3000 "--checks divide-by-zero";
    words_that_count_only_together: "words_together.c" in 20000 "--checks divide-by-zero";
    a_count_of_turns: "counted_turns.c" in 4000 "--without havoc";
    an_operand_whose_limit_is_in_the_input: "limit_in_input.c" in 1000 "--without havoc";
    two_streams_on_one_input: "two_streams.c" in 1000 "--without probing --checks divide-by-zero";
    operands_that_separate_records_set: "operands_apart.c" in 10000;
    other_spellings_of_a_number: "spellings.c" in 100 "--without havoc";
    a_harness_that_copies_its_input_to_a_file: "copied_input.c" in 1000 "--without probing --checks divide-by-zero";
    strings_and_streams_of_libcxx: "libcxx.cpp" in 3000 "--without probing --checks divide-by-zero";
    errors_behind_a_wrap: "behind_hash.c" in 1500;
    wide_integers: "wide.c" in 2000;
    numbers_as_text: "decimal.c" in 1000;
    numbers_that_scanf_reads: "scanned.c" in 2000;
    numbers_in_their_own_base: "converted.c" in 1500;
    hexadecimal_parsed_by_hand: "hex_by_hand.c" in 3000;
    cxx_streams_strings_and_containers: "streams.cpp" in 2000;
    a_client: "client.c" in 1000 "--input socket";
    a_server: "server.c" in 1500 "--input socket";
    values_of_rand: "rand.c" in 1500 "--rand";
    options_of_getopt: "options_getopt.c" in 6000 "--vary args";
    options_of_argp: "options_argp.c" in 4000 "--vary args";
    options_in_a_container: "options_by_hand.cpp" in 10000 "--vary args --checks divide-by-zero";
    a_variable: "variable.c" in 1500 "--vary env";
    the_clocks: "clocks.cpp" in 2000 "--vary clock --checks divide-by-zero";
    cxx_with_exceptions: "classes.cpp" in 3000;
    a_persistent_harness: "harness.c" in 20000;
    floats_in_either_order: "float_fields.c" in 12000;
    floats_taken_apart: "float_words.c" in 30000;
    an_exact_float_root: "float_root.c" in 20000 "--solver gd";
    a_root_that_is_exact_on_one_path: "float_series.c" in 30000;
}
