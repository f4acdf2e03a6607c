//! Integer guards fire exactly when arithmetic on big integers says so.

use std::fmt::Write;

use brink_solver::Random;
use num_bigint::BigInt;
use rand::{RngExt, SeedableRng};

use crate::sandbox::{HEADERS, Sandbox, marks};

#[derive(Clone, Copy, PartialEq)]
struct CType {
    name: &'static str,
    bits: u32,
    signed: bool,
}

const fn ctype(name: &'static str, bits: u32, signed: bool) -> CType {
    CType { name, bits, signed }
}

const INT: CType = ctype("int32_t", 32, true);
const TYPES: [CType; 10] = [
    ctype("int8_t", 8, true),
    ctype("uint8_t", 8, false),
    ctype("int16_t", 16, true),
    ctype("uint16_t", 16, false),
    INT,
    ctype("uint32_t", 32, false),
    ctype("int64_t", 64, true),
    ctype("uint64_t", 64, false),
    ctype("__int128", 128, true),
    ctype("unsigned __int128", 128, false),
];

impl CType {
    fn min(self) -> BigInt {
        if self.signed { -(BigInt::from(1) << (self.bits - 1)) } else { 0.into() }
    }

    fn max(self) -> BigInt {
        (BigInt::from(1) << (self.bits - u32::from(self.signed))) - 1
    }

    fn holds(self, value: &BigInt) -> bool {
        (self.min()..=self.max()).contains(value)
    }

    fn read(self, raw: u128) -> BigInt {
        let unused = 128 - self.bits;
        if self.signed {
            ((raw << unused) as i128 >> unused).into()
        } else {
            (raw << unused >> unused).into()
        }
    }

    /// A value near zero, a power of two, a limit or the square root of one, or any at all.
    fn draw(self, rng: &mut Random) -> u128 {
        let near = match rng.random_range(0..8) {
            0 | 1 => 0,
            2 | 3 => 1 << (self.bits - 1),
            4 => 1 << rng.random_range(0..self.bits),
            5 => u128::try_from(self.max().sqrt()).unwrap(),
            6 => self.bits.max(32).into(),
            _ => rng.random::<u128>() >> rng.random_range(0..128),
        };
        let value = near.wrapping_add_signed(rng.random_range(-1..=1));
        if rng.random_ratio(1, 5) { value.wrapping_neg() } else { value }
    }

    fn range_error(self, exact: BigInt) -> Option<&'static str> {
        let names = [["unsigned-underflow", "unsigned-overflow"], ["signed-underflow", "signed-overflow"]];
        (!self.holds(&exact)).then(|| names[usize::from(self.signed)][usize::from(exact > self.max())])
    }
}

/// One statement on the operands `a` and `b` of type `ty`, and the error that C's rules give it.
struct Case {
    ty: CType,
    statement: String,
    oracle: Box<dyn Fn(BigInt, BigInt) -> Option<&'static str>>,
}

