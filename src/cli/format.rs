//! Decides whether a command reports in text or with its receipt.
//!
//! Programs read what a command prints, also on a terminal. So a command that was released with a receipt keeps it
//! unless the user asks for text.

use std::io::{self, IsTerminal};

use clap::{Arg, Command, ValueEnum, value_parser};

use super::render;
use crate::builtin::terminal;
pub use crate::config::settings::Format;
use crate::config::store;
use crate::receipt::Answer;
use crate::state_dir::StateDir;

const VARIABLE: &str = "CHAT_LOOP_FORMAT";
/// The commands whose output is the same in either format, unless they fail.
const WITHOUT_REPORT: [&str; 10] =
    ["run", "mcp", "top", "ui", "logs", "completions", "man", "schema", "service", "supervise"];

/// What the user has asked for: by `flag`, by the variable, or in the settings.
pub fn asked(flag: Option<Format>) -> Option<Format> {
    let by_variable = || Format::from_str(&std::env::var(VARIABLE).ok()?, true).ok();
    flag.or_else(by_variable).or_else(by_setting)
}

fn by_setting() -> Option<Format> {
    let state = is_for_person().then(StateDir::open)?.ok()?;
    let settings = store::load_settings(&state).inspect_err(|fault| render::print_note(&fault.to_string()));
    settings.ok()?.format.filter(|&format| format == Format::Text)
}

/// Whether the output goes to a terminal that is not one of an agent's shells.
pub fn is_for_person() -> bool {
    io::stdout().is_terminal() && std::env::var_os(terminal::SHELL_VARIABLE).is_none()
}

/// The format in which `command` gives this answer if the user has asked for none.
pub fn by_default(command: &str, answer: &Answer) -> Format {
    let (is_terminal, has_succeeded) = (io::stdout().is_terminal(), answer.exit_code == 0);
    let is_text = match command {
        "setup" | "set" | "secret" | "search" | "update" | "reload" => is_terminal,
        "terminal" => is_terminal && has_succeeded,
        "ps" => has_succeeded,
        _ => false,
    };
    if is_text { Format::Text } else { Format::Json }
}

/// Takes the flag out of the help of a command that has no report.
pub fn hide_if_unused(command: Command) -> Command {
    if !WITHOUT_REPORT.contains(&command.get_name()) {
        return command;
    }
    command.arg(Arg::new("format").long("format").value_parser(value_parser!(Format)).global(true).hide(true))
}
