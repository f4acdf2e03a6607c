//! Programs that clang builds, and that are hard on an instrumenting compiler or on its twin.

use crate::sandbox::Sandbox;

/// A division that only the solver can make fail.
const DIVIDE: &str = "100 / (x * 5u - 1234567890u)";

/// Fuzzes `./a`, and asserts that the solver finds the division on `line`.
fn assert_solved(sandbox: &Sandbox, preparation: &str, line: u32) {
    sandbox.ok(&format!("{preparation}\nrm -rf out; brink fuzz -o out -s 1 -E 3000 -- ./a"));
    assert!(sandbox.found().contains(&format!("{line} divide-by-zero")), "{:?}", sandbox.found());
}

#[test]
fn a_table_of_label_addresses() {
    let source = format!(
        "int main(void) {{ static void *const steps[] = {{&&skip, &&divide, &&stop, &&stop}}; unsigned x = 0;
        skip: goto *steps[getchar() & 3];
        divide: fread(&x, 4, 1, stdin); return {DIVIDE};
        stop: return 0; }}"
    );
    assert_solved(&Sandbox::with_program("-O2", &source), "", 3);
}

#[test]
fn a_coroutine_in_a_module() {
    let sandbox = Sandbox::new();
    let module = format!(
        "module;\n#include <coroutine>\nexport module m;
        export struct Task {{ std::coroutine_handle<> next; struct promise_type {{
          Task get_return_object() {{ return {{std::coroutine_handle<promise_type>::from_promise(*this)}}; }}
          std::suspend_never initial_suspend() {{ return {{}}; }} std::suspend_never final_suspend() noexcept {{ return {{}}; }}
          void return_void() {{}} void unhandled_exception() {{}} }}; }};
        Task divide(unsigned x) {{ co_await std::suspend_always{{}}; volatile int share = {DIVIDE}; }}
        export void run(unsigned x) {{ divide(x).next.resume(); }}"
    );
    sandbox.write("m.cppm", module);
    sandbox.write(
        "a.cpp",
        "#include <cstdio>\nimport m;\nint main() { unsigned x = 0; fread(&x, 4, 1, stdin); run(x); }",
    );
    let build = "brink-c++ -std=c++20 -O2 -fmodule-output=m.pcm -c m.cppm; brink-c++ -std=c++20 -O2 -fmodule-file=m=m.pcm a.cpp m.o -o a";
    assert_solved(&sandbox, build, 8);
}

#[test]
fn tail_calls_need_no_stack() {
    let source = "typedef int step(long, int); static step even, odd; step *steps[] = {even, odd};
        __attribute__((noinline)) static int even(long n, int state) { if (n <= 0) return state; int next = state ^ 1; return odd(n - 1, next); }
        static int odd(long n, int state) { { long left = n - 1; if (left > 0) return steps[n & 1](left, state ^ 2); } return state; }
        int main(int argc, char **argv) { return even(5000001L * argc, argc) > 3; }";
    Sandbox::with_program("-O2", source).ok("ulimit -s 8192; ./a");
}

#[test]
fn the_twin_starts_under_any_stack_limit_and_finds_files_beside_its_program() {
    let source = format!(
        r#"int main(void) {{ char path[4096] = ""; unsigned x = 0; readlink("/proc/self/exe", path, 4000);
        strcpy(strrchr(path, '/'), "/../share/key"); if (!fopen(path, "r")) return 1;
        fread(&x, 4, 1, stdin); return {DIVIDE}; }}"#
    );
    let sandbox = Sandbox::with_program("-O2", &source);
    sandbox.write("share/key", "").ok("mkdir bin; mv a bin; ln -s bin/a");
    for limit in ["$(ulimit -Hs)", "256"] {
        sandbox.write("limited", format!("#!/bin/bash\nulimit -Ss {limit}; exec bin/a"));
        assert_solved(&sandbox, "chmod +x limited; ln -sf limited a", 3);
    }
}

#[test]
fn what_gets_no_guards_is_named_by_the_build_and_by_the_campaign() {
    let sandbox = Sandbox::with_program(
        "-c",
        "int one(void), two(void); int main(void) { return one() * two() * getchar(); }",
    );
    sandbox
        .write("one.c", "int one(void) { return 1; }")
        .write("two.c", "int two(void) { return 2; }")
        .write("idle.c", "void idle(void) {}");
    let built = sandbox.run("mv a a.o; clang-$LLVM -c -emit-llvm one.c; cc -c two.c idle.c; ar rc libt.a two.o idle.o; brink-cc a.o one.bc -L. -lt -o a");
    let named = "in a, the files one.c, two.c have no guards";
    assert!(
        built.status == 0 && built.err.contains("one.bc gets no guards") && built.err.contains(named),
        "{}",
        built.err
    );
    assert!(
        sandbox.run("brink fuzz -o out -E 1 -- ./a").err.contains(named)
            && sandbox.ok("brink report out").contains(named)
    );
    let narrow = sandbox.run("brink-cc -m32 -c one.c");
    assert!(narrow.status == 0 && narrow.err.contains("as under -m32"), "{}", narrow.err);
}

