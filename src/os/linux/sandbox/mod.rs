//! Confines a process on Linux. [`landlock`] guards files and other processes, [`seccomp`] closes what this kernel's
//! Landlock leaves open, and a [`network`] namespace leaves the proxy as the only way out.

mod landlock;
mod network;
mod seccomp;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

pub use self::network::{check_private_network, enter_private_network};
use crate::os::rules::Rules;

/// What any program may need to read. `/proc` is not whole, since it shows other processes.
pub const SYSTEM_FILES: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /etc/localtime \
    /run/systemd/resolve /var/lib/ca-certificates /nix/store /gnu/store /snap /home/linuxbrew/.linuxbrew \
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems /proc/sys \
    /sys/devices/system /sys/fs/cgroup /sys/kernel/mm";
/// The secrets among those, which only their modes keep from a user other than root.
pub const ROOT_SECRETS: &str =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";
pub const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom";

/// What enforces the rules here, in words; or else why nothing can.
pub fn mechanism(max_abi: Option<u8>) -> io::Result<String> {
    seccomp::architecture()?;
    Ok(format!("Landlock ABI {} and seccomp", landlock::abi(max_abi)?))
}

/// A command that confines its process for good before it runs `program`. Use it with `exec`, from a process with one
/// thread. An error with no number is the sandbox's, and not the program's.
pub fn command(program: &Path, name: &Path, rules: Rules, max_abi: Option<u8>) -> Command {
    let mut command = Command::new(program);
    command.arg0(name);
    // SAFETY: `exec` does not fork, so the closure runs in an ordinary process.
    unsafe {
        command
            .pre_exec(move || confine(&rules, max_abi).map_err(|error| io::Error::other(error.to_string())))
    };
    command
}

fn confine(rules: &Rules, max_abi: Option<u8>) -> Result<(), Box<dyn std::error::Error>> {
    let abi = landlock::abi(max_abi)?;
    landlock::enforce(rules, abi)?;
    // Landlock has set `no_new_privs`, so not even root gets these back.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    seccomp::enforce(rules.reach, abi)
}
