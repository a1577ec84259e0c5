//! Reads JSON as JavaScript programs write it. A JavaScript string that was cut inside an emoji has half of a
//! surrogate pair, for which `serde_json` would refuse the whole message.

use serde_json::Value;

/// Parses `text`. Half of a surrogate pair is read as U+FFFD, and a byte order mark is skipped.
pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    serde_json::from_slice(text).or_else(|_| serde_json::from_slice(&replace_lone_surrogates(text)))
}

/// The string in `value`; empty if `value` is no string.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The items of `value`; empty if `value` is no array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || value.as_f64() == Some(0.0))
}

/// Removes the null members of `object`, for a reader that expects an absent value to be left out.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn replace_lone_surrogates(text: &[u8]) -> Vec<u8> {
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut replaced = text.to_vec();
    let mut at = 0;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                replaced[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
    replaced
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn any_javascript_string_is_read(
            units in prop::collection::vec(prop_oneof![0xd7f0..0xe010_u16, Just(0x5c), Just(0x75)], 0..12),
        ) {
            let escape = |unit: &u16| if *unit == 0x5c { r"\\".into() } else { format!(r"\u{unit:04x}") };
            let text = format!("\"{}\"", units.iter().map(escape).collect::<String>());
            prop_assert_eq!(super::parse(text.as_bytes()).unwrap(), String::from_utf16_lossy(&units));
        }

        #[test]
        fn no_bytes_make_it_panic(text in r#"["\\ud8c0é]{0,16}"#) {
            let _ = super::parse(text.as_bytes());
        }
    }
}
