//! Words a report for a model to read: the output as it is, and one line for the rest.

use serde_json::json;

use super::protocol::{Report, Status};
use crate::builtin::rmcp::with_status_line;

pub fn report(report: &Report) -> String {
    let excerpt = &report.excerpt;
    let status = json!(report.status).as_str().unwrap_or_default().to_owned();
    let facts = [
        Some(match (report.status, report.exit_code) {
            (Status::Exited, Some(code)) => format!("exit code {code}"),
            (_, Some(code)) => format!("{status}, exit code {code}"),
            (_, None) => status,
        }),
        report.matched.map(|matched| if matched { "matched" } else { "not matched" }.into()),
        excerpt.matches.map(|count| format!("matching lines: {count}")),
        excerpt.lost_chars.map(|lost| format!("{lost} characters are no longer stored")),
        excerpt.more.then(|| format!("more from offset {}", excerpt.next_offset)),
        Some(report.note.clone()).filter(|note| !note.is_empty()),
    ];
    with_status_line(&excerpt.output, facts)
}
