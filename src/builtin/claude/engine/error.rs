//! Translates faults into the error codes and messages of the engine protocol.

use serde_json::{Value, json};

use crate::fault::{Code, Fault};

pub struct Error {
    code: &'static str,
    fault: Fault,
}

impl Error {
    pub fn new(code: &'static str, message: impl Into<String>, recovery: &str) -> Self {
        Self { code, fault: Code::InvalidArgument.fault(message, recovery) }
    }

    pub fn bad_params(why: impl std::fmt::Display) -> Self {
        let message = format!("the params do not fit: {:.300}", why.to_string());
        Self::new("engine_protocol_bad_frame", message, "Send them as version 1 of the protocol has them.")
    }

    /// The error as `code: detail`, the form that a host expects in a message and in an outcome.
    pub fn message(&self) -> String {
        let stderr = self.fault.stderr.iter().filter(|stderr| !stderr.is_empty());
        let stderr: String = stderr.map(|stderr| format!("; its last output: {stderr}")).collect();
        format!("{}: {}{stderr}", self.code, self.fault.message)
    }

    /// The message followed by the recovery, for an outcome, which has no member for the recovery.
    pub fn with_recovery(&self) -> String {
        format!("{}. {}", self.message(), self.fault.hint)
    }

    /// The `failureKind`, which tells the host whether another attempt can help.
    pub fn failure_kind(&self) -> &'static str {
        match self.fault.code {
            Code::PromptTooLarge | Code::UnknownConversation => "stale_context",
            Code::SchemaMismatch => "schema_deterministic",
            _ => "unknown",
        }
    }

    /// The `error` of a response. Its code must begin with `engine_`, so any other code of the host's appears
    /// only in the message.
    pub fn frame(&self) -> Value {
        let code = if self.code.starts_with("engine_") { self.code } else { "engine_run_failed" };
        json!({"code": code, "message": self.message(), "recovery": self.fault.hint})
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault.code {
            Code::NotInstalled => "engine_not_found",
            Code::NotLoggedIn => "engine_credential_missing",
            Code::UnknownModel => "engine_model_mismatch",
            Code::UnknownConversation => "engine_session_not_resumable",
            Code::Timeout => "engine_timeout",
            Code::Crashed => "engine_crashed",
            Code::PromptTooLarge => "prompt_too_large",
            Code::SchemaMismatch => "schema_emulation_failed",
            Code::TooDeep => "nested_spawn_rejected",
            _ => "engine_run_failed",
        };
        Self { code, fault }
    }
}
