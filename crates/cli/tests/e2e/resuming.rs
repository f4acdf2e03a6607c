//! No work is lost: to `kill -9`, to a full disk, or to a new build.

mod following;
mod index;

use std::process::Stdio;
use std::time::Duration;

use rand::{RngExt, SeedableRng};

use crate::campaigns::PARSER;
use crate::processes::{eventually, processes_in};
use crate::sandbox::Sandbox;

/// Keeps finding inputs and errors for a long while.
const MAZE: &str =
    "#define ROOM(n) case n: if (v[1] > n) total ^= v[1] + n; else if (v[1] & 1 << n % 31) putchar(n); break;
    #define ROOMS(n) ROOM(n##1) ROOM(n##2) ROOM(n##3) ROOM(n##4) ROOM(n##5) ROOM(n##6) ROOM(n##7) ROOM(n##8)
    int main(void) {
      int v[2], total = 0; fclose(fopen(\"litter\", \"w\"));
      while (fread(v, 4, 2, stdin) == 2) switch (v[0]) {
        ROOMS(1)
        ROOMS(2)
        ROOMS(3)
        ROOMS(4)
        ROOMS(5)
        ROOMS(6)
      }
      return total == 1;
    }";

/// Each input of the queue with its checksum, and each finding's id.
const SAVED: &str = "cd out/default 2>/dev/null || exit 0; find queue -type f -exec cksum {} + 2>/dev/null || :; ls findings 2>/dev/null || :";

/// What Brink has left in the sandbox's `tmp`, and the working folders in memory that show the sandbox.
fn scratch_of(sandbox: &Sandbox) -> String {
    sandbox.ok("find tmp -mindepth 1 ! -empty; find /dev/shm -lname \"$PWD/a.c\" 2>/dev/null || :")
}

#[test]
fn twenty_kills_lose_nothing_and_leave_nothing() {
    let (sandbox, mut rng) = (Sandbox::with_program("-O1", MAZE), brink_solver::Random::seed_from_u64(1));
    let (fuzz, mut saved) = ("mkdir -p tmp; TMPDIR=$PWD/tmp exec brink fuzz -o out -j 2", String::new());
    for _ in 0..20 {
        let mut fuzzer = sandbox.command(&format!("{fuzz} -- ./a")).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(rng.random_range(0..500)));
        fuzzer.kill().unwrap();
        assert_eq!(fuzzer.wait().unwrap().code(), None);
        let now = sandbox.ok(SAVED);
        assert!(saved.lines().all(|line| now.contains(line)));
        saved = now;
    }
    eventually("cleaned up", || processes_in(&sandbox) == 0);
    sandbox.ok(&format!("{fuzz} -E 2000 -- ./a"));
    let now = sandbox.ok(SAVED);
    assert!(saved.lines().all(|line| now.contains(line)));
    assert!(!sandbox.findings().is_empty());
    assert_eq!((scratch_of(&sandbox), processes_in(&sandbox)), (String::new(), 0));
    let numbers = sandbox.ok("ls out/default/queue | cut -c4-9");
    assert!(numbers.lines().zip(0..).all(|(number, expected)| number.parse() == Ok(expected)), "{numbers}");
    assert_eq!(sandbox.ok("ls -A . out/default | grep -c 'litter\\|staging' || :"), "0\n");
}

#[test]
fn a_full_disk_stops_the_campaign_and_it_resumes() {
    // Only root can mount a small disk, so this library fails the writes beneath `out` after a given number.
    let disk = "#include <dlfcn.h>
        #include <errno.h>
        ssize_t write(int fd, const void *start, size_t len) {
          static int count; char link[32], path[4096] = \"\";
          sprintf(link, \"/proc/self/fd/%d\", fd); readlink(link, path, sizeof path - 1);
          if (strstr(path, \"/out/\") && ++count > atoi(getenv(\"ROOM\"))) return errno = ENOSPC, -1;
          return ((__typeof__(&write))dlsym(RTLD_NEXT, \"write\"))(fd, start, len);
        }";
    let (sandbox, mut saved) = (Sandbox::with_program("-O1", MAZE), String::new());
    sandbox
        .write("disk.c", format!("{}{disk}", crate::sandbox::HEADERS))
        .ok("cc -w -shared -fPIC disk.c -o disk.so");
    for room in [0, 2, 9, 30] {
        let stopped = sandbox.run(&format!(
            "ROOM={room} LD_PRELOAD=/dev/fd/9 brink fuzz -o out -s 1 -E 100000 -- ./a 9<disk.so"
        ));
        assert!(
            stopped.status == 2
                && stopped.err.contains("free some space")
                && stopped.err.contains("No space left"),
            "{}",
            stopped.err
        );
        let now = sandbox.ok(SAVED);
        assert!(saved.lines().all(|line| now.contains(line)));
        saved = now;
    }
    let now =
        sandbox.ok(&format!("brink fuzz -o out -s 1 -E 1000 -- ./a; brink report out >/dev/null; {SAVED}"));
    assert!(!saved.is_empty() && saved.lines().all(|line| now.contains(line)) && now.len() > saved.len());
}

#[test]
fn a_new_build_keeps_the_corpus_and_says_what_no_longer_occurs() {
    let source =
        "int main(void) {\n int n = 0; read(0, &n, 4);\n printf(\"%d\", n + 1);\n printf(\"%d\", n - 1); }";
    let sandbox = Sandbox::with_program("", source);
    let fuzz = |script: &str| {
        sandbox.run(&format!("{script}; brink-cc -w a.c -o a; brink fuzz -o out -s 1 -E 200 -- ./a")).err
    };
    let state = || {
        sandbox
            .findings()
            .iter()
            .map(|finding| (finding["line"].as_u64().unwrap(), finding["gone"] == true))
            .collect::<Vec<_>>()
    };
    assert!(!fuzz(":").contains("has changed") && !fuzz(":").contains("has changed"));
    let queue = sandbox.ok("ls out/default/queue");

    let said = fuzz("sed -i 's/n + 1/n | 1/' a.c");
    assert!(said.contains("no longer occurs: a.c:3:") && said.contains("1 of its 2 findings"), "{said}");
    assert_eq!(state(), [(3, true), (4, false)]);
    assert!(sandbox.ok("ls out/default/queue").starts_with(&queue));
    assert!(sandbox.ok("brink report out").contains("1 no longer occurring"));

    fuzz("sed -i 's/n | 1/n + 1/; s/n - 1/n | 1/' a.c");
    assert_eq!(state(), [(3, false), (4, true)]);
    fuzz("sed -i 's/n + 1/n/' a.c");
    assert_eq!(sandbox.run("brink report out --fail-on-findings").status, 0);
}

#[test]
fn priorities_outlast_a_start() {
    let sandbox =
        Sandbox::with_program("-O1", &PARSER.replace("total == 3", "record[0] * 2u + 0u * record[1] == 7"));
    let attempts = || {
        let state = sandbox.json("brink fuzz -o out -s 1 -E 3000 -- ./a; cat out/default/search.json");
        state["attempts"].as_object().unwrap().clone()
    };
    let (before, after) = (attempts(), attempts());
    let grown =
        |(name, count): (&String, &serde_json::Value)| Some(after.get(name)?.as_u64().cmp(&count.as_u64()));
    let changes: Vec<_> = before.iter().filter_map(grown).collect();
    assert!(
        changes.iter().all(|change| change.is_ge()) && changes.iter().any(|change| change.is_gt()),
        "{before:?} {after:?}"
    );
}

#[test]
fn findings_that_were_left_unexamined_are_counted_and_taken_up() {
    // Each examination takes several of these slow runs, so no machine can do them all in the time.
    let errors = "sink = big + big;\n".repeat(40);
    let source = format!(
        "volatile int sink, big = 2000000000;
        int main(void) {{ getchar(); usleep(40000);\n{errors} }}"
    );
    let sandbox = Sandbox::with_program("-O1", &source);
    let unexamined = || sandbox.findings().iter().filter(|finding| finding["stack"][0].is_null()).count();

    let said = sandbox.run("brink fuzz -o out -s 1 --time 1 -- ./a").err;
    assert!(said.contains(&format!("40 found, {} not yet examined", unexamined())), "{said}");
    let said = sandbox.run("brink fuzz -o out -s 1 --execs 5 -- ./a").err;
    assert_eq!((sandbox.findings().len(), unexamined()), (40, 0), "{said}");
}
