//! Messages come out of frames with their holes filled, wherever the stream is cut. Of any other bytes, no
//! more is read than is there.

use super::Parser;
use crate::control::frame::{self, EXTRA, ID, Kind};
use crate::mcp::splice::Splice;

pub const PARSER: Parser = Parser {
    check: |input| {
        read_any(input);
        round_trip(&String::from_utf8_lossy(input));
    },
    seeds: &[
        "{\"id\":1,\"token\":2}\n2é1\n\n12\nnone",
        "\x02\0\0\0\x01\0\0\0\x03\0\0\0\x07\0\0\0\0\0\0\0\x01{}",
    ],
    words: "1|2|\n|\0|\0\0\0|\x0e|\x0f",
};

fn read_any(bytes: &[u8]) {
    let whole = frame::complete_len(bytes);
    assert_eq!(frame::complete_len(&bytes[..whole]), whole);
    assert_eq!(frame::frames(bytes).count(), frame::frames(&bytes[..whole]).count());
    for frame in frame::frames(bytes) {
        let mut filled = Vec::new();
        frame.fill(&mut filled, [b"", b""]);
        assert_eq!(filled, frame.body);
    }
}

/// Each line is a message, whose first `1` is its id and whose first `2` is its token.
fn round_trip(text: &str) {
    let (mut stream, mut sent) = (Vec::new(), Vec::new());
    let kinds = [Kind::Request, Kind::Reply, Kind::Progress, Kind::Closed].into_iter().cycle();
    // In JSON, two values never touch.
    for (line, kind) in text.split('\n').filter(|line| !line.contains("21")).zip(kinds) {
        let (mut splice, number) = (Splice::new(line), u64::MAX / (line.len() as u64 + 1));
        for (hole, mark) in [(ID, '1'), (EXTRA, '2')] {
            if let Some(part) = line.matches(mark).next() {
                splice.cut(part, hole);
            }
        }
        kind.write_spliced(&mut stream, number, &splice);
        sent.push((kind, number, line.replacen('1', "id", 1).replacen('2', "token", 1).into_bytes()));
    }
    for piece in super::PIECES {
        let (mut buffer, mut received) = (Vec::new(), Vec::new());
        for bytes in stream.chunks(piece) {
            buffer.extend_from_slice(bytes);
            let whole = frame::complete_len(&buffer);
            for frame in frame::frames(&buffer[..whole]) {
                let mut filled = Vec::new();
                frame.fill(&mut filled, [b"id", b"token"]);
                received.push((frame.kind, frame.number, filled));
            }
            buffer.drain(..whole);
        }
        assert!(received == sent && buffer.is_empty());
    }
}
