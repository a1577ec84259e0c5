//! Tells whether a process is blocked reading a terminal, from the system calls that its threads are in.
//!
//! Where Yama is on, only an ancestor may see a process's system call.

use std::fs::{self, File};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};

use rustix::process::Pid;
use rustix::termios::{OutputModes, tcgetattr};

use crate::state_dir::names_in;

/// The device numbers of `/dev/tty` and `/dev/ptmx`.
const OWN_TERMINAL: u64 = 5 << 8;
const PTY_MASTER: u64 = 5 << 8 | 2;
const MAX_WATCHED: u64 = 1024;

/// `None` if there is no telling: the process cannot be inspected, or it may only be passing keys on.
pub fn reads_terminal(pid: Pid, terminal: BorrowedFd) -> Option<bool> {
    let device = rustix::fs::fstat(terminal).ok()?.st_rdev;
    let is_raw = !tcgetattr(terminal).ok()?.output_modes.contains(OutputModes::OPOST);
    match (Process { pid, terminal: device as _, is_raw }).reads() {
        Reads::No => Some(false),
        Reads::Perhaps => None,
        Reads::Yes => Some(true),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reads {
    No,
    Perhaps,
    Yes,
}

enum Blocked {
    Reading(u64),
    Watching(Vec<u64>),
    Otherwise,
}

struct Process {
    pid: Pid,
    /// The terminal's device number.
    terminal: u64,
    /// Whether the terminal passes output on untouched, as under `ssh`.
    is_raw: bool,
}

impl Process {
    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/proc/{}/{rest}", self.pid)
    }

    fn reads(&self) -> Reads {
        let judge = |thread: String| match self.blocked(&thread) {
            Ok(Blocked::Reading(fd)) if self.is_terminal(fd) => {
                let open = names_in(self.path("fd").as_ref()).filter_map(|fd| fd.parse().ok());
                if self.is_raw && self.has_far_end(open) { Reads::Perhaps } else { Reads::Yes }
            }
            Ok(Blocked::Watching(fds)) if fds.iter().any(|&fd| self.is_terminal(fd)) => {
                if self.has_far_end(fds) { Reads::Perhaps } else { Reads::Yes }
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Reads::Perhaps,
            _ => Reads::No,
        };
        names_in(self.path("task").as_ref()).map(judge).max().unwrap_or(Reads::No)
    }

    fn file(&self, fd: u64) -> Option<fs::Metadata> {
        fs::metadata(self.path(format_args!("fd/{fd}"))).ok()
    }

    fn is_terminal(&self, fd: u64) -> bool {
        let is_ours = |file: fs::Metadata| [self.terminal, OWN_TERMINAL].contains(&file.rdev());
        self.file(fd).filter(|file| file.file_type().is_char_device()).is_some_and(is_ours)
    }

    /// Whether one of `fds` is a socket or another terminal, to which the process may only be passing keys on.
    fn has_far_end(&self, fds: impl IntoIterator<Item = u64>) -> bool {
        let mut files = fds.into_iter().filter_map(|fd| self.file(fd));
        files.any(|file| file.file_type().is_socket() || file.rdev() == PTY_MASTER)
    }

    fn blocked(&self, thread: &str) -> io::Result<Blocked> {
        let text = fs::read_to_string(self.path(format_args!("task/{thread}/syscall")))?;
        let mut fields = text.split(' ');
        let call = fields.next().and_then(|number| number.parse().ok()).and_then(Call::of);
        let mut argument = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        let (Some(call), Some(first), Some(second)) = (call, argument(), argument()) else {
            return Ok(Blocked::Otherwise);
        };
        Ok(match call {
            Call::Read => Blocked::Reading(first),
            Call::Select if second == 0 => Blocked::Otherwise,
            Call::Select => {
                let count = first.min(MAX_WATCHED);
                let bits = self.memory(second, count.div_ceil(8))?;
                Blocked::Watching(
                    (0..count).filter(|fd| bits[*fd as usize / 8] >> (fd % 8) & 1 == 1).collect(),
                )
            }
            Call::Poll => {
                let entries = self.memory(first, second.min(MAX_WATCHED) * 8)?;
                let entries = entries.as_chunks::<8>().0.iter();
                let wanted =
                    entries.filter(|entry| i16::from_ne_bytes([entry[4], entry[5]]) & libc::POLLIN != 0);
                Blocked::Watching(
                    wanted.map(|&[a, b, c, d, ..]| u32::from_ne_bytes([a, b, c, d]).into()).collect(),
                )
            }
            Call::Epoll => {
                let info = fs::read_to_string(self.path(format_args!("fdinfo/{first}")))?;
                Blocked::Watching(info.lines().filter_map(epoll_reader).collect())
            }
        })
    }

    fn memory(&self, address: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        File::open(self.path("mem"))?.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }
}

/// The descriptor in a line such as `tfd: 5 events: 19 data: …`, if it is watched for input.
fn epoll_reader(line: &str) -> Option<u64> {
    let ["tfd:", fd, "events:", events, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    fd.parse().ok().filter(|_| u32::from_str_radix(events, 16).is_ok_and(|events| events & 1 == 1))
}

enum Call {
    Read,
    Select,
    Poll,
    Epoll,
}

impl Call {
    fn of(number: libc::c_long) -> Option<Self> {
        match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Some(Self::Read),
            libc::SYS_pselect6 => Some(Self::Select),
            libc::SYS_ppoll => Some(Self::Poll),
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Some(Self::Epoll),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => Some(Self::Select),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => Some(Self::Poll),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Some(Self::Epoll),
            _ => None,
        }
    }
}
