//! Labels reach the right predicates, and no others.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::sandbox::{Sandbox, marks};

const INPUT: &str = "0123456789abcdefghij\nklmnopqrstuvwxyz,ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// `SEE(x)` is a branch on `x`.
const PRELUDE: &str = "volatile int sink;\n#define SEE(x) if ((x) == 12345) sink = 1\n#line 1\n";

/// What feeds the branches of each line, as in `4-7,9` or `length`.
pub(crate) fn feeds(sandbox: &Sandbox, options: &str, program: &str) -> BTreeMap<usize, String> {
    let listing = sandbox
        .write("input", INPUT)
        .json(&format!("brink taint input --format json {options} -- {program}"));
    let branches =
        listing["predicates"].as_array().unwrap().iter().filter(|predicate| predicate["role"] == "branch");
    let describe = |predicate: &Value| {
        assert_eq!(predicate["exact"], true);
        let range = |ends: &Value| {
            if ends[0] == ends[1] { ends[0].to_string() } else { format!("{}-{}", ends[0], ends[1]) }
        };
        let mut parts: Vec<_> = predicate["ranges"].as_array().unwrap().iter().map(range).collect();
        parts.extend((predicate["length"] == true).then(|| "length".to_owned()));
        (predicate["line"].as_u64().unwrap() as usize, parts.join(","))
    };
    branches.map(describe).collect()
}

/// Asserts that exactly the lines with `// from:` have a tainted branch, fed as the comment says.
fn assert_feeds(flags: &str, options: &str, program: &str, source: &str) {
    let sandbox = Sandbox::with_program(flags, &format!("{PRELUDE}{source}"));
    let expected =
        marks(source, "from").into_iter().map(|(line, offsets)| (line, offsets.to_owned())).collect();
    assert_eq!(feeds(&sandbox, options, program), expected);
}

