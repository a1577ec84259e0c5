//! Of what tmux sends, the shell gets all but the answers to our fences, however it is cut.

use super::{PIECES, Parser};
use crate::builtin::terminal::shell::fences::Fences;

pub const PARSER: Parser = Parser {
    check,
    seeds: &["key\x1b[0n\x1b[?1;2c\x1b[0n\x1b[A\x1b[0n\x1b"],
    words: "\x1b[0n|\x1b|\x1b[|\x1b[0|n",
};

const ANSWER: &str = "\x1b[0n";

fn check(input: &[u8]) {
    for open in 0..4 {
        let sent = String::from_utf8_lossy(input).into_owned() + &ANSWER.repeat(open);
        for piece in PIECES {
            let mut fences = Fences::default();
            (0..open).for_each(|_| fences.add());
            let kept: Vec<u8> =
                sent.as_bytes().chunks(piece).flat_map(|bytes| fences.filter_input(bytes)).collect();
            assert_eq!((kept, fences.open()), (sent.replacen(ANSWER, "", open).into_bytes(), 0));
        }
    }
}