impl Case {
    /// The error of the same operation in `int`, if C does it there and then narrows the result.
    fn promoted_error(&self, a: &BigInt, b: &BigInt) -> Option<&'static str> {
        match &*self.statement {
            _ if self.ty.bits >= 32 => None,
            "r = a * b" => INT.range_error(a * b),
            "r = a * a" => INT.range_error(a * a),
            "r = a << b" => {
                let amount = u32::try_from(b).ok().filter(|&amount| amount < 32)?;
                (*a < 0.into() || !INT.holds(&(a << amount))).then_some("shift-overflow")
            }
            _ => None,
        }
    }
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for ty in TYPES {
        let promoted = if ty.bits < 32 { INT } else { ty };
        let mut add = |statement: String, oracle| cases.push(Case { ty, statement, oracle });
        let bad_amount = move |b: &BigInt| !(BigInt::from(0)..promoted.bits.into()).contains(b);
        let division = move |a: BigInt, b: BigInt, is_quotient: bool| match () {
            () if b == 0.into() => Some("divide-by-zero"),
            () if !promoted.holds(&(&a / &b)) => Some("division-overflow"),
            () => (is_quotient && !ty.holds(&(a / b))).then_some("truncation"),
        };
        add("r = a + b".into(), Box::new(move |a, b| ty.range_error(a + b)));
        add("r = a - b".into(), Box::new(move |a, b| ty.range_error(a - b)));
        add("r = a * b".into(), Box::new(move |a, b| ty.range_error(a * b)));
        add("r = a * a".into(), Box::new(move |a, _| ty.range_error(&a * &a)));
        add("a -= b".into(), Box::new(move |a, b| ty.range_error(a - b)));
        add("a++".into(), Box::new(move |a, _| ty.range_error(a + 1)));
        add("a--".into(), Box::new(move |a, _| ty.range_error(a - 1)));
        add("r = -a".into(), Box::new(move |a, _| ty.range_error(-a)));
        add("if (a >= b) r = a - b".into(), Box::new(move |a, b| ty.range_error(&a - &b).filter(|_| a >= b)));
        add("if (a < b) r = a + 2".into(), Box::new(move |a, b| ty.range_error(&a + 2).filter(|_| a < b)));
        add("r = a / 2 + b / 2".into(), Box::new(move |a, b| ty.range_error(a / 2 + b / 2)));
        add("r = (a >> 1) * 3".into(), Box::new(move |a, _| ty.range_error((a >> 1) * 3)));
        add("TRAPS(r = a / b)".into(), Box::new(move |a, b| division(a, b, true)));
        add("TRAPS(r = a % b)".into(), Box::new(move |a, b| division(a, b, false)));
        add("sink = !(a >> b)".into(), Box::new(move |_, b| bad_amount(&b).then_some("shift-amount")));
        add(
            "r = a << b".into(),
            Box::new(move |a, b| match () {
                () if bad_amount(&b) => Some("shift-amount"),
                () => (a < 0.into() && ty == promoted || !ty.holds(&(a << u32::try_from(b).unwrap())))
                    .then_some("shift-overflow"),
            }),
        );
        if ty.bits == 32 {
            let (field, short) = (ctype("", 7, ty.signed), ctype("", 16, ty.signed));
            let cut = move |a: BigInt| field.read(u128::try_from(a & BigInt::from(127)).unwrap());
            let load = format!("struct {{ {} f : 7; }} s; memcpy(&s, &a, 4)", ty.name);
            add(format!("{load}; s.f++"), Box::new(move |a, _| field.range_error(cut(a) + 1)));
            add(format!("{load}; s.f = a"), Box::new(move |a, _| (!field.holds(&a)).then_some("truncation")));
            let cast = if ty.signed { "short" } else { "unsigned short" };
            add(
                format!("sink = ({cast})(a / 4 + b / 4)"),
                Box::new(move |a, b| short.range_error(a / 4 + b / 4)),
            );
            let vector = format!("typedef {} __attribute__((vector_size(8))) v; volatile v x", ty.name);
            add(
                format!("{vector} = (v){{a, a}} >> (v){{1, b}}"),
                Box::new(move |_, b| bad_amount(&b).then_some("shift-amount")),
            );
            add(format!("_Atomic {} x = a; x *= b", ty.name), Box::new(move |a, b| ty.range_error(a * b)));
        }
        for to in TYPES.into_iter().filter(|&to| to != ty) {
            let kind = if to.bits < ty.bits { "truncation" } else { "sign-conversion" };
            add(
                format!("volatile {} to = a", to.name),
                Box::new(move |a, _| (!to.holds(&a)).then_some(kind)),
            );
        }
    }
    cases
}

