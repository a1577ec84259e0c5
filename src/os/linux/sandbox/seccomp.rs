//! The seccomp filter, which refuses the ways to other processes and to the network that Landlock does not guard.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;

use landlock::ABI;
use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    TargetArch, sock_filter,
};

use crate::os::rules::Reach;

/// An argument's position, and what it is compared with. Each argument that is checked is an `int`.
type Condition = (u8, SeccompCmpOp, i32);
/// A call is refused if it meets every condition.
type Refusal = (c_long, Vec<Condition>);

/// They reach what all of a user's processes share: keys, System V objects and message queues. Or they do the work of
/// other calls, where no filter sees it.
const ALWAYS_REFUSED: [c_long; 23] = [
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_ptrace,
    libc::SYS_perf_event_open,
    libc::SYS_bpf,
    libc::SYS_syslog,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];
/// The bits of a socket's type that are no flags.
const SOCKET_TYPE: u64 = 0xf;
/// Each names the process that a descriptor sends SIGIO to.
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;
/// On x86-64, the calls of the x32 ABI have this bit in their numbers, and so match no rule.
const X32_BIT: u32 = 0x4000_0000;

pub fn architecture() -> io::Result<TargetArch> {
    std::env::consts::ARCH
        .try_into()
        .map_err(|_| io::Error::other("seccomp is not supported on this processor"))
}

pub fn enforce(reach: Reach, abi: ABI) -> Result<(), Box<dyn Error>> {
    let mut refusals = Vec::from_iter(ALWAYS_REFUSED.map(|call| (call, Vec::new())));
    // A limit of one second of processor time ends a process as a signal would.
    refusals.push((libc::SYS_prlimit64, vec![(0, Ne, 0), (0, Ne, own_pid())]));
    refusals.extend(sockets(reach, abi));
    if abi < ABI::V6 {
        refusals.extend(signals());
    }
    if abi < ABI::V3 {
        refusals.extend(truncation());
        // Its flags are behind a pointer. Programs fall back on `openat`.
        apply(vec![(libc::SYS_openat2, Vec::new())], libc::ENOSYS)?;
    }
    apply(refusals, libc::EPERM)?;
    Ok(seccompiler::apply_filter(&without_x32())?)
}

fn own_pid() -> i32 {
    std::process::id().cast_signed()
}

fn sockets(reach: Reach, abi: ABI) -> Vec<Refusal> {
    // Netlink tells a program its own addresses, which many ask for as they start.
    let mut families = vec![libc::AF_NETLINK];
    let mut refusals =
        vec![(libc::SYS_socket, vec![(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)])];
    if reach != Reach::Nothing {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if abi >= ABI::V9 {
        families.push(libc::AF_UNIX);
    } else {
        // A pair of streams is connected for good, but a datagram socket can send to any path. A raw one is the same.
        let pair_of = |kind| (libc::SYS_socketpair, vec![(1, MaskedEq(SOCKET_TYPE), kind)]);
        refusals.extend([libc::SOCK_DGRAM, libc::SOCK_RAW].map(pair_of));
    }
    refusals.push((libc::SYS_socket, families.into_iter().map(|family| (0, Ne, family)).collect()));
    refusals.push((libc::SYS_socketpair, vec![(0, Ne, libc::AF_UNIX)]));
    refusals
}

/// A filter cannot tell the server's descendants from strangers, so only the server itself may be signalled.
fn signals() -> Vec<Refusal> {
    let by_pid = [
        libc::SYS_kill,
        libc::SYS_tkill,
        libc::SYS_tgkill,
        libc::SYS_rt_sigqueueinfo,
        libc::SYS_rt_tgsigqueueinfo,
    ];
    let mut refusals = Vec::from_iter(by_pid.map(|call| (call, vec![(0, Ne, own_pid())])));
    refusals.push((libc::SYS_pidfd_send_signal, Vec::new()));
    refusals.extend([libc::F_SETOWN, F_SETOWN_EX].map(|command| (libc::SYS_fcntl, vec![(1, Eq, command)])));
    refusals.extend([FIOSETOWN, SIOCSPGRP].map(|request| (libc::SYS_ioctl, vec![(1, Eq, request)])));
    refusals
}

/// The ways to empty a file without opening it for writing.
fn truncation() -> Vec<Refusal> {
    let calls = [
        (libc::SYS_openat, 2),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, 1),
    ];
    let mask = MaskedEq((libc::O_TRUNC | 0b11) as u64);
    let mut refusals = vec![(libc::SYS_truncate, Vec::new())];
    for (call, flags) in calls {
        // The access mode 3 asks for neither reading nor writing.
        refusals.extend(
            [libc::O_RDONLY, 0b11].map(|mode| (call, vec![(flags, mask.clone(), libc::O_TRUNC | mode)])),
        );
    }
    refusals
}

fn apply(refusals: Vec<Refusal>, errno: i32) -> Result<(), Box<dyn Error>> {
    let condition = |(position, comparison, value): Condition| {
        SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
    };
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for (call, conditions) in refusals {
        let rules = calls.entry(call).or_default();
        // A call with no rule is refused whatever its arguments are.
        if !conditions.is_empty() {
            rules.push(SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    let refuse = SeccompAction::Errno(errno.cast_unsigned());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, architecture()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// seccompiler has no rule for a range of numbers.
fn without_x32() -> BpfProgram {
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(), 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ]
}
