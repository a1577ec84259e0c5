//! The notes in the receipt of `install`: what the user should know or do, where no server has to stay.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::clients::client::Client;
use crate::clients::config::{Config, Server};
use crate::clients::definition::Registered;
use crate::clients::gateway::{self, NAME};
use crate::clients::hiding::Survey;
use crate::clients::rules::{self, Renaming, Rules};
use crate::clients::timeouts;
use crate::config::profile::Profile;
use crate::server_id::ServerId;

pub fn on_tool_count(
    client: Client,
    profile: &Profile,
    file: &Path,
    offered: &[&Arc<CatalogEntry>],
) -> Vec<String> {
    let count = offered.iter().map(|listed| listed.tools.len()).sum::<usize>();
    let exceeded = client.max_tools().filter(|&max| count > max && profile.search().is_none());
    let file = file.display();
    let note =
        |max| format!("{count} tools are more than the {max} of {client}. Put `search = true` in {file}.");
    Vec::from_iter(exceeded.map(note))
}

pub fn on_timeouts(raised: &BTreeMap<ServerId, Duration>) -> Vec<String> {
    let note = |(id, &limit)| {
        format!("The `call_timeout` of {id} becomes {}, as in this client.", timeouts::written(limit))
    };
    raised.iter().map(note).collect()
}

pub fn on_other_files(client: Client, config: &Config) -> Vec<String> {
    let others = client.user_files().into_iter().skip(1).filter(|_| config.path == client.user_file());
    let others = others.filter_map(|file| Config::named(&file, Some(client)).ok());
    let left = others.filter(|other| other.servers().iter().any(|server| !gateway::is_gateway(server)));
    let note = |other: Config| {
        format!("{} has servers too. Run this again with that as `--file`.", other.path.display())
    };
    left.map(note).collect()
}

/// The guards that name a server which an earlier `install` has replaced.
pub fn on_earlier_rules(survey: &Survey, registered: &Registered, catalog: &Catalog) -> Vec<String> {
    let mut notes = Vec::new();
    for (id, entry) in registered.entries() {
        let Some((name, listed)) = survey.former_name(entry).zip(catalog.entry(id)) else { continue };
        let renaming =
            Renaming { name, project: entry.project.as_deref(), listed, called_as: catalog.called_as() };
        let lost = Vec::from_iter(survey.rules.lost(&renaming).into_iter().filter(|rule| !rule.approves));
        notes.extend((!lost.is_empty()).then(|| {
            let start = survey.rules.new_start(listed);
            format!(
                "The names of `{name}` now begin with `{start}`, so these do not apply: {}.",
                rules::list(&lost)
            )
        }));
    }
    notes
}

/// How the client's rules will treat the servers that are replaced now.
pub fn on_rules(
    client: Client,
    rules: &Rules,
    replaced: &[(Server, ServerId)],
    catalog: &Catalog,
) -> Vec<String> {
    let (mut gained, mut hooks) = (Vec::new(), Vec::new());
    for (server, listed) in replaced.iter().filter_map(|(server, id)| Some((server, catalog.entry(id)?))) {
        let renaming =
            Renaming { name: server.name, project: server.project, listed, called_as: catalog.called_as() };
        gained.extend(rules.gained(&renaming));
        hooks.extend(rules.hooks(&renaming));
    }
    let gateway = replaced.first().and_then(|(server, _)| gateway::find(server.config, client));
    let key = gateway.as_ref().and_then(rules::approval_key);
    let notes = [
        (!gained.is_empty()).then(|| {
            format!("These now approve calls that needed approval before: {}.", rules::list(&gained))
        }),
        key.map(|key| format!("The `{key}` of the gateway now applies to the replaced servers too.")),
        (!hooks.is_empty()).then(|| {
            format!(
                "These hooks still run, and get the new names. Check their commands: {}.",
                rules::list(&hooks)
            )
        }),
        replaced.first().map(|_| {
            format!(
                "Restart {client}. Its rules outside its settings files, such as in flags or plugins, \
                 must now name a tool under `{NAME}`."
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}
