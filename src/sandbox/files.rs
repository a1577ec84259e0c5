//! The files that a server may use: what the user has granted, what it needs in order to run, and its own.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::installation::Installation;
use super::paths::{around, has_link_in, is_within};
use super::server::Server;
use crate::config::remote::certificate_paths;
use crate::fault::{Code, Result};
use crate::grants::{Policy, Refusal};
use crate::os::rules::Rules;
use crate::os::sandbox::{DEVICES, ROOT_SECRETS, SYSTEM_FILES};

const MAX_CERTIFICATES_LEN: u64 = 4 << 20;

/// The paths have no links.
pub struct Granted {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    own: Vec<PathBuf>,
}

impl Granted {
    /// Fails for a grant that is missing, or that would give more than the user has meant.
    pub fn new(policy: &Policy) -> Result<Self> {
        let resolve =
            |paths: &[String]| paths.iter().map(|it| real_path(it, policy)).collect::<Result<Vec<_>>>();
        let granted = Self {
            read: resolve(&policy.grants.read)?,
            write: resolve(&policy.grants.write)?,
            own: Vec::new(),
        };
        let written = || policy.grants.write.iter().zip(&granted.write);
        let is_direct = |path: &String| !has_link_in(path.as_ref(), &granted.write);
        let direct =
            Vec::from_iter(written().filter(|(path, _)| is_direct(path)).map(|(_, real)| real.clone()));
        for (path, real) in written().chain(policy.grants.read.iter().zip(&granted.read)) {
            if !is_direct(path) && !is_within(real, &direct) {
                let message = format!("the grant of {path} leads through a link that the server may change");
                let hint = format!("If you mean {}, grant that by its own path.", real.display());
                return Err(Code::SandboxUnavailable.fault(message, hint));
            }
        }
        Ok(granted)
    }

    pub fn add_own(&mut self, folder: &Path) {
        self.own.extend(folder.canonicalize());
    }

    pub fn rules(self, policy: &Policy, server: &Server) -> Rules {
        let Self { mut read, mut write, own } = self;
        let user_home = policy.user_home.canonicalize().unwrap_or(policy.user_home.clone());
        let writable = [write.clone(), own.clone()].concat();
        let installation = Installation::of(server, &user_home, &writable);

        let mut holes = vec![policy.state_dir.clone(), user_home];
        if rustix::process::geteuid().is_root() {
            holes.extend(existing(ROOT_SECRETS));
        }
        let needed = existing(SYSTEM_FILES).chain(installation.read).chain(certificates(server));
        read.extend(
            needed.filter(|path| !path.starts_with(&policy.state_dir)).flat_map(|path| around(path, &holes)),
        );
        write.extend(existing(DEVICES));
        let has_no_hole = |folder: &PathBuf| {
            holes.iter().all(|it| !it.starts_with(folder)) && !folder.starts_with(&policy.state_dir)
        };
        let list = installation.list.into_iter().filter(has_no_hole).collect();
        Rules { list, read, write, own, ..Rules::default() }
    }
}

fn real_path(granted: &str, policy: &Policy) -> Result<PathBuf> {
    let real = Path::new(granted).canonicalize().map_err(|error| {
        let hint = "Create it, or grant the folder in which the server is to create it.";
        Code::StartFailed.fault(format!("{granted} cannot be granted: {error}"), hint)
    })?;
    if real.starts_with(&policy.state_dir) || policy.state_dir.starts_with(&real) {
        let state_dir = policy.state_dir.display();
        let message =
            format!("the grant of {granted} would expose {state_dir}, which holds every tool's secrets");
        return Err(Code::SandboxUnavailable.fault(message, "Grant only the folders that the server needs."));
    }
    Ok(real)
}

fn existing(paths: &str) -> impl Iterator<Item = PathBuf> {
    paths.split(' ').filter_map(|path| Path::new(path).canonicalize().ok())
}

/// The files that the variables for certificates name, if they hold nothing else.
fn certificates(server: &Server) -> impl Iterator<Item = PathBuf> {
    let is_public = |path: &PathBuf| {
        let file = Some(path).filter(|path| path.is_file()).and_then(|path| std::fs::File::open(path).ok());
        let text = file.and_then(|file| std::io::read_to_string(file.take(MAX_CERTIFICATES_LEN)).ok());
        text.is_some_and(|text| text.contains("BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY"))
    };
    let paths = certificate_paths(|name| Some(server.variable(name)?.to_str()?.into()));
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_public)
}

/// A line for the log on each path in the arguments that the server will not be able to read.
pub fn unreadable_arguments(server: &Server, rules: &Rules) -> impl Iterator<Item = String> {
    let values = server.args.iter().filter_map(|word| word.to_str());
    let values =
        values.map(|word| word.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(word, |it| it.1));
    let paths =
        values.filter(|value| value.contains(['/', '.'])).filter_map(|it| Path::new(it).canonicalize().ok());
    let is_refused =
        |path: &PathBuf| ![&rules.read, &rules.write, &rules.own].iter().any(|it| is_within(path, it));
    paths.filter(is_refused).take(Refusal::MAX_TOLD).map(|path| {
        let path = path.to_string_lossy();
        Refusal::Read(path.to_string())
            .line(&format!("keeps the server from {path}, which an argument names"))
    })
}
