//! The bytes that a peer has had no room for, in hardly more memory than they count for.

use std::collections::VecDeque;
use std::mem;

use crate::os;

/// Batches up to this size are gathered in blocks of this size.
pub const BLOCK: usize = 64 << 10;
/// After a backlog of more blocks than this, its memory is given back to the system.
const MANY_BLOCKS: usize = 16;

#[derive(Default)]
pub struct Backlog {
    blocks: VecDeque<Vec<u8>>,
    /// How much of the first block has been written.
    written: usize,
}

impl Backlog {
    /// Takes what is in `batch`. Only a batch that begins a backlog can have been `written` in part.
    pub fn push(&mut self, batch: &mut Vec<u8>, written: usize) {
        match self.blocks.back_mut() {
            None => {
                self.written = written;
                self.blocks.push_back(mem::take(batch));
            }
            Some(last) if last.capacity() - last.len() >= batch.len() => last.append(batch),
            Some(last) => {
                last.shrink_to_fit();
                let mut block = mem::take(batch);
                block.reserve_exact(BLOCK.saturating_sub(block.len()));
                block.shrink_to(BLOCK);
                self.blocks.push_back(block);
            }
        }
    }

    /// The bytes to write next.
    pub fn front(&self) -> &[u8] {
        self.blocks.front().map_or(&[], |block| &block[self.written..])
    }

    pub fn to_vec(&self) -> Vec<u8> {
        Vec::from_iter([self.front()].into_iter().chain(self.blocks.iter().skip(1).map(Vec::as_slice)))
            .concat()
    }

    /// Drops `len` bytes of [`Self::front`], and returns their block if nothing is left of it.
    pub fn advance(&mut self, len: usize) -> Option<Vec<u8>> {
        self.written += len;
        if !self.front().is_empty() {
            return None;
        }
        self.written = 0;
        self.blocks.pop_front()
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        if mem::take(&mut self.blocks).capacity() > MANY_BLOCKS {
            os::release_free_memory();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn bytes_come_out_as_they_went_in(steps in prop::collection::vec((1..2 * BLOCK, 0..3 * BLOCK), 0..12)) {
            let (mut backlog, mut sent, mut received) = (Backlog::default(), Vec::new(), Vec::new());
            let mut read = |backlog: &mut Backlog, at_most: usize| {
                let len = at_most.min(backlog.front().len());
                received.extend_from_slice(&backlog.front()[..len]);
                backlog.advance(len);
            };
            for (at, (pushed, taken)) in steps.into_iter().enumerate() {
                let mut batch = vec![at as u8; pushed];
                sent.extend_from_slice(&batch);
                backlog.push(&mut batch, 0);
                prop_assert!(batch.is_empty());
                read(&mut backlog, taken);
            }
            while !backlog.front().is_empty() {
                read(&mut backlog, BLOCK);
            }
            prop_assert!(sent == received);
        }
    }
}
