//! The text of `doctor` and `tunnel doctor`.

use serde_json::Value;

use super::servers::{self, DONE, FAILED, NOTED};
use super::sheet::Sheet;
use super::table::{Column, Table};
use super::tone::Tone;
use super::values::{counted, items, plain, string};

pub fn draw(sheet: &mut Sheet, receipt: &Value) {
    let (passed, failed): (Vec<_>, Vec<_>) =
        items(&receipt["checks"]).iter().partition(|it| it["ok"] == true);
    let (advised, passed): (Vec<_>, Vec<_>) = passed.into_iter().partition(|it| it["advice"].is_string());
    let label = |sign, check: &Value| format!("{sign}{}: ", string(&check["name"]));
    for check in &failed {
        sheet.gap().fault(&label(FAILED, check), &check["error"]);
    }
    for check in failed.iter().filter(|check| check["advice"].is_string()).chain(&advised) {
        sheet.gap().labelled(Tone::Warning, &label(NOTED, check), string(&check["advice"]));
    }
    let rows = passed.iter().filter(|check| unused_tool(check).is_none()).map(|check| {
        let (name, detail) = (string(&check["name"]), string(&check["detail"]));
        // The name of a client's file would push the details of all other checks aside.
        let (name, detail) = match name.strip_prefix("setup:") {
            Some(file) => ("setup", format!("{file}; {detail}")),
            None => (name, detail.to_owned()),
        };
        [(Tone::Good, format!("{DONE}{name}")), (Tone::Plain, detail)]
    });
    sheet.gap().table(0, &Table::new([Column::text(""); 2], rows));
    servers::name_unused(sheet, passed.iter().filter_map(|check| unused_tool(check)));
    if !items(&receipt["exposes"]).is_empty() {
        sheet.gap().labelled(Tone::Heading, "A chat could use: ", &plain(&receipt["exposes"]));
    }
    match failed.len() {
        0 => sheet.gap().line(Tone::Good, 0, "Ready."),
        count => {
            sheet.gap().line(Tone::Bad, 0, &format!("Not ready: {}.", counted(count, "problem", "problems")))
        }
    };
}

/// The detail of a tool's check begins with its state.
fn unused_tool(check: &Value) -> Option<&str> {
    let state = string(&check["detail"]).split(';').next()?;
    string(&check["name"]).strip_prefix("tool:").filter(|id| servers::is_unused(id, state))
}
