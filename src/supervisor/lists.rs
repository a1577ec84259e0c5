//! Asks a server for all that it offers, page by page.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::time::timeout;

use super::handshake::{Failure, has_code};
use super::mux_driver::{MuxHandle, RequestError};
use crate::catalog::listing::{Items, Listing, Resources, ServerInfo};
use crate::mcp::compose::METHOD_NOT_FOUND;
use crate::mcp::json::{self, Object};

const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;

pub async fn full_listing(mux: &MuxHandle, info: &ServerInfo) -> Result<Listing, Failure> {
    let listing = listing(mux, info).await?;
    Ok(Listing { resources: resources(mux, info).await.unwrap_or_default(), ..listing })
}

async fn listing(mux: &MuxHandle, info: &ServerInfo) -> Result<Listing, Failure> {
    // Some servers have tools and forget to say so.
    let tools = match list(mux, info, "tools/list", "tools").await {
        Err(Failure::Refused(_)) if !info.offers("tools") => Items::new(),
        tools => tools?,
    };
    let prompts =
        if info.offers("prompts") { list(mux, info, "prompts/list", "prompts").await? } else { Items::new() };
    Ok(Listing { server: info.clone(), tools, prompts, resources: Resources::default() })
}

/// Resources may come from a database or a network that is down, which must not cost a server its tools.
pub async fn resources(mux: &MuxHandle, info: &ServerInfo) -> Option<Resources> {
    const TIMEOUT: Duration = Duration::from_secs(3);
    if !info.offers("resources") {
        return Some(Resources::default());
    }
    let listed = list(mux, info, "resources/list", "resources");
    let templates = list(mux, info, "resources/templates/list", "resourceTemplates");
    let (listed, templates) = timeout(TIMEOUT, async { tokio::join!(listed, templates) }).await.ok()?;
    Some(Resources { listed: listed.ok()?, templates: templates.unwrap_or_default() })
}

/// Every page of a list. A server without the method has an empty list.
async fn list(mux: &MuxHandle, info: &ServerInfo, method: &'static str, key: &str) -> Result<Items, Failure> {
    let mut items = Items::new();
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut cursor = String::new();
    let mut first_page = None;
    loop {
        let page = match mux.request(info.era, method, &cursor).await {
            Err(RequestError::Server { error, .. }) if has_code(&error, METHOD_NOT_FOUND) => {
                return Ok(items);
            }
            page => page?,
        };
        // The empty cursor is a valid one, but servers that mean "no more" send it too, and start over.
        if *first_page.get_or_insert_with(|| page.clone()) == page && cursor == r#""cursor":"""# {
            return Ok(items);
        }
        let object = Object::parse(&page).unwrap_or_default();
        let listed = object
            .get(key)
            .and_then(|listed| serde_json::from_str::<Option<Vec<Box<RawValue>>>>(listed).ok());
        items.extend(
            listed
                .ok_or_else(|| Failure::Refused(format!("answered {method} without `{key}`")))?
                .unwrap_or_default(),
        );
        bytes += page.len();
        if bytes > MAX_LIST_BYTES {
            return Err(Failure::Refused(format!(
                "answers {method} with more than {} MiB",
                MAX_LIST_BYTES >> 20
            )));
        }
        let Some(next) = object.string("nextCursor") else { return Ok(items) };
        cursor = format!(r#""cursor":{}"#, json::text(&next));
        if !cursors.insert(cursor.clone()) {
            return Err(Failure::Refused(format!("repeats a cursor of {method}")));
        }
        if cursors.len() == MAX_PAGES {
            return Err(Failure::Refused(format!("answers {method} with more than {MAX_PAGES} pages")));
        }
    }
}
