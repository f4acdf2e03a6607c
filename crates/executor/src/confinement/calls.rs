//! The system calls that the monitor judges, and the seccomp filter that sends them to it.

use std::collections::BTreeMap;

use anyhow::Result;
use brink_protocol::shared::SERVER_KILL;
use linux_raw_sys::general::{__NR_file_setattr, __NR_removexattrat, __NR_setxattrat, F_SETOWN_EX};
use linux_raw_sys::ioctl::{FIOSETOWN, FS_IOC_ENABLE_VERITY, FS_IOC_FSSETXATTR, FS_IOC_SETFLAGS, SIOCSPGRP};
use nix::libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    TargetArch,
};

use super::{Means, Scrutiny};

/// The arguments by which a call names a file.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// The index of a descriptor: the folder for a relative name, or the file itself if there is no name.
    pub(super) descriptor: Option<usize>,
    /// The index of the name.
    pub(super) name: Option<usize>,
}

/// Whether a call follows a symbolic link at the end of its name.
#[derive(Clone, Copy)]
pub(super) enum Links {
    Followed,
    Kept,
    /// The argument at this index may have `AT_SYMLINK_NOFOLLOW`.
    ByFlags(usize),
}

/// What a call does to a file.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// Opens it for writing, with the flags at this index, or else as `creat` does.
    Open(Option<usize>),
    Truncate,
    Create,
    Remove,
    /// Changes its mode, owner, times or attributes.
    Status(Links),
    /// Moves it to this name.
    Rename(Operand),
    /// Gives it this name too.
    Link(Operand),
}

/// What a call wants to know of a file.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Open,
    /// Its status, in the `struct stat` at this index.
    Status(usize),
    Access,
    Other,
}

/// What a call does.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Changes(Operand, Change),
    /// Reads a file, or asks about one.
    Reads(Operand, Reading),
    /// Sends a signal to a process. These are the indices of their numbers.
    Signals {
        process: usize,
        signal: usize,
    },
    /// Changes the process or group whose number is at this index.
    Steers(usize),
    /// Sets the priority of a process, a group or a user. The first argument has this value for a user.
    Renices(u64),
    /// Makes a socket that needs no `connect` to reach others.
    MakesSocket,
    Binds,
    Listens,
    Connects,
    /// Sends to an address that it names.
    SendsTo,
    /// Reaches the network in another way.
    UsesNetwork,
    /// Uses this thing, which all programs of the machine share.
    Shares(&'static str),
    /// Could do any of the above out of the filter's sight. Programs fall back on older calls if these are missing.
    IsMissing,
}

/// A test of the argument at an index.
#[derive(Clone, Copy)]
enum Test {
    /// Under the mask, its low half has the value.
    Has(u8, u32, u32),
    /// Its low half is not zero.
    IsSet(u8),
    /// All of it differs from the value.
    IsNot(u8, u64),
}

impl Test {
    const fn is(index: u8, value: u32) -> Test {
        Test::Has(index, u32::MAX, value)
    }

    const fn has(index: u8, bit: c_int) -> Test {
        Test::Has(index, bit as u32, bit as u32)
    }

    fn holds(self, arguments: &[u64; 6]) -> bool {
        match self {
            Test::Has(index, mask, value) => arguments[usize::from(index)] as u32 & mask == value,
            Test::IsSet(index) => arguments[usize::from(index)] as u32 != 0,
            Test::IsNot(index, value) => arguments[usize::from(index)] != value,
        }
    }

    fn rule(self) -> Result<SeccompRule> {
        use SeccompCmpArgLen::{Dword, Qword};
        let (index, len, operator, value) = match self {
            Test::Has(index, mask, value) => {
                (index, Dword, SeccompCmpOp::MaskedEq(mask.into()), value.into())
            }
            Test::IsSet(index) => (index, Dword, SeccompCmpOp::Ne, 0),
            Test::IsNot(index, value) => (index, Qword, SeccompCmpOp::Ne, value),
        };
        Ok(SeccompRule::new(vec![SeccompCondition::new(index, len, operator, value)?])?)
    }
}

const fn path(name: usize) -> Operand {
    Operand { descriptor: None, name: Some(name) }
}

const fn at(descriptor: usize) -> Operand {
    Operand { descriptor: Some(descriptor), name: Some(descriptor + 1) }
}

