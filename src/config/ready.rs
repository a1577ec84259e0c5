//! An entry's `[ready]` table: how to tell that a process which speaks no MCP has come up.

use std::path::PathBuf;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub enum Ready {
    /// A Unix socket, relative to the tool's folder, accepts a connection.
    Socket(PathBuf),
    /// A GET is answered with success, over the socket if there is one.
    Http(#[schemars(with = "String")] Url, Option<PathBuf>),
    /// A line of its output matches. The first group, if any, is its public URL.
    Log(String),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Written {
    /// A Unix socket, relative to the tool's folder.
    socket: Option<PathBuf>,
    /// A URL to GET.
    http: Option<String>,
    /// A regular expression for a line of the tool's output.
    log: Option<String>,
}

impl From<Ready> for Written {
    fn from(ready: Ready) -> Self {
        match ready {
            Ready::Socket(socket) => Self { socket: Some(socket), http: None, log: None },
            Ready::Http(url, socket) => Self { socket, http: Some(url.into()), log: None },
            Ready::Log(pattern) => Self { socket: None, http: None, log: Some(pattern) },
        }
    }
}

impl TryFrom<Written> for Ready {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match (written.socket, written.http, written.log) {
            (Some(socket), None, None) => Ok(Self::Socket(socket)),
            (socket, Some(url), None) => {
                let url = Url::parse(&url).ok().filter(|url| url.scheme() == "http");
                Ok(Self::Http(url.ok_or("`ready.http` is no URL that begins with http://")?, socket))
            }
            (None, None, Some(pattern)) => match Regex::new(&pattern) {
                Ok(_) => Ok(Self::Log(pattern)),
                Err(_) => Err("`ready.log` is no regular expression"),
            },
            _ => Err("`ready` takes `socket`, `http`, both of these, or `log`"),
        }
    }
}
