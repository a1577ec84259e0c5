//! `--request-id`: which commands take it. One that would act again when repeated must not seem to.

use clap::{Arg, Command};

use crate::fault::{Code, Result};

/// The supervisor remembers these.
const ACT_ONCE: [&str; 10] =
    ["start", "stop", "restart", "shutdown", "add", "remove", "enable", "disable", "pin", "logout"];
/// These only give it back in their receipt. `tunnel run` is a `start`.
const ECHO: [&str; 6] = ["status", "diff", "tools", "doctor", "capabilities", "tunnel"];

pub fn parse(text: &str) -> Result<String, &'static str> {
    if (1..=256).contains(&text.len()) { Ok(text.into()) } else { Err("it must be 1 to 256 bytes long") }
}

/// Shows the flag in the help of a command that honours it.
pub fn add_to_help(command: Command) -> Command {
    if !ACT_ONCE.contains(&command.get_name()) {
        return command;
    }
    let help = "Makes it safe to repeat: the same request gets its first receipt and acts once";
    command.arg(Arg::new("request_id").long("request-id").value_name("R").value_parser(parse).help(help))
}

pub fn check_taken_by(command: &str) -> Result<()> {
    if ACT_ONCE.contains(&command) || ECHO.contains(&command) {
        return Ok(());
    }
    let hint = format!("Leave it out. It makes these act once: {}.", ACT_ONCE.join(", "));
    Err(Code::InvalidArgument.fault(format!("`{command}` takes no `--request-id`"), hint))
}
