//! Translation between the two eras of MCP, as functions of text.
//!
//! When the client and the server are of one era, nothing is translated. A request then only loses the extensions that
//! the gateway cannot route. It gains a progress token if it has none, its origin if the server's entry asks for that,
//! and the gateway's span as its parent if it is traced.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::{Map, Value};

use crate::audit::trace;
use crate::control::frame::EXTRA;
use crate::fault::{Code, Fault};
use crate::mcp::compose::{INVALID_PARAMS, RESOURCE_NOT_FOUND, URL_ELICITATION_REQUIRED};
use crate::mcp::json::{self, Object};
use crate::mcp::origin;
use crate::mcp::revision::{APPS, Era, TASKS, meta};
use crate::mcp::splice::Splice;

pub const COMPLETE: &str = r#""resultType":"complete""#;
/// What the gateway lists depends on files that may change at any time, and on who asks.
pub const NOT_CACHED: &str = r#""ttlMs":0,"cacheScope":"private""#;

#[derive(Clone, Copy, PartialEq)]
pub enum Translation {
    /// Both are of this era.
    None(Era),
    /// The client is stateless and the server is not.
    ForHandshakeServer,
    /// The server is stateless and the client is not.
    ForStatelessServer,
}

impl Translation {
    pub fn between(client: Era, server: Era) -> Self {
        match (client, server) {
            (Era::Stateless, Era::Handshake) => Self::ForHandshakeServer,
            (Era::Handshake, Era::Stateless) => Self::ForStatelessServer,
            _ => Self::None(client),
        }
    }

    pub fn server_era(self) -> Era {
        match self {
            Self::None(era) => era,
            Self::ForHandshakeServer => Era::Handshake,
            Self::ForStatelessServer => Era::Stateless,
        }
    }
}

/// Members joined by commas, without the empty ones.
pub fn join(members: &[&str]) -> String {
    members.iter().filter(|members| !members.is_empty()).copied().collect::<Vec<_>>().join(",")
}

