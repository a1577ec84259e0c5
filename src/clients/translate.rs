//! Translates a client's server into a [`Definition`]. A server that an entry could not run as the client
//! does is refused with a reason, and so stays with its client. A reason never quotes a value.

use std::collections::{BTreeMap, BTreeSet};

use super::client::{Client, home};
use super::command_line::{inherited, needs_project, words_of};
use super::config::Server;
use super::definition::{Definition, Identity};
use super::dotenv::Dotenv;
use super::fields::{Checked, is_set, list, pairs, scalar};
use super::gateway::is_gateway;
use super::opencode;
use super::run_prefix::without_prefix;
use super::template::Template;
use super::timeouts;
use super::variables::{PROJECT, VariableReader};
use crate::config::entry::Share;
use crate::config::template;
use crate::state_dir::StateDir;

/// Keys that are read here, or that say nothing of how a server behaves.
const KNOWN_KEYS: &str = "type transport command args env envFile env_vars cwd url httpUrl serverUrl \
    headers http_headers env_http_headers bearer_token_env_var enabled disabled includeTools enabled_tools \
    excludeTools disabled_tools disabledTools timeout tool_timeout_sec startup_timeout_sec \
    startup_timeout_ms name description source gallery version environment_id";
const URL_KEYS: &[&str] = &["httpUrl", "serverUrl", "url"];
/// Keys that only the client can honour. Without them a server would run elsewhere, unconfined, or with no
/// credentials.
const CLIENT_ONLY_KEYS: [&str; 6] = [
    "sandboxEnabled",
    "remote",
    "experimental_environment",
    "headersHelper",
    "http_headers_helper",
    "authProviderType",
];

pub fn definition(server: &Server, state: &StateDir) -> Checked<Definition> {
    check(server)?;
    let mut reader = VariableReader::new(server, state);
    let dotenv = Dotenv::of(server);
    let mut identity = match first_key(server, URL_KEYS) {
        Some(key) if server.value["command"].is_null() => remote(server, key, &mut reader)?,
        _ => local(server, &mut reader, &dotenv)?,
    };
    let names = |keys| first_key(server, keys).map(|key| list(server.value, key).map(BTreeSet::from_iter));
    identity.only_tools = names(&["includeTools", "enabled_tools"]).transpose()?;
    if first_key(server, &["includeTools"]).is_some() {
        // Gemini CLI takes `name(…)` for `name`.
        let bare = |name: String| name.split_once('(').map(|(bare, _)| bare.to_owned()).unwrap_or(name);
        identity.only_tools = identity.only_tools.map(|names| names.into_iter().map(bare).collect());
    }
    if let Some(listed) = listed_tools(server) {
        identity.only_tools = identity.only_tools.or(Some(listed).filter(|listed| !listed.contains("*")));
    }
    identity.except_tools =
        names(&["excludeTools", "disabled_tools", "disabledTools"]).transpose()?.unwrap_or_default();
    identity.project = server.project.map(|project| project.to_string_lossy().into());

    // Some keys hold the name of a variable, which becomes a reference whatever it says.
    let optional_headers = optional_headers(server)?;
    if identity.templates().chain(optional_headers.values()).any(|written| template::needs_trust(written)) {
        return Err(
            "a variable of it has a name that would run a command, or read one of your secrets".into()
        );
    }

    let share = if needs_project(&identity) { Share::Project } else { Share::All };
    if identity.cwd.as_deref() == Some(PROJECT) {
        identity.cwd = None;
    }
    let inherited = dotenv.inherited_by(server).into_iter();
    let inherited =
        Vec::from_iter(inherited.filter(|name| identity.url.is_none() && !identity.env.contains_key(name)));
    let variables = read_from(&dotenv, &identity, &inherited);
    let mut notes = notes(server);
    notes.extend((!variables.is_empty()).then(|| {
        let names = Vec::from_iter(variables.keys().map(String::as_str)).join(", ");
        format!(
            "Its client takes {names} from {}. Any other caller must set that itself.",
            dotenv.file.display()
        )
    }));
    Ok(Definition {
        optional_headers,
        inherited,
        variables,
        identity,
        share,
        is_enabled: server.is_enabled(),
        start_timeout: timeouts::of_start(server),
        call_timeout: timeouts::of_call(server),
        inputs: reader.inputs,
        notes,
    })
}

/// Copilot's list of the tools that a server may offer. The clients that `install` knows ignore such a list.
fn listed_tools(server: &Server) -> Option<BTreeSet<String>> {
    let is_honoured = server.config.client.is_none() && server.value["tools"].is_array();
    list(server.value, "tools").ok().filter(|_| is_honoured).map(BTreeSet::from_iter)
}

/// The variables of `dotenv` that the server reads, and that this process does not override.
fn read_from(dotenv: &Dotenv, identity: &Identity, inherited: &[String]) -> BTreeMap<String, String> {
    let passed = identity.pass_env.iter().chain(inherited).map(String::as_str);
    let read = identity.templates().flat_map(|written| template::variables(written)).chain(passed);
    let unset = read.filter(|name| std::env::var_os(name).is_none());
    unset.filter_map(|name| Some((name.to_owned(), dotenv.variables.get(name)?.clone()))).collect()
}

/// Where the variable of such a header is unset, Codex sends the fixed header of that name, or none.
fn optional_headers(server: &Server) -> Checked<BTreeMap<String, String>> {
    let fixed = pairs(server.value, "http_headers", |text| Ok(text.into()))?;
    let optional = |(header, name): (String, String)| {
        let default = fixed.get(&header).map_or("", String::as_str);
        (!default.contains('}')).then(|| (header, format!("${{{name}:-{default}}}")))
    };
    Ok(pairs(server.value, "env_http_headers", |name| Ok(name.into()))?
        .into_iter()
        .filter_map(optional)
        .collect())
}

