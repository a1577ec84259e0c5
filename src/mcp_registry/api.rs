//! The registry's HTTP API, version 0.1. Reading needs no token.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::Url;

use super::server_json::Server;
use crate::fault::{Code, Fault, Result};
use crate::{http_client, visible};

const VARIABLE: &str = "CHAT_LOOP_REGISTRY_URL";
const PUBLIC: &str = "https://registry.modelcontextprotocol.io/";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 16 << 20;
/// How many pages of 100 servers are read for one word.
const MAX_PAGES: usize = 10;
/// How many of a search's words the registry is asked for.
const MAX_QUERIES: usize = 4;
/// The registry may refuse to search for a shorter word.
const MIN_QUERY_LEN: usize = 3;

pub struct Registry {
    base: Url,
    client: Client,
}

pub struct Matches {
    /// In the order of their names.
    pub servers: Vec<Server>,
    /// Whether the registry has more than was read.
    pub is_truncated: bool,
}

impl Registry {
    /// The one that the environment names, or else the `recorded` one, or else the public one.
    pub fn chosen(recorded: Option<&str>) -> Result<Self> {
        let named = std::env::var(VARIABLE).ok().filter(|url| !url.is_empty());
        let base = Url::parse(named.as_deref().or(recorded).unwrap_or(PUBLIC)).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            let hint = format!("Set {VARIABLE} to a URL that begins with https://, or unset it.");
            Code::InvalidArgument.fault("the registry's address is no URL", hint)
        })?;
        Ok(Self { base, client: http_client::client(|it| it.timeout(TIMEOUT))? })
    }

    /// The base URL without a login; `None` for the public registry.
    pub fn to_record(&self) -> Option<String> {
        Some(self.address()).filter(|address| address != PUBLIC)
    }

    fn address(&self) -> String {
        self.base.origin().ascii_serialization() + self.base.path()
    }

    /// `version` may be `latest`.
    pub async fn server(&self, name: &str, version: &str) -> Result<Server> {
        let unknown = || {
            let hint =
                "`chatloop-tools search WORD` gives the full name and the newest version of each server.";
            let what = if version == "latest" { name.into() } else { format!("{name}@{version}") };
            Code::UnknownServer.fault(format!("the registry {} has no server {what}", self.address()), hint)
        };
        let item = self.get(&[name, "versions", version], &[]).await?.ok_or_else(unknown)?;
        let server =
            Server::of(item).map_err(|error| self.broken(&format!("sent no server.json: {error}")))?;
        if server.name != name || ![&server.version, "latest"].contains(&version) {
            return Err(self.broken(&format!("sent {}@{} instead", server.name, server.version)));
        }
        Ok(server)
    }

    /// The newest version of each server that has one of the words in its name, and all of them in its name, title or
    /// description. The registry itself searches names only, for one word.
    pub async fn search(&self, words: &[String]) -> Result<Matches> {
        let mut queries = Vec::from_iter(words.iter().filter(|word| word.chars().count() >= MIN_QUERY_LEN));
        if queries.is_empty() {
            queries.extend(words.first());
        }
        let lists = try_join_all(queries.iter().take(MAX_QUERIES).map(|word| self.named(word))).await?;
        let is_truncated = lists.iter().any(|list| list.is_truncated);
        let is_match = |server: &Server| {
            let text = [&*server.name, &server.title, &server.description].join("\n").to_lowercase();
            !server.is_deleted() && words.iter().all(|word| text.contains(&word.to_lowercase()))
        };
        let servers = lists.into_iter().flat_map(|list| list.servers).filter(is_match);
        let by_name = BTreeMap::from_iter(servers.map(|server| (server.name.clone(), server)));
        Ok(Matches { servers: by_name.into_values().collect(), is_truncated })
    }

    async fn named(&self, word: &str) -> Result<Matches> {
        let (mut servers, mut cursor) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let mut query = vec![("search", word), ("version", "latest"), ("limit", "100")];
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page = self.get(&[], &query).await?.filter(|page| page.get("servers").is_some());
            let mut page = page.ok_or_else(|| self.broken("has no list of servers"))?;
            // One publisher's odd file must not spoil everyone's search.
            let items = page["servers"].as_array_mut().into_iter().flatten();
            servers.extend(items.filter_map(|item| Server::of(item.take()).ok()));
            cursor = page["metadata"]["nextCursor"].as_str().filter(|it| !it.is_empty()).map(String::from);
            if cursor.is_none() {
                break;
            }
        }
        Ok(Matches { servers, is_truncated: cursor.is_some() })
    }

    /// Reads `/v0.1/servers`, or `path` below that. `None` if there is nothing.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Value>> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["v0.1", "servers"])
            .extend(path);
        url.set_path(&url.path().replace('+', "%2B"));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let failed = |error: reqwest::Error| match error.is_timeout() {
            true => self.broken("has not answered in time"),
            false => self.broken(&format!("cannot be reached: {}", http_client::cause(&error))),
        };
        let response = self.client.get(url).send().await.map_err(failed)?;
        let status = response.status();
        let body = http_client::body(response, MAX_BODY).await.map_err(failed)?;
        let body = body.ok_or_else(|| self.broken(&format!("sent more than {} MiB", MAX_BODY >> 20)))?;
        match (status, serde_json::from_slice::<Value>(&body)) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::OK, Ok(answer)) => Ok(Some(answer)),
            (StatusCode::OK, Err(_)) => Err(self.broken("sent something other than JSON")),
            (_, answer) => {
                Err(self.broken(&format!("answered {status}{}", reasons(&answer.unwrap_or_default()))))
            }
        }
    }

    fn broken(&self, how: &str) -> Fault {
        let hint = format!("Nothing was written. Check the network and {VARIABLE}, or try again later.");
        Code::RegistryUnavailable
            .fault(format!("the registry {} {}", self.address(), visible::excerpt(how)), hint)
    }
}

/// The specification has one form of error, and the service another.
fn reasons(answer: &Value) -> String {
    let reasons = [&answer["error"], &answer["detail"], &answer["errors"][0]["message"]];
    reasons.into_iter().filter_map(Value::as_str).flat_map(|reason| [": ", reason]).collect()
}
