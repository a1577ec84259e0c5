//! The tools that the gateway answers itself. `call_tool` is not one of them: it stands for a server's tool.

use super::audience::Audience;
use super::context::Context;
use super::output::Output;
use super::{instructions, paging, search};
use crate::catalog::Catalog;
use crate::config::profile::{DESCRIBE_TOOL, Detail, SEARCH_TOOLS};
use crate::fault::Result;
use crate::mcp::json::Object;

/// Whether `name` means a tool for searching, even if a server's tool has that name too.
pub fn is_for_search(catalog: &Catalog, name: &str) -> bool {
    matches!((catalog.search_detail(), name), (Some(_), SEARCH_TOOLS) | (Some(Detail::Brief), DESCRIBE_TOOL))
}

/// The members of the result of a call with these `params`; `None` if they name none of these tools.
pub fn answer(cx: &mut Context<impl Output>, audience: Audience, params: &Object) -> Option<Result<String>> {
    let (catalog, arguments) = (cx.view.catalog(), params.object("arguments").unwrap_or_default());
    let fit = |server: &_, definition| cx.view.fit(server, definition, audience);
    match &*params.string("name")? {
        name if name == paging::tool_name(catalog) => {
            Some(paging::read(cx.out, catalog.max_result()?, &arguments))
        }
        name if !is_for_search(catalog, name) => instructions::result(catalog, audience, name).map(Ok),
        SEARCH_TOOLS => Some(search::search(catalog, fit, &arguments)),
        _ => Some(search::describe(catalog, fit, &arguments)),
    }
}
