//! What a server prints besides its messages. The output goes to a capped file, its last lines are also held in
//! memory, and the server's secrets are redacted from both.

use std::collections::VecDeque;
use std::path::Path;
use std::time::SystemTime;

use bytes::Bytes;

use crate::grants::{Explainer, Policy};
use crate::log_file::LogFile;
use crate::secrets::{Cuts, Secrets};
use crate::stream::Chunk;
use crate::{log_time, state_dir};

const MAX_FILE_LEN: u64 = 2 << 20;
pub const MAX_LINE: usize = 16 << 10;
/// The most that is appended at once. A longer line loses its end.
const MAX_WRITE: usize = 16 * MAX_LINE;
const TAIL_LINES: usize = 20;
const TAIL_LINE_CHARS: usize = 1000;

pub struct ServerLog {
    file: LogFile,
    /// The mark of time that was written last.
    mark: String,
    tail: VecDeque<String>,
    secrets: Secrets,
    /// Only for a sandboxed server.
    explainer: Option<Box<Explainer>>,
}

impl ServerLog {
    pub fn new(folder: &Path, secrets: &[String]) -> Self {
        let secrets = Secrets::new(secrets);
        Self {
            file: LogFile::new(state_dir::log_in(folder), MAX_FILE_LEN),
            mark: String::new(),
            tail: VecDeque::new(),
            secrets,
            explainer: None,
        }
    }

    /// For a server with a sandbox, the log also says what that has probably refused.
    pub fn explaining(self, sandbox: Option<&Policy>) -> Self {
        Self { explainer: sandbox.map(|policy| Explainer::new(policy).into()), ..self }
    }

    /// Looks for refusals in messages of the server, which are not logged themselves.
    pub fn overhear(&mut self, messages: &Chunk) {
        if let Chunk::Lines(lines) = messages {
            self.explain(lines);
        }
    }

    fn explain(&mut self, output: &[u8]) {
        for line in self.explainer.as_mut().map(|explainer| explainer.explain(output)).unwrap_or_default() {
            self.append(self.redact(&line));
        }
    }

    pub fn set_secrets(&mut self, secrets: &[String]) {
        self.secrets = Secrets::new(secrets);
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }

    /// Takes any number of lines, and costs the same few system calls for each [`MAX_WRITE`] bytes of them.
    pub fn write(&mut self, mut lines: &[u8]) {
        while lines.len() > MAX_WRITE {
            let (head, rest) = lines.split_at(MAX_WRITE);
            let done = if let Some(at) = memchr::memrchr(b'\n', head) {
                self.write_cut(&head[..=at], Cuts::default());
                at + 1
            } else {
                self.write_cut(head, Cuts::END);
                memchr::memchr(b'\n', rest).map_or(lines.len(), |at| MAX_WRITE + at + 1)
            };
            lines = &lines[done..];
        }
        self.write_cut(lines, Cuts::default());
    }

    /// As [`Self::write`], for text that starts or ends within a line.
    pub fn write_cut(&mut self, text: &[u8], cuts: Cuts) {
        self.append(self.redact_cut(text, cuts));
    }

    /// Returns the text of the chunk, before redaction.
    pub fn write_chunk(&mut self, chunk: Chunk) -> Bytes {
        const GAP: &str = " [...] ";
        match chunk {
            Chunk::Lines(lines) => {
                self.write(&lines);
                lines
            }
            Chunk::Overlong { head, tail } => {
                self.append(self.redact_cut(&head, Cuts::END) + GAP + &self.redact_cut(&tail, Cuts::START));
                [&head, GAP.as_bytes(), &tail].concat().into()
            }
        }
    }

    /// Adds lines to the tail and not to the file. They must be redacted already, as those of [`Self::tail`] are.
    pub fn remember(&mut self, tail: &str) {
        let last = Vec::from_iter(tail.lines().rev().filter(|line| !line.trim().is_empty()).take(TAIL_LINES));
        self.tail
            .extend(last.iter().rev().map(|line| line.chars().take(TAIL_LINE_CHARS).collect::<String>()));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_LINES));
    }

    pub fn tail(&mut self) -> String {
        self.tail.make_contiguous().join("\n")
    }

    fn redact_cut(&self, text: &[u8], cuts: Cuts) -> String {
        let text = String::from_utf8_lossy(text);
        // A cut may fall within a character.
        let text =
            if cuts == Cuts::default() { &text } else { text.trim_matches(char::REPLACEMENT_CHARACTER) };
        self.secrets.redact_cut(text, cuts)
    }

    fn append(&mut self, mut redacted: String) {
        if redacted.trim().is_empty() {
            return;
        }
        if !redacted.ends_with('\n') {
            redacted.push('\n');
        }
        let mark = log_time::mark(SystemTime::now());
        if mark == self.mark {
            self.file.append(redacted.as_bytes());
        } else {
            self.file.append([mark.as_str(), &redacted].concat().as_bytes());
            self.mark = mark;
        }
        self.remember(&redacted);
        self.explain(redacted.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file without its marks of time, and the tail of a log after `write`.
    fn after(write: impl FnOnce(&mut ServerLog)) -> (String, String) {
        let folder = tempfile::tempdir().unwrap();
        let mut log = ServerLog::new(folder.path(), &["made-up-secret".into()]);
        write(&mut log);
        let file = std::fs::read_to_string(state_dir::log_in(folder.path())).unwrap_or_default();
        let lines = file.split_inclusive('\n').filter(|line| log_time::parse(line.trim_end()).is_none());
        (lines.collect(), log.tail())
    }

    #[test]
    fn one_write_of_many_lines_loses_none() {
        let lines = String::from_iter((0..40_000).map(|n| format!("{n} made-up-secret\n")));
        assert!(lines.len() > 2 * MAX_WRITE);
        let (file, tail) = after(|log| log.write(lines.as_bytes()));
        assert!(file == lines.replace("made-up-secret", "[redacted]"));
        assert!(tail.starts_with("39980 [redacted]\n") && tail.ends_with("\n39999 [redacted]"), "{tail}");
    }

    #[test]
    fn a_line_that_is_cut_shows_no_part_of_a_secret_and_costs_no_other_line() {
        let filler = ".".repeat(MAX_WRITE - 9);
        let (file, _) = after(|log| log.write(format!("first\n{filler}made-up-secret\nlast\n").as_bytes()));
        assert_eq!(file.replace(&filler, "…"), "first\n…[redacted]\nlast\n");

        let chunk = Chunk::Overlong { head: "a made-up".into(), tail: "up-secret z\n".into() };
        assert_eq!(after(|log| drop(log.write_chunk(chunk))).0, "a [redacted] [...] [redacted] z\n");
    }

    #[test]
    fn remembered_lines_begin_the_tail_and_are_not_written() {
        let written = after(|log| {
            log.remember("one\ntwo");
            log.write(b"three");
        });
        assert_eq!(written, ("three\n".into(), "one\ntwo\nthree".into()));
    }
}
