//! The text of `ps`, and the table of `top`.

use serde_json::Value;

use super::servers;
use super::sheet::Sheet;
use super::table::{Cell, Column, Table};
use super::tone::Tone;
use super::values::{age, counted, items, latency, megabytes, pids, plain, string};

const COLUMNS: [Column; 10] = [
    Column::text("TOOL"),
    Column::text("STATE"),
    Column::number("PID").optional(1),
    Column::number("UPTIME").optional(2),
    Column::number("MEMORY").optional(6),
    Column::number("CLIENTS").optional(4),
    Column::number("CALLS").optional(7),
    Column::number("ERRORS").optional(5),
    Column::number("P50").optional(0),
    Column::number("P95").optional(3),
];

pub fn draw(sheet: &mut Sheet, receipt: &Value) {
    let rows = items(&receipt["servers"]);
    // A program that reads the table finds every row, and the headings in the first line.
    if !sheet.is_terminal() {
        sheet.table(0, &process_table(rows));
        servers::failures(sheet, rows);
        return servers::notes(sheet, rows);
    }
    let is_unused = |row: &&Value| {
        row["source"] == "BUILTIN"
            && row["traffic"]["calls"] == 0
            && servers::is_unused(string(&row["toolId"]), string(&row["state"]))
    };
    let (unused, used): (Vec<_>, Vec<_>) = rows.iter().partition(is_unused);
    servers::failures(sheet, rows);
    if used.is_empty() {
        servers::say_that_there_is_none(sheet);
    } else {
        sheet.table(0, &process_table(used));
    }
    servers::notes(sheet, rows);
    say_savings(sheet, &receipt["saved"]);
    servers::name_unused(sheet, unused.iter().map(|row| string(&row["toolId"])));
}

pub fn process_table<'a>(rows: impl IntoIterator<Item = &'a Value>) -> Table {
    Table::new(COLUMNS, rows.into_iter().map(cells))
}

fn cells(row: &Value) -> [Cell; 10] {
    let (traffic, cell) = (&row["traffic"], |text| (Tone::Plain, text));
    [
        cell(plain(&row["toolId"]) + if row["source"] == "SHADOWED_RUN" { "(run)" } else { "" }),
        servers::state(row, "state"),
        cell(pids(items(&row["pids"]))),
        cell(age(&row["uptimeSeconds"])),
        cell(megabytes(&row["memoryBytes"])),
        cell(plain(&row["clients"])),
        cell(plain(&traffic["calls"])),
        (if traffic["errors"] == 0 { Tone::Plain } else { Tone::Bad }, plain(&traffic["errors"])),
        cell(latency(&traffic["p50Micros"])),
        cell(latency(&traffic["p95Micros"])),
    ]
}

fn say_savings(sheet: &mut Sheet, saved: &Value) {
    let Some(count) = saved["processes"].as_u64().filter(|&count| count > 0) else { return };
    let copies = counted(count as usize, "copy of a server", "copies of servers");
    let memory =
        if saved["bytes"] == 0 { String::new() } else { format!(", about {}", megabytes(&saved["bytes"])) };
    sheet.gap().paragraph(Tone::Plain, 0, &format!("Saved by sharing and starting late: {copies}{memory}."));
}
