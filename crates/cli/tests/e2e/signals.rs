//! Programs that manage their own children and signals.

use crate::sandbox::{Sandbox, text};

const MORE_HEADERS: &str =
    "#include <setjmp.h>\n#include <signal.h>\n#include <sys/mman.h>\n#include <sys/wait.h>\n#line 1\n";

/// A sandbox in which `source` has been fuzzed from a seed of each letter in `seeds`, with nothing flaky.
fn fuzzed(flags: &str, source: &str, seeds: &str) -> Sandbox {
    let sandbox = Sandbox::with_program(flags, &format!("{MORE_HEADERS}{source}"));
    seeds.chars().for_each(|seed| _ = sandbox.write(&format!("seeds/{seed}"), seed.to_string()));
    sandbox.ok("brink fuzz -i seeds -o out -s 1 -E 60 -t 400 -- ./a");
    assert_eq!(sandbox.json("brink report out --format json")["flaky"].to_string(), "[]", "{flags}");
    sandbox
}

fn sorted(mut found: Vec<String>) -> Vec<String> {
    found.sort_by_key(|it| it.split(' ').next().unwrap().parse::<u32>().unwrap());
    found
}

/// Makes a program of a harness.
const MAIN: &str = "
    #ifndef HARNESS
    __attribute__((weak)) int LLVMFuzzerInitialize(int *, char ***);
    int main(void) { char way = getchar(); if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(0, 0); return LLVMFuzzerTestOneInput(&way, 1); }
    #endif";
const HARNESS: &str = "-DHARNESS -fsanitize=fuzzer";

#[test]
fn a_forked_child_keeps_its_status_and_streams_and_its_crash_is_a_finding() {
    let source = "int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          int ends[2], n = 0, status, child, way = size ? data[0] : 0; pipe(ends);
          if (!(child = fork())) {
            if (way == 'c') *(volatile int *)8 = 0;
            if (way == 'k') pause();
            if (way == 'r') return 0;
            fputs(\"zzzz\", fdopen(ends[1], \"w\")), exit(3);
          }
          if (way == 'k') kill(child, SIGABRT);
          close(ends[1]), read(ends[0], &n, 4), close(ends[0]), wait(&status);
          volatile int sink = n * 2;
          if (WIFEXITED(status) && WEXITSTATUS(status) == 3) sink = way + 2147483647;
          if (way == 'c' && WTERMSIG(status) != SIGSEGV || way == 'k' && WTERMSIG(status) != SIGABRT) abort();
          return 0;
        }";
    for flags in ["", HARNESS] {
        let found = sorted(fuzzed(flags, &format!("{source}{MAIN}"), "ackr").found());
        assert_eq!(found, ["4 crash", "11 signed-overflow", "12 signed-overflow"], "{flags}");
    }
}

#[test]
fn a_crash_that_a_handler_catches_is_a_finding_and_a_fault_that_it_repairs_is_none() {
    let source = "static sigjmp_buf back; static char *page; static int way;
        static void rescue(int number, siginfo_t *fault, void *state) {
          if (fault->si_addr == page) { mprotect(page, 4096, PROT_WRITE); return; }
          if (way == 'j' || way == 'p') siglongjmp(back, 1);
          if (way == 'r') signal(number, SIG_DFL), raise(number);
          if (way == 'f') *(volatile int *)16 = 0;
          if (way != 'a' && way != 's') _exit(1);
        }
        int LLVMFuzzerInitialize(int *argc, char ***argv) {
          struct sigaction action = {.sa_sigaction = rescue, .sa_flags = SA_SIGINFO}, old;
          for (int *number = (int[]){SIGSEGV, SIGABRT, SIGILL, 0}; *number; number++) sigaction(*number, &action, 0);
          return sigaction(SIGSEGV, 0, &old), old.sa_sigaction == rescue ? 0 : (abort(), 1);
        }
        int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          way = size ? data[0] : 0, page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          *(volatile char *)page = 1, munmap(page, 4096);
          if (sigsetjmp(back, 1)) return 0;
          if (way == 'e') *(volatile int *)8 = 1;
          if (way == 'j') *(volatile int *)8 = 2;
          if (way == 'r') *(volatile int *)8 = 3;
          if (way == 'f') *(volatile int *)8 = 4;
          if (way == 'a') abort();
          if (way == 'p') __asm__ volatile(\".byte 0x06\");
          if (way == 's') raise(SIGABRT);
          return 0;
        }";
    for flags in ["", HARNESS, "-fsanitize=address", "-static"] {
        let sandbox = fuzzed(flags, &format!("{source}{MAIN}"), "ejrfapsn");
        assert_eq!(
            sorted(sandbox.found()),
            ["18 crash", "19 crash", "20 crash", "21 crash", "22 crash"],
            "{flags}"
        );
        assert!(sandbox.ok("brink report out").contains("gets SIGSEGV, which its own handler catches"));
        assert_eq!(sandbox.run("./a seeds/e <seeds/e").status, 1, "by hand the handler still decides");
    }
}

