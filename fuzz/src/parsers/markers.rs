//! The same markers are found however a shell's output is cut, and all that is no marker is kept.

use super::{PIECES, Parser};
use crate::builtin::terminal::shell::markers::{Marker, Piece, Scanner};

pub const PARSER: Parser = Parser {
    check,
    seeds: &[
        "a\x1b]7770;t;1;B;\x07out\x1b]7770;t;1;E;3;/a;b\r\nc\x07\x1b]7770;t;1;P;3\x07$ \x1b]7770;t;1;Q;\x07",
        "\x1b]7770;t;2;H;source;/\x07\x1b]7770;t;3;R;\x07\x1b]7770;t;3;E\x1b]7770;t;3;X;0;/\x07",
        "\x1b]7770;other;1;E;0;/\x07\x1b\x1b]7770;",
        "\x1b]7770;t;1;E;3;/~ and beyond the limit\x07",
    ],
    words: "\x1b]7770;t;|\x1b|\x07|;|1|-|\r\n|eval|E;0;|~",
};

const PREFIX: &str = "\x1b]7770;t;";

/// The bytes, and each marker with its place among them.
fn scanned(stream: &[u8], piece: usize) -> (Vec<u8>, Vec<(usize, u64, Marker)>) {
    let (mut scanner, mut kept, mut markers) = (Scanner::new("t"), Vec::new(), Vec::new());
    for piece in stream.chunks(piece).flat_map(|bytes| scanner.scan(bytes)) {
        match piece {
            Piece::Bytes(bytes) => kept.extend(bytes),
            Piece::Marker(number, marker) => markers.push((kept.len(), number, marker)),
        }
    }
    kept.extend(scanner.take_held());
    (kept, markers)
}

fn check(input: &[u8]) {
    // The first `~` stands for a run that brings a marker close to its limit.
    let stream = match memchr::memchr(b'~', input) {
        Some(at) => [&input[..at], &[b'~'; 8180], &input[at + 1..]].concat(),
        None => input.into(),
    };
    let whole = scanned(&stream, usize::MAX);
    for piece in PIECES {
        assert!(scanned(&stream, piece + stream.len() / 64) == whole, "in pieces of {piece}");
    }
    if memchr::memmem::find(&stream, PREFIX.as_bytes()).is_none() {
        assert!(whole.0 == stream && whole.1.is_empty());
    }

    let (kept, markers) = scanned(&[&stream, PREFIX.as_bytes(), b"7;E;3;/a;b\x07"].concat(), usize::MAX);
    assert_eq!(markers.last(), Some(&(kept.len(), 7, Marker::End { code: 3, cwd: "/a;b".into() })));
}
