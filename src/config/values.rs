//! The values of an entry that TOML has no type for.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A string, or a whole number or boolean that was written without quotes.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Written")]
pub struct Text(pub String);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text in quotes")]
#[schemars(inline)]
enum Written {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl From<Written> for Text {
    fn from(written: Written) -> Self {
        Self(match written {
            Written::Text(text) => text,
            Written::Number(number) => number.to_string(),
            Written::Flag(flag) => flag.to_string(),
        })
    }
}

/// A length of time such as `"90s"`, or `"never"`.
#[derive(Clone, Copy, Debug, PartialEq, JsonSchema)]
#[schemars(with = "String", extend("pattern" = r"^never$|[0-9]\s*[a-zA-Zµ]"))]
pub struct Span(pub Duration);

impl Span {
    /// Longer than any process lives, and still safe to add to a clock.
    pub const NEVER: Self = Self(Duration::from_secs(10 * 365 * 24 * 60 * 60));
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        let span = if text == "never" { Ok(Self::NEVER.0) } else { humantime::parse_duration(&text) };
        let unclear = |_| D::Error::custom(r#"expected a time with its unit, such as "90s", or "never""#);
        Ok(Self(span.map_err(unclear)?.min(Self::NEVER.0)))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}
