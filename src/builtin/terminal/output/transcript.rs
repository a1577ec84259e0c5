//! Stores the last 16 MiB of a text, addressed by character offset.
//!
//! The newest part is in memory, so a full disk loses only older text. The rest is a ring of blocks in an
//! unnamed file, so that nothing outlives the session, however the session ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const BLOCK: usize = 128 << 10;
const SLOTS: usize = (16 << 20) / BLOCK;

struct Block {
    first_char: u64,
    position: u64,
    len: usize,
}

pub struct Transcript {
    folder: PathBuf,
    file: Option<File>,
    blocks: VecDeque<Block>,
    next_slot: usize,
    /// The newest text. Once a block has been stored, this is at least a block long, which is more than the
    /// longest tail of a result.
    recent: String,
    recent_from: u64,
    end: u64,
}

impl Transcript {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            file: None,
            blocks: VecDeque::new(),
            next_slot: 0,
            recent: String::new(),
            recent_from: 0,
            end: 0,
        }
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn valid_from(&self) -> u64 {
        self.blocks.front().map_or(self.recent_from, |block| block.first_char)
    }

    pub fn append(&mut self, text: &str) {
        self.recent.push_str(text);
        self.end += text.chars().count() as u64;
        while self.recent.len() >= 2 * BLOCK {
            let len = self.recent.floor_char_boundary(BLOCK);
            if self.store(len).is_err() {
                self.blocks.clear();
            }
            self.recent_from += self.recent[..len].chars().count() as u64;
            self.recent.drain(..len);
        }
    }

    fn store(&mut self, len: usize) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let position = (self.next_slot * BLOCK) as u64;
        file.write_all_at(&self.recent.as_bytes()[..len], position)?;
        self.next_slot = (self.next_slot + 1) % SLOTS;
        if self.blocks.len() == SLOTS {
            self.blocks.pop_front();
        }
        self.blocks.push_back(Block { first_char: self.recent_from, position, len });
        Ok(())
    }

    /// Cuts the text off at `end`. Only the part that is still in memory can be removed.
    pub fn truncate(&mut self, end: u64) {
        self.end = end.clamp(self.recent_from, self.end);
        self.recent.truncate(between(&self.recent, 0, self.end - self.recent_from).len());
    }

    /// Returns those of the characters `from..to` that are still stored.
    pub fn read(&self, from: u64, to: u64) -> String {
        let mut text = String::new();
        let mut take = |part: &str, first: u64| {
            text.push_str(between(part, from.saturating_sub(first), to.saturating_sub(first)));
        };
        let ends = self.blocks.iter().skip(1).map(|block| block.first_char).chain([self.recent_from]);
        for (block, _) in self.blocks.iter().zip(ends).filter(|(b, end)| b.first_char < to && *end > from) {
            take(&self.load(block), block.first_char);
        }
        if to <= self.recent_from {
            return text;
        }
        // Most reads are of the newest text, so its characters are counted from the end.
        let recent_from = from.clamp(self.recent_from, self.end);
        let skipped = self.recent.char_indices().rev().take((self.end - recent_from) as usize).last();
        take(&self.recent[skipped.map_or(self.recent.len(), |(at, _)| at)..], recent_from);
        text
    }

    fn load(&self, block: &Block) -> String {
        let mut bytes = vec![0; block.len];
        if self.file.as_ref().is_none_or(|file| file.read_exact_at(&mut bytes, block.position).is_err()) {
            // A failed read leaves a visible gap of replacement characters.
            bytes.fill(0xff);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn between(text: &str, from: u64, to: u64) -> &str {
    let skip =
        |text: &str, chars: u64| text.char_indices().nth(chars as usize).map_or(text.len(), |(at, _)| at);
    let rest = &text[skip(text, from)..];
    &rest[..skip(rest, to.saturating_sub(from))]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(12))]

        #[test]
        fn any_range_reads_as_it_was_written(
            pieces in prop::collection::vec(("[a€😀\n]{1,9}", 1..40_000_usize), 1..6),
            from in 0..300_000_u64,
            len in 0..300_000_u64,
        ) {
            let mut transcript = Transcript::new(std::env::temp_dir());
            let mut whole = String::new();
            for piece in pieces.iter().map(|(piece, times)| piece.repeat(*times)) {
                transcript.append(&piece);
                whole += &piece;
            }
            let expected: String = whole.chars().skip(from as usize).take(len as usize).collect();
            prop_assert!(transcript.read(from, from + len) == expected);
        }
    }

    #[test]
    fn without_a_disk_the_newest_part_is_kept_and_the_loss_is_known() {
        let mut transcript = Transcript::new("/nonexistent".into());
        transcript.append(&("x".repeat(3 * BLOCK) + "end"));
        assert_eq!(transcript.valid_from(), 2 * BLOCK as u64);
        assert_eq!(transcript.read(0, transcript.end()), "x".repeat(BLOCK) + "end");
    }
}
