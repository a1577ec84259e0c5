//! The command line of `chatloop-relay`, which only `chatloop-tools` writes.

use std::process::ExitCode;

use super::commands::{mcp, supervise};
use super::render;
use crate::fault::Code;
use crate::process::relay;
use crate::receipt::Receipt;

pub async fn run() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let served = match words.as_slice() {
        _ if !relay::take_over() => Err(Code::IncompatibleVersion.fault(
            "chatloop-relay is of another release than chatloop-tools",
            "Install both again, or delete the relay.",
        )),
        ["mcp"] => mcp::on_stdio(None).await,
        ["mcp", "--profile", name] => mcp::on_stdio(Some(name)).await,
        ["supervise"] => supervise::supervise(false).await,
        ["supervise", "--detached"] => supervise::supervise(true).await,
        _ => Err(Code::InvalidArgument.fault("this program is a part of another", "Run `chatloop-tools`.")),
    };
    let action = words.first().copied().unwrap_or_default();
    match served.map_err(|fault| Receipt::new(action, None, None).with_error(fault)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(answer) if action == "mcp" => render::complain(&answer),
        Err(answer) => render::print(&answer),
    }
}
