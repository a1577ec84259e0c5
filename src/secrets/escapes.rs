//! Undoes one layer of escapes in a text, and tells where each piece of the result came from.

use std::ops::Range;

pub const QUOTING: [char; 3] = ['\'', '"', '\\'];
/// Programs wrap base64 after 60, 64 or 76 digits.
const MIN_WRAPPED: usize = 60;

#[derive(Clone, Copy)]
pub enum Escaping {
    /// As in JSON, in the string literals of most languages, and in shells.
    Backslash,
    Percent,
    /// The character references of HTML and XML.
    Entity,
    /// Shells, YAML, SQL and CSV each have their own way to quote a quote. Without any quotes, all look the same.
    Quotes,
    /// The line breaks within base64.
    Wrapping,
}

pub struct Plain {
    pub text: String,
    /// For each escape, the range in `text` and the range in the source.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Plain {
    /// `range` holds one or more whole characters of the plain text.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let shifted = |at: usize, escapes_before: usize| {
            self.escapes[..escapes_before].last().map_or(at, |(plain, source)| source.end + at - plain.end)
        };
        let before_start = self.escapes.partition_point(|(plain, _)| plain.end <= range.start);
        let before_end = self.escapes.partition_point(|(plain, _)| plain.start < range.end);
        shifted(range.start, before_start)..shifted(range.end, before_end)
    }
}

impl Escaping {
    pub const ALL: [Self; 5] = [Self::Backslash, Self::Percent, Self::Entity, Self::Quotes, Self::Wrapping];

    /// Whether the plain text is worth searching for another layer of escapes.
    pub fn may_hide_more(self) -> bool {
        !matches!(self, Self::Quotes | Self::Wrapping)
    }

    /// `None` if `source` has no such escape.
    pub fn undo(self, source: &str) -> Option<Plain> {
        let [a, b, c] = match self {
            Self::Backslash => [b'\\'; 3],
            Self::Percent => [b'%'; 3],
            Self::Entity => [b'&'; 3],
            Self::Quotes => QUOTING.map(|mark| mark as u8),
            Self::Wrapping => *b"\r\n\n",
        };
        let (mut plain, mut done) = (Plain { text: String::new(), escapes: Vec::new() }, 0);
        for at in memchr::memchr3_iter(a, b, c, source.as_bytes()) {
            if at >= done
                && let Some((meant, rest)) = self.read(&source[..at], &source[at..])
            {
                plain.text += &source[done..at];
                let start = plain.text.len();
                plain.text.extend(meant);
                done = source.len() - rest.len();
                plain.escapes.push((start..plain.text.len(), at..done));
            }
        }
        (done > 0).then(|| Plain { text: plain.text + &source[done..], ..plain })
    }

    /// What the escape at the start of `text` stands for, and the text after it.
    fn read<'a>(self, before: &str, text: &'a str) -> Option<(Option<char>, &'a str)> {
        let (meant, rest) = match self {
            Self::Backslash => backslash(text)?,
            Self::Percent => character(text, |text| digits(text.strip_prefix('%')?, 2, 16))?,
            Self::Entity => entity(text)?,
            Self::Quotes => return Some((None, &text[1..])),
            Self::Wrapping => {
                let line = &before.as_bytes()[before.len().checked_sub(MIN_WRAPPED)?..];
                let is_base64 =
                    line.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte));
                return is_base64.then(|| (None, text.strip_prefix("\r\n").unwrap_or(&text[1..])));
            }
        };
        Some((Some(meant), rest))
    }
}

fn backslash(text: &str) -> Option<(char, &str)> {
    let mut chars = text[1..].chars();
    let (kind, rest) = (chars.next()?, chars.as_str());
    let (code, rest) = match kind {
        'u' | 'x' if rest.starts_with('{') => number_until(&rest[1..], '}', 16)?,
        'u' => match digits(rest, 4, 16)? {
            (high @ 0xd800..0xdc00, rest) => {
                let (low, rest) = digits(rest.strip_prefix("\\u")?, 4, 16)?;
                return Some((char::decode_utf16([high as u16, low as u16]).next()?.ok()?, rest));
            }
            single => single,
        },
        'U' => digits(rest, 8, 16)?,
        'x' => return character(text, |text| digits(text.strip_prefix("\\x")?, 2, 16)),
        '0'..='3' => return character(text, |text| digits(text.strip_prefix('\\')?, 3, 8)),
        'e' | 'E' => (0x1b, rest),
        // These letters stand for the codes from 7 on.
        _ if kind.is_ascii_alphanumeric() => (7 + "abtnvfr".find(kind)? as u32, rest),
        _ => (kind.into(), rest),
    };
    Some((char::from_u32(code)?, rest))
}

fn entity(text: &str) -> Option<(char, &str)> {
    let Some(number) = text.strip_prefix("&#") else {
        let names = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];
        return names.into_iter().find_map(|(name, meant)| Some((meant, text.strip_prefix(name)?)));
    };
    let (number, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |number| (number, 16));
    let (code, rest) = number_until(number, ';', radix)?;
    Some((char::from_u32(code)?, rest))
}

/// Reads a character whose escapes each give one `byte`: of UTF-8 if that is valid, and else of Latin-1.
fn character(text: &str, byte: impl Fn(&str) -> Option<(u32, &str)>) -> Option<(char, &str)> {
    let (first, after_first) = byte(text)?;
    let as_utf8 = || {
        let (mut bytes, mut rest) = ([first as u8; 4], after_first);
        let bytes = bytes.get_mut(..(first as u8).leading_ones() as usize)?;
        for slot in bytes.iter_mut().skip(1) {
            let (next, after) = byte(rest)?;
            (*slot, rest) = (next as u8, after);
        }
        Some((str::from_utf8(bytes).ok()?.chars().next()?, rest))
    };
    as_utf8().or(Some((char::from(first as u8), after_first)))
}

fn digits(text: &str, count: usize, radix: u32) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(count).filter(|(digits, _)| !digits.starts_with('+'))?;
    Some((u32::from_str_radix(digits, radix).ok()?, rest))
}

fn number_until(text: &str, end: char, radix: u32) -> Option<(u32, &str)> {
    let count = text.chars().take(8).position(|c| c == end)?;
    let (number, rest) = digits(text, count, radix)?;
    Some((number, rest.strip_prefix(end)?))
}
