//! Translates text and key names, as tmux spells them, into the bytes that a terminal sends.

use crate::fault::{Code, Result};

const FIXED: &[(&str, &str)] = &[
    ("enter", "\r"),
    ("tab", "\t"),
    ("btab", "\x1b[Z"),
    ("escape", "\x1b"),
    ("esc", "\x1b"),
    ("space", " "),
    ("bspace", "\x7f"),
    ("backspace", "\x7f"),
    ("home", "\x1b[1~"),
    ("insert", "\x1b[2~"),
    ("delete", "\x1b[3~"),
    ("end", "\x1b[4~"),
    ("pageup", "\x1b[5~"),
    ("pagedown", "\x1b[6~"),
    ("ic", "\x1b[2~"),
    ("dc", "\x1b[3~"),
    ("ppage", "\x1b[5~"),
    ("npage", "\x1b[6~"),
    ("pgup", "\x1b[5~"),
    ("pgdn", "\x1b[6~"),
    ("return", "\r"),
    ("f1", "\x1bOP"),
    ("f2", "\x1bOQ"),
    ("f3", "\x1bOR"),
    ("f4", "\x1bOS"),
    ("f5", "\x1b[15~"),
    ("f6", "\x1b[17~"),
    ("f7", "\x1b[18~"),
    ("f8", "\x1b[19~"),
    ("f9", "\x1b[20~"),
    ("f10", "\x1b[21~"),
    ("f11", "\x1b[23~"),
    ("f12", "\x1b[24~"),
];
const ARROWS: [(&str, char); 4] = [("up", 'A'), ("down", 'B'), ("right", 'C'), ("left", 'D')];

/// The terminal modes that the running program has set.
#[derive(Clone, Copy, Default)]
pub struct Modes {
    pub full_screen: bool,
    /// Whether the arrow keys are sent in their application form.
    pub application_arrows: bool,
    /// Whether the program wants to be told where pasted text begins and ends.
    pub bracketed_paste: bool,
}

/// Returns the bytes for `text`. Indented lines are pasted into a line editor that takes a paste: if they were typed,
/// the editor would add indentation of its own, or take a tab for a request to complete a word. Enter follows a last line
/// break, which in a paste submits nothing.
pub fn encode_text(text: String, modes: Modes) -> String {
    let is_indented = text.contains("\n ") || text.contains("\n\t");
    let has_keys = text.contains(|c: char| c.is_control() && !"\t\r\n".contains(c));
    if !modes.bracketed_paste || modes.full_screen || !is_indented || has_keys {
        return text;
    }
    let enter = if text.ends_with('\n') { "\r" } else { "" };
    format!("\x1b[200~{}\x1b[201~{enter}", text.replace("\r\n", "\n").replace('\n', "\r"))
}

/// Returns the bytes for a sequence of keys, or an error if any name is unknown.
pub fn encode(keys: &[String], modes: Modes) -> Result<String> {
    let unknown = |key: &String| {
        Code::InvalidArgument.fault(
            format!("{:?} is not a key, so nothing was typed", format!("{key:.40}")),
            "Use one character, Enter, Tab, Escape, Space, BSpace, Delete, Up, Down, Left, Right, Home, End, \
             PageUp, PageDown or F1 to F12, and C- or M- for Ctrl or Alt. Words go in `text`.",
        )
    };
    keys.iter().map(|key| with_alt(key, modes).ok_or_else(|| unknown(key))).collect()
}

fn with_alt(key: &str, modes: Modes) -> Option<String> {
    let (ctrl, rest) = key.strip_prefix("C-").map_or(("", key), |rest| ("C-", rest));
    match rest.strip_prefix("M-") {
        Some(rest) => Some(format!("\x1b{}", without_alt(&[ctrl, rest].concat(), modes)?)),
        None => without_alt(key, modes),
    }
}

fn without_alt(key: &str, modes: Modes) -> Option<String> {
    if key.chars().count() == 1 {
        return Some(key.into());
    }
    let key = key.to_ascii_lowercase();
    let arrow = |key: &str| ARROWS.iter().find(|(name, _)| *name == key).map(|(_, letter)| letter);
    if let Some(key) = ["c-", "ctrl-", "ctrl+", "^"].iter().find_map(|ctrl| key.strip_prefix(ctrl)) {
        return match key.as_bytes() {
            [byte @ (b'@'..=b'_' | b'a'..=b'z')] => Some(char::from(byte & 0x1f).into()),
            b"space" => Some("\0".into()),
            _ => Some(format!("\x1b[1;5{}", arrow(key)?)),
        };
    }
    if let Some(letter) = arrow(&key) {
        return Some(format!("\x1b{}{letter}", if modes.application_arrows { 'O' } else { '[' }));
    }
    FIXED.iter().find(|(name, _)| *name == key).map(|&(_, bytes)| bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_indented_lines_are_pasted_and_only_into_a_line_editor_that_asks() {
        let editor = Modes { bracketed_paste: true, ..Modes::default() };
        assert_eq!(encode_text("if a:\n\tb\n".into(), editor), "\x1b[200~if a:\r\tb\r\x1b[201~\r");
        for (text, modes) in [
            ("command\nanswer\n", editor),
            ("a\n b\x1b[201~", editor),
            ("a\n b", Modes::default()),
            ("ia\n b", Modes { full_screen: true, ..editor }),
        ] {
            assert_eq!(encode_text(text.into(), modes), text);
        }
    }

    #[test]
    fn keys_are_what_a_terminal_sends() {
        let keys = ["C-c", "Enter", "é", "M-C-x", "Up", "C-Left", "F1", "F12"].map(String::from);
        assert_eq!(encode(&keys, Modes::default()).unwrap(), "\x03\ré\x1b\x18\x1b[A\x1b[1;5D\x1bOP\x1b[24~");
        assert_eq!(encode(&["C-M-x".into()], Modes::default()).unwrap(), "\x1b\x18");
        assert_eq!(
            encode(&["up".into()], Modes { application_arrows: true, ..Modes::default() }).unwrap(),
            "\x1bOA"
        );
        for key in ["", "F13", "F0", "F05", "F+5", "C-", "M-", "hello"] {
            assert!(encode(&[key.into()], Modes::default()).is_err(), "{key}");
        }
    }
}
