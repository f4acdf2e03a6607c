//! Targets that misbehave, and what is left when a campaign ends.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sandbox::Sandbox;

/// The processes that the sandbox's commands have started.
pub(crate) fn processes_in(sandbox: &Sandbox) -> usize {
    let mark = format!("SANDBOX={}\0", sandbox.path("").display());
    let is_inside = |process: &std::fs::DirEntry| {
        std::fs::read(process.path().join("environ"))
            .is_ok_and(|all| String::from_utf8_lossy(&all).contains(&mark))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_inside).count()
}

pub(crate) fn eventually(what: &str, condition: impl Fn() -> bool) {
    let holds = (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        condition()
    });
    assert!(holds, "never {what}");
}

const DAEMON: &str = "if (!fork()) { setsid(); if (fork()) _exit(0); pause(); }";

#[test]
fn no_child_outlives_its_run() {
    let sandbox =
        Sandbox::with_program("", &format!("int main(void) {{ {DAEMON} return getchar() == 'x'; }}"));
    sandbox.ok("brink fuzz -o out -E 200 -- ./a");
    assert_eq!(processes_in(&sandbox), 0);
}

#[test]
fn no_child_outlives_a_fuzzer_that_is_killed() {
    let sandbox = Sandbox::with_program(
        "",
        &format!("int main(int argc, char **argv) {{ {DAEMON} creat(getenv(\"MARK\"), 0600); pause(); }}"),
    );
    let mut fuzzer = sandbox
        .command("MARK=$PWD/running exec brink fuzz --writable . -o out -t 100000 -- ./a")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("started", || sandbox.path("running").exists());
    assert!(processes_in(&sandbox) >= 3);
    fuzzer.kill().unwrap();
    fuzzer.wait().unwrap();
    eventually("cleaned up", || processes_in(&sandbox) == 0);
}

#[test]
fn an_interrupt_ends_the_campaign_in_good_order_and_a_second_fuzzer_is_refused() {
    let sandbox = Sandbox::with_program("", crate::campaigns::PARSER);
    let mut fuzzer = sandbox.command("exec brink fuzz -o out -- ./a").stderr(Stdio::null()).spawn().unwrap();
    eventually("saved its totals", || sandbox.path("out/default/stats.json").exists());
    let second = sandbox.run("brink fuzz -o out -E 1 -- ./a");
    kill(Pid::from_raw(fuzzer.id() as i32), Signal::SIGINT).unwrap();
    assert!(fuzzer.wait().unwrap().success());
    assert!(second.status == 2 && second.err.contains("another fuzzer is using"), "{}", second.err);
    assert_eq!(processes_in(&sandbox), 0);
}

#[test]
fn the_memory_limit_holds() {
    let source = "int main(void) { char *volatile block = malloc(300 << 20);\nblock[0] = 1; }";
    let sandbox = Sandbox::with_program("-O1", source);
    assert_eq!(
        sandbox.replay("-m 100 /dev/null -- ./a"),
        [(2, "crash: the program dies of SIGSEGV, after an allocation failed under -m 100".to_owned())]
    );
    assert_eq!(sandbox.replay("-m 400 /dev/null -- ./a"), []);
}

