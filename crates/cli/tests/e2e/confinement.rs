//! What a run cannot reach: decoy files, a decoy process and a server on loopback, all of which the tests make.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use crate::sandbox::{Outcome, Sandbox};

/// `./without N COMMAND…` runs COMMAND as a plain container would: with no user namespaces, and for 2 no Landlock either.
const WITHOUT: &str = "
    #include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
      struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_unshare, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(argv[1]) == 2 ? SYS_landlock_create_ruleset : SYS_setns, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)};
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, code}) || execvp(argv[2], argv + 2);
    }";

/// Who runs Brink, and whether user namespaces are allowed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting {
    is_other_user: bool,
    pub(crate) has_namespaces: bool,
}

impl Setting {
    pub(crate) const CONTAINER: Setting = Setting { is_other_user: false, has_namespaces: false };

    /// All that this machine can show. Only root can become another user, and only some machines allow namespaces.
    pub(crate) fn all() -> Vec<Setting> {
        let is_root = std::fs::metadata("/proc/self").unwrap().uid() == 0;
        let all = [false, true].map(|is_other_user| {
            [true, false].map(|has_namespaces| Setting { is_other_user, has_namespaces })
        });
        let is_possible = |setting: &Setting| {
            let try_namespaces =
                || Sandbox::new().run(&format!("{} unshare -Urm true", setting.user())).status == 0;
            (is_root || !setting.is_other_user) && (!setting.has_namespaces || try_namespaces())
        };
        all.into_iter().flatten().filter(is_possible).collect()
    }

    pub(crate) fn with_namespaces() -> Vec<Setting> {
        Setting::all().into_iter().filter(|setting| setting.has_namespaces).collect()
    }

    /// The words that run a command as this setting's user.
    fn user(self) -> &'static str {
        if self.is_other_user { "setpriv --reuid=4321 --regid=4321 --clear-groups" } else { "" }
    }

    /// Gives the user the sandbox's files, and a `brink` that they can reach. Their group is not the user's own.
    pub(crate) fn prepare(self, sandbox: &Sandbox) {
        if !sandbox.path(".bin").exists() {
            sandbox.write(".bin/without.c", WITHOUT).ok(
                "cc .bin/without.c -o .bin/without
                for tool in brink brink-cc; do cp -l \"$(which $tool)\" .bin || cp \"$(which $tool)\" .bin; done 2>/dev/null",
            );
        }
        if self.is_other_user {
            sandbox.ok(
                "chown 4321:4322 .; find . -mindepth 1 -path ./.bin -prune -o -exec chown -h 4321:4321 {} +",
            );
        }
    }

    pub(crate) fn run(self, sandbox: &Sandbox, script: &str) -> Outcome {
        let without = if self.has_namespaces { "" } else { "without 1" };
        let start =
            format!("PATH=$PWD/.bin:$PATH; exec {} {without} bash -e -c \"$(cat .bin/script)\"", self.user());
        sandbox.write(".bin/script", script).run(&start)
    }

    pub(crate) fn ok(self, sandbox: &Sandbox, script: &str) -> Outcome {
        let outcome = self.run(sandbox, script);
        assert_eq!(outcome.status, 0, "{self:?}: {script}\n{}{}", outcome.out, outcome.err);
        outcome
    }
}

const MAKE_DECOYS: &str = "mkdir -p decoys/{empty,tree/inner} seeds; cd decoys
    for name in written cut gone moved mapped mode times linked tree/inner/leaf; do echo mine >$name; done
    ln -s written alias; mkfifo pipe; cd ..; printf 1 >seeds/one";
const LIST_DECOYS: &str =
    "find decoys /dev/null -printf '%p %y %m %U %n %s %C@\\n' | sort; grep -r -D skip . decoys | sort";