#[test]
fn guards_agree_with_big_integers_for_every_operation_width_and_sign() {
    let cases = cases();
    let mut source = String::new();
    for (index, Case { ty, statement, .. }) in cases.iter().enumerate() {
        let name = ty.name;
        let operands = format!(
            "{name} a, b; volatile {name} r; memcpy(&a, in, sizeof a); memcpy(&b, in + 16, sizeof b)"
        );
        writeln!(source, "static void case{index}(const char *in) {{ {operands}; {statement}; }}").unwrap();
    }
    let calls: String = (0..cases.len()).map(|index| format!("case{index}(in + {});", 32 * index)).collect();
    let prelude = "#include <setjmp.h>\n#include <signal.h>\nstatic sigjmp_buf back; static volatile int sink;\n\
        static void resume(int signal) { siglongjmp(back, 1); }\n\
        #define TRAPS(statement) if (!sigsetjmp(back, 1)) statement\n#line 1\n";
    let main = format!(
        "int main(void) {{ static char in[1 << 16]; read(0, in, sizeof in); signal(SIGFPE, resume); {calls} }}"
    );
    let sandbox = Sandbox::with_program("-O2 && brink-cc -w a.c -o a0", &format!("{prelude}{source}{main}"));

    let (mut rng, mut fired) = (Random::seed_from_u64(1), vec![0; cases.len()]);
    const ROUNDS: usize = 400;
    for round in 0..ROUNDS {
        let operands: Vec<_> = cases.iter().map(|case| [(); 2].map(|()| case.ty.draw(&mut rng))).collect();
        sandbox
            .write("input", operands.iter().flatten().flat_map(|raw| raw.to_le_bytes()).collect::<Vec<_>>());
        let errors = sandbox.replay(&format!("--checks all input -- ./{}", ["a", "a0"][round % 2]));
        for (index, (case, raw)) in cases.iter().zip(operands).enumerate() {
            let [a, b] = raw.map(|raw| case.ty.read(raw));
            let here = errors.iter().filter(|(line, _)| *line == index + 1);
            let kinds: Vec<_> = here.map(|(_, error)| error.split(':').next().unwrap()).collect();
            let expected = (case.oracle)(a.clone(), b.clone());
            assert_eq!(
                kinds,
                Vec::from_iter(expected.into_iter().chain(case.promoted_error(&a, &b))),
                "`{}` on {} with a = {a}, b = {b}",
                case.statement,
                case.ty.name
            );
            fired[index] += usize::from(!kinds.is_empty());
        }
    }
    // The draws must have put each plain operation on both sides of its limit.
    for (case, fired) in
        cases.iter().zip(fired).filter(|(case, _)| case.statement.len() <= "r = a << b".len())
    {
        assert!((1..ROUNDS).contains(&fired), "`{}` on {} fired {fired} times", case.statement, case.ty.name);
    }
}

/// Asserts that running `source` on no input gives the errors of its `// says:` comments, and no others.
fn assert_says(compiler: &str, source: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{HEADERS}{source}")).ok(&format!("{compiler} -w a.c -o a"));
    let expected: Vec<_> =
        marks(source, "says").into_iter().map(|(line, error)| (line, error.to_owned())).collect();
    assert_eq!(sandbox.replay("--checks all /dev/null -- ./a"), expected);
}

#[test]
fn what_only_looks_like_an_error_in_the_ir_is_none() {
    assert_says(
        "brink-cc -O2",
        "struct { int small : 3; unsigned flag : 1; } bits;
        volatile int big = 2000000000, sink; volatile unsigned one = 1;
        int main(void) {
          char text[8], *volatile p = text, *volatile q = text + 5; int r;
          unsigned u = one; u--; sink = p - q; q -= 3;
          sink = __builtin_add_overflow(big, big, &r) + (int)(unsigned)-big / 4;
          bits.small = -3; bits.flag = one; sink = bits.small + bits.flag;
          _Bool truth = big; sink = truth + (signed char)(big & 0x7f);
          __atomic_fetch_add(&r, big, __ATOMIC_RELAXED);
          sink = big + big; // says: signed-overflow: 2000000000 + 2000000000 does not fit in i32
        }",
    );
}

