//! nx-ce's framing: a length of four bytes, little-endian, then that many bytes of JSON.

use bytes::{Buf, Bytes, BytesMut};

pub const MAX_FRAME: usize = 10 << 20;
const HEADER: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Whole(Bytes),
    /// A frame over the limit, with its length. Its bytes are skipped as they come, so the stream stays in
    /// step.
    Oversized(usize),
}

pub struct Decoder {
    max_frame: usize,
    buffer: BytesMut,
    to_skip: usize,
}

impl Decoder {
    pub fn new(max_frame: usize) -> Self {
        Self { max_frame, buffer: BytesMut::new(), to_skip: 0 }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn is_within_frame(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub fn next_frame(&mut self) -> Option<Frame> {
        let skipped = self.to_skip.min(self.buffer.len());
        self.buffer.advance(skipped);
        self.to_skip -= skipped;
        let len = u32::from_le_bytes(*self.buffer.first_chunk()?) as usize;
        if len > self.max_frame {
            self.buffer.advance(HEADER);
            self.to_skip = len;
            return Some(Frame::Oversized(len));
        }
        let is_whole = self.buffer.len() >= HEADER + len;
        is_whole.then(|| Frame::Whole(self.buffer.split_to(HEADER + len).freeze().slice(HEADER..)))
    }
}

pub fn encode(payload: &[u8], out: &mut Vec<u8>) {
    out.extend(u32::try_from(payload.len()).expect("frames have a limit").to_le_bytes());
    out.extend(payload);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn frames_come_out_as_they_went_in_however_the_bytes_arrive(
            payloads in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..16), 0..8),
            step in 1..20_usize,
        ) {
            let mut stream = Vec::new();
            let mut decoder = Decoder::new(8);
            let mut frames = Vec::new();
            for payload in &payloads {
                encode(payload, &mut stream);
            }
            for bytes in stream.chunks(step) {
                decoder.feed(bytes);
                frames.extend(std::iter::from_fn(|| decoder.next_frame()));
            }
            let expected = |payload: Vec<u8>| match payload.len() {
                0..=8 => Frame::Whole(payload.into()),
                len => Frame::Oversized(len),
            };
            prop_assert_eq!(frames, payloads.into_iter().map(expected).collect::<Vec<_>>());
            prop_assert!(!decoder.is_within_frame());
        }
    }
}
