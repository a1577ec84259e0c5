use std::ffi::OsString;

use procfs::process::{Process, StatFlags, all_processes};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::{Program, Stat};

pub fn pids() -> Vec<i32> {
    all_processes().unwrap().flatten().map(|process| process.pid).collect()
}

pub fn stat(pid: i32) -> Option<Stat> {
    let stat = Process::new(pid).and_then(|process| process.stat()).ok()?;
    let is_exiting = stat.flags & StatFlags::PF_EXITING.bits() != 0;
    let is_living = !matches!(stat.state, 'Z' | 'X');
    is_living.then_some(Stat {
        parent: stat.ppid,
        group: stat.pgrp,
        session: stat.session,
        started: stat.starttime,
        name: stat.comm,
        is_exiting,
    })
}

pub fn program(pid: i32) -> Program {
    let Ok(process) = Process::new(pid) else { return Program::default() };
    let variable = |(name, value)| OsString::from_iter([name, "=".into(), value]);
    Program {
        file: process.exe().unwrap_or_default(),
        args: process.cmdline().unwrap_or_default(),
        cwd: process.cwd().unwrap_or_default(),
        variables: process.environ().into_iter().flatten().map(variable).collect(),
    }
}

/// Returns whether the signal was sent, which it is only if the process that has the pid `is_meant`.
pub fn signal(pid: Pid, signal: Signal, is_meant: impl FnOnce() -> bool) -> bool {
    pidfd_open(pid, PidfdFlags::empty()).is_ok_and(|it| is_meant() && pidfd_send_signal(it, signal).is_ok())
}

pub fn peak_bytes(pid: i32) -> u64 {
    Process::new(pid).unwrap().status().unwrap().vmhwm.unwrap() << 10
}

pub fn naps(pid: i32) -> u64 {
    let threads = Process::new(pid).unwrap().tasks().unwrap();
    threads.flatten().filter_map(|thread| thread.status().ok()?.voluntary_ctxt_switches).sum()
}

pub fn descriptors(pid: i32) -> usize {
    Process::new(pid).unwrap().fd().unwrap().flatten().count()
}
