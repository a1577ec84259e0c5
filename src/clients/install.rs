//! Puts the gateway in the place of a client's servers. A server is removed only if the gateway, as that
//! client will see it, lists its tools and would start it for a call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::client::Client;
use super::config::{Config, Server, member, syntax_fault};
use super::definition::Registered;
use super::gateway::{self, NAME, Requirements};
use super::origins::{Origin, Origins};
use super::record::Record;
use super::translate;
use crate::catalog::Catalog;
use crate::catalog::loader::{self, Viewer};
use crate::config::entry::{Entry, Share, Start};
use crate::config::profile::ProfileName;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replaced {
    name: String,
    #[serde(rename = "toolId")]
    server_id: ServerId,
}

#[derive(Serialize, JsonSchema)]
pub struct Kept {
    name: String,
    reason: String,
}

/// The planned changes to one file. The serialised members hold no secret.
#[derive(Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct Installation {
    /// The gateway's command and arguments.
    gateway: Vec<Value>,
    replaced: Vec<Replaced>,
    kept: Vec<Kept>,
    notes: Vec<String>,
    /// The keys that lead to each server that is to be removed.
    #[serde(skip)]
    removed: Vec<Vec<String>>,
    /// The new text of the file; `None` if the file is to stay as it is.
    #[serde(skip)]
    text: Option<String>,
}

/// Plans and applies the installation in one file, from the gateway's catalog as that client will see it.
pub struct Installer<'a> {
    state: &'a StateDir,
    client: Client,
    config: &'a Config,
    /// The gateway that the file has already.
    old: Option<Server<'a>>,
    profile: ProfileName,
    /// The profile is named after the client, and is yet to be written.
    is_new_profile: bool,
    registered: Registered,
    origins: Origins,
}

impl<'a> Installer<'a> {
    pub fn new(
        state: &'a StateDir,
        client: Client,
        config: &'a Config,
        profile: Option<ProfileName>,
    ) -> Result<Self> {
        let old = gateway::find(config, client);
        let refuse =
            |why, hint| Err(Code::InvalidConfig.fault(format!("{} {why}", config.path.display()), hint));
        let has_our_name = old.as_ref().is_some_and(|old| old.name == NAME);
        if !has_our_name && !member(&config.root, &gateway::keys(config, client)).is_null() {
            return refuse("has a server `chatloop` that is not the gateway", "Give it another name.");
        }
        if !config.allows(NAME) {
            let hint =
                "Add it to `mcp.allowed`, take it off `mcp.excluded`, or run `gemini mcp enable chatloop`.";
            return refuse("would not let a server named `chatloop` run", hint);
        }
        // A profile that the user has chosen stays, since it may be all that keeps a server from this client.
        let in_use = old.as_ref().and_then(|old| gateway::option(old, "--profile")?.parse().ok());
        let own: ProfileName = client.to_string().parse()?;
        let profile = profile.or(in_use).unwrap_or(own.clone());
        let is_new_profile = profile == own && !state.profile(&own).exists();
        if !is_new_profile {
            store::load_profile(state, &profile)?;
        }
        let registered = Registered::load(state);
        let origin = |server: &Server| {
            let known =
                translate::definition(server, state).ok().and_then(|definition| registered.find(&definition));
            Origin::of(server, known.map(|(id, _)| id.clone()))
        };
        let origins = Origins::new(&registered, config.servers().iter().map(origin).collect());
        Ok(Self { state, client, config, old, profile, is_new_profile, registered, origins })
    }

