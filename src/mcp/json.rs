//! Reads JSON objects one level deep, and leaves their members as slices of the original text.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::outline;
pub use super::outline::{Member, span};

#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    pub members: Vec<Member<'a>>,
    /// The text of the whole object; `None` for the default value, which stands for a missing object.
    pub text: Option<&'a str>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self { members: outline::read(text, None).ok()?.members, text: Some(text) })
    }

    /// Parses `text`, and in the same pass the object under its key `inner`, which may be null or missing.
    pub fn parse_with(text: &'a str, inner: &str) -> serde_json::Result<(Self, Self)> {
        let outline = outline::read(text, Some(inner))?;
        let inner = outline.inner.map(|(text, members)| Self { members, text: Some(text) });
        Ok((Self { members: outline.members, text: Some(text) }, inner.unwrap_or_default()))
    }

    /// The text of a member's value. Of repeated keys the last one counts, as for most parsers.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.members.iter().rev().find(|member| member.name() == name).map(|member| member.value)
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        string(self.get(name)?)
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        Self::parse(self.get(name)?)
    }

    /// The `code` of a JSON-RPC error.
    pub fn code(&self) -> Option<i32> {
        self.get("code")?.parse().ok()
    }

    /// The items of a member that is an array; otherwise none.
    pub fn items(&self, name: &str) -> Vec<&'a str> {
        self.get(name).and_then(array).unwrap_or_default()
    }
}

/// The members of a valid reply, and those of its result, in one pass. A reply with an error has the default result.
pub fn reply(line: &str) -> (Object<'_>, Object<'_>) {
    let (reply, result) = Object::parse_with(line, "result").unwrap_or_default();
    // An empty result has not been read as an object.
    let result = Object { text: reply.get("result").filter(|text| text.starts_with('{')), ..result };
    (reply, result)
}

/// Decodes a JSON string; `None` for any other value.
pub fn string(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if inner.bytes().any(|byte| byte == b'\\') {
        serde_json::from_str(value).ok().map(Cow::Owned)
    } else {
        Some(inner.into())
    }
}

pub fn array(value: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(value).ok()?.into_iter().map(RawValue::get).collect())
}

/// Whether two JSON texts have the same value, however each is formatted.
pub fn is_same(a: &str, b: &str) -> bool {
    let parse = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    a == b || parse(a).is_some_and(|a| Some(a) == parse(b))
}

/// Serialises one of this program's own types.
pub fn text(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types have string keys and serialise")
}

/// Puts valid JSON on one line. A line break in JSON is white space, and so is the indentation beside it.
pub fn on_one_line(value: &str) -> String {
    value.split(['\n', '\r']).map(|line| line.trim_matches([' ', '\t'])).collect()
}

/// As [`on_one_line`], for unchecked input; `None` if `value` is already on one line, or is not JSON.
pub fn joined(value: &[u8]) -> Option<String> {
    memchr::memchr2(b'\n', b'\r', value)?;
    Some(on_one_line(serde_json::from_slice::<&RawValue>(value).ok()?.get()))
}

/// The first byte of what follows a key or an opening brace.
pub fn first_of_value(rest: &[u8]) -> Option<u8> {
    rest.iter().copied().find(|&byte| byte != b':' && !byte.is_ascii_whitespace())
}
