//! Works out a server's command, directory and variables, from its entry and from its caller.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use super::caller::Caller;
use super::entry::{Entry, Share, Text};
use super::environment::Environment;
use super::references::{LookUp, References};
use super::remote::{self, Remote};
use super::sandbox::Sandbox;
use super::variables::{SESSION_BUS, is_base, is_per_window};
use crate::fault::{Code, Fault, Result};
use crate::grants::{Grants, MAX_ABI_VARIABLE, Policy};
use crate::mcp::json;
use crate::os;
use crate::secrets::{is_named_as_secret, parts};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

pub fn environment(
    state: &StateDir,
    id: &ServerId,
    entry: &Entry,
    caller: &Caller,
    look_up: LookUp,
) -> Result<Environment> {
    let references = References { id, caller, look_up };
    let mut variables = BTreeMap::new();
    let mut secrets = Vec::new();
    for (name, value) in &caller.env {
        if is_base(name) || entry.pass_env.iter().any(|pattern| WildMatch::new(pattern).matches(name)) {
            variables.insert(name.clone(), value.clone());
            if is_named_as_secret(name) || may_be_secret(name, value) {
                secrets.push(value.clone());
            }
        }
    }
    variables.insert("PATH".into(), search_path(entry, caller));
    let as_text = |path: &Path| path.to_string_lossy().into_owned();
    if entry.has_private_home() {
        variables.retain(|name, _| !(name.starts_with("XDG_") && name.ends_with("_HOME")));
        variables.insert("HOME".into(), as_text(&state.private_home(id)));
    }
    let is_ours = entry.runs_this_program();
    if is_ours {
        variables.insert(state_dir::VARIABLE.into(), as_text(state.path()));
    }
    for (name, value) in
        entry.env_file.as_deref().map_or(Ok(Vec::new()), |file| references.read_env_file(file))?
    {
        if !is_base(&name) {
            secrets.push(value.clone());
        }
        variables.insert(name, value);
    }
    for (name, written) in &entry.env {
        let value = references.resolve(&format!("env.{name}"), &written.0, &mut secrets)?;
        if !is_base(name) {
            secrets.push(value.clone());
        }
        variables.insert(name.clone(), value);
    }
    let mut argument = |arg: &Text| match entry.expand_args {
        true => references.resolve("args", &arg.0, &mut secrets),
        false => Ok(arg.0.clone()),
    };
    let mut args: Vec<_> = entry.args.iter().map(&mut argument).collect::<Result<_>>()?;
    let mut secrets = with_parts(&secrets, &variables, &args);
    if let Some(remote) = Remote::resolve(entry, &references, &mut secrets)? {
        args = vec![remote::ROLE.to_owned(), id.to_string()];
        variables.insert(remote::VARIABLE.into(), json::text(&remote));
        // The bridge's login may be in the keyring.
        variables.extend(caller.env.get(SESSION_BUS).map(|address| (SESSION_BUS.into(), address.clone())));
    }

    let cwd = match (&entry.cwd, entry.share) {
        (Some(cwd), _) => references.locate("cwd", cwd)?,
        (None, Share::All) if entry.sandbox.is_some() => state.private_home(id),
        (None, Share::All) => caller.home(),
        (None, Share::Project | Share::Client) => caller.cwd.clone().into(),
    };
    if !cwd.is_dir() && cwd != state.private_home(id) {
        let message = format!("{id} is to run in {}, which is not a directory", cwd.display());
        return Err(Code::StartFailed.fault(message, "Create it, or correct `cwd` in the entry."));
    }
    let path = &variables["PATH"];
    let is_missing = |(program, _): &(&String, _)| which::which_in(program, Some(path), &cwd).is_err();
    if let Some((program, hint)) = entry.requires.iter().find(is_missing) {
        return Err(Code::StartFailed.fault(format!("{id} requires {program}, which is not installed"), hint));
    }
    let command = (!is_ours).then(|| find_command(id, entry, caller, path, &cwd));
    let sandbox = entry.sandbox.as_ref().map(|it| policy(state, id, it, state.server_dir(id), caller));
    Ok(Environment {
        command: command.transpose()?,
        args,
        cwd,
        variables,
        secrets,
        sandbox: sandbox.transpose()?,
    })
}

