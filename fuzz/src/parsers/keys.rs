//! A key's name is one key to a terminal's parser, in any case, and Alt puts an escape before it.

use vte::{Params, Perform};

use super::Parser;
use crate::builtin::terminal::keys::{Modes, encode};

pub const PARSER: Parser = Parser {
    check: |input| String::from_utf8_lossy(input).split(' ').for_each(check),
    seeds: &["Enter C-c M-x Up C-Left F1 F12 é", "ctrl+space ^d PageDown BTab M-C-a"],
    words: " |C-|M-|c-|m-|^|F|5|0|+|Tab|down|[",
};

#[derive(Default)]
struct Sequences(usize);

impl Perform for Sequences {
    fn csi_dispatch(&mut self, _: &Params, _: &[u8], _: bool, _: char) {
        self.0 += 1;
    }
}

fn is_one_key(bytes: &str) -> bool {
    let mut sequences = Sequences::default();
    vte::Parser::new().advance(&mut sequences, bytes.as_bytes());
    bytes.strip_prefix("\x1bO").unwrap_or(bytes).chars().count() == 1 || sequences.0 == 1
}

fn check(key: &str) {
    for application_arrows in [false, true] {
        let press = |key: &str| encode(&[key.into()], Modes { application_arrows, ..Modes::default() }).ok();
        let Some(bytes) = press(key) else { continue };
        if key.chars().count() == 1 {
            assert_eq!(bytes, key);
        } else if !key.to_ascii_uppercase().contains("M-") {
            assert!(is_one_key(&bytes) && press(&key.to_ascii_uppercase()).as_ref() == Some(&bytes));
        } else {
            continue;
        }
        assert_eq!(press(&format!("M-{key}")), Some(format!("\x1b{bytes}")));
        if let Some(letter) = key.strip_prefix("C-") {
            assert_eq!(press(&format!("C-M-{letter}")), Some(format!("\x1b{bytes}")));
        }
    }
}