#[test]
fn blocked_and_ignored_signals_change_nothing() {
    let source = "int LLVMFuzzerInitialize(int *argc, char ***argv) {
          sigset_t all; sigfillset(&all);
          for (int number = 1; number <= SIGRTMAX; number++) signal(number, SIG_IGN);
          return sigprocmask(SIG_BLOCK, &all, 0);
        }
        int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          int way = size ? data[0] : 0;
          if (way == 'c') *(volatile int *)8 = 0;
          if (way == 'a') abort();
          if (way == 'h') pause();
          return 100 / (way - 'd');
        }";
    for flags in ["", HARNESS] {
        let sandbox = fuzzed(flags, &format!("{source}{MAIN}"), "cahdn");
        assert_eq!(
            sorted(sandbox.found()),
            ["8 crash", "9 crash", "10 hang", "11 divide-by-zero"],
            "{flags}"
        );
        assert!(sandbox.findings().iter().all(|finding| finding["approximate"] != true), "{flags}");
        // Brink itself may be started so.
        let replay = sandbox.run("env --ignore-signal --block-signal brink replay seeds/c -- ./a");
        assert!(replay.status == 1 && replay.out.contains("a.c:8:"), "{}{}", replay.out, replay.err);
    }
}

#[test]
fn masks_read_back_as_they_were_set_and_hide_no_crash_of_a_child() {
    let source = "static void fault(int number) { *(volatile int *)8 = 0; }
        static void leave(int number) { _exit(0); }
        int main(void) {
          int way = getchar(); sigset_t all, now; sigfillset(&all);
          if (sigprocmask(SIG_BLOCK, &all, 0), sigprocmask(SIG_UNBLOCK, &all, &now), !sigismember(&now, SIGSEGV)) abort();
          if (sigprocmask(SIG_BLOCK, 0, &now), sigismember(&now, SIGSEGV)) abort();
          if (way == 'm' && !fork()) sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fault, .sa_mask = all}, 0), raise(SIGUSR1);
          if (way == 'v') sysv_signal(SIGSEGV, leave), *(volatile int *)8 = 0;
          if (way == 'd' && !fork()) { setsid(), usleep(20000); return way + 2147483647; }
          if (way == 'm') wait(0);
        }";
    let sandbox = fuzzed("", source, "mvn");
    assert_eq!(sorted(sandbox.found())[..2], ["1 crash", "8 crash"]);
    assert!(!sandbox.found().iter().any(|found| found.starts_with(['5', '6'])));
    // A daemon has time to finish its work.
    assert_eq!(sandbox.write("daemon", "d").replay("daemon -- ./a")[0].0, 9);
}

#[test]
fn the_callers_of_a_hang_lead_to_its_loop() {
    let source = "__attribute__((noinline)) void spin(void) { for (volatile unsigned turns = 0; turns < 1000000;) turns++; }
        __attribute__((noinline)) void work(int way) { if (way == 'w') spin(), pause(); }
        __attribute__((noinline)) void stall(void) { pause(); }
        __attribute__((noinline)) void load(void) { for (int turn = 0;; turn++) if (turn == 1000000) stall(); }
        int main(void) { int way = getchar(); work(way); if (way == 'l') load(); }";
    let findings = fuzzed("", source, "wl").findings();
    assert_eq!(findings.len(), 2);
    for finding in findings {
        let stack =
            Vec::from_iter(finding["stack"].as_array().unwrap().iter().map(|frame| text(&frame["function"])));
        assert!(stack == ["spin"] || stack == ["load", "main"], "{stack:?}");
        assert_eq!(stack[0], finding["function"]);
    }
}

#[test]
fn a_flaky_crash_does_not_flood_the_queue() {
    // Every third run of a process crashes, in code that no other run reaches.
    let source = "int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          static int runs;
          if (++runs % 3 == 0 && size > 0) abort();
          return size > 1 && data[1] == 'x' ? 1 : 0;
        }";
    let sandbox = Sandbox::with_program("-fsanitize=fuzzer", source);
    sandbox.ok("brink fuzz -o out -s 1 -E 3000 -- ./a");
    let entries = std::fs::read_dir(sandbox.path("out/default/queue")).unwrap().count();
    assert!(entries < 12, "{entries} entries");
    assert_eq!(sandbox.json("brink report out --format json")["flaky"].as_array().unwrap().len(), 1);
}
