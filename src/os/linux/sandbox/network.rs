//! A network namespace with nothing but loopback, where every IPv4 address leads to that.

use std::{fs, io};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

const LOOPBACK_INDEX: u32 = 1;
const NETLINK_HEADER_LEN: usize = 16;

/// Tries [`enter_private_network`] in a child. Ubuntu lets a process into a user namespace, and only then denies it
/// the rights there, and a process cannot leave one again.
pub fn check_private_network() -> io::Result<()> {
    // SAFETY: the child makes system calls and allocates, which glibc and musl both allow after `fork`.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            let errno = enter_private_network().err().map(|error| error.raw_os_error().unwrap_or(libc::EIO));
            // SAFETY: the child ends without running what belongs to its parent.
            unsafe { libc::_exit(errno.unwrap_or(0)) }
        }
        child => Pid::from_raw(child),
    };
    match waitpid(child, WaitOptions::empty())?.and_then(|(_, status)| status.exit_status()) {
        Some(0) => Ok(()),
        errno => {
            let cause = io::Error::from_raw_os_error(errno.unwrap_or(libc::EPERM));
            Err(io::Error::other(format!("this system does not allow a user namespace: {cause}")))
        }
    }
}

/// Moves this process, which must have one thread. Returns whether a socket that listens on all addresses now gets
/// every connection.
pub fn enter_private_network() -> io::Result<bool> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: the table of descriptors is not unshared.
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNET) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;

    // `ip link set lo up`: an `ifinfomsg` of family and type, index, flags, and the flags to change.
    let up = libc::IFF_UP.cast_unsigned();
    configure(libc::RTM_SETLINK, [0, LOOPBACK_INDEX, up, up].map(u32::to_ne_bytes).as_flattened())?;
    // `ip route add local 0.0.0.0/0 dev lo`: an `rtmsg`, and an attribute of length, type and interface.
    let route = [
        libc::AF_INET as u8,
        0,
        0,
        0,
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ];
    let attribute = [8, libc::RTA_OIF].map(u16::to_ne_bytes);
    configure(
        libc::RTM_NEWROUTE,
        &[&route, &[0; 4][..], attribute.as_flattened(), &LOOPBACK_INDEX.to_ne_bytes()].concat(),
    )?;
    Ok(true)
}

/// Sends the kernel one routing request, and reads its verdict.
fn configure(kind: u16, body: &[u8]) -> io::Result<()> {
    let netlink = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let len = (NETLINK_HEADER_LEN + body.len()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let request = [&len.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    send(&netlink, &request, SendFlags::empty())?;
    let mut reply = [0; NETLINK_HEADER_LEN + 4];
    recv(&netlink, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
