//! Finds the tool that a name or a URI belongs to.

use std::sync::Arc;

use serde_json::json;

use super::Session;
use super::calls::{Target, Verb};
use super::client::Refusal;
use super::requests::invalid;
use crate::catalog::entry::CatalogEntry;
use crate::fault::Result;
use crate::mcp::compose::{self, INVALID_PARAMS};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;

/// A string member that decides where a request goes, as it is written.
///
/// Parsers disagree on which of two equal keys counts, and some ignore case. The server must not be able
/// to read another value than the one that we routed by.
pub fn routing_key<'a>(params: &Object<'a>, key: &str) -> Result<&'a str> {
    let mut alike = params.members.iter().filter(|member| member.name().eq_ignore_ascii_case(key));
    match (alike.next(), alike.next()) {
        (_, Some(_)) => Err(invalid(format!("`{key}` is given twice"))),
        (Some(member), None) if member.name() == key && member.value.starts_with('"') => Ok(member.value),
        _ => Err(invalid(format!("`{key}` is missing or is no string"))),
    }
}

impl Session {
    pub(super) fn by_name<'a>(&mut self, verb: Verb, written: &'a str) -> Result<Target<'a>> {
        let name = json::string(written).unwrap_or_default();
        // The tool may have been added a moment ago.
        self.look_up(verb, &name, written).or_else(|_| {
            self.refresh();
            self.look_up(verb, &name, written)
        })
    }

    fn look_up<'a>(&self, verb: Verb, name: &str, written: &'a str) -> Result<Target<'a>> {
        let index = if verb == Verb::Tool { &self.catalog.tools } else { &self.catalog.prompts };
        let listed = index.find(name).map(|(offer, item)| (offer, item.own_name.clone(), item.asks));
        let unpinned =
            || self.catalog.find_unpinned(name).map(|(offer, own)| (offer, json::text(own).into(), false));
        let (offer, own, asks) =
            listed.or_else(unpinned).ok_or_else(|| self.catalog.explain_missing(index, name))?;
        Ok(Target { offer: offer.clone(), written, own, asks })
    }

    pub(super) fn by_uri<'a>(&mut self, era: Era, written: &'a str) -> Result<Target<'a>, Refusal> {
        let uri = json::string(written).unwrap_or_default();
        let (offer, own) = self.resource_owner(era, &uri)?;
        let own = if own == uri { written.into() } else { json::text(own).into() };
        Ok(Target { asks: offer.asks_for_resources, offer, written, own })
    }

    pub(super) fn resource_owner<'a>(
        &mut self,
        era: Era,
        uri: &'a str,
    ) -> Result<(Arc<CatalogEntry>, &'a str), Refusal> {
        let routed = self.resources.route(uri).or_else(|_| {
            self.refresh();
            self.resources.route(uri)
        });
        let (id, own) = routed.map_err(|claimants| {
            let code = if era == Era::Handshake { compose::RESOURCE_NOT_FOUND } else { INVALID_PARAMS };
            let message = match claimants.is_empty() {
                true => "Resource not found".to_owned(),
                false => format!("Several tools have this resource; ask for {}", claimants.join(" or ")),
            };
            Refusal::Error(compose::error_with(code, message, json!({"uri": uri})))
        })?;
        Ok((self.catalog.entry(&id).expect("the index follows the catalog").clone(), own))
    }
}
