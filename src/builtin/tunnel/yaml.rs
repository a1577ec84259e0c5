//! Reads settings from a YAML file. Each is removed as it is read, so the unknown ones remain at the end. No
//! error quotes a value, which could be a secret.

use std::path::Path;

use serde_json::{Map, Value};

use super::entry::Variables;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::home;

pub const MAX_LEN: usize = 1 << 20;

/// A setting's value as written: `env:NAME`, `file:PATH` or the value itself.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    Variable(&'a str),
    File(&'a str),
    Literal(&'a str),
}

impl<'a> Reference<'a> {
    pub fn of(written: &'a str) -> Self {
        match written.split_once(':') {
            Some(("env", name)) => Self::Variable(name.trim()),
            Some(("file", path)) => Self::File(path.trim()),
            _ => Self::Literal(written),
        }
    }

    /// Returns the value, or `None` if the variable or the file is missing or empty.
    pub fn resolve(self, variables: &Variables) -> Result<Option<String>> {
        let text = match self {
            Self::Variable(name) => variables.get(name).cloned(),
            Self::File(path) => read_text(&home::locate(path, variables), MAX_LEN)?,
            Self::Literal(text) => Some(text.into()),
        };
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    /// Names the value's source for a message, without showing the value.
    pub fn source(self, variables: &Variables) -> String {
        match self {
            Self::Variable(name) => format!("the variable {name}"),
            Self::File(path) => home::locate(path, variables).display().to_string(),
            Self::Literal(_) => "the profile".into(),
        }
    }
}

pub struct Section<'a> {
    file: &'a Path,
    variables: &'a Variables,
    /// The path to this section, such as `control_plane.`. Empty at the top level.
    prefix: String,
    remaining: Map<String, Value>,
    known_keys: Vec<String>,
}

impl<'a> Section<'a> {
    pub fn parse(file: &'a Path, text: &str, variables: &'a Variables) -> Result<Self> {
        let invalid = |problem: String| {
            let hint = "Correct it, or replace it with `chatloop-tools tunnel init --force --tunnel-id ID`.";
            Code::InvalidConfig.fault(format!("{}{problem}", file.display()), hint)
        };
        // The parser's own error quotes the lines around it, which may hold the key.
        let document = serde_saphyr::from_str(text).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let likely = "look up to there for a tab or a no-break space";
            invalid(format!(", line {line}: this is not YAML, or it repeats a key; {likely}"))
        })?;
        let Value::Object(remaining) = document else { return Err(invalid(" holds no settings".into())) };
        Ok(Self { file, variables, prefix: String::new(), remaining, known_keys: Vec::new() })
    }

    pub fn invalid(&self, key: &str, problem: &str, hint: &str) -> Fault {
        Code::InvalidConfig.fault(format!("{}: `{}{key}` {problem}", self.file.display(), self.prefix), hint)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.known_keys.push(key.into());
        self.remaining.remove(key).filter(|value| !value.is_null())
    }

    pub fn keys(&self) -> Vec<String> {
        self.remaining.keys().cloned().collect()
    }

    /// Takes a nested section. A missing section reads as an empty one.
    pub fn section(&mut self, key: &str) -> Result<Self> {
        let remaining = match self.take(key) {
            None => Map::new(),
            Some(Value::Object(members)) => members,
            Some(_) => return Err(self.invalid(key, "holds no settings", "Indent its keys below it.")),
        };
        Ok(Self { prefix: format!("{}{key}.", self.prefix), remaining, known_keys: Vec::new(), ..*self })
    }

    /// Takes a setting as text, without resolving `env:` or `file:`.
    pub fn raw(&mut self, key: &str) -> Result<Option<String>> {
        let text = match self.take(key) {
            None => return Ok(None),
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(Value::Number(number)) => number.to_string(),
            Some(_) => return Err(self.invalid(key, "is no text", "Write one value, in quotes.")),
        };
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    /// Takes a setting, resolves `env:` or `file:`, and parses the result with `read`. `expected` describes a
    /// valid value, for the error's hint.
    pub fn read<T>(
        &mut self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(written) = self.raw(key)? else { return Ok(None) };
        let text = self.resolve(key, Reference::of(&written))?;
        let unusable = || self.invalid(key, "cannot be used", &format!("It must be {expected}."));
        read(&text).map(Some).ok_or_else(unusable)
    }

    /// Takes a setting that names a file, and returns the file's text.
    pub fn file(&mut self, key: &str) -> Result<Option<String>> {
        let Some(written) = self.raw(key)? else { return Ok(None) };
        let path = match Reference::of(&written) {
            Reference::File(path) => path.into(),
            other => self.resolve(key, other)?,
        };
        self.resolve(key, Reference::File(&path)).map(Some)
    }

    fn resolve(&self, key: &str, reference: Reference) -> Result<String> {
        reference.resolve(self.variables)?.ok_or_else(|| {
            let problem =
                format!("refers to {}, which is missing or empty", reference.source(self.variables));
            self.invalid(key, &problem, "Provide it, or write the value itself.")
        })
    }

    /// Returns the keys that were not read. Later releases of the format add keys, so an unknown key is an
    /// error only if it looks like a misspelling of a known one.
    pub fn finish(self) -> Result<Vec<String>> {
        let name = |key: &String| {
            let is_near = |known: &&String| strsim::damerau_levenshtein(&key.to_lowercase(), known) <= 2;
            match self.known_keys.iter().find(is_near) {
                Some(near) => Err(self.invalid(key, "is unknown", &format!("Did you mean `{near}`?"))),
                None => Ok(format!("{}{key}", self.prefix)),
            }
        };
        self.remaining.keys().map(name).collect()
    }
}
