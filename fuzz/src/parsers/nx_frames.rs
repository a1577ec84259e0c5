//! nx-ce's frames are the same however their bytes arrive, and account for every byte before them.

use super::{PIECES, Parser};
use crate::builtin::claude::nx::frames::{Decoder, Frame, encode};

pub const PARSER: Parser = Parser {
    check,
    seeds: &["\x02\0\0\0{}\0\0\0\0\x09\0\0\0oversized\x01\0\0\0a"],
    words: "\0|\x08\0\0\0|\x09\0\0\0|\x01\0\0\0a",
};

const MAX_FRAME: usize = 8;

fn decoded(stream: &[u8], piece: usize) -> Vec<Frame> {
    let (mut decoder, mut frames) = (Decoder::new(MAX_FRAME), Vec::new());
    for bytes in stream.chunks(piece) {
        decoder.feed(bytes);
        frames.extend(std::iter::from_fn(|| decoder.next_frame()));
    }
    frames
}

fn check(stream: &[u8]) {
    let (frames, mut rest) = (decoded(stream, usize::MAX), stream);
    assert!(PIECES.into_iter().all(|piece| decoded(stream, piece) == frames));
    for frame in frames {
        rest = match frame {
            Frame::Whole(payload) => {
                let mut encoded = Vec::new();
                encode(&payload, &mut encoded);
                assert!(payload.len() <= MAX_FRAME);
                rest.strip_prefix(encoded.as_slice()).unwrap()
            }
            Frame::Oversized(len) => {
                assert!(len > MAX_FRAME && rest.starts_with(&(len as u32).to_le_bytes()));
                rest.get(4 + len..).unwrap_or_default()
            }
        };
    }
    assert!(rest.len() < 4 + MAX_FRAME);
}
