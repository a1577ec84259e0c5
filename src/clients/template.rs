//! Splits a client's string at its variables, and writes it again in the syntax of an entry. This module does
//! not know what any variable means.

use crate::config::template as entry;

/// How a client writes a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum VariableSyntax {
    None,
    /// `${NAME}`
    Braced,
    /// `${NAME}` or `$NAME`
    BracedOrBare,
}

pub enum Piece {
    Text(String),
    /// The text between an entry's `${` and `}`.
    Reference(String),
}

pub struct Template(Vec<Piece>);

impl Template {
    /// `meaning` is called with each candidate for a variable, and returns `None` if the client takes it for
    /// plain text.
    pub fn read(
        text: &str,
        syntax: VariableSyntax,
        mut meaning: impl FnMut(&str) -> Result<Option<Piece>, String>,
    ) -> Result<Self, String> {
        let mut template = Self(Vec::new());
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$').filter(|_| syntax != VariableSyntax::None) {
            template.push(Piece::Text(before.into()));
            let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let found = braced.or_else(|| bare(after).filter(|_| syntax == VariableSyntax::BracedOrBare));
            let piece = found.map(|(inner, _)| meaning(inner)).transpose()?.flatten();
            rest = found.filter(|_| piece.is_some()).map_or(after, |(_, rest)| rest);
            template.push(piece.unwrap_or(Piece::Text("$".into())));
        }
        template.push(Piece::Text(rest.into()));
        Ok(template)
    }

    /// The text, if the template has no reference.
    pub fn literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The template in the syntax of an entry.
    pub fn to_entry_text(&self) -> Result<String, String> {
        self.0.iter().try_fold(String::new(), |written, piece| match piece {
            Piece::Text(text) => Ok(written + &entry::escape(text)),
            Piece::Reference(_) if written.ends_with('$') => {
                Err("it has a `$` just before a variable, which an entry cannot express".into())
            }
            Piece::Reference(reference) if reference.contains('}') => {
                Err("it needs a file with `}` in its path, which an entry cannot express".into())
            }
            Piece::Reference(reference) => Ok(format!("{written}${{{reference}}}")),
        })
    }

    /// The text with the values that its variables have now. An entry's command needs this, since it cannot
    /// hold references.
    pub fn resolve_now(&self, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
        let value = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Reference(reference) => match entry::Piece::of_reference(reference) {
                // A relative command is looked for in the project.
                entry::Piece::Project => Ok(".".into()),
                entry::Piece::Variable(name, default) => {
                    let value = variable(name).filter(|value| !value.is_empty());
                    let unset = || format!("its command needs {name}, which is not set");
                    value.or(default.map(str::to_owned)).ok_or_else(unset)
                }
                _ => Err("its command is read from a file or asked for".into()),
            },
        };
        self.0.iter().map(value).collect()
    }

    fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Text(text)) if text.is_empty() => {}
            (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
            (_, piece) => self.0.push(piece),
        }
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Splits the text after a `$` into the name of a variable and the rest. A name with lower-case letters is
/// refused: it is more likely a part of a password.
pub fn bare(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    (is_name(name) && !name.contains(char::is_lowercase)).then_some((name, rest))
}
