//! A regular expression from a caller or from an entry, which was checked to be valid and cheap.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const MAX_LEN: usize = 2000;
/// The limit on a compiled pattern. The time that a search takes grows with this size.
const MAX_COMPILED: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl Pattern {
    /// Some models fill in every optional argument, with an empty text if they have no use for it.
    pub fn is_empty(&self) -> bool {
        self.0.as_str().is_empty()
    }

    /// Where the first match at or after the byte `from` begins. `^` and `$` match at the ends of each line.
    pub fn find(&self, text: &str, from: usize) -> Option<usize> {
        self.0.find_at(text, from).map(|found| found.start())
    }
}

impl FromStr for Pattern {
    /// What is wrong with the pattern.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LEN {
            return Err(format!("it is longer than {MAX_LEN} bytes"));
        }
        let built = RegexBuilder::new(text).multi_line(true).crlf(true).size_limit(MAX_COMPILED).build();
        built.map(Self).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => {
                "it is too costly, since it repeats too much, as `\\w{500}` does".into()
            }
            // The lines before the last repeat the pattern.
            error => {
                error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").into()
            }
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}