#[test]
fn narrowing_is_judged_by_how_the_source_writes_it() {
    assert_says(
        "brink-cc -O1",
        "volatile int two_hundred = 200, sink; signed char stored;
        int main(void) {
          int x = two_hundred;
          signed char c = x + 1; // says: signed-overflow: 200 + 1 is narrowed to i8, and does not fit
          int sum = x + 1;
          c = sum; // says: truncation: 201 is narrowed to i8, and does not fit
          sink = (signed char)(x + 1); // says: signed-overflow: 200 + 1 is narrowed to i8, and does not fit
          sink = (signed char)sum; // says: truncation: 201 is narrowed to i8, and does not fit
          sink = (unsigned char)x;
          stored = (signed char)x;
          stored = (signed char)(2 * x); // says: unsigned-overflow: 2 * 200 is narrowed to int8, and does not fit
        }",
    );
}

#[test]
fn shifts_and_wrapping_follow_the_language() {
    let source = |on_sign_bit, on_negative, on_sum| {
        format!(
            "volatile int one = 1, sink;
            int main(void) {{
              sink = one << 31; {on_sign_bit}
              sink = -one << 1; {on_negative}
              sink = one + 2147483647; {on_sum}
              sink = one << 32 * one; // says: shift-amount: 1 << 32 shifts i32 by an amount that is negative or too large
            }}"
        )
    };
    let sign_bit = "// says: shift-overflow: 1 << 31 does not fit in i32";
    let negative = "// says: shift-overflow: -1 << 1 does not fit in i32";
    let sum = "// says: signed-overflow: 1 + 2147483647 does not fit in i32";
    assert_says("brink-cc", &source(sign_bit, negative, sum));
    assert_says("brink-c++ -std=c++17", &source("", negative, sum));
    assert_says("brink-c++ -std=c++20", &source("", "", sum));
    assert_says("brink-cc -fwrapv", &source("", "", ""));
}

#[test]
fn a_size_is_negative_only_if_it_was_signed() {
    assert_says(
        "brink-cc -O2 -D_FORTIFY_SOURCE=2",
        "volatile int minus = -5; volatile size_t huge = ~(size_t)0; void *volatile sink;
        static void *allocate(size_t size) { return malloc(size); } // says: negative-size: -5 is the size given to malloc
        int main(void) {
          sink = allocate((size_t)minus);
          sink = malloc(huge);
          sink = calloc(1, (size_t)minus); // says: negative-size: -5 is the size given to calloc
          sink = realloc(0, minus); // says: sign-conversion: -5 does not fit in u64 // says: negative-size: -5 is the size given to realloc
          sink = malloc((long)minus); // says: sign-conversion: -5 does not fit in u64 // says: negative-size: -5 is the size given to malloc
        }",
    );
}

#[test]
fn a_size_is_signed_through_a_cast_across_files_and_under_other_names() {
    let sandbox = Sandbox::new();
    let heap = "void *volatile sink; void *inner(size_t size) { return sink = malloc(size); }
        void *plain(size_t size) { return sink = malloc(size); }";
    let main = "void *outer(size_t), *plain(size_t); struct { long len; } box; volatile size_t huge = ~0ul; extern void *volatile sink;
        int main(int one, char **argv) { char room[8];
          box.len = -one; if (box.len > 64) return 1; puts(argv[0]);
          sink = malloc((size_t)box.len);
          sink = malloc((size_t)lseek(-1, 0, SEEK_CUR));
          pread(-1, room, -one, 0), (fwrite_unlocked)(room, 0, -one, stdout);
          outer(-one), plain(huge); }";
    sandbox.write("heap.c", format!("{HEADERS}{heap}")).write("a.c", format!("{HEADERS}{main}"));
    sandbox.write(
        "outer.c",
        "void *inner(unsigned long); void *outer(unsigned long size) { return inner(size); }",
    );
    sandbox.ok("brink-cc -w -O2 -D_FILE_OFFSET_BITS=64 a.c outer.c heap.c -o a");
    let errors = sandbox.replay("--checks negative-size /dev/null -- ./a");
    let errors = Vec::from_iter(
        errors.iter().map(|(line, error)| format!("{line} {}", error.rsplit(' ').next().unwrap())),
    );
    assert_eq!(errors, ["4 malloc", "5 malloc", "6 pread", "6 fwrite", "1 malloc"]);
}