    pub fn plan(&self) -> Result<Installation> {
        let mut replaced = Vec::new();
        let mut kept = Vec::new();
        let mut replaced_servers = Vec::new();
        let catalog = self.catalog(self.config.project.as_deref());
        for server in self.config.servers().into_iter().filter(|server| !gateway::is_gateway(server)) {
            let name = server.name.to_owned();
            let project_catalog = server.project.map(|at| self.catalog(Some(at)));
            match self.replacement_for(&server, project_catalog.as_ref().unwrap_or(&catalog)) {
                Ok(server_id) => {
                    replaced.push(Replaced { name, server_id });
                    replaced_servers.push(server);
                }
                Err(reason) => kept.push(Kept { name, reason }),
            }
        }
        let ids: Vec<_> = replaced.iter().map(|replaced| &replaced.server_id).collect();
        let requirements = Requirements {
            profile: &self.profile,
            project: self.project(&ids, &catalog),
            variables: self.variables(&ids, &catalog),
            replaced: replaced_servers.iter().map(|server| server.value).collect(),
        };
        let gateway = gateway::server(self.state, self.client, self.old.as_ref(), requirements)?;
        let is_in_place = |old: &Server| old.name == NAME && old.value.as_object() == Some(&gateway);
        let is_in_place = self.old.as_ref().is_some_and(is_in_place);
        let outdated = self.old.iter().filter(|_| !is_in_place);
        let removed: Vec<_> =
            replaced_servers.iter().chain(outdated).map(|server| server.keys.clone()).collect();
        let text = Some(self.edit(&removed, (!is_in_place).then_some(&gateway))?);
        let text = text.filter(|text| Some(text) != self.config.text.as_ref());
        let args = gateway["args"].as_array().into_iter().flatten();
        Ok(Installation {
            gateway: [&gateway["command"]].into_iter().chain(args).cloned().collect(),
            notes: self.notes(&replaced, &replaced_servers, &catalog),
            replaced,
            kept,
            removed,
            text,
        })
    }

    pub fn apply(&self, installation: &Installation, record: &Record) -> Result<()> {
        if self.is_new_profile {
            let client = self.client;
            let max_name = self.client.max_name();
            let text = format!("# The tools as {client} sees them.\nversion = 1\nmax_name = {max_name}\n");
            state_dir::write_atomically(&self.state.profile(&self.profile), &text)?;
        }
        installation.text.as_ref().map_or(Ok(()), |text| record.install(text, installation.removed.clone()))
    }

    fn catalog(&self, project: Option<&Path>) -> Arc<Catalog> {
        let cwd = project.and_then(|project| project.canonicalize().ok()).unwrap_or("/".into());
        let profile = (!self.is_new_profile).then(|| self.profile.clone());
        loader::load_for(self.state, Viewer { profile, cwd: Some(cwd) })
    }

    /// The registered server that replaces `server`, or why there is none.
    fn replacement_for(&self, server: &Server, catalog: &Catalog) -> Result<ServerId, String> {
        let definition = translate::definition(server, self.state).map_err(|why| why + ".")?;
        if !definition.is_enabled {
            return Err("it is disabled.".into());
        }
        let unknown = "it has not been imported as it is now. Run `chatloop-tools import`.";
        let (id, entry) = self.registered.find(&definition).ok_or(unknown)?;
        let listed = catalog.lookup(id).ok_or(unknown)?.map_err(ToString::to_string)?;
        if listed.info.is_none() && definition.identity.url.is_some() {
            Err(format!("{id} has no snapshot yet. Run `chatloop-tools login {id}`."))
        } else if let Some(problem) = catalog.problems_of(id).first() {
            Err(problem.to_string())
        } else if listed.start == Start::Manual || self.state.hold(id).exists() {
            Err(format!("a call would not start {id}. Run `chatloop-tools enable {id} --on-demand`."))
        } else if catalog.is_restricted() && listed.tools.is_empty() && listed.prompts.is_empty() {
            Err(format!("the profile {} allows nothing of {id}.", self.profile))
        } else {
            self.check_projects(server, id, entry).map(|()| id.clone())
        }
    }

    /// Checks that the server `id` is offered in exactly the projects in which the client runs `server`.
    fn check_projects(&self, server: &Server, id: &ServerId, entry: &Entry) -> Result<(), String> {
        let absent = self.origins.absent_from(&Origin::of(server, Some(id.clone())));
        if let Some(project) = absent.difference(&entry.except_projects).next() {
            let project = project.display();
            return Err(format!(
                "{id} would be offered in {project}, where it does not run now. Run `chatloop-tools import`."
            ));
        }
        // An exception covers the folders below it, which to Claude Code may be projects of their own.
        let known = self.config.root["projects"].as_object().into_iter().flatten();
        let known = known.map(|(folder, _)| PathBuf::from(folder)).filter(|_| server.project.is_none());
        let is_excepted =
            |project: &PathBuf| entry.except_projects.iter().any(|above| project.starts_with(above));
        let mut excepted = entry.except_projects.iter().cloned().chain(known.filter(is_excepted));
        excepted.find(|project| !absent.contains(project)).map_or(Ok(()), |project| {
            Err(format!("the `except_projects` of {id} would take it from {}.", project.display()))
        })
    }

