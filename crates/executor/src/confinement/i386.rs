//! The system calls of 32-bit programs, such as the judge of `-fbrink-model=ilp32`.
//!
//! The monitor knows only the 64-bit calls. So a 32-bit program gets just those that need no judging: it can reach no
//! socket and no other process, and can set no file's mode, owner or times. The view or Landlock confines its writes.

use nix::libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, ENOSYS, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
};
use seccompiler::{BpfProgram, sock_filter};

const AUDIT_ARCH_I386: u32 = 0x4000_0003;

#[rustfmt::skip]
const ALLOWED: &[u32] = &[
    // exit, fork, waitpid, execve, wait4, clone, vfork, exit_group
    1, 2, 7, 11, 114, 120, 190, 252,
    // read, write, open, close, creat, lseek, dup, pipe, dup2, ftruncate, fsync, _llseek, readv, writev, pread64, pwrite64
    3, 4, 5, 6, 8, 19, 41, 42, 63, 93, 118, 140, 145, 146, 180, 181,
    // ftruncate64, fcntl64, openat, dup3, pipe2, memfd_create
    194, 221, 295, 330, 331, 356,
    // unlink, chdir, rename, mkdir, rmdir, umask, fchdir, getcwd, mkdirat, unlinkat, renameat
    10, 12, 38, 39, 40, 60, 133, 183, 296, 301, 302,
    // access, readlink, getdents, stat64, lstat64, fstat64, getdents64, statfs64, fstatat64, readlinkat, faccessat, statx
    33, 85, 141, 195, 196, 197, 220, 268, 300, 305, 307, 383,
    // brk, mmap, munmap, mprotect, msync, mremap, mmap2, madvise
    45, 90, 91, 125, 144, 163, 192, 219,
    // time, alarm, times, gettimeofday, setitimer, _newselect, nanosleep, poll, the clocks, pselect6, ppoll
    13, 27, 43, 78, 104, 142, 162, 168, 265, 266, 267, 403, 406, 407, 308, 309,
    // epoll_create, epoll_ctl, epoll_wait, epoll_pwait, eventfd, eventfd2, epoll_create1
    254, 255, 256, 319, 323, 328, 329,
    // sigreturn, rt_sigreturn, rt_sigaction, rt_sigprocmask, sigaltstack
    119, 173, 174, 175, 186,
    // getpid, getppid, setrlimit, getrusage, sysinfo, uname, personality, prctl, ugetrlimit, the ids, prlimit64, getrandom
    20, 64, 75, 77, 116, 122, 136, 172, 191, 199, 200, 201, 202, 340, 355,
    // sched_yield, gettid, futex, sched_getaffinity, set_thread_area, set_tid_address, set_robust_list, rseq, futex_time64
    158, 224, 240, 242, 243, 258, 311, 386, 422,
];

/// The start of a filter. It decides on each 32-bit call, and goes on to what follows it for any other.
pub(super) fn filter() -> BpfProgram {
    const ARCHITECTURE: u32 = 4;
    const NUMBER: u32 = 0;
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let jump_if = |value, equal: usize, other: usize| {
        instruction(BPF_JMP | BPF_JEQ | BPF_K, value, equal as u8, other as u8)
    };
    let mut program = vec![load(ARCHITECTURE), jump_if(AUDIT_ARCH_I386, 0, ALLOWED.len() + 3), load(NUMBER)];
    program
        .extend(ALLOWED.iter().enumerate().map(|(index, &number)| jump_if(number, ALLOWED.len() - index, 0)));
    program.extend(
        [SECCOMP_RET_ERRNO | ENOSYS as u32, SECCOMP_RET_ALLOW]
            .map(|answer| instruction(BPF_RET | BPF_K, answer, 0, 0)),
    );
    program
}