#[test]
fn the_librarys_arithmetic_is_reported_at_each_call_and_its_own_wraps_are_not() {
    let source = "#include <chrono>\n#include <complex>\n#include <numeric>\n#include <random>\n#line 6
        volatile long big = 1L << 62, sink; volatile double zero, real;
        int main() {
          sink = std::chrono::nanoseconds(std::chrono::microseconds(big)).count(); // says: signed-overflow: 4611686018427387904 * 1000 does not fit in i64
          sink = std::chrono::nanoseconds(std::chrono::microseconds(big)).count(); // says: signed-overflow: 4611686018427387904 * 1000 does not fit in i64
          sink = std::abs(-big * 2); // says: signed-overflow: 0 - -9223372036854775808 does not fit in i64
          real = std::log(float(zero)); // says: float-divide-by-zero: logf(0.0) is infinite in f32
          sink = std::midpoint(-big, +big) + std::gcd(-big, 6L) + std::minstd_rand(big)() + std::mt19937(big)();
        }";
    for library in ["libstdc++ -O0", "libc++ -O2"] {
        assert_says(&format!("brink-c++ -std=c++20 -stdlib={library} -xc++"), source);
    }
}

#[test]
fn reduction_drops_only_what_cannot_fire() {
    let sandbox = Sandbox::with_program(
        "-c",
        "int square(int a) { return a * a; }
        int next(int a) { return a + 1; }
        unsigned sum(unsigned a, unsigned b) { return a + b; }
        long wide(int a, int b) { return (long)a * b; }
        void walk(int *p) { for (int i = 0; i < 64; i++) p[i * 4 + 1] = i % 7; }
        unsigned rest(unsigned a, unsigned b) { return a > b ? a - b : 0; }",
    );
    let listing = sandbox.ok("brink sites a");
    let (guards, counts) = listing.trim_end().rsplit_once('\n').unwrap();
    let expected = "a.c:1:30: mul i32 in square: signed-overflow\na.c:2:36: add i32 in next: signed-overflow\n\
                    a.c:3:57: add u32 in sum: unsigned-overflow";
    assert_eq!(guards, expected);
    assert!(counts.starts_with("20 guards before reduction, 3 after;"), "{counts}");
}

#[test]
fn ranges_pass_through_local_functions_whose_callers_are_all_known() {
    let sandbox = Sandbox::with_program(
        "-c",
        "static int read16(const unsigned char *p) { return p[0] * 256 + p[1]; }
        static int row(int count) { return count * 12; }
        static int pointed_to(int count) { return count * 12; }
        static int called_twice(int count) { return count * 12; }
        static int doubled(int count, int times) { return times ? doubled(count * 2, times >> 1) : count; }
        int shared(int count) { return count * 12; }
        int (*hook)(int) = pointed_to;
        int all(const unsigned char *p, int any) { int n = read16(p);
          return row(n) ^ pointed_to(n) ^ called_twice(n) ^ called_twice(any) ^ doubled(n, any) ^ shared(n); }",
    );
    let listing = sandbox.ok("brink sites a");
    let mut guarded =
        Vec::from_iter(listing.lines().filter_map(|line| line.split_once(" in ")?.1.split(':').next()));
    guarded.sort();
    guarded.dedup();
    assert_eq!(guarded, ["called_twice", "doubled", "pointed_to", "shared"], "{listing}");
}

#[test]
fn the_ir_has_an_inline_test_and_nothing_of_ubsan() {
    let sandbox = Sandbox::with_program("-O2 -S", "int add(int a, int b) { return a + b; }");
    let assembly = std::fs::read_to_string(sandbox.path("a")).unwrap();
    let (hot, cold) = assembly.split_once("\nadd:").unwrap().1.split_once("retq").unwrap();
    assert!(hot.contains("cmpq") && !hot.contains("call"), "{hot}");
    assert!(cold.contains("callq\tbrink.slow") && !assembly.contains("__ubsan"));
}
