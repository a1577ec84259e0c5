//! A call's place in a trace, by W3C Trace Context. MCP carries that context in `params._meta`.

use std::time::Instant;

use crate::mcp::json;
use crate::mcp::message::Request;
use crate::mcp::revision::meta;

pub const PARENT_KEY: &str = "traceparent";
const SAMPLED: u8 = 1;
/// A longer text of the client's is left out of a span.
const MAX_TEXT: usize = 512;

/// Random, and never zero.
#[derive(Clone, Copy)]
pub struct Ids {
    pub trace: u128,
    /// Of the span in which the client is served.
    pub server_span: u64,
    /// Of the span in which a gateway calls the server.
    pub client_span: u64,
}

pub struct Trace {
    /// With the id of the caller's trace, if there is one.
    pub ids: Ids,
    /// The caller's span.
    pub parent: Option<u64>,
    pub state: Option<String>,
    pub request_id: Option<String>,
    /// The name by which the client knows the tool or the prompt.
    pub name: Option<String>,
    pub revision: Option<String>,
    /// When a gateway first sent the call to its server.
    pub sent: Option<Instant>,
}

impl Trace {
    /// `revision` is that of the client's handshake. `None` if the caller has decided not to record its trace.
    pub fn begin(ids: Ids, request: &Request, revision: Option<&str>) -> Option<Box<Self>> {
        let meta = request.params.object("_meta").unwrap_or_default();
        let caller = meta.string(PARENT_KEY).and_then(|text| Parent::parse(&text));
        if caller.is_some_and(|caller| caller.flags & SAMPLED == 0) {
            return None;
        }
        let short = |text: Option<&str>| {
            text.filter(|text| text.len() <= MAX_TEXT)
                .map(|text| json::string(text).unwrap_or(text.into()).into())
        };
        Some(Box::new(Self {
            ids: Ids { trace: caller.map_or(ids.trace, |caller| caller.trace), ..ids },
            parent: caller.map(|caller| caller.span),
            state: caller.and(short(meta.get("tracestate"))),
            request_id: short(Some(request.id)),
            name: short(request.params.get("name").filter(|name| name.starts_with('"'))),
            revision: short(meta.get(meta::VERSION).or(revision)),
            sent: None,
        }))
    }

    /// The member of `_meta` that makes the server's span a child of the gateway's.
    pub fn as_parent(&self) -> String {
        format!(r#""{PARENT_KEY}":"00-{:032x}-{:016x}-{SAMPLED:02x}""#, self.ids.trace, self.ids.client_span)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Parent {
    trace: u128,
    span: u64,
    flags: u8,
}

impl Parent {
    /// A later version of the format may have more fields after these.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let mut hex = |digits: usize| {
            let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next().filter(|field| field.len() == digits && field.bytes().all(is_digit))?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)? as u8);
        let is_valid =
            version != 0xff && (version != 0 || fields.next().is_none()) && trace != 0 && span != 0;
        is_valid.then_some(Self { trace, span, flags })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_traceparent_is_followed() {
        let parse =
            |text: &str| Parent::parse(&text.replace('T', &"0".repeat(31)).replace('S', &"0".repeat(15)));
        for valid in ["00-Ta-Sb-03", "01-Ta-Sb-03-later"] {
            assert_eq!(parse(valid), Some(Parent { trace: 10, span: 11, flags: 3 }), "{valid}");
        }
        for invalid in [
            "",
            "00-Ta-Sb",
            "00-Ta-Sb-01-",
            "ff-Ta-Sb-01",
            "00-T0-Sb-01",
            "00-Ta-S0-01",
            "00-TA-Sb-01",
            "00-Ta-Sb-+1",
        ] {
            assert_eq!(parse(invalid), None, "{invalid}");
        }
    }
}
