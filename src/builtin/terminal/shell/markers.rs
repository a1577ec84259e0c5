//! Finds the markers in a shell's output: `ESC ] 7770 ; token ; number ; kind ; data BEL`.
//!
//! The token is random, so neither a file nor another session's output can pass for a marker. The token is
//! not a secret from the shell.

use memchr::memmem;

use super::framing::Dialect;

/// The longest marker, with room for any directory's path.
const MAX_MARKER: usize = 8 << 10;

#[derive(Debug, PartialEq)]
pub enum Marker {
    /// The shell's answer to the setup script.
    SetupDone {
        dialect: Dialect,
        cwd: String,
    },
    /// The shell is ready for the rest of a long command, or has read it and waits for the line that starts
    /// it.
    Ready,
    Begin,
    /// The shell cannot enter the command's directory, and will not run it.
    NoDirectory,
    End {
        code: i32,
        cwd: String,
    },
    /// The shell is exiting.
    Exiting {
        cwd: String,
    },
    PromptBegins {
        code: i32,
    },
    PromptEnds,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Bytes(Vec<u8>),
    /// A marker, with the number of the latest command that the shell has begun.
    Marker(u64, Marker),
}

pub struct Scanner {
    prefix: Vec<u8>,
    /// Bytes that are held back because they may be the start of a marker.
    held: Vec<u8>,
}

impl Scanner {
    pub fn new(token: &str) -> Self {
        Self { prefix: format!("\x1b]7770;{token};").into_bytes(), held: Vec::new() }
    }

    pub fn scan(&mut self, bytes: &[u8]) -> Vec<Piece> {
        let bytes = [&self.take_held(), bytes].concat();
        let mut rest = bytes.as_slice();
        let mut pieces = Vec::new();
        let held_from = loop {
            let Some(at) = memmem::find(rest, &self.prefix) else {
                let mut tail = rest.len().saturating_sub(self.prefix.len())..rest.len();
                break tail.find(|&at| self.prefix.starts_with(&rest[at..])).unwrap_or(rest.len());
            };
            let after = &rest[at + self.prefix.len()..];
            let within = &after[..after.len().min(MAX_MARKER)];
            let end = memchr::memchr(b'\x07', within);
            let body = &within[..end.unwrap_or(within.len())];
            // Ctrl-C discards pending output, so a marker may be cut short.
            let (marker, len) = match (memmem::find(body, &self.prefix), end) {
                (Some(next), _) => (None, next),
                (None, Some(end)) => (parse(body), end + 1),
                (None, None) if body.len() == MAX_MARKER => (None, 0),
                (None, None) => break at,
            };
            if at > 0 {
                pieces.push(Piece::Bytes(rest[..at].into()));
            }
            pieces.extend(marker);
            rest = &after[len..];
        };
        if held_from > 0 {
            pieces.push(Piece::Bytes(rest[..held_from].into()));
        }
        self.held = rest[held_from..].into();
        pieces
    }

    pub fn take_held(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

fn parse(body: &[u8]) -> Option<Piece> {
    let body = String::from_utf8_lossy(body).replace("\r\n", "\n");
    let mut fields = body.splitn(4, ';');
    let number = fields.next()?.parse().ok()?;
    let kind = fields.next()?;
    let data = fields.next()?;
    let cwd = fields.next().map(String::from);
    let marker = match (kind, data) {
        ("H", "bash") => Marker::SetupDone { dialect: Dialect::Bash, cwd: cwd? },
        ("H", _) => Marker::SetupDone { dialect: Dialect::Other, cwd: cwd? },
        ("R", _) => Marker::Ready,
        ("B", _) => Marker::Begin,
        ("D", _) => Marker::NoDirectory,
        ("E", code) => Marker::End { code: code.parse().ok()?, cwd: cwd? },
        ("X", _) => Marker::Exiting { cwd: cwd? },
        ("P", code) => Marker::PromptBegins { code: code.parse().ok()? },
        ("Q", _) => Marker::PromptEnds,
        _ => return None,
    };
    Some(Piece::Marker(number, marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_that_was_cut_short_does_not_take_long_output_with_it() {
        let output = "x".repeat(MAX_MARKER) + "\x07";
        let pieces = Scanner::new("t").scan(format!("\x1b]7770;t;{output}").as_bytes());
        assert_eq!(pieces, [Piece::Bytes(output.into())]);
    }
}
