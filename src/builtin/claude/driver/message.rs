//! A message from or to the model, as both the CLI's lines and its transcripts hold it. Unknown members are
//! ignored.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::builtin::javascript::{items, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// These counts, with each replaced by the value in the API's `usage`, if that has one.
    pub fn updated(self, usage: &Value) -> Self {
        let count = |key: &str, old| usage[key].as_u64().unwrap_or(old);
        Self {
            input: count("input_tokens", self.input),
            output: count("output_tokens", self.output),
            cache_read: count("cache_read_input_tokens", self.cache_read),
            cache_write: count("cache_creation_input_tokens", self.cache_write),
        }
    }

    /// The counts in the CLI's summary of what one model has used.
    pub fn of_model(usage: &Value) -> Self {
        let keys = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        let [input, output, cache_read, cache_write] = keys.map(|key| usage[key].as_u64().unwrap_or(0));
        Self { input, output, cache_read, cache_write }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }

    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextKind {
    Text,
    Thinking,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolCall {
    #[serde(skip)]
    pub id: String,
    #[serde(rename = "tool")]
    pub name: String,
    pub input: Value,
}

impl ToolCall {
    /// Each kind of line has its own names for the three members.
    pub fn read(value: &Value, [id, name, input]: [&str; 3]) -> Self {
        Self { id: text(&value[id]), name: text(&value[name]), input: value[input].clone() }
    }

    /// The file that the call is about, if it is one of the CLI's own tools for files.
    pub fn file(&self) -> Option<&str> {
        self.changed_file().or(self.input["file_path"].as_str().filter(|_| self.name == "Read"))
    }

    pub fn changed_file(&self) -> Option<&str> {
        match self.name.as_str() {
            "Write" | "Edit" | "MultiEdit" => self.input["file_path"].as_str(),
            "NotebookEdit" => self.input["notebook_path"].as_str(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// The result's content blocks, as the CLI wrote them.
    pub content: Vec<Value>,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Text(TextKind, String),
    ToolUse(ToolCall),
    ToolResult { id: String, result: ToolResult },
}

/// A whole message, or some of its blocks.
#[derive(Debug)]
pub struct Message {
    pub id: String,
    pub usage: Value,
    pub blocks: Vec<Block>,
}

/// Content is a list of blocks, or a string that stands for one block of text.
fn content(value: &Value) -> Vec<Value> {
    if value.is_string() { vec![json!({"type": "text", "text": value})] } else { items(value).to_vec() }
}

impl Message {
    pub fn read(message: &Value) -> Self {
        let block = |block: &Value| match block["type"].as_str()? {
            "text" => Some(Block::Text(TextKind::Text, text(&block["text"]))),
            "thinking" => Some(Block::Text(TextKind::Thinking, text(&block["thinking"]))),
            "tool_use" => Some(Block::ToolUse(ToolCall::read(block, ["id", "name", "input"]))),
            "tool_result" => {
                let result =
                    ToolResult { content: content(&block["content"]), is_error: block["is_error"] == true };
                Some(Block::ToolResult { id: text(&block["tool_use_id"]), result })
            }
            _ => None,
        };
        let blocks = content(&message["content"]).iter().filter_map(block).collect();
        Self { id: text(&message["id"]), usage: message["usage"].clone(), blocks }
    }
}
