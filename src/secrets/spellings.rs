//! The texts to look for, for a secret: the secret itself, and what undoing escapes would not turn back into it.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::escapes::{Escaping, QUOTING};

/// Shorter values, such as `1` or `true`, are not secrets, and redacting them would damage ordinary text.
const MIN_LEN: usize = 6;
/// For a secret without its quotes.
const MIN_UNQUOTED_LEN: usize = 4;
const MAX_ANCHOR: usize = 8;

pub struct Spelling {
    pub text: String,
    /// The longest run of letters and digits, which no program escapes. It is empty if there are none.
    anchor: Range<usize>,
}

impl Spelling {
    fn new(text: String) -> Self {
        let (mut anchor, mut start) = (0..0, 0);
        for run in text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
            if run.len() > anchor.len() {
                anchor = start..start + run.len();
            }
            start += run.len() + 1;
        }
        Self { anchor: anchor.start..anchor.end.min(anchor.start + MAX_ANCHOR), text }
    }

    pub fn anchor(&self) -> &str {
        &self.text[self.anchor.clone()]
    }

    /// Where `output` has this spelling, if that is why it has the anchor at `anchor_start`.
    pub fn around(&self, output: &str, anchor_start: usize) -> Option<Range<usize>> {
        let start = anchor_start.checked_sub(self.anchor.start)?;
        output.get(start..)?.starts_with(&self.text).then(|| start..start + self.text.len())
    }
}

pub fn of(secrets: &[String]) -> Vec<Spelling> {
    // A program that gets a password in a URL decodes it.
    let decoded = Vec::from_iter(secrets.iter().filter_map(|it| Some(Escaping::Percent.undo(it)?.text)));
    let mut texts = BTreeSet::new();
    for secret in secrets.iter().chain(&decoded).filter(|secret| secret.len() >= MIN_LEN) {
        for encoded in in_base64(secret) {
            texts.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
        }
        // Output is redacted line by line, and a secret such as a key file has several lines.
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= MIN_LEN) {
            texts.extend([line.to_owned(), line.replace(' ', "+")]);
            if line.trim_matches(QUOTING).contains(QUOTING) {
                texts.extend(Some(line.replace(QUOTING, "")).filter(|it| it.len() >= MIN_UNQUOTED_LEN));
            }
        }
    }
    texts.into_iter().map(Spelling::new).collect()
}

/// The digits of base64 that depend only on `secret`, for each place in a group of three bytes at which it can start.
fn in_base64(secret: &str) -> [String; 3] {
    [0, 1, 2].map(|offset| {
        let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(offset) + secret);
        encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned()
    })
}
