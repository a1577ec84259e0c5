//! The parts of an input's value, which keep the user's references apart from all other text.

use crate::config::template::{self, Piece};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    /// Text of the user's with references in it, such as `${secret:NAME}`.
    Template(String),
}

impl Value {
    /// What the user has given on the command line.
    pub fn given(text: &str) -> Self {
        if references(text).is_some_and(|it| !it.is_empty()) {
            Self::Template(text.into())
        } else {
            Self::Text(text.into())
        }
    }

    /// The inverse of [`Self::written`].
    pub fn of_written(written: &str) -> Self {
        match Self::given(written) {
            Self::Text(text) => Self::Text(text.replace("$${", "${")),
            template => template,
        }
    }

    /// As an entry writes it.
    pub fn written(&self) -> String {
        match self {
            Self::Text(text) => template::escape(text),
            Self::Template(template) => template.clone(),
        }
    }

    pub fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Template(text)) = self;
        text
    }

    /// The parts as one value of an entry. `None` if a `$` at the end of one would change the meaning of the next.
    pub fn join(parts: &[Self]) -> Option<String> {
        // Texts are escaped together, since two harmless ones can add up to a reference.
        let runs = parts.chunk_by(|a, b| matches!((a, b), (Self::Text(_), Self::Text(_))));
        let joined = String::from_iter(runs.map(|run| match run {
            [only] => only.written(),
            texts => template::escape(&String::from_iter(texts.iter().map(Self::as_str))),
        }));
        let templates = parts.iter().filter(|part| matches!(part, Self::Template(_)));
        let meant = Vec::from_iter(templates.filter_map(|part| references(part.as_str())).flatten());
        (references(&joined)? == meant).then_some(joined.clone())
    }
}

fn references(written: &str) -> Option<Vec<Piece<'_>>> {
    Some(template::pieces(written)?.into_iter().filter(|piece| !matches!(piece, Piece::Text(_))).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TRICKY: &str = "(\\$|\\{|\\}|cmd:x|\\$\\{){0,5}";

    #[test]
    fn a_dollar_beside_a_reference_is_refused() {
        let text = |text: &str| Value::Text(text.into());
        assert_eq!(Value::join(&[text("a "), Value::given("${A}")]).unwrap(), "a ${A}");
        assert_eq!(Value::join(&[text("$"), Value::given("${A}")]), None);
        assert_eq!(Value::join(&[Value::given("${A}$"), text("{cmd:x}")]), None);
    }

    proptest! {
        #[test]
        fn texts_stay_text_however_they_are_cut(texts in prop::collection::vec(TRICKY, 0..4)) {
            let joined = Value::join(&Vec::from_iter(texts.iter().cloned().map(Value::Text))).unwrap();
            prop_assert_eq!(Value::of_written(&joined), Value::Text(texts.concat()));
        }
    }
}
