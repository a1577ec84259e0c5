//! What a front end asks for: a prompt, the conversation that it continues, and the options of its run.

use std::time::Duration;

use serde_json::Value;

use crate::builtin::claude::driver::launch::{History, Options};
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Flags;
use crate::fault::{Code, Result};

pub const MAX_PROMPT: usize = 10 << 20;

pub struct Job {
    pub session: SessionId,
    pub history: History,
    /// Text, or a list of the API's content blocks.
    pub prompt: Value,
    pub options: Options,
    /// How long the process waits for another prompt after this run.
    pub keep_warm: Duration,
}

impl Job {
    /// Refuses a job that is empty, too large, or beyond what the user allows.
    pub(super) fn check(&self, flags: &Flags) -> Result<()> {
        let Self { prompt, options, .. } = self;
        let ceiling = flags.permission_mode;
        let max_depth = flags.max_depth;
        let is_block = |block: &Value| block["type"].is_string();
        let len = match prompt {
            Value::String(text) if !text.trim().is_empty() => text.len(),
            Value::Array(blocks) if !blocks.is_empty() && blocks.iter().all(is_block) => {
                prompt.to_string().len()
            }
            Value::String(_) => {
                return Err(Code::InvalidArgument.fault("the prompt is empty", "Say what Claude is to do."));
            }
            _ => {
                let hint = r#"Give text, or a list of blocks such as {"type":"text","text":"…"}."#;
                return Err(Code::InvalidArgument.fault("the `prompt` is missing or malformed", hint));
            }
        };
        if len > MAX_PROMPT {
            let message = format!("the prompt is larger than {} MiB", MAX_PROMPT >> 20);
            return Err(Code::PromptTooLarge.fault(message, "Put the material in a file, and name that."));
        }
        if !options.mode.is_within(ceiling) {
            return Err(Code::Denied.fault(
                format!(
                    "the permission mode `{}` allows more than `{ceiling}`, which the user has set",
                    options.mode
                ),
                "Leave it out. Only the user can raise the limit, with `--permission-mode`.",
            ));
        }
        if options.depth >= max_depth.get() {
            let message =
                "this call comes from an agent that is too deep in a chain of agents to start another";
            return Err(Code::TooDeep.fault(message, "Do the work without delegating it."));
        }
        Ok(())
    }
}

/// The conversation that a run is to use, and its history. The caller may name a conversation to resume, and
/// may want it forked.
pub fn choose_conversation(resume: Option<SessionId>, fork: bool) -> Result<(SessionId, History)> {
    match (resume, fork) {
        (None, false) => Ok((SessionId::random(), History::New)),
        (Some(session), false) => Ok((session, History::Required)),
        (Some(original), true) => Ok((SessionId::random(), History::CopyOf(original))),
        (None, true) => Err(Code::InvalidArgument
            .fault("there is no conversation to fork", "Give its `sessionId` as `resume`.")),
    }
}
