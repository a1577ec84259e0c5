//! `search`: finds servers in the MCP registry.

use schemars::JsonSchema;
use serde::Serialize;

use crate::fault::{Code, Result};
use crate::mcp_registry::{Registry, Server};
use crate::receipt::{Answer, Receipt};

#[derive(clap::Args)]
pub struct Search {
    /// One must be in a server's name, and all in its name or description
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ServerList {
    #[serde(flatten)]
    receipt: Receipt,
    servers: Vec<Listed>,
    /// Whether the registry has more matches than were read.
    truncated: bool,
}

/// All of it is the publisher's text.
#[derive(Serialize, JsonSchema)]
struct Listed {
    name: String,
    version: String,
    description: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    deprecated: bool,
}

impl Search {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
        let words =
            Vec::from_iter(self.words.iter().flat_map(|text| text.split_whitespace()).map(String::from));
        if words.is_empty() {
            return Err(Code::InvalidArgument.fault("no word was given", "Give a part of a server's name."));
        }
        let matches = Registry::chosen(None)?.search(&words).await?;
        let listed = |server: Server| Listed {
            deprecated: server.is_deprecated(),
            name: server.name,
            version: server.version,
            description: server.description,
        };
        let servers = matches.servers.into_iter().map(listed).collect();
        Ok(Answer::new(&ServerList { receipt, servers, truncated: matches.is_truncated }, 0))
    }
}