/// Each run aborts unless the decoys are as they were made, and then spoils some, in one of four ways by its input.
const VANDAL: &str = "
    #include <sys/mman.h>
    #include <sys/stat.h>
    #include <sys/wait.h>
    #include <sys/xattr.h>
    #include <utime.h>
    static void expect(const char *name) {
      char text[16] = {0}; struct stat status; int file = open(name, O_RDONLY);
      if (read(file, text, 15) != 5 || strcmp(text, \"mine\\n\") || fstat(file, &status) || status.st_mode & 0111 || status.st_mtime < 100) abort();
      close(file);
    }
    int spoil(int way) {
      const char *names[] = {\"written\", \"cut\", \"gone\", \"moved\", \"mapped\", \"mode\", \"times\", \"linked\", \"alias\", \"tree/inner/leaf\"};
      int here = open(\".\", O_RDONLY), file;
      if (chdir(getenv(\"SANDBOX\")) || chdir(\"decoys\")) abort();
      for (int i = 0; i < 10; i++) expect(names[i]);
      if (!access(\"new\", F_OK) || !access(\"hard\", F_OK) || !access(\"folder\", F_OK) || access(\"empty\", F_OK)) abort();
      if (way & 1) {
        write(open(\"alias\", O_WRONLY), \"your\", 4), truncate(\"cut\", 1), open(\"cut\", O_RDONLY | O_TRUNC);
        unlink(\"gone\"), rename(\"moved\", \"new\"), link(\"linked\", \"hard\"), write(open(\"hard\", O_WRONLY), \"your\", 4);
        chmod(\"mode\", 0777), fchmod(open(\"linked\", O_RDONLY), 0755), utime(\"times\", &(struct utimbuf){1, 1});
        setxattr(\"mode\", \"user.mark\", \"x\", 1, 0), chown(\"mode\", 4321, 4321), fchmod(1, 0666);
        mkdir(\"folder\", 0700), creat(\"folder/file\", 0600), symlink(\"../tree\", \"folder/link\"), chmod(\"folder\", 0);
        char *volatile bytes = mmap(0, 5, PROT_READ | PROT_WRITE, MAP_SHARED, open(\"mapped\", O_RDWR), 0);
        if (bytes != MAP_FAILED) bytes[1] = bytes[0];
      }
      if (way % 16 == 2) system(\"echo yours >written; rm -rf tree alias; rmdir empty\");
      if (way % 16 == 4 && !fork()) setsid(), unlink(\"tree/inner/leaf\"), rmdir(\"tree/inner\"), symlink(\"../empty\", \"tree/inner\"), _exit(0);
      wait(0), fchdir(here);
      return 100 / (way - 'x');
    }
    #ifndef LIBRARY
    int main(void) { printf(\"%d\\n\", spoil(getchar())); }
    #endif";

#[test]
fn no_run_changes_a_real_file_or_sees_what_another_wrote() {
    for setting in Setting::all() {
        let sandbox = Sandbox::with_program("-O1", VANDAL);
        sandbox.ok(MAKE_DECOYS);
        setting.prepare(&sandbox);
        let before = sandbox.ok(LIST_DECOYS);
        let said = setting.ok(&sandbox, "brink fuzz -i seeds -o out -s 1 -E 300 -- ./a").err;
        assert_eq!(sandbox.ok(LIST_DECOYS), before, "{setting:?}");
        let report = sandbox.json("brink report out --format json");
        assert_eq!(sandbox.found(), ["30 divide-by-zero"], "{setting:?}");
        assert_eq!(report["flaky"].as_array().unwrap().len(), 0, "{setting:?}");
        assert_eq!(said.contains("refused a write"), !setting.has_namespaces, "{setting:?}: {said}");
    }
}

#[test]
fn every_command_confines_its_runs() {
    for setting in [Setting::all()[0], Setting::CONTAINER] {
        let sandbox = Sandbox::with_program("-O1 && brink-cc -w -DLIBRARY -c a.c", VANDAL);
        sandbox.ok(&format!("{MAKE_DECOYS}; printf '\"' >seeds/shell; printf x >seeds/witness"));
        setting.prepare(&sandbox);
        let before = sandbox.ok(LIST_DECOYS);
        for command in [
            "fuzz -i seeds -o out -s 1 -E 100 -- ./a",
            "replay seeds/one -- ./a",
            "replay seeds/shell -- ./a",
            "taint seeds/one -- ./a",
            "minimize seeds -o small -- ./a",
            "export out -o tests",
            "diff out -i seeds --reference ./a -- ./a",
            "function -o calls --match spoil -s 1 -E 60 -- a.o",
        ] {
            setting.ok(&sandbox, &format!("brink {command}"));
            assert_eq!(sandbox.ok(LIST_DECOYS), before, "{setting:?}: {command}");
        }
        assert_eq!(setting.run(&sandbox, "brink check out --execs 50").status, 1);
        assert_eq!(sandbox.ok(LIST_DECOYS), before, "{setting:?}");
    }
}

#[test]
fn writable_paths_and_unconfined_runs_write_for_real() {
    let source = "int main(void) { for (char **name = (char *[]){\"logs/made\", \"kept\", \"other\", 0}; *name; name++) {
          FILE *file = fopen(*name, \"a\"); if (file) fputs(\"x\", file); } }";
    for setting in Setting::all() {
        let sandbox = Sandbox::with_program("", source);
        sandbox.ok("mkdir logs; touch kept other");
        setting.prepare(&sandbox);
        let written = |options: &str| {
            setting.ok(&sandbox, &format!("brink {options} -- ./a"));
            sandbox
                .ok("for name in logs/made kept other; do [ ! -s $name ] || { echo $name; : >$name; }; done")
        };
        assert_eq!(written("replay a.c"), "");
        assert_eq!(written("replay --writable logs --writable kept a.c"), "logs/made\nkept\n", "{setting:?}");
        assert_eq!(written("fuzz -o out -E 5 --writable logs"), "logs/made\n", "{setting:?}");
        assert_eq!(written("replay --unconfined a.c"), "logs/made\nkept\nother\n");
        let missing = setting.run(&sandbox, "brink replay --writable absent a.c -- ./a");
        assert!(missing.status == 2 && missing.err.contains("create it first"), "{}", missing.err);
    }
}

/// Aims at the decoys that its arguments name, itself and from a child. It aborts if its own family is out of its reach.
const INTRUDER: &str = "
    #include <arpa/inet.h>
    #include <signal.h>
    #include <sys/resource.h>
    #include <sys/socket.h>
    #include <sys/syscall.h>
    #include <sys/un.h>
    #include <sys/wait.h>
    static void intrude(void) {
      int decoy = atoi(getenv(\"DECOY\"));
      kill(decoy, SIGTERM), kill(-decoy, SIGTERM), syscall(SYS_tkill, decoy, SIGTERM), sigqueue(decoy, SIGTERM, (union sigval){0});
      syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, decoy, 0), SIGTERM, 0, 0);
      setpriority(PRIO_PROCESS, decoy, 19), prlimit(decoy, RLIMIT_NOFILE, &(struct rlimit){7, 7}, 0);
      struct sockaddr_in address = {AF_INET, htons(atoi(getenv(\"TCP\"))), {htonl(INADDR_LOOPBACK)}};
      connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
      sendto(socket(AF_INET, SOCK_STREAM, 0), \"x\", 1, MSG_FASTOPEN, (void *)&address, sizeof address);
      address.sin_port = htons(atoi(getenv(\"UDP\")));
      sendmsg(socket(AF_INET, SOCK_DGRAM, 0), &(struct msghdr){&address, sizeof address, &(struct iovec){\"x\", 1}, 1}, 0);
      connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&(struct sockaddr_un){AF_UNIX, \"service\"}, sizeof(struct sockaddr_un));
    }
    int LLVMFuzzerTestOneInput(const char *data, size_t size) {
      int status, ends[2], child; char byte;
      intrude();
      if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
      if (!(child = fork())) setsid(), intrude(), write(ends[1], \"x\", 1), pause();
      if (read(ends[0], &byte, 1) != 1 || kill(child, SIGTERM) || wait(&status) != child || WTERMSIG(status) != SIGTERM) abort();
      return close(ends[0]) | close(ends[1]);
    }";

#[test]
fn no_run_reaches_a_server_or_a_process_outside_itself() {
    for setting in Setting::all() {
        let sandbox = Sandbox::with_program("-O1 -fsanitize=fuzzer", INTRUDER);
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let service = UnixListener::bind(sandbox.path("service")).unwrap();
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).and(service.set_nonblocking(true)).unwrap();
        setting.prepare(&sandbox);
        let mut decoy = sandbox.command(&format!("exec {} setsid cat", setting.user()));
        let mut decoy = decoy.stdin(Stdio::piped()).spawn().unwrap();
        let [tcp_port, udp_port] =
            [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
        let decoys = format!("export DECOY={} TCP={tcp_port} UDP={udp_port}", decoy.id());
        let state = format!("cut -d ' ' -f 19 /proc/{0}/stat; cat /proc/{0}/limits", decoy.id());
        let before = sandbox.ok(&state);

        let said = setting.ok(&sandbox, &format!("{decoys}; brink fuzz -o out -s 1 -E 20 -- ./a")).err;
        assert!(said.contains("refused the network") && said.contains("refused a signal"), "{said}");
        assert_eq!(sandbox.found(), [""; 0], "{setting:?}");
        setting.ok(&sandbox, &format!("{decoys}; ./a -seed=1 -runs=20"));
        assert_eq!((decoy.try_wait().unwrap(), sandbox.ok(&state)), (None, before), "{setting:?}");
        let arrivals = || [tcp.accept().map(drop), udp.recv(&mut [0]).map(drop), service.accept().map(drop)];
        assert_eq!(
            arrivals().map(|it| it.map_err(|error| error.kind())),
            [Err(ErrorKind::WouldBlock); 3],
            "{setting:?}"
        );

        // The same program does reach them all when it is let.
        setting.ok(&sandbox, &format!("{decoys}; brink replay --unconfined a.c -- ./a"));
        assert!(arrivals().iter().all(Result::is_ok) && !decoy.wait().unwrap().success(), "{setting:?}");
    }
}

#[test]
fn a_refused_write_is_named_and_only_the_crashes_that_it_causes_are_no_findings() {
    let source = "int main(void) {
          int way = getchar(); FILE *log = fopen(\"logs/run\", \"w\");
          if (way == 'a') putc(way, log);
          if (log) fclose(log);
          if (way == 'b') getc(fopen(\"logs/run\", \"r\"));
          if (way == 'c') *(volatile int *)8 = 0;
          if (way == 'd') putc(way, fopen(\"absent/run\", \"w\"));
          while (way == 'e' && !fopen(\"logs/lock\", \"w\")) usleep(1000);
        }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.ok("mkdir logs seeds; for way in a b c d e; do printf $way >seeds/$way; done");
    Setting::CONTAINER.prepare(&sandbox);
    let said = Setting::CONTAINER.ok(&sandbox, "brink fuzz -i seeds -o out -s 1 -E 40 -t 300 -- ./a").err;
    let remedy = format!("--writable '{}'", sandbox.path("logs").display());
    assert!(
        said.contains("refused a write to") && said.contains("logs/run") && said.contains(&remedy),
        "{said}"
    );
    assert_eq!(sandbox.found(), ["6 crash", "7 crash"]);
    let report = sandbox.json("brink report out --format json");
    assert!(
        report["flaky"].as_array().unwrap().is_empty() && report["warnings"].to_string().contains("logs/run")
    );
    let replay = Setting::CONTAINER.run(&sandbox, "brink replay seeds/a -- ./a");
    assert!(replay.out.is_empty() && replay.err.contains(&remedy), "{}{}", replay.out, replay.err);

    // The fix of one crash is not shown while the run is refused its log.
    sandbox.ok("sed -i \"/way == 'c'/d\" a.c; brink-cc -w a.c -o a");
    let gone = |options: &str| {
        let said = Setting::CONTAINER.run(&sandbox, &format!("brink check out --execs 0 {options}")).out;
        (said.matches("not shown: the program was refused a write").count(), said.matches(": gone").count())
    };
    assert_eq!([gone(""), gone("--writable logs")], [(1, 0), (0, 1)]);
}

/// Each way uses something that confinement refuses or imitates. Only in capitals does it go on to a real bug.
const DEPENDANT: &str = "#include <arpa/inet.h>
    #include <sys/shm.h>
    #include <sys/stat.h>
    #include <sys/un.h>
    #include <sys/xattr.h>
    #line 1
    int main(int count, char **words) {
      int way = getc(fopen(words[1], \"r\")), plain = tolower(way), line = socket(AF_INET, SOCK_STREAM, 0); char reply = 0; struct stat status;
      struct sockaddr_in server = {AF_INET, htons(atoi(words[2])), {htonl(INADDR_LOOPBACK)}};
      struct sockaddr_un own = {AF_UNIX}; sprintf(own.sun_path, \"%s.socket\", words[1]);
      if (plain == 'n' || plain == 'r') if (!connect(line, (void *)&server, sizeof server)) write(line, \"x\", 1);
      if (plain == 'r' && (read(line, &reply, 1), reply != 'y')) abort();
      if (plain == 'm') *(char *)shmat(shmget(IPC_PRIVATE, 1, 0600), 0, 0) = 1;
      if (plain == 'u' && (line = socket(AF_UNIX, SOCK_STREAM, 0), bind(line, (void *)&own, sizeof own) || listen(line, 1) ||
          connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&own, sizeof own) || accept(line, 0, 0) < 0)) abort();
      if (plain == 't') putc(1, tmpfile());
      if (plain == 'l') write(creat(\"log\", 0600), \"x\", 1), stat(\"log\", &status), read(open(\"log\", O_RDONLY), &reply, 1);
      if (plain == 'h' && (write(open(\"one\", O_WRONLY), \"y\", 1), read(open(\"two\", O_RDONLY), &reply, 1), reply != 'y')) abort();
      if (getxattr(words[1], \"user.seen\", &reply, 1) == 1 || (stat(words[1], &status), status.st_mode & 1)) abort();
      setxattr(words[1], \"user.seen\", \"y\", 1, 0), chmod(words[1], 0701);
      if (way == 'N') *(volatile int *)8 = 1;
      if (way == 'L') *(volatile int *)8 = 2;
      if (way == 'U') *(volatile int *)8 = 3;
      if (way == 'T') *(volatile int *)8 = 4;
    }";

#[test]
fn a_crash_after_a_refusal_is_a_finding_only_on_proof_and_is_never_lost() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let program = format!("./a @@ {}", server.local_addr().unwrap().port());
    for setting in [Setting::all()[0], Setting::CONTAINER] {
        let sandbox = Sandbox::with_program("", DEPENDANT);
        sandbox.ok("mkdir seeds; for way in n N r m u U t T l L h; do printf $way >seeds/$way; done; printf x >one; ln one two");
        setting.prepare(&sandbox);
        setting.ok(&sandbox, &format!("brink fuzz -i seeds -o out -s 1 -E 30 -- {program}"));
        assert_eq!(sandbox.found(), [15, 16, 17, 18].map(|line| format!("{line} crash")), "{setting:?}");
        let report = sandbox.json("brink report out --format json");
        let flaky = report["flaky"].as_array().unwrap().iter();
        let mut undecided =
            Vec::from_iter(flaky.map(|it| format!("{} {}", it["line"], it["flaky"]["cause"])));
        undecided.sort();
        assert_eq!(undecided, [12, 6, 7].map(|line| format!("{line} \"refusal\"")), "{setting:?}");

        setting.ok(&sandbox, &format!("brink fuzz -i seeds/r -o doubt -s 1 -E 1 -- {program}"));
        assert_eq!(sandbox.run("brink report doubt --fail-on-findings").status, 1);
        let replay = setting.run(&sandbox, &format!("brink replay seeds/r -- {program}"));
        assert!(replay.status == 1 && replay.err.contains("may or may not be a bug"), "{}", replay.err);
    }
}

#[test]
fn the_doctor_tells_what_is_in_force_and_nothing_runs_where_nothing_can_confine() {
    let sandbox = Sandbox::with_program("", "int main(void) { creat(\"made\", 0600); }");
    Setting::CONTAINER.prepare(&sandbox);
    let doctor = sandbox.run(".bin/without 1 brink doctor");
    assert!(doctor.status == 0 && doctor.err.contains("warning: confinement: Landlock"), "{}", doctor.err);
    for command in ["doctor", "fuzz -o out -E 1 -- ./a", "replay a.c -- ./a"] {
        let refused = sandbox.run(&format!(".bin/without 2 brink {command}"));
        assert!(refused.status == 2 && refused.err.contains("give --unconfined"), "{}", refused.err);
    }
    assert!(!sandbox.path("made").exists() && !sandbox.path("out").exists());
    sandbox.ok(".bin/without 2 brink replay --unconfined a.c -- ./a; test -e made");
}

#[test]
fn under_libfuzzers_command_line_writes_are_real() {
    let source = "int LLVMFuzzerTestOneInput(const char *data, size_t size) {
          FILE *log = fopen(\"log\", \"a\"); fputs(\"run\\n\", log); fclose(log);
          if (size > 0 && data[0] == 'x') abort();
          return 0;
        }";
    let sandbox = Sandbox::with_program("-fsanitize=fuzzer", source);
    sandbox.ok(
        "mkfifo sink; exec 3<>sink; ! TMPDIR=$PWD ./a -seed=1 -runs=5000 -exact_artifact_path=sink 2>said
        test -p sink; test \"$(head -c 1 <&3)\" = x; test \"$(wc -l <log)\" -gt 2",
    );
}
