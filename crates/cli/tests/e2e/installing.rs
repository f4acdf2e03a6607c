//! The programs away from the checkout, and `brink doctor` on machines that have something amiss.

use crate::sandbox::{Sandbox, repository};

const PROGRAMS: &str = r#""$(dirname "$(command -v brink)")""#;

/// Runs its arguments where `personality` can only be asked, as some containers have it.
const CONTAINER: &str = "#include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
      struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_personality, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16), BPF_JUMP(BPF_JMP | BPF_JEQ, 0xffffffff, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
      struct sock_fprog filter = {6, rules};
      if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 99;
      return execvp(argv[1], argv + 1);
    }";

#[test]
fn the_two_programs_that_cargo_installs_are_enough() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!("mkdir bin; cp {PROGRAMS}/{{brink,brink-cc}} bin; bin/brink doctor"));
    assert!(outcome.status == 0 && outcome.err.is_empty(), "{}", outcome.err);
    let checks = Vec::from_iter(outcome.out.lines().map(|line| line.split(": ").nth(1).unwrap()));
    assert_eq!(
        checks,
        ["clang", "DFSan", "C++", "confinement", "addresses", "taint", "core dumps", "32 bits"]
    );
    assert_eq!(sandbox.ok("readlink bin/brink-c++"), "brink-cc\n");
}

#[test]
fn the_doctor_gives_the_remedy_for_each_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("container.c", CONTAINER).ok(
        r#"cc container.c -o container; mkdir alone bare resources; cp "$(command -v brink)" alone
        clang=clang-$(brink-cc -dumpversion | cut -d. -f1); ln -s "$($clang -print-resource-dir)/include" resources
        printf '#!/bin/sh\nexec %s -resource-dir "$SANDBOX/resources" "$@"' "$(command -v $clang)" > bare/$clang; chmod +x bare/*"#,
    );
    for (command, cause, remedy) in [
        ("alone/brink doctor", "fault: clang: cannot run", "keep brink-cc beside brink"),
        (&format!("PATH=/absent {PROGRAMS}/brink doctor"), "fault: clang: ", "apt-get install clang-"),
        ("PATH=$PWD/bare:$PATH brink doctor", "fault: DFSan: ", "remedy: install libclang-rt-"),
        ("TMPDIR=/absent brink doctor", "cannot make a folder", "set TMPDIR"),
    ] {
        let outcome = sandbox.run(command);
        assert!(
            outcome.status == 2 && outcome.err.contains(cause) && outcome.err.contains(remedy),
            "{}",
            outcome.err
        );
    }
    let said = sandbox.run("./container brink doctor").err;
    assert!(
        said.contains("addresses: the system does not let") && said.contains("seccomp=unconfined"),
        "{said}"
    );
}

#[test]
fn the_package_has_all_that_a_user_needs() {
    let sandbox = Sandbox::new();
    let build =
        format!("mv \"$('{}' {PROGRAMS})\" brink.deb", repository().join("scripts/build-deb").display());
    let needs = sandbox.ok(&format!("{build}; dpkg-deb -x brink.deb root; dpkg-deb -f brink.deb Depends"));
    assert!(
        ["clang-", "libclang-rt-", "libllvm", "libc6"].iter().all(|name| needs.contains(name)),
        "{needs}"
    );
    assert!(sandbox.ok("root/usr/bin/brink doctor").contains("ok: taint"));
    assert!(sandbox.ok("zcat root/usr/share/man/man1/{brink-fuzz,brink-c++}.1.gz").contains(r"\-\-solver"));
    let complete = "source root/usr/share/bash-completion/completions/brink
        COMP_WORDS=(brink fuzz --solver an) COMP_CWORD=3; _brink brink an --solver; echo ${COMPREPLY[*]}";
    assert_eq!(sandbox.ok(complete), "angora anneal\n");
}