#[test]
fn descriptors_keep_their_offsets_across_seeks_dup_and_threads() {
    let source = "#include <pthread.h>
        #include <sys/mman.h>
        #include <sys/stat.h>
        static void *in_thread(void *fd) {
          short half; read(*(int *)fd, &half, 2);
          SEE(half); // from: 14-15
          return 0;
        }
        int main(int argc, char **argv) {
          int fd = open(argv[1], O_RDONLY), word; struct stat status; char rest[99];
          read(fd, &word, 4); SEE(word); // from: 0-3
          pread(fd, &word, 4, 30); SEE(word); // from: 30-33
          int copy = dup(fd); lseek(copy, 10, SEEK_SET);
          read(fd, &word, 4); SEE(word); // from: 10-13
          pthread_t thread; pthread_create(&thread, 0, in_thread, &copy); pthread_join(thread, 0);
          read(open(\"/dev/zero\", O_RDONLY), &word, 4); SEE(word);
          char *map = mmap(0, 64, PROT_READ, MAP_PRIVATE, fd, 0);
          SEE(map[5] + map[60]); // from: 5,60
          fstat(fd, &status); SEE(status.st_size); // from: length
          SEE(status.st_nlink);
          SEE(read(fd, rest, 99)); // from: length
        }";
    for flags in ["-O0 -pthread", "-O2 -pthread -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64"] {
        assert_feeds(flags, "", "./a @@", source);
    }
}

#[test]
fn streams_keep_their_offsets() {
    let source = "int main(void) {
          char text[40], *line = 0; size_t room = 0; short half;
          SEE(getchar()); // from: 0
          SEE(getc_unlocked(stdin)); // from: 1
          ungetc('1', stdin);
          SEE(fgetc(stdin)); // from: 1
          fread(&half, 2, 1, stdin); SEE(half); // from: 2-3
          SEE(getc(stdin)); // from: 4
          fgets(text, 40, stdin); SEE(text[3]); // from: 8
          SEE(text[16]);
          getdelim(&line, &room, ',', stdin); SEE(line[1]); // from: 22
          fseek(stdin, 50, SEEK_SET);
          SEE(getc(stdin)); // from: 50
          getline(&line, &room, stdin); SEE(line[0]); // from: 51
          SEE(getc(stdin)); // from: length
        }";
    for flags in ["-O0", "-O2 -D_FORTIFY_SOURCE=2"] {
        assert_feeds(flags, "", "./a", source);
    }
}

#[test]
fn zlib_passes_an_uncompressed_input_through_with_its_offsets() {
    let source = "#include <zlib.h>
        int main(int argc, char **argv) {
          gzFile file = gzopen(argv[1], \"rb\"); char text[99], other[4] = {0}; short halves[2];
          SEE((gzgetc)(file)); // from: 0
          SEE(gzgetc(file)); // from: 1
          gzread(file, halves, 2); SEE(halves[0]); // from: 2-3
          gzgets(file, text, 40); SEE(text[3]); // from: 7
          SEE(text[17]);
          gzseek(file, 50, SEEK_SET);
          gzfread(halves, 2, 2, file); SEE(halves[1]); // from: 52-53
          SEE(gzread(file, text, 99)); // from: length
          SEE(gzeof(file)); // from: length
          gzclose(file);
          gzread(gzopen(\"/dev/zero\", \"rb\"), other, 4); SEE(other[0]);
          int fd = open(argv[1], O_RDONLY); lseek(fd, 30, SEEK_SET);
          gzread(gzdopen(fd, \"rb\"), halves, 2); SEE(halves[0]); // from: 30-31
        }";
    for flags in ["-O0 -l:libz.a", "-O2 -D_FILE_OFFSET_BITS=64 -Wl,--as-needed -lz"] {
        assert_feeds(flags, "", "./a @@", source);
    }
}

#[test]
fn labels_pass_through_libraries_and_tables_and_never_go_stale() {
    let source = "#include <arpa/inet.h>
        static const int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
        int counts[256];
        __attribute__((noinline)) int identity(int x) { return x; }
        int main(void) {
          char in[65] = {0}, copy[80]; read(0, in, 64);
          SEE(toupper(in[10]) + isdigit(in[12])); // from: 10,12
          SEE(squares[in[3] & 7]); // from: 3
          SEE(counts[(unsigned char)in[3]]);
          SEE(ntohs(*(short *)(in + 6))); // from: 6-7
          SEE((int)cbrt(in[20])); // from: 20
          sink = identity(in[1]); SEE(getpid());
          strcpy(copy, in + 40); SEE(copy[2]); // from: 42
          SEE(strdup(in)[33]); // from: 33
          snprintf(copy, 80, \"%d\", 123456); SEE(copy[2]);
          SEE(atoi(in + 7)); // from: 7-9
          if (!memcmp(in + 21, \"klmX\", 4)) sink = 2; // from: 21-24
          if (in + in[2] > in + 60) sink = 3; // from: 2
        }";
    assert_feeds("-O2 -lm", "", "./a", source);
    assert_feeds("-O2 -lm", "--exhaustive", "./a", source);
}

#[test]
fn a_programs_own_function_is_not_replaced_by_a_model() {
    let sandbox = Sandbox::new();
    sandbox.write("own.c", "int getchar(void); int getline(char *to, int n) { for (int i = 0; i < n; i++) to[i] = getchar(); return n; }");
    sandbox.write(
        "a.c",
        "int getline(char *, int);\nint main(void) { char b[4]; getline(b, 4);\nreturn b[2] == 7; }",
    );
    sandbox.ok("brink-cc -std=c99 -O2 a.c own.c -o a");
    assert_eq!(feeds(&sandbox, "", "./a"), [(3, "2".to_owned())].into());
}

#[test]
fn a_twin_that_crashes_or_hangs_keeps_its_records() {
    for ending in ["abort()", "pause()"] {
        let source = format!("int main(void) {{\n getchar(); SEE(getchar()); // from: 1\n {ending}; }}");
        assert_feeds("-O2", "-t 50", "./a", &source);
    }
}

#[test]
fn formatted_and_bounded_copies_keep_their_labels() {
    let source = r#"int main(void) { char from[8] = "", to[32];
          fread(from, 1, 6, stdin);
          snprintf(to, sizeof to, "%d %g [%.2s] %s", 77, 0.5, from + 4, from);
          SEE(to[7]);
          SEE(to[9]); // from: 5
          SEE(to[13]); // from: 1
          stpncpy(to, from + 2, 3);
          SEE(to[1]); // from: 3
          memccpy(to, from, '2', 8);
          SEE(to[2]); // from: 2
        }"#;
    assert_feeds("", "", "./a", source);
}

#[test]
fn executions_are_counted_apart_in_many_thousands_of_contexts() {
    let level = |n: u32| format!("static void f{n}(int byte) {{ f{0}(byte); f{0}(byte); }}", n - 1);
    let source = format!(
        "volatile int kept; static void f0(int byte) {{ if (byte == 7) kept = 1; }} {}
         int main(void) {{ int byte = getchar(); for (int turn = 0; turn < 2; turn++) f13(byte); }}",
        String::from_iter((1..14).map(level))
    );
    let sandbox = Sandbox::with_program("", &source);
    let output = sandbox.write("seed", "a").ok("brink taint seed --format json -- ./a");
    assert_eq!([0, 1].map(|turn| output.matches(&format!("\"occurrence\": {turn}")).count()), [1 << 13; 2]);
}
