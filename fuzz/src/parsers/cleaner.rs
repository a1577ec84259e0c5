//! Output is cleaned alike however it is cut, plain text is not changed, and no line spoils the next.

use super::{PIECES, Parser};
use crate::builtin::terminal::output::cleaner::Cleaner;

pub const PARSER: Parser = Parser {
    check,
    seeds: &[
        "plain é\ttext\r\n\nend",
        "\x1b[1;31mred\x1b[m\x0f\x1b[K \x1b]8;;x\x1b\\link\x1b]8;;\x07\n\x1b[?1049;1h\x1b[2;1Hx\x1b[?1l",
        "10%\r20%\r\x1b[2Kdone\x1b[1G/\x08-\x1b[3D\n",
        "before\n\0\x01\nafter, and long enough to be text",
    ],
    words: "\n|\r|\x08|\0|\x1b|\x1b[|\x1b]|\x1bP|\x07|\x18|\x7f|\u{9b}|K|G|D|H|A|J|b|r|L|@|?1049h|?7l|;|9|\t| |é|😀",
};

/// Through a terminal's driver. A host `looks` at the open line whenever the shell pauses.
fn cleaned(written: &[u8], piece: usize, looks: bool) -> String {
    let sent = written.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    let mut cleaner = Cleaner::default();
    for piece in sent.chunks(piece) {
        cleaner.push(piece);
        if looks {
            cleaner.open_line();
        }
    }
    cleaner.finish()
}

fn check(written: &[u8]) {
    let whole = cleaned(written, usize::MAX, false);
    let text = str::from_utf8(written).ok().filter(|text| !text.contains('\0'));
    let followed = [written, b"\nthe end\n"].concat();
    for piece in PIECES {
        // Whether a line is binary is judged by as much of it as has come.
        assert_eq!(cleaned(written, piece, text.is_some()), whole, "in pieces of {piece}");
        let seen = cleaned(&followed, piece, true);
        assert!(seen.contains("the end") && !seen.contains('\x1b'), "{seen:?}");
    }
    if let Some(text) = text.filter(|text| !text.replace("\r\n", "").contains(['\x08', '\r', '\x0f', '\x1b']))
    {
        assert_eq!(whole, text);
    }
}
