#![allow(unsafe_code)]

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Program, Stat};

/// `PROC_FLAG_INEXIT` of `proc_info.h`.
const IN_EXIT: u32 = 4;

/// Its start is in microseconds, which `sysinfo` would round to seconds.
fn info(pid: i32) -> Option<libc::proc_taskallinfo> {
    let size = size_of::<libc::proc_taskallinfo>() as i32;
    // SAFETY: all zeroes are a valid C structure, and the call writes at most `size` bytes.
    unsafe {
        let mut info: libc::proc_taskallinfo = std::mem::zeroed();
        let len = libc::proc_pidinfo(pid, libc::PROC_PIDTASKALLINFO, 0, (&raw mut info).cast(), size);
        (len == size).then_some(info)
    }
}

fn read<T>(pid: i32, from: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid.cast_unsigned()));
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        true,
        ProcessRefreshKind::everything(),
    );
    system.process(pid).map(from)
}

pub fn pids() -> Vec<i32> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    system.processes().keys().map(|pid| pid.as_u32().cast_signed()).collect()
}

pub fn stat(pid: i32) -> Option<Stat> {
    let info = info(pid)?.pbsd;
    Some(Stat {
        parent: info.pbi_ppid.cast_signed(),
        group: info.pbi_pgid.cast_signed(),
        // SAFETY: the call accepts any number.
        session: unsafe { libc::getsid(pid) },
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: info
            .pbi_comm
            .iter()
            .take_while(|&&it| it != 0)
            .map(|it| char::from(it.cast_unsigned()))
            .collect(),
        is_exiting: info.pbi_flags & IN_EXIT != 0,
    })
}

pub fn program(pid: i32) -> Program {
    let describe = |process: &sysinfo::Process| Program {
        file: process.exe().map(Path::to_owned).unwrap_or_default(),
        args: process.cmd().iter().map(|arg| arg.to_string_lossy().into()).collect(),
        cwd: process.cwd().map(Path::to_owned).unwrap_or_default(),
        variables: process.environ().to_vec(),
    };
    read(pid, describe).unwrap_or_default()
}

pub fn signal(pid: Pid, signal: Signal, is_meant: impl FnOnce() -> bool) -> bool {
    is_meant() && kill_process(pid, signal).is_ok()
}

pub fn peak_bytes(pid: i32) -> u64 {
    // SAFETY: all zeroes are a valid C structure, and it is that of the flavour.
    unsafe {
        let mut usage: libc::rusage_info_v4 = std::mem::zeroed();
        assert_eq!(libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V4, (&raw mut usage).cast()), 0);
        usage.ri_lifetime_max_phys_footprint
    }
}

pub fn naps(pid: i32) -> u64 {
    info(pid).unwrap().ptinfo.pti_csw.cast_unsigned().into()
}

pub fn descriptors(pid: i32) -> usize {
    let mut list = [libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; 1024];
    let size = size_of_val(&list) as i32;
    // SAFETY: the call writes at most `size` bytes.
    let len = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, list.as_mut_ptr().cast(), size) };
    len as usize / size_of::<libc::proc_fdinfo>()
}
