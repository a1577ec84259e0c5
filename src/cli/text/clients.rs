//! The text of the commands that read and edit the files of clients.

use serde_json::Value;

use super::servers;
use super::sheet::Sheet;
use super::table::Table;
use super::tone::Tone;
use super::values::{items, plain, string, words};

/// For `setup` and `import`.
pub fn servers_by_file(sheet: &mut Sheet, receipt: &Value) {
    let mut results = items(&receipt["results"]).to_vec();
    results.sort_by(|one, other| string(&one["file"]).cmp(string(&other["file"])));
    if results.is_empty() && receipt["advice"].is_null() {
        sheet.paragraph(Tone::Plain, 0, "No MCP servers were found.");
    }
    listing(sheet, &results);
}

/// Each file, with a line for each of its results.
pub fn listing(sheet: &mut Sheet, results: &[Value]) {
    servers::failures(sheet, results);
    for results in results.chunk_by(|one, other| one["file"] == other["file"]) {
        let rows = results.iter().flat_map(|result| {
            let notes = items(&result["notes"]).iter().map(|note| [String::new(), plain(note)]);
            [[label(result), outcome(result)]].into_iter().chain(notes)
        });
        heading(sheet, &results[0]).table(2, &Table::of_pairs(rows));
    }
}

fn heading<'a>(sheet: &'a mut Sheet, result: &Value) -> &'a mut Sheet {
    let client = result["client"].as_str().map(|client| format!(" ({client})")).unwrap_or_default();
    sheet.gap().line(Tone::Heading, 0, &format!("{}{client}", string(&result["file"])))
}

fn label(result: &Value) -> String {
    match (result["name"].as_str(), result["project"].as_str()) {
        (Some(name), Some(project)) => format!("{name} in {project}"),
        (Some(name), None) => name.into(),
        (None, _) => "(the file)".into(),
    }
}

fn outcome(result: &Value) -> String {
    let id = string(&result["toolId"]);
    let outcome = match string(&result["outcome"]) {
        "PREFIXED" => "now starts through `run`".into(),
        "WOULD_PREFIX" => "will start through `run`".into(),
        "RESTORED" => "has its own command again".into(),
        "WOULD_RESTORE" => "will get its own command back".into(),
        "UNCHANGED" if result["share"].is_string() => "already starts through `run`".into(),
        "UNCHANGED" => "has its own command".into(),
        "REMOTE" => "is remote, and left alone".into(),
        "UNINSTALLED" => "has its own servers again, in place of the gateway".into(),
        "WOULD_UNINSTALL" => "will get its own servers back, in place of the gateway".into(),
        "IMPORTED" | "ALREADY_IMPORTED" => format!("is {} as {id}", words(&result["outcome"])),
        "WOULD_IMPORT" => format!("will be imported as {id}"),
        "NEEDS_LOGIN" => format!("is imported, and needs `chatloop-tools login {id}`"),
        "DISABLED" => format!("is imported as {id}, and disabled as it was"),
        "MERGED" => format!("is the same as {id}"),
        _ => words(&result["outcome"]),
    };
    let detail =
        result["reason"].as_str().map(|reason| reason.trim_end_matches('.')).or(result["runs"].as_str());
    match (detail, string(&result["share"])) {
        (Some(detail), _) => format!("{outcome}: {detail}"),
        (None, "project") => outcome + ", shared by the windows of a project",
        (None, "all") => outcome + ", shared by all windows",
        (None, _) => outcome,
    }
}

/// For `install` and `uninstall`, whose one result is about a file.
pub fn edit(sheet: &mut Sheet, receipt: &Value) {
    let result = &receipt["results"][0];
    let outcome = match string(&result["outcome"]) {
        "INSTALLED" => "The gateway is installed. Restart the client.",
        "UNINSTALLED" => "The gateway is uninstalled. Restart the client.",
        "UNCHANGED" => "Nothing was changed.",
        _ => "Nothing was changed, because of `--dry-run`.",
    };
    let each = |key, row: fn(&Value) -> [String; 2]| items(&result[key]).iter().map(row);
    let rows = [
        each("replaced", |it| {
            [plain(&it["name"]), format!("replaced by the gateway's {}", plain(&it["toolId"]))]
        }),
        each("kept", |it| [plain(&it["name"]), format!("kept: {}", plain(&it["reason"]))]),
        each("hidden", |it| [plain(&it["toolId"]), format!("not offered: {}", plain(&it["reason"]))]),
        each("restored", |name| [plain(name), "restored".into()]),
        each("superseded", |name| {
            [plain(name), "not restored: the file has another server of that name".into()]
        }),
    ];
    heading(sheet, result).table(2, &Table::of_pairs(rows.into_iter().flatten()));
    servers::notes(sheet, items(&receipt["results"]));
    sheet.gap().paragraph(Tone::Plain, 0, outcome);
}
