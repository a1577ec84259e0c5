//! The command line of `chatloop-relay`. Only `chatloop-tools` runs that program, so the arguments are few
//! and fixed.

use std::process::ExitCode;

use super::commands::supervise::Mode;
use super::commands::{mcp, supervise};
use super::render;
use crate::fault::Code;
use crate::os::exe;
use crate::receipt::Receipt;

pub async fn run() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let served = match (exe::enter_relay(), arguments.as_slice()) {
        (Err(fault), ["supervise", "--detached"]) => {
            supervise::report_to_starter(Err(&fault));
            Err(fault)
        }
        (Err(fault), _) => Err(fault),
        (_, ["mcp", flags @ ..]) => mcp::on_stdio(flags).await,
        (_, ["supervise"]) => supervise::run(Mode::Foreground).await,
        (_, ["supervise", "--detached"]) => supervise::run(Mode::Detached).await,
        (_, ["supervise", "--take-over", fd]) => {
            supervise::run(Mode::TakeOver(fd.parse().unwrap_or(-1))).await
        }
        (_, ["supervise", "--take-over", fd, "--trial"]) => {
            match supervise::try_out(fd.parse().unwrap_or(-1)) {
                Ok(answer) => return render::print_receipt(&answer),
                Err(fault) => Err(fault),
            }
        }
        _ => Err(Code::InvalidArgument.fault("this program is a part of another", "Run `chatloop-tools`.")),
    };
    let action = arguments.first().copied().unwrap_or_default();
    match served.map_err(|fault| Receipt::new(action, None, None).with_error(fault)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(answer) if action == "mcp" => render::print_errors(&answer),
        Err(answer) => render::print_receipt(&answer),
    }
}
