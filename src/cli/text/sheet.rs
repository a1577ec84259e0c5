//! Lines of text for a standard stream: wrapped at the terminal's width, and coloured if the user allows that. All
//! text is escaped here, so none can command the terminal. Text for a pipe or a file is not wrapped.

use std::io::Write;

use console::{Term, measure_text_width};
use serde_json::Value;
use textwrap::{Options, WordSplitter};

use super::table::{GAP, Table};
use super::tone::Tone;
use super::values::string;
use crate::visible;

/// Escaping leaves no such space in a text, so one can stand for a space at which no line may end.
const UNBREAKABLE: &str = "\u{a0}";

pub struct Sheet {
    stream: Term,
    width: usize,
    is_coloured: bool,
    text: String,
}

impl Sheet {
    pub fn for_stdout() -> Self {
        Self::new(Term::stdout(), console::colors_enabled())
    }

    pub fn for_stderr() -> Self {
        Self::new(Term::stderr(), console::colors_enabled_stderr())
    }

    fn new(stream: Term, is_coloured: bool) -> Self {
        let width = stream.size_checked().map_or(usize::from(u16::MAX), |(_, columns)| columns.into());
        Self { stream, width, is_coloured, text: String::new() }
    }

    pub fn at_most(self, width: usize) -> Self {
        Self { width: self.width.min(width), ..self }
    }

    pub fn is_terminal(&self) -> bool {
        self.stream.is_term()
    }

    pub fn painted(&self, tone: Tone, text: &str) -> String {
        tone.style().force_styling(self.is_coloured).apply_to(text).to_string()
    }

    /// An empty line, unless the sheet is empty or ends with one.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// A line that is not wrapped.
    pub fn line(&mut self, tone: Tone, indent: usize, text: &str) -> &mut Self {
        self.text += &format!("{:indent$}{}\n", "", self.painted(tone, &visible::one_line(text)));
        self
    }

    pub fn paragraph(&mut self, tone: Tone, indent: usize, text: &str) -> &mut Self {
        self.hanging(&" ".repeat(indent), indent, tone, &visible::one_line(text))
    }

    /// A paragraph that begins with a coloured `label`.
    pub fn labelled(&mut self, tone: Tone, label: &str, text: &str) -> &mut Self {
        self.hanging(&self.painted(tone, &visible::one_line(label)), 2, Tone::Plain, &visible::one_line(text))
    }

    /// What has happened, the last output of the process, and the fix.
    pub fn fault(&mut self, label: &str, fault: &Value) -> &mut Self {
        self.labelled(Tone::Bad, label, &format!("{}.", string(&fault["message"])));
        for line in string(&fault["stderr"]).lines() {
            self.line(Tone::Faint, 2, &format!("| {line}"));
        }
        self.paragraph(Tone::Plain, 2, string(&fault["hint"]))
    }

    /// A unified diff.
    pub fn diff(&mut self, text: &str) -> &mut Self {
        for line in text.lines() {
            let tone = match line.as_bytes() {
                [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => Tone::Heading,
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                [b'@', ..] => Tone::Faint,
                _ => Tone::Plain,
            };
            self.line(tone, 0, line);
        }
        self
    }

    pub fn table(&mut self, indent: usize, table: &Table) -> &mut Self {
        for mut row in table.fitted(self.width.saturating_sub(indent)) {
            let (tone, last) = row.pop().unwrap_or((Tone::Plain, String::new()));
            let cells = row.iter().map(|(tone, text)| self.painted(*tone, text) + GAP);
            let opening = " ".repeat(indent) + &String::from_iter(cells);
            let hang = Some(measure_text_width(&opening)).filter(|&hang| hang <= self.width / 2);
            self.hanging(&opening, hang.unwrap_or(indent + 4), tone, &last);
        }
        self
    }

    /// Wraps escaped `text` after `opening`, and indents the further lines by `hang`. A path, or a command in
    /// backticks, stays whole so that it can be copied.
    fn hanging(&mut self, opening: &str, hang: usize, tone: Tone, text: &str) -> &mut Self {
        let keep_whole =
            |(at, part): (usize, &str)| part.replace(' ', if at % 2 == 1 { UNBREAKABLE } else { " " });
        let text = Vec::from_iter(text.split('`').enumerate().map(keep_whole)).join("`");
        let [first, further] = [measure_text_width(opening), hang].map(|len| " ".repeat(len));
        let options = Options::new(self.width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        let lines = textwrap::wrap(&text, options.initial_indent(&first).subsequent_indent(&further));
        for (at, line) in lines.iter().enumerate() {
            let (start, indent) = if at == 0 { (opening, first.len()) } else { (further.as_str(), hang) };
            let words = self.painted(tone, &line.get(indent..).unwrap_or_default().replace(UNBREAKABLE, " "));
            self.text.extend([format!("{start}{words}").trim_end(), "\n"]);
        }
        self
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// A failed write is ignored: a reader that has exited, such as `head`, changes nothing about what was done.
    pub fn print(&mut self) {
        let _ = self.stream.write_all(self.text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_is_wrapped_around_its_command_and_shows_no_control_character() {
        let mut sheet = Sheet::new(Term::stdout(), false).at_most(30);
        let hint = "Then run `chatloop-tools start t` and wait.";
        sheet.fault(
            "x ",
            &json!({"message": "t has ended\nwith the status 1", "stderr": "a\n\x1b[2J", "hint": hint}),
        );
        assert_eq!(
            sheet.finish(),
            "x t has ended with the status\n  1.\n  | a\n  | \\u001b[2J\n  Then run\n  `chatloop-tools start t` and\n  wait.\n"
        );
    }
}