/// Refuses a server that no entry can replace.
fn check(server: &Server) -> Checked<()> {
    let url = first_key(server, URL_KEYS).and_then(|key| server.value[key].as_str());
    let scheme = url.and_then(|url| url.split_once("://")).map(|(scheme, _)| scheme.to_lowercase());
    let is_foreign = scheme.is_some_and(|scheme| !scheme.starts_with("http") && !scheme.contains('$'));
    if !server.value.is_object() {
        Err("it is not an object".into())
    } else if is_gateway(server) {
        Err("it is the gateway itself".into())
    } else if let Some(reason) = server.value[opencode::OBSTACLE].as_str() {
        Err(reason.into())
    } else if is_foreign || server.value["type"] == "sdk" || !server.value["tcp"].is_null() {
        Err("its transport is neither stdio nor HTTP".into())
    } else if let Some(key) = CLIENT_ONLY_KEYS.iter().find(|key| is_set(&server.value[key])) {
        Err(format!("it has `{key}`, which only its client can honour"))
    } else if server.value["environment_id"].as_str().is_some_and(|id| id != "local") {
        Err("it has `environment_id`, so its client runs it elsewhere".into())
    } else if let Some(fault) = server.config.switches.unreadable() {
        Err(format!("its client may have it switched off: {}", fault.message))
    } else if let Some(project) = server.project.filter(|project| !project.is_dir()) {
        Err(format!("its project, {}, does not exist", project.display()))
    } else {
        Ok(())
    }
}

/// The first of `keys` that the server sets.
fn first_key<'k>(server: &Server, keys: &[&'k str]) -> Option<&'k str> {
    keys.iter().copied().find(|key| !server.value[key].is_null())
}

fn local(server: &Server, reader: &mut VariableReader, dotenv: &Dotenv) -> Checked<Identity> {
    let (launch, key) = server.launch();
    let command = launch[key].as_str().filter(|command| !command.trim().is_empty());
    let words = [words_of(command.ok_or("it has neither a command nor a URL")?), list(launch, "args")?];
    let mut words = without_prefix(words.concat())?.into_iter();
    let variable = |name: &str| std::env::var(name).ok().or_else(|| dotenv.variables.get(name).cloned());
    let command = reader.value(&words.next().unwrap_or_default())?.resolve_now(variable)?;
    let words: Vec<_> = words.map(|word| with_home(server, word)).collect();
    let args: Vec<_> = words.iter().map(|word| reader.argument(word)).collect::<Checked<_>>()?;
    let literal: Option<Vec<_>> = args.iter().map(|arg| arg.literal().map(str::to_owned)).collect();
    let expand_args = literal.is_none();
    let args = literal.map_or_else(|| args.iter().map(Template::to_entry_text).collect(), Ok)?;

    let env = pairs(launch, "env", |text| reader.value(text)?.to_entry_text())?;
    let listed = server.value["env_vars"].as_array().into_iter().flatten();
    let listed = listed.filter_map(|name| name.as_str().or(name["name"].as_str())).map(str::to_owned);
    let mut pass_env: BTreeSet<_> = listed.chain(inherited(&words)).collect();
    pass_env.retain(|name| !env.contains_key(name));

    let mut read_path =
        |key| scalar(server.value, key)?.map(|text| path(server, reader.value(&text)?)).transpose();
    let cwd = read_path("cwd")?;
    let env_file = read_path("envFile")?;
    let cwd = cwd.or(server.project.map(|_| base(server)));
    Ok(Identity { command, args, expand_args, cwd, env_file, env, pass_env, ..Identity::default() })
}

fn remote(server: &Server, key: &str, reader: &mut VariableReader) -> Checked<Identity> {
    let mut translate = |text: &str| reader.value(text)?.to_entry_text();
    let url = Some(translate(&scalar(server.value, key)?.unwrap_or_default())?);
    let mut headers = pairs(server.value, "headers", &mut translate)?;
    headers.extend(pairs(server.value, "http_headers", &mut translate)?);
    headers.extend(pairs(server.value, "env_http_headers", |name| Ok(format!("${{{name}}}")))?);
    if let Some(name) = scalar(server.value, "bearer_token_env_var")? {
        headers.insert("Authorization".into(), format!("Bearer ${{{name}}}"));
    }
    Ok(Identity { url, headers, ..Identity::default() })
}

/// Expands a leading `~/` as a shell would. Only VS Code does that.
fn with_home(server: &Server, word: String) -> String {
    let inside = word.strip_prefix("~/").filter(|_| server.config.client == Some(Client::Vscode));
    inside.map(|inside| home().join(inside).to_string_lossy().into()).unwrap_or(word)
}

/// The directory that the client's relative paths start from, as an entry writes it.
fn base(server: &Server) -> String {
    server.project.map_or(PROJECT.into(), |project| template::escape(&project.to_string_lossy()))
}

fn path(server: &Server, path: Template) -> Checked<String> {
    Ok(match path.to_entry_text()?.trim_start_matches("./") {
        "" | "." => base(server),
        path if path.starts_with(['/', '~', '$']) => path.into(),
        path => format!("{}/{path}", base(server)),
    })
}

fn notes(server: &Server) -> Vec<String> {
    let members = server.value.as_object().into_iter().flatten().filter(|(_, value)| is_set(value));
    let left = members.filter(|(key, _)| !KNOWN_KEYS.split(' ').any(|known| known == *key));
    let left = left.filter(|(key, _)| *key != "tools" || listed_tools(server).is_none());
    left.map(|(key, _)| format!("Its `{key}` is not carried over.")).collect()
}
