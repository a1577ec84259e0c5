//! Finds the members of an object in a single pass of serde_json, which does all the checking.
//!
//! A `RawValue` would scan each value twice. So values are skipped instead: the keys are slices of the
//! text, and a value is what lies between its key and the next.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// With its quotes and escapes.
    pub key: &'a str,
    pub value: &'a str,
    has_escape: bool,
}

impl<'a> Member<'a> {
    /// The key, without quotes and with its escapes decoded.
    #[inline]
    pub fn name(&self) -> Cow<'a, str> {
        if self.has_escape { self.decoded_name().into() } else { self.key[1..self.key.len() - 1].into() }
    }

    #[cold]
    fn decoded_name(&self) -> String {
        serde_json::from_str(self.key).unwrap_or_default()
    }
}

pub struct Outline<'a> {
    pub members: Vec<Member<'a>>,
    /// The text and the members of the inner object that was asked for, if there is one.
    pub inner: Option<(&'a str, Vec<Member<'a>>)>,
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span(whole: &[u8], part: &str) -> Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    assert!(start <= whole.len() && part.len() <= whole.len() - start, "a slice of another text");
    start..start + part.len()
}

/// Reads the object that `text` is, and in the same pass the object under its key `inner`, which may be null.
pub fn read<'a>(text: &'a str, inner: Option<&str>) -> serde_json::Result<Outline<'a>> {
    // A key with an escape in it cannot be borrowed as a string.
    read_with::<&str>(text, inner).or_else(|_| read_with::<&RawValue>(text, inner))
}

fn read_with<'a, K: Key<'a>>(text: &'a str, inner: Option<&str>) -> serde_json::Result<Outline<'a>> {
    let (mut parser, mut nested) = (serde_json::Deserializer::from_str(text), None);
    let keys = Keys::<K> { text, inner: inner.map(|name| (name, &mut nested)), key: PhantomData };
    let members = parser.deserialize_map(keys)?;
    parser.end()?;
    let members = with_values(members, text);
    let inner = nested.map(|(at, keys)| (members[at].value, with_values(keys, members[at].value)));
    Ok(Outline { members, inner })
}

/// Fills in the values of `members`. `text` must be a valid object, and `members` must have all of its keys.
fn with_values<'a>(mut members: Vec<Member<'a>>, text: &'a str) -> Vec<Member<'a>> {
    let mut rest = text;
    for member in members.iter_mut().rev() {
        let key = span(text.as_bytes(), member.key);
        // From the colon to the comma or the closing brace.
        let framed = rest[key.end..].trim_ascii();
        member.value = framed[1..framed.len() - 1].trim_ascii();
        rest = &rest[..key.start];
    }
    members
}

trait Key<'a>: Deserialize<'a> {
    fn member_of(self, text: &'a str) -> Member<'a>;
}

impl<'a> Key<'a> for &'a str {
    fn member_of(self, text: &'a str) -> Member<'a> {
        let name = span(text.as_bytes(), self);
        Member { key: &text[name.start - 1..=name.end], value: "", has_escape: false }
    }
}

impl<'a> Key<'a> for &'a RawValue {
    fn member_of(self, _: &'a str) -> Member<'a> {
        Member { key: self.get(), value: "", has_escape: self.get().contains('\\') }
    }
}

/// The index of the member that holds the inner object, and that object's keys.
type Nested<'a> = Option<(usize, Vec<Member<'a>>)>;

/// Reads an object's members, as yet without their values.
struct Keys<'a, 'n, K> {
    text: &'a str,
    inner: Option<(&'n str, &'n mut Nested<'a>)>,
    key: PhantomData<K>,
}

impl<'a, K: Key<'a>> DeserializeSeed<'a> for Keys<'a, '_, K> {
    type Value = Vec<Member<'a>>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a, K: Key<'a>> Visitor<'a> for Keys<'a, '_, K> {
    type Value = Vec<Member<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(4);
        while let Some(key) = map.next_key::<K>()? {
            let member = key.member_of(self.text);
            match &mut self.inner {
                Some((name, nested)) if member.name() == *name => {
                    let keys =
                        map.next_value_seed(Keys::<K> { text: self.text, inner: None, key: PhantomData })?;
                    **nested = (!keys.is_empty()).then_some((members.len(), keys));
                }
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
            members.push(member);
        }
        Ok(members)
    }
}
