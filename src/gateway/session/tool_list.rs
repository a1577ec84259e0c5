//! Which tools one client is shown, and to whom a host of MCP Apps is told to show them.
//!
//! A view calls tools by its server's own names, and its host checks each call against the list. So for such a host
//! those names are listed too, for views only. And since a view may call any tool of its connection, the tools of the
//! servers that have no views are listed for the model only.

use std::borrow::Cow;

use super::audience::Audience;
use super::{instructions, paging, search};
use crate::catalog::Catalog;
use crate::catalog::apps::Visibility;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::item::Item;
use crate::mcp::json;

/// `fit` makes a definition of a server ready for the client.
pub fn items<'a>(
    catalog: &'a Catalog,
    audience: Audience,
    fit: impl Fn(&CatalogEntry, Cow<'a, str>) -> Cow<'a, str>,
) -> Vec<Cow<'a, str>> {
    let shows_views = audience.has_apps && catalog.entries().any(|server| server.has_views);
    let kept_from_views = |definition: Cow<'a, str>| match shows_views {
        true => Visibility::MODEL.apply(&definition).into(),
        false => definition,
    };
    let detail = catalog.search_detail();
    // A host finds a view in the definition of the tool that was called, and `call_tool` has none.
    let is_listed = |tool: &Item| match tool.visibility.model {
        true => detail.is_none() || audience.has_apps && tool.has_view,
        false => audience.has_apps,
    };
    let mut list = Vec::new();
    if let Some(detail) = detail {
        list.extend(search::definitions(catalog, detail).into_iter().map(|it| kept_from_views(it.into())));
    }
    for server in catalog.entries() {
        for tool in catalog.tools.listed(server) {
            if is_listed(tool) {
                let definition = fit(server, tool.definition.as_str().into());
                list.push(if server.has_views { definition } else { kept_from_views(definition) });
            }
            let is_listed_as_own =
                || is_listed(tool) && json::string(&tool.own_name).is_some_and(|own| own == tool.listed_name);
            if audience.has_apps
                && server.has_views
                && tool.visibility.app
                && !is_listed_as_own()
                && catalog.reaches_by_own_name(tool)
            {
                list.push(fit(server, Visibility::APP.apply(&tool.with_own_name()).into()));
            }
        }
    }
    let own = instructions::tools(catalog, audience).chain(paging::definition(catalog));
    list.extend(own.map(|it| kept_from_views(it.into())));
    list
}
