//! The two tools that stand in for all others under a profile's `search`.

use bytes::Bytes;

use super::calls::Verb;
use super::requests::Incoming;
use super::{Session, bridge, kept};
use crate::audit::record::Outcome;
use crate::catalog::Catalog;
use crate::fault::{Code, Result};
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

const SEARCH: &str = "search_tools";
const CALL: &str = "call_tool";
const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;

/// Their definitions. The ids of the tools tell a model what there is to look for.
pub fn definitions(catalog: &Catalog) -> String {
    const MAX_NAMED: usize = 60;
    let offers = catalog.entries().filter(|offer| catalog.tools.listed(offer).next().is_some());
    let mut ids: Vec<_> = offers.map(|offer| offer.id.as_str()).collect();
    if ids.len() > MAX_NAMED {
        ids.splice(MAX_NAMED.., ["and more"]);
    }
    let search = serde_json::json!({
        "name": SEARCH,
        "description": format!("Find tools by keywords, and get their definitions for {CALL}. There are tools of: {}.", ids.join(", ")),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What the tool should do, or its name"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true},
    });
    let call = serde_json::json!({
        "name": CALL,
        "description": format!("Call a tool that {SEARCH} has found."),
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
            "required": ["name"],
        },
    });
    format!("{search},{call}")
}

impl Session {
    /// False if the call is of neither.
    pub(super) fn call_stand_in(&mut self, incoming: &Incoming) -> bool {
        let request = incoming.request;
        let arguments = request.params.object("arguments").unwrap_or_default();
        let served = match request.params.string("name").as_deref() {
            Some(SEARCH) => self.search(incoming, &arguments),
            Some(CALL) => self.call_found(incoming, &arguments),
            _ => return false,
        };
        // As a result, because here it is the model that has erred, and only a result is shown to it.
        if let Err(fault) = served {
            let named = if arguments.get("name").is_some() { &arguments } else { &request.params };
            self.audit_own(request, Verb::Tool, named, Outcome::Failed(fault.code));
            self.client.fail_tool(request.id, incoming.era, &fault);
        }
        true
    }

    fn search(&mut self, incoming: &Incoming, arguments: &Object) -> Result<()> {
        let no_query = || {
            Code::InvalidArgument.fault("`query` is missing or is no string", "Say what the tool should do.")
        };
        let query = arguments.string("query").ok_or_else(no_query)?;
        let limit = arguments.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(DEFAULT_LIMIT);
        self.refresh();
        let found = self.catalog.search(&query).into_iter().take(limit.clamp(1, MAX_LIMIT));
        let found: Vec<_> = found.map(|(offer, item)| self.definition(offer, item, incoming.era)).collect();
        let found = format!(r#"{{"tools":[{}]}}"#, found.join(","));
        let text = format!(r#""content":[{{"type":"text","text":{}}}]"#, json::text(&found));
        self.client.succeed(
            incoming.request.id,
            incoming.era,
            &bridge::join(&[&text, &format!(r#""structuredContent":{found}"#)]),
        );
        self.audit_own(incoming.request, Verb::Tool, &incoming.request.params, Outcome::Ok);
        Ok(())
    }

    /// Makes of it the call that it describes, which then goes the way of any other.
    fn call_found(&mut self, incoming: &Incoming, arguments: &Object) -> Result<()> {
        let own = arguments.get("arguments").filter(|own| *own != "null").unwrap_or("{}");
        let Some(name) = arguments.get("name").filter(|name| name.starts_with('"') && own.starts_with('{'))
        else {
            let hint = format!("Give a `name` from {SEARCH}, and its `arguments` as an object.");
            return Err(Code::InvalidArgument.fault("`name` is no string, or `arguments` no object", hint));
        };
        let (is_replaced, members) =
            (|key: &str| key == "name" || key == "arguments", format!(r#""name":{name},"arguments":{own}"#));
        let buffer = Bytes::from(
            Splice::new(incoming.request.line)
                .amend(&incoming.request.params, is_replaced, &members)
                .finish(),
        );
        let (request, meta) = kept::parse(&buffer);
        self.call_tool(&Incoming { request: &request, meta: &meta, era: incoming.era, buffer: &buffer })
            .map_err(|mut fault| {
                if fault.code == Code::UnknownTool {
                    fault.hint = format!("Find its name with {SEARCH}.");
                }
                fault
            })
    }
}
