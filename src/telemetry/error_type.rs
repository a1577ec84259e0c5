//! The `error.type` of a call, which spans and metrics share.

/// `outcome` and `code` are as the audit log has them. `None` for a call that has succeeded.
pub fn error_type(outcome: &str, code: Option<i32>) -> Option<String> {
    match (outcome, code) {
        ("OK", _) => None,
        (_, Some(code)) => Some(code.to_string()),
        ("ERROR", None) => Some("tool_error".into()),
        (ours, None) => Some(ours.to_lowercase()),
    }
}
