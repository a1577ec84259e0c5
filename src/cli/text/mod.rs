//! Puts receipts into words for a person.
//!
//! The text is drawn from the JSON of a receipt and from nothing else, so the two cannot disagree. That JSON may come
//! from a supervisor of another version, so a member that is missing is left out.
//!
//! Every text is laid out on a [`Sheet`], which fits it to the terminal and escapes what a server has written.

mod checks;
mod clients;
mod events;
mod lists;
mod operations;
mod processes;
mod result;
mod servers;
mod sheet;
mod table;
mod tone;
mod values;

use std::process::ExitCode;

use serde_json::Value;

pub use self::events::event;
pub use self::processes::process_table;
pub use self::sheet::Sheet;
pub use self::table::Table;
pub use self::tone::Tone;
pub use self::values::local_time;
use self::values::{items, string};
use crate::receipt::{Answer, Finish};

/// A command that has failed as a whole has no report, so its error goes to standard error.
pub fn print_receipt(answer: &Answer) -> ExitCode {
    let receipt: Value = serde_json::from_str(&answer.line).unwrap_or_default();
    if receipt["error"].is_object() {
        Sheet::for_stderr().fault("error: ", &receipt["error"]).print();
        return answer.exit_code.into();
    }
    let draw = match string(&receipt["action"]) {
        "doctor" | "tunnel doctor" => checks::draw,
        "ps" => processes::draw,
        "status" => operations::status,
        "setup" | "import" => clients::servers_by_file,
        "install" | "uninstall" => clients::edit,
        "tools" => lists::tools,
        "search" => lists::search,
        "secret" => lists::secrets,
        "terminal" => lists::sessions,
        "capabilities" | "tunnel" | "claude" => lists::members,
        _ => operations::outcomes,
    };
    let mut sheet = Sheet::for_stdout();
    draw(&mut sheet, &receipt);
    for note in items(&receipt["notes"]).iter().chain(receipt.get("advice")) {
        sheet.gap().paragraph(Tone::Plain, 0, string(note));
    }
    sheet.print();
    answer.exit_code.into()
}

/// Prints the result of a tool call.
pub fn print_result(answer: &Answer) -> Finish {
    let mut sheet = Sheet::for_stdout();
    result::draw(&mut sheet, &answer.line);
    sheet.print();
    Finish::Exit(answer.exit_code)
}

/// Shows the results that `setup` expects, before it asks.
pub fn print_setup_plan(results: &Value) {
    let mut sheet = Sheet::for_stderr();
    clients::listing(&mut sheet, items(results));
    sheet.gap().print();
}

/// Shows how a new version differs, before `update` asks.
pub fn print_changes(result: &Value) {
    let mut sheet = Sheet::for_stderr();
    match string(&result["diff"]["text"]) {
        "" => sheet.paragraph(Tone::Plain, 0, "Its tools are the same."),
        diff => sheet.diff(diff),
    };
    sheet.print();
}
