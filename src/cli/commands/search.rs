//! `search`: finds servers in the MCP registry.

use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::format::FormatFlag;
use crate::cli::render::{self, Align};
use crate::fault::{Code, Result};
use crate::mcp_registry::{Registry, Server};
use crate::receipt::{Answer, Finish, Receipt};
use crate::visible;

#[derive(clap::Args)]
pub struct Search {
    /// One must be in a server's name, and all in its name or description
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    format: FormatFlag,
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
    pub async fn run(self, receipt: Receipt) -> Result<Finish> {
        self.format.finish(receipt.clone(), self.report(receipt).await)
    }

    async fn report(&self, receipt: Receipt) -> Result<(Answer, String)> {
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
        let list = ServerList { receipt, servers, truncated: matches.is_truncated };
        Ok((Answer::new(&list, 0), list.text()))
    }
}

impl ServerList {
    fn text(&self) -> String {
        if self.servers.is_empty() {
            return "No server matches. The registry searches names, so try one word of a name.\n".into();
        }
        let cells = Vec::from_iter(self.servers.iter().map(|it| {
            let description =
                format!("{}{}", if it.deprecated { "(deprecated) " } else { "" }, it.description);
            [&it.name, &it.version, &description].map(|text| visible::excerpt(text))
        }));
        let rows = cells.iter().map(|row| row.each_ref().map(String::as_str));
        let rows = Vec::from_iter([["NAME", "VERSION", "DESCRIPTION"]].into_iter().chain(rows));
        let more = if self.truncated { "There are more: give a longer word. " } else { "" };
        let table = render::table(&rows, [Align::Left; 3]).join("\n");
        format!("{table}\n\n{more}Install one with `chatloop-tools add ID --from NAME`.\n")
    }
}
