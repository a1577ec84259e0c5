//! The text of `call`: the content of a tool's result.

use super::sheet::Sheet;
use super::tone::Tone;
use crate::mcp::json::Object;

/// `result` is JSON, of which a number may be more exact than a parser would keep it.
pub fn draw(sheet: &mut Sheet, result: &str) {
    let result = Object::parse(result).unwrap_or_default();
    let tone = if result.get("isError") == Some("true") { Tone::Bad } else { Tone::Plain };
    let blocks = Vec::from_iter(result.items("content").into_iter().filter_map(Object::parse));
    for block in &blocks {
        let holder = block.object("resource");
        let holder = holder.as_ref().unwrap_or(block);
        match holder.string("text") {
            Some(text) => text.lines().for_each(|line| _ = sheet.line(tone, 0, line)),
            None => {
                let facts = [block.string("type"), holder.string("mimeType"), holder.string("uri")];
                sheet.line(
                    Tone::Faint,
                    0,
                    &format!("[{}]", Vec::from_iter(facts.into_iter().flatten()).join(" ")),
                );
            }
        }
    }
    if let Some(structured) = result.get("structuredContent").filter(|_| blocks.is_empty()) {
        sheet.line(tone, 0, structured);
    }
}
