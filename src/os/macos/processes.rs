//! Looks at other processes through libproc and sysctl, and signals them without a race (`proc_info.c`).

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::{transmute, zeroed};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::os::process::{Process, ProcessId};

const PROC_PIDUNIQIDENTIFIERINFO: c_int = 17;

/// `proc_uniqidentifierinfo`, whose layout `proc_info_private.h` declares fixed.
#[repr(C)]
struct UniqueIds {
    _executable: [u8; 16],
    /// Counts the forks since the system started (`kern_fork.c`).
    own: u64,
    parent: u64,
    /// Changes with each `exec`.
    version: u32,
    _rest: [u32; 5],
}

const _: () = assert!(size_of::<UniqueIds>() == 56);

/// `Ok(None)` for a process that has exited, or that we may not ask about.
///
/// # Safety
///
/// `T` must be the C structure of `flavour`.
unsafe fn info<T>(pid: Pid, flavour: c_int) -> io::Result<Option<T>> {
    let size = size_of::<T>() as c_int;
    // SAFETY: all zeroes are a valid C structure, and the call writes at most `size` bytes.
    unsafe {
        let mut info: T = zeroed();
        if libc::proc_pidinfo(pid.as_raw_pid(), flavour, 0, (&raw mut info).cast(), size) == size {
            return Ok(Some(info));
        }
    }
    let error = io::Error::last_os_error();
    if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EPERM)) { Ok(None) } else { Err(error) }
}

fn unique_ids(pid: Pid) -> io::Result<Option<UniqueIds>> {
    // SAFETY: the structure is that of the flavour.
    unsafe { info(pid, PROC_PIDUNIQIDENTIFIERINFO) }
}

/// Both flavours answer for any user's process, so a tree is followed through `sudo` too.
pub fn process(pid: Pid) -> io::Result<Option<Process>> {
    // The id is read first. If the pid is reused before the rest is read, the id names a process that has gone.
    let Some(ids) = unique_ids(pid)? else { return Ok(None) };
    // SAFETY: the structure is that of the flavour.
    let Some(short) = (unsafe { info::<libc::proc_bsdshortinfo>(pid, libc::PROC_PIDT_SHORTBSDINFO) })? else {
        return Ok(None);
    };
    // SAFETY: the call accepts any number. rustix's version does not allow for the session 0.
    let session = unsafe { libc::getsid(pid.as_raw_pid()) };
    let name = Vec::from_iter(short.pbsi_comm.iter().map(|it| it.cast_unsigned()).take_while(|&it| it != 0));
    Ok(Some(Process {
        id: ProcessId { pid, birth: ids.own },
        name: String::from_utf8_lossy(&name).into(),
        parent: Pid::from_raw(short.pbsi_ppid.cast_signed()),
        group: Pid::from_raw(short.pbsi_pgid.cast_signed()),
        session: Pid::from_raw(session.max(0)),
        parent_birth: Some(ids.parent),
    }))
}

pub fn processes() -> io::Result<Vec<Process>> {
    // The wrapper in `libproc.c` returns a count of pids, and 0 for an error.
    let list = |buffer: *mut c_void, bytes: usize| {
        // SAFETY: the buffer is null, which asks for the count, or has `bytes` bytes.
        let count = unsafe { libc::proc_listallpids(buffer, bytes as c_int) };
        if count > 0 { Ok(count as usize) } else { Err(io::Error::last_os_error()) }
    };
    let mut pids: Vec<libc::pid_t> = vec![0; 2 * list(null_mut(), 0)?];
    let count = list(pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()))?;
    pids[..count].iter().filter_map(|&pid| process(Pid::from_raw(pid)?).transpose()).collect()
}

