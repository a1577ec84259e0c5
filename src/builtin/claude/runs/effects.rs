//! Records which tools Claude and its subagents use in one run, and which files those tools change.

use std::collections::HashMap;

use serde::Serialize;

use crate::builtin::claude::driver::message::{Block, Message, ToolCall};
use crate::builtin::javascript::text;

const MAX_FILES: usize = 1000;

/// Both lists are in the order of first occurrence.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effects {
    pub tools_used: Vec<String>,
    /// The files that the editing tools have changed. Nothing tells which files a shell command has changed.
    pub files_changed: Vec<String>,
}

#[derive(Default)]
pub struct Recorder {
    /// The id and the tool's name of each call that the CLI has not rejected as malformed.
    calls: Vec<(String, String)>,
    /// The file of each edit that has no result yet, by the call's id.
    edits: HashMap<String, String>,
    files: Vec<String>,
}

impl Recorder {
    pub fn read(&mut self, message: &Message) {
        for block in &message.blocks {
            match block {
                Block::ToolUse(call) => {
                    self.calls.push((call.id.clone(), call.name.clone()));
                    self.edits.extend(call.changed_file().map(|file| (call.id.clone(), file.into())));
                }
                Block::ToolResult { id, result } => {
                    if result.is_error
                        && result
                            .content
                            .iter()
                            .any(|block| text(&block["text"]).starts_with("<tool_use_error>"))
                    {
                        self.calls.retain(|(call, _)| call != id);
                    }
                    let file =
                        self.edits.remove(id).filter(|_| !result.is_error && self.files.len() < MAX_FILES);
                    add_new(&mut self.files, file);
                }
                Block::Text(..) => {}
            }
        }
    }

    /// A call that was interrupted counts as a use, and one that got no permission does not.
    pub fn finish(self, not_permitted: &[&ToolCall]) -> Effects {
        let mut tools_used = Vec::new();
        for (id, name) in self.calls {
            add_new(&mut tools_used, not_permitted.iter().all(|call| call.id != id).then_some(name));
        }
        Effects { tools_used, files_changed: self.files }
    }
}

fn add_new(list: &mut Vec<String>, item: Option<String>) {
    list.extend(item.filter(|item| !list.contains(item)));
}
