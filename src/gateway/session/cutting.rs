//! Cuts a tool's result to a profile's `max_result`. What is cut is kept whole, for [`paging`].

use std::borrow::Cow;

use super::call::Call;
use super::context::Context;
use super::output::Output;
use super::paging::{self, length};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

/// `reply` with a result that fits; `None` if it fits already. Blocks that are not text stay as they are.
pub fn cut(cx: &mut Context<impl Output>, call: &Call, reply: &str) -> Option<String> {
    let max = cx.view.catalog().max_result().filter(|&max| reply.len() > max)?;
    if call.server.tools.iter().any(|tool| tool.feeds_view() && json::is_same(&tool.own_name, call.tool())) {
        return None;
    }
    let result = call.outcome_in(json::reply(reply).1);
    let blocks = Vec::from_iter(result.items("content").into_iter().map(|block| (block, text_in(block))));
    let text = Vec::from_iter(blocks.iter().filter_map(|(_, text)| text.as_deref())).join("\n");
    let structured = result.get("structuredContent").filter(|json| length(json) > max);
    if structured.is_none() && length(&text) <= max {
        return None;
    }
    let room = paging::room_beside_note(max);
    let shown = match structured {
        None => excerpt(cx, "the text", &text, room),
        Some(json) if length(&text) <= room => {
            let json = excerpt(cx, "the structured content", json, room - length(&text));
            [text, json].join("\n")
        }
        // The two are nearly always the same data.
        Some(json) => {
            let text = excerpt(cx, "the text", &text, paging::room_beside_note(room));
            [text, excerpt(cx, "the structured content", json, 0)].join("\n")
        }
    };
    let (block, first_text) =
        (compose::text_block(&shown), blocks.iter().position(|(_, text)| text.is_some()));
    let mut content =
        Vec::from_iter(blocks.iter().filter(|(_, text)| text.is_none()).map(|(block, _)| *block));
    content.insert(first_text.unwrap_or(0), &block);
    let is_replaced = |name: &str| name == "content" || name == "structuredContent" && structured.is_some();
    Some(
        Splice::new(reply)
            .amend(&result, is_replaced, &format!(r#""content":[{}]"#, content.join(",")))
            .finish(),
    )
}

/// The text of a block. That of an embedded resource begins with a line for its URI.
fn text_in(block: &str) -> Option<Cow<'_, str>> {
    let block = Object::parse(block)?;
    match block.object("resource") {
        Some(resource) => Some(format!("{}\n{}", resource.string("uri")?, resource.string("text")?).into()),
        None => block.string("text"),
    }
}

/// The head and the tail of `text`, which has more than the `shown` characters of both, around a note.
fn excerpt(cx: &mut Context<impl Output>, what: &str, text: &str, shown: usize) -> String {
    let len = length(text);
    let (tool, id) = (paging::tool_name(cx.view.catalog()), cx.out.keep_result(text));
    let (from, to) = (shown - shown / 3, len - shown / 3);
    let note = format!(
        r#"[Characters {from} to {to} of the {len} of {what} are left out. {tool} with {{"id":"{id}","offset":{from}}} reads on, and with a "pattern" it searches.]"#
    );
    let [head, tail] = [&text[..paging::byte_at(text, from)], &text[paging::byte_at(text, to)..]];
    [head, &note, tail].join("\n")
}
