//! The Landlock ruleset. Every version guards files, and keeps a process from inspecting or tracing any outside.

use std::error::Error;
use std::io;
use std::os::fd::IntoRawFd;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use crate::os::rules::Rules;

const CREATE_RULESET_VERSION: libc::c_uint = 1;

/// The newest version that the kernel, the crate and `max` allow.
pub fn abi(max: Option<u8>) -> io::Result<ABI> {
    // SAFETY: with this flag the call takes no ruleset, and returns a number.
    let known =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, CREATE_RULESET_VERSION) };
    match ABI::from(known.min(max.unwrap_or(u8::MAX).into()) as i32) {
        ABI::Unsupported => Err(io::Error::other("this kernel has no Landlock, or it is switched off")),
        abi => Ok(abi),
    }
}

pub fn enforce(rules: &Rules, abi: ABI) -> Result<(), Box<dyn Error>> {
    let (all, read) = (AccessFs::from_all(abi), AccessFs::from_read(abi));
    // By default the crate drops what the kernel lacks.
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    let mut ruleset = ruleset.create()?;
    // A granted folder may hold other programs' sockets, as /tmp holds that of tmux.
    let write = all & !AccessFs::ResolveUnix;
    let list = AccessFs::ReadDir.into();
    for (paths, access) in
        [(&rules.list, list), (&rules.read, read), (&rules.write, write), (&rules.own, all)]
    {
        // A path that has gone needs no rule.
        for path in paths.iter().filter_map(|path| PathFd::new(path).ok()) {
            let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&path)?.st_mode).is_dir();
            let access = if is_folder { access } else { access & AccessFs::from_file(abi) };
            ruleset = ruleset.add_rule(PathBeneath::new(path, access))?;
        }
    }
    // The descriptor stays open, or else the kernel could replace the folder's inode and so void the rule.
    if let Ok(own_process) = rustix::fs::open("/proc/self", OFlags::PATH, Mode::empty()) {
        ruleset = ruleset.add_rule(PathBeneath::new(&own_process, read))?;
        let _ = own_process.into_raw_fd();
    }
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        _ => Err("Landlock has not enforced every rule".into()),
    }
}