/// `folder` is to hold what belongs to the server alone.
pub fn policy(
    state: &StateDir,
    id: &ServerId,
    sandbox: &Sandbox,
    folder: PathBuf,
    caller: &Caller,
) -> Result<Policy> {
    let look_up = |_| {
        Err(Code::InvalidConfig.fault("receipts show a grant, so it cannot hold a secret", "Write the path."))
    };
    let references = References { id, caller, look_up: &look_up };
    let locate = |key, paths: &[String]| -> Result<_> {
        paths.iter().map(|path| Ok(references.locate(key, path)?.to_string_lossy().into_owned())).collect()
    };
    let (read, write) = (locate("sandbox.read", &sandbox.read)?, locate("sandbox.write", &sandbox.write)?);
    Ok(Policy {
        grants: Grants { read, write, network: sandbox.network.clone() },
        folder,
        state_dir: state.path().into(),
        user_home: caller.home(),
        max_abi: caller.env.get(MAX_ABI_VARIABLE).and_then(|abi| abi.parse().ok()),
    })
}

/// Whether an inherited variable may hold a secret under an innocent name, as `GH_PAT` and `DATABASE_URL` do.
fn may_be_secret(name: &str, value: &str) -> bool {
    !(is_base(name) || is_per_window(name) || value.starts_with('/') && Path::new(value).exists())
}

/// The `private` values, the secrets within them, and those within the URLs of other variables and of arguments.
fn with_parts(private: &[String], variables: &BTreeMap<String, String>, args: &[String]) -> Vec<String> {
    let mut secrets = BTreeSet::from_iter(private.iter().flat_map(|value| parts::of_private(value)));
    secrets.extend(variables.iter().flat_map(|(name, value)| parts::of_public(name, value)));
    secrets.extend(args.iter().flat_map(|arg| parts::of_urls(arg)));
    secrets.into_iter().map(str::to_owned).collect()
}

/// Checks the command's file against the hash in the server's entry.
pub fn verify(id: &ServerId, command: &Path, sha256: &str) -> Result<()> {
    let bytes = std::fs::read(command).map_err(|error| Fault::io("read", command, error))?;
    match hex::encode(Sha256::digest(bytes)) {
        found if found.eq_ignore_ascii_case(sha256) => Ok(()),
        found => Err(Code::ChecksumMismatch.fault(
            format!("{}, the command of {id}, has the SHA-256 {found}", command.display()),
            "If that is the file you mean to run, put its hash in the entry's `sha256`.",
        )),
    }
}

/// The entry's `path`, followed by the other folders of the caller's PATH.
fn search_path(entry: &Entry, caller: &Caller) -> String {
    let callers = os::search_path(caller.env.get("PATH").map(String::as_str));
    let recorded: Vec<_> = entry.path.iter().flat_map(|path| path.split(':')).collect();
    let further = callers.split(':').filter(|folder| !recorded.contains(folder));
    recorded.iter().copied().chain(further).collect::<Vec<_>>().join(":")
}

fn find_command(id: &ServerId, entry: &Entry, caller: &Caller, path: &str, cwd: &Path) -> Result<PathBuf> {
    let command =
        if entry.command.starts_with("~/") { caller.locate(&entry.command) } else { (&entry.command).into() };
    which::which_in(&command, Some(path), cwd).map_err(|_| {
        let hint = match entry.command.contains(' ') {
            true => "`command` is the program alone; its arguments go in `args`.",
            false => "Install it, make it executable, or give its full path.",
        };
        let program = command.to_string_lossy();
        // What follows a space is an argument, which may be a secret.
        let program = program.split_once(' ').map_or(program.to_string(), |(first, _)| format!("{first} …"));
        let message = format!("the command `{program}` of {id} was not found or is not executable");
        Code::StartFailed.fault(message, hint)
    })
}