#[test]
fn a_target_may_wreck_its_input_its_descriptors_or_its_server() {
    let source = "int main(int argc, char **argv) {
          unsigned char b[8] = {0}; FILE *file = fopen(argv[1] + strlen(\"--in=\"), \"r+\"); fread(b, 1, 8, file);
          if (b[0] == 1) unlink(argv[1] + strlen(\"--in=\"));
          if (b[0] == 2) { fseek(file, 0, SEEK_END); fputs(\"more\", file); fclose(file); }
          if (b[0] == 3) for (int fd = 0; fd < 256; fd++) close(fd);
          if (b[0] == 4) kill(getppid(), 9);
          if (*(int *)(b + 4) == 0x13572468) return b[0] / (b[1] ^ 9);
        }";
    let sandbox = Sandbox::with_program("-O1", &format!("#include <signal.h>\n#line 1\n{source}"));
    sandbox.ok("brink fuzz -o out -s 1 -E 1500 -- ./a --in=@@");
    assert_eq!(sandbox.found(), ["7 divide-by-zero"]);
    assert_eq!(processes_in(&sandbox), 0);
}

#[test]
fn a_crash_is_placed_in_the_users_code() {
    let source = "static void fill(char *to, int n) {\n memset(to, 1, n); }
        int deep(volatile int n) { return deep(n) + deep(n); }
        int main(void) { char *volatile block = malloc(8);
          if (getchar() == 'r') return deep(1);
          fill(block, 9 + (getchar() > 300)); }";
    let sandbox = Sandbox::with_program("-O1 -fsanitize=address && brink-cc -w a.c -o plain", source);
    assert_eq!(sandbox.replay("/dev/null -- ./a"), [(2, "crash: the program dies of SIGABRT".to_owned())]);
    assert_eq!(
        sandbox.write("r", "r").replay("r -- ./plain"),
        [(3, "crash: the program dies of SIGSEGV".to_owned())]
    );
}

#[test]
fn errors_in_exit_handlers_and_destructors_are_found() {
    let source = "volatile int most = 2147483647;
        static void handler(void) { most + 1; }
        __attribute__((destructor)) static void last(void) { most * 2; }
        int main(void) { atexit(handler); }";
    let lines: Vec<_> = Sandbox::with_program("", source)
        .replay("/dev/null -- ./a")
        .into_iter()
        .map(|(line, _)| line)
        .collect();
    assert_eq!(lines, [2, 3]);
}

#[test]
fn a_target_may_flood_hog_scribble_or_change_its_path() {
    let source = "int main(void) {
          int v[2] = {0}; char line[256], block[4096] = {0}; unsigned long start, end; read(0, v, 8);
          if (v[0] == 1) for (;;) puts(\"flood\");
          if (v[0] == 2) for (int fd = creat(\"flood\", 0600); lseek(fd, 1 << 24, SEEK_CUR) > 0 && write(fd, block, 4096) > 0;) {}
          if (v[0] == 3) for (char *volatile hog; (hog = malloc(1 << 20));) {}
          if (v[0] == 4) for (FILE *maps = fopen(\"/proc/self/maps\", \"r\"); fgets(line, 256, maps);)
            if (strstr(line, \"memfd:brink\") && sscanf(line, \"%lx-%lx\", &start, &end) == 2) { memset((void *)start, v[1] | 1, 20 << 20); _exit(0); }
          if (getpid() & 1) puts(\"odd\");
          if (v[0] == 0x7654321) return 9 / (v[1] ^ 0x1234567);
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.ok("mkdir seeds; for n in 1 2 3 4; do printf \"\\\\$n\\0\\0\\0more\" > seeds/$n; done; brink fuzz -i seeds -o out -t 300 -s 1 -E 1200 -- ./a");
    assert_eq!(sandbox.found(), ["3 hang", "9 divide-by-zero"]);
    assert!(sandbox.json("brink report out --format json")["stats"]["edges"].as_u64() < Some(40));
}

#[test]
fn the_code_before_a_crash_is_searched() {
    let source = "int main(void) {
          int v[2] = {0}; read(0, v, 8);
          if (v[0] != 0x600dcafe) return 0;
          if (v[1] != 0x7fffffff) abort();
          return v[1] + 1;
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.ok("brink fuzz -o out -s 1 -E 200 -- ./a");
    assert_eq!(sandbox.found(), ["4 crash", "5 signed-overflow"]);
}

#[test]
fn a_library_may_be_found_by_way_of_the_working_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.c", "int part(int n) { return n * 3L == 777777 ? 1 / (n & 4) : 0; }");
    sandbox.write("a.c", "int part(int); long read(int, void *, unsigned long); int main(void) { int n = 0; read(0, &n, 4); return part(n); }");
    sandbox.write("run", "#!/bin/sh\nLD_LIBRARY_PATH=\"$PWD\" exec ./a\n");
    sandbox.ok("chmod +x run; brink-cc -shared -fPIC lib.c -o libpart.so; brink-cc a.c -L. -lpart -o a; brink fuzz -o out -s 1 -E 200 -- ./run");
    assert_eq!(sandbox.found(), ["1 divide-by-zero"]);
}

#[test]
fn the_clock_hides_neither_slow_code_nor_a_hang() {
    let source = "int main(void) {
          int v[2] = {0}; read(0, v, 8);
          if (v[0] == 1) pause();
          if (v[0] == 2) usleep(30000); else return 0;
          return 1 / (v[1] ^ 0x1234567);
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    // A budget in runs would turn the clock off.
    let mut fuzzer =
        sandbox.command("exec brink fuzz -o out -t 300 -s 1 -- ./a").stderr(Stdio::null()).spawn().unwrap();
    eventually("found both", || {
        sandbox.path("out/default/stats.json").exists() && sandbox.found() == ["3 hang", "5 divide-by-zero"]
    });
    kill(Pid::from_raw(fuzzer.id() as i32), Signal::SIGINT).unwrap();
    assert!(fuzzer.wait().unwrap().success());
}

#[test]
fn a_child_that_is_paused_between_two_runs_is_replaced_and_its_server_kept() {
    // As on a busy machine, the child is kept from running just as its next command comes.
    let source = "int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          static int runs;
          if (++runs == 500) fcntl(FD, F_SETOWN, getpid()), fcntl(FD, F_SETSIG, SIGSTOP), fcntl(FD, F_SETFL, O_ASYNC);
          return 0;
        }";
    let flags = format!(
        "-fsanitize=fuzzer -D_GNU_SOURCE -include signal.h -DFD={}",
        brink_protocol::shared::COMMAND_FD
    );
    let sandbox = Sandbox::with_program(&flags, source);
    let said = sandbox.ok("brink fuzz -o out -s 1 -E 3000 -t 50 --largest 0 -- ./a 2>&1");
    assert!(said.contains("3000 runs") && !said.contains("lost"), "{said}");
}
