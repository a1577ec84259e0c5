//! The text of `status`, and of the commands that act on servers.

use serde_json::Value;

use super::servers::{self, DONE, NOTED};
use super::sheet::Sheet;
use super::table::{Column, Table};
use super::tone::Tone;
use super::values::{items, pids, plain, string, words};
use crate::receipt::Delays;
use crate::visible;

const STATUS_COLUMNS: [Column; 5] = [
    Column::text("TOOL"),
    Column::text("STATE"),
    Column::number("PID"),
    Column::number("CLIENTS").optional(1),
    Column::text("SANDBOX").optional(0),
];

pub fn status(sheet: &mut Sheet, receipt: &Value) {
    let results = items(&receipt["results"]);
    let (unused, used): (Vec<_>, Vec<_>) = results.iter().partition(|result| is_left_out(receipt, result));
    servers::failures(sheet, results);
    let cells = |result: &&Value| {
        let instances = items(&result["instances"]).iter().map(|instance| &instance["pid"]);
        let mut all = Vec::from_iter(instances.chain([&result["pid"]]).filter(|pid| pid.is_u64()).cloned());
        all.sort_by_key(Value::as_u64);
        all.dedup();
        let sandbox = if result["sandbox"].is_object() { "yes" } else { "-" };
        let [id, pids, clients, sandbox] =
            [plain(&result["toolId"]), pids(&all), plain(&result["clients"]), sandbox.into()]
                .map(|it| (Tone::Plain, it));
        [id, servers::state(result, "after"), pids, clients, sandbox]
    };
    match used.as_slice() {
        [] => servers::say_that_there_is_none(sheet),
        _ => drop(sheet.table(0, &Table::new(STATUS_COLUMNS, used.iter().map(cells)))),
    }
    if receipt["scope"] == "tool" {
        sheet.gap().table(0, &Table::of_pairs(results.iter().flat_map(details)));
    }
    servers::notes(sheet, results);
    for advice in results.iter().filter_map(advice_on_delays) {
        sheet.gap().labelled(Tone::Warning, NOTED, &advice);
    }
    servers::name_unused(sheet, unused.iter().map(|result| string(&result["toolId"])));
}

/// Whether a command that names no tool has found this one unused, and left it so.
fn is_left_out(receipt: &Value, result: &Value) -> bool {
    let is_unused = |key| servers::is_unused(string(&result["toolId"]), string(&result[key]));
    receipt["scope"] == "all" && is_unused("before") && is_unused("after")
}

fn advice_on_delays(result: &Value) -> Option<String> {
    let delays: Delays = serde_json::from_value(result["delays"].clone()).ok()?;
    Some(delays.advice(&string(&result["toolId"]).parse().ok()?))
}

/// What the table has no column for.
fn details(result: &Value) -> Vec<[String; 2]> {
    let sandbox = &result["sandbox"];
    let network =
        if sandbox["network"] == "HOSTS" { plain(&sandbox["hosts"]) } else { words(&sandbox["network"]) };
    let paths = |key| Vec::from_iter(items(&sandbox["files"][key]).iter().map(string)).join(", ");
    let facts = [
        ("evidence", words(&result["evidence"])),
        ("url", string(&result["url"]).into()),
        ("connection", words(&result["connection"])),
        ("because", string(&result["connectionReason"]).into()),
        ("may read", paths("read")),
        ("may write", paths("write")),
        ("network", network),
    ];
    let instance =
        |it: &Value| [plain(&it["key"]), format!("{}, pid {}", words(&it["state"]), plain(&it["pid"]))];
    let facts =
        facts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| [name.into(), text]);
    facts.chain(items(&result["instances"]).iter().map(instance)).collect()
}

pub fn outcomes(sheet: &mut Sheet, receipt: &Value) {
    let (action, results) = (string(&receipt["action"]), items(&receipt["results"]));
    let shown = Vec::from_iter(results.iter().filter(|result| !is_left_out(receipt, result)));
    servers::failures(sheet, results);
    for result in &shown {
        let diff = string(&result["diff"]["text"]);
        if !diff.is_empty() {
            sheet.gap().diff(diff).gap();
        }
        let (tone, sign) = match string(&result["outcome"]) {
            "FAILED" if action == "update" => (Tone::Warning, NOTED),
            "FAILED" | "IDENTITY_UNCERTAIN" | "DEADLINE_EXPIRED" => continue,
            "DRIFTED" | "NEEDS_LOGIN" | "UPDATE_AVAILABLE" => (Tone::Warning, NOTED),
            _ => (Tone::Good, DONE),
        };
        sheet.labelled(tone, sign, &format!("{} {}.", plain(&result["toolId"]), outcome(action, result)));
    }
    let conclusion = match (action, receipt["managerPid"].as_u64()) {
        ("reload", None) => "No supervisor runs, so there is nothing to reload.".into(),
        ("reload", Some(pid)) if receipt["status"] == "OK" => {
            format!("The supervisor (pid {pid}) has been reloaded.")
        }
        ("shutdown", None) if receipt["status"] == "OK" => "No supervisor runs.".into(),
        ("shutdown", Some(pid)) if receipt["status"] == "OK" => {
            format!("The supervisor (pid {pid}) has ended.")
        }
        ("update", _) if shown.is_empty() => "No tool was installed with `add --from`.".into(),
        _ if shown.is_empty() => "There was nothing to do.".into(),
        _ => String::new(),
    };
    if !conclusion.is_empty() {
        sheet.paragraph(Tone::Plain, 0, &conclusion);
    }
    servers::notes(sheet, results);
}

/// What has become of a server, in words that follow its id.
fn outcome(action: &str, result: &Value) -> String {
    let id = string(&result["toolId"]);
    let [installed, newest] =
        ["installed", "newest"].map(|key| visible::excerpt(string(&result["versions"][key])));
    let pid = result["pid"].as_u64().map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    let url = result["url"].as_str().map(|url| format!(", at {url}")).unwrap_or_default();
    match (action, string(&result["outcome"])) {
        (_, "STARTED" | "RESTARTED" | "ALREADY_RUNNING") => {
            format!("is {}{pid}{url}", words(&result["outcome"]))
        }
        (_, "RELOADED") => format!("is still running{pid}"),
        (_, "ARMED" | "LEFT_IDLE") => "starts when it is called".into(),
        (_, "ADDED") if result["startsOnCall"] == true => "is added, and starts when it is called".into(),
        (_, "NEEDS_LOGIN") => format!("is added, and needs `chatloop-tools login {id}`"),
        (_, "DRIFTED") => format!("differs from its snapshot. `chatloop-tools pin {id}` accepts that"),
        (_, "UPDATED") => format!("is updated from {installed} to {newest}"),
        (_, "UPDATE_AVAILABLE") => format!("can be updated from {installed} to {newest}"),
        ("update", "UNCHANGED") => format!("is up to date, at {installed}"),
        ("update", "FAILED") => format!("stays at {installed}"),
        ("set", "UNCHANGED") => "had that value already".into(),
        ("diff" | "pin", "UNCHANGED") => "offers what was pinned".into(),
        (_, "OBSERVED") => format!("is {}", words(&result["after"])),
        _ => format!("is {}", words(&result["outcome"])),
    }
}