#[test]
fn a_file_that_the_twin_cannot_take_loses_only_its_taint() {
    // DFSan's own variable of this name has another type.
    let sandbox = Sandbox::new();
    sandbox.write("odd.c", "int __dfsan_arg_tls(int x) { return x * 100000000; }");
    sandbox.write("a.c", format!("#include <stdio.h>\nint __dfsan_arg_tls(int);\nint main(void) {{ unsigned x = 0; fread(&x, 4, 1, stdin); return {DIVIDE} + __dfsan_arg_tls(getchar()); }}"));
    let built = sandbox.run("brink-cc -O1 -D__dfsan_arg_tls=odd -c a.c; brink-cc -O1 -c odd.c; objcopy --redefine-sym __dfsan_arg_tls=odd odd.o; brink-cc a.o odd.o -o a");
    assert!(built.status == 0 && built.err.contains("odd.c gets no taint twin"), "{}", built.err);
    assert_solved(&sandbox, "", 3);
    assert!(sandbox.found().contains(&"1 signed-overflow".into()));
}

#[test]
fn the_users_own_checks_still_report_and_stop_by_hand() {
    let source = "int table[4]; int main(int one, char **argv) {
        volatile unsigned wrap = 0u - one;
        volatile int sum = 0x7fffffff + one;
        return table[3 + one]; }";
    for (flags, status, lines) in [
        ("", 0, ""),
        ("-fsanitize=undefined", 0, "3 4"),
        ("-fsanitize=undefined -fno-sanitize-recover=all", 1, "3"),
        ("-fsanitize=unsigned-integer-overflow,bounds -fno-sanitize-recover=bounds", 1, "2 4"),
    ] {
        let run = Sandbox::with_program(flags, source)
            .run("./a 2>&1 | grep 'runtime error' | cut -d: -f2 | uniq | xargs || :; ./a 2>/dev/null");
        assert_eq!((run.status, run.out.trim()), (status, lines), "{flags}");
    }
}

#[test]
fn afls_loop_runs_many_inputs_in_one_process() {
    let sandbox = Sandbox::new();
    for (start, input) in [
        (
            "__AFL_INIT(); unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;",
            "if (__AFL_FUZZ_TESTCASE_LEN >= 4) memcpy(&x, data, 4);",
        ),
        ("", "read(0, &x, 4);"),
    ] {
        let source = format!(
            "__AFL_FUZZ_INIT(); int main(void) {{ int turns = 0; {start}
            while (__AFL_LOOP(1000)) {{ unsigned x = 0; {input} volatile int share = {DIVIDE};
              if (++turns == 50) close(creat(\"marks/fifty\", 0600)); }}
            printf(\"%d\", turns); }}"
        );
        sandbox.write("a.c", format!("{}{source}", crate::sandbox::HEADERS));
        assert_eq!(sandbox.ok("brink-c++ -O2 -w -xc++ a.c -o a; printf abcd | ./a"), "1");
        assert_solved(&sandbox, "", 2);
        sandbox.ok("mkdir -p marks; brink fuzz --writable marks -o out -s 1 -E 500 -- ./a; rm marks/fifty");
    }
}

#[test]
fn an_emulated_socket_takes_writes_by_any_route_and_gives_datagrams_by_any_call() {
    let source = format!(
        r#"#include <arpa/inet.h>
        #include <sys/syscall.h>
        int main(int argc, char **argv) {{ unsigned x = 0; char c; FILE *file;
          int fd = socket(AF_INET, SOCK_DGRAM, 0);
          struct mmsghdr one = {{{{.msg_iov = &(struct iovec){{&x, 4}}, .msg_iovlen = 1}}}};
          if (dprintf(fd, "a") != 1 || syscall(SYS_write, fd, "a", 1) != 1 || sendmmsg(fd, &one, 1, 0) != 1) abort();
          if (dup2(fd, 1) != 1 || puts("a") < 0 || fflush(stdout)) abort();
          if (!(file = fdopen(dup(fd), "r+")) || fputs("a", file) < 0 || fflush(file)) abort();
          if (recvmmsg(fd, &one, 1, 0, NULL) == 1) c = {DIVIDE};
          for (;;) read(fd, &c, 1); }}"#
    );
    let sandbox = Sandbox::with_program("", &source);
    sandbox.ok("brink fuzz -o out -s 1 -E 500 --checks divide-by-zero --input socket -- ./a");
    assert_eq!(sandbox.found(), ["9 divide-by-zero"]);
}

#[test]
fn a_shared_library_with_asan_keeps_its_taint() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.c", format!("int divide(unsigned *in) {{ unsigned x = *in; return {DIVIDE}; }}"));
    sandbox.write("a.c", "#include <stdio.h>\nint divide(unsigned *); int main(void) { unsigned x = 0; fread(&x, 4, 1, stdin); divide(&x); }");
    let build = "brink-cc -fsanitize=address -fPIC -shared lib.c -o libp.so; brink-cc -fsanitize=address a.c ./libp.so -o a";
    assert_solved(&sandbox, build, 1);
}
