//! Merges the servers' instructions, unless `describe_tool` gives each server's with its tools.
//!
//! Some clients cut instructions at a length that is meant for one server. For those, the space is shared out evenly,
//! and a server whose text does not fit gets a tool that has the whole text as its description and as its result.

use serde_json::json;

use super::audience::Audience;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::{Catalog, names};
use crate::config::prefix;
use crate::config::profile::{Detail, Verdict};
use crate::mcp::compose;

const SEPARATOR: &str = "\n\n";
const TOOL: &str = "full_instructions";

struct Section<'a> {
    server: &'a CatalogEntry,
    text: &'a str,
    /// The length to which the section is cut, if it does not fit.
    share: Option<usize>,
}

pub fn merged(catalog: &Catalog, audience: Audience) -> String {
    let write = |section: &Section| match section.share {
        _ if catalog.only().is_some() => section.text.to_owned(),
        None => section.heading() + section.text,
        Some(share) => {
            let tool =
                section.tool_name(catalog).map(|name| format!(" (the tool `{name}` has the whole text)"));
            let ending = format!("…{}", tool.unwrap_or_default());
            let heading = section.heading();
            let start = start_of(section.text, share.saturating_sub(length(&heading) + length(&ending)));
            [&heading, start, &ending].concat()
        }
    };
    Vec::from_iter(sections(catalog, audience).iter().map(write)).join(SEPARATOR)
}

pub fn of_server(server: &CatalogEntry) -> Option<String> {
    Section::of(server).map(|section| section.heading() + section.text)
}

/// The definitions of the tools for the sections that are cut.
pub fn tools(catalog: &Catalog, audience: Audience) -> impl Iterator<Item = String> {
    overflow(catalog, audience).map(|(name, text)| {
        let annotations = json!({"readOnlyHint": true});
        json!({"name": name, "description": text, "inputSchema": {"type": "object"}, "annotations": annotations}).to_string()
    })
}

/// The members of the result of the tool `name`, if that is one of the [`tools`].
pub fn result(catalog: &Catalog, audience: Audience, name: &str) -> Option<String> {
    let (_, text) = overflow(catalog, audience).find(|(tool, _)| tool == name)?;
    Some(compose::text_content(&[text]))
}

fn overflow(catalog: &Catalog, audience: Audience) -> impl Iterator<Item = (String, &str)> {
    let cut = sections(catalog, audience).into_iter().filter(|section| section.share.is_some());
    cut.filter_map(|section| Some((section.tool_name(catalog)?, section.text)))
}

fn sections(catalog: &Catalog, audience: Audience) -> Vec<Section<'_>> {
    let servers = catalog.entries().filter(|server| {
        // `describe_tool` does not reach a server that has only prompts or resources.
        catalog.search_detail() != Some(Detail::Brief) || server.tools.is_empty()
    });
    let mut sections = Vec::from_iter(servers.filter_map(|server| Section::of(server)));
    let Some(max) = audience.max_instructions.filter(|_| catalog.only().is_none()) else { return sections };
    let mut space = max.saturating_sub(SEPARATOR.len() * sections.len());
    let mut shortest_first =
        Vec::from_iter(sections.iter_mut().map(|it| (length(&it.heading()) + length(it.text), it)));
    shortest_first.sort_by_key(|(needed, _)| *needed);
    for (left, (needed, section)) in (1..=shortest_first.len()).rev().zip(shortest_first) {
        section.share = Some(space / left).filter(|&share| share < needed);
        space -= section.share.unwrap_or(needed);
    }
    sections
}

impl<'a> Section<'a> {
    fn of(server: &'a CatalogEntry) -> Option<Self> {
        Some(Self { server, text: server.instructions()?, share: None })
    }

    fn heading(&self) -> String {
        match (&self.server.id, self.server.prefix.as_str()) {
            (id, "") => format!("# {id}\n\n"),
            (id, prefix) => format!("# {id} (its names begin with `{prefix}__`)\n\n"),
        }
    }

    /// `None` if the name is taken, or the profile does not simply allow it.
    fn tool_name(&self, catalog: &Catalog) -> Option<String> {
        let profile = catalog.profile.as_ref().as_ref().ok()?;
        let by_id = prefix::default_for(&self.server.id);
        let prefix = if self.server.prefix.is_empty() { &by_id } else { &self.server.prefix };
        let name = names::assign(prefix, &[TOOL], profile.max_name()).concat();
        let is_allowed = self.server.judge(profile, TOOL, &name) == Verdict::Allow;
        (is_allowed && catalog.find_tool(&name).is_none()).then_some(name)
    }
}

/// As JavaScript counts.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The longest start of `text` that has at most this length.
fn start_of(text: &str, max: usize) -> &str {
    let mut used = 0;
    let overflows = |c: char| {
        used += c.len_utf16();
        used > max
    };
    &text[..text.find(overflows).unwrap_or(text.len())]
}
