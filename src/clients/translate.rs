//! Reads a client's server as a [`Definition`]. One that an entry could not run as the client does is
//! refused with the reason, and so stays with its client. A reason never quotes a value.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::client::{Client, home};
use super::command_line::{inherited, needs_project, words_of};
use super::config::Server;
use super::definition::{Definition, Identity};
use super::fields::{Reading, list, pairs, says_something, scalar};
use super::template::{Template, escape};
use super::variables::{PROJECT, Reader};
use crate::config::entry::Share;
use crate::state_dir::StateDir;

/// Keys that are read here, or that say nothing of how a server behaves.
const UNDERSTOOD: &str = "type transport command args env envFile env_vars cwd url httpUrl serverUrl \
    headers http_headers env_http_headers bearer_token_env_var enabled disabled includeTools enabled_tools \
    excludeTools disabled_tools disabledTools timeout tool_timeout_sec startup_timeout_sec \
    startup_timeout_ms name description source gallery version";
const URL_KEYS: &[&str] = &["httpUrl", "serverUrl", "url"];
/// Keys without which it would run elsewhere, unconfined, or with no credentials.
const INDISPENSABLE: [&str; 5] =
    ["sandboxEnabled", "remote", "experimental_environment", "headersHelper", "authProviderType"];

impl Server<'_> {
    pub fn definition(&self, state: &StateDir) -> Reading<Definition> {
        self.check()?;
        let mut reader = Reader::new(self, state);
        let mut identity = match self.first(URL_KEYS) {
            Some(key) if self.value["command"].is_null() => self.remote(key, &mut reader)?,
            _ => self.local(&mut reader)?,
        };
        let names = |keys| self.first(keys).map(|key| list(self.value, key).map(BTreeSet::from_iter));
        identity.only_tools = names(&["includeTools", "enabled_tools"]).transpose()?;
        identity.except_tools =
            names(&["excludeTools", "disabled_tools", "disabledTools"]).transpose()?.unwrap_or_default();
        identity.project = self.project.map(|project| project.to_string_lossy().into());

        let time = |key, unit: f64| Duration::try_from_secs_f64(self.value.get(key)?.as_f64()? * unit).ok();
        let unit = if self.config.client == Some(Client::Zed) { 1.0 } else { 1e-3 };
        let share = if needs_project(&identity) { Share::Project } else { Share::All };
        identity.cwd.take_if(|cwd| cwd == PROJECT);
        Ok(Definition {
            identity,
            share,
            is_enabled: self.is_enabled(),
            start_timeout: time("startup_timeout_sec", 1.0).or(time("startup_timeout_ms", 1e-3)),
            call_timeout: time("tool_timeout_sec", 1.0).or(time("timeout", unit)),
            inputs: reader.inputs,
            notes: self.notes(),
        })
    }

    fn check(&self) -> Reading<()> {
        let url = self.first(URL_KEYS).and_then(|key| self.value[key].as_str());
        let scheme = url.and_then(|url| url.split_once("://")).map(|(scheme, _)| scheme.to_lowercase());
        let is_foreign = scheme.is_some_and(|scheme| !scheme.starts_with("http") && !scheme.contains('$'));
        if !self.value.is_object() {
            Err("it is not an object".into())
        } else if self.is_gateway() {
            Err("it is the gateway itself".into())
        } else if is_foreign || self.value["type"] == "sdk" || !self.value["tcp"].is_null() {
            Err("its transport is neither stdio nor HTTP".into())
        } else if let Some(key) = INDISPENSABLE.iter().find(|key| says_something(&self.value[key])) {
            Err(format!("it has `{key}`, which only its client can honour"))
        } else if let Some(project) = self.project.filter(|project| !project.is_dir()) {
            Err(format!("its project, {}, does not exist", project.display()))
        } else {
            Ok(())
        }
    }

    fn first<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| !self.value[key].is_null())
    }

    /// What holds `args` and `env`, and its key for the program. Zed once nested them.
    pub(super) fn launch(&self) -> (&Value, &'static str) {
        if self.value["command"].is_object() {
            (&self.value["command"], "path")
        } else {
            (self.value, "command")
        }
    }

    fn local(&self, reader: &mut Reader) -> Reading<Identity> {
        let (launch, key) = self.launch();
        let command = launch[key].as_str().filter(|command| !command.trim().is_empty());
        let mut words = words_of(command.ok_or("it has neither a command nor a URL")?).into_iter();
        let command = reader.value(&words.next().unwrap_or_default())?.settled()?;
        let words: Vec<_> = words.chain(list(launch, "args")?).map(|word| self.with_home(word)).collect();
        let args: Vec<_> = words.iter().map(|word| reader.argument(word)).collect::<Reading<_>>()?;
        let literal: Option<Vec<_>> = args.iter().map(|arg| arg.literal().map(str::to_owned)).collect();
        let expand_args = literal.is_none();
        let args = literal.map_or_else(|| args.iter().map(Template::written).collect(), Ok)?;

        let env = pairs(launch, "env", |text| reader.value(text)?.written())?;
        let listed = self.value["env_vars"].as_array().into_iter().flatten();
        let listed = listed.filter_map(|name| name.as_str().or(name["name"].as_str())).map(str::to_owned);
        let mut pass_env: BTreeSet<_> = listed.chain(inherited(&words)).collect();
        pass_env.retain(|name| !env.contains_key(name));

        let mut path = |key| scalar(self.value, key)?.map(|path| self.path(reader.value(&path)?)).transpose();
        let (cwd, env_file) = (path("cwd")?, path("envFile")?);
        let cwd = cwd.or(self.project.map(|_| self.base()));
        Ok(Identity { command, args, expand_args, cwd, env_file, env, pass_env, ..Identity::default() })
    }

    fn remote(&self, key: &str, reader: &mut Reader) -> Reading<Identity> {
        let mut written = |text: &str| reader.value(text)?.written();
        let url = Some(written(&scalar(self.value, key)?.unwrap_or_default())?);
        let mut headers = pairs(self.value, "headers", &mut written)?;
        headers.extend(pairs(self.value, "http_headers", &mut written)?);
        headers.extend(pairs(self.value, "env_http_headers", |name| Ok(format!("${{{name}}}")))?);
        let bearer = scalar(self.value, "bearer_token_env_var")?;
        headers.extend(bearer.map(|name| ("Authorization".into(), format!("Bearer ${{{name}}}"))));
        Ok(Identity { url, headers, ..Identity::default() })
    }

    /// VS Code alone does for `~/` what a shell would.
    fn with_home(&self, word: String) -> String {
        let inside = word.strip_prefix("~/").filter(|_| self.config.client == Some(Client::Vscode));
        inside.map(|inside| home().join(inside).to_string_lossy().into()).unwrap_or(word)
    }

    /// Where the client's relative paths begin, as an entry writes it.
    fn base(&self) -> String {
        self.project.map_or(PROJECT.into(), |project| escape(&project.to_string_lossy()))
    }

    fn path(&self, path: Template) -> Reading<String> {
        Ok(match path.written()?.trim_start_matches("./") {
            "" | "." => self.base(),
            path if path.starts_with(['/', '~', '$']) => path.into(),
            path => format!("{}/{path}", self.base()),
        })
    }

    fn notes(&self) -> Vec<String> {
        let members = self.value.as_object().into_iter().flatten().filter(|(_, value)| says_something(value));
        let left = members.filter(|(key, _)| !UNDERSTOOD.split(' ').any(|known| known == *key));
        left.map(|(key, _)| format!("Its `{key}` is not carried over.")).collect()
    }
}
