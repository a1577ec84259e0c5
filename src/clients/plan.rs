//! What `import` is to do with each server, decided before anything runs.

use std::collections::BTreeMap;

use super::config::{Config, Server};
use super::definition::{Definition, Registered};
use super::translate;
use crate::config::store;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub enum Step {
    /// With the reason.
    Skip(String),
    /// It is this tool already.
    Known(ServerId),
    /// It is the same as the server at this place in the plan.
    Merge(usize),
    /// `wanted` is the id of its name, which another tool may have.
    Add { id: ServerId, wanted: ServerId, definition: Box<Definition> },
}

pub fn plan<'a>(state: &StateDir, configs: &'a [Config]) -> Vec<(Server<'a>, Step)> {
    let (registered, mut taken, mut planned) = (Registered::load(state), store::ids(state), BTreeMap::new());
    let mut servers: Vec<_> = configs.iter().flat_map(Config::servers).collect();
    // The plain id goes to the server that is used most, and of two that merge, the enabled one counts.
    servers.sort_by_key(|server| (!server.is_enabled(), server.project.is_some()));
    let mut step = |at, server: &Server| {
        let definition = translate::definition(server, state)?;
        if let Some((id, _)) = registered.find(&definition) {
            return Ok(Step::Known(id.clone()));
        }
        let first = *planned.entry(definition.identity.hash()).or_insert(at);
        if first != at {
            return Ok(Step::Merge(first));
        }
        let id = ServerId::free(server.name, &origin(server), &taken);
        taken.insert(id.clone());
        Ok(Step::Add { id, wanted: ServerId::like(server.name, ""), definition: definition.into() })
    };
    let decide = |(at, server)| {
        let step = step(at, &server).unwrap_or_else(Step::Skip);
        (server, step)
    };
    servers.into_iter().enumerate().map(decide).collect()
}

/// What tells it from another server of its name.
fn origin(server: &Server) -> String {
    let project = server.project.and_then(|project| project.file_name()?.to_str()).map(str::to_owned);
    project.or(server.config.client.map(|client| client.to_string())).unwrap_or_default()
}
