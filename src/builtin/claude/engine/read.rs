//! The method `read`: a conversation's turns, from the CLI's transcript or else from the host's journal.
//!
//! A turn is all that answers one prompt. No path is taken from a handle's `sessionRef`, and the handle's
//! `journalPath` is used only if it lies in this engine's part of the host's data.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::identity::ENGINE_ID;
use crate::builtin::claude::driver::message::{Block, TextKind, Tokens};
use crate::builtin::claude::driver::transcript::{self, Row};
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::builtin::javascript::{self, text, without_nulls};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    text: String,
    thinking: String,
    tool_calls: Vec<Value>,
    closed: bool,
}

#[derive(Default)]
struct Conversation {
    turns: Vec<Turn>,
    tokens: Option<Tokens>,
    cost: f64,
}

impl Conversation {
    fn turn(&mut self) -> &mut Turn {
        if self.turns.last().is_none_or(|turn| turn.closed) {
            self.turns.push(Turn::default());
        }
        self.turns.last_mut().expect("there is one now")
    }

    fn close_turn(&mut self) {
        if let Some(turn) = self.turns.last_mut() {
            turn.closed = true;
        }
    }

    fn count(&mut self, tokens: Tokens) {
        self.tokens = Some(self.tokens.unwrap_or_default().plus(tokens));
    }

    /// Returns the index of the call in its turn.
    fn start_tool(&mut self, name: &str, args: &Value) -> usize {
        let calls = &mut self.turn().tool_calls;
        calls.push(without_nulls(json!({"toolName": name, "args": args})));
        calls.len() - 1
    }

    fn end_tool(&mut self, index: usize, result: Value, is_error: bool) {
        if let Some(call) = self.turns.last_mut().and_then(|turn| turn.tool_calls.get_mut(index)) {
            call["result"] = result;
            call["isError"] = is_error.into();
            *call = without_nulls(call.take());
        }
    }
}

pub fn conversation(setup: &Setup, handle: &Value, data_dir: Option<&Path>) -> Value {
    let session = SessionId::deserialize(&handle["sessionRef"]["sessionId"]).ok();
    let native = || Some((from_transcript(&transcript::find(setup, session?)?)?, "native"));
    let journal = || Some((from_journal(&journal_path(handle, data_dir?)?)?, "journal"));
    let has_turns = |(conversation, _): &(Conversation, _)| !conversation.turns.is_empty();
    let found = native().filter(has_turns).or_else(|| journal().filter(has_turns));
    let (mut conversation, source) = found.unwrap_or((Conversation::default(), "outcome-only"));
    conversation.close_turn();
    let usage = conversation.tokens.map(|tokens| {
        let mut usage = json!(tokens);
        usage["total"] = tokens.total().into();
        usage["cost"] = conversation.cost.into();
        usage
    });
    without_nulls(json!({
        "engineId": ENGINE_ID, "sessionId": session, "turns": conversation.turns,
        "usage": usage, "source": source,
    }))
}

fn from_transcript(path: &Path) -> Option<Conversation> {
    let mut conversation = Conversation::default();
    let mut tools = HashMap::new();
    let mut usage = HashMap::new();
    for row in transcript::rows(path).ok()? {
        let (message, is_assistant) = match row {
            Row::Cost(cost) => {
                conversation.cost = cost;
                continue;
            }
            Row::User(message) => (message, false),
            Row::Assistant(message) => (message, true),
        };
        // Each block of a message has its own row, and the last row has the final token counts.
        let is_new =
            is_assistant && usage.insert(message.id, Tokens::default().updated(&message.usage)).is_none();
        let mut is_paragraph = is_new;
        for block in message.blocks {
            match block {
                Block::Text(_, _) if !is_assistant => conversation.close_turn(),
                Block::Text(kind, words) => {
                    let turn = conversation.turn();
                    let all = if kind == TextKind::Text { &mut turn.text } else { &mut turn.thinking };
                    if is_paragraph && !all.is_empty() {
                        all.push_str("\n\n");
                    }
                    is_paragraph = false;
                    all.push_str(&words);
                }
                Block::ToolUse(call) => {
                    tools.insert(call.id, conversation.start_tool(&call.name, &call.input));
                }
                Block::ToolResult { id, result } => {
                    if let Some(index) = tools.remove(&id) {
                        conversation.end_tool(index, json!({"content": result.content}), result.is_error);
                    }
                }
            }
        }
    }
    for tokens in usage.into_values() {
        conversation.count(tokens);
    }
    Some(conversation)
}

fn journal_path(handle: &Value, data_dir: &Path) -> Option<PathBuf> {
    let ours = data_dir.join("engines").join(ENGINE_ID).canonicalize().ok()?;
    let task = handle["sessionRef"]["taskId"].as_str();
    let usual = task.map(|task| ours.join(format!("shared/journal-{}.jsonl", segment(task))));
    let candidates = handle["journalPath"].as_str().map(PathBuf::from).into_iter().chain(usual);
    candidates
        .filter_map(|path| path.canonicalize().ok())
        .find(|path| path.starts_with(&ours) && path.is_file())
}

/// Turns a name into a path segment, in the same way as the host.
fn segment(name: &str) -> String {
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty())
        .collect();
    let segment: String = words.join("-").trim_matches('-').chars().take(80).collect();
    if segment.is_empty() { "default".into() } else { segment }
}

fn from_journal(path: &Path) -> Option<Conversation> {
    let lines = BufReader::new(File::open(path).ok()?).split(b'\n').map_while(Result::ok);
    let mut rows: Vec<_> =
        lines.filter_map(|line| javascript::parse(&line).ok()).filter(|row| row["v"] == 1).collect();
    rows.sort_by_key(|row| row["seq"].as_u64());
    let mut conversation = Conversation::default();
    let mut open = Vec::new();
    for event in rows.iter().map(|row| &row["event"]) {
        let name = text(&event["toolName"]);
        match event["type"].as_str().unwrap_or_default() {
            "text_delta" => conversation.turn().text += &text(&event["delta"]),
            "thinking_delta" => conversation.turn().thinking += &text(&event["delta"]),
            "tool_start" => open.push((conversation.start_tool(&name, &event["args"]), name, &event["args"])),
            "tool_end" => {
                // The journal has no ids for calls, so of two open calls with one name, the one with these
                // arguments ends.
                let named = open.iter().enumerate().filter(|(_, (_, other, _))| *other == name);
                if let Some((index, _)) = named.min_by_key(|(_, (_, _, args))| **args != event["args"]) {
                    conversation.end_tool(
                        open.remove(index).0,
                        event["result"].clone(),
                        event["isError"] == true,
                    );
                }
            }
            "message_end" => {
                if let Ok(tokens) = Tokens::deserialize(&event["usage"]) {
                    conversation.count(tokens);
                }
                conversation.cost += event["usage"]["cost"].as_f64().unwrap_or(0.0);
            }
            "turn_end" => {
                conversation.close_turn();
                open.clear();
            }
            _ => {}
        }
    }
    Some(conversation)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_segment_is_one_short_plain_name(name in any::<String>()) {
            let segment = super::segment(&name);
            prop_assert!((1..=80).contains(&segment.len()) && !segment.starts_with('-'));
            prop_assert!(segment.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
        }
    }
}
