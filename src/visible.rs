//! Makes a server's text fit for a person to review: it cannot command the terminal, and it hides nothing.

use std::fmt::Write;

/// In characters.
const MAX_EXCERPT: usize = 200;

/// Replaces the characters that a person would not see with JSON escapes, so JSON text keeps its meaning. Line breaks and
/// tabs stay, and so does the one selector that draws a symbol as an emoji or as text.
pub fn escape(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    let mut follows_symbol = false;
    for c in text.chars() {
        if is_invisible(c) && !(follows_symbol && matches!(c, '\u{fe0e}' | '\u{fe0f}')) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(visible, "\\u{unit:04x}");
            }
        } else {
            visible.push(c);
        }
        follows_symbol = !(c.is_ascii() || c.is_alphabetic() || is_invisible(c));
    }
    visible
}

/// As [`escape`], for a text that must not pass for several lines of ours.
pub fn one_line(text: &str) -> String {
    escape(text).replace('\n', " ")
}

/// As [`one_line`], and short enough not to push other lines off the screen.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

fn is_invisible(c: char) -> bool {
    match u32::from(c) {
        0x09 | 0x0a | 0x20..0x7f => false,
        // Unicode's default ignorable code points: joiners, marks of direction, fillers, variation selectors and tags.
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f => true,
        0x202a..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfff8 => {
            true
        }
        0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff => true,
        // Other formats and blanks.
        0x2800 | 0xfff9..=0xfffc | 0x13430..=0x1343f | 0x1d159 => true,
        // Private use and noncharacters, which most fonts leave empty.
        0xe000..=0xf8ff | 0xfdd0..=0xfdef | 0xf0000.. => true,
        code => c.is_control() || c.is_whitespace() || code & 0xfffe == 0xfffe,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_cannot_be_seen_is_escaped_and_other_text_stays() {
        assert_eq!(
            escape("a\x1b\u{9b}\u{200b}\u{202e}\u{2028}\u{a0}\u{3164}\u{e0041}\u{e0100}b\u{fe0f}"),
            r"a\u001b\u009b\u200b\u202e\u2028\u00a0\u3164\udb40\udc41\udb40\udd00b\ufe0f"
        );
        let ordinary = "né e\u{301}\t日本語 שלום 🔑 ⚠\u{fe0f}\n";
        assert_eq!(escape(ordinary), ordinary);
        assert_eq!(escape("⚠\u{fe0f}\u{fe0f}\u{fe01}"), "⚠\u{fe0f}\\ufe0f\\ufe01");
    }

    proptest! {
        #[test]
        fn json_keeps_its_meaning(chars: Vec<char>) {
            let text = String::from_iter(chars);
            let escaped = escape(&serde_json::to_string(&text).unwrap());
            prop_assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
        }
    }
}