/// The kernel leaves the variables out for a program with a restricted signature, such as Apple's own
/// (`kern_sysctl.c`).
pub fn environment(pid: Pid) -> io::Result<Vec<u8>> {
    /// `ARG_MAX` of the kernel, which refuses a larger buffer.
    const MAX_LEN: usize = 1 << 20;
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
    let (mut words, mut len) = (Vec::<u8>::with_capacity(MAX_LEN), MAX_LEN);
    // SAFETY: the buffer has room for `len` bytes, and on success the call has written as many as `len` then says.
    unsafe {
        if libc::sysctl(name.as_mut_ptr(), 3, words.as_mut_ptr().cast(), &mut len, null_mut(), 0) == 0 {
            words.set_len(len);
            return Ok(after_arguments(&words).unwrap_or_default());
        }
    }
    // These mean a process that has exited, is in the middle of an `exec`, or is another user's.
    let error = io::Error::last_os_error();
    let is_hidden = matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EIO | libc::EPERM));
    if is_hidden { Ok(Vec::new()) } else { Err(error) }
}

/// The count of arguments comes first, then the program's path with NULs to pad it, then the arguments.
fn after_arguments(words: &[u8]) -> Option<Vec<u8>> {
    let (count, words) = words.split_first_chunk()?;
    let arguments = words.split_inclusive(|&byte| byte == 0).skip(1).skip_while(|word| *word == [0]);
    Some(arguments.skip(u32::from_ne_bytes(*count) as usize).flatten().copied().collect())
}

/// The kernel checks the pid and its version in an audit token as it signals (`kern_proc.c`). Older systems lack that
/// call, and there the pid could be reused between the check and the signal.
pub fn signal(id: ProcessId, signal: Signal) {
    type SignalWithToken = unsafe extern "C" fn(*mut [u32; 8], c_int) -> c_int;
    // SAFETY: `libproc.h` gives the function this type, and a null pointer is `None`.
    let with_token: Option<SignalWithToken> =
        unsafe { transmute(libc::dlsym(libc::RTLD_DEFAULT, c"proc_signal_with_audittoken".as_ptr())) };
    let mut refused = None;
    // An `exec` may change the version after it was read.
    while let Ok(Some(ids)) = unique_ids(id.pid)
        && ids.own == id.birth
        && refused.replace(ids.version) != Some(ids.version)
    {
        let mut token = [0, 0, 0, 0, 0, id.pid.as_raw_pid().cast_unsigned(), 0, ids.version];
        let is_stale = match with_token {
            // SAFETY: the pointer is to a whole token.
            Some(send) => (unsafe { send(&mut token, signal.as_raw()) }) == libc::ESRCH,
            None => kill_process(id.pid, signal) == Err(Errno::SRCH),
        };
        if !is_stale {
            return;
        }
    }
}

pub fn age(pid: Pid) -> Option<Duration> {
    // SAFETY: the structure is that of the flavour.
    let info = unsafe { info::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO) }.ok()??;
    let started = Duration::from_secs(info.pbi_start_tvsec) + Duration::from_micros(info.pbi_start_tvusec);
    (SystemTime::UNIX_EPOCH + started).elapsed().ok()
}

/// The footprint, which Activity Monitor shows. It leaves out the pages of files, such as shared code.
pub fn memory(pid: Pid) -> Option<u64> {
    // SAFETY: all zeroes are a valid C structure, and it is that of the flavour.
    unsafe {
        let mut usage: libc::rusage_info_v0 = zeroed();
        let failed = libc::proc_pid_rusage(pid.as_raw_pid(), libc::RUSAGE_INFO_V0, (&raw mut usage).cast());
        (failed == 0).then_some(usage.ri_phys_footprint)
    }
}

/// The kernel gives a program's path only if that path can still be looked up. So a file that has been deleted is
/// noticed, and one that has been replaced under the same name may not be.
pub fn runs_replaced_file(pid: u32) -> bool {
    let mut path = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the call writes at most the buffer's length.
    let len = unsafe { libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), path.len() as u32) };
    len == 0 && matches!(io::Error::last_os_error().raw_os_error(), Some(libc::ENOENT | libc::ESRCH))
}
