//! The gateway as a server in a client's configuration: how it is recognised, and how it is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::client::Client;
use super::command_line::words_of;
use super::config::{Config, Server};
use super::fields::list;
use crate::config::profile::ProfileName;
use crate::config::{search_path, variables};
use crate::fault::{Fault, Result};
use crate::os;
use crate::state_dir::{self, StateDir};

pub const NAME: &str = "chatloop";
const PROGRAMS: [&str; 2] = ["chatloop-tools", "chat-loop-local"];
const PASSED_BY_CODEX: &str = "HOME PATH USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL";
const XDG_FOLDERS: &str = "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME";

fn words(server: &Server) -> Vec<String> {
    let (launch, key) = server.launch();
    [words_of(launch[key].as_str().unwrap_or_default()), list(launch, "args").unwrap_or_default()].concat()
}

/// Whether `server` runs the gateway, directly or through `npx` or a shell.
pub fn is_gateway(server: &Server) -> bool {
    runs_gateway(&words(server))
}

pub(super) fn runs_gateway(words: &[String]) -> bool {
    let words: Vec<_> = words.iter().flat_map(|word| word.split(' ')).collect();
    let is_our_program =
        |word: &str| word.split('@').any(|part| PROGRAMS.iter().any(|name| Path::new(part).ends_with(name)));
    words.windows(2).any(|pair| is_our_program(pair[0]) && pair[1] == "mcp")
}

/// The tool that `server` stands for, if it is a gateway for that one alone.
pub fn only(server: &Server) -> Option<String> {
    option(server, "--only").filter(|_| is_gateway(server))
}

/// The value of `flag` in the command line of `server`.
pub fn option(server: &Server, flag: &str) -> Option<String> {
    let words = words(server);
    let joined = words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('=')).map(str::to_owned);
    joined.or_else(|| words.into_iter().skip_while(|word| word != flag).nth(1))
}

/// The keys that lead to where `client` looks for the gateway.
pub fn keys(config: &Config, client: Client) -> Vec<String> {
    config.section_of(client).into_iter().chain([NAME]).map(String::from).collect()
}

/// The merged gateway that the file already has: under [`NAME`], or else under a name that the user chose.
pub fn find(config: &Config, client: Client) -> Option<Server<'_>> {
    let ours = keys(config, client);
    let is_beside = |server: &Server| server.keys[..server.keys.len() - 1] == ours[..ours.len() - 1];
    let gateways = config.servers().into_iter().filter(|server| is_beside(server) && is_gateway(server));
    gateways.filter(|server| only(server).is_none()).min_by_key(|server| server.name != NAME)
}

/// What the gateway must be given in order to replace some servers.
pub struct Requirements<'a> {
    pub profile: &'a ProfileName,
    pub project: Option<String>,
    pub variables: BTreeSet<String>,
    /// The key and value of the client's timeout for calls.
    pub timeout: Option<(String, Value)>,
}

/// The gateway's members for the client's file. `old` is the gateway that the file already has; its other
/// settings are kept.
pub fn server(
    state: &StateDir,
    client: Client,
    old: Option<&Server>,
    requirements: Requirements,
) -> Result<Map<String, Value>> {
    let mut server = old.map_or(json!({}), |old| old.value.clone());
    let project = old.and_then(|old| option(old, "--project")).or(requirements.project);
    let project = project.into_iter().flat_map(|project| ["--project".into(), project]);
    server["command"] = program()?.to_string_lossy().into();
    server["args"] = ["mcp".into(), "--profile".into(), requirements.profile.to_string()]
        .into_iter()
        .chain(project)
        .collect();
    if matches!(client, Client::ClaudeCode | Client::Vscode) {
        server["type"] = "stdio".into();
    }

    let mut env = server["env"].as_object().cloned().unwrap_or_default();
    if std::env::var_os(state_dir::VARIABLE).is_some() || env.contains_key(state_dir::VARIABLE) {
        env.insert(state_dir::VARIABLE.into(), state.path().to_string_lossy().into());
    }
    let mut passed = server["env_vars"].as_array().cloned().unwrap_or_default();
    // These clients pass a server few variables, or none that look like secrets, unless its configuration
    // names them.
    let variables = match client {
        Client::Codex => for_codex(&requirements.variables),
        _ => requirements.variables.into_iter().filter(|name| !is_glob(name)).collect(),
    };
    for name in variables {
        match client {
            Client::Codex if !passed.contains(&json!(name)) => passed.push(name.into()),
            Client::Gemini => {
                env.entry(&name).or_insert(format!("${{{name}}}").into());
            }
            Client::Cursor | Client::Vscode | Client::Windsurf => {
                env.entry(&name).or_insert(format!("${{env:{name}}}").into());
            }
            _ => {}
        }
    }
    let mut server = server.as_object().cloned().unwrap_or_default();
    if !env.is_empty() {
        server.insert("env".into(), env.into());
    }
    if !passed.is_empty() {
        server.insert("env_vars".into(), passed.into());
    }
    server.extend(requirements.timeout);
    server.retain(|key, _| key != "enabled" && key != "disabled");
    Ok(server)
}

/// The variables that Codex must be told to pass: `needed`, and those that every server inherits. Codex passes a
/// variable only if it is set, and knows no globs.
fn for_codex(needed: &BTreeSet<String>) -> BTreeSet<String> {
    let set_now = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let known = BTreeSet::from_iter(set_now.chain(XDG_FOLDERS.split(' ').map(String::from)));
    let expand = |name: &str| match is_glob(name) {
        true => known.iter().filter(|one| WildMatch::new(name).matches(one)).cloned().collect(),
        false => vec![name.to_owned()],
    };
    // The other `XDG_` and `LC_` variables differ between shells, and `install` must not.
    let base = variables::base().filter(|name| !is_glob(name)).chain(XDG_FOLDERS.split(' '));
    let names = base.map(String::from).chain(needed.iter().map(String::as_str).flat_map(expand));
    names.filter(|name| !PASSED_BY_CODEX.split(' ').any(|passed| passed == name)).collect()
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// The path of this program for a configuration file. A link on PATH is preferred: the link outlasts an
/// upgrade, and the folder of one version does not.
pub fn program() -> Result<PathBuf> {
    let real = os::own_path().map_err(|error| Fault::io("find", PROGRAMS[0].as_ref(), error))?;
    let is_this = |link: &PathBuf| link.is_absolute() && link.canonicalize().is_ok_and(|path| path == real);
    Ok(which::which(PROGRAMS[0])
        .ok()
        .filter(is_this)
        .map_or(real.clone(), |link| search_path::lasting(&link)))
}
