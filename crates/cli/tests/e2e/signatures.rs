//! The signatures that `brink function` takes. Each error needs an exact value, and so taint through the parameter.

use crate::sandbox::{HEADERS, Sandbox, marks, text};

/// Asserts that the divisions by zero, the crashes and the overruns are just those that `source` marks with `// finds:`,
/// and that each reproducer works.
fn assert_finds(file: &str, source: &str, options: &str) -> Sandbox {
    let (sandbox, [compiler, plain]) =
        (Sandbox::new(), if file.ends_with(".c") { ["brink-cc", "cc"] } else { ["brink-c++ -g", "c++"] });
    sandbox
        .write(file, format!("{HEADERS}{source}"))
        .ok(&format!("{compiler} -O2 -w -c {file} -o lib.o; {plain} -w -c {file} -o plain.o"));
    sandbox.ok(&format!(
        "brink function -o out -s 1 -E 4000 --checks float-divide-by-zero,bounds {options} -- lib.o -lm"
    ));
    let mut expected =
        Vec::from_iter(marks(source, "finds").into_iter().map(|(line, kind)| format!("{line} {kind}")));
    let mut found = sandbox.found();
    [&mut expected, &mut found].into_iter().for_each(|lines| lines.sort());
    assert_eq!(found, expected);
    for finding in sandbox.findings() {
        let run = sandbox.run(&format!(
            "cc -Wall -Werror out/{} plain.o -lm; ./a.out || exit",
            text(&finding["reproducer"])
        ));
        let is_as_found = finding["returned"]
            .as_str()
            .map_or(run.status == 139, |returned| run.status == 1 && run.out.contains(returned));
        assert!(is_as_found, "{finding}\n{}{}", run.out, run.err);
    }
    sandbox
}

#[test]
fn structures_and_complex_numbers_are_searched_and_returned() {
    let source = "typedef struct { float x, y; } point; typedef struct { point corner[2]; char tag; double depth; } box;
        double lib_small(int n, point p) { return 1 / (p.y - 17.125f); } // finds: float-divide-by-zero
        box lib_large(box b) { b.depth = 1 / (b.corner[1].x * 3.0 - 1234.5); return b; } // finds: float-divide-by-zero
        double lib_pointed(const box *b) { return 1 / (b->depth * 5 - 0.9375); } // finds: float-divide-by-zero
        double _Complex lib_complex(double _Complex z) { return 1 / (__imag__ z * 3 + 124.5); } // finds: float-divide-by-zero";
    let report = assert_finds("lib.c", source, "--match 'lib_*'").ok("brink report out");
    assert!(report.contains("b.corner[1].x = 411.5") && report.contains("depth = inf}"), "{report}");
}

#[test]
fn no_call_reads_past_an_array_that_the_harness_has_made() {
    let source = "double lib_mean(const double *v, size_t stride, size_t n) {
          double sum = 0;
          for (size_t i = 0; i < n; i++) sum += v[i * stride];
          return n == 3 ? 1 / (sum - 77.25) : 0; // finds: float-divide-by-zero
        }
        double lib_pick(const double *table, const int *index) { return table[index[0]]; }
        double lib_far(double *row, int n) { return row[n * n * n * n * n]; }
        double lib_none(double *row, int n) { return n == 5 ? *(volatile double *)8 : row[n]; } // finds: crash";
    assert_finds("lib.c", source, "--match 'lib_*'");
}

#[test]
fn a_stated_length_holds_for_an_array_that_goes_to_another_file() {
    let source = "double lib_last(double *row) { double copy[40]; void *(*volatile move)(void *, const void *, size_t) = memcpy;
          move(copy, row, sizeof copy); return 1 / (copy[39] - 2.5); } // finds: float-divide-by-zero";
    assert_finds("lib.c", source, "--match lib_last --length row=40");
}

#[test]
fn strings_and_buffers_are_searched_and_a_result_may_be_a_pointer() {
    let source = "double lib_word(const char *text) { return text[0] == 'k' && strlen(text) > 11 ? 1.0 / (text[11] - '=') : 0; } // finds: float-divide-by-zero
        double lib_tail(const unsigned char *data, size_t len) { return len == 20 ? 1.0 / (data[len - 1] - 200) : 0; } // finds: float-divide-by-zero
        double *lib_name(int n) { static double last; last = 1 / (n * 0.5 - 99); return &last; } // finds: float-divide-by-zero";
    let report = assert_finds("lib.c", source, "--match 'lib_*'").ok("brink report out");
    for shown in [r#"lib_word("kaaaaaaaaaa=")"#, r#"a\310", 20)"#, "lib_name(198)\n  returned: a pointer"] {
        assert!(report.contains(shown), "{shown}\n{report}");
    }
}

#[test]
fn no_value_is_made_up_that_the_library_or_the_system_constructs() {
    let source = "typedef int *stream; struct ring { int len, items[4]; }; typedef struct { int size; } pool; struct pair { int a, b; };
        stream lib_open(int n) { return (stream)stdin; }
        int lib_peek(stream s) { return 1.0 / *s; }
        int lib_close(int *file) { return fclose((FILE *)file); }
        void lib_drop(double *row) { free(row); }
        struct ring *lib_ring(void) { return calloc(1, sizeof(struct ring)); }
        int lib_last(const struct ring *ring) { return ring->items[ring->len]; }
        int lib_pool(pool **made) { *made = malloc(sizeof(pool)); return (*made)->size = 1; }
        double lib_share(pool *pool) { return 1.0 / pool->size; }
        struct pair *lib_swap(struct pair *pair) { pair->b = 1.0 / (pair->a - 55) > 0; return pair; } // finds: float-divide-by-zero";
    let said = assert_finds("lib.c", source, "--match 'lib_*'")
        .run("brink function -o out -E 1 --match 'lib_*' -- lib.o")
        .err;
    for reason in [
        "lib_last: skipped, because `ring` is a handle, which lib_ring makes",
        "only the system can make",
        "`brink project`",
    ] {
        assert!(said.contains(reason), "{reason}\n{said}");
    }
}

#[test]
fn a_callback_is_a_polynomial_whose_coefficients_are_searched() {
    let source = "typedef struct { double (*function)(double, void *); void *parameters; } closure;
        double lib_step(const closure *f) { return 1 / (f->function(2, f->parameters) - 51.5); } // finds: float-divide-by-zero";
    assert_finds("lib.c", source, "--match lib_step");
}

#[test]
fn cxx_functions_are_matched_and_shown_by_their_readable_names() {
    let source = "namespace geo { struct Span { double from, to;
          double scale() const; };
        double Span::scale() const { return 1 / (to * 3 - 7.5); } // finds: float-divide-by-zero
        double ratio(const Span &span) { return 1 / (span.from * 3 - 4.5); } // finds: float-divide-by-zero
        double ratio(int n) { return 1 / (n * 0.5 - 4711); } // finds: float-divide-by-zero
        }";
    let report = assert_finds("lib.cpp", source, "--match 'geo::*'").ok("brink report out");
    assert!(report.contains("call: geo::ratio(9422)"), "{report}");
}
