//! Reads one of a server's lists, page by page.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::value::RawValue;

use super::handshake::{Failure, has_code};
use super::mux_driver::{MuxHandle, RequestError};
use crate::catalog::listing::Items;
use crate::mcp::compose::METHOD_NOT_FOUND;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;

const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct List {
    pub items: Items,
    /// The shortest `ttlMs` of the pages.
    pub ttl: Option<Duration>,
}

/// A server without the method has an empty list.
pub async fn read(mux: &MuxHandle, era: Era, method: &'static str, key: &str) -> Result<List, Failure> {
    let mut list = List::default();
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut cursor = String::new();
    let mut first_page = None;
    loop {
        let page = match mux.request(era, method, &cursor).await {
            Err(RequestError::Server { error, .. }) if has_code(&error, METHOD_NOT_FOUND) => {
                return Ok(list);
            }
            page => page?,
        };
        // The empty cursor is a valid one, but servers that mean "no more" send it too, and start over.
        if *first_page.get_or_insert_with(|| page.clone()) == page && cursor == r#""cursor":"""# {
            return Ok(list);
        }
        let object = Object::parse(&page).unwrap_or_default();
        let listed = object
            .get(key)
            .and_then(|listed| serde_json::from_str::<Option<Vec<Box<RawValue>>>>(listed).ok());
        list.items.extend(
            listed
                .ok_or_else(|| Failure::Refused(format!("answered {method} without `{key}`")))?
                .unwrap_or_default(),
        );
        let ttl = object.get("ttlMs").and_then(|ttl| ttl.parse::<u32>().ok());
        list.ttl = list.ttl.into_iter().chain(ttl.map(|ttl| Duration::from_millis(ttl.into()))).min();
        bytes += page.len();
        if bytes > MAX_LIST_BYTES {
            return Err(Failure::Refused(format!(
                "answers {method} with more than {} MiB",
                MAX_LIST_BYTES >> 20
            )));
        }
        let Some(next) = object.string("nextCursor") else { return Ok(list) };
        cursor = format!(r#""cursor":{}"#, json::text(&next));
        if !cursors.insert(cursor.clone()) {
            return Err(Failure::Refused(format!("repeats a cursor of {method}")));
        }
        if cursors.len() == MAX_PAGES {
            return Err(Failure::Refused(format!("answers {method} with more than {MAX_PAGES} pages")));
        }
    }
}
