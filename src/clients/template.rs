//! A string of a client's, cut at its variables, and written again as an entry has it. It does not know what
//! any variable means.

use crate::config::template as entry;

/// How a client writes a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    None,
    /// `${NAME}`
    Braced,
    /// That, or `$NAME`
    BracedOrBare,
}

pub enum Piece {
    Text(String),
    /// What stands between an entry's `${` and `}`.
    Reference(String),
}

pub struct Template(Vec<Piece>);

impl Template {
    /// `meaning` is given what may be a variable, and returns `None` for what is text to the client.
    pub fn read(
        text: &str,
        spelling: Spelling,
        mut meaning: impl FnMut(&str) -> Result<Option<Piece>, String>,
    ) -> Result<Self, String> {
        let (mut template, mut rest) = (Self(Vec::new()), text);
        while let Some((before, after)) = rest.split_once('$').filter(|_| spelling != Spelling::None) {
            template.push(Piece::Text(before.into()));
            let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let found = braced.or_else(|| bare(after).filter(|_| spelling == Spelling::BracedOrBare));
            let piece = found.map(|(inner, _)| meaning(inner)).transpose()?.flatten();
            rest = found.filter(|_| piece.is_some()).map_or(after, |(_, rest)| rest);
            template.push(piece.unwrap_or(Piece::Text("$".into())));
        }
        template.push(Piece::Text(rest.into()));
        Ok(template)
    }

    /// `None` if it refers to anything.
    pub fn literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// As an entry has it.
    pub fn written(&self) -> Result<String, String> {
        self.0.iter().try_fold(String::new(), |written, piece| match piece {
            Piece::Text(text) => Ok(written + &escape(text)),
            Piece::Reference(_) if written.ends_with('$') => {
                Err("it has a `$` just before a variable, which an entry cannot express".into())
            }
            Piece::Reference(reference) if reference.contains('}') => {
                Err("it needs a file with `}` in its path, which an entry cannot express".into())
            }
            Piece::Reference(reference) => Ok(format!("{written}${{{reference}}}")),
        })
    }

    /// A command, which an entry cannot defer, with the values that the variables have now.
    pub fn settled(&self) -> Result<String, String> {
        let value = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Reference(reference) => match entry::Piece::of_reference(reference) {
                // That is where a command is looked for.
                entry::Piece::Project => Ok(".".into()),
                entry::Piece::Variable(name, default) => {
                    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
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

/// As an entry writes a text in which nothing is a reference.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The `NAME` of `$NAME`, and what follows. In other letters it is more likely a part of a password.
pub fn bare(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    (is_name(name) && !name.contains(char::is_lowercase)).then_some((name, rest))
}
