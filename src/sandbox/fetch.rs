//! Installs the package of an `npx` or `uvx` command, so that the server can be run directly and with no network.
//!
//! The installer has a sandbox of its own, with the network and none of the server's grants or variables. It runs once, in
//! an empty folder, and has gone before the server starts. So nothing that a server has written ever runs with the network.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::installer_settings;
use super::server::Server;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::grants::{Grants, Network, Policy};
use crate::mcp::json;
use crate::package_runner::{Invocation, Runner, bare};
use crate::process::{LaunchSpec, capture};
use crate::{lock, state_dir, stderr};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How many installations a server keeps, such as those of earlier versions.
const MAX_KEPT: usize = 4;
/// How much of the installer's complaint an error quotes. A failed `add` keeps no log.
const MAX_QUOTED: usize = 400;
const MAX_MANIFEST_LEN: usize = 1 << 20;
/// The file that has the program's path. It is written last, where neither the installer nor the server can.
const RECORD: &str = "program";

/// Makes `server` the package's own program. Returns the folder that it is installed in; `None` if nothing is.
pub async fn replace_runner(policy: &Policy, server: &mut Server) -> Result<Option<PathBuf>> {
    let words = [server.name.as_os_str()].into_iter().chain(server.args.iter().map(OsString::as_os_str));
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let Some(invocation) = Invocation::of(&words) else { return Ok(None) };
    let (program, folder) = match in_project(&invocation) {
        Some(program) => (program, None),
        None => {
            let Invocation { options, packages, program, .. } = &invocation;
            let key =
                Sha256::digest(json::text(&(invocation.runner == Runner::Npx, options, packages, program)));
            let folder = policy.packages().join(hex::encode(&key[..8]));
            let grants = Grants { network: Network::All, ..Grants::default() };
            let installer = Policy { grants, folder, ..policy.clone() };
            (installed(&invocation, &installer, server).await?, Some(installer.home()))
        }
    };
    server.args.drain(..invocation.arguments_start - 1);
    server.search_first(program.parent().map(Path::to_owned));
    (server.name, server.file) = (program.clone(), program);
    Ok(folder)
}

/// `npx` prefers a project's own program to a package of the same name.
fn in_project(invocation: &Invocation) -> Option<PathBuf> {
    let [name] = &invocation.packages[..] else { return None };
    let cwd = std::env::current_dir()
        .ok()
        .filter(|_| invocation.runner == Runner::Npx && invocation.program.is_none())?;
    let in_folder = |folder: &Path| folder.join("node_modules/.bin").join(name);
    cwd.ancestors().map(in_folder).find(|program| !name.contains('/') && program.is_file())
}

/// The path of the program, which is installed first if need be.
async fn installed(invocation: &Invocation, installer: &Policy, server: &Server) -> Result<PathBuf> {
    let folder = &installer.folder;
    let busy = || Code::Busy.fault("another process is still fetching the server's package", "Try again.");
    let lock = lock::within(TIMEOUT, || lock::try_folder(folder)).await?.ok_or_else(busy)?;
    let _ = lock.set_modified(SystemTime::now());
    let recorded = fs::read(folder.join(RECORD)).map(|path| installer.home().join(OsString::from_vec(path)));
    // The Python that an environment was made from may have been removed.
    let is_whole = |program: &PathBuf| {
        let python = program.with_file_name("python");
        program.exists() && (invocation.runner == Runner::Npx || python.exists())
    };
    if let Some(program) = recorded.ok().filter(is_whole) {
        return Ok(program);
    }
    state_dir::remove(&folder.join(RECORD))?;
    let home = installer.home();
    match fs::remove_dir_all(&home) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(Fault::io("remove", &home, error));
        }
        _ => state_dir::create_private(&home)?,
    }
    stderr::log(format!("chatloop-tools: fetching the server's package into {}", folder.display()));
    install(invocation, installer, server).await?;
    let _ = [home.join(".npm"), installer.temporary_dirs()].map(fs::remove_dir_all);
    let program = program_in(&home, invocation).ok_or_else(|| {
        let hint = "Name it, as in `npx --package PACKAGE PROGRAM` or `uvx --from PACKAGE PROGRAM`.";
        Code::StartFailed.fault("the package has no program of its own name", hint)
    })?;
    state_dir::write_atomically(&folder.join(RECORD), &program.to_string_lossy())?;
    for old in state_dir::all_but_newest(folder.parent().expect("it is among the packages"), MAX_KEPT) {
        let _ = fs::remove_dir_all(old);
    }
    Ok(home.join(program))
}

