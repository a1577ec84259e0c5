//! Reads a POST as far as choosing its session needs, and checks its headers against its body.

use axum::http::{HeaderMap, StatusCode};

use super::response::Rejection;
use crate::catalog::Catalog;
use crate::gateway::session::request_state;
use crate::gateway::session::validation::{self, MAX_BATCH};
use crate::mcp::compose::{self, HEADER_MISMATCH};
use crate::mcp::headers;
use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::revision::{self, meta};
use crate::mcp::salvage::Remains;

pub enum Destination {
    /// With the key of the session that issued its `requestState`, if it has one.
    Stateless(Option<String>),
    NewSession,
    ExistingSession,
    /// A stateless notification. The gateway acts on none.
    Nowhere,
}

/// Where `body` goes, and the ids of the requests in it.
pub fn inspect(
    body: &[u8],
    headers: &HeaderMap,
    catalog: &Catalog,
) -> Result<(Destination, Vec<String>), Rejection> {
    let version = header(headers, headers::VERSION);
    if let Some(items) = message::batch(body) {
        if version.is_some_and(|version| version != revision::WITH_BATCHES)
            || !(1..=MAX_BATCH).contains(&items.len())
        {
            return Err(Rejection::new(StatusCode::BAD_REQUEST, validation::batch_rule()));
        }
        let id_of = |item: &str| {
            parse(item.as_bytes()).map(|message| {
                if let Message::Request(request) = message { Some(request.id.to_owned()) } else { None }
            })
        };
        let ids =
            items.into_iter().filter_map(|item| id_of(item).transpose()).collect::<Result<Vec<_>, _>>()?;
        return Ok((Destination::ExistingSession, ids));
    }
    let Message::Request(request) = parse(body)? else {
        let is_stateless = version == Some(revision::STATELESS);
        return Ok((
            if is_stateless { Destination::Nowhere } else { Destination::ExistingSession },
            Vec::new(),
        ));
    };
    let destination = inspect_request(&request, headers, catalog)
        .map_err(|error| Rejection::answering(request.id, &error))?;
    Ok((destination, vec![request.id.to_owned()]))
}

fn parse(text: &[u8]) -> Result<Message<'_>, Rejection> {
    let refuse = |flaw: Flaw| Rejection::answering(Remains::of_line(text).request_id(), &flaw.as_error());
    message::parse(text).map(|(_, message)| message).map_err(refuse)
}

/// A header that is given twice, or is no text, gets a value that matches nothing.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    Some(values.next()?.to_str().ok().filter(|_| values.next().is_none()).unwrap_or("\0"))
}

/// Fails with a JSON-RPC error.
fn inspect_request(request: &Request, headers: &HeaderMap, catalog: &Catalog) -> Result<Destination, String> {
    let meta = request.params.object("_meta").unwrap_or_default();
    let (said, version) = (meta.string(meta::VERSION), header(headers, headers::VERSION));
    if said.is_some() && said.as_deref() != version {
        return Err(mismatch(headers::VERSION));
    }
    if !validation::is_stateless(&request.method, &meta).map_err(|refusal| refusal.as_error())? {
        return match version {
            Some(revision::STATELESS) if request.method != "initialize" => Err(compose::fault_as_error(
                &validation::invalid(format!("`_meta` has no `{}`", meta::VERSION)),
            )),
            _ if request.method == "initialize" => Ok(Destination::NewSession),
            Some(version) if !revision::ALL.contains(&version) => {
                Err(validation::unsupported(version).as_error())
            }
            _ => Ok(Destination::ExistingSession),
        };
    }
    if header(headers, headers::METHOD) != Some(&request.method) {
        return Err(mismatch(headers::METHOD));
    }
    if let Some(name) = headers::name(&request.method, &request.params) {
        expect(headers, headers::NAME, Some(&name))?;
        let tool = catalog.find_tool(&name).filter(|_| request.method == "tools/call");
        check_arguments(headers, tool.map_or("", |(_, tool)| &tool.definition), &request.params)?;
    }
    let state = request.params.string("requestState");
    Ok(Destination::Stateless(state.as_deref().and_then(request_state::session_key).map(str::to_owned)))
}

fn check_arguments(headers: &HeaderMap, definition: &str, params: &Object) -> Result<(), String> {
    let mirrored = headers::mirrored(definition).unwrap_or_default();
    mirrored.iter().try_for_each(|one| expect(headers, &one.header, one.value(params).as_deref()))
}

fn expect(headers: &HeaderMap, name: &str, value: Option<&str>) -> Result<(), String> {
    let given = header(headers, name).map(headers::decode);
    if given.as_ref().map(Option::as_deref) == value.map(Some) { Ok(()) } else { Err(mismatch(name)) }
}

fn mismatch(header: &str) -> String {
    compose::error(HEADER_MISMATCH, format!("the header {header} is missing or disagrees with the body"))
}
