//! Why an action failed. The codes are those of the npm package, or else the extension's own.

use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock};

#[derive(Debug)]
pub struct Failure {
    code: String,
    explanation: String,
}

impl Failure {
    /// A failure before the extension's command was run.
    pub fn not_run(code: impl Display, what: impl Display) -> Self {
        Self { code: code.to_string(), explanation: format!("{what}. Nothing was done.") }
    }

    /// A failure after the extension's command was started, so the action may have taken effect.
    pub fn after_run(code: impl Display, what: impl Display) -> Self {
        Self {
            code: code.to_string(),
            explanation: format!("{what}. It may have acted: check before repeating it."),
        }
    }

    /// The first block is the bare code, which callers of the npm package compare.
    pub fn into_result(self) -> CallToolResult {
        CallToolResult::error([self.code, self.explanation].map(ContentBlock::text).into())
    }
}