const fn writing(flags: u8) -> [Test; 4] {
    [
        Test::has(flags, O_WRONLY),
        Test::has(flags, O_RDWR),
        Test::has(flags, O_CREAT),
        Test::has(flags, O_TRUNC),
    ]
}

const fn socket_of(kind: c_int) -> Test {
    Test::Has(1, 0xf, kind as u32)
}

const DESCRIPTOR: Operand = Operand { descriptor: Some(0), name: None };
const ALWAYS: &[Test] = &[];

/// Calls, the tests of which one must hold, and what the calls then do. The first row that fits counts.
#[rustfmt::skip]
const TABLE: &[(&[c_long], &[Test], Effect)] = {
    use Change::*;
    use Effect::*;
    use Links::*;
    &[
        (&[SYS_open], &writing(1), Changes(path(0), Open(Some(1)))),
        (&[SYS_openat], &writing(2), Changes(at(0), Open(Some(2)))),
        (&[SYS_creat], ALWAYS, Changes(path(0), Open(None))),
        (&[SYS_truncate], ALWAYS, Changes(path(0), Truncate)),
        (&[SYS_mkdir, SYS_mknod], ALWAYS, Changes(path(0), Create)),
        (&[SYS_mkdirat, SYS_mknodat], ALWAYS, Changes(at(0), Create)),
        (&[SYS_symlink], ALWAYS, Changes(path(1), Create)),
        (&[SYS_symlinkat], ALWAYS, Changes(at(1), Create)),
        (&[SYS_unlink, SYS_rmdir], ALWAYS, Changes(path(0), Remove)),
        (&[SYS_unlinkat], ALWAYS, Changes(at(0), Remove)),
        (&[SYS_rename], ALWAYS, Changes(path(0), Rename(path(1)))),
        (&[SYS_renameat, SYS_renameat2], ALWAYS, Changes(at(0), Rename(at(2)))),
        (&[SYS_link], ALWAYS, Changes(path(0), Link(path(1)))),
        (&[SYS_linkat], ALWAYS, Changes(at(0), Link(at(2)))),
        (&[SYS_chmod, SYS_chown, SYS_utime, SYS_utimes, SYS_setxattr, SYS_removexattr], ALWAYS, Changes(path(0), Status(Followed))),
        (&[SYS_lchown, SYS_lsetxattr, SYS_lremovexattr], ALWAYS, Changes(path(0), Status(Kept))),
        (&[SYS_fchmod, SYS_fchown, SYS_fsetxattr, SYS_fremovexattr], ALWAYS, Changes(DESCRIPTOR, Status(Kept))),
        (&[SYS_fchmodat, SYS_futimesat], ALWAYS, Changes(at(0), Status(Followed))),
        (&[__NR_setxattrat as _, __NR_removexattrat as _], ALWAYS, Changes(at(0), Status(ByFlags(2)))),
        (&[SYS_fchmodat2, SYS_utimensat], ALWAYS, Changes(at(0), Status(ByFlags(3)))),
        (&[SYS_fchownat, __NR_file_setattr as _], ALWAYS, Changes(at(0), Status(ByFlags(4)))),
        (&[SYS_ioctl], &[Test::is(1, FS_IOC_SETFLAGS), Test::is(1, FS_IOC_FSSETXATTR), Test::is(1, FS_IOC_ENABLE_VERITY)],
            Changes(DESCRIPTOR, Status(Kept))),

        (&[SYS_open], ALWAYS, Reads(path(0), Reading::Open)),
        (&[SYS_openat], ALWAYS, Reads(at(0), Reading::Open)),
        (&[SYS_stat, SYS_lstat], ALWAYS, Reads(path(0), Reading::Status(1))),
        (&[SYS_newfstatat], ALWAYS, Reads(at(0), Reading::Status(2))),
        (&[SYS_access], ALWAYS, Reads(path(0), Reading::Access)),
        (&[SYS_faccessat, SYS_faccessat2], ALWAYS, Reads(at(0), Reading::Access)),
        (&[SYS_chdir, SYS_readlink], ALWAYS, Reads(path(0), Reading::Other)),
        (&[SYS_statx, SYS_readlinkat], ALWAYS, Reads(at(0), Reading::Other)),

        (&[SYS_kill], &[Test::IsNot(2, SERVER_KILL)], Signals { process: 0, signal: 1 }),
        (&[SYS_tkill, SYS_rt_sigqueueinfo], ALWAYS, Signals { process: 0, signal: 1 }),
        (&[SYS_tgkill, SYS_rt_tgsigqueueinfo], ALWAYS, Signals { process: 0, signal: 2 }),
        (&[SYS_prlimit64, SYS_process_vm_writev, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam,
            SYS_sched_setattr], &[Test::IsSet(0)], Steers(0)),
        (&[SYS_ptrace], &[Test::is(0, PTRACE_ATTACH), Test::is(0, PTRACE_SEIZE)], Steers(1)),
        (&[SYS_fcntl], &[Test::is(1, F_SETOWN as _)], Steers(2)),
        (&[SYS_setpriority], ALWAYS, Renices(PRIO_USER as _)),
        (&[SYS_ioprio_set], ALWAYS, Renices(3)),
        (&[SYS_fcntl], &[Test::is(1, F_SETOWN_EX)], Shares("signals for input and output")),
        (&[SYS_ioctl], &[Test::is(1, FIOSETOWN), Test::is(1, SIOCSPGRP)], Shares("signals for input and output")),

        (&[SYS_socket], &[socket_of(SOCK_DGRAM), socket_of(SOCK_RAW), socket_of(SOCK_RDM), socket_of(SOCK_SEQPACKET),
            socket_of(SOCK_DCCP), socket_of(10)], MakesSocket),
        (&[SYS_bind], ALWAYS, Binds),
        (&[SYS_listen], ALWAYS, Listens),
        (&[SYS_connect], ALWAYS, Connects),
        (&[SYS_sendto], &[Test::IsNot(4, 0)], SendsTo),
        (&[SYS_sendmsg], &[Test::has(2, MSG_FASTOPEN)], UsesNetwork),
        (&[SYS_sendmmsg], &[Test::has(3, MSG_FASTOPEN)], UsesNetwork),

        (&[SYS_shmget, SYS_shmat, SYS_shmctl], ALWAYS, Shares("System V shared memory")),
        (&[SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl], ALWAYS, Shares("System V semaphores")),
        (&[SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink], ALWAYS, Shares("message queues")),
        (&[SYS_add_key, SYS_request_key, SYS_keyctl], ALWAYS, Shares("the kernel's keyrings")),
        (&[SYS_io_uring_setup, SYS_openat2, SYS_pidfd_send_signal, SYS_pidfd_getfd], ALWAYS, IsMissing),
    ]
};