    /// The value for the gateway's `--project`, if it needs one. Cursor and VS Code start the servers of the
    /// user's file in HOME, and name the project only by a variable.
    fn project(&self, replaced: &[&ServerId], catalog: &Catalog) -> Option<String> {
        let is_bound =
            |id: &&ServerId| catalog.entry(id).is_some_and(|listed| listed.share == Share::Project);
        let has_exceptions =
            |(id, entry): (&ServerId, &Entry)| replaced.contains(&id) && !entry.except_projects.is_empty();
        let is_needed = self.config.project.is_some()
            || replaced.iter().any(is_bound)
            || self.registered.entries().any(has_exceptions);
        (matches!(self.client, Client::Cursor | Client::Vscode) && is_needed)
            .then(|| "${workspaceFolder}".into())
    }

    /// The variables that the client must pass to the gateway.
    ///
    /// Codex passes a variable only if it is set, so it gets those of every on-demand server. The other
    /// clients would pass an empty value, and so start a shared server without its key. They get only the
    /// variables of the servers that the gateway replaces.
    fn variables(&self, replaced: &[&ServerId], catalog: &Catalog) -> BTreeSet<String> {
        let others = catalog
            .entries()
            .filter(|listed| self.client == Client::Codex && listed.start == Start::OnDemand);
        let ids = replaced.iter().copied().chain(others.map(|listed| &listed.id));
        ids.flat_map(|id| self.registered.variables(id)).collect()
    }

    fn edit(&self, removed: &[Vec<String>], gateway: Option<&Map<String, Value>>) -> Result<String> {
        let Config { path, syntax, text, .. } = self.config;
        let text = removed
            .iter()
            .try_fold(text.clone().unwrap_or_default(), |text, keys| syntax.remove(&text, keys));
        let text = text.and_then(|text| match gateway {
            Some(gateway) => syntax.add(&text, &gateway::keys(self.config, self.client), gateway),
            None => Ok(text),
        });
        text.map_err(|error| syntax_fault(path, error))
    }

    fn notes(&self, replaced: &[Replaced], replaced_servers: &[Server], catalog: &Catalog) -> Vec<String> {
        let client = self.client;
        let count = catalog.entries().map(|listed| listed.tools.len()).sum::<usize>();
        let searches = catalog.profile.as_ref().as_ref().is_ok_and(|profile| profile.search);
        let too_many = client.max_tools().filter(|&max| count > max && !searches).map(|max| {
            let profile = self.state.profile(&self.profile);
            format!(
                "{count} tools are more than the {max} of {client}. Put `search = true` in {}.",
                profile.display()
            )
        });
        let renamed = replaced.first().map(|_| {
            format!(
                "Restart {client}. Its rules that allow or deny a tool by name \
                 must now name it under `{NAME}`."
            )
        });
        let outdated = replaced_servers.iter().zip(replaced).flat_map(|(server, replaced)| {
            self.origins.outdated_notes(&Origin::of(server, Some(replaced.server_id.clone())))
        });
        let is_meant = self.config.path == client.user_file();
        let others = client.user_files().into_iter().skip(1).filter(|_| is_meant);
        let others = others.filter_map(|file| Config::named(&file, Some(client)).ok());
        let left = others
            .filter(|other| other.servers().iter().any(|server| !gateway::is_gateway(server)))
            .map(|other| {
                format!("{} has servers too. Run this again with that as `--file`.", other.path.display())
            });
        too_many.into_iter().chain(outdated).chain(left).chain(renamed).collect()
    }
}

impl Installation {
    pub fn changes_file(&self) -> bool {
        self.text.is_some()
    }
}
