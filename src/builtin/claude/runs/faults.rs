//! Maps each of the CLI's ways to fail to one fault that names its cause and its fix.

use std::time::Duration;

use humantime::format_duration;

use super::event::Delivery;
use crate::builtin::claude::driver::wire::{ApiError, Report};
use crate::builtin::claude::session::{self, SessionId};
use crate::fault::{Code, Fault};

pub fn not_logged_in() -> Fault {
    let hint = "Run `claude auth login`, or set ANTHROPIC_API_KEY for whatever starts this.";
    Code::NotLoggedIn.fault("the Claude CLI is not logged in", hint)
}

pub fn stalled(silence: Duration) -> Fault {
    Code::Timeout.fault(
        format!("Claude was silent for {}, so the run was interrupted", format_duration(silence)),
        "The conversation can be continued. `--idle-timeout` sets how long the model may be silent.",
    )
}

/// The fault for a cancelled run, for a front end whose protocol can only report that as an error.
pub fn cancelled(message: impl Into<String>, delivery: Delivery, session: SessionId) -> Fault {
    match delivery {
        Delivery::Sent => {
            Code::UnknownResult.fault(message, format!("It may have acted. Its conversation is {session}."))
        }
        Delivery::NotSent => {
            Code::ToolUnavailable.fault(message, "Its prompt was not sent, so it is safe to repeat.")
        }
    }
}

pub fn refused_options(why: &str) -> Fault {
    let message = format!("the Claude CLI has refused the system prompt, skills or schema: {why:.300}");
    Code::InvalidArgument.fault(message, "Correct or simplify them, or update it with `claude update`.")
}

pub fn is_about_credentials(error: &ApiError) -> bool {
    error.status == Some(401) || error.kind == "authentication_failed"
}

pub fn of_request(error: &ApiError) -> Fault {
    let later = "Try again later. `--retry-for` sets how long a request is retried.";
    let (code, what, hint) = match (error.status, error.kind.as_str()) {
        _ if is_about_credentials(error) => (
            Code::NotLoggedIn,
            "the API has rejected the key or login",
            "Correct ANTHROPIC_API_KEY for whatever starts this, or run `claude auth login`.",
        ),
        (Some(429), _) | (_, "rate_limit") => (Code::RateLimited, "the API's rate limit is reached", later),
        (Some(529), _) | (_, "overloaded") => (Code::ApiError, "the API is overloaded", later),
        (_, "model_not_found") => {
            (Code::UnknownModel, "the API does not offer this model", "Name another model, or `default`.")
        }
        (_, "billing_error") => (Code::ApiError, "the account cannot be billed", "Check its credit."),
        (Some(500..), _) => (Code::ApiError, "the API has failed", later),
        (Some(_), _) => (Code::ApiError, "the API has refused the request", "Change what it objects to."),
        (None, _) => (
            Code::ApiError,
            "the API cannot be reached, or its stream broke off",
            "Check the network, the proxy and ANTHROPIC_BASE_URL, then try again.",
        ),
    };
    code.fault(error.status.map_or(what.into(), |status| format!("{what} (HTTP {status})")), hint)
}

/// The fault for a failed turn. `error` is the last error that the API gave in that turn.
pub fn of_turn(report: &Report, error: Option<&ApiError>) -> Fault {
    let fault = match (report.reason.as_str(), error) {
        ("no_credential", _) => return not_logged_in(),
        ("resume_target_not_found", _) => session::unknown("the conversation is unknown"),
        ("max_turns" | "error_max_turns", _) => Code::TurnLimit
            .fault("the run has reached its turn limit", "Continue the conversation, or raise the limit."),
        ("budget_exhausted" | "error_max_budget_usd", _) => Code::CostLimit
            .fault("the run has reached its cost limit", "Continue the conversation, or raise the limit."),
        ("prompt_too_long" | "blocking_limit", _) => Code::PromptTooLarge.fault(
            "the prompt and the conversation are too long for the model",
            "Shorten the prompt, or start a new conversation.",
        ),
        (reason, _) if reason.contains("structured_output") => Code::SchemaMismatch.fault(
            "Claude has found no answer that fits the schema",
            "Simplify it, or explain it in the prompt.",
        ),
        (_, Some(error)) => of_request(error),
        (reason, None) => Code::Crashed.fault(
            format!("the Claude CLI has given up the run ({reason})"),
            "It may have acted. Try again.",
        ),
    };
    match report.text.trim().trim_end_matches('.') {
        "" => fault,
        detail => Fault { message: format!("{}: {detail:.1000}", fault.message), ..fault },
    }
}
