//! The text of the commands that list things other than registered servers.

use serde_json::Value;

use super::servers::{DONE, FAILED};
use super::sheet::Sheet;
use super::table::{Column, Table};
use super::tone::Tone;
use super::values::{age, items, local_time, plain, string, words};
use crate::visible::excerpt;

/// The members that say nothing to a person, or that are printed with every receipt.
const ENVELOPE: [&str; 10] = [
    "contract",
    "requestId",
    "action",
    "scope",
    "target",
    "status",
    "results",
    "managerPid",
    "advice",
    "notes",
];

/// Draws a table, or says `if_empty`.
fn list<const N: usize>(
    sheet: &mut Sheet,
    (columns, rows): ([Column; N], &Value),
    cells: impl Fn(&Value) -> [String; N],
    if_empty: &str,
) {
    match items(rows) {
        [] => sheet.paragraph(Tone::Plain, 0, if_empty),
        rows => sheet.table(0, &Table::plain(columns, rows.iter().map(cells))),
    };
}

pub fn tools(sheet: &mut Sheet, receipt: &Value) {
    for problem in items(&receipt["problems"]) {
        sheet.fault(FAILED, problem).gap();
    }
    let columns = [Column::text("NAME"), Column::excerpt("DESCRIPTION")];
    let cells = |tool: &Value| [plain(&tool["name"]), excerpt(string(&tool["description"]).trim())];
    if !items(&receipt["tools"]).is_empty() || items(&receipt["costs"]).is_empty() {
        list(sheet, (columns, &receipt["tools"]), cells, "There is nothing to call.");
    }
    if !items(&receipt["costs"]).is_empty() {
        costs(sheet.gap(), receipt);
    }
}

fn costs(sheet: &mut Sheet, receipt: &Value) {
    let columns = [
        Column::text("TOOL"),
        Column::number("TOKENS"),
        Column::number("OFFERS").optional(0),
        Column::number("CALLS"),
        Column::text("NEVER CALLED"),
    ];
    let cells = |cost: &Value| {
        let id = plain(&cost["toolId"]) + if cost["behindRun"] == true { " (run)" } else { "" };
        let idle = if cost["calls"] == 0 { "all".into() } else { plain(&cost["neverCalled"]) };
        [id, plain(&cost["estimatedTokens"]), plain(&cost["toolCount"]), plain(&cost["calls"]), idle]
    };
    let calls = match humantime::parse_rfc3339(string(&receipt["callsSince"])) {
        Ok(time) => format!("Calls count from {}, where the audit log begins.", local_time(Some(time))),
        Err(_) => "The audit log has no call yet.".into(),
    };
    let tokens = "Tokens are an estimate of what the definitions and instructions take of each conversation.";
    let runs = "A server behind `run` is here while a client has it open.";
    sheet.table(0, &Table::plain(columns, items(&receipt["costs"]).iter().map(cells)));
    sheet.gap().paragraph(Tone::Faint, 0, &format!("{tokens} {calls} {runs}"));
}

pub fn search(sheet: &mut Sheet, receipt: &Value) {
    let columns = [Column::text("NAME"), Column::text("VERSION").optional(0), Column::excerpt("DESCRIPTION")];
    let cells = |server: &Value| {
        let warning = if server["deprecated"] == true { "(deprecated) " } else { "" };
        let [name, version, description] =
            ["name", "version", "description"].map(|key| excerpt(string(&server[key])));
        [name, version, format!("{warning}{description}")]
    };
    let if_empty = "No server matches. The registry searches names, so try one word of a name.";
    list(sheet, (columns, &receipt["servers"]), cells, if_empty);
    if !items(&receipt["servers"]).is_empty() {
        let more = if receipt["truncated"] == true { "There are more: give a longer word. " } else { "" };
        sheet.gap().paragraph(
            Tone::Plain,
            0,
            &format!("{more}Install one with `chatloop-tools add ID --from NAME`."),
        );
    }
}

pub fn secrets(sheet: &mut Sheet, receipt: &Value) {
    let first = &receipt["results"][0];
    let [name, store, users] = ["name", "store", "usedBy"].map(|key| plain(&first[key]));
    let sentence = match (string(&first["outcome"]), users.as_str()) {
        ("REMOVED", "") => format!("`{name}` is removed."),
        ("REMOVED", _) => format!("`{name}` is removed. These tools cannot start without it: {users}."),
        ("ADDED" | "CHANGED", "") => {
            format!("`{name}` is in the {store}. An entry names it as `${{secret:{name}}}`.")
        }
        ("ADDED" | "CHANGED", _) => {
            format!("`{name}` is in the {store}. These tools get it at their next start: {users}.")
        }
        _ => {
            let columns = ["NAME", "STORE", "USED BY"].map(Column::text);
            let cells = |secret: &Value| ["name", "store", "usedBy"].map(|key| plain(&secret[key]));
            let if_empty = "There is no secret. `chatloop-tools secret set NAME` stores one.";
            return list(sheet, (columns, &receipt["results"]), cells, if_empty);
        }
    };
    sheet.labelled(Tone::Good, DONE, &sentence);
}

pub fn sessions(sheet: &mut Sheet, receipt: &Value) {
    let columns = ["SESSION", "WHERE", "STATUS", "IDLE", "DIRECTORY"].map(Column::text);
    let cells = |session: &Value| {
        let place = match session["launchCmd"] == true {
            true => "launchCmd".into(),
            false => {
                format!("{} {}", plain(&session["driver"]), string(&session["target"])).trim_end().into()
            }
        };
        let (status, idle) = (words(&session["status"]), age(&session["idleSeconds"]));
        [plain(&session["session"]), place, status, idle, string(&session["cwd"]).into()]
    };
    list(sheet, (columns, &receipt["sessions"]), cells, "No session is open.");
}

/// For a receipt whose members need no explanation.
pub fn members(sheet: &mut Sheet, receipt: &Value) {
    let own =
        receipt.as_object().into_iter().flatten().filter(|(name, _)| !ENVELOPE.contains(&name.as_str()));
    sheet.table(0, &Table::of_pairs(own.map(|(name, value)| [name.clone(), plain(value)])));
}
