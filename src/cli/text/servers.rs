//! What the reports on servers have in common: failures first, and unused built-in tools last.

use serde_json::Value;

use super::sheet::Sheet;
use super::table::Cell;
use super::tone::Tone;
use super::values::{items, string};
use crate::config::builtin;

pub const FAILED: &str = "✗ ";
pub const NOTED: &str = "! ";
pub const DONE: &str = "✓ ";

/// Whether `id` is a built-in tool that does not run and has not failed.
pub fn is_unused(id: &str, state: &str) -> bool {
    matches!(state, "DISABLED" | "STOPPED") && builtin::ids().any(|builtin| builtin.as_str() == id)
}

pub fn name_unused<'a>(sheet: &mut Sheet, ids: impl Iterator<Item = &'a str>) {
    let ids = Vec::from_iter(ids).join(", ");
    if !ids.is_empty() {
        sheet.gap().paragraph(Tone::Faint, 0, &format!("Built in, and not running: {ids}."));
    }
}

pub fn say_that_there_is_none(sheet: &mut Sheet) {
    let text = "No tool of yours is registered; `chatloop-tools add` registers one. `chatloop-tools setup` takes on the \
                servers of your clients, and `chatloop-tools ps` then shows those that a client has open.";
    sheet.paragraph(Tone::Plain, 0, text);
}

/// The `error` of each row that has one.
pub fn failures(sheet: &mut Sheet, rows: &[Value]) {
    for row in rows.iter().filter(|row| row["error"].is_object()) {
        let name = ["toolId", "name", "file"].iter().find_map(|key| row[key].as_str());
        let name = name.filter(|name| !string(&row["error"]["message"]).starts_with(name));
        let label = name.map_or(FAILED.into(), |name| format!("{FAILED}{name}: "));
        sheet.gap().fault(&label, &row["error"]).gap();
    }
}

pub fn notes(sheet: &mut Sheet, rows: &[Value]) {
    for note in rows.iter().flat_map(|row| items(&row["notes"])) {
        sheet.gap().labelled(Tone::Warning, NOTED, string(note));
    }
}

/// The cell for the state of a server, which is `row[key]`.
pub fn state(row: &Value, key: &str) -> Cell {
    match string(&row[key]) {
        "STOPPED" if row["startsOnCall"] == true => (Tone::Plain, "ON DEMAND".into()),
        state => (Tone::of_state(state), state.into()),
    }
}
