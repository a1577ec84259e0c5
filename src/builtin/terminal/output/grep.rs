//! Finds the stored lines that match a pattern.

use std::fmt::Write;
use std::time::{Duration, Instant};

use super::transcript::Transcript;
use crate::pattern::Pattern;

/// How many characters are searched at a time. A longer line is searched in parts.
const WINDOW: u64 = 128 << 10;
/// After this long a search returns what it has found, so that the shell is not kept waiting.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// Of a longer line, this many bytes are shown on each side of where the match begins.
const CONTEXT: usize = 500;

#[derive(Default)]
pub struct Found {
    /// A line `OFFSET:TEXT` for each match.
    pub lines: String,
    pub count: u64,
    /// The offset up to which the transcript was searched.
    pub next_offset: u64,
}

/// Searches from the offset `from` until the transcript ends, or the matches have `limit` bytes.
pub fn grep(transcript: &Transcript, pattern: &Pattern, from: u64, limit: u64) -> Found {
    let began = Instant::now();
    let mut found = Found { next_offset: from.max(transcript.valid_from()), ..Found::default() };
    while found.next_offset < transcript.end() && began.elapsed() < TIME_LIMIT {
        let window = transcript.read(found.next_offset, found.next_offset + WINDOW);
        let whole_lines = window.rfind('\n').map_or(window.as_str(), |at| &window[..=at]);
        for line in whole_lines.split_inclusive('\n') {
            let text = line.trim_end_matches(['\r', '\n']);
            if let Some(at) = pattern.find(text, 0) {
                let start = text.floor_char_boundary(at.saturating_sub(CONTEXT));
                let shown = &text[start..text.floor_char_boundary(start + 2 * CONTEXT)];
                if found.count > 0 && (found.lines.len() + shown.len()) as u64 > limit {
                    return found;
                }
                let offset = found.next_offset + text[..start].chars().count() as u64;
                writeln!(found.lines, "{offset}:{shown}").expect("a string takes any text");
                found.count += 1;
            }
            found.next_offset += line.chars().count() as u64;
        }
    }
    found
}
