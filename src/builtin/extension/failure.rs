//! Why an action failed. The codes are the npm package's, or else the extension's own.

use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock};

#[derive(Debug)]
pub struct Failure {
    code: String,
    explanation: String,
}

impl Failure {
    /// Nothing has been run.
    pub fn not_run(code: impl Display, what: impl Display) -> Self {
        Self { code: code.to_string(), explanation: format!("{what}. Nothing was done.") }
    }

    /// The extension's command has run.
    pub fn after_run(code: impl Display, what: impl Display) -> Self {
        Self {
            code: code.to_string(),
            explanation: format!("{what}. It may have acted: check before repeating it."),
        }
    }

    /// The bare code comes first, which is what callers of the npm package compare.
    pub fn into_result(self) -> CallToolResult {
        CallToolResult::error([self.code, self.explanation].map(ContentBlock::text).into())
    }
}
