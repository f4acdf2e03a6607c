//! Many runs in one process: each must start as a fresh child would.

use std::process::Stdio;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::sandbox::Sandbox;

/// Each run checks the state that `USE` changes, and appends its process's id to the log, or 0 if the state was stale.
const PROGRAM: &str = "
    #include <fenv.h>
    #include <pthread.h>
    #include <signal.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <dlfcn.h>
    static int zeros[1 << 20], ones[1 << 13] = {[0 ... (1 << 13) - 1] = 1};
    static __thread int own = 5;
    static void on_signal(int number) { getppid(); own++; }
    static void *nothing(void *it) { return it; }
    __attribute__((noinline)) static int deep(int n) { volatile char room[4096]; return room[0] = n ? deep(n - 1) + 1 : 0; }
    int main(void) {
      unsigned char b[2] = {0}; int fresh = 1; fread(b, 1, 2, stdin);
      int log = open(getenv(\"LOG\"), O_WRONLY | O_APPEND);
      USE;
      int mark = fresh ? getpid() : 0;
      write(log, &mark, 4);
      LAST;
    }";

/// The number of runs of a short campaign, and of the processes that made them.
fn runs_and_processes(code: &str, last: &str, options: &str) -> (usize, usize) {
    let sandbox = Sandbox::with_program("-O1 -lm", &PROGRAM.replace("USE", code).replace("LAST", last));
    sandbox
        .write("log", "")
        .ok(&format!("LOG=$PWD/log brink fuzz --writable log -o out -s 1 -E 400 {options} -- ./a"));
    let log = std::fs::read(sandbox.path("log")).unwrap();
    let mut marks = log.as_chunks::<4>().0.to_vec();
    assert!(!marks.contains(&[0; 4]), "stale after {code}");
    assert!(!sandbox.found().iter().any(|found| found.contains("crash")), "{code}");
    let runs = marks.len();
    marks.sort_unstable();
    marks.dedup();
    (runs, marks.len())
}

/// Restoring needs Linux 6.7.
fn can_rewind() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    release.split(['.', '-']).take(2).map(|part| part.parse().unwrap()).collect::<Vec<u32>>() >= vec![6, 7]
}

#[test]
fn all_that_a_run_changes_is_put_back() {
    let code = "
        fresh &= zeros[b[0] << 12]++ == 0 && ones[b[1] << 5]++ == 1 && own++ == 5 && log < 8 && !getenv(\"MARK\");
        setenv(\"MARK\", \"\", 1);
        fresh &= fegetround() == FE_TONEAREST && !fetestexcept(FE_INVALID);
        fesetround(FE_UPWARD), feraiseexcept(FE_INVALID);
        for (int turn = 0; turn < 2; turn++) {
          char *volatile blocks[4];
          for (int i = 0; i < 4; i++) blocks[i] = calloc(100000, 1), fresh &= blocks[i][b[0] << 8]++ == 0;
          for (int i = 0; i < 4; i++) free(blocks[3 - i]);
        }
        char *volatile large = realloc(calloc(1 << 24, 1), 1 << 25);
        fresh &= large && large[b[1]]++ == 0;
        struct sigaction action = {.sa_handler = on_signal}, old;
        sigfillset(&action.sa_mask), sigaction(SIGUSR1, &action, &old);
        fresh &= old.sa_handler == SIG_DFL && dlopen(\"libresolv.so.2\", RTLD_NOW) && fopen(\"/dev/null\", \"r\");
        fresh &= deep(b[0] / 4) == b[0] / 4 && puts(\"text\") >= 0 && fclose(stdout) == 0";
    let (runs, processes) = runs_and_processes(code, "if (b[0] & 1) _exit(1)", "");
    assert!(runs >= 400 && (processes < 40) == can_rewind(), "{runs} runs in {processes} processes");
}

#[test]
fn memory_that_is_mapped_anew_holds_zeros_and_is_put_back() {
    let code = "
        static char filled[1 << 22] __attribute__((aligned(4096)));
        size_t len = b[1] & 1 ? sizeof filled : 1 << 16;
        char *volatile area = filled;
        fresh &= area[0] == 0 && area[b[0] << 8] == 0;
        area[0] = area[b[0] << 8] = 1;
        fresh &= mmap(area, len, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == area;
        fresh &= area[0] == 0 && area[b[0] << 8]++ == 0";
    let (runs, processes) = runs_and_processes(code, "", "");
    assert!(runs >= 400 && (processes < 40) == can_rewind(), "{runs} runs in {processes} processes");
}

#[test]
fn a_program_has_the_users_locale_only_once_it_asks() {
    let source = "
        #include <locale.h>
        int main(void) {
          if (MB_CUR_MAX != 1 || !setlocale(LC_ALL, \"\") || MB_CUR_MAX == 1) return 0;
          return 100 / (getchar() - 'x');
        }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.ok("LC_ALL=C.UTF-8 brink fuzz -o out -s 1 -E 400 -- ./a");
    assert_eq!(sandbox.found(), ["5 divide-by-zero"]);
    sandbox.ok("LC_ALL=missing brink fuzz -o other -s 1 -E 10 -- ./a");
}

#[test]
fn a_run_that_cannot_be_undone_ends_its_process() {
    let code = "
        sigset_t set; pthread_t thread; int status; char here[4096];
        sigprocmask(SIG_BLOCK, 0, &set), getcwd(here, sizeof here);
        fresh &= !sigismember(&set, SIGUSR2) && strcmp(here, \"/\") && fcntl(1, F_GETFD) == 0 && log < 8;
        char *page = (char *)((size_t)&zeros[4096] & -4096);
        fresh &= page[0]++ == 0;
        switch (b[0] % 16) {
          case 1: sigaddset(&set, SIGUSR2), sigprocmask(SIG_BLOCK, &set, 0); break;
          case 2: fresh &= !pthread_create(&thread, 0, nothing, 0) && !pthread_join(thread, 0); break;
          case 3: if (!fork()) _exit(7); fresh &= wait(&status) > 0 && WEXITSTATUS(status) == 7; break;
          case 4: chdir(\"/\"); break;
          case 5: close(1), fresh &= open(\"/dev/null\", O_RDONLY | O_CLOEXEC) == 1; break;
          case 6: mprotect(page, 4096, PROT_READ); break;
          case 7: for (int i = 0; i < 140; i++) dup(0); break;
          case 8: signal(SIGUSR1, on_signal), raise(SIGUSR1), fresh &= own == 6; break;
          case 9: memset(zeros, 1, sizeof zeros); break;
        }";
    let (runs, processes) = runs_and_processes(code, "", "");
    assert!(runs >= 400 && processes > 40, "{runs} runs in {processes} processes");
}

#[test]
fn a_write_that_bypasses_the_interception_still_sees_a_closed_stream() {
    let code = "for (int i = 0; i < 600; i++) fresh &= write(1, b, 1) == 1 && lseek(0, 0, SEEK_SET) == 0 && !read(0, b, 0);";
    let (runs, processes) = runs_and_processes(code, "", "");
    assert!(runs >= 400 && (processes < 40) == can_rewind(), "{runs} runs in {processes} processes");
    runs_and_processes(&format!("{code} if (b[0] % 8 == 1) close(1), fresh &= write(1, b, 1) == -1"), "", "");
}

/// Most inputs spoil the state, and then crash or loop for ever. The log has a process's id for each run, or 0.
const FAILING: &str = "
    static int is_spoilt;
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
      int log = open(getenv(\"LOG\"), O_WRONLY | O_APPEND), mark = is_spoilt ? 0 : getpid(), way = size ? data[0] % 5 : 0;
      write(log, &mark, 4), close(log);
      is_spoilt = way != 0;
      if (way == 1) *(volatile int *)8 = 0;
      if (way == 2) abort();
      if (way == 3) return 100 / (data[0] % 5 - way);
      for (volatile int turns = way; turns;) ;
      return 0;
    }";

#[test]
fn a_crash_or_an_endless_loop_needs_no_new_process_and_leaves_no_state() {
    let main = "int main(void) { uint8_t byte = getchar(); return LLVMFuzzerTestOneInput(&byte, 1); }";
    for (flags, rest) in [("-fsanitize=fuzzer", ""), ("", main)] {
        let sandbox = Sandbox::with_program(flags, &format!("{FAILING}{rest}"));
        sandbox
            .write("log", "")
            .ok("LOG=$PWD/log brink fuzz --writable log -o out -s 1 -E 3000 -t 100 -- ./a");
        let mut marks = std::fs::read(sandbox.path("log")).unwrap().as_chunks::<4>().0.to_vec();
        marks.sort_unstable();
        marks.dedup();
        assert!(marks[0] != [0; 4] && (marks.len() < 100) == can_rewind(), "{} processes", marks.len());
        let mut found = sandbox.found();
        found.sort();
        assert_eq!(found, ["10 hang", "7 crash", "8 crash", "9 divide-by-zero"]);
    }
}

#[test]
fn snapshot_restore_can_be_turned_off() {
    let (runs, processes) = runs_and_processes("", "", "--without rewinding");
    assert_eq!(runs, processes);
}

#[test]
fn restoring_leaves_the_fields_that_the_kernel_keeps_for_rseq() {
    // The first run of each process is moved to another core, which the C library learns from those fields.
    let source = "#include <sched.h>
        int main(void) {
          cpu_set_t cores; int process = getpid(), log = open(\"log\", O_WRONLY | O_APPEND), last = 0, seen;
          int first = open(\"log\", O_RDONLY), size = lseek(first, 0, SEEK_END), core = atoi(getenv(\"CORE\"));
          while (size >= 4 && pread(first, &seen, 4, size -= 4) == 4) last |= seen == process;
          if (!last) write(log, &process, 4);
          while (sched_getaffinity(0, sizeof cores, &cores), CPU_COUNT(&cores) > 1 || !CPU_ISSET(core, &cores)) usleep(2000);
          for (int tries = 0; sched_getcpu() != core; tries++) if (tries == 9) abort();
          return getchar();
        }";
    let allowed = sched_getaffinity(Pid::this()).unwrap();
    let cores = Vec::from_iter((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)));
    let (start, goal) = (cores[0], cores[cores.len() - 1]);
    let sandbox = Sandbox::with_program("-O1", source);
    let script = format!(
        "CORE={goal} exec taskset -c {start} brink fuzz --writable log -o out -s 1 -E 50 -t 20000 -- ./a"
    );
    let mut fuzzer = sandbox.write("log", "").command(&script).stderr(Stdio::null()).spawn().unwrap();
    let (mut wanted, mut moved) = (CpuSet::new(), 0);
    wanted.set(goal).unwrap();
    while fuzzer.try_wait().unwrap().is_none() {
        for &process in std::fs::read(sandbox.path("log")).unwrap().as_chunks::<4>().0.iter().skip(moved) {
            sched_setaffinity(Pid::from_raw(i32::from_ne_bytes(process)), &wanted).ok();
            moved += 1;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let report = sandbox.json("brink report out --format json");
    assert_eq!((sandbox.found(), report["flaky"].as_array().unwrap().len()), (vec![], 0));
    assert_eq!(moved < 25, can_rewind(), "{moved} processes");
}