async fn install(invocation: &Invocation, installer: &Policy, server: &Server) -> Result<()> {
    let (name, command): (_, &[_]) = match invocation.runner {
        Runner::Npx => (
            "npm",
            &[
                "install",
                "--prefix",
                ".",
                "--no-audit",
                "--no-fund",
                "--no-update-notifier",
                "--loglevel=error",
            ],
        ),
        Runner::Uvx => ("uv", &["tool", "install", "--no-cache", "--quiet"]),
    };
    let beside_runner = server.find(server.file.with_file_name(name));
    let program = beside_runner.map_or_else(|| server.require(name.as_ref()), Ok)?;
    let options = command.iter().map(|&word| word.into()).chain(invocation.options.iter().cloned());
    let args = options.chain(["--".into()]).chain(invocation.packages.iter().cloned()).collect();
    let env: BTreeMap<_, _> = installer_settings::prepare(invocation.runner, installer, server)?;
    let spec = LaunchSpec::new(Some(program), args, installer.home(), env).confined(installer);
    let mut said = Vec::new();
    let to_log = |output: &[u8]| {
        let _ = io::stderr().write_all(output);
        said.extend(output.iter().take(MAX_QUOTED - said.len()));
    };
    capture::output(spec, &[], TIMEOUT, to_log).await.map(drop).map_err(|error| {
        let said = Vec::from_iter(String::from_utf8_lossy(&said).split_whitespace().map(str::to_owned)).join(" ");
        Code::StartFailed.fault(
            format!("the package could not be fetched: {name} {error} ({said})"),
            "Check its name and version, and the network. Its installer cannot read your files, nor the logins in them.",
        )
    })
}

/// The program's path, from `home`.
fn program_in(home: &Path, invocation: &Invocation) -> Option<PathBuf> {
    let (folders, name) = match (invocation.runner, &invocation.program) {
        (Runner::Npx, named) => {
            (vec!["node_modules/.bin".into()], named.clone().or_else(|| npm_program(home))?)
        }
        (Runner::Uvx, named) => {
            let tools = Path::new(installer_settings::UV_TOOLS);
            let folders = state_dir::names_in(&home.join(tools)).map(|name| tools.join(name).join("bin"));
            (
                Vec::<PathBuf>::from_iter(folders),
                bare(named.as_ref().unwrap_or(&invocation.packages[0])).into(),
            )
        }
    };
    let mut candidates = folders.into_iter().map(|folder| folder.join(&name));
    candidates.find(|program| !name.contains('/') && home.join(program).is_file())
}

/// As `npx` chooses: the package's only program, or else the one that has its name.
fn npm_program(home: &Path) -> Option<String> {
    let manifest = |folder: &Path| -> Option<Value> {
        serde_json::from_str(&read_text(&folder.join("package.json"), MAX_MANIFEST_LEN).ok()??).ok()
    };
    let package = manifest(home)?["dependencies"].as_object()?.keys().next()?.clone();
    let own = manifest(&home.join("node_modules").join(package))?;
    let programs =
        own["bin"].as_object().filter(|all| all.values().all(|file| Some(file) == all.values().next()));
    let only = programs.and_then(|programs| programs.keys().next()).map(String::as_str);
    Some(only.or(own["name"].as_str())?.rsplit('/').next()?.into())
}