/// What the call `number` does with these `arguments`, if the table has it.
pub(super) fn effect_of(number: c_long, arguments: &[u64; 6]) -> Option<Effect> {
    let fits = |tests: &[Test]| tests.is_empty() || tests.iter().any(|test| test.holds(arguments));
    TABLE
        .iter()
        .find(|(numbers, tests, _)| numbers.contains(&number) && fits(tests))
        .map(|&(.., effect)| effect)
}

/// The filter that sends the monitor the calls that it must see.
pub(super) fn filter(means: Means, scrutiny: Scrutiny) -> Result<BpfProgram> {
    let is_seen = |effect: &Effect| match effect {
        Effect::Changes(..) | Effect::Reads(..) if means == Means::FilterAlone => false,
        // Landlock leaves a file's status open. A view needs no help.
        Effect::Changes(..) => means == Means::Landlock || scrutiny >= Scrutiny::Writes,
        Effect::Reads(..) => scrutiny == Scrutiny::Pretence,
        _ => true,
    };
    let mut rules = BTreeMap::<c_long, Vec<SeccompRule>>::new();
    for (numbers, tests, _) in TABLE.iter().filter(|(.., effect)| is_seen(effect)) {
        for number in *numbers {
            let chain = rules.entry(*number).or_default();
            // A call with no rules always matches. Its row is the last one for that call.
            if tests.is_empty() {
                chain.clear();
            }
            chain.extend(tests.iter().map(|test| test.rule()).collect::<Result<Vec<_>>>()?);
        }
    }
    // The library has no action that notifies, so another stands in for it while the filter is compiled.
    let stand_in = SeccompAction::Trace(0xb71c);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, stand_in.clone(), TargetArch::x86_64)?;
    let mut program = BpfProgram::try_from(filter)?;
    let is_stand_in =
        |code: u16, value: u32| u32::from(code) == BPF_RET | BPF_K && value == u32::from(stand_in.clone());
    for instruction in program.iter_mut().filter(|it| is_stand_in(it.code, it.k)) {
        instruction.k = SECCOMP_RET_USER_NOTIF;
    }
    Ok([super::i386::filter(), program].concat())
}
