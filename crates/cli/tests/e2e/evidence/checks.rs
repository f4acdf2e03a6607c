//! What a wrong value does to checks, where it is still followed, and the correct code that has no finding.

use super::switching;
use crate::sandbox::Sandbox;
use crate::verdicts::assert_verdicts;

#[test]
fn a_check_is_bypassed_only_if_the_run_does_what_it_was_there_to_stop() {
    let declarations = "struct { size_t left; } s; static void *make(unsigned n) { return malloc(n); }";
    let cases = "size_t n = (a & 7) - 2ul, left = b & 63; if (n > left) n = left; block = malloc(n); // is: unknown: clamp
        size_t n = (a & 7) - 2ul, left = b & 63; block = malloc(n < left ? n : left); // is: unknown: clamp
        s.left = (a & 7) - 2ul; size_t most = b & 63; if (s.left > most) s.left = most; block = malloc(s.left); // is: unknown: clamp
        size_t n = b & 63; s.left = a & 7; if (n > (size_t)(s.left - 2)) n = s.left - 2; if (n < 64) block = malloc(b & 63); // is: unknown
        block = malloc((a << 24 | (a << 8 & 0xff0000) | (a >> 8 & 0xff00) | a >> 24) / 4); // is: unknown: reduced
        unsigned n = a & 0xfffff, all = n * 65536; if (all < n) block = make(n); // is: unknown: wrong way
        unsigned end = (a | 0xffffff00) + 200; if (end < 250 && end > 1 && (b & 255) == 250) kept = table[b & 255]; // is: unknown: wrong way
        unsigned end = a + 16; if (end <= 100) block = make(a); // is: likely-harmful: then becomes the size of malloc";
    assert_verdicts("-O2", "-E 5000 --checks integer", &switching(declarations, cases));
}

#[test]
fn harm_is_seen_through_atomics_and_sorting_and_on_every_run() {
    let source = "_Atomic unsigned shared; unsigned word; void *volatile block; volatile unsigned big = 4000000000u, now = -296;
        static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
        struct counted { uint8_t users; } *volatile object; struct { unsigned users : 4; } few;
        static void hold(struct counted *it) { it->users++; } // is: likely-harmful: then calls free
        static void drop(struct counted *it) { if (it->users && --it->users == 0) free(it); }
        int main(void) {
          shared = big * 2; block = malloc(shared); // is: likely-harmful: size of malloc
          __sync_fetch_and_add(&word, big * 3); block = malloc(__sync_lock_test_and_set(&word, 0)); // is: likely-harmful: size of malloc
          __sync_val_compare_and_swap(&word, 0, big * 4); block = malloc(word); // is: likely-harmful: size of malloc
          unsigned (*rows)[2] = calloc(9, 8); for (int i = 0; i < 9; i++) rows[i][0] = 9 - i;
          rows[8][1] = big * 5; qsort(rows, 9, 8, order); block = malloc(rows[0][1]); // is: likely-harmful: size of malloc
          unsigned deadline = now + 5000; if (now >= deadline) puts(\"late\"); // is: unknown: wrong way
          static unsigned tick; tick = now; tick += 400 + (big & 1); if (tick < 1000) puts(\"early\"); // is: unknown: wrong way
          object = calloc(1, 1); for (int i = 0; i < 257; i++) hold(object); drop(object);
          for (int i = 0; i < 17; i++) few.users++; if (few.users == 1) free(rows); // is: likely-harmful: then calls free
          for (int c; (c = getchar()) > 0;) if (c > 200) putchar(c); else if (c > 100) puts(\"\"); else if (c & 1) putchar(0);
        }";
    assert_verdicts("-O1", "-E 400 -m 0 --checks integer", source);
}

#[test]
fn correct_code_has_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.write("b.c", "volatile long sent; void send(void *to, int tag, long value) { sent = value; }").write(
        "a.c",
        "void send(void *to, int tag, long value); void *calloc(unsigned long, unsigned long);
        volatile long minus = -5, kept; volatile unsigned char bytes[2] = {255, 240}; volatile int zero;
        static void write64(char *base, unsigned long offset, long value) { base[offset] = value & 1; }
        static void read(int port, void *to, long bias) { kept = bias; }
        static int next(void) { return bytes[0]; }
        int main(void) {
          char record[16]; write64(record, 8, minus); read(0, record, minus); send(record, 1, minus);
          int *node = calloc(9, sizeof(int)); struct pair { int key, child; } *pairs = (struct pair *)(node + 1);
          kept = pairs[zero - 1].child + pairs[-1].child + pairs[zero + 3].child;
          short joined = bytes[0] * 256 + bytes[1];
          kept = joined + (short)((bytes[0] << 8) + bytes[1]) + (short)(next() * 256 + next());
          kept = pairs[zero - 1].key;
          kept = pairs[zero + 4].key;
          kept = (short)(bytes[0] * 256 + bytes[1] * 2);
        }",
    );
    sandbox.write("empty", "").ok("brink-cc -w -O1 a.c b.c -o a");
    let lines = Vec::from_iter(sandbox.replay("empty -- ./a").into_iter().map(|(line, _)| line));
    assert_eq!(lines, [12, 13, 14]);
}

#[test]
fn a_use_inside_the_standard_library_is_shown_at_the_users_call() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.cpp",
        "#include <algorithm>\n#include <vector>\n#line 1\nvolatile unsigned big = 0xfffffff0, kept; int main() {
           unsigned count = big + 32, left = big - 1;
           std::vector<char> room(count);
           unsigned other = big + 64;
           kept = std::min(other, left);
         }",
    );
    let report =
        sandbox.ok("brink-c++ -O2 a.cpp -o a; brink fuzz -o out -E 1 -- ./a; brink report out --all");
    assert!(
        report.contains("size of new at a.cpp:3") && report.contains("other value at a.cpp:5"),
        "{report}"
    );
    assert!(!report.contains("/usr/"), "{report}");
}

#[test]
fn a_value_that_is_exact_again_when_it_is_used_does_no_harm() {
    let source = "volatile long long ret = 922337203685477584; volatile unsigned long low; volatile int top = 2147483647, kept;
        volatile unsigned few = 3; volatile int back = -3; int main(void) {
          long long tens = ret * 10; // is: unknown: undefined
          if (9223372036854775807 - tens < 8) puts(\"range\"); // is: unknown: undefined
          int sum = top + 9; // is: unknown: undefined
          sum += 4;
          printf(\"%d\", sum - 20); // is: unknown: undefined
          kept = 1 / ((double)(long)(low - 2147483647L - 1) + 2147483649.0); // is: likely-benign: exact value
          kept = 70 / ((int)(few - 8) / 2); // is: likely-benign: exact value
          kept = 7 / (double)(few - 8); // is: likely-harmful: divisor
          unsigned length = few + 2u + back; // is: unknown: reduced
          void *volatile block = malloc(length - 8); // is: likely-harmful: size of malloc
          if (top * 3 > 0) puts(\"positive\"); // is: likely-harmful: decides a check
        }";
    assert_verdicts("-O1", "-E 1 --checks integer", source);
}
