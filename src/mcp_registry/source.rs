//! Where a `server.json` comes from: a registry, or a file.

use std::path::Path;

use super::api::Registry;
use super::recipe::Recipe;
use super::server_json::Server;
use crate::config::origin::{Answers, Origin};
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::visible;

const MAX_FILE: usize = 4 << 20;

pub enum Source {
    Registry {
        registry: Registry,
        name: String,
        version: String,
    },
    /// With its absolute path.
    File(String),
}

impl Source {
    /// Reads `NAME`, `NAME@VERSION` or `FILE`.
    pub fn named(text: &str) -> Result<Self> {
        let path = Path::new(text);
        if path.is_file() || text.starts_with(['.', '/']) || text.ends_with(".json") {
            let absolute = std::path::absolute(path).map_err(|error| Fault::io("find", path, error))?;
            return Ok(Self::File(absolute.to_string_lossy().into()));
        }
        let (name, version) = text.split_once('@').unwrap_or((text, "latest"));
        if name.matches('/').count() != 1 || version.is_empty() {
            let hint = "Give a name such as `org.example/notes` or `org.example/notes@1.0.0`, which \
                `chatloop-tools search WORD` finds, or the path of a server.json.";
            return Err(
                Code::InvalidArgument.fault(format!("`{text}` is no server's name and no file"), hint)
            );
        }
        Ok(Self::Registry { registry: Registry::chosen(None)?, name: name.into(), version: version.into() })
    }

    /// Where the newest version of an installed server is.
    pub fn newest(origin: &Origin) -> Result<Self> {
        Ok(match &origin.file {
            Some(file) => Self::File(file.clone()),
            None => {
                let registry = Registry::chosen(origin.registry.as_deref())?;
                Self::Registry { registry, name: origin.name.clone(), version: "latest".into() }
            }
        })
    }

    /// The record of `server`, installed from here by `recipe`.
    pub fn origin(&self, server: &Server, recipe: &Recipe, inputs: Answers) -> Result<Origin> {
        let (file, registry) = match self {
            Self::File(path) => (Some(path.clone()), None),
            Self::Registry { registry, .. } => (None, registry.to_record()),
        };
        let (name, version, written) = (server.name.clone(), server.version.clone(), recipe.launch(&inputs)?);
        Ok(Origin { name, version, kind: recipe.kind(), file, registry, inputs, written })
    }

    pub async fn load(&self) -> Result<Server> {
        let server = match self {
            Self::Registry { registry, name, version } => registry.server(name, version).await?,
            Self::File(path) => read(path)?,
        };
        if server.is_deleted() {
            let Server { name, version, standing, .. } = &server;
            let message =
                format!("{name}@{version} was deleted from the registry {}", standing.status_message);
            return Err(
                Code::UnknownServer.fault(visible::excerpt(message.trim_end()), "Choose another server.")
            );
        }
        Ok(server)
    }
}

fn read(path: &str) -> Result<Server> {
    let invalid = |why: &str| {
        Code::InvalidArgument.fault(format!("{path} {}", visible::excerpt(why)), "Name a valid server.json.")
    };
    let text = read_text(path.as_ref(), MAX_FILE)?.ok_or_else(|| invalid("does not exist"))?;
    serde_json::from_str(&text)
        .and_then(Server::of)
        .map_err(|error| invalid(&format!("cannot be read: {error}")))
}
