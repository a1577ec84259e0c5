//! This process's arguments, and what can be told from them even if they do not parse.

use std::ffi::OsString;
use std::path::Path;

use clap::ValueEnum;

use super::format::Format;
use super::help::PROGRAM;
use crate::fault::Code;
use crate::receipt::{Answer, Receipt};

pub fn is_nx_ce() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("nx-ce"))
}

/// Run under the name `nx-ce`, the program acts as `chatloop-tools claude`.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if is_nx_ce() {
        arguments.splice(..1, [PROGRAM.into(), "claude".into()]);
        // Without a command, nx-ce prints its help and succeeds.
        arguments.extend((arguments.len() == 2).then(|| "--help".into()));
    }
    arguments
}

fn words() -> impl Iterator<Item = String> {
    arguments().into_iter().skip(1).map(|argument| argument.to_string_lossy().into_owned())
}

/// The name of the command as it was typed.
pub fn command_name() -> String {
    let mut words = words();
    loop {
        match words.next() {
            Some(word) if word == "--request-id" || word == "--format" => drop(words.next()),
            Some(word) if word.starts_with('-') => {}
            word => return word.unwrap_or("doctor".into()),
        }
    }
}

/// The value of `--format`, if it has a valid one.
pub fn format_flag() -> Option<Format> {
    let mut words = words().take_while(|word| word != "--").skip_while(|word| !word.starts_with("--format"));
    let flag = words.next()?;
    Format::from_str(&flag.strip_prefix("--format=").map(String::from).or_else(|| words.next())?, false).ok()
}

pub fn usage_error(error: &clap::Error) -> Answer {
    let text = error.to_string();
    let problem = text
        .split("\n\nUsage:")
        .next()
        .and_then(|text| text.split("\n\nFor more").next())
        .unwrap_or_default();
    let problem = problem.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" ");
    let hint = "`chatloop-tools --help` lists the commands, and each has a `--help` of its own.";
    Receipt::new(&command_name(), None, None).with_error(Code::InvalidArgument.fault(problem, hint))
}
