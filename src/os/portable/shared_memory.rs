//! A file in memory, made of POSIX shared memory. macOS can only map such a file, not read or write it, and rounds its
//! size up to whole pages.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::null_mut;

use rustix::fs::Mode;
use rustix::shm;

use crate::random;

pub fn memory_file(contents: &[u8]) -> io::Result<OwnedFd> {
    // macOS allows 31 bytes.
    let name = CString::new(format!("/chatloop-{}", hex::encode(random::bytes::<8>())))?;
    let flags = shm::OFlags::CREATE | shm::OFlags::EXCL | shm::OFlags::RDWR;
    let file = shm::open(&name, flags, Mode::RUSR | Mode::WUSR)?;
    shm::unlink(&name)?;
    rustix::fs::ftruncate(&file, contents.len() as u64)?;
    // SAFETY: the mapping is new, and has the length of `contents`.
    let fill = |start: *mut u8| unsafe { start.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
    mapped(&file, contents.len(), libc::PROT_READ | libc::PROT_WRITE, fill)?;
    Ok(file)
}

pub fn read_memory_file(file: OwnedFd) -> io::Result<Vec<u8>> {
    let len = usize::try_from(rustix::fs::fstat(&file)?.st_size).map_err(io::Error::other)?;
    // SAFETY: the mapping has `len` bytes, and the file's one writer has finished.
    mapped(&file, len, libc::PROT_READ, |start| unsafe { std::slice::from_raw_parts(start, len) }.to_vec())
}

fn mapped<T>(file: &OwnedFd, len: usize, access: i32, work: impl FnOnce(*mut u8) -> T) -> io::Result<T> {
    // SAFETY: the kernel chooses an address that nothing uses.
    let start = unsafe { libc::mmap(null_mut(), len, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let outcome = work(start.cast());
    // SAFETY: this is the mapping from above, and `work` has kept no pointer into it.
    unsafe { libc::munmap(start, len) };
    Ok(outcome)
}
