//! `read_result`: reads on in a result that was cut, or searches it. Offsets and lengths count characters.

use std::iter;

use serde::Deserialize;
use serde_json::json;

use super::output::Output;
use crate::catalog::Catalog;
use crate::fault::{Code, Result};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::pattern::Pattern;

const READ_RESULT: &str = "read_result";
/// No note of the gateway beside a part of a result is longer.
const NOTE_LEN: usize = 250;
/// In bytes: how far one call searches, which bounds its time, and how far beyond that a match may reach.
const MAX_SEARCHED: usize = 4 << 20;
const MAX_OVERHANG: usize = 64 << 10;
/// In bytes: how much of a match's line is shown on either side of its start.
const CONTEXT: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    id: String,
    offset: Option<usize>,
    pattern: Option<Pattern>,
}

/// A server's tool that has the usual name keeps it.
pub fn tool_name(catalog: &Catalog) -> String {
    let mut names = iter::successors(Some(READ_RESULT.to_owned()), |name| Some(format!("{name}_")));
    names.find(|name| catalog.find_tool(name).is_none()).expect("the names never end")
}

pub fn definition(catalog: &Catalog) -> Option<String> {
    catalog.max_result()?;
    let properties = json!({
        "id": {"type": "string"},
        "offset": {"type": "integer", "minimum": 0, "description": "The character to begin at"},
        "pattern": {"type": "string", "description": "A regular expression; gives the matching lines with their offsets"},
    });
    let tool = json!({
        "name": tool_name(catalog),
        "description": "Read or search a result that was too long to be shown whole.",
        "inputSchema": {"type": "object", "properties": properties, "required": ["id"]},
        "annotations": {"readOnlyHint": true},
    });
    Some(tool.to_string())
}

/// The members of the result: a block with what was asked for, and one that says how to go on.
pub fn read(out: &mut impl Output, max: usize, arguments: &Object) -> Result<String> {
    let arguments = arguments.text.unwrap_or("{}");
    let Arguments { id, offset, pattern } = serde_json::from_str(arguments).map_err(|error| {
        let hint = "Give the `id` from the result's note, and an `offset` or a `pattern` if you need one.";
        Code::InvalidArgument.fault(format!("the arguments are wrong: {error}"), hint)
    })?;
    let text = out.kept_result(&id).ok_or_else(|| {
        let hint = "It may have expired. Call the tool again, if that is safe to repeat.";
        Code::InvalidArgument.fault("no result is kept for you under this `id`", hint)
    })?;
    let (len, room) = (length(&text), room_beside_note(max));
    let from = offset.unwrap_or(0).min(len);
    let (shown, to, what) = match pattern.filter(|pattern| !pattern.is_empty()) {
        Some(pattern) => {
            let (lines, to) = matches(&text, from, &pattern, room);
            (if lines.is_empty() { "No line matches.".into() } else { lines }, to, "Searched")
        }
        None => (text.chars().skip(from).take(room).collect(), len.min(from.saturating_add(room)), "Read"),
    };
    let next = if to < len { format!("Go on with the offset {to}") } else { "That is the end".into() };
    let note = format!("[{what} characters {from} to {to} of {len}. {next}.]");
    Ok(compose::text_content(&Vec::from_iter([&*shown, &note].into_iter().filter(|it| !it.is_empty()))))
}

/// The lines with a match after the offset `from`, each after its own offset, and the offset that the search reached.
/// Of a long line, only the surroundings of each match are shown.
fn matches(text: &str, from: usize, pattern: &Pattern, mut room: usize) -> (String, usize) {
    let (mut at, mut offset, mut lines) = (byte_at(text, from), from, String::new());
    let end = text.floor_char_boundary(at + MAX_SEARCHED);
    let (searched, context) = (&text[..text.floor_char_boundary(end + MAX_OVERHANG)], CONTEXT.min(room / 4));
    while at < end
        && let Some(found) = pattern.find(searched, at).filter(|&found| found < end)
    {
        let before = &text[text.ceil_char_boundary(found.saturating_sub(context).max(at))..found];
        let after = &text[found..text.ceil_char_boundary(found + context)];
        let [before, after] =
            [before.rsplit('\n').next(), after.split_inclusive('\n').next()].map(Option::unwrap_or_default);
        let start = offset + length(&text[at..found - before.len()]);
        let line = format!("{start}: {before}{}\n", after.trim_end_matches(['\r', '\n']));
        if length(&line) > room && !lines.is_empty() {
            return (lines, start);
        }
        room = room.saturating_sub(length(&line));
        lines += &line;
        (at, offset) = (found + after.len(), start + length(before) + length(after));
    }
    (lines, offset + length(&text[at..end.max(at)]))
}

/// What a note leaves of `max`. It takes at most half, so a very small limit is exceeded.
pub fn room_beside_note(max: usize) -> usize {
    max - NOTE_LEN.min(max / 2)
}

pub fn length(text: &str) -> usize {
    text.chars().count()
}

/// Where the character with this offset begins, or the end.
pub fn byte_at(text: &str, offset: usize) -> usize {
    text.char_indices().nth(offset).map_or(text.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn going_on_shows_every_match_once_at_its_offset(text in "[aé😀 x\n]{0,600}", room in 50..400_usize) {
            let (pattern, mut from, mut seen) = ("x".parse().unwrap(), 0, 0);
            while from < length(&text) {
                let (lines, to) = matches(&text, from, &pattern, room);
                prop_assert!(to > from && length(&lines) <= room);
                for (offset, shown) in lines.lines().filter_map(|line| line.split_once(": ")) {
                    prop_assert!(text[byte_at(&text, offset.parse().unwrap())..].starts_with(shown));
                    seen += shown.matches('x').count();
                }
                from = to;
            }
            prop_assert_eq!(seen, text.matches('x').count());
        }
    }

    #[test]
    fn a_match_across_the_end_of_one_search_is_found_and_later_ones_are_left_for_the_next() {
        let text = format!("{}needle\n{}needle", "\n".repeat(MAX_SEARCHED - 2), "\n".repeat(9));
        let found = matches(&text, 0, &"needle".parse().unwrap(), 1000);
        assert_eq!(found, (format!("{}: needle\n", MAX_SEARCHED - 2), MAX_SEARCHED + 5));
    }
}
