//! The permission rules that the user has added to a conversation by "allow for this conversation". They are stored, since
//! a conversation outlives its process, and never reach the user's own settings.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::ToolCall;
use crate::builtin::claude::session::SessionId;
use crate::builtin::javascript::{self, items};
use crate::fault::Result;
use crate::mcp::json;
use crate::state_dir;

const VERSION: u32 = 1;
const MAX_CONVERSATIONS: usize = 1000;

/// The rules that would allow `call` and others like it, from the CLI's `suggestions` for a run in `cwd`.
///
/// For an edit, the CLI suggests the mode `acceptEdits`. That would also allow commands such as `rm`, and may be more
/// than `--permission-mode`, so the rule is for the files of one directory instead.
pub fn suggested(call: &ToolCall, suggestions: &Value, cwd: &Path) -> Vec<String> {
    let of_type =
        |kind: &'static str| items(suggestions).iter().filter(move |suggestion| suggestion["type"] == kind);
    let rule = |rule: &Value| {
        let escaped = rule["ruleContent"]
            .as_str()
            .map(|it| it.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)"));
        Some(rule["toolName"].as_str()?.to_owned() + &escaped.map(|it| format!("({it})")).unwrap_or_default())
    };
    let allowing = of_type("addRules").filter(|suggestion| suggestion["behavior"] == "allow");
    let rules: Vec<_> =
        allowing.flat_map(|suggestion| items(&suggestion["rules"])).filter_map(rule).collect();
    if !rules.is_empty() || call.changed_file().is_none() {
        return rules;
    }
    let outside = of_type("addDirectories").find_map(|suggestion| suggestion["directories"][0].as_str());
    let folder = outside.or(of_type("setMode").next().and(cwd.to_str()));
    let plain = folder.filter(|folder| !folder.contains(['*', '?', '[', ']', '(', ')', '{', '}', '\\']));
    Vec::from_iter(plain.map(|folder| format!("Edit(/{}/**)", folder.trim_end_matches('/'))))
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    allow: Vec<String>,
}

#[derive(Default)]
pub struct Rules {
    /// `None` for a conversation that is not persisted.
    path: Option<PathBuf>,
    allow: Vec<String>,
}

impl Rules {
    /// A file that cannot be read allows nothing, so the user is asked again.
    pub fn of(folder: &Path, session: SessionId) -> Self {
        let path = folder.join(format!("rules/{session}.json"));
        let stored = std::fs::read(&path)
            .ok()
            .and_then(|bytes| Stored::deserialize(javascript::parse(&bytes).ok()?).ok());
        let allow =
            stored.filter(|stored| stored.version == VERSION).map(|stored| stored.allow).unwrap_or_default();
        Self { path: Some(path), allow }
    }

    /// Adds rules. They hold for the process even if they cannot be stored.
    pub fn add(&mut self, rules: Vec<String>) -> Result<()> {
        self.allow.extend(rules);
        self.allow.sort();
        self.allow.dedup();
        let Some(path) = &self.path else { return Ok(()) };
        let stored = Stored { version: VERSION, allow: self.allow.clone() };
        state_dir::write_among_newest(path, &(json::text(&stored) + "\n"), MAX_CONVERSATIONS)
    }

    /// The request that gives a process the rules, if there are any. A rule may quote a command with a secret in it, and
    /// so is no argument.
    pub fn request(&self) -> Option<Value> {
        (!self.allow.is_empty()).then(|| json!({"settings": {"permissions": {"allow": self.allow}}}))
    }
}
