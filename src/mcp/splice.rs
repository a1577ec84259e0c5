//! Edits parts of a JSON text, and leaves every other byte unchanged.

use std::borrow::Cow;
use std::ops::Range;

use super::json::{Object, span};

struct Edit<'a> {
    at: Range<usize>,
    with: Cow<'a, str>,
    hole: Option<usize>,
}

/// Places in a message that its receiver fills in.
pub type Holes = [Option<usize>; 2];

pub struct Splice<'a> {
    text: &'a str,
    /// In order of position, and not overlapping.
    edits: Vec<Edit<'a>>,
}

impl<'a> Splice<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, edits: Vec::new() }
    }

    pub fn is_unchanged(&self) -> bool {
        self.edits.is_empty()
    }

    fn span(&self, part: &str) -> Range<usize> {
        span(self.text.as_bytes(), part)
    }

    fn edit(&mut self, at: Range<usize>, with: Cow<'a, str>, hole: Option<usize>) -> &mut Self {
        let index = self.edits.partition_point(|edit| (edit.at.start, edit.at.end) <= (at.start, at.end));
        self.edits.insert(index, Edit { at, with, hole });
        self
    }

    /// Replaces `part`, a slice of the text.
    pub fn replace(&mut self, part: &str, with: impl Into<Cow<'a, str>>) -> &mut Self {
        self.edit(self.span(part), with.into(), None)
    }

    /// Cuts `part` out and has [`Self::write`] report where it was.
    pub fn cut(&mut self, part: &str, hole: usize) -> &mut Self {
        self.edit(self.span(part), "".into(), Some(hole))
    }

    /// Drops the members whose names `unwanted` picks, and puts `added` (as in `"a":1,"b":2`) first.
    pub fn amend(&mut self, object: &Object, unwanted: impl Fn(&str) -> bool, added: &str) -> &mut Self {
        let members = &object.members;
        let Some((first, last)) = members.first().zip(members.last()) else {
            let text = object.text.expect("a missing object cannot be amended");
            let inside = self.span(text.trim_ascii_start()).start + 1;
            return self.edit(inside..inside, added.to_owned().into(), None);
        };
        let (start, end) = (self.span(first.key).start, self.span(last.value).end);
        let Some(last_retained) = members.iter().rposition(|member| !unwanted(&member.name())) else {
            return self.edit(start..end, added.to_owned().into(), None);
        };
        if !added.is_empty() {
            self.edit(start..start, [added, ","].concat().into(), None);
        }
        // A member is removed with the comma after it, unless no member remains after it.
        for pair in members[..=last_retained].windows(2).filter(|pair| unwanted(&pair[0].name())) {
            self.edit(self.span(pair[0].key).start..self.span(pair[1].key).start, "".into(), None);
        }
        if last_retained + 1 < members.len() {
            self.edit(self.span(members[last_retained].value).end..end, "".into(), None);
        }
        self
    }

    pub fn add(&mut self, object: &Object, members: &str) -> &mut Self {
        self.amend(object, |_| false, members)
    }

    /// Appends the changed text to `out`. The holes count from where it begins.
    pub fn write(&self, out: &mut Vec<u8>) -> Holes {
        let (text, begin) = (self.text.as_bytes(), out.len());
        let (mut holes, mut done) = ([None; 2], 0);
        out.reserve(text.len() + 64);
        for edit in &self.edits {
            out.extend_from_slice(&text[done..edit.at.start]);
            if let Some(hole) = edit.hole {
                holes[hole] = Some(out.len() - begin);
            }
            out.extend_from_slice(edit.with.as_bytes());
            done = edit.at.end;
        }
        out.extend_from_slice(&text[done..]);
        holes
    }

    pub fn finish(&self) -> String {
        let mut out = Vec::new();
        self.write(&mut out);
        String::from_utf8(out).expect("text is cut only between JSON tokens")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Map, Value, json};

    use super::*;

    proptest! {
        #[test]
        fn amending_equals_editing_the_parsed_object(
            keys in prop::collection::btree_set("[a-e\"é]", 0..6),
            unwanted in prop::collection::btree_set("[a-e\"é]", 0..6),
            add: bool,
            pretty: bool,
        ) {
            let mut map: Map<_, _> = keys.into_iter().map(|key| (key, json!([1, {"a": ","}]))).collect();
            let text = if pretty { format!("{:#}", json!(map)) } else { json!(map).to_string() };
            let added = if add { r#""new":true"# } else { "" };
            let object = Object::parse(&text).unwrap();
            let changed = Splice::new(&text).amend(&object, |key| unwanted.contains(key), added).finish();

            map.retain(|key, _| !unwanted.contains(key));
            map.extend(add.then(|| ("new".to_owned(), json!(true))));
            prop_assert_eq!(serde_json::from_str::<Value>(&changed).unwrap(), Value::Object(map));
        }
    }
}
