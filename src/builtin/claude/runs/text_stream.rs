//! Turns the CLI's text, which may restart, into a stream that never takes anything back.
//!
//! When the API's stream breaks, the CLI asks again and the block comes anew, in pieces or whole. Text that
//! repeats what has been sent is dropped, and a different wording becomes a new paragraph.

const BREAK: &str = "\n\n";

#[derive(Default)]
pub struct TextStream {
    /// The text of the current block that has been sent.
    sent: String,
    /// How many bytes of `sent` the current attempt has reached.
    reached: usize,
    has_sent_text: bool,
    is_break_due: bool,
}

impl TextStream {
    /// The text to send for the next piece of the block, which may be empty.
    pub fn piece(&mut self, piece: &str) -> String {
        let ahead = &self.sent[self.reached..];
        if ahead.starts_with(piece) {
            self.reached += piece.len();
            return String::new();
        }
        let fresh = match piece.strip_prefix(ahead) {
            Some(fresh) => fresh.to_owned(),
            None => {
                self.is_break_due = true;
                [&self.sent[..self.reached], piece].concat()
            }
        };
        self.sent.replace_range(self.reached.., piece);
        self.reached = self.sent.len();
        let is_paragraph = std::mem::take(&mut self.is_break_due) && self.has_sent_text;
        self.has_sent_text = true;
        if is_paragraph { [BREAK, &fresh].concat() } else { fresh }
    }

    /// The text that is still to be sent, now that the whole block is known.
    pub fn whole(&mut self, block: &str) -> String {
        self.start_over();
        let rest = self.piece(block);
        self.sent.clear();
        self.start_over();
        rest
    }

    pub fn start_over(&mut self) {
        self.reached = 0;
    }

    pub fn end_message(&mut self) {
        self.is_break_due = self.sent.is_empty();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::TextStream;

    proptest! {
        #[test]
        fn a_block_that_is_retried_in_the_same_words_goes_out_once(
            pieces in prop::collection::vec("[aé ]{0,3}", 0..6),
            attempts in prop::collection::vec(0..7_usize, 0..4),
        ) {
            let mut text_stream = TextStream::default();
            let mut out = String::new();
            for reach in attempts {
                text_stream.start_over();
                out.extend(pieces.iter().take(reach).map(|piece| text_stream.piece(piece)));
            }
            out += &text_stream.whole(&pieces.concat());
            prop_assert_eq!(out, pieces.concat());
        }

        #[test]
        fn a_retry_in_other_words_goes_out_whole(
            first in "[abé]{0,4}",
            again in prop::collection::vec("[abé]{1,2}", 1..4),
        ) {
            let mut text_stream = TextStream::default();
            let mut out = text_stream.piece(&first);
            text_stream.start_over();
            out.extend(again.iter().map(|piece| text_stream.piece(piece)));
            out += &text_stream.whole(&again.concat());
            prop_assert!(out.starts_with(&first));
            prop_assert!(out.rsplit("\n\n").next().unwrap().starts_with(&again.concat()));
        }
    }
}
