//! Resolves the references in an entry's values: to variables, files, stored secrets, commands, and the client's
//! directory.

use std::path::{Path, PathBuf};

use super::caller::Caller;
use super::env_file;
use super::template::{self, Piece};
use super::text_file::read_text;
use super::variables::is_base;
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;

const MAX_FILE: usize = 64 << 10;

/// Where a value is kept that may take a process to fetch. This module starts none.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// `${secret:NAME}`
    Secret(String),
    /// `${cmd:COMMAND}`
    Command(String),
}

pub type LookUp<'a> = &'a dyn Fn(Source) -> Result<String>;

/// What the references of one entry are resolved with.
pub struct References<'a> {
    pub id: &'a ServerId,
    pub caller: &'a Caller,
    pub look_up: LookUp<'a>,
}

impl References<'_> {
    /// Expands `written`, the value of the entry's `key`. Adds to `secrets` all that it has put in, except for the
    /// client's directory and the variables that every server inherits.
    pub fn resolve(&self, key: &str, written: &str, secrets: &mut Vec<String>) -> Result<String> {
        self.expand(written, secrets).map_err(|fault| Fault {
            message: format!("`{key}` of {} cannot be resolved: {}", self.id, fault.message),
            ..fault.with_code(Code::StartFailed)
        })
    }

    /// As [`Self::resolve`], for a path.
    pub fn locate(&self, key: &str, written: &str) -> Result<PathBuf> {
        Ok(self.caller.locate(&self.resolve(key, written, &mut Vec::new())?))
    }

    pub fn read_env_file(&self, written: &str) -> Result<Vec<(String, String)>> {
        let path = self.caller.locate(&self.expand(written, &mut Vec::new())?);
        env_file::parse(&read_file(&path)?).map_err(|line| {
            let message = format!("{}, line {line}: this sets no variable", path.display());
            Code::StartFailed.fault(message, "Write `NAME=value` on each line.")
        })
    }

    fn expand(&self, written: &str, secrets: &mut Vec<String>) -> Result<String> {
        let Self { caller, look_up, .. } = self;
        let unclosed =
            || Code::InvalidConfig.fault("a `${` is not closed", "Close it, or write `$${` for the text.");
        let mut value = String::new();
        for piece in template::pieces(written).ok_or_else(unclosed)? {
            let (found, is_secret) = match piece {
                Piece::Text(text) => (text.to_owned(), false),
                Piece::Project => (caller.cwd.to_string_lossy().into(), false),
                Piece::File(path) => {
                    (read_file(&caller.locate(path))?.trim_end_matches(['\r', '\n']).into(), true)
                }
                Piece::Secret(name) => (look_up(Source::Secret(name.into()))?, true),
                Piece::Command(line) => (look_up(Source::Command(line.into()))?, true),
                Piece::Variable(name, default) => (variable(name, default, caller)?, !is_base(name)),
            };
            value += &found;
            if is_secret {
                secrets.push(found);
            }
        }
        Ok(value)
    }
}

fn read_file(path: &Path) -> Result<String> {
    let missing =
        || Code::StartFailed.fault(format!("{} does not exist", path.display()), "Create that file.");
    read_text(path, MAX_FILE)?.ok_or_else(missing)
}

fn variable(name: &str, default: Option<&str>, caller: &Caller) -> Result<String> {
    let value = caller.env.get(name).filter(|value| !value.is_empty() || default.is_none());
    value.cloned().or(default.map(str::to_owned)).ok_or_else(|| {
        Code::StartFailed.fault(
            format!("the variable {name} is not set"),
            "Set it for the command or client that starts the tool, \
             or store the value with `chatloop-tools secret set NAME` and write `${secret:NAME}`.",
        )
    })
}
