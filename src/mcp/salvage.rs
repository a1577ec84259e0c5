//! Recovers the id and the kind of a message that does not parse, so that no caller waits for it forever.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json::Object;
use super::message::{self, Message};

/// How much of each end of a line is searched for its envelope.
pub const END_LEN: usize = 1024;
/// How many opening braces are tried as the start of a message.
const MAX_TRIES: usize = 32;

/// The envelope of a broken message, as far as its two ends show it.
#[derive(Debug, Default, PartialEq)]
pub struct Remains {
    pub id: Option<String>,
    pub has_method: bool,
    pub has_outcome: bool,
}

impl Remains {
    pub fn of_line(line: &[u8]) -> Self {
        Self::of_ends(&line[..line.len().min(END_LEN)], &line[line.len().saturating_sub(END_LEN)..])
    }

    /// Reads both ends of a line, because some SDKs write the id before the payload and some after it.
    pub fn of_ends(head: &[u8], tail: &[u8]) -> Self {
        let head = Self::read(&String::from_utf8_lossy(head));
        // Only members of the outermost object reach the line's last brace and form a valid object by themselves.
        let tail = String::from_utf8_lossy(tail);
        let mut endings = tail.match_indices(',').map(|(at, _)| format!("{{{}", &tail[at + 1..]));
        let tail = Self::read(&endings.find(|ending| Object::parse(ending).is_some()).unwrap_or_default());
        // A line that was cut short may end with an inner object, so the head counts first.
        let Self { has_method, has_outcome, .. } =
            *if head.has_method || head.has_outcome { &head } else { &tail };
        Self { id: head.id.or(tail.id), has_method, has_outcome }
    }

    /// The id for an error response: `null` unless the message was a request with a readable id.
    pub fn request_id(&self) -> &str {
        self.id.as_deref().filter(|_| !self.has_outcome).unwrap_or("null")
    }

    fn read(text: &str) -> Self {
        let mut remains = Self::default();
        // The parse is expected to fail. The members before the error have been recorded by then.
        let _ = serde_json::Deserializer::from_str(text).deserialize_map(&mut remains);
        remains
    }
}

impl<'de> Visitor<'de> for &mut Remains {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        // An id counts once something follows it, since a number may have been cut short.
        let mut id = None;
        loop {
            let key = map.next_key::<String>()?;
            self.id = id.take().or(self.id.take());
            let Some(key) = key else { return Ok(()) };
            self.has_method |= key == "method";
            self.has_outcome |= key == "result" || key == "error";
            if key == "id" {
                id = Some(map.next_value::<&RawValue>()?.get().to_owned()).filter(|id| message::is_id(id));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
    }
}

/// Finds a message behind text that was printed without a line break.
pub fn behind_noise(line: &[u8]) -> Option<(&str, Message<'_>)> {
    let openings = memchr::memchr_iter(b'{', line).filter(|&at| at > 0);
    openings.take(MAX_TRIES).find_map(|at| {
        let (text, message) = message::parse(&line[at..]).ok()?;
        Object::parse(text)?.get("jsonrpc").and(Some((text, message)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_id_is_salvaged() {
        for (line, id) in [
            (&b"{\"id\":7,\"result\":{\"id\":8,\"text\":\"\xff"[..], Some("7")),
            (b"{\"result\":{\"a\":NaN,\"id\":8},\"jsonrpc\":\"2.0\",\"id\":\"x\"}", Some("\"x\"")),
            (b"{\"result\":{\"a\":NaN,\"id\":8}}", None),
            (b"{\"jsonrpc\":\"2.0\",\"id\":12", None),
            (b"{\"id\":7,\"result\":{\"a\":1,\"id\":8}", Some("7")),
            (b"plain text", None),
        ] {
            assert_eq!(Remains::of_line(line).id.as_deref(), id, "{}", line.escape_ascii());
        }
    }
}
