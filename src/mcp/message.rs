//! Reads the envelope of a JSON-RPC message, in the same pass that validates the line.

use std::borrow::Cow;
use std::fmt;

use super::compose::{self, INVALID_REQUEST, PARSE_ERROR};
use super::json::{self, Object};

/// Deeper than any real payload, and shallow enough for the recursive parsers at either end.
const MAX_DEPTH: usize = 512;
/// The value of `jsonrpc`, as JSON.
const VERSION: &str = r#""2.0""#;

/// Ids, results and errors are slices of the line, exactly as they were written.
#[derive(Debug)]
pub enum Message<'a> {
    Request(Request<'a>),
    Notification {
        method: Cow<'a, str>,
        params: Object<'a>,
    },
    /// `is_regular` says that `jsonrpc` is right, and that there is not both a `result` and an `error` member.
    Response {
        id: &'a str,
        outcome: Result<&'a str, &'a str>,
        is_regular: bool,
    },
}

#[derive(Debug)]
pub struct Request<'a> {
    pub line: &'a str,
    pub id: &'a str,
    /// Whether it has the member `jsonrpc`.
    pub has_jsonrpc_member: bool,
    pub method: Cow<'a, str>,
    pub params: Object<'a>,
}

#[derive(Debug)]
pub enum Flaw {
    NotUtf8,
    NotJson(serde_json::Error),
    TooDeep,
    TooLong,
    Ambiguous(&'static str),
    NotJsonRpc(Cow<'static, str>),
}

impl Flaw {
    pub fn as_error(&self) -> String {
        let code =
            if matches!(self, Self::NotUtf8 | Self::NotJson(_)) { PARSE_ERROR } else { INVALID_REQUEST };
        compose::error(code, format!("the message {self}"))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotUtf8 => write!(f, "is not UTF-8"),
            Self::NotJson(error) => write!(f, "is not JSON ({error})"),
            Self::TooDeep => write!(f, "is nested more than {MAX_DEPTH} levels deep"),
            Self::TooLong => write!(f, "is longer than {} MiB", super::MAX_MESSAGE >> 20),
            Self::Ambiguous(why) => write!(f, "{why}"),
            Self::NotJsonRpc(why) => write!(f, "is not JSON-RPC ({why})"),
        }
    }
}

#[derive(Default)]
struct Envelope<'a> {
    jsonrpc: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<&'a str>,
    result: Option<&'a str>,
    error: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    fn of(object: &Object<'a>) -> Result<Self, Flaw> {
        let mut envelope = Self::default();
        for member in &object.members {
            let slot = match member.name().as_ref() {
                "jsonrpc" => &mut envelope.jsonrpc,
                "id" => &mut envelope.id,
                "method" => &mut envelope.method,
                "params" => &mut envelope.params,
                "result" => &mut envelope.result,
                "error" => &mut envelope.error,
                _ => continue,
            };
            if slot.replace(member.value).is_some() {
                return Err(Flaw::NotJsonRpc(format!("it has {} twice", member.key).into()));
            }
        }
        Ok(envelope)
    }
}

pub fn is_id(value: &str) -> bool {
    value.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
}

/// Parses a line. Returns the line as text, and its message.
pub fn parse(line: &[u8]) -> Result<(&str, Message<'_>), Flaw> {
    let line = simdutf8::basic::from_utf8(line).map_err(|_| Flaw::NotUtf8)?;
    let invalid = |why: &'static str| Flaw::NotJsonRpc(why.into());
    if is_too_deep(line.as_bytes()) {
        return Err(Flaw::TooDeep);
    }
    let (object, params) = Object::parse_with(line, "params").map_err(|error| match error.is_data() {
        true => Flaw::NotJsonRpc(error.to_string().into()),
        false => Flaw::NotJson(error),
    })?;
    if !line.starts_with('{') {
        return Err(invalid("it is no object"));
    }
    let mut envelope = Envelope::of(&object)?;
    let is_regular = envelope.jsonrpc == Some(VERSION) && envelope.result.and(envelope.error).is_none();
    envelope.error.take_if(|error| *error == "null");
    let message = match envelope {
        Envelope { method: Some(method), id, jsonrpc, .. } => {
            let method = json::string(method).ok_or(invalid("its method is no string"))?;

            match id {
                None => Message::Notification { method, params },
                Some(_) if jsonrpc.is_some_and(|version| version != VERSION) => {
                    return Err(invalid("its `jsonrpc` is not \"2.0\""));
                }
                Some(id) if is_id(id) => Message::Request(Request {
                    line,
                    id,
                    has_jsonrpc_member: jsonrpc.is_some(),
                    method,
                    params,
                }),
                Some(_) => return Err(invalid("its id is neither a string nor a number")),
            }
        }
        Envelope { id, error: Some(error), .. } => {
            Message::Response { id: id.unwrap_or("null"), outcome: Err(error), is_regular }
        }
        Envelope { id: Some(id), result: Some(result), .. } => {
            Message::Response { id, outcome: Ok(result), is_regular }
        }
        _ => return Err(invalid("it has no method, result or error")),
    };
    Ok((line, message))
}

/// The messages of a line that is a JSON-RPC batch.
pub fn batch(line: &[u8]) -> Option<Vec<&str>> {
    if line.starts_with(b"[") { json::array(str::from_utf8(line).ok()?) } else { None }
}

/// Splits the bytes of one read into [`trimmed`] lines, and skips the blank ones.
pub fn lines(read: &[u8]) -> impl Iterator<Item = &[u8]> {
    raw_lines(read).map(trimmed).filter(|line| !line.is_empty())
}

/// Splits the bytes of one read after each line break.
pub fn raw_lines(mut read: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', read).map_or(read.len(), |at| at + 1);
        read.split_off(..end).filter(|line| !line.is_empty())
    })
}

/// A line without its line break, other white space and a byte-order mark.
pub fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

fn is_too_deep(line: &[u8]) -> bool {
    // Nearly every line has too few brackets to exceed the limit, and needs no scan.
    if line.len() <= MAX_DEPTH || memchr::memchr2_iter(b'[', b'{', line).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(&byte) = line.get(at) {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => at = closing_quote(line, at),
            _ => {}
        }
        at += 1;
    }
    false
}

fn closing_quote(line: &[u8], opening: usize) -> usize {
    let is_bare = |&at: &usize| line[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    let quotes = memchr::memchr_iter(b'"', &line[opening + 1..]);
    quotes.map(|at| opening + 1 + at).find(is_bare).unwrap_or(line.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_brackets_outside_strings_count_as_depth(depth in 500..520_usize, text in r#"[\[{"\\a]{0,900}"#) {
            let nested = format!("{}{}{}", "[".repeat(depth - 1), json::text(&text), "]".repeat(depth - 1));
            let line = format!(r#"{{"id":1,"text":{},"result":{nested}}}"#, json::text(&text));
            prop_assert_eq!(parse(line.as_bytes()).is_ok(), depth <= MAX_DEPTH);
        }
    }
}