/// A result of the gateway itself, which goes by `server_info`.
pub fn own_result(era: Era, server_info: &str, members: &str) -> String {
    match era {
        Era::Handshake => format!("{{{members}}}"),
        Era::Stateless => {
            let signature = format!(r#""_meta":{{"{}":{server_info}}}"#, meta::SERVER);
            format!("{{{}}}", join(&[COMPLETE, members, &signature]))
        }
    }
}

/// What a client said in its handshake, as the members of `_meta` that a stateless server needs in every request.
pub fn introduction(capabilities: &str, client: &str, log_level: &str) -> String {
    let parsed = Object::parse(capabilities).unwrap_or_default();
    let mut routed = Splice::new(capabilities);
    routed.amend(&parsed, |name| name == "tasks", "");
    drop_unrouted_extensions(&mut routed, &parsed, false);
    format!(r#"{},"{}":{log_level}"#, meta::introduction(&routed.finish(), client), meta::LOG_LEVEL)
}

/// A server that sees an extension may answer in its terms, and the client's next step would go nowhere.
fn drop_unrouted_extensions(splice: &mut Splice, capabilities: &Object, routes_tasks: bool) {
    if let Some(extensions) = capabilities.object("extensions") {
        splice.amend(&extensions, |name| name != APPS && !(routes_tasks && name == TASKS), "");
    }
}

/// Whether these capabilities of the stateless era have the tasks extension.
pub fn declares_tasks(capabilities: &Object) -> bool {
    capabilities.object("extensions").is_some_and(|extensions| extensions.get(TASKS).is_some())
}

/// The members of `meta` that introduce a stateless client, with the tasks extension among its capabilities.
pub fn with_tasks(meta: &str) -> String {
    let mut members = serde_json::from_str::<Map<String, Value>>(meta).unwrap_or_default();
    members.retain(|name, _| is_introduction(name));
    if let Some(Value::Object(capabilities)) = members.get_mut(meta::CAPABILITIES) {
        let apps = capabilities.get("extensions").and_then(|extensions| extensions.get(APPS)).cloned();
        let extensions = apps.map(|apps| (APPS, apps)).into_iter().chain([(TASKS, Map::new().into())]);
        capabilities.insert("extensions".into(), extensions.collect());
    }
    let text = json::text(&members);
    text[1..text.len() - 1].to_owned()
}

fn is_introduction(name: &str) -> bool {
    [meta::VERSION, meta::CAPABILITIES, meta::CLIENT, meta::LOG_LEVEL].contains(&name)
}

/// What the gateway changes in a client's request.
pub struct Changes<'a> {
    /// What a stateless server is told of the client. If this is empty, a stateless client speaks for itself.
    pub introduction: &'a str,
    pub origin: &'a str,
    pub trace_parent: &'a str,
    /// Further members of the params.
    pub params: &'a str,
    /// Whether to add a progress token, as a hole for the supervisor to fill.
    pub has_progress_token: bool,
    /// Whether the server hears of the client's wish for a task.
    pub routes_tasks: bool,
}

/// Translates a request for its server.
pub fn request(
    splice: &mut Splice,
    translation: Translation,
    (params, meta): (&Object, &Object),
    changes: Changes,
) {
    let Changes { introduction, origin, trace_parent, has_progress_token, routes_tasks, .. } = changes;
    let is_translated = !matches!(translation, Translation::None(_)) || !introduction.is_empty();
    if translation == Translation::None(Era::Stateless) && !is_translated {
        let capabilities = meta.get(meta::CAPABILITIES).filter(|text| text.contains("extensions"));
        drop_unrouted_extensions(
            splice,
            &capabilities.and_then(Object::parse).unwrap_or_default(),
            routes_tasks,
        );
    }
    let added = match (introduction, trace_parent) {
        ("", "") => Cow::from(origin),
        _ => join(&[introduction, origin, trace_parent]).into(),
    };
    let is_unwanted_param = |name: &str| name == "task" && !routes_tasks;
    let Some(text) = meta.text else {
        let start = &params.text.expect("a request is routed by its params")[1..1];
        if has_progress_token {
            let opening = match &*added {
                "" => Cow::from(r#""_meta":{"progressToken":"#),
                added => format!(r#""_meta":{{{added},"progressToken":"#).into(),
            };
            splice.replace(start, opening).cut(start, EXTRA).replace(start, "},");
        } else if !added.is_empty() {
            splice.replace(start, format!(r#""_meta":{{{added}}},"#));
        }
        splice.amend(params, |name| name == "_meta" || is_unwanted_param(name), changes.params);
        return;
    };
    let unwanted = |name: &str| {
        is_translated && is_introduction(name)
            || !origin.is_empty() && name == origin::KEY
            || !trace_parent.is_empty() && name == trace::PARENT_KEY
            || has_progress_token && name == "progressToken"
    };
    if has_progress_token {
        let is_last = added.is_empty() && meta.members.iter().all(|member| unwanted(&member.name()));
        let start = &text[1..1];
        splice
            .replace(start, r#""progressToken":"#)
            .cut(start, EXTRA)
            .replace(start, if is_last { "" } else { "," });
    }
    splice.amend(meta, unwanted, &added).amend(params, is_unwanted_param, changes.params);
}

/// The members to insert at the start of a result, if that is all the translation needed; `None` if the reply must
/// be parsed. `members` is where the result's members begin.
///
/// Searching for a word is many times faster than parsing, and a false alarm costs only the parse.
pub fn result_prefix(translation: Translation, reply: &[u8], members: Option<usize>) -> Option<&'static str> {
    static RESULT_TYPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""resultType""#));

    match translation {
        Translation::None(_) => Some(""),
        Translation::ForHandshakeServer => {
            let is_plain =
                json::first_of_value(&reply[members?..]) == Some(b'"') && RESULT_TYPE.find(reply).is_none();
            is_plain.then_some(r#""resultType":"complete","#)
        }
        Translation::ForStatelessServer => None,
    }
}

/// Translates a final result for its client.
pub fn result(splice: &mut Splice, translation: Translation, result: &Object, is_cacheable: bool) {
    match translation {
        Translation::None(_) => {}
        Translation::ForHandshakeServer => {
            let added = join(&[COMPLETE, if is_cacheable { NOT_CACHED } else { "" }]);
            splice.amend(
                result,
                |name| name == "resultType" || is_cacheable && matches!(name, "ttlMs" | "cacheScope"),
                &added,
            );
        }
        Translation::ForStatelessServer => {
            drop_meta(splice, result, meta::SERVER, |name| {
                matches!(name, "resultType" | "ttlMs" | "cacheScope")
            });
            if let Some(content) = result.get("structuredContent").filter(|content| !content.starts_with('{'))
            {
                splice.replace(content, format!(r#"{{"result":{content}}}"#));
            }
        }
    }
}

/// Drops `key` from the `_meta` of `object`, a `_meta` that this leaves empty, and the members that `unwanted` picks.
pub fn drop_meta(splice: &mut Splice, object: &Object, key: &str, unwanted: impl Fn(&str) -> bool) {
    let meta = object.object("_meta").filter(|meta| meta.get(key).is_some());
    let is_emptied = meta.as_ref().is_some_and(|meta| meta.members.len() == 1);
    splice.amend(object, |name| unwanted(name) || is_emptied && name == "_meta", "");
    if let Some(meta) = meta.filter(|_| !is_emptied) {
        splice.amend(&meta, |name| name == key, "");
    }
}

/// Translates an error for its client. Returns the fault to send instead, if the client's era has no such error.
pub fn error(splice: &mut Splice, translation: Translation, error: &Object) -> Result<(), Fault> {
    let Some(code) = error.get("code").filter(|_| translation == Translation::ForHandshakeServer) else {
        return Ok(());
    };
    match code.parse() {
        Ok(RESOURCE_NOT_FOUND) => drop(splice.replace(code, INVALID_PARAMS.to_string())),
        Ok(URL_ELICITATION_REQUIRED) => {
            let visits = error.object("data").unwrap_or_default().items("elicitations");
            let urls: Vec<_> =
                visits.into_iter().filter_map(|visit| Object::parse(visit)?.string("url")).collect();
            let hint = format!("Have the user open {}, then repeat the call.", urls.join(" and "));
            return Err(
                Code::Denied.fault(error.string("message").unwrap_or_default().trim_end_matches('.'), hint)
            );
        }
        _ => {}
    }
    Ok(())
}

/// The params of a stateless server's input request, for a client of the handshake era.
pub fn input_request_params(params: &Object, random_id: impl FnOnce() -> String) -> String {
    let Some(text) = params.text else { return "{}".into() };
    let mut splice = Splice::new(text);
    if params.string("mode").as_deref() == Some("url") && params.get("elicitationId").is_none() {
        splice.add(params, &format!(r#""elicitationId":"{}""#, random_id()));
    }
    splice.finish()
}

/// The result that asks a stateless client to answer `requests`, which are the members of `inputRequests`.
pub fn input_required(state: &str, requests: &str) -> String {
    let state = json::text(state);
    format!(r#"{{"resultType":"input_required","inputRequests":{{{requests}}},"requestState":{state}}}"#)
}

/// A notification as it goes to the `subscriptions/listen` request `id`, or to a client that has none.
pub fn for_listener(line: &str, id: Option<&str>) -> String {
    let params = Object::parse(line).and_then(|message| message.object("params")).unwrap_or_default();
    let tag = id.map_or(String::new(), |id| format!(r#""{}":{id}"#, meta::SUBSCRIPTION));
    let mut splice = Splice::new(line);
    match params.object("_meta") {
        Some(meta) => drop(splice.amend(&meta, |name| name == meta::SUBSCRIPTION, &tag)),
        None if id.is_some() && params.text.is_some() => {
            splice.amend(&params, |name| name == "_meta", &format!(r#""_meta":{{{tag}}}"#));
        }
        None => {}
    }
    splice.finish()
}
